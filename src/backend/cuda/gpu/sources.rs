//! Device and pinned memory from the driver, for the allocators.
//!
//! Giving memory back can fail only after a fault has made the device unusable, so those statuses are ignored.

use cudarc::driver::sys;

use super::super::memory::{DeviceSource, Pages, Source};
use super::driver::{Properties, Queue, check, output};
use crate::base::Result;

pub(super) struct DeviceMemory {
    queue: Queue,
    location: sys::CUmemLocation,
    total: usize,
    page_size: Option<usize>,
}

impl DeviceMemory {
    pub fn new(queue: Queue, device: &Properties) -> Self {
        let location = sys::CUmemLocation {
            type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
            __bindgen_anon_1: sys::CUmemLocation_st__bindgen_ty_1 { id: device.handle },
        };
        let mut memory = Self { queue, location, total: device.total_bytes, page_size: None };
        if device.can_map {
            let minimum = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
            // SAFETY: the call only writes its output.
            let size = unsafe {
                output("tell the page size", |size| {
                    sys::cuMemGetAllocationGranularity(size, &memory.kind(), minimum)
                })
            };
            memory.page_size = size.ok().filter(|&size| size > 0);
        }
        memory
    }

    fn kind(&self) -> sys::CUmemAllocationProp {
        sys::CUmemAllocationProp {
            type_: sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED,
            location: self.location,
            // SAFETY: the other fields are integers and a pointer, and zero asks for the default of each.
            ..unsafe { std::mem::zeroed() }
        }
    }

    /// Maps `pages` at vacant reserved addresses, and opens them to the device. The context is current.
    unsafe fn attach(&self, address: usize, pages: &Pages) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let (address, access) = (address as u64, sys::CUmemAccessDesc { location: self.location, flags });
        // SAFETY: the caller's promise.
        unsafe {
            check(sys::cuMemMap(address, pages.len, 0, pages.handle, 0), "map memory")?;
            check(sys::cuMemSetAccess(address, pages.len, &access, 1), "map memory").inspect_err(|_| {
                sys::cuMemUnmap(address, pages.len);
            })
        }
    }

    /// Unmaps consecutive mappings that no queued work uses, and keeps their memory. The context is current.
    unsafe fn detach(&self, mut address: usize, pages: &[Pages]) {
        for piece in pages {
            // SAFETY: the caller's promise.
            unsafe { sys::cuMemUnmap(address as u64, piece.len) };
            address += piece.len;
        }
    }
}

impl Source for DeviceMemory {
    fn allocate(&self, len: usize) -> Result<usize> {
        let _current = self.queue.enter()?;
        // SAFETY: the call only writes its output.
        Ok(unsafe { output("allocate memory", |address| sys::cuMemAlloc_v2(address, len)) }? as usize)
    }

    unsafe fn free(&self, address: usize, _len: usize) {
        let _current = self.queue.enter();
        // SAFETY: the caller's promise.
        unsafe { sys::cuMemFree_v2(address as u64) };
    }

    fn wait(&self) -> Result<()> {
        self.queue.synchronize()
    }
}

impl DeviceSource for DeviceMemory {
    fn total(&self) -> usize {
        self.total
    }

    fn page_size(&self) -> Option<usize> {
        self.page_size
    }

    fn reserve(&self, len: usize) -> Result<usize> {
        let _current = self.queue.enter()?;
        // SAFETY: the call only writes its output.
        Ok(unsafe { output("reserve addresses", |address| sys::cuMemAddressReserve(address, len, 0, 0, 0)) }?
            as usize)
    }

    unsafe fn unreserve(&self, address: usize, len: usize) {
        let _current = self.queue.enter();
        // SAFETY: the caller's promise.
        unsafe { sys::cuMemAddressFree(address as u64, len) };
    }

    unsafe fn map(&self, address: usize, len: usize) -> Result<Pages> {
        let _current = self.queue.enter()?;
        // SAFETY: the caller's promise; a handle that could not be mapped has no other user.
        unsafe {
            let handle = output("allocate memory", |handle| sys::cuMemCreate(handle, len, &self.kind(), 0))?;
            let pages = Pages { handle, len };
            self.attach(address, &pages).map(|()| pages).inspect_err(|_| {
                sys::cuMemRelease(handle);
            })
        }
    }

    unsafe fn unmap(&self, address: usize, pages: Pages) {
        let _current = self.queue.enter();
        // SAFETY: the caller's promise.
        unsafe {
            sys::cuMemUnmap(address as u64, pages.len);
            sys::cuMemRelease(pages.handle);
        }
    }

    unsafe fn relocate(&self, to: usize, from: usize, pages: &[Pages]) -> Result<()> {
        let _current = self.queue.enter()?;
        let mut address = to;
        // SAFETY: the caller's promise. Memory may be mapped twice, and no work sees it while it is.
        unsafe {
            for (done, piece) in pages.iter().enumerate() {
                self.attach(address, piece).inspect_err(|_| self.detach(to, &pages[..done]))?;
                address += piece.len;
            }
            self.detach(from, pages);
        }
        Ok(())
    }
}

/// Host memory that is pinned for every device. The driver needs some context current to provide it.
pub(super) struct PinnedMemory(pub Queue);

impl Source for PinnedMemory {
    fn allocate(&self, len: usize) -> Result<usize> {
        let _current = self.0.enter()?;
        // SAFETY: the call only writes its output.
        let pointer = unsafe {
            output("pin memory", |pointer| sys::cuMemHostAlloc(pointer, len, sys::CU_MEMHOSTALLOC_PORTABLE))
        };
        Ok(pointer? as usize)
    }

    unsafe fn free(&self, address: usize, _len: usize) {
        let _current = self.0.enter();
        // SAFETY: the caller's promise.
        unsafe { sys::cuMemFreeHost(address as *mut _) };
    }

    /// A pinned block is freed only after its copies have finished.
    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
