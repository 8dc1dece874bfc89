//! A set of byte ranges.

use std::ops::Range;

use smallvec::SmallVec;

/// Sorted, disjoint and not empty; neighbours never touch.
#[derive(Clone, Debug, Default)]
pub(super) struct Ranges(SmallVec<[Range<usize>; 1]>);

impl Ranges {
    /// The first `count` bytes.
    #[inline(always)]
    pub fn first(count: usize) -> Ranges {
        Ranges(SmallVec::from_buf_and_len([Range { start: 0, end: count }], usize::from(count > 0)))
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// How many separate ranges there are.
    #[inline]
    pub fn pieces(&self) -> usize {
        self.0.len()
    }

    /// The positions of the pieces that meet `range`.
    fn meeting(&self, range: &Range<usize>) -> Range<usize> {
        let first = self.0.partition_point(|piece| piece.end <= range.start);
        first..first.max(self.0.partition_point(|piece| piece.start < range.end))
    }

    /// The parts of the set inside `range`.
    pub fn within(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        let pieces = self.0[self.meeting(&range)].iter();
        pieces
            .map(move |piece| piece.start.max(range.start)..piece.end.min(range.end))
            .filter(|part| !part.is_empty())
    }

    #[inline]
    pub fn insert(&mut self, mut range: Range<usize>) {
        if range.is_empty() {
            return;
        }
        if self.0.is_empty() {
            return self.0.push(range);
        }
        let touching = self.meeting(&(range.start.saturating_sub(1)..range.end.saturating_add(1)));
        let at = touching.start;
        for piece in self.0.drain(touching) {
            range = range.start.min(piece.start)..range.end.max(piece.end);
        }
        self.0.insert(at, range);
    }

    #[inline(always)]
    pub fn remove(&mut self, range: Range<usize>) {
        match &*self.0 {
            [] => {}
            [only] if range.start <= only.start && only.end <= range.end => self.0.clear(),
            _ => self.remove_from_several(range),
        }
    }

    #[inline(never)]
    fn remove_from_several(&mut self, range: Range<usize>) {
        let met = self.meeting(&range);
        if met.is_empty() || range.is_empty() {
            return;
        }
        let ends = [self.0[met.start].start..range.start, range.end..self.0[met.end - 1].end];
        let at = met.start;
        self.0.drain(met);
        self.0.insert_many(at, ends.into_iter().filter(|end| !end.is_empty()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_bitmap() {
        let (mut ranges, mut bitmap) = (Ranges::default(), [false; 41]);
        for step in 0..2000usize {
            let start = step * 7919 % 37;
            let range = start..start + step * 31 % 5;
            let present = step * 13 % 7 < 3;
            bitmap[range.clone()].fill(present);
            if present {
                ranges.insert(range)
            } else {
                ranges.remove(range)
            }
            let listed: Vec<usize> = ranges.within(0..41).flatten().collect();
            assert_eq!(listed, (0..41).filter(|&at| bitmap[at]).collect::<Vec<_>>());
            assert!(ranges.0.windows(2).all(|pair| pair[0].end < pair[1].start));
        }
    }
}
