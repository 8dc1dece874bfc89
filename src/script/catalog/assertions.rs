//! The assertions. A failed one has the code `assertion`, and so is not a tensor error.

use rhai::Dynamic;

use super::Catalog;
use crate::base::{Code, Error, Label, Result, fail};
use crate::script::bind::Args;
use crate::script::compare::{self, Difference, Rule};
use crate::script::describe::{describe, describe_tensor};
use crate::script::diagnostic::{self, Problem, nearest};
use crate::script::value::{as_tensor, record};
use crate::tensor::Tensor;

/// The error for a body to return so that the script gets `problem`.
pub(super) fn failure(a: &Args, problem: Problem) -> Error {
    a.raise(a.host().raise(problem.at(a.site())))
}

fn assertion(message: impl Into<String>, hint: impl Into<String>) -> Problem {
    Problem::new("assertion", message).with_hint(hint)
}

fn holds(a: &Args, problem: Option<Problem>) -> Result<()> {
    problem.map_or(Ok(()), |problem| Err(failure(a, problem)))
}

fn compare_slots(a: &Args, rule: Rule) -> Result<()> {
    let difference = compare::first_difference(a.any(0), a.any(1), rule)?;
    holds(
        a,
        difference.map(|Difference { message, detail }| {
            let both = || {
                format!(
                    "got:  {}\nwant: {}",
                    compare::brief(a.display(a.any(0))),
                    compare::brief(a.display(a.any(1)))
                )
            };
            assertion(message, detail.unwrap_or_else(both))
        }),
    )
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "assert",
        "Holds when the condition is `true`.",
        ("assert(ones(1).item() == 1, \"one is one\")", "()"),
    )
    .form("condition: any, message: string = \"\"", |a| {
        let problem = match (a.any(0).as_bool(), a.string(1)) {
            (Ok(true), _) => None,
            (Ok(false), "") => {
                Some(assertion("the condition is false", "`assert_eq(got, want)` also shows the two values"))
            }
            (Ok(false), message) => Some(assertion(message, "the condition is false")),
            (Err(_), _) => Some(assertion(
                format!("`assert` needs a bool, not {}", describe(a.any(0))),
                if as_tensor(a.any(0)).is_some() {
                    "add `.item()`, or `.all().item()`"
                } else {
                    "compare it with something"
                },
            )),
        };
        holds(a, problem)
    });
    c.add(
        "assert_eq",
        "Holds when the values are equal: arrays and maps deeply, tensors in shape, dtype and every element. NaN equals NaN.",
        ("assert_eq([1, nan, ones(2)], [1.0, nan, tensor([1.0, 1.0])])", "()"),
    )
    .form("actual: any, expected: any", |a| compare_slots(a, Rule::Exact));
    c.add(
        "assert_close",
        "As `torch.testing.assert_close` with `equal_nan`, on any two devices. Give both tolerances or neither.",
        ("assert_close(ones(2) + 0.01, ones(2), #{ rtol: 0.0, atol: 0.1 })", "()"),
    )
    .form("actual: any, expected: any, *, rtol: float? = (), atol: float? = ()", |a| match (a.opt_float(2), a.opt_float(3)) {
        (None, None) => compare_slots(a, Rule::Close(None)),
        (Some(rtol), Some(atol)) if rtol >= 0.0 && atol >= 0.0 => compare_slots(a, Rule::Close(Some((rtol, atol)))),
        _ => fail!(Argument, "`assert_close` needs both `rtol` and `atol` or neither, and neither may be negative";
            "for example `#{{ rtol: 0.0, atol: 1e-3 }}`"),
    });
    c.add(
        "assert_layout",
        "Holds when each given key matches. `()` inside `stride` matches anything.",
        ("assert_layout(zeros(2, 3)[1], #{ shape: [3], stride: [1], offset: 3 })", "()"),
    )
    .form(
        "input: tensor, *, shape: int_array = (), stride: array = (), offset: int = (), dtype: dtype = (), \
         device: string = (), storage_nbytes: int = (), version: int = ()",
        check_layout,
    );
    c.add(
        "assert_throws",
        "Holds when the closure raises a tensor error, with that code if one is given. Returns the error as a map.",
        ("assert_throws(|| ones(6).view(4), \"shape\").code", "\"shape\""),
    )
    .form("body: closure, code: string = ()", check_throws);
}

fn label(site: crate::base::Site, text: impl Into<String>) -> Label {
    Label { site, text: text.into() }
}

fn layout_of(tensor: &Tensor) -> String {
    format!(
        "{}, stride {:?}, offset {}",
        describe_tensor(tensor),
        &*tensor.strides(),
        tensor.storage_offset()
    )
}

fn check_layout(a: &Args) -> Result<()> {
    use crate::script::value::IntoValue;
    let tensor = a.tensor(0);
    let device = if a.opt_string(5) == Some("cuda") {
        tensor.device().type_name().into_value()
    } else {
        tensor.device().into_value()
    };
    let actual = [
        tensor.shape().into_value(),
        tensor.strides().into_value(),
        tensor.storage_offset().into_value(),
        tensor.dtype().into_value(),
        device,
        tensor.storage().nbytes().into_value(),
        tensor.version().into_value(),
    ];
    let mut wrong = Vec::new();
    for (slot, got) in (1..).zip(&actual).filter(|&(slot, _)| a.is_supplied(slot)) {
        let want = a.value(slot);
        if compare::first_difference(got, &want, Rule::Pattern)?.is_some() {
            wrong.push(format!(
                "`{}` is {}, not {}",
                a.form.signature().params[slot].name,
                a.display(got),
                a.display(&want)
            ));
        }
    }
    holds(
        a,
        (!wrong.is_empty())
            .then(|| assertion(wrong.join("; "), format!("the tensor is {}", layout_of(tensor)))),
    )
}

fn check_throws(a: &Args) -> Result<Dynamic> {
    let codes = Code::CATCHABLE.map(Code::name);
    let wanted = a.opt_string(1);
    if let Some(unknown) = wanted.filter(|code| !codes.contains(code)) {
        let hint = nearest(unknown, codes).map_or_else(
            || format!("the codes are {}", codes.join(", ")),
            |code| format!("did you mean {code:?}?"),
        );
        return Err(failure(a, assertion(format!("there is no error code {unknown:?}"), hint)));
    }
    let error = match a.try_call(0) {
        Ok(value) => {
            let expected = wanted.map_or("an error".into(), |code| format!("the error `{code}`"));
            let hint = format!("it returned {}", describe(&value));
            return Err(failure(
                a,
                assertion(format!("expected {expected}, but the closure raised none"), hint),
            ));
        }
        Err(error) => error,
    };
    let Problem { code, message, site, .. } =
        diagnostic::problem_of(a.host(), &diagnostic::unwind(&error, None), None);
    match wanted {
        _ if !codes.contains(&code) => Err(a.raise(error)),
        Some(wanted) if wanted != code => {
            let mut problem =
                assertion(format!("expected the error `{wanted}`, but the closure raised `{code}`"), message);
            problem.labels.push(label(site, format!("this raised `{code}`")));
            Err(failure(a, problem))
        }
        _ => Ok(record([("code", code), ("message", &message)])),
    }
}
