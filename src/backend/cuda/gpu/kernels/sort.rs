//! Sorting rows: `sort.cu`.

use super::super::device::Gpu;
use super::launch::{Launch, Slot};
use super::nest::{Dim, Nest};
use super::variant::{Op, THREADS, Template};
use crate::backend::kernel::Rows;
use crate::base::{DType, Result};

const ITEMS: usize = 8;
const TILE: usize = ITEMS * THREADS;

/// Sorts `row` once for each step of `rows`, on operands `[values, positions, input]`.
pub(super) struct Sort {
    pub addresses: [usize; 3],
    pub dtype: DType,
    pub rows: Nest,
    pub row: Nest,
    pub descending: bool,
    pub keep: usize,
}

impl Sort {
    pub fn of(rows: &Rows, descending: bool, keep: usize) -> Sort {
        let operands = &rows.nest.operands;
        Sort {
            addresses: [0, 1, 2].map(|k| operands[k].address),
            dtype: operands[2].dtype,
            rows: Nest::of(rows.nest),
            row: Nest::from_iter([Dim::new(rows.length, rows.steps.iter().copied())]),
            descending,
            keep,
        }
    }

    pub unsafe fn run(&self, gpu: &Gpu) -> Result<()> {
        let (rows, length, [values, positions, input]) =
            (self.rows.steps(), self.row.steps(), self.addresses);
        let item_size = if self.dtype.size() <= 4 && length < u32::MAX as usize { 8 } else { 16 };
        let slots = [
            Slot::Memory(values, self.dtype),
            Slot::Memory(positions, DType::I64),
            Slot::Memory(input, self.dtype),
        ];
        let template = Template::Sort { item_size: item_size as u8 };
        let mut launch = Launch::new(template, Op::Named("SortTiles"), self.dtype, slots, rows * length);
        launch.items = ITEMS;

        let first_span = length.next_power_of_two().clamp(ITEMS, TILE);
        let spans = std::iter::successors(Some(first_span), |&span| (span < length).then_some(2 * span));
        let kept = |span: usize| span.min(self.keep);
        let unfinished = spans.clone().filter(|&span| span < length);
        let pitch =
            unfinished.clone().map(|span| length.min(length.div_ceil(span) * kept(span))).max().unwrap_or(0);
        // Runs go back and forth between two buffers.
        let buffer_size = (rows * pitch).saturating_mul(item_size);
        let buffers = unfinished.take(2).map(|_| gpu.scratch(buffer_size)).collect::<Result<Vec<_>>>()?;
        let buffer = |pass: usize| buffers.get(pass % 2).map_or(0, |buffer| buffer.address);

        for (pass, span) in spans.enumerate() {
            let runs = length.div_ceil(span);
            let blocks = match pass {
                0 => (rows * runs).div_ceil(TILE / span),
                _ => rows * runs * kept(span).div_ceil(TILE),
            };
            let fields =
                [self.descending.into(), self.keep, span, runs, buffer(pass + 1), buffer(pass), pitch];
            // SAFETY: the caller's promise, and a buffer has `pitch` items for each row.
            unsafe {
                launch.on_grid(gpu, [blocks, 1], &fields.map(|field| field as u64), &[&self.rows, &self.row])
            }?;
            launch.op = Op::Named("MergeRuns");
        }
        Ok(())
    }
}
