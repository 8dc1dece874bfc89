//! `scatter` with `reduce`, which as in PyTorch has no gradient.

use super::along::{along, scatter_put};
use super::{Put, table_of};
use crate::autograd::Tape;
use crate::base::{Result, fail, interrupt};
use crate::layout::{Layout, MemoryFormat};
use crate::plan::{Input, MapOp, Strided, check_disjoint};
use crate::tensor::{Operand, Tensor};

const NAME: &str = "NotImplemented";

/// How [`Tensor::scatter_with`] combines a value with the element that is there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ScatterReduce {
    /// Their sum.
    Add,
    /// Their product.
    Multiply,
}

fn combined(data: &Strided, put: &Put, reduce: ScatterReduce) -> Result<Strided> {
    let copy = data.duplicate(MemoryFormat::Contiguous)?;
    let (table, axis) = (table_of(&copy), &put.pick.axes[0]);
    if reduce == ScatterReduce::Add {
        return put.pick.scatter(&table, &put.values, true).map(|()| copy);
    }
    // One position of the indexed dimension holds no duplicates.
    let values = put.values.expanded(&put.pick.shape)?;
    for position in 0..put.pick.shape[axis.dim] {
        interrupt::check()?;
        let [index, factors] =
            [&axis.index, &values].map(|all| all.with(all.layout.narrowed(axis.dim, position, 1)));
        let pick = along(axis.dim, &index);
        let present = pick.gather(&table, Layout::contiguous(&pick.shape))?;
        pick.trusted().scatter(&table, &present.mapped(MapOp::Mul, &[Input::Elements(&factors)])?, false)?;
    }
    Ok(copy)
}

fn no_gradient(_: &mut Tape) -> Result<impl Fn(&Tensor, usize) -> Result<Tensor> + use<>> {
    Ok(|_: &Tensor, _| fail!(Autograd, "`scatter` with `reduce` has no gradient"; "`scatter_add` has one"))
}

impl Tensor {
    /// As [`scatter`](Self::scatter), combining each value with the element that is there.
    pub fn scatter_with<'a>(
        &self,
        dim: i64,
        index: &'a Tensor,
        source: impl Into<Operand<'a>>,
        reduce: ScatterReduce,
    ) -> Result<Tensor> {
        let data = self.snapshot()?;
        let put = scatter_put("scatter", &data, dim, index, source.into())?;
        Tensor::computed(combined(&data, &put, reduce)?, NAME, &[Some(self), put.source], no_gradient)
    }

    /// The same, in place.
    pub fn scatter_with_<'a>(
        &self,
        dim: i64,
        index: &'a Tensor,
        source: impl Into<Operand<'a>>,
        reduce: ScatterReduce,
    ) -> Result<&Tensor> {
        let data = self.snapshot()?;
        let put = scatter_put("scatter", &data, dim, index, source.into())?;
        let write = || {
            [index]
                .into_iter()
                .chain(put.source)
                .try_for_each(|input| check_disjoint(&data, &input.snapshot()?))?;
            data.copy_from(&combined(&data, &put, reduce)?, false)
        };
        self.mutate(&data, NAME, &[Some(self), put.source], write, no_gradient).map(|()| self)
    }
}
