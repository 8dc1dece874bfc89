//! `tensh inspect` and `tensh diff`.

mod differences;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::ValueHint;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::settings::Settings;
use super::{Status, USAGE, stop, terminal};
use crate::formats::{self, Checkpoint, Progress};
use crate::script::Report;
use crate::{Result, Tolerance};

/// Shorter work shows no progress bar.
const PATIENCE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub(super) struct InspectOptions {
    /// A .safetensors, .npy, .npz or PyTorch file, or the index of a sharded set
    #[arg(value_hint = ValueHint::FilePath)]
    file: PathBuf,
    /// Print a JSON object, with strides, offsets and exact sizes
    #[arg(long)]
    json: bool,
}

#[derive(clap::Args)]
#[command(after_help = "Elements agree if |a - b| <= atol + rtol * |b|, or if both are NaN.\n\n\
    Exit codes: 0 if there is no difference, 1 if there is any, 2 if the files could not be compared.")]
pub(super) struct DiffOptions {
    /// A .safetensors, .npy, .npz or PyTorch file, or the index of a sharded set
    #[arg(value_hint = ValueHint::FilePath)]
    a: PathBuf,
    /// Another, of any of these formats
    #[arg(value_hint = ValueHint::FilePath)]
    b: PathBuf,
    /// Relative tolerance
    #[arg(long, default_value = "0", value_parser = parse_tolerance, allow_hyphen_values = true)]
    rtol: f64,
    /// Absolute tolerance
    #[arg(long, default_value = "0", value_parser = parse_tolerance, allow_hyphen_values = true)]
    atol: f64,
    /// Print a JSON list, with an object for each difference
    #[arg(long)]
    json: bool,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let tolerance = text.parse().ok().filter(|number| (0.0..f64::INFINITY).contains(number));
    tolerance.ok_or("write a number that is 0 or more, such as 1e-5")
}

pub(super) fn inspect(options: &InspectOptions, settings: &Settings) -> Status {
    let found = watched(settings, |progress| Checkpoint::open(&options.file)?.inspect(progress))?;
    let path = options.file.to_string_lossy();
    terminal::print(&match options.json {
        true => format!("{:#}\n", summary::json(&path, &found)),
        false => summary::text(&path, &found),
    });
    Ok(ExitCode::SUCCESS)
}

pub(super) fn diff(DiffOptions { a, b, rtol, atol, json }: &DiffOptions, settings: &Settings) -> ExitCode {
    let tolerance = Tolerance { rtol: *rtol, atol: *atol, equal_nan: true };
    let compare =
        |progress: Progress| formats::diff(&Checkpoint::open(a)?, &Checkpoint::open(b)?, tolerance, progress);
    let Ok(found) = watched(settings, compare).inspect_err(terminal::report) else {
        // As with diff and cmp, 1 means only that the files differ.
        return USAGE.into();
    };
    terminal::print(&match json {
        true => format!("{:#}\n", differences::json(&found)),
        false => differences::text(&found),
    });
    if found.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// Does `work` within the time limit, with a progress bar if it is long and standard error is a terminal.
fn watched<T>(settings: &Settings, work: impl FnOnce(Progress) -> Result<T>) -> Result<T, Report> {
    const TEMPLATE: &str = "{binary_bytes}/{binary_total_bytes} [{bar:30}] {eta} left";
    let style = ProgressStyle::with_template(TEMPLATE).expect("a valid template").progress_chars("=> ");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    let started = Instant::now();
    stop::restart(settings.timeout_or(Duration::ZERO));
    let outcome = work(&mut |done, total| {
        if started.elapsed() > PATIENCE {
            bar.set_length(total);
            bar.set_position(done);
        }
    });
    outcome.map_err(|error| stop::with_cause(error.into()))
}

/// Text from a file, in quotes and escaped if anything in it would be invisible or could drive the terminal.
fn shown(text: &str) -> String {
    let escaped = text.escape_debug().to_string();
    let is_plain = escaped.len() == text.len() + text.matches(['\\', '"', '\'']).count();
    if is_plain && !text.is_empty() && text.trim() == text { text.into() } else { format!("{text:?}") }
}
