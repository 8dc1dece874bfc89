//! Sorts, whole and in part.

use std::cmp::Ordering;

use tensh::{Result, Scalar};

use crate::cases::{Case, DTYPES, NUMBERS, Values, all_on_any_threads, check};
use crate::model::lanes;

/// NaN is the greatest, and the two zeros are equal.
pub fn order(a: Scalar, b: Scalar) -> Ordering {
    match (a, b) {
        (Scalar::Float(a), Scalar::Float(b)) => a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan())),
        _ => a.to_i64().cmp(&b.to_i64()),
    }
}

fn check_sort(case: &mut Case, shape: &[i64], dim: usize, is_partial: bool) -> Result<()> {
    let dtype = case.pick(if is_partial { NUMBERS } else { DTYPES });
    let close = [
        Values::Around(1.0, 1e-4),
        Values::Around(1.0, 1e-13),
        Values::Whole(-3, 3),
        Values::Whole(0, 1 << 24),
    ];
    let values = if case.one_in(2) { case.pick(&close) } else { case.pick(&[Values::Plain, Values::Wild]) };
    let (x, model) = case.input(shape, dtype, values);
    let descending = case.pick(&[false, true]);
    let mut kept = shape.to_vec();
    if is_partial {
        kept[dim] = case.size(shape[dim]).min(shape[dim]);
    }
    let keep = case.note(kept[dim]);
    let [values, positions] = all_on_any_threads(|| {
        let ranked =
            if is_partial { x.topk(keep, dim as i64, descending) } else { x.sort(dim as i64, descending) }?;
        Ok([ranked.values, ranked.indices])
    })?;
    let mut wanted = vec![(Scalar::Int(0), Scalar::Int(0)); values.values.len()];
    for (from, to) in lanes(shape, &[dim]).iter().zip(lanes(&kept, &[dim])) {
        let mut row: Vec<(Scalar, Scalar)> =
            model.pick(from).into_iter().zip((0..).map(Scalar::Int)).collect();
        row.sort_by(|a, b| if descending { order(b.0, a.0) } else { order(a.0, b.0) });
        to.into_iter().zip(row).for_each(|(at, pair)| wanted[at] = pair);
    }
    positions.assert_is(wanted.iter().map(|pair| pair.1));
    values.assert_is(wanted.iter().map(|pair| pair.0));
    Ok(())
}

#[test]
fn sorts_are_stable() {
    check(80, |case| {
        let shape = case.shape();
        let dim = case.pick(&Vec::from_iter(0..shape.len()));
        check_sort(case, &shape, dim, false)
    });
}

#[test]
fn topk_is_the_start_of_a_sort() {
    check(80, |case| {
        let shape = case.shape();
        let dim = case.pick(&Vec::from_iter(0..shape.len()));
        check_sort(case, &shape, dim, true)
    });
}

#[test]
fn rows_that_threads_share() {
    check(4, |case| {
        let (length, is_partial) = (case.between(33_000, 70_000), case.one_in(2));
        check_sort(case, &[length], 0, is_partial)
    });
}

#[test]
fn many_short_rows() {
    check(30, |case| {
        let (shape, is_partial) = ([case.between(8, 200), case.size(40)], case.one_in(2));
        check_sort(case, &shape, 1, is_partial)
    });
}
