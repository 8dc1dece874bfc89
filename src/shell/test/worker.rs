//! The process that runs one file's tests.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::protocol::{Event, Verdict};
use super::snapshots::Snapshots;
use super::{DEFAULT_TIMEOUT, Selection, TOP_LEVEL};
use crate::script::catalog::{Outcome, Tester};
use crate::script::syntax::lex;
use crate::script::{Ending, Host, Report, Source};
use crate::shell::settings::Settings;
use crate::shell::{Status, run, stop};

/// Not an error: it only ends the script under `--fail-fast`.
const STOPPED_EARLY: &str = "stopped_early";

#[derive(clap::Args)]
#[group(id = "worker")]
pub(in crate::shell) struct Options {
    script: PathBuf,
    #[command(flatten)]
    selection: Selection,
    /// The columns of the runner's terminal
    #[arg(long)]
    width: usize,
}

struct Worker {
    options: Options,
    file: String,
    limit: Option<Duration>,
    state: Mutex<State>,
}

struct State {
    /// The tests that have begun and not ended, innermost last.
    running: Vec<(String, Instant)>,
    has_tests: bool,
    /// Whether every test so far has run to its end.
    is_complete: bool,
    snapshots: Snapshots,
}

pub(in crate::shell) fn run(options: Options, settings: &Settings) -> Status {
    // The runner holds the other end, so this process cannot outlive it.
    std::thread::spawn(|| {
        _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(1);
    });
    let snapshots = Snapshots::beside(&options.script, options.selection.bless);
    let state = Mutex::new(State { running: Vec::new(), has_tests: false, is_complete: true, snapshots });
    let (file, limit) = (options.script.display().to_string(), settings.timeout_or(DEFAULT_TIMEOUT));
    let (worker, started) = (Arc::new(Worker { options, file, limit, state }), Instant::now());
    let ending = worker.run_file();

    let mut state = worker.state.lock();
    let is_a_test = !state.has_tests && worker.options.selection.includes(&worker.file, TOP_LEVEL);
    state.is_complete &= matches!(ending, Ok(Ending::Value(_))) && worker.options.selection.filter.is_none();
    let is_complete = state.is_complete;
    let blessed = state.snapshots.save(is_complete).map(|count| Event::Blessed(count).send());
    let verdict = match blessed.map_err(Report::from).and(ending) {
        Err(report) if report.code() == STOPPED_EARLY => None,
        Err(report) => Some(worker.failed(&report)),
        Ok(Ending::Exit(value)) if !value.is_unit() && value.as_int() != Ok(0) => {
            Some(worker.failed(&Report::new("exit", format!("the script called `exit({value})`"), None)))
        }
        Ok(Ending::Skipped(reason)) if !worker.options.selection.list => Some(Verdict::Skipped(reason)),
        Ok(_) if worker.options.selection.list => is_a_test.then_some(Verdict::Listed),
        Ok(_) => is_a_test.then_some(Verdict::Passed),
    };
    if let Some(verdict) = verdict {
        Event::End { name: TOP_LEVEL.into(), verdict, time: started.elapsed() }.send();
    }
    Event::Done.send();
    Ok(ExitCode::SUCCESS)
}

impl Worker {
    fn run_file(self: &Arc<Self>) -> Result<Ending, Report> {
        let host = Host::new().with_direct_calls();
        host.test_with(self.clone());
        let session = Box::leak(Box::new(run::new_session(host, &[])));
        let print = |text: &str| Event::Output(text.into()).send();
        session.engine_mut().on_print(print).on_debug(move |text, _, _| print(text));
        let script = run::compile(session, Source::read(&self.options.script)?)?;
        // Tests are found by running the file, but one that cannot hold any need not run to be listed or left out.
        let text = script.source.text();
        let may_hold_tests =
            || lex(text).any(|lexeme| matches!(&text[lexeme.span], "test" | "import" | "eval"));
        let selection = &self.options.selection;
        if (selection.list || !selection.includes(&self.file, TOP_LEVEL)) && !may_hold_tests() {
            return Ok(Ending::Value(().into()));
        }
        run::execute(session, &script, self.limit)
    }

    fn failed(&self, report: &Report) -> Verdict {
        Verdict::failed(report, self.options.width)
    }
}

impl Tester for Worker {
    fn begin(&self, name: &str) -> bool {
        let mut state = self.state.lock();
        state.has_tests = true;
        let is_selected = !state.running.is_empty() || self.options.selection.includes(&self.file, name);
        if is_selected && self.options.selection.list {
            Event::End { name: name.into(), verdict: Verdict::Listed, time: Duration::ZERO }.send();
        } else if is_selected {
            Event::Begin(name.into()).send();
            stop::restart(self.limit);
            state.running.push((name.into(), Instant::now()));
        }
        is_selected && !self.options.selection.list
    }

    fn end(&self, name: &str, outcome: Outcome) -> Option<Report> {
        let mut state = self.state.lock();
        let time = state.running.pop().map_or(Duration::ZERO, |(_, started)| started.elapsed());
        state.is_complete &= matches!(outcome, Outcome::Passed);
        let verdict = match outcome {
            Outcome::Passed => Verdict::Passed,
            Outcome::Skipped(reason) => Verdict::Skipped(reason),
            Outcome::Failed(report) => self.failed(&stop::with_cause(report)),
        };
        let stops = self.options.selection.fail_fast && matches!(verdict, Verdict::Failed(_));
        Event::End { name: name.into(), verdict, time }.send();
        stop::restart(self.limit);
        (stops && state.running.is_empty())
            .then(|| Report::new(STOPPED_EARLY, "a test has failed".into(), None))
    }

    fn snapshot(&self, text: &str) -> Result<(), (String, String)> {
        let State { running, snapshots, .. } = &mut *self.state.lock();
        snapshots.check(running.last().map_or(TOP_LEVEL, |(name, _)| name), text)
    }
}
