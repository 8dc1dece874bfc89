//! Stopping a script from outside: Ctrl-C, the time limit, and the memory limit.
//!
//! Each records its cause and raises the core's interrupt, which scripts and long kernels poll.

use std::sync::Once;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};

use super::{memory, terminal};
use crate::script::Report;
use crate::{Code, interrupt};

/// What a shell reports for a process that Ctrl-C has ended.
pub(super) const INTERRUPTED: u8 = 130;

/// How long a script has to notice an interrupt before its process may be ended.
pub(super) const GRACE: Duration = Duration::from_secs(2);

static OUT_OF_MEMORY: AtomicBool = AtomicBool::new(false);
static CLOCK: Mutex<Clock> = Mutex::new(Clock { deadline: None, limit: Duration::ZERO, has_expired: false });
static CLOCK_STARTED: Condvar = Condvar::new();

struct Clock {
    deadline: Option<Instant>,
    limit: Duration,
    has_expired: bool,
}

/// Makes Ctrl-C an interrupt. Another one ends the process if the first has gone unheeded.
pub(super) fn catch_ctrl_c() {
    let mut first = Instant::now();
    // Without the handler, Ctrl-C still ends the process.
    _ = ctrlc::set_handler(move || {
        if !interrupt::is_requested() {
            first = Instant::now();
            interrupt::request();
        } else if first.elapsed() > GRACE {
            std::process::exit(INTERRUPTED.into());
        }
    });
}

/// Called from inside the allocator, so it must not allocate.
pub(super) fn for_memory() {
    OUT_OF_MEMORY.store(true, Relaxed);
    interrupt::request();
}

/// Withdraws any interrupt, and allows what runs next `limit` from now.
pub(super) fn restart(limit: Option<Duration>) {
    static WATCHING: Once = Once::new();
    let mut clock = CLOCK.lock();
    let was_running = clock.deadline.is_some();
    let deadline = limit.map(|limit| Instant::now() + limit);
    *clock = Clock { deadline, limit: limit.unwrap_or_default(), has_expired: false };
    OUT_OF_MEMORY.store(false, Relaxed);
    interrupt::clear();
    // A running clock wakes at its old deadline, and then finds the new one.
    if limit.is_some() && !was_running {
        WATCHING.call_once(|| drop(std::thread::spawn(watch_clock)));
        CLOCK_STARTED.notify_one();
    }
}

fn watch_clock() {
    let mut clock = CLOCK.lock();
    loop {
        match clock.deadline {
            None => CLOCK_STARTED.wait(&mut clock),
            Some(deadline) if Instant::now() < deadline => _ = CLOCK_STARTED.wait_until(&mut clock, deadline),
            Some(_) => {
                (clock.deadline, clock.has_expired) = (None, true);
                interrupt::request();
            }
        }
    }
}

/// Until the result is dropped, ends the process if it outlives `limit` in a call that does not poll.
pub(super) fn exit_after(limit: Duration) -> Sender<()> {
    let (cancel, cancelled) = mpsc::channel();
    std::thread::spawn(move || {
        if cancelled.recv_timeout(limit + GRACE) == Err(RecvTimeoutError::Timeout) {
            terminal::report(&timeout(limit));
            std::process::exit(1);
        }
    });
    cancel
}

pub(super) fn timeout(limit: Duration) -> Report {
    let message = format!("stopped after {} s", limit.as_secs_f64());
    Report::new("timeout", message, Some("`--timeout SECONDS` sets this limit, and 0 lifts it".into()))
}

/// Gives the report of an interrupt its cause. Other reports pass unchanged.
pub(super) fn with_cause(report: Report) -> Report {
    let clock = CLOCK.lock();
    match report.code() == Code::Interrupted.name() {
        true if OUT_OF_MEMORY.load(Relaxed) => memory::exhausted().with_places_of(&report),
        true if clock.has_expired => timeout(clock.limit).with_places_of(&report),
        _ => report,
    }
}
