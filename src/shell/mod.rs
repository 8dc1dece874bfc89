//! The `tensh` command: its options, the script runner, the REPL and the test runner.
//!
//! Only this layer knows the terminal. A subcommand is a file with a clap `Options` and a `run` that returns a
//! [`Status`]; it writes with [`terminal::print`].

mod cli;
mod doctor;
mod export;
mod files;
mod memory;
mod repl;
mod run;
mod settings;
mod stop;
mod terminal;
mod test;

use std::process::ExitCode;

use cli::{Cli, Command};
pub use memory::Metered;

use crate::script::{self, Report};

/// How a command ended. An error is shown, and gives the exit code 1.
type Status = Result<ExitCode, Report>;

/// The exit code for bad usage.
const USAGE: u8 = 2;

/// Runs the command line of this process.
pub fn main() -> ExitCode {
    let cli = Cli::from_process();
    terminal::configure(cli.settings.color, cli.settings.error_format);
    let status = script::with_stack(memory::stack_size(), || dispatch(cli));
    let code = status.map_err(Report::from).flatten().unwrap_or_else(|report| {
        terminal::report(&report);
        ExitCode::FAILURE
    });
    terminal::flush();
    code
}

fn dispatch(Cli { settings, script, command }: Cli) -> Status {
    settings.apply()?;
    match command {
        None => run::run(&script, &settings),
        Some(Command::Test(options)) => test::run(&options, &settings),
        Some(Command::TestFile(options)) => test::worker::run(options, &settings),
        Some(Command::Export(options)) => export::run(&options, &settings),
        Some(Command::Inspect(options)) => files::inspect(&options, &settings),
        Some(Command::Diff(options)) => Ok(files::diff(&options, &settings)),
        Some(Command::Doctor) => Ok(doctor::run()),
        Some(Command::Reference { name, examples }) => cli::print_reference(name.as_deref(), examples),
        Some(Command::Completions { shell }) => cli::print_completions(shell),
    }
}
