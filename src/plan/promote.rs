//! PyTorch's result type.

use crate::base::{DType, Result, Scalar, fail};

/// The dtypes seen so far among tensors with dimensions, 0-dim tensors and plain numbers.
/// Each later class counts only if it is of a higher kind.
#[derive(Default)]
pub(crate) struct Promotion([Option<DType>; 3]);

impl Promotion {
    #[inline]
    pub fn tensor(&mut self, dtype: DType, ndim: usize) {
        self.add(usize::from(ndim == 0), dtype);
    }

    #[inline]
    pub fn number(&mut self, number: Scalar) {
        self.add(2, number.default_dtype());
    }

    #[inline]
    fn add(&mut self, class: usize, dtype: DType) {
        self.0[class] = Some(self.0[class].map_or(dtype, |seen| seen.promote(dtype)));
    }

    #[inline]
    pub fn result(&self) -> DType {
        let classes = self.0.into_iter().flatten();
        classes
            .reduce(|ahead, behind| if behind.kind() > ahead.kind() { behind } else { ahead })
            .unwrap_or(DType::F32)
    }
}

/// Refuses the dtypes that are only held and converted.
#[inline]
pub(crate) fn check_computed(dtype: DType) -> Result<()> {
    if !dtype.is_computed() {
        fail!(strict DType, "tensh can hold, view and convert {dtype}, but does not compute in it";
            "convert it first, with `to({})`", if dtype.is_float() { "float32" } else { "int64" });
    }
    Ok(())
}
