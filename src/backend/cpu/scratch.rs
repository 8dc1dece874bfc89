//! Uninitialised working memory, aligned to a cache line.

use std::alloc::{self, Layout};
use std::mem::MaybeUninit;

use crate::base::{Result, fail, human_bytes};

/// `BYTES` of stack.
#[repr(C, align(64))]
pub struct Buffer<const BYTES: usize>(MaybeUninit<[u8; BYTES]>);

impl<const BYTES: usize> Buffer<BYTES> {
    #[inline(always)]
    pub const fn new() -> Self {
        Buffer(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn address(&mut self) -> usize {
        self.0.as_mut_ptr() as usize
    }
}

/// Heap memory whose lack is an error.
pub struct Scratch {
    address: usize,
    layout: Layout,
}

impl Scratch {
    /// Room for `count` elements of `size` bytes. Room for none costs no allocation.
    #[inline]
    pub fn new(count: usize, size: usize) -> Result<Scratch> {
        let bytes = count.saturating_mul(size);
        if let Ok(layout) = Layout::from_size_align(bytes, 64) {
            // SAFETY: the layout is not empty.
            let address = if bytes == 0 { layout.align() } else { unsafe { alloc::alloc(layout) as usize } };
            if address != 0 {
                return Ok(Scratch { address, layout });
            }
        }
        fail!(OutOfMemory, "cannot allocate {} of working memory", human_bytes(bytes);
            "work on a smaller part of the tensor at a time");
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        self.address
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if self.layout.size() > 0 {
            // SAFETY: `new` allocated it with this layout.
            unsafe { alloc::dealloc(self.address as *mut u8, self.layout) }
        }
    }
}
