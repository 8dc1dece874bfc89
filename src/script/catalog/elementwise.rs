//! The Arithmetic, Math and Logic groups.

use super::out::{self, OUT};
use super::python::Quirk;
use super::{Catalog, Group};
use crate::base::{Result, fail};
use crate::ops::Tolerance;
use crate::ops::elementwise::{self as op, Destination, Elementwise, Rounding};
use crate::script::bind::Args;
use crate::tensor::Tensor;

/// A body that serves the plain form, the one with `out`, and the in-place twin.
trait Body: Fn(&Args, Destination) -> Result<Tensor> + Copy + Send + Sync + 'static {}

impl<F: Fn(&Args, Destination) -> Result<Tensor> + Copy + Send + Sync + 'static> Body for F {}

const UNARY: &[&str] = &["input: tensor"];
const TENSORS: &[&str] = &["input: tensor, other: tensor"];
const OPERAND: &[&str] = &["input: tensor, other: operand"];
const EITHER_SIDE: &[&str] = &["input: tensor, other: operand", "input: number, other: tensor"];
const SCALED: &[&str] = &["input: operand, other: operand, *, alpha: number = 1"];
const BY_VALUE: &[&str] = &["input: tensor, tensor1: tensor, tensor2: tensor, *, value: number = 1"];

/// The functions for which PyTorch has no in-place method.
const WITHOUT_TWIN: [&str; 7] = ["maximum", "minimum", "gelu", "silu", "isnan", "isinf", "isfinite"];

/// The functions that PyTorch has only in `torch.nn.functional`.
const FUNCTIONAL: [&str; 2] = ["gelu", "silu"];

/// The functions for which PyTorch has no `out`.
const WITHOUT_OUT: [&str; 5] = ["relu", "silu", "isnan", "isinf", "isfinite"];

/// A function, its doc, its signatures, and an example: the first operand, the other arguments and the result.
type Row = (&'static Elementwise, &'static str, &'static [&'static str], [&'static str; 3]);

#[rustfmt::skip]
const ARITHMETIC: &[Row] = &[
    (&op::ADD, "`input + alpha * other`", SCALED, ["[1, 2]", "10, #{ alpha: 2 }", "[21, 22]"]),
    (&op::SUB, "`input - alpha * other`", SCALED, ["[1, 2]", "1", "[0, 1]"]),
    (&op::MUL, "`input * other`", &["input: operand, other: operand"], ["[1, 2]", "3", "[3, 6]"]),
    (&op::FLOOR_DIVIDE, "The quotient, rounded down.", &["input: operand, other: operand"], ["[7, -7]", "2", "[3, -4]"]),
    (&op::REMAINDER, "The remainder, with the sign of `other`.", EITHER_SIDE, ["[7, -7]", "3", "[1, 2]"]),
    (&op::FMOD, "The remainder, with the sign of `input`.", OPERAND, ["[7, -7]", "3", "[1, -1]"]),
    (&op::POW, "`input ** exponent`", &["input: tensor, exponent: operand", "input: number, exponent: tensor"], ["[2, 3]", "3", "[8, 27]"]),
    (&op::NEG, "`-input`", UNARY, ["[1, -2]", "", "[-1, 2]"]),
    (&op::ABS, "The magnitude.", UNARY, ["[1, -2]", "", "[1, 2]"]),
    (&op::SIGN, "-1, 0 or 1.", UNARY, ["[5, 0, -2]", "", "[1, 0, -1]"]),
    (&op::RECIPROCAL, "`1 / input`", UNARY, ["[2.0, 0.0]", "", "[0.5, inf]"]),
    (&op::MAXIMUM, "The greater of two elements. NaN wins.", TENSORS, ["[1, 5]", "tensor(3)", "[3, 5]"]),
    (&op::MINIMUM, "The lesser of two elements. NaN wins.", TENSORS, ["[1, 5]", "tensor(3)", "[1, 3]"]),
    (&op::LERP, "From `input` to `end` by `weight`.", &["input: tensor, end: tensor, weight: operand"], ["[0.0, 4.0]", "tensor(8.0), 0.25", "[2, 5]"]),
    (&op::ADDCMUL, "`input + value * tensor1 * tensor2`", BY_VALUE, ["[1, 2]", "tensor(2), tensor(3)", "[7, 8]"]),
    (&op::ADDCDIV, "`input + value * tensor1 / tensor2`", BY_VALUE, ["[1.0]", "tensor(1.0), tensor(4.0)", "[1.25]"]),
    (&op::FLOOR, "Rounded down.", UNARY, ["[1.5, -1.5]", "", "[1, -2]"]),
    (&op::CEIL, "Rounded up.", UNARY, ["[1.5, -1.5]", "", "[2, -1]"]),
    (&op::TRUNC, "Rounded towards zero.", UNARY, ["[1.5, -1.5]", "", "[1, -1]"]),
];

#[rustfmt::skip]
const MATH: &[Row] = &[
    (&op::SQRT, "The square root.", UNARY, ["[9.0, -1.0]", "", "[3, nan]"]),
    (&op::RSQRT, "One over the square root.", UNARY, ["[4.0]", "", "[0.5]"]),
    (&op::EXP, "`e` to the power.", UNARY, ["[0.0, -inf]", "", "[1, 0]"]),
    (&op::EXPM1, "`exp(input) - 1`, accurate near 0.", UNARY, ["[0.0, -inf]", "", "[0, -1]"]),
    (&op::LOG, "The natural logarithm.", UNARY, ["[1.0, 0.0]", "", "[0, -inf]"]),
    (&op::LOG1P, "`log(1 + input)`, accurate near 0.", UNARY, ["[0.0, -1.0]", "", "[0, -inf]"]),
    (&op::LOG2, "The logarithm to base 2.", UNARY, ["[8.0]", "", "[3]"]),
    (&op::LOG10, "The logarithm to base 10.", UNARY, ["[1.0, 100.0]", "", "[0, 2]"]),
    (&op::SIN, "The sine.", UNARY, ["[0.0, inf]", "", "[0, nan]"]),
    (&op::COS, "The cosine.", UNARY, ["[0.0, inf]", "", "[1, nan]"]),
    (&op::TAN, "The tangent.", UNARY, ["[0.0, inf]", "", "[0, nan]"]),
    (&op::TANH, "The hyperbolic tangent.", UNARY, ["[0.0, inf]", "", "[0, 1]"]),
    (&op::ATAN2, "The angle of the point with `y = input` and `x = other`.", TENSORS, ["[0.0]", "tensor(1.0)", "[0]"]),
    (&op::ERF, "The error function.", UNARY, ["[0.0, -inf]", "", "[0, -1]"]),
    (&op::SIGMOID, "`1 / (1 + exp(-input))`", UNARY, ["[0.0, inf]", "", "[0.5, 1]"]),
    (&op::RELU, "`input`, with 0 for what is negative.", UNARY, ["[2, -2]", "", "[2, 0]"]),
    (&op::SILU, "`input * sigmoid(input)`", UNARY, ["[0.0, 50.0]", "", "[0, 50]"]),
];

#[rustfmt::skip]
const LOGIC: &[Row] = &[
    (&op::EQ, "`input == other`", OPERAND, ["[false, true]", "true", "[false, true]"]),
    (&op::NE, "`input != other`", OPERAND, ["[false, true]", "true", "[true, false]"]),
    (&op::LT, "`input < other`", OPERAND, ["[false, true]", "true", "[true, false]"]),
    (&op::LE, "`input <= other`", OPERAND, ["[false, true]", "false", "[true, false]"]),
    (&op::GT, "`input > other`", OPERAND, ["[false, true]", "false", "[false, true]"]),
    (&op::GE, "`input >= other`", OPERAND, ["[false, true]", "true", "[false, true]"]),
    (&op::LOGICAL_AND, "Whether neither is zero.", TENSORS, ["[false, true]", "tensor(2)", "[false, true]"]),
    (&op::LOGICAL_OR, "Whether either is not zero.", TENSORS, ["[false, true]", "tensor(2)", "[true, true]"]),
    (&op::LOGICAL_XOR, "Whether just one is not zero.", TENSORS, ["[false, true]", "tensor(2)", "[true, false]"]),
    (&op::LOGICAL_NOT, "Whether it is zero.", UNARY, ["[false, true]", "", "[true, false]"]),
    (&op::BITWISE_AND, "`input & other`", EITHER_SIDE, ["[6, 1]", "3", "[2, 1]"]),
    (&op::BITWISE_OR, "`input | other`", EITHER_SIDE, ["[6, 1]", "3", "[7, 3]"]),
    (&op::BITWISE_XOR, "`input ^ other`", EITHER_SIDE, ["[6, 1]", "3", "[5, 2]"]),
    (&op::BITWISE_NOT, "`!input`, which is Python's `~`.", UNARY, ["[0, 5]", "", "[-1, -6]"]),
    (&op::BITWISE_LEFT_SHIFT, "`input << other`", EITHER_SIDE, ["[1, 3]", "2", "[4, 12]"]),
    (&op::BITWISE_RIGHT_SHIFT, "`input >> other`", EITHER_SIDE, ["[8, -8]", "2", "[2, -2]"]),
    (&op::ISNAN, "Whether it is NaN.", UNARY, ["[1.0, inf, nan]", "", "[false, false, true]"]),
    (&op::ISINF, "Whether it is infinite.", UNARY, ["[1.0, inf, nan]", "", "[false, true, false]"]),
    (&op::ISFINITE, "Whether it is neither infinite nor NaN.", UNARY, ["[1.0, inf, nan]", "", "[true, false, false]"]),
];

/// Adds a function with `out`, and its in-place twin.
fn add_pair(
    c: &mut Catalog,
    name: &'static str,
    doc: &'static str,
    signatures: &[&str],
    example: [&str; 3],
    body: impl Body,
) {
    let [input, arguments, result] = example.map(str::to_string);
    let entry = c.add(name, doc, (format!("tensor({input}).{name}({arguments}).tolist()"), result.clone()));
    for signature in signatures {
        let keywords = if signature.contains('*') { "" } else { "*, " };
        entry.form(format!("{signature}, {keywords}{OUT}"), move |a| body(a, out::destination(a)));
    }
    if FUNCTIONAL.contains(&name) {
        entry.python(format!("F.{name}({{*}})"));
    }
    if WITHOUT_OUT.contains(&name) {
        entry.quirk(Quirk::LacksOut);
    }
    if WITHOUT_TWIN.contains(&name) {
        return;
    }
    let example = (format!("let t = tensor({input}); t.{name}_({arguments}); t.tolist()"), result);
    let twin = c.add(format!("{name}_"), format!("`{name}` in place."), example);
    for signature in signatures.iter().filter(|signature| !signature.starts_with("input: number")) {
        twin.form(signature.replace("input: operand", "input: tensor"), move |a| {
            body(a, Destination::InPlace)
        });
    }
}

fn add_rows(c: &mut Catalog, rows: &[Row]) {
    for &(function, doc, signatures, example) in rows {
        let count = signatures[0].matches(':').count();
        // A keyword is a factor, which costs nothing unless it is given.
        let required = count - usize::from(signatures[0].contains('*'));
        add_pair(c, function.name(), doc, signatures, example, move |a: &Args, destination: Destination| {
            let mut operands = [a.operand(0); 4];
            let given = if required < count && a.is_supplied(required) { count } else { required };
            (1..given).for_each(|slot| operands[slot] = a.operand(slot));
            function.apply(&operands[..given], destination)
        });
    }
}

pub(super) fn add(c: &mut Catalog) {
    add_rows(c.group(Group::Arithmetic), ARITHMETIC);
    add_pair(
        c,
        "div",
        "The quotient: in a float, or rounded if `rounding_mode` is \"trunc\" or \"floor\".",
        &["input: operand, other: operand, *, rounding_mode: string? = ()"],
        ["[7.0, -7.0]", "2, #{ rounding_mode: \"trunc\" }", "[3, -3]"],
        div,
    );
    add_pair(
        c,
        "square",
        "`input * input`",
        UNARY,
        ["[3, -2]", "", "[9, 4]"],
        |a: &Args, destination: Destination| op::POW.apply(&[a.operand(0), 2.into()], destination),
    );
    add_pair(
        c,
        "clamp",
        "Kept within the bounds, of which there is at least one.",
        &[
            "input: tensor, min: number? = (), max: number? = ()",
            "input: tensor, min: tensor? = (), max: tensor? = ()",
        ],
        ["[-5, 1, 5]", "0, 2", "[0, 1, 2]"],
        |a: &Args, destination: Destination| {
            a.tensor(0).clamp(a.opt_operand(1), a.opt_operand(2), destination)
        },
    );
    add_pair(
        c,
        "round",
        "Rounded to the nearest, with ties to even: to a whole number, or to decimal places.",
        &["input: tensor, *, decimals: int? = ()"],
        ["[0.5, 1.5]", "", "[0, 2]"],
        round,
    );
    add_pair(
        c,
        "nan_to_num",
        "With numbers in place of NaN and the infinities: by default 0 and the dtype's extremes.",
        &["input: tensor, nan: float? = (), posinf: float? = (), neginf: float? = ()"],
        ["[nan, inf]", "#{ posinf: 9 }", "[0, 9]"],
        |a: &Args, destination: Destination| {
            a.tensor(0).nan_to_num(a.opt_float(1), a.opt_float(2), a.opt_float(3), destination)
        },
    );

    add_rows(c.group(Group::Math), MATH);
    add_pair(
        c,
        "gelu",
        "`input` times its normal distribution function, which `approximate: \"tanh\"` approximates.",
        &["input: tensor, approximate: string = \"none\""],
        ["[0.0, 50.0]", "", "[0, 50]"],
        gelu,
    );

    add_rows(c.group(Group::Logic), LOGIC);
    add_closeness(c);
}

fn div(a: &Args, destination: Destination) -> Result<Tensor> {
    let function = match a.opt_string(2) {
        None => &op::DIV,
        Some("trunc") => Rounding::Trunc.division(),
        Some("floor") => Rounding::Floor.division(),
        Some(mode) => fail!(Argument, "`rounding_mode` must be \"trunc\", \"floor\" or (), not {mode:?}"),
    };
    function.apply(&[a.operand(0), a.operand(1)], destination)
}

fn round(a: &Args, destination: Destination) -> Result<Tensor> {
    match a.opt_int(1) {
        Some(decimals) => a.tensor(0).round_to(decimals, destination),
        None => op::ROUND.apply(&[a.operand(0)], destination),
    }
}

fn gelu(a: &Args, destination: Destination) -> Result<Tensor> {
    match a.string(1) {
        "none" => op::GELU.apply(&[a.operand(0)], destination),
        "tanh" => op::GELU_TANH.apply(&[a.operand(0)], destination),
        other => fail!(Argument, "`approximate` must be \"none\" or \"tanh\", not {other:?}"),
    }
}

fn add_closeness(c: &mut Catalog) {
    const WITHIN: &str =
        "input: tensor, other: tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = false";
    let tolerance = |a: &Args| Tolerance { rtol: a.float(2), atol: a.float(3), equal_nan: a.bool(4) };
    c.add(
        "isclose",
        "Whether `|input - other| <= atol + rtol * |other|`.",
        ("tensor([1.0, 1.1]).isclose(ones(2)).tolist()", "[true, false]"),
    )
    .quirk(Quirk::Composite)
    .quirk(Quirk::LacksOut)
    .form(format!("{WITHIN}, *, {OUT}"), move |a| {
        a.tensor(0).isclose(a.tensor(1), tolerance(a), out::destination(a))
    });
    c.add(
        "allclose",
        "Whether `isclose` holds everywhere, as a plain bool.",
        ("tensor([1.0, 1.1]).allclose(ones(2), #{ atol: 0.2 })", "true"),
    )
    .form(WITHIN, move |a| a.tensor(0).allclose(a.tensor(1), tolerance(a)));
    c.add(
        "equal",
        "Whether both have one shape and equal elements, as a plain bool.",
        ("ones(2).equal(ones(1))", "false"),
    )
    .form(TENSORS[0], |a| a.tensor(0).equal(a.tensor(1)));
}
