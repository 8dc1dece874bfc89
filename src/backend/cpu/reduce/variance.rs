//! Variance, in `f64`: deviations from a value near the mean within a leaf, and Chan's formula between leaves.

use super::{Block, Loops, STATE_BYTES};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{Float, load, store};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::{Lanes, inlined, with_lanes};
use crate::backend::kernel::ReduceOp;
use crate::base::DType;

#[inline]
pub(super) fn loops(compute: DType) -> &'static Loops {
    if compute == DType::F32 { &const { table::<f32>() } } else { &const { table::<f64>() } }
}

const fn table<T: Float>() -> Loops {
    Loops {
        item: T::DTYPE,
        state_size: size_of::<Moments>(),
        result: DType::F64,
        along: along::<T>,
        down: down::<T>,
        merge,
        finish,
        settled: None,
    }
}

#[derive(Clone, Copy)]
struct Moments {
    count: f64,
    mean: f64,
    /// The sum of the squared deviations from the mean.
    squares: f64,
}

impl Moments {
    /// From the sum of the deviations from `origin`, and that of their squares.
    #[inline(always)]
    fn about(origin: f64, count: usize, sum: f64, squares: f64) -> Moments {
        let (count, shift) = (count as f64, sum * (1.0 / count as f64));
        let is_spread = squares.is_infinite() && shift.is_finite();
        let squares = if is_spread { squares } else { squares - sum * shift };
        Moments { count, mean: origin + shift, squares: if squares < 0.0 { 0.0 } else { squares } }
    }
}

/// Deviations from the first item lose at most as many bits as the length of a leaf has. For `f32` items those
/// are spare bits; `f64` items take a second pass, about the mean.
const fn passes<T>() -> usize {
    size_of::<T>() / 4
}

unsafe fn along<T: Float>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(along_in::<f64, T>(states, block)) }
}

#[inline(always)]
unsafe fn along_in<V: Lanes<Item = f64>, T: Float>(states: usize, block: Block) {
    let len = block.columns;
    for row in 0..block.rows {
        let address = block.row(row);
        // SAFETY: the caller's promise.
        unsafe {
            let deviations = inlined!(|origin: f64, index: usize, part| {
                let items = match size_of::<T>() {
                    4 => V::load_singles(address + 4 * index, V::mask(part)),
                    _ => V::read(address, index, part),
                };
                items.minus(V::splat(origin)).filled(part, V::splat(0.0))
            });
            let mut origin = load::<T>(address, 0).to_f64();
            if passes::<T>() > 1 {
                origin += V::total(len, inlined!(|index, part| deviations(origin, index, part))) / len as f64;
            }
            let term = inlined!(|index, part| {
                let deviations = deviations(origin, index, part);
                (deviations, deviations.times(deviations))
            });
            let merge = inlined!(|a: (V, V), b: (V, V)| (a.0.plus(b.0), a.1.plus(b.1)));
            let (sum, squares) = V::fold(len, (V::splat(0.0), V::splat(0.0)), term, merge);
            store(states, row, Moments::about(origin, len, sum.sum(), squares.sum()));
        }
    }
}

unsafe fn down<T: Float>(states: usize, block: Block) {
    vectorized(
        #[inline(always)]
        move || {
            let mut buffers = [(); 3].map(|()| Buffer::<{ STATE_BYTES / 3 }>::new());
            let [origins, sums, squares] = buffers.each_mut().map(Buffer::address);
            // SAFETY: the caller's promise, and each buffer holds a third of a state for every column.
            unsafe {
                for pass in 0..passes::<T>() {
                    for column in 0..block.columns {
                        let origin = match pass {
                            0 => load::<T>(block.address, column).to_f64(),
                            _ => load::<f64>(origins, column) + load::<f64>(sums, column) / block.rows as f64,
                        };
                        store(origins, column, origin);
                        store(sums, column, 0.0);
                        store(squares, column, 0.0);
                    }
                    let mut row = 0;
                    while row < block.rows {
                        row += match block.rows - row {
                            4.. => add_rows::<T, 4>(block, row, [origins, sums, squares]),
                            _ => add_rows::<T, 1>(block, row, [origins, sums, squares]),
                        };
                    }
                }
                for column in 0..block.columns {
                    let moments = Moments::about(
                        load(origins, column),
                        block.rows,
                        load(sums, column),
                        load(squares, column),
                    );
                    store(states, column, moments);
                }
            }
        },
    )
}

#[inline(always)]
unsafe fn add_rows<T: Float, const ROWS: usize>(
    block: Block,
    first: usize,
    [origins, sums, squares]: [usize; 3],
) -> usize {
    for column in 0..block.columns {
        // SAFETY: the caller's promise.
        unsafe {
            let (origin, mut sum, mut square): (f64, f64, f64) =
                (load(origins, column), load(sums, column), load(squares, column));
            for row in 0..ROWS {
                let deviation = load::<T>(block.row(first + row), column).to_f64() - origin;
                sum += deviation;
                square += deviation * deviation;
            }
            store(sums, column, sum);
            store(squares, column, square);
        }
    }
    ROWS
}

unsafe fn merge(states: usize, later: usize, count: usize) {
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            let (a, b) = (load::<Moments>(states, index), load::<Moments>(later, index));
            let (count, gap) = (a.count + b.count, b.mean - a.mean);
            let shift = gap * (b.count / count);
            store(
                states,
                index,
                Moments {
                    count,
                    mean: a.mean + shift,
                    squares: a.squares + b.squares + gap * shift * a.count,
                },
            );
        }
    }
}

unsafe fn finish(states: usize, count: usize, op: ReduceOp, _: usize) {
    let ReduceOp::Variance { divisor, root } = op else { return };
    for index in 0..count {
        // SAFETY: the caller's promise, and a result is written no later in memory than its state.
        unsafe {
            let variance = load::<Moments>(states, index).squares / divisor;
            store(states, index, if root { variance.sqrt() } else { variance });
        }
    }
}
