//! Matrix products.
//!
//! A task computes a rectangle of one output. It steps through the inner dimension a slab at a time, brings each
//! slab's operands into the form that the [innermost loops](micro) want unless they have it already, and adds
//! its product to the rectangle. The slabs depend on the operands alone; only the rectangles depend on the threads.

mod micro;
mod pairs;

use std::ops::Range;

use self::micro::{Block, Loops, TILE_ROWS};
use self::pairs::transfer_pairs;
use super::plane::{Plane, transfer};
use super::pool::{Stop, num_threads, split};
use super::scratch::{Buffer, Scratch};
use super::walk::{Nest, pieces};
use crate::backend::kernel::Matmul;
use crate::base::{DType, Result, interrupt};

/// What a slab of `b` may take of the second cache, and of the first.
const SLAB_BYTES: usize = 320 << 10;
const NEAR_BYTES: usize = 24 << 10;
/// The rows of `a` that are staged at a time.
const STAGED_ROWS: usize = 8 * TILE_ROWS;
/// The least work, in vector multiplications, that is cut up for more threads.
const SHARED_WORK: usize = 8 << 10;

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
    let mut batch = Nest::<3>::of(matmul.batch);
    let (mut job, is_transposed) = Job::new(matmul);
    if is_transposed {
        batch.starts.swap(1, 2);
        batch.axes.iter_mut().for_each(|axis| axis.strides.swap(1, 2));
    }
    let Job { m, k, n, .. } = job;
    let count = batch.count();
    // A small output gives too few tasks, so a long inner dimension is shared out too.
    let is_small = count * m * n <= if job.way == Way::Dots { 64 } else { 128 * 128 };
    let parts = if is_small { (k / 2048).min(job.work(m, k, n) / (4 * SHARED_WORK)).min(32) } else { 1 };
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
    /// The plan for a product, and whether it is that of the transposed product.
    #[inline]
    fn new(matmul: &Matmul) -> (Job, bool) {
        let Matmul { mut m, mut k, mut n, .. } = *matmul;
        let dtype = matmul.batch.operands[0].dtype;
        let pair_loops = if dtype == DType::BF16 { Loops::of_pairs() } else { None };
        let loops = pair_loops.unwrap_or_else(|| Loops::of(dtype));
        let (size, lanes) = (loops.dtype.size(), loops.lanes);
        let [mut c, mut a, mut b] = matmul.steps.map(|[down, across]| Plane {
            address: 0,
            dtype,
            down: down as isize,
            across: across as isize,
        });
        let lies_by_columns = |plane: Plane| plane.down != 0 && plane.down < plane.across;

        // The large operand should be read where it lies, and vectors should be full.
        let is_long = k >= 2 * lanes;
        let is_transposed = match (lies_by_columns(a), lies_by_columns(b)) {
            (true, _) if m > n && n < loops.panel / 2 => true,
            (false, _) if m > n && n <= 4 => is_long,
            (_, true) => m > 8 && 2 * m <= n.min(k),
            _ => false,
        };
        if is_transposed {
            (c, a, b, m, n) = (c.transposed(), b.transposed(), a.transposed(), n, m);
        }

        let is_native = dtype == loops.dtype;
        let odd_pairs = pair_loops.map(|_| k % 2 == 1);
        let is_dense_in_k =
            |stride: isize| (is_native || odd_pairs == Some(false)) && stride == dtype.size() as isize;
        let (is_a_ready, are_columns_ready, is_by_columns) =
            (is_dense_in_k(a.across), is_dense_in_k(b.down), lies_by_columns(b));
        if odd_pairs.is_some() {
            k = k.div_ceil(2);
            a = Plane { dtype: loops.dtype, across: 2 * a.across, ..a };
            b = Plane { dtype: loops.dtype, down: 2 * b.down, ..b };
        }
        let slab = k.saturating_mul(n * size);
        let way = if m <= 8 && (n == 1 || is_long && is_by_columns) {
            Way::Dots
        } else if m <= 4 * TILE_ROWS && !is_by_columns || slab <= NEAR_BYTES {
            Way::Rows
        } else {
            Way::Panels
        };
        let is_staged = [
            !is_native || way != Way::Dots && n > 1 && !c.has_dense_rows(),
            !is_a_ready,
            match way {
                Way::Rows => !is_native || !b.has_dense_rows(),
                Way::Panels => true,
                Way::Dots => !are_columns_ready,
            },
        ];
        let deepest = match way {
            Way::Rows if slab <= NEAR_BYTES || n <= loops.panel => 256,
            Way::Rows if m <= 2 => 8,
            Way::Rows => 16,
            Way::Panels => 1536 / size,
            Way::Dots => {
                if is_staged[2] {
                    1024
                } else {
                    4096
                }
            }
        };
        let depth = match way {
            _ if k <= deepest => k,
            Way::Panels => k.div_ceil(k.div_ceil(deepest)),
            _ => deepest,
        };
        let whole_panels = |bytes: usize| (bytes / (depth * size) / loops.panel).max(1) * loops.panel;
        let width = match way {
            _ if slab <= NEAR_BYTES => n,
            Way::Rows if is_staged[2] => whole_panels(NEAR_BYTES / 2),
            Way::Rows => 4096,
            Way::Panels => whole_panels(SLAB_BYTES).min(1024),
            Way::Dots => {
                if is_staged[2] {
                    (NEAR_BYTES / (depth * size) / 4).max(1) * 4
                } else {
                    1024
                }
            }
        };
        let height = if is_staged[0] { 64 * TILE_ROWS } else { 256 * TILE_ROWS };
        let job = Job {
            loops,
            way,
            planes: [c, a, b],
            is_staged,
            odd_pairs,
            m,
            k,
            n,
            depth,
            height: height.min(m),
            width: width.min(n),
        };
        (job, is_transposed)
    }

    /// The vector multiplications in a product of this size.
    #[inline]
    fn work(&self, m: usize, k: usize, n: usize) -> usize {
        let width = if self.way == Way::Dots { n } else { n.max(self.loops.lanes) };
        // With few rows, reading `b` takes longer than multiplying.
        (m + 4).saturating_mul(k).saturating_mul(width) >> self.loops.lanes.trailing_zeros()
    }

    #[inline]
    fn cost(&self, m: usize, k: usize, n: usize) -> usize {
        (self.work(m, k, n) + 4 * m).saturating_mul(16).saturating_add(1024)
    }

    /// Evens out the tasks of `count` products among the threads, and says how many lie down and across each.
    #[inline]
    fn cut(&mut self, count: usize) -> [usize; 2] {
        let Job { m, k, n, .. } = *self;
        let work = self.work(m, k, n);
        if work < SHARED_WORK && (self.height, self.width) == (m, n) {
            return [1, 1];
        }
        let (mut down, mut across) = (m.div_ceil(self.height), n.div_ceil(self.width));
        let threads = num_threads().min((work / SHARED_WORK).saturating_mul(count)).max(1);
        let (panel, grain) =
            if self.way == Way::Dots { (4, 4) } else { (self.loops.panel, self.loops.lanes) };
        while count * down * across < 8 * threads && !(count * down * across).is_multiple_of(threads) {
            // Tasks that lie above each other pack the same part of `b`.
            if n / (across + 1) >= panel && m / down < 4 * n / across {
                across += 1;
            } else if m / (down + 1) >= TILE_ROWS {
                down += 1;
            } else {
                break;
            }
        }
        self.height = m.div_ceil(down).next_multiple_of(TILE_ROWS).min(m);
        let width = n.div_ceil(across);
        self.width = width.next_multiple_of(if width > 3 * panel { panel } else { grain }).min(n);
        [m.div_ceil(self.height), n.div_ceil(self.width)]
    }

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
                let block = Block { c, a, b, next_panel, m, k, n, accumulate };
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
        let span = k.div_ceil(parts).next_multiple_of(64);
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
