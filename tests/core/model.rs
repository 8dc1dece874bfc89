//! The naive model: numbers in row-major order, and loops over them.

use tensh::{DType, Scalar, Tensor};

#[derive(Clone)]
pub struct Array {
    pub shape: Vec<i64>,
    pub dtype: DType,
    pub values: Vec<Scalar>,
}

/// Where each element of a layout lies, in row-major order.
pub fn offsets(shape: &[i64], strides: &[i64], offset: i64) -> Vec<usize> {
    let mut offsets = vec![offset as usize];
    for (&size, &stride) in shape.iter().zip(strides) {
        let mut finer = Vec::with_capacity(offsets.len() * size as usize);
        for offset in offsets {
            finer.extend((0..size).map(|step| offset + (step * stride) as usize));
        }
        offsets = finer;
    }
    offsets
}

pub fn row_major(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|dim| shape[dim + 1..].iter().product()).collect()
}

/// For each step of the other dimensions, the row-major positions that differ only in `dims`.
pub fn lanes(shape: &[i64], dims: &[usize]) -> Vec<Vec<usize>> {
    let part = |inside: bool| {
        let sizes: Vec<i64> =
            (0..shape.len()).map(|dim| if dims.contains(&dim) == inside { shape[dim] } else { 1 }).collect();
        offsets(&sizes, &row_major(shape), 0)
    };
    let within = part(true);
    part(false).into_iter().map(|start| within.iter().map(|step| start + step).collect()).collect()
}

/// The gap between 1 and the next float.
pub fn epsilon(dtype: DType) -> f64 {
    match dtype {
        DType::BF16 => 1.0 / 128.0,
        DType::F16 => 1.0 / 1024.0,
        DType::F32 => f32::EPSILON.into(),
        _ => f64::EPSILON,
    }
}

/// A sum that carries its rounding errors along.
pub fn exact_sum(terms: impl IntoIterator<Item = f64>) -> f64 {
    let (mut sum, mut lost) = (0.0, 0.0);
    for term in terms {
        let next = sum + term;
        lost += if f64::abs(sum) < term.abs() { term - next + sum } else { sum - next + term };
        sum = next;
    }
    if sum.is_finite() { sum + lost } else { sum }
}

/// An expected element.
#[derive(Clone, Copy, Debug)]
pub enum Wanted {
    /// These bits, once converted, or any NaN for a NaN.
    Exactly(Scalar),
    /// This, but for the last rounding and a few before it of numbers as large as `scale`.
    About { value: f64, scale: f64 },
}

impl Array {
    pub fn strided(
        shape: &[i64],
        strides: &[i64],
        offset: i64,
        dtype: DType,
        stored: impl Fn(usize) -> Scalar,
    ) -> Array {
        Array {
            shape: shape.to_vec(),
            dtype,
            values: offsets(shape, strides, offset).into_iter().map(stored).collect(),
        }
    }

    /// What a tensor holds, read from its storage's bytes.
    pub fn of(tensor: &Tensor) -> Array {
        let (bytes, dtype) = (tensor.storage().to_vec().unwrap(), tensor.dtype());
        Array::strided(&tensor.shape(), &tensor.strides(), tensor.storage_offset(), dtype, |at| {
            let mut word = [0; 8];
            word[..dtype.size()].copy_from_slice(&bytes[at * dtype.size()..][..dtype.size()]);
            Scalar::from_bits(u64::from_le_bytes(word), dtype)
        })
    }

    pub fn broadcast(&self, shape: &[i64]) -> Array {
        let mut strides = vec![0; shape.len() - self.shape.len()];
        strides.extend(
            row_major(&self.shape)
                .iter()
                .zip(&self.shape)
                .map(|(&stride, &size)| if size == 1 { 0 } else { stride }),
        );
        Array::strided(shape, &strides, 0, self.dtype, |at| self.values[at])
    }

    pub fn pick(&self, positions: &[usize]) -> Vec<Scalar> {
        positions.iter().map(|&at| self.values[at]).collect()
    }

    pub fn floats(&self, positions: &[usize]) -> Vec<f64> {
        positions.iter().map(|&at| self.values[at].to_f64()).collect()
    }

    #[track_caller]
    pub fn assert_is(&self, wanted: impl IntoIterator<Item = Scalar>) {
        self.assert_meets(wanted.into_iter().map(Wanted::Exactly));
    }

    #[track_caller]
    pub fn assert_meets(&self, wanted: impl IntoIterator<Item = Wanted>) {
        let (wanted, dtype): (Vec<Wanted>, _) = (wanted.into_iter().collect(), self.dtype);
        assert_eq!(self.values.len(), wanted.len());
        for (at, (&found, wanted)) in self.values.iter().zip(wanted).enumerate() {
            let is = |value: Scalar| {
                found.to_bits(dtype) == value.to_bits(dtype)
                    || found.to_f64().is_nan() && value.to_f64().is_nan()
            };
            let is_met = match wanted {
                Wanted::Exactly(value) => is(value),
                Wanted::About { value, scale } => {
                    let least = if dtype == DType::F16 { 1e-7 } else { 1e-37 };
                    let slack = epsilon(dtype) * value.abs() + 4.0 * epsilon(dtype.widened()) * scale + least;
                    is(value.into()) || value.is_finite() && (found.to_f64() - value).abs() <= slack
                }
            };
            assert!(is_met, "element {at} of {dtype} {:?} is {found:?}, not {wanted:?}", self.shape);
        }
    }
}
