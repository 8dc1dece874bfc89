//! The vocabulary that every layer shares. Imports nothing else from the crate.

mod device;
mod dims;
mod dtype;
mod error;
mod float8;
mod in_place;
pub mod interrupt;
mod scalar;
mod site;
mod sync;
pub(crate) mod text;
pub(crate) mod values;

pub use device::Device;
pub use dims::Dims;
pub use dtype::{DType, Kind};
pub use error::{Code, Error, Label, Result};
pub(crate) use error::{fail, rarely};
pub(crate) use in_place::fill_in;
pub use scalar::Scalar;
pub use site::Site;
pub(crate) use sync::{BriefLock, Count, Counted, Lock, LockGuard, Uncounted, Unique, spare};
pub use text::human_bytes;

/// The most dimensions that a tensor may have.
pub const MAX_DIMS: usize = 64;
