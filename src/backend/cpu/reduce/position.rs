//! The first position of the least or the greatest element.

use super::super::isa::vectorized;
use super::super::number::{Number, load, store};
use super::super::scratch::Buffer;
use super::super::walk::pieces;
use super::monoid::{Extreme, Monoid};
use super::{Block, Loops, STATE_BYTES};
use crate::backend::kernel::ReduceOp;
use crate::base::DType;

#[inline]
pub(super) fn loops(op: ReduceOp, compute: DType) -> &'static Loops {
    if op == ReduceOp::ArgMax { of_dtype::<true>(compute) } else { of_dtype::<false>(compute) }
}

fn of_dtype<const GREATEST: bool>(dtype: DType) -> &'static Loops {
    match dtype {
        DType::Bool | DType::U8 => &const { table::<u8, u8, GREATEST>() },
        DType::I8 => &const { table::<i8, u8, GREATEST>() },
        DType::I16 => &const { table::<i16, i16, GREATEST>() },
        DType::I32 => &const { table::<i32, i32, GREATEST>() },
        DType::I64 => &const { table::<i64, i64, GREATEST>() },
        DType::F32 => &const { table::<f32, i32, GREATEST>() },
        _ => &const { table::<f64, i64, GREATEST>() },
    }
}

/// `Row` is an integer as wide as `T`, so that one vector mask serves both.
const fn table<T: Number, Row: Number + Into<i64>, const GREATEST: bool>() -> Loops {
    Loops {
        item: T::DTYPE,
        state_size: size_of::<Best<T>>(),
        result: DType::I64,
        along: along::<T, GREATEST>,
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

/// The first of the `len` items at `address` that is `value`, which one of them is.
#[inline(always)]
unsafe fn find<T: Number>(address: usize, len: usize, value: T) -> usize {
    let group = 64 / size_of::<T>();
    // SAFETY: the caller's promise.
    unsafe {
        let mut start = 0;
        while len - start > group {
            let mut is_here = false;
            for index in start..start + group {
                let item = load::<T>(address, index);
                is_here |= (item == value) | item.is_nan();
            }
            if is_here {
                break;
            }
            start += group;
        }
        (start..len)
            .find(|&index| load::<T>(address, index) == value || load::<T>(address, index).is_nan())
            .unwrap_or(0)
    }
}

unsafe fn along<T: Number, const GREATEST: bool>(states: usize, block: Block) {
    vectorized(
        #[inline(always)]
        move || {
            for row in 0..block.rows {
                let address = block.row(row);
                // SAFETY: the caller's promise.
                unsafe {
                    // Only the piece that holds the extreme is read twice.
                    let piece = 4096 / size_of::<T>();
                    let (mut value, mut holder) = (load::<T>(address, 0), 0);
                    for (start, len) in pieces(block.columns, piece) {
                        let extreme = Extreme::<T, GREATEST>::fold(address + start * size_of::<T>(), len);
                        if beats::<T, GREATEST>(extreme, value) {
                            (value, holder) = (extreme, start);
                        }
                    }
                    let within =
                        find(address + holder * size_of::<T>(), piece.min(block.columns - holder), value);
                    store(states, row, Best { position: (block.first + holder + within) as i64, value });
                }
            }
        },
    )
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
