//! Batched matrix products.

use super::launch::{Role, launch};
use super::nest::{Order, plan_loop};
use super::{Strided, check_computed};
use crate::backend::kernel::{Kernel, Matmul};
use crate::base::Result;
use crate::layout::expands_to;

/// `out = a @ b`, or `out += a @ b`. `out` is new and contiguous, and the others' batch dimensions broadcast to it.
pub(crate) fn matmul(out: &Strided, a: &Strided, b: &Strided, accumulate: bool) -> Result<()> {
    check_computed(out.dtype)?;
    let all = [out, a, b];
    let matrices = all.map(|part| [part.layout.axis(part.ndim() - 2), part.layout.axis(part.ndim() - 1)]);
    let batches = all.map(|part| part.layout.retaining(|dim| dim + 2 < part.ndim()));
    let [[m, n], [a_rows, k], [b_rows, b_columns]] = matrices.map(|axes| axes.map(|(size, _)| size as usize));
    assert!([a_rows, b_rows, b_columns] == [m, k, n] && out.layout.is_contiguous());
    assert!(
        all.iter()
            .zip(&batches)
            .all(|(part, batch)| part.dtype == out.dtype && expands_to(&batch.sizes, &batches[0].sizes))
    );
    if out.numel() == 0 || k == 0 {
        return super::check_same_device(all).map(drop);
    }
    // The stride of a dimension of size 1 can be anything, so it is given the value that it has when contiguous.
    let steps = matrices.map(|[(rows, down), (columns, across)]| {
        let across = if columns == 1 { 1 } else { across };
        [if rows == 1 { columns.wrapping_mul(across) } else { down }, across]
            .map(|stride| stride.wrapping_mul(out.dtype.size() as i64))
    });
    let mut batch =
        plan_loop(&batches[0].sizes, &batches.each_ref().map(|batch| (batch, out.dtype)), Order::RowMajor);
    let parts =
        [(out, if accumulate { Role::Update } else { Role::Overwrite }), (a, Role::Read), (b, Role::Read)];
    // SAFETY: each operand's batch loop and matrix together are its layout, as asserted above.
    unsafe {
        launch(&parts, |addresses, run| {
            run(Kernel::Matmul(Matmul { batch: batch.at(addresses), m, k, n, steps, accumulate }))
        })
    }
    .map(drop)
}
