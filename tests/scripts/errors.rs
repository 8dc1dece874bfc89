//! The scripts in `tests/errors/`, which must fail. Each starts with the diagnostics that it expects, in order:
//!
//! ```text
//! // error: storage_bounds at line 6
//! // options: --emulate-cuda
//! ```
//!
//! These lines are written by hand, so blessing cannot hide an error that has changed or vanished. The rendering
//! is in `NAME.stderr`. `options` may be left out, and `warning:` expects a warning. A file named `NAME.repl` is
//! typed into the REPL, where a line is counted within its entry. Files to import go in `tests/errors/lib/`.

use std::path::Path;

use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::{Output, expect_file, files, name_of, read, run, tensh};

pub fn trials() -> impl Iterator<Item = Trial> {
    files("tests/errors", &["rhai", "repl"])
        .into_iter()
        .map(|script| Trial::test(name_of(&script), move || check(&script)))
}

fn check(script: &Path) -> Result<(), Failed> {
    let text = read(script);
    let header: Vec<&str> = text.lines().map_while(|line| line.strip_prefix("// ")).collect();
    let options =
        header.iter().filter_map(|line| line.strip_prefix("options: ")).flat_map(str::split_whitespace);
    let run_as = |format: &str| -> Output {
        let mut command = tensh(script.parent().unwrap());
        command.args(options.clone()).args(["--error-format", format]);
        match script.extension().is_some_and(|extension| extension == "repl") {
            true => run(&mut command, text.splitn(header.len() + 1, '\n').last().unwrap()),
            false => run(command.arg(script.file_name().unwrap()), ""),
        }
    };

    let expected: Vec<&str> = header
        .iter()
        .copied()
        .filter(|line| line.starts_with("error: ") || line.starts_with("warning: "))
        .collect();
    let (json, human) = (run_as("json"), run_as("human"));
    let diagnostics = json.text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let found: Vec<String> = diagnostics.filter_map(|diagnostic| summary(&diagnostic)).collect();
    let exit_code = i32::from(expected.iter().any(|line| line.starts_with("error")));
    if expected.is_empty() || found != expected || human.code != Some(exit_code) {
        return Err(format!(
            "expected {expected:?}\nbut got {found:?} and exit code {:?}\n{}",
            human.code, human.text
        )
        .into());
    }
    expect_file(&script.with_extension("stderr"), &human.text)
}

/// As the header spells it.
fn summary(diagnostic: &Value) -> Option<String> {
    let place = diagnostic["labels"][0]["line"].as_u64().map(|line| format!(" at line {line}"));
    Some(format!(
        "{}: {}{}",
        diagnostic["severity"].as_str()?,
        diagnostic["code"].as_str()?,
        place.unwrap_or_default()
    ))
}
