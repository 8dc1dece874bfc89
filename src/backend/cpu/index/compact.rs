//! Selection by a mask.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use smallvec::SmallVec;

use super::AREA;
use crate::backend::cpu::isa::{Isa, vectorized, with_isa};
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::pool::{Stop, split};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::tiles::{Tile, Tiles};
use crate::backend::cpu::walk::{Nest, offset};
use crate::backend::kernel::Compact;
use crate::base::{DType, Result};

/// The most parts into which the mask is cut. Each is counted first, so that all know where to write.
const PARTS: usize = 1024;
/// The fewest tiles in a part.
const PART_TILES: usize = 8;

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn compact(compact: &Compact) -> Result<()> {
    let dtype = compact.nest.operands[1].dtype;
    let tiles = Tiles::in_order(Nest::<2>::of(compact.nest), AREA);
    let part_tiles = tiles.count().div_ceil(PARTS).max(PART_TILES);
    let (parts, area) = (tiles.count().div_ceil(part_tiles), part_tiles * tiles.area());
    let tiles_of = |parts: Range<usize>| {
        tiles.range(parts.start * part_tiles..tiles.count().min(parts.end * part_tiles))
    };
    // SAFETY: the caller's promise, and a tile fits the stage.
    let mask_of = |tile: &Tile<2>, stage: &mut Buffer<AREA>| unsafe {
        tile.plane(0, DType::Bool).as_packed(DType::Bool, tile.down.size, tile.across.size, stage.address())
    };
    let out = |at: usize| Plane {
        address: offset(compact.out, at, compact.step as isize),
        dtype,
        down: 0,
        across: compact.step as isize,
    };

    let counts: SmallVec<[AtomicUsize; 16]> = (1..parts).map(|_| AtomicUsize::new(0)).collect();
    split(counts.len(), area, Stop::OnInterrupt, &|range| {
        let mut stage = Buffer::new();
        for part in range {
            // SAFETY: the packed mask has a byte for each element.
            let trues = |tile: Tile<2>| unsafe { count_true(mask_of(&tile, &mut stage), tile.count()) };
            counts[part].store(tiles_of(part..part + 1).map(trues).sum(), Relaxed);
        }
        Ok(())
    })?;

    split(parts, area * (4 + 2 * dtype.size()), Stop::OnInterrupt, &|range| {
        let (mut masks, mut sources) = (Buffer::new(), Buffer::<{ 8 * AREA }>::new());
        let mut chosen = Buffer::<{ 8 * AREA }>::new();
        let mut at =
            counts[..range.start].iter().map(|count| count.load(Relaxed)).sum::<usize>().min(compact.count);
        // SAFETY: the caller's promise; a tile fits each stage, and the parts write distinct runs below `count`.
        unsafe {
            for tile in tiles_of(range.clone()) {
                let (mask, len) = (mask_of(&tile, &mut masks), tile.count());
                let source = tile.plane(1, dtype).as_packed(
                    dtype,
                    tile.down.size,
                    tile.across.size,
                    sources.address(),
                );
                let found = match dtype.size() {
                    1 => choose::<u8>(chosen.address(), source, mask, len),
                    2 => choose::<u16>(chosen.address(), source, mask, len),
                    4 => choose::<u32>(chosen.address(), source, mask, len),
                    _ => choose::<u64>(chosen.address(), source, mask, len),
                };
                let kept = found.min(compact.count - at);
                if kept > 0 {
                    transfer(out(at), Plane::packed(chosen.address(), dtype, kept), 1, kept);
                }
                at += kept;
            }
            if range.end == parts && at < compact.count {
                let zero = Plane { address: &0u64 as *const u64 as usize, dtype, down: 0, across: 0 };
                transfer(out(at), zero, 1, compact.count - at);
            }
        }
        Ok(())
    })
}

/// How many of `len` bytes, at most a tile's, are not 0.
unsafe fn count_true(mask: usize, len: usize) -> usize {
    vectorized(
        #[inline(always)]
        move || {
            let mut count = 0u16;
            for at in 0..len {
                // SAFETY: the caller's promise.
                count += u16::from(unsafe { load::<u8>(mask, at) } != 0);
            }
            count.into()
        },
    )
}

/// Copies those of `len` elements at which the mask is true, and says how many. All `len` places may be written.
unsafe fn choose<T: Copy>(to: usize, from: usize, mask: usize, len: usize) -> usize {
    with_isa(
        #[inline(always)]
        // SAFETY: the caller's promise, and no more elements are kept than were seen.
        move |isa| unsafe {
            let (seen, mut kept) = match isa {
                Isa::Portable => (0, 0),
                #[cfg(target_arch = "x86_64")]
                _ => crate::backend::cpu::x86::compress(isa, to, from, size_of::<T>(), mask, len),
            };
            for at in seen..len {
                store::<T>(to, kept, load(from, at));
                kept += usize::from(load::<u8>(mask, at) != 0);
            }
            kept
        },
    )
}
