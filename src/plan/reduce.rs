//! Work along dimensions: reductions, and kernels that take a row at a time.

use smallvec::SmallVec;

use super::launch::{MAX_PARTS, Part, Role, launch};
use super::nest::{Order, plan_loop};
use super::{Input, ReduceOp, RowOp, Strided, check_computed};
use crate::backend::kernel::{Kernel, Reduce, Rows};
use crate::base::{DType, Dims, Result, Scalar};
use crate::layout::{DimSet, Layout, expands_to};

impl Strided {
    /// Folds `dims` in `compute`, into a new contiguous tensor of `dtype`.
    /// Over no elements, extremes of numbers have no value: the caller refuses them.
    pub fn reduce(
        &self,
        op: ReduceOp,
        dims: DimSet,
        keepdim: bool,
        compute: DType,
        dtype: DType,
    ) -> Result<Strided> {
        check_computed(self.dtype)?;
        check_computed(compute)?;
        let kept = self.layout.retaining(|dim| !dims.contains(dim));
        let folded = self.layout.retaining(|dim| dims.contains(dim));
        let mut out = Strided::zeros(Layout::contiguous(&kept.sizes), dtype, self.device())?;
        if self.numel() > 0 {
            let mut outer =
                plan_loop(&kept.sizes, &[(&out.layout, dtype), (&kept, self.dtype)], Order::StridesOf(1));
            let order = if matches!(op, ReduceOp::ArgMin | ReduceOp::ArgMax) {
                Order::RowMajor
            } else {
                Order::StridesOf(0)
            };
            let inner = plan_loop(&folded.sizes, &[(&folded, self.dtype)], order);
            let (sizes, strides) = (&*inner.sizes, &*inner.operands[0].strides);
            // SAFETY: the kept loop walks the whole output, and the two loops together are the input's layout.
            unsafe {
                launch(&[(&out, Role::Overwrite), (self, Role::Read)], |addresses, run| {
                    run(Kernel::Reduce(Reduce { op, compute, kept: outer.at(addresses), sizes, strides }))
                })
            }?;
        } else if let ReduceOp::Prod | ReduceOp::Min = op {
            out.fill(Input::Value(Scalar::Int(1)))?;
        } else if let ReduceOp::Mean | ReduceOp::Variance { .. } = op {
            out.fill(Input::Value(Scalar::Float(f64::NAN)))?;
        }
        if keepdim {
            let sizes =
                self.sizes().iter().enumerate().map(|(dim, &size)| if dims.contains(dim) { 1 } else { size });
            out.layout = Layout::contiguous(&sizes.collect::<Dims>());
        }
        Ok(out)
    }

    /// Undoes broadcasting from `sizes` by adding up the repeats.
    pub fn sum_to(self, sizes: &[i64]) -> Result<Strided> {
        if self.sizes() == sizes {
            return Ok(self);
        }
        assert!(expands_to(sizes, self.sizes()), "{sizes:?} does not broadcast to {:?}", self.sizes());
        let added = self.ndim() - sizes.len();
        let dims =
            (0..self.ndim()).filter(|&dim| dim < added || sizes[dim - added] != self.sizes()[dim]).collect();
        self.reduce(ReduceOp::Sum, dims, false, self.dtype, self.dtype)?.reshaped(sizes)
    }

    /// How many elements are not zero. Waits for the device.
    pub fn count_true(&self) -> Result<i64> {
        Ok(self.reduce(ReduceOp::Count, DimSet::ALL, false, DType::Bool, DType::I64)?.first()?.to_i64())
    }
}

/// Runs `op` on each row along `dim`. All operands have the first input's sizes, except that a sort's outputs
/// are as long as it keeps.
pub(crate) fn rows(op: RowOp, dim: usize, outputs: &[&Strided], inputs: &[&Strided]) -> Result<()> {
    let whole = inputs[0].layout.at_least_1d();
    let (length, outer) = (whole.sizes[dim], whole.retaining(|other| other != dim));
    let written = if let RowOp::Sort { keep, .. } = op { keep as i64 } else { length };
    check_computed(inputs[0].dtype)?;
    if written == 0 || whole.numel() == 0 {
        return Ok(());
    }
    let roles = outputs
        .iter()
        .map(|&out| (out, Role::Overwrite))
        .chain(inputs.iter().map(|&input| (input, Role::Read)));
    let parts: SmallVec<[Part; MAX_PARTS]> = roles.collect();
    let mut steps = Dims::new();
    let mut layouts = SmallVec::<[Layout; 4]>::new();
    for &(part, role) in &parts {
        let layout = part.layout.at_least_1d();
        let (size, stride) = layout.axis(dim);
        steps.push(if size == 1 { 1 } else { stride }.wrapping_mul(part.dtype.size() as i64));
        layouts.push(layout.retaining(|other| other != dim));
        assert!(
            size == if role == Role::Read { length } else { written }
                && layouts[layouts.len() - 1].sizes == outer.sizes
        );
    }
    let members: SmallVec<[_; MAX_PARTS]> =
        layouts.iter().zip(&parts).map(|(layout, (part, _))| (layout, part.dtype)).collect();
    let mut nest = plan_loop(&outer.sizes, &members, Order::StridesOf(outputs.len()));
    // SAFETY: each operand's loop and row together are its layout, as asserted above.
    unsafe {
        launch(&parts, |addresses, run| {
            run(Kernel::Rows(Rows { op, nest: nest.at(addresses), length: length as usize, steps: &steps }))
        })
    }
    .map(drop)
}
