//! Each view as a function from layout to layout. Dimensions given as `usize` are already wrapped.

use super::{DimSet, Layout, wrap_dim};
use crate::base::{Result, fail};

impl Layout {
    #[inline]
    fn advance(&mut self, dim: usize, steps: i64) {
        self.offset = self.offset.saturating_add(steps.saturating_mul(self.strides[dim]));
    }

    /// Position `index`, which is in range, of one dimension.
    #[inline]
    pub(crate) fn select(&mut self, dim: usize, index: i64) {
        self.advance(dim, index);
        self.sizes.remove(dim);
        self.strides.remove(dim);
    }

    /// Python's `start:stop:step` in one dimension.
    #[inline]
    pub(crate) fn slice(
        &mut self,
        dim: usize,
        start: Option<i64>,
        stop: Option<i64>,
        step: i64,
    ) -> Result<()> {
        if step <= 0 {
            fail!(Argument, "a slice's step must be positive, not {step}"; "`flip` makes a reversed copy");
        }
        let size = self.sizes[dim];
        let clamp = |bound: i64| if bound < 0 { (bound + size).max(0) } else { bound.min(size) };
        let start = start.map_or(0, clamp);
        let span = stop.map_or(size, clamp).max(start) - start;
        self.advance(dim, start);
        self.sizes[dim] = if step == 1 { span } else { (span as u64).div_ceil(step as u64) as i64 };
        self.strides[dim] = self.strides[dim].saturating_mul(step);
        Ok(())
    }

    /// `length` positions from `start`, both in range.
    #[inline(always)]
    pub(crate) fn narrow(&mut self, dim: usize, start: i64, length: i64) {
        self.advance(dim, start);
        self.sizes[dim] = length;
    }

    pub(crate) fn narrowed(&self, dim: usize, start: i64, length: i64) -> Layout {
        let mut result = self.clone();
        result.narrow(dim, start, length);
        result
    }

    #[inline]
    pub(crate) fn unsqueeze(&mut self, dim: usize) {
        let stride = if dim < self.ndim() { self.sizes[dim].saturating_mul(self.strides[dim]) } else { 1 };
        self.sizes.insert(dim, 1);
        self.strides.insert(dim, stride);
    }

    /// Only the dimensions that `keep` accepts, at position 0 of the others.
    #[inline]
    pub(crate) fn retaining(&self, keep: impl Fn(usize) -> bool) -> Layout {
        let mut result = Layout { offset: self.offset, ..Layout::default() };
        for (dim, axis) in self.axes().enumerate() {
            if keep(dim) {
                result.push(axis);
            }
        }
        result
    }

    /// Without those of `dims` whose size is 1.
    pub(crate) fn squeezed(&self, dims: DimSet) -> Layout {
        self.retaining(|dim| self.sizes[dim] != 1 || !dims.contains(dim))
    }

    /// With one dimension of size 1 in place of none.
    #[inline]
    pub(crate) fn at_least_1d(&self) -> Layout {
        if self.ndim() == 0 { Layout::from_axes([(1, 1)], self.offset) } else { self.clone() }
    }

    #[inline(always)]
    pub(crate) fn transpose(&mut self, a: i64, b: i64) -> Result<()> {
        let (a, b) = (wrap_dim(a, self.ndim())?, wrap_dim(b, self.ndim())?);
        if a != b {
            self.sizes.swap(a, b);
            self.strides.swap(a, b);
        }
        Ok(())
    }

    /// Makes `view`, a copy of this, the same with its dimensions in another order.
    #[inline]
    pub(crate) fn permute(&self, view: &mut Layout, dims: &[i64]) -> Result<()> {
        if dims.len() != self.ndim() {
            fail!(Shape, "{dims:?} is not an order of the {} dimensions of shape {:?}", self.ndim(), self.sizes();
                "name each dimension once");
        }
        DimSet::of(dims, self.ndim())?;
        for ((size, stride), &dim) in view.sizes.iter_mut().zip(&mut *view.strides).zip(dims) {
            (*size, *stride) = self.axis(if dim < 0 { dim + dims.len() as i64 } else { dim } as usize);
        }
        Ok(())
    }

    /// Repeated to `sizes` by zero strides. -1 keeps a size.
    pub(crate) fn expanded(&self, sizes: &[i64]) -> Result<Layout> {
        let mut result = Layout { offset: self.offset, ..Layout::default() };
        self.expand(&mut result, sizes).map(|()| result)
    }

    /// Gives `view` the sizes and strides of [`expanded`](Self::expanded).
    #[inline]
    pub(crate) fn expand(&self, view: &mut Layout, sizes: &[i64]) -> Result<()> {
        let refuse = || -> Result<()> {
            fail!(Shape, "shape {:?} cannot expand to {sizes:?}", self.sizes();
                "only dimensions of size 1 can grow, and new ones go in front; -1 keeps an existing size")
        };
        let Some(added) = sizes.len().checked_sub(self.ndim()) else { return refuse() };
        view.set(sizes, sizes);
        let mut inner = (0i64, 0);
        for (dim, (wanted, step)) in view.sizes.iter_mut().zip(&mut *view.strides).enumerate().rev() {
            let (size, stride) = match dim.checked_sub(added) {
                Some(own) => self.axis(own),
                None => (1, inner.0.saturating_mul(inner.1)),
            };
            inner = match *wanted {
                -1 if dim >= added => (size, stride),
                wanted if wanted == size => (size, stride),
                wanted if wanted >= 0 && size == 1 => (wanted, 0),
                _ => return refuse(),
            };
            (*wanted, *step) = inner;
        }
        Ok(())
    }

    pub(crate) fn diagonal(&self, offset: i64, dim1: i64, dim2: i64) -> Result<Layout> {
        let (rows, columns) = (wrap_dim(dim1, self.ndim())?, wrap_dim(dim2, self.ndim())?);
        if rows == columns {
            fail!(Argument, "a diagonal needs two different dimensions, but {dim1} and {dim2} are the same");
        }
        let (shifted, other) = if offset >= 0 { (columns, rows) } else { (rows, columns) };
        let shift = offset.saturating_abs();
        let length = (self.sizes[shifted] - shift).min(self.sizes[other]).max(0);
        let start = if length > 0 { self.narrowed(shifted, shift, length) } else { self.clone() };
        let mut result = start.retaining(|dim| dim != rows && dim != columns);
        result.push((length, self.strides[rows].saturating_add(self.strides[columns])));
        Ok(result)
    }

    /// Windows of `size` every `step` along one dimension, as a new last dimension.
    pub(crate) fn unfolded(&self, dim: i64, size: i64, step: i64) -> Result<Layout> {
        let dim = wrap_dim(dim, self.ndim())?;
        let (length, stride) = self.at_least_1d().axis(dim);
        if step <= 0 || size < 0 {
            fail!(Argument, "`unfold` needs a size of 0 or more and a positive step, not {size} and {step}");
        }
        if size > length {
            fail!(Shape, "a window of {size} does not fit in dimension {dim} of shape {:?}", self.sizes());
        }
        let mut result = self.clone();
        if self.ndim() > 0 {
            result.sizes[dim] = ((length - size) / step).saturating_add(1);
            result.strides[dim] = stride.saturating_mul(step);
        }
        result.push((size, stride));
        Ok(result)
    }
}
