//! Panels as an SVG document, with no script, link or outside font.

use std::fmt::Write;

use super::{Cell, Grid, Label, Panel};
use crate::inspect::text::width;

/// The advance of a character of a 13-pixel monospace font, rounded up.
const CHAR: usize = 8;
const ROW: usize = 24;
const MARGIN: usize = 20;
/// The pixels that cells may take before they continue in another band.
const BAND_WIDTH: usize = 880;
/// The width of an overview's column.
const COLUMN: usize = 11;

const INK: &str = "#1f2328";
const FAINT: &str = "#6e7781";
const EMPTY: &str = "#f0f2f5";
const WARNING: &str = "#cf222e";
/// A dark and a light shade for each tensor, in the terminal's order.
const HUES: [(&str, &str); 5] = [
    ("#0b7285", "#b2ebf2"),
    ("#2b8a3e", "#c3f0ca"),
    ("#b35c00", "#ffe3a3"),
    ("#9c36b5", "#eed3fa"),
    ("#364fc7", "#d0dbff"),
];

#[derive(Default)]
struct Canvas {
    body: String,
    /// The top of the row that is being drawn.
    top: usize,
    right: usize,
}

pub fn draw(panels: &[Panel]) -> String {
    let mut canvas = Canvas { top: MARGIN / 2, ..Canvas::default() };
    panels.iter().for_each(|panel| canvas.panel(panel));
    let (width, height, body) = (canvas.right + MARGIN, canvas.top, canvas.body);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{width}\" height=\"{height}\" viewBox=\"0 0 {width} {height}\" \
         font-family=\"ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace\" font-size=\"13\">\n\
         <rect width=\"100%\" height=\"100%\" fill=\"#ffffff\"/>\n{body}</svg>\n"
    )
}

fn shades(label: &Label) -> (&'static str, &'static str) {
    label.hue.map_or((FAINT, EMPTY), |hue| HUES[hue % HUES.len()])
}

impl Canvas {
    fn panel(&mut self, panel: &Panel) {
        let left = MARGIN + (panel.name_width() + 2) * CHAR;
        self.text(MARGIN, &panel.title, INK, " font-weight=\"bold\"");
        self.top += ROW + 4;
        panel.grids.iter().for_each(|grid| self.grid(grid, left));
        for (label, text) in &panel.legend {
            self.text(MARGIN, &label.name, shades(label).0, "");
            self.text(left, text, INK, "");
            self.top += ROW - 4;
        }
        for note in &panel.notes {
            self.text(MARGIN, note, INK, "");
            self.top += ROW - 4;
        }
        let mut x = MARGIN;
        for (cell, meaning) in panel.key() {
            self.cell(x, 3 * CHAR, &cell, &Label::plain(""), false);
            self.text(x + 4 * CHAR, meaning, FAINT, "");
            x += (7 + width(meaning)) * CHAR;
        }
        self.top += MARGIN + if x > MARGIN { ROW } else { 0 };
    }

    fn grid(&mut self, grid: &Grid, left: usize) {
        let (mut step, mut per_band) = (COLUMN, grid.columns());
        if let Some([first, last]) = &grid.ends {
            self.text(MARGIN, "cell", FAINT, "");
            self.text(left, first, INK, "");
            self.text(left + per_band * step - width(last) * CHAR, last, INK, "");
            self.top += ROW;
        } else {
            step = (grid.cell_width() + 2) * CHAR;
            per_band = grid.band_length(BAND_WIDTH / step);
        }
        for start in (0..grid.columns()).step_by(per_band) {
            for (label, cells) in &grid.rows {
                self.text(MARGIN, &label.name, shades(label).0, "");
                for (column, cell) in cells.iter().skip(start).take(per_band).enumerate() {
                    self.cell(left + column * step, step, cell, label, grid.ends.is_some());
                }
                self.top += ROW;
            }
            self.top += ROW / 2;
        }
    }

    fn cell(&mut self, x: usize, step: usize, cell: &Cell, label: &Label, is_overview: bool) {
        let (dark, light) = shades(label);
        let (fill, ink) = match cell {
            Cell::Blank => (None, None),
            Cell::Text(_) => (None, Some(INK)),
            Cell::Unreached => (Some(EMPTY), None),
            Cell::Element(_) | Cell::Continued => (Some(light), Some(INK)),
            Cell::Whole => (Some(dark), None),
            Cell::Part => (Some(light), None),
            Cell::Repeated(_) => (Some(WARNING), Some("#ffffff")),
            Cell::Shared | Cell::PastTheEnd => (None, Some(WARNING)),
            Cell::NeverWritten | Cell::Unknown => (None, Some(FAINT)),
        };
        if let Some(fill) = fill {
            let (y, width, height) = (self.top + 1, step - if is_overview { 1 } else { 2 }, ROW - 3);
            let stroke = if *cell == Cell::Part {
                format!(" stroke=\"{dark}\" stroke-width=\"0.5\"")
            } else {
                String::new()
            };
            _ = writeln!(
                self.body,
                "<rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" rx=\"2\" fill=\"{fill}\"{stroke}/>"
            );
        }
        if let Some(ink) = ink {
            self.put(x + step / 2 - 1, &cell.symbol(), ink, " text-anchor=\"middle\"");
        }
        self.right = self.right.max(x + step);
    }

    fn text(&mut self, x: usize, text: &str, fill: &str, attributes: &str) {
        self.put(x, text, fill, attributes);
        self.right = self.right.max(x + width(text) * CHAR);
    }

    /// Control characters were spelled out when the text came in.
    fn put(&mut self, x: usize, text: &str, fill: &str, attributes: &str) {
        let (y, text) = (self.top + 16, text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
        _ = writeln!(self.body, "<text x=\"{x}\" y=\"{y}\" fill=\"{fill}\"{attributes}>{text}</text>");
    }
}
