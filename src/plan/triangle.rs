//! Keeping one side of a diagonal.

use super::launch::{Role, launch};
use super::nest::{LoopOf, Order};
use super::{Input, MapOp, Strided, check_computed, map};
use crate::backend::kernel::{Kernel, Triangle};
use crate::base::{DType, Result, Scalar};
use crate::layout::{DimSet, Layout};

/// With shorter rows, a mask costs less than two runs for each: if it serves one matrix, and if it serves many.
const SHORTEST_ROWS: [i64; 2] = [32, 96];

/// Sets `out` to the matrices of `source`, which has its shape and dtype and is not empty, with zeros above a
/// diagonal if `lower`, and else below it.
pub(crate) fn triangle(out: &Strided, source: &Strided, lower: bool, diagonal: i64) -> Result<()> {
    assert!(out.sizes() == source.sizes() && out.dtype == source.dtype && out.numel() > 0);
    check_computed(source.dtype)?;
    let (both, last) = ([out, source], out.ndim() - 1);
    let (rows, columns) = (out.sizes()[last - 1], out.sizes()[last]);
    let shortest = SHORTEST_ROWS[usize::from(out.numel() / 4 >= rows * columns)];
    if out.device().is_cuda() || columns < shortest || out.layout.strides[last] != 1 {
        let kept = mask(source, [rows, columns], lower, diagonal)?;
        return map(
            MapOp::Where,
            source.dtype,
            out,
            &[(&kept).into(), source.into(), Input::Value(Scalar::Int(0))],
        );
    }
    if source.layout.strides[last] != 1 {
        // Rearranging is the slow part, so it stops where the triangle does.
        let (dim, reach) = if lower {
            (last, rows.saturating_add(diagonal))
        } else {
            (last - 1, columns.saturating_sub(diagonal))
        };
        let size = out.sizes()[dim];
        let length = if reach <= size / 2 { reach.max(0) } else { size };
        if length < size {
            source.check_bounds()?;
            out.fill(Input::Value(Scalar::Int(0)))?;
        }
        let [out, source] = both.map(|part| part.with(part.layout.narrowed(dim, 0, length)));
        out.copy_from(&source, false)?;
        return if out.numel() == 0 { Ok(()) } else { triangle(&out, &out, lower, diagonal) };
    }
    let (batch, members) = (&mut LoopOf::new(), both.map(|part| (&part.layout, part.dtype)));
    let batch = batch.plan_over(DimSet::ALL.below(last - 1), out.sizes(), &members, Order::StridesOf(0));
    let steps = both
        .map(|part| part.layout.broadcast_stride(last - 1, last + 1).wrapping_mul(out.dtype.size() as i64));
    let (rows, columns) = (rows as usize, columns as usize);
    // SAFETY: each operand's batch loop and matrix together are its layout, and every element is written.
    unsafe {
        launch([(out, Role::Overwrite), (source, Role::ReadInStep)], |addresses| {
            Kernel::Triangle(Triangle { batch: batch.at(addresses), rows, columns, steps, lower, diagonal })
        })
    }
    .map(drop)
}

/// Each row of the mask is a window on one list of the diagonals, and the last row's comes first.
fn mask(beside: &Strided, [rows, columns]: [i64; 2], lower: bool, diagonal: i64) -> Result<Strided> {
    let diagonals =
        Strided::ramp(rows + columns - 1, (1 - rows).into(), 1.into(), DType::I64, beside.device())?;
    let mut sides = [Input::Elements(&diagonals), Input::Value(diagonal.into())];
    sides.rotate_left(usize::from(!lower));
    let windows = Strided::zeros_of(diagonals.sizes(), DType::Bool, beside.device())?;
    map(MapOp::Le, DType::I64, &windows, &sides)?;
    windows
        .with(Layout::from_axes([(rows, 1), (columns, 1)], 0))
        .flipped_into(Layout::contiguous(&[rows, columns]), DimSet::of(&[0], 2)?)
}
