//! The Box-Muller transform on groups of 16, rounded at each step as PyTorch's x86 kernels round it.
//!
//! The `f32` logarithm, sine and cosine are the Cephes polynomials. Which products are fused with the following
//! sum decides the last bit, so more accurate functions would not do.

use std::f32::consts::FRAC_1_SQRT_2;

/// Values made at once: element `i` pairs with element `i + 8`.
pub(super) const GROUP: usize = 16;

/// Turns uniform numbers in `[0, 1)` into standard normal ones.
#[inline(always)]
pub(super) fn from_uniform_f32(groups: &mut [[f32; GROUP]]) {
    // In two passes, each a chain short enough for the processor to overlap it with the next.
    for group in &mut *groups {
        for value in &mut group[..GROUP / 2] {
            *value = (-2.0 * ln(1.0 - *value)).sqrt();
        }
    }
    for group in groups {
        for i in 0..GROUP / 2 {
            let (sin, cos) = sin_cos(std::f32::consts::TAU * group[i + GROUP / 2]);
            (group[i], group[i + GROUP / 2]) = (group[i] * cos, group[i] * sin);
        }
    }
}

/// One pair, as PyTorch makes it outside the groups.
pub(super) fn pair(turn: f64, uniform: f64) -> [f64; 2] {
    let radius = (-2.0 * (-uniform).ln_1p()).sqrt();
    let (sin, cos) = (std::f64::consts::TAU * turn).sin_cos();
    [radius * cos, radius * sin]
}

/// One group in `f64`, where PyTorch calls the system's mathematics library.
#[inline(always)]
pub(super) fn from_uniform_f64(group: &mut [f64; GROUP]) {
    for i in 0..GROUP / 2 {
        let radius = (-2.0 * (1.0 - group[i]).ln()).sqrt();
        let (sin, cos) = (std::f64::consts::TAU * group[i + GROUP / 2]).sin_cos();
        (group[i], group[i + GROUP / 2]) = (radius * cos, radius * sin);
    }
}

#[inline(always)]
fn horner<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    let mut sum = coefficients[0];
    for &coefficient in &coefficients[1..] {
        sum = sum.mul_add(x, coefficient);
    }
    sum
}

/// For a positive, normal `x`.
#[inline(always)]
fn ln(x: f32) -> f32 {
    const SERIES: [f32; 9] = [
        7.037_683_6e-2,
        -1.151_461e-1,
        1.167_699_84e-1,
        -1.242_014_1e-1,
        1.424_932_3e-1,
        -1.666_805_7e-1,
        2.000_071_4e-1,
        -2.499_999_4e-1,
        3.333_333e-1,
    ];
    const LN_2: [f32; 2] = [355.0 / 512.0, -2.121_944_4e-4];
    let fraction = f32::from_bits(x.to_bits() & 0x007f_ffff | 0x3f00_0000);
    let low = fraction < FRAC_1_SQRT_2;
    let exponent = ((x.to_bits() >> 23) as i32 - 126 - i32::from(low)) as f32;
    let x = (fraction - 1.0) + if low { fraction } else { 0.0 };
    let square = x * x;
    let tail = (horner(x, SERIES) * x).mul_add(square, exponent * LN_2[1]);
    exponent.mul_add(LN_2[0], x + square.mul_add(-0.5, tail))
}

/// For an angle in `[0, 2π]`.
#[inline(always)]
fn sin_cos(angle: f32) -> (f32, f32) {
    const QUARTER_PI: [f32; 3] = [201.0 / 256.0, 2.418_756_5e-4, 3.774_895e-8];
    const SINE: [f32; 3] = [-1.951_529_6e-4, 8.332_161e-3, -1.666_665_5e-1];
    const COSINE: [f32; 3] = [2.443_315_7e-5, -1.388_731_6e-3, 4.166_664_6e-2];
    // Adding 2^23 leaves a small whole number in the low bits, without the range checks of `as`.
    let octant = (((angle * 1.273_239_5).floor() + 8_388_608.0).to_bits() + 1) & 14;
    let mut x = angle;
    for part in QUARTER_PI {
        x = (octant as i32 as f32).mul_add(-part, x);
    }
    let square = x * x;
    let sin = (horner(square, SINE) * square).mul_add(x, x);
    let cos = (horner(square, COSINE) * square).mul_add(square, -0.5 * square) + 1.0;
    let (sin, cos) = if octant & 2 == 0 { (sin, cos) } else { (cos, sin) };
    let negated = |value: f32, octant: u32| f32::from_bits(value.to_bits() ^ ((octant & 4) << 29));
    (negated(sin, octant), negated(cos, octant + 2))
}
