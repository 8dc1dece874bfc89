//! The Create group.

use super::default_device;
use crate::base::{DType, Device, Kind, Result, Scalar, Site, fail};
use crate::layout::{Layout, MemoryFormat, check_sizes};
use crate::memory::{Heap, Storage};
use crate::plan::{Input, Strided, check_computed};
use crate::tensor::Tensor;

/// The keywords of functions that make tensors. `()`, a dtype, a device or both convert to it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Options {
    /// By default `float32`, or what the values or the model tensor suggest.
    pub dtype: Option<DType>,
    /// By default [`default_device`], or the model tensor's.
    pub device: Option<Device>,
    /// By default contiguous, or the model tensor's order of dimensions.
    pub memory_format: Option<MemoryFormat>,
    /// Whether to use page-locked host memory.
    pub pin_memory: bool,
    /// Whether it is a leaf that gets a gradient.
    pub requires_grad: bool,
}

impl From<()> for Options {
    fn from((): ()) -> Self {
        Options::default()
    }
}

impl From<DType> for Options {
    fn from(dtype: DType) -> Self {
        Options { dtype: Some(dtype), ..Options::default() }
    }
}

impl From<Device> for Options {
    fn from(device: Device) -> Self {
        Options { device: Some(device), ..Options::default() }
    }
}

impl From<(DType, Device)> for Options {
    fn from((dtype, device): (DType, Device)) -> Self {
        Options { dtype: Some(dtype), ..device.into() }
    }
}

impl Options {
    /// With the dtype and device of `model` where none is given, as for `new_zeros` and its kin.
    pub fn or_like(self, model: &Tensor) -> Result<Options> {
        let data = model.snapshot()?;
        Ok(Options {
            dtype: self.dtype.or(Some(data.dtype)),
            device: self.device.or(Some(data.device())),
            ..self
        })
    }

    pub(super) fn or_dtype(self, dtype: DType) -> Options {
        Options { dtype: self.dtype.or(Some(dtype)), ..self }
    }

    pub(crate) fn dtype(self) -> DType {
        self.dtype.unwrap_or(DType::F32)
    }

    #[inline]
    pub(crate) fn heap(self) -> Result<&'static Heap> {
        match (self.pin_memory, self.device) {
            (false, device) => Heap::of(device.map_or_else(default_device, Ok)?),
            (true, None | Some(Device::Cpu)) => Heap::pinned(),
            (true, Some(device)) => fail!(Device, "only host memory can be pinned, not {device}"),
        }
    }

    #[inline(always)]
    pub(crate) fn layout(self, sizes: &[i64]) -> Result<Layout> {
        check_sizes(sizes)?;
        Layout::formatted(sizes, self.memory_format.unwrap_or_default())
    }

    /// The layout of a tensor like `model`.
    pub(crate) fn layout_like(self, model: &Tensor) -> Result<Layout> {
        model.snapshot()?.layout.for_copy(self.memory_format.unwrap_or(MemoryFormat::Preserve))
    }

    /// A tensor filled with `value`, or never written.
    fn make(self, layout: Layout, value: Option<Scalar>) -> Result<Tensor> {
        let dtype = self.dtype();
        value.map(|value| value.check_fits(dtype)).transpose()?;
        let data = Strided::allocate(layout, dtype, self.heap()?, value.is_none())?;
        if let Some(value) = value.filter(|value| value.to_bits(dtype) != 0) {
            data.fill(Input::Value(value))?;
        }
        self.finish(data)
    }

    /// A tensor of `values`, which nothing else uses, moved to this heap if they are not there.
    pub(crate) fn place(self, values: Strided) -> Result<Tensor> {
        let heap = self.heap()?;
        if values.storage.heap() == Some(heap) && values.dtype == self.dtype() {
            return self.finish(values);
        }
        let data = Strided::allocate(values.layout.preserved(), self.dtype(), heap, false)?;
        data.copy_from(&values, false)?;
        self.finish(data)
    }

    #[inline(always)]
    fn finish(self, data: Strided) -> Result<Tensor> {
        let tensor = Tensor::new(data);
        if self.requires_grad {
            tensor.requires_grad_(true)?;
        }
        Ok(tensor)
    }
}

impl Tensor {
    /// PyTorch's `tensor`: `values` in row-major order. The highest kind among them decides the default dtype.
    pub fn from_values(values: &[Scalar], shape: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        let options = options
            .into()
            .or_dtype(values.iter().map(|value| value.default_dtype()).max().unwrap_or(DType::F32));
        let dtype = options.dtype();
        if dtype.kind() == Kind::Int {
            for &value in values {
                // Floats are cut to whole numbers first, and unlike `fill_` this takes no negative unsigned ones.
                let whole =
                    if value.kind() == Kind::Float { Scalar::Float(value.to_f64().trunc()) } else { value };
                if whole.check_fits(dtype)?.to_i64() < dtype.int_range().0 && dtype != DType::U64 {
                    fail!(Argument, "{value} does not fit in {dtype}"; "use a signed dtype");
                }
            }
        }
        options.place(Tensor::from_scalars(values, shape, dtype, Device::Cpu)?.snapshot()?)
    }

    /// PyTorch's `tensor` of a tensor: a copy outside the graph, by default with this dtype and device.
    pub fn to_leaf(&self, options: impl Into<Options>) -> Result<Tensor> {
        let (data, options) = (self.snapshot()?, options.into().or_like(self)?);
        let copy = Strided::allocate(options.layout_like(self)?, options.dtype(), options.heap()?, false)?;
        copy.copy_from(&data, false)?;
        options.finish(copy)
    }

    /// Elements that were never written. They read as zero.
    pub fn empty(sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into();
        options.make(options.layout(sizes)?, None)
    }

    /// As [`empty`](Self::empty), with the given strides.
    pub fn empty_strided(sizes: &[i64], strides: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        options.into().make(Layout::new(sizes, strides, 0)?, None)
    }

    /// Zeros.
    pub fn zeros(sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        Tensor::full(sizes, 0.0, options)
    }

    /// Ones.
    pub fn ones(sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        Tensor::full(sizes, 1.0, options)
    }

    /// One value everywhere. Its kind decides the default dtype.
    pub fn full(sizes: &[i64], value: impl Into<Scalar>, options: impl Into<Options>) -> Result<Tensor> {
        let value = value.into();
        let options = options.into().or_dtype(value.default_dtype());
        options.make(options.layout(sizes)?, Some(value))
    }

    /// [`empty`](Self::empty) with this tensor's shape, dtype, device and order of dimensions.
    pub fn empty_like(&self, options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into().or_like(self)?;
        options.make(options.layout_like(self)?, None)
    }

    /// Zeros, laid out as by [`empty_like`](Self::empty_like).
    pub fn zeros_like(&self, options: impl Into<Options>) -> Result<Tensor> {
        self.full_like(0, options)
    }

    /// Ones, laid out as by [`empty_like`](Self::empty_like).
    pub fn ones_like(&self, options: impl Into<Options>) -> Result<Tensor> {
        self.full_like(1, options)
    }

    /// One value everywhere, laid out as by [`empty_like`](Self::empty_like).
    pub fn full_like(&self, value: impl Into<Scalar>, options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into().or_like(self)?;
        options.make(options.layout_like(self)?, Some(value.into()))
    }

    /// From `start` by `step`, up to but without `end`.
    pub fn arange(
        start: impl Into<Scalar>,
        end: impl Into<Scalar>,
        step: impl Into<Scalar>,
        options: impl Into<Options>,
    ) -> Result<Tensor> {
        let bounds @ [start, end, step] = [start.into(), end.into(), step.into()];
        let has_float = bounds.iter().any(|bound| bound.kind() == Kind::Float);
        let options = options.into().or_dtype(if has_float { DType::F32 } else { DType::I64 });
        let dtype = options.dtype();
        if dtype == DType::Bool {
            fail!(DType, "`arange` is not defined for bool");
        }
        let [from, to, by] = bounds.map(Scalar::to_f64);
        if !from.is_finite()
            || !to.is_finite()
            || by == 0.0
            || by.is_nan()
            || (by > 0.0 && to < from)
            || (by < 0.0 && to > from)
        {
            fail!(Argument, "there is no range from {start} to {end} by {step}"; "the bounds must be finite, and the step must lead from one towards the other");
        }
        let count = if has_float {
            ((to - from) / by).ceil() as u128
        } else {
            u128::from(end.to_i64().abs_diff(start.to_i64()).div_ceil(step.to_i64().unsigned_abs()))
        };
        let Ok(count) = i64::try_from(count) else {
            fail!(Limit, "the range from {start} to {end} by {step} is too long to count")
        };
        let [start, step] =
            [start, step].map(|bound| bound.cast(if dtype.is_float() { DType::F64 } else { DType::I64 }));
        options.place(Strided::ramp(count, start, step, dtype, options.heap()?.device())?)
    }

    /// `steps` evenly spaced values from `start` to `end`, with both.
    pub fn linspace(
        start: impl Into<Scalar>,
        end: impl Into<Scalar>,
        steps: i64,
        options: impl Into<Options>,
    ) -> Result<Tensor> {
        let options = options.into();
        let (dtype, device) = (options.dtype(), options.heap()?.device());
        let layout = options.layout(&[steps])?;
        if dtype == DType::Bool && steps > 1 {
            fail!(DType, "`linspace` is not defined for bool");
        }
        let (start, end) = (
            start.into().check_fits(dtype)?.cast(dtype).to_f64(),
            end.into().check_fits(dtype)?.cast(dtype).to_f64(),
        );
        let precision = if dtype.is_float() { dtype.widened() } else { DType::F64 };
        let rounded = |value: f64| Scalar::Float(value).cast(precision).to_f64();
        let step = if steps > 1 { rounded(rounded(end - start) / (steps - 1) as f64) } else { 0.0 };
        // Each half is measured from its own end, so that both ends are exact.
        let front = if steps == 1 { 1 } else { steps / 2 };
        let rising = Strided::ramp(front, start.into(), step.into(), dtype, device)?;
        let falling = Strided::ramp(steps - front, end.into(), (-step).into(), dtype, device)?
            .flipped(crate::layout::DimSet::ALL)?;
        options.place(Strided::concatenated([&rising, &falling].into_iter(), 0, &layout, dtype, device)?)
    }

    /// Ones on the diagonal and zeros elsewhere.
    pub fn eye(rows: i64, columns: i64, options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into();
        check_computed(options.dtype())?;
        let data =
            Strided::allocate(options.layout(&[rows, columns])?, options.dtype(), options.heap()?, false)?;
        data.with(data.layout.diagonal(0, 0, 1)?).fill(Input::Value(Scalar::Int(1)))?;
        options.finish(data)
    }

    /// `count` elements of a copy of `bytes`, from byte `offset`; all of them if `count` is negative.
    /// The storage is on the host, and cannot be resized.
    pub fn from_buffer(
        bytes: &[u8],
        dtype: DType,
        count: i64,
        offset: i64,
        requires_grad: bool,
    ) -> Result<Tensor> {
        let Some(rest) = usize::try_from(offset)
            .ok()
            .and_then(|offset| bytes.get(offset..))
            .filter(|rest| !rest.is_empty())
        else {
            fail!(Argument, "offset {offset} is not inside a buffer of {} bytes", bytes.len());
        };
        let len = usize::try_from(count).map_or(rest.len(), |count| count.saturating_mul(dtype.size()));
        if len == 0 || len > rest.len() || !len.is_multiple_of(dtype.size()) {
            fail!(
                Argument,
                "the {} bytes from offset {offset} do not make {} elements of {dtype}",
                rest.len(),
                if count < 0 { "whole".into() } else { count.to_string() }
            );
        }
        let layout = Layout::contiguous(&[(len / dtype.size()) as i64]);
        let values = Tensor::from_slice(&rest[..len], &[len as i64])?.storage();
        let storage = Storage::from_data_ptr(&mut values.release()?, false)?.borrow();
        Options { requires_grad, ..dtype.into() }.finish(Strided {
            storage,
            dtype,
            layout,
            made: Site::current(),
        })
    }
}
