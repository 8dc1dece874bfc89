//! The text that miette draws: short enough to read, and safe to print.

use std::ops::Range;

use crate::script::Source;

/// Longer lines lose the stretches that are far from the ends of every span.
const LONG_LINE: usize = 160;
const NEAR: usize = 40;

/// A span over more lines is cut to its first, so that a call does not underline its whole closure.
const MAX_SPAN_LINES: usize = 4;

/// The source with its line numbers intact, and where `spans` are in it.
pub(super) fn excerpt(source: &Source, mut spans: Vec<Range<usize>>) -> (String, Vec<Range<usize>>) {
    let line_of = |offset| source.line_and_column(offset).0;
    for span in &mut spans {
        if line_of(span.end) >= line_of(span.start) + MAX_SPAN_LINES {
            span.end = source.line_span(line_of(span.start)).end;
        }
    }
    let ends: Vec<usize> = spans.iter().flat_map(|span| [span.start, span.end]).collect();
    let mut moved = vec![None; ends.len()];
    let mut text = String::new();
    let last_line = line_of(ends.iter().copied().max().unwrap_or(0)) + 1;
    let mut start = 0;
    for line in source.text().split_inclusive('\n').take(last_line) {
        let mut is_eliding = false;
        for (column, c) in line.char_indices() {
            let at = start + column;
            ends.iter()
                .zip(&mut moved)
                .filter(|(end, _)| **end == at)
                .for_each(|(_, to)| *to = Some(text.len()));
            let keeps = line.len() <= LONG_LINE
                || column < NEAR
                || c == '\n'
                || ends.iter().any(|end| end.abs_diff(at) < NEAR);
            match c {
                _ if !keeps && is_eliding => {}
                _ if !keeps => text.push('…'),
                '\n' | '\t' => text.push(c),
                _ => text.push(if crate::base::text::is_unsafe(c) { char::REPLACEMENT_CHARACTER } else { c }),
            }
            is_eliding = !keeps;
        }
        start += line.len();
    }
    let place = |index: usize| moved[index].unwrap_or(text.len());
    let spans = (0..spans.len()).map(|index| place(2 * index)..place(2 * index + 1)).collect();
    (text, spans)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_is_left_that_would_reorder_a_line() {
        let source = Source::new("turned", "a // \u{202e}b\u{2066}");
        assert_eq!(excerpt(&source, vec![0..1, 2..4]).0, "a // \u{fffd}b\u{fffd}");
    }

    #[test]
    fn a_long_line_keeps_the_span_and_loses_control_characters() {
        let source = Source::new("long", &format!("\u{1b}[2J\n{}bad{}", "é".repeat(500), "y".repeat(500)));
        let at = source.text().find("bad").unwrap();
        let (text, spans) = excerpt(&source, Vec::from_iter(Some(at..at + 3)));
        assert_eq!(&text[spans[0].clone()], "bad");
        assert!(text.len() < LONG_LINE && text.starts_with("\u{fffd}[2J\n"), "{text}");
    }
}
