//! The vocabulary that every layer shares. Imports nothing else from the crate.

mod device;
mod dims;
mod dtype;
mod error;
mod float8;
pub mod interrupt;
mod scalar;
mod site;
pub(crate) mod values;

use std::sync::Arc;

pub use device::Device;
pub use dims::Dims;
pub use dtype::{DType, Kind};
pub use error::{Code, Error, Label, Result};
pub(crate) use error::{fail, rarely};
pub use scalar::Scalar;
pub use site::Site;

/// A lock that is held only for a moment, and never while waiting. Releasing it takes no atomic exchange.
pub(crate) type BriefLock<T> = spin::mutex::SpinMutex<T, spin::Yield>;

/// A new `Arc` of what `make` gives, which `finish` sees at its final address before anything else can.
/// `Arc::new` would build it on the stack and copy it, which for a tensor takes a tenth of a view's time.
#[inline(always)]
pub(crate) fn arc_in_place<T>(make: impl FnOnce() -> T, finish: impl FnOnce(&mut T, *const T)) -> Arc<T> {
    let arc = Arc::<T>::new_uninit();
    let place = Arc::as_ptr(&arc).cast::<T>().cast_mut();
    // SAFETY: the `Arc` has no other handle, and its value is written before it is used.
    unsafe {
        place.write(make());
        finish(&mut *place, place);
        arc.assume_init()
    }
}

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
