//! Steps through a nest of loops.

use std::ops::Range;

use smallvec::SmallVec;

use crate::backend::kernel::Loop;

/// `address`, moved by `count` steps of `stride` bytes.
#[inline(always)]
pub fn offset(address: usize, count: usize, stride: isize) -> usize {
    address.wrapping_add(count.wrapping_mul(stride as usize))
}

/// One loop, and the bytes by which a step of it moves each of `N` addresses.
#[derive(Clone, Copy, Debug)]
pub struct Axis<const N: usize> {
    pub size: usize,
    pub strides: [isize; N],
}

impl<const N: usize> Axis<N> {
    /// A loop of one step.
    pub const ONCE: Self = Axis { size: 1, strides: [0; N] };

    /// The addresses `count` steps on.
    #[inline(always)]
    pub fn advance(&self, mut addresses: [usize; N], count: usize) -> [usize; N] {
        #[expect(
            clippy::needless_range_loop,
            reason = "`zip` is a call unless the build has link-time optimisation"
        )]
        for operand in 0..N {
            addresses[operand] = offset(addresses[operand], count, self.strides[operand]);
        }
        addresses
    }
}

/// Loops over `N` addresses, innermost first. There is at least one.
#[derive(Clone, Debug)]
pub struct Nest<const N: usize> {
    pub starts: [usize; N],
    pub axes: SmallVec<[Axis<N>; 4]>,
}

impl<const N: usize> Nest<N> {
    /// Without a loop so far.
    #[inline(always)]
    pub fn new() -> Self {
        Nest { starts: [0; N], axes: SmallVec::new() }
    }

    /// The first `N` operands of a loop. Any that it lacks stay at address 0.
    #[inline]
    pub fn of(nest: &Loop) -> Self {
        let mut copy = Nest::new();
        copy.load(nest);
        copy
    }

    /// Turns a new one into what [`of`](Self::of) gives. See Note [In place].
    #[inline(always)]
    pub fn load(&mut self, nest: &Loop) {
        for (dim, &size) in nest.sizes.iter().enumerate() {
            let mut strides = [0; N];
            for (position, stride) in strides.iter_mut().enumerate() {
                if let Some(operand) = nest.operands.get(position) {
                    (self.starts[position], *stride) = (operand.address, operand.strides[dim] as isize);
                }
            }
            self.axes.push(Axis { size: size as usize, strides });
        }
    }

    /// Steps in all.
    #[inline]
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// The addresses at one step, counted from `starts`, and how many steps its innermost loop has from there on.
    #[inline(always)]
    pub fn at(&self, starts: [usize; N], step: usize) -> ([usize; N], usize) {
        let (inner, outer) = (self.axes[0], &self.axes[1..]);
        let (mut rest, position) = divide(step, inner.size);
        let mut addresses = inner.advance(starts, position);
        for axis in outer {
            let position;
            (rest, position) = divide(rest, axis.size);
            addresses = axis.advance(addresses, position);
        }
        (addresses, inner.size - position)
    }

    /// The addresses at each step in `range`.
    #[inline(always)]
    pub fn steps(&self, range: Range<usize>) -> impl Iterator<Item = [usize; N]> {
        let inner = &self.axes[0];
        let (mut next, mut left_in_row) = (self.starts, if range.start == 0 { inner.size } else { 0 });
        range.map(
            #[inline(always)]
            move |step| {
                if left_in_row == 0 {
                    (next, left_in_row) = self.at(self.starts, step);
                }
                left_in_row -= 1;
                let addresses = next;
                next = inner.advance(next, 1);
                addresses
            },
        )
    }
}

/// Quotient and remainder, without a division in the usual case.
#[inline(always)]
pub fn divide(count: usize, size: usize) -> (usize, usize) {
    if count < size { (0, count) } else { (count / size, count % size) }
}

/// `0..count` in consecutive pieces of at most `piece`, as start and length.
#[inline(always)]
pub fn pieces(count: usize, piece: usize) -> impl Iterator<Item = (usize, usize)> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let (start, len) = (next, piece.min(count - next));
        next += len;
        (len > 0).then_some((start, len))
    })
}
