//! The worker threads.
//!
//! Workers start at the first job that is worth sharing, spin briefly between jobs, then park. The caller works
//! too, and never waits for a worker that has not joined in. While one caller has the workers, others (and
//! nested calls) run their jobs alone. Each thread begins on the same share of every job, which keeps its part
//! of a tensor in its own cache, and then helps with the others' shares. Jobs take their pieces forwards and
//! backwards by turns, so that each starts on what the one before it left in the cache.

use std::any::Any;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::base::{Error, Result, interrupt};

const MAX_THREADS: usize = 256;
/// The least cost that pays for another thread. A cost of 1 is the time to touch a cached byte.
const THREAD_COST: usize = 64 << 10;
/// The greatest cost between two looks at the interrupt flag.
const PIECE_COST: usize = 32 << 20;
const PIECES_PER_THREAD: usize = 8;
const SPIN: Duration = Duration::from_micros(400);

/// What `GATE` holds: a job's serial number, whether workers may still join it, and how many are in it.
const SERIAL: u64 = 1 << 32;
const OPEN: u64 = 1 << 31;
const INSIDE: u64 = OPEN - 1;

#[repr(align(128))]
struct Padded<T>(T);

static GATE: Padded<(AtomicU64, AtomicPtr<()>)> =
    Padded((AtomicU64::new(0), AtomicPtr::new(std::ptr::null_mut())));
/// The next piece of each thread's share.
static NEXT: [Padded<AtomicUsize>; MAX_THREADS] = [const { Padded(AtomicUsize::new(0)) }; MAX_THREADS];
static PARKED: [AtomicBool; MAX_THREADS] = [const { AtomicBool::new(false) }; MAX_THREADS];
/// Locked by the caller whose job is running. Worker `i` is at `i - 1`.
static WORKERS: Padded<Mutex<Vec<Thread>>> = Padded(Mutex::new(Vec::new()));
static BACKWARDS: Padded<AtomicBool> = Padded(AtomicBool::new(false));
/// 0 until it is first needed.
static THREADS: AtomicUsize = AtomicUsize::new(0);

/// Sets how many threads CPU kernels use, at most 256. With 0, one for each processor, which is the default.
pub fn set_num_threads(count: usize) {
    THREADS.store(count.min(MAX_THREADS), Relaxed);
}

/// How many threads CPU kernels use.
pub fn num_threads() -> usize {
    if THREADS.load(Relaxed) == 0 {
        let found = thread::available_parallelism().map_or(1, |count| count.get().min(MAX_THREADS));
        let _ = THREADS.compare_exchange(0, found, Relaxed, Relaxed);
    }
    THREADS.load(Relaxed).max(1)
}

/// Whether an interrupt may end a job between its pieces.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    OnInterrupt,
    Never,
}

type Work<'a> = &'a (dyn Fn(Range<usize>) -> Result<()> + Sync);

/// Calls `work` on ranges that together cover `0..units`, on several threads if `units * cost` pays for them.
///
/// The ranges depend on the thread count, so results must not depend on them. The first error ends the job.
#[inline]
pub fn split(units: usize, cost: usize, stop: Stop, work: Work) -> Result<()> {
    if units == 1 || units.saturating_mul(cost) < 2 * THREAD_COST {
        return work(0..units);
    }
    share(units, cost, stop, work)
}

/// [`split`] for work that cannot fail and is not to be abandoned.
#[inline]
pub fn split_all(units: usize, cost: usize, work: impl Fn(Range<usize>) + Sync) {
    let outcome = split(units, cost, Stop::Never, &|range| {
        work(range);
        Ok(())
    });
    debug_assert!(outcome.is_ok());
}

enum Failure {
    Error(Error),
    Panic(Box<dyn Any + Send>),
}

struct Job<'a> {
    work: Work<'a>,
    stop: Stop,
    units: usize,
    threads: usize,
    /// Pieces in each thread's share.
    share: usize,
    is_backwards: bool,
    failed: AtomicBool,
    failure: Mutex<Option<Failure>>,
}

impl Job<'_> {
    fn run_piece(&self, owner: usize, turn: usize) -> Result<()> {
        let piece = owner * self.share + if self.is_backwards { self.share - 1 - turn } else { turn };
        if self.stop == Stop::OnInterrupt {
            interrupt::check()?;
        }
        let pieces = self.threads * self.share;
        let edge = |piece: usize| piece * (self.units / pieces) + piece * (self.units % pieces) / pieces;
        let range = edge(piece)..edge(piece + 1);
        if range.is_empty() { Ok(()) } else { (self.work)(range) }
    }

    fn take_part(&self, thread: usize) {
        let pieces = || {
            for owner in (thread..self.threads).chain(0..thread) {
                while NEXT[owner].0.load(Relaxed) < self.share && !self.failed.load(Relaxed) {
                    let piece = NEXT[owner].0.fetch_add(1, Relaxed);
                    if piece < self.share {
                        self.run_piece(owner, piece)?;
                    }
                }
            }
            Ok(())
        };
        let failure = match catch_unwind(AssertUnwindSafe(pieces)) {
            Ok(Ok(())) => return,
            Ok(Err(error)) => Failure::Error(error),
            Err(panic) => Failure::Panic(panic),
        };
        self.failed.store(true, Relaxed);
        self.failure.lock().get_or_insert(failure);
    }
}

fn share(units: usize, cost: usize, stop: Stop, work: Work) -> Result<()> {
    let total = units.saturating_mul(cost);
    let wanted = num_threads().min(total / THREAD_COST).min(units);
    let mut workers = if wanted > 1 { WORKERS.0.try_lock() } else { None };
    let threads = workers.as_mut().map_or(1, |workers| hire(workers, wanted));
    let for_balance = (total / threads / THREAD_COST).clamp(1, PIECES_PER_THREAD);
    let share = for_balance.max(total / threads / PIECE_COST).min(units.div_ceil(threads)).min(1 << 22);
    let is_backwards = !BACKWARDS.0.load(Relaxed);
    BACKWARDS.0.store(is_backwards, Relaxed);
    let job = Job {
        work,
        stop,
        units,
        threads,
        share,
        is_backwards,
        failed: AtomicBool::new(false),
        failure: Mutex::new(None),
    };
    let Some(workers) = workers.filter(|_| threads > 1) else {
        return (0..share).try_for_each(|piece| job.run_piece(0, piece));
    };

    let (gate, posted) = &GATE.0;
    NEXT[..threads].iter().for_each(|next| next.0.store(0, Relaxed));
    posted.store(&raw const job as *mut (), Relaxed);
    gate.fetch_add(SERIAL | OPEN, SeqCst);
    for (worker, parked) in workers.iter().zip(&PARKED[1..threads]) {
        if parked.load(SeqCst) {
            worker.unpark();
        }
    }
    job.take_part(0);
    gate.fetch_and(!OPEN, Relaxed);
    let mut spins = 0u32;
    while gate.load(Acquire) & INSIDE != 0 {
        spins = spins.saturating_add(1);
        if spins < 4096 { std::hint::spin_loop() } else { thread::yield_now() }
    }
    drop(workers);
    match job.failure.into_inner() {
        None => Ok(()),
        Some(Failure::Error(error)) => Err(error),
        Some(Failure::Panic(panic)) => resume_unwind(panic),
    }
}

/// Starts workers until there are `wanted` threads or the system refuses, and says how many can work.
fn hire(workers: &mut Vec<Thread>, wanted: usize) -> usize {
    while workers.len() + 1 < wanted {
        let number = workers.len() + 1;
        match thread::Builder::new().name(format!("tensh-{number}")).spawn(move || serve(number)) {
            Ok(handle) => workers.push(handle.thread().clone()),
            Err(_) => break,
        }
    }
    wanted.min(workers.len() + 1)
}

fn serve(number: usize) {
    let (gate, posted) = &GATE.0;
    let mut served = 0;
    let mut idle_since = None;
    let mut spins = 0u32;
    loop {
        let is_new = |state: u64| state & OPEN != 0 && state / SERIAL != served;
        let state = gate.load(Relaxed);
        if is_new(state) && gate.compare_exchange(state, state + 1, Acquire, Relaxed).is_ok() {
            // SAFETY: the job was posted before the gate opened, and its caller waits while anyone is inside.
            let job = unsafe { &*(posted.load(Relaxed) as *const Job) };
            if number < job.threads {
                job.take_part(number);
                idle_since = None;
            }
            gate.fetch_sub(1, Release);
            served = state / SERIAL;
            continue;
        }
        std::hint::spin_loop();
        spins = spins.wrapping_add(1);
        if spins.is_multiple_of(256) && idle_since.get_or_insert_with(Instant::now).elapsed() > SPIN {
            PARKED[number].store(true, SeqCst);
            if !is_new(gate.load(SeqCst)) {
                thread::park();
            }
            PARKED[number].store(false, Relaxed);
            idle_since = None;
        }
    }
}
