//! Raw memory and a few kernel shapes on each device.
//!
//! It knows addresses, sizes and strides, and nothing of tensors or of any function's rules.

mod allocator;
pub(crate) mod cpu;
pub(crate) mod cuda;
pub(crate) mod host;
pub(crate) mod kernel;

pub use allocator::{Allocator, Block};

use crate::base::{Device, Result};
use kernel::{Kernel, Outcome};

/// An address and the device on which it is one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Place {
    pub device: Device,
    pub address: usize,
}

impl Place {
    pub fn host<T>(pointer: *const T) -> Place {
        Place { device: Device::Cpu, address: pointer as usize }
    }
}

/// Runs a kernel. On CUDA it is only queued, unless its outcome needs the result.
///
/// # Safety
///
/// The kernel meets Note [Kernel contract].
#[inline(always)]
pub(crate) unsafe fn run(device: Device, kernel: &Kernel) -> Result<Outcome> {
    // SAFETY: the caller's promise.
    unsafe {
        match device {
            Device::Cpu => cpu::run(kernel),
            Device::Cuda(index) => run_on_cuda(index, kernel),
        }
    }
}

#[inline(never)]
unsafe fn run_on_cuda(device: u8, kernel: &Kernel) -> Result<Outcome> {
    // SAFETY: the caller's promise.
    unsafe { cuda::runtime()?.run(device, kernel) }
}

/// Sets `len` bytes to zero.
///
/// # Safety
///
/// The bytes are writable, and nothing else is using them.
pub(crate) unsafe fn zero(place: Place, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match place.device {
            Device::Cpu => cpu::zero(place.address, len),
            Device::Cuda(index) => cuda::runtime()?.zero(index, place.address, len)?,
        }
    }
    Ok(())
}

/// Copies `len` bytes between any two devices; see [`cuda::Runtime::copy`] for `non_blocking`.
///
/// # Safety
///
/// Both runs are valid and distinct, and nothing else is writing to either.
#[inline]
pub(crate) unsafe fn copy(to: Place, from: Place, len: usize, non_blocking: bool) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match (to.device, from.device) {
            _ if len == 0 => {}
            (Device::Cpu, Device::Cpu) => cpu::copy(to.address, from.address, len),
            _ => cuda::runtime()?.copy(to, from, len, non_blocking)?,
        }
    }
    Ok(())
}
