//! The Math group.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LN_10};

use super::gradient::{A, At, B, Partial, RESULT};
use super::{Domain, EQ, Elementwise};
use crate::ops::term::{Term, term};
use crate::plan::MapOp;
use crate::tensor::Tensor;

const fn real(
    name: &'static str,
    op: MapOp,
    backward: &'static str,
    partial: &'static [Partial],
) -> Elementwise {
    Elementwise::new(name, op, Domain::ToFloat, 1).gradient(backward, partial)
}

const fn activation(
    name: &'static str,
    op: MapOp,
    backward: &'static str,
    partial: &'static [Partial],
) -> Elementwise {
    Elementwise::new(name, op, Domain::Floats, 1).exact().gradient(backward, partial)
}

/// The square root.
pub static SQRT: Elementwise =
    real("sqrt", MapOp::Sqrt, "SqrtBackward0", &[Partial(RESULT, |x| x.grad() / (x.result() * 2.0))]);
/// One over the square root.
pub static RSQRT: Elementwise = real(
    "rsqrt",
    MapOp::Rsqrt,
    "RsqrtBackward0",
    &[Partial(RESULT, |x| x.grad() * -0.5 * x.result().then(|r| r.pow(3)))],
);
/// `e` to the power.
pub static EXP: Elementwise =
    real("exp", MapOp::Exp, "ExpBackward0", &[Partial(RESULT, |x| x.grad() * x.result())]);
/// `exp(a) - 1`, accurate near 0.
pub static EXPM1: Elementwise =
    real("expm1", MapOp::Expm1, "Expm1Backward0", &[Partial(RESULT, |x| x.grad() * (x.result() + 1.0))]);
/// The natural logarithm.
pub static LOG: Elementwise = real("log", MapOp::Log, "LogBackward0", &[Partial(A, |x| x.grad() / x.a())]);
/// `log(1 + a)`, accurate near 0.
pub static LOG1P: Elementwise =
    real("log1p", MapOp::Log1p, "Log1PBackward0", &[Partial(A, |x| x.grad() / (x.a() + 1.0))]);
/// The logarithm to base 2.
pub static LOG2: Elementwise =
    real("log2", MapOp::Log2, "Log2Backward0", &[Partial(A, |x| x.grad() / (x.a() * LN_2))]);
/// The logarithm to base 10.
pub static LOG10: Elementwise =
    real("log10", MapOp::Log10, "Log10Backward0", &[Partial(A, |x| x.grad() / (x.a() * LN_10))]);
/// The sine.
pub static SIN: Elementwise =
    real("sin", MapOp::Sin, "SinBackward0", &[Partial(A, |x| x.grad() * x.a().then(Tensor::cos))]);
/// The cosine.
pub static COS: Elementwise =
    real("cos", MapOp::Cos, "CosBackward0", &[Partial(A, |x| x.grad() * -x.a().then(Tensor::sin))]);
/// The tangent.
pub static TAN: Elementwise = real(
    "tan",
    MapOp::Tan,
    "TanBackward0",
    &[Partial(RESULT, |x| x.grad() * (x.result() * x.result() + 1.0))],
);
/// The hyperbolic tangent.
pub static TANH: Elementwise =
    real("tanh", MapOp::Tanh, "TanhBackward0", &[Partial(RESULT, |x| x.grad().with(&TANH_GRAD, x.result()))]);
/// The error function.
pub static ERF: Elementwise = real(
    "erf",
    MapOp::Erf,
    "ErfBackward0",
    &[Partial(A, |x| (-(x.a() * x.a())).then(Tensor::exp) * FRAC_2_SQRT_PI * x.grad())],
);
/// `1 / (1 + exp(-a))`
pub static SIGMOID: Elementwise = real(
    "sigmoid",
    MapOp::Sigmoid,
    "SigmoidBackward0",
    &[Partial(RESULT, |x| x.grad().with(&SIGMOID_GRAD, x.result()))],
);

/// The angle of the point with `y = a` and `x = b`.
pub static ATAN2: Elementwise = Elementwise::new("atan2", MapOp::Atan2, Domain::ToFloat, 2).gradient(
    "Atan2Backward0",
    &[
        Partial(A | B, |x| over_squared_radius(x) * x.unconverted(1)),
        Partial(A | B, |x| over_squared_radius(x) * x.unconverted(0).then(Tensor::neg)),
    ],
);

/// `max(a, 0)`
pub static RELU: Elementwise = Elementwise::new("relu", MapOp::Relu, Domain::Numbers, 1)
    .exact()
    .gradient("ReluBackward0", &[Partial(RESULT, |x| x.grad().with(&RELU_GRAD, x.result()))]);
/// `a` times the normal distribution function of `a`.
pub static GELU: Elementwise = activation("gelu", MapOp::Gelu, "GeluBackward0", &[Partial(A, gelu_gradient)]);
/// [`GELU`], approximated with `tanh`.
pub static GELU_TANH: Elementwise =
    activation("gelu", MapOp::GeluTanh, "GeluBackward0", &[Partial(A, gelu_tanh_gradient)]);
/// `a * sigmoid(a)`
pub static SILU: Elementwise = activation("silu", MapOp::Silu, "SiluBackward0", &[Partial(A, silu_gradient)]);

static TANH_GRAD: Elementwise = Elementwise::new("tanh", MapOp::TanhGrad, Domain::Floats, 2);
static SIGMOID_GRAD: Elementwise = Elementwise::new("sigmoid", MapOp::SigmoidGrad, Domain::Floats, 2);
static RELU_GRAD: Elementwise = Elementwise::new("relu", MapOp::ReluGrad, Domain::Floats, 2);

const SQRT_2_OVER_PI: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2;

/// As in PyTorch, `atan2`'s gradient squares and negates each operand in its own dtype.
fn over_squared_radius(x: &At) -> Term {
    let squared = x.unconverted(0) * x.unconverted(0) + x.unconverted(1) * x.unconverted(1);
    x.grad() * squared.clone().with(&EQ, 0.0).choose(0.0, term(1.0) / squared)
}

/// The operand in `float32` or wider, for formulas of many steps.
fn widened(x: &At) -> Term {
    x.a().then(|a| a.to_dtype(a.dtype().widened()))
}

fn gelu_gradient(x: &At) -> Term {
    let a = &widened(x);
    let distribution = ((term(a) * FRAC_1_SQRT_2).then(Tensor::erf) + 1.0) * 0.5;
    let density = (term(a) * a * -0.5).then(Tensor::exp) * (SQRT_2_OVER_PI / 2.0);
    (distribution + density * a) * x.grad()
}

fn gelu_tanh_gradient(x: &At) -> Term {
    const CUBIC: f64 = 0.044715;
    let a = &widened(x);
    let squared = &(term(a) * a);
    let tanh = &((term(squared) * CUBIC + 1.0) * a * SQRT_2_OVER_PI).then(Tensor::tanh);
    let inner_slope = (term(squared) * (3.0 * CUBIC) + 1.0) * SQRT_2_OVER_PI;
    (inner_slope.with(&TANH_GRAD, tanh) * a + tanh + 1.0) * 0.5 * x.grad()
}

fn silu_gradient(x: &At) -> Term {
    let a = &widened(x);
    let sigmoid = &term(a).then(Tensor::sigmoid);
    (term(a).with(&SIGMOID_GRAD, sigmoid) + sigmoid) * x.grad()
}
