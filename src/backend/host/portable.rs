//! Large blocks on any platform, from the global allocator. They grow by copying.

use std::alloc::Layout;

use super::Pages;

const ALIGN: usize = 4096;

pub(crate) struct Portable;

impl Pages for Portable {
    const ZEROED: bool = false;

    fn map(size: usize) -> Option<usize> {
        let layout = Layout::from_size_align(size, ALIGN).ok()?;
        // SAFETY: the size is not zero.
        Some(unsafe { std::alloc::alloc(layout) } as usize).filter(|&address| address != 0)
    }

    unsafe fn unmap(address: usize, size: usize) {
        // SAFETY: `map` allocated this address with this layout.
        unsafe { std::alloc::dealloc(address as *mut u8, Layout::from_size_align_unchecked(size, ALIGN)) }
    }

    unsafe fn remap(_address: usize, _size: usize, _new_size: usize) -> Option<usize> {
        None
    }
}
