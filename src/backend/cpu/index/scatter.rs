//! Writes through offsets.

use std::ops::Range;

use half::{bf16, f16};

use super::{AREA, LOOKAHEAD, element_cost, for_tiles, moves_rows};
use crate::backend::cpu::cast::Flag;
use crate::backend::cpu::isa::{prefetch, vectorized};
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::copy_bytes;
use crate::backend::cpu::pool::{Stop, num_threads, split_all};
use crate::backend::cpu::tiles::{Tile, Tiles};
use crate::backend::cpu::walk::Nest;
use crate::backend::kernel::Scatter;
use crate::base::{DType, Result};

/// Takes a tile's steps in order. With a range it moves rows, and only those that start at an address in it.
type Steps = unsafe fn(&Tile<3>, Option<Range<usize>>);

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn scatter(scatter: &Scatter) -> Result<()> {
    let (nest, table) = (scatter.nest, &scatter.nest.operands[0]);
    let steps = if scatter.accumulate { adding(table.dtype) } else { storing(table.dtype) };
    let (cost, every_row) = (element_cost(nest), moves_rows(nest).then_some(0..usize::MAX));
    if scatter.unique || (nest.sizes.len() <= 2 && nest.count() <= AREA) {
        // SAFETY: the caller's promise; either no two steps meet, or there is only one tile.
        return for_tiles(nest, cost, Stop::Never, |tiles| {
            tiles.for_each(|tile| unsafe { steps(&tile, every_row.clone()) })
        });
    }
    let nest = Nest::<3>::of(nest);
    let in_order = |nest: Nest<3>, rows: &Option<Range<usize>>| {
        let tiles = Tiles::in_order(nest, AREA);
        // SAFETY: the caller's promise, and the parts that run at once write to different elements.
        tiles.range(0..tiles.count()).for_each(|tile| unsafe { steps(&tile, rows.clone()) });
    };
    let (total, threads) = (nest.count().saturating_mul(cost), num_threads());
    // Threads take apart a dimension of the table, unless that would leave them sharing cache lines.
    let extent =
        |position: &usize| nest.axes[*position].size * nest.axes[*position].strides[0].unsigned_abs();
    let mut divisible = (usize::from(every_row.is_some())..nest.axes.len()).rev();
    if let Some(position) = divisible.find(|position| extent(position) >= 256 * threads) {
        let axis = nest.axes[position];
        let parts = axis.size.min(threads);
        split_all(parts, total / parts, |range| {
            let (start, end) = (range.start * axis.size / parts, range.end * axis.size / parts);
            let mut part = Nest { starts: axis.advance(nest.starts, start), axes: nest.axes.clone() };
            part.axes[position].size = end - start;
            in_order(part, &every_row);
        });
    } else if every_row.is_some() && nest.axes[0].size * table.dtype.size() >= 128 {
        // Each thread looks at every offset, and keeps to its own part of the table.
        let edge = |part: usize| table.address + part * scatter.table_bytes.div_ceil(threads);
        split_all(threads, total / threads, |range| {
            in_order(nest.clone(), &Some(edge(range.start)..edge(range.end)))
        });
    } else {
        in_order(nest, &every_row);
    }
    Ok(())
}

fn storing(dtype: DType) -> Steps {
    unsafe fn of<T: Copy>(tile: &Tile<3>, rows: Option<Range<usize>>) {
        let len = tile.across.size * size_of::<T>();
        // SAFETY: the caller's promise.
        unsafe {
            match rows {
                Some(owned) => each_row(tile, owned, |to, from| copy_bytes(to, from, len)),
                None => each_element(tile, |_, value: T| value),
            }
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
    unsafe fn with<T: Copy>(tile: &Tile<3>, rows: Option<Range<usize>>, add: impl Fn(T, T) -> T + Copy) {
        let len = tile.across.size;
        // SAFETY: the caller's promise.
        unsafe {
            let Some(owned) = rows else { return each_element(tile, add) };
            vectorized(
                #[inline(always)]
                move || {
                    each_row(
                        tile,
                        owned,
                        #[inline(always)]
                        |to, from| {
                            for column in 0..len {
                                store(to, column, add(load(to, column), load(from, column)));
                            }
                        },
                    )
                },
            )
        }
    }
    macro_rules! by {
        ($add:expr) => {
            // SAFETY: the promise of the caller of `Steps`.
            |tile, rows| unsafe { with(tile, rows, $add) }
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

#[inline(always)]
unsafe fn each_row(tile: &Tile<3>, owned: Range<usize>, write: impl Fn(usize, usize)) {
    let places = |row: usize| {
        let [table, values, offsets] = tile.down.advance(tile.starts, row);
        // SAFETY: the caller's promise.
        (table.wrapping_add(unsafe { load(offsets, 0) }), values)
    };
    for row in 0..tile.down.size {
        let ((to, from), (soon, _)) = (places(row), places((row + LOOKAHEAD).min(tile.down.size - 1)));
        prefetch(if owned.contains(&soon) { soon } else { from });
        if owned.contains(&to) {
            write(to, from);
        }
    }
}

#[inline(always)]
unsafe fn each_element<T: Copy>(tile: &Tile<3>, combine: impl Fn(T, T) -> T) {
    let Tile { starts, down, across } = *tile;
    for row in 0..down.size {
        let start = down.advance(starts, row);
        for column in 0..across.size {
            let [table, values, offsets] = across.advance(start, column);
            // SAFETY: the caller's promise.
            unsafe {
                let to = table.wrapping_add(load(offsets, 0));
                store(to, 0, combine(load(to, 0), load(values, 0)));
            }
        }
    }
}
