//! Softmax and its logarithm.

use super::super::isa::vectorized;
use super::super::lanes;
use super::super::math::{Real, exp, log};
use super::super::number::{load, store};
use super::super::scratch::Buffer;
use super::{MAX_ABREAST, Tile};
use crate::backend::kernel::RowOp;

/// The greater one. A NaN that this overlooks spoils the sum, and so the whole row.
#[inline(always)]
fn higher<T: Real>(a: T, b: T) -> T {
    if a > b { a } else { b }
}

pub(super) unsafe fn along<T: Real>(tile: &Tile) {
    let Tile { op, planes: [out, input, ..], rows, length } = *tile;
    vectorized(
        #[inline(always)]
        move || {
            for row in 0..rows {
                let (to, from) = (out.row(row), input.row(row));
                // SAFETY: the caller's promise.
                unsafe {
                    let peak = lanes::fold(length, -T::INFINITY, |index| load(from, index), higher);
                    for index in 0..length {
                        store(to, index, exp(load::<T>(from, index) - peak));
                    }
                    let sum = T::of(lanes::long_sum(length, |index| load::<T>(to, index)));
                    if op == RowOp::LogSoftmax {
                        let shift = log(sum);
                        for index in 0..length {
                            store(to, index, load::<T>(from, index) - peak - shift);
                        }
                    } else {
                        let scale = T::ONE / sum;
                        for index in 0..length {
                            store(to, index, load::<T>(to, index) * scale);
                        }
                    }
                }
            }
        },
    )
}

pub(super) unsafe fn across<T: Real>(tile: &Tile) {
    let Tile { op, planes: [out, input, ..], rows, length } = *tile;
    let is_log = op == RowOp::LogSoftmax;
    vectorized(
        #[inline(always)]
        move || {
            let mut buffers = [(); 3].map(|()| Buffer::<{ 8 * MAX_ABREAST }>::new());
            let [peaks, sums, scales] = buffers.each_mut().map(Buffer::address);
            // SAFETY: the caller's promise, and each buffer has a number for each row.
            unsafe {
                for row in 0..rows {
                    store(peaks, row, -T::INFINITY);
                    store(sums, row, 0f64);
                }
                for index in 0..length {
                    let from = input.at(0, index).address;
                    for row in 0..rows {
                        store::<T>(peaks, row, higher(load(peaks, row), load(from, row)));
                    }
                }
                for index in 0..length {
                    let (to, from) = (out.at(0, index).address, input.at(0, index).address);
                    for row in 0..rows {
                        store(to, row, exp(load::<T>(from, row) - load(peaks, row)));
                    }
                    for row in 0..rows {
                        store(sums, row, load::<f64>(sums, row) + load::<T>(to, row).to_f64());
                    }
                }
                for row in 0..rows {
                    let sum = T::of(load(sums, row));
                    store(scales, row, if is_log { log(sum) } else { T::ONE / sum });
                }
                // The end is what the cache still holds.
                for index in (0..length).rev() {
                    let (to, from) = (out.at(0, index).address, input.at(0, index).address);
                    if is_log {
                        for row in 0..rows {
                            store(to, row, load::<T>(from, row) - load(peaks, row) - load(scales, row));
                        }
                    } else {
                        for row in 0..rows {
                            store(to, row, load::<T>(to, row) * load(scales, row));
                        }
                    }
                }
            }
        },
    )
}
