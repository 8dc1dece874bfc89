//! The vector registers of each instruction set, for loops that must keep their sums in them.

use super::super::isa::vectorized;
use super::super::number::{Number, load, store};

/// `LANES` numbers. Callers promise that the processor has the type's instructions, and that memory is valid.
pub trait Vector: Copy {
    type Item: Number;
    /// Selects the first few lanes.
    type Mask: Copy;
    const LANES: usize;
    /// How many vectors wide a tile of six rows can be without running out of registers.
    const WIDTH: usize;

    /// Runs `body`, which is `#[inline(always)]`, compiled for this type's instructions.
    unsafe fn compiled(body: impl FnOnce());
    unsafe fn splat(item: Self::Item) -> Self;
    unsafe fn load(address: usize) -> Self;
    unsafe fn store(self, address: usize);
    unsafe fn first(count: usize) -> Self::Mask;
    /// The other lanes are zero, and their memory is not touched.
    unsafe fn load_some(address: usize, mask: Self::Mask) -> Self;
    unsafe fn store_some(self, address: usize, mask: Self::Mask);
    unsafe fn plus(self, other: Self) -> Self;
    unsafe fn times_plus(self, factor: Self, term: Self) -> Self;
    unsafe fn sum(self) -> Self::Item;
}

/// A vector for any processor, and for integers.
#[derive(Clone, Copy)]
pub struct Array<T, const N: usize>([T; N]);

impl<T: Number, const N: usize> Vector for Array<T, N> {
    type Item = T;
    type Mask = usize;
    const LANES: usize = N;
    const WIDTH: usize = 2;

    #[inline(always)]
    unsafe fn compiled(body: impl FnOnce()) {
        // Floats have their own types wherever there are wider vectors.
        if const { T::DTYPE.is_float() } { body() } else { vectorized(body) }
    }
    #[inline(always)]
    unsafe fn splat(item: T) -> Self {
        Array([item; N])
    }
    #[inline(always)]
    unsafe fn load(address: usize) -> Self {
        // SAFETY: the caller's promise.
        Array(unsafe { load(address, 0) })
    }
    #[inline(always)]
    unsafe fn store(self, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { store(address, 0, self.0) }
    }
    #[inline(always)]
    unsafe fn first(count: usize) -> usize {
        count
    }
    #[inline(always)]
    unsafe fn load_some(address: usize, count: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe {
            if count == N {
                return Self::load(address);
            }
            Array(std::array::from_fn(|lane| if lane < count { load(address, lane) } else { T::ZERO }))
        }
    }
    #[inline(always)]
    unsafe fn store_some(self, address: usize, count: usize) {
        for lane in 0..count {
            // SAFETY: the caller's promise.
            unsafe { store(address, lane, self.0[lane]) }
        }
    }
    #[inline(always)]
    unsafe fn plus(self, other: Self) -> Self {
        Array(std::array::from_fn(|lane| self.0[lane].plus(other.0[lane])))
    }
    #[inline(always)]
    unsafe fn times_plus(self, factor: Self, term: Self) -> Self {
        Array(std::array::from_fn(|lane| {
            let (a, b, c) = (self.0[lane], factor.0[lane], term.0[lane]);
            // An x86 processor that gets here would have to emulate the fused operation.
            if cfg!(target_arch = "x86_64") { a.times(b).plus(c) } else { a.times_plus(b, c) }
        }))
    }
    #[inline(always)]
    unsafe fn sum(self) -> T {
        self.0.into_iter().fold(T::ZERO, T::plus)
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use super::Vector;

    macro_rules! vector {
        ($vector:ty: [$item:ty; $lanes:literal], $width:literal wide, $features:literal,
         $splat:ident, $load:ident, $store:ident, $add:ident, $fma:ident, $mask:ty,
         |$count:ident| $first:expr,
         |$address:ident, $some:ident, $value:ident| $load_some:expr, $store_some:expr, $sum:expr) => {
            #[allow(
                unsafe_op_in_unsafe_fn,
                reason = "each method is an instruction, under the trait's promise"
            )]
            impl Vector for $vector {
                type Item = $item;
                type Mask = $mask;
                const LANES: usize = $lanes;
                const WIDTH: usize = $width;

                #[target_feature(enable = $features)]
                unsafe fn compiled(body: impl FnOnce()) {
                    body()
                }
                #[inline(always)]
                unsafe fn splat(item: $item) -> Self {
                    $splat(item)
                }
                #[inline(always)]
                unsafe fn load(address: usize) -> Self {
                    $load(address as _)
                }
                #[inline(always)]
                unsafe fn store(self, address: usize) {
                    $store(address as _, self)
                }
                #[inline(always)]
                unsafe fn first($count: usize) -> $mask {
                    $first
                }
                #[inline(always)]
                unsafe fn load_some($address: usize, $some: $mask) -> Self {
                    $load_some
                }
                #[inline(always)]
                unsafe fn store_some(self, $address: usize, $some: $mask) {
                    let $value = self;
                    $store_some
                }
                #[inline(always)]
                unsafe fn plus(self, other: Self) -> Self {
                    $add(self, other)
                }
                #[inline(always)]
                unsafe fn times_plus(self, factor: Self, term: Self) -> Self {
                    $fma(self, factor, term)
                }
                #[inline(always)]
                unsafe fn sum(self) -> $item {
                    let $value = self;
                    $sum
                }
            }
        };
    }

    vector! {
        __m512: [f32; 16], 4 wide, "avx512f,avx512vl,avx512dq,avx512bw,fma,bmi2",
        _mm512_set1_ps, _mm512_loadu_ps, _mm512_storeu_ps, _mm512_add_ps, _mm512_fmadd_ps, __mmask16,
        |count| ((1u32 << count) - 1) as _,
        |address, mask, value| _mm512_maskz_loadu_ps(mask, address as _),
        _mm512_mask_storeu_ps(address as _, mask, value),
        _mm512_reduce_add_ps(value)
    }
    vector! {
        __m512d: [f64; 8], 4 wide, "avx512f,avx512vl,avx512dq,avx512bw,fma,bmi2",
        _mm512_set1_pd, _mm512_loadu_pd, _mm512_storeu_pd, _mm512_add_pd, _mm512_fmadd_pd, __mmask8,
        |count| ((1u32 << count) - 1) as _,
        |address, mask, value| _mm512_maskz_loadu_pd(mask, address as _),
        _mm512_mask_storeu_pd(address as _, mask, value),
        _mm512_reduce_add_pd(value)
    }
    vector! {
        __m256: [f32; 8], 2 wide, "avx2,fma",
        _mm256_set1_ps, _mm256_loadu_ps, _mm256_storeu_ps, _mm256_add_ps, _mm256_fmadd_ps, __m256i,
        |count| _mm256_cmpgt_epi32(_mm256_set1_epi32(count as _), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7)),
        |address, mask, value| _mm256_maskload_ps(address as _, mask),
        _mm256_maskstore_ps(address as _, mask, value),
        {
            let four = _mm_add_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps::<1>(value));
            let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
            _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)))
        }
    }
    vector! {
        __m256d: [f64; 4], 2 wide, "avx2,fma",
        _mm256_set1_pd, _mm256_loadu_pd, _mm256_storeu_pd, _mm256_add_pd, _mm256_fmadd_pd, __m256i,
        |count| _mm256_cmpgt_epi64(_mm256_set1_epi64x(count as _), _mm256_setr_epi64x(0, 1, 2, 3)),
        |address, mask, value| _mm256_maskload_pd(address as _, mask),
        _mm256_maskstore_pd(address as _, mask, value),
        {
            let two = _mm_add_pd(_mm256_castpd256_pd128(value), _mm256_extractf128_pd::<1>(value));
            _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)))
        }
    }
}
