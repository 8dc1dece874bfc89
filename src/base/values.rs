//! Runs of elements, read from their bytes.

use super::{DType, Scalar};

/// How many elements of a tensor are not finite.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NonFinite {
    /// NaNs.
    pub nan: u64,
    /// Infinities of either sign.
    pub infinite: u64,
}

impl NonFinite {
    /// Counts the elements in `bytes`, of which there are fewer than 2³².
    #[inline(always)]
    pub(crate) fn add(&mut self, bytes: &[u8], dtype: DType) {
        let half = |bytes| u16::from_le_bytes(bytes) & 0x7fff;
        match dtype {
            DType::F16 => self.add_above(bytes, half, 0x7c00),
            DType::BF16 => self.add_above(bytes, half, 0x7f80),
            DType::F32 => self.add_above(bytes, |bytes| i32::from_le_bytes(bytes) & i32::MAX, 0xff << 23),
            DType::F64 => self.add_above(bytes, |bytes| i64::from_le_bytes(bytes) & i64::MAX, 0x7ff << 52),
            _ if dtype.is_float() => {
                for bits in 0..=u8::MAX {
                    let value = Scalar::from_bits(bits.into(), dtype).to_f64();
                    if !value.is_finite() {
                        let count = if value.is_nan() { &mut self.nan } else { &mut self.infinite };
                        *count += bytes.iter().map(|&byte| u32::from(byte == bits)).sum::<u32>() as u64;
                    }
                }
            }
            _ => {}
        }
    }

    /// Without its sign, an IEEE NaN is a greater integer than infinity.
    #[inline(always)]
    fn add_above<T: Ord + Copy, const N: usize>(
        &mut self,
        bytes: &[u8],
        magnitude: impl Fn([u8; N]) -> T,
        infinity: T,
    ) {
        let (mut nan, mut infinite) = (0_u32, 0_u32);
        for &element in bytes.as_chunks().0 {
            nan += u32::from(magnitude(element) > infinity);
            infinite += u32::from(magnitude(element) == infinity);
        }
        self.nan += u64::from(nan);
        self.infinite += u64::from(infinite);
    }
}

/// Sets the start of `out` to the elements in `bytes`.
pub(crate) fn decode(bytes: &[u8], dtype: DType, out: &mut [f64]) {
    #[inline(always)]
    fn each(bytes: &[u8], dtype: DType, out: &mut [f64]) {
        for (value, element) in out.iter_mut().zip(bytes.chunks_exact(dtype.size())) {
            *value = Scalar::from_bytes(element, dtype).to_f64();
        }
    }
    // A constant dtype lets the compiler make a tight loop for the usual ones.
    match dtype {
        DType::F32 => each(bytes, DType::F32, out),
        DType::BF16 => each(bytes, DType::BF16, out),
        DType::F16 => each(bytes, DType::F16, out),
        _ => each(bytes, dtype, out),
    }
}

/// An integer element, which `f64` may not hold.
#[inline]
pub(crate) fn exact(bytes: &[u8], dtype: DType) -> i128 {
    match dtype {
        DType::U64 => (Scalar::from_bytes(bytes, DType::I64).to_i64() as u64).into(),
        _ => Scalar::from_bytes(bytes, dtype).to_i64().into(),
    }
}
