//! Layer normalisation.

use super::{BATCH, Tile};
use crate::backend::cpu::number::{Float, Number, load};
use crate::backend::cpu::vector::{Lanes, Wide, inlined, with_lanes};
use crate::backend::kernel::RowOp;

pub(super) unsafe fn along<T: Wide>(tile: &Tile) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(along_in::<T>(tile)) }
}

#[inline(always)]
unsafe fn along_in<V: Lanes>(tile: &Tile) {
    let Tile { op: RowOp::LayerNorm { eps }, planes: [out, input, weight, bias], length, .. } = *tile else {
        return;
    };
    let share = 1.0 / length as f64;
    let (mut means, mut scales) = ([V::Item::ZERO; BATCH], [V::Item::ZERO; BATCH]);
    for rows in tile.batches() {
        // SAFETY: the caller's promise.
        unsafe {
            for row in rows.clone() {
                // Measured from one of its elements, a constant row has exactly that mean.
                let (from, origin) = (input.row(row), load::<V::Item>(input.row(row), 0));
                let sum = V::total(
                    length,
                    inlined!(|index, part| V::read(from, index, part).minus(V::splat(origin))),
                );
                means[row % BATCH] = origin + Float::of(sum * share);
            }
            for row in rows.clone() {
                let (from, mean) = (input.row(row), V::splat(means[row % BATCH]));
                let square = inlined!(|index, part| {
                    let deviation = V::read(from, index, part).minus(mean);
                    deviation.times(deviation)
                });
                scales[row % BATCH] =
                    V::Item::ONE / V::Item::of(V::total(length, square) * share + eps).sqrt();
            }
            for row in rows {
                let [to, from, weights, biases] =
                    [out.row(row), input.row(row), weight.row(row), bias.row(row)];
                let (mean, scale) = (V::splat(means[row % BATCH]), V::splat(scales[row % BATCH]));
                V::each(
                    length,
                    inlined!(|index, part| {
                        let normalised = V::read(from, index, part).minus(mean).times(scale);
                        let scaled = normalised.times(V::read(weights, index, part));
                        scaled.plus(V::read(biases, index, part)).write(to, index, part);
                    }),
                );
            }
        }
    }
}
