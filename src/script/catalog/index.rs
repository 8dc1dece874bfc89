//! The Index group.

use super::Catalog;
use super::out::{self, Dtype, OUT, deliver};
use super::python::{Condition, DUPLICATES, picks_twice};
use crate::base::{Result, fail};
use crate::ops::ScatterReduce;
use crate::script::bind::Args;
use crate::script::value::IntoValue;
use crate::tensor::Tensor;

type IntoCopy = fn(&Args) -> Result<Tensor>;
type InPlace = for<'a> fn(&'a Args) -> Result<&'a Tensor>;

/// A function that writes to a copy, and its twin that writes in place.
struct Write {
    name: &'static str,
    doc: &'static str,
    /// The arguments of an example on `zeros(3)`, and what it leaves.
    example: (&'static str, &'static str),
    signature: &'static str,
    has_out: bool,
    into_copy: IntoCopy,
    in_place: InPlace,
    /// Whether it stores, and does not add, two values in one element.
    stores_twice: Condition,
}

const SLICES: &str = "input: tensor, dim: int, index: tensor, source: tensor";

const WRITES: [Write; 8] = [
    Write {
        name: "index_put",
        doc: "A copy with `values` stored, or added, where the indices point. The last of duplicates wins.",
        example: ("[tensor([0, 0])], ones(2), true", "[2, 0, 0]"),
        signature: "input: tensor, indices: tensors, values: tensor, accumulate: bool = false",
        has_out: false,
        into_copy: |a| a.tensor(0).index_put(&all_given(&a.tensors(1)), a.tensor(2), a.bool(3)),
        in_place: |a| a.tensor(0).index_put_(&all_given(&a.tensors(1)), a.tensor(2), a.bool(3)),
        stores_twice: |a| {
            Ok(!a.bool(3)
                && picks_twice(a.tensor(0), |positions| positions.index(&all_given(&a.tensors(1))))?)
        },
    },
    Write {
        name: "index_add",
        doc: "A copy with `alpha` times the slices of `source` added at the given positions.",
        example: ("0, tensor([2, 2]), ones(2)", "[0, 0, 2]"),
        signature: "input: tensor, dim: int, index: tensor, source: tensor, *, alpha: number = 1",
        has_out: true,
        into_copy: |a| a.tensor(0).index_add(a.int(1), a.tensor(2), a.tensor(3), a.number(4)),
        in_place: |a| a.tensor(0).index_add_(a.int(1), a.tensor(2), a.tensor(3), a.number(4)),
        stores_twice: |_| Ok(false),
    },
    Write {
        name: "index_copy",
        doc: "A copy with the slices of `source` stored at the given positions.",
        example: ("0, tensor([2, 0]), tensor([7.0, 8.0])", "[8, 0, 7]"),
        signature: SLICES,
        has_out: true,
        into_copy: |a| a.tensor(0).index_copy(a.int(1), a.tensor(2), a.tensor(3)),
        in_place: |a| a.tensor(0).index_copy_(a.int(1), a.tensor(2), a.tensor(3)),
        stores_twice: |a| picks_twice(a.tensor(0), |positions| positions.index_select(a.int(1), a.tensor(2))),
    },
    Write {
        name: "index_fill",
        doc: "A copy with `value` in the slices at the given positions.",
        example: ("0, tensor([0, -1]), 7", "[7, 0, 7]"),
        signature: "input: tensor, dim: int, index: tensor, value: operand",
        has_out: false,
        into_copy: |a| a.tensor(0).index_fill(a.int(1), a.tensor(2), a.operand(3)),
        in_place: |a| a.tensor(0).index_fill_(a.int(1), a.tensor(2), a.operand(3)),
        stores_twice: |_| Ok(false),
    },
    Write {
        name: "scatter",
        doc: "A copy with `src` stored where `gather` would read. `reduce` may be \"add\" or \"multiply\".",
        example: ("0, tensor([2, 0]), tensor([7.0, 8.0])", "[8, 0, 7]"),
        signature: "input: tensor, dim: int, index: tensor, src: operand, *, reduce: string? = ()",
        has_out: true,
        into_copy: |a| match reduce(a)? {
            Some(reduce) => a.tensor(0).scatter_with(a.int(1), a.tensor(2), a.operand(3), reduce),
            None => a.tensor(0).scatter(a.int(1), a.tensor(2), a.operand(3)),
        },
        in_place: |a| match reduce(a)? {
            Some(reduce) => a.tensor(0).scatter_with_(a.int(1), a.tensor(2), a.operand(3), reduce),
            None => a.tensor(0).scatter_(a.int(1), a.tensor(2), a.operand(3)),
        },
        stores_twice: |a| {
            Ok(a.opt_tensor(3).is_some()
                && reduce(a)?.is_none()
                && picks_twice(a.tensor(0), |positions| positions.gather(a.int(1), a.tensor(2)))?)
        },
    },
    Write {
        name: "scatter_add",
        doc: "A copy with `src` added where `gather` would read.",
        example: ("0, tensor([2, 2]), ones(2)", "[0, 0, 2]"),
        signature: "input: tensor, dim: int, index: tensor, src: tensor",
        has_out: true,
        into_copy: |a| a.tensor(0).scatter_add(a.int(1), a.tensor(2), a.tensor(3)),
        in_place: |a| a.tensor(0).scatter_add_(a.int(1), a.tensor(2), a.tensor(3)),
        stores_twice: |_| Ok(false),
    },
    Write {
        name: "masked_fill",
        doc: "A copy with `value` where the mask is true.",
        example: ("arange(3) > 0, 7", "[0, 7, 7]"),
        signature: "input: tensor, mask: tensor, value: operand",
        has_out: false,
        into_copy: |a| a.tensor(0).masked_fill(a.tensor(1), a.operand(2)),
        in_place: |a| a.tensor(0).masked_fill_(a.tensor(1), a.operand(2)),
        stores_twice: |_| Ok(false),
    },
    Write {
        name: "masked_scatter",
        doc: "A copy with the first elements of `source` stored, in order, where the mask is true.",
        example: ("arange(3) > 0, tensor([7.0, 8.0, 9.0])", "[0, 7, 8]"),
        signature: "input: tensor, mask: tensor, source: tensor",
        has_out: false,
        into_copy: |a| a.tensor(0).masked_scatter(a.tensor(1), a.tensor(2)),
        in_place: |a| a.tensor(0).masked_scatter_(a.tensor(1), a.tensor(2)),
        stores_twice: |_| Ok(false),
    },
];

fn all_given(indices: &[Tensor]) -> Vec<Option<&Tensor>> {
    indices.iter().map(Some).collect()
}

fn reduce(a: &Args) -> Result<Option<ScatterReduce>> {
    Ok(match a.opt_string(4) {
        None => None,
        Some("add") => Some(ScatterReduce::Add),
        Some("multiply") => Some(ScatterReduce::Multiply),
        Some(other) => fail!(Argument, "`reduce` must be \"add\" or \"multiply\", not {other:?}"),
    })
}

pub(super) fn add(c: &mut Catalog) {
    add_reads(c);
    for Write {
        name,
        doc,
        example: (arguments, result),
        signature,
        has_out,
        into_copy,
        in_place,
        stores_twice,
    } in WRITES
    {
        // PyTorch calls the number that `scatter` stores `value`.
        let by_value =
            signature.contains("src: operand").then(|| signature.replace("src: operand", "value: number"));
        let signatures = || [signature.to_string()].into_iter().chain(by_value.clone());
        let entry = c
            .add(name, doc, (format!("zeros(3).{name}({arguments}).tolist()"), result))
            .open_if(stores_twice, DUPLICATES);
        for signature in signatures() {
            let keywords = if signature.contains('*') { "" } else { "*, " };
            match has_out {
                true => entry.form(format!("{signature}, {keywords}{OUT}"), move |a| {
                    deliver(a, Dtype::Exact, into_copy(a))
                }),
                false => entry.form(signature, into_copy),
            };
        }
        let example = format!("let t = zeros(3); t.{name}_({arguments}); t.tolist()");
        let twin = c
            .add(format!("{name}_"), format!("`{name}` in place."), (example, result))
            .open_if(stores_twice, DUPLICATES);
        for signature in signatures() {
            twin.form_in_place(signature, in_place);
        }
    }
}

fn add_reads(c: &mut Catalog) {
    let along = format!("input: tensor, dim: int, index: tensor, *, {OUT}");
    c.add(
        "index_select",
        "A copy of the slices of a dimension at the given positions.",
        ("arange(5, 9).index_select(0, tensor([3, 0])).tolist()", "[8, 5]"),
    )
    .form(along.clone(), |a| deliver(a, Dtype::Exact, a.tensor(0).index_select(a.int(1), a.tensor(2))));
    c.add(
        "gather",
        "For each position of `index`, the element at that position with the index's value in `dim`.",
        ("arange(4).view(2, 2).gather(1, tensor([[1], [0]])).tolist()", "[[1], [2]]"),
    )
    .form(along, |a| deliver(a, Dtype::Exact, a.tensor(0).gather(a.int(1), a.tensor(2))));
    c.add(
        "take",
        "The elements at the given positions of the flattened tensor.",
        ("arange(4).view(2, 2).T.take(tensor([1])).tolist()", "[2]"),
    )
    .form(format!("input: tensor, index: tensor, *, {OUT}"), |a| {
        deliver(a, Dtype::Exact, a.tensor(0).take(a.tensor(1)))
    });
    c.add(
        "masked_select",
        "The elements at which the mask is true, as a vector. The two broadcast.",
        ("arange(4).masked_select(arange(4) > 1).tolist()", "[2, 3]"),
    )
    .form(format!("input: tensor, mask: tensor, *, {OUT}"), |a| {
        deliver(a, Dtype::Exact, a.tensor(0).masked_select(a.tensor(1)))
    });
    c.add("nonzero", "The index of each element that is not zero: one to a row, or with `as_tuple` one vector for each dimension.", ("eye(2).nonzero().tolist()", "[[0, 0], [1, 1]]"))
        .form(format!("input: tensor, *, as_tuple: bool = false, {OUT}"), |a| match (a.bool(1), out::given(a)) {
            (false, _) => deliver(a, Dtype::Exact, a.tensor(0).nonzero()).map(IntoValue::into_value),
            (true, None) => a.tensor(0).nonzero_by_dim().map(IntoValue::into_value),
            (true, Some(_)) => fail!(Argument, "`nonzero` takes `as_tuple` or `out`, not both"),
        });
    c.add("where", "`input` where the condition is true, else `other`. With only a condition, the indices at which it is true.", ("where(arange(3) > 0, 7, -1).tolist()", "[-1, 7, 7]"))
        .form(format!("condition: tensor, input: operand, other: operand, *, {OUT}"), |a| {
            a.tensor(0).choose_into(a.operand(1), a.operand(2), out::destination(a))
        })
        .form("condition: tensor", |a| a.tensor(0).nonzero_by_dim());
}
