//! `tensh test`. Each file runs in a process of its own, so no seed, limit, hang or crash reaches another.

mod discover;
mod junit;
mod process;
mod protocol;
mod snapshots;
mod summary;
pub(super) mod worker;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::mpsc;
use std::time::Duration;

use clap::ValueHint;

use super::settings::Settings;
use super::{Status, USAGE, stop, terminal};
use crate::interrupt;
use process::Launcher;
use summary::Summary;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// The name of a file that has no tests, and of an error outside any test.
const TOP_LEVEL: &str = "(top level)";

#[derive(clap::Args)]
#[group(id = "test")]
pub(super) struct Options {
    /// Script files, or folders to search for *.rhai
    #[arg(required = true, value_name = "PATH", value_hint = ValueHint::AnyPath)]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    selection: Selection,
    /// Files to run at once [default: one for each core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Also write the results as JUnit XML
    #[arg(long, value_name = "FILE", value_hint = ValueHint::FilePath, conflicts_with = "list")]
    junit: Option<PathBuf>,
}

/// What the process of each file needs to know.
#[derive(Clone, clap::Args)]
struct Selection {
    /// Run only the tests whose `FILE: NAME` contains this
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    filter: Option<String>,
    /// The filter is a test's whole name
    #[arg(long, requires = "filter")]
    exact: bool,
    /// List the tests without running them
    #[arg(long)]
    list: bool,
    /// Stop at the first failure
    #[arg(long)]
    fail_fast: bool,
    /// Record what `assert_snapshot` is given as the expected values
    #[arg(long, conflicts_with = "list")]
    bless: bool,
}

impl Selection {
    fn includes(&self, file: &str, name: &str) -> bool {
        match &self.filter {
            Some(filter) if self.exact => name == filter,
            Some(filter) => format!("{file}: {name}").contains(filter),
            None => true,
        }
    }

    fn to_args(&self) -> impl Iterator<Item = String> {
        let flags = [
            (self.exact, "--exact"),
            (self.list, "--list"),
            (self.fail_fast, "--fail-fast"),
            (self.bless, "--bless"),
        ];
        let flags = flags.into_iter().filter(|flag| flag.0).map(|flag| flag.1.into());
        flags.chain(self.filter.iter().map(|filter| format!("--filter={filter}")))
    }
}

pub(super) fn run(options: &Options, settings: &Settings) -> Status {
    let files = match discover::scripts(&options.paths) {
        Ok(files) => files,
        Err(error) => {
            terminal::report(&error.into());
            return Ok(USAGE.into());
        }
    };
    let launcher = Launcher::new(&options.selection, settings)?;
    let junit = options.junit.as_deref().map(junit::Destination::create).transpose()?;
    let jobs =
        options.jobs.or_else(|| std::thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
    let mut summary = Summary::start(files.len(), &options.selection, settings);
    stop::catch_ctrl_c();

    let (next, has_failed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let is_cancelled =
        || interrupt::is_requested() || (options.selection.fail_fast && has_failed.load(Relaxed));
    let (sender, finished) = mpsc::channel();
    std::thread::scope(|scope| {
        for sender in std::iter::repeat_n(sender, jobs.min(files.len())) {
            let run_next = || {
                let index = next.fetch_add(1, Relaxed);
                let result = launcher.run(files.get(index).filter(|_| !is_cancelled())?, &is_cancelled);
                has_failed.fetch_or(result.failures().next().is_some(), Relaxed);
                Some((index, result))
            };
            scope.spawn(move || {
                std::iter::from_fn(run_next).try_for_each(|result| sender.send(result)).is_ok()
            });
        }
        finished.iter().for_each(|(index, result)| summary.add(index, result));
    });

    let status = summary.finish();
    if let Some(junit) = junit {
        junit.write(&summary)?;
    }
    status
}
