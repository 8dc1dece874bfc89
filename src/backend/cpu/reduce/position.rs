//! The first position of the least or the greatest element.

use super::monoid::{Extreme, Monoid};
use super::{Block, Loops, STATE_BYTES, floats};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{Number, load, store};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::{Lanes, Wide, inlined, with_lanes};
use crate::backend::cpu::walk::pieces;
use crate::backend::kernel::ReduceOp;
use crate::base::DType;

#[inline]
pub(super) fn loops(op: ReduceOp, compute: DType) -> &'static Loops {
    if op == ReduceOp::ArgMax { of_dtype::<true>(compute) } else { of_dtype::<false>(compute) }
}

fn of_dtype<const GREATEST: bool>(dtype: DType) -> &'static Loops {
    match dtype {
        DType::Bool | DType::U8 => &const { table::<u8, u8, GREATEST>(along_integers::<u8, GREATEST>) },
        DType::I8 => &const { table::<i8, u8, GREATEST>(along_integers::<i8, GREATEST>) },
        DType::I16 => &const { table::<i16, i16, GREATEST>(along_integers::<i16, GREATEST>) },
        DType::I32 => &const { table::<i32, i32, GREATEST>(along_integers::<i32, GREATEST>) },
        DType::I64 => &const { table::<i64, i64, GREATEST>(along_integers::<i64, GREATEST>) },
        DType::F32 => &const { table::<f32, i32, GREATEST>(along_floats::<f32, GREATEST>) },
        _ => &const { table::<f64, i64, GREATEST>(along_floats::<f64, GREATEST>) },
    }
}

/// `Row` is an integer as wide as `T`, so that one vector mask serves both.
const fn table<T: Number, Row: Number + Into<i64>, const GREATEST: bool>(
    along: unsafe fn(usize, Block),
) -> Loops {
    Loops {
        item: T::DTYPE,
        state_size: size_of::<Best<T>>(),
        result: DType::I64,
        along,
        down: down::<T, Row, GREATEST>,
        merge: merge::<T, GREATEST>,
        finish,
        settled: None,
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Best<T> {
    position: i64,
    value: T,
}

/// Whether `later` takes the place of `best`.
#[inline(always)]
fn beats<T: Number, const GREATEST: bool>(later: T, best: T) -> bool {
    let is_no_better = if GREATEST { later <= best } else { later >= best };
    !is_no_better & !best.is_nan()
}

/// The first of the `len` integers at `address` that is `value`, which one of them is.
#[inline(always)]
unsafe fn find<T: Number>(address: usize, len: usize, value: T) -> usize {
    // SAFETY: the caller's promise.
    let is_at = |index: usize| unsafe { load::<T>(address, index) == value };
    let (group, mut start) = ((128 / size_of::<T>()).min(64), 0);
    while len - start > group {
        let mut is_here = false;
        for step in 0..group {
            is_here |= is_at(start + step);
        }
        if is_here {
            break;
        }
        start += group;
    }
    (start..len).find(|&index| is_at(index)).unwrap_or(0)
}

unsafe fn along_integers<T: Number, const GREATEST: bool>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    vectorized(
        #[inline(always)]
        move || unsafe {
            let extreme = inlined!(|address, len| Extreme::<T, GREATEST>::fold(address, len));
            along::<T, GREATEST>(
                states,
                block,
                extreme,
                inlined!(|address, len, value| find(address, len, value)),
            )
        },
    )
}

unsafe fn along_floats<T: Wide, const GREATEST: bool>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(along_lanes::<T, GREATEST>(states, block)) }
}

#[inline(always)]
unsafe fn along_lanes<V: Lanes, const GREATEST: bool>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe {
        let extreme = inlined!(|address, len| floats::extreme::<V, GREATEST>(address, len));
        let find = inlined!(|address, len, value| floats::find::<V, GREATEST>(address, len, value));
        along::<V::Item, GREATEST>(states, block, extreme, find)
    }
}

/// Finds the piece of each row that holds its extreme, and then searches only that piece.
#[inline(always)]
unsafe fn along<T: Number, const GREATEST: bool>(
    states: usize,
    block: Block,
    extreme: impl Fn(usize, usize) -> T,
    find: impl Fn(usize, usize, T) -> usize,
) {
    let (size, piece) = (size_of::<T>(), 4096 / size_of::<T>());
    // Rows take each step in turn, so that one need not wait for its extreme while it is still in the cache.
    for (first, rows) in pieces(block.rows, (2 * piece / block.columns).max(1)) {
        // SAFETY: the caller's promise.
        unsafe {
            for row in first..first + rows {
                let mut best = Best { position: 0, value: load::<T>(block.row(row), 0) };
                for (start, len) in pieces(block.columns, piece) {
                    let found =
                        Best { position: start as i64, value: extreme(block.row(row) + start * size, len) };
                    best = std::hint::select_unpredictable(
                        beats::<T, GREATEST>(found.value, best.value),
                        found,
                        best,
                    );
                }
                store(states, row, best);
            }
            for row in first..first + rows {
                let Best { position, value } = load::<Best<T>>(states, row);
                let start = position as usize;
                let within = find(block.row(row) + start * size, piece.min(block.columns - start), value);
                store(states, row, Best { position: (block.first + start + within) as i64, value });
            }
        }
    }
}

unsafe fn down<T: Number, Row: Number + Into<i64>, const GREATEST: bool>(states: usize, block: Block) {
    vectorized(
        #[inline(always)]
        move || {
            let (mut values, mut rows) =
                (Buffer::<{ STATE_BYTES / 2 }>::new(), Buffer::<{ STATE_BYTES / 2 }>::new());
            let (values, rows) = (values.address(), rows.address());
            // SAFETY: the caller's promise, and each buffer holds half of a state for every column.
            unsafe {
                for column in 0..block.columns {
                    store::<T>(values, column, load(block.address, column));
                    store(rows, column, Row::ZERO);
                }
                let mut number = Row::ZERO;
                for row in (1..block.rows).step_by(2) {
                    // A last row without a partner is read twice, and cannot beat itself.
                    let pair = [block.row(row), block.row((row + 1).min(block.rows - 1))];
                    let numbers = [number.plus(Row::ONE), number.plus(Row::ONE).plus(Row::ONE)];
                    for column in 0..block.columns {
                        let (mut value, mut at) = (load::<T>(values, column), load::<Row>(rows, column));
                        for side in 0..2 {
                            let item = load(pair[side], column);
                            let wins = beats::<T, GREATEST>(item, value);
                            value = std::hint::select_unpredictable(wins, item, value);
                            at = std::hint::select_unpredictable(wins, numbers[side], at);
                        }
                        store(values, column, value);
                        store(rows, column, at);
                    }
                    number = numbers[1];
                }
                for column in 0..block.columns {
                    let position = block.first as i64 + load::<Row>(rows, column).into();
                    store(states, column, Best { position, value: load::<T>(values, column) });
                }
            }
        },
    )
}

unsafe fn merge<T: Number, const GREATEST: bool>(states: usize, later: usize, count: usize) {
    for index in 0..count {
        // SAFETY: the caller's promise.
        unsafe {
            let (best, later) = (load::<Best<T>>(states, index), load::<Best<T>>(later, index));
            let wins = beats::<T, GREATEST>(later.value, best.value);
            store(states, index, std::hint::select_unpredictable(wins, later, best));
        }
    }
}

unsafe fn finish(states: usize, count: usize, _: ReduceOp, _: usize) {
    for index in 0..count {
        // SAFETY: the caller's promise, and every `Best` is a position followed by eight more bytes.
        unsafe { store::<i64>(states, index, load(states, 2 * index)) }
    }
}
