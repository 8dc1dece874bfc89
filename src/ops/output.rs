//! The rules of `out`, and of the dtype of any destination.

use crate::autograd::{Differentiable, Tape};
use crate::base::{DType, Result, fail};
use crate::layout::Layout;
use crate::memory::ViewKind;
use crate::plan::{Strided, check_disjoint, check_same_device};
use crate::tensor::Tensor;

/// Refuses a destination that cannot hold the result. If `exact`, no other dtype will do.
#[inline]
pub(super) fn check_dtype(result: DType, destination: DType, exact: bool) -> Result<()> {
    if !result.can_cast_to(destination) {
        fail!(DType, "a {result} result cannot be stored in a tensor of {destination}"; "use the out-of-place form, or convert the destination first");
    }
    if exact && result != destination {
        fail!(DType, "`out` must be {result} here, not {destination}");
    }
    Ok(())
}

pub(super) fn check_untracked(out: &Tensor, inputs: &[impl Differentiable]) -> Result<()> {
    if Tape::is_wanted(&[out]) || (out.dtype().is_float() && Tape::is_wanted(inputs)) {
        fail!(Autograd, "a call with `out` records no gradient, but one of its tensors requires one"; "drop `out`, or make the call inside `no_grad`");
    }
    Ok(())
}

/// PyTorch resizes any `out`, even over its neighbours in a shared storage.
pub(super) fn check_resizable(out: &Strided, sizes: &[i64]) -> Result<()> {
    if out.numel() > 0 || out.storage.tensor_count() > 1 {
        fail!(strict Shape, "`out` has shape {:?}, but the result has {sizes:?}", out.sizes();
            "`out` is resized only if it is empty and no other tensor uses its storage");
    }
    Ok(())
}

/// For an elementwise function of several steps: `out` may be the very elements of `input`, or none of them.
pub(super) fn check_apart(out: &Tensor, input: &Tensor) -> Result<()> {
    let (out, input) = (out.snapshot()?, input.snapshot()?);
    if input.is_in_step_with(&out) { Ok(()) } else { check_disjoint(&out, &input) }
}

impl Tensor {
    /// Copies `result` into this tensor, whose snapshot is `data`, and resizes it first if it must.
    pub(super) fn store(&self, data: &Strided, result: &Strided) -> Result<()> {
        check_same_device([data, result])?;
        if data.sizes() == result.sizes() {
            return self.write(data, || data.copy_from(result, false));
        }
        let resized = data.with(Layout { offset: data.layout.offset, ..result.layout.preserved() });
        resized.storage.grow_to(Strided::bytes_needed(&resized.layout, resized.dtype)?)?;
        self.write(&resized, || resized.copy_from(result, false))?;
        self.repoint(resized, &ViewKind { name: "out", backward: "" });
        Ok(())
    }

    /// Fails unless this can be the `out` of a call that gave `result` from `inputs`. If `exact`, it must have
    /// the result's dtype, and else one that the result can be cast to.
    pub fn check_out(&self, result: &Tensor, inputs: &[&Tensor], exact: bool) -> Result<()> {
        let (data, result) = (self.snapshot()?, result.snapshot()?);
        check_untracked(self, inputs)?;
        check_same_device([&data, &result])?;
        check_dtype(result.dtype, data.dtype, exact)?;
        if data.sizes() != result.sizes() {
            check_resizable(&data, result.sizes())?;
        }
        data.check_bounds()?;
        data.check_no_internal_overlap().map_err(|error| self.blame_overlap(error))?;
        inputs.iter().try_for_each(|input| check_disjoint(&data, &input.snapshot()?))
    }

    /// Acts as the `out` of a call that gave `result` from `inputs`. See [`check_out`](Self::check_out).
    pub fn receive(&self, result: &Tensor, inputs: &[&Tensor], exact: bool) -> Result<&Tensor> {
        self.check_out(result, inputs, exact)?;
        self.store(&self.snapshot()?, &result.snapshot()?).map(|()| self)
    }
}
