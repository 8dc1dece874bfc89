//! One opened GPU: its queue, its memory, and the kernels that are loaded on it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::hash::BuildHasherDefault;

use cudarc::driver::sys;
use parking_lot::{Mutex, RwLock};

use super::super::Release;
use super::super::memory::{DevicePool, with_retry};
use super::Toolkit;
use super::cache::{self, Entry};
use super::cublas::{Gemm, Handle, Matrix};
use super::driver::{Properties, Queue, output};
use super::kernels::{THREADS, Variant};
use super::nvrtc::OPTIONS;
use super::sources::DeviceMemory;
use super::staging::Staging;
use crate::backend::{Allocator, Block};
use crate::base::{Code, Result};

/// With more than this many blocks or bytes of host memory waiting to be freed, the host waits for the device.
const MOST_DEFERRED: usize = 1024;
const MOST_DEFERRED_BYTES: usize = 256 << 20;

#[derive(Clone, Copy)]
struct Function(sys::CUfunction);

// SAFETY: the driver lets any thread launch a function.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

/// Host memory to free after the next wait.
#[derive(Default)]
struct Deferred {
    releases: Vec<Release>,
    nbytes: usize,
}

pub(super) struct Gpu {
    pub properties: &'static Properties,
    pub queue: Queue,
    pub pool: DevicePool<DeviceMemory>,
    toolkit: &'static Toolkit,
    functions: RwLock<HashMap<Variant, Function, BuildHasherDefault<ahash::AHasher>>>,
    blas: Mutex<Option<Handle>>,
    staging: Mutex<Staging>,
    deferred: Mutex<Deferred>,
}

impl Gpu {
    pub fn open(index: u8, properties: &'static Properties, toolkit: &'static Toolkit) -> Result<Gpu> {
        let queue = Queue::open(properties)?;
        let pool = DevicePool::new(index, DeviceMemory::new(queue, properties));
        let (functions, blas, staging, deferred) = Default::default();
        Ok(Gpu { properties, queue, pool, toolkit, functions, blas, staging, deferred })
    }

    /// Waits for the queued work, and frees the host memory that it was using. A failed device runs nothing more.
    pub fn synchronize(&self) -> Result<()> {
        let due = std::mem::take(&mut *self.deferred.lock());
        let outcome = self.queue.synchronize();
        due.releases.into_iter().for_each(|release| release());
        outcome
    }

    /// See [`Runtime::after_queued_work`](super::Runtime::after_queued_work).
    pub fn defer(&self, nbytes: usize, release: Release) {
        let mut deferred = self.deferred.lock();
        deferred.releases.push(release);
        deferred.nbytes += nbytes;
        if deferred.releases.len() > MOST_DEFERRED || deferred.nbytes > MOST_DEFERRED_BYTES {
            drop(deferred);
            let _ = self.synchronize();
        }
    }

    pub fn release_host_memory(&self) {
        let _ = self.synchronize();
        self.staging.lock().release(self.queue);
    }

    /// Memory for the work that is queued before it is dropped.
    pub fn scratch(&self, nbytes: usize) -> Result<Scratch<'_>> {
        let block = self.pool.allocate(nbytes.clamp(1, isize::MAX as usize / 2))?;
        Ok(Scratch { address: block.address, block: Some(block), pool: &self.pool })
    }

    /// Queues setting `len` bytes of this device, which nothing else is using, to `byte`.
    pub unsafe fn fill(&self, address: usize, byte: u8, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue.call("fill memory", || unsafe {
            sys::cuMemsetD8Async(address as u64, byte, len, self.queue.stream)
        })
    }

    /// Queues a copy between two distinct runs of this device.
    pub unsafe fn copy_within(&self, to: usize, from: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        self.queue.call("copy", || unsafe {
            sys::cuMemcpyDtoDAsync_v2(to as u64, from as u64, len, self.queue.stream)
        })
    }

    /// Queues a copy to the host, whose bytes must stay untouched until the device has been synchronised.
    pub unsafe fn download(&self, to: usize, from: usize, len: usize) -> Result<()> {
        let (to, stream) = (to as *mut c_void, self.queue.stream);
        // SAFETY: the caller's promise.
        self.queue
            .call("copy to the host", || unsafe { sys::cuMemcpyDtoHAsync_v2(to, from as u64, len, stream) })
    }

    /// Queues a copy from the host, whose bytes must stay untouched until the device has been synchronised.
    pub unsafe fn upload(&self, to: usize, from: usize, len: usize) -> Result<()> {
        let (from, stream) = (from as *const c_void, self.queue.stream);
        // SAFETY: the caller's promise.
        self.queue
            .call("copy to the device", || unsafe { sys::cuMemcpyHtoDAsync_v2(to as u64, from, len, stream) })
    }

    /// As [`upload`](Self::upload), but the host's bytes are done with on return.
    pub unsafe fn upload_now(&self, to: usize, from: usize, len: usize) -> Result<()> {
        let mut staging = self.staging.lock();
        // SAFETY: the caller's promise, and the staged bytes are this copy's alone.
        unsafe {
            if let Some(staged) = staging.take(self.queue, len)? {
                (staged as *mut u8).copy_from_nonoverlapping(from as *const u8, len);
                return self.upload(to, staged, len);
            }
            drop(staging);
            self.upload(to, from, len)?;
        }
        self.synchronize()
    }

    /// Waits for the device, and reads up to 8 of its bytes as the low ones of a word.
    pub unsafe fn read_word(&self, address: usize, len: usize) -> Result<u64> {
        let mut bytes = [0u8; 8];
        // SAFETY: the caller's promise, and `bytes` is left alone until the copy has finished.
        unsafe { self.download(bytes.as_mut_ptr() as usize, address, len) }?;
        self.synchronize()?;
        Ok(u64::from_le_bytes(bytes))
    }

    /// Queues a kernel, compiling it first if need be.
    ///
    /// # Safety
    ///
    /// `params` is the variant's `Params`, and describes memory that the kernel may use.
    pub unsafe fn launch(&self, variant: &Variant, [x, y]: [u32; 2], params: &[u64]) -> Result<()> {
        let known = self.functions.read().get(variant).copied();
        let Function(function) = known.map_or_else(|| self.load(variant), Ok)?;
        let mut arguments = [params.as_ptr() as *mut c_void];
        let (arguments, stream) = (arguments.as_mut_ptr(), self.queue.stream);
        // SAFETY: the caller's promise; the driver copies the parameters before it returns.
        let launch = || unsafe {
            sys::cuLaunchKernel(
                function,
                x,
                y,
                1,
                THREADS as u32,
                1,
                1,
                0,
                stream,
                arguments,
                std::ptr::null_mut(),
            )
        };
        with_retry(|| self.queue.call("launch a kernel", launch), || self.pool.empty_cache())
    }

    /// See [`Handle::multiply`].
    pub unsafe fn multiply(&self, gemm: &Gemm, matrices: [Matrix; 3]) -> Result<()> {
        let mut slot = self.blas.lock();
        let attempt = || {
            let handle = match &mut *slot {
                Some(handle) => handle,
                empty => empty.insert(self.toolkit.cublas()?.handle(self.queue)?),
            };
            // SAFETY: the caller's promise.
            unsafe { handle.multiply(gemm, matrices) }
        };
        with_retry(attempt, || self.pool.empty_cache())
    }

    #[cold]
    fn load(&self, variant: &Variant) -> Result<Function> {
        let function = self.load_source(&variant.source())?;
        Ok(*self.functions.write().entry(*variant).or_insert(function))
    }

    /// From the disk cache if it can, and then NVRTC is not even loaded.
    fn load_source(&self, source: &str) -> Result<Function> {
        let Properties { name, architecture, .. } = self.properties;
        let ingredients =
            format!("{name} {architecture} {} {OPTIONS:?}\n{source}", self.toolkit.driver_version);
        let entry = cache::folder().map(|folder| Entry::new(folder, &ingredients));
        if let Some(Ok(function)) = entry.as_ref().and_then(Entry::read).map(|image| self.load_image(&image))
        {
            return Ok(function);
        }
        let nvrtc = self.toolkit.nvrtc()?;
        let mut forms = nvrtc.forms(*architecture);
        loop {
            let image = nvrtc.compile(source, *architecture, forms[0])?;
            match self.load_image(&image) {
                Err(error) if error.code() == Code::Device && forms.len() > 1 => forms = &forms[1..],
                loaded => return loaded.inspect(|_| entry.iter().for_each(|entry| entry.write(&image))),
            }
        }
    }

    fn load_image(&self, image: &[u8]) -> Result<Function> {
        const PURPOSE: &str = "load a kernel";
        let _current = self.queue.enter()?;
        // SAFETY: the image is just as NVRTC made it, and each call only writes its output.
        let attempt = || unsafe {
            let module = output(PURPOSE, |module| sys::cuModuleLoadData(module, image.as_ptr().cast()))?;
            output(PURPOSE, |function| sys::cuModuleGetFunction(function, module, c"tensh".as_ptr()))
                .map(Function)
        };
        with_retry(attempt, || self.pool.empty_cache())
    }
}

pub(super) struct Scratch<'a> {
    pub address: usize,
    block: Option<Block>,
    pool: &'a DevicePool<DeviceMemory>,
}

impl Drop for Scratch<'_> {
    fn drop(&mut self) {
        if let Some(block) = self.block.take() {
            // SAFETY: the block is this pool's, and its next user queues behind the work that uses it now.
            unsafe { self.pool.free(block) }
        }
    }
}
