//! Softmax and its logarithm.

use super::{BATCH, MAX_ABREAST, Tile};
use crate::backend::cpu::math::{Real, log, rounder};
use crate::backend::cpu::number::{Float, Number, load, store};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::{Lanes, Wide, inlined, with_lanes};
use crate::backend::cpu::walk::pieces;
use crate::backend::kernel::RowOp;

/// `exp` of numbers that are not positive, which spares it the care for overflow.
#[inline(always)]
unsafe fn decay<V: Lanes>(x: V) -> V {
    // The power of two is built too large by this exponent, so that one product reaches the subnormals.
    const LIFT: u32 = 64;
    let (least, coefficients) = (V::Item::EXP_RANGE[0], V::Item::EXP);
    // SAFETY: the caller's promise.
    unsafe {
        let rounder = V::splat(rounder::<V::Item>() + Float::of((V::Item::BIAS + LIFT).into()));
        let held = V::splat(least).higher(x);
        let rounded = held.times_plus(V::of(std::f64::consts::LOG2_E), rounder);
        let n = rounded.minus(rounder);
        let r =
            n.times_plus(V::splat(-V::Item::LN_2_REST), n.times_plus(V::of(-std::f64::consts::LN_2), held));
        let mut series = V::splat(coefficients[coefficients.len() - 1]);
        for index in 1..coefficients.len() {
            series = series.times_plus(r, V::splat(coefficients[coefficients.len() - 1 - index]));
        }
        let lifted = series.times_plus(r, V::of(1.0)).times_plus(r, V::of(1.0)).times(rounded.power_of_two());
        // Arithmetic that underflows is slow on some processors, and masked softmaxes are full of it.
        lifted.times(V::select(x.less(V::splat(least)), V::of(0.0), V::of(1.0 / (1u128 << LIFT) as f64)))
    }
}

pub(super) unsafe fn along<T: Wide>(tile: &Tile) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(along_in::<T>(tile)) }
}

#[inline(always)]
unsafe fn along_in<V: Lanes>(tile: &Tile) {
    let Tile { op, planes: [out, input, ..], length, .. } = *tile;
    let (mut peaks, mut sums) = ([V::Item::ZERO; BATCH], [V::Item::ONE; BATCH]);
    for rows in tile.batches() {
        // SAFETY: the caller's promise.
        unsafe {
            for row in rows.clone() {
                let (lowest, higher) = (V::of(f64::NEG_INFINITY), inlined!(|a: V, b| a.higher(b)));
                let term = inlined!(|index, part| V::read(input.row(row), index, part).filled(part, lowest));
                peaks[row % BATCH] = V::fold(length, lowest, term, higher).merged(higher);
            }
            for row in rows.clone() {
                let (to, from, peak) = (out.row(row), input.row(row), V::splat(peaks[row % BATCH]));
                let term = inlined!(|index, part| {
                    let powers = decay(V::read(from, index, part).minus(peak).filled(part, V::of(0.0)));
                    powers.write(to, index, part);
                    powers
                });
                sums[row % BATCH] = Float::of(V::total(length, term));
            }
            for row in rows {
                let (to, from, sum) = (out.row(row), input.row(row), sums[row % BATCH]);
                if op == RowOp::LogSoftmax {
                    let (peak, shift) = (V::splat(peaks[row % BATCH]), V::splat(log(sum)));
                    let shifted = inlined!(|index, part| V::read(from, index, part).minus(peak).minus(shift));
                    V::each(length, inlined!(|index, part| shifted(index, part).write(to, index, part)));
                } else {
                    let scale = V::splat(V::Item::ONE / sum);
                    V::each(
                        length,
                        inlined!(|index, part| V::read(to, index, part).times(scale).write(to, index, part)),
                    );
                }
            }
        }
    }
}

pub(super) unsafe fn across<T: Wide>(tile: &Tile) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(across_in::<T>(tile)) }
}

/// A NaN that the peak overlooks spoils the sum, and so the whole row.
#[inline(always)]
unsafe fn across_in<V: Lanes>(tile: &Tile) {
    /// How many steps a vector of rows takes in registers, and how many are added up before a sum is widened.
    const STRIDE: usize = 8;
    const CHAIN: usize = 8 * STRIDE;
    let Tile { op, planes: [out, input, ..], rows, length } = *tile;
    let is_log = op == RowOp::LogSoftmax;
    let (to, from) = (|index| out.at(0, index).address, |index| input.at(0, index).address);
    let mut buffers = [(); 3].map(|()| Buffer::<{ 8 * MAX_ABREAST }>::new());
    let [peaks, sums, scales] = buffers.each_mut().map(Buffer::address);
    // SAFETY: the caller's promise, and each buffer has a number for each row.
    unsafe {
        for row in 0..rows {
            store(peaks, row, -V::Item::INFINITY);
            store(sums, row, 0f64);
        }
        for (first, count) in pieces(length, STRIDE) {
            V::each(
                rows,
                inlined!(|row, part| {
                    let mut peak = V::read(peaks, row, part);
                    for index in first..first + count {
                        peak = peak.higher(V::read(from(index), row, part));
                    }
                    peak.write(peaks, row, part);
                }),
            );
        }
        for (start, len) in pieces(length, CHAIN) {
            for (first, count) in pieces(len, STRIDE) {
                V::each(
                    rows,
                    inlined!(|row, part| {
                        let peak = V::read(peaks, row, part);
                        let mut sum = if first == 0 { V::of(0.0) } else { V::read(scales, row, part) };
                        for index in start + first..start + first + count {
                            let powers = decay(V::read(from(index), row, part).minus(peak));
                            if !is_log {
                                powers.write(to(index), row, part);
                            }
                            sum = sum.plus(powers);
                        }
                        sum.write(scales, row, part);
                    }),
                );
            }
            for row in 0..rows {
                store(sums, row, load::<f64>(sums, row) + Float::to_f64(load::<V::Item>(scales, row)));
            }
        }
        for row in 0..rows {
            let sum: V::Item = Float::of(load(sums, row));
            store(scales, row, if is_log { log(sum) } else { V::Item::ONE / sum });
        }
        // The end is what the cache still holds.
        for index in (0..length).rev() {
            V::each(
                rows,
                inlined!(|row, part| {
                    let scale = V::read(scales, row, part);
                    let result = match is_log {
                        true => V::read(from(index), row, part).minus(V::read(peaks, row, part)).minus(scale),
                        false => V::read(to(index), row, part).times(scale),
                    };
                    result.write(to(index), row, part);
                }),
            );
        }
    }
}
