//! Element types and PyTorch's rules for combining them.

use std::fmt;

/// The type of a tensor's elements.
///
/// tensh computes in the first ten. The rest occur in checkpoints: they can be viewed, copied and converted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum DType {
    /// One byte; anything but 0 is true.
    Bool,
    /// `uint8`
    U8,
    /// `int8`
    I8,
    /// `int16`
    I16,
    /// `int32`
    I32,
    /// `int64`
    I64,
    /// `float16`
    F16,
    /// `bfloat16`
    BF16,
    /// `float32`, the default
    F32,
    /// `float64`
    F64,
    /// `uint16`
    U16,
    /// `uint32`
    U32,
    /// `uint64`
    U64,
    /// `float8_e4m3fn`
    F8E4M3Fn,
    /// `float8_e4m3fnuz`
    F8E4M3Fnuz,
    /// `float8_e5m2`
    F8E5M2,
    /// `float8_e5m2fnuz`
    F8E5M2Fnuz,
    /// `float8_e8m0fnu`
    F8E8M0Fnu,
}

/// The category of a dtype or number. A higher one wins in promotion, whatever the widths.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// True or false.
    Bool,
    /// Signed or unsigned integers.
    Int,
    /// Floating point.
    Float,
}

use DType::*;

impl DType {
    /// Every dtype.
    pub const ALL: [DType; 18] = [
        Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F64, U16, U32, U64, F8E4M3Fn, F8E4M3Fnuz, F8E5M2,
        F8E5M2Fnuz, F8E8M0Fnu,
    ];

    /// PyTorch's name, without `torch.`.
    pub const fn name(self) -> &'static str {
        match self {
            Bool => "bool",
            U8 => "uint8",
            I8 => "int8",
            I16 => "int16",
            I32 => "int32",
            I64 => "int64",
            F16 => "float16",
            BF16 => "bfloat16",
            F32 => "float32",
            F64 => "float64",
            U16 => "uint16",
            U32 => "uint32",
            U64 => "uint64",
            F8E4M3Fn => "float8_e4m3fn",
            F8E4M3Fnuz => "float8_e4m3fnuz",
            F8E5M2 => "float8_e5m2",
            F8E5M2Fnuz => "float8_e5m2fnuz",
            F8E8M0Fnu => "float8_e8m0fnu",
        }
    }

    /// The dtype with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<DType> {
        Self::ALL.into_iter().find(|dtype| dtype.name() == name)
    }

    /// Bytes in one element.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            I64 | U64 | F64 => 8,
            I32 | U32 | F32 => 4,
            I16 | U16 | F16 | BF16 => 2,
            _ => 1,
        }
    }

    /// Bool, integer or float.
    #[inline]
    pub const fn kind(self) -> Kind {
        match self {
            Bool => Kind::Bool,
            U8 | I8 | I16 | I32 | I64 | U16 | U32 | U64 => Kind::Int,
            _ => Kind::Float,
        }
    }

    /// Whether this is a floating-point dtype.
    #[inline]
    pub const fn is_float(self) -> bool {
        matches!(self.kind(), Kind::Float)
    }

    /// Whether tensh computes in this dtype, and does not only hold and convert it.
    #[inline]
    pub fn is_computed(self) -> bool {
        self <= F64
    }

    /// The dtype in which arithmetic on this one is done: `float32` for the 16-bit floats.
    #[inline]
    pub const fn widened(self) -> DType {
        match self {
            F16 | BF16 => F32,
            other => other,
        }
    }

    /// The smallest computed dtype that holds both, as `torch.promote_types`.
    #[inline]
    pub fn promote(self, other: DType) -> DType {
        match (self.min(other), self.max(other)) {
            (U8, I8) => I16,
            (F16, BF16) => F32,
            (_, wider) => wider,
        }
    }

    /// Whether a result of this dtype may be stored in `target`, as `torch.can_cast`.
    #[inline]
    pub fn can_cast_to(self, target: DType) -> bool {
        self.kind() <= target.kind()
    }

    /// The least and greatest value of an integer or bool dtype, within `i64`.
    pub const fn int_range(self) -> (i64, i64) {
        let bits = 8 * self.size() as u32;
        match self {
            Bool => (0, 1),
            U64 => (0, i64::MAX),
            U8 | U16 | U32 => (0, (1 << bits) - 1),
            _ => (i64::MIN >> (64 - bits), i64::MAX >> (64 - bits)),
        }
    }

    /// The greatest finite value.
    pub const fn max_finite(self) -> f64 {
        match self {
            F16 => 65504.0,
            BF16 => half::bf16::MAX.to_f64_const(),
            F32 => f32::MAX as f64,
            F64 => f64::MAX,
            F8E4M3Fn => 448.0,
            F8E4M3Fnuz => 240.0,
            F8E5M2 | F8E5M2Fnuz => 57344.0,
            F8E8M0Fnu => (1u128 << 127) as f64,
            U64 => u64::MAX as f64,
            _ => self.int_range().1 as f64,
        }
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
