//! `test`, `skip` and snapshots: the calls that need whoever runs the tests.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rhai::{Dynamic, EvalAltResult, Position};

use super::Catalog;
use super::assertions::failure;
use crate::base::{Device, Result};
use crate::script::bind::Args;
use crate::script::diagnostic::{self, Problem, Report};
use crate::script::value::as_tensor;
use crate::tensor::Tensor;

/// How a test ended.
pub(crate) enum Outcome {
    Passed,
    Skipped(String),
    Failed(Report),
}

/// Runs tests on behalf of a [`Host`](crate::script::Host). Without one, a test's error is the script's.
pub(crate) trait Tester: Send + Sync {
    /// Whether to run this test.
    fn begin(&self, name: &str) -> bool;

    /// Takes a test's outcome, and returns the error that ends the script, if one should.
    fn end(&self, name: &str, outcome: Outcome) -> Option<Report>;

    /// Compares with the current test's next snapshot. The error is a message and a hint.
    fn snapshot(&self, text: &str) -> Result<(), (String, String)>;
}

/// The reason that `skip` ends a test with.
#[derive(Clone)]
pub(crate) struct Skip(pub String);

impl Skip {
    pub fn reason(error: &EvalAltResult) -> Option<String> {
        let EvalAltResult::ErrorTerminated(token, _) = error.unwrap_inner() else { return None };
        token.read_lock::<Skip>().map(|skip| skip.0.clone())
    }
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "test",
        "Runs a closure at once as one test of `tensh test`.",
        ("test(\"ones are not zeros\", || assert(ones(1).item() != 0))", "()"),
    )
    .python("test({0})")
    .form("name: string, body: closure", run_test);
    c.add(
        "skip",
        "Ends this test as skipped.",
        ("test(\"on a GPU\", || if cuda::is_emulated() { skip(\"no real device\") })", "()"),
    )
    .form("reason: string = \"\"", |a| -> Result<()> {
        let token = Dynamic::from(Skip(a.string(0).into()));
        Err(a.raise(EvalAltResult::ErrorTerminated(token, Position::NONE).into()))
    });
    c.add(
        "assert_snapshot",
        "Holds when the value prints as it did when `tensh test --bless` last recorded it.",
        ("let check = || assert_snapshot(eye(2)); type_of(check)", "\"Fn\""),
    )
    .form("value: any", |a| {
        let mut text = String::new();
        write_snapshot(a, a.any(0), "", &mut text)?;
        let no_tester =
            || Err(("there are no snapshots here".into(), "run this script's file with `tensh test`".into()));
        let checked = a.host().tester().map_or_else(no_tester, |tester| tester.snapshot(&text));
        checked.map_err(|(message, hint)| failure(a, Problem::new("snapshot", message).with_hint(hint)))
    });
}

fn run_test(a: &Args) -> Result<()> {
    let (name, tester) = (a.string(0), a.host().tester());
    if tester.is_some_and(|tester| !tester.begin(name)) {
        return Ok(());
    }
    // A bug in tensh fails only the test that met it.
    let bug = |_| Err(EvalAltResult::ErrorSystem(String::new(), Report::of_panic().into()).into());
    let result = catch_unwind(AssertUnwindSafe(|| a.try_call(1))).unwrap_or_else(bug);
    let outcome = match result.map_err(|error| (Skip::reason(&error), error)) {
        Ok(_) => Outcome::Passed,
        Err((Some(reason), _)) => Outcome::Skipped(reason),
        Err((_, error)) if tester.is_none() => return Err(a.raise(error)),
        Err((_, error)) => Outcome::Failed(diagnostic::report(
            a.host(),
            &error,
            a.host().sources().of_site(a.site()).as_ref(),
        )),
    };
    match tester.and_then(|tester| tester.end(name, outcome)) {
        Some(report) => Err(a.raise(EvalAltResult::ErrorSystem(String::new(), report.into()).into())),
        None => Ok(()),
    }
}

/// One line for each leaf of `value`, after its path. A tensor has its layout, and then its elements.
fn write_snapshot(a: &Args, value: &Dynamic, path: &str, text: &mut String) -> Result<()> {
    let is_compound = |item: &Dynamic| item.is_variant() || item.is_array() || item.is_map();
    if let Ok(items) = value.as_array_ref()
        && items.iter().any(is_compound)
    {
        return items
            .iter()
            .enumerate()
            .try_for_each(|(at, item)| write_snapshot(a, item, &format!("{path}[{at}]"), text));
    }
    if let Ok(fields) = value.as_map_ref()
        && !fields.is_empty()
    {
        return fields
            .iter()
            .try_for_each(|(name, item)| write_snapshot(a, item, &format!("{path}.{name}"), text));
    }
    let shown = match as_tensor(value) {
        Some(tensor) if tensor.check_usable().is_ok() => tensor_snapshot(&tensor)?,
        _ if value.is_string() && path.is_empty() => value.to_string(),
        _ => a.display(value),
    };
    _ = writeln!(text, "{path}{}{shown}", if path.is_empty() { "" } else { " = " });
    Ok(())
}

/// It leaves out the device, so that one snapshot checks them all.
fn tensor_snapshot(tensor: &Tensor) -> Result<String> {
    let (shape, strides, offset) = (tensor.shape(), tensor.strides(), tensor.storage_offset());
    let on_host = tensor.detach()?.to_device(Device::Cpu)?;
    let mut text =
        format!("{}{:?}, stride {:?}, offset {offset}\n{on_host}", tensor.dtype(), &*shape, &*strides);
    // Elements that printing leaves out must count too.
    if text.contains("...") {
        _ = write!(text, "\nchecksum {:016x}", on_host.with_bytes(xxhash_rust::xxh3::xxh3_64)?);
    }
    Ok(text)
}
