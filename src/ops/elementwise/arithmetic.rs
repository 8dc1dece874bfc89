//! The Arithmetic group.

use super::gradient::{A, At, B, C, NOTHING, PASS, Partial, RESULT, ZERO};
use super::{Call, Domain, EQ, Elementwise, GE, GT, LE, LT, NE};
use crate::base::{Code, DType, Error, Kind, Result, Scalar, fail};
use crate::layout::Layout;
use crate::ops::term::{Term, term};
use crate::plan::{Input, MapOp, Strided, map};
use crate::tensor::Tensor;

/// `a + b`, or `a + alpha * b` with a third operand.
pub static ADD: Elementwise = Elementwise::new("add", MapOp::Add, Domain::Any, 2)
    .with_factor()
    .adjusted(|call| scale_second(call, false))
    .gradient("AddBackward0", &[PASS, Partial(NOTHING, |x| x.grad() * x.c())]);

/// `a - b`, or `a - alpha * b` with a third operand.
pub static SUB: Elementwise = Elementwise::new("sub", MapOp::Sub, Domain::Numbers, 2)
    .with_factor()
    .adjusted(|call| refuse_bools(call).and_then(|()| scale_second(call, true)))
    .gradient("SubBackward0", &[PASS, Partial(NOTHING, |x| x.grad() * -x.c())])
    .with_number(&[(0, "RsubBackward1")]);

/// `a * b`
pub static MUL: Elementwise = Elementwise::new("mul", MapOp::Mul, Domain::Any, 2)
    .wide_numbers()
    .gradient("MulBackward0", &[Partial(B, |x| x.grad() * x.b()), Partial(A, |x| x.grad() * x.a())]);

/// `a / b`, in a float.
pub static DIV: Elementwise =
    Elementwise::new("div", MapOp::Div, Domain::ToFloat, 2).wide_numbers().gradient(
        "DivBackward0",
        &[Partial(B, |x| x.grad() / x.b()), Partial(A | B, |x| -x.grad() * (x.a() / x.b() / x.b()))],
    );

const ROUNDED_QUOTIENT: &[Partial] = &[Partial(B, ZERO.1), Partial(A | B, ZERO.1)];

/// `a / b`, rounded towards zero.
pub static DIV_TRUNC: Elementwise = Elementwise::new("div", MapOp::DivTrunc, Domain::Numbers, 2)
    .wide_numbers()
    .adjusted(|call| {
        // Between 16-bit tensors, PyTorch rounds the quotient before it cuts it.
        if call.compute.widened() != call.compute && call.number(1).is_none() {
            (call.op, call.finish) = (MapOp::Div, Some(MapOp::Trunc));
        }
        check_division(call)
    })
    .gradient("DivBackward2", ROUNDED_QUOTIENT);

/// `a / b`, rounded down.
pub static DIV_FLOOR: Elementwise = Elementwise::new("div", MapOp::DivFloor, Domain::Numbers, 2)
    .wide_numbers()
    .adjusted(check_division)
    .gradient("DivBackward2", ROUNDED_QUOTIENT);

/// [`DIV_FLOOR`] without a gradient.
pub static FLOOR_DIVIDE: Elementwise = Elementwise::new("floor_divide", MapOp::DivFloor, Domain::Numbers, 2)
    .wide_numbers()
    .adjusted(check_division);

/// `a % b`, with the sign of `b`.
pub static REMAINDER: Elementwise = Elementwise::new("remainder", MapOp::Remainder, Domain::Numbers, 2)
    .adjusted(check_division)
    .gradient("RemainderBackward1", &[PASS, Partial(A | B, by_divisor)])
    .with_number(&[(1, "RemainderBackward0")]);

/// `a % b`, with the sign of `a`.
pub static FMOD: Elementwise = Elementwise::new("fmod", MapOp::Fmod, Domain::Numbers, 2)
    .adjusted(check_division)
    .gradient("FmodBackward1", &[PASS, Partial(A | B, |x| -x.grad() * x.a().with(&DIV_TRUNC, x.b()))])
    .with_number(&[(1, "FmodBackward0")]);

/// `a ** b`
pub static POW: Elementwise = Elementwise::new("pow", MapOp::Pow, Domain::Any, 2)
    .adjusted(simplify_power)
    .gradient("PowBackward1", &[Partial(A | B, by_base), Partial(A | B | RESULT, by_exponent)])
    .with_number(&[(0, "PowBackward2"), (1, "PowBackward0")]);

/// `-a`
pub static NEG: Elementwise = Elementwise::new("neg", MapOp::Neg, Domain::Numbers, 1)
    .exact()
    .gradient("NegBackward0", &[Partial(NOTHING, |x| -x.grad())]);

/// `|a|`
pub static ABS: Elementwise = Elementwise::new("abs", MapOp::Abs, Domain::Numbers, 1)
    .exact()
    .gradient("AbsBackward0", &[Partial(A, |x| x.grad() * x.a().then(Tensor::sign))]);

/// -1, 0 or 1.
pub static SIGN: Elementwise = Elementwise::new("sign", MapOp::Sign, Domain::Any, 1)
    .exact()
    .adjusted(|call| unchanged_up_to(call, Kind::Bool))
    .gradient("SignBackward0", &[ZERO]);

/// `1 / a`
pub static RECIPROCAL: Elementwise = Elementwise::new("reciprocal", MapOp::Reciprocal, Domain::ToFloat, 1)
    .gradient("ReciprocalBackward0", &[Partial(RESULT, |x| -x.grad() * (x.result() * x.result()))]);

/// `a`, kept from `b` to `c`.
pub static CLAMP: Elementwise = Elementwise::new("clamp", MapOp::Clamp, Domain::Numbers, 3)
    .adjusted(check_numbers_fit)
    .gradient(
        "ClampBackward0",
        &[
            Partial(A | B | C, clamped_input),
            Partial(A | B | C, |x| bound_reached(x, x.b(), &LT)),
            Partial(A | B | C, |x| x.c().with(&LT, x.b()).choose(x.grad(), bound_reached(x, x.c(), &GT))),
        ],
    )
    .with_number(&[(1, "ClampBackward1")]);

/// `a`, kept at or above `b`.
pub static CLAMP_MIN: Elementwise = Elementwise::new("clamp", MapOp::Maximum, Domain::Any, 2)
    .adjusted(check_numbers_fit)
    .gradient(
        "ClampBackward0",
        &[Partial(A | B, |x| within_bound(x, &GT, &LT)), Partial(A | B, |x| unless_beaten(x, &GT))],
    )
    .with_number(&[(1, "ClampBackward1")]);

/// `a`, kept at or below `b`.
pub static CLAMP_MAX: Elementwise = Elementwise::new("clamp", MapOp::Minimum, Domain::Any, 2)
    .adjusted(check_numbers_fit)
    .gradient(
        "ClampBackward0",
        &[Partial(A | B, |x| within_bound(x, &LT, &GT)), Partial(A | B, |x| unless_beaten(x, &LT))],
    )
    .with_number(&[(1, "ClampBackward1")]);

/// The greater of `a` and `b`.
pub static MAXIMUM: Elementwise = Elementwise::new("maximum", MapOp::Maximum, Domain::Any, 2).gradient(
    "MaximumBackward0",
    &[Partial(A | B, |x| unless_beaten(x, &LT)), Partial(A | B, |x| unless_beaten(x, &GT))],
);

/// The lesser of `a` and `b`.
pub static MINIMUM: Elementwise = Elementwise::new("minimum", MapOp::Minimum, Domain::Any, 2).gradient(
    "MinimumBackward0",
    &[Partial(A | B, |x| unless_beaten(x, &GT)), Partial(A | B, |x| unless_beaten(x, &LT))],
);

/// From `a` to `b` by the weight `c`.
pub static LERP: Elementwise = Elementwise::new("lerp", MapOp::Lerp, Domain::Floats, 3)
    .wide_numbers()
    .adjusted(check_lerp)
    .gradient(
        "LerpBackward1",
        &[
            Partial(C, |x| x.grad() * (term(1.0) - x.c())),
            Partial(C, |x| x.grad() * x.c()),
            Partial(A | B, |x| x.grad() * (x.b() - x.a())),
        ],
    )
    .with_number(&[(2, "LerpBackward0")]);

/// `a + value * b * c`, where `value` is an optional fourth operand.
pub static ADDCMUL: Elementwise = Elementwise::new("addcmul", MapOp::Addcmul, Domain::Numbers, 3)
    .with_factor()
    .adjusted(default_factor)
    .gradient(
        "AddcmulBackward0",
        &[
            PASS,
            Partial(C, |x| x.grad() * (x.c() * x.operand(3))),
            Partial(B, |x| x.grad() * (x.b() * x.operand(3))),
        ],
    );

/// `a + value * b / c`, where `value` is an optional fourth operand.
pub static ADDCDIV: Elementwise = Elementwise::new("addcdiv", MapOp::Addcdiv, Domain::Floats, 3)
    .with_factor()
    .adjusted(check_addcdiv)
    .gradient(
        "AddcdivBackward0",
        &[
            PASS,
            Partial(C, |x| x.grad() * (x.operand(3) / x.c())),
            Partial(B | C, |x| -x.grad() * (x.b() * x.operand(3) / (x.c() * x.c()))),
        ],
    );

const fn rounding(name: &'static str, op: MapOp, backward: &'static str) -> Elementwise {
    Elementwise::new(name, op, Domain::Numbers, 1)
        .exact()
        .adjusted(|call| unchanged_up_to(call, Kind::Int))
        .gradient(backward, &[ZERO])
}

/// Rounded down.
pub static FLOOR: Elementwise = rounding("floor", MapOp::Floor, "FloorBackward0");
/// Rounded up.
pub static CEIL: Elementwise = rounding("ceil", MapOp::Ceil, "CeilBackward0");
/// Rounded to the nearest, with ties to even.
pub static ROUND: Elementwise = rounding("round", MapOp::Round, "RoundBackward0");
/// Rounded towards zero.
pub static TRUNC: Elementwise = rounding("trunc", MapOp::Trunc, "TruncBackward0");

/// `b`, the already rounded values of `a`, with the checks and gradient of rounding `a`.
pub(super) static ROUND_TO: Elementwise = Elementwise::new("round", MapOp::Copy, Domain::Floats, 2)
    .promoting(0..1)
    .exact()
    .adjusted(|call| {
        call.inputs.remove(0);
        Ok(())
    })
    .gradient("RoundBackward1", &[ZERO]);

/// `a`, with the numbers `b` for NaN, `c` for infinity and `d` for its negative.
pub static NAN_TO_NUM: Elementwise = Elementwise::new("nan_to_num", MapOp::NanToNum, Domain::Any, 4)
    .promoting(0..1)
    .exact()
    .adjusted(|call| {
        // Integers are simply copied, so an empty `out` is resized as for a copy.
        if call.has_out && !call.compute.is_float() {
            call.layout = Layout::contiguous(call.layout.sizes());
        }
        unchanged_up_to(call, Kind::Int)
    })
    .gradient("NanToNumBackward0", &[Partial(A, |x| x.grad() * x.a().then(Tensor::isfinite))]);

fn kind_of(input: Input) -> Kind {
    match input {
        Input::Elements(data) => data.dtype.kind(),
        Input::Value(number) => number.kind(),
    }
}

/// For functions that leave the lower kinds as they are.
fn unchanged_up_to(call: &mut Call, kind: Kind) -> Result<()> {
    if call.compute.kind() <= kind {
        call.rewrite(MapOp::Copy, &[call.inputs[0]]);
    }
    Ok(())
}

fn refuse_bools(call: &mut Call) -> Result<()> {
    if call.inputs[..2].iter().any(|&input| kind_of(input) == Kind::Bool) {
        fail!(DType, "`sub` is not defined for bool"; "invert a mask with `!`, or convert it first, with `int()`");
    }
    Ok(())
}

#[inline]
fn scale_second(call: &mut Call, negate: bool) -> Result<()> {
    let Some(alpha) = call.inputs.get(2) else { return Ok(()) };
    let (&Input::Value(alpha), compute) = (alpha, call.compute) else {
        fail!(Argument, "`alpha` must be a plain number")
    };
    if (alpha.kind() == Kind::Bool && compute != DType::Bool)
        || (alpha.kind() == Kind::Float && !compute.is_float())
    {
        fail!(DType, "`alpha` cannot be {alpha} when the result is {compute}");
    }
    call.inputs.truncate(2);
    if compute == DType::Bool && !alpha.to_bool() {
        call.inputs[1] = Input::Value(alpha);
    } else if compute != DType::Bool && alpha.to_f64() != 1.0 {
        let factor = match alpha {
            Scalar::Int(alpha) if negate => Scalar::Int(alpha.wrapping_neg()),
            Scalar::Float(alpha) if negate => Scalar::Float(-alpha),
            alpha => alpha,
        };
        call.op = MapOp::AddScaled;
        call.inputs.push(Input::Value(factor.check_fits(compute)?.cast(compute)));
    }
    Ok(())
}

fn default_factor(call: &mut Call) -> Result<()> {
    if call.inputs.len() == 3 {
        call.inputs.push(Input::Value(Scalar::Int(1)));
    }
    let Some(factor) = call.number(3) else { fail!(Argument, "`value` must be a plain number") };
    factor.check_fits(call.compute.widened()).map(drop)
}

fn check_addcdiv(call: &mut Call) -> Result<()> {
    if call.inputs[1..3].iter().all(|&input| kind_of(input) != Kind::Float) {
        fail!(DType, "`addcdiv` does not divide integers"; "convert one first, with `float()`");
    }
    default_factor(call)
}

fn check_lerp(call: &mut Call) -> Result<()> {
    let Input::Elements(start) = call.inputs[0] else { return Ok(()) };
    if call.number(1).is_some() {
        fail!(DType, "`lerp` needs an end of {} on {}", start.dtype, start.device(); "convert it first, with `type_as`");
    }
    for (at, input) in call.inputs.iter().enumerate() {
        if let Input::Elements(data) = input
            && (data.dtype != start.dtype || !data.dtype.is_float())
            && (at < 2 || data.ndim() > 0)
        {
            fail!(DType, "`lerp` needs floats of one dtype, not {} and {}", start.dtype, data.dtype; "convert one first, with `type_as`");
        }
    }
    Ok(())
}

fn check_numbers_fit(call: &mut Call) -> Result<()> {
    if call.compute == DType::Bool && call.number(1).is_some() {
        fail!(DType, "`clamp` is not defined for bool"; "convert it first, with `int()`");
    }
    (1..call.inputs.len())
        .filter_map(|at| call.number(at))
        .try_for_each(|bound| bound.check_fits(call.compute).map(drop))
}

/// Whether `inputs[at] == values[at]` for every `at`, at some position of the call.
fn occurs(call: &Call, wanted: &[(usize, i64)]) -> Result<bool> {
    let mut found: Option<Strided> = None;
    for &(at, value) in wanted {
        match call.inputs[at] {
            Input::Value(number) if number.cast(call.compute).to_i64() == value => {}
            Input::Value(_) => return Ok(false),
            Input::Elements(data) => {
                let sizes = if wanted.len() == 1 { data.sizes() } else { call.layout.sizes() };
                let hits = Strided::zeros_of(sizes, DType::Bool, data.device())?;
                map(MapOp::Eq, call.compute, &hits, &[data.into(), Input::Value(value.into())])?;
                found.iter().try_for_each(|earlier| hits.update(MapOp::BitAnd, earlier))?;
                found = Some(hits);
            }
        }
    }
    found.map_or(Ok(true), |hits| Ok(hits.count_true()? > 0))
}

/// Refuses the integer divisions that have no answer, before anything is written.
fn check_division(call: &mut Call) -> Result<()> {
    if call.compute.is_float() || call.layout.numel() == 0 {
        return Ok(());
    }
    if occurs(call, &[(1, 0)])? {
        fail!(strict Argument, "`{}` would divide an integer by zero", call.name; "divide floats to get inf or NaN, or mask the zeros out");
    }
    let can_overflow = matches!(
        (call.op, call.compute),
        (MapOp::DivTrunc, DType::I32 | DType::I64) | (MapOp::DivFloor, DType::I64)
    );
    let least = call.compute.int_range().0;
    if can_overflow && occurs(call, &[(1, -1)])? && occurs(call, &[(1, -1), (0, least)])? {
        fail!(strict Argument, "{least} divided by -1 does not fit in {}", call.compute);
    }
    Ok(())
}

fn simplify_power(call: &mut Call) -> Result<()> {
    let (base, is_float) = (call.inputs[0], call.compute.is_float());
    if call.number(0).is_some() {
        call.layout = Layout::contiguous(call.layout.sizes());
    }
    let exponent = call.number(1);
    if kind_of(base) != Kind::Float && matches!(exponent, Some(Scalar::Int(..0))) {
        fail!(Argument, "an integer cannot be raised to a negative integer power"; "convert it first, with `float()`");
    }
    match exponent.map(Scalar::to_f64) {
        Some(0.0) => call.rewrite(MapOp::Copy, &[Input::Value(Scalar::Int(1))]),
        Some(1.0) => call.rewrite(MapOp::Copy, &[base]),
        _ if call.compute == DType::Bool && call.number(0) == Some(Scalar::Bool(true)) => {
            call.rewrite(MapOp::Copy, &[base])
        }
        _ if call.compute == DType::Bool => {
            fail!(DType, "`pow` is not defined for bool"; "convert it first, with `int()`")
        }
        Some(2.0) => call.rewrite(MapOp::Mul, &[base, base]),
        Some(3.0) => call.rewrite(MapOp::Addcmul, &[Input::Value(Scalar::Float(-0.0)), base, base, base]),
        Some(0.5) if is_float => call.rewrite(MapOp::Sqrt, &[base]),
        Some(-0.5) if is_float => call.rewrite(MapOp::Rsqrt, &[base]),
        Some(-1.0) if is_float => call.rewrite(MapOp::Reciprocal, &[base]),
        _ => exponent.map_or(Ok(()), |exponent| exponent.check_fits(call.compute).map(drop))?,
    }
    Ok(())
}

fn by_divisor(x: &At) -> Term {
    if let Term::Number(_) = x.a() {
        let error = Error::new(Code::Autograd, "the remainder of a plain number has no gradient");
        return Term::Failed(error.with_hint("make the number a tensor"));
    }
    -x.grad() * x.a().with(&DIV_FLOOR, x.b())
}

fn by_base(x: &At) -> Term {
    let slope = || x.grad() * (x.a().with(&POW, x.b() - 1.0) * x.b());
    match x.b() {
        Term::Number(exponent) if exponent.to_f64() == 0.0 => ZERO.1(x),
        Term::Number(_) => slope(),
        exponent => exponent.with(&EQ, 0.0).choose(0.0, slope()),
    }
}

fn by_exponent(x: &At) -> Term {
    let varies = x.a().with(&NE, 0.0) | x.b().with(&GE, 0.0).then(Tensor::logical_not);
    let logarithm = x.a().then(|base| base.to(x.result().done()?.dtype(), base.device())?.log());
    x.grad() * varies.choose(x.result() * logarithm, 0.0)
}

/// Ties share the gradient.
fn unless_beaten(x: &At, beaten: &'static Elementwise) -> Term {
    x.a().with(beaten, x.b()).choose(0.0, x.a().with(&EQ, x.b()).choose(x.grad() / 2.0, x.grad()))
}

/// A value on a bound gets no gradient if that is a number, and half if it is a tensor.
fn within_bound(x: &At, inside: &'static Elementwise, outside: &'static Elementwise) -> Term {
    match x.b() {
        bound @ Term::Number(_) => x.a().with(inside, bound).choose(x.grad(), 0.0),
        _ => unless_beaten(x, outside),
    }
}

fn clamped_input(x: &At) -> Term {
    if let (Term::Number(_), Term::Number(_)) = (x.b(), x.c()) {
        return (x.a().with(&GT, x.b()) & x.a().with(&LT, x.c())).choose(x.grad(), 0.0);
    }
    let tied = (x.a().with(&EQ, x.b()) | x.a().with(&EQ, x.c())) & x.b().with(&LT, x.c());
    (x.a().with(&LT, x.b()) | x.a().with(&GT, x.c())).choose(0.0, tied.choose(x.grad() / 2.0, x.grad()))
}

/// The gradient of one of two bounds that are in order.
fn bound_reached(x: &At, bound: Term, beyond: &'static Elementwise) -> Term {
    let passed = x.a().with(beyond, &bound) & x.b().with(&LE, x.c());
    let tied = x.a().with(&EQ, bound) & x.b().with(&LT, x.c());
    passed.choose(x.grad(), tied.choose(x.grad() / 2.0, 0.0))
}
