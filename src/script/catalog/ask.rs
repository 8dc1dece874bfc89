//! The Ask group.

use super::Catalog;
use super::python::{Quirk, Spelling};
use crate::base::fail;
use crate::script::value;

const INPUT: &str = "input: tensor";
const WITH_DIM: &str = "input: tensor, dim: int";

pub(super) fn add(c: &mut Catalog) {
    add_geometry(c);
    add_values(c);
    add_identity(c);
}

fn add_geometry(c: &mut Catalog) {
    c.add("size", "The size of each dimension, or of one.", ("zeros(2, 3).size(-1)", "3"))
        .form(INPUT, |a| Ok(a.tensor(0).shape()))
        .form(WITH_DIM, |a| a.tensor(0).size(a.int(1)));
    c.add(
        "stride",
        "Elements between neighbours in each dimension, or in one.",
        ("zeros(2, 3).stride()", "[3, 1]"),
    )
    .quirk(Quirk::GivesStrides)
    .form(INPUT, |a| Ok(a.tensor(0).strides()))
    .form(WITH_DIM, |a| a.tensor(0).stride(a.int(1)));
    c.add("sizes", "ATen's name for `size()`.", ("zeros(2, 3).sizes()", "[2, 3]"))
        .python("{0}.size()")
        .form(INPUT, |a| Ok(a.tensor(0).shape()));
    c.add("strides", "ATen's name for `stride()`.", ("zeros(2, 3).strides()", "[3, 1]"))
        .python("{0}.stride()")
        .quirk(Quirk::GivesStrides)
        .form(INPUT, |a| Ok(a.tensor(0).strides()));
    c.add(
        "storage_offset",
        "Elements of the storage before the first.",
        ("zeros(2, 3)[1].storage_offset()", "3"),
    )
    .quirk(Quirk::GivesLayout)
    .form(INPUT, |a| Ok(a.tensor(0).storage_offset()));
    c.add(
        "sym_storage_offset",
        "ATen's other name for `storage_offset`.",
        ("zeros(2, 3)[1].sym_storage_offset()", "3"),
    )
    .python("{0}.storage_offset()")
    .quirk(Quirk::GivesLayout)
    .form(INPUT, |a| Ok(a.tensor(0).storage_offset()));
    c.add("numel", "The number of elements.", ("zeros(2, 3).numel()", "6"))
        .form(INPUT, |a| Ok(a.tensor(0).numel()));
    c.add("dim", "The number of dimensions.", ("zeros(2, 3).dim()", "2"))
        .form(INPUT, |a| Ok(a.tensor(0).ndim()));
    c.add("len", "The size of the first dimension.", ("zeros(2, 3).len()", "2")).python("len({0})").form(
        INPUT,
        |a| match a.tensor(0).shape().first() {
            Some(&size) => Ok(size),
            None => fail!(Argument, "a 0-dim tensor has no length"; "`item()` reads its value"),
        },
    );
    c.add(
        "is_contiguous",
        "Whether the elements follow each other in the format's order.",
        ("zeros(2, 3).T.is_contiguous()", "false"),
    )
    .quirk(Quirk::GivesLayout)
    .form("input: tensor, *, memory_format: memory_format = contiguous_format", |a| {
        Ok(a.tensor(0).is_contiguous_in(a.memory_format(1)))
    });
}

fn add_values(c: &mut Catalog) {
    c.add("element_size", "The bytes in one element.", ("arange(3).element_size()", "8"))
        .form(INPUT, |a| Ok(a.tensor(0).dtype().size()));
    c.add("is_floating_point", "Whether the dtype is a float.", ("ones(1).is_floating_point()", "true"))
        .form(INPUT, |a| Ok(a.tensor(0).dtype().is_float()));
    c.add("item", "The only element, as a plain number or bool.", ("ones(1, 1).item()", "1.0"))
        .quirk(Quirk::GivesElements)
        .form(INPUT, |a| a.tensor(0).item());
    c.add(
        "tolist",
        "The elements as nested arrays, or the number in a 0-dim tensor.",
        ("arange(4).view(2, 2).tolist()", "[[0, 1], [2, 3]]"),
    )
    .quirk(Quirk::GivesElements)
    .form(INPUT, |a| value::to_list(a.tensor(0)));
}

fn add_identity(c: &mut Catalog) {
    const PAIR: &str = "input: tensor, other: tensor";
    c.add(
        "data_ptr",
        "The address of the first element, or 0 if there is none.",
        ("let t = ones(3); t[1..].data_ptr() - t.data_ptr()", "4"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(INPUT, |a| Ok(a.tensor(0).data_ptr()));
    c.add(
        "const_data_ptr",
        "ATen's other name for `data_ptr`.",
        ("let t = ones(3); t.const_data_ptr() == t.data_ptr()", "true"),
    )
    .spelled(Spelling::OF_THE_MACHINE)
    .form(INPUT, |a| Ok(a.tensor(0).data_ptr()));
    c.add(
        "is_same",
        "Whether both name one tensor: Python's `is`.",
        ("let t = ones(3); [t.contiguous().is_same(t), t[0..].is_same(t)]", "[true, false]"),
    )
    .python("{0} is {1}")
    .form(PAIR, |a| Ok(a.tensor(0).is_same(a.tensor(1))));
    c.add(
        "is_set_to",
        "Whether both have one storage, offset, shape and strides.",
        ("let t = ones(3); t.detach().is_set_to(t)", "true"),
    )
    .quirk(Quirk::GivesLayout)
    .form("input: tensor, tensor: tensor", |a| Ok(a.tensor(0).is_set_to(a.tensor(1))));
    c.add("_is_view", "Whether it has a `_base`.", ("ones(3)[1..]._is_view()", "true"))
        .quirk(Quirk::GivesLayout)
        .form(INPUT, |a| Ok(a.tensor(0).base().is_some()));
    c.add("is_pinned", "Whether it is in page-locked host memory.", ("ones(1).is_pinned()", "false"))
        .form(INPUT, |a| Ok(a.tensor(0).is_pinned()));
    c.add("defined", "False only for `undefined_tensor()`.", ("empty(0).defined()", "true"))
        .spelled(Spelling::LACKING)
        .form(INPUT, |a| Ok(a.tensor(0).is_defined()));
    c.add(
        "has_storage",
        "Whether it has a storage, even one of 0 bytes.",
        ("undefined_tensor().has_storage()", "false"),
    )
    .spelled(Spelling::LACKING)
    .form(INPUT, |a| Ok(a.tensor(0).is_defined()));
}
