//! Elementwise functions, copies and ramps.

use tensh::{DType, Kind, Scalar, Tensor};

use crate::cases::{Case, DTYPES, FLOATS, NUMBERS, Values, check, on_any_threads};
use crate::model::{Array, Wanted, offsets};

/// An operand that broadcasts to `shape`, and its model once it has.
fn operand(case: &mut Case, shape: &[i64], dtype: DType) -> (Tensor, Array) {
    let own: Vec<i64> = shape.iter().map(|&size| if case.one_in(5) { 1 } else { size }).collect();
    let (tensor, model) = case.input(&own, dtype, Values::Wild);
    (tensor, model.broadcast(shape))
}

/// The named function of two elements, in `dtype`.
fn combine(name: &str, a: Scalar, b: Scalar, dtype: DType) -> Scalar {
    let (a, b) = (a.cast(dtype), b.cast(dtype));
    if dtype.kind() != Kind::Float {
        let (a, b) = (a.to_i64(), b.to_i64());
        return match name {
            "add" => a.wrapping_add(b).into(),
            "mul" => a.wrapping_mul(b).into(),
            "lt" => (a < b).into(),
            _ => (a == b).into(),
        };
    }
    let (a, b) = (a.to_f64(), b.to_f64());
    match name {
        "add" => (a + b).into(),
        "mul" => (a * b).into(),
        "lt" => (a < b).into(),
        _ => (a == b).into(),
    }
}

#[test]
fn binary_functions_broadcast_and_promote() {
    check(100, |case| {
        let (shape, first) = (case.shape(), case.pick(DTYPES));
        let second = if case.one_in(3) { case.pick(DTYPES) } else { first };
        let ((a, left), (b, right)) =
            (case.input(&shape, first, Values::Wild), operand(case, &shape, second));
        let name = case.pick(&["add", "mul", "lt", "eq"]);
        let found = on_any_threads(|| match name {
            "add" => a.add(&b),
            "mul" => b.mul(&a),
            "lt" => a.lt(&b),
            _ => b.eq(&a),
        })?;
        found.assert_is(
            left.values.iter().zip(&right.values).map(|(&a, &b)| combine(name, a, b, first.promote(second))),
        );
        Ok(())
    });
}

#[test]
fn unary_functions() {
    type Pair = (fn(&Tensor) -> tensh::Result<Tensor>, fn(f64) -> f64);
    let functions: [Pair; 5] = [
        (Tensor::exp, f64::exp),
        (Tensor::log, f64::ln),
        (Tensor::tanh, f64::tanh),
        (Tensor::sin, f64::sin),
        (Tensor::floor, f64::floor),
    ];
    check(40, |case| {
        let (shape, dtype, (function, model)) = (case.shape(), case.pick(FLOATS), functions[case.below(5)]);
        let (x, input) = case.input(&shape, dtype, Values::Wild);
        let wanted = input.values.iter().map(|value| model(value.to_f64()));
        on_any_threads(|| function(&x))?
            .assert_meets(wanted.map(|value| Wanted::About { value, scale: value.abs() }));
        Ok(())
    });
}

#[test]
fn choices() {
    check(40, |case| {
        let (shape, dtype) = (case.shape(), case.pick(DTYPES));
        let (mask, flags) = case.input(&shape, DType::Bool, Values::Plain);
        let [(a, yes), (b, no)] = [(); 2].map(|()| operand(case, &shape, dtype));
        let wanted = flags
            .values
            .iter()
            .enumerate()
            .map(|(at, flag)| if flag.to_bool() { yes.values[at] } else { no.values[at] });
        on_any_threads(|| mask.choose(&a, &b))?.assert_is(wanted);
        Ok(())
    });
}

#[test]
fn writes_change_their_elements_and_no_others() {
    check(100, |case| {
        let (shape, dtype, adds) = (case.shape(), case.pick(DTYPES), case.pick(&[false, false, true]));
        let other = if adds || case.one_in(2) { dtype } else { case.pick(DTYPES) };
        let ((view, _), (source, values)) =
            (case.destination(&shape, dtype, Values::Plain), operand(case, &shape, other));
        let (base, strides, offset) = (view.base().unwrap(), view.strides(), view.storage_offset());
        let found = on_any_threads(|| {
            let base = base.copy()?;
            let view = base.as_strided(&shape, &strides, Some(offset))?;
            if adds { view.add_(&source) } else { view.copy_(&source) }?;
            Ok(base)
        })?;
        let mut wanted = Array::of(base).values;
        for (at, value) in offsets(&shape, &strides, offset).into_iter().zip(values.values) {
            wanted[at] = if adds { combine("add", wanted[at], value, dtype) } else { value.cast(dtype) };
        }
        found.assert_is(wanted);
        Ok(())
    });
}

#[test]
fn triangles() {
    check(60, |case| {
        let (rows, columns, dtype) = (case.size(100), case.pick(&[1, 7, 96, 131, 400]), case.pick(DTYPES));
        let shape = [case.size(3), rows, columns];
        let (x, model) = case.destination(&shape, dtype, Values::Wild);
        let near = case.between(-rows - 1, columns + 1);
        let (diagonal, lower) = (case.pick(&[near, near, 0, i64::MIN, i64::MAX]), case.pick(&[false, true]));
        let wanted = (0..).zip(&model.values).map(|(at, &value)| {
            let distance = at % columns - at / columns % rows;
            let is_kept = if lower { distance <= diagonal } else { distance >= diagonal };
            if is_kept { value } else { Scalar::Int(0).cast(dtype) }
        });
        on_any_threads(|| if lower { x.tril(diagonal) } else { x.triu(diagonal) })?.assert_is(wanted.clone());
        Array::of(if lower { x.tril_(diagonal) } else { x.triu_(diagonal) }?).assert_is(wanted);
        Ok(())
    });
}

#[test]
fn flips() {
    check(40, |case| {
        let (shape, dtype) = (case.shape(), case.pick(DTYPES));
        let ((x, model), dim) = (case.input(&shape, dtype, Values::Wild), case.below(shape.len()));
        let mut wanted = model.values.clone();
        for lane in crate::model::lanes(&shape, &[dim]) {
            lane.iter().zip(lane.iter().rev()).for_each(|(&to, &from)| wanted[to] = model.values[from]);
        }
        on_any_threads(|| x.flip(&[dim as i64]))?.assert_is(wanted);
        Ok(())
    });
}

#[test]
fn ramps() {
    check(40, |case| {
        let (dtype, count) = (case.pick(NUMBERS), case.size(100_000));
        let (start, step) = (case.between(-100, 100), case.pick(&[-3, -1, 1, 2]));
        let found = on_any_threads(|| Tensor::arange(start, start + count * step, step, dtype))?;
        found.assert_is((0..count).map(|at| Scalar::Int(start + at * step)));
        Ok(())
    });
}
