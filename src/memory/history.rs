//! Bounded records of what was done where, for diagnostics. They keep no tensor alive.

use std::collections::VecDeque;
use std::ops::Range;

use crate::base::{DType, Site};
use crate::layout::Layout;

/// What happened to a storage.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// A write somewhere within these bytes.
    Write(Range<usize>),
    /// A change of size.
    Resize {
        /// Bytes before.
        from: usize,
        /// Bytes after.
        to: usize,
    },
    /// Its data pointer was replaced or moved out.
    Replace {
        /// Bytes before.
        from: usize,
        /// Bytes after.
        to: usize,
    },
}

/// A change and where it was made.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// The call.
    pub site: Site,
    /// What it did; over all of its repeats, if any.
    pub change: Change,
    /// How many times in a row.
    pub times: u64,
}

/// A storage's latest events.
#[derive(Default)]
pub(super) struct History {
    pub events: VecDeque<Event>,
    /// Kept apart, so that later writes cannot push out the cause of a bounds error.
    pub last_shrink: Option<Event>,
}

impl History {
    const CAPACITY: usize = 8;

    pub fn record(&mut self, site: Site, change: Change) {
        if let Change::Resize { from, to } | Change::Replace { from, to } = change
            && to < from
        {
            self.last_shrink = Some(Event { site, change: change.clone(), times: 1 });
        }
        if let Some(last) = self.events.back_mut().filter(|last| last.site == site) {
            match (&mut last.change, &change) {
                (Change::Write(old), Change::Write(new)) => {
                    *old = old.start.min(new.start)..old.end.max(new.end)
                }
                (Change::Resize { to: old, .. }, Change::Resize { to: new, .. }) => *old = *new,
                _ => return self.push(site, change),
            }
            last.times += 1;
        } else {
            self.push(site, change);
        }
    }

    fn push(&mut self, site: Site, change: Change) {
        if self.events.len() == Self::CAPACITY {
            self.events.pop_front();
        }
        self.events.push_back(Event { site, change, times: 1 });
    }
}

/// A function that returns an alias.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ViewKind {
    pub name: &'static str,
    /// What `grad_fn` calls its node.
    pub backward: &'static str,
}

/// One call on the way from a tensor to an alias of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Step {
    /// Where it was called.
    pub site: Site,
    pub(crate) kind: &'static ViewKind,
}

impl Step {
    /// The function's name, such as `"transpose"`.
    pub fn name(&self) -> &'static str {
        self.kind.name
    }
}

/// The calls that led from a new tensor to an alias of it. It has a fixed size, so only the latest are kept.
#[derive(Clone, Debug, Default)]
pub struct Lineage {
    /// Where the first tensor of the chain was made.
    pub root: Site,
    /// The call after which the tensor was no longer contiguous.
    pub scattered_by: Option<Step>,
    /// The first call that may have given two elements one address.
    pub repeated_by: Option<Step>,
    latest: [Option<Step>; 4],
    depth: usize,
}

impl Lineage {
    pub(crate) fn starting_at(root: Site) -> Lineage {
        Lineage { root, ..Lineage::default() }
    }

    /// Adds the call that gave `layout`.
    #[inline]
    pub(crate) fn push(&mut self, step: Step, layout: &Layout) {
        self.latest[self.depth % self.latest.len()] = Some(step);
        self.depth += 1;
        if layout.is_contiguous() {
            (self.scattered_by, self.repeated_by) = (None, None);
        } else {
            self.scattered_by.get_or_insert(step);
            if self.repeated_by.is_none() && layout.may_overlap() {
                self.repeated_by = Some(step);
            }
        }
    }

    /// The latest calls, oldest first.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = Step> + '_ {
        (self.forgotten()..self.depth).filter_map(|at| self.latest[at % self.latest.len()])
    }

    /// How many earlier calls are no longer known.
    pub fn forgotten(&self) -> usize {
        self.depth.saturating_sub(self.latest.len())
    }
}

/// A write through a tensor, as the backward pass reports it.
#[derive(Clone, Debug)]
pub(crate) struct Write {
    pub site: Site,
    pub layout: Layout,
    pub dtype: DType,
    pub lineage: Lineage,
}
