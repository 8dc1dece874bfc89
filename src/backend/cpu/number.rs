//! Arithmetic on single elements, with PyTorch's results at the edges. Nothing here traps.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Sub};

use crate::base::DType;

/// Element `index` of the `T`s at `address`.
///
/// # Safety
///
/// It is readable and initialised.
#[inline(always)]
pub unsafe fn load<T: Copy>(address: usize, index: usize) -> T {
    // SAFETY: the caller's promise.
    unsafe { *(address as *const T).add(index) }
}

/// Sets element `index` of the `T`s at `address`.
///
/// # Safety
///
/// It is writable.
#[inline(always)]
pub unsafe fn store<T: Copy>(address: usize, index: usize, value: T) {
    // SAFETY: the caller's promise.
    unsafe { *(address as *mut T).add(index) = value }
}

/// The `len` elements at `address`.
///
/// # Safety
///
/// They are initialised, and not written while the slice lives.
#[inline(always)]
pub unsafe fn slice<'a, T>(address: usize, len: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    unsafe { std::slice::from_raw_parts(address as *const T, len) }
}

/// An integer or a float that the processor computes in. Integers wrap.
pub trait Number: Copy + PartialOrd + Send + Sync + 'static {
    const DTYPE: DType;
    const ZERO: Self;
    const ONE: Self;

    fn plus(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    /// `self * factor + term`, rounded once.
    fn times_plus(self, factor: Self, term: Self) -> Self;
    fn negated(self) -> Self;
    fn magnitude(self) -> Self;

    #[inline(always)]
    #[expect(clippy::eq_op, reason = "only NaN differs from itself")]
    fn is_nan(self) -> bool {
        self != self
    }

    /// The greater one, or NaN.
    #[inline(always)]
    fn greater(self, other: Self) -> Self {
        let greater = if self > other { self } else { other };
        if self.is_nan() { self } else { greater }
    }

    /// The lesser one, or NaN.
    #[inline(always)]
    fn lesser(self, other: Self) -> Self {
        let lesser = if self < other { self } else { other };
        if self.is_nan() { self } else { lesser }
    }

    /// Whether `self`, a remainder of truncating division, has to move by `divisor` to take its sign.
    #[inline(always)]
    fn opposes(self, divisor: Self) -> bool {
        (self != Self::ZERO) & ((self < Self::ZERO) != (divisor < Self::ZERO))
    }
}

/// What only integers do.
pub trait Integer:
    Number + Not<Output = Self> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self> + Into<i64>
{
    /// Rounded towards zero; 0 for a divisor of 0.
    fn quotient(self, divisor: Self) -> Self;
    fn shifted_left(self, count: Self) -> Self;
    fn shifted_right(self, count: Self) -> Self;
}

macro_rules! integers {
    ($($int:ty: $dtype:ident),+) => {$(
        impl Number for $int {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = 0;
            const ONE: Self = 1;

            #[inline(always)]
            fn plus(self, other: Self) -> Self { self.wrapping_add(other) }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self.wrapping_sub(other) }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self.wrapping_mul(other) }
            #[inline(always)]
            fn times_plus(self, factor: Self, term: Self) -> Self { self.times(factor).plus(term) }
            #[inline(always)]
            fn negated(self) -> Self { self.wrapping_neg() }
            #[inline(always)]
            fn magnitude(self) -> Self { if self < Self::ZERO { self.negated() } else { self } }
        }

        impl Integer for $int {
            #[inline(always)]
            fn quotient(self, divisor: Self) -> Self {
                if divisor == 0 {
                    0
                } else if Self::BITS > 32 {
                    self.wrapping_div(divisor)
                } else {
                    // Exact, and unlike integer division it has vector instructions. The sum's low bits are
                    // the quotient in two's complement.
                    ((self as f64 / divisor as f64).trunc() + (3u64 << 51) as f64).to_bits() as Self
                }
            }
            #[inline(always)]
            fn shifted_left(self, count: Self) -> Self {
                if (count as u64) < Self::BITS as u64 { self.wrapping_shl(count as u32) } else { 0 }
            }
            #[inline(always)]
            fn shifted_right(self, count: Self) -> Self {
                let emptied = self >> (Self::BITS - 1) >> 1;
                if (count as u64) < Self::BITS as u64 { self.wrapping_shr(count as u32) } else { emptied }
            }
        }
    )+};
}
integers!(u8: U8, i8: I8, i16: I16, i32: I32, i64: I64);

/// What only floats do.
pub trait Float:
    Number
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Div<Output = Self>
    + Neg<Output = Self>
{
    const INFINITY: Self;

    /// The nearest one.
    fn of(value: f64) -> Self;
    fn to_f64(self) -> f64;
    fn floor(self) -> Self;
    fn ceil(self) -> Self;
    fn trunc(self) -> Self;
    fn round_ties_even(self) -> Self;
    fn sqrt(self) -> Self;
    fn copysign(self, sign: Self) -> Self;
}

macro_rules! floats {
    ($($float:ident: $dtype:ident),+) => {$(
        impl Number for $float {
            const DTYPE: DType = DType::$dtype;
            const ZERO: Self = 0.0;
            const ONE: Self = 1.0;

            #[inline(always)]
            fn plus(self, other: Self) -> Self { self + other }
            #[inline(always)]
            fn minus(self, other: Self) -> Self { self - other }
            #[inline(always)]
            fn times(self, other: Self) -> Self { self * other }
            #[inline(always)]
            fn times_plus(self, factor: Self, term: Self) -> Self { self.mul_add(factor, term) }
            #[inline(always)]
            fn negated(self) -> Self { -self }
            #[inline(always)]
            fn magnitude(self) -> Self { self.abs() }
        }

        impl Float for $float {
            const INFINITY: Self = $float::INFINITY;

            #[inline(always)]
            fn of(value: f64) -> Self { value as Self }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline(always)]
            fn floor(self) -> Self { self.floor() }
            #[inline(always)]
            fn ceil(self) -> Self { self.ceil() }
            #[inline(always)]
            fn trunc(self) -> Self { self.trunc() }
            #[inline(always)]
            fn round_ties_even(self) -> Self { self.round_ties_even() }
            #[inline(always)]
            fn sqrt(self) -> Self { self.sqrt() }
            #[inline(always)]
            fn copysign(self, sign: Self) -> Self { self.copysign(sign) }
        }
    )+};
}
floats!(f32: F32, f64: F64);
