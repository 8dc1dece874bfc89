//! A storage's bytes as values, as on PyTorch's `UntypedStorage`.

use crate::base::{DType, Device, Result, Scalar, fail};
use crate::layout::Layout;
use crate::memory::{Heap, Storage};
use crate::tensor::Tensor;

impl Storage {
    /// All of it, as a `uint8` tensor with a version counter of its own.
    pub fn as_bytes(&self) -> Result<Tensor> {
        Tensor::from_storage(self, DType::U8, Layout::contiguous(&[self.nbytes() as i64]))
    }

    /// One byte. A negative index counts from the end.
    pub fn get(&self, index: i64) -> Result<u8> {
        Ok(self.as_bytes()?.select(0, index)?.item()?.to_i64() as u8)
    }

    /// Sets one byte.
    pub fn set(&self, index: i64, byte: impl Into<Scalar>) -> Result<()> {
        self.as_bytes()?.select(0, index)?.fill_(byte.into()).map(drop)
    }

    /// Sets every byte.
    pub fn fill_(&self, byte: impl Into<Scalar>) -> Result<()> {
        self.as_bytes()?.fill_(byte.into()).map(drop)
    }

    /// Copies the bytes of an equally long storage here, from any device.
    pub fn copy_(&self, source: &Storage, non_blocking: bool) -> Result<()> {
        let (to, from) = (self.as_bytes()?, source.as_bytes()?);
        if to.numel() != from.numel() {
            fail!(Shape, "a storage of {} bytes cannot be copied to one of {}", from.numel(), to.numel(); "`resize_` one of them first");
        }
        to.copy_from(&from, non_blocking).map(drop)
    }

    /// A resizable copy from `heap`.
    pub fn copy_to(&self, heap: &'static Heap, non_blocking: bool) -> Result<Storage> {
        let from = self.as_bytes()?;
        let copy = Storage::allocate(heap, from.numel() as usize, true)?;
        copy.as_bytes()?.copy_from(&from, non_blocking)?;
        Ok(copy)
    }

    /// PyTorch's `clone`: a resizable copy on the same device.
    pub fn copy(&self) -> Result<Storage> {
        self.copy_to(Heap::of(self.device())?, false)
    }

    /// This storage if it is on the device, else a copy there.
    pub fn to_device(&self, device: Device, non_blocking: bool) -> Result<Storage> {
        self.check_valid()?;
        if device == self.device() { Ok(self.clone()) } else { self.copy_to(Heap::of(device)?, non_blocking) }
    }

    /// This storage if it is page-locked, else a copy that is.
    pub fn pin_memory(&self) -> Result<Storage> {
        if self.device().is_cuda() {
            fail!(Device, "only host memory can be pinned, and this storage is on {}", self.device(); "call `cpu()` first");
        }
        if self.is_pinned() { Ok(self.clone()) } else { self.copy_to(Heap::pinned()?, false) }
    }

    /// A copy of its bytes.
    pub fn to_vec(&self) -> Result<Vec<u8>> {
        self.as_bytes()?.to_vec()
    }
}
