//! Elements as Rust values: reading them, filling new tensors, and lending them out.

use half::{bf16, f16};
use ndarray::{ArrayViewD, ArrayViewMutD, IxDyn, ShapeBuilder, StrideShape};

use super::Strided;
use crate::base::{DType, Device, Result, Scalar, fail, human_bytes};
use crate::layout::MemoryFormat;
use crate::memory::Heap;

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that is the element of a dtype.
pub trait Element: Copy + Default + Into<Scalar> + Send + Sync + sealed::Sealed + 'static {
    /// That dtype.
    const DTYPE: DType;
}

macro_rules! elements {
    ($($rust:ty => $dtype:ident),+) => {$(
        impl sealed::Sealed for $rust {}
        impl Element for $rust {
            const DTYPE: DType = DType::$dtype;
        }
    )+};
}
elements!(bool => Bool, u8 => U8, i8 => I8, i16 => I16, i32 => I32, i64 => I64, f16 => F16, bf16 => BF16, f32 => F32, f64 => F64);

impl Strided {
    /// A new contiguous host tensor, whose zeroed bytes `fill` sets as values of `T`.
    pub fn filled<T: Element>(
        sizes: &[i64],
        dtype: DType,
        fill: impl FnOnce(&mut [T]) -> Result<()>,
    ) -> Result<Strided> {
        let out = Strided::zeros_of(sizes, dtype, Device::Cpu)?;
        let range = out.byte_range();
        if range.is_empty() {
            return fill(&mut []).map(|()| out);
        }
        let address = out.storage.lock().prepare(range.clone(), T::DTYPE, out.made, true, false)?;
        // SAFETY: the memory is aligned, zeroed (a value of every element type), and not yet anyone else's.
        fill(unsafe { std::slice::from_raw_parts_mut(address as *mut T, range.len() / size_of::<T>()) })?;
        Ok(out)
    }

    /// The first element. Waits for the device.
    #[inline]
    pub fn first(&self) -> Result<Scalar> {
        let start = self.byte_range().start;
        let range = start..start.saturating_add(self.dtype.size());
        let mut contents = self.storage.lock();
        contents.check_bounds(&(start..range.end.max(self.byte_range().end)), self.made)?;
        contents.read_bytes(range, self.dtype, self.made, |bytes| Scalar::from_bytes(bytes, self.dtype))
    }

    /// Every element, in row-major order.
    pub fn scalars(&self) -> Result<Vec<Scalar>> {
        self.check_bounds()?;
        let (range, itemsize) = (self.byte_range(), self.dtype.size());
        let mut scalars = reserved(self.numel() as usize)?;
        // Fetching the gaps too spares a kernel, unless they are most of it.
        if self.device().is_cuda() && range.len() > (4 * itemsize * self.numel() as usize).max(1 << 16) {
            return self.duplicate(MemoryFormat::Contiguous)?.scalars();
        }
        self.storage.lock().read_bytes(range.clone(), self.dtype, self.made, |bytes| {
            self.layout.for_each_offset(|at| {
                scalars.push(Scalar::from_bytes(&bytes[at as usize * itemsize - range.start..], self.dtype))
            });
        })?;
        Ok(scalars)
    }

    /// Lends the bytes of a contiguous host tensor.
    pub fn lend_bytes<R>(&self, read: impl FnOnce(&[u8]) -> R) -> Result<R> {
        let range = self.byte_range();
        if range.is_empty() {
            return Ok(read(&[]));
        }
        self.storage.lend(range.clone(), self.dtype, self.made, false, |address| {
            // SAFETY: during the loan the range is initialised host memory that nothing changes or frees.
            read(unsafe { std::slice::from_raw_parts(address as *const u8, range.len()) })
        })
    }

    /// Lends a host tensor as an ndarray view with the same strides.
    pub fn lend_array<T: Element, R>(&self, read: impl FnOnce(ArrayViewD<T>) -> R) -> Result<R> {
        self.lend_elements(false, |shape, first: *mut T| {
            // SAFETY: `lend_elements` gives a valid pointer for this shape, to elements that nothing changes meanwhile.
            read(unsafe { ArrayViewD::from_shape_ptr(shape, first) })
        })
    }

    /// Lends a host tensor as a mutable ndarray view with the same strides.
    pub fn lend_array_mut<T: Element, R>(&self, write: impl FnOnce(ArrayViewMutD<T>) -> R) -> Result<R> {
        if self.numel() > 0 && self.layout.may_overlap() {
            fail!(Overlap, "ndarray cannot borrow shape {:?} with strides {:?} mutably", self.sizes(), self.layout.strides(); "borrow a `clone()`");
        }
        let result = self.lend_elements(true, |shape, first: *mut T| {
            // SAFETY: `lend_elements` gives a valid pointer for this shape, and the loan is exclusive; no elements coincide.
            write(unsafe { ArrayViewMutD::from_shape_ptr(shape, first) })
        })?;
        self.storage.lock().mark_elements_written(&self.layout, self.dtype.size());
        Ok(result)
    }

    fn lend_elements<T: Element, R>(
        &self,
        mutable: bool,
        borrow: impl FnOnce(StrideShape<IxDyn>, *mut T) -> R,
    ) -> Result<R> {
        if self.dtype != T::DTYPE {
            fail!(DType, "a {} tensor cannot be borrowed as {}", self.dtype, T::DTYPE; "convert it first");
        }
        let sizes = IxDyn(&self.sizes().iter().map(|&size| size as usize).collect::<Vec<_>>());
        if self.numel() == 0 {
            return Ok(borrow(sizes.into(), std::ptr::dangling_mut()));
        }
        let strides: Vec<_> =
            (0..self.ndim()).map(|dim| self.layout.broadcast_stride(dim, self.ndim()) as usize).collect();
        self.storage.lend(self.byte_range(), self.dtype, self.made, mutable, |address| {
            if T::DTYPE == DType::Bool {
                let mut highest = 0;
                let reached = crate::layout::Layout { offset: 0, ..self.layout.footprint() };
                // SAFETY: these are the lent elements, read as the plain bytes that they are.
                reached.for_each_offset(|at| highest |= unsafe { *((address + at as usize) as *const u8) });
                if highest > 1 {
                    fail!(DType, "this bool tensor holds bytes other than 0 and 1"; "borrow `t.ne(false)`");
                }
            }
            Ok(borrow(sizes.strides(IxDyn(&strides)), address as *mut T))
        })?
    }
}

/// An empty vector with room for `count` values, or `out_of_memory`.
pub(crate) fn reserved<T>(count: usize) -> Result<Vec<T>> {
    let nbytes = count.saturating_mul(size_of::<T>());
    Heap::of(Device::Cpu)?.check_room(nbytes)?;
    let mut values = Vec::new();
    if values.try_reserve_exact(count).is_err() {
        fail!(OutOfMemory, "the system refused {} for {count} values", human_bytes(nbytes));
    }
    Ok(values)
}
