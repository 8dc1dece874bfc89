//! Storages, and the questions about what shares memory with what.

use super::Catalog;
use super::python::{Quirk, Spelling};
use crate::base::{Device, Result, fail};
use crate::memory::{Heap, Storage};
use crate::script::bind::Args;
use crate::script::value;
use crate::tensor::Tensor;

const STORAGE: &str = "storage: storage";

/// A count of bytes in this slot.
pub(super) fn nbytes(a: &Args, slot: usize) -> Result<usize> {
    let count = a.int(slot);
    usize::try_from(count)
        .or_else(|_| fail!(Argument, "a size in bytes cannot be negative, but this is {count}"))
}

/// The storage of the tensor or storage in this slot.
pub(super) fn storage_of(a: &Args, slot: usize) -> Storage {
    a.opt_tensor(slot).map_or_else(|| a.storage(slot).borrow(), Tensor::storage)
}

pub(super) fn add(c: &mut Catalog) {
    add_constructors(c);
    add_questions(c);
    add_changes(c);
    add_bytes(c);
}

fn add_constructors(c: &mut Catalog) {
    c.add("storage", "A tensor's storage, a new one of zeros, or one that takes over a data pointer.", ("[ones(3).storage().nbytes(), storage(5).nbytes()]", "[12, 5]"))
        .python("new_storage({*})")
        .spelled_if(|a| Ok(a.opt_tensor(0).is_some()), Spelling::Template("{0}.untyped_storage()"))
        .form("input: tensor", |a| Ok(a.tensor(0).storage()))
        .form("nbytes: int, *, device: device = \"cpu\", resizable: bool = true, pin_memory: bool = false", |a| {
            let heap = match (a.device(1)?, a.bool(3)) {
                (Device::Cpu, true) => Heap::pinned()?,
                (device, true) => fail!(Device, "only host memory can be pinned, not {device}"; "leave out `device` or `pin_memory`"),
                (device, false) => Heap::of(device)?,
            };
            Storage::allocate(heap, nbytes(a, 0)?, a.bool(2))
        })
        .form("pointer: pointer, *, resizable: bool = false", |a| Storage::from_data_ptr(&mut a.pointer(0).lock(), a.bool(1)));
    c.add(
        "untyped_storage",
        "A tensor's storage, as a borrow.",
        ("let t = ones(3); t[1..].untyped_storage() == t.storage()", "true"),
    )
    .form("input: tensor", |a| Ok(a.tensor(0).storage()));
    c.add(
        "null_storage",
        "No storage: safe to ask, and `undefined` to change.",
        ("null_storage().valid()", "false"),
    )
    .spelled(Spelling::LACKING)
    .form("", |_| Ok(Storage::null()));
    c.add(
        "share",
        "The same storage as a new owner.",
        ("let s = storage(1); let other = s.share(); s.use_count()", "2"),
    )
    .python("{0}")
    .form(STORAGE, |a| Ok(a.storage(0).share()));
    c.add(
        "borrow",
        "The same storage, without counting as an owner. It never dangles.",
        ("let s = storage(1); let other = s.borrow(); s.use_count()", "1"),
    )
    .python("{0}")
    .form(STORAGE, |a| Ok(Storage::borrow(&a.storage(0))));
}

fn add_questions(c: &mut Catalog) {
    const EITHER: &str = "input: tensor|storage, other: tensor|storage";
    c.add(
        "is_alias_of",
        "Whether both are on one storage, even if they touch different bytes or none.",
        ("let t = ones(4); t[..2].is_alias_of(t[2..].storage())", "true"),
    )
    .python("is_alias_of({0}, {1})")
    .form(EITHER, |a| Ok(storage_of(a, 0).is_alias_of(&storage_of(a, 1))));
    c.add(
        "shares_memory",
        "Whether at least one byte belongs to both. Exact at every size.",
        ("let t = ones(4); shares_memory(t[\"::2\"], t[\"1::2\"])", "false"),
    )
    .spelled(Spelling::LACKING)
    .form(EITHER, |a| {
        let elements =
            |slot| a.opt_tensor(slot).map_or_else(|| a.storage(slot).as_bytes(), |tensor| Ok(tensor.clone()));
        Ok(storage_of(a, 0).is_alias_of(&storage_of(a, 1)) && elements(0)?.shares_memory(&elements(1)?)?)
    });
    c.add(
        "has_internal_overlap",
        "Whether two elements have one address. Exact.",
        ("has_internal_overlap(ones(4).unfold(0, 2, 1))", "true"),
    )
    .spelled(Spelling::LACKING)
    .form("input: tensor", |a| a.tensor(0).has_internal_overlap());
    c.add("==", "Whether both are the same storage.", ("let s = storage(1); s == s.share()", "true"))
        .python("is_alias_of({0}, {1})")
        .form("storage: storage, other: storage", |a| Ok(*a.storage(0) == *a.storage(1)));
    c.add("!=", "Whether they are different storages.", ("storage(1) != storage(1)", "true"))
        .python("not is_alias_of({0}, {1})")
        .form("storage: storage, other: storage", |a| Ok(*a.storage(0) != *a.storage(1)));
    c.add("valid", "False for a null storage. One of 0 bytes is valid.", ("storage(0).valid()", "true"))
        .spelled(Spelling::LACKING)
        .form(STORAGE, |a| Ok(a.storage(0).is_valid()));
    c.add("nbytes", "A storage's size in bytes.", ("storage(6).nbytes()", "6"))
        .python("{0}.nbytes()")
        .quirk(Quirk::GivesLayout)
        .property()
        .form(STORAGE, |a| Ok(a.storage(0).nbytes()));
    for name in ["size", "len"] {
        c.add(name, "The same as a storage's `nbytes`.", (format!("storage(6).{name}()"), "6"))
            .python("{0}.nbytes()")
            .quirk(Quirk::GivesLayout)
            .form(STORAGE, |a| Ok(a.storage(0).nbytes()));
    }
    c.add("capacity", "How far it can grow without new memory.", ("storage(6).capacity() >= 6", "true"))
        .spelled(Spelling::LACKING)
        .form(STORAGE, |a| Ok(a.storage(0).capacity()));
    c.add(
        "resizable",
        "Whether it may get new memory.",
        ("storage(1, #{ resizable: false }).resizable()", "false"),
    )
    .spelled(Spelling::LACKING)
    .form(STORAGE, |a| Ok(a.storage(0).is_resizable()));
    c.add("device", "Where a storage's bytes are. That never changes.", ("storage(0).device", "\"cpu\""))
        .python("str({0}.device)")
        .property()
        .form(STORAGE, |a| Ok(a.storage(0).device()));
    c.add("device_type", "`\"cpu\"` or `\"cuda\"`.", ("storage(1).device_type()", "\"cpu\""))
        .python("{0}.device.type")
        .quirk(Quirk::NamesDevice)
        .property()
        .form(STORAGE, |a| Ok(a.storage(0).device().type_name()));
    c.add("is_cuda", "Whether a storage is on a CUDA device.", ("storage(1).is_cuda", "false"))
        .quirk(Quirk::NamesDevice)
        .property()
        .form(STORAGE, |a| Ok(a.storage(0).device().is_cuda()));
    c.add(
        "is_pinned",
        "Whether a storage is in page-locked host memory.",
        ("storage(1).is_pinned()", "false"),
    )
    .form(STORAGE, |a| Ok(a.storage(0).is_pinned()));
    c.add(
        "data_ptr",
        "The address of a storage's first byte, or 0 if it has none.",
        ("storage(1).data_ptr() % 64", "0"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(STORAGE, |a| Ok(a.storage(0).data_ptr()));
    c.add(
        "use_count",
        "Counts the owners: each tensor on it, the value from `storage(...)`, and each `share()`.",
        ("let t = ones(2); let view = t[1..]; t.storage().use_count()", "2"),
    )
    .spelled(Spelling::LACKING)
    .form(STORAGE, |a| Ok(a.storage(0).use_count()));
    c.add("unique", "Whether it has exactly one owner.", ("let t = ones(2); t.storage().unique()", "true"))
        .spelled(Spelling::LACKING)
        .form(STORAGE, |a| Ok(a.storage(0).use_count() == 1));
}

fn add_changes(c: &mut Catalog) {
    type Resize = fn(&Storage, usize) -> Result<()>;
    let resizes: [(&str, &str, (&str, &str), Resize); 3] = [
        (
            "resize_",
            "Changes a storage's size and keeps the bytes that still fit. New bytes are zero, and 0 frees the memory.",
            ("storage(1).fill_(7).resize_(3).tolist()", "[7, 0, 0]"),
            Storage::resize_,
        ),
        (
            "set_nbytes",
            "As `resize_`, but never gives memory back, and works on a fixed storage within its allocation.",
            ("storage(8, #{ resizable: false }).set_nbytes(4).nbytes()", "4"),
            Storage::set_nbytes,
        ),
        (
            "reserve_",
            "Makes the capacity at least `nbytes`.",
            ("storage(1).reserve_(4096).capacity() >= 4096", "true"),
            Storage::reserve_,
        ),
    ];
    for (name, doc, example, resize) in resizes {
        let spelling = if name == "resize_" { Spelling::Alike } else { Spelling::LACKING };
        c.add(name, doc, example).spelled(spelling).form("storage: storage, nbytes: int", move |a| {
            resize(&a.storage(0), nbytes(a, 1)?)?;
            Ok(a.value(0))
        });
    }
    const WITH_POINTER: &str = "storage: storage, pointer: pointer";
    c.add(
        "set_data_ptr",
        "Moves a pointer in and returns the old one. The size becomes the new allocation's.",
        ("storage(2).set_data_ptr(allocator(\"cpu\").allocate(8)).nbytes()", "2"),
    )
    .spelled(Spelling::LACKING)
    .form(WITH_POINTER, |a| a.storage(0).set_data_ptr(&mut a.pointer(1).lock()));
    c.add(
        "set_data_ptr_noswap",
        "Moves a pointer in and frees the old one.",
        ("let s = storage(2); s.set_data_ptr_noswap(allocator(\"cpu\").allocate(8)); s.nbytes()", "8"),
    )
    .spelled(Spelling::LACKING)
    .form(WITH_POINTER, |a| a.storage(0).set_data_ptr(&mut a.pointer(1).lock()).map(drop));
    c.add(
        "release",
        "Moves the pointer out and leaves 0 bytes.",
        ("let s = storage(2); [s.release().nbytes(), s.nbytes()]", "[2, 0]"),
    )
    .spelled(Spelling::LACKING)
    .form(STORAGE, |a| a.storage(0).release());
}

fn add_bytes(c: &mut Catalog) {
    c.add(
        "tolist",
        "A storage's bytes as an array.",
        ("tensor(258, #{ dtype: int16 }).storage().tolist()", "[2, 1]"),
    )
    .quirk(Quirk::GivesElements)
    .form(STORAGE, |a| value::to_list(&a.storage(0).as_bytes()?));
    c.add("[]", "One byte of a storage.", ("storage(2).fill_(9)[-1]", "9"))
        .quirk(Quirk::GivesElements)
        .form("storage: storage, index: int", |a| Storage::get(&a.storage(0), a.int(1)));
    c.add("[]=", "Sets one byte of a storage.", ("let s = storage(2); s[1] = 5; s.tolist()", "[0, 5]"))
        .form("storage: storage, index: int, value: int", |a| a.storage(0).set(a.int(1), a.int(2)));
    c.add("fill_", "Sets every byte of a storage.", ("storage(2).fill_(255).tolist()", "[255, 255]")).form(
        "storage: storage, value: int",
        |a| {
            a.storage(0).fill_(a.int(1))?;
            Ok(a.value(0))
        },
    );
    c.add(
        "copy_",
        "Copies the bytes of a storage of the same size, on any device.",
        ("storage(2).copy_(storage(2).fill_(3)).tolist()", "[3, 3]"),
    )
    .form("storage: storage, src: storage, non_blocking: bool = false", |a| {
        a.storage(0).copy_(&a.storage(1), a.bool(2))?;
        Ok(a.value(0))
    });
    c.add("clone", "A new storage with the same bytes.", ("let s = storage(2); s.clone() == s", "false"))
        .form(STORAGE, |a| a.storage(0).copy());
    c.add(
        "to",
        "The storage itself if it is on the device, and otherwise a copy there.",
        ("let s = storage(2); s.to(\"cpu\") == s", "true"),
    )
    .python("{0}.to(device=torch.device({1}), non_blocking={2})")
    .form("storage: storage, device: device, non_blocking: bool = false", |a| {
        a.storage(0).to_device(a.device(1)?, a.bool(2))
    });
    c.add("cpu", "A storage in host memory.", ("storage(2).cuda().cpu().device", "\"cpu\""))
        .quirk(Quirk::NamesDevice)
        .form(STORAGE, |a| a.storage(0).to_device(Device::Cpu, false));
    c.add("cuda", "A storage on a CUDA device.", ("storage(2).cuda().device", "\"cuda:0\""))
        .quirk(Quirk::NamesDevice)
        .form("storage: storage, device: device? = (), non_blocking: bool = false", |a| {
            a.storage(0).to_device(super::copy::cuda_device(a, 1)?, a.bool(2))
        });
    c.add(
        "pin_memory",
        "A host storage in page-locked memory.",
        ("storage(2).pin_memory().is_pinned()", "true"),
    )
    .quirk(Quirk::NamesDevice)
    .form(STORAGE, |a| a.storage(0).pin_memory());
}
