//! The REPL and Ctrl-C through a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::ptr::{null, null_mut};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use crate::{Folder, TENSH};

/// The editor turns bracketed paste on when it starts to read, and off when it has an entry.
const READING: &str = "\u{1b}[?2004h";
const DONE_READING: &str = "\u{1b}[?2004l";
const CTRL_C: &str = "\u{3}";
const UP: &str = "\u{1b}[A";

struct Terminal {
    child: Child,
    keyboard: File,
    screen: Receiver<u8>,
}

fn plain(text: &str) -> String {
    anstream::adapter::strip_str(text).to_string().replace('\r', "")
}

impl Terminal {
    fn start(folder: &Folder, args: &[&str], variables: &[(&str, &str)]) -> Terminal {
        let (mut ours, mut theirs) = (0, 0);
        let size = libc::winsize { ws_row: 50, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 };
        // SAFETY: the pointers are valid or null, and on success both descriptors are new.
        let (keyboard, device) = unsafe {
            assert_eq!(libc::openpty(&mut ours, &mut theirs, null_mut(), null(), &size), 0);
            for descriptor in [ours, theirs] {
                libc::fcntl(descriptor, libc::F_SETFD, libc::FD_CLOEXEC);
            }
            (File::from_raw_fd(ours), File::from_raw_fd(theirs))
        };
        let mut command = folder.command(TENSH);
        command.args(args).env("TERM", "xterm").envs(variables.iter().copied());
        command.stdin(device.try_clone().unwrap()).stdout(device.try_clone().unwrap()).stderr(device);
        // SAFETY: both calls are allowed between fork and exec. They make Ctrl-C a signal for this child.
        unsafe {
            command.pre_exec(|| {
                libc::setsid();
                libc::ioctl(0, libc::TIOCSCTTY, 0);
                Ok(())
            })
        };
        let (reader, (sender, screen)) =
            (std::io::BufReader::new(keyboard.try_clone().unwrap()), mpsc::channel());
        std::thread::spawn(move || {
            reader.bytes().map_while(Result::ok).try_for_each(|byte| sender.send(byte))
        });
        Terminal { child: command.spawn().unwrap(), keyboard, screen }
    }

    fn repl(folder: &Folder) -> Terminal {
        let mut terminal = Terminal::start(folder, &[], &[]);
        terminal.until(READING);
        terminal
    }

    fn press(&mut self, keys: &str) -> &mut Terminal {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Everything that appears up to and including `text`.
    #[track_caller]
    fn until(&mut self, text: &str) -> String {
        let mut seen = Vec::new();
        while !seen.ends_with(text.as_bytes()) {
            match self.screen.recv_timeout(Duration::from_secs(60)) {
                Ok(byte) => seen.push(byte),
                Err(_) => panic!("{text:?} did not appear in {:?}", String::from_utf8_lossy(&seen)),
            }
        }
        String::from_utf8_lossy(&seen).into()
    }

    /// Presses the keys and Enter, and returns the answer.
    #[track_caller]
    fn enter(&mut self, keys: &str) -> String {
        self.press(keys).press("\r").until(DONE_READING);
        plain(&self.until(READING)).trim().into()
    }

    fn exit_code(&mut self) -> Option<i32> {
        self.child.wait().unwrap().code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

#[test]
fn an_entry_goes_on_while_a_bracket_is_open() {
    let folder = Folder::new();
    let mut terminal = Terminal::repl(&folder);
    assert_eq!(terminal.enter("tensor([1,\r2])"), "tensor([1, 2])\nint64[2] on cpu");
    assert!(terminal.enter("ones(\r\r").starts_with("error: syntax"));
    assert_eq!(terminal.press("\u{4}").exit_code(), Some(0));
}

#[test]
fn a_pasted_block_runs_as_a_script_or_else_line_by_line() {
    let folder = Folder::new();
    let mut terminal = Terminal::repl(&folder);
    let mut paste = |text: &str| terminal.enter(&format!("\u{1b}[200~{text}\u{1b}[201~"));
    assert_eq!(paste("let n = ones(3)\n\t.sum()\n\t.item();\nif n > 5 { 0 }\nelse { n }\n"), "3.0");
    assert_eq!(paste("let a = 1\nlet b = 2\na + b\nans * 2"), "3\n6");
}

#[test]
fn tab_completes_names_keywords_and_paths() {
    let folder = Folder::with(&[("library.rhai", "let loaded = 7;")]);
    let mut terminal = Terminal::repl(&folder);
    terminal.enter("let weights = ones(2, 3)");
    assert_eq!(terminal.enter("weig\t.transpo\t(0, 1).sum(0, #{ kee\ttrue }).shape"), "[1, 2]");
    terminal.enter(":load lib\t");
    assert_eq!(terminal.enter("loaded"), "7");
    assert_eq!(terminal.enter("\"libr\t\""), "\"library.rhai\"");
}

#[test]
fn an_open_call_shows_its_signature() {
    Terminal::repl(&Folder::new())
        .press("ones(2).narrow(")
        .until("narrow(dim: int, start: int, length: int)");
}

#[test]
fn history_is_saved_at_once_and_outlives_a_kill() {
    let folder = Folder::new();
    assert_eq!(Terminal::repl(&folder).enter("[6 *\r7]"), "[42]");
    assert_eq!(Terminal::repl(&folder).enter(UP), "[42]");
}

#[test]
fn ctrl_c_drops_the_line_or_stops_the_entry_and_keeps_the_variables() {
    let folder = Folder::new();
    let mut terminal = Terminal::repl(&folder);
    terminal.enter("let kept = 42");
    terminal.press("kept = 0").press(CTRL_C).until(READING);
    for _ in 0..2 {
        terminal.press("print(kept + 1); loop {}\r").until("43\r\n");
        assert!(plain(&terminal.press(CTRL_C).until(READING)).contains("error: interrupted"));
    }
    assert_eq!(terminal.enter("kept"), "42");
}

#[test]
fn ctrl_c_stops_a_script_and_says_where() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(&folder, &["-e", "print(1); loop {}"], &[]);
    terminal.until("1\r\n");
    terminal.press(CTRL_C).until("stopped here");
    assert_eq!(terminal.exit_code(), Some(130));
}

#[test]
fn ctrl_c_stops_a_test_run_with_its_counts() {
    let folder = Folder::with(&[("a.rhai", ""), ("b.rhai", "loop {}")]);
    let mut terminal = Terminal::start(&folder, &["test", ".", "-j", "1"], &[]);
    terminal.until("a.rhai");
    terminal.press(CTRL_C).until("1 passed, 0 failed, 0 skipped");
    assert_eq!(terminal.exit_code(), Some(130));
}

#[test]
fn code_is_coloured_unless_no_color_is_set() {
    let has_color = |variables| {
        let folder = Folder::new();
        let mut terminal = Terminal::start(&folder, &["--emulate-cuda"], variables);
        assert!(terminal.until(READING).contains("CUDA is emulated"));
        let screen = terminal.press("let t = ones(2).view(3)\r").until(READING);
        screen
            .split("\u{1b}[")
            .skip(1)
            .any(|code| code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').starts_with('m'))
    };
    assert!(has_color(&[]) && !has_color(&[("NO_COLOR", "1")]));
}

#[test]
fn a_terminal_that_cannot_edit_still_takes_several_lines() {
    let folder = Folder::new();
    let mut terminal = Terminal::start(&folder, &[], &[("TERM", "dumb")]);
    terminal.until(">>> ");
    terminal.press("[6 *\r7]\r").until("[42]");
}
