//! Vectors for any processor, and for integers.

use super::{Lanes, Vector};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::math::Real;
use crate::backend::cpu::number::{Number, load, store};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T, const N: usize>([T; N]);

/// `a * b + c`, fused unless a processor that runs the portable loops would have to emulate that.
#[inline(always)]
pub fn times_plus<T: Number>(a: T, b: T, c: T) -> T {
    if cfg!(target_arch = "x86_64") { a.times(b).plus(c) } else { a.times_plus(b, c) }
}

/// The array whose lane `$lane` is `$item`.
macro_rules! lanewise {
    (|$lane:ident| $item:expr) => {{
        let mut items = [T::ZERO; N];
        for ($lane, place) in items.iter_mut().enumerate() {
            *place = $item;
        }
        Array(items)
    }};
}

impl<T: Number, const N: usize> Vector for Array<T, N> {
    type Item = T;
    /// The lanes that are not zero.
    type Mask = Self;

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
    unsafe fn first(count: usize) -> Self {
        lanewise!(|lane| if lane < count { T::ONE } else { T::ZERO })
    }
    #[inline(always)]
    unsafe fn load_some(address: usize, mask: Self) -> Self {
        // SAFETY: the caller's promise.
        lanewise!(|lane| if mask.0[lane] != T::ZERO { unsafe { load(address, lane) } } else { T::ZERO })
    }
    #[inline(always)]
    unsafe fn store_some(self, address: usize, mask: Self) {
        for lane in 0..N {
            if mask.0[lane] != T::ZERO {
                // SAFETY: the caller's promise.
                unsafe { store(address, lane, self.0[lane]) }
            }
        }
    }
    #[inline(always)]
    unsafe fn plus(self, other: Self) -> Self {
        lanewise!(|lane| self.0[lane].plus(other.0[lane]))
    }
    #[inline(always)]
    unsafe fn times_plus(self, factor: Self, term: Self) -> Self {
        lanewise!(|lane| times_plus(self.0[lane], factor.0[lane], term.0[lane]))
    }
    #[inline(always)]
    unsafe fn swapped(self, gap: usize) -> Self {
        lanewise!(|lane| self.0[(lane ^ gap) % N])
    }
}

impl<T: Real, const N: usize> Lanes for Array<T, N> {
    #[inline(always)]
    unsafe fn minus(self, other: Self) -> Self {
        lanewise!(|lane| self.0[lane] - other.0[lane])
    }
    #[inline(always)]
    unsafe fn times(self, other: Self) -> Self {
        lanewise!(|lane| self.0[lane] * other.0[lane])
    }
    #[inline(always)]
    unsafe fn higher(self, other: Self) -> Self {
        lanewise!(|lane| if self.0[lane] > other.0[lane] { self.0[lane] } else { other.0[lane] })
    }
    #[inline(always)]
    unsafe fn lower(self, other: Self) -> Self {
        lanewise!(|lane| if self.0[lane] < other.0[lane] { self.0[lane] } else { other.0[lane] })
    }
    #[inline(always)]
    unsafe fn magnitude(self) -> Self {
        lanewise!(|lane| self.0[lane].magnitude())
    }
    #[inline(always)]
    unsafe fn less(self, other: Self) -> Self {
        lanewise!(|lane| if self.0[lane] < other.0[lane] { T::ONE } else { T::ZERO })
    }
    #[inline(always)]
    unsafe fn select(mask: Self, yes: Self, no: Self) -> Self {
        lanewise!(|lane| if mask.0[lane] != T::ZERO { yes.0[lane] } else { no.0[lane] })
    }
    #[inline(always)]
    unsafe fn power_of_two(self) -> Self {
        lanewise!(|lane| T::with_bits(self.0[lane].bits() << T::FRACTION))
    }
    #[inline(always)]
    unsafe fn load_singles(address: usize, mask: Self) -> Self {
        // SAFETY: the caller's promise.
        let single = |lane| unsafe { load::<f32>(address, lane) };
        lanewise!(|lane| if mask.0[lane] != T::ZERO { T::of(single(lane).into()) } else { T::ZERO })
    }
    #[inline(always)]
    unsafe fn store_singles(self, address: usize, mask: Self) {
        for lane in 0..N {
            if mask.0[lane] != T::ZERO {
                // SAFETY: the caller's promise.
                unsafe { store(address, lane, self.0[lane].to_f64() as f32) }
            }
        }
    }
}
