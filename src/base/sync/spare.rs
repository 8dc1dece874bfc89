//! Small blocks of memory that were freed a moment ago. Every call makes and frees a few, and taking one back from
//! here costs a fifth of what the fastest allocator does. They are kept only while one thread is alone.

use std::alloc::Layout;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use super::solo::alone;

/// What every block is aligned to.
pub(crate) const ALIGN: usize = 8;
/// Sizes are rounded up to a multiple of this.
const GRAIN: usize = 32;
const SIZES: usize = 32;
/// Blocks of one size. A sanitizer has to see every one freed.
const KEPT: usize = if cfg!(fuzzing) { 0 } else { 7 };

struct Shelf {
    len: AtomicUsize,
    blocks: [AtomicPtr<u8>; KEPT],
}

static SHELVES: [Shelf; SIZES] = [const {
    Shelf { len: AtomicUsize::new(0), blocks: [const { AtomicPtr::new(std::ptr::null_mut()) }; KEPT] }
}; SIZES];

/// The shelf for a size, if there is one, and what its blocks are to the allocator.
///
/// # Safety
///
/// The size is neither 0 nor above `isize::MAX / 2`.
#[inline(always)]
unsafe fn place_of(size: usize) -> (Option<&'static Shelf>, Layout) {
    let at = (size - 1) / GRAIN;
    // SAFETY: the caller's promise.
    (SHELVES.get(at), unsafe { Layout::from_size_align_unchecked((at + 1) * GRAIN, ALIGN) })
}

/// At least `size` uninitialised bytes, or null.
///
/// # Safety
///
/// The size is neither 0 nor above `isize::MAX / 2`.
#[inline(always)]
pub(crate) unsafe fn allocate(size: usize) -> *mut u8 {
    // SAFETY: the caller's promise.
    let (shelf, layout) = unsafe { place_of(size) };
    let take = |shelf: &Shelf| {
        let last = shelf.len.load(Relaxed).wrapping_sub(1);
        let block = shelf.blocks.get(last)?.load(Relaxed);
        shelf.len.store(last, Relaxed);
        Some(block)
    };
    // SAFETY: the size is not 0.
    shelf.and_then(|shelf| alone(|| take(shelf))?).unwrap_or_else(|| unsafe { std::alloc::alloc(layout) })
}

/// # Safety
///
/// The block came from [`allocate`] with this size, and is not used again.
#[inline(always)]
pub(crate) unsafe fn free(block: *mut u8, size: usize) {
    // SAFETY: the caller's promise.
    let (shelf, layout) = unsafe { place_of(size) };
    let keep = |shelf: &Shelf| {
        let len = shelf.len.load(Relaxed);
        shelf.blocks.get(len)?.store(block, Relaxed);
        shelf.len.store(len + 1, Relaxed);
        Some(())
    };
    if shelf.and_then(|shelf| alone(|| keep(shelf))?).is_none() {
        // SAFETY: the caller's promise.
        unsafe { std::alloc::dealloc(block, layout) }
    }
}
