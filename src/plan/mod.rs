//! The loop planner, shared by every device: promotion, loop order, and the checks that make kernels safe.
//!
//! It works on [`Strided`] snapshots and knows nothing of versions or gradients. Whatever snapshots it is given,
//! a kernel runs only if it meets Note [Kernel contract].

mod assemble;
mod host;
mod launch;
mod map;
mod nest;
mod pick;
mod product;
mod promote;
mod reduce;
mod strided;
mod transfer;
mod triangle;

pub use host::Element;
pub(crate) use host::reserved;
pub(crate) use launch::{check_disjoint, check_same_device};
pub(crate) use map::{Input, MAX_INPUTS, lay_out_result, map};
pub(crate) use pick::{Axis, Pick};
pub(crate) use product::matmul;
pub(crate) use promote::{Promotion, check_computed};
pub(crate) use reduce::rows;
pub(crate) use strided::Strided;
pub(crate) use triangle::triangle;

pub(crate) use crate::backend::kernel::{MapOp, ReduceOp, RowOp};
