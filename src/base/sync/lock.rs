//! Locks, which are a flag while one thread is alone. See Note [Solo].

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use parking_lot::lock_api::{self, GuardNoSend, RawMutex};

use super::solo::alone;

/// A lock that may be held for as long as a kernel runs.
pub(crate) type Lock<T> = lock_api::Mutex<Biased<parking_lot::RawMutex>, T>;
pub(crate) type LockGuard<'a, T> = lock_api::MutexGuard<'a, Biased<parking_lot::RawMutex>, T>;

/// A lock that is held only for a moment, and never while waiting.
pub(crate) type BriefLock<T> = lock_api::Mutex<Biased<spin::mutex::SpinMutex<(), spin::Yield>>, T>;

pub(crate) struct Biased<R> {
    /// Whether the first thread took it while alone. It may still hold it when others have come.
    is_held_alone: AtomicBool,
    among_threads: R,
}

impl<R: RawMutex> Biased<R> {
    #[inline(always)]
    fn try_lock_alone(&self) -> bool {
        let take = || {
            let was_held = self.is_held_alone.load(Relaxed);
            self.is_held_alone.store(true, Relaxed);
            !was_held
        };
        alone(take) == Some(true)
    }

    #[inline(never)]
    fn lock_among_threads(&self) {
        self.among_threads.lock();
        while self.is_held_alone.load(Acquire) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

// SAFETY: the flag is set only by a thread that is alone, and so before anyone takes the inner lock. Whoever takes
// that goes on only once the flag is clear.
unsafe impl<R: RawMutex> RawMutex for Biased<R> {
    const INIT: Self = Biased { is_held_alone: AtomicBool::new(false), among_threads: R::INIT };
    type GuardMarker = GuardNoSend;

    #[inline(always)]
    fn lock(&self) {
        if !self.try_lock_alone() {
            self.lock_among_threads();
        }
    }

    #[inline(always)]
    fn try_lock(&self) -> bool {
        self.try_lock_alone() || (!self.is_held_alone.load(Acquire) && self.among_threads.try_lock())
    }

    #[inline(always)]
    unsafe fn unlock(&self) {
        if self.is_held_alone.load(Relaxed) {
            self.is_held_alone.store(false, Release);
        } else {
            // SAFETY: the caller holds the lock, and not by the flag.
            unsafe { self.among_threads.unlock() }
        }
    }
}
