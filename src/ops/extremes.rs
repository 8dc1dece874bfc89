//! The least and the greatest: their values, their positions, and sorting.

use super::Over;
use super::elementwise::EQ;
use super::index::along;
use super::reduce::Fold;
use super::term::term;
use crate::base::{DType, Result, fail};
use crate::layout::{Layout, wrap_dim};
use crate::plan::{ReduceOp, RowOp, Strided, rows};
use crate::tensor::Tensor;

/// Elements, and the positions that they came from.
#[derive(Clone)]
pub struct Ranked {
    /// The elements.
    pub values: Tensor,
    /// Their positions along the dimension, as `int64`.
    pub indices: Tensor,
}

#[inline(always)]
fn nonempty_fold(data: &Strided, over: Over) -> Result<Fold> {
    let fold = Fold::new(data, over)?;
    if fold.count() == 0 && fold.named {
        fail!(Index, "an empty dimension of shape {:?} has no least or greatest element", data.sizes());
    } else if fold.count() == 0 {
        fail!(Shape, "a tensor of shape {:?} has no least or greatest element", data.sizes(); "name a dimension that is not empty");
    }
    Ok(fold)
}

impl Tensor {
    /// The greatest element.
    pub fn max(&self) -> Result<Tensor> {
        self.extreme(ReduceOp::Max, Over::default(), "MaxBackward1", true)
    }

    /// The least element.
    pub fn min(&self) -> Result<Tensor> {
        self.extreme(ReduceOp::Min, Over::default(), "MinBackward1", true)
    }

    /// The greatest elements. Ties share the gradient.
    pub fn amax(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.extreme(ReduceOp::Max, over.into(), "AmaxBackward0", false)
    }

    /// The least elements. Ties share the gradient.
    pub fn amin(&self, over: impl Into<Over>) -> Result<Tensor> {
        self.extreme(ReduceOp::Min, over.into(), "AminBackward0", false)
    }

    fn extreme(&self, op: ReduceOp, over: Over, name: &'static str, nan_ties: bool) -> Result<Tensor> {
        let data = self.snapshot()?;
        let fold = nonempty_fold(&data, over)?;
        Tensor::computed(fold.run(op, &data, data.dtype, data.dtype)?, name, &[self], |tape| {
            let (input, result) = (tape.save(self)?, tape.save_result()?);
            Ok(move |grad: &Tensor, _| {
                let mut reached = term(&input).with(&EQ, fold.spread(&result));
                if nan_ties {
                    reached = reached | input.isnan().into();
                }
                let share = fold.spread(grad) / fold.within(ReduceOp::Count, &reached);
                if nan_ties { reached.choose(share, 0.0) } else { share * reached }.done()
            })
        })
    }

    /// The first position of the greatest element: along `dim`, or in the flattened tensor.
    pub fn argmax(&self, dim: Option<i64>, keepdim: bool) -> Result<Tensor> {
        self.position(ReduceOp::ArgMax, dim, keepdim)
    }

    /// The first position of the least element: along `dim`, or in the flattened tensor.
    pub fn argmin(&self, dim: Option<i64>, keepdim: bool) -> Result<Tensor> {
        self.position(ReduceOp::ArgMin, dim, keepdim)
    }

    fn position(&self, op: ReduceOp, dim: Option<i64>, keepdim: bool) -> Result<Tensor> {
        let data = self.snapshot()?;
        if data.dtype == DType::Bool {
            fail!(DType, "`argmax` and `argmin` are not defined for bool"; "convert it first, with `int()`");
        }
        let fold = nonempty_fold(&data, Over { keepdim, ..dim.map_or_else(Over::default, Over::from) })?;
        fold.run(op, &data, data.dtype, DType::I64).map(Tensor::new)
    }

    /// The greatest elements along a dimension, and their first positions.
    pub fn max_along(&self, dim: i64, keepdim: bool) -> Result<Ranked> {
        self.extreme_along(ReduceOp::ArgMax, dim, keepdim, "MaxBackward0")
    }

    /// The least elements along a dimension, and their first positions.
    pub fn min_along(&self, dim: i64, keepdim: bool) -> Result<Ranked> {
        self.extreme_along(ReduceOp::ArgMin, dim, keepdim, "MinBackward0")
    }

    fn extreme_along(&self, op: ReduceOp, dim: i64, keepdim: bool, name: &'static str) -> Result<Ranked> {
        let data = self.snapshot()?;
        let fold = nonempty_fold(&data, Over::keeping(dim))?;
        let dim = wrap_dim(dim, data.ndim())?;
        let positions = fold.run(op, &data, data.dtype, DType::I64)?;
        let pick = along(dim, &positions).trusted();
        let values = pick.gather(&data.with(data.layout.at_least_1d()), Layout::contiguous(&pick.shape))?;
        let layout = Layout::contiguous(&positions.layout.retaining(|other| keepdim || other != dim).sizes);
        self.ranked(name, dim, &positions, values.with(layout.clone()), positions.with(layout))
    }

    /// The gradient of `values` goes back to `positions`, which are `indices` with `dim` present.
    fn ranked(
        &self,
        name: &'static str,
        dim: usize,
        positions: &Strided,
        values: Strided,
        indices: Strided,
    ) -> Result<Ranked> {
        let indices = Tensor::new(indices);
        let values = Tensor::computed(values, name, &[self], |tape| {
            tape.save(&indices)?;
            let (mut pick, layout) = (along(dim, positions).trusted(), self.layout());
            pick.unique = true;
            Ok(move |grad: &Tensor, _| {
                let grad = grad.snapshot()?.reshaped(&pick.shape)?;
                let total = Strided::zeros_of(&layout.at_least_1d().sizes, grad.dtype, grad.device())?;
                pick.scatter(&total, &grad, false)?;
                total.reshaped(&layout.sizes).map(Tensor::new)
            })
        })?;
        Ok(Ranked { values, indices })
    }

    /// Sorted along a dimension. Equal elements keep their order, and NaN is the greatest.
    pub fn sort(&self, dim: i64, descending: bool) -> Result<Ranked> {
        let data = self.snapshot()?;
        self.sorted(&data, wrap_dim(dim, data.ndim())?, descending, data.layout.preserved(), "SortBackward0")
    }

    /// The positions that [`sort`](Self::sort) gives.
    pub fn argsort(&self, dim: i64, descending: bool) -> Result<Tensor> {
        crate::autograd::no_grad(|| Ok(self.sort(dim, descending)?.indices))
    }

    /// The `k` greatest or least elements along a dimension, in order.
    pub fn topk(&self, k: i64, dim: i64, largest: bool) -> Result<Ranked> {
        let data = self.snapshot()?;
        let dim = wrap_dim(dim, data.ndim())?;
        let mut sizes = data.layout.sizes.clone();
        let length = sizes.get_mut(dim).map_or(1, |size| std::mem::replace(size, k));
        if !(0..=length).contains(&k) {
            fail!(Index, "`topk` cannot take {k} of {length} elements");
        }
        if data.dtype == DType::Bool {
            fail!(DType, "`topk` is not defined for bool"; "convert it first, with `int()`");
        }
        self.sorted(&data, dim, largest, Layout::contiguous(&sizes), "TopkBackward0")
    }

    fn sorted(
        &self,
        data: &Strided,
        dim: usize,
        descending: bool,
        layout: Layout,
        name: &'static str,
    ) -> Result<Ranked> {
        let keep = layout.sizes.get(dim).map_or(1, |&size| size as usize);
        let values = Strided::zeros(layout.clone(), data.dtype, data.device())?;
        let positions = Strided::zeros(layout, DType::I64, data.device())?;
        rows(RowOp::Sort { descending, keep }, dim, [&values, &positions, data])?;
        self.ranked(name, dim, &positions, values, positions.clone())
    }
}
