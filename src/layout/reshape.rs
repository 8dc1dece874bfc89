//! Giving the same elements another shape or element size, without moving them.

use super::{Layout, check_sizes};
use crate::base::{DType, Dims, Result, fail};

/// Resolves the one -1 in `sizes`, so that they hold `count` elements.
#[inline(always)]
pub(crate) fn infer_sizes(sizes: &[i64], count: i64) -> Result<Dims> {
    match *sizes {
        [size] if size == -1 || size == count => Ok([count][..].into()),
        [rows, columns] if rows.min(columns) >= 0 && rows.checked_mul(columns) == Some(count) => {
            Ok(sizes.into())
        }
        _ => infer_any_sizes(sizes, count),
    }
}

fn infer_any_sizes(sizes: &[i64], count: i64) -> Result<Dims> {
    let mut resolved = Dims::from(sizes);
    let unknown = sizes.iter().position(|&size| size == -1);
    if let Some(dim) = unknown {
        resolved[dim] = 1;
    }
    if resolved.iter().any(|&size| size < 0) {
        fail!(Shape, "{sizes:?} is not a shape"; "one size may be -1, and no other may be negative");
    }
    check_sizes(&resolved)?;
    let known: i64 = resolved.iter().product();
    match unknown {
        Some(_) if known == 0 && count == 0 => {
            fail!(Shape, "the -1 in {sizes:?} could be any size, since there are no elements"; "spell the size out")
        }
        Some(dim) if known != 0 && count % known == 0 => resolved[dim] = count / known,
        None if known == count => {}
        _ => fail!(Shape, "{count} elements cannot take the shape {sizes:?}";
            "the sizes must multiply to {count}; -1 stands for what is left"),
    }
    Ok(resolved)
}

impl Layout {
    /// The same elements, in row-major order, under `sizes` with an equal count.
    /// Fails with two neighbouring dimensions that would have to merge and cannot.
    pub(crate) fn reshaped(&self, sizes: &[i64]) -> Result<Layout, (usize, usize)> {
        let mut result = self.clone();
        result.reshape(sizes).map(|()| result)
    }

    /// The same, in place.
    #[inline(always)]
    pub(crate) fn reshape(&mut self, sizes: &[i64]) -> Result<(), (usize, usize)> {
        if self.run_length() > Some(0) && self.strides.last().is_none_or(|&stride| stride == 1) {
            self.set_row_major(sizes);
        } else {
            *self = self.reshaped_by_stretches(sizes)?;
        }
        Ok(())
    }

    fn reshaped_by_stretches(&self, sizes: &[i64]) -> Result<Layout, (usize, usize)> {
        let mut result = Layout { offset: self.offset, ..Layout::contiguous(sizes) };
        if self.numel() == 0 {
            return Ok(if *self.sizes == *sizes { self.clone() } else { result });
        }
        // Each stretch of dimensions that steps evenly must be covered exactly by a stretch of the new ones.
        let mut unplaced = sizes.len();
        let mut step = self.strides[self.ndim() - 1];
        let (mut count, mut covered, mut outermost) = (1, 1, self.ndim() - 1);
        for dim in (0..self.ndim()).rev() {
            count *= self.sizes[dim];
            if self.sizes[dim] != 1 {
                outermost = dim;
            }
            if dim > 0 && (self.sizes[dim - 1] == 1 || self.strides[dim - 1] == step.saturating_mul(count)) {
                continue;
            }
            while unplaced > 0 && (covered < count || sizes[unplaced - 1] == 1) {
                unplaced -= 1;
                result.strides[unplaced] = step.saturating_mul(covered);
                covered *= sizes[unplaced];
            }
            if covered != count {
                return Err((dim.saturating_sub(1), outermost));
            }
            if dim > 0 {
                (step, count, covered) = (self.strides[dim - 1], 1, 1);
            }
        }
        Ok(result)
    }

    /// The same bytes as elements of another dtype. The last dimension absorbs a change of width.
    pub(crate) fn reinterpreted(&self, from: DType, to: DType) -> Result<Layout> {
        let (old, new) = (from.size() as i64, to.size() as i64);
        let mut result = self.clone();
        if old == new {
            return Ok(result);
        }
        let Some((&mut 1, outer)) = result.strides.split_last_mut() else {
            fail!(Shape, "viewing {from} as {to} needs a last dimension of stride 1, but the strides are {:?}", self.strides();
                "call `contiguous()` first, or `unsqueeze(0)` on a 0-dim tensor");
        };
        let last = self.ndim() - 1;
        for value in outer.iter_mut().chain([&mut result.sizes[last], &mut result.offset]) {
            if old > new {
                *value = value.saturating_mul(old / new);
            } else if *value % (new / old) == 0 {
                *value /= new / old;
            } else {
                fail!(Shape, "cannot view shape {:?} with strides {:?} at offset {} of {from} as {to}",
                    self.sizes(), self.strides(), self.offset;
                    "the last size, the other strides and the offset must all be multiples of {}", new / old);
            }
        }
        Ok(result)
    }
}
