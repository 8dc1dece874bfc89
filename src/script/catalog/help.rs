//! The catalogue as text: help on one name, a search, and the whole reference.

use std::fmt::Write;

use super::{Catalog, Entry, Group};
use crate::base::{Result, fail};
use crate::script::diagnostic::nearest;

/// The most results of a search that are shown.
const MAX_RESULTS: usize = 30;

const INTRODUCTION: &str = "\
# Reference

<!-- Generated from the function catalogue: `cargo run -q -- reference > docs/reference.md` -->

Each function is also a method of its first argument. Any parameter can be named in a trailing map, as in
`t.sum(#{ dim: 1 })`, and those after `*` must be. A type with `?` also takes `()`, and one with `...` takes an array
or the remaining arguments. An `operand` is a tensor or a number. In the REPL, `:help NAME` shows one entry.
";

impl Group {
    fn title(self) -> String {
        match self {
            Group::Repoint => "Re-point".into(),
            Group::Cuda => "CUDA".into(),
            _ => format!("{self:?}"),
        }
    }
}

/// The entries by group, each group in the order in which it was written.
fn in_order() -> Vec<&'static Entry> {
    let mut entries = Vec::from_iter(Catalog::get().entries());
    entries.sort_by_key(|entry| (entry.group, entry.rank));
    entries
}

fn example(entry: &Entry) -> String {
    match entry.example {
        (code, "()") => code.into(),
        (code, value) => format!("{code}  // gives {value}"),
    }
}

fn describe(entry: &Entry) -> String {
    let usages: String = entry.usages().map(|usage| usage + "\n").collect();
    let property = if entry.is_property { " Also a property." } else { "" };
    format!("{usages}    {}{property}\n    {}\n", entry.doc, example(entry))
}

fn list(entries: &[&Entry]) -> String {
    let width = entries.iter().map(|entry| entry.name.len()).max().unwrap_or(0);
    entries.iter().map(|entry| format!("{:width$}  {}\n", entry.name, entry.doc)).collect()
}

/// The titles of the groups.
pub(crate) fn groups() -> Vec<String> {
    in_order().chunk_by(|a, b| a.group == b.group).map(|entries| entries[0].group.title()).collect()
}

/// The entries with this name, or else the group with this title, or else the entries that mention it.
pub(crate) fn about(topic: &str) -> Result<String> {
    let bare =
        ["torch.", "Tensor.", "F.", "."].iter().fold(topic, |name, prefix| name.trim_start_matches(prefix));
    let name = bare.trim_end_matches("()").replace('.', "::");
    if let entries @ [_, ..] = Catalog::get().named(&name) {
        return Ok(entries.iter().map(describe).collect::<Vec<_>>().join("\n"));
    }
    let (all, word) = (in_order(), name.to_lowercase());
    let group: Vec<&Entry> =
        all.iter().copied().filter(|entry| entry.group.title().to_lowercase() == word).collect();
    if !group.is_empty() {
        return Ok(list(&group));
    }
    let mentions = |entry: &&Entry| {
        let text = format!("{} {}", entry.name, entry.doc).to_lowercase();
        word.split_whitespace().all(|word| text.contains(word))
    };
    let mut found: Vec<&Entry> = all.into_iter().filter(mentions).collect();
    found.sort_by_key(|entry| !entry.name.contains(&word));
    match (found.len(), nearest(&name, Catalog::get().function_names())) {
        (0, Some(near)) => fail!(Argument, "no function mentions {topic:?}"; "did you mean `{near}`?"),
        (0, None) => {
            fail!(Argument, "no function mentions {topic:?}"; "the groups are {}", groups().join(", "))
        }
        (..=MAX_RESULTS, _) => Ok(list(&found)),
        (count, _) => Ok(format!("{}and {} more\n", list(&found[..MAX_RESULTS]), count - MAX_RESULTS)),
    }
}

/// The text of `docs/reference.md`.
pub(crate) fn reference() -> String {
    let links: Vec<String> =
        groups().iter().map(|title| format!("[{title}](#{})", title.to_lowercase())).collect();
    let mut page = format!("{INTRODUCTION}\n{}\n", links.join(" · "));
    for entries in in_order().chunk_by(|a, b| a.group == b.group) {
        _ = writeln!(
            page,
            "\n## {}\n\n| Call | Meaning | Example |\n| --- | --- | --- |",
            entries[0].group.title()
        );
        for entry in entries {
            let code =
                |text: String| if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") };
            let calls = entry.usages().map(code).collect::<Vec<_>>().join("<br>");
            let doc = format!("{}{}", entry.doc, if entry.is_property { " Also a property." } else { "" });
            let example = match entry.example {
                (call, "()") => code(call.into()),
                (call, value) => format!("{} is {}", code(call.into()), code(value.into())),
            };
            let cells = [calls, doc, example].map(|cell| cell.replace('|', "\\|").replace('\n', " "));
            _ = writeln!(page, "| {} |", cells.join(" | "));
        }
    }
    page
}

/// A script with a test for each example.
pub(crate) fn examples() -> String {
    let test = |entry: &Entry| {
        let (name, (code, value)) = (format!("{} in {}", entry.name, entry.group.title()), entry.example);
        format!("test({name:?}, || {{\n    let got = {{ {code} }};\n    assert_eq(got, {value});\n}});\n")
    };
    in_order().into_iter().map(test).collect()
}
