//! A large storage as bars, in which a column stands for many cells.

use std::ops::Range;

use super::{Cell, Grid, Label, Member, Scene};
use crate::inspect::reach;
use crate::layout::Layout;
use crate::layout::coverage::Runs;

const COLUMNS: u64 = 64;
const MAX_LISTED: i64 = 4096;
/// How many ranges are tried in the search for a shared byte in one column.
const SEARCH_STEPS: usize = 512;

impl Scene {
    /// Of `count` cells, which is at least [`COLUMNS`].
    pub(super) fn overview(&self, count: u64) -> Grid {
        let edge =
            |column: u64| (u128::from(count) * u128::from(column) / u128::from(COLUMNS)) as u64 * self.unit();
        let row = |cell: &dyn Fn(Range<u64>) -> Cell| -> Vec<Cell> {
            (0..COLUMNS).map(|column| cell(edge(column)..edge(column + 1))).collect()
        };
        let mut rows = Vec::new();
        for member in &self.members {
            let coverage = |bytes: Range<u64>| match reached(member, bytes.clone()) {
                Some(0) => Cell::Unreached,
                Some(reached) if reached == bytes.end - bytes.start => Cell::Whole,
                Some(_) => Cell::Part,
                None => Cell::Unknown,
            };
            rows.push((member.label.clone(), row(&coverage)));
        }
        if !self.pairs.is_empty() {
            rows.push((Label::plain("shared"), row(&|bytes| self.sharing(bytes))));
        }
        let unwritten = self.storage.never_written();
        let state = |bytes: Range<u64>| {
            let mut pieces = unwritten.iter().cloned().map(reach::wide);
            match pieces.any(|piece| piece.start < bytes.end && bytes.start < piece.end) {
                _ if bytes.end > self.nbytes => Cell::PastTheEnd,
                true if self.storage.is_never_written_exact() => Cell::NeverWritten,
                _ => Cell::Blank,
            }
        };
        let states = row(&state);
        if states.iter().any(|cell| *cell != Cell::Blank) {
            rows.insert(0, (Label::plain("value"), states));
        }
        Grid { ends: Some(["0".into(), (count - 1).to_string()]), rows }
    }

    fn sharing(&self, bytes: Range<u64>) -> Cell {
        let mut cell = Cell::Blank;
        for &(first, second) in &self.pairs {
            match meet(&self.members[first].runs, &self.members[second].runs, bytes.clone()) {
                Some(true) => return Cell::Shared,
                Some(false) => {}
                None => cell = Cell::Unknown,
            }
        }
        cell
    }
}

/// The bytes of `range` that a member reaches. One whose dimensions interleave is listed, if it is small.
fn reached(member: &Member, range: Range<u64>) -> Option<u64> {
    member.runs.within(range.clone()).or_else(|| {
        let column = Layout::from_axes([((range.end - range.start) as i64, 1)], range.start as i64);
        (member.data.numel() <= MAX_LISTED)
            .then(|| reach::shared(&member.runs, &Runs::of((&column, 1))).ok())??
    })
}

/// Whether both reach some byte of `range`. Halves it until their counts add up to more than its length.
fn meet(a: &Runs, b: &Runs, range: Range<u64>) -> Option<bool> {
    let mut pending = vec![range];
    for _ in 0..SEARCH_STEPS {
        let Some(range) = pending.pop() else { return Some(false) };
        let len = range.end - range.start;
        match (a.within(range.clone()), b.within(range.clone())) {
            (Some(0), _) | (_, Some(0)) => {}
            (in_a, in_b) if in_a? + in_b? > len => return Some(true),
            _ => pending.extend([range.start + len / 2..range.end, range.start..range.start + len / 2]),
        }
    }
    None
}
