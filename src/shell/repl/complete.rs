//! What could be typed at the cursor, and the signature of the call that it is in.

use std::collections::BTreeSet;

use super::commands::COMMANDS;
use crate::script::Session;
use crate::script::bind::Types;
use crate::script::catalog::{Catalog, Form};
use crate::script::diagnostic::RHAI_FUNCTIONS;
use crate::script::engine::constant_names;
use crate::script::syntax::{KEYWORDS, Lexeme, LexemeKind, Text, lex};

/// The names that a session has defined. Nothing is evaluated to complete.
#[derive(Default)]
pub(super) struct Names {
    variables: Vec<Variable>,
    functions: Vec<(String, Vec<String>)>,
}

struct Variable {
    name: String,
    /// Its type, if the catalogue has methods for that.
    types: Option<Types>,
    /// Its keys, if it is a map.
    fields: Vec<String>,
}

/// The call whose parentheses are open.
struct Call<'a> {
    name: String,
    is_method: bool,
    /// The argument that the cursor is in, counting the object of a method.
    position: usize,
    receiver: &'a str,
}

impl Names {
    pub fn of(session: &Session) -> Names {
        let variable = |(name, value): (&str, &rhai::Dynamic)| Variable {
            name: name.into(),
            types: Types::of_object(value),
            fields: value
                .as_map_ref()
                .map(|map| map.keys().take(1000).map(ToString::to_string).collect())
                .unwrap_or_default(),
        };
        Names { variables: session.variables().map(variable).collect(), functions: session.functions() }
    }

    fn variable(&self, name: &str) -> Option<&Variable> {
        self.variables.iter().rfind(|variable| variable.name == name)
    }

    /// Where the word before the cursor starts, and what could replace it.
    pub fn complete(&self, before: &str) -> (usize, Vec<String>) {
        let is_command = before.starts_with(':') && !before.contains(char::is_whitespace);
        let head = before.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_');
        let head = head.strip_suffix("::").map_or(head, |head| head.trim_end_matches(char::is_alphanumeric));
        let (head, word) = before.split_at(if is_command { 0 } else { head.len() });
        let lexemes: Vec<Lexeme> = lex(head).collect();
        let text = Text::new(head, &lexemes);
        let mut names = if is_command {
            COMMANDS.iter().map(|command| command.name.into()).collect()
        } else if text.word_before(text.len()) == "." {
            self.members(receiver(&text, text.len() - 1))
        } else {
            self.keywords(&text).unwrap_or_else(|| self.globals())
        };
        names.retain(|name| name.starts_with(word));
        (head.len(), names.into_iter().collect())
    }

    fn globals(&self) -> BTreeSet<String> {
        let built_in =
            Catalog::get().function_names().chain(RHAI_FUNCTIONS).chain(constant_names()).chain(KEYWORDS);
        let own = self
            .variables
            .iter()
            .map(|variable| &variable.name)
            .chain(self.functions.iter().map(|function| &function.0));
        built_in.map(String::from).chain(own.cloned()).collect()
    }

    /// What is not a variable is taken to be a tensor.
    fn members(&self, receiver: &str) -> BTreeSet<String> {
        let variable = self.variable(receiver);
        let Some(types) = variable.map_or(Some(Types::TENSOR), |variable| variable.types) else {
            let fields = variable.into_iter().flat_map(|variable| &variable.fields).cloned();
            return fields.chain(RHAI_FUNCTIONS.into_iter().chain(["len"]).map(String::from)).collect();
        };
        let entries =
            Catalog::get().entries().iter().filter(|entry| entry.is_function() && !entry.name.contains("::"));
        entries
            .filter(|entry| entry.forms.iter().any(|form| is_method_of(form, types)))
            .map(|entry| entry.name.into())
            .collect()
    }

    /// The parameters of a call, if the cursor is where a key of its trailing map goes.
    fn keywords(&self, text: &Text) -> Option<BTreeSet<String>> {
        let map = text.enclosing(text.len()).filter(|&open| text.word(open) == "#{")?;
        let call = call_at(text, map).filter(|_| matches!(text.word_before(text.len()), "#{" | ","))?;
        let params = self.forms(&call).flat_map(|form| {
            let signature = form.signature();
            &signature.params[call.position.min(signature.positional)..]
        });
        Some(params.map(|param| format!("{}: ", param.name)).collect())
    }

    fn forms(&self, call: &Call) -> impl Iterator<Item = &'static Form> + use<> {
        let owner = call
            .is_method
            .then(|| self.variable(call.receiver).map_or(Some(Types::TENSOR), |variable| variable.types));
        let forms = Catalog::get().named(&call.name).iter().flat_map(|entry| &entry.forms);
        forms.filter(move |form| {
            owner.is_none_or(|types| types.is_some_and(|types| is_method_of(form, types)))
        })
    }

    /// The parameters, from the one at the cursor on, of the call that the cursor is in.
    pub fn signature(&self, before: &str) -> Option<String> {
        let lexemes: Vec<Lexeme> = lex(before).collect();
        let text = Text::new(before, &lexemes);
        let at = text.enclosing(text.len()).filter(|&open| text.word(open) == "#{").unwrap_or(text.len());
        let call = call_at(&text, at)?;
        if let Some((name, params)) = self.functions.iter().find(|function| function.0 == call.name) {
            return Some(format!("{name}({})", params.join(", ")));
        }
        let fits =
            |form: &&Form| form.signature().is_variadic() || call.position < form.signature().params.len();
        let form = self.forms(&call).find(fits).or_else(|| self.forms(&call).next())?;
        let params: Vec<&str> = form.text.split(", ").skip(call.is_method.into()).collect();
        Some(format!("{}({})", call.name, params.join(", ")))
    }
}

fn is_method_of(form: &Form, types: Types) -> bool {
    form.signature().params.first().is_some_and(|first| first.types.has(types))
}

/// What stands before the `.` at `dot`.
fn receiver<'a>(text: &Text<'a>, dot: usize) -> &'a str {
    text.slice(text.chain_start(dot)..dot)
}

fn call_at<'a>(text: &Text<'a>, at: usize) -> Option<Call<'a>> {
    let open = text.enclosing(at).filter(|&open| text.word(open) == "(")?;
    let name = open.checked_sub(1).filter(|&name| text.kind(name) == Some(LexemeKind::Name))?;
    let start = if text.word_before(name) == "::" { name.checked_sub(2)? } else { name };
    let is_method = text.word_before(start) == ".";
    Some(Call {
        name: text.slice(start..open).into(),
        is_method,
        position: text.split(open + 1..at, ",").len() - usize::from(!is_method),
        receiver: if is_method { receiver(text, start - 1) } else { "" },
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::script::{Host, Source};

    fn names() -> Names {
        let mut session = Session::new(&Host::new());
        let code = "let weights = ones(2); let bytes = storage(1); let model = #{ layers: 2 }; fn scale(t, by) { t * by }";
        session.run(&session.compile(Source::new("names", code)).unwrap()).unwrap();
        Names::of(&session)
    }

    #[test]
    fn completion_knows_where_the_cursor_is() {
        let names = names();
        for (before, start, expected) in [
            ("1 + wei", 4, &["weights"][..]),
            ("sca", 0, &["scale", "scatter", "scatter_", "scatter_add", "scatter_add_"]),
            ("cuda::is_", 0, &["cuda::is_available", "cuda::is_emulated"]),
            ("weights.unsq", 8, &["unsqueeze", "unsqueeze_"]),
            ("bytes.res", 6, &["reserve_", "resizable", "resize_"]),
            ("model.lay", 6, &["layers"]),
            ("weights.sum(1, #{ k", 18, &["keepdim: "]),
            ("ones(2, #{ dtype: bfl", 18, &["bfloat16"]),
            (":va", 0, &[":vars"]),
            ("\"é\" + wei", 7, &["weights"]),
        ] {
            assert_eq!(
                names.complete(before),
                (start, expected.iter().map(ToString::to_string).collect()),
                "{before}"
            );
        }
    }

    #[test]
    fn completion_replaces_only_the_end_of_any_text() {
        let names = names();
        for before in crate::script::tests::garbled_scripts(2000) {
            let (start, candidates) = names.complete(&before);
            assert!(candidates.iter().all(|name| name.starts_with(&before[start..])), "{before:?}");
            assert!(names.signature(&before).is_none_or(|signature| signature.ends_with(')')));
        }
    }

    #[test]
    fn the_hint_is_the_signature_of_the_innermost_call() {
        let names = names();
        assert_eq!(names.signature("scale(bytes.resize_(").as_deref(), Some("resize_(nbytes: int)"));
        assert_eq!(names.signature("scale(ones(2), ").as_deref(), Some("scale(t, by)"));
        assert_eq!(names.signature("scale(1, 2)"), None);
    }
}
