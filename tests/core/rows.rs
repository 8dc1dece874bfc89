//! Running sums, softmax and layer normalisation.

use tensh::{Result, Scalar};

use crate::cases::{Case, DTYPES, FLOATS, Values, all_on_any_threads, check, on_any_threads};
use crate::model::{Array, Wanted, exact_sum, lanes};

/// What `row` makes of each row along `dim`, in row-major order.
fn by_rows(model: &Array, dim: usize, row: impl Fn(&[usize]) -> Vec<Wanted>) -> Vec<Wanted> {
    let mut all = vec![Wanted::Exactly(Scalar::Int(0)); model.values.len()];
    for lane in lanes(&model.shape, &[dim]) {
        lane.iter().zip(row(&lane)).for_each(|(&at, wanted)| all[at] = wanted);
    }
    all
}

fn check_running_sums(case: &mut Case, shape: &[i64]) -> Result<()> {
    let (dtype, values) = (case.pick(DTYPES), case.pick(&[Values::Plain, Values::Wild]));
    let ((x, model), dim) = (case.input(shape, dtype, values), case.pick(&Vec::from_iter(0..shape.len())));
    on_any_threads(|| x.cumsum(dim as i64, None))?.assert_meets(by_rows(&model, dim, |lane| {
        let (mut integer, mut float, mut scale) = (0i64, 0.0, 0.0);
        let add = |term: Scalar| {
            (integer, float) = (integer.wrapping_add(term.to_i64()), float + term.to_f64());
            scale += term.to_f64().abs() * if dtype.size() == 8 { 1.0 } else { 1e-6 };
            if dtype.is_float() {
                Wanted::About { value: float, scale }
            } else {
                Wanted::Exactly(integer.into())
            }
        };
        model.pick(lane).into_iter().map(add).collect()
    }));
    Ok(())
}

#[test]
fn running_sums() {
    check(100, |case| {
        let shape = case.shape();
        check_running_sums(case, &shape)
    });
}

#[test]
fn running_sums_that_threads_share() {
    check(6, |case| {
        let length = case.between(65_536, 70_000);
        check_running_sums(case, &[length])
    });
}

#[test]
fn softmax_and_its_logarithm() {
    check(70, |case| {
        let (shape, dtype) = (case.shape(), case.pick(FLOATS));
        let values = case.pick(&[Values::Plain, Values::Wild, Values::Around(-500.0, 100.0)]);
        let ((x, model), dim) =
            (case.input(&shape, dtype, values), case.pick(&Vec::from_iter(0..shape.len())));
        let is_log = case.pick(&[false, true]);
        let found =
            on_any_threads(|| if is_log { x.log_softmax(dim as i64) } else { x.softmax(dim as i64) })?;
        found.assert_meets(by_rows(&model, dim, |lane| {
            let values = model.floats(lane);
            let peak = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
            let sum = exact_sum(values.iter().map(|value| (value - peak).exp()));
            let chain = if dtype.size() == 8 { (lane.len() as f64).sqrt() } else { 2.0 };
            let each = values.iter().map(|value| value - peak).map(|gap| match is_log {
                true => Wanted::About { value: gap - sum.ln(), scale: chain - gap + sum.ln() },
                false => Wanted::About { value: gap.exp() / sum, scale: gap.exp() / sum * (chain - gap) },
            });
            each.collect()
        }));
        Ok(())
    });
}

#[test]
fn layer_norm() {
    check(60, |case| {
        let (shape, dtype) = (case.shape(), case.pick(FLOATS));
        let values = case.pick(&[Values::Plain, Values::Wild, Values::Around(30.0, 1.0)]);
        let ((x, model), last) = (case.input(&shape, dtype, values), &shape[shape.len() - 1..]);
        let [(weight, weights), (bias, biases)] = [(); 2].map(|()| case.input(last, dtype, Values::Plain));
        let is_affine = case.pick(&[false, true]);
        let (weight, bias) = (is_affine.then_some(&weight), is_affine.then_some(&bias));
        let [found] = all_on_any_threads(|| Ok([x.layer_norm(last, weight, bias, 1e-5)?]))?;
        found.assert_meets(by_rows(&model, shape.len() - 1, |lane| {
            let (values, count) = (model.floats(lane), lane.len() as f64);
            let mean = exact_sum(values.iter().copied()) / count;
            let deviation =
                (exact_sum(values.iter().map(|value| (value - mean).powi(2))) / count + 1e-5).sqrt();
            let each = values.iter().enumerate().map(|(at, value)| {
                let [weight, bias] = if is_affine {
                    [&weights, &biases].map(|all| all.values[at].to_f64())
                } else {
                    [1.0, 0.0]
                };
                let scale = (value.abs() + mean.abs() + values[0].abs() + deviation) / deviation
                    * weight.abs()
                    + bias.abs();
                Wanted::About { value: (value - mean) / deviation * weight + bias, scale }
            });
            each.collect()
        }));
        Ok(())
    });
}
