//! Elementwise work: functions, copies, fills and ramps.

mod copy;
mod functions;
mod lanes;
mod lean;

pub use copy::ramp;
use functions::{Function, effort};
pub(super) use lanes::Lane;
use lanes::{ARGUMENTS, Block, GROUP, Strip};

use super::bulk::Stream;
use super::plane::{Plane, transfer_via};
use super::pool::{Stop, split};
use super::scratch::Buffer;
use super::tiles::{Tile, Tiles, for_locality};
use super::walk::Nest;
use crate::backend::kernel::{Argument, Loop, Map, MapOp, Operand};
use crate::base::{DType, Result};

const OPERANDS: usize = ARGUMENTS + 1;
/// Bytes of one operand in one tile.
const TILE_BYTES: usize = 16 << 10;
/// Up to this many elements, cutting a map up would take longer than computing it.
const TINY: usize = 1024;
/// Fewer elements than this fill no group, and go one at a time.
const FEW: usize = GROUP / 4;

/// # Safety
///
/// The map meets Note [Kernel contract].
#[inline(always)]
pub unsafe fn run(map: &Map) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { if map.op == MapOp::Copy { copy::run(map) } else { run_function(map) } }
}

#[inline(never)]
unsafe fn run_function(map: &Map) -> Result<()> {
    let mut work = Work { map, function: Function::of(map), values: [0; ARGUMENTS] };
    for (position, argument) in map.arguments.iter().take(ARGUMENTS).enumerate() {
        if let Argument::Value(value) = argument {
            work.values[position] = value.to_bits(work.function.reads[position]);
        }
    }
    // SAFETY: the caller's promise.
    unsafe { if work.try_as_it_lies() { Ok(()) } else { work.in_tiles() } }
}

fn stop_for(map: &Map) -> Stop {
    if map.abandonable { Stop::OnInterrupt } else { Stop::Never }
}

/// A stream for the output, if it is large and is not read as well.
fn stream_for(map: &Map) -> Option<Stream> {
    let (out, inputs) = (&map.nest.operands[0], &map.nest.operands[1..]);
    let is_only_written = inputs.iter().all(|input| input.address != out.address);
    is_only_written.then(|| Stream::for_output(map.nest.count() * out.dtype.size()))?
}

/// Cuts up a map whose widest element has `size` bytes. `needs_stages` says if its tiles have to fit a stage.
fn tiles_for(map: &Map, size: usize, needs_stages: bool) -> Tiles<OPERANDS> {
    let nest = map.nest;
    let has_plain_rows = |operand: &Operand| [0, operand.dtype.size() as i64].contains(&operand.strides[0]);
    let bytes = if !nest.operands.iter().all(has_plain_rows) {
        TILE_BYTES
    } else if stream_for(map).is_some() {
        // In short turns, reading and streaming overlap.
        TILE_BYTES / 4
    } else if needs_stages {
        TILE_BYTES
    } else {
        (nest.count() * size / 16).next_multiple_of(TILE_BYTES).clamp(TILE_BYTES, 16 * TILE_BYTES)
    };
    for_locality(Nest::of(nest), bytes / size)
}

struct Work<'a> {
    map: &'a Map<'a>,
    function: Function,
    /// The arguments that are numbers, as the function reads them.
    values: [u64; ARGUMENTS],
}

/// Room for the operands of a tile that the loop cannot use as they are.
struct Stages {
    out: Buffer<TILE_BYTES>,
    arguments: [Buffer<TILE_BYTES>; ARGUMENTS],
    /// The rectangle that each argument's buffer holds. A broadcast one comes up again and again.
    held: [Option<(Plane, usize, usize)>; ARGUMENTS],
}

impl Stages {
    #[inline(always)]
    fn new() -> Stages {
        Stages { out: Buffer::new(), arguments: [const { Buffer::new() }; _], held: [None; _] }
    }
}

impl Work<'_> {
    #[inline(always)]
    fn value(&self, position: usize) -> Strip {
        Strip { address: &raw const self.values[position] as usize, down: 0, across: 0 }
    }

    /// The dtype that an operand passes through between its own and the one that the loop has for it.
    #[inline(always)]
    fn via(&self, in_loop: DType) -> DType {
        if in_loop == DType::Bool { DType::Bool } else { self.map.compute }
    }

    /// Whether the loop can take an operand of this dtype as it is.
    #[inline(always)]
    fn fits(&self, dtype: DType, in_loop: DType) -> bool {
        dtype == in_loop && dtype == self.via(in_loop)
    }

    /// Does the most common tiny maps with the least ado: a short row, or a few elements.
    #[inline(always)]
    unsafe fn try_as_it_lies(&self) -> bool {
        let Loop { sizes, operands } = self.map.nest;
        let (rows, columns) = match **sizes {
            [columns] if columns as usize <= TINY => (1, columns as usize),
            [columns, rows] if ((rows * columns) as usize) < FEW => (rows as usize, columns as usize),
            _ => return false,
        };
        let goes_singly = rows * columns < FEW;
        let strip = |operand: usize, in_loop: DType| {
            let Operand { address, dtype, ref strides } = operands[operand];
            let &[across, down, ..] = strides.padded()?;
            (self.fits(dtype, in_loop) && (goes_singly || across == 0 || across == in_loop.size() as i64))
                .then_some(Strip { address, down: down as isize, across: across as isize })
        };
        let Some(out) = strip(0, self.function.writes) else { return false };
        let mut block = Block { out, rows, columns, goes_singly, ..Block::default() };
        for (position, &argument) in self.map.arguments.iter().take(ARGUMENTS).enumerate() {
            block.arguments[position] = match argument {
                Argument::Value(_) => self.value(position),
                Argument::Operand(operand) => match strip(operand, self.function.reads[position]) {
                    Some(strip) => strip,
                    None => return false,
                },
            };
        }
        // SAFETY: the strips are the map's operands, in the function's dtypes.
        unsafe { (self.function.run)(&block) };
        true
    }

    /// Whether rows are so short that they are joined into one. Only operands without gaps can be part of that as
    /// they are.
    fn joins_rows(&self) -> bool {
        let nest = self.map.nest;
        let shortest = if self.function.is_lean { lean::lanes(self.function.writes.size()) } else { GROUP };
        nest.sizes.len() > 1 && (nest.sizes[0] as usize) < shortest
    }

    #[inline(never)]
    unsafe fn in_one_tile(&self, tile: &Tile<OPERANDS>) {
        // SAFETY: the caller's promise, and a tiny tile fits the stages.
        unsafe { self.compute(tile, &mut Stages::new(), None, self.joins_rows()) }
    }

    #[inline(never)]
    unsafe fn in_tiles(&self) -> Result<()> {
        let nest = self.map.nest;
        if let Some(tile) = Tile::of(nest).filter(|tile| tile.count() <= TINY) {
            // SAFETY: the caller's promise.
            unsafe { self.in_one_tile(&tile) };
            return Ok(());
        }
        let joins_rows = self.joins_rows();
        let size = self.function.reads[1].size().max(self.function.reads[0].size());
        let fits = |operand: usize, in_loop| self.fits(nest.operands[operand].dtype, in_loop);
        let converts = |(argument, in_loop): (&Argument, DType)| matches!(*argument, Argument::Operand(operand) if !fits(operand, in_loop));
        let needs_stages = joins_rows
            || !fits(0, self.function.writes)
            || self.map.arguments.iter().zip(self.function.reads).any(converts);
        let tiles = tiles_for(self.map, size, needs_stages);
        let touched: usize = nest.operands.iter().map(|operand| operand.dtype.size()).sum();
        let cost = touched + size * effort(self.map.op, self.map.compute);
        split(tiles.count(), tiles.area() * cost, stop_for(self.map), &|range| {
            let (mut stages, stream) = (Stages::new(), stream_for(self.map));
            for tile in tiles.range(range) {
                // SAFETY: the caller's promise; tiles are distinct, and each fits the stages.
                unsafe { self.compute(&tile, &mut stages, stream.as_ref(), joins_rows) };
            }
            Ok(())
        })
    }

    unsafe fn compute(
        &self,
        tile: &Tile<OPERANDS>,
        stages: &mut Stages,
        stream: Option<&Stream>,
        joins_rows: bool,
    ) {
        let (rows, columns) = (tile.down.size, tile.across.size);
        // Staging does not pay for a few elements, nor for little arithmetic whose results go singly anyway.
        let has_gaps = tile.across.strides[0] != self.map.nest.operands[0].dtype.size() as isize;
        let is_light =
            effort(self.map.op, self.map.compute) == 0 && self.map.compute.widened() == self.map.compute;
        let goes_singly = rows * columns < FEW || (has_gaps && is_light && columns >= 8);
        let plane = |operand: usize| tile.plane(operand, self.map.nest.operands[operand].dtype);
        let is_joined = joins_rows && !goes_singly && rows > 1 && rows * columns >= GROUP;
        let is_ready = |plane: Plane| {
            goes_singly
                || ((plane.has_dense_rows() || plane.across == 0)
                    && (!is_joined || plane.is_one_run(columns)))
        };
        let strip = |plane: Plane| Strip { address: plane.address, down: plane.down, across: plane.across };

        let mut block = Block { rows, columns, goes_singly, ..Block::default() };
        if is_joined {
            (block.rows, block.columns) = (1, rows * columns);
        }
        for (position, &argument) in self.map.arguments.iter().enumerate() {
            let Argument::Operand(operand) = argument else {
                block.arguments[position] = self.value(position);
                continue;
            };
            let (source, dtype) = (plane(operand), self.function.reads[position]);
            if is_ready(source) && self.fits(source.dtype, dtype) {
                block.arguments[position] = strip(source);
                continue;
            }
            // What repeats is converted only once.
            let is_constant_along_rows = source.across == 0 && is_ready(source);
            let width = if is_constant_along_rows { 1 } else { columns };
            let height = if source.down == 0 && (!is_joined || is_constant_along_rows) { 1 } else { rows };
            assert!(height * width * dtype.size() <= TILE_BYTES);
            let stage = Plane::packed(stages.arguments[position].address(), dtype, width);
            if stages.held[position].replace((source, height, width)) != Some((source, height, width)) {
                // SAFETY: the caller's promise.
                unsafe { transfer_via(stage, self.via(dtype), source, height, width) };
            }
            let down = if height == 1 { 0 } else { stage.down };
            let across = if is_constant_along_rows { 0 } else { stage.across };
            block.arguments[position] = Strip { address: stage.address, down, across };
        }

        let (out, dtype) = (plane(0), self.function.writes);
        let (stage, fits) =
            (Plane::packed(stages.out.address(), dtype, columns), self.fits(out.dtype, dtype));
        let stream = stream.and_then(|stream| stream.if_suited_to(out, rows, columns));
        let is_direct = fits && is_ready(out) && stream.is_none();
        assert!(is_direct || rows * columns * dtype.size() <= TILE_BYTES);
        block.out = strip(if is_direct { out } else { stage });
        // SAFETY: the caller's promise, and the strips are in the function's dtypes.
        unsafe {
            (self.function.run)(&block);
            match stream {
                _ if is_direct => {}
                Some(stream) if fits => stream.write_rows(out, stage, rows, columns),
                _ => transfer_via(out, self.via(dtype), stage, rows, columns),
            }
        }
    }
}
