//! Tiles as plain loops: for integers, and for processors that have no [vectors](crate::backend::cpu::vector) here.

use super::micro::Block;
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{Number, load, store};
use crate::backend::cpu::plane::Plane;
use crate::backend::cpu::vector::times_plus;
use crate::backend::cpu::walk::{offset, pieces};

/// The columns of a tile.
pub const PANEL: usize = 128;

/// See [`Loops::tiles`](super::micro::Loops::tiles).
pub unsafe fn tiles<T: Number>(block: &Block) {
    vectorized(
        #[inline(always)]
        || {
            for (row, rows) in pieces(block.m, 2) {
                for (panel, (column, columns)) in pieces(block.n, PANEL).enumerate() {
                    let b = Plane { address: offset(block.b.address, panel, block.next_panel), ..block.b };
                    let planes = [block.c.at(row, column), block.a.at(row, 0), b];
                    // SAFETY: the caller's promise.
                    unsafe {
                        if rows == 2 {
                            tile::<T, 2>(block, planes, columns)
                        } else {
                            tile::<T, 1>(block, planes, columns)
                        }
                    }
                }
            }
        },
    )
}

#[inline(always)]
unsafe fn tile<T: Number, const ROWS: usize>(block: &Block, [c, a, b]: [Plane; 3], columns: usize) {
    let mut sums = [[T::ZERO; PANEL]; ROWS];
    let (columns, mut step) = (columns.min(PANEL), 0);
    // SAFETY: the caller's promise.
    unsafe {
        while step < block.k {
            let (a, b) = (a.at(0, step), b.at(step, 0));
            step += match block.k - step {
                4.. => add_rows::<T, ROWS, 4>(&mut sums, a, b, columns),
                _ => add_rows::<T, ROWS, 1>(&mut sums, a, b, columns),
            };
        }
        for (row, sums) in sums.iter().enumerate() {
            for (column, &sum) in sums[..columns].iter().enumerate() {
                store(
                    c.row(row),
                    column,
                    if block.accumulate { sum.plus(load(c.row(row), column)) } else { sum },
                );
            }
        }
    }
}

/// Adds multiples of `STEPS` rows of `b` to the sums, and says how many rows that is.
#[inline(always)]
unsafe fn add_rows<T: Number, const ROWS: usize, const STEPS: usize>(
    sums: &mut [[T; PANEL]; ROWS],
    a: Plane,
    b: Plane,
    columns: usize,
) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        let mut factors = [[T::ZERO; STEPS]; ROWS];
        for (row, factors) in factors.iter_mut().enumerate() {
            *factors = load(a.row(row), 0);
        }
        for column in 0..columns {
            for (sums, factors) in sums.iter_mut().zip(&factors) {
                let mut sum = sums[column];
                for (step, factor) in factors.iter().enumerate() {
                    sum = times_plus(*factor, load(b.row(step), column), sum);
                }
                sums[column] = sum;
            }
        }
    }
    STEPS
}
