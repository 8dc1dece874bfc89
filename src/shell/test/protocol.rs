//! What a file's process tells the runner: one line of JSON for each event, after a marker.
//! Any other line, such as a panic's message, is output of the current test.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::script::{Report, Style};
use crate::shell::terminal;

const MARKER: char = '\u{1e}';

#[derive(Serialize, Deserialize)]
pub(super) enum Event {
    Begin(String),
    /// A line that the script printed.
    Output(String),
    End {
        name: String,
        verdict: Verdict,
        time: Duration,
    },
    /// This many snapshots were recorded or removed.
    Blessed(usize),
    /// The file has run to its end, so the process did not crash.
    Done,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Verdict {
    Listed,
    Passed,
    Skipped(String),
    Failed(Failure),
}

/// A diagnostic in each form that the runner may need.
#[derive(Serialize, Deserialize)]
pub(super) struct Failure {
    pub code: String,
    pub message: String,
    pub picture: String,
    pub json: String,
}

impl Verdict {
    pub fn failed(report: &Report, width: usize) -> Verdict {
        let picture = report.render(Style { color: terminal::has_color(), width });
        Verdict::Failed(Failure {
            code: report.code().into(),
            message: report.message().into(),
            picture,
            json: report.to_json(),
        })
    }
}

impl Event {
    pub fn send(&self) {
        terminal::print(&format!(
            "{MARKER}{}\n",
            serde_json::to_string(self).expect("events are plain data")
        ));
    }

    /// The events in one line. Stray output without a line end may precede the marker.
    pub fn read(line: &str) -> impl Iterator<Item = Event> + use<> {
        let marked = line
            .rsplit_once(MARKER)
            .and_then(|(stray, json)| Some((stray, serde_json::from_str(json).ok()?)));
        let (stray, event) = marked.map_or((line, None), |(stray, event)| (stray, Some(event)));
        (event.is_none() || !stray.is_empty()).then(|| Event::Output(stray.into())).into_iter().chain(event)
    }
}
