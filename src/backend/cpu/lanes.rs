//! Folds of a run in an order that vector instructions can follow.
//!
//! The compiler may not reorder float arithmetic, so the order is spelled out. It depends on the length alone.

use super::number::{Float, Number};
use super::walk::pieces;

/// The longest run whose [`sum`] is as accurate as a pairwise one.
pub const RUN: usize = 1 << 15;

/// Combines `term(0)` to `term(len - 1)` with a `merge` that is associative and commutative but for rounding.
#[inline(always)]
pub fn fold<T: Number>(len: usize, identity: T, term: impl Fn(usize) -> T, merge: impl Fn(T, T) -> T) -> T {
    if const { !T::DTYPE.is_float() } {
        let mut total = identity;
        for index in 0..len {
            total = merge(total, term(index));
        }
        total
    } else if const { size_of::<T>() == 4 } {
        in_lanes::<T, 16>(len, identity, term, merge)
    } else {
        in_lanes::<T, 8>(len, identity, term, merge)
    }
}

/// Adds up at most [`RUN`] terms.
#[inline(always)]
pub fn sum<T: Float>(len: usize, term: impl Fn(usize) -> T) -> T {
    fold(len, T::ZERO, term, T::plus)
}

/// Adds up any number of terms.
#[inline(always)]
pub fn long_sum<T: Float>(len: usize, term: impl Fn(usize) -> T) -> f64 {
    let mut total = 0.0;
    for (start, len) in pieces(len, RUN) {
        total += sum(
            len,
            #[inline(always)]
            |index| term(start + index),
        )
        .to_f64();
    }
    total
}

#[inline(always)]
fn in_lanes<T: Number, const LANES: usize>(
    len: usize,
    identity: T,
    term: impl Fn(usize) -> T,
    merge: impl Fn(T, T) -> T,
) -> T {
    let mut done = 0;
    let mut total = identity;
    if len >= LANES {
        let mut lanes = [identity; LANES];
        // Short chains at each of three levels keep the rounding error small.
        while len - done >= 4 * LANES {
            let mut block = [identity; LANES];
            for _ in 0..((len - done) / (4 * LANES)).min(24) {
                for (lane, held) in block.iter_mut().enumerate() {
                    let at = done + lane;
                    let low = merge(term(at), term(at + LANES));
                    *held = merge(*held, merge(low, merge(term(at + 2 * LANES), term(at + 3 * LANES))));
                }
                done += 4 * LANES;
            }
            for lane in 0..LANES {
                lanes[lane] = merge(lanes[lane], block[lane]);
            }
        }
        while len - done >= LANES {
            for (lane, held) in lanes.iter_mut().enumerate() {
                *held = merge(*held, term(done + lane));
            }
            done += LANES;
        }
        // Seeing the lanes meet would make the compiler choose narrower vectors for the loops above.
        let mut lanes = std::hint::black_box(lanes);
        let mut width = LANES;
        while width > 1 {
            width /= 2;
            for lane in 0..width {
                lanes[lane] = merge(lanes[lane], lanes[lane + width]);
            }
        }
        total = lanes[0];
    }
    for index in done..len {
        total = merge(total, term(index));
    }
    total
}
