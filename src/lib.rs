//! Tensors with PyTorch's view, alias and storage semantics, on the CPU and on CUDA.
//!
//! ```
//! use tensh::Tensor;
//!
//! let base = Tensor::arange(0, 6, 1, ())?;
//! let row = base.view(&[2, 3])?.select(0, 1)?;
//! base.set(&[4.into()], 40)?;
//! assert_eq!(row.to_vec::<i64>()?, [3, 40, 5]);
//!
//! base.storage().resize_(0)?;
//! assert_eq!(row.sum(()).err().map(|error| error.code()), Some(tensh::Code::StorageBounds));
//! # Ok::<(), tensh::Error>(())
//! ```

#[cfg(target_endian = "big")]
compile_error!("tensh needs a little-endian target");

pub mod autograd;
mod backend;
mod base;
pub mod export;
pub mod formats;
pub mod inspect;
mod layout;
mod memory;
mod ops;
mod plan;
pub mod script;
#[cfg(feature = "shell")]
pub mod shell;
mod tensor;

pub use backend::cpu::set_num_threads;
pub use backend::{Allocator, Block};
pub use base::{Code, DType, Device, Dims, Error, Kind, Label, MAX_DIMS, Result, Scalar, Site, interrupt};
pub use layout::{Layout, MemoryFormat};
pub use memory::{
    Change, DataPtr, Event, Heap, Lineage, Stats, Step, Storage, cuda, set_max_memory, set_poison,
};
pub use ndarray;
pub use ops::{
    CrossEntropy, DefaultDevice, Index, Options, Over, Ranked, Reduction, ScatterReduce, Tolerance,
    default_device, elementwise, manual_seed, set_default_device,
};
pub use plan::Element;
pub use tensor::{Operand, Tensor};

#[cfg(doctest)]
#[doc = include_str!("../docs/embedding.md")]
struct EmbeddingExamples;
