//! Syntax errors.

use std::ops::Range;
use std::sync::Arc;

use rhai::{LexError, ParseError, ParseErrorType, Position};

use super::{Report, habits, text_of};
use crate::base::Code;
use crate::script::engine::MAX_NESTING;
use crate::script::source::{Location, Source, site_of};
use crate::script::syntax::lint::Refusal;
use crate::script::syntax::{LexemeKind, Text};

pub(super) const SYNTAX: &str = "syntax";

/// What is wrong with some bytes of a script.
pub(super) struct Finding {
    pub span: Range<usize>,
    pub message: String,
    pub hint: String,
}

impl Finding {
    pub fn new(span: Range<usize>, message: impl Into<String>, hint: impl Into<String>) -> Finding {
        Finding { span, message: message.into(), hint: hint.into() }
    }

    pub fn into_report(self, code: &'static str, source: &Arc<Source>) -> Report {
        let mut report = Report::new(code, self.message, Some(self.hint));
        report.add_place(Location { source: source.clone(), span: self.span }, String::new());
        report
    }
}

fn index_of(source: &Source, text: &Text, position: Position) -> usize {
    if position.is_none() { text.len() } else { text.index_at(source.offset(site_of(None, position))) }
}

pub(in crate::script) fn of_refusal(source: &Arc<Source>, refusal: Refusal) -> Report {
    let text = text_of(source);
    let at = index_of(source, &text, refusal.position);
    let run = if refusal.spans_operators { text.operation(at, 0) } else { text.expression(at) };
    Finding::new(text.span(run), refusal.message, refusal.hint).into_report("ambiguous", source)
}

pub(in crate::script) fn of_parse_error(
    source: &Arc<Source>,
    error: &ParseError,
    refusal: Option<Refusal>,
) -> Report {
    if let Some(refusal) = refusal {
        return of_refusal(source, refusal);
    }
    let text = text_of(source);
    let at = index_of(source, &text, error.position());
    if *error.err_type() == ParseErrorType::ExprTooDeep {
        let message = format!("this is nested more than {MAX_NESTING} levels deep");
        let hint = "each bracket, block, operator and method call is a level; name a part with `let`";
        return Finding::new(text.span(at..at + 1), message, hint).into_report(Code::Limit.name(), source);
    }
    let finding =
        habits::explain(source, &text, at).unwrap_or_else(|| plain(source, &text, at, error.err_type()));
    finding.into_report(SYNTAX, source)
}

fn plain(source: &Source, text: &Text, at: usize, error: &ParseErrorType) -> Finding {
    let here = text.span(at..at + 1);
    let found = if at < text.len() {
        format!("`{}`", text.word(at).chars().take(20).collect::<String>())
    } else {
        "the end of the script".into()
    };
    let line_of = |index: usize| source.line_and_column(text.span(index..index + 1).start).0;
    let unclosed = text.enclosing(at).filter(|&open| text.closing(open) == text.len());
    match (error, unclosed) {
        (ParseErrorType::BadInput(LexError::UnterminatedString), _) => Finding::new(
            here,
            "this string never ends",
            "close it; only a string in backticks can span lines",
        ),
        (ParseErrorType::MissingToken(token, _), _)
            if token == ";" && at > 0 && line_of(at) > line_of(at - 1) =>
        {
            Finding::new(
                text.span(at - 1..at),
                "this statement needs a `;` at its end",
                "a line break does not end a statement",
            )
        }
        (ParseErrorType::MissingToken(..) | ParseErrorType::UnexpectedEOF, Some(open)) => Finding::new(
            text.span(open..open + 1),
            format!("this `{}` is never closed", text.word(open)),
            format!("its closing bracket was expected before {found}"),
        ),
        (ParseErrorType::MissingToken(token, purpose), _) => Finding::new(
            here,
            format!("expected `{token}` {purpose}, but found {found}"),
            format!("a `{token}` or an operator may be missing before it"),
        ),
        (ParseErrorType::UnexpectedEOF, _) => Finding::new(
            here,
            "the script ends in the middle of a statement",
            "a value is missing after this",
        ),
        (ParseErrorType::AssignmentToInvalidLHS(_) | ParseErrorType::AssignmentToConstant(_), _)
            if let Some(finding) = habits::call_in_target(text, at) =>
        {
            finding
        }
        (ParseErrorType::AssignmentToConstant(name), _) if !name.is_empty() => Finding::new(
            here,
            format!("`{name}` is a constant"),
            "declare it with `let`; a constant tensor can still be changed by methods such as `add_`",
        ),
        (ParseErrorType::Reserved(word), _) => Finding::new(
            here,
            format!("`{word}` is reserved in Rhai"),
            format!("use another name, such as `{word}_`"),
        ),
        (ParseErrorType::WrongFnDefinition, _) => Finding::new(
            here,
            "a `fn` can only be defined at the top level",
            "move it there, or use a closure: `let f = |x| x + 1;`",
        ),
        _ => {
            let is_closer = text.kind(at) == Some(LexemeKind::Close) && text.enclosing(at).is_none();
            let hint = if is_closer {
                "no bracket is open here"
            } else {
                "scripts are written in Rhai: https://rhai.rs/book/language"
            };
            Finding::new(here, super::runtime::as_clause(&error.to_string()), hint)
        }
    }
}
