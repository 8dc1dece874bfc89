//! Batched matrix products.

use super::launch::{Role, launch};
use super::nest::{LoopOf, Order};
use super::{Strided, check_computed};
use crate::backend::kernel::{Kernel, Matmul};
use crate::base::Result;
use crate::layout::{DimSet, expands_to};

/// `out = a @ b`, or `out += a @ b`. `out` is new and contiguous, and the others' batch dimensions broadcast to it.
pub(crate) fn matmul(out: &Strided, a: &Strided, b: &Strided, accumulate: bool) -> Result<()> {
    check_computed(out.dtype)?;
    let (all, itemsize) = ([out, a, b], out.dtype.size() as i64);
    let (mut shapes, mut steps) = ([[0; 2]; 3], [[0; 2]; 3]);
    for (at, part) in all.into_iter().enumerate() {
        let ([batch @ .., rows, columns], &[.., down, across]) = (part.sizes(), part.layout.strides()) else {
            panic!("a product takes matrices")
        };
        assert!(part.dtype == out.dtype && expands_to(batch, &out.sizes()[..out.ndim() - 2]));
        // The stride of a dimension of size 1 can be anything, so it is given the value that it has when contiguous.
        let across = if *columns == 1 { 1 } else { across };
        let down = if *rows == 1 { columns.wrapping_mul(across) } else { down };
        shapes[at] = [*rows as usize, *columns as usize];
        steps[at] = [down.wrapping_mul(itemsize), across.wrapping_mul(itemsize)];
    }
    let [[m, n], [a_rows, k], [b_rows, b_columns]] = shapes;
    assert!(a_rows == m && b_rows == k && b_columns == n && out.layout.is_contiguous());
    if out.numel() == 0 || k == 0 {
        return super::check_same_device(all).map(drop);
    }
    let (batch, members) = (&mut LoopOf::new(), all.map(|part| (&part.layout, part.dtype)));
    let batch = batch.plan_over(DimSet::ALL.below(out.ndim() - 2), out.sizes(), &members, Order::RowMajor);
    let parts =
        [(out, if accumulate { Role::Update } else { Role::Overwrite }), (a, Role::Read), (b, Role::Read)];
    // SAFETY: each operand's batch loop and matrix together are its layout, as asserted above.
    unsafe {
        launch(parts, |addresses| {
            Kernel::Matmul(Matmul { batch: batch.at(addresses), m, k, n, steps, accumulate })
        })
    }
    .map(drop)
}
