//! Triangles of matrices: in each row, one run is copied and one is zeroed.

use super::isa::vectorized;
use super::moves::copy_bytes;
use super::pool::split_all;
use super::walk::{Axis, Nest};
use crate::backend::kernel::Triangle;

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn run(triangle: &Triangle) {
    let &Triangle { columns, lower, diagonal, steps, .. } = triangle;
    let size = triangle.batch.operands[0].dtype.size();
    // The third address counts rows.
    let mut rows = Nest::<3>::of(triangle.batch);
    rows.axes.insert(0, Axis { size: triangle.rows, strides: [steps[0] as isize, steps[1] as isize, 1] });
    let rows = &rows;
    split_all(rows.count(), 2 * columns * size + 64, |range| {
        vectorized(
            #[inline(always)]
            move || {
                for [to, from, row] in rows.steps(range) {
                    let edge =
                        diagonal.saturating_add(row as i64 + i64::from(lower)).clamp(0, columns as i64);
                    let (before, after) = (0..edge as usize * size, edge as usize * size..columns * size);
                    let (kept, zeroed) = if lower { (before, after) } else { (after, before) };
                    // SAFETY: the caller's promise, and both runs lie within the row.
                    unsafe {
                        if to != from {
                            copy_bytes(to + kept.start, from + kept.start, kept.len());
                        }
                        if !zeroed.is_empty() {
                            ((to + zeroed.start) as *mut u8).write_bytes(0, zeroed.len());
                        }
                    }
                }
            },
        )
    });
}
