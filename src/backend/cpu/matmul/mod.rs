//! Matrix products.
//!
//! A task computes a rectangle of one output. It steps through the inner dimension a slab at a time, brings each
//! slab's operands into the form that the [innermost loops](micro) want unless they have it already, and adds
//! its product to the rectangle. The slabs depend on the operands alone; only the rectangles depend on the threads.

mod micro;
mod pairs;
mod plain;
mod plan;

use std::ops::Range;

use self::micro::{Block, Loops, TILE_ROWS};
use self::pairs::transfer_pairs;
use super::plane::{Plane, transfer};
use super::pool::{Stop, split};
use super::scratch::{Buffer, Scratch};
use super::walk::{Nest, pieces};
use crate::backend::kernel::Matmul;
use crate::base::{DType, Result, interrupt};

/// The rows of `a` that are staged at a time.
const STAGED_ROWS: usize = 8 * TILE_ROWS;

#[derive(Clone, Copy, PartialEq)]
enum Way {
    /// Tiles, over rows of `b` that are used too few times to pay for packing.
    Rows,
    /// Tiles, over `b` packed into panels.
    Panels,
    /// Inner products, for few rows and a `b` that lies by columns.
    Dots,
}

struct Job {
    loops: &'static Loops,
    way: Way,
    /// `[c, a, b]`, without their addresses. If the product is transposed, they are `[cᵀ, bᵀ, aᵀ]`.
    planes: [Plane; 3],
    is_staged: [bool; 3],
    /// If `a` and `b` hold [pairs], and `k` counts those: whether the last is half empty.
    odd_pairs: Option<bool>,
    m: usize,
    k: usize,
    n: usize,
    /// The depth of a slab.
    depth: usize,
    /// See [`Block::ahead`].
    ahead: usize,
    /// The most rows and columns in a task.
    height: usize,
    width: usize,
}

/// Runs a product.
///
/// # Safety
///
/// It meets Note [Kernel contract].
pub unsafe fn run(matmul: &Matmul) -> Result<()> {
    let mut batch = Nest::<3>::new();
    batch.load(matmul.batch);
    let (mut job, is_transposed) = Job::new(matmul);
    if is_transposed {
        batch.starts.swap(1, 2);
        batch.axes.iter_mut().for_each(|axis| axis.strides.swap(1, 2));
    }
    let Job { m, k, n, .. } = job;
    let count = batch.count();
    let parts = job.parts(count);
    // SAFETY: the caller's promise.
    unsafe {
        if parts > 1 {
            return batch
                .steps(0..count)
                .try_for_each(|addresses| job.in_parts(addresses, parts, matmul.accumulate));
        }
        let [down, across] = job.cut(count);
        let tasks = down * across;
        split(count * tasks, job.cost(job.height, k, job.width), Stop::OnInterrupt, &|range| {
            let mut near = Buffer::new();
            let (_scratch, stages) = job.stages(&mut near)?;
            let mut task = if tasks == 1 { 0 } else { range.start % tasks };
            let mut left = range.len();
            let products = if tasks == 1 { range } else { range.start / tasks..range.end.div_ceil(tasks) };
            for addresses in batch.steps(products) {
                while task < tasks && left > 0 {
                    let (row, column) = if tasks == 1 { (0, 0) } else { (task / across, task % across) };
                    let [c, a, b] = job.placed(addresses);
                    let (row, column) = (row * job.height, column * job.width);
                    let size = [job.height.min(m - row), job.width.min(n - column)];
                    job.task(
                        [c.at(row, column), a.at(row, 0), b.at(0, column)],
                        size,
                        0..k,
                        matmul.accumulate,
                        stages,
                    )?;
                    (task, left) = (task + 1, left - 1);
                }
                task = 0;
            }
            Ok(())
        })
    }
}

impl Job {
    #[inline]
    fn placed(&self, addresses: [usize; 3]) -> [Plane; 3] {
        std::array::from_fn(|operand| Plane { address: addresses[operand], ..self.planes[operand] })
    }

    /// Room for what one task stages of `[c, a, b]`: in `near` if it fits.
    #[inline]
    fn stages(&self, near: &mut Buffer<4096>) -> Result<(Scratch, [usize; 3])> {
        let padded =
            if self.way == Way::Panels { self.width.next_multiple_of(self.loops.panel) } else { self.width };
        let counts =
            [self.height * self.width, self.height.min(STAGED_ROWS) * self.depth, self.depth * padded];
        let [c, a, b] = std::array::from_fn(|operand| {
            if self.is_staged[operand] {
                (counts[operand] * self.loops.dtype.size()).next_multiple_of(64)
            } else {
                0
            }
        });
        let is_near = c + a + b <= size_of_val(near);
        let scratch = Scratch::new(if is_near { 0 } else { c + a + b }, 1)?;
        let start = if is_near { near.address() } else { scratch.address() };
        Ok((scratch, [start, start + c, start + c + a]))
    }

    /// Computes `m` by `n` outputs over a range of the inner dimension.
    #[inline]
    unsafe fn task(
        &self,
        [out, a, b]: [Plane; 3],
        [m, n]: [usize; 2],
        inner: Range<usize>,
        mut accumulate: bool,
        stages: [usize; 3],
    ) -> Result<()> {
        let Loops { dtype, panel, .. } = *self.loops;
        let multiply = match self.way {
            Way::Dots if (self.m, self.n) == (1, 1) => self.loops.dot,
            Way::Dots => self.loops.dots,
            _ => self.loops.tiles,
        };
        let c = if self.is_staged[0] { Plane::packed(stages[0], dtype, n) } else { out };
        // SAFETY: the kernel's contract, and `stages` has room for the task's rectangle and one slab.
        unsafe {
            if self.is_staged[0] && accumulate {
                transfer(c, out, m, n);
            }
            for (start, k) in pieces(inner.len(), self.depth) {
                if start > 0 {
                    interrupt::check()?;
                }
                let is_last = inner.start + start + k == self.k;
                // Copies rows of `b`, or columns of `a`.
                let bring =
                    |to: Plane, from: Plane, row: usize, rows: usize, columns: usize| match self.odd_pairs {
                        Some(is_odd) => transfer_pairs(
                            to,
                            from.at(row, 0),
                            rows,
                            columns,
                            is_odd && is_last && row + rows == k,
                        ),
                        None => transfer(to, from.at(row, 0), rows, columns),
                    };
                let (a, lying) = (a.at(0, inner.start + start), b.at(inner.start + start, 0));
                let (mut b, mut next_panel) = (lying, (panel * dtype.size()) as isize);
                if self.way == Way::Panels {
                    b = Plane::packed(stages[2], dtype, panel);
                    next_panel *= k as isize;
                    // Memory is read in the order in which it lies, a few lines at a time.
                    for (row, rows) in pieces(k, if lying.down < lying.across { k } else { 16 }) {
                        for (index, (column, columns)) in pieces(n, panel).enumerate() {
                            bring(b.at(index * k + row, 0), lying.at(0, column), row, rows, columns);
                        }
                    }
                } else if self.is_staged[2] {
                    b = match self.way {
                        Way::Dots => Plane::packed(stages[2], dtype, k).transposed(),
                        _ => Plane::packed(stages[2], dtype, n),
                    };
                    bring(b, lying, 0, k, n);
                }
                let block = Block { c, a, b, next_panel, ahead: self.ahead, m, k, n, accumulate };
                if self.is_staged[1] {
                    let stage = Plane::packed(stages[1], dtype, k);
                    for (row, m) in pieces(m, STAGED_ROWS) {
                        bring(stage.transposed(), a.at(row, 0).transposed(), 0, k, m);
                        multiply(&Block { c: c.at(row, 0), a: stage, m, ..block });
                    }
                } else {
                    multiply(&block);
                }
                accumulate = true;
            }
            if self.is_staged[0] {
                transfer(out, c, m, n);
            }
        }
        Ok(())
    }

    /// Computes one small output as the sum of the products over `parts` ranges of the inner dimension.
    #[inline(never)]
    unsafe fn in_parts(&mut self, addresses: [usize; 3], parts: usize, accumulate: bool) -> Result<()> {
        let Job { m, k, n, loops: &Loops { dtype, .. }, .. } = *self;
        let [out, a, b] = self.placed(addresses);
        self.is_staged[0] = false;
        // One product to a row, and a last row for their sum.
        let room = (m * n * dtype.size()).next_multiple_of(64);
        let scratch = Scratch::new(parts + 1, room)?;
        let partial = |part: usize| Plane::packed(scratch.address() + part * room, dtype, n);
        let span = k.div_ceil(parts).next_multiple_of(16);
        let parts = k.div_ceil(span);
        let job = &*self;
        // SAFETY: the kernel's contract, and each part has its own room.
        unsafe {
            split(parts, job.cost(m, span, n), Stop::OnInterrupt, &|range| {
                let mut near = Buffer::new();
                let (_scratch, stages) = job.stages(&mut near)?;
                for part in range {
                    for (row, height) in pieces(m, job.height) {
                        for (column, width) in pieces(n, job.width) {
                            let planes = [partial(part).at(row, column), a.at(row, 0), b.at(0, column)];
                            job.task(
                                planes,
                                [height, width],
                                part * span..k.min((part + 1) * span),
                                false,
                                stages,
                            )?;
                        }
                    }
                }
                Ok(())
            })?;
            if accumulate {
                transfer(partial(parts), out, m, n);
            }
            // Their sum is one more product, with a row of ones.
            let mut ones = Buffer::<512>::new();
            let (ones, one) = (Plane::packed(ones.address(), dtype, parts), &1u8);
            transfer(
                ones,
                Plane { address: &raw const *one as usize, dtype: DType::U8, down: 0, across: 0 },
                1,
                parts,
            );
            let (b, next_panel) =
                (Plane { down: room as isize, ..partial(0) }, (job.loops.panel * dtype.size()) as isize);
            (Loops::of(dtype).tiles)(&Block {
                c: partial(parts),
                a: ones,
                b,
                next_panel,
                ahead: 0,
                m: 1,
                k: parts,
                n: m * n,
                accumulate,
            });
            transfer(out, partial(parts), m, n);
        }
        Ok(())
    }
}
