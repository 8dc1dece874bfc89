//! The Create group.

use super::Catalog;
use super::out::{self, Dtype, OUT};
use super::python::{Quirk, Spelling};
use crate::base::{Result, fail};
use crate::ops::Options;
use crate::script::bind::Args;
use crate::script::value;
use crate::tensor::Tensor;

/// The keywords of every function that makes a tensor, which [`options`] reads.
pub(super) const OPTIONS: &str =
    "dtype: dtype? = (), device: device? = (), requires_grad: bool = false, pin_memory: bool = false";

pub(super) const FORMAT: &str = "memory_format: memory_format? = ()";

#[inline]
pub(super) fn options(a: &Args, first_slot: usize) -> Result<Options> {
    Ok(Options {
        dtype: a.opt_dtype(first_slot),
        device: a.opt_device(first_slot + 1)?,
        requires_grad: a.bool(first_slot + 2),
        pin_memory: a.bool(first_slot + 3),
        memory_format: None,
    })
}

/// [`OPTIONS`], then `memory_format`.
pub(super) fn options_with_format(a: &Args, first_slot: usize) -> Result<Options> {
    Ok(Options { memory_format: a.opt_memory_format(first_slot + 4), ..options(a, first_slot)? })
}

/// Makes a tensor for a form that ends with `out`, whose dtype and device are then the defaults.
#[inline]
pub(super) fn made(
    a: &Args,
    options: Options,
    make: impl FnOnce(Options) -> Result<Tensor>,
) -> Result<Tensor> {
    let Some(out) = out::given(a) else { return make(options) };
    if options.requires_grad && !out.dtype().is_float() {
        fail!(Autograd, "an `out` of {} cannot require a gradient", out.dtype());
    }
    let out = out::deliver(a, Dtype::Exact, make(Options { requires_grad: false, ..options.or_like(out)? }))?;
    if options.requires_grad {
        out.requires_grad_(true)?;
    }
    Ok(out)
}

fn from_data(a: &Args) -> Result<Tensor> {
    let options = options(a, 1)?;
    if let Some(source) = value::as_tensor(a.any(0)) {
        return source.to_leaf(options);
    }
    let (numbers, shape) = value::from_list(a.any(0))?;
    Tensor::from_values(&numbers, &shape, options)
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "tensor",
        "A copy of a number, of nested arrays of numbers, or of a tensor.",
        ("tensor([[1, 2.5]]).dtype", "float32"),
    )
    .form(format!("data: any, *, {OPTIONS}"), from_data);
    c.add(
        "frombuffer",
        "A copy of a blob's bytes as a vector, on a host storage that cannot be resized.",
        ("frombuffer(blob(4, 1), #{ dtype: int16 }).tolist()", "[257, 257]"),
    )
    .quirk(Quirk::NamesDevice)
    .form(
        "buffer: blob, *, dtype: dtype, count: int = -1, offset: int = 0, requires_grad: bool = false",
        |a| Tensor::from_buffer(&a.blob(0), a.dtype(1), a.int(2), a.int(3), a.bool(4)),
    );
    c.add(
        "undefined_tensor",
        "ATen's `Tensor()`: safe to ask, and `undefined` to compute with.",
        ("undefined_tensor().defined()", "false"),
    )
    .spelled(Spelling::LACKING)
    .form("", |_| Ok(Tensor::undefined()));
    add_filled(c);
    add_ranges(c);
}

fn add_filled(c: &mut Catalog) {
    type Make = fn(&[i64], Options) -> Result<Tensor>;
    type MakeLike = fn(&Tensor, Options) -> Result<Tensor>;
    let fillings: [(&str, &str, &str, Make, MakeLike); 3] = [
        (
            "empty",
            "Elements that were never written, which read as zero",
            "numel()",
            Tensor::empty,
            Tensor::empty_like,
        ),
        ("zeros", "Zeros", "eq(0).sum().item()", Tensor::zeros, Tensor::zeros_like),
        ("ones", "Ones", "sum().item()", Tensor::ones, Tensor::ones_like),
    ];
    for (name, what, count, make, make_like) in fillings {
        c.add(name, format!("{what}."), (format!("{name}(2, 3).{count}"), "6"))
            .form(format!("size: ints..., *, {OPTIONS}, {FORMAT}, {OUT}"), move |a| {
                made(a, options_with_format(a, 1)?, |options| make(&a.ints(0), options))
            });
        c.add(
            format!("{name}_like"),
            format!("`{name}` with a tensor's shape, dtype, device and order of dimensions."),
            (format!("{name}_like(ones(2, 3).T).stride()"), "[1, 3]"),
        )
        .python(format!("torch.{name}_like({{*}})"))
        .form(format!("input: tensor, *, {OPTIONS}, {FORMAT}"), move |a| {
            make_like(a.tensor(0), options_with_format(a, 1)?)
        });
        c.add(
            format!("new_{name}"),
            format!("`{name}` with a tensor's dtype and device."),
            (format!("arange(1).new_{name}(2, 3).dtype"), "int64"),
        )
        .form(format!("input: tensor, size: ints..., *, {OPTIONS}"), move |a| {
            make(&a.ints(1), options(a, 2)?.or_like(a.tensor(0))?)
        });
    }
    c.add(
        "full",
        "One value everywhere. Its kind decides the default dtype.",
        ("full([2], 7).tolist()", "[7, 7]"),
    )
    .form(format!("size: int_array, fill_value: number, *, {OPTIONS}, {OUT}"), |a| {
        made(a, options(a, 2)?, |options| Tensor::full(&a.ints(0), a.number(1), options))
    });
    c.add(
        "full_like",
        "`full` with a tensor's shape, dtype, device and order of dimensions.",
        ("full_like(arange(2), 7.5).tolist()", "[7, 7]"),
    )
    .python("torch.full_like({*})")
    .form(format!("input: tensor, fill_value: number, *, {OPTIONS}, {FORMAT}"), |a| {
        a.tensor(0).full_like(a.number(1), options_with_format(a, 2)?)
    });
    c.add(
        "new_full",
        "`full` with a tensor's dtype and device.",
        ("ones(1).new_full([2], 7).dtype", "float32"),
    )
    .form(format!("input: tensor, size: int_array, fill_value: number, *, {OPTIONS}"), |a| {
        Tensor::full(&a.ints(1), a.number(2), options(a, 3)?.or_like(a.tensor(0))?)
    });
    c.add(
        "empty_strided",
        "`empty` with the given strides, on a storage that just holds them.",
        ("empty_strided([2, 2], [4, 1]).storage().nbytes()", "24"),
    )
    .form(format!("size: int_array, stride: int_array, *, {OPTIONS}"), |a| {
        Tensor::empty_strided(&a.ints(0), &a.ints(1), options(a, 2)?)
    });
}

fn add_ranges(c: &mut Catalog) {
    c.add(
        "arange",
        "From `start` by `step`, up to but without `end`.",
        ("arange(1, 7, 2).tolist()", "[1, 3, 5]"),
    )
    .quirk(Quirk::Rounds)
    .form(format!("end: number, *, {OPTIONS}, {OUT}"), |a| {
        made(a, options(a, 1)?, |options| Tensor::arange(0, a.number(0), 1, options))
    })
    .form(format!("start: number, end: number, step: number = 1, *, {OPTIONS}, {OUT}"), |a| {
        made(a, options(a, 3)?, |options| Tensor::arange(a.number(0), a.number(1), a.number(2), options))
    });
    c.add(
        "linspace",
        "Evenly spaced values from `start` to `end`, with both.",
        ("linspace(0, 1, 3).tolist()", "[0, 0.5, 1]"),
    )
    .quirk(Quirk::Rounds)
    .form(format!("start: number, end: number, steps: int, *, {OPTIONS}, {OUT}"), |a| {
        made(a, options(a, 3)?, |options| Tensor::linspace(a.number(0), a.number(1), a.int(2), options))
    });
    c.add(
        "eye",
        "A matrix with ones on the diagonal and zeros elsewhere.",
        ("eye(2, 3).tolist()", "[[1, 0, 0], [0, 1, 0]]"),
    )
    .form(format!("n: int, m: int? = (), *, {OPTIONS}, {OUT}"), |a| {
        made(a, options(a, 2)?, |options| Tensor::eye(a.int(0), a.opt_int(1).unwrap_or(a.int(0)), options))
    });
}
