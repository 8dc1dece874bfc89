//! From shapes and strides to the fewest, best-ordered loops.

use crate::backend::kernel::{Loop, Operand};
use crate::base::{DType, Dims, MAX_DIMS};
use crate::layout::{DimSet, Layout};

/// Which dimension goes innermost.
#[derive(Clone, Copy)]
pub(super) enum Order {
    /// The last, so that the steps are in row-major order.
    RowMajor,
    /// The one with the smallest stride in this member.
    StridesOf(usize),
}

/// A loop that is being planned. It is filled in where it lies, since moving it would take as long as planning it.
pub(super) type LoopOf<const N: usize> = Loop<[Operand; N]>;

impl<const N: usize> LoopOf<N> {
    #[inline(always)]
    pub(super) fn new() -> Self {
        Loop {
            sizes: Dims::new(),
            operands: [const { Operand { address: 0, dtype: DType::U8, strides: Dims::new() } }; N],
        }
    }

    /// One loop over `count` neighbours in every operand.
    #[inline(always)]
    pub(super) fn plan_runs(&mut self, count: i64, dtypes: [DType; N]) -> &mut Self {
        self.sizes.push(count);
        for (operand, dtype) in self.operands.iter_mut().zip(dtypes) {
            operand.dtype = dtype;
            operand.strides.push(dtype.size() as i64);
        }
        self
    }

    /// The loops over `sizes`, to which every member broadcasts.
    #[inline(always)]
    pub(super) fn plan(&mut self, sizes: &[i64], members: [(&Layout, DType); N], order: Order) -> &mut Self {
        self.plan_over(DimSet::ALL, sizes, &members, order)
    }

    /// The loops over some dimensions of `sizes`, at position 0 of the others.
    #[inline(never)]
    pub(super) fn plan_over(
        &mut self,
        dims: DimSet,
        sizes: &[i64],
        members: &[(&Layout, DType); N],
        order: Order,
    ) -> &mut Self {
        let ndim = sizes.len();
        assert!(ndim <= MAX_DIMS);
        let mut left = dims.below(ndim);
        // Strides that wrap belong to layouts that fail the bounds check before the loop runs: see
        // Note [Layout arithmetic].
        let mut strides = [0; N];
        for (at, &(_, dtype)) in members.iter().enumerate() {
            (self.operands[at].dtype, strides[at]) = (dtype, dtype.size() as i64);
        }
        let itemsizes = strides;
        let mut size = 1;
        while let Some(mut dim) = left.pop() {
            if sizes[dim] == 1 {
                continue;
            }
            if let Order::StridesOf(leader) = order {
                dim = take_finest(dim, &mut left, sizes, members[leader].0);
            }
            let (mut outer, mut merges) = ([0; N], true);
            for at in 0..N {
                outer[at] = members[at].0.broadcast_stride(dim, ndim).wrapping_mul(itemsizes[at]);
                merges &= outer[at] == strides[at].wrapping_mul(size);
            }
            if merges {
                size *= sizes[dim];
                continue;
            } else if size != 1 {
                self.push(size, &strides);
            }
            (size, strides) = (sizes[dim], outer);
        }
        self.push(size, &strides);
        self
    }

    #[inline(always)]
    fn push(&mut self, size: i64, strides: &[i64; N]) {
        self.sizes.push(size);
        for (at, &stride) in strides.iter().enumerate() {
            self.operands[at].strides.push(stride);
        }
    }

    #[inline(always)]
    pub(super) fn at(&mut self, addresses: &[usize]) -> &Loop {
        for (at, &address) in addresses[..N].iter().enumerate() {
            self.operands[at].address = address;
        }
        self
    }
}

/// Of `dim` and those that are `left`, takes the last with the smallest stride, and leaves the rest.
#[inline(always)]
fn take_finest(dim: usize, left: &mut DimSet, sizes: &[i64], leader: &Layout) -> usize {
    // Dimensions that only repeat go outermost: 0 wraps to the greatest key.
    let key = |dim| (leader.broadcast_stride(dim, sizes.len()) as u64).wrapping_sub(1);
    let (mut finest, mut others) = (dim, *left);
    let mut least = if others == DimSet::default() { 0 } else { key(dim) };
    while least > 0
        && let Some(other) = others.pop()
    {
        if sizes[other] != 1 && key(other) < least {
            (finest, least) = (other, key(other));
        }
    }
    *left = left.with(dim).without(DimSet::only(finest));
    finest
}
