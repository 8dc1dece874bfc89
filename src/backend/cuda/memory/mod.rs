//! The allocators for device and pinned memory, over the few driver calls that they need.
//!
//! A device has one stream, so a freed block can be handed out again at once: whatever its next owner queues
//! runs after the work that still uses it. Only giving memory back to the driver has to wait.

mod bins;
mod ranges;
#[cfg(test)]
mod tests;

use parking_lot::Mutex;

use crate::backend::{Allocator, Block};
use crate::base::{Code, Device, Error, Result, human_bytes};
use bins::Bins;
use ranges::Ranges;

/// Blocks of this size and up are mapped, where the device can.
const LARGE: usize = 2 << 20;

/// Idle pinned memory is taken from the whole system, so past this much it is not kept.
const IDLE_PINNED_LIMIT: usize = 1 << 30;

/// Plain allocations from the driver.
pub(super) trait Source: Send + Sync {
    /// The address of `len` bytes, aligned to 256.
    fn allocate(&self, len: usize) -> Result<usize>;
    /// Takes back one whole allocation that no queued work uses.
    unsafe fn free(&self, address: usize, len: usize);
    /// Waits until no queued work uses any of this memory.
    fn wait(&self) -> Result<()>;
}

/// Physical memory that is mapped and unmapped as a whole.
#[derive(Debug)]
pub(super) struct Pages {
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub handle: u64,
    pub len: usize,
}

/// One device's memory, with the virtual memory API. Addresses and lengths are multiples of the page size.
pub(super) trait DeviceSource: Source {
    fn total(&self) -> usize;
    /// `None` if the device cannot map memory, and then none of the calls below is made.
    fn page_size(&self) -> Option<usize>;
    /// Addresses with no memory behind them.
    fn reserve(&self, len: usize) -> Result<usize>;
    /// Takes back one whole reservation in which nothing is mapped.
    unsafe fn unreserve(&self, address: usize, len: usize);
    /// Puts new memory behind reserved addresses that have none.
    unsafe fn map(&self, address: usize, len: usize) -> Result<Pages>;
    /// Takes back the memory mapped at `address`, which no queued work uses.
    unsafe fn unmap(&self, address: usize, pages: Pages);
    /// Moves the consecutive mappings at `from`, which no queued work uses, to vacant reserved addresses.
    /// On failure they stay where they were.
    unsafe fn relocate(&self, to: usize, from: usize, pages: &[Pages]) -> Result<()>;
}

/// The error with which a [`Source`] says that it has too little memory.
pub(super) fn exhausted() -> Error {
    Error::new(Code::OutOfMemory, "the CUDA driver is out of memory")
}

/// Runs `attempt`, and once more after `make_room` if it ran out of memory.
pub(super) fn with_retry<T>(mut attempt: impl FnMut() -> Result<T>, make_room: impl FnOnce()) -> Result<T> {
    match attempt() {
        Err(error) if error.code() == Code::OutOfMemory => {
            make_room();
            attempt()
        }
        outcome => outcome,
    }
}

/// A device's allocator: cached size classes for small blocks, and growable mappings for large ones.
pub(super) struct DevicePool<S> {
    device: u8,
    source: S,
    bins: Mutex<Bins>,
    ranges: Option<Mutex<Ranges>>,
}

impl<S: DeviceSource> DevicePool<S> {
    pub fn new(device: u8, source: S) -> Self {
        let ranges = source.page_size().map(|page| Mutex::new(Ranges::new(page)));
        Self { device, source, bins: Mutex::default(), ranges }
    }

    pub fn source(&self) -> &S {
        &self.source
    }

    /// The mappings, if a block of this size is one.
    fn ranges_for(&self, nbytes: usize) -> Option<&Mutex<Ranges>> {
        self.ranges.as_ref().filter(|_| bins::size_class(nbytes) >= LARGE)
    }

    fn obtain<T>(&self, nbytes: usize, attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let total = self.source.total();
        let outcome =
            if nbytes > total { Err(exhausted()) } else { with_retry(attempt, || self.empty_cache()) };
        outcome.map_err(|error| {
            if error.code() != Code::OutOfMemory {
                return error;
            }
            let (device, wanted, total) = (self.device, human_bytes(nbytes), human_bytes(total));
            Error::new(
                Code::OutOfMemory,
                format!("cuda:{device} has no room for {wanted}; it has {total} in all"),
            )
            .with_hint("drop tensors that are no longer needed; `memory()` lists what is alive")
        })
    }
}

// SAFETY: `Bins` and `Ranges` hand out disjoint parts of the source's memory, aligned to 256 bytes or more.
unsafe impl<S: DeviceSource> Allocator for DevicePool<S> {
    fn name(&self) -> String {
        self.device().to_string()
    }

    fn device(&self) -> Device {
        Device::Cuda(self.device)
    }

    fn allocate(&self, nbytes: usize) -> Result<Block> {
        self.obtain(nbytes, || match self.ranges_for(nbytes) {
            Some(ranges) => ranges.lock().take(&self.source, nbytes),
            None => self.bins.lock().take(&self.source, nbytes),
        })
    }

    unsafe fn free(&self, block: Block) {
        match self.ranges_for(block.size) {
            Some(ranges) => ranges.lock().put(block),
            None => self.bins.lock().put(block),
        }
    }

    unsafe fn remap(&self, block: &mut Block, nbytes: usize) -> Result<bool> {
        match (self.ranges_for(block.size), self.ranges_for(nbytes)) {
            (Some(ranges), Some(_)) => {
                self.obtain(nbytes, || ranges.lock().resize(&self.source, block, nbytes))
            }
            _ => Ok(bins::size_class(nbytes) == block.size),
        }
    }

    fn cached(&self) -> usize {
        self.bins.lock().idle_bytes() + self.ranges.as_ref().map_or(0, |ranges| ranges.lock().idle_bytes())
    }

    fn empty_cache(&self) {
        self.bins.lock().trim(&self.source);
        if let Some(ranges) = &self.ranges {
            ranges.lock().trim(&self.source);
        }
    }
}

/// The allocator of page-locked host memory, which is cached because locking pages is slow.
pub(super) struct PinnedPool<S> {
    source: S,
    bins: Mutex<Bins>,
}

impl<S: Source> PinnedPool<S> {
    pub fn new(source: S) -> Self {
        Self { source, bins: Mutex::default() }
    }
}

// SAFETY: `Bins` hands out disjoint parts of the source's memory, aligned to 256 bytes.
unsafe impl<S: Source> Allocator for PinnedPool<S> {
    fn name(&self) -> String {
        "pinned".into()
    }

    fn is_pinned(&self) -> bool {
        true
    }

    fn allocate(&self, nbytes: usize) -> Result<Block> {
        with_retry(|| self.bins.lock().take(&self.source, nbytes), || self.empty_cache()).map_err(|error| {
            match error.code() {
                Code::OutOfMemory => Error::new(error.code(), format!("cannot pin {}", human_bytes(nbytes)))
                    .with_hint("pinned memory must fit in RAM; pin less at a time"),
                _ => error,
            }
        })
    }

    unsafe fn free(&self, block: Block) {
        let (mut bins, large) = (self.bins.lock(), block.size >= LARGE);
        bins.put(block);
        if large && bins.idle_bytes() > IDLE_PINNED_LIMIT {
            bins.trim(&self.source);
        }
    }

    fn cached(&self) -> usize {
        self.bins.lock().idle_bytes()
    }

    fn empty_cache(&self) {
        self.bins.lock().trim(&self.source);
    }
}

/// Lends a pool to the layers above, while kernels go on taking scratch memory from it.
pub(super) struct Lent<A: 'static>(pub &'static A);

// SAFETY: every call goes to one allocator.
unsafe impl<A: Allocator> Allocator for Lent<A> {
    fn name(&self) -> String {
        self.0.name()
    }

    fn device(&self) -> Device {
        self.0.device()
    }

    fn allocate(&self, nbytes: usize) -> Result<Block> {
        self.0.allocate(nbytes)
    }

    unsafe fn free(&self, block: Block) {
        // SAFETY: the caller's promise.
        unsafe { self.0.free(block) }
    }

    unsafe fn remap(&self, block: &mut Block, nbytes: usize) -> Result<bool> {
        // SAFETY: the caller's promise.
        unsafe { self.0.remap(block, nbytes) }
    }

    fn cached(&self) -> usize {
        self.0.cached()
    }

    fn empty_cache(&self) {
        self.0.empty_cache();
    }
}
