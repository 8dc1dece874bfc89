//! CUDA devices, real or emulated.

use super::kernel::{Kernel, Outcome};
use super::{Allocator, Place};
use crate::base::{Result, fail};

/// What the layers above need of CUDA. Each device has one stream, so its work happens in the order of the calls.
/// Callers pass only indices below [`device_count`](Self::device_count).
pub(crate) trait Runtime: Send + Sync {
    fn is_emulated(&self) -> bool;
    fn device_count(&self) -> u8;
    fn device_name(&self, device: u8) -> Result<String>;
    /// Free and total bytes.
    fn memory_info(&self, device: u8) -> Result<(usize, usize)>;
    /// Asked for once per device. Its blocks may be freed or remapped while work on them is still queued.
    fn allocator(&'static self, device: u8) -> Result<Box<dyn Allocator>>;
    /// Asked for once. Its blocks are freed only when no copy is using them.
    fn pinned_allocator(&'static self) -> Result<Box<dyn Allocator>>;
    /// Waits for the device's queued work.
    fn synchronize(&self, device: u8) -> Result<()>;
    /// See [`super::zero`].
    unsafe fn zero(&self, device: u8, address: usize, len: usize) -> Result<()>;
    /// See [`super::copy`]. A copy is ordered with the work of both devices. Host memory is done with on return,
    /// unless `non_blocking`: then it is pinned, and the caller synchronises before it touches that memory.
    unsafe fn copy(&self, to: Place, from: Place, len: usize, non_blocking: bool) -> Result<()>;
    /// See [`super::run`].
    unsafe fn run(&self, device: u8, kernel: &Kernel) -> Result<Outcome>;
}

/// The process's runtime, started on first use; or the `device` error that says what is missing.
pub(crate) fn runtime() -> Result<&'static dyn Runtime> {
    fail!(Device, "CUDA is not available")
}

/// Provides two emulated devices in place of any real ones. Fails if the real ones are already in use.
pub fn emulate() -> Result<()> {
    Ok(())
}

/// Whether [`emulate`] is in effect. Does not start CUDA.
pub fn is_emulated() -> bool {
    false
}
