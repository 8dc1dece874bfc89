//! Writes through offsets.

use std::ops::Range;

use super::locate::{are_positions, with_offsets};
use super::steps::{Manner, adding, storing};
use super::{AREA, area_of, element_cost, for_tiles, moves_rows};
use crate::backend::cpu::pool::{Stop, num_threads, split_all};
use crate::backend::cpu::tiles::{Tile, Tiles};
use crate::backend::cpu::walk::Nest;
use crate::backend::kernel::{Indexed, Loop, Outcome, Scatter};
use crate::base::{DType, Result};

/// From this size on, a table's elements are rarely in the cache.
const LARGE_TABLE: usize = 8 << 20;
const EVERYWHERE: Range<usize> = 0..usize::MAX;

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn scatter(scatter: &Scatter, indexed: Option<Indexed>) -> Result<Outcome> {
    let (whole, table) = (scatter.nest, &scatter.nest.operands[0]);
    let steps = if scatter.accumulate { adding(table.dtype) } else { storing(table.dtype) };
    let (area, cost, by_rows) = (area_of(whole), element_cost(whole), moves_rows(whole));
    let manner = if by_rows { Manner::Rows(EVERYWHERE) } else { Manner::Elements };
    if let Some(tile) = Tile::of(whole).filter(|tile| tile.count() <= AREA) {
        // SAFETY: the caller's promise.
        let is_done = unsafe {
            with_offsets(whole, indexed, &mut std::iter::once(tile), |tile| steps(tile, 1, manner.clone()))
        };
        return Ok(if is_done { Outcome::Done } else { Outcome::Refused });
    }
    // SAFETY: the caller's promise.
    let Some(Checked { indexed, unit }) = (unsafe { checked(whole, indexed) })? else {
        return Ok(Outcome::Refused);
    };
    // SAFETY: the caller's promise, and the parts that run at once write to different elements.
    let write = |tiles: &mut dyn Iterator<Item = _>, manner: &Manner| unsafe {
        with_offsets(whole, indexed, tiles, |tile| steps(tile, unit, manner.clone()))
    };
    if scatter.unique {
        return for_tiles(whole, area, cost, Stop::Never, |tiles| write(tiles, &manner))
            .map(|_| Outcome::Done);
    }

    let nest = Nest::<3>::of(whole);
    let in_order = |nest: Nest<3>, manner: &Manner| {
        let tiles = Tiles::in_order(nest, area);
        write(&mut tiles.range(0..tiles.count()), manner);
    };
    let (total, threads) = (nest.count().saturating_mul(cost), num_threads());
    // Threads take apart a dimension of the table, unless that would leave them sharing cache lines.
    let extent =
        |position: &usize| nest.axes[*position].size * nest.axes[*position].strides[0].unsigned_abs();
    let mut divisible = (usize::from(by_rows)..nest.axes.len()).rev();
    if let Some(position) = divisible.find(|position| extent(position) >= 256 * threads) {
        let axis = nest.axes[position];
        // Several parts to a thread let it begin with the indices that it has just checked.
        let parts = axis.size.min(threads * (extent(&position) / (threads << 16)).clamp(1, 8));
        split_all(parts, total / parts, |range| {
            let (start, end) = (range.start * axis.size / parts, range.end * axis.size / parts);
            let mut part = Nest { starts: axis.advance(nest.starts, start), axes: nest.axes.clone() };
            part.axes[position].size = end - start;
            in_order(part, &manner);
        });
    } else if scatter.table_bytes >= LARGE_TABLE || (by_rows && nest.axes[0].size * table.dtype.size() >= 128)
    {
        // Each thread looks at every offset, and keeps to its own part of the table.
        let edge = |part: usize| table.address + part * scatter.table_bytes.div_ceil(threads);
        let manner = if by_rows { Manner::Rows } else { Manner::SomeElements };
        split_all(threads, total / threads, |range| {
            in_order(nest.clone(), &manner(edge(range.start)..edge(range.end)))
        });
    } else {
        in_order(nest, &manner);
    }
    Ok(Outcome::Done)
}

/// What a scatter's third operand is, once it has been checked.
struct Checked {
    /// If it still has to be resolved into offsets.
    indexed: Option<Indexed>,
    /// The bytes in a unit of those.
    unit: usize,
}

/// `None` if an index is out of range. `int64` indices that count from the start serve as offsets themselves.
///
/// # Safety
///
/// The loop is that of a scatter which meets Note [Kernel contract].
unsafe fn checked(nest: &Loop, indexed: Option<Indexed>) -> Result<Option<Checked>> {
    let Some(Indexed { size, stride, .. }) = indexed else { return Ok(Some(Checked { indexed, unit: 1 })) };
    let (area, cost, stop) = (area_of(nest), if moves_rows(nest) { 0 } else { 8 }, Stop::OnInterrupt);
    // SAFETY: the caller's promise.
    unsafe {
        if nest.operands[2].dtype == DType::I64
            && for_tiles(nest, area, cost, stop, |tiles| are_positions(nest, size, tiles))?
        {
            return Ok(Some(Checked { indexed: None, unit: stride as usize }));
        }
        let is_in_range =
            for_tiles(nest, area, cost, stop, |tiles| with_offsets(nest, indexed, tiles, |_| ()))?;
        Ok(is_in_range.then_some(Checked { indexed, unit: 1 }))
    }
}
