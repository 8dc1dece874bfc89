//! The checks and locks around every kernel.

use std::ops::Range;

use super::Strided;
use crate::backend::kernel::{Kernel, Outcome};
use crate::base::{Code, Device, Error, LockGuard, Result, Site, fail};
use crate::layout::overlap::{clashing_indices, shares_bytes};
use crate::memory::Contents;

/// How a kernel uses one of its tensors.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Read,
    /// Read in step with the output, so it may be the very same elements.
    ReadInStep,
    /// Every element is written and none is read.
    Overwrite,
    /// Elements are read or left alone, as well as written.
    Update,
}

impl Role {
    fn writes(self) -> bool {
        matches!(self, Role::Overwrite | Role::Update)
    }
}

pub(super) type Part<'a> = (&'a Strided, Role);

/// The most tensors that a kernel has.
pub(super) const MAX_PARTS: usize = 5;

/// The locks of the parts' storages, each taken once.
pub(super) struct Locks<'a> {
    guards: [Option<LockGuard<'a, Contents>>; MAX_PARTS],
    /// For each part, the first part on its storage, which has the guard.
    holders: [usize; MAX_PARTS],
    /// Whether some parts are on one storage.
    has_aliases: bool,
}

impl<'a> Locks<'a> {
    #[inline(always)]
    fn take(parts: &[Part<'a>]) -> Locks<'a> {
        let mut locks =
            Locks { guards: [const { None }; MAX_PARTS], holders: [0; MAX_PARTS], has_aliases: false };
        let mut is_contended = false;
        for (at, (part, _)) in parts.iter().enumerate() {
            let holder =
                parts[..at].iter().position(|(other, _)| other.storage == part.storage).unwrap_or(at);
            locks.holders[at] = holder;
            if holder == at {
                locks.guards[at] = part.storage.try_lock();
                is_contended |= locks.guards[at].is_none();
            } else {
                locks.has_aliases = true;
            }
        }
        if is_contended {
            locks.wait_in_order(parts);
        }
        locks
    }

    /// Waiting could deadlock in any order but that of the storages' ids.
    #[cold]
    fn wait_in_order(&mut self, parts: &[Part<'a>]) {
        self.guards = [const { None }; MAX_PARTS];
        let mut order: Vec<usize> = (0..parts.len()).filter(|&at| self.holders[at] == at).collect();
        order.sort_by_key(|&at| parts[at].0.storage.id());
        order.into_iter().for_each(|at| self.guards[at] = Some(parts[at].0.storage.lock()));
    }

    /// The contents of the storage of the part at this position.
    #[inline(always)]
    pub fn of(&mut self, part: usize) -> &mut Contents {
        self.guards[self.holders[part]].as_mut().expect("a holder has a guard")
    }
}

/// Locks the parts' storages, checks bounds and overlap, and calls `run` with each part's first address.
/// With a `queue`, `run` uses pinned memory only in a copy that it queues on that device.
///
/// # Safety
///
/// If `run` succeeds, it has written every element of each [`Role::Overwrite`] part.
#[inline]
pub(super) unsafe fn with_addresses<R>(
    parts: &[Part],
    queue: Option<u8>,
    run: impl FnOnce(&[usize], &mut Locks) -> Result<R>,
) -> Result<R> {
    // SAFETY: the caller's promise.
    unsafe { with_extents(parts, queue, |part| part.layout.extent(part.dtype.size()), run) }
}

/// [`with_addresses`], for a caller that has a quicker way to each part's [`extent`](crate::Layout::extent).
#[inline(always)]
unsafe fn with_extents<R>(
    parts: &[Part],
    queue: Option<u8>,
    extent: impl Fn(&Strided) -> (Range<usize>, bool),
    run: impl FnOnce(&[usize], &mut Locks) -> Result<R>,
) -> Result<R> {
    let mut locks = Locks::take(parts);
    let (mut addresses, mut has_gaps) = ([0; MAX_PARTS], false);
    let (mut ranges, mut dense) = ([const { 0..0 }; MAX_PARTS], [false; MAX_PARTS]);
    for (at, &(part, role)) in parts.iter().enumerate() {
        let is_run;
        (ranges[at], is_run) = extent(part);
        dense[at] = is_run || (role.writes() && part.layout.is_dense());
        has_gaps |= role.writes() && !dense[at];
        let overwriting = dense[at] && role == Role::Overwrite;
        addresses[at] = locks.of(at).prepare_for(
            queue,
            ranges[at].clone(),
            part.dtype,
            part.made,
            role.writes(),
            overwriting,
        )?;
    }
    if has_gaps || locks.has_aliases {
        check_overlap(parts, &dense)?;
    }
    let result = run(&addresses[..parts.len()], &mut locks)?;
    for (at, &(out, _)) in parts.iter().enumerate().filter(|(_, (_, role))| *role == Role::Overwrite) {
        let contents = locks.of(at);
        if dense[at] {
            // SAFETY: the caller's promise, and a dense layout covers its range.
            unsafe { contents.mark_written(ranges[at].clone()) }
        } else {
            contents.mark_elements_written(&out.layout, out.dtype.size());
        }
    }
    Ok(result)
}

#[inline(never)]
fn check_overlap(parts: &[Part], dense: &[bool]) -> Result<()> {
    for (at, &(out, _)) in parts.iter().enumerate().filter(|(_, (_, role))| role.writes()) {
        if !dense[at] {
            out.check_no_internal_overlap()?;
        }
        for (_, &(input, role)) in parts
            .iter()
            .enumerate()
            .filter(|(other, (input, _))| *other != at && input.storage == out.storage)
        {
            if !(role == Role::ReadInStep && input.is_in_step_with(out)) {
                check_disjoint(out, input)?;
            }
        }
    }
    Ok(())
}

/// As [`with_addresses`], for parts that must share a device. `build` hands its kernel to the function it is given.
///
/// # Safety
///
/// The kernel stays within the parts, and uses each as its role says.
#[inline]
pub(super) unsafe fn launch(
    parts: &[Part],
    build: impl FnOnce(&[usize], &dyn Fn(Kernel) -> Result<Outcome>) -> Result<Outcome>,
) -> Result<Outcome> {
    let device = check_same_device(parts.iter().map(|(part, _)| *part))?;
    // SAFETY: the caller's promise, with the locks and checks of `with_addresses`, makes up the kernel contract.
    unsafe {
        with_addresses(parts, None, |addresses, _| {
            build(addresses, &|kernel| crate::backend::run(device, &kernel))
        })
    }
}

/// As [`launch`], for parts that are each one row-major run of `count` elements, which is not 0.
///
/// # Safety
///
/// As for [`launch`].
#[inline(always)]
pub(super) unsafe fn launch_on_runs(
    parts: &[Part],
    count: usize,
    run: impl FnOnce(Device, &[usize]) -> Result<Outcome>,
) -> Result<Outcome> {
    let device = check_same_device(parts.iter().map(|(part, _)| *part))?;
    let extent = |part: &Strided| (part.layout.bytes_of(count, part.dtype.size()), true);
    // SAFETY: the caller's promise.
    unsafe { with_extents(parts, None, extent, |addresses, _| run(device, addresses)) }
}

/// The one device that all are on.
#[inline]
pub(crate) fn check_same_device<'a>(tensors: impl IntoIterator<Item = &'a Strided>) -> Result<Device> {
    let mut devices = tensors.into_iter().map(Strided::device);
    let first = devices.next().unwrap_or_default();
    if let Some(other) = devices.find(|&device| device != first) {
        fail!(Device, "the tensors are on two devices, {first} and {other}"; "move one first, with `to(\"{}\")`", first.max(other));
    }
    Ok(first)
}

/// Refuses a destination that shares a byte with an input.
pub(crate) fn check_disjoint(out: &Strided, input: &Strided) -> Result<()> {
    let (written, read) = ((&out.layout, out.dtype.size()), (&input.layout, input.dtype.size()));
    if out.storage != input.storage || !shares_bytes(written, read)? {
        return Ok(());
    }
    let (to, from) = clashing_indices(written, read)?.unwrap_or_default();
    let message =
        format!("the destination's element {:?} and an input's element {:?} share memory", &*to, &*from);
    let describe = |role: &str, part: &Strided| {
        let layout = &part.layout;
        format!(
            "the {role}: shape {:?}, strides {:?}, offset {}",
            layout.sizes(),
            layout.strides(),
            layout.offset
        )
    };
    let mut error = Error::new(Code::Overlap, message)
        .with_hint("the result would depend on the order of the writes; `clone()` the input first");
    if out.made == input.made && out.layout == input.layout {
        error = error.with_label(out.made, describe("destination and an input", out));
    } else {
        error = error
            .with_label(out.made, describe("destination", out))
            .with_label(input.made, describe("input", input));
    }
    // An assignment to a subscript makes its own destination, and one label there is enough.
    let call = Some(Site::current()).filter(|&site| site != out.made).unwrap_or_default();
    Err(error.with_label(call, "this would overwrite values that it still has to read"))
}

impl Strided {
    /// Whether each element, once broadcast, has the address and size of its element in `out`.
    pub(crate) fn is_in_step_with(&self, out: &Strided) -> bool {
        let same_stride = |dim| {
            self.layout.broadcast_stride(dim, out.ndim()) == out.layout.broadcast_stride(dim, out.ndim())
        };
        self.storage == out.storage
            && self.dtype.size() == out.dtype.size()
            && self.layout.offset == out.layout.offset
            && (0..out.ndim()).all(same_stride)
    }

    /// Refuses a destination in which two elements have one address.
    pub(crate) fn check_no_internal_overlap(&self) -> Result<()> {
        if self.layout.may_overlap()
            && let Some((first, second)) = self.layout.colliding_indices()?
        {
            fail!(Overlap, "the destination's elements {:?} and {:?} are the same memory (shape {:?}, strides {:?})",
                &*first, &*second, self.sizes(), self.layout.strides();
                "the result would depend on the order of the writes; write to a `clone()`");
        }
        Ok(())
    }
}
