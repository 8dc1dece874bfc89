//! Random shapes, layouts and values.

use std::sync::{Mutex, PoisonError};

use tensh::{DType, Device, Kind, Result, Scalar, Tensor};

use crate::model::Array;

pub const FLOATS: &[DType] = &[DType::F32, DType::F32, DType::F64, DType::F16, DType::BF16];
pub const NUMBERS: &[DType] = DTYPES.split_at(1).1;
pub const DTYPES: &[DType] = {
    use DType::*;
    &[Bool, U8, I8, I16, I32, I64, F16, BF16, F32, F32, F32, F64]
};

/// Runs `count` cases of a property. A failure prints its case's number and inputs.
pub fn check(count: u64, property: impl Fn(&mut Case) -> Result<()>) {
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().expect(name));
    // Optimised builds have copies of each loop for every instruction set, and the time to try more.
    let times = setting("TENSH_CASES").unwrap_or(if cfg!(debug_assertions) { 1 } else { 10 });
    for number in setting("TENSH_CASE").map_or(0..count * times, |only| only..only + 1) {
        let mut case = Case { number, state: number << 32 | count, notes: Vec::new() };
        property(&mut case).unwrap();
    }
}

/// The result of `compute`, which must have the same bits on 1, 2 and 5 threads.
pub fn on_any_threads(compute: impl Fn() -> Result<Tensor>) -> Result<Array> {
    let [only] = all_on_any_threads(|| Ok([compute()?]))?;
    Ok(only)
}

/// As [`on_any_threads`], for several results.
pub fn all_on_any_threads<const N: usize>(compute: impl Fn() -> Result<[Tensor; N]>) -> Result<[Array; N]> {
    static POOL: Mutex<()> = Mutex::new(());
    let _alone = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    tensh::set_num_threads(1);
    let first = compute()?;
    for threads in [2, 5] {
        tensh::set_num_threads(threads);
        for (first, again) in first.iter().zip(compute()?) {
            assert!(
                first.storage().to_vec()? == again.storage().to_vec()?,
                "{threads} threads give other bits"
            );
        }
    }
    Ok(first.each_ref().map(Array::of))
}

/// What a tensor holds.
#[derive(Clone, Copy, Debug)]
pub enum Values {
    /// Integers of any size, and floats within a few powers of two of 1.
    Plain,
    /// Those, and now and then an extreme, an infinity, a NaN or a zero of either sign.
    Wild,
    /// From this range of whole numbers.
    Whole(i64, i64),
    /// Floats within this distance of a centre.
    Around(f64, f64),
    /// 1 with this probability, or else 0.
    Chance(f64),
}

/// The source of one case's random choices.
pub struct Case {
    number: u64,
    state: u64,
    notes: Vec<String>,
}

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in TENSH_CASE={}:\n  {}", self.number, self.notes.join("\n  "));
        }
    }
}

impl Case {
    /// SplitMix64.
    fn bits(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ bits >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ bits >> 31
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.bits() % limit as u64) as usize
    }

    /// From `low` to `high`, both included.
    pub fn between(&mut self, low: i64, high: i64) -> i64 {
        low + self.below((high - low + 1) as usize) as i64
    }

    fn fraction(&mut self) -> f64 {
        (self.bits() >> 11) as f64 / (1u64 << 53) as f64
    }

    pub fn one_in(&mut self, count: usize) -> bool {
        self.below(count) == 0
    }

    /// One of the choices, which a failure will print.
    pub fn pick<T: Copy + std::fmt::Debug>(&mut self, choices: &[T]) -> T {
        let choice = choices[self.below(choices.len())];
        self.note(choice)
    }

    pub fn note<T: std::fmt::Debug>(&mut self, value: T) -> T {
        self.notes.push(format!("{value:?}"));
        value
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in 1..items.len() {
            items.swap(last, self.below(last + 1));
        }
    }

    /// A size up to about `limit`, as likely small as large, and often beside a power of two.
    pub fn size(&mut self, limit: i64) -> i64 {
        let size = (limit.max(1) as f64 + 1.0).powf(self.fraction()) as i64;
        if size > 4 && self.one_in(3) { (1 << size.ilog2()) + self.between(-1, 1) } else { size }
    }

    /// Up to four dimensions. Now and then there are elements enough for several threads.
    pub fn shape(&mut self) -> Vec<i64> {
        let mut left = match self.below(12) {
            0 => self.between(35_000, 80_000),
            1..4 => self.between(1000, 10_000),
            _ => self.size(1000),
        };
        let mut shape = Vec::new();
        for _ in 0..[0, 1, 1, 1, 2, 2, 3][self.below(7)] {
            shape.push(self.size(left.isqrt() * 2));
            left = (left / shape[shape.len() - 1]).max(1);
        }
        shape.push(left);
        self.shuffle(&mut shape);
        shape
    }

    fn value(&mut self, values: Values, dtype: DType, count: usize) -> Scalar {
        let special = [0.0, -0.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN, 1e-40];
        let value = match (values, dtype.kind()) {
            (Values::Whole(low, high), _) => self.between(low, high).into(),
            (Values::Around(centre, distance), _) => {
                (centre + distance * (2.0 * self.fraction() - 1.0)).into()
            }
            (Values::Chance(chance), _) => (self.fraction() < chance).into(),
            (_, Kind::Bool) => self.one_in(2).into(),
            (Values::Wild, kind) if self.one_in(4 * count.isqrt()) => match kind {
                Kind::Float => special[self.below(special.len())].into(),
                _ => [dtype.int_range().0, dtype.int_range().1, 0][self.below(3)].into(),
            },
            (_, Kind::Float) => ((self.fraction() - 0.5) * f64::from(2 << self.below(4))).into(),
            _ => (self.bits() as i64).into(),
        };
        Scalar::cast(value, dtype)
    }

    /// A tensor that may be permuted, padded, stepped and expanded, with its model.
    pub fn input(&mut self, shape: &[i64], dtype: DType, values: Values) -> (Tensor, Array) {
        self.strided(shape, dtype, values, true)
    }

    /// As [`input`](Self::input), with no element repeated.
    pub fn destination(&mut self, shape: &[i64], dtype: DType, values: Values) -> (Tensor, Array) {
        self.strided(shape, dtype, values, false)
    }

    fn strided(&mut self, shape: &[i64], dtype: DType, values: Values, may_repeat: bool) -> (Tensor, Array) {
        let mut order: Vec<usize> = (0..shape.len()).rev().collect();
        if self.one_in(2) {
            self.shuffle(&mut order);
        }
        let is_dense = self.one_in(2);
        let mut span = if !is_dense && self.one_in(2) { self.between(2, 3) } else { 1 };
        let mut strides = vec![0; shape.len()];
        for dim in order {
            if is_dense || !may_repeat || !self.one_in(8) {
                strides[dim] = span;
                span = span * shape[dim] + if is_dense { 0 } else { self.between(0, 1) };
            }
        }
        let offset = self.between(0, 3);
        self.notes.push(format!("{dtype} {shape:?}, strides {strides:?}, offset {offset}, {values:?}"));
        let count = (span + offset) as usize;
        let stored: Vec<Scalar> = (0..count).map(|_| self.value(values, dtype, count)).collect();
        let base = Tensor::from_scalars(&stored, &[count as i64], dtype, Device::Cpu).unwrap();
        let tensor = base.as_strided(shape, &strides, Some(offset)).unwrap();
        (tensor, Array::strided(shape, &strides, offset, dtype, |at| stored[at]))
    }
}
