//! Allocators as users see them: with statistics, a limit, and a default for each device.

use std::fmt;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicUsize};

use parking_lot::Mutex;

use super::DataPtr;
use crate::backend::host::{HostAllocator, SystemPages};
use crate::backend::{Allocator, Block, cuda};
use crate::base::{BriefLock, Device, Result, fail, human_bytes};

/// No allocation is larger, so that allocators can round sizes up without overflow.
const MAX_ALLOCATION: usize = isize::MAX as usize / 2;

static MAX_HOST_MEMORY: AtomicUsize = AtomicUsize::new(usize::MAX);

/// The heaps for the CPU, for pinned memory, and for each CUDA device. Null until first used.
static DEFAULTS: [AtomicPtr<Heap>; 258] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 258];
const PINNED_SLOT: usize = 1;

#[inline]
fn slot_of(device: Device) -> usize {
    match device {
        Device::Cpu => 0,
        Device::Cuda(index) => 2 + usize::from(index),
    }
}

/// Caps the live bytes of each host heap, whatever [`Heap::set_limit`] says. There is no cap at first.
pub fn set_max_memory(nbytes: usize) {
    MAX_HOST_MEMORY.store(nbytes, Relaxed);
}

/// A heap's counters at one moment.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Stats {
    /// Live bytes, as they were asked for.
    pub allocated: usize,
    /// Bytes held from the system: live ones, their rounding, and the cache.
    pub reserved: usize,
    /// The most that `allocated` has been.
    pub peak: usize,
    /// Blocks handed out so far.
    pub allocations: usize,
    /// Blocks taken back so far.
    pub frees: usize,
    /// Bytes that resizing has had to copy.
    pub resize_copied: usize,
}

/// An [`Allocator`] with statistics and a limit. As in LibTorch, it lives as long as the process.
pub struct Heap {
    allocator: Box<dyn Allocator>,
    name: String,
    device: Device,
    pinned: bool,
    limit: AtomicUsize,
    /// `reserved` leaves the allocator's cache out.
    stats: BriefLock<Stats>,
    /// A copy of `stats.allocated`, so that checking a limit takes no lock.
    allocated: AtomicUsize,
}

impl Heap {
    /// Wraps an allocator. See [`make_default`](Self::make_default).
    pub fn new(allocator: Box<dyn Allocator>) -> &'static Heap {
        Box::leak(Box::new(Heap {
            name: allocator.name(),
            device: allocator.device(),
            pinned: allocator.is_pinned(),
            allocator,
            limit: usize::MAX.into(),
            allocated: 0.into(),
            stats: BriefLock::new(Stats::default()),
        }))
    }

    /// The heap that new tensors on `device` use.
    #[inline(always)]
    pub fn of(device: Device) -> Result<&'static Heap> {
        Self::in_slot(slot_of(device), move || match device {
            Device::Cpu => Ok(Box::new(HostAllocator::<SystemPages>::new())),
            Device::Cuda(index) => super::cuda::runtime_for(index)?.allocator(index),
        })
    }

    /// The heap of page-locked host memory. Needs real or emulated CUDA.
    pub fn pinned() -> Result<&'static Heap> {
        Self::in_slot(PINNED_SLOT, || cuda::runtime()?.pinned_allocator())
    }

    /// Makes later tensors on this heap's device, or later pinned ones, use it.
    pub fn make_default(&'static self) {
        let slot = if self.pinned { PINNED_SLOT } else { slot_of(self.device) };
        DEFAULTS[slot].store(std::ptr::from_ref(self).cast_mut(), Release);
    }

    #[inline]
    fn installed(slot: usize) -> Option<&'static Heap> {
        // SAFETY: a slot holds null or a leaked heap.
        unsafe { DEFAULTS[slot].load(Acquire).as_ref() }
    }

    #[inline(always)]
    fn in_slot(slot: usize, make: impl FnOnce() -> Result<Box<dyn Allocator>>) -> Result<&'static Heap> {
        Self::installed(slot).map_or_else(|| Self::install(slot, make), Ok)
    }

    #[cold]
    #[inline(never)]
    fn install(slot: usize, make: impl FnOnce() -> Result<Box<dyn Allocator>>) -> Result<&'static Heap> {
        static MAKING: Mutex<()> = Mutex::new(());
        let _only_one = MAKING.lock();
        Self::installed(slot).map_or_else(|| make().map(Heap::new).inspect(|heap| heap.make_default()), Ok)
    }

    /// The default heaps of the CUDA devices that have been used, and the pinned one if it has.
    pub(crate) fn cuda_heaps() -> impl Iterator<Item = &'static Heap> {
        (PINNED_SLOT..DEFAULTS.len()).filter_map(Self::installed)
    }

    /// The allocator's name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where its memory lives.
    #[inline]
    pub fn device(&self) -> Device {
        self.device
    }

    /// Whether its memory is page-locked.
    pub fn is_pinned(&self) -> bool {
        self.pinned
    }

    /// Memory that reads as zero; a null pointer for 0 bytes.
    pub fn allocate(&'static self, nbytes: usize) -> Result<DataPtr> {
        DataPtr::zeroed(self, nbytes, true)
    }

    /// The counters now.
    pub fn stats(&self) -> Stats {
        let stats = *self.stats.lock();
        Stats { reserved: stats.reserved + self.allocator.cached(), ..stats }
    }

    /// [`Stats::allocated`], without a lock.
    pub(crate) fn allocated(&self) -> usize {
        self.allocated.load(Relaxed)
    }

    /// Refuses allocations past this many live bytes; `None` lifts the limit.
    pub fn set_limit(&self, nbytes: Option<usize>) {
        self.limit.store(nbytes.unwrap_or(usize::MAX), Relaxed);
    }

    /// Starts the peak again from the live bytes.
    pub fn reset_peak(&self) {
        self.count(|stats| stats.peak = stats.allocated);
    }

    /// Gives cached blocks back to the system.
    pub fn empty_cache(&self) {
        self.allocator.empty_cache();
    }

    /// Fails if `nbytes` more would pass a limit. Guards memory that tensors need outside their storages.
    #[inline(always)]
    pub fn check_room(&self, nbytes: usize) -> Result<()> {
        let live = self.allocated();
        let total = live.wrapping_add(nbytes);
        let is_roomy = nbytes <= MAX_ALLOCATION
            && total <= self.limit.load(Relaxed)
            && total <= MAX_HOST_MEMORY.load(Relaxed);
        if is_roomy { Ok(()) } else { self.check_limits(live, nbytes) }
    }

    #[inline(never)]
    fn check_limits(&self, live: usize, more: usize) -> Result<()> {
        let own = self.limit.load(Relaxed);
        let limit = if self.device.is_cuda() { own } else { own.min(MAX_HOST_MEMORY.load(Relaxed)) };
        if more > MAX_ALLOCATION {
            fail!(OutOfMemory, "{} is more memory than any machine has", human_bytes(more));
        }
        if live.saturating_add(more) > limit && more > 0 {
            fail!(OutOfMemory, "{} more on {} would pass its limit of {}, with {} in use",
                human_bytes(more), self.name, human_bytes(limit), human_bytes(live);
                "{}", if limit == own { "`set_limit` on the allocator set this limit" } else { "`--max-memory` sets this limit" });
        }
        Ok(())
    }

    #[inline(always)]
    fn count(&self, change: impl FnOnce(&mut Stats)) {
        let mut stats = self.stats.lock();
        change(&mut stats);
        if stats.allocated > stats.peak {
            std::hint::cold_path();
            stats.peak = stats.allocated;
        }
        self.allocated.store(stats.allocated, Relaxed);
    }

    /// Counts `nbytes` more as live if `obtain` succeeds.
    pub(super) fn charge(&self, nbytes: usize, obtain: impl FnOnce() -> Result<()>) -> Result<()> {
        self.check_room(nbytes)?;
        obtain().inspect(|()| self.count(|stats| stats.allocated += nbytes))
    }

    pub(super) fn refund(&self, nbytes: usize) {
        self.count(|stats| stats.allocated -= nbytes);
    }

    /// A block of at least `nbytes`, of which `live` count as live from now on.
    #[inline(always)]
    pub(super) fn take_block(&self, nbytes: usize, live: usize) -> Result<Block> {
        self.check_room(live)?;
        let block = self.allocator.allocate(nbytes.min(MAX_ALLOCATION))?;
        self.count(|stats| {
            stats.allocated += live;
            stats.reserved += block.size;
            stats.allocations += 1;
        });
        Ok(block)
    }

    /// See [`Allocator::free`]. `live` of its bytes were counted as live.
    #[inline(always)]
    pub(super) unsafe fn return_block(&self, block: Block, live: usize) {
        self.count(|stats| {
            stats.allocated -= live;
            stats.reserved -= block.size;
            stats.frees += 1;
        });
        // SAFETY: the caller's promise.
        unsafe { self.allocator.free(block) }
    }

    /// See [`Allocator::remap`].
    pub(super) unsafe fn remap_block(&self, block: &mut Block, nbytes: usize) -> Result<bool> {
        let before = block.size;
        // SAFETY: the caller's promise.
        let remapped = unsafe { self.allocator.remap(block, nbytes) }?;
        self.count(|stats| stats.reserved = stats.reserved + block.size - before);
        Ok(remapped)
    }

    pub(super) fn count_resize_copy(&self, nbytes: usize) {
        self.count(|stats| stats.resize_copied += nbytes);
    }
}

impl PartialEq for Heap {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Eq for Heap {}

impl fmt::Debug for Heap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "allocator({:?})", self.name)
    }
}
