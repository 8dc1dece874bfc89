//! The kernel shapes on a GPU. Each Rust file here picks a geometry for the CUDA C templates beside it.
//!
//! Every `unsafe fn` here needs Note [Kernel contract]. Scratch memory is allocated before the first launch that
//! writes an output, so running out of it changes nothing.

mod fold;
mod index;
mod launch;
mod map;
mod matmul;
mod nest;
mod sort;
mod variant;

use super::device::Gpu;
use crate::backend::kernel::{Kernel, Outcome, RowOp};
use crate::base::Result;
pub(super) use fold::digest;
pub(super) use variant::{THREADS, Variant};

pub(super) unsafe fn run(gpu: &Gpu, kernel: &Kernel) -> Result<Outcome> {
    // SAFETY: the caller's promise.
    unsafe {
        match kernel {
            Kernel::Map(map) => map::map(gpu, map),
            Kernel::Ramp(ramp) => map::ramp(gpu, ramp),
            Kernel::Reduce(reduce) => fold::reduce(gpu, reduce),
            Kernel::Rows(rows) => match rows.op {
                RowOp::CumSum => fold::rows(gpu, rows, "CumSum", 0.0),
                RowOp::Softmax => fold::rows(gpu, rows, "Softmax", 0.0),
                RowOp::LogSoftmax => fold::rows(gpu, rows, "LogSoftmax", 0.0),
                RowOp::LayerNorm { eps } => fold::rows(gpu, rows, "LayerNorm", eps),
                RowOp::Sort { descending, keep } => sort::Sort::of(rows, descending, keep).run(gpu),
            },
            Kernel::Locate(locate) => return index::locate(gpu, locate),
            Kernel::Gather(nest) => index::gather(gpu, nest),
            Kernel::Scatter(scatter) => index::scatter(gpu, scatter),
            Kernel::GatherAt(..) | Kernel::ScatterAt(..) | Kernel::Triangle(_) => {
                return Ok(Outcome::Refused);
            }
            Kernel::Compact(compact) => fold::compact(gpu, compact),
            Kernel::Matmul(matmul) => matmul::matmul(gpu, matmul),
        }?;
    }
    Ok(Outcome::Done)
}
