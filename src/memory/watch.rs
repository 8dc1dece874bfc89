//! Noticing that elements saved for backward have changed, even behind the version counter.
//!
//! A watch costs nothing until its storage is about to be changed by something that will not bump the saved
//! tensor's counter. Only then are the elements fingerprinted, to be compared when backward needs them.

use std::sync::OnceLock;

use parking_lot::Mutex;
use xxhash_rust::xxh3::Xxh3Default;

use super::{Contents, Write};
use crate::backend::cuda;
use crate::backend::kernel::{Loop, Operand};
use crate::base::{DType, Device, Result, Site};
use crate::layout::Layout;
use crate::layout::overlap::{Region, shares_bytes};

/// Fewer bytes come to the host in the time of a launch.
const HASHED_ON_DEVICE_FROM: usize = 64 << 10;

/// Saved elements of one storage.
pub(crate) struct Watch {
    pub layout: Layout,
    pub dtype: DType,
    /// Identifies the saved tensor's version counter.
    pub counter: usize,
    /// The elements as they were saved, taken before the first write that bypassed the counter, and its site.
    pub(super) fingerprint: OnceLock<(Option<u128>, Site)>,
    /// Of the writes that did bump the counter: the first to reach the elements or else the very first, and
    /// how many missed them.
    counted: Mutex<(Option<Box<Write>>, u64)>,
}

impl Watch {
    /// After so many writes beside the elements, a watch stops looking, so that a long loop stays linear.
    const MAX_MISSES: u64 = 16;

    pub fn new(layout: Layout, dtype: DType, counter: usize) -> Watch {
        Watch { layout, dtype, counter, fingerprint: OnceLock::new(), counted: Mutex::default() }
    }

    pub fn region(&self) -> Region<'_> {
        (&self.layout, self.dtype.size())
    }

    pub fn is_touched_by(&self, write: &Write) -> bool {
        shares_bytes(write.region(), self.region()).unwrap_or(true)
    }

    /// Takes note of a write that bumped the counter, and says whether later ones are still of interest.
    pub(super) fn note(&self, write: &Write) -> bool {
        let (is_touched, (noted, misses)) = (self.is_touched_by(write), &mut *self.counted.lock());
        if is_touched || noted.is_none() {
            *noted = Some(Box::new(write.clone()));
        }
        *misses += u64::from(!is_touched);
        !is_touched && *misses < Self::MAX_MISSES
    }

    /// The write to blame for a new version, and the count of writes that are known to have missed the elements.
    pub fn counted_write(&self) -> (Option<Box<Write>>, u64) {
        self.counted.lock().clone()
    }

    /// Where the storage was first changed behind the counter.
    pub fn first_bypass(&self) -> Site {
        self.fingerprint.get().map_or(Site::UNKNOWN, |&(_, site)| site)
    }
}

impl Contents {
    /// A hash of the watched elements, or `None` if they reach past the storage.
    pub(super) fn fingerprint(&mut self, watch: &Watch) -> Result<Option<u128>> {
        let itemsize = watch.dtype.size();
        let range = watch.layout.byte_range(itemsize);
        if range.end > self.nbytes() {
            return Ok(None);
        }
        if let Device::Cuda(device) = self.pointer.device()
            && range.len() >= HASHED_ON_DEVICE_FROM
            && let Some(digest) = self.digest_on(device, watch)?
        {
            return Ok(Some(digest.into()));
        }
        let (length, starts) = watch.layout.runs();
        self.read_bytes(range.clone(), watch.dtype, Site::UNKNOWN, |bytes| {
            let mut hasher = Xxh3Default::new();
            if starts.numel() as usize > bytes.len() || bytes.is_empty() {
                // Runs that repeat this much are cheaper to cover whole.
                hasher.update(bytes);
            } else {
                starts.for_each_offset(|at| {
                    hasher
                        .update(&bytes[at as usize * itemsize - range.start..][..length as usize * itemsize])
                });
            }
            Some(hasher.digest128())
        })
    }

    fn digest_on(&mut self, device: u8, watch: &Watch) -> Result<Option<u64>> {
        let (dtype, itemsize) = (watch.dtype, watch.dtype.size());
        let (range, footprint) = (watch.layout.byte_range(itemsize), watch.layout.footprint());
        let span = (range.len() / itemsize) as i64;
        let reached = if footprint.numel() > span { Layout::contiguous(&[span]) } else { footprint };
        let address = self.prepare(range, dtype, Site::UNKNOWN, false, false)?;
        let strides = reached.strides().iter().rev().map(|stride| stride * itemsize as i64).collect();
        let sizes = reached.sizes().iter().rev().copied().collect();
        let elements = Loop { sizes, operands: [Operand { address, dtype, strides }] };
        // SAFETY: the loop stays within the range, which is locked and initialised.
        unsafe { cuda::runtime()?.digest(device, &elements) }
    }

    /// Fingerprints the watches that a write under `counter`, or under none, would go unnoticed by.
    pub(super) fn secure_watches(&mut self, counter: Option<usize>) -> Result<()> {
        for watch in self.watches.live().iter().filter(|watch| Some(watch.counter) != counter) {
            let fingerprint = self.fingerprint(watch)?;
            watch.fingerprint.get_or_init(|| (fingerprint, Site::current()));
        }
        self.watches.retain(|watch| watch.fingerprint.get().is_none());
        Ok(())
    }
}
