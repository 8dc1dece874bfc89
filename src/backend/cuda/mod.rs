//! CUDA devices, real or emulated.
//!
//! Nothing here touches the driver before [`runtime`] is first called. Both kinds of device get their memory
//! from the allocators in `memory`, so emulation replaces only the driver calls and the kernels.

mod emulated;
#[cfg(feature = "cuda")]
mod gpu;
mod memory;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use super::kernel::{Kernel, Loop, Outcome};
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
    /// Calls `release`, which frees `nbytes`, once the work queued so far has finished. That may be noticed only by
    /// a later wait.
    fn after_queued_work(&self, device: u8, nbytes: usize, release: Release);
    /// Finishes what [`after_queued_work`](Self::after_queued_work) has put off, and frees its own buffers.
    fn empty_cache(&self);
    /// A hash of a loop's one operand, which meets Note [Kernel contract], computed on the device.
    /// `None` if reading it from the host costs no more.
    unsafe fn digest(&self, device: u8, elements: &Loop) -> Result<Option<u64>>;
    /// See [`super::zero`].
    unsafe fn zero(&self, device: u8, address: usize, len: usize) -> Result<()>;
    /// See [`super::copy`]. A copy is ordered with the work of both devices. Host memory is done with on return,
    /// unless `non_blocking`: then it is pinned, and the caller synchronises before it touches that memory.
    unsafe fn copy(&self, to: Place, from: Place, len: usize, non_blocking: bool) -> Result<()>;
    /// See [`super::run`].
    unsafe fn run(&self, device: u8, kernel: &Kernel) -> Result<Outcome>;
}

pub(crate) type Release = Box<dyn FnOnce() + Send>;

static CHOSEN: OnceLock<&'static dyn Runtime> = OnceLock::new();

/// The process's runtime, started on first use; or the `device` error that says what is missing.
#[inline]
pub(crate) fn runtime() -> Result<&'static dyn Runtime> {
    match CHOSEN.get() {
        Some(chosen) => Ok(*chosen),
        None => start(),
    }
}

#[cfg(feature = "cuda")]
#[cold]
fn start() -> Result<&'static dyn Runtime> {
    static REAL: OnceLock<Result<gpu::Gpus>> = OnceLock::new();
    let real = REAL.get_or_init(gpu::Gpus::start).as_ref().map_err(Clone::clone)?;
    Ok(*CHOSEN.get_or_init(|| real))
}

#[cfg(not(feature = "cuda"))]
fn start() -> Result<&'static dyn Runtime> {
    fail!(Device, "CUDA is not available: this build lacks the `cuda` feature, and --emulate-cuda is off";
        "build with that feature, or pass --emulate-cuda to run on emulated devices")
}

/// Provides two emulated devices in place of any real ones. Fails if the real ones are already in use.
pub fn emulate() -> Result<()> {
    if !CHOSEN.get_or_init(|| Box::leak(Box::new(emulated::Emulated::new()))).is_emulated() {
        fail!(Device, "CUDA cannot be emulated, because the real devices are already in use";
            "ask for emulation before anything else uses CUDA");
    }
    Ok(())
}

/// The runtime, if something has started it.
pub(crate) fn started() -> Option<&'static dyn Runtime> {
    CHOSEN.get().copied()
}

/// Whether [`emulate`] is in effect. Does not start CUDA.
pub fn is_emulated() -> bool {
    started().is_some_and(Runtime::is_emulated)
}

/// One part of the CUDA installation: what was found, or why not and how to get it.
#[derive(Clone, Debug)]
pub struct Finding {
    /// Such as `driver`, `cuda:0` or `NVRTC`.
    pub part: String,
    /// Its version, place or properties.
    pub outcome: Result<String>,
}

/// Looks for the real driver, devices and libraries, whether or not CUDA is emulated.
pub fn diagnose() -> Vec<Finding> {
    #[cfg(feature = "cuda")]
    return gpu::diagnose();
    #[cfg(not(feature = "cuda"))]
    return vec![Finding { part: "driver".into(), outcome: start().map(|_| String::new()) }];
}
