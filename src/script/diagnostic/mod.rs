//! Turns any error, from the parser, from Rhai or from the core, into a [`Report`]: a code, a message, the
//! expressions involved in the sources that they are in, and a hint.

mod excerpt;
mod habits;
mod names;
mod parse;
mod report;
mod runtime;

use std::ops::Range;
use std::sync::Arc;

use rhai::EvalAltResult;

pub(crate) use habits::warnings;
pub(crate) use names::RHAI_FUNCTIONS;
pub(super) use parse::{of_parse_error, of_refusal};
pub(crate) use report::escape_controls;
pub use report::{Place, Report, Style};
pub(super) use runtime::problem_of;

use super::Host;
use super::source::{Location, Source, site_of};
use super::syntax::Text;
use crate::base::{Error, Label, Site};

/// How many of the calls that led to an error are shown.
const MAX_CALLERS: usize = 3;

/// An error whose places are still sites.
#[derive(Clone, Debug)]
pub(super) struct Problem {
    pub code: &'static str,
    pub message: String,
    pub hint: Option<String>,
    pub site: Site,
    /// What to say at `site`, unless a label is there too.
    pub caption: String,
    pub labels: Vec<Label>,
    /// Whether `site` is any point of the expression at fault, and not the call or operator that failed.
    pub is_operand: bool,
}

impl Problem {
    pub fn new(code: &'static str, message: impl Into<String>) -> Problem {
        let (site, caption, labels) = Default::default();
        Problem { code, message: message.into(), hint: None, site, caption, labels, is_operand: false }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Problem {
        Problem { hint: Some(hint.into()), ..self }
    }

    pub fn with_caption(self, caption: impl Into<String>) -> Problem {
        Problem { caption: caption.into(), ..self }
    }

    pub fn at(self, site: Site) -> Problem {
        Problem { site, ..self }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Problem {
        let (hint, labels) = (error.hint().map(String::from), error.labels().to_vec());
        Problem { hint, labels, ..Problem::new(error.code().name(), error.message()) }
    }
}

/// The candidate that `word` is most likely a misspelling of.
pub(crate) fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let lower = word.to_lowercase();
    let limit = (word.chars().count() / 3).clamp(1, 3);
    let near_in_length =
        candidates.into_iter().filter(|name| *name != word && name.len().abs_diff(word.len()) <= limit);
    let scored = near_in_length.map(|name| (strsim::damerau_levenshtein(&lower, &name.to_lowercase()), name));
    let close = scored.filter(|&(distance, _)| distance <= limit && distance < word.len());
    close.min_by_key(|&(distance, name)| (distance, name.len().abs_diff(word.len()))).map(|(_, name)| name)
}

fn text_of(source: &Source) -> Text<'_> {
    Text::new(source.text(), source.lexemes())
}

pub(super) fn locate(source: Arc<Source>, site: Site) -> Location {
    let text = text_of(&source);
    let span = text.span(text.expression(text.index_at(source.offset(site))));
    Location { source, span }
}

/// An error without the layers that calls and imports have put around it.
pub(super) struct Unwound<'a> {
    pub error: &'a EvalAltResult,
    /// The innermost place that is known.
    pub site: Site,
    /// Rhai's name for the source that the error is in.
    source: Option<&'a str>,
    /// The calls and imports, outermost first.
    callers: Vec<Label>,
}

/// `source` is Rhai's name for the source in which the outermost layer is.
pub(super) fn unwind<'a>(mut error: &'a EvalAltResult, mut source: Option<&'a str>) -> Unwound<'a> {
    let (mut callers, mut nearest) = (Vec::new(), Site::UNKNOWN);
    loop {
        let site = site_of(source, error.position());
        nearest = if site.is_known() { site } else { nearest };
        match error {
            EvalAltResult::ErrorInFunctionCall(name, _, inner, _) => {
                // Rhai wraps the error of a closure that `map` and its kin call twice.
                let is_script_function = matches!(**inner, EvalAltResult::ErrorInModule(..));
                if is_script_function && rhai::is_valid_identifier(name) {
                    callers.push(Label { site, text: format!("in this call to `{name}`") });
                }
                // Positions in the text given to `eval` mean nothing in the script.
                if name == "eval" {
                    return Unwound { error: inner.unwrap_inner(), site, source, callers };
                }
                error = inner;
            }
            EvalAltResult::ErrorInModule(name, inner, _) => {
                callers.extend(site.is_known().then(|| Label { site, text: "imported here".into() }));
                (error, source) = (inner, Some(name.as_str()));
            }
            _ => return Unwound { error, site: nearest, source, callers },
        }
    }
}

/// The diagnostic for a run-time error. `outermost` also stands in for any text that the host did not compile.
pub(super) fn report(host: &Host, error: &EvalAltResult, outermost: Option<&Arc<Source>>) -> Report {
    let name = outermost.map(|source| source.rhai_name());
    let unwound = unwind(error, name.as_deref());
    if let EvalAltResult::ErrorSystem(_, inner) = unwound.error
        && let Some(report) = inner.downcast_ref::<Report>()
    {
        return report.clone();
    }
    let source_of =
        |site: Site| host.sources().of_site(site).or(outermost.filter(|_| site.is_known()).cloned());
    let mut problem = problem_of(host, &unwound, host.sources().named(unwound.source).as_deref());
    if !problem.site.is_known() {
        problem.site = unwound.site;
    }

    let (own, mut labels): (Vec<Label>, Vec<Label>) =
        problem.labels.into_iter().partition(|label| label.site == problem.site);
    let mut own: Vec<String> = own.into_iter().map(|label| label.text).collect();
    own.dedup();
    let caption = if own.is_empty() { problem.caption } else { own.join("; ") };
    for caller in unwound.callers.into_iter().rev().take(MAX_CALLERS) {
        if caller.site != problem.site && labels.iter().all(|label| label.site != caller.site) {
            labels.push(caller);
        }
    }

    let mut report = Report::new(problem.code, problem.message, problem.hint);
    let primary = source_of(problem.site).map(|source| match problem.is_operand {
        true => locate_operand(source, problem.site),
        false => locate(source, problem.site),
    });
    let others = labels
        .into_iter()
        .filter_map(|label| Some((label.site, locate(source_of(label.site)?, label.site), label.text)));
    let places: Vec<_> =
        primary.map(|location| (problem.site, location, caption)).into_iter().chain(others).collect();
    for (site, location, label) in &places {
        let others = places
            .iter()
            .filter(|(other, inner, _)| other != site && Arc::ptr_eq(&inner.source, &location.source));
        report.add_place(narrowed(location, *site, others.map(|(_, inner, _)| &inner.span)), label.clone());
    }
    report
}

/// The expression, its last step, or only that step's name: the first whose underline leaves room for the others.
fn narrowed<'a>(
    location: &Location,
    site: Site,
    others: impl Iterator<Item = &'a Range<usize>> + Clone,
) -> Location {
    let leaves_room =
        |span: &Range<usize>| !others.clone().any(|inner| span.start <= inner.start && inner.end <= span.end);
    if leaves_room(&location.span) {
        return location.clone();
    }
    let text = text_of(&location.source);
    let step = text.step(text.index_at(location.source.offset(site)));
    let span = Some(text.span(step.clone()))
        .filter(leaves_room)
        .unwrap_or_else(|| text.span(step.start..step.start + 1));
    Location { source: location.source.clone(), span }
}

fn locate_operand(source: Arc<Source>, site: Site) -> Location {
    let text = text_of(&source);
    let run = text.expression(text.index_at(source.offset(site)));
    let span = text.span(run.start..run.end.max(text.operand_end(run.start)));
    Location { source, span }
}
