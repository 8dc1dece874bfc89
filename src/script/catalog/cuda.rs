//! `cuda::`, as `torch.cuda`.

use super::Catalog;
use super::python::Spelling;
use crate::base::{Device, Result, fail};
use crate::memory::{Heap, Stats, cuda};
use crate::script::bind::Args;

const ON_DEVICE: &str = "device: device? = ()";

/// The device in slot 0, or the current one.
fn index(a: &Args) -> Result<u8> {
    match a.opt_device(0)? {
        Some(Device::Cuda(index)) => Ok(index),
        Some(Device::Cpu) => {
            fail!(Device, "`{}` needs a CUDA device, not \"cpu\"", a.entry.name; "pass an index, or \"cuda:N\"")
        }
        None => cuda::current_device(),
    }
}

fn heap(a: &Args) -> Result<&'static Heap> {
    Heap::of(Device::Cuda(index(a)?))
}

/// As in PyTorch, a machine without CUDA has used none of it.
fn statistic(a: &Args, pick: fn(Stats) -> usize) -> Result<usize> {
    if !a.is_supplied(0) && !cuda::is_available() { Ok(0) } else { Ok(pick(heap(a)?.stats())) }
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "cuda::is_available",
        "Whether there is a real or emulated device.",
        ("cuda::is_available()", "cuda::device_count() > 0"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form("", |_| Ok(cuda::is_available()));
    c.add(
        "cuda::is_emulated",
        "Whether the devices are the two that `--emulate-cuda` provides.",
        ("!cuda::is_emulated() || cuda::device_count() == 2", "true"),
    )
    .spelled(Spelling::LACKING)
    .form("", |_| Ok(cuda::is_emulated()));
    c.add(
        "cuda::device_count",
        "The number of devices; 0 without a driver.",
        ("cuda::device_count() > 0", "cuda::is_available()"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form("", |_| Ok(cuda::device_count()));
    c.add(
        "cuda::current_device",
        "The index of the device that `\"cuda\"` means.",
        ("cuda::current_device()", "0"),
    )
    .form("", |_| cuda::current_device());
    c.add(
        "cuda::set_device",
        "Changes the current device.",
        ("cuda::set_device(0); ones(1).cuda().device", "\"cuda:0\""),
    )
    .form("device: device", |a| cuda::set_device(index(a)?));
    c.add(
        "cuda::device",
        "Runs a closure with another current device, and returns its value.",
        ("cuda::device(0, || ones(1).cuda().device)", "\"cuda:0\""),
    )
    .form("device: device, body: closure", |a| cuda::with_device(index(a)?, || a.call(1))?);
    c.add(
        "cuda::get_device_name",
        "The device's product name.",
        ("cuda::get_device_name(0).is_empty()", "false"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(ON_DEVICE, |a| cuda::device_name(index(a)?));
    c.add("cuda::synchronize", "Waits for the device's queued work.", ("cuda::synchronize()", "()"))
        .form(ON_DEVICE, |a| cuda::synchronize(index(a)?));
    c.add("cuda::empty_cache", "Gives cached memory back to the driver.", ("cuda::empty_cache()", "()"))
        .form("", |_| {
            cuda::empty_cache();
            Ok(())
        });
    c.add(
        "cuda::mem_get_info",
        "The device's free and total bytes.",
        ("let info = cuda::mem_get_info(); info[0] <= info[1]", "true"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(ON_DEVICE, |a| cuda::mem_get_info(index(a)?).map(<[usize; 2]>::from));
    c.add(
        "cuda::memory_allocated",
        "The live bytes on the device.",
        ("let t = ones(256).cuda(); cuda::memory_allocated() >= 1024", "true"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(ON_DEVICE, |a| statistic(a, |stats| stats.allocated));
    c.add(
        "cuda::memory_reserved",
        "The bytes held from the driver, live or cached.",
        ("let t = ones(256).cuda(); cuda::memory_reserved() >= 1024", "true"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(ON_DEVICE, |a| statistic(a, |stats| stats.reserved));
    c.add(
        "cuda::max_memory_allocated",
        "The most live bytes so far.",
        ("ones(256).cuda(); cuda::max_memory_allocated() >= 1024", "true"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(ON_DEVICE, |a| statistic(a, |stats| stats.peak));
    c.add(
        "cuda::reset_peak_memory_stats",
        "Starts that peak again from the live bytes.",
        ("cuda::reset_peak_memory_stats(); cuda::max_memory_allocated()", "cuda::memory_allocated()"),
    )
    .form(ON_DEVICE, |a| heap(a).map(Heap::reset_peak));
}
