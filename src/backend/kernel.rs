//! The few kernel shapes that every device implements, as plain data.
//!
//! Note [Kernel contract]. The planner guarantees, and kernels rely on, the following.
//! - Every address that a kernel describes is in bounds, aligned to its dtype, on the kernel's device, and
//!   locked for the call. Inputs are initialised; an output may not be, and is read only where stated.
//! - Sizes are at least 1 unless stated. Strides are in bytes and may be 0; only a `Copy` input's may be negative.
//! - No two elements of an output share an address. An output shares no byte with an input, except that
//!   a [`Map`] input may have exactly the output's addresses and element size.
//! - Only `Copy` and the kernels that merely move elements see dtypes that tensh does not compute in.
//!
//! Kernels guarantee in return that no value makes them trap (integers wrap, division by zero gives 0), that
//! any nonzero byte reads as true and true is written as 1, that conversions follow [`Scalar::to_bits`],
//! that 16-bit floats are computed in `f32`, and that results do not depend on the thread count.

use crate::base::{DType, Dims, Scalar};

/// One tensor's part in a [`Loop`].
#[derive(Clone, Debug)]
pub(crate) struct Operand {
    pub address: usize,
    pub dtype: DType,
    /// Bytes per step of each dimension of the loop.
    pub strides: Dims,
}

/// A nest of loops over several operands, with mergeable dimensions merged. It has at least one dimension.
///
/// It is built with an array of operands, and a reference to that coerces to `&Loop`.
#[derive(Debug)]
pub(crate) struct Loop<Operands: ?Sized = [Operand]> {
    /// The innermost dimension comes first.
    pub sizes: Dims,
    /// The output comes first.
    pub operands: Operands,
}

impl Loop {
    #[inline]
    pub fn count(&self) -> usize {
        self.sizes.iter().product::<i64>() as usize
    }
}

/// What a device can be asked to do.
#[derive(Debug)]
pub(crate) enum Kernel<'a> {
    Map(Map<'a>),
    Ramp(Ramp),
    Reduce(Reduce<'a>),
    Rows(Rows<'a>),
    Locate(Locate<'a>),
    /// `out = table[offset]`, on operands `[out, table, offsets]`. The offsets are `int64` bytes from
    /// [`Locate`], added to the table's own address at that step. `out` and `table` have one dtype.
    Gather(&'a Loop),
    Scatter(Scatter<'a>),
    /// A [`Gather`](Kernel::Gather) whose third operand is indices, which spares storing their offsets.
    /// Only the CPU is asked for it. A bad index ends it with [`Outcome::Refused`].
    GatherAt(&'a Loop, Indexed),
    /// Likewise a [`Scatter`], which writes nothing if it is refused.
    ScatterAt(Scatter<'a>, Indexed),
    Compact(Compact<'a>),
    /// Only the CPU is asked for it.
    Triangle(Triangle<'a>),
    Matmul(Matmul<'a>),
}

/// What a kernel found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Done,
    /// From [`Locate`]: the first index, in loop order, that is out of range.
    BadIndex(i64),
    /// From [`Kernel::GatherAt`] and [`Kernel::ScatterAt`]: some index is out of range.
    Refused,
}

/// `out = op(arguments)` at every step.
///
/// Operands are converted to `compute` as they are read. The result is rounded to `compute` (or is a bool,
/// for a predicate), then converted to the output's dtype.
#[derive(Debug)]
pub(crate) struct Map<'a> {
    pub op: MapOp,
    pub compute: DType,
    /// Ordered by the output's strides.
    pub nest: &'a Loop,
    pub arguments: &'a [Argument],
    /// Whether the output is a new tensor, so that an interrupt may abandon it half written.
    pub abandonable: bool,
}

/// One argument of a [`Map`].
#[derive(Clone, Copy, Debug)]
pub(crate) enum Argument {
    /// The loop's operand at this position (1 or more).
    Operand(usize),
    /// The same number at every step, converted straight to `compute.widened()`.
    Value(Scalar),
}

/// Elementwise functions of `a, b, c, d`, with PyTorch's CPU results for NaN, infinities and signed zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum MapOp {
    /// Copy, cast or fill; `compute` is the output's dtype. Between equal dtypes the bits are kept.
    Copy,

    // Integers and floats.
    Neg,
    Abs,
    /// Of NaN, 0.
    Sign,
    Relu,
    Sub,
    DivTrunc,
    DivFloor,
    Remainder,
    Fmod,
    /// An integer to a negative power is 0, except for the bases 1 and -1.
    Pow,
    /// `min(max(a, b), c)`; NaN if any is.
    Clamp,
    /// `a + b * c`
    AddScaled,
    /// `a + d * b * c`
    Addcmul,

    // Every computed dtype. On bools, `Add` and `Maximum` are "or", `Mul` and `Minimum` "and".
    Add,
    Mul,
    Maximum,
    Minimum,
    /// `if a { b } else { c }`, where `a` is a bool operand and is not converted.
    Where,
    // Predicates.
    Eq,
    Ne,
    Lt,
    Le,

    // Bools and integers.
    BitNot,
    BitAnd,
    BitOr,
    BitXor,
    // Integers. A negative count, or one of the width or more, shifts every bit out.
    Shl,
    Shr,

    // Floats.
    Reciprocal,
    Floor,
    Ceil,
    /// Ties go to even.
    Round,
    Trunc,
    Sqrt,
    Rsqrt,
    Exp,
    Expm1,
    Log,
    Log1p,
    Log2,
    Log10,
    Sin,
    Cos,
    Tan,
    Tanh,
    Erf,
    Sigmoid,
    Gelu,
    GeluTanh,
    Silu,
    Div,
    Atan2,
    /// From `a` to `b` by the weight `c`, measured from the nearer end.
    Lerp,
    /// `a + d * b / c`
    Addcdiv,
    /// `a`, with `b` for NaN, `c` for infinity and `d` for its negative.
    NanToNum,
    /// `a * (1 - b * b)`
    TanhGrad,
    /// `a * (1 - b) * b`
    SigmoidGrad,
    /// `if b <= 0 { 0 } else { a }`
    ReluGrad,
    // Predicates.
    IsInf,
    IsFinite,
}

impl MapOp {
    /// Whether the result is a bool whatever the arguments are.
    pub fn is_predicate(self) -> bool {
        use MapOp::*;
        matches!(self, Eq | Ne | Lt | Le | IsInf | IsFinite)
    }
}

/// `out[i] = start + i * step` into a contiguous run: in `i64` if both are integers, else in `f64`.
#[derive(Debug)]
pub(crate) struct Ramp {
    pub address: usize,
    pub dtype: DType,
    pub count: usize,
    pub start: Scalar,
    pub step: Scalar,
}

/// For each step of `kept`, on operands `[out, input]`, folds the input over `sizes` and `strides`.
///
/// Elements are converted to `compute` as they are read, and the result to the output's dtype.
#[derive(Debug)]
pub(crate) struct Reduce<'a> {
    pub op: ReduceOp,
    pub compute: DType,
    /// Ordered by the input's strides.
    pub kept: &'a Loop,
    /// The folded dimensions, innermost first; at least one. For `ArgMin` and `ArgMax` they are in row-major
    /// order, so that the count of steps is the answer; otherwise they are ordered by stride.
    pub sizes: &'a [i64],
    pub strides: &'a [i64],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ReduceOp {
    /// In `int64` or a float. Floats are summed pairwise.
    Sum,
    /// Floats: the sum, divided before it is rounded.
    Mean,
    /// In `int64` or a float.
    Prod,
    /// NaN wins. In bool, `Min` is "all" and `Max` is "any".
    Min,
    Max,
    /// The first position of the extreme, or of NaN.
    ArgMin,
    ArgMax,
    /// How many are true; `compute` is bool.
    Count,
    /// Floats: the sum of magnitudes.
    Norm1,
    /// Floats: the square root of the sum of squares.
    Norm2,
    /// Floats: squared deviations from the mean, summed without cancellation, over `divisor`; its root if `root`.
    Variance {
        divisor: f64,
        root: bool,
    },
}

/// For each step of `nest`, works on one row of `length` elements of every operand.
#[derive(Debug)]
pub(crate) struct Rows<'a> {
    pub op: RowOp,
    pub nest: &'a Loop,
    pub length: usize,
    /// Bytes between neighbours in a row, for each operand.
    pub steps: &'a [i64],
}

/// All operands have one dtype, except a sort's positions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum RowOp {
    /// `[out, input]`, in `int64` or a float. `float32` accumulates in `f64`.
    CumSum,
    /// `[out, input]`, in a float.
    Softmax,
    LogSoftmax,
    /// `[out, input, weight, bias]`, in a float: `(x - mean) / sqrt(variance + eps) * weight + bias`.
    LayerNorm {
        eps: f64,
    },
    /// `[values, positions, input]`: the first `keep` (1 or more) of a stable sort, with `int64` positions.
    /// NaN is the greatest value, and the two zeros are equal.
    Sort {
        descending: bool,
        keep: usize,
    },
}

/// Checks indices and turns them into byte offsets, on operands `[offsets, indices]`.
///
/// Indices are `int32` or `int64`. One outside `0..size` (`-size..size` if `wrap`) ends the kernel with
/// [`Outcome::BadIndex`], leaving the offsets unspecified.
#[derive(Debug)]
pub(crate) struct Locate<'a> {
    pub nest: &'a Loop,
    /// May be 0.
    pub size: i64,
    /// Bytes per unit of index.
    pub stride: i64,
    pub wrap: bool,
    /// Whether to add to the offsets that are there.
    pub accumulate: bool,
    /// Whether the indices should all be in range, and `size` is not 0. A device then need not wait to find out,
    /// and may take a bad index as 0.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub trusted: bool,
}

/// The dimension that indices choose from, as in [`Locate`].
#[derive(Clone, Copy, Debug)]
pub(crate) struct Indexed {
    pub size: i64,
    pub stride: i64,
    pub wrap: bool,
}

/// `table[offset] = value` or `+= value`, on operands `[table, values, offsets]`, as in [`Kernel::Gather`].
///
/// The result is that of taking the steps in loop order, so the last duplicate wins. Steps that differ in a
/// dimension where the table's stride is not 0 never meet. Bools accumulate by "or".
#[derive(Debug)]
pub(crate) struct Scatter<'a> {
    pub nest: &'a Loop,
    pub accumulate: bool,
    /// Whether the offsets are known to hold no duplicates.
    pub unique: bool,
    /// Every write lands less than this many bytes past the table's address.
    pub table_bytes: usize,
}

/// Copies the source elements at which a bool mask is true, in loop order, on operands `[mask, source]`.
///
/// Exactly `count` elements are written: any more are dropped, and any missing are zero.
#[derive(Debug)]
pub(crate) struct Compact<'a> {
    pub nest: &'a Loop,
    pub out: usize,
    /// Bytes between output elements.
    pub step: i64,
    pub count: usize,
}

/// For each step of `batch`, on operands `[out, input]` of one dtype with dense rows: copies the elements on one side
/// of a matrix's diagonal, and zeroes the rest. The input may be the very same elements as the output.
#[derive(Debug)]
pub(crate) struct Triangle<'a> {
    pub batch: &'a Loop,
    pub rows: usize,
    pub columns: usize,
    /// Bytes to the next row, for each operand.
    pub steps: [i64; 2],
    /// Whether the kept columns are those up to `row + diagonal`, or those from there on.
    pub lower: bool,
    pub diagonal: i64,
}

/// For each step of `batch`, on operands `[out, a, b]` of one dtype (not bool): `out = a @ b`, or `out += a @ b`.
///
/// The output is always a new tensor with contiguous rows. An interrupt may abandon it.
#[derive(Debug)]
pub(crate) struct Matmul<'a> {
    pub batch: &'a Loop,
    /// `a` is `m` by `k`, and `b` is `k` by `n`.
    pub m: usize,
    pub k: usize,
    pub n: usize,
    /// Bytes to the next row and to the next column, for each operand.
    pub steps: [[i64; 2]; 3],
    pub accumulate: bool,
}
