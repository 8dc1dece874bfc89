//! New tensors that are written a part at a time, and so are never zeroed first.

use super::{Input, Strided};
use crate::base::{DType, Device, Result, Scalar};
use crate::layout::Layout;

impl Strided {
    /// The pieces, one after another along `dim`, in a new storage. `layout` is dense.
    pub fn concatenated<'a>(
        pieces: impl Iterator<Item = &'a Strided>,
        dim: usize,
        layout: &Layout,
        dtype: DType,
        device: Device,
    ) -> Result<Strided> {
        assert!(layout.is_dense() && layout.offset == 0);
        let mut out = Strided::zeros_as(layout, dtype, device)?;
        // SAFETY: the pieces cover the output, which is dropped unread if they do not or if any copy fails.
        unsafe { out.storage.lock().mark_written(out.byte_range()) };
        let (mut end, mut length) = (0, 0);
        for piece in pieces {
            out.layout.narrow(dim, length, piece.sizes()[dim]);
            length = piece.sizes()[dim];
            end += length;
            out.copy_from(piece, false)?;
        }
        assert_eq!(end, layout.sizes[dim]);
        (out.layout.sizes[dim], out.layout.offset) = (end, 0);
        Ok(out)
    }

    /// A new storage with the dense `layout`: these elements from the index `corner` on, and `value` around them.
    pub fn surrounded(&self, layout: Layout, corner: &[i64], value: Scalar) -> Result<Strided> {
        assert!(layout.is_dense() && corner.len() == self.ndim() && layout.ndim() == self.ndim());
        let out = Strided::zeros(layout, self.dtype, self.device())?;
        // SAFETY: the margins and the inside cover the output, which is dropped unread if any write fails.
        unsafe { out.storage.lock().mark_written(out.byte_range()) };
        // Margins beside short rows share their cache lines, so one pass over all is faster.
        let is_narrow = self.sizes().last() != out.sizes().last()
            && self.sizes().last().is_some_and(|&columns| columns < 512 / self.dtype.size() as i64);
        if is_narrow {
            out.fill(Input::Value(value))?;
        }
        let mut inside = out.layout.clone();
        for (dim, (&start, &size)) in corner.iter().zip(self.sizes()).enumerate() {
            let after = inside.sizes[dim] - size - start;
            assert!(start >= 0 && after >= 0);
            for (from, length) in [(0, start), (start + size, after)] {
                if length > 0 && !is_narrow {
                    out.with(inside.narrowed(dim, from, length)).fill(Input::Value(value))?;
                }
            }
            inside.narrow(dim, start, size);
        }
        out.with(inside).copy_from(self, false).map(|()| out)
    }
}
