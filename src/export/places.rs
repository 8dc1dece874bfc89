//! What the script's text says about a call: its line, and the name that its result is given.

use std::collections::HashMap;
use std::sync::Arc;

use super::text;
use crate::base::Site;
use crate::script::syntax::{LexemeKind, Text};
use crate::script::{Host, Source};

const SHOWN_CHARACTERS: usize = 90;

/// After this many rounds, a loop's tensors are checked only in those whose number is a power of two.
const CHECKED_ROUNDS: u32 = 32;

#[derive(Clone, Default)]
pub(super) struct Place {
    /// A comment with the line's number and text.
    pub line: Option<String>,
    pub name: Option<String>,
    /// Whether this is one of a loop's later rounds, in which no tensor is checked.
    pub is_routine: bool,
}

#[derive(Default)]
pub(super) struct Places {
    known: HashMap<Site, Place>,
    /// How often each site has been reached in this test.
    pub visits: HashMap<Site, u32>,
    /// For each source by its address, the names by the byte at which their values' outermost call is.
    names: HashMap<usize, HashMap<usize, String>>,
    /// The name of the script. Lines of any other are shown with theirs.
    pub script: String,
}

impl Places {
    pub fn of(&mut self, host: &Host, site: Site) -> Place {
        let Some(source) = host.sources().of_site(site) else { return Place::default() };
        let find = || {
            let offset = source.offset(site);
            let number = source.line_and_column(offset).0;
            let file =
                if source.name() == self.script { String::new() } else { format!("{}:", source.name()) };
            let line = format!("{file}{number}: {}", source.text()[source.line_span(number)].trim());
            let names = self.names.entry(Arc::as_ptr(&source) as usize).or_insert_with(|| names_in(&source));
            Place {
                line: Some(text::comment(&line, SHOWN_CHARACTERS)),
                name: names.get(&offset).cloned(),
                is_routine: false,
            }
        };
        let round = *self.visits.entry(site).and_modify(|count| *count += 1).or_insert(1);
        let is_routine = round > CHECKED_ROUNDS && !round.is_power_of_two();
        Place { is_routine, ..self.known.entry(site).or_insert_with(find).clone() }
    }
}

/// Finds each `name = value` and each `name: value` of a map.
fn names_in(source: &Source) -> HashMap<usize, String> {
    let (text, mut names) = (Text::new(source.text(), source.lexemes()), HashMap::new());
    for name in 0..text.len() {
        let is_binding = matches!(text.word(name + 1), "=" | ":") && text.word_before(name) != ".";
        if text.kind(name) != Some(LexemeKind::Name) || !is_binding {
            continue;
        }
        let (start, mut end, mut outermost) = (name + 2, name + 2, Vec::new());
        while !matches!(text.word(end), ";" | "," | "}" | ")" | "]" | "") {
            outermost.push(end);
            end = 1 + if text.kind(end) == Some(LexemeKind::Open) { text.closing(end) } else { end };
        }
        for at in outermost.into_iter().filter(|&at| text.expression(at) == (start..end)) {
            names.insert(text.span(at..at + 1).start, text.word(name).into());
        }
    }
    names
}
