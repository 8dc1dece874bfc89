//! Operators, with a tensor or a number on either side.

use super::Catalog;
use super::python::Quirk;
use crate::ops::elementwise::{self as op, Destination, Elementwise};

/// What Python does when a number is on the left.
#[derive(Clone, Copy)]
enum Reflected {
    /// The same as with the tensor on the left.
    Swapped,
    InOrder,
    /// The tensor's reciprocal times the number.
    Reciprocal,
}

/// The symbol, the function, and the value of `tensor([6, 3]) symbol 2`.
const ARITHMETIC: [(&str, &Elementwise, Reflected, &str); 11] = [
    ("+", &op::ADD, Reflected::Swapped, "[8, 5]"),
    ("-", &op::SUB, Reflected::InOrder, "[4, 1]"),
    ("*", &op::MUL, Reflected::Swapped, "[12, 6]"),
    ("/", &op::DIV, Reflected::Reciprocal, "[3, 1.5]"),
    ("%", &op::REMAINDER, Reflected::InOrder, "[0, 1]"),
    ("**", &op::POW, Reflected::InOrder, "[36, 9]"),
    ("&", &op::BITWISE_AND, Reflected::Swapped, "[2, 2]"),
    ("|", &op::BITWISE_OR, Reflected::Swapped, "[6, 3]"),
    ("^", &op::BITWISE_XOR, Reflected::Swapped, "[4, 1]"),
    ("<<", &op::BITWISE_LEFT_SHIFT, Reflected::InOrder, "[24, 12]"),
    (">>", &op::BITWISE_RIGHT_SHIFT, Reflected::InOrder, "[1, 0]"),
];

/// The symbol, the function, the one that Python uses with a number on the left, and the value of `arange(3) symbol 1`.
const COMPARISONS: [(&str, &Elementwise, &Elementwise, &str); 6] = [
    ("==", &op::EQ, &op::EQ, "[false, true, false]"),
    ("!=", &op::NE, &op::NE, "[true, false, true]"),
    ("<", &op::LT, &op::GT, "[true, false, false]"),
    ("<=", &op::LE, &op::GE, "[true, true, false]"),
    (">", &op::GT, &op::LT, "[false, false, true]"),
    (">=", &op::GE, &op::LE, "[false, true, true]"),
];

const FORWARD: &str = "input: tensor, other: operand";
const REFLECTED: &str = "input: number, other: tensor";

pub(super) fn add(c: &mut Catalog) {
    for (symbol, function, reflected, result) in ARITHMETIC {
        let name = function.name();
        let operand = if symbol == "/" { "tensor([6.0, 3.0])" } else { "tensor([6, 3])" };
        c.add(symbol, format!("`{name}`"), (format!("({operand} {symbol} 2).tolist()"), result))
            .form(FORWARD, move |a| function.apply(&[a.operand(0), a.operand(1)], Destination::New))
            .form(REFLECTED, move |a| match reflected {
                Reflected::Swapped => function.apply(&[a.operand(1), a.operand(0)], Destination::New),
                Reflected::InOrder => function.apply(&[a.operand(0), a.operand(1)], Destination::New),
                Reflected::Reciprocal => a.tensor(1).divide_into(a.number(0)),
            });
        c.add(
            format!("{symbol}="),
            format!("`{name}_`"),
            (format!("let t = {operand}; t {symbol}= 2; t.tolist()"), result),
        )
        .form(FORWARD, move |a| {
            function.apply(&[a.operand(0), a.operand(1)], Destination::InPlace).map(drop)
        });
    }
    for (symbol, function, reflected, result) in COMPARISONS {
        c.add(symbol, format!("`{}`", function.name()), (format!("(arange(3) {symbol} 1).tolist()"), result))
            .form(FORWARD, move |a| function.apply(&[a.operand(0), a.operand(1)], Destination::New))
            .form(REFLECTED, move |a| reflected.apply(&[a.operand(1), a.operand(0)], Destination::New));
    }
    c.add("@", "`matmul`", ("(ones(2, 3) @ ones(3)).tolist()", "[3, 3]"))
        .quirk(Quirk::Composite)
        .form("input: tensor, other: tensor", |a| a.tensor(0).matmul(a.tensor(1)));
    c.add("-", "`neg`", ("(-arange(2)).tolist()", "[0, -1]")).form("input: tensor", |a| a.tensor(0).neg());
    c.add("+", "The tensor itself.", ("let t = ones(1); (+t).is_same(t)", "true")).form(
        "input: tensor",
        |a| {
            let tensor = a.tensor(0);
            if tensor.dtype() == crate::DType::Bool {
                crate::base::fail!(DType, "unary `+` does not take bool"; "leave it out");
            }
            Ok(tensor.clone())
        },
    );
    c.add("!", "`bitwise_not`, which is Python's `~`.", ("(!(arange(2) > 0)).tolist()", "[true, false]"))
        .python("~{0}")
        .form("input: tensor", |a| a.tensor(0).bitwise_not());
}
