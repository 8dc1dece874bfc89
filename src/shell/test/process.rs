//! Starts one file's process and follows it to its end, whether it finishes, hangs or crashes.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::{Duration, Instant};

use super::protocol::{Event, Failure, Verdict};
use super::{DEFAULT_TIMEOUT, Selection, TOP_LEVEL};
use crate::script::Report;
use crate::shell::settings::Settings;
use crate::shell::{stop, terminal};
use crate::{Code, Error, Result};

/// How soon a silent process is looked at again.
const POLL: Duration = Duration::from_millis(50);

/// A test keeps the end of its output, up to this many bytes.
const MAX_OUTPUT: usize = 64 << 10;

pub(super) struct TestResult {
    pub name: String,
    pub verdict: Verdict,
    pub time: Duration,
    /// What it printed, if it failed.
    pub output: String,
}

pub(super) struct FileResult {
    pub path: String,
    pub tests: Vec<TestResult>,
    pub time: Duration,
    pub blessed: usize,
    /// Whether the runner ended it, after Ctrl-C or another file's failure.
    pub was_cancelled: bool,
}

impl FileResult {
    pub fn failures(&self) -> impl Iterator<Item = (&TestResult, &Failure)> {
        self.tests.iter().filter_map(|test| {
            if let Verdict::Failed(failure) = &test.verdict { Some((test, failure)) } else { None }
        })
    }
}

/// A test that has begun, or the top level of the file.
#[derive(Default)]
struct Running {
    name: String,
    lines: VecDeque<String>,
    nbytes: usize,
    dropped: usize,
}

impl Running {
    fn print(&mut self, mut line: String) {
        line.truncate(line.floor_char_boundary(MAX_OUTPUT - 1));
        self.nbytes += line.len() + 1;
        self.lines.push_back(line);
        while self.nbytes > MAX_OUTPUT {
            self.nbytes -= self.lines.pop_front().map_or(0, |line| line.len() + 1);
            self.dropped += 1;
        }
    }

    fn end(self, verdict: Verdict, time: Duration) -> TestResult {
        let dropped = (self.dropped > 0).then(|| format!("({} earlier lines are left out)", self.dropped));
        let lines = dropped.into_iter().chain(self.lines).filter(|_| matches!(verdict, Verdict::Failed(_)));
        TestResult { name: self.name, output: lines.map(|line| line + "\n").collect(), verdict, time }
    }
}

pub(super) struct Launcher {
    program: PathBuf,
    args: Vec<String>,
    limit: Option<Duration>,
}

impl Launcher {
    pub fn new(selection: &Selection, settings: &Settings) -> Result<Launcher> {
        let program = std::env::current_exe()
            .map_err(|error| Error::new(Code::File, format!("cannot find the tensh program: {error}")))?;
        let color = if terminal::has_color() { "always" } else { "never" };
        let mut args =
            vec!["test-file".into(), format!("--width={}", terminal::width()), format!("--color={color}")];
        args.extend(settings.to_args().into_iter().chain(selection.to_args()));
        Ok(Launcher { program, args, limit: settings.timeout_or(DEFAULT_TIMEOUT) })
    }

    fn spawn(&self, path: &Path) -> io::Result<(Child, Receiver<Event>)> {
        let (reader, writer) = io::pipe()?;
        let mut command = Command::new(&self.program);
        command
            .args(&self.args)
            .arg("--")
            .arg(path)
            .stdin(Stdio::piped())
            .stdout(writer.try_clone()?)
            .stderr(writer);
        let (child, (sender, events)) = (command.spawn()?, mpsc::sync_channel(256));
        let lines = BufReader::new(reader).split(b'\n').map_while(io::Result::ok);
        let mut parsed = lines.flat_map(|line| Event::read(&String::from_utf8_lossy(&line)));
        std::thread::spawn(move || parsed.try_for_each(|event| sender.send(event)).is_ok());
        Ok((child, events))
    }

    pub fn run(&self, path: &Path, is_cancelled: &dyn Fn() -> bool) -> FileResult {
        let started = Instant::now();
        let mut result = FileResult {
            path: path.display().to_string(),
            tests: Vec::new(),
            time: Duration::ZERO,
            blessed: 0,
            was_cancelled: false,
        };
        let mut running = vec![Running { name: TOP_LEVEL.into(), ..Running::default() }];
        let mut since = started;
        let crash = |message| Report::new("crash", message, None);
        let fault = match self.spawn(path) {
            Err(error) => Some(crash(format!("cannot start a process for this file: {error}"))),
            Ok((mut child, events)) => {
                // Waiting would close it, which tells the process to leave.
                let _lifeline = child.stdin.take();
                let fault = loop {
                    match events.recv_timeout(POLL) {
                        Ok(Event::Done) => break None,
                        Ok(Event::Output(line)) => {
                            running.last_mut().expect("the top level stays").print(line)
                        }
                        Ok(Event::Blessed(count)) => result.blessed = count,
                        Ok(Event::Begin(name)) => {
                            running.push(Running { name, ..Running::default() });
                            since = Instant::now();
                        }
                        Ok(Event::End { name, verdict, time }) => {
                            let test = if running.len() > 1 {
                                running.pop()
                            } else {
                                running.first_mut().map(std::mem::take)
                            };
                            result
                                .tests
                                .push(Running { name, ..test.unwrap_or_default() }.end(verdict, time));
                            running[0].name = TOP_LEVEL.into();
                            since = Instant::now();
                        }
                        Err(RecvTimeoutError::Timeout) => {}
                        Err(RecvTimeoutError::Disconnected) => {
                            let status = child
                                .wait()
                                .map_or_else(|error| error.to_string(), |status| status.to_string());
                            // Ctrl-C reaches that process too, perhaps before it reaches this one.
                            std::thread::sleep(POLL);
                            result.was_cancelled = is_cancelled();
                            break Some(crash(format!("the file's process ended early, with {status}")));
                        }
                    }
                    if is_cancelled() {
                        result.was_cancelled = true;
                        break None;
                    }
                    if let Some(limit) = self.limit.filter(|&limit| since.elapsed() > limit + stop::GRACE) {
                        break Some(stop::timeout(limit));
                    }
                };
                _ = child.kill();
                _ = child.wait();
                fault
            }
        };
        if let Some((report, test)) = fault.filter(|_| !result.was_cancelled).zip(running.pop()) {
            result.tests.push(test.end(Verdict::failed(&report, terminal::width()), since.elapsed()));
        }
        FileResult { time: started.elapsed(), ..result }
    }
}
