//! A process-wide request to stop, which long computations poll.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{Result, fail};

static REQUESTED: AtomicBool = AtomicBool::new(false);

/// Asks running work to stop. Safe to call from any thread. An in-place kernel that has begun finishes first.
pub fn request() {
    REQUESTED.store(true, Ordering::Relaxed);
}

/// Withdraws the request, once the work has stopped.
pub fn clear() {
    REQUESTED.store(false, Ordering::Relaxed);
}

/// Whether a stop has been requested.
#[inline]
pub fn is_requested() -> bool {
    REQUESTED.load(Ordering::Relaxed)
}

/// Fails with [`Code::Interrupted`](super::Code::Interrupted) if a stop has been requested.
#[inline]
pub fn check() -> Result<()> {
    if is_requested() {
        fail!(Interrupted, "interrupted");
    }
    Ok(())
}
