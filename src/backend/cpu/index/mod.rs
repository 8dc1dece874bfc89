//! Reading and writing through indices and masks.

mod compact;
mod gather;
mod locate;
mod scatter;
mod steps;

pub use compact::compact;
pub use gather::gather;
pub use locate::locate;
pub use scatter::scatter;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::isa::prefetch;
use super::pool::{Stop, split};
use super::tiles::{Tile, Tiles};
use super::walk::Nest;
use crate::backend::kernel::Loop;
use crate::base::Result;

/// Elements in a tile.
const AREA: usize = 2048;
/// The cost of reaching an element through an offset.
const JUMP_COST: usize = 48;
/// How many rows ahead of the one in hand the next is fetched.
const LOOKAHEAD: usize = 4;

/// Visits `count` columns. If each row has a part of the table to itself, `pitch` bytes after the last, this
/// meanwhile fetches the next part. That is about to be used in no order, which the processor cannot foresee.
#[inline(always)]
fn for_columns<T>(count: usize, table: usize, pitch: isize, visit: impl Fn(usize)) {
    let eighths = if pitch >= 256 { count / 8 } else { 0 };
    for start in (0..eighths).map(|eighth| 8 * eighth) {
        prefetch(table.wrapping_add_signed(pitch).wrapping_add(start * size_of::<T>()));
        for column in 0..8 {
            visit(start + column);
        }
    }
    for column in 8 * eighths..count {
        visit(column);
    }
}

/// Calls `work` with runs of tiles that cover a loop, on several threads if `cost` for each element pays for
/// them. Says whether every call gave true.
#[inline(always)]
fn for_tiles<const N: usize>(
    nest: &Loop,
    area: usize,
    cost: usize,
    stop: Stop,
    work: impl Fn(&mut dyn Iterator<Item = Tile<N>>) -> bool + Sync,
) -> Result<bool> {
    if let Some(tile) = Tile::of(nest).filter(|tile| tile.count() <= AREA) {
        return Ok(work(&mut std::iter::once(tile)));
    }
    let (tiles, failed) = (Tiles::in_order(Nest::of(nest), area), AtomicBool::new(false));
    split(tiles.count(), tiles.area() * cost, stop, &|range| {
        if !work(&mut tiles.range(range)) {
            failed.store(true, Relaxed);
        }
        Ok(())
    })?;
    Ok(!failed.into_inner())
}

/// Elements in a tile of a gather or scatter. It has at most [`AREA`] offsets.
fn area_of(nest: &Loop) -> usize {
    if moves_rows(nest) { AREA * (nest.sizes[0] as usize).min(8) } else { AREA }
}

/// Whether the innermost loop of a gather or scatter moves a run of neighbours that share one offset.
fn moves_rows(nest: &Loop) -> bool {
    let size = nest.operands[0].dtype.size() as i64;
    nest.operands.iter().map(|operand| operand.strides[0]).eq([size, size, 0]) && nest.sizes[0] * size >= 16
}

/// The cost of one element of a gather or scatter.
fn element_cost(nest: &Loop) -> usize {
    2 * nest.operands[0].dtype.size()
        + if moves_rows(nest) { JUMP_COST / nest.sizes[0] as usize } else { JUMP_COST }
}
