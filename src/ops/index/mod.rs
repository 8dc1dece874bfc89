//! The Index group and subscripts. Each function checks its arguments and describes a [`Pick`];
//! reading and writing through it, and the gradients of both, are written once, here.

mod along;
mod mask;
mod parse;
mod put;
mod reducing;
mod subscript;

pub(super) use along::{along, select_pick};
pub use reducing::ScatterReduce;
pub use subscript::Index;

use super::term::term;
use crate::autograd::Tape;
use crate::base::{DType, Result, Scalar, fail};
use crate::layout::{Layout, MemoryFormat};
use crate::plan::{Input, MapOp, Pick, Strided, check_disjoint};
use crate::tensor::Tensor;

fn check_index_dtype(function: &str, dtype: DType) -> Result<()> {
    if !matches!(dtype, DType::I32 | DType::I64) {
        fail!(DType, "`{function}` needs int64 or int32 indices, not {dtype}"; "convert them, with `long()`");
    }
    Ok(())
}

fn check_same_dtype(function: &str, destination: DType, source: DType) -> Result<()> {
    if destination != source {
        fail!(DType, "`{function}` cannot put {source} values in a tensor of {destination}"; "convert them first, with `to({destination})`");
    }
    Ok(())
}

/// A number as a 0-dim tensor that can be written to `like`.
fn constant(number: Scalar, like: &Strided) -> Result<Strided> {
    let value = Strided::zeros_of(&[], like.dtype, like.device())?;
    value.fill(Input::Value(number.check_fits(like.dtype)?)).map(|()| value)
}

/// Picks treat a 0-dim tensor as one element in one dimension.
fn table_of(data: &Strided) -> Strided {
    data.with(data.layout.at_least_1d())
}

/// Reads `pick` from `tensor`, whose snapshot is `data`, into `layout`, which has as many elements.
fn read(
    tensor: &Tensor,
    data: &Strided,
    pick: Pick,
    layout: Layout,
    indices: &[&Tensor],
    name: &'static str,
) -> Result<Tensor> {
    let natural = if layout.sizes == pick.shape { layout.clone() } else { Layout::contiguous(&pick.shape) };
    let picked = pick.gather(&table_of(data), natural)?;
    Tensor::computed(Strided { layout, ..picked }, name, &[tensor], |tape| {
        indices.iter().try_for_each(|index| tape.save(index).map(drop))?;
        tape.holds_constant();
        let (sizes, pick) = (data.layout.sizes.clone(), pick.trusted());
        Ok(move |grad: &Tensor, _| {
            let grad = grad.snapshot()?.reshaped(&pick.shape)?;
            let total = Strided::zeros_of(&sizes, grad.dtype, grad.device())?;
            pick.scatter(&table_of(&total), &grad, true).map(|()| Tensor::new(total))
        })
    })
}

/// A write through a pick.
struct Put<'a> {
    name: &'static str,
    pick: Pick,
    /// The index tensors as the caller gave them.
    indices: Vec<&'a Tensor>,
    /// The tensor that the values come from, if they are no plain number.
    source: Option<&'a Tensor>,
    /// In the destination's dtype, and broadcasting to the pick's shape.
    values: Strided,
    /// From the gradient of `values`, in the pick's shape, to that of `source`.
    to_source: Box<dyn Fn(Tensor) -> Result<Tensor> + Send + Sync>,
    accumulate: bool,
}

impl<'a> Put<'a> {
    fn new(
        name: &'static str,
        pick: Pick,
        indices: Vec<&'a Tensor>,
        source: Option<&'a Tensor>,
        values: Strided,
    ) -> Put<'a> {
        Put { name, pick, indices, source, values, to_source: Box::new(Ok), accumulate: false }
    }

    /// Writes to a copy of `tensor` in `format`.
    fn into_copy(self, tensor: &Tensor, data: &Strided, format: MemoryFormat) -> Result<Tensor> {
        let copy = data.duplicate(format)?;
        self.pick.scatter(&table_of(&copy), &self.values, self.accumulate)?;
        Tensor::computed(copy, self.name, &[Some(tensor), self.source], |tape| self.derive(tape))
    }

    /// Writes to `tensor`, whose snapshot is `data`.
    fn in_place(self, tensor: &Tensor, data: &Strided) -> Result<()> {
        let (pick, values, accumulate) = (self.pick.clone(), self.values.clone(), self.accumulate);
        let inputs = self
            .indices
            .iter()
            .copied()
            .chain(self.source)
            .map(Tensor::snapshot)
            .collect::<Result<Vec<_>>>()?;
        let write = || {
            data.check_bounds()?;
            inputs.iter().try_for_each(|input| check_disjoint(data, input))?;
            pick.scatter(&table_of(data), &values, accumulate)
        };
        tensor.mutate(data, self.name, &[Some(tensor), self.source], write, |tape| self.derive(tape))
    }

    fn derive(self, tape: &mut Tape) -> Result<impl Fn(&Tensor, usize) -> Result<Tensor> + use<>> {
        let Put { pick, indices, to_source, accumulate, .. } = self;
        let pick = pick.trusted();
        indices.iter().try_for_each(|index| tape.save(index).map(drop))?;
        tape.holds_constant();
        Ok(move |grad: &Tensor, input: usize| {
            let whole = grad.snapshot()?;
            if input == 0 && accumulate {
                return Ok(grad.clone());
            } else if input == 0 {
                let rest = whole.duplicate(MemoryFormat::Preserve)?;
                return pick
                    .scatter(&table_of(&rest), &constant(Scalar::Int(0), &rest)?, false)
                    .map(|()| Tensor::new(rest));
            }
            let table = table_of(&whole);
            let picked = Tensor::new(pick.gather(&table, Layout::contiguous(&pick.shape))?);
            if accumulate || pick.unique {
                return to_source(picked);
            }
            to_source(
                term(&Tensor::new(pick.winners(table.sizes(), table.device())?))
                    .choose(&picked, 0.0)
                    .done()?,
            )
        })
    }

    /// Adds `alpha` times the values, in place of storing them.
    fn adding(mut self, alpha: Scalar) -> Result<Self> {
        self.accumulate = true;
        if alpha.to_f64() != 1.0 {
            self.values =
                self.values.mapped(MapOp::Mul, &[Input::Value(alpha.check_fits(self.values.dtype)?)])?;
            let unscaled = self.to_source;
            self.to_source = Box::new(move |grad| unscaled(grad.mul(alpha)?));
        }
        Ok(self)
    }
}
