//! The gradient of an elementwise function: one formula for each operand, and what each needs saved.

use super::Elementwise;
use crate::autograd::Tape;
use crate::base::{Result, fail};
use crate::ops::term::{Term, term};
use crate::plan::MAX_INPUTS;
use crate::tensor::{Operand, Tensor};

/// What a formula uses: the operands `a`, `b` and `c`, and the result.
pub(super) const NOTHING: u8 = 0;
pub(super) const A: u8 = 1;
pub(super) const B: u8 = 2;
pub(super) const C: u8 = 4;
pub(super) const RESULT: u8 = 1 << MAX_INPUTS;

pub(super) struct Partial(pub u8, pub fn(&At) -> Term);

pub(super) const PASS: Partial = Partial(NOTHING, |x| x.grad());
pub(super) const ZERO: Partial = Partial(NOTHING, |x| x.grad().then(|grad| grad.zeros_like(())));

/// The values that a formula is evaluated at.
pub(super) struct At<'a> {
    grad: &'a Tensor,
    kept: &'a [Option<Term>; MAX_INPUTS + 1],
}

impl At<'_> {
    pub fn grad(&self) -> Term {
        term(self.grad)
    }

    /// Integers come as the gradient's dtype, so that they do not pull a `float64` formula down to `float32`.
    /// An absent operand is an optional factor.
    pub fn operand(&self, at: usize) -> Term {
        match &self.kept[at] {
            Some(Term::Tensor(tensor)) if !tensor.dtype().is_float() => {
                tensor.to_dtype(self.grad.dtype()).into()
            }
            Some(kept) => kept.clone(),
            None => term(1.0),
        }
    }

    /// The operand in its own dtype.
    pub fn unconverted(&self, at: usize) -> Term {
        self.kept[at].clone().unwrap_or(term(1.0))
    }

    pub fn a(&self) -> Term {
        self.operand(0)
    }

    pub fn b(&self) -> Term {
        self.operand(1)
    }

    pub fn c(&self) -> Term {
        self.operand(2)
    }

    pub fn result(&self) -> Term {
        self.operand(MAX_INPUTS)
    }
}

impl Elementwise {
    /// Saves what the needed gradients use, and no more, as PyTorch does: that decides which writes are harmless.
    pub(super) fn derive(
        &'static self,
        tape: &mut Tape,
        operands: &[Operand],
    ) -> Result<impl Fn(&Tensor, usize) -> Result<Tensor> + use<>> {
        let needed = self.partials.iter().enumerate().filter(|&(at, _)| tape.needs(at));
        // What every gradient uses is saved even for a view made under `no_grad`, whose gradient goes nowhere.
        let common = self.partials.iter().map(|partial| partial.0).reduce(|all, uses| all & uses);
        let uses = needed.fold(common.unwrap_or(NOTHING), |uses, (_, partial)| uses | partial.0);
        let mut kept = [const { None }; MAX_INPUTS + 1];
        for (at, &operand) in operands.iter().enumerate() {
            let is_used = uses & 1 << at != 0;
            kept[at] = match operand {
                Operand::Tensor(tensor) if is_used && at == 0 => Some(Term::Tensor(tape.save_first(tensor)?)),
                Operand::Tensor(tensor) if is_used => Some(Term::Tensor(tape.save(tensor)?)),
                Operand::Tensor(_) => None,
                Operand::Scalar(number) => {
                    if is_used && self.promoted.contains(&at) {
                        tape.holds_constant();
                    }
                    Some(Term::Number(number))
                }
            };
        }
        if uses & RESULT != 0 {
            kept[MAX_INPUTS] = Some(Term::Tensor(tape.save_result()?));
        }
        Ok(move |grad: &Tensor, input: usize| match self.partials.get(input) {
            Some(Partial(_, formula)) => formula(&At { grad, kept: &kept }).done(),
            None => fail!(Autograd, "`{}` has no gradient", self.name; "`detach()` its inputs"),
        })
    }
}
