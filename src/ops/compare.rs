//! Comparing whole tensors.

use super::elementwise::{Destination, EQ, LE, LOGICAL_OR};
use super::output::check_apart;
use super::term::{Term, term};
use crate::autograd::no_grad;
use crate::base::{DType, Result, fail};
use crate::plan::check_same_device;
use crate::tensor::Tensor;

/// How near two values must be: `|a - b| <= atol + rtol * |b|`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Tolerance {
    /// Relative to the second value.
    pub rtol: f64,
    /// Absolute.
    pub atol: f64,
    /// Whether NaN is close to NaN.
    pub equal_nan: bool,
}

impl Default for Tolerance {
    fn default() -> Self {
        Tolerance { rtol: 1e-5, atol: 1e-8, equal_nan: false }
    }
}

impl Tensor {
    /// Whether each element is close to its counterpart.
    pub fn isclose(&self, other: &Tensor, tolerance: Tolerance, destination: Destination) -> Result<Tensor> {
        let Tolerance { rtol, atol, equal_nan } = tolerance;
        if self.snapshot()?.dtype != other.snapshot()?.dtype {
            fail!(DType, "closeness needs one dtype, not {} and {}", self.dtype(), other.dtype(); "convert one first, with `type_as`");
        }
        if !(rtol >= 0.0 && atol >= 0.0) {
            fail!(Argument, "`rtol` and `atol` must be 0 or more, not {rtol} and {atol}");
        }
        if let Destination::Out(out) = destination {
            check_apart(out, self).and_then(|()| check_apart(out, other))?;
        }
        no_grad(|| {
            let mut same = term(self).with(&EQ, other);
            if equal_nan {
                same = same | (Term::from(self.isnan()) & other.isnan().into());
            }
            let dtype = if self.dtype().is_float() { self.dtype() } else { DType::F32 };
            let (a, b) = (self.to_dtype(dtype)?, other.to_dtype(dtype)?);
            let error = a.sub(&b)?.abs()?;
            let allowed = (term(&b) * rtol).then(Tensor::abs) + atol;
            let near = Term::from(error.isfinite()) & term(&error).with(&LE, allowed);
            LOGICAL_OR.apply(&[(&same.done()?).into(), (&near.done()?).into()], destination)
        })
    }

    /// Whether every element is close to its counterpart.
    pub fn allclose(&self, other: &Tensor, tolerance: Tolerance) -> Result<bool> {
        let close = self.isclose(other, tolerance, Destination::New)?.snapshot()?;
        Ok(close.count_true()? == close.numel())
    }

    /// Whether both have one shape and equal elements.
    pub fn equal(&self, other: &Tensor) -> Result<bool> {
        let (a, b) = (self.snapshot()?, other.snapshot()?);
        check_same_device([&a, &b])?;
        Ok(a.sizes() == b.sizes() && self.ne(other)?.snapshot()?.count_true()? == 0)
    }
}
