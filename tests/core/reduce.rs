//! Reductions over any dimensions.

use tensh::{DType, Over, Scalar, Tensor};

use crate::cases::{Case, DTYPES, FLOATS, NUMBERS, Values, all_on_any_threads, check, on_any_threads};
use crate::model::{Wanted, exact_sum, lanes};
use crate::sort::order;

/// Some dimensions of a shape, and the positions that go into each result.
fn folded(case: &mut Case, shape: &[i64]) -> (Over, Vec<Vec<usize>>) {
    let must = case.below(shape.len());
    let dims: Vec<usize> = (0..shape.len()).filter(|&dim| dim == must || case.one_in(3)).collect();
    let named: Vec<i64> = dims.iter().map(|&dim| dim as i64).collect();
    (case.note(named[..].into()), lanes(shape, &dims))
}

#[test]
fn sums_and_means() {
    check(150, |case| {
        let (shape, dtype, values) =
            (case.shape(), case.pick(DTYPES), case.pick(&[Values::Plain, Values::Wild, Values::Whole(0, 3)]));
        let ((x, model), (over, lanes)) = (case.input(&shape, dtype, values), folded(case, &shape));
        let target = if case.one_in(5) {
            case.pick(FLOATS)
        } else if dtype.is_float() {
            dtype
        } else {
            DType::I64
        };
        let is_mean = case.pick(&[false, true]) && target == target.widened() && target.is_float();
        let found = on_any_threads(|| {
            if is_mean { x.mean_as(over.clone(), target) } else { x.sum_as(over.clone(), target) }
        })?;
        found.assert_meets(lanes.iter().map(|lane| {
            let terms = lane.iter().map(|&at| model.values[at].cast(target));
            if !target.is_float() {
                return Wanted::Exactly(terms.map(Scalar::to_i64).fold(0, i64::wrapping_add).into());
            }
            let (terms, count) = (terms.map(Scalar::to_f64), if is_mean { lane.len() as f64 } else { 1.0 });
            Wanted::About {
                value: exact_sum(terms.clone()) / count,
                scale: terms.map(f64::abs).sum::<f64>() / count,
            }
        }));
        Ok(())
    });
}

#[test]
fn columns_and_rows_with_gaps() {
    check(40, |case| {
        let (rows, columns, dtype) = (case.size(200), case.between(8, 300), case.pick(FLOATS));
        let (values, model) = case.input(&[rows, columns], dtype, Values::Whole(-1, 1));
        let x = Tensor::full(&[rows, columns + 3], f64::NAN, dtype)?.narrow(1, 1, columns)?;
        x.copy_(&values)?;
        let sums = |dims| {
            let sum = |lane: Vec<usize>| Scalar::Float(exact_sum(model.floats(&lane))).cast(dtype);
            lanes(&[rows, columns], dims).into_iter().map(sum)
        };
        on_any_threads(|| x.sum(0))?.assert_is(sums(&[0]));
        on_any_threads(|| x.sum(()))?.assert_is(sums(&[0, 1]));
        Ok(())
    });
}

#[test]
fn long_sums_do_not_drift() {
    let tenths = Tensor::full(&[1 << 20], 0.1, ()).unwrap();
    for (shape, dim) in [([1, 1 << 20], 1), ([1 << 19, 2], 0), ([1 << 13, 128], 0)] {
        let value = f64::from(0.1f32) * shape[dim] as f64;
        let sums = on_any_threads(|| tenths.view(&shape)?.sum(dim as i64)).unwrap();
        sums.assert_meets((0..shape[1 - dim]).map(|_| Wanted::About { value, scale: value }));
    }
}

#[test]
fn products() {
    check(50, |case| {
        let (shape, dtype) = (case.shape(), case.pick(DTYPES));
        let values = if dtype.is_float() { Values::Around(1.0, 0.01) } else { Values::Plain };
        let ((x, model), (over, lanes)) = (case.input(&shape, dtype, values), folded(case, &shape));
        on_any_threads(|| x.prod(over.clone()))?.assert_meets(lanes.iter().map(|lane| {
            if dtype.is_float() {
                let value: f64 = model.floats(lane).iter().product();
                Wanted::About { value, scale: value * lane.len() as f64 / 8.0 }
            } else {
                Wanted::Exactly(
                    model.pick(lane).into_iter().map(Scalar::to_i64).fold(1, i64::wrapping_mul).into(),
                )
            }
        }));
        Ok(())
    });
}

/// The first position of NaN or else of the extreme.
fn first_extreme(values: &[Scalar], greatest: bool) -> usize {
    let ranks = |&a: &usize, &b: &usize| {
        if greatest { order(values[b], values[a]) } else { order(values[a], values[b]) }
    };
    values.iter().position(|value| value.to_f64().is_nan()).or((0..values.len()).min_by(ranks)).unwrap()
}

#[test]
fn extremes() {
    check(100, |case| {
        let (shape, dtype, values) =
            (case.shape(), case.pick(DTYPES), case.pick(&[Values::Plain, Values::Wild]));
        let ((x, model), (over, lanes)) = (case.input(&shape, dtype, values), folded(case, &shape));
        let greatest = case.pick(&[false, true]);
        let found = on_any_threads(|| if greatest { x.amax(over.clone()) } else { x.amin(over.clone()) })?;
        found.assert_meets(lanes.iter().map(|lane| {
            match model.values[lane[first_extreme(&model.pick(lane), greatest)]] {
                // Either zero may win.
                Scalar::Float(0.0) => Wanted::About { value: 0.0, scale: 0.0 },
                extreme => Wanted::Exactly(extreme),
            }
        }));
        Ok(())
    });
}

#[test]
fn positions_of_extremes() {
    check(150, |case| {
        let (shape, dtype) = (case.shape(), case.pick(NUMBERS));
        let values = case.pick(&[Values::Plain, Values::Wild, Values::Whole(-2, 2), Values::Chance(0.001)]);
        let ((x, model), greatest) = (case.input(&shape, dtype, values), case.pick(&[false, true]));
        if case.one_in(4) {
            let found =
                on_any_threads(|| if greatest { x.argmax(None, false) } else { x.argmin(None, false) })?;
            found.assert_is([Scalar::Int(first_extreme(&model.values, greatest) as i64)]);
            return Ok(());
        }
        let dim = case.pick(&Vec::from_iter(0..shape.len()));
        let [values, positions] = all_on_any_threads(|| {
            let best =
                if greatest { x.max_along(dim as i64, false) } else { x.min_along(dim as i64, false) }?;
            Ok([best.values, best.indices])
        })?;
        let lanes = lanes(&shape, &[dim]);
        let wanted: Vec<usize> =
            lanes.iter().map(|lane| first_extreme(&model.pick(lane), greatest)).collect();
        positions.assert_is(wanted.iter().map(|&at| Scalar::Int(at as i64)));
        values.assert_is(lanes.iter().zip(wanted).map(|(lane, at)| model.values[lane[at]]));
        Ok(())
    });
}

#[test]
fn truths_and_counts() {
    check(80, |case| {
        let (shape, dtype) = (case.shape(), if case.one_in(2) { DType::Bool } else { case.pick(DTYPES) });
        let values = Values::Chance(case.pick(&[0.0, 0.0001, 0.02, 0.5, 0.98, 0.9999, 1.0]));
        let ((x, model), (over, lanes)) = (case.input(&shape, dtype, values), folded(case, &shape));
        let [any, all, count] = all_on_any_threads(|| {
            Ok([x.any(over.clone())?, x.all(over.clone())?, x.count_nonzero(over.clone())?])
        })?;
        let trues: Vec<usize> =
            lanes.iter().map(|lane| lane.iter().filter(|&&at| model.values[at].to_bool()).count()).collect();
        any.assert_is(trues.iter().map(|&trues| Scalar::Bool(trues > 0)));
        all.assert_is(trues.iter().map(|&trues| Scalar::Bool(trues == lanes[0].len())));
        count.assert_is(trues.iter().map(|&trues| Scalar::Int(trues as i64)));
        Ok(())
    });
}

#[test]
fn any_nonzero_byte_is_true() {
    check(30, |case| {
        let shape = case.shape();
        let ((bytes, model), (over, lanes)) =
            (case.input(&shape, DType::U8, Values::Wild), folded(case, &shape));
        let x = bytes.view_dtype(DType::Bool)?;
        let [sum, all] =
            all_on_any_threads(|| Ok([x.sum(over.clone())?, x.all(over.clone())?.view_dtype(DType::U8)?]))?;
        let trues = lanes.iter().map(|lane| lane.iter().filter(|&&at| model.values[at].to_bool()).count());
        sum.assert_is(trues.clone().map(|trues| Scalar::Int(trues as i64)));
        all.assert_is(trues.map(|trues| Scalar::Bool(trues == lanes[0].len())));
        Ok(())
    });
}

#[test]
fn variances_and_norms() {
    check(100, |case| {
        let (shape, dtype) = (case.shape(), case.pick(FLOATS));
        let values =
            case.pick(&[Values::Plain, Values::Wild, Values::Around(1000.0, 1.0), Values::Around(0.1, 0.0)]);
        let ((x, model), (over, lanes)) = (case.input(&shape, dtype, values), folded(case, &shape));
        let correction = case.pick(&[0.0, 1.0]);
        let [variance, norm] =
            all_on_any_threads(|| Ok([x.var(over.clone(), correction)?, x.norm(2.0, over.clone())?]))?;
        variance.assert_meets(lanes.iter().map(|lane| {
            let (values, count) = (model.floats(lane), lane.len() as f64);
            let shifted = values.iter().map(|value| value - values[0]);
            let mean = exact_sum(shifted.clone()) / count;
            let value = exact_sum(shifted.map(|value| (value - mean).powi(2))) / (count - correction);
            // Means of parts are rounded to `f64`, whatever the dtype.
            let rounding = if dtype == DType::F64 { values[0].abs() * value.sqrt() } else { 0.0 };
            Wanted::About { value, scale: 4.0 * value + rounding }
        }));
        norm.assert_meets(lanes.iter().map(|lane| {
            let value = exact_sum(model.floats(lane).iter().map(|value| value * value)).sqrt();
            Wanted::About { value, scale: value }
        }));
        Ok(())
    });
}
