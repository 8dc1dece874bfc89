//! Functions of whole rows: running sums, softmax and layer normalisation.
//!
//! Neighbouring rows form a tile. Its loop runs along each row if rows are long and dense, and otherwise across
//! them, with one row in each lane of a vector.

mod cumsum;
mod layer_norm;
mod softmax;

use std::ops::Range;

use super::plane::{Plane, transfer};
use super::pool::{Stop, num_threads, split};
use super::scratch::Scratch;
use super::walk::{Axis, Nest, pieces};
use crate::backend::kernel::{RowOp, Rows};
use crate::base::{DType, Result};

/// The most rows that a loop across them is given.
const MAX_ABREAST: usize = 1024;
/// What a tile should take of the second cache, and of the first if it is staged.
const TILE_BYTES: usize = 128 << 10;
const STAGED_TILE_BYTES: usize = 8 << 10;

/// Some rows of each operand, in the dtype that is computed in, and dense in the direction of the loop.
#[derive(Clone, Copy)]
struct Tile {
    op: RowOp,
    planes: [Plane; 4],
    rows: usize,
    length: usize,
}

/// The most rows that take each step of a loop in turn, so that none waits for its own last result.
const BATCH: usize = 16;

impl Tile {
    /// The rows, as many at a time as stay in the first cache.
    #[inline(always)]
    fn batches(&self) -> impl Iterator<Item = Range<usize>> {
        pieces(self.rows, (2048 / self.length).clamp(1, BATCH)).map(|(first, count)| first..first + count)
    }
}

/// Its caller promises that the tile's memory is valid.
type Loop = unsafe fn(&Tile);

/// The loop along rows, and the one across them.
fn loops(op: RowOp, dtype: DType) -> (Loop, Option<Loop>) {
    match (op, dtype) {
        (RowOp::CumSum, DType::F32) => (cumsum::along_singles, Some(cumsum::across::<f32>)),
        (RowOp::CumSum, DType::F64) => (cumsum::along::<f64>, Some(cumsum::across::<f64>)),
        (RowOp::CumSum, _) => (cumsum::along::<i64>, Some(cumsum::across::<i64>)),
        (RowOp::LayerNorm { .. }, DType::F32) => (layer_norm::along::<f32>, None),
        (RowOp::LayerNorm { .. }, _) => (layer_norm::along::<f64>, None),
        (_, DType::F32) => (softmax::along::<f32>, Some(softmax::across::<f32>)),
        _ => (softmax::along::<f64>, Some(softmax::across::<f64>)),
    }
}

/// Runs any row function but a sort.
///
/// # Safety
///
/// It meets Note [Kernel contract].
pub unsafe fn run(rows: &Rows) -> Result<()> {
    let (op, length, operands) = (rows.op, rows.length, rows.steps.len());
    let dtype = rows.nest.operands[0].dtype;
    let compute = dtype.widened();
    let size = compute.size();
    let (along, across) = loops(op, compute);

    // The fifth address counts rows.
    let mut tiles = Nest::<5>::new();
    tiles.load(rows.nest);
    let is_short = length < if op == RowOp::CumSum { 4 } else { 12 };
    let abreast = (0..tiles.axes.len())
        .filter(|&dim| tiles.axes[dim].size >= 8)
        .min_by_key(|&dim| tiles.axes[dim].strides[0])
        .filter(|&dim| is_short || tiles.axes[dim].strides[0] < rows.steps[0] as isize);
    let (work, dim, is_across) = match (across, abreast) {
        (Some(across), Some(dim)) => (across, dim, true),
        _ if op == RowOp::CumSum && length >= cumsum::LONG && tiles.count() == 1 => {
            (cumsum::shared(compute), 0, false)
        }
        _ => (along, 0, false),
    };
    let mut axis = tiles.axes[dim];
    axis.strides[4] = 1;

    let mut is_staged = [false; 4];
    for (operand, is_staged) in is_staged.iter_mut().enumerate().take(operands) {
        let stride = if is_across { axis.strides[operand] } else { rows.steps[operand] as isize };
        *is_staged = dtype != compute || stride != size as isize;
    }
    let row_bytes = length.saturating_mul(size);
    let height = match (is_across, is_staged.contains(&true)) {
        _ if axis.size.saturating_mul(row_bytes) <= STAGED_TILE_BYTES => axis.size,
        (true, true) => (STAGED_TILE_BYTES / row_bytes / 16 * 16).max(128),
        (true, false) => {
            let shares = num_threads().div_ceil(tiles.count() / axis.size);
            // Narrower shares would have threads write to the same cache lines all the time.
            (TILE_BYTES / row_bytes).max(axis.size.div_ceil(shares)).max(512 / size).next_multiple_of(32)
        }
        (false, true) if axis.strides[1] < rows.steps[1] as isize => {
            (8 * TILE_BYTES / row_bytes).clamp(1, 32).min(axis.size.div_ceil(num_threads()))
        }
        (false, true) => STAGED_TILE_BYTES / row_bytes,
        (false, false) => (4 * STAGED_TILE_BYTES / row_bytes).max(4).min(axis.size.div_ceil(num_threads())),
    };
    let height = height.clamp(1, MAX_ABREAST).min(axis.size);
    let strides = axis.strides.map(|stride| stride.wrapping_mul(height as isize));
    tiles.axes[dim] = Axis { size: axis.size.div_ceil(height), strides };

    let weight = if let RowOp::Softmax | RowOp::LogSoftmax = op { 6 } else { 3 };
    split(tiles.count(), (row_bytes + 64).saturating_mul(height * weight), Stop::OnInterrupt, &|range| {
        let room = (height * row_bytes).next_multiple_of(64);
        let scratch = Scratch::new(is_staged.iter().filter(|&&is_staged| is_staged).count(), room)?;
        // What each operand's stage holds, which spares staging weights again and again.
        let mut held = [(0, 0); 4];
        for addresses in tiles.steps(range) {
            let count = height.min(axis.size - addresses[4]);
            let lying = |operand: usize| Plane {
                address: addresses[operand],
                dtype,
                down: axis.strides[operand],
                across: rows.steps[operand] as isize,
            };
            let mut tile = Tile { op, planes: [lying(0); 4], rows: count, length };
            let mut stage = scratch.address();
            // SAFETY: the kernel's contract. Tiles are distinct, and each stage has room for one.
            unsafe {
                for operand in 0..operands {
                    tile.planes[operand] = lying(operand);
                    if is_staged[operand] {
                        let plane = &mut tile.planes[operand];
                        *plane = match is_across {
                            true => Plane::packed(stage, compute, count).transposed(),
                            false => Plane::packed(stage, compute, length),
                        };
                        stage += room;
                        let is_repeated = operand > 0 && !is_across && axis.strides[operand] == 0;
                        let wanted = (addresses[operand], if is_repeated { 1 } else { count });
                        if operand > 0 && std::mem::replace(&mut held[operand], wanted) != wanted {
                            transfer(*plane, lying(operand), wanted.1, length);
                        }
                        if is_repeated {
                            plane.down = 0;
                        }
                    }
                }
                work(&tile);
                if is_staged[0] {
                    transfer(lying(0), tile.planes[0], count, length);
                }
            }
        }
        Ok(())
    })
}
