//! `explain`, `show`, `memory` and `describe`, with tensors named as the script names them.

use std::ops::Range;

use rhai::Map;

use super::Catalog;
use crate::base::{Result, Site, fail};
use crate::formats::write_file;
use crate::inspect::{Call, Inspector, Named, Subject};
use crate::memory::Storage;
use crate::script::Host;
use crate::script::bind::Args;
use crate::script::describe::describe;
use crate::script::syntax::{LexemeKind, Text};
use crate::script::value::as_tensor;
use crate::tensor::Tensor;

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "explain",
        "Prints a tensor's layout, the memory that it reaches and keeps alive, the calls that made it, its live \
         aliases, and its storage's latest changes. With `text`, returns that instead.",
        ("explain(zeros(2, 3).t(), #{ text: true }).contains(\"made it non-contiguous\")", "true"),
    )
    .form("input: tensor, *, text: bool = false", |a| {
        answer(a, 1, |inspector| inspector.explain(&named(a, std::slice::from_ref(a.tensor(0)))[0]))
    });
    c.add(
        "show",
        "Draws each storage as cells, with the ones that each tensor reaches and those that they share. With \
         `svg`, writes the picture to that file instead, and with `text`, returns it.",
        ("let t = arange(4); show(t[..3], t[2..], #{ text: true }).contains(\"share 1 cell\")", "true"),
    )
    .form("tensors: tensors..., *, svg: string? = (), text: bool = false", |a| {
        show(a, Subject::Tensors(&named(a, &a.tensors(0))))
    })
    .form("storage: storage, *, svg: string? = (), text: bool = false", |a| {
        show(a, Subject::Storage(&a.storage(0)))
    })
    .form("named: map, *, svg: string? = (), text: bool = false", |a| {
        let tensors = tensors_in(&a.map(0))?;
        show(
            a,
            Subject::Tensors(&Vec::from_iter(tensors.iter().map(|(name, tensor)| Named::new(name, tensor)))),
        )
    });
    c.add(
        "memory",
        "Prints the live storages by device and size, where they were made, and which only a small view keeps \
         alive. With `text`, returns that instead.",
        ("let tip = zeros(1000)[..2]; memory(#{ text: true }).contains(\"only tip\")", "true"),
    )
    .form("*, rows: int = 20, text: bool = false", |a| {
        let Ok(rows) = usize::try_from(a.int(0)) else {
            fail!(Argument, "`rows` cannot be negative, but this is {}", a.int(0));
        };
        let mut storages = Storage::live();
        storages.retain(|storage| !a.host().sources().is_another_hosts(storage.made_at()));
        answer(a, 1, |inspector| inspector.memory(storages, rows))
    });
    c.add(
        "describe",
        "Prints a tensor's range, mean and deviation, its counts of zeros, NaNs and infinities, and a histogram. \
         With `text`, returns that instead.",
        ("describe(tensor([1.0, nan, 3.0]), #{ text: true }).contains(\"1 (33%), at [1]\")", "true"),
    )
    .form("input: tensor, *, text: bool = false", |a| {
        answer(a, 1, |inspector| inspector.describe(&named(a, std::slice::from_ref(a.tensor(0)))[0]))
    });
}

/// Prints a report, or returns it without colour if the keyword in slot `text` asks for that.
fn answer(a: &Args, text: usize, report: impl FnOnce(Inspector) -> Result<String>) -> Result<Option<String>> {
    let color = a.host().has_color() && !a.bool(text);
    let report = report(Inspector { color, locate: &|site| call_at(a.host(), site) })?;
    if a.bool(text) { Ok(Some(report)) } else { a.print(report).map(|()| None) }
}

fn show(a: &Args, subject: Subject) -> Result<Option<String>> {
    if let Some(path) = a.opt_string(1) {
        a.host().require_file_access()?;
        let picture = Inspector { color: false, locate: &|site| call_at(a.host(), site) }.svg(subject)?;
        write_file(path.as_ref(), picture.as_bytes())?;
        if !a.bool(2) {
            return Ok(None);
        }
    }
    answer(a, 2, |inspector| inspector.show(subject))
}

fn tensors_in(map: &Map) -> Result<Vec<(String, Tensor)>> {
    let entry = |(name, value): (&rhai::Identifier, _)| match as_tensor(value) {
        Some(tensor) => Ok((name.to_string(), tensor)),
        None => {
            fail!(Argument, "`show` takes a map of tensors, but {:?} is {}", name.as_str(), describe(value))
        }
    };
    map.iter().map(entry).collect()
}

/// Looks at the lexemes around a site, and the index of the one there.
fn with_text<R>(host: &Host, site: Site, look: impl FnOnce(&Text, usize) -> R) -> Option<R> {
    let source = host.sources().of_site(site)?;
    let text = Text::new(source.text(), source.lexemes());
    Some(look(&text, text.index_at(source.offset(site))))
}

fn call_at(host: &Host, site: Site) -> Option<Call> {
    let location = host.locate(site)?;
    with_text(host, site, |text, at| Call {
        place: location.to_string(),
        code: location.text().into(),
        step: text.slice(text.step(at)).into(),
        variable: variable(text, text.expression(at)).map(String::from),
    })
}

/// The variable that gets the value of `expression`, perhaps after in-place calls such as `requires_grad_()`.
fn variable<'a>(text: &Text<'a>, expression: Range<usize>) -> Option<&'a str> {
    let mut end = expression.end;
    while text.word(end) == "." && text.word(end + 1).ends_with('_') {
        end = text.step(end).end;
    }
    let name = expression.start.checked_sub(2)?;
    let is_assigned = text.kind(name) == Some(LexemeKind::Name) && text.word(name + 1) == "=";
    (is_assigned && matches!(text.word(end), ";" | "}" | ""))
        .then(|| text.slice(text.chain_start(name + 1)..name + 1))
}

/// The call's tensors, each named by its argument as that was written.
fn named<'a>(a: &Args, tensors: &'a [Tensor]) -> Vec<Named<'a>> {
    let is_array = a.borrow::<rhai::Array>(0).is_some();
    let names = with_text(a.host(), a.site(), |text, at| {
        let arguments = if text.word(at) == a.entry.name { arguments(text, at) } else { Vec::new() };
        let written =
            |parts: Vec<Range<usize>>| parts.into_iter().map(|part| text.slice(part).into()).collect();
        match arguments.first().cloned() {
            Some(array) if is_array && text.word(array.start) == "[" && text.step(array.start) == array => {
                written(text.split(array.start + 1..array.end - 1, ","))
            }
            Some(array) if is_array => {
                (0..tensors.len()).map(|at| format!("{}[{at}]", text.slice(array.clone()))).collect()
            }
            _ => written(arguments),
        }
    });
    let names: Vec<String> = names.unwrap_or_default();
    let name = |(at, tensor): (usize, _)| match names.get(at) {
        Some(name) => Named::new(name, tensor),
        None => Named::new(&format!("tensor {at}"), tensor),
    };
    tensors.iter().enumerate().map(name).collect()
}

/// The arguments of the call whose name is at `at`, with a method's receiver first and without the keywords.
fn arguments(text: &Text, at: usize) -> Vec<Range<usize>> {
    let receiver = matches!(text.word_before(at), "." | "?.").then(|| text.chain_start(at - 1)..at - 1);
    let listed = text.split(at + 2..text.closing(at + 1), ",").into_iter();
    receiver
        .into_iter()
        .chain(listed.filter(|part| !part.is_empty() && text.word(part.start) != "#{"))
        .collect()
}
