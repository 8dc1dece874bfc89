//! The 8-bit floats, to and from `f32`.

use super::DType;

/// Mantissa bits, exponent bias, and the code of the greatest finite value.
fn format(dtype: DType) -> (i32, i32, u8) {
    match dtype {
        DType::F8E4M3Fn => (3, 7, 0x7e),
        DType::F8E4M3Fnuz => (3, 8, 0x7f),
        DType::F8E5M2 => (2, 15, 0x7b),
        _ => (2, 16, 0x7f),
    }
}

/// The `fnuz` kinds spend negative zero on their only NaN.
fn has_unsigned_zero(dtype: DType) -> bool {
    matches!(dtype, DType::F8E4M3Fnuz | DType::F8E5M2Fnuz)
}

pub(super) fn decode(byte: u8, dtype: DType) -> f32 {
    if dtype == DType::F8E8M0Fnu {
        return if byte == 0xff { f32::NAN } else { libm::ldexpf(1.0, i32::from(byte) - 127) };
    }
    let (bits, bias, greatest) = format(dtype);
    let code = byte & 0x7f;
    let magnitude = if dtype == DType::F8E5M2 && code == 0x7c {
        f32::INFINITY
    } else if code > greatest || (byte == 0x80 && has_unsigned_zero(dtype)) {
        return f32::NAN;
    } else {
        let (exponent, fraction) = (i32::from(code) >> bits, i32::from(code) & ((1 << bits) - 1));
        let significand = fraction + if exponent == 0 { 0 } else { 1 << bits };
        libm::ldexpf(significand as f32, exponent.max(1) - bias - bits)
    };
    if byte & 0x80 == 0 { magnitude } else { -magnitude }
}

pub(super) fn encode(value: f32, dtype: DType) -> u8 {
    if dtype == DType::F8E8M0Fnu {
        let (exponent, fraction) = ((value.to_bits() >> 23) as u8, value.to_bits() & 0x7f_ffff);
        let rounds_up = fraction > 0x40_0000 || (fraction == 0x40_0000 && exponent > 0);
        return exponent.saturating_add(rounds_up.into());
    }
    let (bits, bias, greatest) = format(dtype);
    let sign = if value.is_sign_negative() { 0x80 } else { 0 };
    let nan = if has_unsigned_zero(dtype) { 0x80 } else { sign | 0x7f };
    if value.is_nan() {
        return nan;
    }
    let magnitude = value.abs().min(1e9);
    let exponent = ((magnitude.to_bits() >> 23) as i32 - 127).max(1 - bias);
    let significand = libm::ldexpf(magnitude, bits - exponent).round_ties_even() as i32;
    match ((exponent + bias - 1) << bits) + significand {
        0 if has_unsigned_zero(dtype) => 0,
        code if code <= greatest.into() => sign | code as u8,
        _ if dtype == DType::F8E5M2 => sign | 0x7c,
        _ if dtype == DType::F8E4M3Fn => sign | greatest,
        _ => nan,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_number_survives_a_round_trip() {
        for dtype in DType::ALL.into_iter().filter(|dtype| dtype.is_float() && dtype.size() == 1) {
            let numbers = (0..=255).map(|byte| (byte, decode(byte, dtype))).filter(|(_, x)| !x.is_nan());
            let greatest = numbers.clone().map(|(_, x)| x).filter(|x| x.is_finite()).fold(0.0, f32::max);
            assert_eq!(f64::from(greatest), dtype.max_finite());
            for (byte, number) in numbers {
                assert_eq!(encode(number, dtype), byte, "{dtype} {number}");
            }
        }
    }
}
