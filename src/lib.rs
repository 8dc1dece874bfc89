//! Tensors with PyTorch's view, alias and storage semantics, on the CPU and on CUDA.

mod backend;
mod base;

pub use backend::cpu::set_num_threads;
pub use backend::{Allocator, Block};
pub use base::{Code, DType, Device, Dims, Error, Kind, Label, MAX_DIMS, Result, Scalar, Site, interrupt};
