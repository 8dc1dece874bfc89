//! Standard output and standard error: colour, width, and what happens when nobody reads them.

use std::fmt::Display;
use std::io::{self, ErrorKind, Write};
use std::sync::OnceLock;

use anstream::AutoStream;
use anstyle::AnsiColor;
use clap::ColorChoice;

use crate::script::{Report, Style};

pub(super) const GOOD: anstyle::Style = AnsiColor::Green.on_default();
pub(super) const BAD: anstyle::Style = AnsiColor::Red.on_default().bold();
pub(super) const NOTICE: anstyle::Style = AnsiColor::Yellow.on_default();
pub(super) const FAINT: anstyle::Style = anstyle::Style::new().dimmed();

/// What a shell reports for a process that a closed pipe has ended.
const CLOSED_PIPE: i32 = 141;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub(super) enum ErrorFormat {
    Human,
    Json,
}

struct Choices {
    colors_output: bool,
    colors_errors: bool,
    error_format: ErrorFormat,
}

static CHOICES: OnceLock<Choices> = OnceLock::new();

pub(super) fn configure(color: ColorChoice, error_format: ErrorFormat) {
    let decide = |detected: anstream::ColorChoice| match color {
        ColorChoice::Auto => detected != anstream::ColorChoice::Never,
        given => given == ColorChoice::Always,
    };
    CHOICES.get_or_init(|| Choices {
        colors_output: decide(AutoStream::choice(&io::stdout())),
        colors_errors: decide(AutoStream::choice(&io::stderr())),
        error_format,
    });
}

/// Whether standard output gets colour.
pub(super) fn has_color() -> bool {
    CHOICES.get().is_some_and(|choices| choices.colors_output)
}

pub(super) fn wants_json() -> bool {
    CHOICES.get().is_some_and(|choices| choices.error_format == ErrorFormat::Json)
}

/// `text` for standard output, in `style` if that gets colour.
pub(super) fn paint(style: anstyle::Style, text: impl Display) -> String {
    if has_color() { format!("{style}{text}{style:#}") } else { text.to_string() }
}

/// The columns that a diagnostic may fill.
pub(super) fn width() -> usize {
    let columns = terminal_size::terminal_size_of(io::stderr());
    columns.map_or(Style::default().width, |(width, _)| usize::from(width.0).max(40))
}

/// Writes to standard output. Ends the process if that fails, and quietly if the reader has gone.
pub(super) fn print(text: &str) {
    check(io::stdout().write_all(text.as_bytes()));
}

pub(super) fn println(text: &str) {
    check(writeln!(io::stdout(), "{text}"));
}

pub(super) fn flush() {
    check(io::stdout().flush());
}

fn check(written: io::Result<()>) {
    match written {
        Ok(()) => {}
        Err(error) if error.kind() == ErrorKind::BrokenPipe => std::process::exit(CLOSED_PIPE),
        Err(error) => {
            report(&crate::Error::new(crate::Code::File, format!("cannot write the output: {error}")).into());
            std::process::exit(1);
        }
    }
}

/// Writes to standard error. There is nowhere to say that this failed.
pub(super) fn eprint(text: &str) {
    _ = io::stderr().write_all(text.as_bytes());
}

/// Shows an error or a warning.
pub(super) fn report(report: &Report) {
    let color = CHOICES.get().is_some_and(|choices| choices.colors_errors);
    eprint(&if wants_json() {
        report.to_json() + "\n"
    } else {
        report.render(Style { color, width: width() })
    });
}
