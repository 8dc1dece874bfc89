//! A few cells, one by one: their values, and the index of each element that lies there.

use std::ops::Range;

use super::{Cell, Grid, Label, Member, Scene};
use crate::base::values::exact;
use crate::base::{Result, Scalar};
use crate::inspect::text::rounded;
use crate::layout::Layout;

impl Scene {
    /// `window` holds every member.
    pub(super) fn cells(&self, window: Range<u64>) -> Result<Grid> {
        let positions = window.clone().map(|at| Cell::Text(at.to_string())).collect();
        let mut rows =
            vec![(Label::plain("cell"), positions), (Label::plain("value"), self.values(window.clone())?)];
        let first_member = rows.len();
        for member in &self.members {
            rows.push((member.label.clone(), self.elements(member, window.clone())?));
        }
        if !self.pairs.is_empty() {
            let mark = |at: usize| {
                let reaching = rows[first_member..].iter().filter(|(_, cells)| cells[at] != Cell::Unreached);
                if reaching.count() > 1 { Cell::Shared } else { Cell::Blank }
            };
            rows.push((Label::plain("shared"), (0..window.count()).map(mark).collect()));
        }
        Ok(Grid { ends: None, rows })
    }

    fn values(&self, window: Range<u64>) -> Result<Vec<Cell>> {
        let (dtype, unit) = (self.dtype, self.dtype.size());
        let unwritten =
            if self.storage.is_never_written_exact() { self.storage.never_written() } else { Vec::new() };
        let value = |at: u64| {
            let bytes = at as usize * unit..(at as usize + 1) * unit;
            if bytes.end as u64 > self.nbytes {
                return Ok(Cell::PastTheEnd);
            }
            // Reading would settle which dtype's poison these bytes hold.
            if unwritten.iter().any(|piece| piece.start <= bytes.start && bytes.end <= piece.end) {
                return Ok(Cell::NeverWritten);
            }
            self.storage.lock().read_bytes(bytes, dtype, self.storage.made_at(), |bytes| {
                Cell::Text(match Scalar::from_bytes(bytes, dtype) {
                    Scalar::Bool(flag) => flag.to_string(),
                    // Whole numbers are often positions, and all of their digits matter.
                    Scalar::Float(x) if dtype.is_float() => {
                        rounded(x, if x.fract() == 0.0 && x.abs() < 1e7 { 7 } else { 3 })
                    }
                    _ => exact(bytes, dtype).to_string(),
                })
            })
        };
        window.map(value).collect()
    }

    fn elements(&self, member: &Member, window: Range<u64>) -> Result<Vec<Cell>> {
        let layout = &member.data.layout;
        let cells_each = member.data.dtype.size() / self.dtype.size();
        let mut cells = vec![Cell::Unreached; window.clone().count()];
        let mut counts = vec![0; layout.byte_range(1).len()];
        layout.count_repeats(&mut counts);
        for (offset, count) in (layout.offset..i64::MAX).zip(counts).filter(|&(_, count)| count > 0) {
            let at = offset as usize * cells_each - window.start as usize;
            cells[at..at + cells_each].fill(Cell::Continued);
            cells[at] =
                if count > 1 { Cell::Repeated(count) } else { Cell::Element(index_at(layout, offset)?) };
        }
        Ok(cells)
    }
}

/// As in `1,2`.
fn index_at(layout: &Layout, offset: i64) -> Result<String> {
    let index = layout.index_at(offset)?;
    Ok(if index.is_empty() {
        "[]".into()
    } else {
        index.iter().map(i64::to_string).collect::<Vec<_>>().join(",")
    })
}
