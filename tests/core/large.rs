//! The paths that only tensors too large for the cache take: streaming stores, and scatters shared out by address.

use tensh::{Code, DType, Result, Tensor};

/// Odd, so that rows start all over their cache lines. Together they make more than 24 MiB of `int64`.
const ROWS: i64 = 1787;
const COLUMNS: i64 = 1789;

#[track_caller]
fn assert_holds(tensor: &Tensor, wanted: impl Fn(i64) -> i64) {
    let found = tensor.to_vec::<i64>().unwrap();
    assert_eq!((0..).zip(found).find(|&(at, value)| value != wanted(at)), None);
}

#[test]
fn streamed_outputs_are_whole() -> Result<()> {
    let matrix = Tensor::arange(0, ROWS * COLUMNS, 1, ())?.view(&[ROWS, COLUMNS])?;
    let first_row = matrix.select(0, 0)?;
    assert_holds(&matrix.add(&first_row)?, |at| at + at % COLUMNS);
    assert_holds(&matrix.narrow(1, 1, 1786)?.copy()?, |at| at / 1786 * COLUMNS + at % 1786 + 1);
    assert_holds(&matrix.narrow(0, 0, 1784)?.t()?.contiguous()?, |at| at % 1784 * COLUMNS + at / 1784);
    let backwards = Tensor::arange(ROWS - 1, -1, -1, ())?;
    assert_holds(&matrix.index_select(0, &backwards)?, |at| {
        (ROWS - 1 - at / COLUMNS) * COLUMNS + at % COLUMNS
    });
    Ok(())
}

#[test]
fn scatters_into_a_large_table_keep_their_order() -> Result<()> {
    const SPACING: i64 = 101;
    const PLACES: i64 = 11_000;
    let turns = Tensor::arange(0, 3 * PLACES, 1, ())?;
    let index = turns.remainder(PLACES)?.mul(SPACING)?;
    for (accumulate, times) in [(false, 1), (true, 3)] {
        let table = Tensor::zeros(&[PLACES * SPACING], DType::I64)?;
        table.index_put_(&[Some(&index)], &turns, accumulate)?;
        let last_turns = |place| (3 - times..3).map(|round| round * PLACES + place).sum();
        assert_holds(&table, |at| if at % SPACING == 0 { last_turns(at / SPACING) } else { 0 });
    }
    Ok(())
}

#[test]
fn a_late_bad_index_writes_nothing() -> Result<()> {
    let (table, index) = (Tensor::zeros(&[50_000], DType::I64)?, Tensor::arange(1, 50_001, 1, ())?);
    for error in [table.index_put_(&[Some(&index)], &index, false).err(), table.take(&index).err()] {
        let error = error.unwrap();
        assert!(error.code() == Code::Index && error.to_string().contains("index 50000"), "{error}");
    }
    assert_holds(&table, |_| 0);
    Ok(())
}
