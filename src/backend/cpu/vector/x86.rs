//! The vectors of AVX2 and AVX-512.

#![allow(unsafe_op_in_unsafe_fn, reason = "each method is an instruction or two, under its trait's promise")]

use std::arch::x86_64::*;

use super::{Lanes, Vector};

/// Methods that are one expression each.
macro_rules! methods {
    ($(fn $name:ident $parameters:tt $(-> $result:ty)? = $body:expr;)+) => {$(
        #[inline(always)]
        unsafe fn $name $parameters $(-> $result)? { $body }
    )+};
}

/// Methods that are one instruction on two vectors each.
macro_rules! binary {
    ($($name:ident: $instruction:ident),+) => {
        methods!($(fn $name(self, other: Self) -> Self = $instruction(self, other);)+);
    };
}

macro_rules! compiled_for {
    ($features:literal) => {
        #[target_feature(enable = $features)]
        unsafe fn compiled(body: impl FnOnce()) {
            body()
        }
    };
}

impl Vector for __m512 {
    type Item = f32;
    type Mask = __mmask16;

    compiled_for!("avx512f,avx512vl,avx512dq,avx512bw,fma,bmi1,bmi2");
    binary!(plus: _mm512_add_ps);
    methods! {
        fn splat(item: f32) -> Self = _mm512_set1_ps(item);
        fn first(count: usize) -> __mmask16 = ((1u32 << count) - 1) as _;
        fn load_some(address: usize, mask: __mmask16) -> Self = _mm512_maskz_loadu_ps(mask, address as _);
        fn store_some(self, address: usize, mask: __mmask16) = _mm512_mask_storeu_ps(address as _, mask, self);
        fn times_plus(self, factor: Self, term: Self) -> Self = _mm512_fmadd_ps(self, factor, term);
        fn swapped(self, gap: usize) -> Self = match gap {
            8 => _mm512_shuffle_f32x4::<0x4e>(self, self),
            4 => _mm512_shuffle_f32x4::<0xb1>(self, self),
            2 => _mm512_permute_ps::<0x4e>(self),
            _ => _mm512_permute_ps::<0xb1>(self),
        };
    }
}

impl Lanes for __m512 {
    binary!(minus: _mm512_sub_ps, times: _mm512_mul_ps, higher: _mm512_max_ps, lower: _mm512_min_ps);
    methods! {
        fn magnitude(self) -> Self = _mm512_abs_ps(self);
        fn less(self, other: Self) -> __mmask16 = _mm512_cmp_ps_mask::<_CMP_LT_OQ>(self, other);
        fn select(mask: __mmask16, yes: Self, no: Self) -> Self = _mm512_mask_blend_ps(mask, no, yes);
        fn power_of_two(self) -> Self = _mm512_castsi512_ps(_mm512_slli_epi32::<23>(_mm512_castps_si512(self)));
        fn load_singles(address: usize, mask: __mmask16) -> Self = Self::load_some(address, mask);
        fn store_singles(self, address: usize, mask: __mmask16) = self.store_some(address, mask);
    }
}

impl Vector for __m512d {
    type Item = f64;
    type Mask = __mmask8;

    compiled_for!("avx512f,avx512vl,avx512dq,avx512bw,fma,bmi1,bmi2");
    binary!(plus: _mm512_add_pd);
    methods! {
        fn splat(item: f64) -> Self = _mm512_set1_pd(item);
        fn first(count: usize) -> __mmask8 = ((1u32 << count) - 1) as _;
        fn load_some(address: usize, mask: __mmask8) -> Self = _mm512_maskz_loadu_pd(mask, address as _);
        fn store_some(self, address: usize, mask: __mmask8) = _mm512_mask_storeu_pd(address as _, mask, self);
        fn times_plus(self, factor: Self, term: Self) -> Self = _mm512_fmadd_pd(self, factor, term);
        fn swapped(self, gap: usize) -> Self = match gap {
            4 => _mm512_shuffle_f64x2::<0x4e>(self, self),
            2 => _mm512_permutex_pd::<0x4e>(self),
            _ => _mm512_permute_pd::<0x55>(self),
        };
    }
}

impl Lanes for __m512d {
    binary!(minus: _mm512_sub_pd, times: _mm512_mul_pd, higher: _mm512_max_pd, lower: _mm512_min_pd);
    methods! {
        fn magnitude(self) -> Self = _mm512_abs_pd(self);
        fn less(self, other: Self) -> __mmask8 = _mm512_cmp_pd_mask::<_CMP_LT_OQ>(self, other);
        fn select(mask: __mmask8, yes: Self, no: Self) -> Self = _mm512_mask_blend_pd(mask, no, yes);
        fn power_of_two(self) -> Self = _mm512_castsi512_pd(_mm512_slli_epi64::<52>(_mm512_castpd_si512(self)));
        fn load_singles(address: usize, mask: __mmask8) -> Self =
            _mm512_cvtps_pd(_mm256_maskz_loadu_ps(mask, address as _));
        fn store_singles(self, address: usize, mask: __mmask8) =
            _mm256_mask_storeu_ps(address as _, mask, _mm512_cvtpd_ps(self));
    }
}

impl Vector for __m256 {
    type Item = f32;
    type Mask = __m256i;

    compiled_for!("avx2,fma,bmi1,bmi2");
    binary!(plus: _mm256_add_ps);
    methods! {
        fn splat(item: f32) -> Self = _mm256_set1_ps(item);
        fn first(count: usize) -> __m256i =
            _mm256_cmpgt_epi32(_mm256_set1_epi32(count as _), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
        fn load_some(address: usize, mask: __m256i) -> Self = _mm256_maskload_ps(address as _, mask);
        fn store_some(self, address: usize, mask: __m256i) = _mm256_maskstore_ps(address as _, mask, self);
        fn times_plus(self, factor: Self, term: Self) -> Self = _mm256_fmadd_ps(self, factor, term);
        fn swapped(self, gap: usize) -> Self = match gap {
            4 => _mm256_permute2f128_ps::<1>(self, self),
            2 => _mm256_permute_ps::<0x4e>(self),
            _ => _mm256_permute_ps::<0xb1>(self),
        };
    }
}

impl Lanes for __m256 {
    binary!(minus: _mm256_sub_ps, times: _mm256_mul_ps, higher: _mm256_max_ps, lower: _mm256_min_ps);
    methods! {
        fn magnitude(self) -> Self = _mm256_andnot_ps(Self::splat(-0.0), self);
        fn less(self, other: Self) -> __m256i = _mm256_castps_si256(_mm256_cmp_ps::<_CMP_LT_OQ>(self, other));
        fn select(mask: __m256i, yes: Self, no: Self) -> Self = _mm256_blendv_ps(no, yes, _mm256_castsi256_ps(mask));
        fn power_of_two(self) -> Self = _mm256_castsi256_ps(_mm256_slli_epi32::<23>(_mm256_castps_si256(self)));
        fn load_singles(address: usize, mask: __m256i) -> Self = Self::load_some(address, mask);
        fn store_singles(self, address: usize, mask: __m256i) = self.store_some(address, mask);
    }
}

/// A mask of four doubles as one of four singles.
#[inline(always)]
unsafe fn narrowed(mask: __m256i) -> __m128i {
    _mm256_castsi256_si128(_mm256_permutevar8x32_epi32(mask, _mm256_setr_epi32(0, 2, 4, 6, 0, 2, 4, 6)))
}

impl Vector for __m256d {
    type Item = f64;
    type Mask = __m256i;

    compiled_for!("avx2,fma,bmi1,bmi2");
    binary!(plus: _mm256_add_pd);
    methods! {
        fn splat(item: f64) -> Self = _mm256_set1_pd(item);
        fn first(count: usize) -> __m256i =
            _mm256_cmpgt_epi64(_mm256_set1_epi64x(count as _), _mm256_setr_epi64x(0, 1, 2, 3));
        fn load_some(address: usize, mask: __m256i) -> Self = _mm256_maskload_pd(address as _, mask);
        fn store_some(self, address: usize, mask: __m256i) = _mm256_maskstore_pd(address as _, mask, self);
        fn times_plus(self, factor: Self, term: Self) -> Self = _mm256_fmadd_pd(self, factor, term);
        fn swapped(self, gap: usize) -> Self = match gap {
            2 => _mm256_permute2f128_pd::<1>(self, self),
            _ => _mm256_permute_pd::<5>(self),
        };
    }
}

impl Lanes for __m256d {
    binary!(minus: _mm256_sub_pd, times: _mm256_mul_pd, higher: _mm256_max_pd, lower: _mm256_min_pd);
    methods! {
        fn magnitude(self) -> Self = _mm256_andnot_pd(Self::splat(-0.0), self);
        fn less(self, other: Self) -> __m256i = _mm256_castpd_si256(_mm256_cmp_pd::<_CMP_LT_OQ>(self, other));
        fn select(mask: __m256i, yes: Self, no: Self) -> Self = _mm256_blendv_pd(no, yes, _mm256_castsi256_pd(mask));
        fn power_of_two(self) -> Self = _mm256_castsi256_pd(_mm256_slli_epi64::<52>(_mm256_castpd_si256(self)));
        fn load_singles(address: usize, mask: __m256i) -> Self =
            _mm256_cvtps_pd(_mm_maskload_ps(address as _, narrowed(mask)));
        fn store_singles(self, address: usize, mask: __m256i) =
            _mm_maskstore_ps(address as _, narrowed(mask), _mm256_cvtpd_ps(self));
    }
}

/// Two registers as one vector.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Two<V>(V, V);

/// Methods that work on each half of two vectors.
macro_rules! halves {
    ($($name:ident),+) => {
        methods!($(fn $name(self, other: Self) -> Self = Two(self.0.$name(other.0), self.1.$name(other.1));)+);
    };
}

impl<V: Vector> Vector for Two<V> {
    type Item = V::Item;
    type Mask = Two<V::Mask>;

    halves!(plus);
    methods! {
        fn compiled(body: impl FnOnce()) = V::compiled(body);
        fn splat(item: V::Item) -> Self = Two(V::splat(item), V::splat(item));
        fn first(count: usize) -> Self::Mask =
            Two(V::first(count.min(V::LANES)), V::first(count.saturating_sub(V::LANES)));
        fn load_some(address: usize, mask: Self::Mask) -> Self =
            Two(V::load_some(address, mask.0), V::load_some(address + size_of::<V>(), mask.1));
        fn store_some(self, address: usize, mask: Self::Mask) = {
            self.0.store_some(address, mask.0);
            self.1.store_some(address + size_of::<V>(), mask.1);
        };
        fn times_plus(self, factor: Self, term: Self) -> Self =
            Two(self.0.times_plus(factor.0, term.0), self.1.times_plus(factor.1, term.1));
        fn swapped(self, gap: usize) -> Self =
            if gap == V::LANES { Two(self.1, self.0) } else { Two(self.0.swapped(gap), self.1.swapped(gap)) };
    }
}

impl<V: Lanes> Lanes for Two<V> {
    halves!(minus, times, higher, lower);
    methods! {
        fn magnitude(self) -> Self = Two(self.0.magnitude(), self.1.magnitude());
        fn less(self, other: Self) -> Self::Mask = Two(self.0.less(other.0), self.1.less(other.1));
        fn select(mask: Self::Mask, yes: Self, no: Self) -> Self =
            Two(V::select(mask.0, yes.0, no.0), V::select(mask.1, yes.1, no.1));
        fn power_of_two(self) -> Self = Two(self.0.power_of_two(), self.1.power_of_two());
        fn load_singles(address: usize, mask: Self::Mask) -> Self =
            Two(V::load_singles(address, mask.0), V::load_singles(address + 4 * V::LANES, mask.1));
        fn store_singles(self, address: usize, mask: Self::Mask) = {
            self.0.store_singles(address, mask.0);
            self.1.store_singles(address + 4 * V::LANES, mask.1);
        };
    }
}

/// Sixteen `f32`s, except that each lane of a factor is two `bfloat16`s, and both products are added.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct BrainPairs(__m512);

impl Vector for BrainPairs {
    type Item = f32;
    type Mask = __mmask16;

    compiled_for!("avx512f,avx512vl,avx512dq,avx512bw,avx512bf16,bmi1,bmi2");
    methods! {
        fn splat(item: f32) -> Self = BrainPairs(__m512::splat(item));
        fn first(count: usize) -> __mmask16 = __m512::first(count);
        fn load_some(address: usize, mask: __mmask16) -> Self = BrainPairs(__m512::load_some(address, mask));
        fn store_some(self, address: usize, mask: __mmask16) = self.0.store_some(address, mask);
        fn plus(self, other: Self) -> Self = BrainPairs(self.0.plus(other.0));
        fn swapped(self, gap: usize) -> Self = BrainPairs(self.0.swapped(gap));
        fn times_plus(self, factor: Self, term: Self) -> Self = {
            let [a, b] = std::mem::transmute::<[Self; 2], [__m512bh; 2]>([self, factor]);
            BrainPairs(_mm512_dpbf16_ps(term.0, a, b))
        };
    }
}
