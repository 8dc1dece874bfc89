//! The Logic group, and choosing by a mask.

use super::gradient::{A, C, Partial, ZERO};
use super::{Call, Domain, Elementwise};
use crate::base::{DType, Result, Scalar, fail};
use crate::layout::Layout;
use crate::plan::{Input, MapOp};

/// In place in a float tensor, a truth value still cuts the gradient off.
const fn test(name: &'static str, op: MapOp, domain: Domain, arity: usize) -> Elementwise {
    Elementwise::new(name, op, domain, arity).gradient("LogicalBackward0", &[ZERO, ZERO])
}

const fn comparison(name: &'static str, op: MapOp, backward: &'static str) -> Elementwise {
    Elementwise::new(name, op, Domain::Any, 2).gradient(backward, &[ZERO, ZERO])
}

fn swap(call: &mut Call) -> Result<()> {
    call.inputs.swap(0, 1);
    Ok(())
}

/// `a == b`
pub static EQ: Elementwise = comparison("eq", MapOp::Eq, "EqBackward1").with_number(&[(1, "EqBackward0")]);
/// `a != b`
pub static NE: Elementwise = comparison("ne", MapOp::Ne, "NeBackward1").with_number(&[(1, "NeBackward0")]);
/// `a < b`
pub static LT: Elementwise = comparison("lt", MapOp::Lt, "LtBackward1").with_number(&[(1, "LtBackward0")]);
/// `a <= b`
pub static LE: Elementwise = comparison("le", MapOp::Le, "LeBackward1").with_number(&[(1, "LeBackward0")]);
/// `a > b`
pub static GT: Elementwise =
    comparison("gt", MapOp::Lt, "GtBackward1").adjusted(swap).with_number(&[(1, "GtBackward0")]);
/// `a >= b`
pub static GE: Elementwise =
    comparison("ge", MapOp::Le, "GeBackward1").adjusted(swap).with_number(&[(1, "GeBackward0")]);

/// Whether neither is zero.
pub static LOGICAL_AND: Elementwise = test("logical_and", MapOp::BitAnd, Domain::Truth, 2);
/// Whether either is not zero.
pub static LOGICAL_OR: Elementwise = test("logical_or", MapOp::BitOr, Domain::Truth, 2);
/// Whether just one is not zero.
pub static LOGICAL_XOR: Elementwise = test("logical_xor", MapOp::BitXor, Domain::Truth, 2);
/// Whether it is zero.
pub static LOGICAL_NOT: Elementwise = test("logical_not", MapOp::BitNot, Domain::Truth, 1);

/// `a & b`
pub static BITWISE_AND: Elementwise = Elementwise::new("bitwise_and", MapOp::BitAnd, Domain::Bits, 2);
/// `a | b`
pub static BITWISE_OR: Elementwise = Elementwise::new("bitwise_or", MapOp::BitOr, Domain::Bits, 2);
/// `a ^ b`
pub static BITWISE_XOR: Elementwise = Elementwise::new("bitwise_xor", MapOp::BitXor, Domain::Bits, 2);
/// `!a`
pub static BITWISE_NOT: Elementwise = Elementwise::new("bitwise_not", MapOp::BitNot, Domain::Bits, 1).exact();
/// `a << b`
pub static BITWISE_LEFT_SHIFT: Elementwise =
    Elementwise::new("bitwise_left_shift", MapOp::Shl, Domain::Integers, 2);
/// `a >> b`
pub static BITWISE_RIGHT_SHIFT: Elementwise =
    Elementwise::new("bitwise_right_shift", MapOp::Shr, Domain::Integers, 2);

/// Whether it is NaN.
pub static ISNAN: Elementwise = test("isnan", MapOp::Ne, Domain::Any, 1).adjusted(|call| {
    call.inputs.push(call.inputs[0]);
    Ok(())
});
/// Whether it is infinite.
pub static ISINF: Elementwise =
    test("isinf", MapOp::IsInf, Domain::Any, 1).adjusted(|call| for_integers(call, MapOp::Ne));
/// Whether it is neither infinite nor NaN.
pub static ISFINITE: Elementwise =
    test("isfinite", MapOp::IsFinite, Domain::Any, 1).adjusted(|call| for_integers(call, MapOp::Eq));

/// `b` where the bool `a` is true, else `c`.
pub static WHERE: Elementwise = Elementwise::new("where", MapOp::Where, Domain::Any, 3)
    .promoting(1..3)
    .exact()
    .adjusted(choose)
    .gradient(
        "WhereBackward0",
        &[
            ZERO,
            Partial(A, |x| x.unconverted(0).choose(x.grad(), 0.0)),
            Partial(A, |x| x.unconverted(0).choose(0.0, x.grad())),
        ],
    );

/// `a`, with the number or 0-dim tensor `b` where the bool `c` is true.
pub static MASKED_FILL: Elementwise = Elementwise::new("masked_fill", MapOp::Where, Domain::Any, 3)
    .promoting(0..1)
    .adjusted(|call| {
        if let Input::Elements(value) = call.inputs[1] {
            if value.ndim() > 0 {
                fail!(Shape, "`masked_fill` takes a number or a 0-dim tensor, not shape {:?}", value.sizes(); "`where` chooses between whole tensors");
            }
            if value.dtype != call.compute {
                value.first()?.check_fits(call.compute)?;
            }
        }
        call.layout = Layout::contiguous(call.layout.sizes());
        call.inputs.swap(0, 2);
        choose(call)
    })
    .gradient("MaskedFillBackward1", &[Partial(C, |x| x.unconverted(2).choose(0.0, x.grad())), Partial(C, |x| x.unconverted(2).choose(x.grad(), 0.0))]).with_number(&[(1, "MaskedFillBackward0")]);

fn for_integers(call: &mut Call, against_itself: MapOp) -> Result<()> {
    if !call.compute.is_float() {
        call.rewrite(against_itself, &[call.inputs[0], call.inputs[0]]);
    }
    Ok(())
}

fn choose(call: &mut Call) -> Result<()> {
    for number in [1, 2].into_iter().filter_map(|at| call.number(at)) {
        number.check_fits(call.compute)?;
    }
    match call.inputs[0] {
        Input::Elements(mask) if mask.dtype == DType::Bool => {}
        Input::Value(Scalar::Bool(first)) => {
            call.rewrite(MapOp::Copy, &[call.inputs[if first { 1 } else { 2 }]])
        }
        Input::Elements(mask) => {
            fail!(DType, "`{}` needs a bool mask, not {}", call.name, mask.dtype; "compare first, as in `mask != 0`")
        }
        Input::Value(number) => fail!(DType, "`{}` needs a bool mask, not {number}", call.name),
    }
    Ok(())
}
