//! The View and Re-point groups.

use super::Catalog;
use super::python::Spelling;
use crate::base::{DType, Result, fail};
use crate::layout::Layout;
use crate::script::bind::Args;
use crate::tensor::Tensor;

const INPUT: &str = "input: tensor";
const LIKE: &str = "input: tensor, other: tensor";
const DIM: &str = "input: tensor, dim: int";
const TWO_DIMS: &str = "input: tensor, dim0: int, dim1: int";
const STRIDED: &str = "input: tensor, size: int_array, stride: int_array, storage_offset: int? = ()";

pub(super) fn add(c: &mut Catalog) {
    add_reshapes(c);
    add_reorderings(c);
    add_parts(c);
    add_splits(c);
}

fn add_reshapes(c: &mut Catalog) {
    c.add("view", "The same elements under another shape, in which one size may be -1, or the same bytes as another dtype. It never copies.", ("arange(6).view(2, -1).stride()", "[3, 1]"))
        .form("input: tensor, size: ints...", |a| a.tensor(0).view(&a.ints(1)))
        .form("input: tensor, dtype: dtype", |a| a.tensor(0).view_dtype(a.dtype(1)));
    c.add(
        "view_as",
        "`view` with another tensor's shape.",
        ("arange(6).view_as(ones(3, 2)).shape", "[3, 2]"),
    )
    .form(LIKE, |a| a.tensor(0).view(a.tensor(1).snapshot()?.sizes()));
    c.add(
        "reshape",
        "`view` where that works, and otherwise a copy.",
        ("let t = ones(2, 3); [t.reshape(6).is_alias_of(t), t.T.reshape(6).is_alias_of(t)]", "[true, false]"),
    )
    .form("input: tensor, shape: ints...", |a| a.tensor(0).reshape(&a.ints(1)));
    c.add(
        "reshape_as",
        "`reshape` with another tensor's shape.",
        ("arange(6).reshape_as(ones(3, 2)).shape", "[3, 2]"),
    )
    .form(LIKE, |a| a.tensor(0).reshape(a.tensor(1).snapshot()?.sizes()));
    c.add(
        "flatten",
        "Merges a run of dimensions, as `reshape` would.",
        ("zeros(2, 3, 4).flatten(1).shape", "[2, 12]"),
    )
    .form("input: tensor, start_dim: int = 0, end_dim: int = -1", |a| {
        a.tensor(0).flatten(a.int(1), a.int(2))
    });
    c.add(
        "unflatten",
        "Splits one dimension into several.",
        ("zeros(2, 12).unflatten(1, [3, -1]).shape", "[2, 3, 4]"),
    )
    .form("input: tensor, dim: int, sizes: int_array", |a| a.tensor(0).unflatten(a.int(1), &a.ints(2)));
    c.add(
        "ravel",
        "One contiguous dimension: a view of a contiguous tensor, and otherwise a copy.",
        ("arange(4).view(2, 2).T.ravel().tolist()", "[0, 2, 1, 3]"),
    )
    .form(INPUT, |a| a.tensor(0).ravel());
    c.add(
        "squeeze",
        "Without the dimensions of size 1, or without those among `dim`.",
        ("zeros(1, 2, 1).squeeze(0).shape", "[2, 1]"),
    )
    .form(INPUT, |a| a.tensor(0).squeeze(None))
    .form("input: tensor, dim: ints...", |a| a.tensor(0).squeeze(Some(&a.ints(1))));
    c.add("squeeze_", "`squeeze` in place.", ("let t = zeros(1, 2, 1); t.squeeze_(); t.shape", "[2]"))
        .form_in_place(INPUT, |a| a.tensor(0).squeeze_(None))
        .form_in_place("input: tensor, dim: ints...", |a| a.tensor(0).squeeze_(Some(&a.ints(1))));
    c.add("unsqueeze", "With a new dimension of size 1.", ("zeros(2).unsqueeze(-1).shape", "[2, 1]"))
        .form(DIM, |a| a.tensor(0).unsqueeze(a.int(1)));
    c.add("unsqueeze_", "`unsqueeze` in place.", ("let t = zeros(2); t.unsqueeze_(0); t.shape", "[1, 2]"))
        .form_in_place(DIM, |a| a.tensor(0).unsqueeze_(a.int(1)));
    for name in ["expand", "broadcast_to"] {
        c.add(
            name,
            "Repeated to a larger shape without a copy, by zero strides. -1 keeps a size.",
            (format!("zeros(3).{name}(2, -1).stride()"), "[0, 1]"),
        )
        .form("input: tensor, size: ints...", |a| a.tensor(0).expand(&a.ints(1)));
    }
    c.add(
        "expand_as",
        "`expand` to another tensor's shape.",
        ("zeros(3).expand_as(ones(2, 3)).stride()", "[0, 1]"),
    )
    .form(LIKE, |a| a.tensor(0).expand(a.tensor(1).snapshot()?.sizes()));
    c.add(
        "broadcast_tensors",
        "Each tensor expanded to the shape that all broadcast to.",
        ("broadcast_tensors(zeros(2, 1), zeros(3))[0].shape", "[2, 3]"),
    )
    .form("tensors: tensors...", |a| Tensor::broadcast_tensors(&Vec::from_iter(&a.tensors(0))));
    c.add(
        "detach",
        "The same elements and version counter, outside the graph.",
        (
            "let w = ones(1).requires_grad_(); let d = w.detach(); [d.requires_grad, d.is_alias_of(w)]",
            "[false, true]",
        ),
    )
    .form(INPUT, |a| a.tensor(0).detach());
    c.add(
        "detach_",
        "Takes the tensor out of the graph, as a leaf that needs no gradient.",
        ("let t = ones(1).requires_grad_() * 2; t.detach_(); t.grad_fn", "()"),
    )
    .spelled_if(
        |a| Ok(a.tensor(0).base().is_some() && !a.tensor(0).requires_grad()),
        Spelling::Omitted("PyTorch refuses a view, which tensh returns as it is"),
    )
    .form_in_place(INPUT, |a| a.tensor(0).detach_());
}

fn add_reorderings(c: &mut Catalog) {
    c.add(
        "permute",
        "The dimensions in another order.",
        ("zeros(2, 3, 4).permute(2, 0, 1).stride()", "[1, 12, 4]"),
    )
    .form("input: tensor, dims: ints...", |a| a.tensor(0).permute(&a.ints(1)));
    c.add("transpose", "Two dimensions swapped.", ("zeros(2, 3).transpose(0, 1).stride()", "[1, 3]"))
        .form(TWO_DIMS, |a| a.tensor(0).transpose(a.int(1), a.int(2)));
    c.add(
        "transpose_",
        "`transpose` in place.",
        ("let t = zeros(2, 3); t.transpose_(0, 1); t.shape", "[3, 2]"),
    )
    .form_in_place(TWO_DIMS, |a| a.tensor(0).transpose_(a.int(1), a.int(2)));
    c.add("swapaxes", "NumPy's name for `transpose`.", ("zeros(2, 3).swapaxes(0, 1).shape", "[3, 2]"))
        .form("input: tensor, axis0: int, axis1: int", |a| a.tensor(0).transpose(a.int(1), a.int(2)));
    c.add("t", "The transpose of a tensor of at most two dimensions.", ("zeros(2, 3).t().shape", "[3, 2]"))
        .form(INPUT, |a| a.tensor(0).t());
    c.add("t_", "`t` in place.", ("let m = zeros(2, 3); m.t_(); m.shape", "[3, 2]"))
        .form_in_place(INPUT, |a| a.tensor(0).t_());
    c.add(
        "movedim",
        "Moves dimensions to new places, and keeps the others in order.",
        ("zeros(2, 3, 4).movedim(0, -1).shape", "[3, 4, 2]"),
    )
    .form("input: tensor, source: ints, destination: ints", |a| a.tensor(0).movedim(&a.ints(1), &a.ints(2)));
}

fn add_parts(c: &mut Catalog) {
    c.add(
        "narrow",
        "`length` positions of one dimension, from `start`.",
        ("arange(5).narrow(0, 1, 2).tolist()", "[1, 2]"),
    )
    .form("input: tensor, dim: int, start: int, length: int", |a| {
        a.tensor(0).narrow(a.int(1), a.int(2), a.int(3))
    });
    c.add(
        "select",
        "One position of a dimension, without that dimension.",
        ("arange(6).view(2, 3).select(1, 0).tolist()", "[0, 3]"),
    )
    .form("input: tensor, dim: int, index: int", |a| a.tensor(0).select(a.int(1), a.int(2)));
    c.add(
        "diagonal",
        "A diagonal of two dimensions, as a new last one.",
        ("arange(9).view(3, 3).diagonal(1).tolist()", "[1, 5]"),
    )
    .form("input: tensor, offset: int = 0, dim1: int = 0, dim2: int = 1", |a| {
        a.tensor(0).diagonal(a.int(1), a.int(2), a.int(3))
    });
    c.add(
        "unfold",
        "Windows of `size` every `step` along one dimension, as a new last one.",
        ("arange(4).unfold(0, 3, 1).tolist()", "[[0, 1, 2], [1, 2, 3]]"),
    )
    .form("input: tensor, dimension: int, size: int, step: int", |a| {
        a.tensor(0).unfold(a.int(1), a.int(2), a.int(3))
    });
    c.add("as_strided", "Any layout within the storage. The offset counts from the storage's start, and is the tensor's own by default.", ("arange(6).as_strided([2], [3], 1).tolist()", "[1, 4]"))
        .form(STRIDED, |a| a.tensor(0).as_strided(&a.ints(1), &a.ints(2), a.opt_int(3)));
    c.add(
        "as_strided_",
        "`as_strided` in place.",
        ("let t = arange(6); t.as_strided_([2], [3]); t.tolist()", "[0, 3]"),
    )
    .form_in_place(STRIDED, |a| a.tensor(0).as_strided_(&a.ints(1), &a.ints(2), a.opt_int(3)));
}

fn split(a: &Args) -> Result<Vec<Tensor>> {
    match a.opt_int(1) {
        Some(size) => a.tensor(0).split(size, a.int(2)),
        None => a.tensor(0).split_with_sizes(&a.ints(1), a.int(2)),
    }
}

fn split_by_tensor(a: &Args) -> Result<Vec<Tensor>> {
    let (input, by, dim) = (a.tensor(0), a.tensor(1), a.int(2));
    if by.snapshot()?.dtype != DType::I64 {
        fail!(DType, "`tensor_split` needs int64 positions, not {}", by.dtype(); "convert them, with `long()`");
    }
    match by.ndim() {
        0 => input.tensor_split(by.item()?.to_i64(), dim),
        1 => input.tensor_split_at(&by.to_vec()?, dim),
        _ => fail!(
            Shape,
            "`tensor_split` needs a count or a vector of positions, not shape {:?}",
            &*by.shape()
        ),
    }
}

fn add_splits(c: &mut Catalog) {
    c.add(
        "split",
        "Views of one size along a dimension, of which the last may be shorter, or of the given sizes.",
        ("arange(5).split(2)[2].tolist()", "[4]"),
    )
    .form("input: tensor, split_size: ints, dim: int = 0", split)
    .form("input: tensor, split_size_or_sections: ints, dim: int = 0", split);
    c.add(
        "split_with_sizes",
        "Views of the given sizes along a dimension.",
        ("arange(5).split_with_sizes([2, 3])[1].tolist()", "[2, 3, 4]"),
    )
    .form("input: tensor, split_sizes: int_array, dim: int = 0", split);
    c.add(
        "chunk",
        "At most `chunks` views of one size, of which the last may be shorter.",
        ("arange(4).chunk(3).len()", "2"),
    )
    .form("input: tensor, chunks: int, dim: int = 0", |a| a.tensor(0).chunk(a.int(1), a.int(2)));
    c.add(
        "tensor_split",
        "Exactly `sections` views, or those before, between and after the given positions.",
        ("arange(4).tensor_split(3).len()", "3"),
    )
    .form("input: tensor, sections: int, dim: int = 0", |a| a.tensor(0).tensor_split(a.int(1), a.int(2)))
    .form("input: tensor, indices: int_array, dim: int = 0", |a| {
        a.tensor(0).tensor_split_at(&a.ints(1), a.int(2))
    })
    .form("input: tensor, tensor_indices_or_sections: tensor, dim: int = 0", split_by_tensor);
    c.add(
        "unbind",
        "A view of each position of a dimension, without that dimension.",
        ("arange(6).view(2, 3).unbind(1)[2].tolist()", "[2, 5]"),
    )
    .form("input: tensor, dim: int = 0", |a| a.tensor(0).unbind(a.int(1)));
}

/// `set_` with a layout. The offset counts from a source tensor's own.
fn set_layout<'a>(a: &'a Args) -> Result<&'a Tensor> {
    let (sizes, strides) = (a.ints(3), a.opt_ints(4).filter(|strides| !strides.is_empty()));
    let mut offset = a.int(2);
    if let Some(source) = a.opt_tensor(1) {
        if !source.snapshot()?.layout.is_contiguous() {
            fail!(Argument, "`set_` with a layout needs a contiguous source"; "pass its `storage()`");
        }
        offset = offset.saturating_add(source.storage_offset());
    }
    let storage = super::storage::storage_of(a, 1);
    match strides {
        Some(strides) => a.tensor(0).set_(&storage, Layout::new(&sizes, &strides, offset)?),
        None => a.tensor(0).set_sized_(&storage, offset, &sizes),
    }
}

pub(super) fn add_repoint(c: &mut Catalog) {
    c.add("resize_", "Takes a new shape, and grows the storage if it must. It never shrinks the storage, and every alias follows it.", ("let t = arange(2); let old = t[0..]; t.resize_(2, 2); [t.tolist(), t.is_alias_of(old)]", "[[[0, 1], [0, 0]], true]"))
        .spelled_if(|a| Ok(a.opt_ints(2).is_some()), Spelling::Template("resize_strided({*})"))
        .form_in_place("input: tensor, size: ints..., *, memory_format: memory_format? = ()", |a| a.tensor(0).resize_(&a.ints(1), a.opt_memory_format(2)))
        .form_in_place("input: tensor, size: int_array, stride: int_array", |a| a.tensor(0).resize_strided_(&a.ints(1), &a.ints(2)));
    c.add(
        "resize_as_",
        "`resize_` to another tensor's shape.",
        ("empty(0).resize_as_(ones(2, 3)).shape", "[2, 3]"),
    )
    .form_in_place("input: tensor, the_template: tensor, *, memory_format: memory_format? = ()", |a| {
        a.tensor(0).resize_as_(a.tensor(1), a.opt_memory_format(2))
    });
    c.add("set_", "Points the tensor at a storage, which grows if it must, at another tensor's elements, or at nothing.", ("let base = arange(6); arange(0).set_(base.storage(), 1, [2], [3]).tolist()", "[1, 4]"))
        .form_in_place(INPUT, |a| a.tensor(0).set_empty_())
        .form_in_place("input: tensor, source: storage", |a| a.tensor(0).set_to_storage_(&a.storage(1)))
        .form_in_place("input: tensor, source: tensor", |a| a.tensor(0).set_to_tensor_(a.tensor(1)))
        .form_in_place("input: tensor, source: storage|tensor, storage_offset: int, size: int_array, stride: int_array? = ()", set_layout);
}
