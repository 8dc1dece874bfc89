//! Sums, products, counts and statistics.

use super::elementwise::{EQ, LT};
use super::term::{Term, term};
use crate::autograd::no_grad;
use crate::base::{DType, Dims, Kind, Result, fail};
use crate::layout::{DimSet, Layout};
use crate::plan::{ReduceOp, Strided};
use crate::tensor::Tensor;

/// What a reduction folds: `()` for everything, one dimension, or several.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Over {
    /// `None`, and for most functions an empty list, mean all of them.
    pub dims: Option<Dims>,
    /// Whether folded dimensions stay, with size 1.
    pub keepdim: bool,
}

impl Over {
    /// The dimensions that `dims` names, staying with size 1.
    pub fn keeping(dims: impl Into<Over>) -> Over {
        Over { keepdim: true, ..dims.into() }
    }
}

impl From<()> for Over {
    #[inline]
    fn from((): ()) -> Over {
        Over::default()
    }
}

impl From<i64> for Over {
    #[inline]
    fn from(dim: i64) -> Over {
        [dim][..].into()
    }
}

impl From<&[i64]> for Over {
    #[inline]
    fn from(dims: &[i64]) -> Over {
        Over { dims: Some(dims.into()), keepdim: false }
    }
}

impl<const N: usize> From<[i64; N]> for Over {
    #[inline]
    fn from(dims: [i64; N]) -> Over {
        dims[..].into()
    }
}

/// A reduction of one shape, resolved.
#[derive(Clone)]
pub(super) struct Fold {
    pub sizes: Dims,
    pub dims: DimSet,
    pub keepdim: bool,
    /// Whether the caller named dimensions.
    pub named: bool,
}

impl Fold {
    #[inline(always)]
    pub fn new(data: &Strided, over: Over) -> Result<Fold> {
        let named = over.dims.as_ref().filter(|dims| !dims.is_empty());
        let dims = named.map_or(Ok(DimSet::ALL), |dims| DimSet::of(dims, data.ndim()))?;
        Ok(Fold { sizes: data.layout.sizes.clone(), dims, keepdim: over.keepdim, named: named.is_some() })
    }

    /// How many elements go into each result.
    pub fn count(&self) -> i64 {
        (0..self.sizes.len()).filter(|&dim| self.dims.contains(dim)).map(|dim| self.sizes[dim]).product()
    }

    pub fn run(&self, op: ReduceOp, data: &Strided, compute: DType, dtype: DType) -> Result<Strided> {
        data.reduce(op, self.dims, self.keepdim, compute, dtype)
    }

    /// Folds `values`, in their own dtype, so that the result broadcasts against them.
    pub fn within(&self, op: ReduceOp, values: impl Into<Term>) -> Term {
        values.into().then(|values| {
            let data = values.snapshot()?;
            data.reduce(
                op,
                self.dims,
                true,
                data.dtype,
                if op == ReduceOp::Count { DType::I64 } else { data.dtype },
            )
            .map(Tensor::new)
        })
    }

    /// A result of [`within`](Self::within), in the shape that the caller asked for.
    pub fn finish(&self, kept: Term, dtype: DType) -> Result<Strided> {
        let kept = kept.done()?.snapshot()?.cast(dtype)?;
        Ok(Strided {
            layout: Layout::contiguous(
                &kept.layout.retaining(|dim| self.keepdim || !self.dims.contains(dim)).sizes,
            ),
            ..kept
        })
    }

    /// A result or its gradient, repeated over the folded dimensions.
    pub fn spread(&self, result: &Tensor) -> Term {
        term(result).then(|result| {
            let data = result.snapshot()?;
            let mut layout = data.layout.clone();
            (0..self.sizes.len())
                .filter(|&dim| !self.keepdim && self.dims.contains(dim))
                .for_each(|dim| layout.unsqueeze(dim));
            Ok(Tensor::new(Strided { layout: layout.expanded(&self.sizes)?, ..data }))
        })
    }
}

/// Bools and integers add up and multiply in `int64`.
pub(super) fn accumulated(dtype: DType) -> DType {
    if dtype.is_float() { dtype } else { DType::I64 }
}

pub(super) fn check_float(function: &str, dtype: DType) -> Result<()> {
    if !dtype.is_float() {
        fail!(DType, "`{function}` is not defined for {dtype}"; "convert it first, with `float()`");
    }
    Ok(())
}

impl Tensor {
    /// The sum. Bools and integers give `int64`.
    pub fn sum(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.sum_as(over, accumulated(self.dtype()))
    }

    /// The sum of the elements converted to `dtype`.
    pub fn sum_as(&self, over: impl Into<Over>, dtype: DType) -> Result<Tensor> {
        let data = self.snapshot()?;
        let fold = Fold::new(&data, over.into())?;
        let sum = if dtype == DType::Bool {
            fold.run(ReduceOp::Max, &data, dtype, dtype)
        } else {
            fold.run(ReduceOp::Sum, &data, accumulated(dtype), dtype)
        }?;
        let name = if fold.named { "SumBackward1" } else { "SumBackward0" };
        Tensor::computed(sum, name, &[self], |_| Ok(move |grad: &Tensor, _| fold.spread(grad).done()))
    }

    /// The mean.
    pub fn mean(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.mean_as(over, self.dtype())
    }

    /// The mean of the elements converted to `dtype`.
    pub fn mean_as(&self, over: impl Into<Over>, dtype: DType) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_float("mean", dtype)?;
        let fold = Fold::new(&data, over.into())?;
        let name = if fold.named { "MeanBackward1" } else { "MeanBackward0" };
        Tensor::computed(fold.run(ReduceOp::Mean, &data, dtype.widened(), dtype)?, name, &[self], |_| {
            Ok(move |grad: &Tensor, _| fold.spread(&grad.div(fold.count())?).done())
        })
    }

    /// The product. Bools and integers give `int64`.
    pub fn prod(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.prod_as(over, accumulated(self.dtype()))
    }

    /// The product of the elements converted to `dtype`.
    pub fn prod_as(&self, over: impl Into<Over>, dtype: DType) -> Result<Tensor> {
        let data = self.snapshot()?;
        let fold = Fold::new(&data, over.into())?;
        let product = if dtype == DType::Bool {
            fold.run(ReduceOp::Min, &data, dtype, dtype)
        } else {
            fold.run(ReduceOp::Prod, &data, accumulated(dtype), dtype)
        }?;
        Tensor::computed(
            product,
            if fold.named { "ProdBackward1" } else { "ProdBackward0" },
            &[self],
            |tape| {
                let input = tape.save(self)?;
                tape.save_result()?;
                Ok(move |grad: &Tensor, _| {
                    // The product of the others: that of the nonzero ones over this, unless one of the others is zero.
                    let is_zero = &term(&input).with(&EQ, 0.0);
                    let nonzero = &term(is_zero).choose(1.0, input.to_dtype(grad.dtype()));
                    let other_zeros = term(is_zero).with(&LT, fold.within(ReduceOp::Count, is_zero));
                    (fold.spread(grad)
                        * other_zeros.choose(0.0, fold.within(ReduceOp::Prod, nonzero) / nonzero))
                    .done()
                })
            },
        )
    }

    /// Whether any element is not zero. `uint8` stays `uint8`.
    pub fn any(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.truth(ReduceOp::Max, over.into())
    }

    /// Whether no element is zero. `uint8` stays `uint8`.
    pub fn all(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.truth(ReduceOp::Min, over.into())
    }

    fn truth(&self, op: ReduceOp, over: Over) -> Result<Tensor> {
        let data = self.snapshot()?;
        let dims = over.dims.map_or(Ok(DimSet::ALL), |dims| DimSet::of(&dims, data.ndim()))?;
        data.reduce(
            op,
            dims,
            over.keepdim,
            DType::Bool,
            if data.dtype == DType::U8 { DType::U8 } else { DType::Bool },
        )
        .map(Tensor::new)
    }

    /// How many elements are not zero.
    pub fn count_nonzero(&self, over: impl Into<Over>) -> Result<Tensor> {
        let data = self.snapshot()?;
        Fold::new(&data, over.into())?.run(ReduceOp::Count, &data, DType::Bool, DType::I64).map(Tensor::new)
    }

    /// The variance: squared deviations over the count less `correction`.
    pub fn var(&self, over: impl Into<Over>, correction: f64) -> Result<Tensor> {
        self.spread_about_mean(over.into(), correction, false)
    }

    /// The standard deviation: the root of [`var`](Self::var).
    pub fn std(&self, over: impl Into<Over>, correction: f64) -> Result<Tensor> {
        self.spread_about_mean(over.into(), correction, true)
    }

    fn spread_about_mean(&self, over: Over, correction: f64, root: bool) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_float(if root { "std" } else { "var" }, data.dtype)?;
        let fold = Fold::new(&data, over)?;
        let divisor = (fold.count() as f64 - correction).max(0.0);
        let result = fold.run(ReduceOp::Variance { divisor, root }, &data, data.dtype, data.dtype)?;
        Tensor::computed(result, if root { "StdBackward0" } else { "VarBackward0" }, &[self], |tape| {
            let (input, deviation) = (tape.save(self)?, root.then(|| tape.save_result()).transpose()?);
            Ok(move |grad: &Tensor, _| {
                let grad = deviation.as_ref().map_or(term(grad), |std| {
                    term(std).with(&EQ, 0.0).choose(0.0, term(grad) / (term(std) * 2.0))
                });
                let centred = term(&input) - fold.within(ReduceOp::Mean, &input);
                let slope = if divisor > 0.0 {
                    centred * (2.0 / divisor)
                } else {
                    centred.with(&EQ, 0.0).choose(f64::NAN, f64::INFINITY)
                };
                (fold.spread(&grad.done()?) * slope).done()
            })
        })
    }

    /// The vector `p`-norm. `p` may be 0, negative or infinite.
    pub fn norm(&self, p: f64, over: impl Into<Over>) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_float("norm", data.dtype)?;
        let fold = Fold::new(&data, over.into())?;
        if fold.count() == 0 && (p < 0.0 || p == f64::INFINITY) {
            fail!(Shape, "the {p}-norm of no elements has no value (the shape is {:?})", data.sizes());
        }
        let magnitudes = || term(self.to_dtype(data.dtype.widened())).then(Tensor::abs);
        let norm = no_grad(|| match p {
            2.0 => fold.run(ReduceOp::Norm2, &data, data.dtype, data.dtype),
            0.0 => fold.run(ReduceOp::Count, &data, DType::Bool, data.dtype),
            1.0 => fold.run(ReduceOp::Norm1, &data, data.dtype, data.dtype),
            f64::INFINITY => {
                let end = |op| fold.within(op, self).then(Tensor::abs).done();
                fold.finish(end(ReduceOp::Max)?.maximum(&end(ReduceOp::Min)?).into(), data.dtype)
            }
            f64::NEG_INFINITY => fold.finish(fold.within(ReduceOp::Min, magnitudes()), data.dtype),
            _ => fold.finish(
                fold.within(ReduceOp::Sum, magnitudes().then(|x| x.pow(p))).then(|sum| sum.pow(1.0 / p)),
                data.dtype,
            ),
        })?;
        Tensor::computed(norm, "LinalgVectorNormBackward0", &[self], |tape| {
            let (input, norm) = (tape.save(self)?, tape.save_result()?);
            Ok(move |grad: &Tensor, _| {
                let (sign, magnitude, norm) = (term(input.sign()), term(input.abs()), fold.spread(&norm));
                let slope = match p {
                    0.0 => return input.zeros_like(()),
                    1.0 => sign,
                    _ if p.is_infinite() => {
                        let reached = &(magnitude.with(&EQ, norm) | input.isnan().into());
                        sign * reached / fold.within(ReduceOp::Count, reached)
                    }
                    _ => {
                        let mut slope = sign * (magnitude / &norm).then(|ratio| ratio.pow(p - 1.0));
                        if p < 1.0 {
                            // Zero, unless the norm is not finite.
                            slope = term(&input).with(&EQ, 0.0).choose(term(&norm) * 0.0, slope);
                        }
                        norm.with(&EQ, 0.0).choose(0.0, slope)
                    }
                };
                (fold.spread(grad) * slope).done()
            })
        })
    }

    /// `log(sum(exp(x)))`, without overflow.
    pub fn logsumexp(&self, over: impl Into<Over>) -> Result<Tensor> {
        let data = self.snapshot()?;
        let dtype = if data.dtype.kind() == Kind::Float { data.dtype } else { DType::F32 };
        let fold = Fold::new(&data, over.into())?;
        let result = no_grad(|| {
            let values = &term(self.to_dtype(dtype.widened()));
            let peak = &fold.within(ReduceOp::Max, values).then(|peak| peak.masked_fill(&peak.isinf()?, 0));
            fold.finish(
                fold.within(ReduceOp::Sum, (term(values) - peak).then(Tensor::exp)).then(Tensor::log) + peak,
                dtype,
            )
        })?;
        Tensor::computed(result, "LogsumexpBackward0", &[self], |tape| {
            let (input, result) = (tape.save(self)?, tape.save_result()?);
            Ok(move |grad: &Tensor, _| {
                (fold.spread(grad) * (term(&input) - fold.spread(&result)).then(Tensor::exp)).done()
            })
        })
    }
}
