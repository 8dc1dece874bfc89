//! Pinned memory through which small uploads pass, so that the host need not wait for them.
//!
//! The driver does not promise that it has read pageable memory when an asynchronous copy returns.

use super::super::memory::Source;
use super::driver::Queue;
use super::sources::PinnedMemory;
use crate::base::Result;

const CAPACITY: usize = 2 << 20;

/// Larger uploads would fill the buffer too often to gain anything.
const LARGEST: usize = CAPACITY / 8;

/// Filled from the start, and reused once the device has caught up.
#[derive(Default)]
pub(super) struct Staging {
    buffer: Option<usize>,
    used: usize,
}

impl Staging {
    /// The address of `len` pinned bytes, for one copy that is queued before the next call; `None` if there are none.
    pub fn take(&mut self, queue: Queue, len: usize) -> Result<Option<usize>> {
        if len > LARGEST {
            return Ok(None);
        }
        if self.used + len > CAPACITY {
            queue.synchronize()?;
            self.used = 0;
        }
        self.buffer = self.buffer.or_else(|| PinnedMemory(queue).allocate(CAPACITY).ok());
        let address = self.buffer.map(|buffer| buffer + self.used);
        self.used += len.next_multiple_of(256);
        Ok(address)
    }

    /// Gives the buffer back to the driver.
    pub fn release(&mut self, queue: Queue) {
        if let Some(buffer) = self.buffer.take_if(|_| queue.synchronize().is_ok()) {
            // SAFETY: the copies from it have finished.
            unsafe { PinnedMemory(queue).free(buffer, CAPACITY) };
            self.used = 0;
        }
    }
}
