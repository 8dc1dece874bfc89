//! Recognises Python in text that Rhai cannot parse, and gives the tensh spelling.

use std::ops::Range;
use std::sync::Arc;

use super::Report;
use super::parse::{Finding, SYNTAX};
use crate::script::source::Source;
use crate::script::syntax::{Lexeme, LexemeKind, Text};

/// Python's words, and what to write in their place.
const WORDS: [(&str, &str); 14] = [
    ("def", "write `fn name(a, b) { ... }`"),
    ("lambda", "write a closure: `|x| x + 1`"),
    ("elif", "write `else if`"),
    ("and", "write `&&`, or `&` for tensors"),
    ("or", "write `||`, or `|` for tensors"),
    ("not", "write `!`"),
    ("is", "write `a.is_same(b)`, or `a == ()` for `is None`"),
    ("with", "pass a closure: `no_grad(|| { ... })`, `cuda::device(1, || { ... })`"),
    ("assert", "call it: `assert(condition)`"),
    ("del", "assign `()` to let a value go: `t = ();`"),
    ("raise", "write `throw`"),
    ("except", "write `try { ... } catch (error) { ... }`"),
    ("from", "tensor functions need no import and no prefix: `zeros(2, 3)`"),
    ("torch", "tensor functions need no import and no prefix: `zeros(2, 3)`"),
];

/// The Python habit that made the parser stop at lexeme `at`, if it was one.
pub(super) fn explain(source: &Source, text: &Text, at: usize) -> Option<Finding> {
    floor_division_before(source, text, at)
        .or_else(|| construct(text, at))
        .or_else(|| text.enclosing(at).and_then(|open| in_brackets(text, open)))
        .or_else(|| symbol(text, at))
        .or_else(|| word(text, at))
}

/// `t // 2` parses when nothing follows it, and is then just `t`.
pub(crate) fn warnings(source: &Arc<Source>) -> Vec<Report> {
    if !source.text().contains("//") {
        return Vec::new();
    }
    let lexemes = source.lexemes();
    let is_in_script = |name: &str| {
        lexemes
            .iter()
            .any(|lexeme| lexeme.kind == LexemeKind::Name && source.text()[lexeme.span.clone()] == *name)
    };
    let is_only_a_divisor = |comment: &str| {
        let divisor = comment.trim_end_matches([';', ',']);
        let (name, rest) = divisor.split_at(divisor.find(['.', '(', '[']).unwrap_or(divisor.len()));
        let is_chain = rhai::is_valid_identifier(name) && !rest.ends_with('.') && !rest.contains(' ');
        divisor.parse::<f64>().is_ok() || (is_chain && (comment.ends_with(';') || is_in_script(name)))
    };
    let is_last = |at: usize| {
        lexemes.get(at + 2).is_none_or(|next| next.kind == LexemeKind::Close)
            || source.text()[lexemes[at + 1].span.clone()].ends_with(';')
    };
    let pairs = lexemes
        .windows(2)
        .enumerate()
        .filter(|(at, pair)| pair[1].kind == LexemeKind::Comment && is_last(*at));
    let findings =
        pairs.filter_map(|(_, pair)| floor_division(source, &pair[0], &pair[1], is_only_a_divisor));
    findings.take(5).map(|finding| finding.into_report(SYNTAX, source).into_warning()).collect()
}

fn floor_division(
    source: &Source,
    value: &Lexeme,
    comment: &Lexeme,
    is_code: impl Fn(&str) -> bool,
) -> Option<Finding> {
    let text = source.text();
    let divisor = text[comment.span.clone()].strip_prefix("//")?.trim();
    let ends_value = matches!(value.kind, LexemeKind::Name | LexemeKind::Number)
        || text[..value.span.end].ends_with([')', ']']);
    let is_spaced_as_operator = matches!(&text[value.span.end..comment.span.start], "" | " ");
    (ends_value && is_spaced_as_operator && is_code(divisor)).then(|| {
        Finding::new(
            comment.span.clone(),
            "`//` starts a comment, so this does not divide",
            "write `a.floor_divide(b)` for tensors, and `a / b` for plain integers",
        )
    })
}

fn floor_division_before(source: &Source, text: &Text, at: usize) -> Option<Finding> {
    let value = text.span(at.checked_sub(1)?..at);
    let lexemes = source.lexemes();
    let [value, comment, ..] = &lexemes[lexemes.partition_point(|lexeme| lexeme.span.start < value.start)..]
    else {
        return None;
    };
    let is_code =
        |comment: &str| comment.ends_with([';', ',', ')', ']', '{', '}']) || comment.parse::<f64>().is_ok();
    floor_division(source, value, comment, is_code)
}

/// Unpacking, comprehensions and conditional expressions.
fn construct(text: &Text, at: usize) -> Option<Finding> {
    let mut start = statement(text, at).start;
    start += usize::from(text.word(start) == "let");
    let open = usize::from(text.word(start) == "(");
    let is_name_and_comma = |&at: &usize| text.kind(at) == Some(LexemeKind::Name) && text.word(at + 1) == ",";
    let last = (start + open..).step_by(2).find(|at| !is_name_and_comma(at))?;
    let (run, message, hint) = match text.word(at) {
        _ if last > start + open && text.word(last + 1 + open) == "=" => (
            start..last + 1 + open,
            "Rhai cannot unpack a value",
            "name the array or map, and read its parts: `parts[0]`, `best.values`",
        ),
        "for" if text.follows_value(at) && text.enclosing(at).is_some_and(|open| text.word(open) != "{") => (
            at..at + 1,
            "Rhai has no comprehensions",
            "use `map` on an array: `t.unbind().map(|row| row.sum())`",
        ),
        "if" if text.follows_value(at) && !text.slice(at - 1..at + 1).contains('\n') => {
            (at..at + 1, "Rhai has no `a if ready else b`", "write `if ready { a } else { b }`")
        }
        _ => return None,
    };
    Some(Finding::new(text.span(run), message, hint))
}

fn in_brackets(text: &Text, open: usize) -> Option<Finding> {
    let close = text.closing(open);
    let parts = text.split(open + 1..close, ",");
    let whole = text.span(text.chain_start(open).min(open)..close + 1);
    let receiver = text.slice(text.chain_start(open)..open);
    let list = |parts: &[Range<usize>]| {
        parts.iter().map(|part| text.slice(part.clone())).filter(|part| !part.is_empty()).collect::<Vec<_>>()
    };
    match (text.word(open), text.follows_value(open)) {
        _ if close == text.len() => None,
        ("[", true) => {
            let subscript = subscript(text, open + 1..close, &parts)?;
            Some(Finding::new(
                whole,
                "a Rhai subscript is one value, without `,` or `:`",
                format!("write `{receiver}[{subscript}]`"),
            ))
        }
        ("(", true) => {
            let is_keyword = |part: &Range<usize>| {
                text.kind(part.start) == Some(LexemeKind::Name)
                    && matches!(text.word(part.start + 1), "=" | ":")
            };
            let first = parts.iter().position(is_keyword).filter(|_| text.word_before(open - 1) != "fn")?;
            let keywords = parts[first..].iter().filter(|part| is_keyword(part));
            let fields: Vec<String> = keywords
                .map(|part| {
                    format!("{}: {}", text.word(part.start), translated(text, part.start + 2..part.end))
                })
                .collect();
            let positional: String =
                list(&parts[..first]).iter().map(|argument| format!("{argument}, ")).collect();
            let hint = format!(
                "write `{}({positional}#{{ {} }})`",
                translated(text, text.chain_start(open)..open),
                fields.join(", ")
            );
            Some(Finding::new(
                text.span(parts[first].clone()),
                "keyword arguments go in one trailing map",
                hint,
            ))
        }
        ("(", false) if parts.len() > 1 && text.word_before(open) != "for" => {
            let hint = format!("write an array: `[{}]`", list(&parts).join(", "));
            Some(Finding::new(text.span(open..close + 1), "Rhai has no tuples", hint))
        }
        ("{", _) if text.word(open + 2) == ":" => Some(Finding::new(
            text.span(open..open + 1),
            "this starts a block, not a map",
            "a map starts with `#{`: `#{ dim: 1 }`",
        )),
        _ => None,
    }
}

/// A value, without Python's constants, quotes and prefix.
fn translated(text: &Text, run: Range<usize>) -> String {
    if text.word(run.start) == "("
        && text.closing(run.start) + 1 == run.end
        && text.split(run.start + 1..run.end - 1, ",").len() > 1
    {
        return format!("[{}]", text.slice(run.start + 1..run.end - 1).trim_end_matches(','));
    }
    let value = text.slice(run);
    match super::names::python_constant(value) {
        Some(constant) => constant.into(),
        None => value.strip_prefix("torch.").unwrap_or(value).replace('\'', "\""),
    }
}

/// The tensh spelling of a Python subscript that Rhai does not have.
fn subscript(text: &Text, inside: Range<usize>, parts: &[Range<usize>]) -> Option<String> {
    let bounds = |part: &Range<usize>| -> Vec<String> {
        let halves = text.split(part.clone(), "::");
        let pieces = halves
            .iter()
            .enumerate()
            .flat_map(|(at, half)| (at > 0).then_some(0..0).into_iter().chain(text.split(half.clone(), ":")));
        pieces.map(|piece| translated(text, piece)).collect()
    };
    let items: Vec<Vec<String>> = parts.iter().filter(|part| !part.is_empty()).map(bounds).collect();
    let is_constant =
        inside.clone().all(|at| text.kind(at) != Some(LexemeKind::Name) || text.word(at) == "None");
    let item = |bounds: &Vec<String>| match bounds.as_slice() {
        [one] if one == "..." => "\"...\"".into(),
        [one] => one.clone(),
        [start, end] => format!("{start}..{end}"),
        _ => format!(
            "slice({})",
            bounds
                .iter()
                .map(|bound| if bound.is_empty() { "()" } else { bound })
                .collect::<Vec<_>>()
                .join(", ")
        ),
    };
    let has_only_values =
        items.iter().all(|bounds| bounds.len() == 1 && bounds[0] != "..." && bounds[0] != "()");
    match items.as_slice() {
        [] => None,
        [_] if parts.len() == 1 && has_only_values => None,
        [only] if only.len() == 2 => Some(item(only)),
        _ if is_constant && !has_only_values => Some(format!("\"{}\"", text.slice(inside))),
        [only] if only.len() == 3 => Some(item(only)),
        _ => Some(format!("ix({})", items.iter().map(item).collect::<Vec<_>>().join(", "))),
    }
}

fn symbol(text: &Text, at: usize) -> Option<Finding> {
    let found =
        |run: Range<usize>, message: &str, hint: String| Some(Finding::new(text.span(run), message, hint));
    let next = text.word(at + 1);
    match text.word(at) {
        "~" => {
            let end = text.operand_end(at);
            found(at..end, "Rhai spells `~` as `!`", format!("write `!{}`", text.slice(at + 1..end)))
        }
        "." if text.kind(at + 1) == Some(LexemeKind::Number) && !text.follows_value(at) => {
            found(at..at + 2, "a number needs a digit before its point", format!("write `0.{next}`"))
        }
        "“" | "”" | "‘" | "’" => {
            found(at..at + 1, "this is a typographic quote", "write `\"`".into())
        }
        "<" if next == "-" => {
            found(at..at + 2, "`<-` is one symbol in Rhai", "put a space between the two: `a < -1`".into())
        }
        "(" if next == "*" => found(
            at..at + 2,
            "Rhai cannot spread an array",
            "pass the array itself: `t.view(other.shape)`".into(),
        ),
        "#" => found(at..at + 1, "`#` does not start a comment", "write `// comment`".into()),
        "@=" => found(text.operation(at, 0), "there is no `@=`", "write `a = a @ b`".into()),
        ":" if text.enclosing(at).is_none_or(|open| text.word(open) == "{") => {
            let starts_block =
                |start: usize| matches!(text.word(start), "if" | "else" | "for" | "while" | "try");
            statement(text, at).find(|&start| starts_block(start))?;
            found(
                at..at + 1,
                "a block goes in braces",
                "write `if ready { ... }` or `for i in 0..n { ... }`".into(),
            )
        }
        quoted if quoted.starts_with('\'') && quoted.chars().count() != 3 => found(
            at..at + 1,
            "single quotes hold one character",
            format!("write `\"{}\"`", quoted.trim_matches('\'')),
        ),
        quoted if quoted.starts_with('"') && text.word_before(at) == "f" => {
            found(at - 1..at + 1, "Rhai has no f-strings", "use backticks: `loss: ${loss}`".into())
        }
        _ => None,
    }
}

/// The lexemes from the start of the statement up to and including `at`.
fn statement(text: &Text, at: usize) -> Range<usize> {
    (0..at).rev().find(|&index| matches!(text.word(index), ";" | "{" | "}")).map_or(0, |end| end + 1)..at + 1
}

fn word(text: &Text, at: usize) -> Option<Finding> {
    let import =
        statement(text, at).next().filter(|&start| text.word(start) == "import").map(|start| start + 1);
    let near = [Some(at), at.checked_sub(1), import].into_iter().flatten();
    near.filter(|&index| {
        text.word_before(index) != "." && (text.word(index) != "torch" || Some(index) == import)
    })
    .find_map(|index| {
        let (word, hint) = WORDS.into_iter().find(|(word, _)| *word == text.word(index))?;
        Some(Finding::new(
            text.span(index..index + 1),
            format!("this use of `{word}` is Python, not Rhai"),
            hint,
        ))
    })
}

/// As in `t.view(-1)[0] = 1`.
pub(super) fn call_in_target(text: &Text, at: usize) -> Option<Finding> {
    let start = text.expression(at).start;
    let end = text.operand_end(start);
    let mut calls = (start..end)
        .filter(|&index| text.word(index) == ")" && text.enclosing(index + 1) == text.enclosing(start));
    let call_end = calls.next_back().filter(|&close| close + 1 < end)? + 1;
    let (call, rest) = (text.slice(start..call_end), text.slice(call_end..text.operation(end, 0).end));
    Some(Finding::new(
        text.span(start..end),
        "the target of an assignment cannot contain a call",
        format!("name it first: `let target = {call}; target{rest};`"),
    ))
}
