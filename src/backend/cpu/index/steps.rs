//! The innermost loops of a scatter.

use std::hint::select_unpredictable;
use std::ops::Range;

use half::f16;

use super::{LOOKAHEAD, for_columns};
use crate::backend::cpu::cast::{Brain, Flag, narrow_f16, widen_f16};
use crate::backend::cpu::isa::{Isa, prefetch, with_isa};
use crate::backend::cpu::moves::copy_bytes;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::tiles::Tile;
use crate::backend::cpu::vector::inlined;
use crate::backend::cpu::walk::offset;
use crate::base::DType;

/// How a tile's steps are taken. Those that would write outside a range of addresses are skipped.
#[derive(Clone)]
pub enum Manner {
    Elements,
    SomeElements(Range<usize>),
    Rows(Range<usize>),
}

/// Takes a tile's steps in order, with its offsets in units of so many bytes. Its caller promises that it is valid.
pub type Steps = unsafe fn(&Tile<3>, usize, Manner);

/// [`Steps`] over elements of a type, from code that brings a run of them into the table.
macro_rules! steps {
    ($element:ty, |$isa:pat_param, $to:ident, $from:ident, $len:ident| $combine:expr) => {
        // SAFETY: the promise of the caller of `Steps`.
        |tile, unit, manner| unsafe {
            let combine = inlined!(|$isa: Isa, $to: usize, $from: usize, $len: usize| $combine);
            with_isa(
                #[inline(always)]
                move |isa| take_steps::<$element>(isa, tile, unit, manner, combine),
            )
        }
    };
}

pub fn storing(dtype: DType) -> Steps {
    fn of<T: Copy>() -> Steps {
        steps!(T, |_, to, from, len| match len {
            1 => store::<T>(to, 0, load(from, 0)),
            _ => copy_bytes(to, from, len * size_of::<T>()),
        })
    }
    match dtype.size() {
        1 => of::<u8>(),
        2 => of::<u16>(),
        4 => of::<u32>(),
        _ => of::<u64>(),
    }
}

pub fn adding(dtype: DType) -> Steps {
    macro_rules! by {
        (|$a:ident: $element:ty, $b:ident| $sum:expr) => {
            steps!($element, |_, to, from, len| for at in 0..len {
                let ($a, $b): ($element, $element) = (load(to, at), load(from, at));
                store(to, at, $sum);
            })
        };
    }
    match dtype {
        DType::Bool => by!(|a: Flag, b| Flag::narrow(a.widen() | b.widen())),
        DType::U8 | DType::I8 => by!(|a: u8, b| a.wrapping_add(b)),
        DType::I16 => by!(|a: i16, b| a.wrapping_add(b)),
        DType::I32 => by!(|a: i32, b| a.wrapping_add(b)),
        DType::I64 => by!(|a: i64, b| a.wrapping_add(b)),
        DType::F16 => steps!(f16, |isa, to, from, len| add_halves(isa, to as _, from as _, len)),
        DType::BF16 => by!(|a: Brain, b| a.plus(b)),
        DType::F32 => by!(|a: f32, b| a + b),
        _ => by!(|a: f64, b| a + b),
    }
}

#[inline(always)]
unsafe fn add_halves(isa: Isa, to: *mut f16, from: *const f16, len: usize) {
    const LANES: usize = 16;
    let add = inlined!(|start: usize, len: usize| {
        let (mut sums, mut terms) = ([0f32; LANES], [0f32; LANES]);
        // SAFETY: the caller's promise, and the piece fits the arrays.
        unsafe {
            widen_f16(isa, sums.as_mut_ptr(), to.add(start), len);
            widen_f16(isa, terms.as_mut_ptr(), from.add(start), len);
            for lane in 0..len {
                sums[lane] += terms[lane];
            }
            narrow_f16(isa, to.add(start), sums.as_ptr(), len);
        }
    });
    for vector in 0..len / LANES {
        add(vector * LANES, LANES);
    }
    for at in len - len % LANES..len {
        add(at, 1);
    }
}

/// `combine` is given a place in the table, one among the values, and the length of the run at each.
#[inline(always)]
unsafe fn take_steps<T>(
    isa: Isa,
    tile: &Tile<3>,
    unit: usize,
    manner: Manner,
    combine: impl Fn(Isa, usize, usize, usize) + Copy,
) {
    let Tile { starts, down, across } = *tile;
    // SAFETY: the caller's promise.
    let place = move |table: usize, offsets: usize| offset(table, unsafe { load(offsets, 0) }, unit as isize);
    let places = move |[table, values, offsets]: [usize; 3]| (place(table, offsets), values);
    let write = inlined!(move |to: usize, from: usize| combine(isa, to, from, 1));
    let rows = (0..down.size).map(|row| down.advance(starts, row));
    match manner {
        // The usual form, in a loop that needs one counter.
        Manner::Elements if across.strides == [0, size_of::<T>() as isize, 8] && across.size >= 8 => {
            for [table, values, offsets] in rows {
                for_columns::<T>(
                    across.size,
                    table,
                    down.strides[0],
                    #[inline(always)]
                    move |column| write(place(table, offsets + 8 * column), values + column * size_of::<T>()),
                );
            }
        }
        Manner::Elements => {
            for start in rows {
                for column in 0..across.size {
                    let (to, from) = places(across.advance(start, column));
                    write(to, from);
                }
            }
        }
        Manner::SomeElements(owned) => {
            // Steps that belong to others land here, since a branch could not be predicted.
            let mut sink = 0u64;
            let (sink, len) = (&raw mut sink as usize, owned.len());
            let own = move |to: usize| select_unpredictable(to.wrapping_sub(owned.start) < len, to, sink);
            for start in rows {
                for column in 0..across.size {
                    let (to, from) = places(across.advance(start, column));
                    write(own(to), from);
                }
            }
        }
        Manner::Rows(owned) => {
            for row in 0..down.size {
                let (to, from) = places(down.advance(starts, row));
                let (soon, _) = places(down.advance(starts, (row + LOOKAHEAD).min(down.size - 1)));
                prefetch(if owned.contains(&soon) { soon } else { from });
                if owned.contains(&to) {
                    combine(isa, to, from, across.size);
                }
            }
        }
    }
}
