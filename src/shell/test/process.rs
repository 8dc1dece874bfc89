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
    name: Option<String>,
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
}

/// What a process has reported so far.
#[derive(Default)]
struct Progress {
    top_level: Running,
    /// Innermost last.
    running: Vec<Running>,
    ended: Vec<TestResult>,
    blessed: usize,
}

impl Progress {
    /// Ends the innermost test, or else the top level.
    fn end(&mut self, name: Option<String>, verdict: Verdict, time: Duration) {
        let test = self.running.pop().unwrap_or_else(|| std::mem::take(&mut self.top_level));
        let name = name.or(test.name).unwrap_or_else(|| TOP_LEVEL.into());
        let dropped = (test.dropped > 0).then(|| format!("({} earlier lines are left out)", test.dropped));
        let lines = dropped.into_iter().chain(test.lines).filter(|_| matches!(verdict, Verdict::Failed(_)));
        self.ended.push(TestResult { name, output: lines.map(|line| line + "\n").collect(), verdict, time });
    }
}

enum End {
    Done,
    Cancelled,
    /// It crashed, or did not heed its time limit.
    Fault(Report),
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
        std::thread::spawn(move || parsed.all(|event| sender.send(event).is_ok()));
        Ok((child, events))
    }

    pub fn run(&self, path: &Path, is_cancelled: &dyn Fn() -> bool) -> FileResult {
        let (started, mut progress) = (Instant::now(), Progress::default());
        let end = match self.spawn(path) {
            Err(error) => End::Fault(crash(format!("cannot start a process for this file: {error}"))),
            Ok((mut child, events)) => {
                // Waiting would close it, which tells the process to leave.
                let _lifeline = child.stdin.take();
                let end = self.follow(&mut child, &events, &mut progress, is_cancelled);
                _ = child.kill();
                _ = child.wait();
                end
            }
        };
        if let End::Fault(report) = &end {
            progress.end(None, Verdict::failed(report, terminal::width()), Duration::ZERO);
        }
        FileResult {
            path: path.display().to_string(),
            tests: progress.ended,
            time: started.elapsed(),
            blessed: progress.blessed,
            was_cancelled: matches!(end, End::Cancelled),
        }
    }

    fn follow(
        &self,
        child: &mut Child,
        events: &Receiver<Event>,
        progress: &mut Progress,
        is_cancelled: &dyn Fn() -> bool,
    ) -> End {
        let mut since = Instant::now();
        while !is_cancelled() {
            let event = events.recv_timeout(POLL);
            if let Ok(Event::Begin(_) | Event::End { .. }) = event {
                since = Instant::now();
            }
            match event {
                Ok(Event::Done) => return End::Done,
                Ok(Event::Begin(name)) => {
                    progress.running.push(Running { name: Some(name), ..Running::default() })
                }
                Ok(Event::Output(line)) => {
                    progress.running.last_mut().unwrap_or(&mut progress.top_level).print(line)
                }
                Ok(Event::End { name, verdict, time }) => progress.end(Some(name), verdict, time),
                Ok(Event::Blessed(count)) => progress.blessed = count,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => {
                    let status =
                        child.wait().map_or_else(|error| error.to_string(), |status| status.to_string());
                    // Ctrl-C reaches that process too, perhaps before it reaches this one.
                    std::thread::sleep(POLL);
                    if !is_cancelled() {
                        return End::Fault(crash(format!("the file's process ended early, with {status}")));
                    }
                }
            }
            if let Some(limit) = self.limit.filter(|&limit| since.elapsed() > limit + stop::GRACE) {
                return End::Fault(stop::timeout(limit));
            }
        }
        End::Cancelled
    }
}

fn crash(message: String) -> Report {
    Report::new(
        "crash",
        message,
        Some("the output above may say why; the file's later tests did not run".into()),
    )
}
