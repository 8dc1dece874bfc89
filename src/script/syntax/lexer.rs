//! Cuts any text, however broken, into lexemes. Rhai's own tokens have no end and stop at the first error.

use std::ops::Range;

/// The words that cannot be names.
pub(crate) const KEYWORDS: [&str; 22] = [
    "let", "const", "if", "else", "switch", "do", "while", "until", "loop", "for", "in", "fn", "continue",
    "break", "return", "throw", "try", "catch", "private", "import", "export", "as",
];

/// Longest first.
const SYMBOLS: [&str; 28] = [
    "**=", "<<=", ">>=", "..=", "...", "**", "<<", ">>", "<=", ">=", "==", "!=", "&&", "||", "??", "?.",
    "..", "::", "=>", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "@=",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LexemeKind {
    Name,
    Keyword,
    Number,
    /// A string or character, or a piece of a string around `${...}`.
    Text,
    Comment,
    /// A backtick string or block comment that the text ends in.
    Unfinished,
    Open,
    Close,
    Symbol,
}

#[derive(Clone, Debug)]
pub(crate) struct Lexeme {
    pub kind: LexemeKind,
    pub span: Range<usize>,
}

pub(crate) fn lex(text: &str) -> impl Iterator<Item = Lexeme> {
    let mut lexer = Lexer { text, at: 0, interpolations: Vec::new(), in_string: false };
    std::iter::from_fn(move || lexer.next())
}

struct Lexer<'a> {
    text: &'a str,
    at: usize,
    /// For each open bracket, whether it is a `${`.
    interpolations: Vec<bool>,
    in_string: bool,
}

impl Lexer<'_> {
    fn next(&mut self) -> Option<Lexeme> {
        let (kind, length) = if std::mem::take(&mut self.in_string) {
            backtick_piece(&self.text[self.at..], 0)
        } else {
            self.at = self.text.len() - self.text[self.at..].trim_start().len();
            self.classify()?
        };
        self.at += length;
        Some(Lexeme { kind, span: self.at - length..self.at })
    }

    fn classify(&mut self) -> Option<(LexemeKind, usize)> {
        use LexemeKind::*;
        let rest = &self.text[self.at..];
        let first = rest.chars().next()?;
        if rest.starts_with("//") || (self.at == 0 && rest.starts_with("#!")) {
            return Some((Comment, rest.find('\n').unwrap_or(rest.len())));
        }
        if rest.starts_with("/*") {
            return Some(block_comment(rest));
        }
        if let Some(open) = ["(", "[", "{", "#{", "${", "?["].into_iter().find(|open| rest.starts_with(open))
        {
            self.interpolations.push(open == "${");
            return Some((Open, open.len()));
        }
        Some(match first {
            ')' | ']' | '}' => {
                self.in_string = self.interpolations.pop() == Some(true);
                (Close, 1)
            }
            '`' => backtick_piece(rest, 1),
            '"' | '\'' => (Text, quoted_length(rest, first)),
            '#' if rest.trim_start_matches('#').starts_with('"') => raw_string(rest),
            '0'..='9' => (Number, number_length(rest)),
            _ if is_name_char(first) => {
                let length = rest.find(|c| !is_name_char(c)).unwrap_or(rest.len());
                (if KEYWORDS.contains(&&rest[..length]) { Keyword } else { Name }, length)
            }
            _ => {
                (Symbol, SYMBOLS.iter().find(|s| rest.starts_with(*s)).map_or(first.len_utf8(), |s| s.len()))
            }
        })
    }
}

fn is_name_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn backtick_piece(rest: &str, skip: usize) -> (LexemeKind, usize) {
    let bytes = rest.as_bytes();
    let mut at = skip;
    loop {
        match bytes[at..] {
            [] => return (LexemeKind::Unfinished, at),
            [b'`', b'`', ..] | [b'\\', b'$', ..] => at += 2,
            [b'`', ..] => return (LexemeKind::Text, at + 1),
            [b'$', b'{', ..] => return (LexemeKind::Text, at),
            _ => at += 1,
        }
    }
}

fn raw_string(rest: &str) -> (LexemeKind, usize) {
    let hashes = rest.len() - rest.trim_start_matches('#').len();
    match rest[hashes + 1..].find(&format!("\"{}", &rest[..hashes])) {
        Some(length) => (LexemeKind::Text, length + 2 * (hashes + 1)),
        None => (LexemeKind::Unfinished, rest.len()),
    }
}

/// Up to the closing quote, or to the end of the line if there is none.
fn quoted_length(rest: &str, quote: char) -> usize {
    let mut chars = rest.char_indices().skip(1);
    while let Some((at, c)) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '\n' => return at,
            _ if c == quote => return at + 1,
            _ => {}
        }
    }
    rest.len()
}

/// Block comments nest.
fn block_comment(rest: &str) -> (LexemeKind, usize) {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match rest.as_bytes()[at..] {
            [] => return (LexemeKind::Unfinished, at),
            [b'/', b'*', ..] => (at + 2, depth + 1),
            [b'*', b'/', ..] => (at + 2, depth - 1),
            _ => (at + 1, depth),
        };
    }
    (LexemeKind::Comment, at)
}

fn number_length(rest: &str) -> usize {
    let bytes = rest.as_bytes();
    let continues = |at: usize| match bytes[at] {
        b'.' => {
            !bytes.get(at + 1).is_some_and(|&next| next == b'.' || next == b'_' || next.is_ascii_alphabetic())
        }
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E') && !rest.starts_with("0x"),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    (1..bytes.len()).find(|&at| !continues(at)).unwrap_or(bytes.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(text: &str) -> Vec<&str> {
        lex(text).map(|lexeme| &text[lexeme.span]).collect()
    }

    #[test]
    fn numbers_ranges_strings_and_comments_are_told_apart() {
        assert_eq!(pieces("1..2.5e-3 **= 1.abs"), ["1", "..", "2.5e-3", "**=", "1", ".", "abs"]);
        assert_eq!(pieces("`a${f(`}`)}é`;"), ["`a", "${", "f", "(", "`}`", ")", "}", "é`", ";"]);
        assert_eq!(pieces("/* /* */ */ \"\\\"//\" // x"), ["/* /* */ */", "\"\\\"//\"", "// x"]);
        assert_eq!(lex("`a${1}").last().unwrap().kind, LexemeKind::Unfinished);
    }
}
