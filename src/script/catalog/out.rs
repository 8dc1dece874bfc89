//! The keyword `out`, which is the last parameter of every form that has it.

use crate::base::{Result, fail};
use crate::ops::Ranked;
use crate::ops::elementwise::Destination;
use crate::script::bind::Args;
use crate::tensor::Tensor;

pub(super) const OUT: &str = "out: tensor? = ()";
pub(super) const OUTS: &str = "out: tensors? = ()";

/// The dtypes that a function's `out` may have.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Dtype {
    Exact,
    Castable,
}

fn slot(a: &Args) -> usize {
    a.form.signature().params.len() - 1
}

pub(super) fn given<'a>(a: &'a Args) -> Option<&'a Tensor> {
    a.opt_tensor(slot(a))
}

#[inline]
pub(super) fn destination<'a>(a: &'a Args) -> Destination<'a> {
    given(a).map_or(Destination::New, Destination::Out)
}

fn inputs(a: &Args) -> Vec<Tensor> {
    (0..slot(a)).filter_map(|slot| a.opt_tensors(slot)).flatten().collect()
}

/// `result`, or `out` once it holds the result.
#[inline]
pub(super) fn deliver(a: &Args, dtype: Dtype, result: Result<Tensor>) -> Result<Tensor> {
    let Some(out) = given(a) else { return result };
    out.receive(&result?, &Vec::from_iter(&inputs(a)), dtype == Dtype::Exact).cloned()
}

/// As [`deliver`], where `out` is `[values, indices]`.
pub(super) fn deliver_ranked(a: &Args, result: Result<Ranked>) -> Result<Ranked> {
    let Some(outs) = a.opt_tensors(slot(a)) else { return result };
    let (result, inputs) = (result?, inputs(a));
    let Ok([values, indices]) = <[Tensor; 2]>::try_from(outs) else {
        fail!(Argument, "`out` must be two tensors, `[values, indices]`");
    };
    indices.check_out(&result.indices, &inputs.iter().chain([&values]).collect::<Vec<_>>(), true)?;
    values.receive(&result.values, &Vec::from_iter(&inputs), true)?;
    indices.receive(&result.indices, &[], true)?;
    Ok(Ranked { values, indices })
}
