//! Panels as lines of text.

use super::{Cell, Grid, Label, Panel};
use crate::inspect::text::{Ink, Line, Piece, width};

/// The columns that cells may take before they continue in another band.
const BAND_WIDTH: usize = 88;

pub fn draw(panels: &[Panel]) -> Vec<Line> {
    panels.iter().map(draw_panel).collect::<Vec<_>>().join(&Line::new())
}

fn draw_panel(panel: &Panel) -> Vec<Line> {
    let name_width = panel.name_width();
    let margin = |label: &Label| -> Line {
        let padding = " ".repeat(name_width.saturating_sub(width(&label.name)) + 2);
        vec!["  ".into(), label.hue.map_or(Ink::Faint, Ink::Hue).on(&label.name), padding.into()]
    };
    let mut lines = vec![vec![Ink::Strong.on(&panel.title)]];
    for grid in &panel.grids {
        let cell_width = grid.cell_width();
        let per_band = if grid.ends.is_some() {
            grid.columns()
        } else {
            grid.band_length(BAND_WIDTH / (cell_width + 1))
        };
        if let Some([first, last]) = &grid.ends {
            let ruler = format!("{first}{last:>0$}", grid.columns() - first.len());
            lines.push([margin(&Label::plain("cell")), vec![ruler.into()]].concat());
        }
        for start in (0..grid.columns()).step_by(per_band) {
            for (label, cells) in &grid.rows {
                let band = cells.iter().skip(start).take(per_band);
                let pieces = band.flat_map(|cell| draw_cell(cell, label, grid, cell_width));
                lines.push(margin(label).into_iter().chain(pieces).collect());
            }
            lines.push(Line::new());
        }
    }
    lines.extend(panel.legend.iter().map(|(label, text)| [margin(label), vec![text.into()]].concat()));
    lines.extend(panel.notes.iter().map(|note| vec![format!("  {note}").into()]));
    let key: Vec<String> =
        panel.key().iter().map(|(cell, meaning)| format!("{} {meaning}", cell.symbol())).collect();
    lines.extend((!key.is_empty()).then(|| vec![Ink::Faint.on(format!("  {}", key.join("   ")))]));
    lines.pop_if(|line| line.is_empty());
    lines
}

fn draw_cell(cell: &Cell, label: &Label, grid: &Grid, cell_width: usize) -> [Piece; 2] {
    let hue = label.hue.unwrap_or(0);
    let ink = match cell {
        Cell::Text(_) | Cell::Blank => Ink::Plain,
        Cell::Unreached | Cell::NeverWritten | Cell::Unknown => Ink::Faint,
        Cell::Element(_) | Cell::Continued => Ink::OnHue(hue),
        Cell::Whole | Cell::Part => Ink::Hue(hue),
        Cell::Repeated(_) => Ink::OnWarning,
        Cell::Shared | Cell::PastTheEnd => Ink::Warning,
    };
    [ink.on(format!("{:>cell_width$}", cell.symbol())), if grid.ends.is_some() { "" } else { " " }.into()]
}
