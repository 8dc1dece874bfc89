//! The general loop behind elementwise functions.
//!
//! It reads a whole group of elements before it writes any. So the compiler may use vectors without proving that
//! the output is distinct from the inputs, which it is not when a function works in place.

use std::mem::MaybeUninit;

use half::f16;

use crate::backend::cpu::cast::{Brain, Flag, narrow_f16, widen_f16};
use crate::backend::cpu::isa::{Isa, with_isa};
use crate::backend::cpu::number::store;
use crate::backend::cpu::walk::offset;

/// The most arguments that a function has.
pub const ARGUMENTS: usize = 4;
/// The most elements in a group. Rows that are shorter may go an element at a time.
pub const GROUP: usize = 64;

/// Where the elements of one operand lie.
#[derive(Clone, Copy, Default)]
pub struct Strip {
    pub address: usize,
    /// Bytes to the next row.
    pub down: isize,
    /// Bytes to the next column: 0 or an element's size, unless the block goes singly.
    pub across: isize,
}

/// A rectangle of work in the form that the loop takes.
#[derive(Default)]
pub struct Block {
    pub out: Strip,
    pub arguments: [Strip; ARGUMENTS],
    pub rows: usize,
    pub columns: usize,
    /// Whether to go an element at a time, which allows any strides.
    pub goes_singly: bool,
}

/// How elements are stored, as opposed to how they are computed with. `()` stands for an absent argument.
pub trait Lane: Copy {
    type Wide: Copy;

    fn widen(self) -> Self::Wide;
    fn narrow(wide: Self::Wide) -> Self;

    /// [`widen`](Self::widen), in code that is compiled for `isa`.
    #[inline(always)]
    unsafe fn widen_with(self, _: Isa) -> Self::Wide {
        self.widen()
    }

    /// `len` elements, a multiple of 16, widened: where they are, or else in `room`. Both runs are valid.
    #[inline(always)]
    unsafe fn widen_all(_: Isa, room: *mut Self::Wide, from: *const Self, len: usize) -> *const Self::Wide {
        for lane in 0..len {
            // SAFETY: the caller's promise.
            unsafe { *room.add(lane) = (*from.add(lane)).widen() }
        }
        room
    }

    /// Converts `len` elements, a multiple of 16, between valid and distinct runs.
    #[inline(always)]
    unsafe fn narrow_all(_: Isa, to: *mut Self, from: *const Self::Wide, len: usize) {
        for lane in 0..len {
            // SAFETY: the caller's promise.
            unsafe { *to.add(lane) = Self::narrow(*from.add(lane)) }
        }
    }
}

macro_rules! plain_lanes {
    ($($lane:ty),+) => {$(
        impl Lane for $lane {
            type Wide = Self;

            #[inline(always)]
            fn widen(self) -> Self { self }
            #[inline(always)]
            fn narrow(wide: Self) -> Self { wide }
            #[inline(always)]
            unsafe fn widen_all(_: Isa, _: *mut Self, from: *const Self, _: usize) -> *const Self { from }
        }
    )+};
}
plain_lanes!((), bool, u8, i8, i16, i32, i64, f32, f64);

macro_rules! converted_lanes {
    ($($lane:ident: $wide:ty),+) => {$(
        impl Lane for $lane {
            type Wide = $wide;

            #[inline(always)]
            fn widen(self) -> $wide { $lane::widen(self) }
            #[inline(always)]
            fn narrow(wide: $wide) -> Self { $lane::narrow(wide) }
        }
    )+};
}
converted_lanes!(Flag: bool, Brain: f32);

impl Lane for f16 {
    type Wide = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        self.to_f32()
    }
    #[inline(always)]
    fn narrow(wide: f32) -> f16 {
        f16::from_f32(wide)
    }
    #[inline(always)]
    unsafe fn widen_with(self, isa: Isa) -> f32 {
        let mut wide = 0.0;
        // SAFETY: each is one element.
        unsafe { widen_f16(isa, &mut wide, &self, 1) };
        wide
    }
    #[inline(always)]
    unsafe fn widen_all(isa: Isa, room: *mut f32, from: *const f16, len: usize) -> *const f32 {
        // SAFETY: the caller's promise.
        unsafe { widen_f16(isa, room, from, len) };
        room
    }
    #[inline(always)]
    unsafe fn narrow_all(isa: Isa, to: *mut f16, from: *const f32, len: usize) {
        // SAFETY: the caller's promise.
        unsafe { narrow_f16(isa, to, from, len) }
    }
}

#[repr(align(64))]
pub struct Group<T>(MaybeUninit<[T; GROUP]>);

impl<T: Copy> Group<T> {
    #[inline(always)]
    pub fn new() -> Self {
        Group(MaybeUninit::uninit())
    }

    #[inline(always)]
    pub fn start(&mut self) -> *mut T {
        self.0.as_mut_ptr().cast()
    }
}

/// One row of one argument.
#[derive(Clone, Copy)]
struct Row<T> {
    start: *const T,
    across: isize,
    /// Turns a column into an index: all ones, or 0 for a constant.
    mask: usize,
}

impl<T: Lane> Row<T> {
    /// The pointer comes straight from an integer. If it came from the last row's, the compiler would lose track of
    /// it and test for overlap with each group.
    #[inline(always)]
    fn of(strip: Strip, row: usize) -> Self {
        let start = match size_of::<T>() {
            0 => std::ptr::dangling(),
            _ => offset(strip.address, row, strip.down) as *const T,
        };
        Row {
            start,
            across: if size_of::<T>() == 0 { 0 } else { strip.across },
            mask: (strip.across as usize / size_of::<T>().max(1)).wrapping_neg(),
        }
    }

    #[inline(always)]
    unsafe fn one(self, column: usize) -> T::Wide {
        // SAFETY: the caller's promise.
        unsafe { (*self.start.byte_offset(column as isize * self.across)).widen() }
    }

    /// Repeats a constant in `room`, so that it can be read `lanes` at a time.
    #[inline(always)]
    unsafe fn spread(&mut self, room: &mut Group<T>, lanes: usize) {
        if size_of::<T>() > 0 && self.mask == 0 {
            // SAFETY: the caller's promise, and a group has room for the lanes.
            let value = unsafe { *self.start };
            for lane in 0..lanes {
                // SAFETY: as above.
                unsafe { *room.start().add(lane) = value }
            }
            self.start = room.start();
        }
    }

    #[inline(always)]
    unsafe fn read(
        self,
        isa: Isa,
        column: usize,
        lanes: usize,
        group: &mut Group<T::Wide>,
    ) -> *const T::Wide {
        // SAFETY: the caller's promise, and a group has room for the lanes.
        unsafe { T::widen_all(isa, group.start(), self.start.add(column & self.mask), lanes) }
    }
}

/// Sets every element of the output to `function` of the arguments.
///
/// `mend` sees each run of results, with its length and its first two arguments, before it is stored.
///
/// # Safety
///
/// The block's strips are valid, and hold these types.
#[inline(always)]
pub unsafe fn apply<O: Lane, A: Lane, B: Lane, C: Lane, D: Lane>(
    block: &Block,
    function: impl Fn(A::Wide, B::Wide, C::Wide, D::Wide) -> O::Wide,
    mend: impl Fn(*mut O::Wide, usize, *const A::Wide, *const B::Wide),
) {
    with_isa(
        #[inline(always)]
        // SAFETY: the caller's promise. Every group lies within its row.
        move |isa| unsafe {
            let lanes = const { lanes_for(size_of::<A::Wide>(), size_of::<B::Wide>()) };
            let columns = block.columns;
            if columns < lanes || block.goes_singly || !isa.has_vectors() {
                return singly::<O, A, B, C, D>(block, function, mend);
            }
            for row in 0..block.rows {
                let out = offset(block.out.address, row, block.out.down);
                let [a, b, c, d] = block.arguments;
                let (mut a, mut b) = (Row::<A>::of(a, row), Row::<B>::of(b, row));
                let (mut c, mut d) = (Row::<C>::of(c, row), Row::<D>::of(d, row));
                let mut rooms = (Group::new(), Group::new(), Group::new(), Group::new());
                a.spread(&mut rooms.0, lanes);
                b.spread(&mut rooms.1, lanes);
                c.spread(&mut rooms.2, lanes);
                d.spread(&mut rooms.3, lanes);
                // A ragged end is a whole group that overlaps the one before it, whose results therefore wait
                // until the end's arguments have been read.
                let (mut waiting, out, end) = (Group::<O>::new(), out as *mut O, columns - lanes);
                let overlapped = if columns.is_multiple_of(lanes) { usize::MAX } else { end - end % lanes };
                let mut column = 0;
                loop {
                    let (mut ga, mut gb, mut gc, mut gd) =
                        (Group::new(), Group::new(), Group::new(), Group::new());
                    let (a, b) = (a.read(isa, column, lanes, &mut ga), b.read(isa, column, lanes, &mut gb));
                    let (c, d) = (c.read(isa, column, lanes, &mut gc), d.read(isa, column, lanes, &mut gd));
                    let mut results = Group::<O::Wide>::new();
                    let results = results.start();
                    for lane in 0..lanes {
                        *results.add(lane) = function(*a.add(lane), *b.add(lane), *c.add(lane), *d.add(lane));
                    }
                    mend(results, lanes, a, b);
                    O::narrow_all(
                        isa,
                        if column == overlapped { waiting.start() } else { out.add(column) },
                        results,
                        lanes,
                    );
                    if column == end {
                        break;
                    }
                    column = end.min(column + lanes);
                }
                if overlapped != usize::MAX {
                    out.add(overlapped).copy_from_nonoverlapping(waiting.start(), lanes);
                }
            }
        },
    )
}

/// [`apply`], an element at a time.
#[inline(always)]
pub unsafe fn singly<O: Lane, A: Lane, B: Lane, C: Lane, D: Lane>(
    block: &Block,
    function: impl Fn(A::Wide, B::Wide, C::Wide, D::Wide) -> O::Wide,
    mend: impl Fn(*mut O::Wide, usize, *const A::Wide, *const B::Wide),
) {
    let &Block { out, arguments: [a, b, c, d], rows, columns, .. } = block;
    for row in 0..rows {
        let (to, a, b) = (offset(out.address, row, out.down), Row::<A>::of(a, row), Row::<B>::of(b, row));
        let (c, d) = (Row::<C>::of(c, row), Row::<D>::of(d, row));
        for column in 0..columns {
            // SAFETY: the caller's promise.
            unsafe {
                let (a, b) = (a.one(column), b.one(column));
                let mut result = function(a, b, c.one(column), d.one(column));
                mend(&mut result, 1, &a, &b);
                store(offset(to, column, out.across), 0, O::narrow(result));
            }
        }
    }
}

/// Two of the widest vectors' worth, so that long chains of arithmetic overlap.
const fn lanes_for(first: usize, second: usize) -> usize {
    match if first > second { first } else { second } {
        8 => GROUP / 4,
        4 => GROUP / 2,
        _ => GROUP,
    }
}
