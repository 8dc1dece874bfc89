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
use crate::base::{DType, Device, Kind, Result, Scalar, fail};
use crate::layout::Layout;
use crate::plan::{Input, MapOp, Promotion, Strided, check_computed, map, result_layout};
use crate::tensor::{Operand, Tensor};

const MAX_OPERANDS: usize = 4;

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
    inputs: SmallVec<[Input<'a>; MAX_OPERANDS]>,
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
    pub fn apply(&'static self, operands: &[Operand], destination: Destination) -> Result<Tensor> {
        if !self.arity.contains(&operands.len()) {
            fail!(Argument, "`{}` takes {} operands, not {}", self.name, self.arity.start, operands.len());
        }
        let (mut snapshots, mut device) = ([const { None }; MAX_OPERANDS], Device::Cpu);
        for (snapshot, operand) in snapshots.iter_mut().zip(operands) {
            if let Operand::Tensor(tensor) = operand {
                let data = tensor.peek(|data| snapshot.insert(data.clone()));
                data.check_defined()?;
                device = device.max(data.device());
            }
        }
        let mut call = self.plan(operands, &snapshots, device)?;
        call.has_out = matches!(destination, Destination::Out(_));
        (self.adjust)(&mut call)?;
        let Call { op, compute, ref inputs, layout, finish, .. } = call;
        let dtype = if self.op.is_predicate() { DType::Bool } else { compute };
        let run = |out: &Strided| {
            map(op, compute, out, inputs)?;
            finish.map_or(Ok(()), |op| map(op, compute, out, &[out.into()]))
        };
        match (destination, operands[0], &snapshots[0]) {
            (Destination::New, ..) => {
                let out = Strided::zeros(layout, dtype, device)?;
                run(&out)?;
                Tensor::computed(out, self.node_name(operands), operands, |tape| self.derive(tape, operands))
            }
            (Destination::InPlace, Operand::Tensor(target), Some(data)) => {
                if layout.sizes != data.layout.sizes {
                    fail!(Shape, "the result has shape {:?}, which does not fit in place in {:?}", layout.sizes(), data.sizes();
                        "use the out-of-place `{}`, which makes a new tensor", self.name);
                }
                output::check_dtype(dtype, data.dtype, self.exact)?;
                target.mutate(
                    data,
                    self.node_name(operands),
                    operands,
                    || run(data),
                    |tape| self.derive(tape, operands),
                )?;
                Ok(target.clone())
            }
            (Destination::InPlace, ..) => fail!(Argument, "`{}_` needs a tensor to write to", self.name),
            (Destination::Out(out), ..) => {
                let data = out.snapshot()?;
                output::check_untracked(out, operands)?;
                output::check_dtype(dtype, data.dtype, self.exact)?;
                if layout.sizes == data.layout.sizes {
                    out.write(&data, || run(&data))?;
                } else {
                    output::check_resizable(&data, &layout.sizes)?;
                    let result = Strided::zeros(layout, dtype, device)?;
                    run(&result)?;
                    out.store(&data, &result)?;
                }
                Ok(out.clone())
            }
        }
    }

    #[inline(always)]
    fn plan<'a>(
        &self,
        operands: &[Operand],
        snapshots: &'a [Option<Strided>],
        device: Device,
    ) -> Result<Call<'a>> {
        let mut promotion = Promotion::default();
        for at in self.promoted.clone() {
            match (&snapshots[at], operands[at]) {
                (Some(data), _) => promotion.tensor(data.dtype, data.ndim()),
                (None, Operand::Scalar(number)) => promotion.number(number),
                (None, Operand::Tensor(_)) => {}
            }
        }
        let mut tensors = SmallVec::<[&Strided; MAX_OPERANDS]>::new();
        for data in snapshots.iter().flatten() {
            check_computed(data.dtype)?;
            tensors.push(data);
        }
        let compute = self.compute_dtype(promotion.result())?;
        let mut inputs = SmallVec::new();
        for (at, (snapshot, operand)) in snapshots.iter().zip(operands).enumerate() {
            let is_wide =
                compute.widened() == compute || (self.wide_numbers && at > 0) || !self.promoted.contains(&at);
            let number = match (snapshot, operand) {
                // A 0-dim host tensor may join tensors on any device, and then acts as a number does.
                (Some(data), _)
                    if data.ndim() == 0
                        && data.device() == Device::Cpu
                        && (device.is_cuda()
                            || (is_wide
                                && compute.widened() != compute
                                && data.dtype != compute
                                && self.promoted.contains(&at))) =>
                {
                    data.first()?
                }
                (_, &Operand::Scalar(number)) => number,
                (Some(data), _) => {
                    inputs.push(Input::Elements(data));
                    continue;
                }
                (None, _) => continue,
            };
            inputs.push(Input::Value(if is_wide { number } else { number.cast(compute) }));
        }
        let converted_to = if self.domain == Domain::Truth { promotion.result() } else { compute };
        Ok(Call {
            name: self.name,
            op: self.op,
            compute,
            inputs,
            layout: result_layout(&tensors, converted_to)?,
            has_out: false,
            finish: None,
        })
    }

    #[inline]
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
