//! Stable sorts of rows, whole or in part.

use super::number::{load, store};
use super::plane::{Plane, transfer};
use super::pool::{Stop, split};
use super::scratch::Scratch;
use super::walk::{Nest, offset};
use crate::backend::kernel::Rows;
use crate::base::{DType, Result};

/// Sorts each row and keeps its first `keep` elements.
///
/// # Safety
///
/// It meets Note [Kernel contract].
pub unsafe fn run(rows: &Rows, descending: bool, keep: usize) -> Result<()> {
    let (nest, length, dtype) = (Nest::<3>::of(rows.nest), rows.length, rows.nest.operands[0].dtype);
    let wide = if dtype.is_float() { DType::F64 } else { DType::I64 };
    let row = |operand: usize, address: usize| Plane {
        address,
        dtype,
        down: 0,
        across: rows.steps[operand] as isize,
    };
    split(nest.count(), length.saturating_mul(256), Stop::OnInterrupt, &|range| {
        let (numbers, pairs) = (Scratch::new(length, 8)?, Scratch::new(length, 16)?);
        for [values, positions, input] in nest.steps(range) {
            // SAFETY: the kernel's contract, and the scratch has room for a row.
            unsafe {
                transfer(Plane::packed(numbers.address(), wide, length), row(2, input), 1, length);
                for index in 0..length {
                    let key = match (
                        load::<i64>(numbers.address(), index),
                        load::<f64>(numbers.address(), index),
                    ) {
                        (integer, _) if wide == DType::I64 => integer,
                        (_, float) if float.is_nan() => i64::MAX,
                        (bits, _) => {
                            if bits < 0 {
                                -(bits & i64::MAX)
                            } else {
                                bits
                            }
                        }
                    };
                    store(pairs.address(), index, (if descending { !key } else { key }, index));
                }
                let pairs = std::slice::from_raw_parts_mut(pairs.address() as *mut (i64, usize), length);
                pairs.select_nth_unstable(keep - 1);
                pairs[..keep].sort_unstable();
                for (rank, &(_, index)) in pairs[..keep].iter().enumerate() {
                    store(offset(positions, rank, rows.steps[1] as isize), 0, index as i64);
                    transfer(row(0, values).at(0, rank), row(2, input).at(0, index), 1, 1);
                }
            }
        }
        Ok(())
    })
}
