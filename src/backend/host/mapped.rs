//! Large blocks on Linux: anonymous mappings on huge pages, which grow by moving page tables.

use std::ffi::c_void;

use super::{HUGE_PAGE, Pages};

pub(crate) struct Mapped;

fn address_of(mapping: *mut c_void) -> Option<usize> {
    (mapping != libc::MAP_FAILED).then_some(mapping as usize)
}

/// Faults in a stretch of small pages with one call, which costs far less than a fault for each. Old kernels refuse.
unsafe fn populate(address: usize, size: usize) {
    // SAFETY: the caller owns the pages, and their contents stay as they are.
    unsafe { libc::madvise(address as *mut c_void, size, libc::MADV_POPULATE_WRITE) };
}

impl Pages for Mapped {
    const ZEROED: bool = true;

    fn map(size: usize) -> Option<usize> {
        // Only aligned stretches get huge pages, so map more than is needed and cut off the ends.
        let padding = if size >= HUGE_PAGE { HUGE_PAGE } else { 0 };
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        // SAFETY: a new anonymous mapping, of which only the unused ends are unmapped.
        unsafe {
            let start = address_of(libc::mmap(std::ptr::null_mut(), size + padding, access, flags, -1, 0))?;
            let aligned = start.next_multiple_of(padding.max(1));
            Self::unmap(start, aligned - start);
            Self::unmap(aligned + size, start + padding - aligned);
            if padding > 0 {
                libc::madvise(aligned as *mut c_void, size, libc::MADV_HUGEPAGE);
            }
            Some(aligned)
        }
    }

    unsafe fn unmap(address: usize, size: usize) {
        if size > 0 {
            // SAFETY: the caller owns these pages.
            unsafe { libc::munmap(address as *mut c_void, size) };
        }
    }

    unsafe fn remap(address: usize, size: usize, new_size: usize) -> Option<usize> {
        let old = address as *mut c_void;
        // SAFETY: the caller owns the old pages, and the target is a mapping that was just made for them.
        unsafe {
            if new_size <= size {
                Self::unmap(address + new_size, size - new_size);
                return Some(address);
            }
            // Moving onto an aligned target keeps huge pages whole. A failed move may already have unmapped
            // the target, which another thread could then own, so the target is never unmapped here.
            let moved = match Self::map(new_size) {
                Some(target) => {
                    libc::mremap(old, size, new_size, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, target)
                }
                None => libc::mremap(old, size, new_size, libc::MREMAP_MAYMOVE),
            };
            let address = address_of(moved)?;
            if new_size >= HUGE_PAGE {
                libc::madvise(moved, new_size, libc::MADV_HUGEPAGE);
            } else {
                populate(address + size, new_size - size);
            }
            Some(address)
        }
    }
}
