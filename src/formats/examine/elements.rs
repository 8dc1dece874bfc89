//! A stored tensor's elements in row-major order, in bounded memory whatever its size and strides.

use crate::base::{Error, Result};
use crate::formats::extent::{Extent, Reader};
use crate::formats::stored::Stored;

/// Bytes delivered at a time from a contiguous tensor.
const CHUNK: u64 = 1 << 20;
/// The same for other layouts, where each chunk may cost a pass over the storage.
const STRIDED_CHUNK: u64 = 64 << 20;
/// The most that is read at once to pick elements from.
const SCRATCH: u64 = 1 << 20;

/// A dimension, with its strides in bytes in the storage and in the chunk.
#[derive(Clone, Copy)]
struct Axis {
    size: u64,
    from: u64,
    to: u64,
}

pub(in crate::formats) struct Elements<'a> {
    reader: Reader<'a>,
    start: u64,
    width: u64,
    axes: Vec<Axis>,
    /// Bytes of elements that have been put in chunks, and in all.
    delivered: u64,
    total: u64,
    chunk: Vec<u8>,
    consumed: usize,
    scratch: Vec<u8>,
}

impl<'a> Elements<'a> {
    pub fn new(tensor: &Stored, storages: &'a [Extent]) -> Elements<'a> {
        let (width, total) = (tensor.dtype.size() as u64, tensor.nbytes());
        let (mut axes, mut to) = (Vec::<Axis>::new(), total);
        for (size, from) in tensor.axes() {
            to /= size;
            match axes.last_mut() {
                Some(outer) if size.checked_mul(from) == Some(outer.from) => {
                    *outer = Axis { size: outer.size * size, from, to };
                }
                _ => axes.push(Axis { size, from, to }),
            }
        }
        if axes.is_empty() {
            axes.push(Axis { size: 1, from: width, to: width });
        }
        let (reader, start) = (storages[tensor.storage].reader(), tensor.start());
        Elements {
            reader,
            start,
            width,
            axes,
            delivered: 0,
            total,
            chunk: Vec::new(),
            consumed: 0,
            scratch: Vec::new(),
        }
    }

    /// The next elements; none at the end.
    pub fn peek(&mut self) -> Result<&[u8]> {
        if self.consumed == self.chunk.len() && self.delivered < self.total {
            self.refill()?;
        }
        Ok(&self.chunk[self.consumed..])
    }

    pub fn consume(&mut self, bytes: usize) {
        self.consumed += bytes;
    }

    /// Fetches some whole rows of the outermost dimension whose rows fit in a chunk.
    fn refill(&mut self) -> Result<()> {
        let contiguous = self.axes.iter().all(|axis| axis.from == axis.to);
        let capacity = if contiguous { CHUNK } else { STRIDED_CHUNK };
        let index = |axis: &Axis| self.delivered / axis.to % axis.size;
        let start = self.start + self.axes.iter().map(|axis| index(axis) * axis.from).sum::<u64>();
        let mut axes: Vec<Axis> = self.axes.iter().copied().skip_while(|axis| axis.to > capacity).collect();
        axes[0].size = (axes[0].size - index(&axes[0])).min(capacity / axes[0].to);
        let len = axes[0].size * axes[0].to;
        self.chunk.resize(len as usize, 0);
        self.gather(start, 0, &mut axes)?;
        (self.delivered, self.consumed) = (self.delivered + len, 0);
        Ok(())
    }

    /// Copies a box of elements to the chunk, halving it until its bytes lie close enough together to read at once.
    fn gather(&mut self, from: u64, to: u64, axes: &mut [Axis]) -> Result<()> {
        let span = self.width + axes.iter().map(|axis| (axis.size - 1) * axis.from).sum::<u64>();
        let wanted = self.width * axes.iter().map(|axis| axis.size).product::<u64>();
        let moving = || axes.iter().enumerate().filter(|(_, axis)| axis.size > 1);
        if span == wanted && moving().all(|(_, axis)| axis.from == axis.to) {
            return self.reader.read_at(from, &mut self.chunk[to as usize..][..span as usize]);
        }
        if span <= SCRATCH && span <= 16 * wanted + 4096 {
            self.scratch.resize(span as usize, 0);
            self.reader.read_at(from, &mut self.scratch)?;
            let copy = match self.width {
                1 => copy::<1>,
                2 => copy::<2>,
                4 => copy::<4>,
                _ => copy::<8>,
            };
            copy(&self.scratch, &mut self.chunk[to as usize..], axes);
            return Ok(());
        }
        let (widest, &axis) =
            moving().max_by_key(|(_, axis)| axis.from).expect("one element is read directly");
        let half = axis.size / 2;
        axes[widest].size = half;
        self.gather(from, to, axes)?;
        axes[widest].size = axis.size - half;
        self.gather(from + half * axis.from, to + half * axis.to, axes)?;
        axes[widest] = axis;
        Ok(())
    }
}

fn copy<const WIDTH: usize>(from: &[u8], to: &mut [u8], axes: &[Axis]) {
    let [axis, inner @ ..] = axes else { return };
    for i in 0..axis.size {
        let (from, to) = (&from[(i * axis.from) as usize..], &mut to[(i * axis.to) as usize..]);
        match inner {
            [] => to[..WIDTH].copy_from_slice(&from[..WIDTH]),
            _ => copy::<WIDTH>(from, to, inner),
        }
    }
}

/// Calls `visit` with successive runs of as many elements from each of two tensors of one shape.
/// An error passes through `blame`, with the number of the tensor that caused it.
pub(super) fn zip(
    [mut a, mut b]: [Elements; 2],
    blame: impl Fn(usize, Error) -> Error,
    mut visit: impl FnMut(&[u8], &[u8]),
) -> Result<()> {
    let widths = [a.width as usize, b.width as usize];
    loop {
        let left = a.peek().map_err(|error| blame(0, error))?;
        let right = b.peek().map_err(|error| blame(1, error))?;
        let count = (left.len() / widths[0]).min(right.len() / widths[1]);
        if count == 0 {
            return Ok(());
        }
        visit(&left[..count * widths[0]], &right[..count * widths[1]]);
        a.consume(count * widths[0]);
        b.consume(count * widths[1]);
    }
}

/// Whether two tensors of one dtype and shape have the same bytes.
pub(in crate::formats) fn same_bytes(
    pair: [Elements; 2],
    blame: impl Fn(usize, Error) -> Error,
) -> Result<bool> {
    let mut same = true;
    zip(pair, blame, |left, right| same &= left == right).map(|()| same)
}
