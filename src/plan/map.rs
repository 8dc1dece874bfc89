//! Elementwise work: maps, fills and ramps.

use smallvec::SmallVec;

use super::launch::{Role, launch, launch_on_runs};
use super::nest::{LoopOf, Order};
use super::{MapOp, Pick, Strided, check_computed};
use crate::backend::kernel::{Argument, Kernel, Map, Ramp};
use crate::base::{DType, Device, Dims, Result, Scalar, fail, interrupt};
use crate::layout::{DimSet, Layout, MemoryFormat, broadcast_shapes, expands_to};

/// The most arguments that a map has.
pub(crate) const MAX_INPUTS: usize = 4;

/// An argument of a map.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Elements(&'a Strided),
    Value(Scalar),
}

impl<'a> From<&'a Strided> for Input<'a> {
    fn from(elements: &'a Strided) -> Self {
        Input::Elements(elements)
    }
}

/// Gives an empty `layout` the broadcast shape and PyTorch's strides for a result computed in `compute` from `inputs`.
#[inline(always)]
pub(crate) fn lay_out_result(layout: &mut Layout, inputs: &[Option<Strided>], compute: DType) -> Result<()> {
    if let [Some(first), rest @ ..] = inputs
        && first.layout.run_length().is_some()
    {
        let mut follows_first = true;
        for input in rest.iter().flatten() {
            // A vector has no opinion on the order of dimensions.
            follows_first &= input.layout.is_shaped_as(&first.layout)
                || (input.ndim() <= 1 && expands_to(input.sizes(), first.sizes()));
        }
        if follows_first {
            layout.set_row_major(first.sizes());
            return Ok(());
        }
    }
    layout_from_unlike(inputs, compute).map(|found| *layout = found)
}

#[inline(never)]
fn layout_from_unlike(inputs: &[Option<Strided>], compute: DType) -> Result<Layout> {
    let inputs: SmallVec<[&Strided; MAX_INPUTS]> = inputs.iter().flatten().collect();
    let mut sizes = inputs.first().map_or_else(Dims::new, |first| first.layout.sizes.clone());
    for input in inputs.iter().skip(1) {
        if !expands_to(input.sizes(), &sizes) {
            sizes = broadcast_shapes(&sizes, input.sizes())?;
        }
    }
    if inputs
        .iter()
        .all(|input| input.ndim() <= 1 || (input.layout.sizes == sizes && input.layout.is_contiguous()))
    {
        return Ok(Layout::contiguous(&sizes));
    }
    // PyTorch converts inputs of another dtype first, and it is the converted copy's strides that count.
    let converted: SmallVec<[_; 3]> = inputs
        .iter()
        .map(|input| (input.dtype != compute && !input.layout.is_dense()).then(|| input.layout.preserved()))
        .collect();
    let layouts: SmallVec<[_; 3]> =
        inputs.iter().zip(&converted).map(|(input, copy)| copy.as_ref().unwrap_or(&input.layout)).collect();
    Ok(Layout::following(&sizes, &layouts))
}

/// `out = op(inputs)`, with the inputs broadcast to `out`.
#[inline(always)]
pub(crate) fn map(op: MapOp, compute: DType, out: &Strided, inputs: &[Input]) -> Result<()> {
    let (mut tensors, mut count) = ([out; MAX_INPUTS + 1], 0);
    let mut arguments = [const { Argument::Operand(0) }; MAX_INPUTS];
    for (at, input) in inputs.iter().enumerate() {
        arguments[at] = match *input {
            Input::Value(value) => Argument::Value(value),
            Input::Elements(elements) => {
                count += 1;
                tensors[count] = elements;
                Argument::Operand(count)
            }
        };
    }
    // With a constant count, each loop over the tensors is straight code.
    let map_with_count = [map_on::<1>, map_on::<2>, map_on::<3>, map_on::<4>, map_on::<5>][count];
    map_with_count(op, compute, &tensors, &arguments[..inputs.len()])
}

/// [`map`] on the first `N` tensors, of which the very first is the output.
fn map_on<const N: usize>(
    op: MapOp,
    compute: DType,
    tensors: &[&Strided; MAX_INPUTS + 1],
    arguments: &[Argument],
) -> Result<()> {
    let out = tensors[0];
    let (mut parts, mut members) = ([(out, Role::Overwrite); N], [(&out.layout, out.dtype); N]);
    let mut run_length = out.layout.run_length().filter(|&length| length > 0);
    for at in 1..N {
        let input = tensors[at];
        (parts[at], members[at]) = ((input, Role::ReadInStep), (&input.layout, input.dtype));
        if !input.layout.is_shaped_as(&out.layout) {
            check_expands(input, out)?;
            run_length = None;
        }
    }
    if op != MapOp::Copy {
        for (_, dtype) in members {
            check_computed(dtype)?;
        }
    }
    let compute = if op == MapOp::Copy { out.dtype } else { compute };
    let abandonable = out.storage.is_only_handle();
    let nest = &mut LoopOf::new();
    let nest = match run_length {
        Some(length) => nest.plan_runs(length, std::array::from_fn(|at| members[at].1)),
        None if out.numel() == 0 => return super::check_same_device(tensors[..N].iter().copied()).map(drop),
        None => nest.plan(out.sizes(), members, Order::StridesOf(0)),
    };
    // SAFETY: the loop walks the whole output, and each input within its own layout.
    unsafe {
        launch_on_runs(parts, run_length.map(|length| length as usize), |addresses| {
            Kernel::Map(Map { op, compute, nest: nest.at(addresses), arguments, abandonable })
        })
    }
    .map(drop)
}

#[inline(never)]
fn check_expands(input: &Strided, out: &Strided) -> Result<()> {
    if !expands_to(input.sizes(), out.sizes()) {
        fail!(Shape, "shape {:?} does not broadcast to the destination's {:?}", input.sizes(), out.sizes();
            "a write cannot change its destination's shape");
    }
    Ok(())
}

impl Strided {
    /// `op(self, others)` in a new storage, computed in this dtype. The others broadcast to this shape.
    pub fn mapped(&self, op: MapOp, others: &[Input]) -> Result<Strided> {
        let dtype = if op.is_predicate() { DType::Bool } else { self.dtype };
        let out = Strided::zeros(self.layout.preserved(), dtype, self.device())?;
        let mut inputs = [self.into(); MAX_INPUTS];
        inputs[1..=others.len()].copy_from_slice(others);
        map(op, self.dtype, &out, &inputs[..=others.len()])?;
        Ok(out)
    }

    /// `self = op(self, other)`, computed in this dtype.
    pub fn update<'a>(&'a self, op: MapOp, other: impl Into<Input<'a>>) -> Result<()> {
        map(op, self.dtype, self, &[self.into(), other.into()])
    }

    /// Sets every element to a number or to a 0-dim tensor's value. For a number, elements may share addresses.
    pub fn fill(&self, value: Input) -> Result<()> {
        if self.layout.is_contiguous() || !self.layout.may_overlap() || matches!(value, Input::Elements(_)) {
            return map(MapOp::Copy, self.dtype, self, &[value]);
        }
        self.fill_overlapping(value)
    }

    #[inline(never)]
    fn fill_overlapping(&self, value: Input) -> Result<()> {
        self.check_bounds()?;
        let whole = self.with(self.layout.footprint());
        if !whole.layout.has_internal_overlap()? {
            return map(MapOp::Copy, self.dtype, &whole, &[value]);
        }
        // Kernels cannot write one address twice, so the addresses are listed.
        let one = Strided::zeros_of(&[], self.dtype, self.device())?;
        one.fill(value)?;
        let reached = whole.reached()?;
        let mut index = reached.true_coordinates()?;
        index.layout.select(0, 0);
        let cells = self.with(Layout { offset: whole.layout.offset, ..reached.layout });
        Pick { unique: true, ..Pick::flat(index) }.trusted().scatter(&cells, &one, false)
    }

    /// For each cell from the first element to the last, whether it is an element.
    fn reached(&self) -> Result<Strided> {
        let span = self.layout.byte_range(1).len() as i64;
        let reached = Strided::zeros_of(&[span], DType::Bool, self.device())?;
        let part = |start, length| reached.with(reached.layout.narrowed(0, start, length));
        part(0, 1).fill(Input::Value(true.into()))?;
        for (size, stride) in self.layout.axes() {
            let mut covered = 1;
            while covered < size {
                interrupt::check()?;
                let more = covered.min(size - covered);
                let so_far = part(0, span - more * stride).duplicate(MemoryFormat::Contiguous)?;
                part(more * stride, so_far.numel()).update(MapOp::BitOr, &so_far)?;
                covered += more;
            }
        }
        Ok(reached)
    }

    /// A copy in which `dims` run backwards.
    pub fn flipped(&self, dims: DimSet) -> Result<Strided> {
        self.flipped_into(self.layout.preserved(), dims)
    }

    /// The same, in a dense `layout` of this shape.
    pub fn flipped_into(&self, layout: Layout, dims: DimSet) -> Result<Strided> {
        assert!(layout.sizes == self.layout.sizes && layout.is_dense());
        let out = Strided::zeros(layout, self.dtype, self.device())?;
        if self.numel() > 0 {
            self.check_bounds()?;
            let mut backwards = Layout { offset: 0, ..self.layout.clone() };
            for dim in (0..self.ndim()).filter(|&dim| dims.contains(dim)) {
                backwards.offset += (self.sizes()[dim] - 1) * backwards.strides[dim];
                backwards.strides[dim] *= -1;
            }
            let (nest, dtype) = (&mut LoopOf::new(), self.dtype);
            let nest =
                nest.plan(self.sizes(), [(&out.layout, dtype), (&backwards, dtype)], Order::StridesOf(0));
            let (op, arguments) = (MapOp::Copy, &[Argument::Operand(1)]);
            // SAFETY: from the far end of each flipped dimension, the loop walks exactly this layout.
            unsafe {
                launch([(&out, Role::Overwrite), (self, Role::Read)], |&[to, from]| {
                    let nest = nest.at(&[to, from + backwards.offset as usize * dtype.size()]);
                    Kernel::Map(Map { op, compute: dtype, nest, arguments, abandonable: true })
                })
            }?;
        }
        Ok(out)
    }

    /// `count` values from `start` by `step`.
    pub fn ramp(count: i64, start: Scalar, step: Scalar, dtype: DType, device: Device) -> Result<Strided> {
        check_computed(dtype)?;
        let out = Strided::zeros_of(&[count], dtype, device)?;
        if count > 0 {
            let ramp = |address| Kernel::Ramp(Ramp { address, dtype, count: count as usize, start, step });
            // SAFETY: the ramp is exactly the new contiguous output.
            unsafe { launch([(&out, Role::Overwrite)], |&[address]| ramp(address)) }?;
        }
        Ok(out)
    }

    /// `0, 1, ...` as `int64`.
    pub fn positions(count: i64, device: Device) -> Result<Strided> {
        Strided::ramp(count, Scalar::Int(0), Scalar::Int(1), DType::I64, device)
    }
}
