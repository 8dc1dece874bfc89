//! Values in and out of tensors: slices, bytes, numbers and ndarray arrays.

use ndarray::{ArrayD, ArrayRef, ArrayViewD, ArrayViewMutD, Dimension};

use super::Tensor;
use crate::base::{DType, Device, Dims, Result, Scalar, Site, fail};
use crate::layout::{Layout, check_sizes};
use crate::memory::Storage;
use crate::plan::{Element, MapOp, Strided, reserved};

fn check_count(count: usize, shape: &[i64]) -> Result<()> {
    check_sizes(shape)?;
    if shape.iter().product::<i64>() as usize != count {
        fail!(Shape, "{count} values cannot fill the shape {shape:?}");
    }
    Ok(())
}

impl Tensor {
    /// A host tensor with a copy of `values`, in row-major order.
    pub fn from_slice<T: Element>(values: &[T], shape: &[i64]) -> Result<Tensor> {
        check_count(values.len(), shape)?;
        Tensor::from_elements(shape, |elements| {
            elements.copy_from_slice(values);
            Ok(())
        })
    }

    /// A contiguous host tensor whose elements, zero at first, `fill` sets.
    pub fn from_elements<T: Element>(
        shape: &[i64],
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Tensor> {
        Strided::filled(shape, T::DTYPE, fill).map(Tensor::new)
    }

    /// A contiguous host tensor of any dtype whose bytes, zero at first, `fill` sets.
    pub fn from_bytes(
        shape: &[i64],
        dtype: DType,
        fill: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Tensor> {
        Strided::filled(shape, dtype, fill).map(Tensor::new)
    }

    /// A tensor of `values`, in row-major order, each converted to `dtype`.
    pub fn from_scalars(values: &[Scalar], shape: &[i64], dtype: DType, device: Device) -> Result<Tensor> {
        check_count(values.len(), shape)?;
        let host = Strided::filled(shape, dtype, |bytes: &mut [u8]| {
            for (element, value) in bytes.chunks_exact_mut(dtype.size()).zip(values) {
                element.copy_from_slice(&value.to_bits(dtype).to_le_bytes()[..dtype.size()]);
            }
            Ok(())
        })?;
        host.converted(dtype, device).map(Tensor::new)
    }

    /// A tensor on an existing storage, which must hold the layout.
    pub fn from_storage(storage: &Storage, dtype: DType, layout: Layout) -> Result<Tensor> {
        storage.check_valid()?;
        let data = Strided { storage: storage.borrow(), dtype, layout, made: Site::current() };
        data.check_bounds()?;
        Ok(Tensor::new(data))
    }

    /// A host tensor with a copy of an ndarray array.
    pub fn from_ndarray<T: Element, D: Dimension>(array: &ArrayRef<T, D>) -> Result<Tensor> {
        let shape: Dims = array.shape().iter().map(|&size| size as i64).collect();
        Tensor::from_elements(&shape, |elements| {
            if let Ok(mut target) = ndarray::ArrayViewMut::from_shape(array.raw_dim(), elements) {
                target.assign(array);
            }
            Ok(())
        })
    }

    /// The only element.
    #[inline]
    pub fn item(&self) -> Result<Scalar> {
        let data = self.snapshot()?;
        if data.numel() != 1 {
            fail!(Shape, "`item` needs exactly one element, but the shape is {:?}", data.sizes();
                "reduce it first, with `any()`, `all()` or `sum()`, or use `tolist()`");
        }
        data.first()
    }

    /// Every element, in row-major order, from any device.
    pub fn scalars(&self) -> Result<Vec<Scalar>> {
        self.snapshot()?.scalars()
    }

    /// Every element converted to `T`, in row-major order, from any device.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        let mut values = reserved(self.numel() as usize)?;
        let mut host = self.snapshot()?.converted(T::DTYPE, Device::Cpu)?;
        if T::DTYPE == DType::Bool {
            host = host.mapped(MapOp::Ne, &[crate::plan::Input::Value(false.into())])?;
        }
        host.contiguous()?
            .lend_array(|array| values.extend_from_slice(array.as_slice().unwrap_or_default()))?;
        Ok(values)
    }

    /// A copy as an ndarray array of `T`, from any device.
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        let shape: Vec<usize> = self.shape().iter().map(|&size| size as usize).collect();
        ArrayD::from_shape_vec(shape, self.to_vec()?)
            .or_else(|error| fail!(Shape, "ndarray refused the shape: {error}"))
    }

    /// Shows `read` the elements' bytes in row-major order: the tensor's own if it is contiguous and on the host,
    /// else a copy's. Until it returns, writes to those bytes' storage are refused.
    pub fn with_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let data = self.snapshot()?;
        let dtype = data.dtype;
        data.contiguous()?.converted(dtype, Device::Cpu)?.lend_bytes(read)
    }

    /// Lends a host tensor as an ndarray view, without a copy. Until `read` returns, writes to its storage are refused.
    pub fn with_ndarray<T: Element, R>(&self, read: impl FnOnce(ArrayViewD<T>) -> R) -> Result<R> {
        self.snapshot()?.lend_array(read)
    }

    /// Lends a host tensor as a mutable ndarray view, without a copy. It counts as an in-place write that autograd
    /// does not record. Until `write` returns, every other use of its storage is refused.
    pub fn with_ndarray_mut<T: Element, R>(&self, write: impl FnOnce(ArrayViewMutD<T>) -> R) -> Result<R> {
        let data = self.snapshot()?;
        self.write(&data, || data.lend_array_mut(write))
    }
}
