//! The checks and locks around every kernel.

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
    #[inline(always)]
    fn writes(self) -> bool {
        matches!(self, Role::Overwrite | Role::Update)
    }
}

pub(super) type Part<'a> = (&'a Strided, Role);

/// The locks of the parts' storages, each taken once.
pub(super) struct Locks<'a, const N: usize> {
    parts: &'a [Part<'a>; N],
    /// With the first part on each storage.
    guards: [Option<LockGuard<'a, Contents>>; N],
}

impl<'a, const N: usize> Locks<'a, N> {
    /// Also says whether an output shares its storage with a part other than itself.
    #[inline(always)]
    fn take(parts: &'a [Part<'a>; N]) -> (Self, bool) {
        let mut locks = Locks { parts, guards: [const { None }; N] };
        let (mut is_contended, mut has_aliases) = (false, false);
        for (at, &(part, role)) in parts.iter().enumerate() {
            let mut is_first = true;
            for &(other, other_role) in &parts[..at] {
                if other.storage == part.storage {
                    is_first = false;
                    has_aliases |= !(std::ptr::eq(part, other) && role == Role::ReadInStep)
                        && (role.writes() || other_role.writes());
                }
            }
            if is_first {
                locks.guards[at] = part.storage.try_lock();
                is_contended |= locks.guards[at].is_none();
            }
        }
        if is_contended {
            locks.guards = [const { None }; N];
            locks.guards = Self::wait_in_order(parts);
        }
        (locks, has_aliases)
    }

    /// Waiting could deadlock in any order but that of the storages' ids.
    #[cold]
    #[inline(never)]
    fn wait_in_order(parts: &[Part<'a>; N]) -> [Option<LockGuard<'a, Contents>>; N] {
        let storage = |at: &usize| parts[*at].0.storage.id();
        let (mut guards, mut order) = ([const { None }; N], Vec::from_iter(0..N));
        order.sort_by_key(storage);
        order.dedup_by_key(|at| storage(at));
        order.into_iter().for_each(|at| guards[at] = Some(parts[at].0.storage.lock()));
        guards
    }

    /// The contents of the storage of the part at this position.
    #[inline(always)]
    pub fn of(&mut self, part: usize) -> &mut Contents {
        // SAFETY: one of the guards locks it, and none is looked through.
        unsafe { &mut *self.parts[part].0.storage.contents() }
    }
}

/// Locks the parts' storages, checks bounds and overlap, and calls `run` with each part's first address.
/// With a `queue`, `run` uses pinned memory only in a copy that it queues on that device.
///
/// # Safety
///
/// If `run` succeeds, it has written every element of each [`Role::Overwrite`] part. With a `run_length`, which
/// spares measuring them, each part is one row-major run of that many elements, which is not 0.
#[inline(always)]
pub(super) unsafe fn with_addresses<'a, const N: usize, R>(
    parts: &'a [Part<'a>; N],
    run_length: Option<usize>,
    queue: Option<u8>,
    run: impl FnOnce(&[usize; N], &mut Locks<'a, N>) -> Result<R>,
) -> Result<R> {
    let (mut locks, has_aliases) = Locks::take(parts);
    let (mut addresses, mut has_gaps) = ([0; N], false);
    let (mut ranges, mut dense) = ([const { 0..0 }; N], [false; N]);
    for (at, &(part, role)) in parts.iter().enumerate() {
        let is_run;
        (ranges[at], is_run) = match run_length {
            Some(count) => (part.layout.bytes_of(count, part.dtype.size()), true),
            None => part.layout.extent(part.dtype.size()),
        };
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
    if has_gaps || has_aliases {
        // Copies, so that the arrays themselves can stay in registers.
        check_overlap(&{ *parts }, &{ dense })?;
    }
    let result = run(&addresses, &mut locks)?;
    for (at, &(out, role)) in parts.iter().enumerate() {
        if role == Role::Overwrite && dense[at] {
            // SAFETY: the caller's promise, and a dense layout covers its range.
            unsafe { locks.of(at).mark_written(ranges[at].clone()) }
        } else if role == Role::Overwrite {
            locks.of(at).mark_elements_written(&out.layout, out.dtype.size());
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

/// Runs the kernel that `build` makes from the addresses of the parts, which must share a device.
///
/// # Safety
///
/// The kernel stays within the parts, and uses each as its role says.
#[inline(always)]
pub(super) unsafe fn launch<'k, const N: usize>(
    parts: [Part; N],
    build: impl FnOnce(&[usize; N]) -> Kernel<'k>,
) -> Result<Outcome> {
    // SAFETY: the caller's promise.
    unsafe { launch_on_runs(parts, None, build) }
}

/// [`launch`], for a caller that may know every part to be one row-major run of some length, which is not 0.
///
/// # Safety
///
/// As for [`launch`]. A `run_length` is true of every part, since the bounds are checked by it.
#[inline(always)]
pub(super) unsafe fn launch_on_runs<'k, const N: usize>(
    parts: [Part; N],
    run_length: Option<usize>,
    build: impl FnOnce(&[usize; N]) -> Kernel<'k>,
) -> Result<Outcome> {
    let device = check_same_device(parts.iter().map(|(part, _)| *part))?;
    // SAFETY: the caller's promise, with the locks and checks of `with_addresses`, makes up the kernel contract.
    unsafe {
        with_addresses(
            &parts,
            run_length,
            None,
            #[inline(always)]
            |addresses, _| crate::backend::run(device, &build(addresses)),
        )
    }
}

/// The one device that all are on.
#[inline(always)]
pub(crate) fn check_same_device<'a>(tensors: impl IntoIterator<Item = &'a Strided>) -> Result<Device> {
    let mut tensors = tensors.into_iter();
    let first = tensors.next().map_or(Device::Cpu, Strided::device);
    for tensor in tensors {
        if tensor.device() != first {
            return Err(two_devices(first, tensor.device()));
        }
    }
    Ok(first)
}

#[cold]
fn two_devices(first: Device, other: Device) -> Error {
    Error::new(Code::Device, format!("the tensors are on two devices, {first} and {other}"))
        .with_hint(format!("move one first, with `to(\"{}\")`", first.max(other)))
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
