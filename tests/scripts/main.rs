//! Runs the repository's scripts through the `tensh` binary, each as a test of its own in a process of its own.
//!
//! - `scripts/tests/*.rhai` run under `tensh test`, and the examples in `scripts/` as scripts. Those that mention
//!   CUDA run on a GPU if `tensh doctor` finds one ready, and else on emulated devices; the test's name says which.
//! - `tests/errors/` holds scripts that must fail: see [`errors`].
//! - `tests/export/` holds scripts and what they export as: see [`export`].
//! - Every function is called with hostile arguments: see [`hostile`].
//! - The examples in the README and in `docs/` run too: see [`manual`].
//!
//! `BLESS=1 cargo test --test scripts` rewrites the expected diagnostics and `docs/reference.md`.

mod errors;
mod export;
mod hostile;
mod manual;

use std::fs;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};

use libtest_mimic::{Arguments, Failed, Trial};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const TENSH: &str = env!("CARGO_BIN_EXE_tensh");

/// Examples that need more than the repository holds, and have tests of their own.
const NEEDS_FILES: [&str; 1] = ["gpt2.rhai"];

/// Tests that run a second time, with CUDA as the default device.
const ON_BOTH_DEVICES: [&str; 3] = ["tensor.rhai", "gradients.rhai", "edge_cases.rhai"];

fn main() -> ExitCode {
    let gpu = run(tensh(ROOT).arg("doctor"), "")
        .success()
        .ok()
        .map(|_| run(tensh(ROOT).args(["-e", "print(cuda::get_device_name())"]), "").text.trim().to_owned());
    let gpu = gpu.as_deref();
    let mut trials = vec![
        Trial::test("catalogue examples", catalogue_examples),
        Trial::test("docs/reference.md is current", reference),
    ];
    for script in files("scripts/tests", &["rhai"]) {
        if ON_BOTH_DEVICES.iter().any(|name| script.ends_with(name)) {
            trials.push(script_trial(script.clone(), &["test", "--device=cuda"], gpu));
        }
        trials.push(script_trial(script, &["test"], gpu));
    }
    for script in files("scripts", &["rhai"])
        .into_iter()
        .filter(|path| !NEEDS_FILES.iter().any(|name| path.ends_with(name)))
    {
        trials.push(script_trial(script, &[], gpu));
    }
    trials.extend(errors::trials().chain(export::trials()).chain(hostile::trials()).chain(manual::trials()));
    libtest_mimic::run(&Arguments::from_args(), trials).exit_code()
}

fn script_trial(script: PathBuf, command: &'static [&str], gpu: Option<&str>) -> Trial {
    let name = name_of(&script) + if command.contains(&"--device=cuda") { " --device=cuda" } else { "" };
    let (note, options) = match gpu {
        _ if !name.contains("cuda") && !read(&script).contains("cuda") => (String::new(), None),
        // A first run compiles hundreds of kernels.
        Some(gpu) => (format!(" (on {gpu})"), Some("--timeout=600")),
        None => (" (CUDA emulated)".into(), Some("--emulate-cuda")),
    };
    Trial::test(name + &note, move || {
        let folder = tempfile::tempdir()?;
        run(tensh(folder.path()).args(options).args(command).arg(&script), "").success().map(drop)
    })
}

fn catalogue_examples() -> Result<(), Failed> {
    let folder = tempfile::tempdir()?;
    fs::write(
        folder.path().join("examples.rhai"),
        run(tensh(ROOT).args(["reference", "--examples"]), "").success()?,
    )?;
    run(tensh(folder.path()).args(["test", "--emulate-cuda", "examples.rhai"]), "").success().map(drop)
}

fn reference() -> Result<(), Failed> {
    expect_file(&Path::new(ROOT).join("docs/reference.md"), &run(tensh(ROOT).arg("reference"), "").success()?)
}

/// The files in a folder of the repository that have one of these extensions.
fn files(folder: &str, extensions: &[&str]) -> Vec<PathBuf> {
    let paths = fs::read_dir(Path::new(ROOT).join(folder)).unwrap().map(|entry| entry.unwrap().path());
    let mut paths: Vec<_> = paths
        .filter(|path| extensions.iter().any(|wanted| path.extension().is_some_and(|found| found == *wanted)))
        .collect();
    paths.sort();
    paths
}

fn name_of(path: &Path) -> String {
    path.strip_prefix(ROOT).unwrap().display().to_string()
}

fn read(path: &Path) -> String {
    fs::read_to_string(path).unwrap_or_default().replace("\r\n", "\n")
}

/// Compares `actual` with a file, or under `BLESS` writes it there.
fn expect_file(path: &Path, actual: &str) -> Result<(), Failed> {
    let expected = read(path);
    match std::env::var_os("BLESS") {
        _ if expected == actual => Ok(()),
        Some(_) => Ok(fs::write(path, actual)?),
        None => {
            Err(format!("{}`BLESS=1 cargo test --test scripts` accepts this", diff(&expected, actual)).into())
        }
    }
}

fn diff(expected: &str, actual: &str) -> String {
    similar::TextDiff::from_lines(expected, actual).unified_diff().header("expected", "actual").to_string()
}

fn tensh(folder: impl AsRef<Path>) -> Command {
    let mut command = Command::new(TENSH);
    command.current_dir(folder);
    command
}

struct Output {
    code: Option<i32>,
    /// Standard output and standard error, as a terminal would interleave them.
    text: String,
}

impl Output {
    fn success(self) -> Result<String, Failed> {
        if self.code == Some(0) {
            Ok(self.text)
        } else {
            Err(format!("exit code {:?}\n{}", self.code, self.text).into())
        }
    }
}

fn run(command: &mut Command, input: &str) -> Output {
    let (mut reader, writer) = std::io::pipe().unwrap();
    command.env("NO_COLOR", "1").stdin(Stdio::piped()).stdout(writer.try_clone().unwrap()).stderr(writer);
    let mut child = command.spawn().unwrap();
    // The command holds the pipe open until it is given others.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let mut text = String::new();
    reader.read_to_string(&mut text).unwrap();
    Output { code: child.wait().unwrap().code(), text }
}
