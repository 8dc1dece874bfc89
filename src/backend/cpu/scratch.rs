//! Uninitialised working memory, aligned to a cache line.

use std::mem::MaybeUninit;
use std::sync::LazyLock;

use crate::backend::host::HostAllocator;
use crate::backend::{Allocator, Block};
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

/// Recycles large blocks, because faulting in fresh pages can cost more than the work that is done in them.
static SOURCE: LazyLock<HostAllocator> = LazyLock::new(HostAllocator::new);
/// The most that is kept for recycling.
const KEPT_BYTES: usize = 64 << 20;

/// Heap memory whose lack is an error.
pub struct Scratch(Option<Block>);

impl Scratch {
    /// Room for `count` elements of `size` bytes. Room for none costs no allocation.
    #[inline]
    pub fn new(count: usize, size: usize) -> Result<Scratch> {
        let bytes = count.saturating_mul(size);
        if bytes == 0 {
            return Ok(Scratch(None));
        } else if bytes <= isize::MAX as usize / 2
            && let Ok(block) = SOURCE.allocate(bytes)
        {
            return Ok(Scratch(Some(block)));
        }
        fail!(OutOfMemory, "cannot allocate {} of working memory", human_bytes(bytes);
            "work on a smaller part of the tensor at a time");
    }

    #[inline(always)]
    pub fn address(&self) -> usize {
        self.0.as_ref().map_or(64, |block| block.address)
    }
}

impl Drop for Scratch {
    #[inline]
    fn drop(&mut self) {
        if let Some(block) = self.0.take() {
            let is_large = block.size >= 64 << 10;
            // SAFETY: `new` took it from there.
            unsafe { SOURCE.free(block) };
            if is_large && SOURCE.cached() > KEPT_BYTES {
                SOURCE.empty_cache();
            }
        }
    }
}
