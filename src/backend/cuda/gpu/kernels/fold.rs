//! Reductions, row operations and compaction: `fold.cu`, which explains lanes and parts.

use super::super::device::Gpu;
use super::launch::{Launch, Slot};
use super::nest::{Dim, Nest, dims_of};
use super::variant::{Op, THREADS, Template};
use crate::backend::kernel::{Compact, Loop, Reduce, ReduceOp, Rows};
use crate::base::{DType, Result};

/// The most bytes that a state has.
const STATE_SIZE: usize = 32;

/// Enough parts to fill any GPU, and few enough for every block of a scan to merge those before it.
const MOST_PARTS: usize = 4096;

/// The most steps that a thread folds one after another, which bounds the rounding error.
const LONGEST_CHAIN: usize = 1024;

#[derive(Clone, Copy)]
enum Phase {
    Whole,
    Partial,
    Finish,
}

/// Folds `line` once for each step of `lines`. The input is operand 1.
pub(super) struct Fold {
    launch: Launch,
    lines: Nest,
    line: Nest,
    /// Whether the end of the fold writes an output for each element of the line.
    rewrites: bool,
    /// The template's `Setting`.
    pub number: f64,
    pub flag: bool,
    /// The step and count of a compaction's output.
    compacted: [u64; 2],
}

/// How threads share the work.
#[derive(Clone, Copy, Debug)]
struct Geometry {
    lanes: usize,
    across: bool,
    parts: usize,
}

impl Fold {
    pub fn new(
        op: &'static str,
        compute: DType,
        slots: impl IntoIterator<Item = Slot>,
        lines: Nest,
        line: Nest,
    ) -> Fold {
        let elements = lines.elements().saturating_mul(line.elements());
        let launch = Launch::new(Template::Fold, Op::Named(op), compute, slots, elements);
        Fold { launch, lines, line, rewrites: false, number: 0.0, flag: false, compacted: [0; 2] }
    }

    /// Whether neighbouring lines lie closer in the inputs than neighbours in a line do.
    fn runs_across(&self) -> bool {
        let distance = |nest: &Nest| nest.inner().strides[1..].iter().max().copied();
        self.lines.steps() > 1 && (self.line.steps() == 1 || distance(&self.lines) < distance(&self.line))
    }

    fn geometry(&self, across: bool, multiprocessors: usize) -> Geometry {
        let (lines, steps) = (self.lines.steps(), self.line.steps());
        let resident_threads = multiprocessors * 2048;
        let to_fill = resident_threads.div_ceil(lines).min(steps);
        let lanes = if across {
            // A warp's worth of lines keeps accesses whole, unless there are not that many.
            to_fill.min(THREADS / lines.next_power_of_two().min(32))
        } else {
            // A line that is read twice stays cached only if few lines are in flight.
            to_fill.max(steps.div_ceil(8)).max(steps.min(32 / self.line.pack.min(4)))
        };
        let lanes = lanes.min(THREADS).next_power_of_two();
        let chain = steps.div_ceil(lanes);
        let to_fill = (2 * resident_threads / lines.saturating_mul(lanes).max(THREADS)).min(chain / 16);
        Geometry { lanes, across, parts: to_fill.max(chain.div_ceil(LONGEST_CHAIN)).min(MOST_PARTS) }
    }

    pub unsafe fn run(mut self, gpu: &Gpu) -> Result<()> {
        let across = self.runs_across();
        self.launch.widen(&mut self.line, (!across).then_some(1), 4);
        let geometry = self.geometry(across, gpu.properties.multiprocessors);
        let part_steps = self.line.steps().div_ceil(geometry.parts).next_multiple_of(geometry.lanes);
        let parts = self.line.steps().div_ceil(part_steps);

        let launch = |phase, Geometry { lanes, across, parts: blocks }, partials: usize| {
            let [out_step, out_count] = self.compacted;
            let setting = [self.number.to_bits(), self.flag.into(), out_step, out_count];
            let cut = [partials, parts, part_steps, phase as usize, lanes.ilog2() as usize, across.into()];
            let mut fields = [0; 10];
            fields[..4].copy_from_slice(&setting);
            fields[4..].copy_from_slice(&cut.map(|field| field as u64));
            let grid = [self.lines.steps().div_ceil(THREADS / lanes), blocks];
            // SAFETY: the caller's promise, and `partials` has a state for each part of each line.
            unsafe { self.launch.on_grid(gpu, grid, &fields, &[&self.lines, &self.line]) }
        };
        let geometry = Geometry { parts, ..geometry };
        if parts == 1 {
            return launch(Phase::Whole, geometry, 0);
        }
        let partials = gpu.scratch(self.lines.steps().saturating_mul(parts * STATE_SIZE))?;
        launch(Phase::Partial, geometry, partials.address)?;
        let merging = Geometry { lanes: parts.min(THREADS).next_power_of_two(), across: false, parts: 1 };
        launch(Phase::Finish, if self.rewrites { geometry } else { merging }, partials.address)
    }
}

pub(super) unsafe fn reduce(gpu: &Gpu, reduce: &Reduce) -> Result<()> {
    let line: Nest = reduce
        .sizes
        .iter()
        .zip(reduce.strides)
        .map(|(&size, &stride)| Dim::new(size as usize, [0, stride]))
        .collect();
    let (op, number, flag) = match reduce.op {
        ReduceOp::Sum | ReduceOp::Count => ("Sum", 0.0, false),
        ReduceOp::Mean => ("Mean", line.elements() as f64, false),
        ReduceOp::Prod => ("Prod", 0.0, false),
        ReduceOp::Min => ("Min", 0.0, false),
        ReduceOp::Max => ("Max", 0.0, false),
        ReduceOp::ArgMin => ("ArgMin", 0.0, false),
        ReduceOp::ArgMax => ("ArgMax", 0.0, false),
        ReduceOp::Norm1 => ("Norm1", 0.0, false),
        ReduceOp::Norm2 => ("Norm2", 0.0, false),
        ReduceOp::Variance { divisor, root } => ("Variance", divisor, root),
    };
    let fold =
        Fold::new(op, reduce.compute, reduce.kept.operands.iter().map(Slot::of), Nest::of(reduce.kept), line);
    // SAFETY: the caller's promise.
    unsafe { Fold { number, flag, ..fold }.run(gpu) }
}

/// Waits for the device.
pub(in super::super) unsafe fn digest(gpu: &Gpu, elements: &Loop) -> Result<u64> {
    let (input, out) = (&elements.operands[0], gpu.scratch(8)?);
    let slots = [Slot::Memory(out.address, DType::I64), Slot::opaque(input.address, input.dtype)];
    let line = dims_of(elements).map(|dim| Dim::new(dim.size, [0, dim.strides[0]])).collect();
    // SAFETY: the caller's promise, and the one result fits the scratch memory.
    unsafe {
        Fold::new("Digest", DType::I64, slots, Nest::from_iter([]), line).run(gpu)?;
        gpu.read_word(out.address, 8)
    }
}

pub(super) unsafe fn rows(gpu: &Gpu, rows: &Rows, op: &'static str, number: f64) -> Result<()> {
    let (operands, line) =
        (&rows.nest.operands, Nest::from_iter([Dim::new(rows.length, rows.steps.iter().copied())]));
    let fold = Fold::new(op, operands[0].dtype, operands.iter().map(Slot::of), Nest::of(rows.nest), line);
    // SAFETY: the caller's promise.
    unsafe { Fold { number, rewrites: true, ..fold }.run(gpu) }
}

pub(super) unsafe fn compact(gpu: &Gpu, compact: &Compact) -> Result<()> {
    let (mask, source) = (&compact.nest.operands[0], &compact.nest.operands[1]);
    let slots =
        [Slot::opaque(compact.out, source.dtype), Slot::of(mask), Slot::opaque(source.address, source.dtype)];
    let line =
        dims_of(compact.nest).map(|dim| Dim::new(dim.size, [0, dim.strides[0], dim.strides[1]])).collect();
    let fold = Fold::new("Compact", DType::Bool, slots, Nest::from_iter([]), line);
    // SAFETY: the caller's promise.
    unsafe {
        Fold { rewrites: true, compacted: [compact.step as u64, compact.count as u64], ..fold }.run(gpu)
    }
}
