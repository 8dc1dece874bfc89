//! The commands that start with a colon.

use std::collections::{BTreeSet, HashSet};
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Instant;

use super::{ANSWER, Repl, Stop, show};
use crate::script::catalog::help;
use crate::script::diagnostic::nearest;
use crate::script::syntax::{as_statements, definitions, lex};
use crate::script::{Host, Report, Source};
use crate::shell::run;
use crate::shell::terminal::{self, FAINT, paint};
use crate::{Code, Device, Error, Heap};

type Action = fn(&mut Repl, &str) -> Result<(), Stop>;

pub(super) struct Command {
    pub name: &'static str,
    /// What follows the name. In brackets, it may be left out.
    pub argument: &'static str,
    doc: &'static str,
    action: Action,
}

pub(super) const COMMANDS: [Command; 8] = [
    Command {
        name: ":help",
        argument: "[NAME]",
        doc: "show a function or a group, or search for a word",
        action: show_help,
    },
    Command {
        name: ":vars",
        argument: "",
        doc: "list the variables, and which of them share a storage",
        action: show_variables,
    },
    Command { name: ":time", argument: "CODE", doc: "run the code, and show how long it took", action: time },
    Command { name: ":load", argument: "FILE", doc: "run a script in this session", action: load },
    Command {
        name: ":save",
        argument: "FILE",
        doc: "write the entries that ran without an error as a new script",
        action: |repl, file| save(repl, file, false),
    },
    Command {
        name: ":save!",
        argument: "FILE",
        doc: "the same, replacing the file",
        action: |repl, file| save(repl, file, true),
    },
    Command {
        name: ":reset",
        argument: "",
        doc: "forget all variables, functions and imports",
        action: reset,
    },
    Command {
        name: ":quit",
        argument: "",
        doc: "leave, as Ctrl-D does",
        action: |_, _| Err(Stop::Exit(ExitCode::SUCCESS)),
    },
];

/// Whether `text` is a command that ends with its line, whatever brackets or operators it holds.
pub(super) fn is_plain(text: &str) -> bool {
    let text = text.trim_start();
    text.starts_with(':') && !text.starts_with(":time")
}

/// The command that `text` starts with, and the lines after it.
pub(super) fn split(text: &str) -> Option<(&str, &str)> {
    let text = text.trim();
    match text {
        "help" => Some((":help", "")),
        "exit" | "quit" | "quit()" | ":q" | ":exit" => Some((":quit", "")),
        _ if is_plain(text) => Some(text.split_once('\n').unwrap_or((text, ""))),
        _ => text.starts_with(':').then_some((text, "")),
    }
}

pub(super) fn run(repl: &mut Repl, line: &str) -> Result<(), Stop> {
    let (name, argument) =
        line.split_once(char::is_whitespace).map_or((line, ""), |(name, rest)| (name, rest.trim()));
    let misuse = |message, hint| Err(Report::new("command", message, Some(hint)).into());
    let Some(command) = COMMANDS.iter().find(|command| command.name == name) else {
        let near = nearest(name, COMMANDS.iter().map(|command| command.name));
        let hint = near.map_or("`:help` lists the commands".into(), |near| format!("did you mean `{near}`?"));
        return misuse(format!("there is no command `{name}`"), hint);
    };
    if argument.is_empty() != command.argument.is_empty() && !command.argument.starts_with('[') {
        let usage = format!("{name} {}", command.argument);
        return misuse(format!("write `{}`", usage.trim_end()), format!("it will {}", command.doc));
    }
    (command.action)(repl, argument)
}

fn show_help(repl: &mut Repl, topic: &str) -> Result<(), Stop> {
    let line =
        |command: &Command| format!("{:14}{}", format!("{} {}", command.name, command.argument), command.doc);
    let own = repl.session.functions().into_iter().filter(|(name, _)| name == topic);
    let own: Vec<String> = own.map(|(name, params)| format!("fn {name}({})", params.join(", "))).collect();
    match COMMANDS.iter().find(|command| command.name == topic) {
        Some(command) => terminal::println(&line(command)),
        None if !own.is_empty() => terminal::println(&own.join("\n")),
        None if !topic.is_empty() => terminal::print(&help::about(topic)?),
        None => terminal::println(&format!(
            "{}\n\nFunctions have PyTorch's names, and keywords go in a trailing map: ones(2, 3).sum(#{{ dim: 1 }})\n\
             Tab completes, `{ANSWER}` is the last value shown, and a final `;` hides the value.\n\nGroups: {}",
            COMMANDS.iter().map(line).collect::<Vec<_>>().join("\n"),
            help::groups().join(" ")
        )),
    }
    Ok(())
}

fn show_variables(repl: &mut Repl, _: &str) -> Result<(), Stop> {
    terminal::print(&show::variables(&repl.session));
    Ok(())
}

/// Waits for the devices in use, without starting CUDA.
fn synchronize() -> crate::Result<()> {
    Heap::cuda_heaps().try_for_each(|heap| match heap.device() {
        Device::Cuda(index) => crate::cuda::synchronize(index),
        Device::Cpu => Ok(()),
    })
}

fn time(repl: &mut Repl, code: &str) -> Result<(), Stop> {
    let script = repl.compile(code)?;
    synchronize()?;
    let started = Instant::now();
    let value = repl.execute(&script)?;
    synchronize()?;
    let elapsed = started.elapsed();
    repl.finish_entry(&script, value);
    terminal::println(&paint(FAINT, format!("took {elapsed:.1?}")));
    Ok(())
}

/// A path as people type it: perhaps in quotes, perhaps under `~`.
fn path_of(argument: &str) -> PathBuf {
    let unquoted =
        ['"', '\''].into_iter().find_map(|quote| argument.strip_prefix(quote)?.strip_suffix(quote));
    let text = unquoted.unwrap_or(argument);
    text.strip_prefix("~/").zip(dirs::home_dir()).map_or(text.into(), |(rest, home)| home.join(rest))
}

fn load(repl: &mut Repl, file: &str) -> Result<(), Stop> {
    repl.load(Source::read(path_of(file))?)
}

fn save(repl: &mut Repl, file: &str, replaces: bool) -> Result<(), Stop> {
    // Backwards, so that a value is named only if a later entry needs it.
    let (mut lines, mut needs_answer) = (Vec::new(), false);
    let (mut defined, mut redefined) = (HashSet::new(), BTreeSet::new());
    for (code, sets_answer) in repl.transcript.iter().rev() {
        // A script can define a function only once.
        let mut kept = code.clone();
        for (name, parameters, bytes) in definitions(code).into_iter().rev() {
            if !defined.insert((name, parameters)) {
                redefined.insert(name);
                kept.replace_range(bytes, "");
            }
        }
        if !kept.trim().is_empty() {
            lines.push(as_statements(&kept, (needs_answer && *sets_answer).then_some(ANSWER)) + "\n");
        }
        needs_answer = (needs_answer && !sets_answer) || lex(code).any(|lexeme| &code[lexeme.span] == ANSWER);
    }
    let (path, script) = (path_of(file), lines.into_iter().rev().collect::<String>());
    let opened = if replaces { std::fs::File::create(&path) } else { std::fs::File::create_new(&path) };
    opened.and_then(|mut file| file.write_all(script.as_bytes())).map_err(|cause| {
        let error = Error::new(Code::File, format!("cannot write {}: {cause}", path.display()));
        if cause.kind() == std::io::ErrorKind::AlreadyExists {
            error.with_hint("`:save!` replaces it")
        } else {
            error
        }
    })?;
    let mut notes = vec![format!("saved to {}", path.display())];
    notes.extend(redefined.iter().map(|name| format!("it has only the last definition of `{name}`")));
    notes.extend(
        repl.has_failed.then(|| "it lacks the entries that failed, and any variables that they made".into()),
    );
    terminal::println(&paint(FAINT, notes.join("\n")));
    Ok(())
}

fn reset(repl: &mut Repl, _: &str) -> Result<(), Stop> {
    repl.session = run::new_session(Host::new().with_direct_calls(), &repl.args);
    repl.transcript.clear();
    Ok(())
}
