//! Exponentials, logarithms and the functions made from them.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_2, LOG10_E};

use super::{Real, at_most, polynomial, rounder};

/// `x` as `n ln(2) + r`: a word whose low bits are `n + offset`, and `r`.
#[inline(always)]
fn by_ln_2<T: Real>(x: T, offset: u32) -> (T::Bits, T) {
    let rounder = rounder::<T>() + T::of(offset.into());
    let rounded = x.times_plus(T::of(LOG2_E), rounder);
    let n = rounded - rounder;
    (rounded.bits(), n.times_plus(-T::LN_2_REST, n.times_plus(T::of(-LN_2), x)))
}

/// `exp(x)`, given how to compute it for `|r| ≤ ln(2) / 2`.
#[inline(always)]
fn exp_from<T: Real>(x: T, near_zero: impl FnOnce(T) -> T) -> T {
    // Arithmetic that underflows is slow on some processors, and masked softmaxes are full of it.
    let vanishes = x < T::EXP_RANGE[0];
    let (exponent, r) = by_ln_2(if vanishes { T::ZERO } else { at_most(x, T::EXP_RANGE[1]) }, 2 * T::BIAS);
    // In two halves, the power of two reaches both the subnormals and infinity.
    let half = exponent >> 1 << T::FRACTION;
    let power = near_zero(r) * T::with_bits(half) * T::with_bits((exponent << T::FRACTION) - half);
    if vanishes { T::ZERO } else { power }
}

#[inline(always)]
fn expm1_near_zero<T: Real>(r: T) -> T {
    (r * r).times_plus(polynomial(r, T::EXP), r)
}

#[inline(always)]
pub fn exp<T: Real>(x: T) -> T {
    exp_from(
        x,
        #[inline(always)]
        |r| T::ONE + expm1_near_zero(r),
    )
}

/// `expm1(x) / 2^down`, where `exp(x) / 2^down` is far from both ends of the normal numbers.
#[inline(always)]
fn moderate_expm1<T: Real>(x: T, down: u32) -> T {
    let (exponent, r) = by_ln_2(x, T::BIAS - down);
    let power = T::with_bits(exponent << T::FRACTION);
    power.times_plus(expm1_near_zero(r), power - T::of(1.0 / f64::from(1u32 << down)))
}

#[inline(always)]
pub fn expm1<T: Real>(x: T) -> T {
    let held = at_most(if x < T::of(-40.0) { T::of(-40.0) } else { x }, T::EXP_RANGE[1]);
    if x.magnitude() < T::of(1e-20) { x } else { moderate_expm1(held, 1) * T::of(2.0) }
}

#[inline(always)]
pub fn tanh<T: Real>(x: T) -> T {
    let grown = moderate_expm1(at_most(x.magnitude() * T::of(2.0), T::of(40.0)), 0);
    (grown / (grown + T::of(2.0))).copysign(x)
}

#[inline(always)]
pub fn erf<T: Real>(x: T) -> T {
    let a = at_most(x.magnitude(), T::ERF_LIMIT);
    moderate_expm1((-a).times_plus(polynomial(a, T::ERF), -a), 0).copysign(x)
}

/// `factor * sigmoid(x)`
#[inline(always)]
pub fn gated<T: Real>(factor: T, x: T) -> T {
    factor / (T::ONE + exp(-x))
}

/// `x` times the normal distribution function, which is as near to the truth as `1 + erf` can be.
#[inline(always)]
pub fn gelu<T: Real>(x: T) -> T {
    if size_of::<T>() == size_of::<f64>() {
        return x * T::of(0.5) * (T::ONE + erf(x * T::of(FRAC_1_SQRT_2)));
    }
    // Up to the limit, the tail beyond `a` is `2^(a TAIL(a)) / 2`, and `2^r` is `POWER(r)`.
    const LIMIT: f64 = 5.5;
    const TAIL: [f64; 7] =
        [-1.1511089, -0.45916414, -0.052667096, 0.0073637185, -0.0004073318, -5.7598332e-5, 8.847985e-6];
    #[expect(clippy::approx_constant, reason = "the fit moves it")]
    const POWER: [f64; 6] = [1.0, 0.693147, 0.24022242, 0.05550701, 0.009671497, 0.0013273901];
    let a = at_most(x.magnitude(), T::of(LIMIT));
    let (slope, rounder) = (polynomial(a, &TAIL.map(T::of)), rounder::<T>() + T::of((T::BIAS - 1).into()));
    let rounded = a.times_plus(slope, rounder);
    let scale = if a == T::of(LIMIT) { T::ZERO } else { T::with_bits(rounded.bits() << T::FRACTION) };
    let tail = polynomial(a.times_plus(slope, rounder - rounded), &POWER.map(T::of)) * scale;
    x * if x < T::ZERO { tail } else { T::ONE - tail }
}

/// `x (1 + tanh(u)) / 2`, which is `x sigmoid(2u)`.
#[inline(always)]
pub fn gelu_tanh<T: Real>(x: T) -> T {
    const SLOPE: f64 = 2.0 * FRAC_2_SQRT_PI * FRAC_1_SQRT_2;
    gated(x, x * (x * x).times_plus(T::of(SLOPE * 0.044715), T::of(SLOPE)))
}

/// A positive finite `x` as `2^k (1 + f)`, with `1 + f` from `1 / √2` to `√2`: `k` and `f`.
#[inline(always)]
fn octave<T: Real>(x: T) -> (T, T) {
    let lift = T::FRACTION as u32;
    let (normal, bias) =
        if x < T::TINY { (x * T::of((1u64 << lift) as f64), T::BIAS + lift) } else { (x, T::BIAS) };
    let least = T::of(FRAC_1_SQRT_2).bits();
    let shifted = normal.bits() + (T::ONE.bits() - least);
    let exponent = shifted >> T::FRACTION;
    let k =
        T::with_bits(rounder::<T>().bits() + exponent) - T::with_bits(rounder::<T>().bits() + T::word(bias));
    (k, T::with_bits(shifted - (exponent << T::FRACTION) + least) - T::ONE)
}

/// `ordinary`, unless a logarithm of `x` is infinite or NaN.
#[inline(always)]
fn log_or_edge<T: Real>(x: T, ordinary: T) -> T {
    let not_positive = if x == T::ZERO { -T::INFINITY } else { T::of(f64::NAN) };
    let positive = if x < T::INFINITY { ordinary } else { x };
    if x > T::ZERO { positive } else { not_positive }
}

/// `x` as `2^k m`: `k` and `ln(m)`.
#[inline(always)]
fn log_parts<T: Real>(x: T) -> (T, T) {
    let (k, f) = octave(x);
    let s = f / (f + T::of(2.0));
    // `2s` is `f - sf`, so the division's error reaches only a small term.
    (k, s.times_plus((s * s).times_plus(polynomial(s * s, T::LOG), -f), f))
}

#[inline(always)]
pub fn log<T: Real>(x: T) -> T {
    let (k, rest) = log_parts(x);
    log_or_edge(x, k.times_plus(T::of(LN_2), k.times_plus(T::LN_2_REST, rest)))
}

#[inline(always)]
pub fn log2<T: Real>(x: T) -> T {
    let (k, rest) = log_parts(x);
    log_or_edge(x, rest.times_plus(T::of(LOG2_E), k))
}

#[inline(always)]
pub fn log10<T: Real>(x: T) -> T {
    let (k, rest) = log_parts(x);
    log_or_edge(x, k.times_plus(T::of(LOG10_2), rest.times_plus(T::of(LOG10_E), k * T::LOG10_2_REST)))
}

#[inline(always)]
pub fn log1p<T: Real>(x: T) -> T {
    let sum = T::ONE + x;
    let (k, rest) = log_parts(sum);
    let lost = (x - (sum - T::ONE)) / sum;
    if sum == T::ONE { x } else { log_or_edge(sum, k.times_plus(T::of(LN_2), rest + lost)) }
}

/// `a + b` and its rounding error, where `a` is 0 or the larger.
#[inline(always)]
fn exact_sum<T: Real>(a: T, b: T) -> (T, T) {
    (a + b, (a - (a + b)) + b)
}

/// `a * b` and its rounding error.
#[inline(always)]
fn exact_product<T: Real>(a: T, b: T) -> (T, T) {
    (a * b, a.times_plus(b, -(a * b)))
}

/// `ln(x)` as a sum of two, since a power multiplies its error by up to 700.
#[inline(always)]
fn long_log<T: Real>(x: T) -> (T, T) {
    let (two, two_thirds) = (T::of(2.0), T::of(2.0 / 3.0));
    let (k, f) = octave(x);
    let inverse = T::ONE / (two + f);
    let s = f * inverse;
    let s_rest = (-s).times_plus(f, s.times_plus(-two, f)) * inverse;
    let (square, square_rest) = exact_product(s, s);
    let (cube, cube_rest) = exact_product(square, s);
    let (third, third_rest) = exact_product(cube, two_thirds);
    let (octaves, octaves_rest) = exact_product(k, T::of(LN_2));
    let (sum, first_rest) = exact_sum(octaves, s + s);
    let (sum, second_rest) = exact_sum(sum, third);
    let tail = square
        .times_plus(polynomial(square, T::LONG_LOG), two_thirds.times_plus(T::of(-3.0), two) / T::of(3.0));
    let slope = square.times_plus(square.times_plus(two, two), two);
    let rests =
        square_rest.times_plus(s, cube_rest).times_plus(two_thirds, s_rest.times_plus(slope, third_rest))
            + k.times_plus(T::LN_2_REST, octaves_rest)
            + (first_rest + second_rest);
    let (sum, rest) = exact_sum(sum, cube.times_plus(tail, rests));
    (log_or_edge(x, sum), rest)
}

/// `x` to the power `y`. A power that the type holds exactly comes out exactly.
#[inline(always)]
pub fn try_pow<T: Real>(x: T, y: T) -> T {
    let (log, log_rest) = long_log(x.magnitude());
    let (product, rest) = exact_product(log, y);
    let rest = if product.magnitude() < T::of(1000.0) { log_rest.times_plus(y, rest) } else { T::ZERO };
    let power = exp_from(
        product,
        #[inline(always)]
        |r| {
            let (sum, lost) = exact_sum(T::ONE, r);
            let curve = r * r * polynomial(r, T::EXP);
            sum + (rest.times_plus(sum + curve, lost) + curve)
        },
    );
    let half = y * T::of(0.5);
    if y.trunc() != y {
        if x < T::ZERO { T::of(f64::NAN) } else { power }
    } else if half.trunc() != half {
        power.copysign(x)
    } else {
        power
    }
}

pub fn pow<T: Real>(x: T, y: T) -> T {
    T::of(libm::pow(x.to_f64(), y.to_f64()))
}
