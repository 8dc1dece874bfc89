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

/// Long ones are summed as even and odd terms, since the length of a chain of operations limits these loops more
/// than their number does.
#[inline(always)]
fn polynomial<T: Real>(x: T, coefficients: &[T]) -> T {
    if coefficients.len() < 5 {
        return horner(x, coefficients, 0, 1);
    }
    horner(x * x, coefficients, 1, 2).times_plus(x, horner(x * x, coefficients, 0, 2))
}

/// The polynomial of every `step`th coefficient, from the one at `first` on.
#[inline(always)]
fn horner<T: Real>(x: T, coefficients: &[T], first: usize, step: usize) -> T {
    let mut index = first + (coefficients.len() - 1 - first) / step * step;
    let mut sum = coefficients[index];
    while index > first {
        index -= step;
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
