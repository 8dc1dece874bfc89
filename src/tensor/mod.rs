//! The tensor handle: what it points at, its version counter, and its place in the graph.

mod ask;
mod exchange;
pub(crate) mod graph;
mod print;
mod tracking;

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use tracking::Tracking;
pub(crate) use tracking::ViewOrigin;

use crate::base::{Code, DType, Error, Result, Scalar, Site, fail};
use crate::layout::Layout;
use crate::memory::{Lineage, Step, Storage, ViewKind, Write};
use crate::plan::Strided;

/// A handle to a tensor: sizes, strides, an offset and a dtype, on a [`Storage`].
///
/// As in Python, a clone of the handle names the same tensor; [`copy`](Self::copy) is PyTorch's `clone`.
/// Handles can be shared between threads, and each operation is atomic on the storages that it uses.
#[derive(Clone)]
pub struct Tensor(Arc<Inner>);

struct Inner {
    state: Mutex<State>,
    version: Arc<Version>,
    /// The tensor that this is a view of, which is never a view itself.
    base: Option<Tensor>,
    /// Whether `state` has `requires_grad` set or a node, so that operations need not lock to find out.
    tracked: AtomicBool,
    /// False for values saved for backward, which users never see.
    is_owner: bool,
}

struct State {
    /// On the null storage for an undefined tensor.
    data: Strided,
    lineage: Lineage,
    tracking: Tracking,
}

/// Counts in-place changes. Views and `detach` share it, and `.data` does not, so it cannot live in the storage.
#[derive(Default)]
pub(crate) struct Version {
    count: AtomicU64,
    last_site: AtomicU64,
}

impl Drop for Inner {
    #[inline]
    fn drop(&mut self) {
        let storage = &self.state.get_mut().data.storage;
        if self.is_owner && storage.is_valid() {
            storage.remove_tensor();
        }
    }
}

/// How an alias relates to its source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    /// The same version counter and base.
    View(ViewOrigin),
    /// The same version counter.
    Detached,
    /// Only the storage.
    Data,
}

/// A tensor or a plain number, as arithmetic takes either.
#[derive(Clone, Copy)]
pub enum Operand<'a> {
    /// A tensor.
    Tensor(&'a Tensor),
    /// A number, which takes the width of the tensors beside it.
    Scalar(Scalar),
}

impl<'a> From<&'a Tensor> for Operand<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Operand::Tensor(tensor)
    }
}

impl<T: Into<Scalar>> From<T> for Operand<'_> {
    fn from(number: T) -> Self {
        Operand::Scalar(number.into())
    }
}

/// Names a tensor without keeping it alive.
#[derive(Clone, Default)]
pub(crate) struct WeakTensor(Weak<Inner>);

impl WeakTensor {
    pub fn upgrade(&self) -> Option<Tensor> {
        self.0.upgrade().map(Tensor)
    }

    /// The tensor's [`Tensor::id`], which stays taken while this lives.
    pub fn id(&self) -> usize {
        self.0.as_ptr() as usize
    }
}

impl Tensor {
    /// ATen's `Tensor()`: safe to ask, and `undefined` to compute with.
    pub fn undefined() -> Tensor {
        Tensor::new(Strided {
            storage: Storage::null(),
            dtype: DType::F32,
            layout: Layout::contiguous(&[0]),
            made: Site::current(),
        })
    }

    /// A tensor with a version counter of its own.
    #[inline]
    pub(crate) fn new(data: Strided) -> Tensor {
        let state = State { lineage: Lineage::starting_at(data.made), data, tracking: Tracking::default() };
        Tensor::assemble(state, Arc::default(), None, true)
    }

    /// These elements under this tensor's version counter, for the backward pass alone.
    pub(crate) fn hidden_alias(&self, data: Strided) -> Tensor {
        Tensor::assemble(
            State { data, lineage: Lineage::default(), tracking: Tracking::default() },
            self.0.version.clone(),
            None,
            false,
        )
    }

    #[inline]
    fn assemble(state: State, version: Arc<Version>, base: Option<Tensor>, is_owner: bool) -> Tensor {
        let counts = is_owner && state.data.storage.is_valid();
        if counts {
            state.data.storage.add_tensor();
        }
        let listed = (counts && Site::current().is_known()).then(|| state.data.storage.borrow());
        let tensor = Tensor(Arc::new(Inner {
            state: Mutex::new(state),
            version,
            base,
            tracked: false.into(),
            is_owner,
        }));
        if let Some(storage) = listed {
            storage.list_alias(tensor.downgrade().0);
        }
        tensor
    }

    /// Another tensor on this storage, with the dtype and layout that `place` chooses. It has no node yet.
    #[inline]
    pub(crate) fn alias(
        &self,
        kind: &'static ViewKind,
        sharing: Sharing,
        place: impl FnOnce(&Strided) -> Result<(DType, Layout)>,
    ) -> Result<Tensor> {
        let site = Site::current();
        let source = self.0.state.lock();
        source.data.check_defined()?;
        let (dtype, layout) = place(&source.data)?;
        crate::layout::check_sizes(&layout.sizes)?;
        let mut lineage = source.lineage.clone();
        if site.is_known() {
            lineage.push(Step { site, kind }, &source.data.layout, &layout);
        }
        let data = Strided { storage: source.data.storage.borrow(), dtype, layout, made: site };
        let (tracking, base) = match sharing {
            Sharing::View(origin) => (
                source.tracking.for_view(origin, Step { site, kind }, self.version()),
                Some(self.0.base.as_ref().unwrap_or(self).clone()),
            ),
            _ => (Tracking::default(), None),
        };
        drop(source);
        let version = if sharing == Sharing::Data { Arc::default() } else { self.0.version.clone() };
        Ok(Tensor::assemble(State { data, lineage, tracking }, version, base, true))
    }

    /// A snapshot of what this tensor addresses.
    #[inline]
    pub(crate) fn snapshot(&self) -> Result<Strided> {
        self.peek(|data| data.check_defined().map(|()| data.clone()))
    }

    /// Looks at what this tensor addresses, under its lock: `look` must not use any tensor.
    #[inline]
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Strided) -> R) -> R {
        look(&self.0.state.lock().data)
    }

    /// Makes this tensor address other elements. Does not bump the version.
    pub(crate) fn repoint(&self, mut data: Strided, kind: &'static ViewKind) {
        let (site, storage) = (Site::current(), data.storage.borrow());
        data.made = site;
        let mut state = self.0.state.lock();
        let moved = state.data.storage != storage;
        let State { data: old, lineage, tracking } = &mut *state;
        tracking.leave_sizes(&old.layout.sizes);
        if moved {
            *lineage = Lineage::starting_at(site);
        } else if site.is_known() {
            lineage.push(Step { site, kind }, &old.layout, &data.layout);
        }
        let former = std::mem::replace(&mut state.data, data);
        drop(state);
        if moved && self.0.is_owner {
            storage.add_tensor();
            if former.storage.is_valid() {
                former.storage.remove_tensor();
            }
            if site.is_known() {
                storage.list_alias(self.downgrade().0);
            }
        }
    }

    /// Runs `write`, which changes the elements of `data`, this tensor's snapshot, and keeps the records of it.
    #[inline]
    pub(crate) fn write<R>(&self, data: &Strided, write: impl FnOnce() -> Result<R>) -> Result<R> {
        let counter = self.counter();
        data.storage.before_write(counter)?;
        let result = write().map_err(|error| self.blame_overlap(error))?;
        self.bump_version();
        let record = || Write {
            site: Site::current(),
            layout: data.layout.clone(),
            dtype: data.dtype,
            lineage: self.lineage(),
        };
        data.storage.after_write(counter, || data.byte_range(), record);
        Ok(result)
    }

    /// Adds the places to an error which says that this destination's elements share memory.
    #[cold]
    pub(crate) fn blame_overlap(&self, error: Error) -> Error {
        if error.code() != Code::Overlap || !error.labels().is_empty() || !self.layout().may_overlap() {
            return error;
        }
        let lineage = self.lineage();
        match lineage.repeated_by {
            Some(step) => error.with_label(step.site, format!("{step} made elements share memory")),
            None => error.with_label(lineage.root, "it was made here, with elements that share memory"),
        }
        .with_label(Site::current(), "this would write to that memory more than once")
    }

    #[inline]
    pub(crate) fn bump_version(&self) {
        self.0.version.count.fetch_add(1, Relaxed);
        self.0.version.last_site.store(Site::current().0, Relaxed);
    }

    /// PyTorch's `_version`: how often this tensor, its views or its detached aliases were changed in place.
    #[inline]
    pub fn version(&self) -> u64 {
        self.0.version.count.load(Relaxed)
    }

    /// Where the version was last bumped.
    pub(crate) fn last_changed_at(&self) -> Site {
        Site(self.0.version.last_site.load(Relaxed))
    }

    /// Identifies the version counter.
    #[inline]
    pub(crate) fn counter(&self) -> usize {
        Arc::as_ptr(&self.0.version) as usize
    }

    /// A number that no other live tensor has.
    #[inline]
    pub fn id(&self) -> usize {
        Arc::as_ptr(&self.0) as usize
    }

    /// How many handles name it, counting one for each view of it.
    pub(crate) fn handle_count(&self) -> usize {
        Arc::strong_count(&self.0)
    }

    pub(crate) fn downgrade(&self) -> WeakTensor {
        WeakTensor(Arc::downgrade(&self.0))
    }
}

impl Strided {
    #[inline]
    pub(crate) fn check_defined(&self) -> Result<()> {
        if !self.storage.is_valid() {
            fail!(Undefined, "this tensor is undefined"; "`defined()` tells; an undefined tensor has no storage, shape or values");
        }
        Ok(())
    }
}

impl Storage {
    /// The live tensors on this storage that were put there at a known [`Site`], oldest first.
    pub fn tensors(&self) -> Vec<Tensor> {
        let mut seen = std::collections::HashSet::new();
        let listed = self.listed_aliases().into_iter().filter_map(|alias| alias.downcast().ok().map(Tensor));
        listed
            .filter(|tensor| tensor.peek(|data| data.storage == *self) && seen.insert(tensor.id()))
            .collect()
    }
}
