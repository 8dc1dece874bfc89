//! LibTorch's model of memory: a [`Storage`] owns one [`DataPtr`], which came from a [`Heap`] and is freed once.
//!
//! Storages are untyped bytes. Any alias may shrink one, so bounds are checked whenever bytes are used, under
//! the storage's lock, and not when a view is made.

mod contents;
pub mod cuda;
mod data_ptr;
mod heap;
mod history;
mod ranges;
mod roster;
mod storage;
mod watch;
mod weak_list;

pub(crate) use contents::Contents;
pub use data_ptr::{DataPtr, set_poison};
pub use heap::{Heap, Stats, set_max_memory};
pub use history::{Change, Event, Lineage, Step};
pub(crate) use history::{ViewKind, Write};
pub(crate) use roster::{Roster, Ticket};
pub use storage::Storage;
pub(crate) use storage::WeakStorage;
pub(crate) use watch::Watch;
