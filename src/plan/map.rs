//! Elementwise work: maps, fills and ramps.

use smallvec::SmallVec;

use super::launch::{MAX_PARTS, Part, Role, launch, launch_on_runs};
use super::nest::{Order, plan_loop};
use super::{MapOp, Pick, Strided, check_computed};
use crate::backend;
use crate::backend::kernel::{Argument, Kernel, Loop, Map, Operand, Ramp};
use crate::base::{DType, Device, Dims, Result, Scalar, fail, interrupt};
use crate::layout::{DimSet, Layout, MemoryFormat, broadcast_shapes, expands_to};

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

/// The broadcast shape and PyTorch's strides for a result computed in `compute` from `inputs`.
#[inline(always)]
pub(crate) fn result_layout(inputs: &[&Strided], compute: DType) -> Result<Layout> {
    match inputs {
        [first, rest @ ..]
            if first.layout.is_contiguous()
                && rest.iter().all(|input| input.layout.is_shaped_as(&first.layout)) =>
        {
            Ok(Layout::row_major(first.layout.sizes.clone()))
        }
        _ => layout_from_unlike(inputs, compute),
    }
}

fn layout_from_unlike(inputs: &[&Strided], compute: DType) -> Result<Layout> {
    let mut sizes = inputs.first().map_or_else(Dims::new, |first| first.layout.sizes.clone());
    for input in inputs.iter().skip(1) {
        if !expands_to(input.sizes(), &sizes) {
            sizes = broadcast_shapes(&sizes, input.sizes())?;
        }
    }
    // A vector has no opinion on the order of dimensions.
    if inputs
        .iter()
        .all(|input| input.ndim() <= 1 || (input.layout.sizes == sizes && input.layout.is_contiguous()))
    {
        return Ok(Layout::row_major(sizes));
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
pub(crate) fn map(op: MapOp, compute: DType, out: &Strided, inputs: &[Input]) -> Result<()> {
    let (mut parts, mut count): ([Part; MAX_PARTS], _) = ([(out, Role::Overwrite); MAX_PARTS], 1);
    let mut arguments = [Argument::Operand(0); MAX_PARTS - 1];
    let mut run = out.layout.run_length();
    for (argument, &input) in arguments.iter_mut().zip(inputs) {
        *argument = match input {
            Input::Value(value) => Argument::Value(value),
            Input::Elements(elements) => {
                if !elements.layout.is_shaped_as(&out.layout) {
                    check_expands(elements, out)?;
                    run = None;
                }
                parts[count] = (elements, Role::ReadInStep);
                count += 1;
                Argument::Operand(count - 1)
            }
        };
    }
    let parts = &parts[..count];
    if op != MapOp::Copy {
        parts.iter().try_for_each(|(part, _)| check_computed(part.dtype))?;
    }
    let compute = if op == MapOp::Copy { out.dtype } else { compute };
    let (arguments, abandonable) = (&arguments[..inputs.len()], out.storage.is_only_handle());
    let Some(length @ 1..) = run else {
        return map_unlike(parts, op, compute, arguments, abandonable);
    };
    // SAFETY: every part is a run of this length, and the loop walks them all.
    unsafe {
        launch_on_runs(parts, length as usize, |device, addresses| {
            let mut nest = Loop { sizes: [length][..].into(), operands: SmallVec::new() };
            for ((part, _), &address) in parts.iter().zip(addresses) {
                nest.operands.push(Operand::run(address, part.dtype));
            }
            backend::run(device, &Kernel::Map(Map { op, compute, nest: &nest, arguments, abandonable }))
        })
    }
    .map(drop)
}

fn check_expands(input: &Strided, out: &Strided) -> Result<()> {
    if !expands_to(input.sizes(), out.sizes()) {
        fail!(Shape, "shape {:?} does not broadcast to the destination's {:?}", input.sizes(), out.sizes();
            "a write cannot change its destination's shape");
    }
    Ok(())
}

/// The rest of [`map`], for parts that are not all the same run.
#[inline(never)]
fn map_unlike(
    parts: &[Part],
    op: MapOp,
    compute: DType,
    arguments: &[Argument],
    abandonable: bool,
) -> Result<()> {
    let out = parts[0].0;
    if out.numel() == 0 {
        return super::check_same_device(parts.iter().map(|(part, _)| *part)).map(drop);
    }
    let mut members = [(&out.layout, out.dtype); MAX_PARTS];
    members.iter_mut().zip(parts).for_each(|(member, (part, _))| *member = (&part.layout, part.dtype));
    let mut nest = plan_loop(out.sizes(), &members[..parts.len()], Order::StridesOf(0));
    // SAFETY: the loop walks the whole output, and each input within its own layout.
    unsafe {
        launch(parts, |addresses, run| {
            run(Kernel::Map(Map { op, compute, nest: nest.at(addresses), arguments, abandonable }))
        })
    }
    .map(drop)
}

impl Strided {
    /// `op(self, others)` in a new storage, computed in this dtype. The others broadcast to this shape.
    pub fn mapped(&self, op: MapOp, others: &[Input]) -> Result<Strided> {
        let dtype = if op.is_predicate() { DType::Bool } else { self.dtype };
        let out = Strided::zeros(self.layout.preserved(), dtype, self.device())?;
        let mut inputs = [self.into(); MAX_PARTS - 1];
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
            let mut nest = plan_loop(
                self.sizes(),
                &[(&out.layout, self.dtype), (&backwards, self.dtype)],
                Order::StridesOf(0),
            );
            let (op, compute, arguments) = (MapOp::Copy, self.dtype, &[Argument::Operand(1)]);
            // SAFETY: from the far end of each flipped dimension, the loop walks exactly this layout.
            unsafe {
                launch(&[(&out, Role::Overwrite), (self, Role::Read)], |addresses, run| {
                    let nest =
                        nest.at(&[addresses[0], addresses[1] + backwards.offset as usize * compute.size()]);
                    run(Kernel::Map(Map { op, compute, nest, arguments, abandonable: true }))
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
            unsafe { launch(&[(&out, Role::Overwrite)], |addresses, run| run(ramp(addresses[0]))) }?;
        }
        Ok(out)
    }

    /// `0, 1, ...` as `int64`.
    pub fn positions(count: i64, device: Device) -> Result<Strided> {
        Strided::ramp(count, Scalar::Int(0), Scalar::Int(1), DType::I64, device)
    }
}
