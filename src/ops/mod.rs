//! PyTorch's functions, one file per family. Each keeps its checks, its forward pass and its gradient together.

mod arrange;
mod compare;
mod copy;
mod create;
mod default_device;
pub mod elementwise;
mod extremes;
mod index;
mod join;
mod layers;
mod output;
mod product;
mod random;
mod reduce;
mod repoint;
mod rows;
mod split;
mod storage_bytes;
mod term;
mod view;

pub use compare::Tolerance;
pub use create::Options;
pub use default_device::{DefaultDevice, default_device, set_default_device};
pub use extremes::Ranked;
pub use index::{Index, ScatterReduce};
pub use layers::{CrossEntropy, Reduction};
pub use random::manual_seed;
pub use reduce::Over;
