//! A finished diagnostic, and its two renderings: miette's picture and one line of JSON.

use std::borrow::Cow;
use std::fmt;
use std::sync::{Arc, OnceLock};

use miette::{
    Diagnostic, GraphicalReportHandler, GraphicalTheme, LabeledSpan, NamedSource, Severity, SourceCode,
};
use serde_json::json;

use super::excerpt::excerpt;
use crate::base::Error;
use crate::script::Location;

/// An error or warning with its places in the user's scripts. It is a [`miette::Diagnostic`].
#[derive(Clone, Debug)]
pub struct Report(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: &'static str,
    is_warning: bool,
    message: String,
    hint: Option<String>,
    places: Vec<Place>,
    /// One for each source. miette draws one source for a diagnostic, so the others become related ones.
    pages: OnceLock<Vec<Page>>,
}

/// An expression that has a part in a [`Report`].
#[derive(Clone, Debug)]
pub struct Place {
    /// Where it is.
    pub location: Location,
    /// What happened there. It may be empty.
    pub label: String,
}

/// How a [`Report`] is drawn.
#[derive(Clone, Copy, Debug)]
pub struct Style {
    /// Whether to use ANSI colours.
    pub color: bool,
    /// The column at which messages wrap.
    pub width: usize,
}

impl Default for Style {
    fn default() -> Style {
        Style { color: false, width: 110 }
    }
}

/// Spells out the control characters with which text could drive a terminal.
pub(crate) fn escape_controls(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| crate::base::text::is_unsafe(c) && c != '\n' && c != '\t';
    if !text.contains(is_unsafe) {
        return text.into();
    }
    text.chars().map(|c| if is_unsafe(c) { c.escape_default().to_string() } else { c.into() }).collect()
}

impl Report {
    pub(crate) fn new(code: &'static str, message: String, hint: Option<String>) -> Report {
        let (places, pages) = Default::default();
        Report(Box::new(Details { code, is_warning: false, message, hint, places, pages }))
    }

    pub(crate) fn of_panic() -> Report {
        let hint = "the panic's message above says where; please report it";
        Report::new("internal", "tensh has a bug".into(), Some(hint.into()))
    }

    pub(crate) fn with_places_of(mut self, other: &Report) -> Report {
        self.0.places = other.0.places.clone();
        self
    }

    pub(super) fn into_warning(mut self) -> Report {
        self.0.is_warning = true;
        self
    }

    /// The first place is where the error was raised. Labels of one expression are joined.
    pub(super) fn add_place(&mut self, location: Location, label: String) {
        let same = |place: &&mut Place| {
            Arc::ptr_eq(&place.location.source, &location.source) && place.location.span == location.span
        };
        match self.0.places.iter_mut().find(same) {
            Some(place) if place.label.is_empty() => place.label = label,
            Some(place) => place.label = format!("{}; {label}", place.label),
            None => self.0.places.push(Place { location, label }),
        }
    }

    /// A [`Code::name`](crate::Code::name) for tensor errors, and otherwise a word such as `syntax` or `assertion`.
    pub fn code(&self) -> &'static str {
        self.0.code
    }

    /// What is wrong.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The expression that failed, and then the others that have a part in it.
    pub fn places(&self) -> &[Place] {
        &self.0.places
    }

    /// The picture for people, ending in a newline.
    pub fn render(&self, style: Style) -> String {
        let theme = if style.color { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let handler = GraphicalReportHandler::new_themed(theme)
            .with_width(style.width)
            .with_break_words(false)
            .with_links(false);
        let draw = |part: Part| {
            let mut picture = String::new();
            _ = handler.render_report(&mut picture, &part);
            picture
        };
        // miette would nest the other sources below the hint. They read better in a row, with the hint last.
        let last = self.pages().len().saturating_sub(1);
        let mut picture = draw(Part { report: self, page: 0, has_hint: last == 0 });
        for page in 1..=last {
            let part = draw(Part { report: self, page, has_hint: page == last });
            picture.extend(part.split_inclusive('\n').skip_while(|line| !line.contains('╭')));
        }
        format!("{}: {}\n", if self.0.is_warning { "warning" } else { "error" }, picture.trim())
    }

    /// One line of JSON, for editors and CI. Lines and columns count characters from 1, and ends are exclusive.
    pub fn to_json(&self) -> String {
        let label = |(index, Place { location, label }): (usize, &Place)| {
            let (line, column) = location.source.line_and_column(location.span.start);
            let (end_line, end_column) = location.source.line_and_column(location.span.end);
            json!({
                "label": label, "primary": index == 0, "file": location.source.name(), "text": location.text(),
                "line": line, "column": column, "end_line": end_line, "end_column": end_column,
            })
        };
        let severity = if self.0.is_warning { "warning" } else { "error" };
        let labels: Vec<_> = self.places().iter().enumerate().map(label).collect();
        json!({ "severity": severity, "code": self.code(), "message": self.message(), "help": self.hint(), "labels": labels })
            .to_string()
    }

    fn pages(&self) -> &[Page] {
        self.0.pages.get_or_init(|| {
            let mut groups: Vec<Vec<&Place>> = Vec::new();
            for place in self.places() {
                match groups
                    .iter_mut()
                    .find(|group| Arc::ptr_eq(&group[0].location.source, &place.location.source))
                {
                    Some(group) => group.push(place),
                    None => groups.push(vec![place]),
                }
            }
            groups.iter().map(|places| Page::new(places)).collect()
        })
    }
}

impl From<Error> for Report {
    fn from(error: Error) -> Report {
        Report::new(error.code().name(), error.message().into(), error.hint().map(String::from))
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&escape_controls(self.message()))
    }
}

impl std::error::Error for Report {}

impl Diagnostic for Report {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.0.code))
    }

    fn severity(&self) -> Option<Severity> {
        self.0.is_warning.then_some(Severity::Warning)
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.hint().map(|hint| Box::new(escape_controls(hint)) as _)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.pages().first()?.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.pages().first()?.labels()
    }

    fn related(&self) -> Option<Box<dyn Iterator<Item = &dyn Diagnostic> + '_>> {
        let others = self.pages().get(1..).filter(|others| !others.is_empty())?;
        Some(Box::new(others.iter().map(|page| page as _)))
    }
}

/// The places that are in one source.
#[derive(Clone, Debug)]
struct Page {
    source: NamedSource<String>,
    labels: Vec<LabeledSpan>,
}

impl Page {
    fn new(places: &[&Place]) -> Page {
        let source = &places[0].location.source;
        let (text, spans) = excerpt(source, places.iter().map(|place| place.location.span.clone()).collect());
        let label = |(index, (place, span)): (usize, (&&Place, std::ops::Range<usize>))| {
            let text = Some(escape_controls(&place.label).into_owned()).filter(|label| !label.is_empty());
            if index == 0 {
                LabeledSpan::new_primary_with_span(text, span)
            } else {
                LabeledSpan::new_with_span(text, span)
            }
        };
        let labels = places.iter().zip(spans).enumerate().map(label).collect();
        Page { source: NamedSource::new(escape_controls(source.name()), text), labels }
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "in {}", self.source.name())
    }
}

impl std::error::Error for Page {}

impl Diagnostic for Page {
    fn severity(&self) -> Option<Severity> {
        Some(Severity::Advice)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        Some(&self.source)
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        Some(Box::new(self.labels.iter().cloned()))
    }
}

/// One page of a report, as miette draws it. Only the first has the message.
#[derive(Debug)]
struct Part<'a> {
    report: &'a Report,
    page: usize,
    has_hint: bool,
}

impl fmt::Display for Part<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.page == 0 { self.report.fmt(f) } else { Ok(()) }
    }
}

impl std::error::Error for Part<'_> {}

impl Diagnostic for Part<'_> {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Diagnostic::code(self.report)
    }

    fn severity(&self) -> Option<Severity> {
        self.report.severity()
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.report.help().filter(|_| self.has_hint)
    }

    fn source_code(&self) -> Option<&dyn SourceCode> {
        self.report.pages().get(self.page)?.source_code()
    }

    fn labels(&self) -> Option<Box<dyn Iterator<Item = LabeledSpan> + '_>> {
        self.report.pages().get(self.page)?.labels()
    }
}
