//! Kernels for the host.

use super::kernel::{Kernel, Outcome};
use crate::base::Result;

pub(crate) unsafe fn run(kernel: &Kernel) -> Result<Outcome> {
    unimplemented!("{kernel:?}")
}

pub(crate) unsafe fn zero(address: usize, len: usize) {
    unsafe { (address as *mut u8).write_bytes(0, len) }
}

pub(crate) unsafe fn copy(to: usize, from: usize, len: usize) {
    unsafe { (to as *mut u8).copy_from_nonoverlapping(from as *const u8, len) }
}

/// Sets how many threads CPU kernels use.
pub fn set_num_threads(_count: usize) {}
