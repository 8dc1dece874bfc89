//! The loop for the four operations of arithmetic.
//!
//! Each is one instruction, so on short rows the general loop's own work would take most of the time. This one is
//! compiled for each choice of constant arguments, and has groups of one vector.

use super::lanes::{Block, GROUP, Group, Lane, Strip, singly};
use crate::backend::cpu::isa::{Isa, with_isa};
use crate::backend::cpu::number::load;
use crate::backend::cpu::vector::inlined;
use crate::backend::cpu::walk::offset;

/// Elements of `size` bytes in a group. The compiler does not reliably use vectors for fewer than 16.
pub const fn lanes(size: usize) -> usize {
    if size < 4 { GROUP / size } else { GROUP / 4 }
}

/// As [`apply`](super::lanes::apply), for two arguments of the output's type.
#[inline(always)]
pub unsafe fn apply<T: Lane>(block: &Block, function: impl Fn(T::Wide, T::Wide) -> T::Wide + Copy) {
    with_isa(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move |isa| unsafe {
            if block.columns < lanes(size_of::<T>()) || block.goes_singly || !isa.has_vectors() {
                return singly::<T, T, T, (), ()>(
                    block,
                    inlined!(|a, b, (), ()| function(a, b)),
                    |_, _, _, _| {},
                );
            }
            match (block.arguments[0].across == 0, block.arguments[1].across == 0) {
                (false, false) => in_groups::<T, false, false>(isa, block, function),
                (false, true) => in_groups::<T, false, true>(isa, block, function),
                (true, false) => in_groups::<T, true, false>(isa, block, function),
                (true, true) => in_groups::<T, true, true>(isa, block, function),
            }
        },
    )
}

#[inline(always)]
unsafe fn in_groups<T: Lane, const IS_A_CONSTANT: bool, const IS_B_CONSTANT: bool>(
    isa: Isa,
    block: &Block,
    function: impl Fn(T::Wide, T::Wide) -> T::Wide,
) {
    let &Block { out, arguments: [a, b, ..], rows, columns, .. } = block;
    let lanes = const { lanes(size_of::<T>()) };
    let end = columns - lanes;
    // SAFETY: the caller's promise. Every group lies within its row.
    unsafe {
        for row in 0..rows {
            let start = inlined!(|strip: Strip| offset(strip.address, row, strip.down));
            let (out, a, b) = (start(out) as *mut T, start(a), start(b));
            let (first_a, first_b) = (load::<T>(a, 0).widen_with(isa), load::<T>(b, 0).widen_with(isa));
            let compute = inlined!(|column: usize, to: *mut T| {
                let (mut room_a, mut room_b, mut results) =
                    (Group::new(), Group::new(), Group::<T::Wide>::new());
                let read = inlined!(|start: usize, room| T::widen_all(
                    isa,
                    room,
                    (start as *const T).add(column),
                    lanes
                ));
                let a = if IS_A_CONSTANT { &raw const first_a } else { read(a, room_a.start()) };
                let b = if IS_B_CONSTANT { &raw const first_b } else { read(b, room_b.start()) };
                for lane in 0..lanes {
                    let a = *a.add(if IS_A_CONSTANT { 0 } else { lane });
                    let b = *b.add(if IS_B_CONSTANT { 0 } else { lane });
                    *results.start().add(lane) = function(a, b);
                }
                T::narrow_all(isa, to, results.start(), lanes);
            });
            // The last group may overlap the one before it, so it is read first and written last.
            let mut last = Group::<T>::new();
            compute(end, last.start());
            let mut column = 0;
            while column < end {
                compute(column, out.add(column));
                column += lanes;
            }
            out.add(end).copy_from_nonoverlapping(last.start(), lanes);
        }
    }
}
