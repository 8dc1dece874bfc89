//! Locks, which are a flag while one thread is alone. See Note [Solo].

use std::cell::UnsafeCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

use parking_lot::lock_api::RawMutex;

use super::solo::alone;
use crate::base::fill_in;

/// A lock that may be held for as long as a kernel runs.
pub(crate) type Lock<T> = Biased<parking_lot::RawMutex, T>;
pub(crate) type LockGuard<'a, T> = Guard<'a, parking_lot::RawMutex, T>;

/// A lock that is held only for a moment, and never while waiting.
pub(crate) type BriefLock<T> = Biased<spin::mutex::SpinMutex<(), spin::Yield>, T>;

pub(crate) struct Biased<R, T> {
    /// Whether the first thread took it while alone. It may still hold it when others have come.
    is_held_alone: AtomicBool,
    among_threads: R,
    value: UnsafeCell<T>,
}

// SAFETY: the flag is set only by a thread that is alone, and so before anyone takes the inner lock. Whoever takes
// that goes on only once the flag is clear. So there is one guard at a time.
unsafe impl<R: Sync, T: Send> Sync for Biased<R, T> {}

/// Stays on the thread that took the lock.
pub(crate) struct Guard<'a, R: RawMutex, T>(&'a Biased<R, T>, PhantomData<*mut T>);

impl<R: RawMutex, T> Biased<R, T> {
    pub const fn new(value: T) -> Self {
        Biased {
            is_held_alone: AtomicBool::new(false),
            among_threads: R::INIT,
            value: UnsafeCell::new(value),
        }
    }

    /// Writes an open lock, and lets `fill` write its value.
    ///
    /// # Safety
    ///
    /// `place` is valid for writes.
    #[inline(always)]
    pub unsafe fn fill(place: *mut Self, fill: impl FnOnce(*mut T)) {
        // SAFETY: the caller's promise.
        unsafe {
            fill_in!(place => Biased {
                is_held_alone: AtomicBool::new(false),
                among_threads: R::INIT,
                value => fill(UnsafeCell::raw_get(value)),
            })
        }
    }

    #[inline(always)]
    pub fn lock(&self) -> Guard<'_, R, T> {
        if !self.try_lock_alone() {
            self.lock_among_threads();
        }
        Guard(self, PhantomData)
    }

    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, R, T>> {
        (self.try_lock_alone() || self.try_lock_among_threads()).then(|| Guard(self, PhantomData))
    }

    #[inline(always)]
    pub fn get_mut(&mut self) -> &mut T {
        self.value.get_mut()
    }

    /// For whoever holds the lock, and does not look through its guard meanwhile.
    #[inline(always)]
    pub fn data_ptr(&self) -> *mut T {
        self.value.get()
    }

    #[inline(always)]
    fn try_lock_alone(&self) -> bool {
        let take = || {
            let was_held = self.is_held_alone.load(Relaxed);
            self.is_held_alone.store(true, Relaxed);
            !was_held
        };
        alone(take) == Some(true)
    }

    #[cold]
    fn try_lock_among_threads(&self) -> bool {
        !self.is_held_alone.load(Acquire) && self.among_threads.try_lock()
    }

    #[cold]
    fn lock_among_threads(&self) {
        self.among_threads.lock();
        while self.is_held_alone.load(Acquire) {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    #[cold]
    unsafe fn unlock_among_threads(&self) {
        // SAFETY: the caller holds the inner lock.
        unsafe { self.among_threads.unlock() }
    }
}

impl<R: RawMutex, T> Drop for Guard<'_, R, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.0.is_held_alone.load(Relaxed) {
            self.0.is_held_alone.store(false, Release);
        } else {
            // SAFETY: this guard holds the lock, and not by the flag.
            unsafe { self.0.unlock_among_threads() }
        }
    }
}

impl<R: RawMutex, T> Deref for Guard<'_, R, T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this is the only guard.
        unsafe { &*self.0.value.get() }
    }
}

impl<R: RawMutex, T> DerefMut for Guard<'_, R, T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: this is the only guard.
        unsafe { &mut *self.0.value.get() }
    }
}
