//! Reference counts and locks that cost no atomic instruction until a second thread uses them.
//!
//! A call on a small tensor changes a dozen counts and locks, and as atomic instructions those took two fifths of
//! its time. Most programs, the shell among them, use tensors from one thread; kernel threads see only addresses.

mod counted;
mod lock;
mod solo;
pub(crate) mod spare;

pub(crate) use counted::{Count, Counted, Uncounted, Unique};
pub(crate) use lock::{BriefLock, Lock, LockGuard};
