//! Factors of `bfloat16`, for processors that multiply them two steps of the inner dimension at a time.
//!
//! The rest of the product takes each pair for one `float32`.

use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::walk::offset;
use crate::base::DType;

/// Copies `k` rows of `n` pairs, whose halves lie half a row apart in `from`. If `is_odd`, the last row has no
/// second halves.
///
/// # Safety
///
/// Both are valid and distinct, and `to` is dense in one direction.
pub unsafe fn transfer_pairs(to: Plane, from: Plane, k: usize, n: usize, is_odd: bool) {
    let (whole, halves) =
        (k - usize::from(is_odd), Plane { dtype: DType::BF16, down: from.down / 2, ..from });
    // SAFETY: the caller's promise.
    unsafe {
        let mut done = whole;
        if whole == 0 {
        } else if to.down == 4 {
            transfer(Plane { dtype: DType::BF16, down: 2, ..to }, halves, 2 * whole, n);
        } else if halves.down == 2 && (from.address | from.across as usize).is_multiple_of(4) {
            transfer(to, from, whole, n);
        } else if from.across == 2 && to.across == 4 {
            vectorized(
                #[inline(always)]
                move || {
                    for row in 0..whole {
                        let (pairs, low, high) = (to.row(row), halves.row(2 * row), halves.row(2 * row + 1));
                        for column in 0..n {
                            let [low, high] = [load::<u16>(low, column), load(high, column)];
                            store(pairs, column, u32::from(low) | u32::from(high) << 16);
                        }
                    }
                },
            );
        } else {
            done = 0;
        }
        for row in done..k {
            for column in 0..n {
                let low = from.at(row, column).address;
                let high = if row < whole { load::<u16>(offset(low, 1, halves.down), 0) } else { 0 };
                store(to.at(row, column).address, 0, [load(low, 0), high]);
            }
        }
    }
}
