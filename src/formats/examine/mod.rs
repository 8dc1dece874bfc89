//! Looking into files without loading them. Memory use does not grow with the size of a tensor.

mod diff;
mod elements;
mod summary;
mod values;

pub use diff::{Difference, diff};
pub(super) use elements::{Elements, same_bytes};
pub use summary::{Duplicates, StorageSummary, Summary, TensorSummary};
pub use values::Mismatch;

pub use crate::base::values::NonFinite;

use super::Progress;
use super::extent::Extent;
use super::stored::Stored;

/// Decides which tensors are worth a visit to each element, since zero or overlapping strides can turn a few
/// stored bytes into trillions of elements.
struct Allowance {
    /// The bytes of elements that may still be drawn from each storage, and then from any.
    own: Vec<u64>,
    spare: u64,
}

impl Allowance {
    fn new(storages: &[Extent]) -> Allowance {
        Allowance {
            own: storages.iter().map(|storage| storage.len().saturating_mul(64)).collect(),
            spare: 64 << 20,
        }
    }

    fn admits(&mut self, tensor: &Stored) -> bool {
        let accounts = [&mut self.own[tensor.storage], &mut self.spare];
        accounts
            .into_iter()
            .find(|left| **left >= tensor.nbytes())
            .map(|left| *left -= tensor.nbytes())
            .is_some()
    }
}

/// Adds up steps for a [`Progress`].
struct Meter<'a> {
    progress: Progress<'a>,
    done: u64,
    total: u64,
}

impl Meter<'_> {
    fn advance(&mut self, bytes: usize) {
        self.done += bytes as u64;
        (self.progress)(self.done, self.total.max(self.done));
    }
}
