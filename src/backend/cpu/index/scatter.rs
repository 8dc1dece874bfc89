//! Writes through offsets.

use std::hint::select_unpredictable;
use std::ops::Range;

use half::{bf16, f16};

use super::locate::with_offsets;
use super::{AREA, LOOKAHEAD, area_of, element_cost, for_tiles, moves_rows};
use crate::backend::cpu::cast::Flag;
use crate::backend::cpu::isa::{prefetch, vectorized};
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::copy_bytes;
use crate::backend::cpu::pool::{Stop, num_threads, split_all};
use crate::backend::cpu::tiles::{Tile, Tiles};
use crate::backend::cpu::walk::Nest;
use crate::backend::kernel::{Indexed, Outcome, Scatter};
use crate::base::{DType, Result};

/// From this size on, a table's elements are rarely in the cache.
const LARGE_TABLE: usize = 8 << 20;
const EVERYWHERE: Range<usize> = 0..usize::MAX;

/// How a tile's steps are taken. Those that would write outside a range of addresses are skipped.
#[derive(Clone)]
enum Manner {
    Elements,
    /// Fetching ahead.
    DistantElements(Range<usize>),
    Rows(Range<usize>),
}

/// Takes a tile's steps in order. Its caller promises that the tile is valid.
type Steps = unsafe fn(&Tile<3>, Manner);

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn scatter(scatter: &Scatter, indexed: Option<Indexed>) -> Result<Outcome> {
    let (whole, table) = (scatter.nest, &scatter.nest.operands[0]);
    let steps = if scatter.accumulate { adding(table.dtype) } else { storing(table.dtype) };
    let (area, cost, by_rows) = (area_of(whole), element_cost(whole), moves_rows(whole));
    let manner = if by_rows { Manner::Rows(EVERYWHERE) } else { Manner::Elements };
    // SAFETY: the caller's promise, and the parts that run at once write to different elements.
    let write = |tiles: &mut dyn Iterator<Item = _>, manner: &Manner| unsafe {
        with_offsets(whole, indexed, tiles, |tile| steps(tile, manner.clone()))
    };
    if let Some(tile) = Tile::of(whole).filter(|tile| tile.count() <= AREA) {
        return Ok(if write(&mut std::iter::once(tile), &manner) { Outcome::Done } else { Outcome::Refused });
    }
    // SAFETY: the caller's promise.
    let check = |tiles: &mut dyn Iterator<Item = _>| unsafe { with_offsets(whole, indexed, tiles, |_| ()) };
    if indexed.is_some() && !for_tiles(whole, area, if by_rows { 0 } else { 8 }, Stop::OnInterrupt, check)? {
        return Ok(Outcome::Refused);
    }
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
        let parts = axis.size.min(threads);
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
        let manner = if by_rows { Manner::Rows } else { Manner::DistantElements };
        split_all(threads, total / threads, |range| {
            in_order(nest.clone(), &manner(edge(range.start)..edge(range.end)))
        });
    } else {
        in_order(nest, &manner);
    }
    Ok(Outcome::Done)
}

fn storing(dtype: DType) -> Steps {
    unsafe fn of<T: Copy>(tile: &Tile<3>, manner: Manner) {
        let len = tile.across.size * size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            take_steps(
                tile,
                manner,
                |_, value: T| value,
                #[inline(always)]
                |to, from| copy_bytes(to, from, len),
            )
        }
    }
    match dtype.size() {
        1 => of::<u8>,
        2 => of::<u16>,
        4 => of::<u32>,
        _ => of::<u64>,
    }
}

fn adding(dtype: DType) -> Steps {
    #[inline(always)]
    unsafe fn with<T: Copy>(tile: &Tile<3>, manner: Manner, add: impl Fn(T, T) -> T + Copy) {
        let len = tile.across.size;
        // SAFETY: the caller's promise.
        unsafe {
            take_steps(
                tile,
                manner,
                add,
                #[inline(always)]
                move |to, from| {
                    for column in 0..len {
                        store(to, column, add(load(to, column), load(from, column)));
                    }
                },
            )
        }
    }
    macro_rules! by {
        ($add:expr) => {
            // SAFETY: the promise of the caller of `Steps`.
            |tile, manner| unsafe { with(tile, manner, $add) }
        };
    }
    match dtype {
        DType::Bool => by!(|a: Flag, b: Flag| Flag::narrow(a.widen() | b.widen())),
        DType::U8 | DType::I8 => by!(u8::wrapping_add),
        DType::I16 => by!(i16::wrapping_add),
        DType::I32 => by!(i32::wrapping_add),
        DType::I64 => by!(i64::wrapping_add),
        DType::F16 => by!(|a: f16, b: f16| a + b),
        DType::BF16 => by!(|a: bf16, b: bf16| a + b),
        DType::F32 => by!(|a: f32, b: f32| a + b),
        _ => by!(|a: f64, b: f64| a + b),
    }
}

/// `combine` gives an element's new value from the old and the given one. `write_row` does the same for a row.
#[inline(always)]
unsafe fn take_steps<T: Copy>(
    tile: &Tile<3>,
    manner: Manner,
    combine: impl Fn(T, T) -> T,
    write_row: impl Fn(usize, usize),
) {
    let Tile { starts, down, across } = *tile;
    // SAFETY: the caller's promise.
    let places =
        |[table, values, offsets]: [usize; 3]| (table.wrapping_add(unsafe { load(offsets, 0) }), values);
    // SAFETY: the caller's promise.
    let write = |to: usize, from: usize| unsafe { store(to, 0, combine(load(to, 0), load(from, 0))) };
    let rows = (0..down.size).map(|row| down.advance(starts, row));
    match manner {
        // The usual form, in a loop that needs one counter.
        Manner::Elements if across.strides == [0, size_of::<T>() as isize, 8] => {
            for [table, values, offsets] in rows {
                for column in 0..across.size {
                    // SAFETY: the caller's promise.
                    write(
                        table.wrapping_add(unsafe { load(offsets, column) }),
                        values + column * size_of::<T>(),
                    );
                }
            }
        }
        Manner::Elements => {
            for start in rows {
                for column in 0..across.size {
                    let (to, from) = places(across.advance(start, column));
                    write(to, from);
                }
            }
        }
        Manner::DistantElements(owned) => {
            // Steps that belong to others land here, since a branch could not be predicted.
            let mut sink = 0u64;
            let sink = &raw mut sink as usize;
            let own = |to: usize| select_unpredictable(to.wrapping_sub(owned.start) < owned.len(), to, sink);
            for start in rows {
                for column in 0..across.size {
                    let soon = (column + 8 * LOOKAHEAD).min(across.size - 1);
                    prefetch(own(places(across.advance(start, soon)).0));
                    let (to, from) = places(across.advance(start, column));
                    write(own(to), from);
                }
            }
        }
        Manner::Rows(owned) => vectorized(
            #[inline(always)]
            move || {
                for row in 0..down.size {
                    let (to, from) = places(down.advance(starts, row));
                    let (soon, _) = places(down.advance(starts, (row + LOOKAHEAD).min(down.size - 1)));
                    prefetch(if owned.contains(&soon) { soon } else { from });
                    if owned.contains(&to) {
                        write_row(to, from);
                    }
                }
            },
        ),
    }
}
