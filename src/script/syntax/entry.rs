//! Where the entries of a REPL end.

use std::ops::Range;

use super::Text;
use super::extent::precedence;
use super::{Lexeme, LexemeKind, lex};

fn code(text: &str) -> impl Iterator<Item = Lexeme> {
    lex(text).filter(|lexeme| lexeme.kind != LexemeKind::Comment)
}

/// Whether the last thing before any comment is a `;`.
pub(crate) fn ends_statement(text: &str) -> bool {
    code(text).last().is_some_and(|last| &text[last.span] == ";")
}

/// Decides, line by line, whether an entry is complete. Each line is read once, unless a string or comment spans it.
#[derive(Default)]
pub(crate) struct Entry {
    text: String,
    /// The bytes that have been read, and the brackets that they leave open.
    settled: usize,
    depth: isize,
    wants_operand: bool,
}

impl Entry {
    /// Adds lines. Returns the entry if no bracket or string is open and no operator waits for its operand.
    pub fn push(&mut self, lines: &str) -> Option<String> {
        self.text.extend([lines, "\n"]);
        let unread = &self.text[self.settled..];
        let (mut depth, mut wants_operand) = (self.depth, self.wants_operand);
        let mut in_string = Vec::new();
        for Lexeme { kind, span } in code(unread) {
            let word = &unread[span];
            match kind {
                LexemeKind::Unfinished => return None,
                LexemeKind::Open => (depth, _) = (depth + 1, in_string.push(word == "${")),
                LexemeKind::Close => (depth, _) = (depth - 1, in_string.pop()),
                _ => {}
            }
            wants_operand = precedence(word.strip_suffix('=').unwrap_or(word)).is_some()
                || matches!(word, "=" | "==" | "!=" | "." | "else");
        }
        if in_string.contains(&true) {
            return None;
        }
        (self.settled, self.depth, self.wants_operand) = (self.text.len(), depth, wants_operand);
        (depth < 0 || (depth == 0 && !wants_operand)).then(|| self.take())
    }

    /// What there is so far.
    pub fn take(&mut self) -> String {
        std::mem::take(self).text.trim_end().into()
    }

    pub fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

/// An entry as statements of a script. With `name`, its value goes into that variable.
pub(crate) fn as_statements(entry: &str, name: Option<&str>) -> String {
    let (mut depth, mut start, mut end, mut previous) = (0, 0, 0, ";");
    for Lexeme { kind, span } in code(entry) {
        let word = &entry[span.clone()];
        let follows_block = previous == "}" && matches!(kind, LexemeKind::Name | LexemeKind::Number);
        if depth == 0 && (previous == ";" || follows_block) {
            start = span.start;
        }
        depth += i32::from(kind == LexemeKind::Open) - i32::from(kind == LexemeKind::Close);
        (end, previous) = (span.end, word);
    }
    let assignment = name.map(|name| format!("let {name} = ")).unwrap_or_default();
    let is_block = name.is_none()
        && previous == "}"
        && ["fn ", "for ", "while "].iter().any(|word| entry[start..].starts_with(word));
    let semicolon = if previous == ";" || is_block { "" } else { ";" };
    [&entry[..start], &assignment, &entry[start..end], semicolon, &entry[end..]].concat()
}

/// The name, the count of parameters and the bytes of each `fn` in an entry that parses.
pub(crate) fn definitions(entry: &str) -> Vec<(&str, usize, Range<usize>)> {
    let lexemes: Vec<Lexeme> = code(entry).collect();
    let text = Text::new(entry, &lexemes);
    let describe = |at: usize| {
        let close = text.closing(at + 2);
        let parameters =
            (at + 3..close).filter(|&inside| text.kind(inside) == Some(LexemeKind::Name)).count();
        (&entry[text.span(at + 1..at + 2)], parameters, text.span(at..text.closing(close + 1) + 1))
    };
    (0..text.len()).filter(|&at| text.word(at) == "fn" && text.word(at + 2) == "(").map(describe).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_ends_when_nothing_is_open() {
        for whole in [
            "1",
            "f(1,\n2)",
            "let a =\n1 +\n2 // (",
            "`a\n${f(\n1)}\n)`",
            "/* {\n*/ \"(\"",
            "if a {\n} else\n{ }",
            "1)",
        ] {
            let mut entry = Entry::default();
            let ends: Vec<_> = whole.lines().map(|line| entry.push(line)).collect();
            assert_eq!(ends.last(), Some(&Some(whole.to_string())));
            assert_eq!(ends.iter().flatten().count(), 1, "{whole}");
        }
    }

    #[test]
    fn a_saved_entry_is_a_statement() {
        assert_eq!(as_statements("let a = 1 // one", None), "let a = 1; // one");
        assert_eq!(as_statements("fn f() { 1 }", None), "fn f() { 1 }");
        assert_eq!(as_statements("// note", None), "// note");
        assert_eq!(
            as_statements("let a = 1; for i in 0..2 { a += i; } a + 1", Some("ans")),
            "let a = 1; for i in 0..2 { a += i; } let ans = a + 1;"
        );
    }
}
