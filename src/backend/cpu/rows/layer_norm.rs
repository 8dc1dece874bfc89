//! Layer normalisation.

use super::super::isa::vectorized;
use super::super::lanes::long_sum;
use super::super::number::{Float, load, store};
use super::Tile;
use crate::backend::kernel::RowOp;

pub(super) unsafe fn along<T: Float>(tile: &Tile) {
    let Tile { op: RowOp::LayerNorm { eps }, planes, rows, length } = *tile else { return };
    vectorized(
        #[inline(always)]
        move || {
            for row in 0..rows {
                let [to, from, weights, biases] = planes.map(|plane| plane.row(row));
                // SAFETY: the caller's promise.
                unsafe {
                    // Measured from one of its elements, a constant row has exactly that mean.
                    let origin = load::<T>(from, 0);
                    let offset = long_sum(length, |index| load::<T>(from, index) - origin) / length as f64;
                    let mean = origin + T::of(offset);
                    let squares = long_sum(length, |index| {
                        let deviation = load::<T>(from, index) - mean;
                        deviation * deviation
                    });
                    let scale = T::ONE / T::of(squares / length as f64 + eps).sqrt();
                    for index in 0..length {
                        let normalised = (load::<T>(from, index) - mean) * scale;
                        store(to, index, normalised * load(weights, index) + load(biases, index));
                    }
                }
            }
        },
    )
}
