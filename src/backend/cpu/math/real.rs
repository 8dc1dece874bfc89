//! What differs between `f32` and `f64`: their bits, their limits and their polynomials.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitXor, Shl, Shr, Sub};

use crate::backend::cpu::number::Float;

/// A float for which there are elementary functions.
///
/// The polynomials start at the constant term. They are minimax fits of the function's relative error, which
/// each keeps within about a quarter of a unit in the last place.
pub trait Real: Float {
    type Bits: Copy
        + PartialEq
        + Add<Output = Self::Bits>
        + Sub<Output = Self::Bits>
        + BitAnd<Output = Self::Bits>
        + BitXor<Output = Self::Bits>
        + Shl<usize, Output = Self::Bits>
        + Shr<usize, Output = Self::Bits>;

    /// Bits after the point.
    const FRACTION: usize;
    /// What is added to the exponent when it is stored.
    const BIAS: u32;
    /// The least positive normal number.
    const TINY: Self;
    /// Below the first, `exp` is 0; at the second it is infinite.
    const EXP_RANGE: [Self; 2];
    /// From here on, `erf` is 1.
    const ERF_LIMIT: Self;
    /// Below this, [`HALF_PI`](Self::HALF_PI) is precise enough to reduce an angle.
    const ANGLE_LIMIT: Self;
    /// What rounding took from each of these constants.
    const LN_2_REST: Self;
    const LOG10_2_REST: Self;
    /// As a sum.
    const HALF_PI: [Self; 3];

    /// `exp(r) = 1 + r + r² P(r)` for `|r| ≤ ln(2) / 2`.
    const EXP: &[Self];
    /// `2 atanh(s) = 2s + s³ P(s²)` for `|s| ≤ 3 - 2√2`.
    const LOG: &[Self];
    /// `2 atanh(s) = 2s + 2s³/3 + s⁵ P(s²)` likewise, to 12 more bits.
    const LONG_LOG: &[Self];
    /// `sin(r) = r + r³ P(r²)` for `|r| ≤ π / 4` and a little more.
    const SIN: &[Self];
    /// `cos(r) = 1 + r² P(r²)` likewise.
    const COS: &[Self];
    /// `atan(t) = t + t³ P(t²)` for `|t| ≤ 1`.
    const ATAN: &[Self];
    /// `erf(a) = 1 - exp(-a - a P(a))` from 0 to [`ERF_LIMIT`](Self::ERF_LIMIT).
    const ERF: &[Self];

    fn bits(self) -> Self::Bits;
    fn with_bits(bits: Self::Bits) -> Self;
    fn word(value: u32) -> Self::Bits;
}

macro_rules! format_of {
    ($float:ident, $word:ty) => {
        type Bits = Wrapping<$word>;

        const FRACTION: usize = $float::MANTISSA_DIGITS as usize - 1;
        const BIAS: u32 = $float::MAX_EXP as u32 - 1;
        const TINY: Self = $float::MIN_POSITIVE;

        #[inline(always)]
        fn bits(self) -> Self::Bits {
            Wrapping(self.to_bits())
        }
        #[inline(always)]
        fn with_bits(bits: Self::Bits) -> Self {
            Self::from_bits(bits.0)
        }
        #[inline(always)]
        fn word(value: u32) -> Self::Bits {
            Wrapping(value.into())
        }
    };
}

#[rustfmt::skip]
impl Real for f32 {
    format_of!(f32, u32);

    const EXP_RANGE: [Self; 2] = [-104.0, 89.0];
    const ERF_LIMIT: Self = 4.0;
    const ANGLE_LIMIT: Self = 131072.0;
    const LN_2_REST: Self = -1.9046542e-9;
    const LOG10_2_REST: Self = -1.4320989e-8;
    const HALF_PI: [Self; 3] = [std::f32::consts::FRAC_PI_2, -4.371139e-8, -1.7151245e-15];

    const EXP: &[Self] = &[0.49999997, 0.16666543, 0.041667506, 0.008366551, 0.0013864264];
    const LOG: &[Self] = &[0.66666776, 0.3997757, 0.2987135];
    const LONG_LOG: &[Self] = &[0.40000153, 0.28547087, 0.23419763];
    const SIN: &[Self] = &[-0.16666654, 0.008332096, -0.00019505629];
    const COS: &[Self] = &[-0.5, 0.041666646, -0.001388729, 2.4428404e-5];
    const ATAN: &[Self] = &[
        -0.33333167, 0.19994144, -0.14214246, 0.10679032, -0.07580689, 0.043554086, -0.016581144, 0.0029745032,
    ];
    const ERF: &[Self] = &[
        0.12837917, 0.6366195, 0.10277694, -0.019150227, -0.00016509864, 0.0016713573, -0.00063505536,
        0.00011823029, -9.319158e-6,
    ];
}

#[rustfmt::skip]
impl Real for f64 {
    format_of!(f64, u64);

    const EXP_RANGE: [Self; 2] = [-745.5, 710.0];
    const ERF_LIMIT: Self = 6.0;
    const ANGLE_LIMIT: Self = 1e12;
    const LN_2_REST: Self = 2.3190468138462996e-17;
    const LOG10_2_REST: Self = -2.8037281277851704e-18;
    const HALF_PI: [Self; 3] = [std::f64::consts::FRAC_PI_2, 6.123233995736766e-17, -1.4973849048591698e-33];

    const EXP: &[Self] = &[
        0.5000000000000006, 0.16666666666666605, 0.041666666666573586, 0.008333333333379045,
        0.0013888888932414077, 0.00019841269742899416, 2.4801504375174552e-5, 2.755738533136879e-6,
        2.7626365261284e-7, 2.5061049342005945e-8,
    ];
    const LOG: &[Self] = &[
        0.6666666666666735, 0.39999999999409863, 0.2857142874349397, 0.22222198455104322, 0.18183570718692618,
        0.15313880266349542, 0.14797721340987344,
    ];
    const LONG_LOG: &[Self] = &[
        0.4000000000000227, 0.2857142857009136, 0.2222222252143638, 0.18181784230643652, 0.15386763797297254,
        0.13256663194493165, 0.13197798391945229,
    ];
    const SIN: &[Self] = &[
        -0.16666666666666624, 0.008333333333320274, -0.000198412698280019, 2.7557313041241625e-6,
        -2.5050653284872925e-8, 1.5890582653953647e-10,
    ];
    const COS: &[Self] = &[
        -0.5, 0.04166666666666658, -0.0013888888888870844, 2.480158728738282e-5, -2.755731373331646e-7,
        2.087563768819081e-9, -1.1355153569385915e-11,
    ];
    const ATAN: &[Self] = &[
        -0.33333333333333093, 0.19999999999955434, -0.14285714282800976, 0.11111111013591905,
        -0.09090907117935804, 0.07692281168923372, -0.06666414836335348, 0.05880591522795673,
        -0.05253800694541009, 0.04723276106862237, -0.04221670861529984, 0.03669253880372902,
        -0.02998395720835656, 0.0220831179486344, -0.013993030651327626, 0.007261947424705058,
        -0.0029186047619974283, 0.0008432207939267984, -0.00015473923652972567, 1.348342814030101e-5,
    ];
    const ERF: &[Self] = &[
        0.12837916709551256, 0.6366197723675898, 0.1027726033013575, -0.019128446993809292,
        -0.00020919484702068845, 0.0016962076274044196, -0.0005901322513919041, 2.590395905229747e-5,
        6.442168834040384e-5, -2.9577753697736856e-5, 3.172449476091125e-6, 3.1300527399994566e-6,
        -2.0347690565778937e-6, 5.690258873854091e-7, -1.0854124209017133e-8, -6.609678477607043e-8,
        3.470789686295384e-8, -1.0806260969287828e-8, 2.367365236844965e-9, -3.7715602236691505e-10,
        4.31439626628868e-11, -3.3744811933730686e-12, 1.6198920467337426e-13, -3.603749657260574e-15,
    ];
}
