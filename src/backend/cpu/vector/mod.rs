//! Vectors spelled out, for loops that combine elements.
//!
//! The compiler may not reorder float arithmetic, so it cannot vectorise a sum by itself. [`Lanes`] are 64 bytes
//! on every processor, in one register, two or an array, so the order of their arithmetic is the same everywhere.

mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

pub use portable::{Array, times_plus};
#[cfg(target_arch = "x86_64")]
pub use x86::{BrainPairs, Two};

use super::math::Real;
use super::number::{Float, Number};
use super::walk::pieces;

/// A closure that is compiled into its caller, and so for the caller's instructions. Not for an `FnOnce`
/// parameter, which would call it through a function that is not inlined.
macro_rules! inlined {
    ($closure:expr) => {
        std::convert::identity(
            #[inline(always)]
            $closure,
        )
    };
}
pub(super) use inlined;

/// Calls an `#[inline(always)]` function whose first type parameter is the best [`Lanes`] of a float.
macro_rules! with_lanes {
    ($function:ident::<$float:ty $(, $other:tt)*>($($argument:expr),*)) => {{
        use $crate::backend::cpu::{isa::Isa, vector::Wide};
        #[cfg(target_arch = "x86_64")]
        use $crate::backend::cpu::vector::Vector;
        match Isa::best() {
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => <$float as Wide>::Avx512::compiled(
                #[inline(always)]
                move || $function::<<$float as Wide>::Avx512 $(, $other)*>($($argument),*),
            ),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => <$float as Wide>::Avx2::compiled(
                #[inline(always)]
                move || $function::<<$float as Wide>::Avx2 $(, $other)*>($($argument),*),
            ),
            Isa::Portable => $function::<<$float as Wide>::Portable $(, $other)*>($($argument),*),
        }
    }};
}
pub(super) use with_lanes;

/// `LANES` numbers. Callers promise that the processor has the type's instructions, and that memory is valid.
pub trait Vector: Copy {
    type Item: Number;
    /// Selects some lanes.
    type Mask: Copy;
    const LANES: usize = size_of::<Self>() / size_of::<Self::Item>();

    /// Runs `body`, which is `#[inline(always)]`, compiled for this type's instructions.
    unsafe fn compiled(body: impl FnOnce());
    unsafe fn splat(item: Self::Item) -> Self;
    /// The first `count` lanes, which are no more than there are.
    unsafe fn first(count: usize) -> Self::Mask;
    /// Reads the [first](Self::first) few lanes. The others are zero, and their memory is not touched.
    unsafe fn load_some(address: usize, mask: Self::Mask) -> Self;
    unsafe fn store_some(self, address: usize, mask: Self::Mask);
    unsafe fn plus(self, other: Self) -> Self;
    unsafe fn times_plus(self, factor: Self, term: Self) -> Self;
    /// Lane `i` takes the item of lane `i ^ gap`, for a power of two.
    unsafe fn swapped(self, gap: usize) -> Self;

    #[inline(always)]
    unsafe fn load(address: usize) -> Self {
        // SAFETY: the caller's promise.
        unsafe { (address as *const Self).read_unaligned() }
    }

    #[inline(always)]
    unsafe fn store(self, address: usize) {
        // SAFETY: the caller's promise.
        unsafe { (address as *mut Self).write_unaligned(self) }
    }

    /// Merges the lanes in a balanced tree.
    #[inline(always)]
    unsafe fn merged(mut self, merge: impl Fn(Self, Self) -> Self) -> Self::Item {
        // SAFETY: the caller's promise, and a vector starts with its first lane.
        unsafe {
            if Self::LANES > 8 {
                self = merge(self, self.swapped(8));
            }
            if Self::LANES > 4 {
                self = merge(self, self.swapped(4));
            }
            self = merge(self, self.swapped(2));
            std::mem::transmute_copy(&merge(self, self.swapped(1)))
        }
    }

    #[inline(always)]
    unsafe fn sum(self) -> Self::Item {
        // SAFETY: the caller's promise.
        unsafe { self.merged(inlined!(|a: Self, b| a.plus(b))) }
    }
}

/// A vector of floats.
pub trait Lanes: Vector<Item: Real> {
    unsafe fn minus(self, other: Self) -> Self;
    unsafe fn times(self, other: Self) -> Self;
    /// The greater one, or `other` if either is NaN.
    unsafe fn higher(self, other: Self) -> Self;
    /// The lesser one, or `other` if either is NaN.
    unsafe fn lower(self, other: Self) -> Self;
    unsafe fn magnitude(self) -> Self;
    unsafe fn less(self, other: Self) -> Self::Mask;
    unsafe fn select(mask: Self::Mask, yes: Self, no: Self) -> Self;
    /// The power of two whose stored exponent is in the low bits.
    unsafe fn power_of_two(self) -> Self;
    /// [`load_some`](Vector::load_some), of `f32`s.
    unsafe fn load_singles(address: usize, mask: Self::Mask) -> Self;
    /// [`store_some`](Vector::store_some), as `f32`s.
    unsafe fn store_singles(self, address: usize, mask: Self::Mask);

    #[inline(always)]
    unsafe fn of(value: f64) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self::splat(Float::of(value)) }
    }

    /// What `item` gives for the number of each lane.
    #[inline(always)]
    unsafe fn numbered(item: impl Fn(usize) -> usize) -> Self {
        let mut items = [Self::Item::ZERO; 16];
        for (lane, place) in items.iter_mut().enumerate() {
            *place = Float::of(item(lane) as f64);
        }
        // SAFETY: the caller's promise, and no vector has more lanes.
        unsafe { Self::load(items.as_ptr() as usize) }
    }

    /// The items from `index` on of those at `address`.
    #[inline(always)]
    unsafe fn read(address: usize, index: usize, part: Option<Self::Mask>) -> Self {
        let address = address + index * size_of::<Self::Item>();
        // SAFETY: the caller's promise.
        unsafe {
            match part {
                Some(mask) => Self::load_some(address, mask),
                None => Self::load(address),
            }
        }
    }

    #[inline(always)]
    unsafe fn write(self, address: usize, index: usize, part: Option<Self::Mask>) {
        let address = address + index * size_of::<Self::Item>();
        // SAFETY: the caller's promise.
        unsafe {
            match part {
                Some(mask) => self.store_some(address, mask),
                None => self.store(address),
            }
        }
    }

    /// The mask of a part, which without one is the whole.
    #[inline(always)]
    unsafe fn mask(part: Option<Self::Mask>) -> Self::Mask {
        match part {
            Some(mask) => mask,
            // SAFETY: the caller's promise.
            None => unsafe { Self::first(Self::LANES) },
        }
    }

    /// With `filler` in the lanes that are not in the part.
    #[inline(always)]
    unsafe fn filled(self, part: Option<Self::Mask>, filler: Self) -> Self {
        match part {
            // SAFETY: the caller's promise.
            Some(mask) => unsafe { Self::select(mask, self, filler) },
            None => self,
        }
    }

    /// Visits `len` items a vector at a time: its first index, and its part if it is not whole.
    #[inline(always)]
    unsafe fn each(len: usize, mut visit: impl FnMut(usize, Option<Self::Mask>)) {
        let whole = len / Self::LANES;
        for vector in 0..whole {
            visit(vector * Self::LANES, None);
        }
        if !len.is_multiple_of(Self::LANES) {
            // SAFETY: the caller's promise.
            visit(whole * Self::LANES, Some(unsafe { Self::first(len % Self::LANES) }));
        }
    }

    /// Merges the terms of `len` items, visited as by [`each`](Self::each), into `start`. Chains are short, so that
    /// a sum of up to [`RUN`] items is as accurate as a pairwise one.
    #[inline(always)]
    unsafe fn fold<S: Copy>(
        len: usize,
        start: S,
        term: impl Fn(usize, Option<Self::Mask>) -> S,
        merge: impl Fn(S, S) -> S,
    ) -> S {
        let (lanes, mut done, mut total) = (Self::LANES, 0, start);
        while len - done >= 4 * lanes {
            let mut block = start;
            for _ in 0..((len - done) / (4 * lanes)).min(24) {
                let low = merge(term(done, None), term(done + lanes, None));
                block = merge(
                    block,
                    merge(low, merge(term(done + 2 * lanes, None), term(done + 3 * lanes, None))),
                );
                done += 4 * lanes;
            }
            total = merge(total, block);
        }
        // SAFETY: the caller's promise.
        unsafe {
            Self::each(len - done, inlined!(|index, part| total = merge(total, term(done + index, part))))
        };
        total
    }

    /// Adds up the terms of any number of items.
    #[inline(always)]
    unsafe fn total(len: usize, term: impl Fn(usize, Option<Self::Mask>) -> Self) -> f64 {
        let mut total = 0.0;
        for (start, len) in pieces(len, RUN) {
            // SAFETY: the caller's promise.
            let sum = unsafe {
                let term = inlined!(|index, part| term(start + index, part).filled(part, Self::of(0.0)));
                Self::fold(len, Self::of(0.0), term, inlined!(|a: Self, b| a.plus(b))).sum()
            };
            total += Float::to_f64(sum);
        }
        total
    }
}

/// See [`Lanes::fold`].
pub const RUN: usize = 1 << 15;

/// A float, with its 64-byte vector for each instruction set.
pub trait Wide: Real {
    #[cfg(target_arch = "x86_64")]
    type Avx512: Lanes<Item = Self>;
    #[cfg(target_arch = "x86_64")]
    type Avx2: Lanes<Item = Self>;
    type Portable: Lanes<Item = Self>;
}

impl Wide for f32 {
    #[cfg(target_arch = "x86_64")]
    type Avx512 = std::arch::x86_64::__m512;
    #[cfg(target_arch = "x86_64")]
    type Avx2 = Two<std::arch::x86_64::__m256>;
    type Portable = Array<f32, 16>;
}

impl Wide for f64 {
    #[cfg(target_arch = "x86_64")]
    type Avx512 = std::arch::x86_64::__m512d;
    #[cfg(target_arch = "x86_64")]
    type Avx2 = Two<std::arch::x86_64::__m256d>;
    type Portable = Array<f64, 8>;
}
