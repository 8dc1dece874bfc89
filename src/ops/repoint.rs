//! The Re-point group: making a tensor address other elements.

use crate::autograd::Tape;
use crate::base::{Dims, Result, fail};
use crate::layout::{Layout, MemoryFormat, check_sizes};
use crate::memory::{Heap, Storage, ViewKind};
use crate::plan::Strided;
use crate::tensor::Tensor;
use crate::tensor::graph::{Node, Rule};

impl Tensor {
    /// Takes new sizes, contiguous in `format`, and grows the storage if it must. It never shrinks it.
    /// With the same sizes and no format, nothing happens.
    pub fn resize_(&self, sizes: &[i64], format: Option<MemoryFormat>) -> Result<&Tensor> {
        let data = self.snapshot()?;
        check_sizes(sizes)?;
        let unchanged = format.is_none() && data.sizes() == sizes;
        let layout = if unchanged {
            data.layout.clone()
        } else {
            Layout::formatted(sizes, format.unwrap_or_default())?
        };
        self.resize_to(data, layout, unchanged, format.is_some())
    }

    /// As [`resize_`](Self::resize_), with the given strides: ATen's `resize_impl_`.
    pub fn resize_strided_(&self, sizes: &[i64], strides: &[i64]) -> Result<&Tensor> {
        let data = self.snapshot()?;
        let layout = Layout::new(sizes, strides, data.layout.offset)?;
        let unchanged = layout == data.layout;
        self.resize_to(data, layout, unchanged, false)
    }

    /// As [`resize_`](Self::resize_), to the shape of `model`. `Preserve` takes its format too.
    pub fn resize_as_(&self, model: &Tensor, format: Option<MemoryFormat>) -> Result<&Tensor> {
        let model = model.snapshot()?.layout;
        self.resize_(
            &model.sizes,
            format.map(
                |format| if format == MemoryFormat::Preserve { model.suggested_format() } else { format },
            ),
        )
    }

    fn resize_to(&self, data: Strided, layout: Layout, unchanged: bool, formatted: bool) -> Result<&Tensor> {
        if self.requires_grad() {
            fail!(Autograd, "a tensor that requires a gradient cannot be resized"; "resize its `detach()`, or its `storage()`");
        }
        if unchanged {
            return Ok(self);
        }
        let bumps = !formatted || *layout.sizes != *data.sizes();
        let resized = Strided { layout: Layout { offset: data.layout.offset, ..layout }, ..data };
        resized.storage.grow_to(Strided::bytes_needed(&resized.layout, resized.dtype)?)?;
        self.repoint(resized, &ViewKind { name: "resize_", backward: "" });
        if bumps {
            self.bump_version();
        }
        Ok(self)
    }

    /// Addresses `layout` on `storage`, which grows if it must.
    pub fn set_(&self, storage: &Storage, layout: Layout) -> Result<&Tensor> {
        self.set_from(storage, &layout, None, None)
    }

    /// As [`set_`](Self::set_) without strides. As in `resize_`, the same sizes keep theirs, and others are contiguous.
    pub fn set_sized_(&self, storage: &Storage, offset: i64, sizes: &[i64]) -> Result<&Tensor> {
        check_sizes(sizes)?;
        let (own, layout) = (self.layout(), Layout::new(sizes, &Layout::contiguous(sizes).strides, offset)?);
        self.set_from(storage, &layout, (own.sizes == layout.sizes).then_some(own.strides), None)
    }

    /// The storage grows to hold `layout`, whose strides `kept` may replace.
    fn set_from(
        &self,
        storage: &Storage,
        layout: &Layout,
        kept: Option<Dims>,
        source: Option<&Tensor>,
    ) -> Result<&Tensor> {
        let data = self.snapshot()?;
        storage.check_valid()?;
        if storage.device() != data.device() {
            fail!(Device, "a tensor on {} cannot be set to a storage on {}", data.device(), storage.device());
        }
        let recorded = Tape::is_wanted(&[Some(self), source]);
        if recorded {
            self.check_recordable_write()?;
        }
        let inputs = [self].into_iter().chain(source).filter(|_| recorded);
        let edges = inputs.map(Tensor::edge).collect::<Result<_>>()?;
        storage.grow_to(Strided::bytes_needed(layout, data.dtype)?)?;
        let layout = Layout { strides: kept.unwrap_or_else(|| layout.strides.clone()), ..layout.clone() };
        self.repoint(
            Strided { storage: storage.borrow(), layout, ..data },
            &ViewKind { name: "set_", backward: "" },
        );
        self.bump_version();
        if recorded {
            self.set_node(Node::new("NotImplemented", edges, Rule::Missing("set_"), None));
        }
        Ok(self)
    }

    /// Addresses the whole of `storage`, as one dimension.
    pub fn set_to_storage_(&self, storage: &Storage) -> Result<&Tensor> {
        self.set_sized_(storage, 0, &[(storage.nbytes() / self.dtype().size()) as i64])
    }

    /// Addresses the elements of `tensor`, but keeps its own version counter.
    pub fn set_to_tensor_(&self, tensor: &Tensor) -> Result<&Tensor> {
        let (own, source) = (self.snapshot()?, tensor.snapshot()?);
        if own.dtype != source.dtype {
            fail!(DType, "a {} tensor cannot be set to one of {}", own.dtype, source.dtype; "`set_(source.storage())` shares the bytes");
        }
        self.set_from(&source.storage, &source.layout, None, Some(tensor))
    }

    /// Becomes empty, on a new storage.
    pub fn set_empty_(&self) -> Result<&Tensor> {
        self.set_to_storage_(&Storage::for_tensor(Heap::of(self.device())?, 0, false, true)?)
    }

    /// PyTorch's `.data = source`: takes its elements, dtype and device, unseen by autograd and the version counter.
    pub fn set_data(&self, source: &Tensor) -> Result<()> {
        self.snapshot()?;
        let source = source.snapshot()?;
        if self.requires_grad() && !source.dtype.is_float() {
            fail!(Autograd, "a tensor that requires a gradient cannot take {} data", source.dtype);
        }
        self.repoint(source, &ViewKind { name: "data", backward: "" });
        Ok(())
    }
}
