//! Elements of every dtype as unsigned keys that are in the wanted order.

use std::ops::{Add, BitAnd, BitXor, Not, Shr, Sub};

use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{load, store};
use crate::base::{DType, Kind, Scalar};

/// An unsigned integer.
pub trait Bits: Copy + Into<u64> {
    /// The low bits of `value`.
    fn of(value: u64) -> Self;
}

/// Holds an element's key, and a position in a row.
pub trait Key:
    Bits
    + Ord
    + Sync
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitXor<Output = Self>
    + Not<Output = Self>
    + Shr<u32, Output = Self>
{
    /// A key and a position. Loops over one number vectorise better than those over two.
    type Pair: Copy;

    fn pair(self, position: Self) -> Self::Pair;
    fn unpair(pair: Self::Pair) -> [Self; 2];
}

impl Key for u32 {
    type Pair = u64;

    #[inline(always)]
    fn pair(self, position: u32) -> u64 {
        u64::from(self) | u64::from(position) << 32
    }
    #[inline(always)]
    fn unpair(pair: u64) -> [u32; 2] {
        [pair as u32, (pair >> 32) as u32]
    }
}

impl Key for u64 {
    type Pair = [u64; 2];

    #[inline(always)]
    fn pair(self, position: u64) -> [u64; 2] {
        [self, position]
    }
    #[inline(always)]
    fn unpair(pair: [u64; 2]) -> [u64; 2] {
        pair
    }
}

macro_rules! bits {
    ($($bits:ty),+) => {$(
        impl Bits for $bits {
            #[inline(always)]
            fn of(value: u64) -> Self { value as Self }
        }
    )+};
}
bits!(u8, u16, u32, u64);

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Entry<K: Key>(K::Pair);

impl<K: Key> Entry<K> {
    #[inline(always)]
    pub fn key(self) -> K {
        K::unpair(self.0)[0]
    }
}

/// The map between one dtype's elements and their keys. The two zeros share a key, and so do all NaNs.
#[derive(Clone, Copy)]
pub struct Coding<K> {
    dtype: DType,
    /// The sign bit, if there is one.
    sign: K,
    /// The magnitude of the least NaN, or the greatest value of any other dtype.
    limit: K,
    /// Every bit, for a descending sort.
    flip: K,
}

impl<K: Key> Coding<K> {
    pub fn new(dtype: DType, descending: bool) -> Coding<K> {
        let sign = if matches!(dtype, DType::Bool | DType::U8) { 0 } else { 1 << (8 * dtype.size() - 1) };
        let limit = match dtype.kind() {
            Kind::Float => Scalar::Float(f64::INFINITY).to_bits(dtype) + 1,
            Kind::Bool => 1,
            _ => u64::MAX,
        };
        Coding {
            dtype,
            sign: K::of(sign),
            limit: K::of(limit),
            flip: K::of(if descending { u64::MAX } else { 0 }),
        }
    }

    /// Writes the entries of `len` elements of a dense row, from position `start` on.
    ///
    /// # Safety
    ///
    /// Both are valid.
    #[inline]
    pub unsafe fn encode(&self, entries: usize, row: usize, start: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype.size() {
                1 => self.encode_as::<u8>(entries, row, start, len),
                2 => self.encode_as::<u16>(entries, row, start, len),
                4 => self.encode_as::<u32>(entries, row, start, len),
                _ if const { size_of::<K>() == 8 } => self.encode_as::<u64>(entries, row, start, len),
                _ => unreachable!("keys are as wide as their elements"),
            }
        }
    }

    unsafe fn encode_as<E: Bits>(&self, entries: usize, row: usize, start: usize, len: usize) {
        let Coding { dtype, sign, limit, flip } = *self;
        vectorized(
            #[inline(always)]
            move || {
                let mut position = K::of(start as u64);
                for index in 0..len {
                    // SAFETY: the caller's promise.
                    let bits = K::of(unsafe { load::<E>(row, start + index) }.into());
                    let key = if size_of::<E>() > 1 && dtype.is_float() {
                        let magnitude = (bits & !sign).min(limit);
                        if (bits >= sign) & (magnitude < limit) { sign - magnitude } else { sign + magnitude }
                    } else {
                        (bits ^ sign).min(limit)
                    };
                    // SAFETY: the caller's promise.
                    unsafe { store(entries, index, Entry::<K>((key ^ flip).pair(position))) };
                    position = K::of(position.into().wrapping_add(1));
                }
            },
        )
    }

    /// Writes the elements of `row` that `len` entries stand for, and their positions.
    ///
    /// # Safety
    ///
    /// All four are valid and distinct.
    #[inline]
    pub unsafe fn decode(&self, [values, positions, row]: [usize; 3], entries: usize, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            match self.dtype.size() {
                1 => self.decode_as::<u8>([values, positions, row], entries, len),
                2 => self.decode_as::<u16>([values, positions, row], entries, len),
                4 => self.decode_as::<u32>([values, positions, row], entries, len),
                _ if const { size_of::<K>() == 8 } => {
                    self.decode_as::<u64>([values, positions, row], entries, len)
                }
                _ => unreachable!("keys are as wide as their elements"),
            }
        }
    }

    unsafe fn decode_as<E: Bits>(&self, [values, positions, row]: [usize; 3], entries: usize, len: usize) {
        let Coding { dtype, sign, limit, flip } = *self;
        // SAFETY: the caller's promise.
        vectorized(
            #[inline(always)]
            move || unsafe {
                let mut shared = K::of(0);
                for index in 0..len {
                    let [key, position] = K::unpair(load(entries, index));
                    let key = key ^ flip;
                    let bits = if size_of::<E>() > 1 && dtype.is_float() {
                        shared = shared.max(K::of(((key == sign) | (key == sign + limit)).into()));
                        if key < sign { (sign - key) ^ sign } else { key ^ sign }
                    } else {
                        key ^ sign
                    };
                    store(values, index, E::of(bits.into()));
                    store::<u64>(positions, index, position.into());
                }
                if shared != K::of(0) {
                    for index in 0..len {
                        store::<E>(values, index, load(row, load::<u64>(positions, index) as usize));
                    }
                }
            },
        )
    }
}
