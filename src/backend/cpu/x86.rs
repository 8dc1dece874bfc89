//! The few loops that a compiler does not find by itself. Each has a portable twin at its call.
//!
//! Callers promise that the processor [has AVX2](super::isa::has_avx2), or the [`Isa`] that they pass, and that
//! the memory named is valid.

use std::arch::x86_64::*;

use half::f16;

use super::isa::Isa;
use super::walk::offset;

/// Converts `len` elements.
#[inline(always)]
pub unsafe fn widen_f16(isa: Isa, to: *mut f32, from: *const f16, len: usize) {
    let lanes = if isa == Isa::Avx512 { 16 } else { 8 };
    for group in 0..len / lanes {
        // SAFETY: the group lies within both runs.
        unsafe {
            let (to, from) = (to.add(group * lanes), from.add(group * lanes));
            match isa {
                Isa::Avx512 => _mm512_storeu_ps(to, _mm512_cvtph_ps(_mm256_loadu_si256(from.cast()))),
                _ => _mm256_storeu_ps(to, _mm256_cvtph_ps(_mm_loadu_si128(from.cast()))),
            }
        }
    }
    for at in len - len % lanes..len {
        // SAFETY: the element lies within both runs.
        unsafe {
            let mut bits = i32::from((*from.add(at)).to_bits());
            // Else the compiler loads it into part of a register, and so waits for that register's last result.
            std::arch::asm!("/* {:e} */", inout(reg) bits, options(pure, nomem, nostack, preserves_flags));
            *to.add(at) = _mm_cvtss_f32(_mm_cvtph_ps(_mm_cvtsi32_si128(bits)));
        }
    }
}

/// The reverse of [`widen_f16`].
#[inline(always)]
pub unsafe fn narrow_f16(isa: Isa, to: *mut f16, from: *const f32, len: usize) {
    const NEAREST: i32 = _MM_FROUND_TO_NEAREST_INT;
    let lanes = if isa == Isa::Avx512 { 16 } else { 8 };
    for group in 0..len / lanes {
        // SAFETY: the group lies within both runs.
        unsafe {
            let (to, from) = (to.add(group * lanes), from.add(group * lanes));
            match isa {
                Isa::Avx512 => {
                    _mm256_storeu_si256(to.cast(), _mm512_cvtps_ph::<NEAREST>(_mm512_loadu_ps(from)))
                }
                _ => _mm_storeu_si128(to.cast(), _mm256_cvtps_ph::<NEAREST>(_mm256_loadu_ps(from))),
            }
        }
    }
    for at in len - len % lanes..len {
        // SAFETY: the element lies within both runs.
        unsafe {
            *to.add(at) =
                f16::from_bits(_mm_cvtsi128_si32(_mm_cvtps_ph::<NEAREST>(_mm_set_ss(*from.add(at)))) as u16)
        }
    }
}

/// Copies whole cache lines without reading the destination into the cache. [`fence`] must follow.
#[target_feature(enable = "avx2")]
pub unsafe fn stream(to: usize, from: usize, len: usize) {
    for line in 0..len / 64 {
        for at in [64 * line, 64 * line + 32] {
            // SAFETY: the caller's promise.
            unsafe { _mm256_stream_si256((to + at) as _, _mm256_loadu_si256((from + at) as _)) }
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

/// Writes `rows` rows of `columns` elements of `16 / N` bytes, `to_pitch` apart, from as many contiguous columns,
/// `from_pitch` apart. The two share no byte. There are at least `N` rows and `2 * N` columns if `WIDE`, and
/// `2 * N` rows and `N` columns if not.
#[target_feature(enable = "avx2")]
pub unsafe fn transpose<const N: usize, const WIDE: bool>(
    (to, to_pitch): (usize, isize),
    (from, from_pitch): (usize, isize),
    rows: usize,
    columns: usize,
) {
    let (size, (height, width)) = (16 / N, if WIDE { (N, 2 * N) } else { (2 * N, N) });
    // Rows at such a pitch compete for a few cache sets, so only a line's worth of them is in hand at a time.
    let band = if to_pitch % 512 == 0 { 4 * N } else { rows.next_multiple_of(height) };
    // Processors do not prefetch from page to page, and the next rectangle is usually the one to the right.
    let is_far = from_pitch.unsigned_abs() >= 4096;
    for top in (0..rows.div_ceil(band)).map(|count| count * band) {
        // The last block of each direction moves back to overlap the one before it.
        for column in (0..columns.div_ceil(width)).map(|block| (block * width).min(columns - width)) {
            for block in 0..band.min(rows - top).div_ceil(height) {
                let row = (top + block * height).min(rows - height);
                let source = offset(from + row * size, column, from_pitch);
                let target = offset(to + column * size, row, to_pitch);
                if WIDE && is_far {
                    // Four blocks share each line, and each fetches a quarter of the lines.
                    for index in 0..N / 2 {
                        let ahead = offset(source, columns + block % 4 * N / 2 + index, from_pitch);
                        _mm_prefetch::<_MM_HINT_T1>(ahead.wrapping_add(63 - block % 4 * 16) as _);
                    }
                }
                // SAFETY: the block lies within both rectangles.
                unsafe { transpose_block::<N, WIDE>(target, to_pitch, source, from_pitch) }
            }
        }
    }
}

/// Transposes two squares of `N` elements a side, one in each half of the vectors.
#[inline]
#[target_feature(enable = "avx2")]
#[expect(clippy::needless_range_loop, reason = "the index is a row of the block too")]
unsafe fn transpose_block<const N: usize, const WIDE: bool>(
    to: usize,
    to_pitch: isize,
    from: usize,
    from_pitch: isize,
) {
    let mut lines = [_mm256_setzero_si256(); N];
    for index in 0..N {
        let (low, high) = (offset(from, index, from_pitch), offset(from, index + N, from_pitch));
        // SAFETY: the caller's promise.
        lines[index] = unsafe {
            if WIDE { _mm256_loadu2_m128i(high as _, low as _) } else { _mm256_loadu_si256(low as _) }
        };
    }
    for _ in 0..N.ilog2() {
        let before = lines;
        for pair in 0..N / 2 {
            (lines[2 * pair], lines[2 * pair + 1]) = interleave::<N>(before[pair], before[pair + N / 2]);
        }
    }
    for index in 0..N {
        let (low, high) = (offset(to, index, to_pitch), offset(to, index + N, to_pitch));
        // SAFETY: the caller's promise.
        unsafe {
            if WIDE {
                _mm256_storeu_si256(low as _, lines[index])
            } else {
                _mm256_storeu2_m128i(high as _, low as _, lines[index])
            }
        }
    }
}

/// For each 8-bit mask, the positions of its set bits, a byte each.
static SET_BITS: [u64; 256] = {
    let mut table = [0; 256];
    let mut mask = 1;
    while mask < 256 {
        table[mask] = table[mask & (mask - 1)] << 8 | mask.trailing_zeros() as u64;
        mask += 1;
    }
    table
};

/// Copies the elements, of `size` bytes, at which a byte of `mask` is not 0, for as many of `len` as fill whole
/// vectors. Says how many it saw and how many it kept. It may write as many places as it saw.
#[inline(always)]
pub unsafe fn compress(
    isa: Isa,
    to: usize,
    from: usize,
    size: usize,
    mask: usize,
    len: usize,
) -> (usize, usize) {
    let lanes = match (isa, size) {
        (Isa::Avx512, 4) => 16,
        (Isa::Avx2, 8) => 4,
        _ => 8,
    };
    let mut kept = 0;
    for group in 0..len / 32 {
        // SAFETY: the group lies within the mask and the source, and no store reaches past its end.
        unsafe {
            let zeros =
                _mm256_cmpeq_epi8(_mm256_loadu_si256((mask + 32 * group) as _), _mm256_setzero_si256());
            let trues = !_mm256_movemask_epi8(zeros) as u32;
            for vector in 0..32 / lanes {
                let bits = trues >> (vector * lanes) & ((1 << lanes) - 1);
                let (to, from) = (to + kept * size, from + (32 * group + vector * lanes) * size);
                let order = |bits: u32| &raw const SET_BITS[bits as usize] as *const __m128i;
                match (isa, size) {
                    (Isa::Avx512, 4) => _mm512_storeu_si512(
                        to as _,
                        _mm512_maskz_compress_epi32(bits as u16, _mm512_loadu_si512(from as _)),
                    ),
                    (Isa::Avx512, 8) => _mm512_storeu_si512(
                        to as _,
                        _mm512_maskz_compress_epi64(bits as u8, _mm512_loadu_si512(from as _)),
                    ),
                    (_, 1) => _mm_storel_epi64(
                        to as _,
                        _mm_shuffle_epi8(_mm_loadl_epi64(from as _), _mm_loadl_epi64(order(bits))),
                    ),
                    (_, 2) => {
                        let words = _mm_cvtepu8_epi16(_mm_loadl_epi64(order(bits)));
                        let bytes = _mm_add_epi16(
                            _mm_mullo_epi16(words, _mm_set1_epi16(0x202)),
                            _mm_set1_epi16(0x100),
                        );
                        _mm_storeu_si128(to as _, _mm_shuffle_epi8(_mm_loadu_si128(from as _), bytes))
                    }
                    _ => {
                        // An element of 8 bytes moves as two of 4.
                        let halves = if size == 8 {
                            (bits & 1 | (bits & 2) << 1 | (bits & 4) << 2 | (bits & 8) << 3) * 3
                        } else {
                            bits
                        };
                        let order = _mm256_cvtepu8_epi32(_mm_loadl_epi64(order(halves)));
                        _mm256_storeu_si256(
                            to as _,
                            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(from as _), order),
                        )
                    }
                }
                kept += bits.count_ones() as usize;
            }
        }
    }
    (len - len % 32, kept)
}
