//! Functions of whole rows that keep the shape.

use super::Over;
use super::reduce::{accumulated, check_float};
use super::term::term;
use crate::base::{DType, Result, fail};
use crate::layout::wrap_dim;
use crate::plan::{RowOp, Strided, rows};
use crate::tensor::Tensor;

/// `op` along `dim`, into a new contiguous tensor.
fn each_row(op: RowOp, data: &Strided, dim: i64) -> Result<Strided> {
    let dim = wrap_dim(dim, data.ndim())?;
    let out = Strided::zeros_of(data.sizes(), data.dtype, data.device())?;
    rows(op, dim, [&out, data]).map(|()| out)
}

/// PyTorch looks at the dtype only if there is something to compute.
fn check_normalisable(function: &str, data: &Strided) -> Result<()> {
    if data.numel() == 0 { Ok(()) } else { check_float(function, data.dtype) }
}

impl Tensor {
    /// Running sums along a dimension, of the elements converted to `dtype`. Bools and integers give `int64` by default.
    pub fn cumsum(&self, dim: i64, dtype: Option<DType>) -> Result<Tensor> {
        let data = self.snapshot()?;
        let dtype = dtype.unwrap_or(accumulated(data.dtype));
        if dtype == DType::Bool {
            fail!(DType, "`cumsum` cannot add up in bool");
        }
        let sums = each_row(RowOp::CumSum, &data.cast(accumulated(dtype))?, dim)?.cast(dtype)?;
        Tensor::computed(sums, "CumsumBackward0", &[self], |_| {
            Ok(move |grad: &Tensor, _| grad.flip(&[dim])?.cumsum(dim, None)?.flip(&[dim]))
        })
    }

    /// `exp(x)`, scaled so that each row along `dim` adds up to 1.
    pub fn softmax(&self, dim: i64) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_normalisable("softmax", &data)?;
        Tensor::computed(each_row(RowOp::Softmax, &data, dim)?, "SoftmaxBackward0", &[self], |tape| {
            let result = tape.save_result()?;
            Ok(move |grad: &Tensor, _| {
                ((term(grad) - grad.mul(&result)?.sum(Over::keeping(dim))) * &result).done()
            })
        })
    }

    /// The logarithm of [`softmax`](Self::softmax), without its underflow.
    pub fn log_softmax(&self, dim: i64) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_normalisable("log_softmax", &data)?;
        Tensor::computed(each_row(RowOp::LogSoftmax, &data, dim)?, "LogSoftmaxBackward0", &[self], |tape| {
            let result = tape.save_result()?;
            Ok(move |grad: &Tensor, _| {
                (term(grad) - term(result.exp()) * grad.sum(Over::keeping(dim))).done()
            })
        })
    }
}
