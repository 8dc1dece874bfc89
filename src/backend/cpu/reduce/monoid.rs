//! Reductions whose state is one number: sums, products, extremes and counts.

use std::marker::PhantomData;

use crate::backend::cpu::isa::vectorized;

use super::{Block, Loops, STATE_BYTES, floats};
use crate::backend::cpu::number::{Number, load, store};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::vector::Wide;
use crate::backend::cpu::walk::pieces;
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
        (Prod, F32) => table::<FloatProduct<f32>>(),
        (Prod, F64) => table::<FloatProduct<f64>>(),
        (Prod, _) => table::<IntegerProduct>(),
        (Norm1, F32) => table::<FloatSum<f32, 1>>(),
        (Norm1, _) => table::<FloatSum<f64, 1>>(),
        (Norm2, F32) => table::<FloatSum<f32, 2>>(),
        (Norm2, _) => table::<FloatSum<f64, 2>>(),
        (_, F32) => table::<FloatSum<f32, 0>>(),
        (_, F64) => table::<FloatSum<f64, 0>>(),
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
        DType::F32 => table::<FloatExtreme<f32, GREATEST>>(),
        _ => table::<FloatExtreme<f64, GREATEST>>(),
    }
}

pub(super) trait Monoid: Sized {
    type Item: Number;
    /// Holds the fold of one leaf. Being narrower than the state, more of it may fit in a vector.
    type Part: Number + From<Self::Item>;
    type State: Number + From<Self::Part>;
    const ITEM: DType = Self::Item::DTYPE;
    const SETTLED: Option<u8> = None;
    /// Floats bring their own, because the compiler may not reorder their arithmetic.
    const ALONG: unsafe fn(usize, Block) = along::<Self>;
    const DOWN: unsafe fn(usize, Block) = down::<Self>;

    /// What a fold that includes the item `any` may start from.
    fn start(any: Self::Item) -> Self::Part;
    #[inline(always)]
    fn lift(item: Self::Item) -> Self::Part {
        item.into()
    }
    fn merge<T: Number>(earlier: T, later: T) -> T;

    /// Merges the items of four rows into a part.
    #[inline(always)]
    fn merge_four(part: Self::Part, [a, b, c, d]: [Self::Item; 4]) -> Self::Part {
        let upper = Self::merge(Self::lift(a), Self::lift(b));
        Self::merge(part, Self::merge(upper, Self::merge(Self::lift(c), Self::lift(d))))
    }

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
    let item = |index| unsafe { load(address, index) };
    let mut part = M::start(item(0));
    for index in 0..len {
        part = M::merge(part, M::lift(item(index)));
    }
    part
}

/// Of the items if `POWER` is 0, and else of their magnitudes to that power.
struct FloatSum<T, const POWER: u8>(PhantomData<T>);

impl<T: Wide, const POWER: u8> Monoid for FloatSum<T, POWER> {
    type Item = T;
    type Part = T;
    type State = T;
    const ALONG: unsafe fn(usize, Block) = floats::sums::<T, POWER>;
    // SAFETY: the promise of its caller.
    const DOWN: unsafe fn(usize, Block) = |states, block| unsafe {
        match block.columns * size_of::<T>() {
            ..=256 => floats::narrow_sums::<T, POWER>(states, block),
            _ => down::<Self>(states, block),
        }
    };

    #[inline(always)]
    fn start(_: T) -> T {
        T::ZERO
    }
    #[inline(always)]
    fn lift(item: T) -> T {
        match POWER {
            0 => item,
            1 => item.magnitude(),
            _ => item * item,
        }
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.plus(later)
    }

    unsafe fn finish(states: usize, count: usize, op: ReduceOp, steps: usize) {
        if POWER == 2 || op == ReduceOp::Mean {
            for index in 0..count {
                // SAFETY: the caller's promise.
                unsafe {
                    let sum = load::<T>(states, index);
                    store(states, index, if POWER == 2 { sum.sqrt() } else { sum / T::of(steps as f64) });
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

struct IntegerProduct;

impl Monoid for IntegerProduct {
    type Item = i64;
    type Part = i64;
    type State = i64;

    #[inline(always)]
    fn start(_: i64) -> i64 {
        1
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.times(later)
    }
}

struct FloatProduct<T>(PhantomData<T>);

impl<T: Wide> Monoid for FloatProduct<T> {
    type Item = T;
    type Part = T;
    type State = T;
    const ALONG: unsafe fn(usize, Block) = floats::products::<T>;

    #[inline(always)]
    fn start(_: T) -> T {
        T::ONE
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        earlier.times(later)
    }
}

struct FloatExtreme<T, const GREATEST: bool>(PhantomData<T>);

impl<T: Wide, const GREATEST: bool> Monoid for FloatExtreme<T, GREATEST> {
    type Item = T;
    type Part = T;
    type State = T;
    const ALONG: unsafe fn(usize, Block) = floats::extremes::<T, GREATEST>;

    #[inline(always)]
    fn start(any: T) -> T {
        any
    }
    #[inline(always)]
    fn merge<S: Number>(earlier: S, later: S) -> S {
        Extreme::<T, GREATEST>::merge(earlier, later)
    }
    #[inline(always)]
    fn merge_four(part: T, [a, b, c, d]: [T; 4]) -> T {
        // One instruction, which keeps NaN only on its right.
        let better = |a: T, b: T| if if GREATEST { a > b } else { a < b } { a } else { b };
        let best = better(better(better(a, b), better(c, d)), part);
        if (a.is_nan() | b.is_nan()) | (c.is_nan() | d.is_nan()) { T::of(f64::NAN) } else { best }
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

pub(super) const FLOAT_SUM: Loops = loops_of::<FloatSum<f32, 0>>();

fn table<M: Monoid>() -> &'static Loops {
    &const { loops_of::<M>() }
}

const fn loops_of<M: Monoid>() -> Loops {
    Loops {
        item: M::ITEM,
        state_size: size_of::<M::State>(),
        result: M::State::DTYPE,
        along: M::ALONG,
        down: M::DOWN,
        merge: merge::<M>,
        finish: M::finish,
        settled: M::SETTLED,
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
                    store(parts, column, M::start(load(block.address, column)));
                }
                let mut row = 0;
                while block.rows - row >= 4 {
                    let [a, b, c, d] =
                        [block.row(row), block.row(row + 1), block.row(row + 2), block.row(row + 3)];
                    for column in 0..block.columns {
                        let items = [load(a, column), load(b, column), load(c, column), load(d, column)];
                        store(parts, column, M::merge_four(load(parts, column), items));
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
