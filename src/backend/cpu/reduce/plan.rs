//! Chooses which way a reduction's vectors lie, and how large its groups and leaves are.

use super::{Job, STAGE_BYTES, STATE_BYTES, Way, halves, monoid, position, variance};
use crate::backend::cpu::vector::RUN;
use crate::backend::cpu::walk::{Axis, Nest};
use crate::backend::kernel::{Reduce, ReduceOp};
use crate::base::DType;

/// The most rows in a leaf that is folded downwards.
const DOWN_ROWS: usize = 64;

/// Shorter rows are packed together first, which costs less than a state for each. Ordered ones also need a leaf each.
const LEAF_ROW_BYTES: usize = 256;

/// The way for outputs in the loops `kept`, whose innermost folded loop is `inner`, and the loop that groups follow.
/// Memory is read in the order in which it lies, unless that would leave vectors mostly empty.
#[inline]
fn choose_way(kept: &[Axis<3>], inner: Axis<1>, is_long: bool, is_ordered: bool) -> (Way, usize) {
    let (size, stride) = (kept[0].size, kept[0].strides[1]);
    let longest = (0..kept.len()).rev().max_by_key(|&dim| kept[dim].size).unwrap_or(0);
    let (most, is_packed) = (kept[longest].size, inner.strides[0] == stride.wrapping_mul(size as isize));
    let are_outputs_nearer = size > 1 && stride != 0 && stride < inner.strides[0];
    match are_outputs_nearer {
        true if !is_ordered && is_packed && size <= 64 && inner.size * size >= 2048 => {
            (Way::Abreast(1 << (256 / size).ilog2()), 0)
        }
        true if size >= 8 || inner.size < 8 && most < 8 => (Way::Down, 0),
        true if is_long || most < 8 => (Way::Along, 0),
        false if is_long || most < 16 => (Way::Along, 0),
        _ => (Way::Down, if size >= 16 { 0 } else { longest }),
    }
}

impl<'a> Job<'a> {
    /// The two nests are new. See Note [In place].
    #[inline(always)]
    pub(super) fn new(reduce: &'a Reduce, groups: &'a mut Nest<3>, leaves: &'a mut Nest<4>) -> Job<'a> {
        let source = reduce.kept.operands[1].dtype;
        let is_ordered = matches!(reduce.op, ReduceOp::ArgMin | ReduceOp::ArgMax);
        let loops = match reduce.op {
            _ if is_ordered => position::loops(reduce.op, reduce.compute.widened()),
            ReduceOp::Variance { .. } => variance::loops(reduce.compute.widened()),
            op => monoid::loops(op, reduce.compute.widened(), source),
        };
        let folded = [0, 1].map(|dim| match reduce.sizes.get(dim) {
            Some(&size) => Axis { size: size as usize, strides: [reduce.strides[dim] as isize] },
            None => Axis::ONCE,
        });
        let [inner, outer] = folded;

        groups.load(reduce.kept);
        let is_long = inner.size >= if loops.item.is_float() { 16 } else { 64 };
        let (way, dim) = choose_way(&groups.axes, inner, is_long, is_ordered);
        let Axis { size: outputs, strides: [out_stride, input_stride, _] } = groups.axes[dim];

        let fused = (way == Way::Down && input_stride == source.size() as isize)
            .then(|| halves::loops(reduce))
            .flatten();
        let loops = fused.unwrap_or(loops);
        let size = loops.item.size();
        let is_native = fused.is_some()
            || (source == loops.item && (source == reduce.compute || reduce.compute == DType::I64));
        let is_direct = |stride: isize| is_native && stride == size as isize;

        let stage = STAGE_BYTES / size;
        let (is_staged, extent, width) = match way {
            Way::Along
                if is_direct(inner.strides[0])
                    && (inner.size * size >= LEAF_ROW_BYTES << (2 * usize::from(is_ordered))
                        || outer.size == 1) =>
            {
                let len = inner.size.min(RUN);
                let rows = if is_ordered { 1 } else { outer.size.min(RUN / len).min(DOWN_ROWS) };
                (false, [len, rows], RUN / (len * rows))
            }
            Way::Along => {
                let len = inner.size.min(stage);
                let rows = if len == inner.size { outer.size.min(stage / len) } else { 1 };
                (true, [len, rows], stage / (len * rows))
            }
            Way::Down if is_direct(input_stride) => {
                // With few leaves, it takes several groups to give the threads work.
                let is_shallow = inner.size < 4 * DOWN_ROWS && outputs > 512;
                let width = if is_shallow { outputs.div_ceil(256) * 64 } else { outputs };
                (false, [inner.size.min(DOWN_ROWS), 1], width)
            }
            Way::Down => {
                // Large states are slow to merge, so their leaves are deeper.
                let fewest = if loops.state_size > 8 { 32 } else { 16 };
                let rows = inner.size.min((stage / outputs).clamp(fewest, DOWN_ROWS));
                (true, [rows, 1], stage / rows / 32 * 32)
            }
            Way::Abreast(count) => {
                let is_staged = !is_direct(input_stride);
                let rows = if is_staged { DOWN_ROWS.min(stage / (count * outputs)) } else { DOWN_ROWS };
                (is_staged, [rows * count, 1], outputs)
            }
        };
        let width = width.min(outputs).min(STATE_BYTES / loops.state_size / 16 * 16);
        let cut = |size: usize, piece: usize| if size <= piece { 1 } else { size.div_ceil(piece) };
        let scaled = |stride: isize, count: usize| stride.wrapping_mul(count as isize);
        groups.axes[dim] = Axis {
            size: cut(outputs, width),
            strides: [out_stride, input_stride, 1].map(|stride| scaled(stride, width)),
        };

        let mut steps = 1;
        for (dim, (&size, &stride)) in reduce.sizes.iter().zip(reduce.strides).enumerate() {
            let piece = extent.get(dim).copied().unwrap_or(1);
            let strides = [stride as isize, (dim == 0).into(), (dim == 1).into(), steps as isize];
            leaves.axes.push(Axis {
                size: cut(size as usize, piece),
                strides: strides.map(|stride| scaled(stride, piece)),
            });
            steps *= size as usize;
        }
        let kept = Axis { size: outputs, strides: [out_stride, input_stride] };
        Job { reduce, loops, way, is_staged, kept, width, groups, folded, extent, leaves, steps }
    }
}
