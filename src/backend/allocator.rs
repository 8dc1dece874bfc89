//! The source of a storage's bytes.

use crate::base::{Device, Result};

/// Memory as an [`Allocator`] hands it out.
#[derive(Debug, PartialEq, Eq)]
pub struct Block {
    /// Where it starts, on the allocator's device.
    pub address: usize,
    /// Usable bytes: at least as many as were asked for.
    pub size: usize,
    /// Whether the new bytes are known to be zero, which spares filling them.
    pub zeroed: bool,
    /// For the allocator's own use.
    pub token: usize,
}

/// Supplies memory on one device. Wrap one in a [`Heap`](crate::Heap), which adds statistics and a limit.
///
/// # Safety
///
/// A block must be valid for reads and writes of `size` bytes on [`device`](Self::device), aligned to 64 bytes,
/// and used by nothing else until it is given to [`free`](Self::free).
pub unsafe trait Allocator: Send + Sync {
    /// A short name, such as `"cpu"` or `"cuda:0"`.
    fn name(&self) -> String;

    /// Where its memory lives.
    fn device(&self) -> Device {
        Device::Cpu
    }

    /// Whether its host memory is page-locked.
    fn is_pinned(&self) -> bool {
        false
    }

    /// A block of at least `nbytes`, which is neither 0 nor above `isize::MAX / 2`.
    fn allocate(&self, nbytes: usize) -> Result<Block>;

    /// Takes a block back.
    ///
    /// # Safety
    ///
    /// The block came from this allocator and is not used again.
    unsafe fn free(&self, block: Block);

    /// Makes a block hold `nbytes` (more or fewer, never 0) without copying, and keeps the bytes that still fit.
    /// It may move. `zeroed` then speaks of the bytes past its former size.
    ///
    /// On `Ok(false)` the caller copies to a new block. Unless the answer is `Ok(true)`, the block is unchanged.
    ///
    /// # Safety
    ///
    /// The block came from this allocator, and no host code is using its bytes.
    unsafe fn remap(&self, _block: &mut Block, _nbytes: usize) -> Result<bool> {
        Ok(false)
    }

    /// Bytes held in reserve, beyond the blocks that are handed out.
    fn cached(&self) -> usize {
        0
    }

    /// Gives the reserve back to the system.
    fn empty_cache(&self) {}
}
