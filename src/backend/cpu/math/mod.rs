//! Elementary functions without branches or tables, so that loops over them compile to vector instructions.
//!
//! They are within 4 units in the last place, and right for NaN, infinities, subnormals and signed zeros.
//! Those named `try_` cover the common arguments only: where one gives NaN, its plain twin has the answer.

mod exponential;
mod periodic;
mod real;
#[cfg(test)]
mod tests;

pub use exponential::*;
pub use periodic::*;
pub use real::Real;

#[inline(always)]
fn polynomial<T: Real>(x: T, coefficients: &[T]) -> T {
    let mut index = coefficients.len() - 1;
    let mut sum = coefficients[index];
    while index > 0 {
        index -= 1;
        sum = sum.times_plus(x, coefficients[index]);
    }
    sum
}

/// Adding this rounds a small number to an integer, which the sum then has in its low bits.
#[inline(always)]
pub fn rounder<T: Real>() -> T {
    T::of((3u64 << (T::FRACTION - 1)) as f64)
}

/// The lesser of `x` and `limit`, or NaN if `x` is.
#[inline(always)]
fn at_most<T: Real>(x: T, limit: T) -> T {
    if x > limit { limit } else { x }
}

/// `x`, negated if bit `bit` of `bits` is set.
#[inline(always)]
fn negated_by<T: Real>(x: T, bits: T::Bits, bit: usize) -> T {
    T::with_bits(x.bits() ^ (bits << (8 * size_of::<T>() - 1 - bit) & (-T::ZERO).bits()))
}
