//! Bounded records of what was done where, for diagnostics. They keep no tensor alive.

use std::fmt;
use std::mem::discriminant;
use std::ops::Range;

use crate::base::{DType, Site};
use crate::layout::Layout;
use crate::layout::overlap::Region;

/// How many of the calls that led to a tensor it remembers.
const KEPT_STEPS: usize = 4;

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
    /// What it did. Of repeated writes, the bytes that hold them all; of other repeats, the latest.
    pub change: Change,
    /// How many times this call did so.
    pub times: u64,
}

/// A storage's latest events, by the time of their last repeat.
#[derive(Default)]
pub(super) struct History {
    pub events: Vec<Event>,
    /// How many have been dropped to make room.
    pub forgotten: u64,
    /// Kept apart, so that later writes cannot push out the cause of a bounds error.
    last_shrink: Option<Event>,
}

impl History {
    const CAPACITY: usize = 8;

    pub fn record(&mut self, site: Site, change: Change) {
        match change {
            Change::Write(ref bytes) if bytes.is_empty() => return,
            Change::Resize { from, to } | Change::Replace { from, to } if to < from => {
                self.last_shrink = Some(Event { site, change: change.clone(), times: 1 })
            }
            _ => {}
        }
        // A loop must not push out everything else, so a call's repeats share one event, which moves to the end.
        let repeats =
            |earlier: &Event| earlier.site == site && discriminant(&earlier.change) == discriminant(&change);
        let Some(at) = self.events.iter().rposition(repeats) else { return self.push(site, change) };
        let event = &mut self.events[at];
        event.times += 1;
        match (&mut event.change, change) {
            (Change::Write(old), Change::Write(new)) => *old = old.start.min(new.start)..old.end.max(new.end),
            (old, new) => *old = new,
        }
        if at + 1 < self.events.len() {
            self.events[at..].rotate_left(1);
        }
    }

    /// The latest event that left fewer than `needed` bytes where there had been enough, or else the latest shrink.
    pub fn shrink_below(&self, needed: usize) -> Option<&Event> {
        let crosses = |event: &&Event| matches!(event.change, Change::Resize { from, to } | Change::Replace { from, to } if to < needed && needed <= from);
        self.last_shrink.iter().chain(self.events.iter().rev()).find(crosses).or(self.last_shrink.as_ref())
    }

    fn push(&mut self, site: Site, change: Change) {
        if self.events.len() == Self::CAPACITY {
            self.events.remove(0);
            self.forgotten += 1;
        }
        self.events.push(Event { site, change, times: 1 });
    }
}

/// A function that returns an alias.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct ViewKind {
    pub name: &'static str,
    /// What `grad_fn` calls its node.
    pub backward: &'static str,
}

impl ViewKind {
    /// Whether it can give two elements one address. Most cannot, which spares them the test.
    #[inline(always)]
    fn can_repeat(&self) -> bool {
        matches!(self.name, "expand" | "unfold" | "as_strided" | "resize_" | "set_" | "data")
    }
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

/// The call as the subject of a sentence.
impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.name().starts_with('[') {
            f.write_str("this subscript")
        } else {
            write!(f, "`{}`", self.name())
        }
    }
}

/// Where a layout is not contiguous: the outermost four places at which neighbouring dimensions
/// cannot merge, each as a 16-bit hash of their strides. Zero for a contiguous layout.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Seams(u64);

impl Seams {
    #[inline(always)]
    fn of(layout: &Layout) -> Seams {
        if layout.run_length().is_some() { Seams(0) } else { Seams::of_any(layout) }
    }

    /// A plain loop, since every view of such a view pays for it.
    fn of_any(layout: &Layout) -> Seams {
        let (sizes, strides) = (layout.sizes(), layout.strides());
        let (mut seams, mut inner, mut expected) = (0, -1, 1);
        for dim in (0..sizes.len().min(strides.len())).rev() {
            let (size, stride) = (sizes[dim], strides[dim]);
            if size == 0 {
                return Seams(0);
            } else if size > 1 {
                if stride != expected {
                    seams = seams << 16 | Seams::hash(stride, inner);
                }
                (inner, expected) = (stride, stride.wrapping_mul(size));
            }
        }
        Seams(seams)
    }

    /// Never zero.
    #[inline]
    fn hash(outer_stride: i64, inner_stride: i64) -> u64 {
        const MIXER: u64 = 0x9e37_79b9_7f4a_7c15;
        ((outer_stride as u64).wrapping_mul(MIXER) ^ inner_stride as u64).wrapping_mul(MIXER) >> 48 | 1
    }

    fn has(self, outer_stride: i64, inner_stride: i64) -> bool {
        (0..4).any(|at| self.0 >> (16 * at) & 0xffff == Seams::hash(outer_stride, inner_stride))
    }
}

/// The calls that led from a new tensor to an alias of it. It has a fixed size, so only the latest are kept.
#[derive(Clone, Debug)]
pub struct Lineage {
    /// Where the first tensor of the chain was made.
    pub root: Site,
    /// The call after which the tensor was no longer contiguous. None if it is, or never was.
    pub scattered_by: Option<Step>,
    /// The call that may have given two elements one address. None if none have one, or some always had.
    pub repeated_by: Option<Step>,
    latest: [Option<Step>; KEPT_STEPS],
    /// Those of the layout that each of `latest` was called on.
    seams: [Seams; KEPT_STEPS],
    depth: usize,
}

impl Default for Lineage {
    fn default() -> Lineage {
        Lineage::EMPTY
    }
}

impl Lineage {
    pub(crate) const EMPTY: Lineage = Lineage {
        root: Site::UNKNOWN,
        scattered_by: None,
        repeated_by: None,
        latest: [None; KEPT_STEPS],
        seams: [Seams(0); KEPT_STEPS],
        depth: 0,
    };

    /// Makes an empty one a copy of `source`.
    #[inline(always)]
    pub(crate) fn continue_from(&mut self, source: &Lineage) {
        if source.depth == 0 { self.root = source.root } else { self.clone_from(source) }
    }

    /// Adds the call that turned the layout `from` into `to`. It may be blamed in vain: read through [`Self::ending_in`].
    #[inline(always)]
    pub(crate) fn push(&mut self, step: Step, from: &Layout, to: &Layout) {
        let (at, before) = (self.depth % KEPT_STEPS, Seams::of(from));
        (self.latest[at], self.seams[at]) = (Some(step), before);
        self.depth += 1;
        if before == Seams(0) {
            (self.scattered_by, self.repeated_by) = (Some(step), None);
        }
        if step.kind.can_repeat() && to.may_overlap() && !from.may_overlap() {
            self.repeated_by = Some(step);
        }
    }

    /// As it is to be read for a tensor with this layout.
    pub(crate) fn ending_in(&self, layout: &Layout) -> Lineage {
        match layout.is_contiguous() {
            true => Lineage { scattered_by: None, repeated_by: None, ..self.clone() },
            false => self.clone(),
        }
    }

    /// The call that kept two dimensions with these strides from merging. None if they never could.
    pub(crate) fn cause_of_seam(&self, outer_stride: i64, inner_stride: i64) -> Option<Step> {
        let mut kept = (self.forgotten()..self.depth).rev().map(|depth| depth % KEPT_STEPS);
        let cause = kept.find(|&at| !self.seams[at].has(outer_stride, inner_stride));
        cause.map_or(self.scattered_by, |at| self.latest[at])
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

impl Write {
    pub fn region(&self) -> Region<'_> {
        (&self.layout, self.dtype.size())
    }
}
