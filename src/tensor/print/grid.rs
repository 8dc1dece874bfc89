//! Which elements of a tensor are shown, and the brackets and lines around them.

use std::fmt::Write;

use crate::layout::Layout;

const LINE_WIDTH: usize = 80;
/// A tensor with more elements than this is abbreviated.
const THRESHOLD: i64 = 1000;
/// The items kept at each end of an abbreviated dimension.
const EDGE: i64 = 3;
/// What PyTorch shows of six long dimensions. Past it, outer dimensions are cut until [`THRESHOLD`] is met.
const MOST_SHOWN: i64 = (2 * EDGE).pow(6);

/// The items shown of one dimension: `run` from its start, and as many from its end if `runs` is 2.
#[derive(Clone, Copy)]
struct Shown {
    size: i64,
    run: i64,
    runs: i64,
}

impl Shown {
    fn count(self) -> i64 {
        self.run * self.runs
    }

    fn cut(&mut self, run: i64, runs: i64) {
        if self.count() > run * runs {
            (self.run, self.runs) = (run, runs);
        }
    }

    /// True for each item shown, and false for the ellipsis.
    fn places(self) -> impl Iterator<Item = bool> {
        let cut = self.count() < self.size;
        (0..self.count() + i64::from(cut)).map(move |place| !cut || place != self.run)
    }
}

pub(super) struct Grid(Vec<Shown>);

impl Grid {
    /// For a shape that has elements.
    pub fn new(sizes: &[i64]) -> Grid {
        let mut grid = Grid(sizes.iter().map(|&size| Shown { size, run: size, runs: 1 }).collect());
        if grid.count() > THRESHOLD {
            grid.0.iter_mut().for_each(|shown| shown.cut(EDGE, 2));
        }
        if grid.count() > MOST_SHOWN {
            for dim in 0..sizes.len() {
                if grid.count() > THRESHOLD {
                    grid.0[dim].cut(1, 1);
                }
            }
        }
        grid
    }

    fn count(&self) -> i64 {
        self.0.iter().map(|shown| shown.count()).product()
    }

    /// A view of just the elements shown, in their order.
    pub fn select(&self, layout: &Layout) -> Layout {
        let axes = self.0.iter().zip(layout.strides()).flat_map(|(shown, &stride)| {
            [(shown.runs, (shown.size - shown.run).saturating_mul(stride)), (shown.run, stride)]
        });
        Layout::from_axes(axes.filter(|&(size, _)| size > 1), layout.offset())
    }

    /// Appends the nested rows to `out`, whose one line so far sets the indentation.
    pub fn write(&self, out: &mut String, cells: &[String], width: usize) {
        write_rows(&self.0, out.len(), out, &mut cells.iter(), width);
    }
}

fn write_rows(
    dims: &[Shown],
    indent: usize,
    out: &mut String,
    cells: &mut std::slice::Iter<String>,
    width: usize,
) {
    let [shown, inner @ ..] = dims else {
        let _ = write!(out, "{:>width$}", cells.next().map_or("", String::as_str));
        return;
    };
    let per_line =
        if inner.is_empty() { (LINE_WIDTH.saturating_sub(indent) / (width + 2)).max(1) } else { 1 };
    out.push('[');
    for (place, is_item) in shown.places().enumerate() {
        if place % per_line > 0 {
            out.push_str(", ");
        } else if place > 0 {
            let _ = write!(out, ",{}{:2$}", "\n".repeat(inner.len().max(1)), "", indent + 1);
        }
        match is_item {
            true => write_rows(inner, indent + 1, out, cells, width),
            false => out.push_str(if inner.is_empty() { " ..." } else { "..." }),
        }
    }
    out.push(']');
}

/// Appends `suffixes`, each on the last line if it fits there, and the closing parenthesis.
pub(super) fn close(out: &mut String, indent: usize, suffixes: &[String]) {
    // PyTorch counts two columns too many at first.
    let mut column = out.len() - out.rfind('\n').map_or(0, |at| at + 1) + 2;
    for suffix in suffixes {
        column += suffix.len() + 2;
        if column > LINE_WIDTH {
            let _ = write!(out, ",\n{:indent$}{suffix}", "");
            column = indent + suffix.len();
        } else {
            let _ = write!(out, ", {suffix}");
        }
    }
    out.push(')');
}
