//! Where something happened, as a token that only the front end can read.

use std::cell::Cell;

thread_local! {
    static CURRENT: Cell<Site> = const { Cell::new(Site::UNKNOWN) };
}

/// A place in a user's source. The core stores it beside tensors, writes and saved values, and
/// hands it back in errors. While the current site is unknown, no such records are kept.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Site(pub u64);

impl Site {
    /// No place: the call came from Rust.
    pub const UNKNOWN: Site = Site(0);

    /// The site of the call that this thread is serving.
    #[inline]
    pub fn current() -> Site {
        CURRENT.get()
    }

    /// Makes this the current site, and returns the one it replaces.
    #[inline]
    pub fn enter(self) -> Site {
        CURRENT.replace(self)
    }

    /// Whether this names a place.
    #[inline]
    pub fn is_known(self) -> bool {
        self != Site::UNKNOWN
    }
}
