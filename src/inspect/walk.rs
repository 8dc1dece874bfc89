//! Reading all of a tensor's elements in memory order and a block at a time, also from a GPU, where nothing
//! is allocated. Elements that share an address are mostly read once, and weighted.

use crate::base::{DType, Result, interrupt};
use crate::layout::Layout;
use crate::plan::{Strided, reserved};

/// The most elements in a block.
pub const BLOCK: usize = 2048;
/// The most bytes fetched from a storage at a time.
const FETCH: usize = 4 << 20;

/// Elements that each stand for `weight` of the tensor's.
pub struct Block<'a> {
    pub bytes: &'a [u8],
    pub weight: u64,
    /// From a position in the block to one in the storage.
    pub offset_of: &'a dyn Fn(usize) -> i64,
}

/// A plan for reading a tensor's elements in no particular order.
pub struct Walk<'a> {
    pub data: &'a Strided,
    /// Without the dimensions that only repeat, and with the largest stride first.
    layout: Layout,
    repeats: u64,
    /// If windows overlap heavily: how many elements lie at each place from the first to the last.
    weights: Option<Vec<u64>>,
}

impl<'a> Walk<'a> {
    pub fn new(data: &'a Strided) -> Result<Walk<'a>> {
        let distinct = data.unexpanded().layout;
        let mut layout = Layout::from_axes([], distinct.offset);
        for (size, stride) in distinct.dims_by_stride().iter().rev().map(|&dim| distinct.axis(dim as usize)) {
            match (layout.sizes.last_mut(), layout.strides.last_mut()) {
                (Some(outer), Some(step)) if size.checked_mul(stride) == Some(*step) => {
                    (*outer, *step) = (*outer * size, stride)
                }
                _ => layout.push((size, stride)),
            }
        }
        let (repeats, span) = (data.numel() / layout.numel(), layout.byte_range(1).len());
        let mut weights = None;
        if layout.numel() as usize / 16 > span {
            let counts: &mut Vec<u64> = weights.insert(reserved(span)?);
            counts.resize(span, 0);
            layout.count_repeats(counts);
            layout = Layout::from_axes([(span as i64, 1)], layout.offset);
        }
        Ok(Walk { data, layout, repeats: repeats as u64, weights })
    }

    /// A bound on the bytes of all blocks together.
    pub fn most_bytes(&self) -> usize {
        if self.repeats == 0 {
            0
        } else {
            (self.layout.numel() as usize).saturating_mul(self.data.dtype.size())
        }
    }

    pub fn visit(&self, visit: &mut dyn FnMut(Block)) -> Result<()> {
        if self.repeats == 0 { Ok(()) } else { self.visit_part(self.layout.clone(), visit) }
    }

    /// Halves `part` until its bytes lie close enough together to fetch at once.
    fn visit_part(&self, part: Layout, visit: &mut dyn FnMut(Block)) -> Result<()> {
        let (dtype, itemsize) = (self.data.dtype, self.data.dtype.size());
        let range = part.byte_range(itemsize);
        let is_small = range.len() <= FETCH && part.numel() as usize * itemsize <= FETCH;
        // From a GPU the gaps are fetched too, so they must not be most of it.
        let is_close = !self.data.device().is_cuda() || range.len() / 4096 <= part.numel() as usize;
        if let Some(dim) = part.sizes.iter().position(|&size| size > 1).filter(|_| !(is_small && is_close)) {
            let half = part.sizes[dim] / 2;
            self.visit_part(part.narrowed(dim, 0, half), visit)?;
            return self.visit_part(part.narrowed(dim, half, part.sizes[dim] - half), visit);
        }
        interrupt::check()?;
        self.data.storage.lock().read_bytes(range.clone(), dtype, self.data.made, |bytes| {
            let mut packed = Vec::new();
            if !part.is_contiguous() {
                packed.reserve(part.numel() as usize * itemsize);
                pack(bytes, &Layout { offset: 0, ..part.clone() }, dtype, &mut packed);
            }
            self.deliver(if part.is_contiguous() { bytes } else { &packed }, &part, visit)
        })
    }

    /// Hands over the packed elements of `part`, in blocks of one weight.
    fn deliver(&self, bytes: &[u8], part: &Layout, visit: &mut dyn FnMut(Block)) {
        let (itemsize, mut done) = (self.data.dtype.size(), 0);
        while done < part.numel() as usize {
            let (mut len, mut weight) = (BLOCK.min(part.numel() as usize - done), 1);
            if let Some(weights) = &self.weights {
                let weights = &weights[(part.offset - self.layout.offset) as usize + done..][..len];
                weight = weights[0];
                len = weights.iter().take_while(|&&other| other == weight).count();
            }
            let offset_of = |position: usize| {
                let step = |(left, offset), (size, stride)| (left / size, offset + left % size * stride);
                part.axes().rev().fold(((done + position) as i64, part.offset), step).1
            };
            if weight > 0 {
                let bytes = &bytes[done * itemsize..][..len * itemsize];
                visit(Block { bytes, weight: weight * self.repeats, offset_of: &offset_of });
            }
            done += len;
        }
    }
}

fn pack(bytes: &[u8], layout: &Layout, dtype: DType, packed: &mut Vec<u8>) {
    fn each<const N: usize>(bytes: &[u8], layout: &Layout, packed: &mut Vec<u8>) {
        let elements = bytes.as_chunks::<N>().0;
        layout.for_each_offset(|at| packed.extend_from_slice(&elements[at as usize]));
    }
    match dtype.size() {
        1 => each::<1>(bytes, layout, packed),
        2 => each::<2>(bytes, layout, packed),
        4 => each::<4>(bytes, layout, packed),
        _ => each::<8>(bytes, layout, packed),
    }
}
