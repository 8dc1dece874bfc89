//! Angles and remainders.

use std::f64::consts::{FRAC_2_PI, PI};

use super::{Real, negated_by, polynomial, rounder};

/// `x` as `n π/2 + r`: a word whose low bits are `n`, `sin(r)` and `cos(r)`. Both are NaN if `x` is huge.
#[inline(always)]
fn quadrant<T: Real>(x: T) -> (T::Bits, T, T) {
    let x = if x.magnitude() < T::ANGLE_LIMIT { x } else { T::of(f64::NAN) };
    let rounded = x.times_plus(T::of(FRAC_2_PI), rounder());
    let n = rounder::<T>() - rounded;
    let r = n.times_plus(T::HALF_PI[2], n.times_plus(T::HALF_PI[1], n.times_plus(T::HALF_PI[0], x)));
    let square = r * r;
    let sin = (r * square).times_plus(polynomial(square, T::SIN), r);
    (
        rounded.bits(),
        if x == T::ZERO { x } else { sin },
        square.times_plus(polynomial(square, T::COS), T::ONE),
    )
}

#[inline(always)]
fn is_odd<T: Real>(n: T::Bits) -> bool {
    n & T::word(1) == T::word(1)
}

#[inline(always)]
pub fn try_sin<T: Real>(x: T) -> T {
    let (n, sin, cos) = quadrant(x);
    negated_by(if is_odd::<T>(n) { cos } else { sin }, n, 1)
}

#[inline(always)]
pub fn try_cos<T: Real>(x: T) -> T {
    let (n, sin, cos) = quadrant(x);
    negated_by(if is_odd::<T>(n) { sin } else { cos }, n + T::word(1), 1)
}

#[inline(always)]
pub fn try_tan<T: Real>(x: T) -> T {
    let (n, sin, cos) = quadrant(x);
    let (rise, run) = if is_odd::<T>(n) { (-cos, sin) } else { (sin, cos) };
    rise / run
}

#[inline(always)]
pub fn try_atan2<T: Real>(y: T, x: T) -> T {
    let (rise, run) = (y.magnitude(), x.magnitude());
    let (lesser, greater) = if rise > run { (run, rise) } else { (rise, run) };
    let slope = lesser / greater;
    let angle = (slope * slope * slope).times_plus(polynomial(slope * slope, T::ATAN), slope);
    let angle = if rise > run { T::HALF_PI[0] - angle } else { angle };
    (if x < T::ZERO { T::of(PI) - angle } else { angle }).copysign(y)
}

/// The exact remainder of truncating division.
#[inline(always)]
pub fn try_fmod<T: Real>(x: T, y: T) -> T {
    let (dividend, divisor) = (x.magnitude(), y.magnitude());
    let quotient = (dividend / divisor).trunc();
    let rest = (-quotient).times_plus(divisor, dividend);
    // The quotient may have been rounded up to an integer.
    let rest = if rest < T::ZERO { rest + divisor } else { rest };
    if quotient < rounder() { rest.copysign(x) } else { T::of(f64::NAN) }
}

pub fn sin<T: Real>(x: T) -> T {
    T::of(libm::sin(x.to_f64()))
}

pub fn cos<T: Real>(x: T) -> T {
    T::of(libm::cos(x.to_f64()))
}

pub fn tan<T: Real>(x: T) -> T {
    T::of(libm::tan(x.to_f64()))
}

pub fn atan2<T: Real>(y: T, x: T) -> T {
    T::of(libm::atan2(y.to_f64(), x.to_f64()))
}

pub fn fmod<T: Real>(x: T, y: T) -> T {
    T::of(libm::fmod(x.to_f64(), y.to_f64()))
}
