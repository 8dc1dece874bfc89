//! Running one script: from a file, from `-e`, or from standard input.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::ValueHint;
use rhai::Dynamic;

use super::cli::Cli;
use super::settings::Settings;
use super::{Status, USAGE, repl, stop, terminal};
use crate::script::diagnostic::{self, nearest};
use crate::script::syntax::ends_statement;
use crate::script::{Ending, Host, Report, Script, Session, Source};
use crate::{Code, Error, Result};

#[derive(clap::Args)]
#[group(id = "script")]
pub(super) struct Options {
    /// The script to run; - reads it from standard input. Without one, the REPL starts
    #[arg(value_hint = ValueHint::FilePath)]
    pub file: Option<PathBuf>,
    /// What the script sees as `args`
    #[arg(value_name = "ARG", trailing_var_arg = true, allow_hyphen_values = true)]
    args: Vec<String>,
    /// Run this code, and print its value unless it ends in `;`
    #[arg(short, long, value_name = "CODE", allow_hyphen_values = true)]
    pub eval: Option<String>,
    /// Start the REPL after the script, with its variables and functions
    #[arg(short, long)]
    interactive: bool,
}

/// A session whose scripts may use files, print to the terminal, and see `args`.
pub(super) fn new_session(host: Host, args: &[String]) -> Session {
    let mut session = Session::new(&host.with_file_access().with_color(terminal::has_color()));
    session.engine_mut().on_print(terminal::println).on_debug(|text, _, _| terminal::println(text));
    session.set("args", args.to_vec().into());
    session
}

/// Compiles a script and shows its warnings.
pub(super) fn compile(session: &Session, source: Source) -> Result<Script, Report> {
    let script = session.compile(source)?;
    diagnostic::warnings(&script.source).iter().for_each(terminal::report);
    Ok(script)
}

/// Runs a script until it ends or is stopped.
pub(super) fn execute(
    session: &mut Session,
    script: &Script,
    limit: Option<Duration>,
) -> Result<Ending, Report> {
    stop::restart(limit);
    let ending = session.run(script).map_err(stop::with_cause);
    stop::restart(None);
    ending
}

/// The code for `exit(value)`. One that the system would cut to 8 bits must not become a success.
pub(super) fn exit_code(value: &Dynamic) -> ExitCode {
    match value.as_int() {
        Ok(code) => u8::try_from(code).map_or(ExitCode::FAILURE, ExitCode::from),
        Err(_) if value.is_unit() => ExitCode::SUCCESS,
        Err(_) => {
            terminal::eprint(&format!("{value}\n"));
            ExitCode::FAILURE
        }
    }
}

pub(super) fn run(options: &Options, settings: &Settings) -> Status {
    let first_arg =
        options.file.iter().filter(|_| options.eval.is_some()).map(|word| word.display().to_string());
    let args: Vec<String> = first_arg.chain(options.args.iter().cloned()).collect();
    let limit = settings.timeout_or(Duration::ZERO);
    let source = match (&options.eval, options.file.as_deref()) {
        (Some(code), _) => Source::new("<-e>", code),
        (None, None) => return repl::run(None, args, limit),
        (None, Some(path)) if path == "-" => read_standard_input()?,
        (None, Some(path)) => match Source::read(path) {
            Err(error) if !path.exists() => return Ok(not_found(path, error)),
            read => read?,
        },
    };
    if options.interactive {
        return repl::run(Some(source), args, limit);
    }

    let _backstop = limit.map(stop::exit_after);
    // The system takes memory back faster than dropping each value would.
    let session = Box::leak(Box::new(new_session(Host::new().with_direct_calls(), &args)));
    let script = Box::leak(Box::new(compile(session, source)?));
    stop::catch_ctrl_c();
    match execute(session, script, limit) {
        Ok(Ending::Exit(value)) => return Ok(exit_code(&value)),
        Ok(Ending::Skipped(reason)) => terminal::eprint(&format!("skipped: {reason}\n")),
        Ok(Ending::Value(value)) if value.is_unit() || options.eval.as_deref().is_none_or(ends_statement) => {
        }
        Ok(Ending::Value(value)) if value.is_string() => terminal::println(&value.to_string()),
        Ok(Ending::Value(value)) => terminal::println(&session.display(&value)),
        Err(report) if report.code() == Code::Interrupted.name() => {
            terminal::report(&report);
            return Ok(stop::INTERRUPTED.into());
        }
        Err(report) => return Err(report),
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn read_standard_input() -> Result<Source> {
    let mut bytes = Vec::new();
    let read = std::io::stdin().read_to_end(&mut bytes);
    read.map_err(|error| Error::new(Code::File, format!("cannot read standard input: {error}")))?;
    Source::decode("<stdin>", &bytes)
}

fn not_found(path: &Path, error: Error) -> ExitCode {
    let (word, commands) = (path.to_string_lossy(), Cli::command_names());
    let hint = match nearest(&word, commands.iter().map(String::as_str)) {
        Some(command) => format!("did you mean `tensh {command}`?"),
        None if word.contains('(') => "to run code, put `-e` before it".into(),
        None => "`tensh --help` shows the commands".into(),
    };
    terminal::report(&error.with_hint(hint).into());
    USAGE.into()
}
