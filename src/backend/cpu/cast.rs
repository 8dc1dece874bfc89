//! Conversion of contiguous runs between any two dtypes, bit for bit as [`Scalar::to_bits`].

use half::f16;

use super::isa::{Isa, vectorized, with_isa};
use super::number::{load, slice, store};
use super::scratch::Buffer;
use super::walk::pieces;
use crate::base::{DType, Scalar};

/// Converts `len` elements. Its caller promises that both runs are valid, and either distinct or the same.
type Cast = unsafe fn(to: usize, from: usize, len: usize);

/// Converts `len` elements between two different dtypes.
///
/// # Safety
///
/// Both runs are valid, and either distinct or the same.
#[inline]
pub unsafe fn cast(to: usize, target: DType, from: usize, source: DType, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match direct(target, source) {
            Some(cast) => cast(to, from, len),
            None => cast_indirectly(to, target, from, source, len),
        }
    }
}

unsafe fn cast_indirectly(to: usize, target: DType, from: usize, source: DType, len: usize) {
    // SAFETY: the caller's promise, and no piece outgrows the buffer.
    unsafe {
        if let (Some(second), Some(first)) = (direct(target, DType::F32), direct(DType::F32, source)) {
            let mut floats = Buffer::<2048>::new();
            for (start, len) in pieces(len, 512) {
                first(floats.address(), from + start * source.size(), len);
                second(to + start * target.size(), floats.address(), len);
            }
            return;
        }
        for index in 0..len {
            let value = Scalar::from_bytes(slice(from + index * source.size(), source.size()), source);
            let bits = match (target, source) {
                // A `Scalar` cannot hold the upper half of `uint64`.
                (_, DType::U64) if target.kind() == source.kind() => load(from, index),
                _ => value.to_bits(target),
            };
            store_bits(to, index, target.size(), bits);
        }
    }
}

/// Sets element `index`, of `size` bytes, to the low bytes of `bits`.
///
/// # Safety
///
/// It is writable.
#[inline(always)]
pub unsafe fn store_bits(address: usize, index: usize, size: usize, bits: u64) {
    // SAFETY: the caller's promise.
    unsafe {
        match size {
            1 => store(address, index, bits as u8),
            2 => store(address, index, bits as u16),
            4 => store(address, index, bits as u32),
            _ => store(address, index, bits),
        }
    }
}

#[inline]
fn direct(target: DType, source: DType) -> Option<Cast> {
    match (target, source) {
        (DType::F32, DType::F16) => Some(from_f16),
        (DType::F16, DType::F32) => Some(to_f16),
        (DType::F32, DType::BF16) => Some(run::<Brain, f32>),
        (DType::BF16, DType::F32) => Some(run::<f32, Brain>),
        (_, DType::Bool) => from::<Flag>(target),
        (_, DType::U8) => from::<u8>(target),
        (_, DType::I8) => from::<i8>(target),
        (_, DType::I16) => from::<i16>(target),
        (_, DType::I32) => from::<i32>(target),
        (_, DType::I64) => from::<i64>(target),
        (_, DType::F32) => from::<f32>(target),
        (_, DType::F64) => from::<f64>(target),
        _ => None,
    }
}

#[inline]
fn from<S: Source>(target: DType) -> Option<Cast> {
    Some(match target {
        DType::Bool => run::<S, Flag>,
        DType::U8 => run::<S, u8>,
        DType::I8 => run::<S, i8>,
        DType::I16 => run::<S, i16>,
        DType::I32 => run::<S, i32>,
        DType::I64 => run::<S, i64>,
        DType::F32 => run::<S, f32>,
        DType::F64 => run::<S, f64>,
        _ => return None,
    })
}

unsafe fn run<S: Source, T: Target>(to: usize, from: usize, len: usize) {
    vectorized(
        #[inline(always)]
        move || {
            for index in 0..len {
                // SAFETY: the promise of a `Cast`'s caller.
                unsafe { store(to, index, T::of(load::<S>(from, index))) }
            }
        },
    )
}

/// A stored bool.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Flag(u8);

impl Flag {
    #[inline(always)]
    pub fn widen(self) -> bool {
        self.0 != 0
    }

    #[inline(always)]
    pub fn narrow(value: bool) -> Flag {
        Flag(value.into())
    }
}

/// A `bfloat16`, with conversions that have no branches.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Brain(u16);

impl Brain {
    #[inline(always)]
    pub fn widen(self) -> f32 {
        f32::from_bits((self.0 as u32) << 16)
    }

    #[inline(always)]
    pub fn narrow(value: f32) -> Brain {
        let bits = value.to_bits();
        Brain((if value.is_nan() { bits | 0x40_0000 } else { Brain::rounded(bits) } >> 16) as u16)
    }

    #[inline(always)]
    fn rounded(bits: u32) -> u32 {
        bits.wrapping_add(0x7fff + (bits >> 16 & 1))
    }

    /// A NaN that comes of this is quiet and has no low bits, so it needs no test.
    #[inline(always)]
    pub fn plus(self, other: Brain) -> Brain {
        Brain((Brain::rounded((self.widen() + other.widen()).to_bits()) >> 16) as u16)
    }
}

/// The ways in which an element is read on its way to another dtype.
trait Source: Copy {
    fn to_i64(self) -> i64;
    fn to_f64(self) -> f64;

    #[inline(always)]
    fn to_i32(self) -> i32 {
        self.to_i64() as i32
    }
    #[inline(always)]
    fn to_u8(self) -> u8 {
        self.to_i64() as u8
    }
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self.to_i64() as f32
    }
    #[inline(always)]
    fn to_bool(self) -> bool {
        self.to_i64() != 0
    }
}

macro_rules! sources {
    (integers: $($int:ty),+; floats: $($float:ty),+) => {
        $(impl Source for $int {
            #[inline(always)]
            fn to_i64(self) -> i64 { self as i64 }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
        })+
        $(impl Source for $float {
            #[inline(always)]
            fn to_i64(self) -> i64 {
                let held = if self.abs() < i64::MAX as Self { self } else { i64::MIN as Self };
                // SAFETY: it is in range.
                unsafe { held.to_int_unchecked() }
            }
            #[inline(always)]
            fn to_i32(self) -> i32 {
                let held = if self.abs() < -(i32::MIN as Self) { self } else { i32::MIN as Self };
                // SAFETY: it is in range.
                unsafe { held.to_int_unchecked() }
            }
            #[inline(always)]
            fn to_u8(self) -> u8 {
                // The low byte of `to_i64`, by steps that have vector instructions.
                let whole = self.trunc();
                let low = whole - (whole * (1.0 / 256.0)).floor() * 256.0;
                low.to_i32() as u8
            }
            #[inline(always)]
            fn to_f64(self) -> f64 { self as f64 }
            #[inline(always)]
            fn to_f32(self) -> f32 { self as f32 }
            #[inline(always)]
            fn to_bool(self) -> bool { self != 0.0 }
        })+
    };
}
sources!(integers: u8, i8, i16, i32, i64; floats: f32, f64);

impl Source for Flag {
    #[inline(always)]
    fn to_i64(self) -> i64 {
        (self.0 != 0).into()
    }
    #[inline(always)]
    fn to_f64(self) -> f64 {
        self.to_i32().into()
    }
}

impl Source for Brain {
    fn to_i64(self) -> i64 {
        self.widen().to_i64()
    }
    fn to_f64(self) -> f64 {
        self.widen().into()
    }
    #[inline(always)]
    fn to_f32(self) -> f32 {
        self.widen()
    }
}

trait Target: Copy {
    fn of(source: impl Source) -> Self;
}

macro_rules! targets {
    ($($target:ty = |$source:ident| $value:expr;)+) => {$(
        impl Target for $target {
            #[inline(always)]
            fn of($source: impl Source) -> Self { $value }
        }
    )+};
}
targets! {
    Flag = |x| Flag(x.to_bool().into());
    u8 = |x| x.to_u8();
    i8 = |x| x.to_i32() as i8;
    i16 = |x| x.to_i32() as i16;
    i32 = |x| x.to_i32();
    i64 = |x| x.to_i64();
    f32 = |x| x.to_f32();
    f64 = |x| x.to_f64();
    Brain = |x| Brain::narrow(x.to_f32());
}

/// Converts `len` `float16`s between valid, distinct runs, with the instructions of `isa`.
#[inline(always)]
pub unsafe fn widen_f16(isa: Isa, to: *mut f32, from: *const f16, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match isa {
            Isa::Portable => (0..len).for_each(|index| *to.add(index) = (*from.add(index)).to_f32()),
            #[cfg(target_arch = "x86_64")]
            _ => super::x86::widen_f16(isa, to, from, len),
        }
    }
}

/// The reverse of [`widen_f16`].
#[inline(always)]
pub unsafe fn narrow_f16(isa: Isa, to: *mut f16, from: *const f32, len: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        match isa {
            Isa::Portable => (0..len).for_each(|index| *to.add(index) = f16::from_f32(*from.add(index))),
            #[cfg(target_arch = "x86_64")]
            _ => super::x86::narrow_f16(isa, to, from, len),
        }
    }
}

unsafe fn from_f16(to: usize, from: usize, len: usize) {
    with_isa(
        #[inline(always)]
        // SAFETY: the promise of a `Cast`'s caller.
        move |isa| unsafe { widen_f16(isa, to as _, from as _, len) },
    )
}

unsafe fn to_f16(to: usize, from: usize, len: usize) {
    with_isa(
        #[inline(always)]
        // SAFETY: the promise of a `Cast`'s caller.
        move |isa| unsafe { narrow_f16(isa, to as _, from as _, len) },
    )
}
