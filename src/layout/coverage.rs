//! Counting the bytes that layouts reach, in memory that does not grow with the storage.
//!
//! Each layout here must fit in some storage, so that its byte offsets do not overflow.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Layout;
use super::overlap::Region;
use crate::base::{Result, interrupt};

/// The most runs that are sorted for the layouts whose dimensions interleave.
pub(crate) const MAX_SORTED: u64 = 1 << 22;
/// An effort that nobody waits for.
pub(crate) const QUICK: u64 = 1 << 17;

/// The bytes that a layout reaches, as equally long runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Runs {
    start: u64,
    len: u64,
    /// Sizes and strides, the smallest stride first.
    axes: Vec<(u64, u64)>,
}

impl Runs {
    pub fn of((layout, itemsize): Region) -> Runs {
        let (len, starts) = layout.runs();
        let bytes = |elements: i64| elements as u64 * itemsize as u64;
        let axes = starts.axes().rev().map(|(size, stride)| (size as u64, bytes(stride))).collect();
        Runs { start: layout.byte_range(itemsize).start as u64, len: bytes(len), axes }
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

    /// From the first byte to just past the last.
    pub fn span(&self) -> Range<u64> {
        self.start..self.start_of(self.count() - 1) + self.len
    }

    /// Whether each run starts at least `distance` bytes after the one that it follows.
    fn ascend_by(&self, distance: u64) -> bool {
        let mut last = 0;
        self.axes.iter().all(|&(size, stride)| {
            let inner = last;
            last += (size - 1) * stride;
            stride >= inner + distance
        })
    }

    /// How many bytes of `range` are reached, at no cost for their number; none if the dimensions interleave.
    pub fn within(&self, range: Range<u64>) -> Option<u64> {
        let below = |end: u64| {
            let (mut left, mut runs) = (end.saturating_sub(self.start), 0);
            for &(size, stride) in self.axes.iter().rev() {
                let steps = (left / stride).min(size - 1);
                (left, runs) = (left - steps * stride, runs * size + steps);
            }
            runs * self.len + left.min(self.len)
        };
        let span = self.span();
        if range.end <= span.start || span.end <= range.start {
            return Some(0);
        }
        self.ascend_by(self.len).then(|| below(range.end) - below(range.start))
    }
}

/// The bytes that at least one of `all` reaches; none if that would mean visiting more than `effort` runs.
pub(crate) fn reached(all: &[Runs], effort: u64) -> Result<Option<u64>> {
    let mut all: Vec<&Runs> = all.iter().collect();
    all.sort_unstable_by_key(|runs| (runs.start, Reverse(runs.len), *runs));
    all.dedup();
    // What lies inside a single run adds nothing, and what meets no other is counted without a visit.
    let mut covered = 0;
    all.retain(|runs| {
        let adds = runs.span().end > covered;
        covered = covered.max(runs.start + runs.len);
        adds
    });
    let apart = all.windows(2).all(|pair| pair[0].span().end <= pair[1].start);
    match all.iter().map(|runs| runs.within(0..u64::MAX).filter(|_| apart)).sum() {
        None => merged(&all, effort),
        total => Ok(total),
    }
}

/// The bytes that both reach; none if they cannot be counted quickly.
pub(crate) fn shared(a: &Runs, b: &Runs) -> Result<Option<u64>> {
    let (fewer, more) = if a.count() <= b.count() { (a, b) } else { (b, a) };
    if let (1, Some(count)) = (fewer.count(), more.within(fewer.span())) {
        return Ok(Some(count));
    }
    let both = [a.clone(), b.clone()];
    let counts = [reached(&both[..1], QUICK)?, reached(&both[1..], QUICK)?, reached(&both, QUICK)?];
    Ok(if let [Some(a), Some(b), Some(either)] = counts { Some(a + b - either) } else { None })
}

/// Merges the runs by their starts. A layout whose runs do not ascend enters with all of them at once.
fn merged(all: &[&Runs], effort: u64) -> Result<Option<u64>> {
    let (mut queue, mut sorted, mut work) = (BinaryHeap::new(), 0_u64, 0_u64);
    for (owner, runs) in all.iter().enumerate() {
        let at_once = if runs.ascend_by(0) { 1 } else { runs.count() };
        (sorted, work) = (sorted.saturating_add(at_once - 1), work.saturating_add(runs.count()));
        if sorted > MAX_SORTED || work > effort {
            return Ok(None);
        }
        let next = if at_once == 1 { 1 } else { u64::MAX };
        queue.extend((0..at_once).map(|index| Reverse((runs.start_of(index), owner, next))));
    }
    let (mut total, mut end) = (0, 0);
    while let Some(Reverse((start, owner, next))) = queue.pop() {
        interrupt::check()?;
        let runs = all[owner];
        total += (start + runs.len).saturating_sub(start.max(end));
        end = end.max(start + runs.len);
        if next < runs.count() {
            queue.push(Reverse((runs.start_of(next), owner, next + 1)));
        }
    }
    Ok(Some(total))
}

impl Layout {
    /// Sets each of `counts`, which spans the first element to the last, to how many elements lie there.
    pub(crate) fn count_repeats(&self, counts: &mut [u64]) {
        counts.fill(0);
        if self.numel() == 0 {
            return;
        }
        counts.iter_mut().take(1).for_each(|first| *first = 1);
        for (size, stride) in self.axes().filter(|&(size, _)| size > 1) {
            let (size, stride) = (size as usize, stride as usize);
            if stride == 0 {
                counts.iter_mut().for_each(|count| *count *= size as u64);
                continue;
            }
            // A sum over a sliding window, as a running sum less the same sum a window earlier.
            (stride..counts.len()).for_each(|at| counts[at] += counts[at - stride]);
            (size * stride..counts.len()).rev().for_each(|at| counts[at] -= counts[at - size * stride]);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::overlap::tests::{bytes, random_layout};
    use super::*;

    #[test]
    fn counts_agree_with_brute_force() {
        let mut state = 3;
        for round in 0..3000u64 {
            let (first, second) = (random_layout(&mut state), random_layout(&mut state));
            let (a, b) = ((&first, 1 << (round % 3)), (&second, 1 << (round / 3 % 3)));
            let both = reached(&[Runs::of(a), Runs::of(b)], 1000).unwrap();
            assert_eq!(both, Some(bytes(a).union(&bytes(b)).count() as u64), "{a:?} {b:?}");

            let common = shared(&Runs::of(a), &Runs::of(b)).unwrap();
            assert_eq!(common, Some(bytes(a).intersection(&bytes(b)).count() as u64), "{a:?} {b:?}");

            let range = round % 97..round % 97 + round % 53;
            let inside = bytes(a).range(range.start as i64..range.end as i64).count() as u64;
            assert!(Runs::of(a).within(range).map_or(first.may_overlap(), |count| count == inside), "{a:?}");

            let mut wanted = vec![0; first.byte_range(1).len()];
            let mut counts = wanted.clone();
            first.for_each_offset(|at| wanted[(at - first.offset) as usize] += 1);
            first.count_repeats(&mut counts);
            assert_eq!(counts, wanted, "{first:?}");
        }
    }

    #[test]
    fn a_huge_layout_with_gaps_is_counted_without_a_visit() {
        let columns = Runs::of((&Layout::from_axes([(1 << 20, 1 << 22), (1 << 20, 2)], 1), 4));
        assert_eq!(reached(&[columns], 0).unwrap(), Some(4 << 40));
    }
}
