//! PyTorch's result type.

use crate::base::{Code, DType, Error, Result, Scalar};

/// The dtype of the operands so far. Only those of the highest kind count, and of them only the first class that
/// there is: tensors with dimensions, 0-dim tensors, plain numbers.
pub(crate) struct Promotion {
    rank: u8,
    dtype: DType,
}

impl Promotion {
    pub const NONE: Promotion = Promotion { rank: 0, dtype: DType::F32 };

    #[inline(always)]
    pub fn tensor(&mut self, dtype: DType, ndim: usize) {
        self.add(2 + u8::from(ndim > 0), dtype);
    }

    #[inline(always)]
    pub fn number(&mut self, number: Scalar) {
        self.add(1, number.default_dtype());
    }

    #[inline(always)]
    fn add(&mut self, class: u8, dtype: DType) {
        let rank = 4 * dtype.kind() as u8 + class;
        if rank > self.rank {
            *self = Promotion { rank, dtype };
        } else if rank == self.rank && dtype != self.dtype {
            self.dtype = self.dtype.promote(dtype);
        }
    }

    #[inline(always)]
    pub fn result(&self) -> DType {
        self.dtype
    }
}

/// Refuses the dtypes that are only held and converted.
#[inline(always)]
pub(crate) fn check_computed(dtype: DType) -> Result<()> {
    if dtype.is_computed() { Ok(()) } else { Err(uncomputed(dtype)) }
}

#[cold]
fn uncomputed(dtype: DType) -> Error {
    let nearest = if dtype.is_float() { "float32" } else { "int64" };
    Error::new(Code::DType, format!("tensh can hold, view and convert {dtype}, but does not compute in it"))
        .with_hint(format!("convert it first, with `to({nearest})`"))
        .strict()
}
