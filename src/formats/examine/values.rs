//! What is computed from tensors' elements as they stream past: a digest, counts, and a comparison.

use xxhash_rust::xxh3::Xxh3Default;

use super::Meter;
use super::elements::Elements;
use crate::backend::cpu::vectorized;
use crate::base::values::{NonFinite, decode, exact};
use crate::base::{DType, Dims, Result, Scalar};
use crate::ops::Tolerance;

/// A 128-bit hash of a tensor's bytes, and its counts.
pub(super) fn digest(mut elements: Elements, dtype: DType, meter: &mut Meter) -> Result<(u128, NonFinite)> {
    let (mut hash, mut counts) = (Xxh3Default::new(), NonFinite::default());
    loop {
        let bytes = elements.peek()?;
        let len = bytes.len();
        if len == 0 {
            return Ok((hash.digest128(), counts));
        }
        hash.update(bytes);
        vectorized(
            #[inline(always)]
            || counts.add(bytes, dtype),
        );
        elements.consume(len);
        meter.advance(len);
    }
}

/// How the elements of two tensors of one shape disagree.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    /// The elements that disagree.
    pub count: u64,
    /// All elements.
    pub total: u64,
    /// Where the first of the greatest differences is. A NaN beside a number is greater than any other.
    pub index: Vec<i64>,
    /// The two elements there.
    pub values: [Scalar; 2],
    /// Their absolute difference.
    pub gap: f64,
}

pub(super) struct Comparison {
    dtypes: [DType; 2],
    tolerance: Tolerance,
    seen: u64,
    count: u64,
    /// The gap, the row-major place and the two values.
    worst: Option<(f64, u64, [Scalar; 2])>,
}

impl Comparison {
    const BLOCK: usize = 1024;

    pub fn new(dtypes: [DType; 2], tolerance: Tolerance) -> Comparison {
        Comparison { dtypes, tolerance, seen: 0, count: 0, worst: None }
    }

    /// Takes the next elements of both tensors.
    pub fn add(&mut self, a: &[u8], b: &[u8]) {
        let [left, right] = self.dtypes;
        let (mut xs, mut ys) = ([0.0; Self::BLOCK], [0.0; Self::BLOCK]);
        let integers = !left.is_float() && !right.is_float();
        for (a, b) in a.chunks(Self::BLOCK * left.size()).zip(b.chunks(Self::BLOCK * right.size())) {
            let len = a.len() / left.size();
            if left != right || a != b || !self.tolerance.equal_nan {
                decode(a, left, &mut xs);
                decode(b, right, &mut ys);
                for (i, (&x, &y)) in xs[..len].iter().zip(&ys).enumerate() {
                    let (a, b) = (&a[i * left.size()..], &b[i * right.size()..]);
                    let gap = match integers {
                        true => exact(a, left).abs_diff(exact(b, right)) as f64,
                        false if x == y || (self.tolerance.equal_nan && x.is_nan() && y.is_nan()) => continue,
                        false => (x - y).abs(),
                    };
                    if !gap.is_finite() || gap > self.tolerance.atol + self.tolerance.rtol * y.abs() {
                        self.count += 1;
                        if self.worst.is_none_or(|(worst, ..)| gap.total_cmp(&worst).is_gt()) {
                            let values = [Scalar::from_bytes(a, left), Scalar::from_bytes(b, right)];
                            self.worst = Some((gap, self.seen + i as u64, values));
                        }
                    }
                }
            }
            self.seen += len as u64;
        }
    }

    pub fn finish(self, sizes: &Dims) -> Option<Mismatch> {
        let (gap, place, values) = self.worst?;
        let index = crate::layout::unravel(place as usize, sizes);
        Some(Mismatch { count: self.count, total: self.seen, index, values, gap })
    }
}
