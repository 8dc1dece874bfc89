//! The innermost loops of a product, on blocks that are in the cache and in the dtype that is computed in.
//!
//! The arithmetic that an output gets does not depend on where in a block it lies.

use super::plain;
#[cfg(target_arch = "x86_64")]
use crate::backend::cpu::isa::Isa;
use crate::backend::cpu::isa::prefetch;
use crate::backend::cpu::number::{Number, load, store};
use crate::backend::cpu::plane::Plane;
use crate::backend::cpu::vector::{Array, Vector, inlined};
use crate::backend::cpu::walk::pieces;
use crate::base::DType;

/// The rows of a tile.
pub const TILE_ROWS: usize = 6;

/// `c = a @ b`, or `c += a @ b`, where `a` is `m` by `k` and has dense rows, and `b` is `k` by `n`.
#[derive(Clone, Copy)]
pub struct Block {
    pub c: Plane,
    pub a: Plane,
    pub b: Plane,
    /// Bytes from one [panel](Loops::panel) of `b` to the next.
    pub next_panel: isize,
    /// With few rows, what lies this many bytes past each part of `b` is fetched while that part is read.
    pub ahead: usize,
    pub m: usize,
    pub k: usize,
    pub n: usize,
    pub accumulate: bool,
}

/// The loops for one dtype on this processor. Their callers promise that a block's memory is valid.
pub struct Loops {
    pub dtype: DType,
    pub lanes: usize,
    /// The columns of a tile.
    pub panel: usize,
    /// Adds up multiples of the rows of `b`. They, and those of `c`, are dense.
    pub tiles: unsafe fn(&Block),
    /// Takes inner products with the columns of `b`, which are dense.
    pub dots: unsafe fn(&Block),
    /// As `dots`, for one row and one column.
    pub dot: unsafe fn(&Block),
}

impl Loops {
    /// Those that multiply elements of `dtype`. Small integers wrap alike in `int32`.
    #[inline]
    pub fn of(dtype: DType) -> &'static Loops {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};
            match (dtype.widened(), Isa::best()) {
                (DType::F32, Isa::Avx512) => return Loops::with::<__m512, 4>(),
                (DType::F64, Isa::Avx512) => return Loops::with::<__m512d, 4>(),
                (DType::F32, Isa::Avx2) => return Loops::with::<__m256, 2>(),
                (DType::F64, Isa::Avx2) => return Loops::with::<__m256d, 2>(),
                _ => {}
            }
        }
        match dtype.widened() {
            DType::F32 => Loops::plain::<Array<f32, 8>>(),
            DType::F64 => Loops::plain::<Array<f64, 4>>(),
            DType::I64 => Loops::plain::<Array<i64, 8>>(),
            _ => Loops::plain::<Array<i32, 16>>(),
        }
    }

    /// Those that take [pairs](super::pairs) of `bfloat16`, if the processor can.
    #[inline]
    pub fn of_pairs() -> Option<&'static Loops> {
        #[cfg(target_arch = "x86_64")]
        if Isa::best() == Isa::Avx512 && std::arch::is_x86_feature_detected!("avx512bf16") {
            return Some(Loops::with::<crate::backend::cpu::vector::BrainPairs, 4>());
        }
        None
    }

    fn plain<V: Vector>() -> &'static Loops {
        &const {
            Loops {
                dtype: V::Item::DTYPE,
                lanes: V::LANES,
                panel: plain::PANEL,
                tiles: plain::tiles::<V::Item>,
                dots: dots::<V>,
                dot: dot::<V>,
            }
        }
    }

    /// A tile of `WIDEST` vectors leaves registers enough for its operands.
    #[cfg(target_arch = "x86_64")]
    fn with<V: Vector, const WIDEST: usize>() -> &'static Loops {
        &const {
            Loops {
                dtype: V::Item::DTYPE,
                lanes: V::LANES,
                panel: V::LANES * WIDEST,
                tiles: tiles::<V, WIDEST>,
                dots: dots::<V>,
                dot: dot::<V>,
            }
        }
    }
}

#[cfg(target_arch = "x86_64")]
unsafe fn tiles<V: Vector, const WIDEST: usize>(block: &Block) {
    let mut row = 0;
    while row < block.m {
        // SAFETY: the caller's promise.
        row += unsafe {
            match block.m - row {
                8 => strip::<V, WIDEST, 4>(block, row),
                TILE_ROWS.. => strip::<V, WIDEST, TILE_ROWS>(block, row),
                4.. => strip::<V, WIDEST, 4>(block, row),
                2.. => strip::<V, WIDEST, 2>(block, row),
                _ => strip::<V, WIDEST, 1>(block, row),
            }
        };
    }
}

/// Computes `ROWS` rows of the block, and says how many that is.
#[cfg(target_arch = "x86_64")]
unsafe fn strip<V: Vector, const WIDEST: usize, const ROWS: usize>(block: &Block, row: usize) -> usize {
    // SAFETY: the caller's promise.
    unsafe {
        V::compiled(
            #[inline(always)]
            || {
                let (a, mut b) = (block.a.at(row, 0), block.b);
                for (column, columns) in pieces(block.n, V::LANES * WIDEST) {
                    let c = block.c.at(row, column);
                    match columns.div_ceil(V::LANES) {
                        _ if columns == V::LANES * WIDEST => {
                            tile::<V, ROWS, WIDEST, true>(block, [c, a, b], columns)
                        }
                        4 if const { WIDEST >= 4 } => tile::<V, ROWS, 4, false>(block, [c, a, b], columns),
                        3 if const { WIDEST >= 3 } => tile::<V, ROWS, 3, false>(block, [c, a, b], columns),
                        2 if const { WIDEST >= 2 } => tile::<V, ROWS, 2, false>(block, [c, a, b], columns),
                        _ => tile::<V, ROWS, 1, false>(block, [c, a, b], columns),
                    }
                    b.address = b.address.wrapping_add_signed(block.next_panel);
                }
            },
        );
    }
    ROWS
}

#[inline(always)]
#[cfg(target_arch = "x86_64")]
unsafe fn tile<V: Vector, const ROWS: usize, const WIDTH: usize, const IS_WHOLE: bool>(
    block: &Block,
    [c, a, b]: [Plane; 3],
    columns: usize,
) {
    let (bytes, last) = (size_of::<V>(), WIDTH - 1);
    // SAFETY: the caller's promise. The mask keeps the last vector of each row within the block.
    unsafe {
        let mask = V::first(columns - last * V::LANES);
        let mut sums = [[V::splat(Number::ZERO); WIDTH]; ROWS];
        for step in 0..block.k {
            if ROWS <= 2 && block.ahead > 0 {
                (0..(WIDTH * bytes).div_ceil(64))
                    .for_each(|line| prefetch(b.row(step) + 64 * line + block.ahead));
            }
            let end = b.row(step) + last * bytes;
            let mut line = [if IS_WHOLE { V::load(end) } else { V::load_some(end, mask) }; WIDTH];
            for (at, vector) in line[..last].iter_mut().enumerate() {
                *vector = V::load(b.row(step) + at * bytes);
            }
            for (row, sums) in sums.iter_mut().enumerate() {
                let factor = V::splat((a.row(row) as *const V::Item).add(step).read_unaligned());
                for (sum, vector) in sums.iter_mut().zip(line) {
                    *sum = factor.times_plus(vector, *sum);
                }
            }
        }
        for (row, sums) in sums.into_iter().enumerate() {
            for (at, sum) in sums.into_iter().enumerate() {
                let address = c.row(row) + at * bytes;
                if at < last || IS_WHOLE {
                    if block.accumulate { sum.plus(V::load(address)) } else { sum }.store(address);
                } else {
                    if block.accumulate { sum.plus(V::load_some(address, mask)) } else { sum }
                        .store_some(address, mask);
                }
            }
        }
    }
}

unsafe fn dots<V: Vector>(block: &Block) {
    // SAFETY: the caller's promise.
    unsafe {
        V::compiled(
            #[inline(always)]
            || {
                let block = &{ *block };
                for column in 0..block.n.div_ceil(4) {
                    let mut row = 0;
                    while row < block.m {
                        row += match block.m - row {
                            1 => four_dots::<V, 1>(block, row, column),
                            2 | 4 => four_dots::<V, 2>(block, row, column),
                            _ => four_dots::<V, 3>(block, row, column),
                        };
                    }
                }
            },
        )
    }
}

/// Computes a column in each quarter of `ROWS` rows, and says how many rows that is. Four long streams come from
/// memory faster than many short ones.
#[inline(always)]
unsafe fn four_dots<V: Vector, const ROWS: usize>(block: &Block, row: usize, column: usize) -> usize {
    let (quarter, whole, rest) = (block.n.div_ceil(4), block.k / V::LANES, block.k % V::LANES);
    let (mut rows, mut columns) = ([0; ROWS], [0; 4]);
    for (at, address) in rows.iter_mut().enumerate() {
        *address = block.a.row(row + at);
    }
    for (at, address) in columns.iter_mut().enumerate() {
        *address = block.b.at(0, (column + at * quarter).min(block.n - 1)).address;
    }
    // SAFETY: the caller's promise. Past the last column, that one is read again.
    unsafe {
        let mut sums = [[V::splat(Number::ZERO); ROWS]; 4];
        for step in 0..whole {
            let at = step * size_of::<V>();
            if ROWS == 1 && block.ahead > 0 {
                columns.iter().for_each(|column| prefetch(column + at + block.ahead));
            }
            add_products(&mut sums, rows, columns, inlined!(|line| V::load(line + at)));
        }
        if rest > 0 {
            let (at, mask) = (whole * size_of::<V>(), V::first(rest));
            add_products(&mut sums, rows, columns, inlined!(|line| V::load_some(line + at, mask)));
        }
        for (across, sums) in sums.iter().enumerate() {
            for (down, sum) in sums.iter().enumerate() {
                if column + across * quarter < block.n {
                    put(block, row + down, column + across * quarter, sum.sum());
                }
            }
        }
    }
    ROWS
}

#[inline(always)]
unsafe fn add_products<V: Vector, const ROWS: usize>(
    sums: &mut [[V; ROWS]; 4],
    rows: [usize; ROWS],
    columns: [usize; 4],
    read: impl Fn(usize) -> V,
) {
    let mut factors = [read(rows[0]); ROWS];
    for row in 1..ROWS {
        factors[row] = read(rows[row]);
    }
    for (sums, column) in sums.iter_mut().zip(columns) {
        let vector = read(column);
        for (sum, factor) in sums.iter_mut().zip(factors) {
            // SAFETY: the caller's promise.
            *sum = unsafe { factor.times_plus(vector, *sum) };
        }
    }
}

unsafe fn dot<V: Vector>(block: &Block) {
    // SAFETY: the caller's promise.
    unsafe {
        V::compiled(
            #[inline(always)]
            || {
                let (a, b, whole) = (block.a.address, block.b.address, block.k / (4 * V::LANES));
                let mut sums = [V::splat(Number::ZERO); 4];
                for step in 0..whole {
                    for (at, sum) in sums.iter_mut().enumerate() {
                        let at = (4 * step + at) * size_of::<V>();
                        *sum = V::load(a + at).times_plus(V::load(b + at), *sum);
                    }
                }
                let mut sum = sums[0].plus(sums[1]).plus(sums[2].plus(sums[3]));
                for (start, len) in pieces(block.k % (4 * V::LANES), V::LANES) {
                    let (at, mask) = ((whole * 4 * V::LANES + start) * size_of::<V::Item>(), V::first(len));
                    sum = V::load_some(a + at, mask).times_plus(V::load_some(b + at, mask), sum);
                }
                put(block, 0, 0, sum.sum());
            },
        );
    }
}

#[inline(always)]
unsafe fn put<T: Number>(block: &Block, row: usize, column: usize, sum: T) {
    let address = block.c.at(row, column).address;
    // SAFETY: the caller's promise.
    unsafe { store(address, 0, if block.accumulate { sum.plus(load(address, 0)) } else { sum }) }
}
