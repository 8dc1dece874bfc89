//! The allocator of ordinary host memory.
//!
//! Small blocks come from the global allocator. Large ones are whole pages, which are recycled through a bounded
//! cache, because faulting in fresh pages costs more than most kernels do.

#[cfg(target_os = "linux")]
mod mapped;
#[cfg(any(test, not(target_os = "linux")))]
mod portable;

use std::marker::PhantomData;

use parking_lot::Mutex;

use super::{Allocator, Block};
use crate::base::{Result, fail, human_bytes, spare};

/// From this size on, a block is whole pages.
const LARGE: usize = 128 << 10;
/// Large sizes are multiples of this, which every page size divides.
const GRANULE: usize = 64 << 10;
const HUGE_PAGE: usize = 2 << 20;
const CACHE_BYTES: usize = 1 << 30;
const CACHE_BLOCKS: usize = 128;
/// Small blocks are aligned by hand: asking the system allocator for 64 takes its slow path.
const SMALL_PADDING: usize = 64 - spare::ALIGN;

/// How a platform provides large runs of memory. Sizes are multiples of [`GRANULE`].
pub(crate) trait Pages: Send + Sync {
    /// Whether new pages read as zero.
    const ZEROED: bool;
    fn map(size: usize) -> Option<usize>;
    unsafe fn unmap(address: usize, size: usize);
    /// The new address, if the run can change its size without a copy.
    unsafe fn remap(address: usize, size: usize, new_size: usize) -> Option<usize>;
}

#[cfg(target_os = "linux")]
pub(crate) type SystemPages = mapped::Mapped;
#[cfg(not(target_os = "linux"))]
pub(crate) type SystemPages = portable::Portable;

pub(crate) struct HostAllocator<P: Pages = SystemPages> {
    /// Freed large blocks, oldest first.
    cache: Mutex<Vec<Block>>,
    pages: PhantomData<P>,
}

impl<P: Pages> HostAllocator<P> {
    pub fn new() -> Self {
        Self { cache: Mutex::default(), pages: PhantomData }
    }

    #[inline(always)]
    fn allocate_small(nbytes: usize) -> Option<Block> {
        let size = (nbytes + spare::ALIGN - 1) & !(spare::ALIGN - 1);
        // SAFETY: the size is small, and not zero.
        let start = unsafe { spare::allocate(size + SMALL_PADDING) } as usize;
        (start != 0).then_some(Block { address: (start + 63) & !63, size, zeroed: false, token: start })
    }

    #[inline(never)]
    unsafe fn free_large(&self, block: Block) {
        if block.size > CACHE_BYTES {
            // SAFETY: the caller is done with this run.
            unsafe { P::unmap(block.address, block.size) };
        } else {
            let mut cache = self.cache.lock();
            cache.push(block);
            Self::trim(&mut cache, CACHE_BYTES);
        }
    }

    #[inline(never)]
    fn allocate_large(&self, nbytes: usize) -> Option<Block> {
        let size = nbytes.next_multiple_of(GRANULE);
        let mut cache = self.cache.lock();
        // The newest of the best fits is the likeliest to be in the processor's cache.
        let fits = cache
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, block)| (size..=size + size / 2).contains(&block.size));
        if let Some((at, _)) = fits.min_by_key(|(_, block)| block.size) {
            return Some(Block { zeroed: false, ..cache.remove(at) });
        }
        drop(cache);
        let address = P::map(size).or_else(|| {
            self.empty_cache();
            P::map(size)
        })?;
        Some(Block { address, size, zeroed: P::ZEROED, token: 0 })
    }

    /// Unmaps the oldest cached blocks until at most `bytes` and [`CACHE_BLOCKS`] remain.
    fn trim(cache: &mut Vec<Block>, bytes: usize) {
        let mut held: usize = cache.iter().map(|block| block.size).sum();
        while held > bytes || cache.len() > CACHE_BLOCKS {
            let block = cache.remove(0);
            held -= block.size;
            // SAFETY: a cached block is a whole run of ours that nobody uses.
            unsafe { P::unmap(block.address, block.size) };
        }
    }
}

// SAFETY: small blocks are aligned by hand inside their padding, pages are aligned, and a block is in the
// cache only between its `free` and its next `allocate`.
unsafe impl<P: Pages> Allocator for HostAllocator<P> {
    fn name(&self) -> String {
        "cpu".into()
    }

    #[inline]
    fn allocate(&self, nbytes: usize) -> Result<Block> {
        match if nbytes < LARGE { Self::allocate_small(nbytes) } else { self.allocate_large(nbytes) } {
            Some(block) => Ok(block),
            None => fail!(OutOfMemory, "the system refused {} of memory", human_bytes(nbytes)),
        }
    }

    #[inline]
    unsafe fn free(&self, block: Block) {
        // SAFETY: the caller's promise, and a token is what `allocate_small` got for this size.
        unsafe {
            match block.token {
                0 => self.free_large(block),
                start => spare::free(start as *mut u8, block.size + SMALL_PADDING),
            }
        }
    }

    unsafe fn remap(&self, block: &mut Block, nbytes: usize) -> Result<bool> {
        if block.token != 0 || nbytes < LARGE {
            return Ok(false);
        }
        // Untouched pages cost nothing, so growth takes room ahead and appending rarely remaps.
        let ahead = if nbytes > block.size { nbytes.max(block.size + block.size / 2) } else { nbytes };
        // Memory that is first touched in a part of a huge page stays on small ones.
        let ahead =
            if nbytes > block.size && ahead > HUGE_PAGE { ahead.next_multiple_of(HUGE_PAGE) } else { ahead };
        for size in [ahead, nbytes].map(|size| size.next_multiple_of(GRANULE)) {
            // SAFETY: the block is a whole run of ours, and the caller is not using it.
            if let Some(address) = unsafe { P::remap(block.address, block.size, size) } {
                *block = Block { address, size, zeroed: P::ZEROED, token: 0 };
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn cached(&self) -> usize {
        self.cache.lock().iter().map(|block| block.size).sum()
    }

    fn empty_cache(&self) {
        Self::trim(&mut self.cache.lock(), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exercise<P: Pages>(remaps: bool) {
        let allocator = HostAllocator::<P>::new();
        for nbytes in [1, 100, LARGE - 1, LARGE, 5 << 20] {
            let mut block = allocator.allocate(nbytes).unwrap();
            assert!(block.address.is_multiple_of(64) && block.size >= nbytes);
            // SAFETY: the block is ours and holds `nbytes`, also after it has grown.
            unsafe {
                (block.address as *mut u8).write_bytes(7, nbytes);
                assert_eq!(allocator.remap(&mut block, 40 << 20).unwrap(), remaps && nbytes >= LARGE);
                assert_eq!(*((block.address + nbytes - 1) as *const u8), 7);
                allocator.free(block);
            }
        }
        let held = allocator.cached();
        let recycled = allocator.allocate(if remaps { 40 << 20 } else { 5 << 20 }).unwrap();
        assert_eq!((allocator.cached(), recycled.zeroed), (held - recycled.size, false));
        // SAFETY: the block is ours.
        unsafe { allocator.free(recycled) };
        allocator.empty_cache();
        assert_eq!(allocator.cached(), 0);
    }

    #[test]
    fn system_pages_grow_and_are_recycled() {
        exercise::<SystemPages>(cfg!(target_os = "linux"));
    }

    #[test]
    fn portable_pages_are_recycled() {
        exercise::<portable::Portable>(false);
    }
}
