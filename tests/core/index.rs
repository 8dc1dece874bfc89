//! Gathers, scatters and masks.

use tensh::{DType, Scalar};

use crate::cases::{Case, DTYPES, Values, check, on_any_threads};
use crate::model::lanes;

/// A shape, one of its dimensions, and the shape of a table that differs from it there.
fn shapes(case: &mut Case) -> (Vec<i64>, usize, Vec<i64>) {
    let shape = case.shape();
    let dim = case.pick(&Vec::from_iter(0..shape.len()));
    let mut table = shape.clone();
    table[dim] = case.size(2 * shape[dim]);
    (shape, dim, table)
}

#[test]
fn gathers() {
    check(80, |case| {
        let ((shape, dim, table), dtype) = (shapes(case), case.pick(DTYPES));
        let (x, model) = case.input(&table, dtype, Values::Wild);
        let (name, last) = (case.pick(&["gather", "index_select", "index"]), table[dim] - 1);
        let integer = if name == "gather" { DType::I64 } else { case.pick(&[DType::I32, DType::I64]) };
        let range = Values::Whole(if name == "index" { -table[dim] } else { 0 }, last);
        let (index, positions) =
            case.input(if name == "gather" { &shape } else { &shape[dim..=dim] }, integer, range);
        let found = on_any_threads(|| match name {
            "gather" => x.gather(dim as i64, &index),
            "index_select" => x.index_select(dim as i64, &index),
            _ => x.index(&[vec![None; dim], vec![Some(&index)]].concat()),
        })?;
        let mut wanted = vec![Scalar::Int(0); found.values.len()];
        for (to, from) in lanes(&shape, &[dim]).iter().zip(lanes(&table, &[dim])) {
            for (step, &at) in to.iter().enumerate() {
                let position = positions.values[if name == "gather" { at } else { step }].to_i64();
                wanted[at] = model.values[from[position.rem_euclid(table[dim]) as usize]];
            }
        }
        assert_eq!(found.shape, shape);
        found.assert_is(wanted);
        Ok(())
    });
}

#[test]
fn scatters_go_in_order() {
    check(80, |case| {
        let ((shape, dim, table), dtype) = (shapes(case), case.pick(DTYPES));
        let (name, adds) = (
            case.pick(&["scatter", "index_put"]),
            case.pick(&[false, true]) && !(dtype.is_float() && dtype.size() == 2),
        );
        let values = if adds && dtype.is_float() { Values::Whole(-9, 9) } else { Values::Plain };
        let ((x, before), (source, written)) =
            (case.destination(&table, dtype, values), case.input(&shape, dtype, values));
        let range = Values::Whole(0, table[dim] - 1);
        let (index, positions) =
            case.input(if name == "scatter" { &shape } else { &shape[dim..=dim] }, DType::I64, range);
        let found = on_any_threads(|| match name {
            "scatter" if adds => x.scatter_add(dim as i64, &index, &source),
            "scatter" => x.scatter(dim as i64, &index, &source),
            _ => x.index_put(&[vec![None; dim], vec![Some(&index)]].concat(), &source, adds),
        })?;
        let mut wanted = before.values;
        for (from, to) in lanes(&shape, &[dim]).iter().zip(lanes(&table, &[dim])) {
            for (step, &at) in from.iter().enumerate() {
                let held = &mut wanted
                    [to[positions.values[if name == "scatter" { at } else { step }].to_i64() as usize]];
                *held = match written.values[at] {
                    value if !adds => value,
                    Scalar::Float(value) => (held.to_f64() + value).into(),
                    value => held.to_i64().wrapping_add(value.to_i64()).into(),
                };
            }
        }
        found.assert_is(wanted);
        Ok(())
    });
}

#[test]
fn masks_select_in_row_major_order() {
    check(60, |case| {
        let (shape, dtype, chance) =
            (case.shape(), case.pick(DTYPES), case.pick(&[0.0, 0.01, 0.5, 0.99, 1.0]));
        let ((x, model), (mask, flags)) = (
            case.input(&shape, dtype, Values::Wild),
            case.input(&shape, DType::Bool, Values::Chance(chance)),
        );
        let chosen: Vec<usize> = (0..flags.values.len()).filter(|&at| flags.values[at].to_bool()).collect();
        on_any_threads(|| x.masked_select(&mask))?.assert_is(model.pick(&chosen));
        let strides = crate::model::row_major(&shape);
        let indices = |&at: &usize| {
            strides.iter().zip(&shape).map(move |(stride, size)| Scalar::Int(at as i64 / stride % size))
        };
        on_any_threads(|| mask.nonzero())?.assert_is(chosen.iter().flat_map(indices));
        Ok(())
    });
}
