//! Words, colours and aligned columns.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::base::Device;
use crate::base::text::is_unsafe;
pub(super) use crate::base::text::{bytes, counted};
use crate::plan::Strided;

pub const NAME_WIDTH: usize = 28;
pub const CODE_WIDTH: usize = 44;

/// How a piece of text stands out.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Ink {
    #[default]
    Plain,
    Faint,
    Strong,
    Code,
    Warning,
    /// The colour of the tensor with this number.
    Hue(usize),
    /// The same, as a background.
    OnHue(usize),
    OnWarning,
}

/// Text with one ink.
#[derive(Clone, Default)]
pub struct Piece {
    text: String,
    ink: Ink,
}

impl Ink {
    pub fn on(self, text: impl Into<String>) -> Piece {
        Piece { text: text.into(), ink: self }
    }

    fn code(self) -> Option<&'static str> {
        // Red is kept for trouble.
        const HUES: [(&str, &str); 5] =
            [("36", "30;46"), ("32", "30;42"), ("33", "30;43"), ("35", "97;45"), ("34", "97;44")];
        Some(match self {
            Ink::Plain => return None,
            Ink::Faint => "2",
            Ink::Strong => "1",
            Ink::Code => "36",
            Ink::Warning => "31",
            Ink::Hue(number) => HUES[number % HUES.len()].0,
            Ink::OnHue(number) => HUES[number % HUES.len()].1,
            Ink::OnWarning => "97;41",
        })
    }
}

impl<T: Into<String>> From<T> for Piece {
    fn from(text: T) -> Piece {
        Ink::Plain.on(text)
    }
}

pub type Line = Vec<Piece>;

/// The lines, without a newline after the last.
pub fn render(lines: &[Line], color: bool) -> String {
    let paint = |piece: &Piece| match piece.ink.code() {
        Some(code) if color && !piece.text.is_empty() => format!("\x1b[{code}m{}\x1b[0m", piece.text),
        _ => piece.text.clone(),
    };
    let line = |line: &Line| line.iter().map(paint).collect::<String>().trim_end().to_owned();
    lines.iter().map(line).collect::<Vec<_>>().join("\n")
}

pub fn width(text: &str) -> usize {
    text.width()
}

/// Rows as aligned columns, of which those in `right` are flush right. A row's last piece may run on.
pub fn table(rows: Vec<Line>, right: &[usize]) -> Vec<Line> {
    let column_width = |column: usize| {
        let padded = rows.iter().filter(|row| column + 1 < row.len() || right.contains(&column));
        padded.filter_map(|row| row.get(column)).map(|piece| width(&piece.text)).max().unwrap_or(0)
    };
    let widths: Vec<usize> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(column_width).collect();
    let align = |(column, piece): (usize, Piece)| {
        let padding = Piece::from(" ".repeat(widths[column].saturating_sub(width(&piece.text))));
        let gap = Piece::from(if widths[column] == 0 { "" } else { "  " });
        if right.contains(&column) { [padding, piece, gap] } else { [piece, padding, gap] }
    };
    rows.into_iter().map(|row| row.into_iter().enumerate().flat_map(align).collect()).collect()
}

/// The lines under a heading in the left margin.
pub fn section(heading: &str, lines: Vec<Line>) -> impl Iterator<Item = Line> {
    let margins = [heading].into_iter().chain(std::iter::repeat(""));
    margins.zip(lines).map(|(margin, line)| [vec![Ink::Faint.on(format!("  {margin:<10}"))], line].concat())
}

/// A user's text on one line of at most `limit` columns, with nothing that a terminal or XML would act on.
pub fn one_line(text: &str, limit: usize) -> String {
    let spell = |c: char| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() };
    let line: String = text.split_whitespace().collect::<Vec<_>>().join(" ").chars().map(spell).collect();
    if width(&line) <= limit {
        return line;
    }
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < limit
    };
    line.chars().take_while(fits).chain(['…']).collect()
}

/// A share that is never rounded to none or to all.
pub fn percent(part: u64, whole: u64) -> String {
    match 100.0 * part as f64 / whole.max(1) as f64 {
        share if part > 0 && share < 1.0 => "<1%".into(),
        share if part < whole && share > 99.0 => ">99%".into(),
        share => format!("{share:.0}%"),
    }
}

/// As in `float32[2, 3]` or `int64[] on cuda:0`.
pub fn type_of(data: &Strided) -> String {
    match data.device() {
        Device::Cpu => format!("{}{:?}", data.dtype, data.sizes()),
        device => format!("{}{:?} on {device}", data.dtype, data.sizes()),
    }
}

/// As in `stride [3, 1], offset 0`.
pub fn placement(data: &Strided) -> String {
    format!("stride {:?}, offset {}", data.layout.strides(), data.layout.offset())
}

/// A float to `digits` significant digits, without trailing zeros.
pub fn rounded(value: f64, digits: usize) -> String {
    let nearest: f64 = format!("{value:.*e}", digits - 1).parse().unwrap_or(value);
    match nearest.abs() {
        _ if value.is_nan() => "nan".into(),
        0.0 | 1e-4..1e7 => format!("{}", nearest + 0.0),
        // The greatest floats round up to infinity.
        f64::INFINITY => format!("{value:.*e}", digits - 1),
        _ => format!("{nearest:e}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_text_cannot_drive_the_terminal() {
        assert_eq!(one_line("a\u{1b}[2J\n   b\u{202e}", 40), "a\\u{1b}[2J b\\u{202e}");
        assert_eq!(one_line("漢字漢字", 6), "漢字…");
    }

    #[test]
    fn numbers_keep_their_significant_digits() {
        let shown =
            [0.1 + 0.2, -0.0, 1234.5678, 1.5e-7, 2.5e10, f64::MAX, -f64::INFINITY].map(|x| rounded(x, 4));
        assert_eq!(shown, ["0.3", "0", "1235", "1.5e-7", "2.5e10", "1.798e308", "-inf"]);
    }
}
