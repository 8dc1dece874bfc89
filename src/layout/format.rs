//! The strides that a new tensor gets: from a memory format, or from the tensors it is computed from.

use std::cmp::Ordering;

use super::Layout;
use crate::base::{Dims, Result, fail};

/// An order of dimensions in memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum MemoryFormat {
    /// Row-major.
    #[default]
    Contiguous,
    /// The order of the source.
    Preserve,
    /// NHWC, for four dimensions.
    ChannelsLast,
    /// NDHWC, for five dimensions.
    ChannelsLast3d,
}

impl MemoryFormat {
    /// Every format.
    pub const ALL: [MemoryFormat; 4] =
        [Self::Contiguous, Self::Preserve, Self::ChannelsLast, Self::ChannelsLast3d];

    /// PyTorch's name, without `torch.`.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Contiguous => "contiguous_format",
            Self::Preserve => "preserve_format",
            Self::ChannelsLast => "channels_last",
            Self::ChannelsLast3d => "channels_last_3d",
        }
    }

    /// The format with this [`name`](Self::name).
    pub fn from_name(name: &str) -> Option<MemoryFormat> {
        Self::ALL.into_iter().find(|format| format.name() == name)
    }

    /// The dimensions of a channels-last format, innermost first.
    #[inline]
    fn channel_order(self) -> Option<&'static [usize]> {
        match self {
            Self::ChannelsLast => Some(&[1, 3, 2, 0]),
            Self::ChannelsLast3d => Some(&[1, 4, 3, 2, 0]),
            _ => None,
        }
    }
}

impl Layout {
    /// A new tensor's layout in the given format.
    #[inline(always)]
    pub(crate) fn formatted(sizes: &[i64], format: MemoryFormat) -> Result<Layout> {
        match format.channel_order() {
            None if format == MemoryFormat::Preserve => {
                fail!(Argument, "there is no layout to preserve here"; "use contiguous_format or channels_last")
            }
            None => Ok(Layout::contiguous(sizes)),
            Some(order) if order.len() == sizes.len() => Ok(Layout::packed(sizes, order.iter().copied())),
            Some(order) => {
                fail!(Shape, "{} needs {} dimensions, but the shape is {sizes:?}", format.name(), order.len())
            }
        }
    }

    /// The layout of a copy in the given format.
    #[inline(always)]
    pub(crate) fn for_copy(&self, format: MemoryFormat) -> Result<Layout> {
        if format == MemoryFormat::Preserve {
            Ok(self.preserved())
        } else {
            Layout::formatted(&self.sizes, format)
        }
    }

    /// The dense layout that keeps this one's order of dimensions.
    #[inline(always)]
    pub(crate) fn preserved(&self) -> Layout {
        let mut layout = if self.is_dense() { self.clone() } else { Layout::following(&self.sizes, &[self]) };
        layout.offset = 0;
        layout
    }

    /// Whether the elements follow each other in the format's order.
    #[inline]
    pub fn is_contiguous_in(&self, format: MemoryFormat) -> bool {
        match format.channel_order() {
            None => self.is_contiguous(),
            Some(order) => {
                order.len() == self.ndim() && self.is_packed(order.iter().map(|&dim| self.axis(dim)))
            }
        }
    }

    /// Channels-last if the strides are ordered that way, gaps or not; else contiguous.
    #[inline]
    pub(crate) fn suggested_format(&self) -> MemoryFormat {
        let format = if self.ndim() == 4 { MemoryFormat::ChannelsLast } else { MemoryFormat::ChannelsLast3d };
        let order = format.channel_order().filter(|order| order.len() == self.ndim() && self.strides[1] != 0);
        let mut least = 0;
        let is_ordered = |&dim: &usize| {
            let (size, stride) = self.axis(dim);
            // With nothing but the batch to step over, the order is ambiguous and counts as contiguous.
            let fits = size != 0 && stride >= least && !(dim == 0 && least == self.strides[1]);
            least = stride.saturating_mul(size);
            fits
        };
        if order.is_some_and(|order| order.iter().all(is_ordered)) {
            format
        } else {
            MemoryFormat::Contiguous
        }
    }

    /// The dense layout of an elementwise result. The first input with an opinion orders each pair of dimensions.
    pub(crate) fn following(sizes: &[i64], inputs: &[&Layout]) -> Layout {
        let ndim = sizes.len();
        let stride_of = |input: &Layout, dim: usize| match (dim + input.ndim()).checked_sub(ndim) {
            Some(own) if input.sizes[own] == sizes[dim] => input.strides[own],
            _ => 0,
        };
        let compare = |inner: usize, outer: usize| {
            for input in inputs {
                match (stride_of(input, inner), stride_of(input, outer)) {
                    (0, _) | (_, 0) => {}
                    (a, b) if a != b => return a.cmp(&b),
                    _ if sizes[inner] > sizes[outer] => return Ordering::Greater,
                    _ => {}
                }
            }
            Ordering::Equal
        };
        // The comparison is not transitive, so the result depends on this being PyTorch's insertion sort.
        let mut order: Dims = (0..ndim as i64).rev().collect();
        for next in 1..ndim {
            let mut at = next;
            for before in (0..next).rev() {
                match compare(order[before] as usize, order[at] as usize) {
                    Ordering::Greater => {
                        order.swap(before, at);
                        at = before;
                    }
                    Ordering::Less => break,
                    Ordering::Equal => {}
                }
            }
        }
        Layout::packed(sizes, order.iter().map(|&dim| dim as usize))
    }
}
