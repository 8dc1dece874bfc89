//! Elementwise work: `map.cu`, `tile.cu` and `ramp.cu`.

use super::super::device::Gpu;
use super::launch::{Launch, RANKS, Slot};
use super::nest::{Dim, Nest};
use super::variant::{Op, THREADS, Template};
use crate::backend::kernel::{Argument, Map, MapOp, Ramp};
use crate::base::{DType, Kind, Result};

/// Elements in a tile, and on the side of a square one.
const TILE: usize = 4096;
const TILE_SIDE: usize = 64;

pub(super) unsafe fn map(gpu: &Gpu, map: &Map) -> Result<()> {
    let operands = &map.nest.operands;
    let places = || std::iter::once(&Argument::Operand(0)).chain(map.arguments);
    let stride = |argument: &Argument, d| match *argument {
        Argument::Operand(k) => operands[k].strides[d],
        Argument::Value(_) => 0,
    };
    let dim = |(d, &size)| Dim::new(size as usize, places().map(|argument| stride(argument, d)));
    let nest: Nest = map.nest.sizes.iter().enumerate().map(dim).collect();

    let value_dtype = if map.op == MapOp::Copy { map.compute } else { map.compute.widened() };
    let mut slots = places().map(|argument| match *argument {
        Argument::Operand(k) => Slot::of(&operands[k]),
        Argument::Value(value) if map.op == MapOp::Copy || value_dtype.is_float() => {
            Slot::Value(value.to_bits(value_dtype))
        }
        Argument::Value(value) => Slot::Value(value.cast(value_dtype).to_bits(DType::I64)),
    });
    let op = match (map.op, map.compute) {
        (MapOp::Copy, dtype) => {
            let source = slots.nth(1).unwrap_or(Slot::Value(0));
            // SAFETY: the caller's promise.
            return unsafe { copy(gpu, operands[0].address, dtype, source, nest) };
        }
        (MapOp::BitNot, DType::Bool) => Op::Named("Not"),
        (op, _) => Op::Map(op),
    };
    // SAFETY: the caller's promise.
    unsafe { elementwise(gpu, Launch::new(Template::Map, op, map.compute, slots, nest.elements()), nest) }
}

/// Copies, casts or fills, on operands `[out, source]`.
pub(super) unsafe fn copy(gpu: &Gpu, out: usize, dtype: DType, source: Slot, nest: Nest) -> Result<()> {
    let (size, elements) = (dtype.size(), nest.elements());
    let unbroken =
        |k: usize| elements == 1 || (nest.dims.len() == 1 && nest.inner().strides[k] == size as i64);
    // SAFETY: the caller's promise. The driver does what it can, so that those copies need no NVRTC.
    unsafe {
        let slots = match source {
            Slot::Memory(_, other) if other != dtype => [Slot::Memory(out, dtype), source],
            Slot::Memory(from, _) if unbroken(0) && unbroken(1) => {
                return if from == out { Ok(()) } else { gpu.copy_within(out, from, elements * size) };
            }
            Slot::Memory(from, _) => [Slot::opaque(out, dtype), Slot::opaque(from, dtype)],
            Slot::Value(bits)
                if unbroken(0) && bits.to_le_bytes()[..size].iter().all(|&byte| byte == bits as u8) =>
            {
                return gpu.fill(out, bits as u8, elements * size);
            }
            Slot::Value(_) => [Slot::opaque(out, dtype), source],
        };
        elementwise(gpu, Launch::new(Template::Map, Op::Map(MapOp::Copy), DType::I64, slots, elements), nest)
    }
}

unsafe fn elementwise(gpu: &Gpu, mut launch: Launch, mut nest: Nest) -> Result<()> {
    let Some((staged, y)) = transposed_operand(&launch, &nest) else {
        launch.widen(&mut nest, Some(0), 2);
        // SAFETY: the caller's promise.
        return unsafe { launch.over(gpu, &[], &[&nest]) };
    };
    let (along_x, along_y) = (nest.dims[0], nest.dims[y]);
    let width = match (along_x.size.next_power_of_two(), along_y.size.next_power_of_two()) {
        (wide, short) if short < TILE_SIDE && wide > TILE_SIDE => TILE / short,
        (narrow, _) => narrow.min(TILE_SIDE),
    };
    let planes: Nest = (1..nest.dims.len()).filter(|&d| d != y).map(|d| nest.dims[d]).collect();
    let blocks = along_x.size.div_ceil(width) * along_y.size.div_ceil(TILE / width) * planes.steps();
    let staged_size = launch.slots[staged].dtype().map_or(0, DType::size) as u8;
    launch.template = Template::Tile { width: width as u16, staged: staged as u8, staged_size };
    launch.items = TILE / THREADS;
    // SAFETY: the caller's promise.
    unsafe { launch.on_grid(gpu, [blocks, 1], &[], &[&Nest::from_iter([along_x, along_y]), &planes]) }
}

/// An input that runs along another dimension than the output does, and that dimension, if tiles would pay.
fn transposed_operand(launch: &Launch, nest: &Nest) -> Option<(usize, usize)> {
    // With fewer columns than this, a warp reads whole sectors of each anyway.
    const LEAST_WIDTH: usize = 8;
    if !launch.specialised || nest.inner().size < LEAST_WIDTH || nest.dims.len() > RANKS[0] + 2 {
        return None;
    }
    (1..launch.slots.len()).find_map(|k| {
        let distance = |d: usize| nest.dims[d].strides[k].abs();
        let y = (1..nest.dims.len()).filter(|&d| distance(d) != 0).min_by_key(|&d| distance(d))?;
        (distance(y) < distance(0) && nest.inner().size * nest.dims[y].size >= TILE / 4).then_some((k, y))
    })
}

pub(super) unsafe fn ramp(gpu: &Gpu, ramp: &Ramp) -> Result<()> {
    let compute =
        if ramp.start.kind().max(ramp.step.kind()) == Kind::Float { DType::F64 } else { DType::I64 };
    let mut nest = Nest::from_iter([Dim::new(ramp.count, [ramp.dtype.size() as i64])]);
    let slots = [Slot::Memory(ramp.address, ramp.dtype)];
    let mut launch = Launch::new(Template::Ramp, Op::Named("Ramp"), compute, slots, ramp.count);
    launch.widen(&mut nest, Some(0), 2);
    // SAFETY: the caller's promise.
    unsafe { launch.over(gpu, &[ramp.start.to_bits(compute), ramp.step.to_bits(compute)], &[&nest]) }
}
