//! Reverse-mode differentiation: recording operations, and walking the record backwards.

mod deposit;
mod engine;
mod saved;
mod tape;
mod views;

use std::cell::Cell;

pub use engine::grad;
pub(crate) use tape::{Differentiable, Tape};

thread_local! {
    static ENABLED: Cell<bool> = const { Cell::new(true) };
}

/// Whether this thread records operations.
#[inline]
pub fn is_grad_enabled() -> bool {
    ENABLED.get()
}

/// Runs `body` without recording.
pub fn no_grad<R>(body: impl FnOnce() -> R) -> R {
    with_mode(false, body)
}

/// Runs `body` with recording, also inside [`no_grad`].
pub fn enable_grad<R>(body: impl FnOnce() -> R) -> R {
    with_mode(true, body)
}

fn with_mode<R>(enabled: bool, body: impl FnOnce() -> R) -> R {
    struct Restore(bool);
    impl Drop for Restore {
        fn drop(&mut self) {
            ENABLED.set(self.0);
        }
    }
    let _restore = Restore(ENABLED.replace(enabled));
    body()
}
