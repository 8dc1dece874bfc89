//! The REPL: reading entries from a terminal or a pipe, running them, and showing their values.

mod commands;
mod complete;
mod editor;
mod show;

use std::io::{BufRead, IsTerminal};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitCode;
use std::time::Duration;

use rhai::Dynamic;

use super::{Status, run, stop, terminal};
use crate::script::syntax::{Entry, ends_statement, lex};
use crate::script::{Ending, Host, Report, Script, Session, Source};
use crate::{Code, Error};

/// The variable that holds the last value shown.
const ANSWER: &str = "ans";

/// Why an entry did not run to its end.
enum Stop {
    Error(Report),
    Exit(ExitCode),
}

impl<E: Into<Report>> From<E> for Stop {
    fn from(error: E) -> Stop {
        Stop::Error(error.into())
    }
}

struct Repl {
    session: Session,
    args: Vec<String>,
    limit: Option<Duration>,
    /// The number of the latest entry.
    count: usize,
    /// The code that has run, for `:save`, and whether each piece set `ans`.
    transcript: Vec<(String, bool)>,
    has_failed: bool,
}

/// `first` runs before the first prompt. On a pipe, the exit code says whether any entry failed.
pub(super) fn run(first: Option<Source>, args: Vec<String>, limit: Option<Duration>) -> Status {
    let session = run::new_session(Host::new().with_direct_calls(), &args);
    let repl = Box::leak(Box::new(Repl {
        session,
        args,
        limit,
        count: 0,
        transcript: Vec::new(),
        has_failed: false,
    }));
    let is_terminal = std::io::stdin().is_terminal();
    if is_terminal {
        stop::catch_ctrl_c();
        terminal::println(&format!(
            "tensh {}. Type :help for help, and Ctrl-D to leave.",
            env!("CARGO_PKG_VERSION")
        ));
    }
    if crate::cuda::is_emulated() {
        terminal::eprint("CUDA is emulated: nothing runs on a GPU.\n");
    }
    if let Some(ControlFlow::Break(code)) = first.map(|source| repl.attempt(|repl| repl.load(source))) {
        return Ok(code);
    }
    if is_terminal { editor::read_entries(repl) } else { read_pipe(repl) }
}

fn read_pipe(repl: &mut Repl) -> Status {
    let mut entry = Entry::default();
    for (number, line) in (1..).zip(std::io::stdin().lock().lines()) {
        let line = line.map_err(|error| {
            Error::new(Code::File, format!("cannot read line {number} of standard input: {error}"))
        })?;
        let line = line.trim_start_matches('\u{feff}');
        let complete =
            if entry.is_empty() && commands::is_plain(line) { Some(line.into()) } else { entry.push(line) };
        if let Some(ControlFlow::Break(code)) = complete.map(|text| repl.submit(&text)) {
            return Ok(code);
        }
    }
    Ok(repl.submit(&entry.take()).break_value().unwrap_or(if repl.has_failed {
        ExitCode::FAILURE
    } else {
        ExitCode::SUCCESS
    }))
}

impl Repl {
    /// Runs what was typed or pasted, and shows its value or its error.
    fn submit(&mut self, text: &str) -> ControlFlow<ExitCode> {
        self.attempt(|repl| repl.enter(text))
    }

    /// Even a bug in tensh must not cost the session.
    fn attempt(&mut self, action: impl FnOnce(&mut Repl) -> Result<(), Stop>) -> ControlFlow<ExitCode> {
        let bug = |_| Err(Report::of_panic().into());
        match catch_unwind(AssertUnwindSafe(|| action(self))).unwrap_or_else(bug) {
            Ok(()) => {}
            Err(Stop::Exit(code)) => return ControlFlow::Break(code),
            Err(Stop::Error(report)) => {
                self.has_failed = true;
                terminal::report(&report);
            }
        }
        ControlFlow::Continue(())
    }

    fn enter(&mut self, text: &str) -> Result<(), Stop> {
        if text.trim().is_empty() {
            return Ok(());
        }
        if let Some((command, rest)) = commands::split(text) {
            commands::run(self, command)?;
            return self.enter(rest);
        }
        match self.compile(text) {
            Ok(script) => self.run_entry(&script),
            Err(report) => {
                self.lines_of_paste(text).ok_or(report)?.iter().try_for_each(|entry| self.enter(entry))
            }
        }
    }

    /// The entries of a pasted block that is no script, if each of them could have been typed.
    fn lines_of_paste(&self, text: &str) -> Option<Vec<String>> {
        let mut entry = Entry::default();
        let entries: Vec<String> = text.lines().filter_map(|line| entry.push(line)).collect();
        let is_valid = |text: &String| {
            commands::split(text).is_some() || self.session.compile(Source::new("<paste>", text)).is_ok()
        };
        (entry.is_empty() && entries.len() > 1 && entries.iter().all(is_valid)).then_some(entries)
    }

    fn compile(&mut self, text: &str) -> Result<Script, Report> {
        self.count += 1;
        run::compile(&self.session, Source::new(format!("<repl:{}>", self.count), text))
    }

    fn execute(&mut self, script: &Script) -> Result<Dynamic, Stop> {
        match run::execute(&mut self.session, script, self.limit)? {
            Ending::Value(value) => Ok(value),
            Ending::Exit(value) => Err(Stop::Exit(run::exit_code(&value))),
            Ending::Skipped(reason) => {
                terminal::eprint(&format!("skipped: {reason}\n"));
                Ok(Dynamic::UNIT)
            }
        }
    }

    fn run_entry(&mut self, script: &Script) -> Result<(), Stop> {
        let value = self.execute(script)?;
        self.finish_entry(script, value);
        Ok(())
    }

    fn finish_entry(&mut self, script: &Script, value: Dynamic) {
        let text = script.source.text();
        let is_shown = !value.is_unit() && !ends_statement(text);
        self.transcript.push((text.into(), is_shown));
        if is_shown {
            terminal::println(&show::value(&self.session, &value));
            self.session.set(ANSWER, value.flatten());
        }
    }

    fn load(&mut self, source: Source) -> Result<(), Stop> {
        let script = run::compile(&self.session, source)?;
        drop(self.execute(&script)?);
        let text = script.source.text();
        let shebang =
            lex(text).next().filter(|_| text.starts_with("#!")).map_or(0, |comment| comment.span.end);
        self.transcript.push((text[shebang..].trim().into(), false));
        Ok(())
    }
}
