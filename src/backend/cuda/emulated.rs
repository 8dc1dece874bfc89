//! Two devices in host memory, under the real allocators. Their kernels are the CPU's, and finish at once.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::memory::{DevicePool, DeviceSource, Lent, Pages, PinnedPool, Source, exhausted};
use super::{Release, Runtime};
use crate::backend::kernel::{Kernel, Loop, Outcome};
use crate::backend::{Allocator, Place, cpu};
use crate::base::Result;

const DEVICE_BYTES: usize = (4u64 << 30) as usize;
const PAGE: usize = 2 << 20;

pub(super) struct Emulated {
    devices: [DevicePool<HostMemory>; 2],
}

impl Emulated {
    pub fn new() -> Self {
        Self { devices: [0, 1].map(|index| DevicePool::new(index, HostMemory::new(DEVICE_BYTES))) }
    }
}

impl Runtime for Emulated {
    fn is_emulated(&self) -> bool {
        true
    }

    fn device_count(&self) -> u8 {
        self.devices.len() as u8
    }

    fn device_name(&self, _device: u8) -> Result<String> {
        Ok("tensh emulated device".into())
    }

    fn memory_info(&self, device: u8) -> Result<(usize, usize)> {
        let memory = self.devices[usize::from(device)].source();
        Ok((memory.total - memory.used(), memory.total))
    }

    fn allocator(&'static self, device: u8) -> Result<Box<dyn Allocator>> {
        Ok(Box::new(Lent(&self.devices[usize::from(device)])))
    }

    fn pinned_allocator(&'static self) -> Result<Box<dyn Allocator>> {
        Ok(Box::new(PinnedPool::new(HostMemory::new(usize::MAX))))
    }

    fn synchronize(&self, _device: u8) -> Result<()> {
        Ok(())
    }

    fn after_queued_work(&self, _device: u8, _nbytes: usize, release: Release) {
        release();
    }

    fn empty_cache(&self) {}

    unsafe fn digest(&self, _device: u8, _elements: &Loop) -> Result<Option<u64>> {
        Ok(None)
    }

    unsafe fn zero(&self, _device: u8, address: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise; device addresses are host addresses.
        unsafe { cpu::zero(address, len) };
        Ok(())
    }

    unsafe fn copy(&self, to: Place, from: Place, len: usize, _non_blocking: bool) -> Result<()> {
        // SAFETY: the caller's promise; device addresses are host addresses.
        unsafe { cpu::copy(to.address, from.address, len) };
        Ok(())
    }

    unsafe fn run(&self, _device: u8, kernel: &Kernel) -> Result<Outcome> {
        // SAFETY: the caller's promise; device addresses are host addresses.
        unsafe { cpu::run(kernel) }
    }
}

/// A fixed amount of memory. A reservation is a host allocation, which costs nothing until its pages are touched.
pub(super) struct HostMemory {
    total: usize,
    used: AtomicUsize,
}

impl HostMemory {
    pub fn new(total: usize) -> Self {
        Self { total, used: AtomicUsize::new(0) }
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    fn charge(&self, len: usize) -> Result<()> {
        let within_total = |used: usize| used.checked_add(len).filter(|&sum| sum <= self.total);
        self.used.fetch_update(Relaxed, Relaxed, within_total).map(drop).map_err(|_| exhausted())
    }

    fn refund(&self, len: usize) {
        self.used.fetch_sub(len, Relaxed);
    }
}

/// Aligned to the largest page of any host, so that `discard` can drop whole ones.
fn layout(len: usize) -> Result<Layout> {
    Layout::from_size_align(len, if len < PAGE { 256 } else { 64 << 10 }).map_err(|_| exhausted())
}

/// Lets the system take back pages of a reservation whose bytes are no longer needed.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
unsafe fn discard(address: usize, len: usize) {
    #[cfg(target_os = "linux")]
    // SAFETY: the caller owns these pages.
    unsafe {
        libc::madvise(address as *mut _, len, libc::MADV_DONTNEED);
    }
}

impl Source for HostMemory {
    fn allocate(&self, len: usize) -> Result<usize> {
        self.charge(len)?;
        self.reserve(len).inspect_err(|_| self.refund(len))
    }

    unsafe fn free(&self, address: usize, len: usize) {
        self.refund(len);
        // SAFETY: the caller's promise.
        unsafe { self.unreserve(address, len) }
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}

impl DeviceSource for HostMemory {
    fn total(&self) -> usize {
        self.total
    }

    fn page_size(&self) -> Option<usize> {
        Some(PAGE)
    }

    fn reserve(&self, len: usize) -> Result<usize> {
        // SAFETY: the allocators never ask for 0 bytes.
        match unsafe { System.alloc(layout(len)?) } as usize {
            0 => Err(exhausted()),
            address => Ok(address),
        }
    }

    unsafe fn unreserve(&self, address: usize, len: usize) {
        if let Ok(layout) = layout(len) {
            // SAFETY: `reserve` made this allocation, with this layout.
            unsafe { System.dealloc(address as *mut u8, layout) }
        }
    }

    unsafe fn map(&self, _address: usize, len: usize) -> Result<Pages> {
        self.charge(len).map(|()| Pages { handle: 0, len })
    }

    unsafe fn unmap(&self, address: usize, pages: Pages) {
        self.refund(pages.len);
        // SAFETY: the caller's promise.
        unsafe { discard(address, pages.len) }
    }

    /// The host's page tables are not ours to edit, so the bytes move, a piece at a time.
    unsafe fn relocate(&self, to: usize, from: usize, pages: &[Pages]) -> Result<()> {
        let mut offset = 0;
        for piece in pages {
            // SAFETY: the caller's promise; the two reservations are separate allocations.
            unsafe {
                ((to + offset) as *mut u8).copy_from_nonoverlapping((from + offset) as *const u8, piece.len);
                discard(from + offset, piece.len);
            }
            offset += piece.len;
        }
        Ok(())
    }
}
