//! How many of a storage's bytes its tensors reach, in memory that does not grow with the storage.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::base::{Result, interrupt};
use crate::formats::stored::Stored;

/// The most runs that are sorted for the layouts whose dimensions interleave.
const MAX_SORTED: u64 = 1 << 22;

/// A tensor as equally long runs of bytes.
struct Runs {
    start: u64,
    len: u64,
    /// Sizes and strides, the smallest stride first.
    axes: Vec<(u64, u64)>,
}

impl Runs {
    fn of(tensor: &Stored) -> Runs {
        let mut axes: Vec<_> = tensor.axes().collect();
        axes.sort_unstable_by_key(|&(_, stride)| stride);
        let mut len = tensor.nbytes().min(tensor.dtype.size() as u64);
        axes.retain(|&(size, stride)| {
            let touches = stride <= len;
            len += if touches { (size - 1) * stride } else { 0 };
            !touches
        });
        Runs { start: tensor.start(), len, axes }
    }

    fn count(&self) -> u64 {
        self.axes.iter().map(|(size, _)| size).product()
    }

    fn start_of(&self, mut index: u64) -> u64 {
        let mut start = self.start;
        for (size, stride) in &self.axes {
            start += index % size * stride;
            index /= size;
        }
        start
    }

    /// Whether no run starts before the one that it follows.
    fn ascend(&self) -> bool {
        let mut last = 0;
        self.axes.iter().all(|&(size, stride)| {
            let inner = last;
            last += (size - 1) * stride;
            stride >= inner
        })
    }
}

/// The bytes that at least one tensor reaches; none if their layouts are too tangled to count.
pub(super) fn reached(tensors: &[&Stored], storage_len: u64) -> Result<Option<u64>> {
    let all: Vec<Runs> = tensors.iter().map(|tensor| Runs::of(tensor)).collect();
    if all.iter().any(|runs| runs.len == storage_len) {
        return Ok(Some(storage_len));
    }
    // A merge of the tensors' runs by their starts. One whose runs do not ascend enters with all of them at once.
    let (mut queue, mut sorted, mut work) = (BinaryHeap::new(), 0_u64, 0_u64);
    for (owner, runs) in all.iter().enumerate() {
        let at_once = if runs.ascend() { 1 } else { runs.count() };
        (sorted, work) = (sorted.saturating_add(at_once - 1), work.saturating_add(runs.count()));
        if sorted > MAX_SORTED || work > storage_len.saturating_add(MAX_SORTED) {
            return Ok(None);
        }
        let next = if at_once == 1 { 1 } else { u64::MAX };
        queue.extend((0..at_once).map(|index| Reverse((runs.start_of(index), owner, next))));
    }
    let (mut total, mut end) = (0, 0);
    while let Some(Reverse((start, owner, next))) = queue.pop() {
        interrupt::check()?;
        let runs = &all[owner];
        total += (start + runs.len).saturating_sub(start.max(end));
        end = end.max(start + runs.len);
        if next < runs.count() {
            queue.push(Reverse((runs.start_of(next), owner, next + 1)));
        }
    }
    Ok(Some(total))
}
