//! `torch.cuda`: devices, the thread's current device, and memory statistics.

use std::cell::Cell;

use super::Heap;
pub use crate::backend::cuda::{Finding, diagnose, emulate, is_emulated};
use crate::backend::cuda::{Runtime, runtime, started};
use crate::base::{Device, Result, fail};

thread_local! {
    static CURRENT: Cell<u8> = const { Cell::new(0) };
}

/// The runtime, if it has a device with this index.
pub(super) fn runtime_for(index: u8) -> Result<&'static dyn Runtime> {
    checked_index(index.into())?;
    runtime()
}

/// The index, if such a device exists.
pub fn checked_index(index: i64) -> Result<u8> {
    let count = runtime()?.device_count();
    match u8::try_from(index) {
        Ok(index) if index < count => Ok(index),
        _ => fail!(Device, "there is no device cuda:{index}"; "`cuda::device_count()` is {count}"),
    }
}

/// Whether there is a real or emulated device.
pub fn is_available() -> bool {
    device_count() > 0
}

/// How many devices there are; 0 without a driver.
pub fn device_count() -> u8 {
    runtime().map_or(0, Runtime::device_count)
}

/// The device that a plain `"cuda"` means on this thread.
pub fn current_device() -> Result<u8> {
    checked_index(CURRENT.get().into())
}

/// Changes this thread's current device.
pub fn set_device(index: u8) -> Result<()> {
    runtime_for(index)?;
    CURRENT.set(index);
    Ok(())
}

/// Runs `body` with another current device, and restores the former one however it ends.
pub fn with_device<R>(index: u8, body: impl FnOnce() -> R) -> Result<R> {
    struct Restore(u8);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0);
        }
    }
    let _restore = Restore(CURRENT.get());
    set_device(index)?;
    Ok(body())
}

/// The device's product name.
pub fn device_name(index: u8) -> Result<String> {
    runtime_for(index)?.device_name(index)
}

/// Waits for the device's queued work.
pub fn synchronize(index: u8) -> Result<()> {
    runtime_for(index)?.synchronize(index)
}

/// Free and total bytes on the device. [`Heap::stats`] has tensh's own share.
pub fn mem_get_info(index: u8) -> Result<(usize, usize)> {
    runtime_for(index)?.memory_info(index)
}

/// Gives all cached device and pinned memory back to the driver.
pub fn empty_cache() {
    if let Some(runtime) = started() {
        runtime.empty_cache();
    }
    Heap::cuda_heaps().for_each(Heap::empty_cache);
}

impl std::str::FromStr for Device {
    type Err = crate::base::Error;

    /// Reads `cpu`, `cuda` (the current device) or `cuda:N`, and checks that the device exists.
    fn from_str(text: &str) -> Result<Device> {
        let index =
            text.strip_prefix("cuda:").filter(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()));
        match (text, index.and_then(|digits| digits.parse().ok())) {
            ("cpu" | "cpu:0", _) => Ok(Device::Cpu),
            ("cuda", _) => current_device().map(Device::Cuda),
            (_, Some(index)) => checked_index(index).map(Device::Cuda),
            _ => fail!(Device, "{text:?} is not a device"; "devices are \"cpu\", \"cuda\" and \"cuda:N\""),
        }
    }
}
