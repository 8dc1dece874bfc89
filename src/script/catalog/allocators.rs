//! Allocators and the data pointers that they hand out.

use super::Catalog;
use super::storage::nbytes;
use crate::base::Device;
use crate::memory::{DataPtr, Heap};
use crate::script::value::record;

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "allocator",
        "The allocator of a device, of `\"pinned\"` memory, or of a storage (`()` if it has none).",
        ("storage(1).allocator() == allocator(\"cpu\")", "true"),
    )
    .form("device: device", |a| match a.opt_string(0) {
        Some("pinned") => Heap::pinned(),
        _ => Heap::of(a.device(0)?),
    })
    .form("storage: storage", |a| Ok(a.storage(0).heap()));
    c.add("==", "Whether both are the same allocator.", ("allocator(\"cpu\") == allocator(\"cpu\")", "true"))
        .form("allocator: allocator, other: allocator", |a| Ok(a.allocator(0) == a.allocator(1)));
    c.add(
        "!=",
        "Whether they are different allocators.",
        ("allocator(\"cpu\") != allocator(\"pinned\")", "true"),
    )
    .form("allocator: allocator, other: allocator", |a| Ok(a.allocator(0) != a.allocator(1)));
    c.add(
        "allocate",
        "A data pointer to zeros; null for 0 bytes.",
        ("allocator(\"cpu\").allocate(16).nbytes()", "16"),
    )
    .form("allocator: allocator, nbytes: int", |a| a.allocator(0).allocate(nbytes(a, 1)?));
    c.add(
        "stats",
        "A map of `allocated`, `reserved` and `peak` bytes, counts of `allocations` and `frees`, and the bytes `resize_copied`.",
        ("let s = storage(100); s.allocator().stats().allocated >= 100", "true"),
    )
    .form("allocator: allocator", |a| {
        let stats = a.allocator(0).stats();
        Ok(record([
            ("allocated", stats.allocated),
            ("reserved", stats.reserved),
            ("peak", stats.peak),
            ("allocations", stats.allocations),
            ("frees", stats.frees),
            ("resize_copied", stats.resize_copied),
        ]))
    });
    c.add(
        "set_limit",
        "Makes allocating past this many live bytes `out_of_memory`; `()` lifts the limit.",
        ("let cpu = allocator(\"cpu\"); cpu.set_limit(64); let error = assert_throws(|| storage(65)); cpu.set_limit(()); error.code", "\"out_of_memory\""),
    )
    .form("allocator: allocator, nbytes: int?", |a| {
        a.allocator(0).set_limit(a.opt_int(1).map(|_| nbytes(a, 1)).transpose()?);
        Ok(())
    });

    const POINTER: &str = "pointer: pointer";
    c.add("null_data_ptr", "A data pointer to nothing.", ("null_data_ptr().get()", "0"))
        .form("", |_| Ok(DataPtr::null(Device::Cpu)));
    c.add(
        "valid",
        "Whether a data pointer holds memory. One that was moved or cleared does not.",
        ("let p = allocator(\"cpu\").allocate(4); storage(p); p.valid()", "false"),
    )
    .form(POINTER, |a| Ok(a.pointer(0).lock().is_valid()));
    c.add("get", "A data pointer's address, or 0.", ("allocator(\"cpu\").allocate(4).get() % 64", "0"))
        .form(POINTER, |a| Ok(a.pointer(0).lock().address()));
    c.add("nbytes", "The size of a data pointer's allocation.", ("null_data_ptr().nbytes()", "0"))
        .property()
        .form(POINTER, |a| Ok(a.pointer(0).lock().nbytes()));
    c.add(
        "device",
        "Where a data pointer's memory is.",
        ("allocator(\"cpu\").allocate(4).device", "\"cpu\""),
    )
    .property()
    .form(POINTER, |a| Ok(a.pointer(0).lock().device()));
    c.add(
        "get_deleter",
        "The name of what will free a data pointer, or `()`.",
        ("null_data_ptr().get_deleter()", "()"),
    )
    .form(POINTER, |a| Ok(a.pointer(0).lock().deleter_name().map(String::from)));
    c.add(
        "clear",
        "Frees a data pointer's memory now.",
        ("let p = allocator(\"cpu\").allocate(4); p.clear(); p.valid()", "false"),
    )
    .form(POINTER, |a| {
        a.pointer(0).lock().clear();
        Ok(())
    });
}
