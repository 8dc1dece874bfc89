//! The results as JUnit XML: a suite for each file.

use std::fs::File;
use std::io::Write;
use std::path::Path;

use quick_junit::{NonSuccessKind, TestCase, TestCaseStatus, TestSuite};

use super::process::TestResult;
use super::protocol::Verdict;
use super::summary::Summary;
use crate::{Code, Error, Result};

/// Opened before the tests run, so that a bad path is found at once and no stale report survives.
pub(super) struct Destination<'a> {
    path: &'a Path,
    file: File,
}

fn unwritable(path: &Path, error: impl std::fmt::Display) -> Error {
    Error::new(Code::File, format!("cannot write {}: {error}", path.display()))
}

impl<'a> Destination<'a> {
    pub fn create(path: &'a Path) -> Result<Self> {
        // `--junit tests/*.rhai` would otherwise empty the first script.
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rhai")) {
            return Err(
                unwritable(path, "that is a script").with_hint("name the report first: `--junit report.xml`")
            );
        }
        let created = path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| File::create(path));
        created.map(|file| Destination { path, file }).map_err(|error| unwritable(path, error))
    }

    pub fn write(mut self, summary: &Summary) -> Result<()> {
        let mut report = quick_junit::Report::new("tensh");
        report.set_time(summary.started.elapsed());
        for file in summary.files.values().filter(|file| !file.tests.is_empty()) {
            let mut suite = TestSuite::new(&file.path);
            suite.set_time(file.time).add_test_cases(file.tests.iter().map(|test| case(&file.path, test)));
            suite.add_property(("device", summary.settings.device.as_deref().unwrap_or("cpu")));
            suite.add_properties(summary.settings.emulate_cuda.then_some(("cuda", "emulated")));
            report.add_test_suite(suite);
        }
        let xml = report.to_string().map_err(|error| unwritable(self.path, error))?;
        // XML 1.0 forbids these two even when they are escaped.
        let xml = xml.replace(['\u{fffe}', '\u{ffff}'], "\u{fffd}");
        self.file.write_all(xml.as_bytes()).map_err(|error| unwritable(self.path, error))
    }
}

fn case(path: &str, test: &TestResult) -> TestCase {
    let mut status = match test.verdict {
        Verdict::Passed | Verdict::Listed => TestCaseStatus::success(),
        Verdict::Skipped(_) => TestCaseStatus::skipped(),
        Verdict::Failed(_) => TestCaseStatus::non_success(NonSuccessKind::Failure),
    };
    match &test.verdict {
        Verdict::Skipped(reason) => status.set_message(reason),
        Verdict::Failed(failure) => {
            status.set_type(&failure.code).set_message(&failure.message).set_description(&failure.picture)
        }
        Verdict::Passed | Verdict::Listed => &mut status,
    };
    let mut case = TestCase::new(&test.name, status);
    case.set_classname(path).set_time(test.time);
    if !test.output.is_empty() {
        case.set_system_out(&test.output);
    }
    case
}
