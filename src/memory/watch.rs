//! Noticing that elements saved for backward have changed, even behind the version counter.
//!
//! A watch costs nothing until its storage is about to be changed by something that will not bump the saved
//! tensor's counter. Only then are the elements fingerprinted, to be compared when backward needs them.

use std::sync::OnceLock;

use xxhash_rust::xxh3::Xxh3Default;

use super::{Contents, Write};
use crate::base::{DType, Result, Site};
use crate::layout::Layout;

/// Saved elements of one storage.
pub(crate) struct Watch {
    pub layout: Layout,
    pub dtype: DType,
    /// Identifies the saved tensor's version counter.
    pub counter: usize,
    /// The elements as they were saved, taken before the first write that bypassed the counter.
    pub(super) fingerprint: OnceLock<Option<u128>>,
    /// The first write that did bump the counter.
    pub counted_write: OnceLock<Box<Write>>,
}

impl Watch {
    pub fn new(layout: Layout, dtype: DType, counter: usize) -> Watch {
        Watch { layout, dtype, counter, fingerprint: OnceLock::new(), counted_write: OnceLock::new() }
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

    /// Fingerprints the watches that a write under `counter`, or under none, would go unnoticed by.
    pub(super) fn secure_watches(&mut self, counter: Option<usize>) -> Result<()> {
        for watch in self.watches.live().iter().filter(|watch| Some(watch.counter) != counter) {
            let fingerprint = self.fingerprint(watch)?;
            watch.fingerprint.get_or_init(|| fingerprint);
        }
        self.watches.retain(|watch| watch.fingerprint.get().is_none());
        Ok(())
    }
}
