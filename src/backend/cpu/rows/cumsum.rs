//! Running sums.

use super::{MAX_ABREAST, Tile};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{Number, load, store};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::{Lanes, inlined, with_lanes};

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
                in_order::<T, 2>(tile, row)
            } else {
                in_order::<T, 1>(tile, row)
            }
        };
    }
}

/// Adds up `ROWS` rows, and says how many that is.
#[inline(always)]
unsafe fn in_order<T: Summand, const ROWS: usize>(tile: &Tile, first: usize) -> usize {
    let Tile { planes: [out, input, ..], length, .. } = *tile;
    let mut totals = [T::Total::ZERO; ROWS];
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
    unsafe { with_lanes!(singles_in::<f64>(tile)) }
}

#[inline(always)]
unsafe fn singles_in<V: Lanes<Item = f64>>(tile: &Tile) {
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
            let (to, from, mut carry) = (out.row(row), input.row(row), zero);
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
