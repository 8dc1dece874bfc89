//! From shapes and strides to the fewest, best-ordered loops.

use smallvec::SmallVec;

use crate::backend::kernel::{Loop, Operand};
use crate::base::{DType, Dims};
use crate::layout::Layout;

/// Which dimension goes innermost.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// The last, so that the steps are in row-major order.
    RowMajor,
    /// The one with the smallest stride in this member.
    StridesOf(usize),
}

/// The loops over `sizes`, to which every member broadcasts. The addresses are left at 0.
#[inline(always)]
pub(super) fn plan_loop(sizes: &[i64], members: &[(&Layout, DType)], order: Order) -> Loop {
    let mut nest = Loop { sizes: Dims::new(), operands: SmallVec::new() };
    let count = sizes.iter().product();
    if members.iter().all(|(layout, _)| layout.run_length() == Some(count)) {
        nest.sizes.push(count);
        for &(_, dtype) in members {
            nest.operands.push(Operand::run(0, dtype));
        }
    } else {
        merge_dimensions(&mut nest, sizes, members, order);
    }
    nest
}

fn merge_dimensions(nest: &mut Loop, sizes: &[i64], members: &[(&Layout, DType)], order: Order) {
    for &(_, dtype) in members {
        nest.operands.push(Operand { address: 0, dtype, strides: Dims::new() });
    }
    let ndim = sizes.len();
    let mut dims: Dims = (0..ndim as i64).rev().filter(|&dim| sizes[dim as usize] != 1).collect();
    if let (Order::StridesOf(leader), 2..) = (order, dims.len()) {
        // Dimensions that only repeat go outermost: 0 wraps to the greatest key.
        dims.sort_by_key(|&dim| {
            (members[leader].0.broadcast_stride(dim as usize, ndim) as u64).wrapping_sub(1)
        });
    }
    for &dim in &dims {
        // Strides that wrap belong to layouts that fail the bounds check before the loop runs: see
        // Note [Layout arithmetic].
        let strides = members.iter().map(|(layout, dtype)| {
            layout.broadcast_stride(dim as usize, ndim).wrapping_mul(dtype.size() as i64)
        });
        let size = sizes[dim as usize];
        if let Some(inner) = nest.sizes.len().checked_sub(1)
            && nest
                .operands
                .iter()
                .zip(strides.clone())
                .all(|(operand, stride)| operand.strides[inner].wrapping_mul(nest.sizes[inner]) == stride)
        {
            nest.sizes[inner] *= size;
        } else {
            nest.sizes.push(size);
            nest.operands.iter_mut().zip(strides).for_each(|(operand, stride)| operand.strides.push(stride));
        }
    }
}

impl Loop {
    #[inline]
    pub(super) fn at(&mut self, addresses: &[usize]) -> &Loop {
        self.operands.iter_mut().zip(addresses).for_each(|(operand, &address)| operand.address = address);
        self
    }
}
