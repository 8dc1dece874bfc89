//! The Copy group.

use super::Catalog;
use super::out::{Dtype, OUT, deliver};
use super::python::Quirk;
use crate::base::{DType, Device, Result, Scalar, fail};
use crate::memory::cuda;
use crate::ops::Options;
use crate::script::bind::Args;
use crate::tensor::Tensor;

const FORMAT: &str = "memory_format: memory_format = preserve_format";

/// Each method that converts, and its dtype.
const CASTS: [(&str, DType); 7] = [
    ("float", DType::F32),
    ("double", DType::F64),
    ("half", DType::F16),
    ("bfloat16", DType::BF16),
    ("int", DType::I32),
    ("long", DType::I64),
    ("bool", DType::Bool),
];

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "clone",
        "The same values on a new storage, with the dimensions in the same order in memory.",
        (
            "let t = ones(2, 3).T; let copy = t.clone(); [copy.is_alias_of(t), copy.stride()]",
            "[false, [1, 3]]",
        ),
    )
    .form(format!("input: tensor, *, {FORMAT}"), |a| a.tensor(0).copy_in(a.memory_format(1)));
    c.add(
        "contiguous",
        "The tensor itself if it is contiguous in the format, and otherwise a copy that is.",
        ("ones(2, 3).T.contiguous().stride()", "[2, 1]"),
    )
    .form("input: tensor, *, memory_format: memory_format = contiguous_format", |a| {
        a.tensor(0).contiguous_in(a.memory_format(1))
    });
    c.add(
        "copy_",
        "Copies another tensor here, from any device, broadcasting and converting it.",
        ("zeros(2, 2).copy_(arange(2)).tolist()", "[[0, 1], [0, 1]]"),
    )
    .quirk(Quirk::Overwrites)
    .form_in_place("input: tensor, src: operand, non_blocking: bool = false", |a| {
        match a.opt_tensor(1) {
            Some(source) => a.tensor(0).copy_from(source, a.bool(2)),
            None => a.tensor(0).fill_(a.number(1).cast(a.tensor(0).dtype())),
        }
    });
    c.add(
        "fill_",
        "Sets every element to a number, or to the value of a 0-dim tensor.",
        ("empty(2).fill_(7).tolist()", "[7, 7]"),
    )
    .quirk(Quirk::Overwrites)
    .form_in_place("input: tensor, value: operand", |a| a.tensor(0).fill_(a.operand(1)));
    c.add("zero_", "Sets every element to zero.", ("ones(2).zero_().tolist()", "[0, 0]"))
        .quirk(Quirk::Overwrites)
        .form_in_place("input: tensor", |a| a.tensor(0).zero_());
    add_conversions(c);
    add_joins(c);
    add_arrangements(c);
}

/// `to`, for forms whose last three slots are `non_blocking`, `copy` and `memory_format`.
fn convert(a: &Args, dtype: Option<DType>, device: Option<Device>, first_flag: usize) -> Result<Tensor> {
    let options = Options { dtype, device, memory_format: a.opt_memory_format(first_flag + 2), ..().into() };
    a.tensor(0).convert(options, a.bool(first_flag), a.bool(first_flag + 1))
}

/// The CUDA device in this slot, or the current one.
pub(super) fn cuda_device(a: &Args, slot: usize) -> Result<Device> {
    match a.opt_device(slot)? {
        Some(Device::Cpu) => fail!(Device, "`cuda` needs a CUDA device, not \"cpu\""; "use `to` or `cpu`"),
        Some(device) => Ok(device),
        None => cuda::current_device().map(Device::Cuda),
    }
}

fn formatted(a: &Args, options: impl Into<Options>, slot: usize) -> Options {
    Options { memory_format: a.opt_memory_format(slot), ..options.into() }
}

fn add_conversions(c: &mut Catalog) {
    let flags = format!("non_blocking: bool = false, copy: bool = false, *, {FORMAT}");
    c.add(
        "to",
        "The tensor itself if it has the dtype, device and format, and otherwise a converted copy.",
        ("let t = ones(1); [t.to(float32).is_same(t), t.to(\"cpu\", int8).dtype]", "[true, int8]"),
    )
    .form(format!("input: tensor, dtype: dtype, {flags}"), |a| convert(a, Some(a.dtype(1)), None, 2))
    .form(format!("input: tensor, device: device? = (), dtype: dtype? = (), {flags}"), |a| {
        convert(a, a.opt_dtype(2), a.opt_device(1)?, 3)
    })
    .form(format!("input: tensor, other: tensor, {flags}"), |a| {
        let like = Options::default().or_like(a.tensor(1))?;
        convert(a, like.dtype, like.device, 2)
    });
    c.add("cpu", "`to(\"cpu\")`", ("ones(1).cuda().cpu().device", "\"cpu\""))
        .quirk(Quirk::NamesDevice)
        .form(format!("input: tensor, *, {FORMAT}"), |a| {
            a.tensor(0).convert(formatted(a, Device::Cpu, 1), false, false)
        });
    c.add(
        "cuda",
        "`to` a CUDA device: by default the current one.",
        ("ones(1).cuda(0).device", "\"cuda:0\""),
    )
    .quirk(Quirk::NamesDevice)
    .form(format!("input: tensor, device: device? = (), non_blocking: bool = false, *, {FORMAT}"), |a| {
        a.tensor(0).convert(formatted(a, cuda_device(a, 1)?, 3), a.bool(2), false)
    });
    c.add(
        "pin_memory",
        "The tensor itself if it is in page-locked host memory, and otherwise a copy there.",
        ("ones(1).cpu().pin_memory().is_pinned()", "true"),
    )
    .quirk(Quirk::NamesDevice)
    .form("input: tensor", |a| a.tensor(0).pin_memory());
    c.add(
        "type_as",
        "`to` another tensor's dtype and device.",
        ("ones(1).type_as(arange(1)).dtype", "int64"),
    )
    .form("input: tensor, other: tensor", |a| {
        a.tensor(0).convert(Options::default().or_like(a.tensor(1))?, false, false)
    });
    for (name, dtype) in CASTS {
        c.add(
            name,
            format!("`to({dtype})`"),
            (format!("ones(1, #{{ dtype: int8 }}).{name}().dtype"), dtype.name()),
        )
        .form(format!("input: tensor, *, {FORMAT}"), move |a| {
            a.tensor(0).convert(formatted(a, dtype, 1), false, false)
        });
    }
}

fn repeat_interleave(a: &Args) -> Result<Tensor> {
    let repeated = match a.opt_tensor(1) {
        Some(counts) => a.tensor(0).repeat_interleave_by(counts, a.opt_int(2)),
        None => a.tensor(0).repeat_interleave(a.int(1), a.opt_int(2)),
    }?;
    let length = repeated.size(a.opt_int(2).unwrap_or(0))?;
    match a.opt_int(3) {
        Some(stated) if stated != length => {
            fail!(Shape, "`output_size` is {stated}, but the counts add up to {length}")
        }
        _ => Ok(repeated),
    }
}

fn add_joins(c: &mut Catalog) {
    let tensors = format!("tensors: tensors, dim: int = 0, *, {OUT}");
    c.add(
        "cat",
        "The tensors one after another along a dimension.",
        ("cat([arange(2), arange(1)]).tolist()", "[0, 1, 0]"),
    )
    .form(tensors.clone(), |a| {
        deliver(a, Dtype::Castable, Tensor::cat(&Vec::from_iter(&a.tensors(0)), a.int(1)))
    });
    c.add(
        "stack",
        "Tensors of one shape, side by side along a new dimension.",
        ("stack([zeros(3), ones(3)], 1).shape", "[3, 2]"),
    )
    .form(tensors, |a| deliver(a, Dtype::Castable, Tensor::stack(&Vec::from_iter(&a.tensors(0)), a.int(1))));
    c.add(
        "repeat",
        "A copy with the whole tensor repeated along each dimension. Extra counts add dimensions in front.",
        ("arange(2).repeat(1, 2).tolist()", "[[0, 1, 0, 1]]"),
    )
    .form("input: tensor, repeats: ints...", |a| a.tensor(0).repeat(&a.ints(1)));
    c.add(
        "tile",
        "`repeat`, with 1 for counts that are missing in front.",
        ("zeros(2, 2).tile(3).shape", "[2, 6]"),
    )
    .form("input: tensor, dims: ints...", |a| a.tensor(0).tile(&a.ints(1)));
    c.add("repeat_interleave", "A copy with each position of a dimension repeated in a row. Without `dim` the tensor is flattened, and counts alone repeat their own positions.", ("arange(2).repeat_interleave(2).tolist()", "[0, 0, 1, 1]"))
        .form("input: tensor, repeats: int|tensor, dim: int? = (), *, output_size: int? = ()", repeat_interleave)
        .form("repeats: tensor", |a| {
            let counts = a.tensor(0);
            Tensor::arange(0, counts.size(0)?, 1, Options::default().or_like(counts)?)?.repeat_interleave_by(counts, Some(0))
        });
}

fn add_arrangements(c: &mut Catalog) {
    const DIAGONAL: &str = "input: tensor, diagonal: int = 0";
    c.add(
        "flip",
        "A copy in which the given dimensions run backwards.",
        ("arange(3).flip(0).tolist()", "[2, 1, 0]"),
    )
    .form("input: tensor, dims: ints...", |a| a.tensor(0).flip(&a.ints(1)));
    c.add(
        "roll",
        "A shifted copy: what falls off one end comes in at the other. Without `dims`, as if flat.",
        ("arange(3).roll(1).tolist()", "[2, 0, 1]"),
    )
    .form("input: tensor, shifts: ints, dims: ints? = ()", |a| {
        a.tensor(0).roll(&a.ints(1), &a.opt_ints(2).unwrap_or_default())
    });
    c.add(
        "tril",
        "A copy with zeros above a diagonal of each matrix.",
        ("ones(2, 2).tril().tolist()", "[[1, 0], [1, 1]]"),
    )
    .form(format!("{DIAGONAL}, *, {OUT}"), |a| deliver(a, Dtype::Exact, a.tensor(0).tril(a.int(1))));
    c.add("tril_", "`tril` in place.", ("ones(2, 2).tril_(-1).tolist()", "[[0, 0], [1, 0]]"))
        .form_in_place(DIAGONAL, |a| a.tensor(0).tril_(a.int(1)));
    c.add(
        "triu",
        "A copy with zeros below a diagonal of each matrix.",
        ("ones(2, 2).triu().tolist()", "[[1, 1], [0, 1]]"),
    )
    .form(format!("{DIAGONAL}, *, {OUT}"), |a| deliver(a, Dtype::Exact, a.tensor(0).triu(a.int(1))));
    c.add("triu_", "`triu` in place.", ("ones(2, 2).triu_(1).tolist()", "[[0, 1], [0, 0]]"))
        .form_in_place(DIAGONAL, |a| a.tensor(0).triu_(a.int(1)));
    c.add("pad", "A copy with `value` around it. `pad` has a pair of amounts for the last dimension, then for the one before, and so on. A negative amount cuts.", ("pad(ones(2), [1, 0]).tolist()", "[0, 1, 1]"))
        .python("F.pad({*})")
        .form("input: tensor, pad: int_array, mode: string = \"constant\", value: number? = ()", |a| match a.string(2) {
            "constant" => a.tensor(0).pad(&a.ints(1), a.opt_number(3).unwrap_or(Scalar::Int(0))),
            mode => fail!(strict Argument, "`pad` has only the mode \"constant\", not {mode:?}"; "`cat` of slices, with `flip`, gives the other modes"),
        });
}
