//! The View group: other shapes on the same elements.

use crate::base::{Code, DType, Dims, Error, Result, Site, fail};
use crate::layout::{DimSet, Layout, MemoryFormat, broadcast_shapes, infer_sizes, wrap_dim, wrap_index};
use crate::memory::ViewKind;
use crate::tensor::{Sharing, Tensor, ViewOrigin};

const VIEW: ViewKind = ViewKind { name: "view", backward: "ViewBackward0" };
const TRANSPOSE: ViewKind = ViewKind { name: "transpose", backward: "TransposeBackward0" };
const T: ViewKind = ViewKind { name: "t", backward: "TBackward0" };
const SQUEEZE: ViewKind = ViewKind { name: "squeeze", backward: "SqueezeBackward0" };
const UNSQUEEZE: ViewKind = ViewKind { name: "unsqueeze", backward: "UnsqueezeBackward0" };
const AS_STRIDED: ViewKind = ViewKind { name: "as_strided", backward: "AsStridedBackward0" };

/// Refuses a 0-dim tensor, and wraps the dimension.
#[inline]
pub(super) fn existing_dim(function: &str, dim: i64, ndim: usize) -> Result<usize> {
    if ndim == 0 {
        fail!(Index, "`{function}` needs a tensor with at least one dimension"; "`unsqueeze(0)` gives it one");
    }
    wrap_dim(dim, ndim)
}

#[inline]
pub(super) fn select(function: &str, layout: &mut Layout, dim: i64, index: i64) -> Result<()> {
    let dim = existing_dim(function, dim, layout.ndim())?;
    layout.select(dim, wrap_index(index, layout.sizes[dim], dim)?);
    Ok(())
}

impl Tensor {
    /// See [`view_with`](Self::view_with).
    #[inline(always)]
    pub(super) fn viewed(
        &self,
        kind: &'static ViewKind,
        relayout: impl Fn(&Layout, &mut Layout) -> Result<()>,
    ) -> Result<Tensor> {
        self.view_with(kind, ViewOrigin::Ordinary, relayout)
    }

    /// The same elements under another shape, in which one size may be -1. Fails where that would need a copy.
    pub fn view(&self, sizes: &[i64]) -> Result<Tensor> {
        self.view_named(&VIEW, sizes)
    }

    fn view_named(&self, kind: &'static ViewKind, sizes: &[i64]) -> Result<Tensor> {
        let stuck = std::cell::Cell::new(None);
        let view = self.viewed(kind, |layout, view| {
            view.reshape(&infer_sizes(sizes, layout.numel())?).map_err(|dims| {
                stuck.set(Some(dims));
                Error::new(Code::Shape, "")
            })
        });
        view.map_err(|error| stuck.get().map_or(error, |dims| self.unviewable(sizes, dims)))
    }

    #[cold]
    fn unviewable(&self, sizes: &[i64], (outer, inner): (usize, usize)) -> Error {
        let layout = self.layout();
        let mut error = Error::new(
            Code::Shape,
            format!(
                "shape {:?} with strides {:?} cannot be viewed as {sizes:?}: dimensions {outer} and {inner} cannot merge",
                layout.sizes(),
                layout.strides()
            ),
        );
        let [(_, found), (size, stride)] =
            [outer, inner].map(|dim| layout.axes().nth(dim).unwrap_or_default());
        let lineage = self.lineage();
        error = match lineage.cause_of_seam(found, stride) {
            Some(step) => {
                error.with_label(step.site, format!("{step} made the layout in which they cannot merge"))
            }
            None => error.with_label(lineage.root, "it was made here, already not contiguous"),
        };
        error
            .with_label(Site::current(), format!("merging dimensions {outer} and {inner} needs strides {} and {stride}, not {found} and {stride}", size.saturating_mul(stride)))
            .with_hint("`reshape` would copy the elements; writes to that copy would not reach this tensor")
    }

    /// The same bytes as elements of another dtype. It has no gradient.
    pub fn view_dtype(&self, dtype: DType) -> Result<Tensor> {
        self.alias(&VIEW, Sharing::Detached, |source, alias| {
            (alias.dtype, alias.layout) = (dtype, source.layout.reinterpreted(source.dtype, dtype)?);
            Ok(())
        })
    }

    /// A view under another shape if there is one, else a copy.
    pub fn reshape(&self, sizes: &[i64]) -> Result<Tensor> {
        self.reshape_named(&ViewKind { name: "reshape", backward: "ViewBackward0" }, sizes)
    }

    fn reshape_named(&self, kind: &'static ViewKind, sizes: &[i64]) -> Result<Tensor> {
        let needs_copy = self.peek(|data| {
            data.check_defined()?;
            Ok::<_, Error>(
                !data.layout.is_contiguous()
                    && data.layout.reshaped(&infer_sizes(sizes, data.numel())?).is_err(),
            )
        })?;
        if !needs_copy {
            return self.view_named(kind, sizes);
        }
        let data = self.snapshot()?;
        let (from, to) = (data.layout.sizes.clone(), infer_sizes(sizes, data.numel())?);
        let copy = data.duplicate(MemoryFormat::Contiguous)?.reshaped(&to)?;
        Tensor::computed(copy, "UnsafeViewBackward0", &[self], |_| {
            Ok(move |grad: &Tensor, _| grad.reshape(&from))
        })
    }

    /// Merges the dimensions from `start` to `end`, as [`reshape`](Self::reshape) would.
    pub fn flatten(&self, start: i64, end: i64) -> Result<Tensor> {
        let shape = self.snapshot()?.layout.sizes;
        let (first, last) = (wrap_dim(start, shape.len())?, wrap_dim(end, shape.len())?);
        let merged: Dims = match shape.get(first..=last) {
            _ if first > last => {
                fail!(Argument, "`flatten` cannot start at dimension {first} and end at {last}")
            }
            None => [1].into_iter().collect(),
            Some([_]) => return Ok(self.clone()),
            Some(middle) => shape[..first]
                .iter()
                .copied()
                .chain([middle.iter().product()])
                .chain(shape[last + 1..].iter().copied())
                .collect(),
        };
        self.reshape_named(&ViewKind { name: "flatten", backward: "ViewBackward0" }, &merged)
    }

    /// Splits one dimension into `sizes`.
    pub fn unflatten(&self, dim: i64, sizes: &[i64]) -> Result<Tensor> {
        let shape = self.snapshot()?.layout.sizes;
        let dim = existing_dim("unflatten", dim, shape.len())?;
        if sizes.is_empty() {
            fail!(Argument, "`unflatten` needs at least one size");
        }
        let split = [&shape[..dim], &infer_sizes(sizes, shape[dim])?, &shape[dim + 1..]].concat();
        self.view_named(&ViewKind { name: "unflatten", backward: "ViewBackward0" }, &split)
    }

    /// One contiguous dimension: a view if this is contiguous, else a copy.
    pub fn ravel(&self) -> Result<Tensor> {
        self.contiguous()?.view_named(&ViewKind { name: "ravel", backward: "ViewBackward0" }, &[-1])
    }

    /// Without the dimensions of size 1, or without those among `dims`.
    pub fn squeeze(&self, dims: Option<&[i64]>) -> Result<Tensor> {
        let kind = match dims {
            None => &SQUEEZE,
            Some([_]) => &ViewKind { name: "squeeze", backward: "SqueezeBackward1" },
            Some(_) => &ViewKind { name: "squeeze", backward: "SqueezeBackward2" },
        };
        self.viewed(kind, |layout, view| {
            *view = layout.squeezed(dims.map_or(Ok(DimSet::ALL), |dims| DimSet::of(dims, layout.ndim()))?);
            Ok(())
        })
    }

    /// The same, in place.
    pub fn squeeze_(&self, dims: Option<&[i64]>) -> Result<&Tensor> {
        self.become_view(&SQUEEZE, |tensor| tensor.squeeze(dims))
    }

    /// With a new dimension of size 1.
    pub fn unsqueeze(&self, dim: i64) -> Result<Tensor> {
        self.viewed(&UNSQUEEZE, |_, view| wrap_dim(dim, view.ndim() + 1).map(|dim| view.unsqueeze(dim)))
    }

    /// The same, in place.
    pub fn unsqueeze_(&self, dim: i64) -> Result<&Tensor> {
        self.become_view(&UNSQUEEZE, |tensor| tensor.unsqueeze(dim))
    }

    /// The dimensions in another order.
    pub fn permute(&self, dims: &[i64]) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "permute", backward: "PermuteBackward0" }, |layout, view| {
            layout.permute(view, dims)
        })
    }

    /// PyTorch's `T`: the dimensions in reverse order.
    pub fn reversed_dims(&self) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "T", backward: "PermuteBackward0" }, |_, view| {
            view.sizes.reverse();
            view.strides.reverse();
            Ok(())
        })
    }

    /// PyTorch's `mT`: the last two dimensions swapped.
    pub fn matrix_transpose(&self) -> Result<Tensor> {
        if self.ndim() == 0 {
            return Ok(self.clone());
        }
        self.viewed(&ViewKind { name: "mT", backward: "TransposeBackward0" }, |layout, view| {
            match layout.ndim() {
                0 | 1 => {
                    fail!(Shape, "`mT` needs a matrix or a batch of them, not shape {:?}", layout.sizes())
                }
                _ => view.transpose(-2, -1),
            }
        })
    }

    /// Two dimensions swapped.
    pub fn transpose(&self, dim0: i64, dim1: i64) -> Result<Tensor> {
        self.viewed(&TRANSPOSE, |_, view| view.transpose(dim0, dim1))
    }

    /// The same, in place.
    pub fn transpose_(&self, dim0: i64, dim1: i64) -> Result<&Tensor> {
        self.become_view(&TRANSPOSE, |tensor| tensor.transpose(dim0, dim1))
    }

    /// The transpose of a tensor of at most two dimensions.
    pub fn t(&self) -> Result<Tensor> {
        self.viewed(&T, |layout, view| {
            if layout.ndim() > 2 {
                fail!(Shape, "`t` takes at most two dimensions, not shape {:?}", layout.sizes(); "use `transpose`, `permute` or `mT`");
            }
            view.transpose(0, -1)
        })
    }

    /// The same, in place.
    pub fn t_(&self) -> Result<&Tensor> {
        self.become_view(&T, Tensor::t)
    }

    /// With each dimension of `source` at its place in `destination`, and the others in their order.
    pub fn movedim(&self, source: &[i64], destination: &[i64]) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "movedim", backward: "PermuteBackward0" }, |layout, view| {
            let ndim = layout.ndim();
            if source.len() != destination.len() {
                fail!(
                    Argument,
                    "`movedim` needs as many destinations as sources, not {destination:?} for {source:?}"
                );
            }
            let moved = DimSet::of(source, ndim)?;
            DimSet::of(destination, ndim)?;
            let mut staying = (0..ndim).filter(|&dim| !moved.contains(dim)).map(|dim| dim as i64);
            let arriving = |place: i64| {
                destination.iter().position(|dim| dim.rem_euclid(ndim as i64) == place).map(|at| source[at])
            };
            layout.permute(
                view,
                &(0..ndim as i64)
                    .filter_map(|place| arriving(place).or_else(|| staying.next()))
                    .collect::<Dims>(),
            )
        })
    }

    /// Repeated to `sizes` without a copy, by zero strides. -1 keeps a size.
    pub fn expand(&self, sizes: &[i64]) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "expand", backward: "ExpandBackward0" }, |layout, view| {
            layout.expand(view, sizes)
        })
    }

    /// Each tensor expanded to the shape that all broadcast to.
    pub fn broadcast_tensors(tensors: &[&Tensor]) -> Result<Vec<Tensor>> {
        let shape = tensors
            .iter()
            .try_fold(Dims::new(), |shape, tensor| broadcast_shapes(&shape, tensor.snapshot()?.sizes()))?;
        tensors
            .iter()
            .map(|&tensor| if tensor.shape() == shape { Ok(tensor.clone()) } else { tensor.expand(&shape) })
            .collect()
    }

    /// `length` positions of one dimension, from `start`.
    pub fn narrow(&self, dim: i64, start: i64, length: i64) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "narrow", backward: "SliceBackward0" }, |layout, view| {
            let dim = existing_dim("narrow", dim, layout.ndim())?;
            let size = layout.sizes[dim];
            let start = if start == size { size } else { wrap_index(start, size, dim)? };
            if length < 0 {
                fail!(Argument, "`narrow` cannot take a length of {length}");
            }
            if length > size - start {
                fail!(Shape, "{length} positions from {start} do not fit in dimension {dim} of size {size}");
            }
            view.narrow(dim, start, length);
            Ok(())
        })
    }

    /// One position of a dimension, without that dimension.
    pub fn select(&self, dim: i64, index: i64) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "select", backward: "SelectBackward0" }, |_, view| {
            select("select", view, dim, index)
        })
    }

    /// A diagonal of two dimensions, as a new last one.
    pub fn diagonal(&self, offset: i64, dim1: i64, dim2: i64) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "diagonal", backward: "DiagonalBackward0" }, |layout, view| {
            layout.diagonal(offset, dim1, dim2).map(|diagonal| *view = diagonal)
        })
    }

    /// Windows of `size` every `step` along one dimension, as a new last one.
    pub fn unfold(&self, dim: i64, size: i64, step: i64) -> Result<Tensor> {
        self.viewed(&ViewKind { name: "unfold", backward: "UnfoldBackward0" }, |layout, view| {
            layout.unfolded(dim, size, step).map(|windows| *view = windows)
        })
    }

    /// Any layout within the storage. The offset counts from the storage's start, and is this tensor's by default.
    pub fn as_strided(&self, sizes: &[i64], strides: &[i64], offset: Option<i64>) -> Result<Tensor> {
        let data = self.snapshot()?;
        let layout = Layout::new(sizes, strides, offset.unwrap_or(data.layout.offset))?;
        let (needed, present) = (layout.byte_range(data.dtype.size()).end, data.storage.nbytes());
        if needed > present {
            fail!(StorageBounds, "shape {sizes:?} with strides {strides:?} at offset {} needs {needed} bytes, but the storage has {present}", layout.offset;
                "`as_strided` never grows a storage; `resize_` with strides does");
        }
        self.view_at(&AS_STRIDED, &layout)
    }

    /// The same, in place.
    pub fn as_strided_(&self, sizes: &[i64], strides: &[i64], offset: Option<i64>) -> Result<&Tensor> {
        self.become_view(&AS_STRIDED, |tensor| tensor.as_strided(sizes, strides, offset))
    }

    /// The same elements and version counter, outside the graph.
    pub fn detach(&self) -> Result<Tensor> {
        self.alias(&ViewKind { name: "detach", backward: "" }, Sharing::Detached, |_, _| Ok(()))
    }

    /// PyTorch's `.data`: the same elements, outside the graph and with a version counter of their own.
    pub fn data(&self) -> Result<Tensor> {
        self.alias(&ViewKind { name: "data", backward: "" }, Sharing::Data, |_, _| Ok(()))
    }
}
