//! A list of things that it does not keep alive.

use std::sync::{Arc, Weak};

use smallvec::SmallVec;

/// Dead entries are swept whenever the list has doubled, so it stays in proportion to the live ones.
pub(super) struct WeakList<T: ?Sized> {
    entries: SmallVec<[Weak<T>; 1]>,
    sweep_at: usize,
}

impl<T: ?Sized> WeakList<T> {
    const FIRST_SWEEP: usize = 8;

    pub const fn new() -> Self {
        Self { entries: SmallVec::new_const(), sweep_at: Self::FIRST_SWEEP }
    }

    #[inline]
    pub fn push(&mut self, entry: Weak<T>) {
        if self.entries.len() >= self.sweep_at {
            self.entries.retain(|entry| entry.strong_count() > 0);
            self.sweep_at = 2 * self.entries.len() + Self::FIRST_SWEEP;
        }
        self.entries.push(entry);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn live(&self) -> Vec<Arc<T>> {
        self.entries.iter().filter_map(Weak::upgrade).collect()
    }

    /// Keeps the live entries that `keep` accepts.
    pub fn retain(&mut self, mut keep: impl FnMut(&T) -> bool) {
        self.entries.retain(|entry| entry.upgrade().is_some_and(|entry| keep(&entry)));
    }
}
