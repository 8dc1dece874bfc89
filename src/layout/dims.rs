//! Checking and combining sizes, dimensions and indices.

use crate::base::{Dims, MAX_DIMS, Result, fail};

/// Refuses sizes that no tensor can have.
#[inline]
pub(crate) fn check_sizes(sizes: &[i64]) -> Result<()> {
    let count =
        sizes.iter().try_fold(1i64, |count, &size| count.checked_mul(size.max(1)).filter(|_| size >= 0));
    if count.is_some() && sizes.len() <= MAX_DIMS { Ok(()) } else { refuse_sizes(sizes) }
}

#[cold]
fn refuse_sizes(sizes: &[i64]) -> Result<()> {
    if sizes.len() > MAX_DIMS {
        fail!(Limit, "a tensor can have {MAX_DIMS} dimensions, not {}", sizes.len());
    }
    if sizes.iter().any(|&size| size < 0) {
        fail!(Argument, "the sizes {sizes:?} include a negative one"; "only `view`, `reshape` and `expand` take -1");
    }
    fail!(Limit, "the sizes {sizes:?} make more elements than 64 bits can count")
}

/// Resolves a possibly negative dimension. A 0-dim tensor takes 0 and -1, as if it had one.
#[inline]
pub(crate) fn wrap_dim(dim: i64, ndim: usize) -> Result<usize> {
    let count = ndim.max(1) as i64;
    if dim < -count || dim >= count {
        fail!(Index, "dimension {dim} is out of range"; "here it must be from {} to {}", -count, count - 1);
    }
    Ok(if dim < 0 { dim + count } else { dim } as usize)
}

/// Resolves a possibly negative index into dimension `dim`.
#[inline]
pub(crate) fn wrap_index(index: i64, size: i64, dim: usize) -> Result<i64> {
    if size == 0 {
        fail!(Index, "index {index} is out of range for dimension {dim}, which is empty");
    }
    if index < -size || index >= size {
        fail!(Index, "index {index} is out of range for dimension {dim} of size {size}";
            "it must be from {} to {}", -size, size - 1);
    }
    Ok(if index < 0 { index + size } else { index })
}

/// The index of the element at a row-major position, which the shape has.
pub(crate) fn unravel(mut position: usize, shape: &[i64]) -> Vec<i64> {
    let mut index = shape.to_vec();
    for size in index.iter_mut().rev() {
        (*size, position) = ((position % *size as usize) as i64, position / *size as usize);
    }
    index
}

/// The shape that both broadcast to.
pub(crate) fn broadcast_shapes(a: &[i64], b: &[i64]) -> Result<Dims> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut shape = Dims::from(long);
    for (size, &other) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = other;
        } else if other != 1 && other != *size {
            fail!(Shape, "shapes {a:?} and {b:?} do not broadcast";
                "counting from the last dimension, each pair of sizes must be equal or include a 1");
        }
    }
    check_sizes(&shape)?;
    Ok(shape)
}

/// Whether `shape` broadcasts to exactly `target`.
#[inline]
pub(crate) fn expands_to(shape: &[i64], target: &[i64]) -> bool {
    shape.len() <= target.len()
        && shape.iter().rev().zip(target.iter().rev()).all(|(&a, &b)| a == b || a == 1)
}

/// A set of dimensions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct DimSet(u64);

impl DimSet {
    pub const ALL: DimSet = DimSet(u64::MAX);

    /// Wraps each dimension and refuses repeats.
    pub fn of(dims: &[i64], ndim: usize) -> Result<DimSet> {
        let mut set = DimSet::default();
        for &dim in dims {
            let dim = wrap_dim(dim, ndim)?;
            if set.contains(dim) {
                fail!(Argument, "dimension {dim} appears twice in {dims:?}");
            }
            set.0 |= 1 << dim;
        }
        Ok(set)
    }

    #[inline]
    pub fn contains(self, dim: usize) -> bool {
        self.0 >> dim & 1 == 1
    }
}

impl FromIterator<usize> for DimSet {
    fn from_iter<I: IntoIterator<Item = usize>>(dims: I) -> Self {
        DimSet(dims.into_iter().fold(0, |bits, dim| bits | 1 << dim))
    }
}
