//! Reads through offsets.

use super::locate::with_offsets;
use super::{LOOKAHEAD, area_of, element_cost, for_columns, for_tiles, moves_rows};
use crate::backend::cpu::bulk::Stream;
use crate::backend::cpu::isa::{prefetch, vectorized};
use crate::backend::cpu::moves::copy_runs;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::pool::Stop;
use crate::backend::cpu::tiles::Tile;
use crate::backend::kernel::{Indexed, Loop, Outcome};
use crate::base::Result;

/// # Safety
///
/// The kernel meets Note [Kernel contract].
pub unsafe fn gather(nest: &Loop, indexed: Option<Indexed>) -> Result<Outcome> {
    let (size, by_rows) = (nest.operands[0].dtype.size(), moves_rows(nest));
    let is_done = for_tiles(nest, area_of(nest), element_cost(nest), Stop::OnInterrupt, |tiles| {
        let has_long_rows = by_rows && nest.sizes[0] as usize * size >= 256;
        let stream = has_long_rows.then(|| Stream::for_output(nest.count() * size)).flatten();
        // SAFETY: the caller's promise, and tiles are distinct.
        unsafe {
            with_offsets(nest, indexed, tiles, |tile| match size {
                _ if by_rows => vectorized(
                    #[inline(always)]
                    || rows(tile, size, stream.as_ref()),
                ),
                1 => elements::<u8>(tile),
                2 => elements::<u16>(tile),
                4 => elements::<u32>(tile),
                _ => elements::<u64>(tile),
            })
        }
    })?;
    Ok(if is_done { Outcome::Done } else { Outcome::Refused })
}

#[inline(always)]
unsafe fn rows(&tile: &Tile<3>, size: usize, stream: Option<&Stream>) {
    let len = tile.across.size * size;
    // SAFETY: the caller's promise.
    unsafe {
        let places = |row: usize| {
            let [out, table, offsets] = tile.down.advance(tile.starts, row);
            (out, table.wrapping_add(load(offsets, 0)))
        };
        let fetching = |row: usize| {
            prefetch(places((row + LOOKAHEAD).min(tile.down.size - 1)).1);
            places(row)
        };
        match stream {
            Some(stream) => {
                (0..tile.down.size).map(fetching).for_each(|(to, from)| stream.write(to, from, len))
            }
            // The processor runs far enough ahead of short rows by itself.
            None if len < 64 => copy_runs(tile.down.size, len, places),
            None => copy_runs(tile.down.size, len, fetching),
        }
    }
}

unsafe fn elements<T: Copy>(tile: &Tile<3>) {
    let Tile { starts, down, across } = *tile;
    let is_plain = across.strides == [size_of::<T>() as isize, 0, 8];
    for row in 0..down.size {
        let start @ [out, table, offsets] = down.advance(starts, row);
        // SAFETY: the caller's promise.
        unsafe {
            if is_plain {
                for_columns::<T>(across.size, table, down.strides[1], move |column| {
                    store::<T>(out, column, load(table.wrapping_add(load(offsets, column)), 0))
                });
            } else {
                for column in 0..across.size {
                    let [out, table, offsets] = across.advance(start, column);
                    store::<T>(out, 0, load(table.wrapping_add(load(offsets, 0)), 0));
                }
            }
        }
    }
}
