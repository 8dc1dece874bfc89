//! Kernels for the host.
//!
//! Each kernel shape has a driver, compiled once, that cuts the work into cache-sized rectangles and shares them
//! among [threads](pool), and a table of small contiguous loops, compiled for [each instruction set](isa).
//! Operands in any other form are [brought into shape](plane) on the way. Where the order of arithmetic matters,
//! the cuts depend on the operands alone, so results are the same for every thread count.
//!
//! Addresses travel as integers. Every `unsafe fn` here relies on Note [Kernel contract] for the memory that its
//! arguments describe.

mod bulk;
mod cast;
mod index;
mod isa;

mod map;
mod math;
mod matmul;
mod moves;
mod number;
mod plane;
mod pool;
pub(crate) mod random;
mod reduce;
mod rows;
mod scratch;
mod sort;
mod tiles;
mod triangle;
mod vector;
mod walk;
#[cfg(target_arch = "x86_64")]
mod x86;

pub(crate) use bulk::{copy, zero};
pub(crate) use isa::vectorized;
pub use pool::set_num_threads;
pub(crate) use pool::{Stop, split};

use super::kernel::{Kernel, Outcome, RowOp};
use crate::base::Result;

/// Runs a kernel.
///
/// # Safety
///
/// The kernel meets Note [Kernel contract].
#[inline(always)]
pub(crate) unsafe fn run(kernel: &Kernel) -> Result<Outcome> {
    // SAFETY: the caller's promise.
    unsafe {
        match kernel {
            Kernel::Map(map) => map::run(map)?,
            Kernel::Ramp(ramp) => map::ramp(ramp)?,
            Kernel::Locate(locate) => return index::locate(locate),
            Kernel::Gather(nest) => return index::gather(nest, None),
            Kernel::GatherAt(nest, indexed) => return index::gather(nest, Some(*indexed)),
            Kernel::Scatter(scatter) => return index::scatter(scatter, None),
            Kernel::ScatterAt(scatter, indexed) => return index::scatter(scatter, Some(*indexed)),
            Kernel::Compact(compact) => index::compact(compact)?,
            Kernel::Triangle(triangle) => triangle::run(triangle),
            Kernel::Reduce(reduce) => reduce::run(reduce)?,
            Kernel::Rows(rows) => match rows.op {
                RowOp::Sort { descending, keep } => sort::run(rows, descending, keep)?,
                _ => rows::run(rows)?,
            },
            Kernel::Matmul(matmul) => matmul::run(matmul)?,
        }
        Ok(Outcome::Done)
    }
}
