//! Steps through a nest of loops with additions alone.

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
    /// The first `N` operands of a loop. Any that it lacks stay at address 0.
    #[inline]
    pub fn of(nest: &Loop) -> Self {
        let mut starts = [0; N];
        let mut axes: SmallVec<[Axis<N>; 4]> = SmallVec::new();
        for &size in nest.sizes.iter() {
            axes.push(Axis { size: size as usize, strides: [0; N] });
        }
        for (position, operand) in nest.operands.iter().take(N).enumerate() {
            starts[position] = operand.address;
            for (axis, &stride) in axes.iter_mut().zip(operand.strides.iter()) {
                axis.strides[position] = stride as isize;
            }
        }
        Nest { starts, axes }
    }

    /// Steps in all.
    #[inline]
    pub fn count(&self) -> usize {
        self.axes.iter().map(|axis| axis.size).product()
    }

    /// The steps in `range`, as runs along the innermost loop: where each starts, and its length.
    #[inline]
    pub fn runs(&self, range: Range<usize>) -> Runs<'_, N> {
        self.runs_from(self.starts, range)
    }

    /// [`runs`](Self::runs), from other starting addresses.
    #[inline]
    pub fn runs_from(&self, starts: [usize; N], range: Range<usize>) -> Runs<'_, N> {
        let (&inner, outer) = (&self.axes[0], &self.axes[1..]);
        let mut runs =
            Runs { inner, outer, positions: SmallVec::new(), row: starts, skip: 0, left: range.len() };
        let mut rest;
        (rest, runs.skip) = divide(range.start, inner.size);
        for axis in outer {
            let position;
            (rest, position) = divide(rest, axis.size);
            runs.row = axis.advance(runs.row, position);
            runs.positions.push(position);
        }
        runs
    }

    /// The addresses at each step in `range`.
    #[inline]
    pub fn steps(&self, range: Range<usize>) -> impl Iterator<Item = [usize; N]> {
        let inner = self.axes[0];
        self.runs(range).flat_map(move |(start, len)| (0..len).map(move |step| inner.advance(start, step)))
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

/// See [`Nest::runs`].
pub struct Runs<'a, const N: usize> {
    inner: Axis<N>,
    outer: &'a [Axis<N>],
    positions: SmallVec<[usize; 4]>,
    row: [usize; N],
    skip: usize,
    left: usize,
}

impl<const N: usize> Iterator for Runs<'_, N> {
    type Item = ([usize; N], usize);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.left == 0 {
            return None;
        }
        let run = (self.inner.advance(self.row, self.skip), self.left.min(self.inner.size - self.skip));
        self.left -= run.1;
        self.skip = 0;
        for (axis, position) in self.outer.iter().zip(&mut self.positions) {
            *position += 1;
            self.row = axis.advance(self.row, 1);
            if *position < axis.size {
                break;
            }
            *position = 0;
            self.row = axis.advance(self.row, axis.size.wrapping_neg());
        }
        Some(run)
    }
}
