//! Running sums.

use super::super::isa::vectorized;
use super::super::number::{Number, load, store};
use super::super::scratch::Buffer;
use super::{MAX_ABREAST, Tile};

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

pub(super) unsafe fn along<T: Summand>(tile: &Tile) {
    let Tile { planes: [out, input, ..], rows, length, .. } = *tile;
    for row in 0..rows {
        let (to, from) = (out.row(row), input.row(row));
        let mut total = T::Total::ZERO;
        for index in 0..length {
            // SAFETY: the caller's promise.
            unsafe {
                total = total.plus(load::<T>(from, index).into());
                store(to, index, T::of_total(total));
            }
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
