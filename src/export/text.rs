//! Python's literals, comments and line breaks. Users' text passes through [`string`] or [`comment`].

use std::fmt::Write;

use crate::base::text::is_unsafe;
use crate::base::{DType, Scalar};

/// The columns that a line may fill, where it can be broken.
pub(super) const WIDTH: usize = 110;

pub(super) fn string(text: &str) -> String {
    let mut literal = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\t' => literal.extend(c.escape_default()),
            _ if is_unsafe(c) => _ = write!(literal, "\\u{:04x}", u32::from(c)),
            _ => literal.push(c),
        }
    }
    literal + "\""
}

/// One line of comment, with its `#`, cut after `limit` characters.
pub(super) fn comment(text: &str, limit: usize) -> String {
    let shown: String = text.chars().take(limit).map(|c| if is_unsafe(c) { ' ' } else { c }).collect();
    format!("# {}{}", shown.trim_end(), if text.chars().nth(limit).is_some() { " ..." } else { "" })
}

pub(super) fn number(value: Scalar) -> String {
    match value {
        Scalar::Bool(true) => "True".into(),
        Scalar::Bool(false) => "False".into(),
        Scalar::Int(int) => int.to_string(),
        Scalar::Float(float) if float.is_nan() => "nan".into(),
        Scalar::Float(float) => format!("{float:?}"),
    }
}

/// A number with only the digits that it takes to get the same element of `dtype`.
pub(super) fn element(value: Scalar, dtype: DType) -> String {
    if let Scalar::Float(float) = value
        && dtype != DType::F64
    {
        let short = format!("{:?}", float as f32);
        if short.parse::<f64>().is_ok_and(|read| read as f32 == float as f32) {
            return short;
        }
    }
    match value {
        Scalar::Int(int) if dtype == DType::U64 => int.cast_unsigned().to_string(),
        _ => number(value),
    }
}

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

/// Row-major `elements` as nested lists.
pub(super) fn nested(shape: &[i64], elements: &mut impl Iterator<Item = String>) -> String {
    match shape {
        [] => elements.next().unwrap_or_default(),
        [size, inner @ ..] => list((0..*size).map(|_| nested(inner, elements))),
    }
}

/// Each byte of `code` outside strings, with its position and the number of brackets that are open before it.
fn syntax(code: &str) -> impl Iterator<Item = (usize, u8, usize)> {
    let (mut depth, mut in_string, mut is_escaped) = (0, false, false);
    code.bytes().enumerate().filter_map(move |(at, byte)| {
        let before = (!in_string).then_some((at, byte, depth));
        match byte {
            _ if std::mem::take(&mut is_escaped) => {}
            b'\\' => is_escaped = true,
            b'"' => in_string = !in_string,
            b'(' | b'[' | b'{' if !in_string => depth += 1,
            b')' | b']' | b'}' if !in_string => depth -= 1,
            _ => {}
        }
        before
    })
}

/// Whether an expression needs no parentheses as an operand.
pub(super) fn is_atom(code: &str) -> bool {
    !code.starts_with(['-', '+', '~']) && !syntax(code).any(|(_, byte, depth)| byte == b' ' && depth == 0)
}

/// Appends a statement, and breaks it after commas if it is too long: the outermost ones that leave a useful line.
pub(super) fn push_wrapped(program: &mut String, indent: usize, code: &str) {
    let commas = syntax(code).filter(|&(_, byte, depth)| byte == b',' && depth > 0);
    let breaks: Vec<(usize, usize)> = commas.map(|(at, _, depth)| (at + 1, depth)).collect();
    let (mut start, mut margin, mut breaks) = (0, indent, breaks.as_slice());
    while code.len() - start > WIDTH.saturating_sub(margin) && !breaks.is_empty() {
        let fitting = breaks.partition_point(|&(end, _)| margin + end - start <= WIDTH).max(1);
        let is_early = |at: usize| breaks[at].0 - start < WIDTH / 3;
        let chosen = (0..fitting).rev().min_by_key(|&at| (is_early(at), breaks[at].1)).unwrap_or(0);
        _ = writeln!(program, "{:margin$}{}", "", code[start..breaks[chosen].0].trim_start());
        (start, margin, breaks) = (breaks[chosen].0, indent + 6, &breaks[chosen + 1..]);
    }
    _ = writeln!(program, "{:margin$}{}", "", code[start..].trim_start());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_leave_its_string_or_comment() {
        assert_eq!(string("a\"\\\n\r\0\u{202e}é"), r#""a\"\\\n\u000d\u0000\u202eé""#);
        assert_eq!(comment("a\rimport os\u{c}\0b", 80), "# a import os  b");
        assert_eq!(comment("ééé", 2), "# éé ...");
    }

    #[test]
    fn lines_break_only_inside_brackets_and_outside_strings() {
        let (mut program, long) = (String::new(), string(&"\", ".repeat(50)));
        push_wrapped(&mut program, 0, &format!("a, b = f({long}, 1)"));
        assert_eq!(program, format!("a, b = f({long},\n      1)\n"));
    }

    #[test]
    fn elements_have_the_digits_of_their_dtype() {
        let tenth = Scalar::Float(0.1f32.into());
        assert_eq!([element(tenth, DType::F32), number(tenth)], ["0.1", "0.10000000149011612"]);
        assert_eq!(element(Scalar::Float(f64::NEG_INFINITY), DType::F16), "-inf");
        assert_eq!(element(Scalar::Float(f64::NAN), DType::F32), "nan");
    }
}
