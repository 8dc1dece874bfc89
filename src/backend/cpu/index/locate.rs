//! From indices to checked byte offsets.

use super::{AREA, for_tiles};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::pool::Stop;
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::tiles::Tile;
use crate::backend::cpu::walk::Nest;
use crate::backend::kernel::{Indexed, Locate, Loop, Outcome};
use crate::base::{DType, Result};

/// Room for a tile's `int64`s.
type Stage = Buffer<{ 8 * AREA }>;

impl Indexed {
    /// The position that an index names, and whether it is out of range.
    #[inline(always)]
    fn position(self, index: i64) -> (i64, bool) {
        let position = if index < 0 && self.wrap { index + self.size } else { index };
        (position, position as u64 >= self.size as u64)
    }

    /// Works on two distinct runs of `len` `int64`s, and says whether every index was in range.
    unsafe fn resolve(self, offsets: usize, indices: usize, len: usize, accumulate: bool) -> bool {
        vectorized(
            #[inline(always)]
            move || {
                let (indexed, mut failed) = (self, false);
                for at in 0..len {
                    // SAFETY: the caller's promise.
                    unsafe {
                        let (position, is_bad) = indexed.position(load(indices, at));
                        let before: i64 = if accumulate { load(offsets, at) } else { 0 };
                        store(offsets, at, before.wrapping_add(position.wrapping_mul(indexed.stride)));
                        failed |= is_bad;
                    }
                }
                !failed
            },
        )
    }
}

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn locate(locate: &Locate) -> Result<Outcome> {
    let &Locate { nest, size, stride, wrap, accumulate, .. } = locate;
    let (indexed, dtype) = (Indexed { size, stride, wrap }, nest.operands[1].dtype);
    let is_in_range = for_tiles::<2>(nest, AREA, 16, Stop::OnInterrupt, |mut tiles| {
        let (mut widened, mut packed) = (Stage::new(), Stage::new());
        // SAFETY: the caller's promise, and a tile fits each stage.
        (&mut tiles).all(|tile| unsafe {
            let (rows, columns, out) = (tile.down.size, tile.across.size, tile.plane(0, DType::I64));
            let indices = tile.plane(1, dtype).as_packed(DType::I64, rows, columns, widened.address());
            let offsets = match accumulate || out.is_packed(rows, columns) {
                true => out.as_packed(DType::I64, rows, columns, packed.address()),
                false => packed.address(),
            };
            let is_in_range = indexed.resolve(offsets, indices, tile.count(), accumulate);
            if offsets != out.address {
                transfer(out, Plane::packed(offsets, DType::I64, columns), rows, columns);
            }
            is_in_range
        })
    })?;
    if is_in_range {
        return Ok(Outcome::Done);
    }
    let nest = Nest::<2>::of(nest);
    // SAFETY: the caller's promise.
    let read = |[_, at]: [usize; 2]| unsafe {
        if dtype == DType::I32 { load::<i32>(at, 0).into() } else { load(at, 0) }
    };
    let first = nest.steps(0..nest.count()).map(read).find(|&index| indexed.position(index).1);
    Ok(first.map_or(Outcome::Done, Outcome::BadIndex))
}

/// The indices of a tile of a gather or scatter, without the rows and columns that only repeat.
#[inline(always)]
fn distinct_indices(nest: &Loop, tile: &Tile<3>) -> (Plane, usize, usize) {
    let indices = tile.plane(2, nest.operands[2].dtype);
    let rows = if indices.down == 0 { 1 } else { tile.down.size };
    (indices, rows, if indices.across == 0 { 1 } else { tile.across.size })
}

/// Whether all the tiles' indices are in `0..size`.
///
/// # Safety
///
/// As for [`with_offsets`].
pub unsafe fn are_positions(nest: &Loop, size: i64, mut tiles: &mut dyn Iterator<Item = Tile<3>>) -> bool {
    let mut widened = Stage::new();
    // SAFETY: the caller's promise.
    (&mut tiles).all(|tile| unsafe {
        let (indices, rows, columns) = distinct_indices(nest, &tile);
        let packed = indices.as_packed(DType::I64, rows, columns, widened.address());
        vectorized(
            #[inline(always)]
            move || {
                // The sign is set by an index that is negative, or that is not below the size.
                let mut signs = 0;
                for at in 0..rows * columns {
                    let index: i64 = load(packed, at);
                    signs |= index | !index.wrapping_sub(size);
                }
                signs >= 0
            },
        )
    })
}

/// Calls `work` on each tile of a gather or scatter, with offsets for its third operand. If those are indices
/// they are resolved first, and a bad one ends the work with false.
///
/// # Safety
///
/// The tiles are the loop's, and none has more than [`AREA`] different offsets.
#[inline(always)]
pub unsafe fn with_offsets(
    nest: &Loop,
    indexed: Option<Indexed>,
    tiles: &mut dyn Iterator<Item = Tile<3>>,
    work: impl Fn(&Tile<3>),
) -> bool {
    let (mut widened, mut offsets) = (Stage::new(), Stage::new());
    let mut held = None;
    for mut tile in tiles {
        if let Some(indexed) = indexed {
            let (indices, rows, columns) = distinct_indices(nest, &tile);
            // SAFETY: the caller's promise.
            let is_in_range = held.replace((indices, rows, columns)) == Some((indices, rows, columns))
                || unsafe {
                    let packed = indices.as_packed(DType::I64, rows, columns, widened.address());
                    indexed.resolve(offsets.address(), packed, rows * columns, false)
                };
            if !is_in_range {
                return false;
            }
            tile.starts[2] = offsets.address();
            tile.down.strides[2] = if rows == 1 { 0 } else { 8 * columns as isize };
            tile.across.strides[2] = if columns == 1 { 0 } else { 8 };
        }
        work(&tile);
    }
    true
}
