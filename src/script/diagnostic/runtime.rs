//! Rhai's run-time errors in tensh's words, each with a code and a hint.

use rhai::{Dynamic, EvalAltResult};

use super::parse::SYNTAX;
use super::{Problem, Unwound, names, text_of};
use crate::base::{Code, Site};
use crate::script::Host;
use crate::script::catalog::Skip;
use crate::script::compile::Halt;
use crate::script::describe::describe;
use crate::script::engine::MAX_CALL_DEPTH;
use crate::script::source::Source;

/// One of Rhai's type names, as a script's author would say it.
pub(super) fn plain_type(name: &str) -> &str {
    match name {
        "i64" => "int",
        "f64" => "float",
        "Fn" => "closure",
        _ if name.contains("ImmutableString") => "string",
        _ if name.ends_with("ScriptTensor") => "Tensor",
        _ if name.ends_with("::Pointer") => "DataPtr",
        _ if name.ends_with("::Heap") => "Allocator",
        _ if name.contains("Vec<rhai") => "array",
        _ if name.contains("BTreeMap<") => "map",
        _ if name.contains("Range") => "range",
        _ if name.ends_with("FnPtr") => "closure",
        _ => name.rsplit("::").next().unwrap_or(name),
    }
}

/// One of Rhai's sentences, in the style of ours.
pub(super) fn as_clause(sentence: &str) -> String {
    if sentence.starts_with("Rhai") {
        return sentence.into();
    }
    let mut chars = sentence.chars();
    chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
}

/// `source` is the one that the error's site is in.
pub(in crate::script) fn problem_of(host: &Host, unwound: &Unwound, source: Option<&Source>) -> Problem {
    use EvalAltResult::*;
    let in_rhai_words = |code, hint: &str| {
        let text = unwound.error.to_string();
        let suffix = format!(" ({})", unwound.error.position());
        Problem::new(code, as_clause(text.strip_suffix(&suffix).unwrap_or(&text))).with_hint(hint)
    };
    match unwound.error {
        ErrorRuntime(thrown, _) => host.problem_of(thrown).unwrap_or_else(|| thrown_by_script(thrown)),
        ErrorVariableNotFound(name, _) => names::variable(host, name, source, unwound.site),
        ErrorFunctionNotFound(signature, _) => names::function(host, signature),
        ErrorModuleNotFound(name, _) => names::module(name),
        ErrorDotExpr(message, _) => match message.split('\'').collect::<Vec<_>>()[..] {
            [_, name, _, owner, ..] => names::property(name, plain_type(owner)),
            _ => in_rhai_words("unknown_property", "check the value before the `.`"),
        },
        ErrorMismatchDataType(wanted, got, _) | ErrorMismatchOutputType(wanted, got, _) => {
            let hint = match (plain_type(wanted), plain_type(got)) {
                ("bool", "Tensor") => "a condition needs a plain bool: `(t > 0).item()`, `(t > 0).all().item()` or `.any().item()`;\n`&` and `|` join tensors",
                ("bool", _) => "a condition needs a plain bool: compare it, as in `n != 0`",
                ("string", "int") => "a map has names, not positions: `t.max(0).values`, `t.sort().indices`",
                ("int", "range") => "an array has no slices: `shape.extract(1)` is Python's `shape[1:]`, and `shape.extract(0, shape.len() - 1)` its `shape[:-1]`",
                (_, "Tensor") => "`t.item()` gives the number in a tensor of one element",
                _ => "`to_int()`, `to_float()` and `to_string()` convert plain values",
            };
            let message = format!("expected {}, but this is {}", plain_type(wanted), plain_type(got));
            Problem { is_operand: true, ..Problem::new("type", message).with_hint(hint) }
        }
        ErrorIndexingType(types, _) => Problem::new("type", format!("this subscript does not exist: {types}"))
            .with_hint("tensors, storages, arrays, maps and strings have subscripts"),
        ErrorFor(_) => Problem { is_operand: true, ..in_rhai_words("type", "loop over a range such as `0..n`, an array or a tensor") },
        ErrorArrayBounds(..) | ErrorStringBounds(..) | ErrorBitFieldBounds(..) | ErrorIndexNotFound(..) => {
            in_rhai_words("bounds", "indices start at 0, and negative ones count from the end")
        }
        ErrorArithmetic(..) => in_rhai_words("arithmetic", "plain integers have 64 bits, and neither wrap nor divide by zero"),
        ErrorDataRace(..) => Problem::new("data_race", "a closure uses the variable that its method chain starts with")
            .with_hint("start the chain with a call, as in `unbind(t).map(|row| row + t[0])`, or split it into two statements")
            .at(source.and_then(captured_receiver).unwrap_or_default()),
        ErrorAssignmentToConstant(..) | ErrorNonPureMethodCallOnConstant(..) => {
            in_rhai_words("read_only", "declare it with `let`; a constant tensor can still be changed by methods such as `add_`")
        }
        ErrorUnboundThis(_) => in_rhai_words("unknown_variable", "`this` exists only in a `fn` that is called as a method"),
        ErrorStackOverflow(_) => halted(true),
        ErrorTooManyOperations(_) | ErrorTooManyVariables(_) | ErrorTooManyModules(_) | ErrorDataTooLarge(..) => {
            in_rhai_words(Code::Limit.name(), "the program that runs this script has set that limit")
        }
        ErrorTerminated(token, _) if let Some(halt) = token.read_lock::<Halt>() => halted(halt.is_overflow).at(halt.site),
        ErrorTerminated(reason, _) => match reason.read_lock::<Skip>() {
            Some(skip) => Problem::new("skipped", format!("skipped: {}", skip.0)).with_hint("`skip` ends a test under `tensh test`"),
            None => halted(false),
        },
        Exit(..) => Problem::new("exit", "`exit` was called where the script cannot end").with_hint("in a test, use `return` or `skip`"),
        ErrorParsing(error, _) => Problem::new(SYNTAX, as_clause(&error.to_string())).with_hint("Rhai cannot parse the text given to `eval` or `Fn`"),
        _ => Problem::new("script", as_clause(&unwound.error.to_string())).with_hint("Rhai raised this error"),
    }
}

/// The first method whose closure names the variable that starts its chain. Rhai gives that error no position.
fn captured_receiver(source: &Source) -> Option<Site> {
    let text = text_of(source);
    let is_method = |&name: &usize| text.word_before(name) == "." && text.word(name + 1) == "(";
    let captures = |&name: &usize| {
        let start = text.chain_start(name - 1);
        let in_closure =
            (name + 2..text.closing(name + 1)).skip_while(|&at| !matches!(text.word(at), "|" | "||"));
        text.word(start + 1) != "(" && in_closure.map(|at| text.word(at)).any(|word| word == text.word(start))
    };
    (0..text.len())
        .filter(is_method)
        .find(captures)
        .map(|name| source.site_at(text.span(name..name + 1).start))
}

fn halted(is_overflow: bool) -> Problem {
    match is_overflow {
        true => Problem::new(Code::Limit.name(), "calls are nested too deep").with_hint(format!(
            "the most is {MAX_CALL_DEPTH}; if this recursion has an end, write it as a loop"
        )),
        false => Problem::new(Code::Interrupted.name(), "interrupted").with_caption("stopped here"),
    }
}

fn thrown_by_script(thrown: &Dynamic) -> Problem {
    let message =
        thrown.as_map_ref().ok().and_then(|map| map.get("message").filter(|text| text.is_string()).cloned());
    let text = message.as_ref().unwrap_or(thrown);
    let message =
        if text.is_string() { text.to_string() } else { format!("the script threw {}", describe(thrown)) };
    Problem::new("thrown", message).with_hint("`try { ... } catch (error) { ... }` catches it")
}
