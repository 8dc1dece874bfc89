//! Matrix and vector products, all from one batched kernel.

use std::borrow::Cow;

use super::term::{Term, term};
use crate::base::{DType, Dims, Result, Scalar, fail};
use crate::layout::{broadcast_shapes, expands_to};
use crate::plan::{Input, MapOp, Strided, check_same_device, matmul};
use crate::tensor::Tensor;

/// A vector as a matrix of one row, if it is on the left, or of one column.
#[inline(always)]
fn as_matrix(data: &Strided, is_left: bool) -> Cow<'_, Strided> {
    let mut matrix = Cow::Borrowed(data);
    if data.ndim() == 1 {
        matrix.to_mut().layout.unsqueeze(usize::from(!is_left));
    }
    matrix
}

fn transposed(data: &Strided) -> Result<Strided> {
    let mut data = data.clone();
    data.layout.transpose(-1, -2).map(|()| data)
}

/// A batch of matrices as one tall matrix.
fn stacked_rows(data: Strided) -> Result<Strided> {
    let (outer, last) = data.sizes().split_at(data.ndim() - 1);
    let sizes = [outer.iter().product(), last[0]];
    data.reshaped(&sizes)
}

/// The shape of `a @ b`: while vectors count as matrices, and in the end.
#[inline(always)]
fn product_sizes(a: &Strided, b: &Strided) -> Result<(Dims, Dims)> {
    if a.ndim() == 0 || b.ndim() == 0 {
        fail!(Shape, "a matrix product needs at least one dimension on each side, not shapes {:?} and {:?}", a.sizes(), b.sizes(); "`*` scales");
    }
    let (a_batch, a_matrix) = a.sizes().split_at(a.ndim().saturating_sub(2));
    let (b_batch, b_matrix) = b.sizes().split_at(b.ndim().saturating_sub(2));
    let (inner, other) = (a_matrix[a_matrix.len() - 1], b_matrix[0]);
    if inner != other {
        fail!(Shape, "shapes {:?} and {:?} cannot be multiplied", a.sizes(), b.sizes();
            "the left side has {inner} columns and the right side {other} rows, and they must be equal");
    }
    if a.dtype != b.dtype {
        fail!(DType, "a matrix product needs one dtype, not {} and {}", a.dtype, b.dtype; "convert one first, with `type_as`");
    }
    if a.dtype == DType::Bool && (a.ndim() + b.ndim() == 2 || (a.numel() > 0 && b.numel() > 0)) {
        fail!(DType, "a matrix product is not defined for bool"; "convert first, with `int()` or `float()`");
    }
    let (rows, columns) = (a_matrix[..a_matrix.len() - 1].first().copied(), b_matrix.get(1).copied());
    let mut sizes = if b_batch.is_empty() { a_batch.into() } else { broadcast_shapes(a_batch, b_batch)? };
    let mut full = sizes.clone();
    for size in [rows, columns] {
        full.push(size.unwrap_or(1));
        size.inspect(|&size| sizes.push(size));
    }
    Ok((full, sizes))
}

/// `a @ b + bias`, by the rules of `matmul`.
fn multiply(a: &Strided, b: &Strided, bias: Option<&Strided>) -> Result<Strided> {
    let (full, sizes) = product_sizes(a, b)?;
    let device = check_same_device([a, b].into_iter().chain(bias))?;
    let mut out = Strided::zeros_of(&sizes, a.dtype, device)?;
    if let Some(bias) = bias {
        if bias.dtype != a.dtype {
            fail!(DType, "the added tensor is {}, but the product is {}", bias.dtype, a.dtype; "convert one first, with `type_as`");
        }
        if !expands_to(bias.sizes(), &sizes) {
            fail!(
                Shape,
                "the added tensor's shape {:?} does not broadcast to the product's {:?}",
                bias.sizes(),
                &*sizes
            );
        }
        out.copy_from(bias, false)?;
    }
    let (a, b) = (as_matrix(a, true), as_matrix(b, false));
    out.layout.set_row_major(&full);
    if a.ndim() > 2 && b.ndim() == 2 {
        matmul(&stacked_rows(out.clone())?, &stacked_rows(a.into_owned())?, &b, bias.is_some())?;
    } else {
        matmul(&out, &a, &b, bias.is_some())?;
    }
    out.layout.set_row_major(&sizes);
    Ok(out)
}

/// The gradient of the left or the right side of a product, given the other side.
fn side_gradient(grad: &Tensor, own_ndim: usize, other: &Strided, is_left: bool) -> Result<Tensor> {
    let mut grad = grad.snapshot()?;
    let (a_ndim, b_ndim) = if is_left { (own_ndim, other.ndim()) } else { (other.ndim(), own_ndim) };
    if b_ndim == 1 {
        grad.layout.unsqueeze(grad.ndim());
    }
    if a_ndim == 1 {
        grad.layout.unsqueeze(grad.ndim() - 1);
    }
    let other = as_matrix(other, !is_left);
    let mut result = match is_left {
        true => multiply(&grad, &transposed(&other)?, None)?,
        false if own_ndim <= 2 => {
            multiply(&transposed(&stacked_rows(other.into_owned())?)?, &stacked_rows(grad)?, None)?
        }
        false => multiply(&transposed(&other)?, &grad, None)?,
    };
    if own_ndim == 1 && !is_left {
        result.layout.select(1, 0);
    }
    Ok(Tensor::new(result))
}

fn check_ndims(function: &str, a: &Tensor, b: &Tensor, wanted: [usize; 2]) -> Result<()> {
    let (a, b) = (a.snapshot()?, b.snapshot()?);
    if [a.ndim(), b.ndim()] != wanted {
        fail!(Shape, "`{function}` needs {} and {} dimensions, not shapes {:?} and {:?}", wanted[0], wanted[1], a.sizes(), b.sizes(); "`matmul` takes any");
    }
    Ok(())
}

impl Tensor {
    /// Records `out` as `beta * bias + alpha * (self @ other)`.
    fn product_of(
        &self,
        other: &Tensor,
        bias: Option<&Tensor>,
        [beta, alpha]: [f64; 2],
        out: Strided,
        name: &'static str,
    ) -> Result<Tensor> {
        Tensor::computed(out, name, &[Some(self), Some(other), bias], |tape| {
            let ndims = [self.ndim(), other.ndim()];
            let opposite = [
                tape.needs(0).then(|| tape.save(other)).transpose()?,
                tape.needs(1).then(|| tape.save(self)).transpose()?,
            ];
            Ok(move |grad: &Tensor, input: usize| match opposite.get(input) {
                Some(Some(other)) => {
                    (Term::from(side_gradient(grad, ndims[input], &other.snapshot()?, input == 0)) * alpha)
                        .done()
                }
                _ => (term(grad) * beta).done(),
            })
        })
    }

    /// The product of vectors, matrices or broadcast batches of matrices: Python's `@`.
    pub fn matmul(&self, other: &Tensor) -> Result<Tensor> {
        let (a, b) = (self.snapshot()?, other.snapshot()?);
        let name = match (a.ndim(), b.ndim()) {
            (1, 1) => "DotBackward0",
            (2, 1) => "MvBackward0",
            (1, 2) => "SqueezeBackward4",
            (2, 2) => "MmBackward0",
            _ => "UnsafeViewBackward0",
        };
        self.product_of(other, None, [1.0; 2], multiply(&a, &b, None)?, name)
    }

    /// The product of two matrices.
    pub fn mm(&self, other: &Tensor) -> Result<Tensor> {
        check_ndims("mm", self, other, [2, 2]).and_then(|()| self.matmul(other))
    }

    /// The product of a matrix and a vector.
    pub fn mv(&self, vector: &Tensor) -> Result<Tensor> {
        check_ndims("mv", self, vector, [2, 1]).and_then(|()| self.matmul(vector))
    }

    /// The inner product of two vectors.
    pub fn dot(&self, other: &Tensor) -> Result<Tensor> {
        check_ndims("dot", self, other, [1, 1]).and_then(|()| self.matmul(other))
    }

    /// The products of two equally long batches of matrices.
    pub fn bmm(&self, other: &Tensor) -> Result<Tensor> {
        check_ndims("bmm", self, other, [3, 3])?;
        if self.size(0)? != other.size(0)? {
            fail!(Shape, "`bmm` needs batches of one length, not shapes {:?} and {:?}", &*self.shape(), &*other.shape(); "`matmul` broadcasts");
        }
        self.product_of(
            other,
            None,
            [1.0; 2],
            multiply(&self.snapshot()?, &other.snapshot()?, None)?,
            "BmmBackward0",
        )
    }

    /// Each element of this vector times each of the other.
    pub fn outer(&self, other: &Tensor) -> Result<Tensor> {
        check_ndims("outer", self, other, [1, 1])?;
        self.reshape(&[self.size(0)?, 1])?.mul(other)
    }

    /// `beta * self + alpha * (a @ b)`, for matrices `a` and `b`. With a `beta` of 0, this tensor's values are not read.
    pub fn addmm(
        &self,
        a: &Tensor,
        b: &Tensor,
        beta: impl Into<Scalar>,
        alpha: impl Into<Scalar>,
    ) -> Result<Tensor> {
        check_ndims("addmm", a, b, [2, 2])?;
        let (bias, left, right) = (self.snapshot()?, a.snapshot()?, b.snapshot()?);
        let (beta, alpha) = (beta.into(), alpha.into());
        let scaled = |data: Strided, factor: Scalar| match factor.check_fits(data.dtype.widened())?.to_f64() {
            1.0 => Ok(data),
            0.0 => Strided::zeros_of(data.sizes(), data.dtype, data.device()),
            _ => data.mapped(MapOp::Mul, &[Input::Value(factor)]),
        };
        // Scaling would round 16-bit floats once more than PyTorch does.
        let dtype = left.dtype;
        let widens =
            (beta.to_f64() != 1.0 || alpha.to_f64() != 1.0) && bias.dtype == dtype && right.dtype == dtype;
        let wide = |data: Strided| if widens { data.cast(dtype.widened()) } else { Ok(data) };
        let out = multiply(&scaled(wide(left)?, alpha)?, &wide(right)?, Some(&scaled(wide(bias)?, beta)?))?
            .cast(dtype)?;
        a.product_of(b, Some(self), [beta.to_f64(), alpha.to_f64()], out, "AddmmBackward0")
    }

    /// `self @ weight.T + bias`
    pub fn linear(&self, weight: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let weight = weight.t()?;
        let Some(bias) = bias else { return self.matmul(&weight) };
        let out = multiply(&self.snapshot()?, &weight.snapshot()?, Some(&bias.snapshot()?))?;
        self.product_of(
            &weight,
            Some(bias),
            [1.0; 2],
            out,
            if self.ndim() == 2 { "AddmmBackward0" } else { "ViewBackward0" },
        )
    }
}
