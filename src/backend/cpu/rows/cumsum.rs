//! Running sums.

use std::sync::OnceLock;

use super::{Loop, MAX_ABREAST, Tile};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{Number, load, slice, store};
use crate::backend::cpu::pool::{num_threads, split_all};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::{Lanes, inlined, with_lanes};
use crate::base::DType;

/// An element, and the number in which its sums are kept.
pub(super) trait Summand: Number {
    type Total: Number + From<Self>;

    fn of_total(total: Self::Total) -> Self;
}

macro_rules! summands {
    ($($element:ty: $total:ty),+) => {$(
        impl Summand for $element {
            type Total = $total;

            #[inline(always)]
            fn of_total(total: $total) -> Self { total as Self }
        }
    )+};
}
summands!(f32: f64, f64: f64, i64: i64);

/// Adds each row up in order. Several go side by side, because each sum waits for the one before it.
pub(super) unsafe fn along<T: Summand>(tile: &Tile) {
    let mut row = 0;
    while row < tile.rows {
        // SAFETY: the caller's promise.
        row += unsafe {
            if T::DTYPE.is_float() && tile.rows - row >= 2 {
                in_order::<T, 2>(tile, row, Number::ZERO)
            } else {
                in_order::<T, 1>(tile, row, Number::ZERO)
            }
        };
    }
}

/// Adds up `ROWS` rows from `start`, and says how many that is.
#[inline(always)]
unsafe fn in_order<T: Summand, const ROWS: usize>(tile: &Tile, first: usize, start: T::Total) -> usize {
    let Tile { planes: [out, input, ..], length, .. } = *tile;
    let mut totals = [start; ROWS];
    for index in 0..length {
        for (row, total) in totals.iter_mut().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                *total = total.plus(load::<T>(input.row(first + row), index).into());
                store(out.row(first + row), index, T::of_total(*total));
            }
        }
    }
    ROWS
}

/// Adds up `f32`s a vector at a time. In `f64`, the order of the sums hardly ever shows in their rounding.
pub(super) unsafe fn along_singles(tile: &Tile) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(singles_in::<f64>(tile, 0.0)) }
}

#[inline(always)]
unsafe fn singles_in<V: Lanes<Item = f64>>(tile: &Tile, start: f64) {
    let Tile { planes: [out, input, ..], rows, length, .. } = *tile;
    // SAFETY: the caller's promise.
    unsafe {
        let zero = V::splat(0.0);
        // Joins neighbouring groups of `gap` lanes: the running sums within each, and its total.
        let join = inlined!(|(sums, total): (V, V), gap: usize| {
            let (other, is_later) = (total.swapped(gap), zero.less(V::numbered(|lane| lane & gap)));
            (V::select(is_later, sums.plus(other), sums), total.plus(other))
        });
        for row in 0..rows {
            let (to, from, mut carry) = (out.row(row), input.row(row), V::splat(start));
            V::each(
                length,
                inlined!(|index: usize, part| {
                    let items = V::load_singles(from + 4 * index, V::mask(part));
                    let (sums, total) = join(join(join((items, items), 1), 2), 4);
                    carry.plus(sums).store_singles(to + 4 * index, V::mask(part));
                    carry = carry.plus(total);
                }),
            );
        }
    }
}

/// From this length on, the threads share a lone row.
pub(super) const LONG: usize = 1 << 16;

/// The loop for a lone row. The order of sums shows in `f64`, so they stay in order.
pub(super) fn shared(dtype: DType) -> Loop {
    match dtype {
        DType::F32 => shared_singles,
        DType::F64 => along::<f64>,
        _ if num_threads() == 1 => along::<i64>,
        _ => shared_integers,
    }
}

/// Finds the `total` of each part of a row, and then lets each part `scan` from the total of those before it.
fn in_parts<T: Number>(tile: &Tile, total: impl Fn(&Tile) -> T + Sync, scan: impl Fn(&Tile, T) + Sync) {
    const PARTS: usize = 16;
    let span = tile.length.div_ceil(PARTS).next_multiple_of(16);
    let part = |number: usize| {
        let planes = tile.planes.map(|plane| plane.at(0, number * span));
        Tile { planes, length: span.min(tile.length - number * span), ..*tile }
    };
    let totals = [const { OnceLock::new() }; PARTS];
    split_all(PARTS, 8 * span, |numbers| {
        numbers.for_each(|number| _ = totals[number].set(total(&part(number))))
    });
    let before =
        |number: usize| totals[..number].iter().filter_map(OnceLock::get).copied().fold(T::ZERO, T::plus);
    split_all(PARTS, 16 * span, |numbers| numbers.for_each(|number| scan(&part(number), before(number))));
}

unsafe fn shared_integers(tile: &Tile) {
    // SAFETY: the caller's promise, and parts are distinct.
    unsafe {
        let total = |part: &Tile| {
            let items = slice::<i64>(part.planes[1].address, part.length);
            vectorized(
                #[inline(always)]
                || items.iter().copied().fold(0, i64::wrapping_add),
            )
        };
        in_parts(tile, total, |part, start| _ = in_order::<i64, 1>(part, 0, start));
    }
}

unsafe fn shared_singles(tile: &Tile) {
    #[inline(always)]
    unsafe fn add_up<V: Lanes<Item = f64>>(part: &Tile, total: &mut f64) {
        let from = part.planes[1].address;
        // SAFETY: the caller's promise.
        *total = unsafe {
            V::total(
                part.length,
                inlined!(|index: usize, part| V::load_singles(from + 4 * index, V::mask(part))),
            )
        };
    }
    // SAFETY: the caller's promise, and parts are distinct.
    unsafe {
        let total = |part: &Tile| {
            let mut total = 0.0;
            let place = &mut total;
            with_lanes!(add_up::<f64>(part, place));
            total
        };
        in_parts(tile, total, |part, start| with_lanes!(singles_in::<f64>(part, start)));
    }
}

pub(super) unsafe fn across<T: Summand>(tile: &Tile) {
    let Tile { planes: [out, input, ..], rows, length, .. } = *tile;
    vectorized(
        #[inline(always)]
        move || {
            let mut totals = Buffer::<{ 8 * MAX_ABREAST }>::new();
            let totals = totals.address();
            // SAFETY: the caller's promise, and the buffer has a total for each row.
            unsafe {
                for row in 0..rows {
                    store(totals, row, T::Total::ZERO);
                }
                for index in 0..length {
                    let (to, from) = (out.at(0, index).address, input.at(0, index).address);
                    for row in 0..rows {
                        let total = load::<T::Total>(totals, row).plus(load::<T>(from, row).into());
                        store(totals, row, total);
                        store(to, row, T::of_total(total));
                    }
                }
            }
        },
    )
}
