//! Checking and combining sizes, dimensions and indices.

use crate::base::{Code, Dims, Error, MAX_DIMS, Result, fail};

/// Refuses sizes that no tensor can have.
#[inline(always)]
pub(crate) fn check_sizes(sizes: &[i64]) -> Result<()> {
    let all_bits = match *sizes {
        [] => 0,
        [a] => a,
        [a, b] => a | b,
        _ => -1,
    };
    if all_bits as u64 <= i32::MAX as u64 { Ok(()) } else { check_product(sizes) }
}

#[inline(never)]
fn check_product(sizes: &[i64]) -> Result<()> {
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
#[inline(always)]
pub(crate) fn wrap_dim(dim: i64, ndim: usize) -> Result<usize> {
    let count = ndim.max(1) as i64;
    wrapped(dim, count).map_or_else(|| Err(no_such_dim(dim, count)), |dim| Ok(dim as usize))
}

/// Resolves a possibly negative index into dimension `dim`.
#[inline(always)]
pub(crate) fn wrap_index(index: i64, size: i64, dim: usize) -> Result<i64> {
    wrapped(index, size).ok_or_else(|| no_such_index(index, size, dim))
}

#[inline(always)]
fn wrapped(index: i64, size: i64) -> Option<i64> {
    Some(if index < 0 { index + size } else { index }).filter(|&position| (position as u64) < size as u64)
}

#[cold]
fn no_such_dim(dim: i64, count: i64) -> Error {
    Error::new(Code::Index, format!("dimension {dim} is out of range")).with_hint(format!(
        "here it must be from {} to {}",
        -count,
        count - 1
    ))
}

#[cold]
fn no_such_index(index: i64, size: i64, dim: usize) -> Error {
    let subject = format!("index {index} is out of range for dimension {dim}");
    match size {
        0 => Error::new(Code::Index, format!("{subject}, which is empty")),
        _ => Error::new(Code::Index, format!("{subject} of size {size}")).with_hint(format!(
            "it must be from {} to {}",
            -size,
            size - 1
        )),
    }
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

    /// Those that a tensor of `ndim` dimensions has.
    #[inline(always)]
    pub fn below(self, ndim: usize) -> DimSet {
        DimSet(self.0 & !u64::MAX.unbounded_shl(ndim as u32))
    }

    #[inline(always)]
    pub fn with(self, dim: usize) -> DimSet {
        DimSet(self.0 | 1 << dim)
    }

    /// These, but not the others.
    #[inline(always)]
    pub fn without(self, others: DimSet) -> DimSet {
        DimSet(self.0 & !others.0)
    }

    #[inline(always)]
    pub fn only(dim: usize) -> DimSet {
        DimSet(1 << dim)
    }

    /// Takes out the last.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<usize> {
        let last = self.0.checked_ilog2()?;
        self.0 ^= 1 << last;
        Some(last as usize)
    }

    /// Wraps each dimension and refuses repeats.
    #[inline]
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
