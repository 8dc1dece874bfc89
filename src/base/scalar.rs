//! Single numbers, and the one definition of how each dtype stores them.

use std::fmt;

use half::{bf16, f16};

use super::{DType, Kind, Result, fail, float8};

/// A plain number. Like a Python number it has a kind but no width.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Scalar {
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
}

impl Scalar {
    /// The dtype of a tensor made from this number: `bool`, `int64` or `float32`.
    #[inline]
    pub fn default_dtype(self) -> DType {
        match self {
            Scalar::Bool(_) => DType::Bool,
            Scalar::Int(_) => DType::I64,
            Scalar::Float(_) => DType::F32,
        }
    }

    /// Bool, integer or float.
    #[inline]
    pub fn kind(self) -> Kind {
        self.default_dtype().kind()
    }

    /// The nearest `f64`.
    #[inline]
    pub fn to_f64(self) -> f64 {
        match self {
            Scalar::Float(x) => x,
            other => other.to_i64() as f64,
        }
    }

    /// The nearest `f32`.
    #[inline]
    pub fn to_f32(self) -> f32 {
        match self {
            Scalar::Float(x) => x as f32,
            other => other.to_i64() as f32,
        }
    }

    /// Truncated towards zero. NaN and floats out of range give `i64::MIN`, as PyTorch does on x86.
    #[inline]
    pub fn to_i64(self) -> i64 {
        match self {
            Scalar::Bool(x) => x.into(),
            Scalar::Int(x) => x,
            Scalar::Float(x) if x.abs() < i64::MAX as f64 => x as i64,
            Scalar::Float(_) => i64::MIN,
        }
    }

    /// Whether it is not zero.
    #[inline]
    pub fn to_bool(self) -> bool {
        self.to_f64() != 0.0
    }

    /// The bits of this number converted to `dtype`, in the low [`DType::size`] bytes. Integers wrap.
    #[inline]
    pub fn to_bits(self, dtype: DType) -> u64 {
        match (dtype, self) {
            (DType::Bool, _) => self.to_bool().into(),
            (DType::F64, _) => self.to_f64().to_bits(),
            (DType::F32, _) => self.to_f32().to_bits().into(),
            (DType::F16, _) => f16::from_f32(self.to_f32()).to_bits().into(),
            (DType::BF16, _) => bf16::from_f32(self.to_f32()).to_bits().into(),
            _ if dtype.is_float() => float8::encode(self.to_f32(), dtype).into(),
            (DType::U64, Scalar::Float(x)) if x >= 0.0 => x as u64,
            // x86 converts to the narrow signed types through a 32-bit register.
            (DType::I8 | DType::I16 | DType::I32, Scalar::Float(x))
                if x.is_nan() || x.abs() >= 2f64.powi(31) =>
            {
                Scalar::Int(i32::MIN.into()).to_bits(dtype)
            }
            _ => self.to_i64() as u64 & (u64::MAX >> (64 - 8 * dtype.size())),
        }
    }

    /// The number whose `dtype` bits are the low bytes of `bits`. A `uint64` above `i64::MAX` becomes a float.
    #[inline]
    pub fn from_bits(bits: u64, dtype: DType) -> Scalar {
        match dtype {
            DType::Bool => Scalar::Bool(bits as u8 != 0),
            DType::U8 => Scalar::Int((bits as u8).into()),
            DType::I8 => Scalar::Int((bits as i8).into()),
            DType::U16 => Scalar::Int((bits as u16).into()),
            DType::I16 => Scalar::Int((bits as i16).into()),
            DType::U32 => Scalar::Int((bits as u32).into()),
            DType::I32 => Scalar::Int((bits as i32).into()),
            DType::I64 => Scalar::Int(bits as i64),
            DType::U64 => i64::try_from(bits).map_or(Scalar::Float(bits as f64), Scalar::Int),
            DType::F16 => Scalar::Float(f16::from_bits(bits as u16).to_f64()),
            DType::BF16 => Scalar::Float(bf16::from_bits(bits as u16).to_f64()),
            DType::F32 => Scalar::Float(f32::from_bits(bits as u32).into()),
            DType::F64 => Scalar::Float(f64::from_bits(bits)),
            _ => Scalar::Float(float8::decode(bits as u8, dtype).into()),
        }
    }

    /// The element of `dtype` at the start of `bytes`.
    #[inline]
    pub(crate) fn from_bytes(bytes: &[u8], dtype: DType) -> Scalar {
        let bits = match (dtype.size(), bytes) {
            (8, &[a, b, c, d, e, f, g, h, ..]) => u64::from_le_bytes([a, b, c, d, e, f, g, h]),
            (4, &[a, b, c, d, ..]) => u32::from_le_bytes([a, b, c, d]).into(),
            (2, &[a, b, ..]) => u16::from_le_bytes([a, b]).into(),
            _ => bytes[0].into(),
        };
        Scalar::from_bits(bits, dtype)
    }

    /// What a tensor of `dtype` would hold after storing this number.
    #[inline]
    pub fn cast(self, dtype: DType) -> Scalar {
        Scalar::from_bits(self.to_bits(dtype), dtype)
    }

    /// Refuses a number that `dtype` cannot hold. As in PyTorch, unsigned types take small negative integers.
    #[inline]
    pub(crate) fn check_fits(self, dtype: DType) -> Result<Scalar> {
        let (low, high) = dtype.int_range();
        let fits = match (dtype.kind(), self) {
            (Kind::Bool, _) | (_, Scalar::Bool(_)) => true,
            (Kind::Float, _) => !self.to_f64().is_finite() || self.to_f64().abs() <= dtype.max_finite(),
            (Kind::Int, Scalar::Int(x)) => x <= high && x >= low.min(-high),
            (Kind::Int, Scalar::Float(x)) => x >= low as f64 && x <= dtype.max_finite(),
        };
        if !fits {
            fail!(Argument, "{self} does not fit in {dtype}"; "use a wider dtype, or a value in its range");
        }
        Ok(self)
    }
}

impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Scalar::Bool(x) => x.fmt(f),
            Scalar::Int(x) => x.fmt(f),
            Scalar::Float(x) if x.is_nan() => f.pad("nan"),
            Scalar::Float(x) => fmt::Debug::fmt(x, f),
        }
    }
}

macro_rules! scalar_from {
    ($variant:ident: $($number:ty),+) => {$(
        impl From<$number> for Scalar {
            #[inline]
            fn from(number: $number) -> Self {
                Scalar::$variant(number.into())
            }
        }
    )+};
}
scalar_from!(Bool: bool);
scalar_from!(Int: u8, i8, i16, i32, i64);
scalar_from!(Float: f16, bf16, f32, f64);
