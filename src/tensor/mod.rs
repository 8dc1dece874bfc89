//! The tensor handle: what it points at, its version counter, and its place in the graph.

mod alias;
mod ask;
mod exchange;
pub(crate) mod graph;
mod print;
mod tracking;

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

pub(crate) use alias::Sharing;
use tracking::Tracking;
pub(crate) use tracking::ViewOrigin;

use crate::base::{
    BriefLock, Code, Count, Counted, DType, Error, Result, Scalar, Site, Uncounted, Unique, fail, fill_in,
};
use crate::layout::Layout;
use crate::memory::{Lineage, Step, Storage, Ticket, ViewKind, Write};
use crate::plan::Strided;

/// A handle to a tensor: sizes, strides, an offset and a dtype, on a [`Storage`].
///
/// As in Python, a clone of the handle names the same tensor; [`copy`](Self::copy) is PyTorch's `clone`.
/// Handles can be shared between threads, and each operation is atomic on the storages that it uses.
#[derive(Clone)]
pub struct Tensor(Counted<Inner>);

struct Inner {
    state: BriefLock<State>,
    kinship: Kinship,
    /// Whether `state` has `requires_grad` set or a node, so that operations need not lock to find out.
    tracked: AtomicBool,
    /// For values of the backward pass, which users never see, and which do not count as owners.
    is_hidden: bool,
}

/// Whose version counter a tensor has.
enum Kinship {
    /// Its own, which is made when it is first changed or shared.
    Own(OnceLock<Counted<Version>>),
    /// Another's, without being its view.
    SharesVersion(Counted<Version>),
    /// That of its base, which is never a view itself.
    ViewOf(Tensor),
}

struct State {
    /// On the null storage for an undefined tensor.
    data: Strided,
    lineage: Lineage,
    tracking: Tracking,
    /// Its place on its storage's roster. Hidden and undefined tensors have none.
    ticket: Option<Ticket>,
}

impl State {
    /// Puts the tensor at `address` on its storage's roster.
    #[inline(always)]
    fn enrol(&mut self, address: usize) {
        if self.data.storage.is_valid() {
            self.ticket =
                Some(self.data.storage.roster().enter(Site::current().is_known().then_some(address)));
        }
    }

    #[inline(always)]
    fn withdraw(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.data.storage.roster().leave(ticket);
        }
    }
}

/// Counts in-place changes. Views and `detach` share it, and `.data` does not, so it cannot live in the storage.
#[derive(Default)]
pub(crate) struct Version {
    count: Count,
    last_site: AtomicU64,
}

impl Inner {
    /// A plain tensor. See Note [In place].
    ///
    /// # Safety
    ///
    /// `fill_data` writes its elements.
    #[inline(always)]
    unsafe fn new(fill_data: impl FnOnce(*mut Strided), kinship: Kinship) -> Unique<Inner> {
        // SAFETY: the caller's promise.
        unsafe {
            let fill_state = |place: *mut State| {
                fill_in!(place => State {
                    data => fill_data(data),
                    lineage: Lineage::EMPTY,
                    tracking: Tracking::NONE,
                    ticket: None,
                })
            };
            Unique::filled(
                #[inline(always)]
                |place: *mut Inner| {
                    fill_in!(place => Inner {
                        state => BriefLock::fill(state, fill_state),
                        kinship: kinship,
                        tracked: false.into(),
                        is_hidden: false,
                    })
                },
            )
        }
    }

    #[inline(always)]
    fn around(data: Strided, kinship: Kinship) -> Unique<Inner> {
        // SAFETY: that writes the elements.
        unsafe { Inner::new(|place| place.write(data), kinship) }
    }
}

impl Drop for Inner {
    #[inline(always)]
    fn drop(&mut self) {
        self.state.get_mut().withdraw();
    }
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
pub(crate) struct WeakTensor(Uncounted<Inner>);

impl WeakTensor {
    pub fn upgrade(&self) -> Option<Tensor> {
        self.0.upgrade().map(Tensor)
    }

    /// The tensor's [`Tensor::id`], which stays taken while this lives.
    pub fn id(&self) -> usize {
        self.0.address()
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
    pub(crate) fn new(data: Strided) -> Tensor {
        let mut inner = Inner::around(data, Kinship::Own(OnceLock::new()));
        let (address, state) = (inner.address(), inner.get().state.get_mut());
        state.lineage.root = state.data.made;
        state.enrol(address);
        Tensor(inner.share())
    }

    /// A value of the backward pass, which users never see.
    pub(crate) fn hidden(data: Strided) -> Tensor {
        Tensor::hidden_with(data, Kinship::Own(OnceLock::new()))
    }

    /// These elements under this tensor's version counter, for the backward pass alone.
    pub(crate) fn hidden_alias(&self, data: Strided) -> Tensor {
        Tensor::hidden_with(data, Kinship::SharesVersion(self.shared_version().clone()))
    }

    #[inline]
    fn hidden_with(data: Strided, kinship: Kinship) -> Tensor {
        let mut inner = Inner::around(data, kinship);
        inner.get().is_hidden = true;
        Tensor(inner.share())
    }

    /// The tensor that this is a view of.
    #[inline]
    pub fn base(&self) -> Option<&Tensor> {
        if let Kinship::ViewOf(base) = &self.0.kinship { Some(base) } else { None }
    }

    /// Its base, or itself.
    #[inline]
    fn root(&self) -> &Tensor {
        self.base().unwrap_or(self)
    }

    #[inline]
    fn shared_version(&self) -> &Counted<Version> {
        match &self.root().0.kinship {
            Kinship::Own(own) => own.get_or_init(|| Counted::new(Version::default())),
            Kinship::SharesVersion(version) => version,
            Kinship::ViewOf(_) => unreachable!("a base is no view"),
        }
    }

    /// A snapshot of what this tensor addresses.
    #[inline]
    pub(crate) fn snapshot(&self) -> Result<Strided> {
        let state = self.0.state.lock();
        state.data.check_defined()?;
        state.data.clone_with(Ok)
    }

    /// Looks at what this tensor addresses, under its lock: `look` must not use any tensor.
    #[inline(always)]
    pub(crate) fn peek<R>(&self, look: impl FnOnce(&Strided) -> R) -> R {
        look(&self.0.state.lock().data)
    }

    /// Makes this tensor address other elements. Does not bump the version.
    pub(crate) fn repoint(&self, mut data: Strided, kind: &'static ViewKind) {
        let site = Site::current();
        data.made = site;
        let mut state = self.0.state.lock();
        let moved = state.data.storage != data.storage;
        let State { data: old, lineage, tracking, .. } = &mut *state;
        tracking.leave_sizes(&old.layout.sizes);
        if moved {
            *lineage = Lineage::EMPTY;
            lineage.root = site;
            state.withdraw();
        } else if site.is_known() {
            lineage.push(Step { site, kind }, &old.layout, &data.layout);
        }
        let former = std::mem::replace(&mut state.data, data);
        if moved && !self.0.is_hidden {
            state.enrol(self.id());
        }
        // Freeing a storage may take long.
        drop(state);
        drop(former);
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
        let version = self.shared_version();
        version.count.up();
        version.last_site.store(Site::current().0, Relaxed);
    }

    /// PyTorch's `_version`: how often this tensor, its views or its detached aliases were changed in place.
    #[inline]
    pub fn version(&self) -> u64 {
        match &self.root().0.kinship {
            Kinship::Own(own) => own.get().map_or(0, |version| version.count.get() as u64),
            _ => self.shared_version().count.get() as u64,
        }
    }

    /// Where the version was last bumped.
    pub(crate) fn last_changed_at(&self) -> Site {
        Site(self.shared_version().last_site.load(Relaxed))
    }

    /// Identifies the version counter.
    #[inline]
    pub(crate) fn counter(&self) -> usize {
        self.shared_version().address()
    }

    /// A number that no other live tensor has.
    #[inline]
    pub fn id(&self) -> usize {
        self.0.address()
    }

    /// How many handles name it, counting one for each view of it.
    pub(crate) fn handle_count(&self) -> usize {
        self.0.count()
    }

    pub(crate) fn downgrade(&self) -> WeakTensor {
        WeakTensor(self.0.downgrade())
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
        let roster = self.roster();
        // SAFETY: a tensor that is being dropped withdraws first, and needs the roster's lock for that.
        roster.addresses().filter_map(|address| unsafe { Counted::revive(address) }.map(Tensor)).collect()
    }
}
