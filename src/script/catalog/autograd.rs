//! The Autograd group.

use super::Catalog;
use crate::autograd;
use crate::base::{Result, fail};
use crate::script::bind::Args;
use crate::script::describe::describe;
use crate::script::value;
use crate::tensor::Tensor;

const GRAPH: &str = "retain_graph: bool? = (), create_graph: bool = false";

/// `retain_graph`, from the slots of [`GRAPH`].
fn retains_graph(a: &Args, first_slot: usize) -> Result<bool> {
    if a.bool(first_slot + 1) {
        fail!(strict Autograd, "`create_graph` asks for second derivatives, which tensh does not compute";
            "to call backward more than once, pass `#{{ retain_graph: true }}`");
    }
    Ok(a.opt_bool(first_slot).unwrap_or(false))
}

/// One gradient or `()` for each of `count` outputs.
fn starting_gradients(a: &Args, slot: usize, count: usize) -> Result<Vec<Option<Tensor>>> {
    let gradient = |value: &rhai::Dynamic| match value::as_tensor(value) {
        None if !value.is_unit() => {
            fail!(Argument, "a gradient must be a tensor or (), not {}", describe(value))
        }
        gradient => Ok(gradient),
    };
    let gradients = match (a.opt_tensor(slot), a.borrow::<rhai::Array>(slot)) {
        (Some(only), _) => vec![Some(only.clone())],
        (_, Some(each)) => each.iter().map(gradient).collect::<Result<_>>()?,
        _ => vec![None; count],
    };
    if gradients.len() != count {
        fail!(Argument, "there are {count} outputs, but {} gradients to start from", gradients.len());
    }
    Ok(gradients)
}

fn grad(a: &Args) -> Result<Vec<Option<Tensor>>> {
    let (outputs, inputs, materialize) = (a.tensors(0), a.tensors(1), a.bool(6));
    if materialize && a.opt_bool(5) == Some(false) {
        fail!(Argument, "`materialize_grads` needs `allow_unused`");
    }
    let gradients = starting_gradients(a, 2, outputs.len())?;
    let roots: Vec<_> = outputs.iter().zip(gradients.iter().map(Option::as_ref)).collect();
    let found = autograd::grad(
        &roots,
        &Vec::from_iter(&inputs),
        retains_graph(a, 3)?,
        a.opt_bool(5).unwrap_or(materialize),
    )?;
    let zeros_if_unused = |(grad, input): (Option<Tensor>, &Tensor)| match grad {
        None if materialize => input.zeros_like(()).map(Some),
        grad => Ok(grad),
    };
    found.into_iter().zip(&inputs).map(zeros_if_unused).collect()
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "requires_grad_",
        "Starts or stops recording operations on a leaf.",
        ("ones(1).requires_grad_().requires_grad", "true"),
    )
    .form_in_place("input: tensor, requires_grad: bool = true", |a| a.tensor(0).requires_grad_(a.bool(1)));
    c.add(
        "backward",
        "Adds the tensor's gradient to the `grad` of every leaf that it depends on, or only of `inputs`.",
        ("let w = tensor(3.0).requires_grad_(); (w * w).backward(); w.grad.item()", "6"),
    )
    .form(format!("input: tensor, gradient: tensor? = (), {GRAPH}, inputs: tensor|tensors? = ()"), |a| {
        match a.opt_tensors(4) {
            Some(inputs) => {
                a.tensor(0).backward_into(&Vec::from_iter(&inputs), a.opt_tensor(1), retains_graph(a, 2)?)
            }
            None => a.tensor(0).backward_with(a.opt_tensor(1), retains_graph(a, 2)?),
        }
    });
    c.add(
        "retain_grad",
        "Makes `backward` fill the `grad` of a tensor that is no leaf.",
        ("let h = ones(1).requires_grad_() * 2; h.retain_grad(); (h * 5).backward(); h.grad.item()", "5"),
    )
    .form("input: tensor", |a| a.tensor(0).retain_grad());
    c.add(
        "no_grad",
        "Runs a closure without recording, and returns its value.",
        ("let w = ones(1).requires_grad_(); no_grad(|| w * 2).requires_grad", "false"),
    )
    .form("body: closure", |a| autograd::no_grad(|| a.call(0)));
    c.add(
        "enable_grad",
        "Runs a closure with recording, also inside `no_grad`, and returns its value.",
        ("no_grad(|| enable_grad(|| is_grad_enabled()))", "true"),
    )
    .form("body: closure", |a| autograd::enable_grad(|| a.call(0)));
    c.add(
        "is_grad_enabled",
        "Whether operations are being recorded.",
        ("no_grad(|| is_grad_enabled())", "false"),
    )
    .form("", |_| Ok(autograd::is_grad_enabled()));
    c.add("autograd::grad", "The gradients of `outputs` with respect to `inputs`, as an array. No leaf's `grad` changes.", ("let w = tensor(3.0).requires_grad_(); autograd::grad(w * w, w)[0].item()", "6"))
        .form(
            format!("outputs: tensor|tensors, inputs: tensor|tensors, grad_outputs: tensor|array? = (), {GRAPH}, *, allow_unused: bool? = (), materialize_grads: bool = false"),
            grad,
        );
}
