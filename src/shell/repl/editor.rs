//! Line editing on a terminal: history, highlighting, and the hooks for completion.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::process::ExitCode;

use anstyle::AnsiColor;
use rustyline::completion::{Completer, FilenameCompleter, Pair};
use rustyline::error::ReadlineError;
use rustyline::highlight::{CmdKind, Highlighter};
use rustyline::hint::{Hint, Hinter};
use rustyline::history::FileHistory;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use rustyline::{ColorMode, CompletionType, Config, Context, Editor};

use super::complete::Names;
use super::{Repl, commands};
use crate::script::engine::constant_names;
use crate::script::syntax::{Entry, LexemeKind, lex};
use crate::shell::Status;
use crate::shell::terminal::{self, FAINT, paint};
use crate::{Code, Error};

const PROMPT: &str = ">>> ";
const MAX_HISTORY: usize = 10_000;

pub(super) fn read_entries(repl: &mut Repl) -> Status {
    let broken = |error: ReadlineError| Error::new(Code::File, format!("cannot use the terminal: {error}"));
    let config = Config::builder()
        .completion_type(CompletionType::List)
        .color_mode(if terminal::has_color() { ColorMode::Forced } else { ColorMode::Disabled })
        .max_history_size(MAX_HISTORY)
        .map_err(broken)?;
    let mut editor = Editor::<Assistant, FileHistory>::with_config(config.build()).map_err(broken)?;
    let mut history = history_file();
    if let Some(path) = &history {
        // There is none on the first run.
        _ = editor.load_history(path);
    }
    loop {
        editor
            .set_helper(Some(Assistant { names: Names::of(&repl.session), files: FilenameCompleter::new() }));
        let text = match editor.readline(PROMPT) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(ExitCode::SUCCESS),
            Err(ReadlineError::Io(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                terminal::eprint("that input is not UTF-8\n");
                continue;
            }
            Err(error) => return Err(broken(error).into()),
        };
        // Saved before it runs, so that not even a kill loses it.
        if editor.add_history_entry(text.trim_end()).is_ok_and(|is_new| is_new)
            && let Some((path, Err(error))) = history.as_ref().map(|path| (path, editor.append_history(path)))
        {
            terminal::eprint(&format!("history is not saved: cannot write {}: {error}\n", path.display()));
            history = None;
        }
        if let ControlFlow::Break(code) = repl.submit(&text) {
            return Ok(code);
        }
    }
}

fn history_file() -> Option<PathBuf> {
    if let Some(path) = std::env::var_os("TENSH_HISTORY") {
        return (!path.is_empty()).then(|| path.into());
    }
    let folder = dirs::data_dir()?.join("tensh");
    // A failure shows when the first entry is saved.
    _ = std::fs::create_dir_all(&folder);
    Some(folder.join("history"))
}

/// Two empty lines end any entry, so that a missing bracket does not trap the user.
fn is_complete(text: &str) -> bool {
    commands::is_plain(text) || text.ends_with("\n\n") || Entry::default().push(text).is_some()
}

struct Assistant {
    names: Names,
    files: FilenameCompleter,
}

impl rustyline::Helper for Assistant {}

impl Validator for Assistant {
    fn validate(&self, context: &mut ValidationContext) -> rustyline::Result<ValidationResult> {
        Ok(if is_complete(context.input()) {
            ValidationResult::Valid(None)
        } else {
            ValidationResult::Incomplete
        })
    }
}

impl Completer for Assistant {
    type Candidate = Pair;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<Pair>)> {
        let before = &line[..cursor];
        let last = lex(before).last().map_or("", |last| &before[last.span]);
        let is_in_string = last.strip_prefix('"').is_some_and(|rest| !rest.ends_with('"'));
        if is_in_string || [":load ", ":save ", ":save! "].iter().any(|command| before.starts_with(command)) {
            return self.files.complete_path(line, cursor);
        }
        let pair = |name: String| Pair { display: name.trim_end().into(), replacement: name };
        if before.rsplit('\n').next().is_some_and(|current| current.trim().is_empty()) {
            return Ok((cursor, vec![pair("    ".into())]));
        }
        let (start, names) = self.names.complete(before);
        Ok((start, names.into_iter().map(pair).collect()))
    }
}

/// Shown after the cursor, and never inserted.
struct Signature(String);

impl Hint for Signature {
    fn display(&self) -> &str {
        &self.0
    }

    fn completion(&self) -> Option<&str> {
        None
    }
}

impl Hinter for Assistant {
    type Hint = Signature;

    fn hint(&self, line: &str, cursor: usize, _: &Context) -> Option<Signature> {
        self.names.signature(&line[..cursor]).map(|signature| Signature(format!("\n    {signature}")))
    }
}

impl Highlighter for Assistant {
    fn highlight<'l>(&self, line: &'l str, _: usize) -> Cow<'l, str> {
        if commands::is_plain(line) {
            return line.into();
        }
        let (mut painted, mut done) = (String::new(), 0);
        for lexeme in lex(line) {
            let word = &line[lexeme.span.clone()];
            let is_constant =
                || matches!(word, "true" | "false") || constant_names().any(|name| name == word);
            let style = match lexeme.kind {
                LexemeKind::Keyword => AnsiColor::Magenta.on_default(),
                LexemeKind::Number => AnsiColor::Cyan.on_default(),
                LexemeKind::Text | LexemeKind::Unfinished => AnsiColor::Green.on_default(),
                LexemeKind::Comment => FAINT,
                LexemeKind::Name if line[lexeme.span.end..].starts_with('(') => AnsiColor::Blue.on_default(),
                LexemeKind::Name if is_constant() => AnsiColor::Cyan.on_default(),
                _ => continue,
            };
            painted.extend([&line[done..lexeme.span.start], &paint(style, word)]);
            done = lexeme.span.end;
        }
        (painted + &line[done..]).into()
    }

    fn highlight_prompt<'b, 's: 'b, 'p: 'b>(&'s self, prompt: &'p str, _: bool) -> Cow<'b, str> {
        paint(terminal::GOOD, prompt).into()
    }

    fn highlight_hint<'h>(&self, hint: &'h str) -> Cow<'h, str> {
        paint(FAINT, hint).into()
    }

    fn highlight_char(&self, _: &str, _: usize, kind: CmdKind) -> bool {
        kind != CmdKind::MoveCursor
    }
}
