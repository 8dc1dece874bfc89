//! The Products group: matrix products, layers and losses.

use super::Catalog;
use super::out::{Dtype, OUT, deliver};
use super::python::Quirk;
use crate::base::{Result, fail};
use crate::ops::{CrossEntropy, Reduction};
use crate::script::bind::Args;
use crate::tensor::Tensor;

type Product = fn(&Tensor, &Tensor) -> Result<Tensor>;

/// The name, the doc, what PyTorch calls the second operand, the shapes of an example on ones, and its result.
#[rustfmt::skip]
const PRODUCTS: [(&str, &str, &str, [&str; 3], Product); 5] = [
    ("matmul", "The product of vectors, matrices or broadcast batches of matrices: `@`.", "other", ["2, 1, 3", "3", "[[3], [3]]"], Tensor::matmul),
    ("mm", "The product of two matrices.", "mat2", ["1, 3", "3, 2", "[[3, 3]]"], Tensor::mm),
    ("bmm", "The products of two equally long batches of matrices.", "mat2", ["2, 1, 3", "2, 3, 1", "[[[3]], [[3]]]"], Tensor::bmm),
    ("mv", "The product of a matrix and a vector.", "vec", ["2, 3", "3", "[3, 3]"], Tensor::mv),
    ("dot", "The inner product of two vectors.", "tensor", ["3", "3", "3"], Tensor::dot),
];

fn reduction(a: &Args, slot: usize) -> Result<Reduction> {
    Ok(match a.string(slot) {
        "none" => Reduction::None,
        "mean" => Reduction::Mean,
        "sum" => Reduction::Sum,
        other => fail!(Argument, "`reduction` must be \"mean\", \"sum\" or \"none\", not {other:?}"),
    })
}

pub(super) fn add(c: &mut Catalog) {
    for (name, doc, second, [left, right, result], product) in PRODUCTS {
        c.add(name, doc, (format!("ones({left}).{name}(ones({right})).tolist()"), result))
            .quirk(Quirk::Composite)
            .form(format!("input: tensor, {second}: tensor, *, {OUT}"), move |a| {
                deliver(a, Dtype::Exact, product(a.tensor(0), a.tensor(1)))
            });
    }
    c.add(
        "outer",
        "Each element of one vector times each of the other.",
        ("arange(2).outer(arange(3)).tolist()", "[[0, 0, 0], [0, 1, 2]]"),
    )
    .form(format!("input: tensor, vec2: tensor, *, {OUT}"), |a| {
        deliver(a, Dtype::Castable, a.tensor(0).outer(a.tensor(1)))
    });
    c.add(
        "addmm",
        "`beta * input + alpha * (mat1 @ mat2)`",
        ("addmm(ones(2), ones(1, 3), ones(3, 2)).tolist()", "[[4, 4]]"),
    )
    .form(
        format!("input: tensor, mat1: tensor, mat2: tensor, *, beta: number = 1, alpha: number = 1, {OUT}"),
        |a| deliver(a, Dtype::Exact, a.tensor(0).addmm(a.tensor(1), a.tensor(2), a.number(3), a.number(4))),
    );
    c.add("linear", "`input @ weight.T + bias`", ("linear(ones(3), ones(2, 3), ones(2)).tolist()", "[4, 4]"))
        .quirk(Quirk::Composite)
        .python("F.linear({*})")
        .form(format!("input: tensor, weight: tensor, bias: tensor? = (), *, {OUT}"), |a| {
            deliver(a, Dtype::Exact, a.tensor(0).linear(a.tensor(1), a.opt_tensor(2)))
        });
    c.add(
        "embedding",
        "The rows of `weight` that `input` indexes. The row `padding_idx` gets no gradient.",
        ("embedding(tensor([1]), eye(2)).tolist()", "[[0, 1]]"),
    )
    .python("F.embedding({*})")
    .form("input: tensor, weight: tensor, padding_idx: int? = ()", |a| {
        a.tensor(0).embedding(a.tensor(1), a.opt_int(2))
    });
    c.add("layer_norm", "Normalised to mean 0 and variance 1 over the last dimensions, then scaled and shifted.", ("layer_norm(tensor([1.0, 5.0]), [2], #{ eps: 0 }).tolist()", "[-1, 1]"))
        .python("F.layer_norm({*})")
        .form("input: tensor, normalized_shape: int_array, weight: tensor? = (), bias: tensor? = (), eps: float = 1e-5", |a| {
            a.tensor(0).layer_norm(&a.ints(1), a.opt_tensor(2), a.opt_tensor(3), a.float(4))
        });
    c.add("cross_entropy", "The loss of logits, whose classes are along dimension 1, against class indices or probabilities.", ("cross_entropy(tensor([[0.0, 100.0]]), tensor([0])).item()", "100"))
        .python("F.cross_entropy({*})")
        .form(
            "input: tensor, target: tensor, weight: tensor? = (), *, ignore_index: int = -100, reduction: string = \"mean\", label_smoothing: float = 0",
            |a| {
                let options = CrossEntropy { weight: a.opt_tensor(2), ignore_index: a.int(3), reduction: reduction(a, 4)?, label_smoothing: a.float(5) };
                a.tensor(0).cross_entropy(a.tensor(1), options)
            },
        );
    c.add(
        "mse_loss",
        "The squared differences from `target`: their mean, their sum or each of them.",
        ("mse_loss(tensor([1.0, 3.0]), zeros(2)).item()", "5"),
    )
    .python("F.mse_loss({*})")
    .form("input: tensor, target: tensor, *, reduction: string = \"mean\"", |a| {
        a.tensor(0).mse_loss(a.tensor(1), reduction(a, 2)?)
    });
}
