//! The device of new tensors, when none is named.

use std::str::FromStr;

use crate::base::{BriefLock, Device, Error, Result};
use crate::memory::cuda;

static DEFAULT_DEVICE: BriefLock<DefaultDevice> = BriefLock::new(DefaultDevice::Fixed(Device::Cpu));

/// Where new tensors go when no device is named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DefaultDevice {
    /// Always this one.
    Fixed(Device),
    /// Whichever CUDA device is current, as a plain `"cuda"` means.
    CurrentCuda,
}

impl From<Device> for DefaultDevice {
    fn from(device: Device) -> Self {
        DefaultDevice::Fixed(device)
    }
}

impl FromStr for DefaultDevice {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        text.parse().map(|device| {
            if text == "cuda" { DefaultDevice::CurrentCuda } else { DefaultDevice::Fixed(device) }
        })
    }
}

/// Chooses the device of new tensors, for the whole process. At first it is the CPU.
pub fn set_default_device(device: impl Into<DefaultDevice>) {
    *DEFAULT_DEVICE.lock() = device.into();
}

/// The device that a new tensor would go on now.
pub fn default_device() -> Result<Device> {
    let default = *DEFAULT_DEVICE.lock();
    match default {
        DefaultDevice::Fixed(device) => Ok(device),
        DefaultDevice::CurrentCuda => cuda::current_device().map(Device::Cuda),
    }
}
