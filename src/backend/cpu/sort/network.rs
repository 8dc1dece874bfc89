//! A bitonic sorting network for a few thousand words, which has no branches to mispredict.

#[cfg(target_arch = "x86_64")]
use crate::backend::cpu::isa::{Isa, has_avx2};
use crate::backend::cpu::number::load;

/// [`sort`] takes words in multiples of this.
pub const PADDING: usize = 128;

/// Sorts `len` words, which are aligned to a cache line and [padded](PADDING) with the greatest word.
///
/// # Safety
///
/// They and the padding are initialised.
#[inline]
pub unsafe fn sort(words: usize, len: usize) {
    // SAFETY: the caller's promise, and the processor has the instructions.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        match Isa::best() {
            Isa::Avx512 => return x86::sort_avx512(words, len),
            Isa::Avx2 => return x86::sort_avx2(words, len),
            Isa::Portable => {}
        }
        std::slice::from_raw_parts_mut(words as *mut u32, len).sort_unstable();
    }
}

/// The first of `ranks`, which start at 1 or later, whose word differs from the one before it in its `low` bits alone.
///
/// # Safety
///
/// The words and their padding are initialised.
#[inline]
pub unsafe fn next_tie(words: usize, low: u32, mut ranks: std::ops::Range<usize>) -> Option<usize> {
    // SAFETY: the caller's promise, and the processor is asked first.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        if has_avx2() {
            return x86::next_tie(words, low, ranks);
        }
        let word = |rank: usize| load::<u32>(words, rank);
        ranks.find(|&rank| (word(rank) ^ word(rank - 1)) >> low == 0)
    }
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_op_in_unsafe_fn, reason = "all of it is instructions, under the promise made to `sort`")]
mod x86 {
    use std::arch::x86_64::*;

    #[target_feature(enable = "avx512f")]
    pub unsafe fn sort_avx512(words: usize, len: usize) {
        sort::<__m512i>(words, len)
    }

    #[target_feature(enable = "avx2")]
    pub unsafe fn sort_avx2(words: usize, len: usize) {
        sort::<__m256i>(words, len)
    }

    #[target_feature(enable = "avx2,bmi1")]
    pub unsafe fn next_tie(words: usize, low: u32, ranks: std::ops::Range<usize>) -> Option<usize> {
        let (high, mut rank) = (_mm256_set1_epi32(-1 << low), ranks.start);
        while rank < ranks.end {
            let mut ties = 0;
            for part in 0..4 {
                let at = words + 4 * (rank + 8 * part);
                let changes =
                    _mm256_xor_si256(_mm256_loadu_si256(at as _), _mm256_loadu_si256((at - 4) as _));
                let is_tie = _mm256_cmpeq_epi32(_mm256_and_si256(changes, high), _mm256_setzero_si256());
                ties |= _mm256_movemask_ps(_mm256_castsi256_ps(is_tie)) << (8 * part);
            }
            if ties != 0 {
                return Some(rank + ties.trailing_zeros() as usize).filter(|&rank| rank < ranks.end);
            }
            rank += 32;
        }
        None
    }

    trait Words: Copy {
        const LANES: usize = size_of::<Self>() / 4;

        /// The lesser and the greater word of each lane.
        unsafe fn ordered(self, other: Self) -> (Self, Self);
        /// Lane `i` takes the word of lane `i ^ partner`.
        unsafe fn swapped(self, partner: i32) -> Self;
        /// Lane `i` is from `self` if it comes before lane `i ^ partner`, and else from `later`.
        unsafe fn blended(self, later: Self, partner: i32) -> Self;
        /// The words of both in turns.
        unsafe fn zipped(self, other: Self) -> (Self, Self);
    }

    #[inline(always)]
    unsafe fn sixteen() -> __m512i {
        _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
    }

    #[inline(always)]
    unsafe fn eight() -> __m256i {
        _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)
    }

    impl Words for __m512i {
        #[inline(always)]
        unsafe fn ordered(self, other: Self) -> (Self, Self) {
            (_mm512_min_epu32(self, other), _mm512_max_epu32(self, other))
        }
        #[inline(always)]
        unsafe fn swapped(self, partner: i32) -> Self {
            _mm512_permutexvar_epi32(_mm512_xor_si512(sixteen(), _mm512_set1_epi32(partner)), self)
        }
        #[inline(always)]
        unsafe fn blended(self, later: Self, partner: i32) -> Self {
            _mm512_mask_blend_epi32([0xaaaa, 0xcccc, 0xf0f0, 0xff00][partner.ilog2() as usize], self, later)
        }
        #[inline(always)]
        unsafe fn zipped(self, other: Self) -> (Self, Self) {
            let low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
            let high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
            (_mm512_permutex2var_epi32(self, low, other), _mm512_permutex2var_epi32(self, high, other))
        }
    }

    impl Words for __m256i {
        #[inline(always)]
        unsafe fn ordered(self, other: Self) -> (Self, Self) {
            (_mm256_min_epu32(self, other), _mm256_max_epu32(self, other))
        }
        #[inline(always)]
        unsafe fn swapped(self, partner: i32) -> Self {
            _mm256_permutevar8x32_epi32(self, _mm256_xor_si256(eight(), _mm256_set1_epi32(partner)))
        }
        #[inline(always)]
        unsafe fn blended(self, later: Self, partner: i32) -> Self {
            match partner {
                1 => _mm256_blend_epi32::<0xaa>(self, later),
                2 | 3 => _mm256_blend_epi32::<0xcc>(self, later),
                _ => _mm256_blend_epi32::<0xf0>(self, later),
            }
        }
        #[inline(always)]
        unsafe fn zipped(self, other: Self) -> (Self, Self) {
            let (low, high) = (_mm256_unpacklo_epi32(self, other), _mm256_unpackhi_epi32(self, other));
            (_mm256_permute2x128_si256::<0x20>(low, high), _mm256_permute2x128_si256::<0x31>(low, high))
        }
    }

    /// Vectors that are worked on together, in registers. Until the end, a group's order runs down each lane before
    /// it goes on to the next, so that the most frequent exchanges are between vectors and need no shuffle.
    const GROUP: usize = 8;

    #[inline(always)]
    unsafe fn sort<V: Words>(words: usize, len: usize) {
        match len.div_ceil(V::LANES) {
            ..=2 => return *(words as *mut [V; 2]) = in_rows(sorted(*(words as *const _))),
            3..=4 => return *(words as *mut [V; 4]) = in_rows(sorted(*(words as *const _))),
            _ => {}
        }
        let (groups, vectors) = (words as *mut [V; GROUP], words as *mut V);
        let count = len.div_ceil(V::LANES).next_multiple_of(GROUP);
        for group in 0..count / GROUP {
            *groups.add(group) = sorted(*groups.add(group));
        }
        // Every exchange leaves the greater word later, so those with words past the end can be left out.
        let mut half = GROUP;
        while half < count {
            let mut middle = half;
            while middle < count {
                let (start, end) = (middle - half, count.min(middle + half));
                // The later half is left with its lanes reversed, which the steps that follow do not mind.
                for step in 0..end - middle {
                    let (low, high) = (vectors.add(middle - 1 - step), vectors.add(middle + step));
                    (*low, *high) = (*low).ordered((*high).swapped(V::LANES as i32 - 1));
                }
                let mut gap = half / 2;
                while gap >= GROUP {
                    let mut upper = start + gap;
                    while upper < end {
                        for at in upper..end.min(upper + gap) {
                            let (low, high) = (vectors.add(at - gap), vectors.add(at));
                            (*low, *high) = (*low).ordered(*high);
                        }
                        upper += 2 * gap;
                    }
                    gap /= 2;
                }
                for group in start / GROUP..end / GROUP {
                    let mut bitonic = *groups.add(group);
                    finish(&mut bitonic, V::LANES as i32);
                    *groups.add(group) = bitonic;
                }
                middle += 2 * half;
            }
            half *= 2;
        }
        for group in 0..count / GROUP {
            *groups.add(group) = in_rows(*groups.add(group));
        }
    }

    #[inline(always)]
    unsafe fn sorted<V: Words, const N: usize>(mut group: [V; N]) -> [V; N] {
        across(&mut group, 1);
        if N >= 4 {
            across(&mut group, 3);
            across(&mut group, 1);
        }
        if N >= 8 {
            across(&mut group, 7);
            across(&mut group, 2);
            across(&mut group, 1);
        }
        merge(&mut group, 1);
        merge(&mut group, 2);
        merge(&mut group, 4);
        if V::LANES == 16 {
            merge(&mut group, 8);
        }
        group
    }

    /// Merges sorted runs of `lanes` lanes in pairs.
    #[inline(always)]
    unsafe fn merge<V: Words, const N: usize>(group: &mut [V; N], lanes: i32) {
        let mirror = 2 * lanes - 1;
        for vector in 0..N / 2 {
            let (low, high) = group[vector].ordered(group[N - 1 - vector].swapped(mirror));
            group[vector] = low.blended(high, mirror);
            group[N - 1 - vector] = high.blended(low, mirror).swapped(mirror);
        }
        finish(group, lanes);
    }

    /// Sorts bitonic runs of `lanes` lanes.
    #[inline(always)]
    unsafe fn finish<V: Words, const N: usize>(group: &mut [V; N], lanes: i32) {
        within(group, lanes / 2);
        within(group, lanes / 4);
        within(group, lanes / 8);
        within(group, lanes / 16);
        across(group, N / 2);
        across(group, N / 4);
        across(group, N / 8);
    }

    /// Orders lanes `i` and `i ^ partner` of each vector.
    #[inline(always)]
    unsafe fn within<V: Words, const N: usize>(group: &mut [V; N], partner: i32) {
        if partner > 0 {
            for vector in group {
                let (low, high) = vector.ordered(vector.swapped(partner));
                *vector = low.blended(high, partner);
            }
        }
    }

    /// Orders vectors `i` and `i ^ partner`, lane by lane.
    #[inline(always)]
    unsafe fn across<V: Words, const N: usize>(group: &mut [V; N], partner: usize) {
        for low in 0..N {
            if low < low ^ partner {
                (group[low], group[low ^ partner]) = group[low].ordered(group[low ^ partner]);
            }
        }
    }

    /// The group, with its order running along each vector.
    #[inline(always)]
    unsafe fn in_rows<V: Words, const N: usize>(mut group: [V; N]) -> [V; N] {
        for _ in 0..N.ilog2() {
            let before = group;
            for pair in 0..N / 2 {
                (group[2 * pair], group[2 * pair + 1]) = before[pair].zipped(before[pair + N / 2]);
            }
        }
        group
    }
}
