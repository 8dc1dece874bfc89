//! A tensor's values at a glance.

use super::statistics::{Bars, Spread, Statistics};
use super::text::{self, Ink, Line, Piece, counted, percent, rounded, section, table};
use super::{Inspector, Named, reach};
use crate::base::{DType, Result};

const DIGITS: usize = 5;
const BAR_WIDTH: u64 = 32;

impl Inspector<'_> {
    /// The range, mean and deviation of its finite values, a histogram of them, and counts of the others.
    pub fn describe(&self, subject: &Named) -> Result<String> {
        let data = subject.tensor.snapshot()?;
        let (statistics, total) = (Statistics::of(&data)?, data.numel() as u64);
        let heading = format!(": {}, {}", text::type_of(&data), counted(total, "element"));
        let mut lines = vec![vec![Ink::Strong.on(&subject.name), heading.into()]];
        let mut add = |heading, piece: Piece| lines.extend(section(heading, vec![vec![piece]]));
        let counts = [statistics.non_finite.nan, statistics.non_finite.infinite];
        if let Some(spread) = &statistics.spread {
            let scope = if counts == [0, 0] { "" } else { " (finite values only)" };
            let [least, greatest] = match spread.bars {
                Bars::Integers { least, greatest, .. } => {
                    [least, greatest].map(|end| integer(end, data.dtype))
                }
                Bars::Floats { least, greatest } => {
                    let ends = distinct(&[least, greatest], DIGITS);
                    [ends[0].clone(), ends[1].clone()]
                }
            };
            add("range", format!("{least} to {greatest}{scope}").into());
            add("mean", rounded(spread.mean, DIGITS).into());
            add("std", rounded(spread.deviation, DIGITS).into());
            add("zeros", share(statistics.zeros, total).into());
        }
        for ((heading, count), example) in
            ["NaN", "infinite"].into_iter().zip(counts).zip(&statistics.examples)
        {
            match example {
                Some(index) => {
                    let which = if count == 1 { "at" } else { "one at" };
                    add(heading, Ink::Warning.on(format!("{}, {which} {:?}", share(count, total), &**index)))
                }
                None if data.dtype.is_float() && total > 0 => add(heading, "0".into()),
                None => {}
            }
        }
        if let Some(remark) = reach::never_written(&data) {
            add("memory", Ink::Warning.on(remark));
        }
        if let Some(spread) = statistics.spread.filter(|spread| spread.counts.len() > 1) {
            lines.extend(section("values", histogram(&spread, data.dtype)));
        }
        Ok(text::render(&lines, self.color))
    }
}

fn share(count: u64, total: u64) -> String {
    if count == 0 { "0".into() } else { format!("{count} ({})", percent(count, total)) }
}

fn integer(value: i128, dtype: DType) -> String {
    if dtype == DType::Bool { (value != 0).to_string() } else { value.to_string() }
}

/// With `digits` digits, or as many more as tell neighbours apart.
fn distinct(values: &[f64], digits: usize) -> Vec<String> {
    let with = |digits| values.iter().map(|&value| rounded(value, digits)).collect::<Vec<_>>();
    let differ = |shown: &Vec<String>| {
        (1..values.len()).all(|at| values[at - 1] == values[at] || shown[at - 1] != shown[at])
    };
    (digits..17).map(with).find(differ).unwrap_or_else(|| with(17))
}

/// The ends of the bars of floats.
fn edges(spread: &Spread) -> Vec<String> {
    let Bars::Floats { least, greatest } = spread.bars else { return Vec::new() };
    let count = spread.counts.len() as f64;
    let width = greatest / count - least / count;
    let edge = |at: usize| least * (1.0 - at as f64 / count) + greatest * (at as f64 / count);
    // What should have cancelled to zero does.
    let edges: Vec<f64> = (0..=spread.counts.len())
        .map(edge)
        .map(|edge| if edge.abs() < width * 1e-9 { 0.0 } else { edge })
        .collect();
    if width < 1e-4 || least.abs().max(greatest.abs()) >= 1e7 {
        return distinct(&edges, 3);
    }
    let decimals = (1.0 - width.log10().floor()).max(0.0) as usize;
    edges.iter().map(|edge| format!("{edge:.decimals$}")).collect()
}

fn histogram(spread: &Spread, dtype: DType) -> Vec<Line> {
    let (edges, tallest) = (edges(spread), spread.counts.iter().copied().max().unwrap_or(1));
    let row = |(at, &count): (usize, &u64)| {
        let (from, to) = match spread.bars {
            Bars::Integers { least, greatest, width } => {
                let from = least + at as i128 * width;
                (integer(from, dtype), (width > 1).then(|| (from + width - 1).min(greatest).to_string()))
            }
            Bars::Floats { .. } => (edges[at].clone(), Some(edges[at + 1].clone())),
        };
        let word = Ink::Faint.on(if to.is_some() { "to" } else { "" });
        let label = [from.into(), word, to.unwrap_or_default().into()];
        label.into_iter().chain([count.to_string().into(), Ink::Code.on(bar(count, tallest))]).collect()
    };
    table(spread.counts.iter().enumerate().map(row).collect(), &[0, 2, 3])
}

/// Rounded up, so that a single outlier shows.
fn bar(count: u64, tallest: u64) -> String {
    let eighths = (u128::from(count) * u128::from(8 * BAR_WIDTH)).div_ceil(tallest.into()) as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}
