//! `tensh export`: runs a script, and prints it as a PyTorch program.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use clap::ValueHint;

use super::settings::Settings;
use super::{Status, USAGE, run, stop, terminal};
use crate::export::Export;
use crate::script::catalog::{Outcome, Tester};
use crate::script::{Ending, Host, Report, Source};
use crate::{Code, Error};

#[derive(clap::Args)]
pub(super) struct Options {
    /// The script to run; - reads it from standard input
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// What the script sees as `args`
    #[arg(value_name = "ARG")]
    args: Vec<String>,
    /// Export only the tests whose name contains this
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
}

/// Reports a test that fails, and goes on: its calls are worth exporting all the more.
struct Tests {
    filter: String,
    has_failed: AtomicBool,
}

impl Tester for Tests {
    fn begin(&self, name: &str) -> bool {
        name.contains(&self.filter)
    }

    fn end(&self, _: &str, outcome: Outcome) -> Option<Report> {
        match outcome {
            Outcome::Failed(report) if report.code() == Code::Interrupted.name() => return Some(report),
            Outcome::Failed(report) => {
                terminal::report(&report);
                self.has_failed.store(true, Relaxed);
            }
            Outcome::Passed | Outcome::Skipped(_) => {}
        }
        None
    }

    fn snapshot(&self, _: &str) -> Result<(), (String, String)> {
        Ok(())
    }
}

pub(super) fn run(options: &Options, settings: &Settings) -> Status {
    if settings.poison {
        let error = Error::new(Code::Argument, "`export` does not take `--poison`");
        terminal::report(&error.with_hint("the program says where never-written bytes are read").into());
        return Ok(USAGE.into());
    }
    let source = if options.file.as_os_str() == "-" {
        run::read_standard_input()
    } else {
        Source::read(&options.file)
    }?;
    let tests =
        Arc::new(Tests { filter: options.filter.clone().unwrap_or_default(), has_failed: false.into() });
    // No direct calls, since the program takes its names from the variables that Rhai reads.
    let host = Host::new();
    host.test_with(tests.clone());
    let mut session = run::new_session(host, &options.args);
    // Standard output is for the program.
    let print = |text: &str| terminal::eprint(&format!("{text}\n"));
    session.engine_mut().on_print(print).on_debug(move |text, _, _| print(text));
    let script = run::compile(&session, source)?;
    let export = Export::start(&mut session, &script)?;

    let limit = settings.timeout_or(Duration::ZERO);
    let backstop = limit.map(stop::exit_after);
    stop::catch_ctrl_c();
    let ending = run::execute(&mut session, &script, limit);
    drop(backstop);
    let program = export.finish()?;
    match &ending {
        Err(report) if report.code() == Code::Interrupted.name() => {
            terminal::report(report);
            return Ok(stop::INTERRUPTED.into());
        }
        _ => terminal::print(&program),
    }
    Ok(match ending? {
        _ if tests.has_failed.load(Relaxed) => ExitCode::FAILURE,
        Ending::Exit(value) => run::exit_code(&value),
        Ending::Value(_) | Ending::Skipped(_) => ExitCode::SUCCESS,
    })
}
