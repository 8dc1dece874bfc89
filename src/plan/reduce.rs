//! Work along dimensions: reductions, and kernels that take a row at a time.

use super::launch::{Role, launch};
use super::nest::{LoopOf, Order};
use super::{Input, ReduceOp, RowOp, Strided, check_computed};
use crate::backend::kernel::{Kernel, Reduce, Rows};
use crate::base::{DType, Dims, Result, Scalar};
use crate::layout::{DimSet, Layout, expands_to};

/// From this many on, results are first written in the order in which the input lies, and then rearranged in tiles.
const MANY_RESULTS: i64 = 2048;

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
        let (mut sizes, mut layout) = (Dims::new(), Layout::default());
        for (dim, &size) in self.sizes().iter().enumerate() {
            sizes.push(if dims.contains(dim) { 1 } else { size });
        }
        layout.set_row_major(&sizes);
        // The loops need the dimensions that the result may lack.
        let mut squeezed = Layout::default();
        for (_, axis) in layout.axes().enumerate().filter(|&(dim, _)| keepdim || !dims.contains(dim)) {
            squeezed.push(axis);
        }
        let out = Strided::zeros_as(&squeezed, dtype, self.device())?;
        if self.numel() > 0 {
            if out.numel() >= MANY_RESULTS && !self.device().is_cuda() && !self.layout.is_contiguous() {
                let in_step = Layout::following(&sizes, &[&self.layout]);
                // Without room for the detour, the direct way still works.
                if !in_step.is_contiguous()
                    && let Ok(results) = Strided::zeros_as(&in_step, dtype, self.device())
                {
                    self.fold_into(&results, &in_step, op, dims, compute)?;
                    return out.with(layout).copy_from(&results, false).map(|()| out);
                }
            }
            self.fold_into(&out, &layout, op, dims, compute)?;
        } else if let ReduceOp::Prod | ReduceOp::Min = op {
            out.fill(Input::Value(Scalar::Int(1)))?;
        } else if let ReduceOp::Mean | ReduceOp::Variance { .. } = op {
            out.fill(Input::Value(Scalar::Float(f64::NAN)))?;
        }
        Ok(out)
    }

    /// `layout` is that of `out`, with size 1 in the folded dimensions. There is at least one element to fold.
    #[inline(never)]
    fn fold_into(
        &self,
        out: &Strided,
        layout: &Layout,
        op: ReduceOp,
        dims: DimSet,
        compute: DType,
    ) -> Result<()> {
        let (outer, inner, input) = (&mut LoopOf::new(), &mut LoopOf::new(), (&self.layout, self.dtype));
        let (kept, members) = (DimSet::ALL.without(dims), [(layout, out.dtype), input]);
        let outer = outer.plan_over(kept, self.sizes(), &members, Order::StridesOf(1));
        let is_ordered = matches!(op, ReduceOp::ArgMin | ReduceOp::ArgMax);
        inner.plan_over(
            dims,
            self.sizes(),
            &[input],
            if is_ordered { Order::RowMajor } else { Order::StridesOf(0) },
        );
        let (sizes, strides) = (&*inner.sizes, &*inner.operands[0].strides);
        // SAFETY: the kept loop walks the whole output, and the two loops together are the input's layout.
        unsafe {
            launch([(out, Role::Overwrite), (self, Role::Read)], |addresses| {
                Kernel::Reduce(Reduce { op, compute, kept: outer.at(addresses), sizes, strides })
            })
        }
        .map(drop)
    }

    /// Undoes broadcasting from `sizes` by adding up the repeats.
    #[inline(always)]
    pub fn sum_to(self, sizes: &[i64]) -> Result<Strided> {
        if self.sizes().iter().eq(sizes) { Ok(self) } else { self.summed_to(sizes) }
    }

    fn summed_to(&self, sizes: &[i64]) -> Result<Strided> {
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

/// Runs `op` on each row along `dim`, with the operands that it lists. All have the first input's sizes, except that a
/// sort's outputs are as long as it keeps.
pub(crate) fn rows<const N: usize>(op: RowOp, dim: usize, operands: [&Strided; N]) -> Result<()> {
    let outputs = if let RowOp::Sort { .. } = op { 2 } else { 1 };
    let whole = operands[outputs];
    let axis = |part: &Strided| if part.ndim() == 0 { (1, 1) } else { part.layout.axis(dim) };
    let length = axis(whole).0;
    let written = if let RowOp::Sort { keep, .. } = op { keep as i64 } else { length };
    check_computed(whole.dtype)?;
    if written == 0 || whole.numel() == 0 {
        return Ok(());
    }
    let (mut parts, mut members) = ([(whole, Role::Read); N], [(&whole.layout, whole.dtype); N]);
    let mut steps = [0; N];
    for (at, part) in operands.into_iter().enumerate() {
        let ((size, stride), is_output) = (axis(part), at < outputs);
        parts[at] = (part, if is_output { Role::Overwrite } else { Role::Read });
        members[at] = (&part.layout, part.dtype);
        steps[at] = if size == 1 { 1 } else { stride }.wrapping_mul(part.dtype.size() as i64);
        let is_alike = |other| other == dim || part.sizes()[other] == whole.sizes()[other];
        assert!(size == if is_output { written } else { length } && part.ndim() == whole.ndim());
        assert!(part.layout.sizes == whole.layout.sizes || (0..whole.ndim()).all(is_alike));
    }
    let (nest, outer) = (&mut LoopOf::new(), DimSet::ALL.without(DimSet::only(dim)));
    let nest = nest.plan_over(outer, whole.sizes(), &members, Order::StridesOf(outputs));
    // SAFETY: each operand's loop and row together are its layout, as asserted above.
    unsafe {
        launch(parts, |addresses| {
            Kernel::Rows(Rows { op, nest: nest.at(addresses), length: length as usize, steps: &steps })
        })
    }
    .map(drop)
}
