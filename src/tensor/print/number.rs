//! One notation and one width for all the numbers shown of a tensor, chosen as PyTorch chooses them.

use crate::base::{DType, Scalar};

const PRECISION: usize = 4;

/// Elements as text, and the width that they are padded to. Zeros, NaNs and infinities may exceed it.
pub(super) fn cells(values: &[Scalar], dtype: DType) -> (Vec<String>, usize) {
    if dtype.is_float() {
        return floats(&values.iter().map(|value| value.to_f64()).collect::<Vec<_>>());
    }
    let cell = |value: &Scalar| match dtype {
        DType::Bool => if value.to_bool() { "True" } else { "False" }.to_owned(),
        DType::U64 => value.to_i64().cast_unsigned().to_string(),
        _ => value.to_string(),
    };
    let cells: Vec<String> = values.iter().map(cell).collect();
    let width = cells.iter().map(String::len).max().unwrap_or(1);
    (cells, width)
}

fn floats(values: &[f64]) -> (Vec<String>, usize) {
    let counts = |value: &f64| value.is_finite() && *value != 0.0;
    let magnitudes = || values.iter().copied().filter(counts).map(f64::abs);
    let (least, greatest) = (magnitudes().fold(f64::INFINITY, f64::min), magnitudes().fold(0.0, f64::max));
    let scientific = greatest / least > 1e3 || greatest > 1e8 || least < 1e-4;
    let whole = magnitudes().all(|value| value.fract() == 0.0);
    let cell = |&value: &f64| match () {
        () if !value.is_finite() => Scalar::Float(value).to_string(),
        () if scientific => with_exponent(value),
        () if whole => format!("{value:.0}."),
        () => format!("{value:.PRECISION$}"),
    };
    let cells: Vec<String> = values.iter().map(cell).collect();
    let width =
        values.iter().zip(&cells).filter(|(value, _)| counts(value)).map(|(_, cell)| cell.len()).max();
    (cells, width.unwrap_or(1))
}

/// As C writes it: the exponent has a sign and at least two digits.
fn with_exponent(value: f64) -> String {
    let text = format!("{value:.PRECISION$e}");
    let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
    format!("{mantissa}e{:+03}", exponent.parse::<i32>().unwrap_or_default())
}
