//! What can be read from a tensor without parentheses, and the three properties that can be assigned.

use super::Catalog;
use super::python::Quirk;

pub(super) fn add(c: &mut Catalog) {
    const INPUT: &str = "input: tensor";
    c.add("shape", "The size of each dimension.", ("zeros(2, 3).shape", "[2, 3]"))
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).shape()));
    c.add("dtype", "The type of the elements.", ("arange(3).dtype", "int64"))
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).dtype()));
    c.add(
        "device",
        "Where the elements are: `\"cpu\"` or `\"cuda:N\"`.",
        ("ones(1).cpu().device", "\"cpu\""),
    )
    .python("str({0}.device)")
    .property()
    .form(INPUT, |a| Ok(a.tensor(0).device()));
    c.add("ndim", "The number of dimensions.", ("zeros(2, 3).ndim", "2"))
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).ndim()));
    c.add("nbytes", "The number of elements times their size.", ("zeros(1).expand(5).nbytes", "20"))
        .property()
        .form(INPUT, |a| {
            let tensor = a.tensor(0);
            match tensor.numel().checked_mul(tensor.dtype().size() as i64) {
                Some(nbytes) => Ok(nbytes),
                None => crate::base::fail!(
                    Limit,
                    "the bytes of shape {:?} do not fit in 64 bits",
                    &*tensor.shape()
                ),
            }
        });
    c.add("itemsize", "The bytes in one element.", ("arange(3).itemsize", "8"))
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).dtype().size()));
    c.add("T", "A view with the dimensions in reverse order.", ("zeros(2, 3).T.stride()", "[1, 3]"))
        .property()
        .form(INPUT, |a| a.tensor(0).reversed_dims());
    c.add("mT", "A view with the last two dimensions swapped.", ("zeros(4, 2, 3).mT.shape", "[4, 3, 2]"))
        .property()
        .form(INPUT, |a| a.tensor(0).matrix_transpose());
    c.add("is_cuda", "Whether it is on a CUDA device.", ("ones(1).cpu().is_cuda", "false"))
        .quirk(Quirk::NamesDevice)
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).device().is_cuda()));
    c.add("is_cpu", "Whether it is in host memory.", ("ones(1).cpu().is_cpu", "true"))
        .quirk(Quirk::NamesDevice)
        .property()
        .form(INPUT, |a| Ok(!a.tensor(0).device().is_cuda()));
    c.add("_version", "Counts the in-place changes to it and its views.", ("ones(1).add_(1)._version", "1"))
        .quirk(Quirk::GivesVersion)
        .property()
        .form(INPUT, |a| Ok(a.tensor(0).version()));
    c.add(
        "_base",
        "The tensor that it is a view of, or `()`.",
        ("let t = ones(4); t[1..]._base.is_same(t)", "true"),
    )
    .property()
    .form(INPUT, |a| Ok(a.tensor(0).base().cloned()));

    c.add(
        "requires_grad",
        "Whether operations on it are recorded for `backward`.",
        ("ones(1).requires_grad", "false"),
    )
    .property()
    .form(INPUT, |a| Ok(a.tensor(0).requires_grad()));
    c.add(
        "requires_grad=",
        "Starts or stops recording for a leaf.",
        ("let t = ones(1); t.requires_grad = true; (t * 2).requires_grad", "true"),
    )
    .form("input: tensor, value: bool", |a| a.tensor(0).requires_grad_(a.bool(1)).map(drop));
    c.add(
        "is_leaf",
        "Whether no recorded operation made it.",
        ("(ones(1).requires_grad_() * 2).is_leaf", "false"),
    )
    .property()
    .form(INPUT, |a| a.tensor(0).is_leaf());
    c.add(
        "grad_fn",
        "The name of the operation that made it, or `()`.",
        ("(ones(1).requires_grad_() * 2).grad_fn", "\"MulBackward0\""),
    )
    .python("grad_fn({0})")
    .property()
    .form(INPUT, |a| a.tensor(0).grad_fn());
    c.add(
        "grad",
        "The gradient that `backward` has added up, or `()`.",
        ("let w = ones(2).requires_grad_(); (w * 3).sum().backward(); w.grad.tolist()", "[3, 3]"),
    )
    .property()
    .form(INPUT, |a| Ok(a.tensor(0).grad()));
    c.add(
        "grad=",
        "Replaces the gradient; `()` clears it.",
        ("let w = ones(1).requires_grad_(); w.sum().backward(); w.grad = (); w.grad", "()"),
    )
    .form("input: tensor, value: tensor?", |a| a.tensor(0).set_grad(a.opt_tensor(1)));
    c.add(
        "data",
        "An alias with no gradient and a version counter of its own.",
        ("let t = ones(1); t.data += 1; [t.item(), t._version]", "[2, 0]"),
    )
    .property()
    .form(INPUT, |a| a.tensor(0).data());
    c.add(
        "data=",
        "Points it at another tensor's elements, behind autograd's back.",
        ("let t = ones(1); t.data = zeros(2, 3); t.shape", "[2, 3]"),
    )
    .form("input: tensor, value: tensor", |a| a.tensor(0).set_data(a.tensor(1)));
}
