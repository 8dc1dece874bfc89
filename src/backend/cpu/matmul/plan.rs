//! Chooses a product's way and slabs, and cuts it into tasks.

use super::micro::{Loops, TILE_ROWS};
use super::{Job, Way};
use crate::backend::cpu::plane::Plane;
use crate::backend::cpu::pool::num_threads;
use crate::backend::kernel::Matmul;
use crate::base::DType;

/// What a slab of `b` may take of the second cache, and of the first.
const SLAB_BYTES: usize = 320 << 10;
const NEAR_BYTES: usize = 24 << 10;
/// From this size on, `b` is expected to come from memory.
const STREAM_BYTES: usize = 2 << 20;
/// The least work, in vector multiplications, that is cut up for more threads.
const SHARED_WORK: usize = 8 << 10;

impl Job {
    /// The plan for a product, and whether it is that of the transposed product.
    #[inline(always)]
    pub(super) fn new(matmul: &Matmul) -> (Job, bool) {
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
            Way::Dots if is_staged[2] => 1024,
            Way::Dots => 4096,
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
            Way::Dots if is_staged[2] => (NEAR_BYTES / (depth * size) / 4).max(1) * 4,
            Way::Dots => 4096,
        };
        let height = if is_staged[0] { 64 * TILE_ROWS } else { 256 * TILE_ROWS };
        let ahead = match way {
            _ if is_staged[2] || slab < STREAM_BYTES => 0,
            Way::Rows if b.down <= 4096 => depth * b.down as usize,
            _ => 1024,
        };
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
            ahead,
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
    pub(super) fn cost(&self, m: usize, k: usize, n: usize) -> usize {
        (self.work(m, k, n) + 4 * m).saturating_mul(16).saturating_add(1024)
    }

    /// Into how many ranges the inner dimension of `count` products is cut for the threads.
    #[inline]
    pub(super) fn parts(&self, count: usize) -> usize {
        let Job { m, k, n, way, .. } = *self;
        let is_stream = way == Way::Rows && k.saturating_mul(n * self.loops.dtype.size()) >= STREAM_BYTES;
        let parts = if count * m * n > if way == Way::Dots { 64 } else { 128 * 128 } {
            1
        } else if is_stream && m <= 2 && count == 1 && n >= 64 {
            // Whole rows of `b` come from memory faster than parts of them.
            (k / 96).min(16)
        } else {
            // A small output gives too few tasks.
            (k / 2048).min(32)
        };
        1 << parts.min(self.work(m, k, n) / (4 * SHARED_WORK)).max(1).ilog2()
    }

    /// Evens out the tasks of `count` products among the threads, and says how many lie down and across each.
    #[inline]
    pub(super) fn cut(&mut self, count: usize) -> [usize; 2] {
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
}
