//! Work through offsets: `locate.cu`, `gather.cu` and `scatter.cu`.

use super::super::device::Gpu;
use super::launch::{Launch, Slot};
use super::nest::{Dim, Nest, dims_of};
use super::sort::Sort;
use super::variant::{Op, Template};
use crate::backend::kernel::{Locate, Loop, Outcome, Scatter};
use crate::base::{DType, Result, Scalar};

/// Up to this many steps that can meet, one thread takes them in order; more are sorted first.
const LONGEST_WALK: usize = 32;

/// Bytes in a `Record` of `scatter.cu`.
const RECORD: i64 = 16;

/// Waits for the device unless the indices are trusted, since nothing may be written through a bad index.
pub(super) unsafe fn locate(gpu: &Gpu, locate: &Locate) -> Result<Outcome> {
    let (operands, mut nest) = (&locate.nest.operands, Nest::of(locate.nest));
    let slots = operands.iter().map(Slot::of);
    let mut launch = Launch::new(Template::Locate, Op::Named("Locate"), DType::I64, slots, nest.elements());
    launch.widen(&mut nest, None, 1);
    let fields = |first_bad: usize| {
        [
            locate.size as u64,
            locate.stride as u64,
            locate.wrap.into(),
            locate.accumulate.into(),
            first_bad as u64,
        ]
    };
    if locate.trusted {
        // SAFETY: the caller's promise.
        return unsafe { launch.over(gpu, &fields(0), &[&nest]) }.map(|()| Outcome::Done);
    }
    let first_bad = gpu.scratch(8)?;
    // SAFETY: the caller's promise, and a step that the kernel reports is one of the loop's.
    unsafe {
        gpu.fill(first_bad.address, 0xff, 8)?;
        launch.over(gpu, &fields(first_bad.address), &[&nest])?;
        let step = gpu.read_word(first_bad.address, 8)?;
        if step == u64::MAX {
            return Ok(Outcome::Done);
        }
        let (address, dtype) =
            (nest.addresses([0, operands[1].address], step as usize)[1], operands[1].dtype);
        Ok(Outcome::BadIndex(Scalar::from_bits(gpu.read_word(address, dtype.size())?, dtype).to_i64()))
    }
}

/// Operands `[to, from, offsets]`, of which the first two are only moved unless `computed`.
fn slots(nest: &Loop, computed: bool) -> [Slot; 3] {
    let [to, from, offsets] = [0, 1, 2].map(|k| &nest.operands[k]);
    let slot = if computed { Slot::Memory } else { Slot::opaque };
    [slot(to.address, to.dtype), slot(from.address, from.dtype), Slot::of(offsets)]
}

/// Moves elements between a table and operand `plain`, all at once.
unsafe fn transfer(gpu: &Gpu, op: &'static str, planned: &Loop, plain: usize) -> Result<()> {
    let ([to, from, _], mut nest) = (slots(planned, false), Nest::of(planned));
    // The offsets are not loaded by packs, so they have no say in a pack's length.
    let offsets = Slot::Memory(planned.operands[2].address, DType::U8);
    let mut launch =
        Launch::new(Template::Gather, Op::Named(op), DType::I64, [to, from, offsets], nest.elements());
    let whole_runs = nest.inner().strides[2] == 0;
    launch.widen(&mut nest, whole_runs.then_some(plain), 2);
    // SAFETY: the caller's promise.
    unsafe { launch.over(gpu, &[], &[&nest]) }
}

pub(super) unsafe fn gather(gpu: &Gpu, nest: &Loop) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { transfer(gpu, "Gather", nest, 0) }
}

pub(super) unsafe fn scatter(gpu: &Gpu, scatter: &Scatter) -> Result<()> {
    let (dims, dtype) = (dims_of(scatter.nest), scatter.nest.operands[0].dtype);
    let can_meet = |dim: &Dim| dim.strides[0] == 0 && !scatter.unique;
    let (apart, line): (Nest, Nest) =
        (dims.clone().filter(|dim| !can_meet(dim)).collect(), dims.filter(can_meet).collect());
    let compute = if scatter.accumulate { dtype } else { DType::I64 };
    let launch = |template, op| {
        Launch::new(
            template,
            Op::Named(op),
            compute,
            slots(scatter.nest, scatter.accumulate),
            scatter.nest.count(),
        )
    };
    // SAFETY: the caller's promise. Integer sums do not depend on their order.
    unsafe {
        if !scatter.accumulate && line.steps() == 1 {
            transfer(gpu, "Scatter", scatter.nest, 1)
        } else if scatter.accumulate && matches!(dtype, DType::I32 | DType::I64) {
            launch(Template::Gather, "AddAtomically").over(gpu, &[], &[&Nest::of(scatter.nest)])
        } else if line.steps() <= LONGEST_WALK {
            launch(Template::Scatter, "Walk").over(gpu, &[scatter.accumulate.into()], &[&apart, &line])
        } else {
            scatter_sorted(gpu, scatter, launch(Template::Scatter, "Sorted"), &apart, &line)
        }
    }
}

/// Sorts each line's offsets, so that steps that meet become neighbours, still in their order.
unsafe fn scatter_sorted(
    gpu: &Gpu,
    scatter: &Scatter,
    mut launch: Launch,
    apart: &Nest,
    line: &Nest,
) -> Result<()> {
    // Lines that differ only along these dimensions have the same offsets, and share one sort.
    let (shared, distinct): (Vec<Dim>, Vec<Dim>) = apart.dims.iter().partition(|dim| dim.strides[2] == 0);
    let mut bytes = RECORD;
    let mut with_records = |dims: &[Dim]| -> Vec<(Dim, i64)> {
        let record_stride = |dim: &Dim| {
            let stride = bytes;
            bytes = bytes.saturating_mul(dim.size as i64);
            (*dim, stride)
        };
        dims.iter().map(record_stride).collect()
    };
    let (row, rows) = (with_records(&line.dims), with_records(&distinct));
    let records = gpu.scratch(bytes as usize)?;

    let for_sort = |dims: &[(Dim, i64)]| -> Nest {
        dims.iter().map(|&(dim, record)| Dim::new(dim.size, [record, record, dim.strides[2]])).collect()
    };
    // The low half of a little-endian offset is enough for most tables, and sorts faster.
    let dtype = if scatter.table_bytes <= i32::MAX as usize { DType::I32 } else { DType::I64 };
    let addresses = [records.address, records.address + 8, scatter.nest.operands[2].address];
    let sort = Sort {
        addresses,
        dtype,
        rows: for_sort(&rows),
        row: for_sort(&row),
        descending: false,
        keep: line.steps(),
    };

    let rows = rows.iter().map(|&(dim, record)| Dim::new(dim.size, [dim.strides[0], dim.strides[1], record]));
    let nest: Nest =
        shared.into_iter().chain([Dim::new(line.steps(), [0, 0, RECORD, 1])]).chain(rows).collect();
    launch.slots[2] = Slot::Memory(records.address, dtype);
    launch.slots.push(Slot::Value(0));
    // SAFETY: the caller's promise, and there is a record for each step of each distinct line.
    unsafe {
        sort.run(gpu)?;
        launch.over(gpu, &[scatter.accumulate.into()], &[&nest, line])
    }
}
