//! Sums down the columns of 16-bit floats, which are widened in registers instead of a stage.

use half::f16;

use super::monoid::FLOAT_SUM;
use super::{Block, Loops};
use crate::backend::cpu::cast::Brain;
use crate::backend::cpu::isa::{Isa, with_isa};
use crate::backend::cpu::map::Lane;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::vector::inlined;
use crate::backend::kernel::{Reduce, ReduceOp};
use crate::base::DType;

const LANES: usize = 16;

/// Loops that can only go down, if there are some for this reduction.
pub(super) fn loops(reduce: &Reduce) -> Option<&'static Loops> {
    const F16: Loops = Loops { item: DType::F16, down: down::<f16>, ..FLOAT_SUM };
    const BF16: Loops = Loops { item: DType::BF16, down: down::<Brain>, ..FLOAT_SUM };
    let source = reduce.kept.operands[1].dtype;
    let is_sum =
        matches!(reduce.op, ReduceOp::Sum | ReduceOp::Mean) && [source, DType::F32].contains(&reduce.compute);
    [&F16, &BF16].into_iter().find(|loops| is_sum && loops.item == source)
}

unsafe fn down<T: Lane<Wide = f32>>(states: usize, block: Block) {
    with_isa(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move |isa| unsafe {
            if block.columns < LANES {
                for column in 0..block.columns {
                    let items = (0..block.rows).map(|row| load::<T>(block.row(row), column).widen());
                    store(states, column, items.fold(0.0, |sum, item| sum + item));
                }
                return;
            }
            match isa {
                // Whole cache lines at a time, where there are the registers for it.
                #[cfg(target_arch = "x86_64")]
                Isa::Avx512 if block.columns >= 2 * LANES => {
                    in_vectors::<T, { 2 * LANES }>(isa, states, block)
                }
                _ => in_vectors::<T, LANES>(isa, states, block),
            }
        },
    )
}

/// For at least `WIDTH` columns.
#[inline(always)]
unsafe fn in_vectors<T: Lane<Wide = f32>, const WIDTH: usize>(isa: Isa, states: usize, block: Block) {
    // SAFETY: the caller's promise. Every vector lies within a row.
    unsafe {
        // A ragged end is a whole vector that overlaps the one before it.
        for column in (0..block.columns).step_by(WIDTH).map(|column| column.min(block.columns - WIDTH)) {
            let mut sums = [[0f32; WIDTH]; 4];
            let mut add = inlined!(|chain: usize, row: usize| {
                let mut room = [0f32; WIDTH];
                let items =
                    T::widen_all(isa, room.as_mut_ptr(), (block.row(row) as *const T).add(column), WIDTH);
                for (lane, sum) in sums[chain].iter_mut().enumerate() {
                    *sum += *items.add(lane);
                }
            });
            for four in 0..block.rows / 4 {
                for chain in 0..4 {
                    add(chain, 4 * four + chain);
                }
            }
            for row in block.rows / 4 * 4..block.rows {
                add(0, row);
            }
            let [a, b, c, d] = sums;
            for lane in 0..WIDTH {
                store(states, column + lane, (a[lane] + b[lane]) + (c[lane] + d[lane]));
            }
        }
    }
}
