//! The maps that compute nothing: copies, casts, fills and ramps.

use super::{GROUP, OPERANDS, TILE_BYTES, TINY, stop_for, stream_for, tiles_for};
use crate::backend::cpu::bulk::Stream;
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::store;
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::pool::{Stop, split};
use crate::backend::cpu::scratch::Buffer;
use crate::backend::cpu::tiles::Tile;
use crate::backend::cpu::walk::pieces;
use crate::backend::kernel::{Argument, Map, Operand, Ramp};
use crate::base::{DType, Result, Scalar};

/// # Safety
///
/// The map is a copy, and meets Note [Kernel contract].
#[inline(never)]
pub unsafe fn run(map: &Map) -> Result<()> {
    let bits;
    // A number is a source whose strides are all 0.
    let (source, address) = match map.arguments[0] {
        Argument::Operand(operand) => (map.nest.operands[operand].dtype, Source::Operand(operand)),
        Argument::Value(value) => {
            bits = value.to_bits(map.compute);
            (map.compute, Source::Value(&raw const bits as usize))
        }
    };
    let (rows, columns) = match *map.nest.sizes {
        [columns] => (1, columns as usize),
        [columns, rows] => (rows as usize, columns as usize),
        _ => (1, usize::MAX),
    };
    // SAFETY: the caller's promise.
    unsafe {
        if rows * columns > TINY {
            return in_tiles(map, source, address);
        }
        let plane = |operand: usize| {
            let Operand { address, dtype, ref strides } = map.nest.operands[operand];
            let &[across, down, ..] = strides.padded().expect("it has two dimensions at most");
            Plane { address, dtype, down: down as isize, across: across as isize }
        };
        transfer(plane(0), address.plane(source, plane), rows, columns);
    }
    Ok(())
}

#[inline(never)]
unsafe fn in_tiles(map: &Map, source: DType, address: Source) -> Result<()> {
    let target = map.compute;
    let planes = move |tile: &Tile<OPERANDS>| {
        (tile.plane(0, target), address.plane(source, |operand| tile.plane(operand, source)))
    };
    let tiles = tiles_for(map, target.size().max(source.size()), map.nest.sizes[0] < GROUP as i64);
    split(tiles.count(), tiles.area() * (target.size() + source.size()), stop_for(map), &|range| {
        let (mut stage, stream) = (Buffer::<TILE_BYTES>::new(), stream_for(map));
        for tile in tiles.range(range) {
            let ((to, from), rows, columns) = (planes(&tile), tile.down.size, tile.across.size);
            // SAFETY: the caller's promise; tiles are distinct, and each fits the stage.
            unsafe {
                match stream.as_ref().and_then(|stream| stream.if_suited_to(to, rows, columns)) {
                    Some(stream) => stream.transfer(to, from, rows, columns, stage.address()),
                    None => transfer(to, from, rows, columns),
                }
            }
        }
        Ok(())
    })
}

#[derive(Clone, Copy)]
enum Source {
    Operand(usize),
    Value(usize),
}

impl Source {
    #[inline(always)]
    fn plane(self, dtype: DType, of_operand: impl FnOnce(usize) -> Plane) -> Plane {
        match self {
            Source::Operand(operand) => of_operand(operand),
            Source::Value(address) => Plane { address, dtype, down: 0, across: 0 },
        }
    }
}

/// # Safety
///
/// The ramp meets Note [Kernel contract].
pub unsafe fn ramp(ramp: &Ramp) -> Result<()> {
    const PIECE: usize = 512;
    let size = ramp.dtype.size();
    let is_float = matches!(ramp.start, Scalar::Float(_)) || matches!(ramp.step, Scalar::Float(_));
    let dtype = if is_float { DType::F64 } else { DType::I64 };
    split(ramp.count.div_ceil(PIECE), PIECE * (8 + size), Stop::OnInterrupt, &|range| {
        let (mut wide, mut stage) = (Buffer::<{ 8 * PIECE }>::new(), Buffer::<{ 8 * PIECE }>::new());
        let stream = Stream::for_output(ramp.count * size);
        let first = range.start * PIECE;
        for (skipped, len) in pieces(ramp.count.min(range.end * PIECE) - first, PIECE) {
            let to = Plane::packed(ramp.address + (first + skipped) * size, ramp.dtype, len);
            let from = if dtype == ramp.dtype && stream.is_none() {
                to
            } else {
                Plane::packed(wide.address(), dtype, len)
            };
            // SAFETY: the piece lies within the output, and fits both buffers.
            unsafe {
                count_into(from.address, ramp, is_float, first + skipped, len);
                match &stream {
                    Some(stream) => stream.transfer(to, from, 1, len, stage.address()),
                    None => transfer(to, from, 1, len),
                }
            }
        }
        Ok(())
    })
}

/// Writes `len` of a ramp's values from the one at `first` on, as `f64` or `i64`.
unsafe fn count_into(address: usize, ramp: &Ramp, is_float: bool, first: usize, len: usize) {
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            if is_float {
                let (start, step) = (ramp.start.to_f64(), ramp.step.to_f64());
                for index in 0..len as i32 {
                    store(address, index as usize, start + (first as f64 + index as f64) * step);
                }
            } else {
                let step = ramp.step.to_i64();
                let mut value = ramp.start.to_i64().wrapping_add(step.wrapping_mul(first as i64));
                for index in 0..len {
                    store(address, index, value);
                    value = value.wrapping_add(step);
                }
            }
        },
    )
}
