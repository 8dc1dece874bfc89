//! A thread with room for deep scripts, on which running out of stack is an error and not a crash.

use std::cell::Cell;

use crate::base::{Result, fail, human_bytes};

/// The stack that a thread needs to reach tensh's limits on recursion and nesting.
pub const STACK_SIZE: usize = 1 << 30;

/// Left for the deepest expression that one function can hold, and for the kernel that it calls.
const RESERVE: usize = if cfg!(debug_assertions) { 16 << 20 } else { 4 << 20 };

thread_local! {
    /// The address below which no script function is entered; 0 if the stack's size is unknown.
    static FLOOR: Cell<usize> = const { Cell::new(0) };
}

#[inline(always)]
fn stack_pointer() -> usize {
    let marker = 0u8;
    (&raw const marker).addr()
}

/// Runs `body` on a new thread with `nbytes` of stack, usually [`STACK_SIZE`]. Only the pages in use take memory.
/// A recursion that would overflow it gets the error `limit`.
pub fn with_stack<R: Send>(nbytes: usize, body: impl FnOnce() -> R + Send) -> Result<R> {
    let nbytes = nbytes.max(2 * RESERVE);
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().name("script".into()).stack_size(nbytes);
        let started = thread.spawn_scoped(scope, || {
            FLOOR.set(stack_pointer().saturating_sub(nbytes - RESERVE));
            body()
        });
        match started {
            Ok(thread) => Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))),
            Err(error) => {
                fail!(OutOfMemory, "cannot start a thread with {} of stack: {error}", human_bytes(nbytes))
            }
        }
    })
}

/// Whether another call could overflow the stack.
#[inline]
pub(super) fn is_low() -> bool {
    stack_pointer() < FLOOR.get()
}
