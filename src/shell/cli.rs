//! The grammar of the command line.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::settings::Settings;
use super::{Status, files, run, terminal, test};
use crate::script::catalog::help;

const EXAMPLES: &str = "\
Examples:
  tensh                              start the REPL
  tensh train.rhai 100               run a script, which sees [\"100\"] as `args`
  tensh -e 'arange(6).view(2, 3).T'  print a value
  tensh test tests/ --device cuda    run regression scripts on a GPU

Exit codes: 0 for success, 1 for a script error or failed test, 2 for bad usage.";

#[derive(Parser)]
#[command(name = "tensh", version, about, after_help = EXAMPLES)]
#[command(override_usage = "tensh [OPTIONS] [FILE [ARG]...]\n       tensh [OPTIONS] <COMMAND>")]
pub(super) struct Cli {
    #[command(flatten)]
    pub script: run::Options,
    #[command(flatten)]
    pub settings: Settings,
    #[command(subcommand)]
    pub command: Option<Command>,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run the tests in script files
    Test(test::Options),
    /// Run one file on behalf of `tensh test`
    #[command(hide = true)]
    TestFile(test::worker::Options),
    /// Run a script, and print its tensor calls as a PyTorch program that asserts what tensh saw
    Export(super::export::Options),
    /// List a file's tensors, what they share, and what is stored twice or for nothing
    Inspect(files::InspectOptions),
    /// Show every difference between two files of tensors
    Diff(files::DiffOptions),
    /// Say which CUDA driver, devices and libraries were found, and how to get what is missing
    Doctor,
    /// Show a function's signatures and an example, or print the whole reference as Markdown
    Reference {
        /// A function, a group, or a word to search for
        name: Option<String>,
        /// Print every example as a script for `tensh test`
        #[arg(long, conflicts_with = "name")]
        examples: bool,
    },
    /// Print a completion script for your shell
    Completions { shell: clap_complete::Shell },
}

/// The command line without subcommands, so that a script's argument can be a word such as `test`.
#[derive(Parser)]
struct ScriptLine {
    #[command(flatten)]
    script: run::Options,
    #[command(flatten)]
    settings: Settings,
}

impl Cli {
    /// Exits on bad usage, and after `--help` or `--version`.
    pub fn from_process() -> Cli {
        let is_command = |word: &PathBuf| {
            word.to_str().is_some_and(|word| word == "help" || Command::has_subcommand(word))
        };
        match ScriptLine::try_parse() {
            Ok(ScriptLine { script, settings })
                if script.eval.is_some() || !script.file.as_ref().is_some_and(is_command) =>
            {
                Cli { script, settings, command: None }
            }
            _ => Cli::parse(),
        }
    }

    /// The subcommands that `--help` lists.
    pub fn command_names() -> Vec<String> {
        let command = Cli::command();
        command
            .get_subcommands()
            .filter(|command| !command.is_hide_set())
            .map(|command| command.get_name().into())
            .collect()
    }
}

pub(super) fn print_reference(name: Option<&str>, examples: bool) -> Status {
    terminal::print(&match name {
        Some(name) => help::about(name)?,
        None if examples => help::examples(),
        None => help::reference(),
    });
    Ok(ExitCode::SUCCESS)
}

pub(super) fn print_completions(shell: clap_complete::Shell) -> Status {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "tensh", &mut script);
    terminal::print(&String::from_utf8_lossy(&script));
    Ok(ExitCode::SUCCESS)
}
