//! The few loops that a compiler does not find by itself, in AVX2. Each has a portable twin at its call.
//!
//! Callers promise that the processor [has AVX2](super::isa::has_avx2) and that the memory named is valid.

use std::arch::x86_64::*;

use super::walk::offset;

/// Converts `len` (8 or more) `float16`s to `float32`.
#[target_feature(enable = "avx2,f16c")]
pub unsafe fn widen_f16(to: usize, from: usize, len: usize) {
    // SAFETY: the eight elements lie within both runs.
    let eight = |at: usize| unsafe {
        _mm256_storeu_ps((to + 4 * at) as _, _mm256_cvtph_ps(_mm_loadu_si128((from + 2 * at) as _)))
    };
    for group in 0..len / 8 {
        eight(8 * group);
    }
    eight(len - 8);
}

/// Converts `len` (8 or more) `float32`s to `float16`.
#[target_feature(enable = "avx2,f16c")]
pub unsafe fn narrow_f16(to: usize, from: usize, len: usize) {
    // SAFETY: the eight elements lie within both runs.
    let eight = |at: usize| unsafe {
        let narrow = _mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_loadu_ps((from + 4 * at) as _));
        _mm_storeu_si128((to + 2 * at) as _, narrow)
    };
    for group in 0..len / 8 {
        eight(8 * group);
    }
    eight(len - 8);
}

/// Copies `len` bytes without reading the destination into the cache. [`fence`] must follow.
#[target_feature(enable = "avx2")]
pub unsafe fn stream(to: usize, from: usize, len: usize) {
    let head = (to.wrapping_neg() % 64).min(len);
    let end = len - (len - head) % 64;
    // SAFETY: all three parts lie within the runs, and the middle one is aligned.
    unsafe {
        if head > 0 {
            (to as *mut u8).copy_from_nonoverlapping(from as _, head);
        }
        for line in 0..(end - head) / 64 {
            let at = head + 64 * line;
            _mm256_stream_si256((to + at) as _, _mm256_loadu_si256((from + at) as _));
            _mm256_stream_si256((to + at + 32) as _, _mm256_loadu_si256((from + at + 32) as _));
        }
        if end < len {
            ((to + end) as *mut u8).copy_from_nonoverlapping((from + end) as _, len - end);
        }
    }
}

/// Orders earlier streaming stores before all later stores.
#[inline]
pub fn fence() {
    // SAFETY: every x86-64 processor has SSE.
    unsafe { _mm_sfence() }
}

/// Interleaves the elements, of `16 / N` bytes, of the low and of the high halves of each 128-bit lane.
#[inline]
#[target_feature(enable = "avx2")]
fn interleave<const N: usize>(a: __m256i, b: __m256i) -> (__m256i, __m256i) {
    match N {
        16 => (_mm256_unpacklo_epi8(a, b), _mm256_unpackhi_epi8(a, b)),
        8 => (_mm256_unpacklo_epi16(a, b), _mm256_unpackhi_epi16(a, b)),
        4 => (_mm256_unpacklo_epi32(a, b), _mm256_unpackhi_epi32(a, b)),
        _ => (_mm256_unpacklo_epi64(a, b), _mm256_unpackhi_epi64(a, b)),
    }
}

/// Writes `rows` (`N` or more) rows of `columns` (`2 * N` or more) elements of `16 / N` bytes, `to_pitch` apart,
/// from as many contiguous columns, `from_pitch` apart. The two share no byte.
#[target_feature(enable = "avx2")]
pub unsafe fn transpose<const N: usize>(
    (to, to_pitch): (usize, isize),
    (from, from_pitch): (usize, isize),
    rows: usize,
    columns: usize,
) {
    let size = 16 / N;
    // The last block of each direction moves back to overlap the one before it.
    for row in (0..rows.div_ceil(N)).map(|block| (block * N).min(rows - N)) {
        for column in (0..columns.div_ceil(2 * N)).map(|block| (block * 2 * N).min(columns - 2 * N)) {
            let source = offset(from + row * size, column, from_pitch);
            let target = offset(to + column * size, row, to_pitch);
            let mut lines = [_mm256_setzero_si256(); N];
            for (index, line) in lines.iter_mut().enumerate() {
                let (low, high) = (offset(source, index, from_pitch), offset(source, index + N, from_pitch));
                // SAFETY: the block lies within the source.
                *line = unsafe { _mm256_loadu2_m128i(high as _, low as _) };
            }
            for _ in 0..N.ilog2() {
                let before = lines;
                for pair in 0..N / 2 {
                    (lines[2 * pair], lines[2 * pair + 1]) =
                        interleave::<N>(before[pair], before[pair + N / 2]);
                }
            }
            for (index, line) in lines.into_iter().enumerate() {
                // SAFETY: the block lies within the destination.
                unsafe { _mm256_storeu_si256(offset(target, index, to_pitch) as _, line) };
            }
        }
    }
}
