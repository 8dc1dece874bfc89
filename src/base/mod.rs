//! The vocabulary that every layer shares. Imports nothing else from the crate.

mod device;
mod dims;
mod dtype;
mod error;
mod float8;
pub mod interrupt;
mod scalar;
mod site;
mod sync;
pub(crate) mod values;

pub use device::Device;
pub use dims::Dims;
pub use dtype::{DType, Kind};
pub use error::{Code, Error, Label, Result};
pub(crate) use error::{fail, rarely};
pub use scalar::Scalar;
pub use site::Site;
pub(crate) use sync::{BriefLock, Counted, Lock, LockGuard, Uncounted};

/// The most dimensions that a tensor may have.
pub const MAX_DIMS: usize = 64;

/// A byte count as people read it: `48 bytes`, `1.5 MiB`.
pub fn human_bytes(count: usize) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count {
        1 => "1 byte".into(),
        0..1024 => format!("{count} bytes"),
        _ => {
            let power = count.ilog2() / 10;
            format!("{:.1} {}", count as f64 / (1u64 << (10 * power)) as f64, UNITS[power as usize - 1])
        }
    }
}
