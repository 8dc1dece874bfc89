//! What a picture holds, whichever way it is drawn.

use crate::inspect::text;

/// The picture of one storage.
pub struct Panel {
    pub title: String,
    pub grids: Vec<Grid>,
    /// A sentence for each tensor, after its name.
    pub legend: Vec<(Label, String)>,
    pub notes: Vec<String>,
}

/// The name of a row, and the number of its tensor.
#[derive(Clone)]
pub struct Label {
    pub name: String,
    pub hue: Option<usize>,
}

pub struct Grid {
    /// For an overview, in which a cell stands for many: the numbers at its two ends.
    pub ends: Option<[String; 2]>,
    pub rows: Vec<(Label, Vec<Cell>)>,
}

#[derive(Clone, PartialEq)]
pub enum Cell {
    /// A position or a value.
    Text(String),
    Blank,
    Unreached,
    /// One element lies here, and this is its index.
    Element(String),
    /// The rest of a wider element.
    Continued,
    /// So many of a tensor's elements lie here.
    Repeated(u64),
    /// In an overview: all of it is reached, or only some.
    Whole,
    Part,
    /// Two tensors reach it.
    Shared,
    NeverWritten,
    PastTheEnd,
    /// It would take too long to find out.
    Unknown,
}

impl Cell {
    pub fn symbol(&self) -> String {
        match self {
            Cell::Text(text) | Cell::Element(text) => text,
            Cell::Repeated(count) => return format!("×{count}"),
            Cell::Blank => " ",
            Cell::Unreached => "·",
            Cell::Continued => "~",
            Cell::Whole => "█",
            Cell::Part => "▒",
            Cell::Shared => "▲",
            Cell::NeverWritten => "_",
            Cell::PastTheEnd => "!",
            Cell::Unknown => "?",
        }
        .into()
    }

    /// The cell that stands for its kind in the key, and what that means.
    pub fn key(&self) -> Option<(Cell, &'static str)> {
        let meaning = match self {
            Cell::Repeated(_) => return Some((Cell::Repeated(2), "two elements in one cell")),
            Cell::Continued => "the same element",
            Cell::Part => "partly reached",
            Cell::NeverWritten => "never written",
            Cell::PastTheEnd => "past the storage's end",
            Cell::Unknown => "too tangled to tell",
            _ => return None,
        };
        Some((self.clone(), meaning))
    }
}

impl Label {
    pub fn plain(name: &str) -> Label {
        Label { name: name.into(), hue: None }
    }
}

impl Grid {
    pub fn columns(&self) -> usize {
        self.rows.first().map_or(0, |(_, cells)| cells.len())
    }

    /// The characters that the widest cell takes.
    pub fn cell_width(&self) -> usize {
        let widths = self.rows.iter().flat_map(|(_, cells)| cells).map(|cell| text::width(&cell.symbol()));
        widths.max().unwrap_or(0).max(if self.ends.is_some() { 1 } else { 2 })
    }

    /// How many cells go in a band that has room for `room`. Bands break at a power of two, as rows often do.
    pub fn band_length(&self, room: usize) -> usize {
        if self.columns() <= room { self.columns() } else { 1 << room.max(1).ilog2() }
    }
}

impl Panel {
    /// The unusual symbols that it uses.
    pub fn key(&self) -> Vec<(Cell, &'static str)> {
        let mut key = Vec::new();
        let cells = self.grids.iter().flat_map(|grid| &grid.rows).flat_map(|(_, cells)| cells);
        for entry in cells.filter_map(Cell::key) {
            if !key.contains(&entry) {
                key.push(entry);
            }
        }
        key
    }

    /// The columns that the longest row name takes.
    pub fn name_width(&self) -> usize {
        let rows = self.grids.iter().flat_map(|grid| &grid.rows).map(|(label, _)| label);
        rows.chain(self.legend.iter().map(|(label, _)| label))
            .map(|label| text::width(&label.name))
            .max()
            .unwrap_or(0)
    }
}
