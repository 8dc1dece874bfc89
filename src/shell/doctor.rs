//! `tensh doctor`: what CUDA needs, what was found, and how to get the rest.

use std::process::ExitCode;

use super::terminal::{self, BAD, GOOD, paint};
use crate::cuda::{self, Finding};

/// Fails if any part is missing, so that a setup script can ask.
pub(super) fn run() -> ExitCode {
    let findings = cuda::diagnose();
    let width = findings.iter().map(|finding| finding.part.len()).max().unwrap_or(0);
    for Finding { part, outcome } in &findings {
        let (verdict, text, hint) = match outcome {
            Ok(description) => (paint(GOOD, "found  "), description.as_str(), None),
            Err(error) => (paint(BAD, "missing"), error.message(), error.hint()),
        };
        terminal::println(&format!("{part:width$}  {verdict}  {text}"));
        if let Some(hint) = hint {
            terminal::println(&format!("{:width$}  to fix:  {hint}", ""));
        }
    }
    if findings.iter().all(|finding| finding.outcome.is_ok()) {
        terminal::println("\nCUDA is ready.");
        ExitCode::SUCCESS
    } else {
        terminal::println("\nCUDA is not ready. The CPU and `--emulate-cuda` need none of this.");
        ExitCode::FAILURE
    }
}
