//! Folds of floats, in vectors that are spelled out.

use super::Block;
use crate::backend::cpu::number::{Float, Number, load, slice, store};
use crate::backend::cpu::vector::{Lanes, Wide, inlined, with_lanes};
use crate::backend::cpu::walk::pieces;

/// See [`super::Loops::along`]. Adds up the items if `POWER` is 0, and else their magnitudes to that power.
pub(super) unsafe fn sums<T: Wide, const POWER: u8>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(sums_in::<T, POWER>(states, block)) }
}

#[inline(always)]
unsafe fn sums_in<V: Lanes, const POWER: u8>(states: usize, block: Block) {
    for row in 0..block.rows {
        // SAFETY: the caller's promise.
        unsafe {
            let term = inlined!(|index, part| raised::<V, POWER>(V::read(block.row(row), index, part)));
            store(states, row, V::fold(block.columns, V::of(0.0), term, inlined!(|a: V, b| a.plus(b))).sum());
        }
    }
}

#[inline(always)]
unsafe fn raised<V: Lanes, const POWER: u8>(items: V) -> V {
    // SAFETY: the caller's promise.
    unsafe {
        match POWER {
            0 => items,
            1 => items.magnitude(),
            _ => items.times(items),
        }
    }
}

/// [`sums`] as a [`super::Loops::down`], for columns that fit a few vectors. It adds in the order of the general one.
pub(super) unsafe fn narrow_sums<T: Wide, const POWER: u8>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(narrow_sums_in::<T, POWER>(states, block)) }
}

#[inline(always)]
unsafe fn narrow_sums_in<V: Lanes, const POWER: u8>(states: usize, block: Block) {
    for (column, count) in pieces(block.columns, V::LANES) {
        let skipped = column * size_of::<V::Item>();
        // SAFETY: the caller's promise.
        unsafe {
            let (mask, mut sums) = (V::first(count), V::of(0.0));
            let term = inlined!(|row| raised::<V, POWER>(V::load_some(block.row(row) + skipped, mask)));
            for row in (0..block.rows / 4).map(|four| 4 * four) {
                sums = sums.plus(term(row).plus(term(row + 1)).plus(term(row + 2).plus(term(row + 3))));
            }
            for row in block.rows / 4 * 4..block.rows {
                sums = sums.plus(term(row));
            }
            sums.store_some(states + skipped, mask);
        }
    }
}

/// See [`super::Loops::along`].
pub(super) unsafe fn products<T: Wide>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(products_in::<T>(states, block)) }
}

#[inline(always)]
unsafe fn products_in<V: Lanes>(states: usize, block: Block) {
    for row in 0..block.rows {
        // SAFETY: the caller's promise.
        unsafe {
            let term = inlined!(|index, part| V::read(block.row(row), index, part).filled(part, V::of(1.0)));
            let merge = inlined!(|a: V, b| a.times(b));
            store(states, row, V::fold(block.columns, V::of(1.0), term, merge).merged(merge));
        }
    }
}

/// See [`super::Loops::along`].
pub(super) unsafe fn extremes<T: Wide, const GREATEST: bool>(states: usize, block: Block) {
    // SAFETY: the caller's promise.
    unsafe { with_lanes!(extremes_in::<T, GREATEST>(states, block)) }
}

#[inline(always)]
unsafe fn extremes_in<V: Lanes, const GREATEST: bool>(states: usize, block: Block) {
    for row in 0..block.rows {
        // SAFETY: the caller's promise.
        unsafe { store(states, row, extreme::<V, GREATEST>(block.row(row), block.columns)) }
    }
}

/// The extreme of the `len` items at `address`, or NaN.
#[inline(always)]
pub(super) unsafe fn extreme<V: Lanes, const GREATEST: bool>(address: usize, len: usize) -> V::Item {
    // SAFETY: the caller's promise.
    unsafe {
        let better = inlined!(|a: V, b| if GREATEST { a.higher(b) } else { a.lower(b) });
        // Those instructions lose NaN. A sum keeps it for less than it would cost to test each item.
        let any = V::splat(load(address, 0));
        let term = inlined!(|index, part| {
            let items = V::read(address, index, part);
            (items.filled(part, any), items)
        });
        let merge = inlined!(|a: (V, V), b: (V, V)| (better(a.0, b.0), a.1.plus(b.1)));
        let (best, sum) = V::fold(len, (any, V::of(0.0)), term, merge);
        if sum.sum().is_nan() && has_nan::<V::Item>(slice(address, len)) {
            return Float::of(f64::NAN);
        }
        best.merged(better)
    }
}

#[cold]
fn has_nan<T: Number>(items: &[T]) -> bool {
    items.chunks(256).any(|items| items.iter().fold(false, |found, item| found | item.is_nan()))
}

/// The first of the `len` items at `address` that is `extreme`, which is theirs.
#[inline(always)]
pub(super) unsafe fn find<V: Lanes, const GREATEST: bool>(
    address: usize,
    mut len: usize,
    extreme: V::Item,
) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        if extreme.is_nan() {
            return slice::<V::Item>(address, len).iter().position(|item| item.is_nan()).unwrap_or(0);
        }
        // Reading them all is faster than a branch that cannot be predicted.
        let (extreme, span) = (V::splat(extreme), 4 * V::LANES);
        let mut start = 0;
        if len >= 2 * span {
            let better = inlined!(|a: V, b| if GREATEST { a.higher(b) } else { a.lower(b) });
            let best = inlined!(|index: usize, _| {
                let items = inlined!(|vector: usize| V::read(address, 4 * index + vector * V::LANES, None));
                better(better(items(0), items(1)), better(items(2), items(3)))
            });
            start = first_reaching::<V, GREATEST>(len / span * V::LANES, best, extreme) / V::LANES * span;
            len = span.min(len - start);
        }
        start
            + first_reaching::<V, GREATEST>(
                len,
                inlined!(|index, part| V::read(address, start + index, part)),
                extreme,
            )
    }
}

/// The first of `len` terms that is no worse than `extreme`, or else `len`.
#[inline(always)]
unsafe fn first_reaching<V: Lanes, const GREATEST: bool>(
    len: usize,
    term: impl Fn(usize, Option<V::Mask>) -> V,
    extreme: V,
) -> usize {
    // SAFETY: the caller's promise. The result is a whole number no greater than `len`.
    unsafe {
        let (nowhere, step) = (V::of((len as i32).into()), V::of(V::LANES as f64));
        let (mut first, mut positions) = (nowhere, V::numbered(|lane| lane));
        V::each(
            len,
            inlined!(|index, part| {
                let items = term(index, part);
                let is_worse = if GREATEST { items.less(extreme) } else { extreme.less(items) };
                first = first.lower(V::select(is_worse, nowhere, positions));
                positions = positions.plus(step);
            }),
        );
        first.merged(inlined!(|a: V, b| a.lower(b))).to_f64().to_int_unchecked::<i32>() as usize
    }
}
