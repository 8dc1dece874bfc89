//! Matrix products.

use tensh::Result;

use crate::cases::{Case, NUMBERS, Values, check, on_any_threads};
use crate::model::{Wanted, exact_sum};

fn check_product(case: &mut Case, batch: &[i64], [m, k, n]: [i64; 3]) -> Result<()> {
    let dtype = case.pick(NUMBERS);
    let mut side = |rows: i64, columns: i64| {
        let own = batch.iter().map(|&size| if case.one_in(4) { 1 } else { size });
        let shape: Vec<i64> = own.chain([rows, columns]).collect();
        let (tensor, model) = case.input(&shape, dtype, Values::Plain);
        let whole = [batch, &[rows, columns]].concat();
        (tensor.expand(&whole).unwrap(), model.broadcast(&whole).values)
    };
    let ((a, left), (b, right)) = (side(m, k), side(k, n));
    let (bias, added) = case.input(&[n], dtype, Values::Plain);
    let has_bias = batch.is_empty() && case.pick(&[false, true]);
    let found = on_any_threads(|| if has_bias { bias.addmm(&a, &b, 1, 1) } else { a.matmul(&b) })?;
    let [m, k, n] = [m, k, n].map(|size| size as usize);
    found.assert_meets((0..batch.iter().product::<i64>() as usize * m * n).map(|at| {
        let (row, column) = (&left[at / n * k..][..k], &right[at / (m * n) * k * n + at % n..]);
        let pairs = (0..k)
            .map(|step| (row[step], column[step * n]))
            .chain(has_bias.then(|| (added.values[at % n], 1.into())));
        if dtype.is_float() {
            let terms: Vec<f64> = pairs.map(|(a, b)| a.to_f64() * b.to_f64()).collect();
            // An expanded operand makes the rounding errors of a chain all lean one way.
            let chain = 1.0 + k.min(512) as f64 / 32.0;
            Wanted::About {
                scale: chain * terms.iter().map(|term| term.abs()).sum::<f64>(),
                value: exact_sum(terms),
            }
        } else {
            Wanted::Exactly(
                pairs.map(|(a, b)| a.to_i64().wrapping_mul(b.to_i64())).fold(0, i64::wrapping_add).into(),
            )
        }
    }));
    Ok(())
}

/// Three sizes whose product is about `work`.
fn sizes(case: &mut Case, work: i64) -> [i64; 3] {
    let first = case.size(work.isqrt() / 4);
    let second = case.size((work / first).isqrt() * 2);
    let mut sizes = [first, second, (work / first / second).max(1)];
    case.shuffle(&mut sizes);
    sizes
}

#[test]
fn small_products_in_batches() {
    check(120, |case| {
        let batch: Vec<i64> = (0..case.below(3)).map(|_| case.size(6)).collect();
        let work = case.size(8000);
        let sizes = sizes(case, work);
        check_product(case, &batch, sizes)
    });
}

#[test]
fn products_that_threads_share() {
    check(16, |case| {
        let sizes = sizes(case, if cfg!(debug_assertions) { 250_000 } else { 2_000_000 });
        check_product(case, &[], sizes)
    });
}

#[test]
fn long_inner_dimensions() {
    check(4, |case| {
        let (m, n) = (case.size(10), case.size(3));
        check_product(case, &[], [m, 220_000 / (m + 4) / n * if m > 8 { 1 } else { 5 }, n])
    });
}

#[test]
fn one_row_of_a_large_matrix() {
    check(2, |case| {
        let n = case.between(300, 1200);
        check_product(case, &[], [1, 540_000 / n, n])
    });
}
