//! Elementwise functions as a table. One entry serves the plain, the in-place and the `out` form.

mod arithmetic;
mod gradient;
mod logic;
mod math;
mod methods;

use std::ops::Range;

use smallvec::SmallVec;

pub use arithmetic::*;
use gradient::Partial;
pub use logic::*;
pub use math::*;
pub use methods::Rounding;

use super::output;
use crate::base::{Code, DType, Device, Error, Kind, Result, Scalar, fail};
use crate::layout::Layout;
use crate::plan::{Input, MAX_INPUTS, MapOp, Promotion, Strided, check_computed, lay_out_result, map};
use crate::tensor::{Operand, Tensor};

/// Where a result goes.
#[derive(Clone, Copy)]
pub enum Destination<'a> {
    /// Into a new tensor.
    New,
    /// Into the first operand, which is a tensor.
    InPlace,
    /// Into this tensor, as with PyTorch's `out`.
    Out(&'a Tensor),
}

/// The dtypes that a function takes, and the one that it computes in.
#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Any,
    /// Not bool.
    Numbers,
    /// Any, with bools and integers computed in `float32`.
    ToFloat,
    Floats,
    /// Bools and integers.
    Bits,
    Integers,
    /// Any, as true or false.
    Truth,
}

/// One call, which a function's `adjust` may check or rewrite before it runs.
struct Call<'a> {
    name: &'static str,
    op: MapOp,
    compute: DType,
    inputs: SmallVec<[Input<'a>; MAX_INPUTS]>,
    /// The result's layout, if it is new.
    layout: Layout,
    has_out: bool,
    /// A second function, of the result.
    finish: Option<MapOp>,
}

impl<'a> Call<'a> {
    /// The operand at this position, if it is a plain number.
    fn number(&self, at: usize) -> Option<Scalar> {
        if let Some(&Input::Value(value)) = self.inputs.get(at) { Some(value) } else { None }
    }

    fn run(&self, out: &Strided) -> Result<()> {
        map(self.op, self.compute, out, &self.inputs)?;
        self.finish.map_or(Ok(()), |op| map(op, self.compute, out, &[out.into()]))
    }

    fn rewrite(&mut self, op: MapOp, inputs: &[Input<'a>]) {
        (self.op, self.inputs) = (op, inputs.into());
    }
}

/// An elementwise function. [`Tensor`] has a method for each.
pub struct Elementwise {
    name: &'static str,
    op: MapOp,
    domain: Domain,
    /// How many operands it takes.
    arity: Range<usize>,
    /// The operands that decide the dtype.
    promoted: Range<usize>,
    /// Whether a destination must have the result's very dtype, and not just one that it can be cast to.
    exact: bool,
    /// Whether a number is kept in `float32` beside 16-bit floats, and not rounded to them first.
    wide_numbers: bool,
    adjust: fn(&mut Call) -> Result<()>,
    backward: &'static str,
    /// PyTorch names nodes by overload: these are the names where the operand at a position is a number.
    with_number: &'static [(usize, &'static str)],
    /// For each operand that has a gradient.
    partials: &'static [Partial],
}

impl Elementwise {
    const fn new(name: &'static str, op: MapOp, domain: Domain, arity: usize) -> Elementwise {
        let (backward, partials) = ("NotImplemented", &[]);
        Elementwise {
            name,
            op,
            domain,
            arity: arity..arity + 1,
            promoted: 0..arity,
            exact: false,
            wide_numbers: false,
            adjust: |_| Ok(()),
            backward,
            with_number: &[],
            partials,
        }
    }

    /// Allows one more operand, a plain number that takes no part in promotion.
    const fn with_factor(mut self) -> Self {
        self.arity.end += 1;
        self
    }

    const fn promoting(mut self, operands: Range<usize>) -> Self {
        self.promoted = operands;
        self
    }

    const fn exact(mut self) -> Self {
        self.exact = true;
        self
    }

    const fn wide_numbers(mut self) -> Self {
        self.wide_numbers = true;
        self
    }

    const fn adjusted(mut self, adjust: fn(&mut Call) -> Result<()>) -> Self {
        self.adjust = adjust;
        self
    }

    const fn gradient(mut self, backward: &'static str, partials: &'static [Partial]) -> Self {
        (self.backward, self.partials) = (backward, partials);
        self
    }

    const fn with_number(mut self, overloads: &'static [(usize, &'static str)]) -> Self {
        self.with_number = overloads;
        self
    }

    /// PyTorch's name for it.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// Computes it, and returns the destination.
    #[inline]
    pub fn apply(&'static self, operands: &[Operand], destination: Destination) -> Result<Tensor> {
        // With a constant count, each loop over the operands is straight code.
        match operands.len() {
            count if !self.arity.contains(&count) => Err(self.miscounted(count)),
            1 => self.apply_to::<1>(operands, destination),
            2 => self.apply_to::<2>(operands, destination),
            3 => self.apply_to::<3>(operands, destination),
            _ => self.apply_to::<MAX_INPUTS>(operands, destination),
        }
    }

    #[cold]
    fn miscounted(&self, count: usize) -> Error {
        Error::new(
            Code::Argument,
            format!("`{}` takes {} operands, not {count}", self.name, self.arity.start),
        )
    }

    #[inline(never)]
    fn apply_to<const N: usize>(
        &'static self,
        operands: &[Operand],
        destination: Destination,
    ) -> Result<Tensor> {
        let (operands, mut snapshots) = (&operands[..N], [const { None }; N]);
        let (mut promotion, mut is_on_cuda) = (Promotion::NONE, false);
        for at in 0..N {
            match operands[at] {
                Operand::Tensor(tensor) => {
                    let data =
                        tensor.peek(|data| data.clone_with(|clone| snapshots[at].get_or_insert(clone)));
                    data.check_defined()?;
                    is_on_cuda |= data.device().is_cuda();
                    if self.promoted.contains(&at) {
                        promotion.tensor(data.dtype, data.ndim());
                    }
                }
                Operand::Scalar(number) if self.promoted.contains(&at) => promotion.number(number),
                Operand::Scalar(_) => {}
            }
        }
        for data in snapshots.iter().flatten() {
            check_computed(data.dtype)?;
        }
        let compute = self.compute_dtype(promotion.result())?;
        let mut call = Call {
            name: self.name,
            op: self.op,
            compute,
            inputs: SmallVec::new(),
            layout: Layout::default(),
            has_out: matches!(destination, Destination::Out(_)),
            finish: None,
        };
        for at in 0..N {
            match (&snapshots[at], operands[at]) {
                (Some(data), _) if data.ndim() == 0 && self.acts_as_number(at, data, compute, is_on_cuda) => {
                    call.inputs.push(self.number_at(at, data.first()?, compute))
                }
                (Some(data), _) => call.inputs.push(Input::Elements(data)),
                (None, Operand::Scalar(number)) => call.inputs.push(self.number_at(at, number, compute)),
                (None, Operand::Tensor(_)) => {}
            }
        }
        let converted_to = if self.domain == Domain::Truth { promotion.result() } else { compute };
        lay_out_result(&mut call.layout, &snapshots, converted_to)?;
        (self.adjust)(&mut call)?;
        let device = snapshots.iter().flatten().filter(|_| is_on_cuda).map(Strided::device).max();
        let (call, device) = (&call, device.unwrap_or_default());
        match (destination, operands[0], &snapshots[0]) {
            (Destination::New, ..) => self.run_into_new(call, operands, device),
            (Destination::InPlace, Operand::Tensor(target), Some(data)) => {
                self.run_in_place(call, operands, target, data).map(|()| target.clone())
            }
            (Destination::InPlace, ..) => fail!(Argument, "`{}_` needs a tensor to write to", self.name),
            (Destination::Out(out), ..) => self.run_into(call, operands, out, device).map(|()| out.clone()),
        }
    }

    /// Whether a number in this place keeps its precision beside 16-bit floats.
    #[inline(always)]
    fn is_wide(&self, at: usize) -> bool {
        (self.wide_numbers && at > 0) || !self.promoted.contains(&at)
    }

    #[inline(always)]
    fn number_at(&self, at: usize, number: Scalar, compute: DType) -> Input<'static> {
        let is_exact = compute.widened() == compute || self.is_wide(at);
        Input::Value(if is_exact { number } else { number.cast(compute) })
    }

    /// A 0-dim host tensor may join tensors on any device, and then acts as a number does.
    #[inline(never)]
    fn acts_as_number(&self, at: usize, data: &Strided, compute: DType, is_on_cuda: bool) -> bool {
        let keeps_precision = compute.widened() != compute
            && data.dtype != compute
            && self.is_wide(at)
            && self.promoted.contains(&at);
        data.device() == Device::Cpu && (is_on_cuda || keeps_precision)
    }

    #[inline(always)]
    fn result_dtype(&self, call: &Call) -> DType {
        if self.op.is_predicate() { DType::Bool } else { call.compute }
    }

    #[inline(never)]
    fn run_into_new(&'static self, call: &Call, operands: &[Operand], device: Device) -> Result<Tensor> {
        let out = Strided::zeros_as(&call.layout, self.result_dtype(call), device)?;
        call.run(&out)?;
        Tensor::computed(out, self.node_name(operands), operands, |tape| self.derive(tape, operands))
    }

    /// `data` is the snapshot of `target`, which is the first operand.
    #[inline(never)]
    fn run_in_place(
        &'static self,
        call: &Call,
        operands: &[Operand],
        target: &Tensor,
        data: &Strided,
    ) -> Result<()> {
        if call.layout.sizes != data.layout.sizes {
            fail!(Shape, "the result has shape {:?}, which does not fit in place in {:?}", call.layout.sizes(), data.sizes();
                "use the out-of-place `{}`, which makes a new tensor", self.name);
        }
        output::check_dtype(self.result_dtype(call), data.dtype, self.exact)?;
        let name = self.node_name(operands);
        target.mutate(data, name, operands, || call.run(data), |tape| self.derive(tape, operands))
    }

    #[inline(never)]
    fn run_into(&self, call: &Call, operands: &[Operand], out: &Tensor, device: Device) -> Result<()> {
        let (data, dtype) = (out.snapshot()?, self.result_dtype(call));
        output::check_untracked(out, operands)?;
        output::check_dtype(dtype, data.dtype, self.exact)?;
        if call.layout.sizes == data.layout.sizes {
            return out.write(&data, || call.run(&data));
        }
        output::check_resizable(&data, &call.layout.sizes)?;
        let result = Strided::zeros_as(&call.layout, dtype, device)?;
        call.run(&result)?;
        out.store(&data, &result)
    }

    #[inline(always)]
    fn compute_dtype(&self, promoted: DType) -> Result<DType> {
        let hint = match (self.domain, promoted.kind()) {
            (Domain::Truth, _) => return Ok(DType::Bool),
            (Domain::ToFloat, Kind::Bool | Kind::Int) => return Ok(DType::F32),
            (Domain::Numbers | Domain::Integers, Kind::Bool) => {
                "convert it first, with `int()`; for masks, use `!`, `&`, `|` and `^`"
            }
            (Domain::Floats, Kind::Bool | Kind::Int) => "convert it first, with `float()`",
            (Domain::Bits | Domain::Integers, Kind::Float) => {
                "it works on the bits of integers; convert first, with `long()`"
            }
            _ => return Ok(promoted),
        };
        fail!(DType, "`{}` is not defined for {promoted}", self.name; "{hint}")
    }

    #[inline]
    fn node_name(&self, operands: &[Operand]) -> &'static str {
        let applies = |(at, _): &&(usize, &str)| matches!(operands.get(*at), Some(Operand::Scalar(_)));
        self.with_number.iter().find(applies).map_or(self.backward, |overload| overload.1)
    }
}
