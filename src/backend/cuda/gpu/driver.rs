//! The NVIDIA driver: starting it, its errors, and one context and stream for each device.

use std::ffi::{CStr, c_int};
use std::mem::MaybeUninit;
use std::ptr::null_mut;

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::super::memory::exhausted;
use crate::base::{Code, Error, Result, fail};

/// Every driver function that tensh calls. cudarc panics on one that is missing, so all are looked up at the start.
const FUNCTIONS: &str = "cuCtxGetCurrent cuCtxSetCurrent cuDeviceGet cuDeviceGetAttribute cuDeviceGetCount \
    cuDeviceGetName cuDevicePrimaryCtxRetain cuDeviceTotalMem_v2 cuDriverGetVersion cuEventCreate cuEventRecord \
    cuGetErrorString cuInit cuLaunchKernel cuMemAlloc_v2 cuMemFree_v2 cuMemFreeHost cuMemGetInfo_v2 cuMemHostAlloc \
    cuMemcpyDtoDAsync_v2 cuMemcpyDtoHAsync_v2 cuMemcpyHtoDAsync_v2 cuMemcpyPeerAsync cuMemsetD8Async \
    cuModuleGetFunction cuModuleLoadData cuStreamCreate cuStreamSynchronize cuStreamWaitEvent";

/// Those of the virtual memory API, without which storages grow by copying.
const MAPPING_FUNCTIONS: &str = "cuMemAddressFree cuMemAddressReserve cuMemCreate cuMemGetAllocationGranularity \
    cuMemMap cuMemRelease cuMemSetAccess cuMemUnmap";

/// Turns the status of a call that was meant to `purpose` into a result.
#[inline]
pub(super) fn check(status: CUresult, purpose: &str) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => Err(exhausted()),
        _ => Err(Error::new(
            Code::Device,
            format!("the CUDA driver could not {purpose}: {}", describe(status)),
        )
        .with_hint(
            "`tensh doctor` checks the installation; after a fault on the device, restart the process",
        )),
    }
}

#[cold]
fn describe(status: CUresult) -> String {
    let mut text = std::ptr::null();
    // SAFETY: the driver leaves the pointer null, or points it at a static string.
    let text = unsafe {
        sys::cuGetErrorString(status, &mut text);
        if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
    };
    format!("{} (error {})", text.to_string_lossy(), status as u32)
}

/// The value that a driver call leaves behind its first argument.
///
/// # Safety
///
/// The call writes that value whenever it succeeds.
pub(super) unsafe fn output<T>(purpose: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<T> {
    let mut value = MaybeUninit::uninit();
    check(call(value.as_mut_ptr()), purpose)?;
    // SAFETY: the caller's promise.
    Ok(unsafe { value.assume_init() })
}

fn first_missing(functions: &str) -> Option<&str> {
    // SAFETY: `start` has found the library, and the symbols are not used.
    functions.split(' ').find(|name| unsafe { sys::culib().get::<*const ()>(name.as_bytes()) }.is_err())
}

/// Loads and starts the driver. Returns the newest CUDA version that it supports, such as 12080, and its devices.
pub(super) fn start() -> Result<(u32, Vec<Properties>)> {
    // SAFETY: loading the driver has no preconditions.
    if !unsafe { sys::is_culib_present() } {
        fail!(Device, "no NVIDIA driver (libcuda) was found"; "install the driver (a container also needs `--gpus all`)");
    }
    if let Some(name) = first_missing(FUNCTIONS) {
        fail!(Device, "the NVIDIA driver lacks {name}"; "update the driver");
    }
    // SAFETY: each call only writes its output.
    unsafe {
        let status = sys::cuInit(0);
        let count = match status {
            CUresult::CUDA_SUCCESS => output("count devices", |count| sys::cuDeviceGetCount(count))?,
            CUresult::CUDA_ERROR_NO_DEVICE => 0,
            _ => {
                fail!(Device, "the NVIDIA driver says {}", describe(status); "see whether `nvidia-smi` works")
            }
        };
        if count == 0 {
            fail!(Device, "the NVIDIA driver sees no device"; "check `nvidia-smi` and CUDA_VISIBLE_DEVICES");
        }
        let version = output("tell its version", |version| sys::cuDriverGetVersion(version))?;
        Ok((version as u32, (0..count.min(u8::MAX.into())).map(Properties::of).collect::<Result<_>>()?))
    }
}

/// What is known of a device without making a context on it.
pub(super) struct Properties {
    pub handle: sys::CUdevice,
    pub name: String,
    pub total_bytes: usize,
    /// The compute capability, such as 90.
    pub architecture: u32,
    pub multiprocessors: usize,
    pub can_map: bool,
}

impl Properties {
    fn of(ordinal: c_int) -> Result<Properties> {
        const PURPOSE: &str = "describe a device";
        // SAFETY: each call only writes its output, and the name's last byte stays 0.
        unsafe {
            let handle = output(PURPOSE, |handle| sys::cuDeviceGet(handle, ordinal))?;
            let attribute = |which| output(PURPOSE, |value| sys::cuDeviceGetAttribute(value, which, handle));
            let mut name = [0; 256];
            check(sys::cuDeviceGetName(name.as_mut_ptr(), 255, handle), PURPOSE)?;
            let major = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
            let minor = attribute(Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?;
            let mapping = attribute(Attribute::CU_DEVICE_ATTRIBUTE_VIRTUAL_ADDRESS_MANAGEMENT_SUPPORTED);
            Ok(Properties {
                handle,
                name: CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned(),
                total_bytes: output(PURPOSE, |bytes| sys::cuDeviceTotalMem_v2(bytes, handle))?,
                architecture: (10 * major + minor) as u32,
                multiprocessors: attribute(Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)? as usize,
                can_map: mapping.is_ok_and(|supported| supported != 0)
                    && first_missing(MAPPING_FUNCTIONS).is_none(),
            })
        }
    }
}

/// A device's primary context, and the one stream on which all its work is queued. They last as long as the process.
#[derive(Clone, Copy)]
pub(super) struct Queue {
    pub context: sys::CUcontext,
    pub stream: sys::CUstream,
    /// Marks a point in the stream for another device to wait for.
    event: sys::CUevent,
}

// SAFETY: the driver lets any thread use its handles.
unsafe impl Send for Queue {}
// SAFETY: the driver locks what needs it.
unsafe impl Sync for Queue {}

impl Queue {
    pub fn open(device: &Properties) -> Result<Queue> {
        const PURPOSE: &str = "open a device";
        // SAFETY: each call only writes its output, and the last two have the context current.
        unsafe {
            let context = output(PURPOSE, |context| sys::cuDevicePrimaryCtxRetain(context, device.handle))?;
            let _current = Current::set(context)?;
            let stream_flags = sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
            let event_flags = sys::CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
            Ok(Queue {
                context,
                stream: output(PURPOSE, |stream| sys::cuStreamCreate(stream, stream_flags))?,
                event: output(PURPOSE, |event| sys::cuEventCreate(event, event_flags))?,
            })
        }
    }

    /// Makes the context current on this thread, for as long as the guard lives.
    #[inline]
    pub fn enter(&self) -> Result<Current> {
        Current::set(self.context)
    }

    /// Makes one driver call with the context current.
    #[inline]
    pub fn call(&self, purpose: &str, call: impl FnOnce() -> CUresult) -> Result<()> {
        let _current = self.enter()?;
        check(call(), purpose)
    }

    pub fn synchronize(&self) -> Result<()> {
        // SAFETY: the stream is alive.
        self.call("finish a device's work", || unsafe { sys::cuStreamSynchronize(self.stream) })
    }

    /// The device's free and total bytes.
    pub fn memory_info(&self) -> Result<(usize, usize)> {
        let (mut free, mut total) = (0, 0);
        // SAFETY: the call only writes its outputs.
        self.call("measure memory", || unsafe { sys::cuMemGetInfo_v2(&mut free, &mut total) })?;
        Ok((free, total))
    }

    /// Makes work queued here from now on wait for all that is queued on `other` so far.
    pub fn follow(&self, other: &Queue) -> Result<()> {
        const PURPOSE: &str = "order two devices' work";
        // SAFETY: the handles are alive. Should another thread record the event again in between, the wait only
        // covers more of the same stream.
        unsafe {
            other.call(PURPOSE, || sys::cuEventRecord(other.event, other.stream))?;
            self.call(PURPOSE, || sys::cuStreamWaitEvent(self.stream, other.event, 0))
        }
    }
}

/// Puts back the context that was current before, which may be an embedder's.
pub(super) struct Current {
    displaced: sys::CUcontext,
}

impl Current {
    #[inline]
    fn set(context: sys::CUcontext) -> Result<Current> {
        const PURPOSE: &str = "select a device";
        // SAFETY: the context is alive, and the first call only writes its output.
        unsafe {
            let displaced = output(PURPOSE, |current| sys::cuCtxGetCurrent(current))?;
            if displaced == context {
                return Ok(Current { displaced: null_mut() });
            }
            check(sys::cuCtxSetCurrent(context), PURPOSE)?;
            Ok(Current { displaced })
        }
    }
}

impl Drop for Current {
    #[inline]
    fn drop(&mut self) {
        if !self.displaced.is_null() {
            // SAFETY: this context was current a moment ago.
            unsafe { sys::cuCtxSetCurrent(self.displaced) };
        }
    }
}
