//! Python's subscripts, for reading and writing: a view for the basic parts, then an advanced index for the rest.

use std::ops::{Range, RangeFrom, RangeFull, RangeTo};

use smallvec::SmallVec;

use super::constant;
use super::put::{is_mask, too_many};
use crate::base::{DType, Device, Kind, MAX_DIMS, Result, fail};
use crate::layout::{Layout, wrap_index};
use crate::memory::ViewKind;
use crate::tensor::{Operand, Tensor};

/// One part of a subscript. Integers, ranges, bools and tensors convert to it.
#[derive(Clone)]
pub enum Index {
    /// One position; the dimension goes away.
    At(i64),
    /// `start:stop:step`
    Slice {
        /// The first position; the start by default.
        start: Option<i64>,
        /// The position after the last; the end by default.
        stop: Option<i64>,
        /// Positive.
        step: i64,
    },
    /// `None`: a new dimension of size 1.
    NewAxis,
    /// `...`: all the dimensions that the other parts leave.
    Ellipsis,
    /// A new dimension of size 1 or 0, in a copy.
    Bool(bool),
    /// Positions, or a mask.
    Tensor(Tensor),
}

impl From<i64> for Index {
    fn from(position: i64) -> Index {
        Index::At(position)
    }
}

impl From<&Tensor> for Index {
    fn from(tensor: &Tensor) -> Index {
        Index::Tensor(tensor.clone())
    }
}

impl From<Range<i64>> for Index {
    fn from(range: Range<i64>) -> Index {
        Index::Slice { start: Some(range.start), stop: Some(range.end), step: 1 }
    }
}

impl From<RangeFrom<i64>> for Index {
    fn from(range: RangeFrom<i64>) -> Index {
        Index::Slice { start: Some(range.start), stop: None, step: 1 }
    }
}

impl From<RangeTo<i64>> for Index {
    fn from(range: RangeTo<i64>) -> Index {
        Index::Slice { start: None, stop: Some(range.end), step: 1 }
    }
}

impl From<RangeFull> for Index {
    fn from(_: RangeFull) -> Index {
        Index::Slice { start: None, stop: None, step: 1 }
    }
}

impl Index {
    /// How many of the tensor's dimensions it stands for.
    #[inline]
    fn width(&self) -> usize {
        match self {
            Index::At(_) | Index::Slice { .. } => 1,
            Index::NewAxis | Index::Ellipsis | Index::Bool(_) => 0,
            Index::Tensor(tensor) => tensor.peek(|data| if is_mask(data.dtype) { data.ndim() } else { 1 }),
        }
    }

    #[inline]
    fn is_basic(&self) -> bool {
        !matches!(self, Index::Bool(_) | Index::Tensor(_))
    }

    /// A 0-dim tensor acts as the integer or bool that it holds.
    fn simplified(&self) -> Result<Index> {
        Ok(match self {
            Index::Tensor(tensor) if tensor.snapshot()?.ndim() == 0 && is_mask(tensor.dtype()) => {
                Index::Bool(tensor.item()?.to_bool())
            }
            Index::Tensor(tensor) if tensor.ndim() == 0 && tensor.dtype().kind() == Kind::Int => {
                Index::At(tensor.item()?.to_i64())
            }
            other => other.clone(),
        })
    }
}

/// Applies the basic parts to `view`, and tells `advanced` the dimension at which each other part then stands.
/// `width_at` gives [`Index::width`] of each part; for a tensor that takes a lock, and has to be found beforehand.
#[inline(always)]
fn apply_basic(
    view: &mut Layout,
    parts: &[Index],
    width_at: impl Fn(usize) -> usize,
    mut advanced: impl FnMut(usize, &Index),
) -> Result<()> {
    let Some(mut spare) = view.ndim().checked_sub((0..parts.len()).map(&width_at).sum()) else {
        return Err(too_many(view.sizes()));
    };
    let (mut dim, mut original_dim) = (0, 0);
    for (at, part) in parts.iter().enumerate() {
        let width = width_at(at);
        match *part {
            Index::At(position) => view.select(dim, wrap_index(position, view.sizes[dim], original_dim)?),
            Index::Slice { start, stop, step } => view.slice(dim, start, stop, step)?,
            Index::NewAxis | Index::Bool(_) => view.unsqueeze(dim),
            Index::Ellipsis | Index::Tensor(_) => {}
        }
        if !part.is_basic() {
            advanced(dim, part);
        }
        let skipped = if matches!(part, Index::Ellipsis) { std::mem::take(&mut spare) } else { 0 };
        original_dim += width + skipped;
        dim += match part {
            Index::At(_) => 0,
            Index::NewAxis | Index::Bool(_) => 1,
            _ => width + skipped,
        };
    }
    Ok(())
}

/// The kind of view that the last basic part makes, which names the node.
#[inline]
fn view_kind(parts: &[Index]) -> Option<&'static ViewKind> {
    parts.iter().rev().find_map(|part| match part {
        Index::At(_) => Some(&ViewKind { name: "[...]", backward: "SelectBackward0" }),
        Index::Slice { start: None | Some(0), stop: None, step: 1 } if parts.len() > 1 => None,
        Index::Slice { .. } => Some(&ViewKind { name: "[...]", backward: "SliceBackward0" }),
        Index::NewAxis | Index::Bool(_) => Some(&ViewKind { name: "[...]", backward: "UnsqueezeBackward0" }),
        Index::Ellipsis | Index::Tensor(_) => None,
    })
}

/// As in NumPy, a value may have extra leading dimensions of size 1.
fn without_leading_ones(value: &Tensor) -> Result<Tensor> {
    let shape = value.shape();
    let ones = shape.iter().take_while(|&&size| size == 1).count();
    if ones == 0 { Ok(value.clone()) } else { value.view(&shape[ones..]) }
}

impl Tensor {
    /// The view that the basic parts select. If they select nothing that is this tensor, unless it `must_alias`.
    #[inline(always)]
    fn basic_view(
        &self,
        parts: &[Index],
        width_at: impl Fn(usize) -> usize + Copy,
        must_alias: bool,
    ) -> Result<Tensor> {
        let alias = must_alias.then_some(&ViewKind { name: "[...]", backward: "AliasBackward0" });
        match view_kind(parts).or(alias) {
            Some(kind) => self.viewed(kind, |_, view| apply_basic(view, parts, width_at, |_, _| {})),
            None => {
                apply_basic(&mut self.snapshot()?.layout, parts, width_at, |_, _| {}).map(|()| self.clone())
            }
        }
    }

    /// The view that the basic parts select, and the advanced index that remains for it.
    #[inline(always)]
    fn subscript(&self, parts: &[Index], must_alias: bool) -> Result<(Tensor, Vec<Option<Tensor>>)> {
        if parts.len() > 4 * MAX_DIMS {
            fail!(Limit, "a subscript can have {} parts, not {}", 4 * MAX_DIMS, parts.len());
        } else if parts.iter().all(Index::is_basic) {
            return Ok((self.basic_subscript(parts, must_alias)?, Vec::new()));
        }
        self.advanced_subscript(parts, must_alias)
    }

    #[inline(never)]
    fn basic_subscript(&self, parts: &[Index], must_alias: bool) -> Result<Tensor> {
        let width_at = |at: usize| usize::from(matches!(parts[at], Index::At(_) | Index::Slice { .. }));
        self.basic_view(parts, width_at, must_alias)
    }

    #[inline(never)]
    fn advanced_subscript(&self, parts: &[Index], must_alias: bool) -> Result<(Tensor, Vec<Option<Tensor>>)> {
        let parts = &parts.iter().map(Index::simplified).collect::<Result<Vec<_>>>()?;
        let widths: SmallVec<[usize; 8]> = parts.iter().map(Index::width).collect();
        let (mut placed, mut indices, mut covered) = (Vec::new(), Vec::new(), 0);
        let place = |dim, part: &Index| placed.push((dim, part.clone()));
        apply_basic(&mut self.snapshot()?.layout, parts, |at| widths[at], place)?;
        for (dim, part) in placed {
            indices.extend((covered..dim).map(|_| None));
            covered = dim + part.width().max(1);
            indices.push(Some(match part {
                Index::Tensor(tensor) => tensor,
                _ => Tensor::zeros(&[matches!(part, Index::Bool(true)).into()], (DType::I64, Device::Cpu))?,
            }));
        }
        Ok((self.basic_view(parts, |at| widths[at], must_alias && indices.is_empty())?, indices))
    }

    /// `self[parts]`: a view, unless a part is a tensor with dimensions or a bool.
    pub fn get(&self, parts: &[Index]) -> Result<Tensor> {
        if let [Index::Tensor(index)] = parts
            && index.peek(|index| index.ndim() > 0 && index.storage.is_valid())
        {
            return self.index(&[Some(index)]);
        }
        let (view, indices) = self.subscript(parts, true)?;
        if indices.is_empty() {
            Ok(view)
        } else {
            view.index(&indices.iter().map(Option::as_ref).collect::<Vec<_>>())
        }
    }

    /// `self[parts] = value`
    pub fn set<'a>(&self, parts: &[Index], value: impl Into<Operand<'a>>) -> Result<()> {
        if let [Index::Bool(false)] = parts {
            return self.snapshot().map(drop);
        }
        let (view, indices) =
            self.subscript(if let [Index::Bool(true)] = parts { &[Index::NewAxis] } else { parts }, false)?;
        let value = match value.into() {
            Operand::Scalar(number) if indices.is_empty() => return view.fill_(number).map(drop),
            Operand::Tensor(tensor) if indices.is_empty() && tensor.ndim() == 0 && view.ndim() > 0 => {
                return view.fill_(tensor).map(drop);
            }
            Operand::Scalar(number) => Tensor::new(constant(number, &view.snapshot()?)?),
            Operand::Tensor(tensor) if tensor.shape() == view.shape() && indices.is_empty() => tensor.clone(),
            Operand::Tensor(tensor) => without_leading_ones(tensor)?,
        };
        if indices.is_empty() {
            return view.copy_(&value).map(drop);
        }
        view.index_put_(&indices.iter().map(Option::as_ref).collect::<Vec<_>>(), &value, false).map(drop)
    }
}
