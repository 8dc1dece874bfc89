//! Cutting a tensor into several views.

use super::view::{existing_dim, select};
use crate::base::{Device, Result, fail, interrupt};
use crate::memory::{Heap, ViewKind};
use crate::plan::reserved;
use crate::tensor::{Tensor, ViewOrigin};

const SPLIT: ViewKind = ViewKind { name: "split", backward: "SplitBackward0" };
const TENSOR_SPLIT: ViewKind = ViewKind { name: "tensor_split", backward: "SliceBackward0" };

/// `count` views. An expanded tensor can ask for more than memory holds, so that is checked first.
fn collect_views(count: i64, mut view: impl FnMut(i64) -> Result<Tensor>) -> Result<Vec<Tensor>> {
    const BYTES_PER_VIEW: usize = 512;
    Heap::of(Device::Cpu)?.check_room((count as usize).saturating_mul(BYTES_PER_VIEW))?;
    let mut views = reserved(count as usize)?;
    for at in 0..count {
        interrupt::check()?;
        views.push(view(at)?);
    }
    Ok(views)
}

impl Tensor {
    /// The wrapped dimension and its size.
    fn cut_along(&self, function: &str, dim: i64) -> Result<(usize, i64)> {
        let layout = self.snapshot()?.layout;
        existing_dim(function, dim, layout.ndim()).map(|dim| (dim, layout.sizes[dim]))
    }

    fn piece(&self, kind: &'static ViewKind, dim: usize, start: i64, stop: i64) -> Result<Tensor> {
        // `tensor_split` is plain slicing in PyTorch, so its pieces may be written to.
        let origin = if *kind == TENSOR_SPLIT { ViewOrigin::Ordinary } else { ViewOrigin::MultiOutput };
        self.view_with(kind, origin, |_, piece| {
            piece.slice(existing_dim(kind.name, dim as i64, piece.ndim())?, Some(start), Some(stop), 1)
        })
    }

    /// Pieces of `size` along a dimension; the last may be shorter.
    pub fn split(&self, size: i64, dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("split", dim)?;
        if size < 0 || (size == 0 && length > 0) {
            fail!(Argument, "a dimension of size {length} cannot be split into pieces of {size}");
        }
        let count = if length == 0 { 1 } else { (length - 1) / size + 1 };
        collect_views(count, |at| self.piece(&SPLIT, dim, at * size, (at * size).saturating_add(size)))
    }

    /// Pieces of the given sizes, which add up to the dimension's.
    pub fn split_with_sizes(&self, sizes: &[i64], dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("split", dim)?;
        if sizes.iter().any(|&size| size < 0) {
            fail!(Argument, "the sizes {sizes:?} include a negative one");
        }
        if sizes.iter().try_fold(0i64, |sum, &size| sum.checked_add(size)) != Some(length) {
            fail!(Shape, "the sizes {sizes:?} do not add up to {length}, the size of dimension {dim}");
        }
        let mut end = 0;
        collect_views(sizes.len() as i64, |at| {
            let start = end;
            end = start + sizes[at as usize];
            self.piece(&ViewKind { name: "split", backward: "SplitWithSizesBackward0" }, dim, start, end)
        })
    }

    /// At most `chunks` pieces of one size; the last may be shorter.
    pub fn chunk(&self, chunks: i64, dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("chunk", dim)?;
        if chunks <= 0 {
            fail!(Argument, "`chunk` needs a positive count, not {chunks}");
        }
        let size = (length as u64).div_ceil(chunks as u64) as i64;
        let count = if length == 0 { chunks } else { (length - 1) / size + 1 };
        collect_views(count, |at| {
            self.piece(
                &ViewKind { name: "chunk", backward: "SplitBackward0" },
                dim,
                at * size,
                (at * size).saturating_add(size),
            )
        })
    }

    /// Exactly `sections` pieces, whose sizes differ by at most 1.
    pub fn tensor_split(&self, sections: i64, dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("tensor_split", dim)?;
        if sections <= 0 {
            fail!(Argument, "`tensor_split` needs a positive count, not {sections}");
        }
        let start = |at: i64| at * (length / sections) + at.min(length % sections);
        collect_views(sections, |at| self.piece(&TENSOR_SPLIT, dim, start(at), start(at + 1)))
    }

    /// The slices before, between and after the given positions.
    pub fn tensor_split_at(&self, positions: &[i64], dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("tensor_split", dim)?;
        let bounds = [&[0], positions, &[length]].concat();
        collect_views(positions.len() as i64 + 1, |at| {
            self.piece(&TENSOR_SPLIT, dim, bounds[at as usize], bounds[at as usize + 1])
        })
    }

    /// Each position of a dimension, without that dimension.
    pub fn unbind(&self, dim: i64) -> Result<Vec<Tensor>> {
        let (dim, length) = self.cut_along("unbind", dim)?;
        collect_views(length, |at| self.unbound(dim as i64, at))
    }

    /// One of the views that [`unbind`](Self::unbind) returns, as iteration yields them.
    pub fn unbound(&self, dim: i64, index: i64) -> Result<Tensor> {
        self.view_with(
            &ViewKind { name: "unbind", backward: "UnbindBackward0" },
            ViewOrigin::MultiOutput,
            |_, view| select("unbind", view, dim, index),
        )
    }
}
