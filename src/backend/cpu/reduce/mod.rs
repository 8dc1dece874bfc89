//! Reductions.
//!
//! Neighbouring outputs form a group, and the folded steps are cut into leaves. One of the [loops](Loops) turns
//! a group's share of a leaf into a partial state for each output, and the states are merged in a balanced tree.

mod floats;
mod halves;
mod monoid;
mod plan;
mod position;
mod variance;

use std::ops::Range;

use super::plane::{Plane, transfer, transfer_via};
use super::pool::{Stop, split};
use super::scratch::{Buffer, Scratch};

use super::walk::{Axis, Nest, offset};
use crate::backend::kernel::{Reduce, ReduceOp};
use crate::base::{DType, Result, interrupt};

/// The room for the states of a group.
const STATE_BYTES: usize = 8 << 10;
/// The room for a leaf that the loops cannot read where it lies.
const STAGE_BYTES: usize = 16 << 10;

/// With few groups, the leaves are shared out too, until there are this many pieces of work.
const WANTED_PIECES: usize = 64;
const PIECE_BYTES: usize = 128 << 10;

/// A rectangle of items with dense rows.
#[derive(Clone, Copy)]
struct Block {
    address: usize,
    /// Bytes to the next row.
    down: isize,
    rows: usize,
    columns: usize,
    /// How many folded steps come before it.
    first: usize,
}

impl Block {
    #[inline(always)]
    fn row(self, row: usize) -> usize {
        offset(self.address, row, self.down)
    }
}

/// One reduction in one dtype. States lie one after another, and their callers promise valid memory.
#[derive(Clone, Copy)]
struct Loops {
    item: DType,
    state_size: usize,
    result: DType,
    /// Writes a state for each row, which has at most [`RUN`](super::vector::RUN) items.
    along: unsafe fn(states: usize, Block),
    /// Writes a state for each column, of at most 64 rows. The states fit in [`STATE_BYTES`].
    down: unsafe fn(states: usize, Block),
    /// Extends `count` states by those of later steps.
    merge: unsafe fn(states: usize, later: usize, count: usize),
    /// Replaces `count` states, each of `steps` items, by a run of results.
    finish: unsafe fn(states: usize, count: usize, ReduceOp, steps: usize),
    /// A state of one byte that no further item can change.
    settled: Option<u8>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Vectors hold neighbouring steps of one output.
    Along,
    /// Vectors hold one step of neighbouring outputs.
    Down,
    /// As `Down`, for rows so narrow that this many are read as one.
    Abreast(usize),
}

/// Where some neighbouring outputs, and their first elements, lie.
#[derive(Clone, Copy)]
struct Group {
    out: usize,
    input: usize,
    width: usize,
}

struct Job<'a> {
    reduce: &'a Reduce<'a>,
    loops: &'static Loops,
    way: Way,
    is_staged: bool,
    /// The loop along which groups extend, and how far one does.
    kept: Axis<2>,
    width: usize,
    /// Output, input, and the position in `kept`.
    groups: &'a Nest<3>,
    /// The two innermost folded loops, and how far a leaf extends along each.
    folded: [Axis<1>; 2],
    extent: [usize; 2],
    /// Input, the positions in `folded`, and the count of earlier steps.
    leaves: &'a Nest<4>,
    steps: usize,
}

/// Runs a reduction.
///
/// # Safety
///
/// It meets Note [Kernel contract].
#[inline(never)]
pub unsafe fn run(reduce: &Reduce) -> Result<()> {
    let (groups, leaves) = (&mut Nest::new(), &mut Nest::new());
    let job = Job::new(reduce, groups, leaves);
    let (groups, leaves) = (job.groups.count(), job.leaves.count());
    let cost = job.steps.saturating_mul(job.width * job.loops.item.size() * (1 + usize::from(job.is_staged)));
    let parts = if leaves == 1 { 1 } else { (WANTED_PIECES / groups).min(cost / PIECE_BYTES).min(leaves) };
    // SAFETY: the caller's promise. Groups have distinct outputs, and each part its own room in the scratch.
    unsafe {
        if parts <= 1 {
            return split(groups, cost.saturating_add(8 * job.width), Stop::OnInterrupt, &|range| {
                let mut states = Buffer::<STATE_BYTES>::new();
                for group in job.groups(range) {
                    job.fold(states.address(), group, 0..leaves)?;
                    job.write(states.address(), group);
                }
                Ok(())
            });
        }
        if job.settles_at_once() {
            return Ok(());
        }
        let room = (job.width * job.loops.state_size).next_multiple_of(64);
        let scratch = Scratch::new(parts * groups, room)?;
        let states = |part: usize, group: usize| scratch.address() + (part * groups + group) * room;
        let edge = |part: usize| part * (leaves / parts) + part * (leaves % parts) / parts;
        split(parts * groups, cost / parts, Stop::OnInterrupt, &|range| {
            range.into_iter().try_for_each(|unit| {
                let (part, at) = (unit / groups, unit % groups);
                job.groups(at..at + 1)
                    .try_for_each(|group| job.fold(states(part, at), group, edge(part)..edge(part + 1)))
            })
        })?;
        for (at, group) in job.groups(0..groups).enumerate() {
            for gap in (0..parts.next_power_of_two().ilog2()).map(|level| 1 << level) {
                for part in (0..parts - gap).step_by(2 * gap) {
                    (job.loops.merge)(states(part, at), states(part + gap, at), group.width);
                }
            }
            job.write(states(0, at), group);
        }
    }
    Ok(())
}

impl Job<'_> {
    #[inline]
    fn groups(&self, range: Range<usize>) -> impl Iterator<Item = Group> {
        self.groups.steps(range).map(|[out, input, at]| Group {
            out,
            input,
            width: self.width.min(self.kept.size - at),
        })
    }

    /// Writes the one output of an `any` or an `all` whose first leaf decides it, before any thread is woken.
    unsafe fn settles_at_once(&self) -> bool {
        if self.loops.settled.is_none() || self.reduce.kept.count() > 1 {
            return false;
        }
        let mut state = Buffer::<STATE_BYTES>::new();
        // SAFETY: the kernel's contract.
        self.groups(0..1).all(|group| unsafe {
            self.leaf(state.address(), group, 0);
            let is_settled = self.is_settled(state.address(), group);
            if is_settled {
                self.write(state.address(), group);
            }
            is_settled
        })
    }

    #[inline]
    unsafe fn is_settled(&self, states: usize, group: Group) -> bool {
        // SAFETY: the group's states have been written, and are bytes if any can be settled.
        let states = || unsafe { super::number::slice::<u8>(states, group.width) };
        self.loops.settled.is_some_and(|settled| states().iter().all(|&state| state == settled))
    }

    /// Writes the group's states over some leaves. `states` has room for them.
    #[inline]
    unsafe fn fold(&self, states: usize, group: Group, leaves: Range<usize>) -> Result<()> {
        // SAFETY: the kernel's contract.
        unsafe {
            if leaves.len() > 1 {
                return self.fold_halves(states, group, leaves);
            }
            self.leaf(states, group, leaves.start);
        }
        Ok(())
    }

    #[inline(never)]
    unsafe fn fold_halves(&self, states: usize, group: Group, leaves: Range<usize>) -> Result<()> {
        if leaves.len() > 256 {
            interrupt::check()?;
        }
        let middle = leaves.start + leaves.len() / 2;
        let mut later = Buffer::<STATE_BYTES>::new();
        // SAFETY: the kernel's contract, and both buffers hold a group's states.
        unsafe {
            self.fold(states, group, leaves.start..middle)?;
            if !self.is_settled(states, group) {
                self.fold(later.address(), group, middle..leaves.end)?;
                (self.loops.merge)(states, later.address(), group.width);
            }
        }
        Ok(())
    }

    #[inline]
    unsafe fn leaf(&self, states: usize, group: Group, index: usize) {
        let start = [group.input, 0, 0, 0];
        let [address, column, row, first] = match index {
            0 => start,
            _ => self.leaves.at(start, index).0,
        };
        let [inner, outer] = self.folded;
        let (len, rows) = (self.extent[0].min(inner.size - column), self.extent[1].min(outer.size - row));
        let dtype = self.reduce.kept.operands[1].dtype;
        // One row for each output.
        let plane = Plane { address, dtype, down: self.kept.strides[1], across: inner.strides[0] };
        // SAFETY: the kernel's contract, and the leaf lies within the input.
        unsafe {
            if self.is_staged {
                self.staged_leaf(states, plane, [group.width, rows, len], first)
            } else if rows > 1 {
                self.leaf_of_rows(states, plane, [group.width, rows, len])
            } else {
                self.dense_leaf(states, plane, group.width, len, first)
            }
        }
    }

    /// Folds several dense rows, with gaps between them, for each output. Their order does not matter.
    #[inline(never)]
    unsafe fn leaf_of_rows(&self, states: usize, from: Plane, [width, rows, len]: [usize; 3]) {
        let (mut buffer, size) = (Buffer::<STATE_BYTES>::new(), self.loops.state_size);
        let (parts, down) = (buffer.address(), self.folded[1].strides[0]);
        for output in 0..width {
            // SAFETY: the leaf lies within the input, and has few enough rows for the buffer.
            unsafe {
                (self.loops.along)(
                    parts,
                    Block { address: from.row(output), down, rows, columns: len, first: 0 },
                );
                self.merge_down_to(states + output * size, parts, rows, 1);
            }
        }
    }

    /// Merges the `count` runs of `width` states at `parts` in a balanced tree, and copies the one left to `states`.
    unsafe fn merge_down_to(&self, states: usize, parts: usize, mut count: usize, width: usize) {
        let run = width * self.loops.state_size;
        // SAFETY: the caller's promise.
        unsafe {
            while count > 1 {
                let moved = count / 2;
                count -= moved;
                (self.loops.merge)(parts, parts + count * run, moved * width);
            }
            (states as *mut u8).copy_from_nonoverlapping(parts as _, run);
        }
    }

    #[inline(never)]
    unsafe fn staged_leaf(&self, states: usize, from: Plane, [width, rows, len]: [usize; 3], first: usize) {
        let mut buffer = Buffer::<STAGE_BYTES>::new();
        let item = self.loops.item;
        let via =
            if from.dtype == item && self.reduce.compute == DType::I64 { item } else { self.reduce.compute };
        let stage = match self.way {
            Way::Along => Plane::packed(buffer.address(), item, rows * len),
            _ => Plane::packed(buffer.address(), item, width).transposed(),
        };
        // SAFETY: the leaf lies within the input, and was cut to fit the buffer.
        unsafe {
            if rows == 1 {
                transfer_via(stage, via, from, width, len);
            } else {
                for output in 0..width {
                    let from = Plane { address: from.row(output), down: self.folded[1].strides[0], ..from };
                    transfer_via(Plane::packed(stage.row(output), item, len), via, from, rows, len);
                }
            }
            self.dense_leaf(states, stage, width, rows * len, first)
        }
    }

    /// Folds `len` steps of `width` outputs, which are dense in the direction that the way asks for.
    #[inline]
    unsafe fn dense_leaf(&self, states: usize, plane: Plane, width: usize, len: usize, first: usize) {
        let Plane { address, down, across, .. } = plane;
        let downwards = Block { address, down: across, rows: len, columns: width, first };
        // SAFETY: the caller's promise.
        unsafe {
            match self.way {
                Way::Along => {
                    (self.loops.along)(states, Block { address, down, rows: width, columns: len, first })
                }
                Way::Down => (self.loops.down)(states, downwards),
                Way::Abreast(count) => self.abreast(states, downwards, count),
            }
        }
    }

    /// Folds down a packed block, reading `count` rows (a power of two) as one.
    #[inline(never)]
    unsafe fn abreast(&self, states: usize, block: Block, count: usize) {
        let Loops { down, merge, .. } = *self.loops;
        let (mut wide, mut spare) = (Buffer::<STATE_BYTES>::new(), Buffer::<STATE_BYTES>::new());
        let (wide, spare, width) = (wide.address(), spare.address(), block.columns);
        let (whole, rest) = (block.rows / count, block.rows % count);
        let pitch = block.down * count as isize;
        // SAFETY: the rows follow each other without gaps, and a wide row has at most 256 states.
        unsafe {
            let mut held = count;
            if whole > 0 {
                down(wide, Block { down: pitch, rows: whole, columns: count * width, ..block });
            } else {
                held = rest;
            }
            if rest > 0 {
                let last =
                    Block { address: block.row(whole * count), rows: 1, columns: rest * width, ..block };
                down(if whole > 0 { spare } else { wide }, last);
                if whole > 0 {
                    merge(wide, spare, rest * width);
                }
            }
            self.merge_down_to(states, wide, held, width);
        }
    }

    /// Turns the group's states into its outputs.
    #[inline]
    unsafe fn write(&self, states: usize, group: Group) {
        let dtype = self.reduce.kept.operands[0].dtype;
        let out = Plane { address: group.out, dtype, down: 0, across: self.kept.strides[0] };
        // SAFETY: the kernel's contract, and the states have been written.
        unsafe {
            (self.loops.finish)(states, group.width, self.reduce.op, self.steps);
            transfer(out, Plane::packed(states, self.loops.result, group.width), 1, group.width);
        }
    }
}
