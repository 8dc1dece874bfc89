//! Unknown variables, functions and properties: the nearest name, or what Python's name is called here.

use super::{Problem, nearest, text_of};
use crate::base::{Code, Site};
use crate::script::Host;
use crate::script::bind::{nearest_dtype, usage};
use crate::script::catalog::Catalog;
use crate::script::engine::constant_names;
use crate::script::register::MAX_ARGUMENTS;
use crate::script::source::Source;
use crate::script::syntax::{LexemeKind, Text};

/// How many earlier REPL entries and files are searched for a definition.
const SOURCES_SEARCHED: usize = 100;

/// The ones among Rhai's own functions that are worth suggesting.
pub(crate) const RHAI_FUNCTIONS: [&str; 24] = [
    "print",
    "debug",
    "type_of",
    "to_string",
    "to_int",
    "to_float",
    "parse_int",
    "parse_float",
    "push",
    "pop",
    "append",
    "map",
    "filter",
    "reduce",
    "reverse",
    "contains",
    "index_of",
    "is_empty",
    "keys",
    "values",
    "range",
    "blob",
    "timestamp",
    "elapsed",
];

const PYTHON_FUNCTIONS: [(&str, &str); 13] = [
    ("print", "`print` takes one value; backticks join several: print(`loss: ${loss}`)"),
    ("range", "write `0..n`, or `range(start, end, step)`"),
    ("enumerate", "write `for (item, index) in items`"),
    ("str", "write `value.to_string()`"),
    ("repr", "write `value.to_debug()`"),
    ("type", "write `type_of(value)`, or `t.to(dtype)` to convert a tensor"),
    ("isinstance", "write `type_of(value) == \"Tensor\"`"),
    ("list", "write `t.tolist()`"),
    ("numpy", "write `t.tolist()`, or `save(t, \"t.npy\")`"),
    ("astype", "write `t.to(dtype)`"),
    ("array", "write `tensor([1, 2])`"),
    ("Tensor", "write `tensor([1, 2])`"),
    ("concatenate", "write `cat([a, b])`"),
];

pub(super) fn python_constant(name: &str) -> Option<&'static str> {
    match name {
        "True" => Some("true"),
        "False" => Some("false"),
        "None" => Some("()"),
        _ => None,
    }
}

fn did_you_mean(name: &str) -> String {
    format!("did you mean `{name}`?")
}

/// The names that follow one of `keywords` in the latest sources.
fn defined_names(host: &Host, keywords: &[&str]) -> Vec<String> {
    let mut names = Vec::new();
    for source in host.sources().latest(SOURCES_SEARCHED) {
        let text = text_of(&source);
        let definitions = (0..text.len()).filter(|&at| keywords.contains(&text.word_before(at)));
        names.extend(
            definitions
                .filter(|&at| text.kind(at) == Some(LexemeKind::Name))
                .map(|at| text.word(at).to_string()),
        );
    }
    names
}

/// The name of the `fn` that lexeme `at` is in.
fn enclosing_function<'a>(text: &Text<'a>, at: usize) -> Option<&'a str> {
    let outermost = std::iter::successors(text.enclosing(at), |&open| text.enclosing(open)).last()?;
    let parameters = text.enclosing(outermost.checked_sub(1)?)?;
    (text.word_before(parameters.checked_sub(1)?) == "fn").then(|| text.word_before(parameters))
}

pub(super) fn variable(host: &Host, name: &str, source: Option<&Source>, site: Site) -> Problem {
    let problem = |hint: String| {
        Problem::new("unknown_variable", format!("there is no variable `{name}`")).with_hint(hint)
    };
    if let Some(constant) = python_constant(name) {
        return problem(format!("write `{constant}`"));
    }
    let text = source.map_or_else(|| Text::new("", &[]), text_of);
    let at = source.map_or(0, |source| text.index_at(source.offset(site)));
    let variables = defined_names(host, &["let", "const", "for"]);
    let is_defined = name == "args" || variables.iter().any(|variable| variable == name);
    let dtype = nearest_dtype(name);
    problem(match enclosing_function(&text, at) {
        _ if matches!(name, "torch" | "F" | "np" | "numpy" | "cuda" | "autograd") && !is_defined => {
            without_prefix(&text, at)
        }
        Some(function) if is_defined => {
            format!(
                "a `fn` sees only its own parameters: pass `{name}` to `{function}`, or use a closure: `let {function} = || {{ ... }};`"
            )
        }
        _ if text.word(at + 1) == "=" => format!("a new variable needs `let`: `let {name} = ...`"),
        _ if is_defined => {
            format!("`{name}` is not in scope here: a variable lasts from its `let` to the end of its block")
        }
        _ => match nearest(
            name,
            variables.iter().map(String::as_str).chain(constant_names().map(|name| -> &str { name })),
        )
        .or(dtype)
        {
            Some(near) => did_you_mean(near),
            None if Catalog::get().find(name).is_some() => {
                format!("`{name}` is a function: call it, or wrap it in a closure, `|t| {name}(t)`")
            }
            None => format!("define it first: `let {name} = ...;`"),
        },
    })
}

/// For `torch.cuda.synchronize()` and the like.
fn without_prefix(text: &Text, at: usize) -> String {
    let mut start = at;
    while matches!(text.word(start), "torch" | "F" | "np" | "numpy" | "nn" | "functional")
        && text.word(start + 1) == "."
    {
        start += 2;
    }
    match (text.word(start), text.word(start + 1)) {
        (namespace @ ("cuda" | "autograd"), ".") => {
            format!("write `{namespace}::{}`", text.slice(text.step(start + 2)))
        }
        _ if start > at => {
            format!("functions and dtypes have no prefix: write `{}`", text.slice(text.step(start)))
        }
        _ => "tensor functions need no import and no prefix: `zeros(2, 3)`".into(),
    }
}

/// `signature` is Rhai's, such as `sum (Tensor, i64)`.
pub(super) fn function(host: &Host, signature: &str) -> Problem {
    let (name, types) = signature
        .split_once(" (")
        .map_or((signature, ""), |(name, rest)| (name, rest.strip_suffix(')').unwrap_or(rest)));
    let types: Vec<&str> = types.split_terminator(", ").map(super::runtime::plain_type).collect();
    if !name.starts_with(|c: char| c.is_alphabetic() || c == '_') {
        return Problem::new("type", format!("`{name}` does not take {}", types.join(" and "))).with_hint(
            match name {
                ".." | "..=" => "a range needs integers; `t.item()` gives the one in a tensor",
                _ => "operators work on tensors and numbers; `tensor(array)` makes a tensor",
            },
        );
    }
    let functions = defined_names(host, &["fn"]);
    let called = format!("`{name}({})`", types.join(", "));
    let problem = |message: String, hint: String| Problem::new("unknown_function", message).with_hint(hint);
    if functions.iter().any(|function| function == name.rsplit("::").next().unwrap_or(name)) {
        let hint =
            "check the number of arguments; a `fn` that is called as a method gets its object as `this`";
        return problem(format!("there is no function {called}"), hint.into());
    }
    if let entries @ [_, ..] = Catalog::get().named(name) {
        let advice = if types.len() > MAX_ARGUMENTS { "pass a long list as one array\n" } else { "" };
        return Problem::new(
            Code::Argument.name(),
            format!("`{name}` does not take {} arguments", types.len()),
        )
        .with_hint(format!("{advice}accepted:\n{}", usage(&Vec::from_iter(entries))));
    }
    if let Some((_, hint)) = PYTHON_FUNCTIONS.into_iter().find(|known| known.0 == name) {
        return problem(format!("there is no function {called}"), hint.into());
    }
    if RHAI_FUNCTIONS.contains(&name) {
        return problem(
            format!("there is no function {called}"),
            format!("Rhai's `{name}` takes other arguments; `t.tolist()` makes an array of a tensor"),
        );
    }
    let built_in: Vec<&str> = Catalog::get().function_names().chain(RHAI_FUNCTIONS).collect();
    let known = built_in.into_iter().chain(functions.iter().map(String::as_str));
    let in_namespace = Catalog::get()
        .function_names()
        .find(|known| known.split_once("::").is_some_and(|known| known.1 == name));
    let hint = match in_namespace.or_else(|| nearest(name, known)) {
        _ if defined_names(host, &["let", "const"]).iter().any(|variable| variable == name) => {
            format!("a closure in a variable is called with `{name}.call(...)`")
        }
        Some(near) => did_you_mean(near),
        None => format!("`:help {name}` in the REPL searches the functions"),
    };
    problem(format!("there is no function `{name}`"), hint)
}

pub(super) fn property(name: &str, owner: &str) -> Problem {
    let catalog = Catalog::get();
    let properties = catalog.entries().iter().filter(|entry| entry.is_property).map(|entry| entry.name);
    let hint = match (catalog.find(name), nearest(name, properties.clone())) {
        (Some(entry), _) if entry.is_property => format!("tensors have `{name}`, but this is not one"),
        (Some(_), _) => format!("`{name}` is a function: call it, `.{name}()`"),
        (None, Some(near)) => did_you_mean(near),
        _ if owner == "()" => "the value before the `.` is `()`".into(),
        (None, None) => match nearest(name, catalog.function_names()) {
            Some(near) => did_you_mean(&format!("{near}()")),
            None => format!(
                "tensors have {}",
                Vec::from_iter(std::collections::BTreeSet::from_iter(properties)).join(", ")
            ),
        },
    };
    Problem::new("unknown_property", format!("{owner} has no property `{name}`")).with_hint(hint)
}

pub(super) fn module(name: &str) -> Problem {
    let hint = match nearest(name, ["cuda", "autograd"]) {
        _ if name == "torch" => "functions have no prefix: `zeros(2, 3)`".into(),
        Some(near) => did_you_mean(near),
        None => format!("import it first: `import \"file\" as {name};`"),
    };
    Problem::new("unknown_module", format!("there is no module `{name}`")).with_hint(hint)
}
