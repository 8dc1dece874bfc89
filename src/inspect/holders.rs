//! What keeps a storage alive.

use std::collections::HashMap;

use super::reach;
use crate::base::Result;
use crate::layout::coverage::Runs;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// The tensors on a storage, and whatever else holds it.
pub struct Holders {
    /// The tensors that something can still use, oldest first.
    pub tensors: Vec<Tensor>,
    /// Those that live on only as the base of a view.
    pub bases: Vec<Tensor>,
    /// Whether the graph has saved some of its elements.
    pub is_saved: bool,
    /// Whether anything but `tensors` and `bases` holds it.
    pub has_others: bool,
}

impl Holders {
    /// The caller has no handle to the storage but this one.
    pub fn of(storage: &Storage) -> Holders {
        let all = storage.tensors();
        let has_others = storage.handle_count() > all.len() + 1;
        let mut views = HashMap::<usize, usize>::new();
        all.iter().filter_map(Tensor::base).for_each(|base| *views.entry(base.id()).or_default() += 1);
        let is_only_a_base =
            |tensor: &Tensor| views.get(&tensor.id()).is_some_and(|views| tensor.handle_count() == views + 1);
        let (bases, tensors) = all.into_iter().partition(is_only_a_base);
        Holders { tensors, bases, is_saved: storage.is_watched(), has_others }
    }

    /// The bytes that `tensors` reach.
    pub fn reached(&self) -> Result<Option<u64>> {
        reach::total(&self.tensors.iter().map(|tensor| tensor.peek(reach::runs)).collect::<Vec<Runs>>())
    }
}

/// Whether copying what is reached would free enough to be worth saying.
pub fn is_wasteful(reached: u64, nbytes: u64) -> bool {
    reached <= nbytes / 4 && nbytes >= 1024
}
