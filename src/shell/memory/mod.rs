//! `--max-memory`: its default, and its hold on the memory that is not in a tensor.
//!
//! The core refuses tensors past the limit. Rhai's arrays and strings cannot fail to allocate, so they are
//! metered instead, and the script is interrupted while there is still room for one more doubling.

#[cfg(target_os = "linux")]
mod system;

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicIsize, AtomicUsize};

use mimalloc::MiMalloc;

use super::stop;
use crate::base::human_bytes;
use crate::script::{Report, STACK_SIZE};

/// What the engine and the parsed script may take, however low the limit is.
const LEAST_LIMIT: usize = 64 << 20;

/// A thread adds to the shared count in steps of at least this, so that small allocations cost no atomic operation.
const STEP: isize = 1 << 20;

static LIMIT: AtomicUsize = AtomicUsize::new(isize::MAX as usize);
static LIVE: AtomicIsize = AtomicIsize::new(0);

thread_local! {
    static UNCOUNTED: Cell<isize> = const { Cell::new(0) };
}

/// The global allocator of the `tensh` binary: mimalloc, held to `--max-memory`.
pub struct Metered;

/// Counts `change` more bytes as live, unless that would pass the limit.
#[inline]
fn count(change: isize) -> bool {
    count_locally(change) || count_shared(UNCOUNTED.get().saturating_add(change), change > 0)
}

#[inline(always)]
fn count_locally(change: isize) -> bool {
    let pending = UNCOUNTED.get().wrapping_add(change);
    let is_little = -STEP < pending && pending < STEP;
    if is_little {
        UNCOUNTED.set(pending);
    }
    is_little
}

#[cold]
fn count_shared(pending: isize, is_growth: bool) -> bool {
    let limit = LIMIT.load(Relaxed) as isize;
    let live = LIVE.load(Relaxed).saturating_add(pending);
    if is_growth && live > limit {
        return false;
    }
    UNCOUNTED.set(0);
    LIVE.fetch_add(pending, Relaxed);
    if is_growth && live > limit / 2 && tensor_bytes() < live as usize / 2 {
        stop::for_memory();
    }
    true
}

/// Small tensors are on the global allocator too, and for them the core has a better error.
fn tensor_bytes() -> usize {
    crate::Heap::of(crate::Device::Cpu).map_or(0, |heap| heap.allocated())
}

#[inline]
fn metered(growth: isize, allocate: impl FnOnce() -> *mut u8) -> *mut u8 {
    if !count(growth) {
        return refused(0);
    }
    let address = allocate();
    if address.is_null() { refused(growth) } else { address }
}

/// Takes back what was `counted` for an allocation that has failed.
#[cold]
fn refused(counted: isize) -> *mut u8 {
    count(-counted);
    system::explain_abort();
    std::ptr::null_mut()
}

// SAFETY: each call goes to mimalloc unchanged, or fails with a null pointer.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        #[inline(never)]
        unsafe fn in_full(layout: Layout) -> *mut u8 {
            // SAFETY: the caller's promise.
            metered(layout.size() as isize, || unsafe { MiMalloc.alloc(layout) })
        }
        // SAFETY: the caller's promise. Every block is aligned to a word, and not asking for that is twice as fast.
        unsafe {
            if layout.align() <= align_of::<usize>() && count_locally(layout.size() as isize) {
                let address = libmimalloc_sys::mi_malloc(layout.size()).cast::<u8>();
                return if address.is_null() { refused(layout.size() as isize) } else { address };
            }
            in_full(layout)
        }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        metered(layout.size() as isize, || unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, address: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller's promise.
        metered(size as isize - layout.size() as isize, || unsafe { MiMalloc.realloc(address, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, address: *mut u8, layout: Layout) {
        #[cold]
        #[inline(never)]
        unsafe fn in_full(address: *mut u8, layout: Layout) {
            count(-(layout.size() as isize));
            // SAFETY: the caller's promise.
            unsafe { MiMalloc.dealloc(address, layout) }
        }
        // SAFETY: the caller's promise.
        unsafe {
            match count_locally(-(layout.size() as isize)) {
                true => MiMalloc.dealloc(address, layout),
                false => in_full(address, layout),
            }
        }
    }
}

/// Without a `given` limit, it is what the machine, its container and `ulimit -v` allow.
pub(super) fn set_limit(given: Option<usize>) {
    let address_space = || system::address_space().map(|nbytes| nbytes / 4 * 3);
    if let Some(limit) = given.or_else(|| system::memory().into_iter().chain(address_space()).min()) {
        crate::set_max_memory(limit);
        // The heap is made now, since the allocator looks at it and must not allocate.
        tensor_bytes();
        LIMIT.store(limit.clamp(LEAST_LIMIT, isize::MAX as usize), Relaxed);
    }
}

/// A stack counts against `ulimit -v` in full.
pub(super) fn stack_size() -> usize {
    system::address_space().map_or(STACK_SIZE, |nbytes| STACK_SIZE.min(nbytes / 16))
}

pub(super) fn exhausted() -> Report {
    let limit = human_bytes(LIMIT.load(Relaxed));
    let message = format!("the script's arrays, strings and other values fill half of the limit of {limit}");
    let hint = "a tensor holds numbers more compactly; `--max-memory` sets the limit";
    Report::new(crate::Code::OutOfMemory.name(), message, Some(hint.into()))
}

/// Elsewhere there is a limit only if one is given.
#[cfg(not(target_os = "linux"))]
mod system {
    pub fn memory() -> Option<usize> {
        None
    }

    pub fn address_space() -> Option<usize> {
        None
    }

    pub fn explain_abort() {}
}
