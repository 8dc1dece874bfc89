//! PyTorch's CPU generator and its distributions, on plain bytes.
//!
//! Each function takes the same words from the stream as PyTorch and makes the same bits of them. Threads take
//! turns to draw the words of the next chunk and convert them side by side, so results do not depend on their number.

mod normal;
mod twister;

use parking_lot::Mutex;

use super::cast::cast;
use super::isa::vectorized;
use super::pool::{Stop, split};
use crate::base::{DType, Result, Scalar, interrupt};
use normal::GROUP;
use twister::Twister;

/// Elements made at a time: a multiple of [`GROUP`] whose words stay in the first-level cache.
const CHUNK: usize = 4096;

/// A stream of random numbers. An interrupted call leaves it, and the output, part of the way.
#[derive(Clone)]
pub(crate) struct Generator {
    twister: Twister,
    /// The second of a pair of normal numbers that were drawn one at a time.
    spare_normal: Option<f64>,
}

/// The elements to fill.
pub(crate) struct Output<'a> {
    pub bytes: &'a mut [u8],
    pub dtype: DType,
}

impl Output<'_> {
    fn len(&self) -> usize {
        self.bytes.len() / self.dtype.size()
    }

    fn part(&mut self, start: usize, len: usize) -> Output<'_> {
        let width = self.dtype.size();
        Output { bytes: &mut self.bytes[start * width..][..len * width], dtype: self.dtype }
    }

    /// The words that a real number of this dtype takes.
    fn words_per_real(&self) -> usize {
        if self.dtype == DType::F64 { 2 } else { 1 }
    }
}

impl Generator {
    /// Only the low 32 bits of the seed count.
    pub fn new(seed: u64) -> Generator {
        Generator { twister: Twister::new(seed as u32), spare_normal: None }
    }

    /// Floats in `[low, high)`. One that rounds to `high` becomes `low`.
    pub fn uniform(&mut self, out: Output, low: f64, high: f64) -> Result<()> {
        let (dtype, words_each) = (out.dtype, out.words_per_real());
        // Nearly all of a float32's cost is in drawing its word, which threads cannot share.
        let cost = if dtype == DType::F32 { 0 } else { 4 };
        self.convert(out, words_each, cost, &|words, bytes| {
            vectorized(
                #[inline(always)]
                || uniform(words, bytes, dtype, low, high),
            )
        })
    }

    /// Normal floats, as PyTorch fills a contiguous tensor.
    pub fn normal(&mut self, mut out: Output, mean: f64, std: f64) -> Result<()> {
        let (dtype, len, words_each) = (out.dtype, out.len(), out.words_per_real());
        if len < GROUP {
            return self.normal_one_by_one(out, mean, std);
        }
        let convert = |words: &[u32], bytes: &mut [u8]| {
            vectorized(
                #[inline(always)]
                || normal_groups(words, bytes, dtype, mean, std),
            )
        };
        let rest = len % GROUP;
        self.convert(out.part(0, len - rest), words_each, 24, &convert)?;
        if rest > 0 {
            // The last 16 are drawn afresh. The wide floats first draw numbers for the rest, and drop them.
            if dtype.size() >= 4 {
                self.twister.fill(&mut [0; 2 * GROUP][..rest * words_each]);
            }
            self.convert(out.part(len - GROUP, GROUP), words_each, 0, &convert)?;
        }
        Ok(())
    }

    /// Normal floats, as PyTorch fills a small or strided tensor: in `f64`, from pairs that outlast the call.
    pub fn normal_one_by_one(&mut self, mut out: Output, mean: f64, std: f64) -> Result<()> {
        let (dtype, len) = (out.dtype, out.len());
        let put = |value: f64, element: &mut [u8]| {
            let bits = Scalar::Float(value.mul_add(std, mean)).to_bits(dtype);
            element.copy_from_slice(&bits.to_le_bytes()[..element.len()]);
        };
        let pair = |&[a, b, c, d]: &[u32; 4]| normal::pair(unit_f64([a, b]), unit_f64([c, d]));
        let spare = self.spare_normal.take_if(|_| len > 0);
        if let Some(value) = spare {
            put(value, out.part(0, 1).bytes);
        }
        let first = usize::from(spare.is_some());
        let paired = (len - first) / 2 * 2;
        self.convert(out.part(first, paired), 2, 400, &|words, bytes| {
            let values = words.as_chunks().0.iter().flat_map(pair);
            values.zip(bytes.chunks_exact_mut(dtype.size())).for_each(|(value, element)| put(value, element));
        })?;
        if first + paired < len {
            let mut words = [0; 4];
            self.twister.fill(&mut words);
            let [last, spare] = pair(&words);
            put(last, out.part(len - 1, 1).bytes);
            self.spare_normal = Some(spare);
        }
        Ok(())
    }

    /// Whole numbers from `low` on, `count` of them being possible.
    pub fn integers(&mut self, out: Output, low: i64, count: u64) -> Result<()> {
        let (dtype, wide) = (out.dtype, count >= 1 << 28);
        self.convert(out, if wide { 2 } else { 1 }, 12, &|words, bytes| {
            vectorized(
                #[inline(always)]
                || integers(words, bytes, dtype, low, count, wide),
            )
        })
    }

    /// The numbers from 0 to the length, shuffled.
    pub fn permutation(&mut self, out: Output) -> Result<()> {
        for (index, bytes) in out.bytes.chunks_mut(CHUNK * out.dtype.size()).enumerate() {
            let start = (index * CHUNK) as i64;
            let values: Vec<i64> = (start..start + (bytes.len() / out.dtype.size()) as i64).collect();
            store_cast(&values, DType::I64, bytes, out.dtype);
        }
        match out.dtype.size() {
            1 => self.shuffle(out.bytes),
            2 => self.shuffle(out.bytes.as_chunks_mut::<2>().0),
            4 => self.shuffle(out.bytes.as_chunks_mut::<4>().0),
            _ => self.shuffle(out.bytes.as_chunks_mut::<8>().0),
        }
    }

    fn shuffle<T>(&mut self, items: &mut [T]) -> Result<()> {
        let len = items.len();
        // Past this length one word would favour low places noticeably, and PyTorch shuffles from the inside out.
        let wide = len >= u32::MAX as usize / 20;
        let swaps = if wide { len } else { len.saturating_sub(1) };
        let mut words = vec![0; 2 * swaps.min(CHUNK)];
        for start in (0..swaps).step_by(CHUNK) {
            interrupt::check()?;
            let words = &mut words[..(swaps - start).min(CHUNK) << usize::from(wide)];
            vectorized(
                #[inline(always)]
                || self.twister.fill(words),
            );
            if wide {
                for (i, &pair) in (start..).zip(words.as_chunks().0) {
                    items.swap(i, (join(pair) % (i as u64 + 1)) as usize);
                }
            } else {
                // Dividing first leaves a loop of nothing but swaps, whose cache misses overlap.
                vectorized(
                    #[inline(always)]
                    || shrinking_remainders(words, (len - start) as i32),
                );
                (start..).zip(&*words).for_each(|(i, &ahead)| items.swap(i, i + ahead as usize));
            }
        }
        Ok(())
    }

    /// Draws `words_each` words for each element, and has `convert` make elements of them at `cost` apiece.
    fn convert(
        &mut self,
        out: Output,
        words_each: usize,
        cost: usize,
        convert: &(dyn Fn(&[u32], &mut [u8]) + Sync),
    ) -> Result<()> {
        let (len, width) = (out.len(), out.dtype.size());
        let turn = Mutex::new((&mut self.twister, out.bytes.chunks_mut(CHUNK * width)));
        split(len.div_ceil(CHUNK), CHUNK * cost, Stop::OnInterrupt, &|chunks| {
            let mut words = vec![0; len.min(CHUNK) * words_each];
            for _ in chunks {
                let mut turn = turn.lock();
                let Some(bytes) = turn.1.next() else { break };
                let words = &mut words[..bytes.len() / width * words_each];
                vectorized(
                    #[inline(always)]
                    || turn.0.fill(words),
                );
                drop(turn);
                convert(words, bytes);
            }
            Ok(())
        })
    }
}

/// Takes the first word modulo `divisor`, the next modulo one less, and so on. Floats have a vector division,
/// and one of such small whole numbers never rounds up to the next.
#[inline(always)]
fn shrinking_remainders(words: &mut [u32], divisor: i32) {
    // Adding 2^52 leaves a whole number in the low bits, without the range checks of `as`.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    for (i, word) in words.iter_mut().enumerate() {
        let (dividend, divisor) = (f64::from(*word), f64::from(divisor - i as i32));
        *word = (dividend - (dividend / divisor).floor() * divisor + SHIFT).to_bits() as u32;
    }
}

#[inline(always)]
fn join([high, low]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

#[inline(always)]
fn unit_f32(word: u32) -> f32 {
    (word & 0xff_ffff) as i32 as f32 * (0.5 * f32::EPSILON)
}

/// The low 53 bits as a fraction, in steps that have vector instructions.
#[inline(always)]
fn unit_f64([high, low]: [u32; 2]) -> f64 {
    let (upper, lower) = ((high & 0x1f_ffff) << 1 | low >> 31, low & 0x7fff_ffff);
    (f64::from(upper as i32) * 2_147_483_648.0 + f64::from(lower as i32)) * (0.5 * f64::EPSILON)
}

#[inline(always)]
fn store<T: Copy, const N: usize>(values: &[T], bytes: &mut [u8], encode: impl Fn(T) -> [u8; N]) {
    for (element, &value) in bytes.as_chunks_mut().0.iter_mut().zip(values) {
        *element = encode(value);
    }
}

#[inline(always)]
fn uniform(words: &[u32], bytes: &mut [u8], dtype: DType, low: f64, high: f64) {
    #[inline(always)]
    fn below<T: PartialEq>(value: T, low: T, high: T) -> T {
        if value == high { low } else { value }
    }
    let (from, to) = (low as f32, high as f32);
    match dtype {
        DType::F64 => store(words.as_chunks().0, bytes, |pair| {
            below(unit_f64(pair).mul_add(high - low, low), low, high).to_le_bytes()
        }),
        DType::F32 => {
            store(words, bytes, |word| below(unit_f32(word).mul_add(to - from, from), from, to).to_le_bytes())
        }
        _ => in_steps(
            words,
            1,
            bytes,
            dtype,
            #[inline(always)]
            |words, values: &mut [f32], bytes| {
                for (value, &word) in values.iter_mut().zip(words) {
                    *value = unit_f32(word).mul_add(to - from, from);
                }
                store_cast(values, DType::F32, bytes, dtype);
                let [low, high] = [low, high].map(|bound| Scalar::Float(bound).to_bits(dtype) as u16);
                // The two zeros are equal.
                let sign = if high << 1 == 0 { 0x8000 } else { 0 };
                for element in bytes.as_chunks_mut().0 {
                    let value = u16::from_le_bytes(*element);
                    *element = if value | sign == high | sign { low } else { value }.to_le_bytes();
                }
            },
        ),
    }
}

#[inline(always)]
fn normal_groups(words: &[u32], bytes: &mut [u8], dtype: DType, mean: f64, std: f64) {
    if dtype == DType::F64 {
        let outputs = bytes.chunks_exact_mut(GROUP * dtype.size());
        for (words, bytes) in words.as_chunks().0.as_chunks::<GROUP>().0.iter().zip(outputs) {
            let mut group = words.map(unit_f64);
            normal::from_uniform_f64(&mut group);
            store(&group, bytes, |value| value.mul_add(std, mean).to_le_bytes());
        }
        return;
    }
    in_steps(
        words,
        1,
        bytes,
        dtype,
        #[inline(always)]
        |words, values: &mut [f32], bytes| {
            values.iter_mut().zip(words).for_each(|(value, &word)| *value = unit_f32(word));
            normal::from_uniform_f32(values.as_chunks_mut().0);
            values.iter_mut().for_each(|value| *value = value.mul_add(std as f32, mean as f32));
            store_cast(values, DType::F32, bytes, dtype);
        },
    );
}

/// Calls `step` with the words of a few elements at a time, room for as many values, and the elements' bytes.
#[inline(always)]
fn in_steps<T: Copy + Default>(
    words: &[u32],
    words_each: usize,
    bytes: &mut [u8],
    dtype: DType,
    step: impl Fn(&[u32], &mut [T], &mut [u8]),
) {
    const STEP: usize = 16 * GROUP;
    let mut values = [T::default(); STEP];
    for (words, bytes) in words.chunks(STEP * words_each).zip(bytes.chunks_mut(STEP * dtype.size())) {
        step(words, &mut values[..words.len() / words_each], bytes);
    }
}

/// Stores `values`, which are elements of `source`, as elements of `dtype`.
#[inline(always)]
fn store_cast<T: Copy>(values: &[T], source: DType, bytes: &mut [u8], dtype: DType) {
    let to = bytes.as_mut_ptr() as usize;
    assert!(size_of::<T>() == source.size() && bytes.len() == values.len() * dtype.size());
    assert!(to.is_multiple_of(dtype.size()));
    // SAFETY: both runs are aligned, hold as many elements, and are distinct.
    unsafe {
        match dtype == source {
            true => std::ptr::copy_nonoverlapping(values.as_ptr(), to as *mut T, values.len()),
            false => cast(to, dtype, values.as_ptr() as usize, source, values.len()),
        }
    }
}

#[inline(always)]
fn integers(words: &[u32], bytes: &mut [u8], dtype: DType, low: i64, count: u64, wide: bool) {
    // A word's product with the rounded-down reciprocal is the quotient or one less.
    let (reciprocal, wide_reciprocal) = ((u64::from(u32::MAX) / count) as u32, u64::MAX / count);
    in_steps(
        words,
        if wide { 2 } else { 1 },
        bytes,
        dtype,
        #[inline(always)]
        |words, values: &mut [i64], bytes| {
            if wide {
                for (value, &pair) in values.iter_mut().zip(words.as_chunks().0) {
                    let quotient = (u128::from(join(pair)) * u128::from(wide_reciprocal)) >> 64;
                    let rest = join(pair) - quotient as u64 * count;
                    *value = low.wrapping_add_unsigned(rest.min(rest.wrapping_sub(count)));
                }
            } else {
                for (value, &word) in values.iter_mut().zip(words) {
                    let quotient = (u64::from(word) * u64::from(reciprocal)) >> 32;
                    let rest = word - quotient as u32 * count as u32;
                    *value = low.wrapping_add(rest.min(rest.wrapping_sub(count as u32)).into());
                }
            }
            store_cast(values, DType::I64, bytes, dtype);
        },
    );
}
