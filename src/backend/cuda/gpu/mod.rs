//! Real GPUs, through libraries that are loaded at run time.
//!
//! Memory and copies need only the driver. NVRTC is loaded by the first kernel that is not in the disk cache, cuBLAS
//! by the first product, and a device gets its context when it is first used.

mod cache;
mod cublas;
mod device;
mod discovery;
mod driver;
mod kernels;
mod nvrtc;
mod sources;
mod staging;

use std::sync::OnceLock;

use cudarc::driver::sys;
use parking_lot::Mutex;

use super::memory::{Lent, PinnedPool};
use super::{Finding, Release, Runtime};
use crate::backend::kernel::{Kernel, Loop, Outcome};
use crate::backend::{Allocator, Place, cpu};
use crate::base::{Code, Device, Error, Result, human_bytes};
use cublas::Cublas;
use device::Gpu;
use driver::{Properties, check};
use nvrtc::Nvrtc;

/// The driver's version, and the libraries that go with it.
struct Toolkit {
    driver_version: u32,
    /// The newest major version of CUDA that the driver and all the devices can run.
    newest: u32,
    nvrtc: OnceLock<Result<Nvrtc>>,
    cublas: OnceLock<Result<Cublas>>,
}

impl Toolkit {
    fn new(driver_version: u32, devices: &[Properties]) -> Toolkit {
        let dropped_by_13 = devices.iter().any(|device| device.architecture < 75);
        let newest = (driver_version / 1000).min(if dropped_by_13 { 12 } else { u32::MAX });
        Toolkit { driver_version, newest, nvrtc: OnceLock::new(), cublas: OnceLock::new() }
    }

    fn nvrtc(&self) -> Result<&Nvrtc> {
        self.nvrtc.get_or_init(|| Nvrtc::find(self.newest)).as_ref().map_err(Clone::clone)
    }

    fn cublas(&self) -> Result<&Cublas> {
        self.cublas.get_or_init(|| Cublas::find(self.newest)).as_ref().map_err(Clone::clone)
    }
}

pub(super) struct Gpus {
    toolkit: &'static Toolkit,
    properties: &'static [Properties],
    opened: Vec<OnceLock<Gpu>>,
    /// Held while a device is opened. A failure is not remembered, since a full device may have room later.
    opening: Mutex<()>,
}

impl Gpus {
    /// Starts the driver. What this returns is meant to last as long as the process.
    pub fn start() -> Result<Gpus> {
        let (version, properties) = driver::start().map_err(|error| {
            let remedy = error.hint().unwrap_or("see `tensh doctor`");
            Error::new(Code::Device, format!("CUDA is not available: {error}, and --emulate-cuda is off"))
                .with_hint(format!("{remedy}, or pass --emulate-cuda to run on emulated devices"))
        })?;
        Ok(Gpus {
            toolkit: Box::leak(Box::new(Toolkit::new(version, &properties))),
            opened: properties.iter().map(|_| OnceLock::new()).collect(),
            properties: properties.leak(),
            opening: Mutex::new(()),
        })
    }

    #[inline]
    fn gpu(&self, device: u8) -> Result<&Gpu> {
        let slot = &self.opened[usize::from(device)];
        if let Some(gpu) = slot.get() {
            return Ok(gpu);
        }
        let _opening = self.opening.lock();
        match slot.get() {
            Some(gpu) => Ok(gpu),
            None => {
                let gpu = Gpu::open(device, &self.properties[usize::from(device)], self.toolkit)?;
                Ok(slot.get_or_init(|| gpu))
            }
        }
    }
}

impl Runtime for Gpus {
    fn is_emulated(&self) -> bool {
        false
    }

    fn device_count(&self) -> u8 {
        self.properties.len() as u8
    }

    fn device_name(&self, device: u8) -> Result<String> {
        Ok(self.properties[usize::from(device)].name.clone())
    }

    fn memory_info(&self, device: u8) -> Result<(usize, usize)> {
        self.gpu(device)?.queue.memory_info()
    }

    fn allocator(&'static self, device: u8) -> Result<Box<dyn Allocator>> {
        Ok(Box::new(Lent(&self.gpu(device)?.pool)))
    }

    fn pinned_allocator(&'static self) -> Result<Box<dyn Allocator>> {
        // A context costs hundreds of megabytes, so one that exists is preferred.
        let gpu = self.opened.iter().find_map(OnceLock::get).map_or_else(|| self.gpu(0), Ok)?;
        Ok(Box::new(PinnedPool::new(sources::PinnedMemory(gpu.queue))))
    }

    fn synchronize(&self, device: u8) -> Result<()> {
        self.opened[usize::from(device)].get().map_or(Ok(()), Gpu::synchronize)
    }

    fn after_queued_work(&self, device: u8, nbytes: usize, release: Release) {
        match self.opened[usize::from(device)].get() {
            Some(gpu) => gpu.defer(nbytes, release),
            None => release(),
        }
    }

    fn empty_cache(&self) {
        self.opened.iter().filter_map(OnceLock::get).for_each(Gpu::release_host_memory);
    }

    unsafe fn digest(&self, device: u8, elements: &Loop) -> Result<Option<u64>> {
        // SAFETY: the caller's promise.
        unsafe { kernels::digest(self.gpu(device)?, elements) }.map(Some)
    }

    unsafe fn zero(&self, device: u8, address: usize, len: usize) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.gpu(device)?.fill(address, 0, len) }
    }

    unsafe fn copy(&self, to: Place, from: Place, len: usize, non_blocking: bool) -> Result<()> {
        // SAFETY: the caller's promise, which for a `non_blocking` copy includes the wait.
        unsafe {
            match (to.device, from.device) {
                (Device::Cpu, Device::Cpu) => cpu::copy(to.address, from.address, len),
                (Device::Cuda(device), Device::Cpu) if non_blocking => {
                    self.gpu(device)?.upload(to.address, from.address, len)?;
                }
                (Device::Cuda(device), Device::Cpu) => {
                    self.gpu(device)?.upload_now(to.address, from.address, len)?;
                }
                (Device::Cpu, Device::Cuda(device)) => {
                    let gpu = self.gpu(device)?;
                    gpu.download(to.address, from.address, len)?;
                    if !non_blocking {
                        gpu.synchronize()?;
                    }
                }
                (Device::Cuda(target), Device::Cuda(source)) if target == source => {
                    self.gpu(target)?.copy_within(to.address, from.address, len)?;
                }
                (Device::Cuda(target), Device::Cuda(source)) => {
                    let (target, source) = (&self.gpu(target)?.queue, &self.gpu(source)?.queue);
                    let (to, from) = (to.address as u64, from.address as u64);
                    target.follow(source)?;
                    let _current = target.enter()?;
                    let status =
                        sys::cuMemcpyPeerAsync(to, target.context, from, source.context, len, target.stream);
                    check(status, "copy between devices")?;
                    source.follow(target)?;
                }
            }
        }
        Ok(())
    }

    unsafe fn run(&self, device: u8, kernel: &Kernel) -> Result<Outcome> {
        // SAFETY: the caller's promise.
        unsafe { kernels::run(self.gpu(device)?, kernel) }
    }
}

/// See [`super::diagnose`]. It makes no context, so it works on a device that is full.
pub(super) fn diagnose() -> Vec<Finding> {
    let finding = |part: &str, outcome| Finding { part: part.into(), outcome };
    let started = driver::start();
    let toolkit = match &started {
        Ok((version, devices)) => Toolkit::new(*version, devices),
        Err(_) => Toolkit::new(u32::MAX, &[]),
    };
    let devices = started.as_ref().map_or(&[][..], |(_, devices)| devices);

    let version =
        |(version, _): &(u32, _)| format!("supports CUDA {}.{}", version / 1000, version / 10 % 100);
    let mut findings = vec![finding("driver", started.as_ref().map(version).map_err(Clone::clone))];
    for (index, Properties { name, architecture, total_bytes, can_map, .. }) in devices.iter().enumerate() {
        let (memory, growth) = (human_bytes(*total_bytes), if *can_map { "mapping" } else { "copying" });
        let description = format!("{name}, sm_{architecture}, {memory}, storages grow by {growth}");
        findings.push(finding(&format!("cuda:{index}"), Ok(description)));
    }
    // Only a compilation shows whether NVRTC finds its builtins and knows the device.
    let nvrtc = toolkit.nvrtc().and_then(|nvrtc| {
        for &Properties { architecture, .. } in devices {
            nvrtc.compile(
                "extern \"C\" __global__ void tensh() {}",
                architecture,
                nvrtc.forms(architecture)[0],
            )?;
        }
        Ok(nvrtc.description.clone())
    });
    findings.push(finding("NVRTC", nvrtc));
    findings.push(finding("cuBLAS", toolkit.cublas().map(|cublas| cublas.description.clone())));
    if !devices.is_empty() {
        findings.push(finding("kernel cache", Ok(cache::describe())));
    }
    findings
}
