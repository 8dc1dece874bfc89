//! Geometry: sizes, strides and offsets, with no memory behind them.
//!
//! Note [Layout arithmetic]. Sizes, strides and offsets are never negative, and the product of the nonzero sizes
//! fits in an `i64`. Strides and offsets that address nothing may be huge, so arithmetic on them saturates,
//! and a saturated reach simply fails the bounds check.

pub(crate) mod coverage;
mod dims;
mod format;
pub(crate) mod overlap;
mod reshape;
mod view;

use std::ops::Range;

pub(crate) use dims::{DimSet, broadcast_shapes, check_sizes, expands_to, unravel, wrap_dim, wrap_index};
pub use format::MemoryFormat;
pub(crate) use reshape::infer_sizes;

use crate::base::{Dims, Result, fail};

/// Where a tensor's elements lie in its storage, counted in elements.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Layout {
    pub(crate) sizes: Dims,
    pub(crate) strides: Dims,
    pub(crate) offset: i64,
}

impl Clone for Layout {
    #[inline(always)]
    fn clone(&self) -> Layout {
        #[cold]
        fn spilled(layout: &Layout) -> Layout {
            Layout { sizes: layout.sizes.clone(), strides: layout.strides.clone(), offset: layout.offset }
        }
        // SAFETY: it owns no memory. Copied field by field, it would stall the move that usually follows.
        if self.is_inline() { unsafe { std::ptr::read(self) } } else { spilled(self) }
    }
}

impl Layout {
    /// Whether it owns no memory, so that a copy of its bytes is a clone.
    #[inline(always)]
    pub(crate) fn is_inline(&self) -> bool {
        self.sizes.padded().is_some() && self.strides.padded().is_some()
    }

    /// Checks a layout that a user has spelled out.
    pub fn new(sizes: &[i64], strides: &[i64], offset: i64) -> Result<Layout> {
        if sizes.len() != strides.len() {
            fail!(Argument, "sizes {sizes:?} and strides {strides:?} differ in length"; "give one stride for each size");
        }
        check_sizes(sizes)?;
        if strides.iter().any(|&stride| stride < 0) {
            fail!(Argument, "strides {strides:?} include a negative one"; "`flip` makes a reversed copy");
        }
        if offset < 0 {
            fail!(Argument, "the storage offset {offset} is negative");
        }
        Ok(Layout { sizes: sizes.into(), strides: strides.into(), offset })
    }

    /// Row-major, for sizes that have passed [`check_sizes`].
    #[inline(always)]
    pub(crate) fn contiguous(sizes: &[i64]) -> Layout {
        let mut layout = Layout::default();
        layout.set_row_major(sizes);
        layout
    }

    /// Takes these sizes with row-major strides, and keeps its offset. See Note [In place].
    #[inline(always)]
    pub(crate) fn set_row_major(&mut self, sizes: &[i64]) {
        match *sizes {
            [] => self.set(&[], &[]),
            [count] => self.set(&[count], &[1]),
            [rows, columns] => self.set(&[rows, columns], &[columns.max(1), 1]),
            _ => self.set_many_row_major(sizes),
        }
    }

    #[inline(always)]
    fn set(&mut self, sizes: &[i64], strides: &[i64]) {
        self.sizes.set(sizes);
        self.strides.set(strides);
    }

    #[inline(never)]
    fn set_many_row_major(&mut self, sizes: &[i64]) {
        self.set(sizes, sizes);
        let mut stride = 1i64;
        for slot in self.strides.iter_mut().rev() {
            stride = stride.wrapping_mul(std::mem::replace(slot, stride).max(1));
        }
    }

    /// Without gaps, with the dimensions nested in `order`, innermost first.
    #[inline]
    pub(crate) fn packed(sizes: &[i64], order: impl Iterator<Item = usize>) -> Layout {
        let sizes = Dims::from(sizes);
        let mut strides = sizes.clone();
        let mut stride = 1i64;
        for dim in order {
            strides[dim] = stride;
            stride = stride.saturating_mul(sizes[dim].max(1));
        }
        Layout { sizes, strides, offset: 0 }
    }

    /// The length of each dimension.
    #[inline]
    pub fn sizes(&self) -> &[i64] {
        &self.sizes
    }

    /// Elements between neighbours in each dimension.
    #[inline]
    pub fn strides(&self) -> &[i64] {
        &self.strides
    }

    /// Elements before the first.
    #[inline]
    pub fn offset(&self) -> i64 {
        self.offset
    }

    /// The number of dimensions.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.sizes.len()
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> i64 {
        match (self.ndim(), self.sizes.padded()) {
            (1, Some(sizes)) => sizes[0],
            (2, Some(sizes)) => sizes[0] * sizes[1],
            _ => self.sizes.iter().product(),
        }
    }

    /// Size and stride of each dimension.
    #[inline]
    pub(crate) fn axes(
        &self,
    ) -> impl DoubleEndedIterator<Item = (i64, i64)> + ExactSizeIterator + Clone + '_ {
        self.sizes.iter().copied().zip(self.strides.iter().copied())
    }

    #[inline]
    pub(crate) fn from_axes(axes: impl IntoIterator<Item = (i64, i64)>, offset: i64) -> Layout {
        let mut layout = Layout { offset, ..Layout::default() };
        axes.into_iter().for_each(|axis| layout.push(axis));
        layout
    }

    #[inline]
    pub(crate) fn push(&mut self, (size, stride): (i64, i64)) {
        self.sizes.push(size);
        self.strides.push(stride);
    }

    /// The stride in dimension `dim` of `ndim`, when broadcast to that many.
    #[inline(always)]
    pub(crate) fn broadcast_stride(&self, dim: usize, ndim: usize) -> i64 {
        let own = (dim + self.ndim()).wrapping_sub(ndim);
        if self.sizes.get(own).is_none_or(|&size| size == 1) { 0 } else { self.strides[own] }
    }

    /// From the first byte of the first element to just past the last; empty if there are none.
    #[inline(always)]
    pub fn byte_range(&self, itemsize: usize) -> Range<usize> {
        self.extent(itemsize).0
    }

    /// The [`byte_range`](Self::byte_range), and whether the elements are one row-major run that fills it.
    #[inline(always)]
    pub(crate) fn extent(&self, itemsize: usize) -> (Range<usize>, bool) {
        let run = self.run_length();
        let span = run.map_or_else(|| self.span(), |count| count as usize);
        if span == 0 { (0..0, true) } else { (self.bytes_of(span, itemsize), run.is_some()) }
    }

    /// The bytes of `span` neighbours from the first element on.
    #[inline(always)]
    pub(crate) fn bytes_of(&self, span: usize, itemsize: usize) -> Range<usize> {
        let start = self.offset as usize;
        if (start | span) <= usize::MAX >> 8 && itemsize <= 8 {
            return start * itemsize..(start + span) * itemsize;
        }
        std::hint::cold_path();
        start.saturating_mul(itemsize)..start.saturating_add(span).saturating_mul(itemsize)
    }

    /// Elements from the first to just past the last.
    fn span(&self) -> usize {
        let reach = |span: usize, (size, stride)| {
            Some(span.saturating_add((size as usize).checked_sub(1)?.saturating_mul(stride as usize)))
        };
        self.axes().try_fold(1, reach).unwrap_or(0)
    }

    /// Whether the elements follow each other in row-major order.
    #[inline(always)]
    pub fn is_contiguous(&self) -> bool {
        self.run_length().is_some() || self.sizes.contains(&0)
    }

    /// The number of elements, if the strides are those of a row-major run.
    #[inline(always)]
    pub(crate) fn run_length(&self) -> Option<i64> {
        #[inline(always)]
        fn extend(run: i64, (size, stride): (i64, i64)) -> Option<i64> {
            (stride == run || size == 1).then(|| run * size)
        }
        #[inline(never)]
        fn of_many(layout: &Layout) -> Option<i64> {
            layout.axes().rev().try_fold(1, extend)
        }
        match (self.ndim(), self.sizes.padded(), self.strides.padded()) {
            (2, Some(sizes), Some(strides)) => {
                extend(extend(1, (sizes[1], strides[1]))?, (sizes[0], strides[0]))
            }
            (1, Some(sizes), Some(strides)) => extend(1, (sizes[0], strides[0])),
            (0, ..) => Some(1),
            _ => of_many(self),
        }
    }

    /// Whether both have the same sizes and strides.
    #[inline(always)]
    pub(crate) fn is_shaped_as(&self, other: &Layout) -> bool {
        self.sizes == other.sizes && self.strides == other.strides
    }

    #[inline]
    fn is_packed(&self, innermost_first: impl Iterator<Item = (i64, i64)>) -> bool {
        let mut expected = 1;
        innermost_first.filter(|&(size, _)| size != 1).all(|(size, stride)| {
            let fits = stride == expected;
            expected *= size;
            fits
        })
    }

    /// Whether some order of the dimensions is contiguous: no gaps and no overlap.
    #[inline]
    pub fn is_dense(&self) -> bool {
        self.run_length().is_some() || self.is_dense_in_another_order()
    }

    fn is_dense_in_another_order(&self) -> bool {
        self.sizes.contains(&0)
            || self.is_packed(self.dims_by_stride().iter().map(|&dim| self.axis(dim as usize)))
    }

    #[inline]
    pub(crate) fn axis(&self, dim: usize) -> (i64, i64) {
        (self.sizes[dim], self.strides[dim])
    }

    /// The dimensions longer than 1, smallest stride first.
    pub(crate) fn dims_by_stride(&self) -> Dims {
        let mut dims: Dims =
            (0..self.ndim() as i64).rev().filter(|&dim| self.sizes[dim as usize] > 1).collect();
        dims.sort_by_key(|&dim| self.strides[dim as usize]);
        dims
    }

    /// Visits the offset of each element in row-major order.
    pub(crate) fn for_each_offset(&self, mut visit: impl FnMut(i64)) {
        fn walk(sizes: &[i64], strides: &[i64], at: i64, visit: &mut impl FnMut(i64)) {
            match (sizes, strides) {
                (&[size], &[stride]) => (0..size).for_each(|i| visit(at + i * stride)),
                ([size, sizes @ ..], [stride, strides @ ..]) => {
                    (0..*size).for_each(|i| walk(sizes, strides, at + i * stride, visit));
                }
                _ => visit(at),
            }
        }
        if self.numel() > 0 {
            walk(&self.sizes, &self.strides, self.offset, &mut visit);
        }
    }

    /// The elements reached, as runs of one length: that length, and a layout of the runs' starts.
    /// Runs repeat or meet only if [`footprint`](Self::footprint) still overlaps.
    pub(crate) fn runs(&self) -> (i64, Layout) {
        let mut starts = self.footprint();
        if starts.strides.last() == Some(&1) {
            starts.strides.pop();
            return (starts.sizes.pop().unwrap_or(1), starts);
        }
        (1, starts)
    }
}
