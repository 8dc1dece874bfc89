//! What a storage's lock protects, and the checks that come before any use of its bytes.

use std::ops::Range;

use super::history::History;
use super::weak_list::WeakList;
use super::{Change, DataPtr, Heap, Watch};
use crate::backend::{self, Place};
use crate::base::{Code, DType, Device, Error, Result, Site, fail, fill_in};
use crate::layout::Layout;

pub(crate) struct Contents {
    pub(super) pointer: DataPtr,
    /// At most the pointer's size.
    pub(super) nbytes: usize,
    pub(super) history: Option<Box<History>>,
    pub(super) watches: WeakList<Watch>,
    /// Slices lent to outside code: a count of shared ones, or -1 for a mutable one.
    pub(super) loans: isize,
}

impl Contents {
    /// See Note [In place].
    ///
    /// # Safety
    ///
    /// `place` is valid for writes, and `fill_pointer` writes a pointer of `nbytes`.
    #[inline(always)]
    pub(super) unsafe fn fill(place: *mut Contents, nbytes: usize, fill_pointer: impl FnOnce(*mut DataPtr)) {
        // SAFETY: the caller's promise.
        unsafe {
            fill_in!(place => Contents {
                pointer => fill_pointer(pointer),
                nbytes: nbytes,
                history: None,
                watches: WeakList::new(),
                loans: 0,
            })
        }
    }

    pub(super) fn nbytes(&self) -> usize {
        self.nbytes
    }

    pub(super) fn record(&mut self, change: Change) {
        let site = Site::current();
        if site.is_known() {
            self.history.get_or_insert_default().record(site, change);
        }
    }

    #[inline(always)]
    pub(super) fn check_loans(&self, writing: bool) -> Result<()> {
        if self.loans != 0 && (self.loans < 0 || writing) {
            fail!(Overlap, "this storage is borrowed by outside code"; "use it again once that borrow has ended");
        }
        Ok(())
    }

    /// Fails unless `range` is in bounds. `made` is where the tensor that needs it was made.
    #[inline(always)]
    pub fn check_bounds(&self, range: &Range<usize>, made: Site) -> Result<()> {
        if range.end <= self.nbytes { Ok(()) } else { Err(self.bounds_error(range.end, made)) }
    }

    #[cold]
    fn bounds_error(&self, needed: usize, made: Site) -> Error {
        let present = if self.nbytes == 0 { "is empty".into() } else { format!("has only {}", self.nbytes) };
        let message = format!("this tensor needs {needed} bytes of its storage, which {present}");
        let mut error =
            Error::new(Code::StorageBounds, message).strict().with_label(made, "the tensor was made here");
        let mut hint = format!("`storage().resize_({needed})` makes room for it");
        if let Some(shrink) = self.history.as_ref().and_then(|history| history.shrink_below(needed)) {
            let what = match shrink.change {
                Change::Replace { to: 0, .. } => "this took its storage's memory away".into(),
                Change::Replace { from, to } => format!("this replaced its storage's {from} bytes with {to}"),
                Change::Resize { from, to } => format!("this shrank its storage from {from} to {to} bytes"),
                Change::Write(_) => String::new(),
            };
            error = error.with_label(shrink.site, what);
            hint = format!(
                "it works again after `storage().resize_({needed})`, but the bytes that were cut off come back as zero"
            );
        }
        error
            .with_label(Site::current(), format!("used here, with {} of {needed} bytes present", self.nbytes))
            .with_hint(hint)
    }

    /// Makes `range` safe to use, and returns its address. Unless `overwriting` all of it, it is initialised:
    /// see Note [Lazy zeros].
    #[inline]
    pub fn prepare(
        &mut self,
        range: Range<usize>,
        dtype: DType,
        made: Site,
        writing: bool,
        overwriting: bool,
    ) -> Result<usize> {
        self.prepare_for(None, range, dtype, made, writing, overwriting)
    }

    /// As [`prepare`](Self::prepare). With a `queue`, only a copy that is queued on that device will use the bytes.
    #[inline(always)]
    pub fn prepare_for(
        &mut self,
        queue: Option<u8>,
        range: Range<usize>,
        dtype: DType,
        made: Site,
        writing: bool,
        overwriting: bool,
    ) -> Result<usize> {
        self.check_bounds(&range, made)?;
        self.check_loans(writing)?;
        self.pointer.wait_for_others(queue)?;
        if self.pointer.address() & (dtype.size() - 1) != 0 {
            fail!(Argument, "this storage's memory is not aligned for {dtype}");
        }
        let address = self.pointer.address() + range.start;
        if !overwriting {
            self.pointer.fill_for_reading(range, dtype)?;
        }
        Ok(address)
    }

    /// Notes that every byte of `range` has been written.
    ///
    /// # Safety
    ///
    /// They have been, or will be before anything reads them.
    #[inline(always)]
    pub unsafe fn mark_written(&mut self, range: Range<usize>) {
        self.pointer.mark_written(range);
    }

    /// Notes a write to the elements of a layout.
    pub fn mark_elements_written(&mut self, layout: &Layout, itemsize: usize) {
        self.pointer.mark_elements_written(layout, itemsize);
    }

    /// Notes that some bytes of `range` may have been written.
    pub fn mark_partly_written(&mut self, range: Range<usize>) {
        self.pointer.mark_partly_written(range);
    }

    pub fn is_pinned(&self) -> bool {
        self.pointer.heap().is_some_and(Heap::is_pinned)
    }

    /// Notes that a queued copy on `device` uses these host bytes.
    pub fn set_in_flight(&mut self, device: u8) {
        self.pointer.set_in_flight(device);
    }

    /// Shows `range` to `read`, through a host copy if it is on a device.
    #[inline]
    pub fn read_bytes<R>(
        &mut self,
        range: Range<usize>,
        dtype: DType,
        made: Site,
        read: impl FnOnce(&[u8]) -> R,
    ) -> Result<R> {
        if range.is_empty() {
            return Ok(read(&[]));
        }
        let (len, device) = (range.len(), self.pointer.device());
        let mut address = self.prepare(range, dtype, made, false, false)?;
        let staging;
        if device.is_cuda() {
            staging = DataPtr::zeroed(Heap::of(Device::Cpu)?, len, false)?;
            // SAFETY: both runs hold `len` bytes; ours is locked and the other is new.
            unsafe { backend::copy(staging.place(0), Place { device, address }, len, false) }?;
            address = staging.address();
        }
        // SAFETY: the bytes are initialised host memory, which nothing can change while we hold the lock.
        Ok(read(unsafe { std::slice::from_raw_parts(address as *const u8, len) }))
    }
}
