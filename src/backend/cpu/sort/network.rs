//! A bitonic sorting network for a few thousand words, which has no branches to mispredict.

/// [`sort`] takes words in multiples of this.
pub const PADDING: usize = 64;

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
        match super::super::isa::Isa::best() {
            super::super::isa::Isa::Avx512 => return x86::sort_avx512(words, len),
            super::super::isa::Isa::Avx2 => return x86::sort_avx2(words, len),
            super::super::isa::Isa::Portable => {}
        }
        std::slice::from_raw_parts_mut(words as *mut u32, len).sort_unstable();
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

    trait Words: Copy {
        const LANES: usize = size_of::<Self>() / 4;

        /// The lesser and the greater word of each lane.
        unsafe fn ordered(self, other: Self) -> (Self, Self);
        /// Lane `i` takes the word of lane `i ^ partner`.
        unsafe fn swapped(self, partner: i32) -> Self;
        /// Puts the words of lanes `i` and `i ^ partner` in order.
        unsafe fn exchanged(self, partner: i32) -> Self;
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
        unsafe fn exchanged(self, partner: i32) -> Self {
            let (low, high) = self.ordered(self.swapped(partner));
            _mm512_mask_blend_epi32([0xaaaa, 0xcccc, 0xf0f0, 0xff00][partner.ilog2() as usize], low, high)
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
        unsafe fn exchanged(self, partner: i32) -> Self {
            let (low, high) = self.ordered(self.swapped(partner));
            match partner {
                1 => _mm256_blend_epi32::<0xaa>(low, high),
                2 | 3 => _mm256_blend_epi32::<0xcc>(low, high),
                _ => _mm256_blend_epi32::<0xf0>(low, high),
            }
        }
    }

    /// Vectors that are worked on together, in registers.
    const GROUP: usize = 4;

    #[inline(always)]
    unsafe fn sort<V: Words>(words: usize, len: usize) {
        if len <= V::LANES {
            return sort_group::<V, 1>(words);
        } else if len <= 2 * V::LANES {
            return sort_group::<V, 2>(words);
        }
        let groups = len.div_ceil(GROUP * V::LANES);
        for group in 0..groups {
            sort_group::<V, GROUP>(words + group * size_of::<[V; GROUP]>());
        }
        // Every exchange leaves the greater word later, so those with words past the end can be left out.
        let (vectors, count) = (words as *mut V, groups * GROUP);
        let mut half = GROUP;
        while half < count {
            let mut middle = half;
            while middle < count {
                let (start, end) = (middle - half, count.min(middle + half));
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
                    let place = (words as *mut [V; GROUP]).add(group);
                    let mut group = *place;
                    across(&mut group, 2);
                    across(&mut group, 1);
                    finish(&mut group);
                    *place = group;
                }
                middle += 2 * half;
            }
            half *= 2;
        }
    }

    #[inline(always)]
    unsafe fn sort_group<V: Words, const N: usize>(words: usize) {
        let mut group = *(words as *const [V; N]);
        within(&mut group, 1);
        within(&mut group, 3);
        within(&mut group, 1);
        within(&mut group, 7);
        within(&mut group, 2);
        within(&mut group, 1);
        if V::LANES == 16 {
            within(&mut group, 15);
            within(&mut group, 4);
            within(&mut group, 2);
            within(&mut group, 1);
        }
        if N >= 2 {
            mirror(&mut group, 1);
            finish(&mut group);
        }
        if N >= 4 {
            mirror(&mut group, 3);
            across(&mut group, 1);
            finish(&mut group);
        }
        *(words as *mut [V; N]) = group;
    }

    #[inline(always)]
    unsafe fn within<V: Words, const N: usize>(group: &mut [V; N], partner: i32) {
        for vector in group {
            *vector = vector.exchanged(partner);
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

    /// As [`across`], with the later vector reversed. It can stay so, because [`finish`] sorts either way.
    #[inline(always)]
    unsafe fn mirror<V: Words, const N: usize>(group: &mut [V; N], partner: usize) {
        for (high, vector) in group.iter_mut().enumerate() {
            if high > high ^ partner {
                *vector = vector.swapped(V::LANES as i32 - 1);
            }
        }
        across(group, partner);
    }

    /// Sorts vectors that are each bitonic.
    #[inline(always)]
    unsafe fn finish<V: Words, const N: usize>(group: &mut [V; N]) {
        if V::LANES == 16 {
            within(group, 8);
        }
        within(group, 4);
        within(group, 2);
        within(group, 1);
    }
}
