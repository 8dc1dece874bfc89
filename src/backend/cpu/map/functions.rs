//! The loop for each function and dtype.

use half::f16;

use super::lanes::{ARGUMENTS, Block, GROUP, Lane, apply};
use super::lean;
use crate::backend::cpu::cast::{Brain, Flag};
use crate::backend::cpu::math::{self, Real};
use crate::backend::cpu::number::{Float, Integer, Number};
use crate::backend::kernel::{Argument, Map, MapOp, MapOp::*};
use crate::base::DType;

/// A compiled loop. Its caller promises that the block is valid, and holds the dtypes that go with the loop.
type Run = unsafe fn(&Block);

/// How a map is computed.
pub struct Function {
    pub run: Run,
    pub reads: [DType; ARGUMENTS],
    pub writes: DType,
    /// Whether the loop is the [lean] one.
    pub is_lean: bool,
}

impl Function {
    /// For any map but a copy.
    #[inline(always)]
    pub fn of(map: &Map) -> Function {
        let (op, compute) = (map.op, map.compute);
        let plain = |run, dtype| Function {
            run,
            reads: [dtype; ARGUMENTS],
            writes: if op.is_predicate() { DType::Bool } else { dtype },
            is_lean: matches!(op, Add | Sub | Mul | Div) && dtype != DType::Bool,
        };
        if op == Where {
            return Function {
                run: choice(compute),
                reads: [DType::Bool, compute, compute, compute],
                writes: compute,
                is_lean: false,
            };
        }
        let run = match compute {
            DType::Bool => of_bools(op),
            DType::U8 => of_integers::<u8>(op),
            DType::I8 => of_integers::<i8>(op),
            DType::I16 => of_integers::<i16>(op),
            DType::I32 => of_integers::<i32>(op),
            DType::I64 => of_integers::<i64>(op),
            DType::F32 => of_floats::<f32>(op),
            DType::F64 => of_floats::<f64>(op),
            _ => {
                let fused =
                    if compute == DType::F16 { of_halves::<f16>(map) } else { of_halves::<Brain>(map) };
                let Some((run, wide)) = fused else { return plain(of_floats::<f32>(op), DType::F32) };
                let reads = std::array::from_fn(|at| if wide == Some(at) { DType::F32 } else { compute });
                let function = plain(run, compute);
                return Function { reads, is_lean: function.is_lean && wide.is_none(), ..function };
            }
        };
        plain(run, compute)
    }
}

/// Roughly the time of one element's arithmetic, as a multiple of the time to touch it.
pub fn effort(op: MapOp, compute: DType) -> usize {
    match op {
        Pow => 32,
        DivTrunc | DivFloor | Remainder | Fmod if !compute.is_float() => 16,
        Exp | Expm1 | Log | Log1p | Log2 | Log10 | Sin | Cos | Tan | Tanh | Erf | Sigmoid | Gelu
        | GeluTanh | Silu | Atan2 | DivFloor | Remainder | Fmod => 6,
        Sqrt | Rsqrt | Div | Reciprocal | DivTrunc | Addcdiv => 2,
        _ => 0,
    }
}

/// A [`Run`], written as a closure over the types that are stored.
///
/// After `else` comes the slow expression for the elements at which the first gives NaN.
macro_rules! each {
    (lean |$a:ident, $b:ident: $T:ty| $value:expr) => {
        // SAFETY: the promise of a `Run`'s caller.
        |block| unsafe { lean::apply::<$T>(block, #[inline(always)] |$a, $b| $value) }
    };
    (|$a:ident: $A:ty| -> $($rest:tt)+) => { each!(|$a: $A, _b: ()| -> $($rest)+) };
    (|$a:ident: $A:ty, $b:ident: $B:ty| -> $O:ty { $quick:expr } else { $slow:expr }) => {
        // SAFETY: the promise of a `Run`'s caller.
        |block| unsafe {
            apply::<$O, $A, $B, (), ()>(
                block,
                #[inline(always)] |$a, $b, (), ()| $quick,
                #[inline(always)] |results, len, a, b| replace_nans(results, len, a, b, |$a, $b| $slow),
            )
        }
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty| -> $($rest:tt)+) => { each!(|$a: $A, $b: $B, _c: ()| -> $($rest)+) };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty| -> $($rest:tt)+) => {
        each!(|$a: $A, $b: $B, $c: $C, _d: ()| -> $($rest)+)
    };
    (|$a:ident: $A:ty, $b:ident: $B:ty, $c:ident: $C:ty, $d:ident: $D:ty| -> $O:ty { $value:expr }) => {
        // SAFETY: the promise of a `Run`'s caller.
        |block| unsafe {
            apply::<$O, $A, $B, $C, $D>(block, #[inline(always)] |$a, $b, $c, $d| $value, keep)
        }
    };
}

#[inline(always)]
fn keep<O, A, B>(_: *mut O, _: usize, _: *const A, _: *const B) {}

/// Computes again, with `slow`, those of `len` results that are NaN.
#[inline(always)]
unsafe fn replace_nans<T: Real, B: Lane>(
    results: *mut T,
    len: usize,
    a: *const T,
    b: *const B,
    slow: fn(T, B) -> T,
) {
    #[cold]
    #[inline(never)]
    unsafe fn replace<T: Real, B: Lane>(results: &mut [T], a: *const T, b: *const B, slow: fn(T, B) -> T) {
        for (lane, result) in results.iter_mut().enumerate().filter(|(_, result)| result.is_nan()) {
            // SAFETY: the caller's promise.
            *result = unsafe { slow(*a.add(lane), *b.add(lane)) };
        }
    }
    let mut found = false;
    // SAFETY: the caller's promise.
    unsafe {
        for lane in 0..len {
            found |= (*results.add(lane)).is_nan();
        }
        if found {
            // Handing out a copy lets the results stay in registers when nothing is found.
            let mut copy = [T::ZERO; GROUP];
            results.copy_to_nonoverlapping(copy.as_mut_ptr(), len);
            replace(&mut copy[..len], a, b, slow);
            results.copy_from_nonoverlapping(copy.as_ptr(), len);
        }
    }
}

fn choice(dtype: DType) -> Run {
    fn of<T: Lane>() -> Run {
        each!(|mask: Flag, a: T, b: T| -> T { if mask { a } else { b } })
    }
    match dtype.size() {
        _ if dtype == DType::Bool => of::<Flag>(),
        1 => of::<i8>(),
        2 => of::<i16>(),
        4 => of::<i32>(),
        _ => of::<i64>(),
    }
}

fn of_bools(op: MapOp) -> Run {
    match op {
        Add | Maximum | BitOr => each!(|a: Flag, b: Flag| -> Flag { a | b }),
        Mul | Minimum | BitAnd => each!(|a: Flag, b: Flag| -> Flag { a & b }),
        Ne | BitXor => each!(|a: Flag, b: Flag| -> Flag { a ^ b }),
        Eq => each!(|a: Flag, b: Flag| -> Flag { a == b }),
        Lt => each!(|a: Flag, b: Flag| -> Flag { !a & b }),
        Le => each!(|a: Flag, b: Flag| -> Flag { !a | b }),
        BitNot => each!(|a: Flag| -> Flag { !a }),
        _ => unreachable!("{op:?} of bools"),
    }
}

/// The functions that cost no more than a conversion, and so have loops of their own for the 16-bit floats.
#[inline(always)]
fn of_any<T: Lane<Wide = W>, W: Number>(op: MapOp) -> Option<Run> {
    Some(match op {
        Relu => each!(|a: T| -> T { if a < W::ZERO { W::ZERO } else { a } }),
        Add => each!(lean |a, b: T| a.plus(b)),
        Sub => each!(lean |a, b: T| a.minus(b)),
        Mul => each!(lean |a, b: T| a.times(b)),
        Maximum => each!(|a: T, b: T| -> T { a.greater(b) }),
        Minimum => each!(|a: T, b: T| -> T { a.lesser(b) }),
        Clamp => each!(|a: T, b: T, c: T| -> T { c.lesser(b.greater(a)) }),
        AddScaled => each!(|a: T, b: T, c: T| -> T { b.times_plus(c, a) }),
        Eq => each!(|a: T, b: T| -> bool { a == b }),
        Ne => each!(|a: T, b: T| -> bool { a != b }),
        Lt => each!(|a: T, b: T| -> bool { a < b }),
        Le => each!(|a: T, b: T| -> bool { a <= b }),
        _ => return None,
    })
}

#[inline(always)]
fn of_numbers<T: Number + Lane<Wide = T>>(op: MapOp) -> Run {
    match op {
        Neg => each!(|a: T| -> T { a.negated() }),
        Abs => each!(|a: T| -> T { a.magnitude() }),
        Sign => each!(|a: T| -> T { sign(a) }),
        Addcmul => each!(|a: T, b: T, c: T, d: T| -> T { a.plus(d.times(b).times(c)) }),
        _ => of_any::<T, T>(op).unwrap_or_else(|| unreachable!("{op:?} of {}", T::DTYPE)),
    }
}

/// A loop that converts as it goes, if there is one, and the argument that it reads as a `float32`.
fn of_halves<T: Lane<Wide = f32>>(map: &Map) -> Option<(Run, Option<usize>)> {
    let is_wide = |argument: &Argument| match *argument {
        Argument::Value(value) => value.cast(map.compute).to_f32() != value.to_f32(),
        Argument::Operand(_) => false,
    };
    let wide = map.arguments.iter().position(is_wide);
    let run: Run = match (map.op, wide) {
        (Neg, None) => each!(|a: i16| -> i16 { a ^ i16::MIN }),
        (Abs, None) => each!(|a: i16| -> i16 { a & i16::MAX }),
        (Mul, Some(1)) => each!(|a: T, b: f32| -> T { a * b }),
        (Div, Some(1)) => each!(|a: T, b: f32| -> T { a / b }),
        (Div, None) => each!(lean |a, b: T| a / b),
        (Sqrt, None) => each!(|a: T| -> T { a.sqrt() }),
        (Lerp, Some(2)) => each!(|a: T, b: T, c: f32| -> T { lerp(a, b, c) }),
        (Lerp, None) => each!(|a: T, b: T, c: T| -> T { lerp(a, b, c) }),
        (op, None) => of_any::<T, f32>(op)?,
        _ => return None,
    };
    Some((run, wide))
}

fn of_integers<T: Integer + Lane<Wide = T>>(op: MapOp) -> Run {
    match op {
        DivTrunc => each!(|a: T, b: T| -> T { a.quotient(b) }),
        DivFloor => each!(|a: T, b: T| -> T { a.quotient(b).minus(one_if(rest(a, b).opposes(b))) }),
        Fmod => each!(|a: T, b: T| -> T { rest(a, b) }),
        Remainder => each!(|a: T, b: T| -> T { towards(rest(a, b), b) }),
        Pow => each!(|a: T, b: T| -> T { power(a, b.into()) }),
        BitNot => each!(|a: T| -> T { !a }),
        BitAnd => each!(|a: T, b: T| -> T { a & b }),
        BitOr => each!(|a: T, b: T| -> T { a | b }),
        BitXor => each!(|a: T, b: T| -> T { a ^ b }),
        Shl => each!(|a: T, b: T| -> T { a.shifted_left(b) }),
        Shr => each!(|a: T, b: T| -> T { a.shifted_right(b) }),
        _ => of_numbers::<T>(op),
    }
}

fn of_floats<T: Real + Lane<Wide = T>>(op: MapOp) -> Run {
    match op {
        Reciprocal => each!(|a: T| -> T { T::ONE / a }),
        Floor => each!(|a: T| -> T { a.floor() }),
        Ceil => each!(|a: T| -> T { a.ceil() }),
        Round => each!(|a: T| -> T { a.round_ties_even() }),
        Trunc => each!(|a: T| -> T { a.trunc() }),
        Sqrt => each!(|a: T| -> T { a.sqrt() }),
        Rsqrt => each!(|a: T| -> T { T::ONE / a.sqrt() }),
        Exp => each!(|a: T| -> T { math::exp(a) }),
        Expm1 => each!(|a: T| -> T { math::expm1(a) }),
        Log => each!(|a: T| -> T { math::log(a) }),
        Log1p => each!(|a: T| -> T { math::log1p(a) }),
        Log2 => each!(|a: T| -> T { math::log2(a) }),
        Log10 => each!(|a: T| -> T { math::log10(a) }),
        Sin => each!(|a: T| -> T { math::try_sin(a) } else { math::sin(a) }),
        Cos => each!(|a: T| -> T { math::try_cos(a) } else { math::cos(a) }),
        Tan => each!(|a: T| -> T { math::try_tan(a) } else { math::tan(a) }),
        Tanh => each!(|a: T| -> T { math::tanh(a) }),
        Erf => each!(|a: T| -> T { math::erf(a) }),
        Sigmoid => each!(|a: T| -> T { math::gated(T::ONE, a) }),
        Silu => each!(|a: T| -> T { math::gated(a, a) }),
        Gelu => each!(|a: T| -> T { math::gelu(a) }),
        GeluTanh => each!(|a: T| -> T { math::gelu_tanh(a) }),
        Div => each!(lean |a, b: T| a / b),
        DivTrunc => each!(|a: T, b: T| -> T { (a / b).trunc() }),
        DivFloor => each!(|a: T, b: T| -> T { floored(a, b, math::try_fmod(a, b)) } else {
            if b == T::ZERO { a / b } else { floored(a, b, math::fmod(a, b)) }
        }),
        Fmod => each!(|a: T, b: T| -> T { math::try_fmod(a, b) } else { math::fmod(a, b) }),
        Remainder => {
            each!(|a: T, b: T| -> T { towards(math::try_fmod(a, b), b) } else { towards(math::fmod(a, b), b) })
        }
        Pow => each!(|a: T, b: T| -> T { math::try_pow(a, b) } else { math::pow(a, b) }),
        Atan2 => each!(|a: T, b: T| -> T { math::try_atan2(a, b) } else { math::atan2(a, b) }),
        Lerp => each!(|a: T, b: T, c: T| -> T { lerp(a, b, c) }),
        Addcdiv => each!(|a: T, b: T, c: T, d: T| -> T { a + d * b / c }),
        NanToNum => each!(|a: T, b: T, c: T, d: T| -> T { finite_or(a, b, c, d) }),
        TanhGrad => each!(|a: T, b: T| -> T { a * (T::ONE - b * b) }),
        SigmoidGrad => each!(|a: T, b: T| -> T { a * (T::ONE - b) * b }),
        ReluGrad => each!(|a: T, b: T| -> T { if b <= T::ZERO { T::ZERO } else { a } }),
        IsInf => each!(|a: T| -> bool { a.magnitude() == T::INFINITY }),
        IsFinite => each!(|a: T| -> bool { a.magnitude() < T::INFINITY }),
        _ => of_numbers::<T>(op),
    }
}

#[inline(always)]
fn one_if<T: Number>(condition: bool) -> T {
    if condition { T::ONE } else { T::ZERO }
}

#[inline(always)]
fn sign<T: Number>(a: T) -> T {
    one_if::<T>(a > T::ZERO).minus(one_if(a < T::ZERO))
}

/// The remainder of truncating division; 0 for a divisor of 0.
#[inline(always)]
fn rest<T: Integer>(a: T, b: T) -> T {
    if b == T::ZERO { T::ZERO } else { a.minus(a.quotient(b).times(b)) }
}

/// A remainder of truncating division, moved to the divisor's side of zero.
#[inline(always)]
fn towards<T: Number>(rest: T, divisor: T) -> T {
    if rest.opposes(divisor) { rest.plus(divisor) } else { rest }
}

#[inline(always)]
fn power<T: Integer>(mut base: T, exponent: i64) -> T {
    let mut bits = match base.into() {
        _ if exponent >= 0 => exponent,
        1 | -1 => exponent & 1,
        _ => return T::ZERO,
    };
    let mut power = T::ONE;
    while bits != 0 {
        power = if bits & 1 == 1 { power.times(base) } else { power };
        (base, bits) = (base.times(base), bits >> 1);
    }
    power
}

/// `a / b` rounded down. It starts from the exact remainder, as Python does, since the rounded quotient can lie
/// on the wrong side of an integer.
#[inline(always)]
fn floored<T: Float>(a: T, b: T, rest: T) -> T {
    let quotient = (a - rest) / b - one_if(rest.opposes(b));
    let whole = quotient.floor();
    if quotient == T::ZERO { T::ZERO.copysign(a / b) } else { whole + one_if(quotient - whole > T::of(0.5)) }
}

#[inline(always)]
fn lerp<T: Float>(start: T, end: T, weight: T) -> T {
    let (from, by) = if weight.magnitude() < T::of(0.5) { (start, weight) } else { (end, weight - T::ONE) };
    by.times_plus(end - start, from)
}

#[inline(always)]
fn finite_or<T: Float>(a: T, for_nan: T, for_infinity: T, for_negative: T) -> T {
    let bounded =
        if a.magnitude() == T::INFINITY { if a > T::ZERO { for_infinity } else { for_negative } } else { a };
    if a.is_nan() { for_nan } else { bounded }
}
