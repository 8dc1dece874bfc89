//! Copies, conversions and fills.

use super::Options;
use crate::autograd::Tape;
use crate::base::{DType, Device, Result, fail};
use crate::layout::MemoryFormat;
use crate::memory::Heap;
use crate::plan::{Input, Strided};
use crate::tensor::{Operand, Tensor};

/// The formula of an operation that changes no value. Backward itself undoes a change of dtype or device.
pub(super) fn unchanged(_: &mut Tape) -> Result<impl Fn(&Tensor, usize) -> Result<Tensor> + use<>> {
    Ok(|grad: &Tensor, _| Ok(grad.clone()))
}

/// The formula of overwriting input 0 with input 1.
fn overwritten(_: &mut Tape) -> Result<impl Fn(&Tensor, usize) -> Result<Tensor> + use<>> {
    Ok(|grad: &Tensor, input| if input == 0 { grad.zeros_like(()) } else { Ok(grad.clone()) })
}

impl Tensor {
    /// PyTorch's `clone`: the same values in a new storage, with the dimensions in the same order in memory.
    pub fn copy(&self) -> Result<Tensor> {
        self.copy_in(MemoryFormat::Preserve)
    }

    /// A [`copy`](Self::copy) in the given format.
    pub fn copy_in(&self, format: MemoryFormat) -> Result<Tensor> {
        Tensor::computed(self.snapshot()?.duplicate(format)?, "CloneBackward0", &[self], unchanged)
    }

    /// This tensor if it is contiguous, else a contiguous copy.
    pub fn contiguous(&self) -> Result<Tensor> {
        self.contiguous_in(MemoryFormat::Contiguous)
    }

    /// This tensor if it is contiguous in `format`, else a copy that is.
    pub fn contiguous_in(&self, format: MemoryFormat) -> Result<Tensor> {
        if self.peek(|data| data.check_defined().map(|()| data.layout.is_contiguous_in(format)))? {
            return Ok(self.clone());
        }
        if format == MemoryFormat::Preserve {
            fail!(Argument, "`contiguous` cannot preserve a layout that is not contiguous"; "use `clone`");
        }
        self.copy_in(format)
    }

    /// This tensor if it has the dtype and device, else a converted copy.
    pub fn to(&self, dtype: DType, device: Device) -> Result<Tensor> {
        self.convert((dtype, device), false, false)
    }

    /// This tensor if it has the dtype, else a converted copy.
    pub fn to_dtype(&self, dtype: DType) -> Result<Tensor> {
        self.convert(dtype, false, false)
    }

    /// This tensor if it is on the device, else a copy there.
    pub fn to_device(&self, device: Device) -> Result<Tensor> {
        self.convert(device, false, false)
    }

    /// PyTorch's `to` in full: the dtype, device and memory format of `options`, in a copy if it takes one or `copy`.
    ///
    /// With `non_blocking`, a copy from pinned memory, or to the host, is only queued. Reading the result waits for it.
    pub fn convert(&self, options: impl Into<Options>, non_blocking: bool, copy: bool) -> Result<Tensor> {
        let (data, options) = (self.snapshot()?, options.into());
        let (dtype, device) = (options.dtype.unwrap_or(data.dtype), options.device.unwrap_or(data.device()));
        let format = options.memory_format.unwrap_or(MemoryFormat::Preserve);
        let has_format = format == MemoryFormat::Preserve || format == data.layout.suggested_format();
        if !copy && dtype == data.dtype && device == data.device() && has_format {
            return Ok(self.clone());
        }
        let is_download = non_blocking && data.device().is_cuda() && !device.is_cuda();
        let out = Strided::allocate(
            data.layout.for_copy(format)?,
            dtype,
            if is_download { Heap::pinned()? } else { Heap::of(device)? },
            false,
        )?;
        out.copy_from(&data, non_blocking)?;
        Tensor::computed(out, "ToCopyBackward0", &[self], unchanged)
    }

    /// This tensor if it is in page-locked host memory, else a copy there with the same strides.
    pub fn pin_memory(&self) -> Result<Tensor> {
        let data = self.snapshot()?;
        if data.device().is_cuda() {
            fail!(Device, "only host memory can be pinned, and this tensor is on {}", data.device(); "call `cpu()` first");
        }
        if data.storage.is_pinned() {
            return Ok(self.clone());
        }
        let layout = if data.layout.has_internal_overlap()? {
            data.layout.preserved()
        } else {
            crate::layout::Layout { offset: 0, ..data.layout.clone() }
        };
        let out = Strided::allocate(layout, data.dtype, Heap::pinned()?, false)?;
        out.copy_from(&data, false)?;
        Tensor::computed(out, "PinMemoryBackward0", &[self], unchanged)
    }

    /// Copies `source` here, from any device, broadcasting and converting it.
    pub fn copy_(&self, source: &Tensor) -> Result<&Tensor> {
        self.copy_from(source, false)
    }

    /// As [`copy_`](Self::copy_); with `non_blocking`, a copy to or from pinned memory is only queued.
    pub fn copy_from(&self, source: &Tensor, non_blocking: bool) -> Result<&Tensor> {
        let (data, from) = (self.snapshot()?, source.snapshot()?);
        self.mutate(
            &data,
            "CopyBackwards",
            &[self, source],
            || data.copy_from(&from, non_blocking),
            overwritten,
        )
        .map(|()| self)
    }

    /// Sets every element to a number, or to the value of a 0-dim tensor.
    pub fn fill_<'a>(&self, value: impl Into<Operand<'a>>) -> Result<&Tensor> {
        self.fill_named(value.into(), "FillBackward2")
    }

    /// Sets every element to zero.
    pub fn zero_(&self) -> Result<&Tensor> {
        self.fill_named(0.into(), "ZeroBackward0")
    }

    fn fill_named(&self, value: Operand, name: &'static str) -> Result<&Tensor> {
        let data = self.snapshot()?;
        let source;
        let (input, name) = match value {
            Operand::Scalar(number) => (Input::Value(number.check_fits(data.dtype)?), name),
            Operand::Tensor(tensor) => {
                source = tensor.snapshot()?;
                if source.ndim() > 0 {
                    fail!(Shape, "`fill_` takes a number or a 0-dim tensor, not shape {:?}", source.sizes(); "`copy_` takes a whole tensor");
                }
                data.check_no_internal_overlap()?;
                (
                    if source.device() == data.device() {
                        Input::Elements(&source)
                    } else {
                        Input::Value(source.first()?)
                    },
                    "FillBackward3",
                )
            }
        };
        self.mutate(&data, name, &[self.into(), value], || data.fill(input), overwritten).map(|()| self)
    }
}
