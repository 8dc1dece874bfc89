//! Moves rectangles of elements between any two layouts and dtypes.
//!
//! This is how every kernel gets by with one contiguous loop: an operand that is strided, broadcast or of another
//! dtype is brought, a cache-sized rectangle at a time, into the form that the loop wants.

use super::cast::cast;
use super::moves::copy;
use super::scratch::Buffer;
use super::walk::{offset, pieces};
use crate::base::DType;

/// Where the elements of a rectangle lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plane {
    pub address: usize,
    pub dtype: DType,
    /// Bytes to the next row.
    pub down: isize,
    /// Bytes to the next column.
    pub across: isize,
}

impl Plane {
    /// Rows of `columns` elements, one straight after another.
    #[inline(always)]
    pub fn packed(address: usize, dtype: DType, columns: usize) -> Plane {
        Plane { address, dtype, down: (columns * dtype.size()) as isize, across: dtype.size() as isize }
    }

    /// The part that starts at this element.
    #[inline(always)]
    pub fn at(self, row: usize, column: usize) -> Plane {
        Plane { address: offset(self.row(row), column, self.across), ..self }
    }

    /// The address of a row.
    #[inline(always)]
    pub fn row(self, row: usize) -> usize {
        offset(self.address, row, self.down)
    }

    #[inline(always)]
    pub fn transposed(self) -> Plane {
        Plane { down: self.across, across: self.down, ..self }
    }

    /// Whether the elements of a row are neighbours.
    #[inline(always)]
    pub fn has_dense_rows(self) -> bool {
        self.across == self.dtype.size() as isize
    }

    /// Whether each row of `columns` elements continues the one before it.
    #[inline(always)]
    pub fn is_one_run(self, columns: usize) -> bool {
        self.down == self.across.wrapping_mul(columns as isize)
    }

    /// Whether the rectangle's elements, row by row, are neighbours.
    #[inline(always)]
    pub fn is_packed(self, rows: usize, columns: usize) -> bool {
        match columns {
            1 => rows == 1 || self.transposed().has_dense_rows(),
            _ => self.has_dense_rows() && (rows == 1 || self.is_one_run(columns)),
        }
    }

    /// The address of the rectangle, packed and in `dtype`: its own, or that of a copy made in `stage`.
    ///
    /// # Safety
    ///
    /// The rectangle is valid, and `stage` has room for it.
    #[inline(always)]
    pub unsafe fn as_packed(self, dtype: DType, rows: usize, columns: usize, stage: usize) -> usize {
        if self.dtype == dtype && self.is_packed(rows, columns) {
            return self.address;
        }
        // SAFETY: the caller's promise.
        unsafe { transfer(Plane::packed(stage, dtype, columns), self, rows, columns) };
        stage
    }
}

/// Elements that pass through a buffer at a time.
const STAGE: usize = 1024;

/// Copies a rectangle, converting it if the dtypes differ.
///
/// # Safety
///
/// Both are valid. They share no byte, unless they differ only in dtype.
#[inline]
pub unsafe fn transfer(mut to: Plane, mut from: Plane, mut rows: usize, mut columns: usize) {
    if rows > 1 {
        if columns == 1 || (!to.has_dense_rows() && to.transposed().has_dense_rows()) {
            (to, from, rows, columns) = (to.transposed(), from.transposed(), columns, rows);
        }
        if to.is_one_run(columns) && from.is_one_run(columns) {
            (rows, columns) = (1, rows * columns);
        }
    }
    // SAFETY: the caller's promise.
    unsafe {
        match to.dtype.size() {
            _ if to.dtype != from.dtype => convert(to, from, rows, columns),
            1 => copy::<u8, 16>(to, from, rows, columns),
            2 => copy::<u16, 8>(to, from, rows, columns),
            4 => copy::<u32, 4>(to, from, rows, columns),
            _ => copy::<u64, 2>(to, from, rows, columns),
        }
    }
}

/// [`transfer`], with every element converted to `via` on its way.
///
/// # Safety
///
/// As for [`transfer`].
#[inline]
pub unsafe fn transfer_via(to: Plane, via: DType, from: Plane, rows: usize, columns: usize) {
    // SAFETY: the caller's promise.
    unsafe {
        if via == to.dtype || via == from.dtype {
            transfer(to, from, rows, columns)
        } else {
            staged(to, via, from, rows, columns)
        }
    }
}

/// Transfers by way of a packed buffer of dtype `via`.
#[inline(never)]
unsafe fn staged(to: Plane, via: DType, from: Plane, rows: usize, columns: usize) {
    let mut buffer = Buffer::<{ 8 * STAGE }>::new();
    let is_transposing = to.across.abs() > to.down.abs() || from.across.abs() > from.down.abs();
    let width = columns.min(if is_transposing { STAGE / rows.min(16) } else { STAGE });
    for (row, height) in pieces(rows, STAGE / width) {
        for (column, width) in pieces(columns, width) {
            let stage = Plane::packed(buffer.address(), via, width);
            // SAFETY: the piece lies within both planes, and fits the buffer.
            unsafe {
                transfer(stage, from.at(row, column), height, width);
                transfer(to.at(row, column), stage, height, width);
            }
        }
    }
}

unsafe fn convert(to: Plane, from: Plane, rows: usize, columns: usize) {
    let is_ready = |plane: Plane| {
        (plane.has_dense_rows() || (rows, columns) == (1, 1))
            && (rows == 1 || columns >= 96 || plane.is_one_run(columns))
    };
    // SAFETY: the caller's promise.
    unsafe {
        match (is_ready(to), is_ready(from)) {
            (true, true) => {
                (0..rows).for_each(|row| cast(to.row(row), to.dtype, from.row(row), from.dtype, columns))
            }
            (_, false) => staged(to, from.dtype, from, rows, columns),
            (false, true) => staged(to, to.dtype, from, rows, columns),
        }
    }
}
