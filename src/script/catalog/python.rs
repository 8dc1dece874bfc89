//! How an entry reads in PyTorch, for `tensh export`. Most need nothing here: a function whose first parameter is
//! `input` or `storage` is that value's method, any other is `torch.name`, and operators are Python's.

use std::collections::HashSet;

use super::{Entry, Group};
use crate::base::{DType, Result};
use crate::script::bind::Args;
use crate::tensor::Tensor;

/// A question about a call that is about to run. One that fails counts as no: the call itself will fail too.
pub(super) type Condition = fn(&Args) -> Result<bool>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// By the general rule.
    #[default]
    Alike,
    /// Python code, in which `{0}` is the argument in that slot and `{*}` all of them. If the entry runs a closure,
    /// this is a context manager.
    Template(&'static str),
    /// A comment that gives this reason.
    Omitted(&'static str),
    /// Nothing, since it does no tensor work of its own.
    Silent,
}

impl Spelling {
    pub const LACKING: Spelling = Spelling::Omitted("PyTorch has no such call");
    pub const OF_THE_MACHINE: Spelling = Spelling::Omitted("the answer depends on the machine");
}

/// What PyTorch may be free to choose about a call, besides what [`Entry::open_if`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Quirk {
    /// It returns elements as plain numbers.
    GivesElements,
    /// It returns strides.
    GivesStrides,
    /// Its answer depends on where the elements lie.
    GivesLayout,
    GivesVersion,
    /// It means one kind of device, so the program cannot move to another.
    NamesDevice,
    /// It computes floats, although its group only places them.
    Rounds,
    /// It writes all of its first argument without reading any of it.
    Overwrites,
    /// PyTorch has the function, but not its `out`.
    LacksOut,
    /// PyTorch may finish the result in place, so that its version does not start at 0.
    Composite,
}

/// What an entry declares about PyTorch.
#[derive(Default)]
pub(super) struct Python {
    spelling: Option<Spelling>,
    exception: Option<(Condition, Spelling)>,
    open: Option<(Condition, &'static str)>,
    quirks: u16,
}

impl Group {
    /// Whether its calls change a tensor's description, if anything, and never its elements.
    pub fn only_describes(self) -> bool {
        matches!(self, Group::View | Group::Repoint | Group::Properties | Group::Autograd)
    }
}

impl Entry {
    /// Gives it a [`Spelling::Template`].
    pub(super) fn python(&mut self, template: impl super::Text) -> &mut Entry {
        self.spelled(Spelling::Template(template.keep()))
    }

    pub(super) fn spelled(&mut self, spelling: Spelling) -> &mut Entry {
        self.python.spelling = Some(spelling);
        self
    }

    /// Another spelling for the calls that meet a condition.
    pub(super) fn spelled_if(&mut self, condition: Condition, spelling: Spelling) -> &mut Entry {
        self.python.exception = Some((condition, spelling));
        self
    }

    /// PyTorch leaves the values of such calls open, for this reason.
    pub(super) fn open_if(&mut self, condition: Condition, reason: &'static str) -> &mut Entry {
        self.python.open = Some((condition, reason));
        self
    }

    pub(super) fn quirk(&mut self, quirk: Quirk) -> &mut Entry {
        self.python.quirks |= 1 << quirk as u8;
        self
    }

    pub fn has(&self, quirk: Quirk) -> bool {
        self.python.quirks & 1 << quirk as u8 != 0
    }

    /// The spelling of calls that meet no condition.
    pub fn spelling(&self) -> Spelling {
        self.python.spelling.unwrap_or(match self.group {
            Group::Allocators | Group::Explain => Spelling::LACKING,
            Group::Files => Spelling::Omitted("the program writes no file, and spells out what was loaded"),
            Group::Tests => Spelling::Silent,
            _ => Spelling::Alike,
        })
    }
}

impl Args<'_> {
    pub fn spelling(&self) -> Spelling {
        self.meets(self.entry.python.exception).unwrap_or(self.entry.spelling())
    }

    /// Why PyTorch leaves this call's values open, if it does.
    pub fn why_open(&self) -> Option<&'static str> {
        self.meets(self.entry.python.open)
    }

    fn meets<T>(&self, case: Option<(Condition, T)>) -> Option<T> {
        case.filter(|(condition, _)| condition(self).unwrap_or(false)).map(|(_, value)| value)
    }
}

pub(super) const DUPLICATES: &str = "PyTorch does not say which of duplicate indices wins";

/// Whether `pick` takes one element of `tensor` twice. It is shown the elements' positions.
pub(super) fn picks_twice(tensor: &Tensor, pick: impl FnOnce(&Tensor) -> Result<Tensor>) -> Result<bool> {
    let positions = Tensor::arange(0, tensor.numel(), 1, (DType::I64, tensor.device()))?;
    let picked = pick(&positions.view(&tensor.shape())?)?.to_vec::<i64>()?;
    Ok(picked.iter().collect::<HashSet<_>>().len() < picked.len())
}
