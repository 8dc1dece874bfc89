//! Arithmetic with operators, so that gradient formulas read as they do on paper.

use std::ops::{Add, BitAnd, BitOr, Div, Mul, Neg, Sub};

use super::elementwise::{self as op, Destination, Elementwise};
use crate::base::{DType, Device, Error, Result, Scalar};
use crate::tensor::{Operand, Tensor};

/// A value in a formula. An error is carried along, and comes out of [`done`](Self::done).
#[derive(Clone)]
pub(super) enum Term {
    Tensor(Tensor),
    Number(Scalar),
    Failed(Error),
}

pub(super) fn term(value: impl Into<Term>) -> Term {
    value.into()
}

impl From<&Tensor> for Term {
    fn from(tensor: &Tensor) -> Term {
        Term::Tensor(tensor.clone())
    }
}

impl From<&Term> for Term {
    fn from(term: &Term) -> Term {
        term.clone()
    }
}

impl From<f64> for Term {
    fn from(number: f64) -> Term {
        Term::Number(number.into())
    }
}

impl From<Result<Tensor>> for Term {
    fn from(result: Result<Tensor>) -> Term {
        result.map_or_else(Term::Failed, Term::Tensor)
    }
}

impl Term {
    pub fn done(self) -> Result<Tensor> {
        match self {
            Term::Tensor(tensor) => Ok(tensor),
            Term::Number(number) => Tensor::from_scalars(&[number], &[], DType::F64, Device::Cpu),
            Term::Failed(error) => Err(error),
        }
    }

    pub fn apply<const N: usize>(function: &'static Elementwise, terms: [Term; N]) -> Term {
        let mut operands = [Operand::from(0); N];
        for (operand, term) in operands.iter_mut().zip(&terms) {
            *operand = match term {
                Term::Tensor(tensor) => tensor.into(),
                Term::Number(number) => (*number).into(),
                Term::Failed(_) => return term.clone(),
            };
        }
        function.apply(&operands, Destination::New).into()
    }

    /// Any tensor function of this.
    pub fn then(self, function: impl FnOnce(&Tensor) -> Result<Tensor>) -> Term {
        self.done().and_then(|tensor| function(&tensor)).into()
    }

    /// `function(self, other)`, such as a comparison.
    pub fn with(self, function: &'static Elementwise, other: impl Into<Term>) -> Term {
        Term::apply(function, [self, other.into()])
    }

    /// `yes` where this is true, else `no`.
    pub fn choose(self, yes: impl Into<Term>, no: impl Into<Term>) -> Term {
        Term::apply(&op::WHERE, [self, yes.into(), no.into()])
    }

    /// Two numbers are combined here, where they keep all of their precision.
    fn arithmetic(
        self,
        function: &'static Elementwise,
        other: Term,
        on_numbers: fn(f64, f64) -> f64,
    ) -> Term {
        match (&self, &other) {
            (Term::Number(a), Term::Number(b)) => on_numbers(a.to_f64(), b.to_f64()).into(),
            _ => self.with(function, other),
        }
    }
}

impl<T: Into<Term>> Add<T> for Term {
    type Output = Term;
    fn add(self, other: T) -> Term {
        self.arithmetic(&op::ADD, other.into(), f64::add)
    }
}

impl<T: Into<Term>> Sub<T> for Term {
    type Output = Term;
    fn sub(self, other: T) -> Term {
        self.arithmetic(&op::SUB, other.into(), f64::sub)
    }
}

impl<T: Into<Term>> Mul<T> for Term {
    type Output = Term;
    fn mul(self, other: T) -> Term {
        match other.into() {
            Term::Number(factor) if factor.to_f64() == 1.0 => self,
            other => self.arithmetic(&op::MUL, other, f64::mul),
        }
    }
}

impl<T: Into<Term>> Div<T> for Term {
    type Output = Term;
    fn div(self, other: T) -> Term {
        self.arithmetic(&op::DIV, other.into(), f64::div)
    }
}

impl Neg for Term {
    type Output = Term;
    fn neg(self) -> Term {
        self * -1.0
    }
}

impl BitAnd for Term {
    type Output = Term;
    fn bitand(self, other: Term) -> Term {
        self.with(&op::LOGICAL_AND, other)
    }
}

impl BitOr for Term {
    type Output = Term;
    fn bitor(self, other: Term) -> Term {
        self.with(&op::LOGICAL_OR, other)
    }
}
