//! The `tensh` binary as a user meets it.

mod doctor;
mod limits;
mod repl;
mod runner;
mod scripts;
#[cfg(target_os = "linux")]
mod terminal;

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};

const TENSH: &str = env!("CARGO_BIN_EXE_tensh");

/// A working folder that is deleted with this value.
struct Folder(tempfile::TempDir);

#[derive(Debug)]
struct Run {
    code: Option<i32>,
    out: String,
    err: String,
}

impl Folder {
    fn new() -> Folder {
        Folder(tempfile::tempdir().unwrap())
    }

    fn with(files: &[(&str, &str)]) -> Folder {
        let folder = Folder::new();
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), bytes).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).env("TENSH_HISTORY", self.path("history"));
        command.env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn tensh(&self, args: &[&str]) -> Run {
        self.piped(args, "")
    }

    fn piped(&self, args: &[&str], input: impl AsRef<[u8]> + Send) -> Run {
        Run::of(self.command(TENSH).args(args), input)
    }

    /// Runs a line of `sh` in which `tensh` is a command.
    #[cfg(unix)]
    fn sh(&self, line: &str) -> Run {
        Run::of(self.command("sh").args(["-c", &format!("tensh() {{ \"$0\" \"$@\"; }}; {line}"), TENSH]), "")
    }
}

impl Run {
    fn of(command: &mut Command, input: impl AsRef<[u8]> + Send) -> Run {
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        let output = std::thread::scope(|threads| {
            threads.spawn(move || stdin.write_all(input.as_ref()));
            child.wait_with_output().unwrap()
        });
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Run { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }

    /// What it printed, given that it succeeded without a complaint.
    #[track_caller]
    fn ok(self) -> String {
        assert!(self.code == Some(0) && self.err.is_empty(), "{self:#?}");
        self.out
    }

    #[track_caller]
    fn fails(&self, code: i32, complaint: &str) {
        assert!(self.code == Some(code) && self.err.contains(complaint), "{self:#?}");
    }

    /// The first diagnostic, under `--error-format json`.
    #[track_caller]
    fn diagnostic(&self) -> serde_json::Value {
        serde_json::from_str(self.err.lines().next().unwrap_or("")).unwrap_or_else(|_| panic!("{self:#?}"))
    }
}

fn eval(code: &str) -> Run {
    Folder::new().tensh(&["-e", code])
}
