//! Finds the expression around a position. Rhai keeps only one point of each: a name, an operator or a bracket.

use std::ops::Range;

use super::{Lexeme, LexemeKind};

/// A script's lexemes without its comments, addressed by index. Indices past the end are empty.
pub(crate) struct Text<'a> {
    text: &'a str,
    code: Vec<&'a Lexeme>,
}

/// How tightly Rhai binds a binary operator.
pub(super) fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" | "|" | "^" => 30,
        "&&" | "&" => 60,
        "==" | "!=" => 90,
        "<" | "<=" | ">" | ">=" => 130,
        "??" => 135,
        ".." | "..=" => 140,
        "+" | "-" => 150,
        "*" | "/" | "%" | "@" => 180,
        "**" => 190,
        "<<" | ">>" => 210,
        _ => return None,
    })
}

impl<'a> Text<'a> {
    pub fn new(text: &'a str, lexemes: &'a [Lexeme]) -> Self {
        Text { text, code: lexemes.iter().filter(|lexeme| lexeme.kind != LexemeKind::Comment).collect() }
    }

    pub fn len(&self) -> usize {
        self.code.len()
    }

    /// The lexeme that holds this byte, or else the next one.
    pub fn index_at(&self, offset: usize) -> usize {
        self.code.partition_point(|lexeme| lexeme.span.end <= offset)
    }

    pub fn kind(&self, index: usize) -> Option<LexemeKind> {
        self.code.get(index).map(|lexeme| lexeme.kind)
    }

    pub fn word(&self, index: usize) -> &'a str {
        self.code.get(index).map_or("", |lexeme| &self.text[lexeme.span.clone()])
    }

    pub fn word_before(&self, index: usize) -> &'a str {
        self.word(index.wrapping_sub(1))
    }

    /// The bytes of a run of lexemes. Past the end, that is the last lexeme.
    pub fn span(&self, run: Range<usize>) -> Range<usize> {
        let Some(last) = self.len().checked_sub(1) else { return 0..0 };
        let first = run.start.min(last);
        self.code[first].span.start..self.code[run.end.saturating_sub(1).clamp(first, last)].span.end
    }

    pub fn slice(&self, run: Range<usize>) -> &'a str {
        if run.is_empty() { "" } else { &self.text[self.span(run)] }
    }

    /// Whether a value ends just before `index`, so that `(` there calls, `[` subscripts and `-` subtracts.
    pub fn follows_value(&self, index: usize) -> bool {
        use LexemeKind::*;
        match self.kind(index.wrapping_sub(1)) {
            Some(Close) if self.word_before(index) == "}" => {
                self.enclosing(index - 1).is_some_and(|open| self.word(open) != "{")
            }
            kind => matches!(kind, Some(Name | Number | Text | Close)),
        }
    }

    /// The innermost bracket that is still open at `index`.
    pub fn enclosing(&self, index: usize) -> Option<usize> {
        let mut depth = 0;
        (0..index.min(self.len())).rev().find(|&at| {
            depth += self.nesting(at);
            depth > 0
        })
    }

    /// The bracket that closes the one at `open`, or the end of the text.
    pub fn closing(&self, open: usize) -> usize {
        let mut depth = 0;
        let closes = |&at: &usize| {
            depth += self.nesting(at);
            depth == 0
        };
        (open..self.len()).find(closes).unwrap_or(self.len())
    }

    fn nesting(&self, index: usize) -> isize {
        match self.code[index].kind {
            LexemeKind::Open => 1,
            LexemeKind::Close => -1,
            _ => 0,
        }
    }

    /// The parts of `run` between the separators that no bracket hides.
    pub fn split(&self, run: Range<usize>, separator: &str) -> Vec<Range<usize>> {
        let (mut parts, mut start, mut at) = (Vec::new(), run.start, run.start);
        while at < run.end {
            if self.word(at) == separator {
                parts.push(start..at);
                start = at + 1;
            }
            at = self.after_group(at);
        }
        parts.push(start..run.end);
        parts
    }

    fn after_group(&self, index: usize) -> usize {
        1 + if self.kind(index) == Some(LexemeKind::Open) { self.closing(index) } else { index }
    }

    /// Where the chain of calls, properties and subscripts that ends before `end` starts.
    pub fn chain_start(&self, end: usize) -> usize {
        let mut start = end;
        while self.follows_value(start) {
            start -= 1;
            if self.kind(start) == Some(LexemeKind::Close) {
                start = self.enclosing(start).unwrap_or(start);
            }
            if matches!(self.word_before(start), "." | "?." | "::") {
                start -= 1;
            } else if !matches!(self.word(start), "(" | "[" | "?[") {
                break;
            }
        }
        start
    }

    /// Where the operand that starts at `start` ends, with its signs and its chain.
    pub fn operand_end(&self, start: usize) -> usize {
        use LexemeKind::*;
        let mut end = start;
        while matches!(self.word(end), "-" | "+" | "!" | "~") {
            end += 1;
        }
        if !matches!(self.kind(end), Some(Name | Number | Text | Open)) {
            return end;
        }
        end = self.after_group(end);
        loop {
            end = match self.word(end) {
                "." | "?." | "::" => end + 2,
                "(" | "[" | "?[" => self.after_group(end),
                _ => return end,
            };
        }
    }

    /// The operator at `index` with both operands, taking in neighbours that bind tighter than `floor`.
    pub fn operation(&self, index: usize, floor: u8) -> Range<usize> {
        let binds = |at: usize, least: u8| self.follows_value(at) && precedence(self.word(at)) >= Some(least);
        let mut start = index;
        while self.follows_value(start) {
            start = self.chain_start(start);
            while matches!(self.word_before(start), "-" | "!") && !self.follows_value(start - 1) {
                start -= 1;
            }
            if start == 0 || !binds(start - 1, floor) {
                break;
            }
            start -= 1;
        }
        let mut end = self.operand_end(index + 1);
        while binds(end, floor + 1) {
            end = self.operand_end(end + 1);
        }
        start..end
    }

    /// Only the call, property or subscript at `index`, without what it is applied to.
    pub fn step(&self, index: usize) -> Range<usize> {
        match (self.word(index), self.word(index + 1)) {
            ("." | "?.", _) => self.step(index + 1),
            (_, "(") if self.kind(index) == Some(LexemeKind::Name) => index..self.after_group(index + 1),
            _ => index..self.after_group(index),
        }
    }

    /// The whole expression whose position is at `index`.
    pub fn expression(&self, index: usize) -> Range<usize> {
        let word = self.word(index);
        if let Some(precedence) = precedence(word) {
            return if self.follows_value(index) {
                self.operation(index, precedence)
            } else {
                index..self.operand_end(index)
            };
        }
        if is_assignment(word) {
            return self.operation(index, 0);
        }
        if word == "!" {
            return index..self.operand_end(index);
        }
        let end = self.step(index).end;
        let start = self.chain_start(end).min(index);
        if is_assignment(self.word(end)) && start < index { self.operation(end, 0) } else { start..end }
    }
}

fn is_assignment(word: &str) -> bool {
    precedence(word).is_none()
        && word.strip_suffix('=').is_some_and(|op| op.is_empty() || precedence(op).is_some())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expression at the lexeme that `§` precedes.
    fn expression(marked: &str) -> String {
        let source = marked.replace('§', "");
        let lexemes: Vec<_> = super::super::lex(&source).collect();
        let text = Text::new(&source, &lexemes);
        text.slice(text.expression(text.index_at(marked.find('§').unwrap()))).into()
    }

    #[test]
    fn an_expression_reaches_as_far_as_its_operands() {
        for (marked, whole) in [
            ("let y = a.b[0].§view(2, (3)).sum();", "a.b[0].view(2, (3))"),
            ("f(1, cuda::§device(1))", "cuda::device(1)"),
            ("x = 1 < -a * b.c() §+ d ** 2 - e;", "-a * b.c() + d ** 2"),
            ("if c { } t§[1][2]", "t[1]"),
            ("if (a) §@ [1].f() { }", "(a) @ [1].f()"),
            ("{ t§[0] += v * 2; }", "t[0] += v * 2"),
            ("w.grad §-= 1;", "w.grad -= 1"),
            ("1 + §-t.T", "-t.T"),
            ("t§.shaep.len()", "t.shaep"),
            ("§x = 1;", "x"),
        ] {
            assert_eq!(expression(marked), whole);
        }
    }
}
