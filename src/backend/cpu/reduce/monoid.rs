//! Reductions whose state is one number: sums, products, extremes and counts.

use std::marker::PhantomData;

use super::super::isa::vectorized;
use super::super::lanes;
use super::super::number::{Float, Number, load, store};
use super::super::scratch::Buffer;
use super::super::walk::pieces;
use super::{Block, Loops, STATE_BYTES};
use crate::backend::kernel::ReduceOp;
use crate::base::DType;

/// The loops for elements of `source` that are folded in `compute`.
#[inline]
pub(super) fn loops(op: ReduceOp, compute: DType, source: DType) -> &'static Loops {
    use {DType::*, ReduceOp::*};
    match (op, compute) {
        (Count, _) => table::<Trues>(),
        (Min, Bool) => table::<Truth<false>>(),
        (Max, Bool) => table::<Truth<true>>(),
        (Min, _) => extreme::<false>(compute),
        (Max, _) => extreme::<true>(compute),
        (Prod, F32) => table::<Product<f32>>(),
        (Prod, F64) => table::<Product<f64>>(),
        (Prod, _) => table::<Product<i64>>(),
        (Norm2, F32) => table::<FloatSum<f32, true>>(),
        (Norm2, _) => table::<FloatSum<f64, true>>(),
        (_, F32) => table::<FloatSum<f32, false>>(),
        (_, F64) => table::<FloatSum<f64, false>>(),
        _ => match source {
            Bool => table::<Trues>(),
            U8 => table::<IntegerSum<u8, i32>>(),
            I8 => table::<IntegerSum<i8, i32>>(),
            I16 => table::<IntegerSum<i16, i32>>(),
            I32 => table::<IntegerSum<i32, i64>>(),
            _ => table::<IntegerSum<i64, i64>>(),
        },
    }
}

fn extreme<const GREATEST: bool>(dtype: DType) -> &'static Loops {
    match dtype {
        DType::U8 => table::<Extreme<u8, GREATEST>>(),
        DType::I8 => table::<Extreme<i8, GREATEST>>(),
        DType::I16 => table::<Extreme<i16, GREATEST>>(),
        DType::I32 => table::<Extreme<i32, GREATEST>>(),
        DType::I64 => table::<Extreme<i64, GREATEST>>(),
        DType::F32 => table::<Extreme<f32, GREATEST>>(),
        _ => table::<Extreme<f64, GREATEST>>(),
    }
}

pub(super) trait Monoid: Sized {
    type Item: Number;
    /// Holds the fold of one leaf. Being narrower than the state, more of it may fit in a vector.
    type Part: Number;
    type State: Number + From<Self::Part>;
    const ITEM: DType = Self::Item::DTYPE;
    const SETTLED: Option<u8> = None;

    /// What a fold that includes the item `any` may start from.
    fn start(any: Self::Item) -> Self::Part;
    fn lift(item: Self::Item) -> Self::Part;
    fn merge<T: Number>(earlier: T, later: T) -> T;

    /// See [`Loops::finish`].
    unsafe fn finish(_states: usize, _count: usize, _op: ReduceOp, _steps: usize) {}

    /// Folds the `len` items at `address`, which are readable.
    #[inline(always)]
    unsafe fn fold(address: usize, len: usize) -> Self::State {
        // SAFETY: the caller's promise.
        unsafe { fold_run::<Self>(address, len).into() }
    }
}

#[inline(always)]
unsafe fn fold_run<M: Monoid>(address: usize, len: usize) -> M::Part {
    // SAFETY: the caller's promise.
    unsafe {
        lanes::fold(
            len,
            M::start(load(address, 0)),
            #[inline(always)]
            |index| M::lift(load(address, index)),
            M::merge,
        )
    }
}

struct FloatSum<T, const SQUARES: bool>(PhantomData<T>);

impl<T: Float, const SQUARES: bool> Monoid for FloatSum<T, SQUARES> {
    type Item = T;
    type Part = T;
    type State = T;

    #[inline(always)]
    fn start(_: T) -> T {
        T::ZERO
    }
    #[inline(always)]
    fn lift(item: T) -> T {
        if SQUARES { item * item } else { item }
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.plus(later)
    }

    unsafe fn finish(states: usize, count: usize, op: ReduceOp, steps: usize) {
        if op != ReduceOp::Sum {
            for index in 0..count {
                // SAFETY: the caller's promise.
                unsafe {
                    let sum = load::<T>(states, index);
                    store(states, index, if SQUARES { sum.sqrt() } else { sum / T::of(steps as f64) });
                }
            }
        }
    }
}

struct IntegerSum<T, Part>(PhantomData<(T, Part)>);

impl<T: Number, Part: Number + From<T>> Monoid for IntegerSum<T, Part>
where
    i64: From<Part>,
{
    type Item = T;
    type Part = Part;
    type State = i64;

    #[inline(always)]
    fn start(_: T) -> Part {
        Part::ZERO
    }
    #[inline(always)]
    fn lift(item: T) -> Part {
        item.into()
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.plus(later)
    }
}

struct Trues;

impl Monoid for Trues {
    type Item = u8;
    type Part = u8;
    type State = i64;
    const ITEM: DType = DType::Bool;

    #[inline(always)]
    fn start(_: u8) -> u8 {
        0
    }
    #[inline(always)]
    fn lift(item: u8) -> u8 {
        item.min(1)
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.plus(later)
    }

    #[inline(always)]
    unsafe fn fold(address: usize, len: usize) -> i64 {
        // Counting in bytes, 128 to a piece, never overflows.
        let mut count = 0;
        // SAFETY: the caller's promise.
        unsafe {
            for piece in 0..len / 128 {
                count += i64::from(fold_run::<Self>(address + 128 * piece, 128));
            }
            if !len.is_multiple_of(128) {
                count += i64::from(fold_run::<Self>(address + len / 128 * 128, len % 128));
            }
        }
        count
    }
}

struct Product<T>(PhantomData<T>);

impl<T: Number> Monoid for Product<T> {
    type Item = T;
    type Part = T;
    type State = T;

    #[inline(always)]
    fn start(_: T) -> T {
        T::ONE
    }
    #[inline(always)]
    fn lift(item: T) -> T {
        item
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.times(later)
    }
}

pub(super) struct Extreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Number, const GREATEST: bool> Monoid for Extreme<T, GREATEST> {
    type Item = T;
    type Part = T;
    type State = T;

    #[inline(always)]
    fn start(any: T) -> T {
        any
    }
    #[inline(always)]
    fn lift(item: T) -> T {
        item
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        if GREATEST { earlier.greater(later) } else { earlier.lesser(later) }
    }
}

/// "Any", or else "all".
struct Truth<const ANY: bool>;

impl<const ANY: bool> Monoid for Truth<ANY> {
    type Item = u8;
    type Part = u8;
    type State = u8;
    const ITEM: DType = DType::Bool;
    const SETTLED: Option<u8> = Some(ANY as u8);

    #[inline(always)]
    fn start(_: u8) -> u8 {
        !ANY as u8
    }
    #[inline(always)]
    fn lift(item: u8) -> u8 {
        item.min(1)
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        Extreme::<u8, ANY>::merge(earlier, later)
    }

    #[inline(always)]
    unsafe fn fold(address: usize, len: usize) -> u8 {
        for (start, len) in pieces(len, 2048) {
            // SAFETY: the caller's promise.
            if unsafe { fold_run::<Self>(address + start, len) } == ANY as u8 {
                return ANY as u8;
            }
        }
        !ANY as u8
    }
}

fn table<M: Monoid>() -> &'static Loops {
    &const {
        Loops {
            item: M::ITEM,
            state_size: size_of::<M::State>(),
            result: M::State::DTYPE,
            along: along::<M>,
            down: down::<M>,
            merge: merge::<M>,
            finish: M::finish,
            settled: M::SETTLED,
        }
    }
}

unsafe fn along<M: Monoid>(states: usize, block: Block) {
    vectorized(
        #[inline(always)]
        move || {
            for row in 0..block.rows {
                // SAFETY: the caller's promise.
                unsafe { store(states, row, M::fold(block.row(row), block.columns)) }
            }
        },
    )
}

unsafe fn down<M: Monoid>(states: usize, block: Block) {
    vectorized(
        #[inline(always)]
        move || {
            let is_narrow = size_of::<M::Part>() < size_of::<M::State>();
            let mut buffer = Buffer::<STATE_BYTES>::new();
            let parts = if is_narrow { buffer.address() } else { states };
            // SAFETY: the caller's promise, and the parts take no more room than the states.
            unsafe {
                for column in 0..block.columns {
                    let item = load(block.address, column);
                    store(parts, column, M::merge(M::start(item), M::lift(item)));
                }
                let mut row = 1;
                while block.rows - row >= 4 {
                    let [a, b, c, d] =
                        [block.row(row), block.row(row + 1), block.row(row + 2), block.row(row + 3)];
                    for column in 0..block.columns {
                        let upper = M::merge(M::lift(load(a, column)), M::lift(load(b, column)));
                        let lower = M::merge(M::lift(load(c, column)), M::lift(load(d, column)));
                        store(parts, column, M::merge(load(parts, column), M::merge(upper, lower)));
                    }
                    row += 4;
                }
                for row in row..block.rows {
                    let items = block.row(row);
                    for column in 0..block.columns {
                        store(parts, column, M::merge(load(parts, column), M::lift(load(items, column))));
                    }
                }
                if is_narrow {
                    for column in 0..block.columns {
                        store(states, column, M::State::from(load::<M::Part>(parts, column)));
                    }
                }
            }
        },
    )
}

unsafe fn merge<M: Monoid>(states: usize, later: usize, count: usize) {
    vectorized(
        #[inline(always)]
        move || {
            for index in 0..count {
                // SAFETY: the caller's promise.
                unsafe { store(states, index, M::merge::<M::State>(load(states, index), load(later, index))) }
            }
        },
    )
}
