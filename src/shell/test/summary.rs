//! What `tensh test` prints: a line for each file as it ends, then each failure in full, then the counts.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::process::{FileResult, TestResult};
use super::protocol::{Failure, Verdict};
use super::{Selection, TOP_LEVEL};
use crate::base::text::counted;
use crate::script::Report;
use crate::script::diagnostic::escape_controls;
use crate::shell::settings::Settings;
use crate::shell::terminal::{self, BAD, FAINT, GOOD, NOTICE, paint};
use crate::shell::{Status, stop};

pub(super) struct Summary<'a> {
    /// By their place in the order of the command line.
    pub files: BTreeMap<usize, FileResult>,
    pub started: Instant,
    pub settings: &'a Settings,
    selection: &'a Selection,
    file_count: usize,
    progress: ProgressBar,
}

/// Passed, failed and skipped.
fn count<'a>(tests: impl IntoIterator<Item = &'a TestResult>) -> [usize; 3] {
    tests.into_iter().fold([0; 3], |[passed, failed, skipped], test| match test.verdict {
        Verdict::Passed | Verdict::Listed => [passed + 1, failed, skipped],
        Verdict::Failed(_) => [passed, failed + 1, skipped],
        Verdict::Skipped(_) => [passed, failed, skipped + 1],
    })
}

/// A name on one line, with nothing in it that could drive the terminal.
fn one_line(text: &str) -> String {
    escape_controls(text).replace('\n', "\\n")
}

fn title(file: &FileResult, test: &TestResult) -> String {
    one_line(&format!("{}: {}", file.path, test.name))
}

/// A word as a POSIX shell needs it.
fn quoted(word: &str) -> String {
    if word.contains(char::is_control) {
        let byte = |byte: u8| {
            if byte.is_ascii_alphanumeric() || byte == b' ' {
                char::from(byte).into()
            } else {
                format!("\\x{byte:02x}")
            }
        };
        return format!("$'{}'", word.bytes().map(byte).collect::<String>());
    }
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@".contains(c));
    if is_plain { word.into() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

impl<'a> Summary<'a> {
    pub fn start(file_count: usize, selection: &'a Selection, settings: &'a Settings) -> Summary<'a> {
        let style =
            ProgressStyle::with_template("{pos}/{len} files [{bar:30}] {elapsed}").expect("a valid template");
        let progress = ProgressBar::new(file_count as u64).with_style(style.progress_chars("=> "));
        if !progress.is_hidden() {
            progress.enable_steady_tick(Duration::from_millis(200));
        }
        Summary { files: BTreeMap::new(), started: Instant::now(), settings, selection, file_count, progress }
    }

    pub fn add(&mut self, index: usize, file: FileResult) {
        let mut text = String::new();
        for test in &file.tests {
            _ = match &test.verdict {
                Verdict::Failed(_) => writeln!(text, "{} {}", paint(BAD, "FAIL"), title(&file, test)),
                Verdict::Skipped(reason) if reason.is_empty() => {
                    writeln!(text, "{} {}", paint(NOTICE, "skip"), title(&file, test))
                }
                Verdict::Skipped(reason) => {
                    writeln!(text, "{} {} ({})", paint(NOTICE, "skip"), title(&file, test), one_line(reason))
                }
                Verdict::Passed | Verdict::Listed => Ok(()),
            };
        }
        if let [passed @ (1..), 0, _] = count(&file.tests)
            && !(self.selection.list || file.was_cancelled)
        {
            let detail = format!("({}, {:.2} s)", counted(passed, "test"), file.time.as_secs_f64());
            _ = writeln!(text, "{}   {} {}", paint(GOOD, "ok"), one_line(&file.path), paint(FAINT, detail));
        }
        self.progress.suspend(|| terminal::print(&text));
        self.progress.inc(1);
        self.files.insert(index, file);
    }

    fn show_failure(&self, file: &FileResult, test: &TestResult, failure: &Failure) {
        terminal::println(&format!("\n{}", paint(BAD, format!("──── {}", title(file, test)))));
        if !test.output.is_empty() {
            terminal::print(&escape_controls(&anstream::adapter::strip_str(&test.output).to_string()));
        }
        match terminal::wants_json() {
            true => terminal::eprint(&format!("{}\n", failure.json)),
            false => terminal::print(&failure.picture),
        }
        let path = if file.path.starts_with('-') { format!("./{}", file.path) } else { file.path.clone() };
        let filter = ["--exact", "--filter", &test.name]
            .into_iter()
            .filter(|_| test.name != TOP_LEVEL)
            .map(String::from);
        let words = [path].into_iter().chain(self.settings.to_args()).chain(filter);
        let command = words.map(|word| quoted(&word)).collect::<Vec<_>>().join(" ");
        terminal::println(&format!("{} tensh test {command}", paint(FAINT, "rerun:")));
    }

    pub fn finish(&self) -> Status {
        self.progress.finish_and_clear();
        let tests = || self.files.values().flat_map(|file| file.tests.iter().map(move |test| (file, test)));
        for (file, test) in tests().filter(|(_, test)| matches!(test.verdict, Verdict::Listed)) {
            terminal::println(&title(file, test));
        }
        for file in self.files.values() {
            file.failures().for_each(|(test, failure)| self.show_failure(file, test, failure));
        }
        let counts @ [passed, failed, skipped] = count(tests().map(|(_, test)| test));
        if !self.selection.list {
            self.show_notes();
            let style = if failed == 0 && passed > 0 {
                GOOD
            } else if failed == 0 {
                NOTICE
            } else {
                BAD
            };
            terminal::println(&paint(style, format!("{passed} passed, {failed} failed, {skipped} skipped")));
        }
        match counts {
            _ if crate::interrupt::is_requested() => Ok(stop::INTERRUPTED.into()),
            [0, 0, 0] => Err(self.nothing_found()),
            [_, 0, _] => Ok(ExitCode::SUCCESS),
            _ => Ok(ExitCode::FAILURE),
        }
    }

    fn show_notes(&self) {
        let unfinished = self.file_count - self.files.values().filter(|file| !file.was_cancelled).count();
        let blessed: usize = self.files.values().map(|file| file.blessed).sum();
        let notes = [
            self.settings.emulate_cuda.then(|| "CUDA was emulated: nothing ran on a GPU".into()),
            (blessed > 0).then(|| format!("{} changed", counted(blessed, "snapshot"))),
            (unfinished > 0)
                .then(|| format!("stopped early, with {} unfinished", counted(unfinished, "file"))),
        ];
        terminal::println("");
        notes.into_iter().flatten().for_each(|note: String| terminal::println(&paint(NOTICE, note)));
    }

    fn nothing_found(&self) -> Report {
        let (message, hint) = match &self.selection.filter {
            Some(filter) if self.file_count > 0 => {
                (format!("no test matches {filter:?}"), "`--list` shows the tests")
            }
            _ => ("no test was found".into(), "folders are searched for files named *.rhai"),
        };
        Report::new("no_tests", message, Some(hint.into()))
    }
}
