//! A snapshot of the elements that a tensor addresses.

use std::ops::Range;

use crate::base::{DType, Device, Result, Site, fail};
use crate::layout::{Layout, MemoryFormat, check_sizes};
use crate::memory::{Heap, Storage};

/// A storage, a dtype and a layout. Operations take one snapshot of each tensor, so that another thread
/// which re-points the tensor cannot change what was checked.
pub(crate) struct Strided {
    /// A borrow: tensors count as owners by being on its roster.
    pub storage: Storage,
    pub dtype: DType,
    pub layout: Layout,
    /// Where the tensor got this layout.
    pub made: Site,
}

impl Clone for Strided {
    #[inline(always)]
    fn clone(&self) -> Strided {
        self.clone_with(|clone| clone)
    }
}

impl Strided {
    /// Hands a clone to `keep`, which can copy it straight to its place. See Note [In place].
    #[inline(always)]
    pub fn clone_with<R>(&self, keep: impl FnOnce(Strided) -> R) -> R {
        #[cold]
        fn spilled(data: &Strided) -> Strided {
            data.with(data.layout.clone())
        }
        if !self.layout.is_inline() {
            return keep(spilled(self));
        }
        std::mem::forget(self.storage.clone());
        // SAFETY: the storage has been counted once more, and nothing else is owned.
        keep(unsafe { std::ptr::read(self) })
    }

    /// New zeros. They cost no fill if they are overwritten before they are read, so outputs start as these.
    #[inline(always)]
    pub fn zeros(layout: Layout, dtype: DType, device: Device) -> Result<Strided> {
        Strided::allocate(layout, dtype, Heap::of(device)?, false)
    }

    /// The same, from a layout that has only just been written. See Note [In place].
    #[inline(always)]
    pub fn zeros_as(layout: &Layout, dtype: DType, device: Device) -> Result<Strided> {
        let storage = Strided::storage_for(layout, dtype, Heap::of(device)?, false)?;
        Ok(Strided { storage, dtype, layout: layout.clone(), made: Site::current() })
    }

    /// New contiguous zeros.
    #[inline(always)]
    pub fn zeros_of(sizes: &[i64], dtype: DType, device: Device) -> Result<Strided> {
        check_sizes(sizes)?;
        let mut layout = Layout::default();
        layout.set_row_major(sizes);
        Strided::zeros_as(&layout, dtype, device)
    }

    /// A new storage that just holds `layout`. If `blank`, its zeros count as never written.
    #[inline(always)]
    pub fn allocate(layout: Layout, dtype: DType, heap: &'static Heap, blank: bool) -> Result<Strided> {
        let storage = Strided::storage_for(&layout, dtype, heap, blank)?;
        Ok(Strided { storage, dtype, layout, made: Site::current() })
    }

    /// Kept apart from [`allocate`](Self::allocate), so that the layout stays where it is.
    #[inline(never)]
    fn storage_for(layout: &Layout, dtype: DType, heap: &'static Heap, blank: bool) -> Result<Storage> {
        Storage::for_tensor(heap, Strided::bytes_needed(layout, dtype)?, blank, true)
    }

    /// The size of the smallest storage that holds `layout`.
    #[inline(always)]
    pub fn bytes_needed(layout: &Layout, dtype: DType) -> Result<usize> {
        let needed = layout.byte_range(dtype.size()).end;
        if needed > isize::MAX as usize {
            fail!(
                Limit,
                "shape {:?} with strides {:?} of {dtype} needs more bytes than 64 bits can count",
                layout.sizes(),
                layout.strides()
            );
        }
        Ok(needed)
    }

    /// Other elements of the same storage.
    #[inline(always)]
    pub fn with(&self, layout: Layout) -> Strided {
        Strided { storage: self.storage.borrow(), dtype: self.dtype, layout, made: self.made }
    }

    #[inline]
    pub fn sizes(&self) -> &[i64] {
        &self.layout.sizes
    }

    #[inline]
    pub fn ndim(&self) -> usize {
        self.layout.ndim()
    }

    #[inline]
    pub fn numel(&self) -> i64 {
        self.layout.numel()
    }

    #[inline]
    pub fn device(&self) -> Device {
        self.storage.device()
    }

    #[inline]
    pub fn byte_range(&self) -> Range<usize> {
        self.layout.byte_range(self.dtype.size())
    }

    pub fn check_bounds(&self) -> Result<()> {
        self.storage.lock().check_bounds(&self.byte_range(), self.made)
    }

    /// A copy in a new storage.
    #[inline(always)]
    pub fn copied(&self, layout: Layout, dtype: DType, device: Device) -> Result<Strided> {
        let copy = Strided::zeros(layout, dtype, device)?;
        copy.copy_from(self, false)?;
        Ok(copy)
    }

    /// A copy in the given format.
    #[inline]
    pub fn duplicate(&self, format: MemoryFormat) -> Result<Strided> {
        self.copied(self.layout.for_copy(format)?, self.dtype, self.device())
    }

    /// Itself if it has this dtype and device, else a copy.
    #[inline(always)]
    pub fn converted(self, dtype: DType, device: Device) -> Result<Strided> {
        #[inline(never)]
        fn copy(data: &Strided, dtype: DType, device: Device) -> Result<Strided> {
            data.copied(data.layout.preserved(), dtype, device)
        }
        if self.dtype == dtype && self.device() == device { Ok(self) } else { copy(&self, dtype, device) }
    }

    /// Itself if it has this dtype, else a copy.
    pub fn cast(self, dtype: DType) -> Result<Strided> {
        let device = self.device();
        self.converted(dtype, device)
    }

    /// Itself if it is contiguous, else a copy.
    pub fn contiguous(self) -> Result<Strided> {
        if self.layout.is_contiguous() { Ok(self) } else { self.duplicate(MemoryFormat::Contiguous) }
    }

    /// The same elements under `sizes`, which have an equal count: a view if there is one, else a copy.
    pub fn reshaped(self, sizes: &[i64]) -> Result<Strided> {
        Ok(match self.layout.reshaped(sizes) {
            Ok(layout) => Strided { layout, ..self },
            Err(_) => {
                Strided { layout: Layout::contiguous(sizes), ..self.duplicate(MemoryFormat::Contiguous)? }
            }
        })
    }

    pub fn expanded(&self, sizes: &[i64]) -> Result<Strided> {
        self.layout.expanded(sizes).map(|layout| self.with(layout))
    }

    /// With size 1 in the dimensions that only repeat.
    pub fn unexpanded(&self) -> Strided {
        let axes =
            self.layout.axes().map(|(size, stride)| (if stride == 0 { size.min(1) } else { size }, stride));
        self.with(Layout::from_axes(axes, self.layout.offset))
    }
}
