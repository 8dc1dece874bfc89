//! Writes through offsets.

use std::hint::select_unpredictable;
use std::ops::Range;

use half::{bf16, f16};

use super::locate::{are_positions, with_offsets};
use super::{AREA, LOOKAHEAD, area_of, element_cost, for_columns, for_tiles, moves_rows};
use crate::backend::cpu::cast::Flag;
use crate::backend::cpu::isa::{prefetch, vectorized};
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::copy_bytes;
use crate::backend::cpu::pool::{Stop, num_threads, split_all};
use crate::backend::cpu::tiles::{Tile, Tiles};
use crate::backend::cpu::walk::{Nest, offset};
use crate::backend::kernel::{Indexed, Loop, Outcome, Scatter};
use crate::base::{DType, Result};

/// From this size on, a table's elements are rarely in the cache.
const LARGE_TABLE: usize = 8 << 20;
const EVERYWHERE: Range<usize> = 0..usize::MAX;

/// How a tile's steps are taken. Those that would write outside a range of addresses are skipped.
#[derive(Clone)]
enum Manner {
    Elements,
    SomeElements(Range<usize>),
    Rows(Range<usize>),
}

/// Takes a tile's steps in order, with its offsets in units of so many bytes. Its caller promises that it is valid.
type Steps = unsafe fn(&Tile<3>, usize, Manner);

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
    let Some((indexed, unit)) = (unsafe { checked(whole, indexed) })? else { return Ok(Outcome::Refused) };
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

/// `None` if an index is out of range. Otherwise whether the indices still have to be resolved, and the bytes in a
/// unit of the offsets: `int64` indices that count from the start serve as offsets themselves.
unsafe fn checked(nest: &Loop, indexed: Option<Indexed>) -> Result<Option<(Option<Indexed>, usize)>> {
    let Some(Indexed { size, stride, .. }) = indexed else { return Ok(Some((None, 1))) };
    let (area, cost, stop) = (area_of(nest), if moves_rows(nest) { 0 } else { 8 }, Stop::OnInterrupt);
    // SAFETY: the caller's promise.
    unsafe {
        if nest.operands[2].dtype == DType::I64
            && for_tiles(nest, area, cost, stop, |tiles| are_positions(nest, size, tiles))?
        {
            return Ok(Some((None, stride as usize)));
        }
        let is_in_range =
            for_tiles(nest, area, cost, stop, |tiles| with_offsets(nest, indexed, tiles, |_| ()))?;
        Ok(is_in_range.then_some((indexed, 1)))
    }
}

fn storing(dtype: DType) -> Steps {
    unsafe fn of<T: Copy>(tile: &Tile<3>, unit: usize, manner: Manner) {
        let len = tile.across.size * size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            take_steps(
                tile,
                unit,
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
    unsafe fn with<T: Copy>(tile: &Tile<3>, unit: usize, manner: Manner, add: impl Fn(T, T) -> T + Copy) {
        let len = tile.across.size;
        // SAFETY: the caller's promise.
        unsafe {
            take_steps(
                tile,
                unit,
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
            |tile, unit, manner| unsafe { with(tile, unit, manner, $add) }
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
    unit: usize,
    manner: Manner,
    combine: impl Fn(T, T) -> T + Copy,
    write_row: impl Fn(usize, usize),
) {
    let Tile { starts, down, across } = *tile;
    // SAFETY: the caller's promise.
    let place = move |table: usize, offsets: usize| offset(table, unsafe { load(offsets, 0) }, unit as isize);
    let places = move |[table, values, offsets]: [usize; 3]| (place(table, offsets), values);
    // SAFETY: the caller's promise.
    let write = move |to: usize, from: usize| unsafe { store(to, 0, combine(load(to, 0), load(from, 0))) };
    let rows = (0..down.size).map(|row| down.advance(starts, row));
    match manner {
        // The usual form, in a loop that needs one counter.
        Manner::Elements if across.strides == [0, size_of::<T>() as isize, 8] && across.size >= 8 => {
            for [table, values, offsets] in rows {
                for_columns::<T>(across.size, table, down.strides[0], move |column| {
                    write(place(table, offsets + 8 * column), values + column * size_of::<T>())
                });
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
        Manner::SomeElements(owned) => {
            // Steps that belong to others land here, since a branch could not be predicted.
            let mut sink = 0u64;
            let (sink, len) = (&raw mut sink as usize, owned.len());
            let own = move |to: usize| select_unpredictable(to.wrapping_sub(owned.start) < len, to, sink);
            for start in rows {
                for column in 0..across.size {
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
