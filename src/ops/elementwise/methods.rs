//! The table's entries as methods of [`Tensor`].

use super::*;

/// How [`Tensor::div_rounded`] rounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rounding {
    /// Towards zero.
    Trunc,
    /// Down.
    Floor,
}

/// `ENTRY => name, name_;` gives a method of one tensor and, if named, its in-place twin.
macro_rules! unary {
    ($($entry:ident => $name:ident $(, $twin:ident)?;)+) => {
        impl Tensor {$(
            #[doc = concat!("[`", stringify!($entry), "`], as a new tensor.")]
            pub fn $name(&self) -> Result<Tensor> {
                $entry.apply(&[self.into()], Destination::New)
            }
            $(
                /// The same, in place.
                pub fn $twin(&self) -> Result<&Tensor> {
                    $entry.apply(&[self.into()], Destination::InPlace).map(|_| self)
                }
            )?
        )+}
    };
}

/// As [`unary`], with a tensor or a number as the second operand.
macro_rules! binary {
    ($($entry:ident => $name:ident $(, $twin:ident)?;)+) => {
        impl Tensor {$(
            #[doc = concat!("[`", stringify!($entry), "`], as a new tensor.")]
            pub fn $name<'a>(&self, other: impl Into<Operand<'a>>) -> Result<Tensor> {
                $entry.apply(&[self.into(), other.into()], Destination::New)
            }
            $(
                /// The same, in place.
                pub fn $twin<'a>(&self, other: impl Into<Operand<'a>>) -> Result<&Tensor> {
                    $entry.apply(&[self.into(), other.into()], Destination::InPlace).map(|_| self)
                }
            )?
        )+}
    };
}

unary! {
    NEG => neg, neg_;
    ABS => abs, abs_;
    SIGN => sign, sign_;
    RECIPROCAL => reciprocal, reciprocal_;
    FLOOR => floor, floor_;
    CEIL => ceil, ceil_;
    ROUND => round, round_;
    TRUNC => trunc, trunc_;
    SQRT => sqrt, sqrt_;
    RSQRT => rsqrt, rsqrt_;
    EXP => exp, exp_;
    EXPM1 => expm1, expm1_;
    LOG => log, log_;
    LOG1P => log1p, log1p_;
    LOG2 => log2, log2_;
    LOG10 => log10, log10_;
    SIN => sin, sin_;
    COS => cos, cos_;
    TAN => tan, tan_;
    TANH => tanh, tanh_;
    ERF => erf, erf_;
    SIGMOID => sigmoid, sigmoid_;
    RELU => relu, relu_;
    LOGICAL_NOT => logical_not, logical_not_;
    BITWISE_NOT => bitwise_not, bitwise_not_;
    GELU => gelu;
    GELU_TANH => gelu_tanh;
    SILU => silu;
    ISNAN => isnan;
    ISINF => isinf;
    ISFINITE => isfinite;
}

binary! {
    ADD => add, add_;
    SUB => sub, sub_;
    MUL => mul, mul_;
    DIV => div, div_;
    FLOOR_DIVIDE => floor_divide, floor_divide_;
    REMAINDER => remainder, remainder_;
    FMOD => fmod, fmod_;
    POW => pow, pow_;
    ATAN2 => atan2, atan2_;
    EQ => eq, eq_;
    NE => ne, ne_;
    LT => lt, lt_;
    LE => le, le_;
    GT => gt, gt_;
    GE => ge, ge_;
    LOGICAL_AND => logical_and, logical_and_;
    LOGICAL_OR => logical_or, logical_or_;
    LOGICAL_XOR => logical_xor, logical_xor_;
    BITWISE_AND => bitwise_and, bitwise_and_;
    BITWISE_OR => bitwise_or, bitwise_or_;
    BITWISE_XOR => bitwise_xor, bitwise_xor_;
    BITWISE_LEFT_SHIFT => bitwise_left_shift, bitwise_left_shift_;
    BITWISE_RIGHT_SHIFT => bitwise_right_shift, bitwise_right_shift_;
    MAXIMUM => maximum;
    MINIMUM => minimum;
}

impl Tensor {
    /// `self * self`; bools become `int64`.
    pub fn square(&self) -> Result<Tensor> {
        self.pow(2)
    }

    /// `self / other`, rounded to a whole number.
    ///
    /// ```
    /// use tensh::{Tensor, elementwise::Rounding};
    ///
    /// let t = Tensor::from_slice(&[-7i64, 7], &[2])?;
    /// assert_eq!(t.div_rounded(2, Rounding::Trunc)?.to_vec::<i64>()?, [-3, 3]);
    /// assert_eq!(t.div_rounded(2, Rounding::Floor)?.to_vec::<i64>()?, [-4, 3]);
    /// # Ok::<(), tensh::Error>(())
    /// ```
    pub fn div_rounded<'a>(&self, other: impl Into<Operand<'a>>, rounding: Rounding) -> Result<Tensor> {
        rounding.division().apply(&[self.into(), other.into()], Destination::New)
    }

    /// Python's `number / self`, which PyTorch computes from the reciprocal.
    pub fn divide_into(&self, number: Scalar) -> Result<Tensor> {
        self.reciprocal()?.mul(number)
    }

    /// Kept within the given bounds, of which there is at least one.
    pub fn clamp(
        &self,
        min: Option<Operand>,
        max: Option<Operand>,
        destination: Destination,
    ) -> Result<Tensor> {
        match (min, max) {
            (Some(min), Some(max)) => CLAMP.apply(&[self.into(), min, max], destination),
            (Some(min), None) => CLAMP_MIN.apply(&[self.into(), min], destination),
            (None, Some(max)) => CLAMP_MAX.apply(&[self.into(), max], destination),
            (None, None) => fail!(Argument, "`clamp` needs `min`, `max` or both"),
        }
    }

    /// From this to `end` by `weight`.
    pub fn lerp<'a>(&self, end: &Tensor, weight: impl Into<Operand<'a>>) -> Result<Tensor> {
        LERP.apply(&[self.into(), end.into(), weight.into()], Destination::New)
    }

    /// Rounded to a number of decimal places, which may be negative.
    pub fn round_to(&self, decimals: i64, destination: Destination) -> Result<Tensor> {
        let data = self.snapshot()?;
        let compute = ROUND_TO.compute_dtype(data.dtype)?.widened();
        let scale = [Input::Value(10f64.powf(decimals.unsigned_abs() as f64).into())];
        let (there, back) = if decimals < 0 { (MapOp::Div, MapOp::Mul) } else { (MapOp::Mul, MapOp::Div) };
        let rounded = data
            .clone()
            .cast(compute)?
            .mapped(there, &scale)?
            .mapped(MapOp::Round, &[])?
            .mapped(back, &scale)?;
        if let Destination::Out(out) = destination {
            output::check_apart(out, self)?;
        }
        ROUND_TO.apply(&[self.into(), (&Tensor::new(rounded.cast(data.dtype)?)).into()], destination)
    }

    /// With numbers in place of NaN and the infinities: by default 0 and the dtype's extremes.
    pub fn nan_to_num(
        &self,
        nan: Option<f64>,
        posinf: Option<f64>,
        neginf: Option<f64>,
        destination: Destination,
    ) -> Result<Tensor> {
        let greatest = self.dtype().max_finite();
        let [nan, high, low] =
            [nan.unwrap_or(0.0), posinf.unwrap_or(greatest), neginf.unwrap_or(-greatest)].map(Operand::from);
        NAN_TO_NUM.apply(&[self.into(), nan, high, low], destination)
    }

    /// PyTorch's `where`: `yes` where this bool tensor is true, else `no`.
    pub fn choose<'a>(&self, yes: impl Into<Operand<'a>>, no: impl Into<Operand<'a>>) -> Result<Tensor> {
        self.choose_into(yes.into(), no.into(), Destination::New)
    }

    /// The same, into any destination. As in PyTorch, `uint8` serves as a condition too.
    pub fn choose_into(&self, yes: Operand, no: Operand, destination: Destination) -> Result<Tensor> {
        if self.dtype() == DType::U8 {
            return self.view_dtype(DType::Bool)?.choose_into(yes, no, destination);
        }
        WHERE.apply(&[self.into(), yes, no], destination)
    }

    /// A copy with `value` where `mask` is true.
    pub fn masked_fill<'a>(&self, mask: &Tensor, value: impl Into<Operand<'a>>) -> Result<Tensor> {
        MASKED_FILL.apply(&[self.into(), value.into(), mask.into()], Destination::New)
    }

    /// The same, in place.
    pub fn masked_fill_<'a>(&self, mask: &Tensor, value: impl Into<Operand<'a>>) -> Result<&Tensor> {
        MASKED_FILL.apply(&[self.into(), value.into(), mask.into()], Destination::InPlace).map(|_| self)
    }
}

impl Rounding {
    /// The division that rounds this way.
    pub fn division(self) -> &'static Elementwise {
        if self == Rounding::Trunc { &DIV_TRUNC } else { &DIV_FLOOR }
    }
}
