//! Questions about a tensor that read none of its elements. They stay answerable after its storage has shrunk.

use super::Tensor;
use crate::base::{DType, Device, Dims, Result, Site, fail};
use crate::layout::overlap::shares_bytes;
use crate::layout::{Layout, MemoryFormat, wrap_dim};
use crate::memory::{Lineage, Storage};

impl Tensor {
    /// False for [`undefined`](Self::undefined).
    pub fn is_defined(&self) -> bool {
        self.peek(|data| data.storage.is_valid())
    }

    /// Sizes, strides and offset at one moment.
    pub fn layout(&self) -> Layout {
        self.peek(|data| data.layout.clone())
    }

    /// The length of each dimension.
    #[inline]
    pub fn shape(&self) -> Dims {
        self.peek(|data| data.layout.sizes.clone())
    }

    /// Elements between neighbours in each dimension.
    pub fn strides(&self) -> Dims {
        self.peek(|data| data.layout.strides.clone())
    }

    /// The length of one dimension.
    pub fn size(&self, dim: i64) -> Result<i64> {
        self.axis(dim).map(|(size, _)| size)
    }

    /// The stride of one dimension.
    pub fn stride(&self, dim: i64) -> Result<i64> {
        self.axis(dim).map(|(_, stride)| stride)
    }

    #[inline]
    fn axis(&self, dim: i64) -> Result<(i64, i64)> {
        self.peek(|data| {
            data.check_defined()?;
            if data.ndim() == 0 {
                fail!(Index, "a 0-dim tensor has no dimension {dim}"; "`item()` reads its value");
            }
            Ok(data.layout.axis(wrap_dim(dim, data.ndim())?))
        })
    }

    /// Elements of the storage before the first.
    pub fn storage_offset(&self) -> i64 {
        self.peek(|data| data.layout.offset)
    }

    /// The number of dimensions.
    #[inline]
    pub fn ndim(&self) -> usize {
        self.peek(|data| data.ndim())
    }

    /// The number of elements.
    #[inline]
    pub fn numel(&self) -> i64 {
        self.peek(|data| data.numel())
    }

    /// The type of its elements.
    #[inline]
    pub fn dtype(&self) -> DType {
        self.peek(|data| data.dtype)
    }

    /// Where its elements live.
    #[inline]
    pub fn device(&self) -> Device {
        self.peek(|data| data.device())
    }

    /// Whether the elements follow each other in row-major order.
    pub fn is_contiguous(&self) -> bool {
        self.is_contiguous_in(MemoryFormat::Contiguous)
    }

    /// Whether the elements follow each other in the format's order.
    pub fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        self.peek(|data| data.layout.is_contiguous_in(format))
    }

    /// A borrow of its storage; the null storage if it is undefined.
    pub fn storage(&self) -> Storage {
        self.peek(|data| data.storage.borrow())
    }

    /// The address of its first element, or 0 if it has none or its storage is empty.
    pub fn data_ptr(&self) -> usize {
        let (storage, range) = self.peek(|data| (data.storage.borrow(), data.byte_range()));
        match storage.data_ptr() {
            start if start == 0 || range.is_empty() => 0,
            start => start.saturating_add(range.start),
        }
    }

    /// Whether its storage is page-locked host memory.
    pub fn is_pinned(&self) -> bool {
        self.storage().is_pinned()
    }

    /// Whether both handles name one tensor: Python's `is`.
    pub fn is_same(&self, other: &Tensor) -> bool {
        self.id() == other.id()
    }

    /// Whether both are on one storage, whichever bytes they touch.
    pub fn is_alias_of(&self, other: &Tensor) -> bool {
        self.storage().is_alias_of(&other.storage())
    }

    /// Whether both have one storage, offset, sizes and strides.
    pub fn is_set_to(&self, other: &Tensor) -> bool {
        self.is_alias_of(other) && self.layout() == other.layout()
    }

    /// Whether at least one byte belongs to both. Exact at every size.
    pub fn shares_memory(&self, other: &Tensor) -> Result<bool> {
        let (a, b) = (self.peek(Clone::clone), other.peek(Clone::clone));
        Ok(a.storage.is_alias_of(&b.storage)
            && shares_bytes((&a.layout, a.dtype.size()), (&b.layout, b.dtype.size()))?)
    }

    /// Whether two elements have one address. Exact at every size.
    pub fn has_internal_overlap(&self) -> Result<bool> {
        self.layout().has_internal_overlap()
    }

    /// Fails with `undefined` or `storage_bounds` unless its elements can be used now.
    pub fn check_usable(&self) -> Result<()> {
        self.snapshot()?.check_bounds()
    }

    /// Where it got its present layout.
    pub fn made_at(&self) -> Site {
        self.peek(|data| data.made)
    }

    /// The calls that led to it from a new tensor.
    pub fn lineage(&self) -> Lineage {
        let state = self.0.state.lock();
        state.lineage.ending_in(&state.data.layout)
    }
}
