//! Knows whether one thread is still the only one.
//!
//! Note [Solo]. The first thread to come here may change counts and locks by a plain load and store, as long as it
//! is in [`alone`]. The second ends that for good. It is Dekker's handshake: the first thread sets `BUSY` and then
//! reads `ENDED`, the second sets `ENDED` and then reads `BUSY`. Both would need a fence in between, but the second
//! has the kernel run one on every processor, so the first needs none. Where the kernel cannot, nobody is alone.

use std::cell::Cell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

use parking_lot::Mutex;

/// Side by side, so that one address finds both.
static FLAGS: [AtomicBool; 2] = [const { AtomicBool::new(false) }; 2];
const BUSY: &AtomicBool = &FLAGS[0];
const ENDED: &AtomicBool = &FLAGS[1];

#[derive(Clone, Copy, PartialEq)]
enum Role {
    New,
    First,
    Later,
}

thread_local! {
    static ROLE: Cell<Role> = const { Cell::new(Role::New) };
}

/// Runs `step`, which is a few loads and stores, if no other thread can be using any count or lock.
#[inline(always)]
pub(super) fn alone<R>(step: impl FnOnce() -> R) -> Option<R> {
    if ROLE.get() != Role::First && !arrives_first() {
        return None;
    }
    BUSY.store(true, Relaxed);
    compiler_fence(SeqCst);
    let result = (!ENDED.load(Relaxed)).then(step);
    BUSY.store(false, Release);
    result
}

#[cold]
#[inline(never)]
fn arrives_first() -> bool {
    ROLE.get() == Role::New && arrive()
}

#[inline(never)]
fn arrive() -> bool {
    /// Held until the handshake is over, so that a third thread waits for it too.
    static HAS_FIRST: Mutex<bool> = Mutex::new(false);
    let mut has_first = HAS_FIRST.lock();
    if !*has_first && !ENDED.load(Relaxed) && system::can_fence_all() {
        *has_first = true;
        ROLE.set(Role::First);
        return true;
    }
    ENDED.store(true, SeqCst);
    if std::mem::take(&mut *has_first) {
        system::fence_all();
        while BUSY.load(Acquire) {
            std::thread::yield_now();
        }
    }
    ROLE.set(Role::Later);
    false
}

#[cfg(target_os = "linux")]
mod system {
    use libc::{MEMBARRIER_CMD_GLOBAL, MEMBARRIER_CMD_QUERY, SYS_membarrier, c_int, c_long, syscall};

    fn membarrier(command: c_int) -> c_long {
        // SAFETY: the call takes no memory.
        unsafe { syscall(SYS_membarrier, command, 0, 0) }
    }

    pub fn can_fence_all() -> bool {
        membarrier(MEMBARRIER_CMD_QUERY).max(0) & c_long::from(MEMBARRIER_CMD_GLOBAL) != 0
    }

    /// The faster commands have to be registered for, which takes as long, and every start would pay for it.
    pub fn fence_all() {
        if membarrier(MEMBARRIER_CMD_GLOBAL) != 0 {
            // A sandbox has closed since. In this time every processor's stores drain many times over.
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    pub fn can_fence_all() -> bool {
        false
    }

    pub fn fence_all() {}
}
