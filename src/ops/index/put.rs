//! Advanced indexing: any mix of index tensors and masks.

use smallvec::{SmallVec, smallvec};

use super::{Put, check_same_dtype, read};
use crate::base::{Code, DType, Dims, Error, Result, fail};
use crate::layout::{Layout, MemoryFormat, broadcast_shapes, check_sizes, expands_to};
use crate::plan::{Axis, Pick, Strided, check_disjoint};
use crate::tensor::Tensor;

pub(super) fn is_mask(dtype: DType) -> bool {
    matches!(dtype, DType::Bool | DType::U8)
}

/// A resolved advanced index.
pub(super) struct Advanced {
    pub pick: Pick,
}

impl Advanced {
    /// `indices` stand for the leading dimensions: `None` keeps one, and a mask takes as many as it has.
    pub fn new(data: &Strided, indices: &[Option<Strided>]) -> Result<Advanced> {
        let mut axes = SmallVec::<[Axis; 1]>::new();
        let mut dim = 0;
        // Indices that are all on the host are checked there, which spares waiting for a device.
        let place = indices.iter().flatten().map(Strided::device).max().unwrap_or_default();
        for index in indices {
            let taken = index.as_ref().filter(|index| is_mask(index.dtype)).map_or(1, Strided::ndim);
            let Some(sizes) = data.sizes().get(dim..dim + taken) else { return Err(too_many(data.sizes())) };
            if let Some(index) = index {
                check_device(data, index)?;
                push_axes(
                    &mut axes,
                    index.clone().converted(index.dtype, place.min(data.device()))?,
                    dim,
                    sizes,
                )?;
            }
            dim += taken;
        }
        let (Some(first), Some(last)) = (axes.first().map(|axis| axis.dim), axes.last().map(|axis| axis.dim))
        else {
            fail!(Argument, "an advanced index needs at least one index tensor");
        };
        let joint = axes
            .iter()
            .try_fold(Dims::new(), |joint, axis| broadcast_shapes(&joint, axis.index.sizes()))
            .or_else(|_| {
                fail!(
                    Index,
                    "index tensors of shapes {:?} do not broadcast",
                    axes.iter().map(|axis| axis.index.sizes()).collect::<Vec<_>>()
                )
            })?;
        // The indices' shape takes the place of the dimensions that they choose, or goes first if those are apart.
        let joint_at = if last - first + 1 == axes.len() { first } else { 0 };
        let (mut shape, mut follows, mut after) = (Dims::new(), SmallVec::new(), 0);
        for (dim, &size) in data.sizes().iter().enumerate() {
            for &size in joint.iter().filter(|_| dim == joint_at) {
                shape.push(size);
                follows.push(None);
            }
            if axes.iter().all(|axis| axis.dim != dim) {
                shape.push(size);
                follows.push(Some(dim as u8));
                after += usize::from(dim >= joint_at);
            }
        }
        check_sizes(&shape)?;
        for axis in &mut axes {
            if axis.index.layout.sizes != joint {
                axis.index.layout = axis.index.layout.expanded(&joint)?;
            }
            (0..after).for_each(|_| axis.index.layout.push((1, 1)));
        }
        let trusted = indices.iter().flatten().all(|index| is_mask(index.dtype));
        let unique = trusted && indices.iter().flatten().count() == 1;
        Ok(Advanced { pick: Pick { shape, follows, axes, wrap: true, unique, trusted } })
    }

    /// PyTorch orders the result's dimensions as an elementwise function of the table and the indices would.
    fn result_layout(&self, data: &Strided) -> Layout {
        let stepping = self.pick.stepping(&data.layout);
        let mut inputs: SmallVec<[&Layout; 4]> = smallvec![&stepping];
        self.pick.axes.iter().for_each(|axis| inputs.push(&axis.index.layout));
        Layout::following(&self.pick.shape, &inputs)
    }
}

pub(super) fn too_many(sizes: &[i64]) -> Error {
    let hint = if sizes.is_empty() {
        "`item()` reads a 0-dim tensor".into()
    } else {
        format!("it has {} dimensions, and a mask takes as many as it has", sizes.len())
    };
    Error::new(Code::Index, format!("too many indices for a tensor of shape {sizes:?}")).with_hint(hint)
}

/// Indices on the host may index a tensor on any device.
fn check_device(data: &Strided, index: &Strided) -> Result<()> {
    if index.device().is_cuda() && index.device() != data.device() {
        fail!(Device, "indices on {} cannot index a tensor on {}", index.device(), data.device(); "move them first, with `to(\"{}\")`", data.device());
    }
    Ok(())
}

fn push_axes(axes: &mut SmallVec<[Axis; 1]>, index: Strided, dim: usize, sizes: &[i64]) -> Result<()> {
    if matches!(index.dtype, DType::I32 | DType::I64) {
        axes.push(Axis { dim, index });
        return Ok(());
    } else if !is_mask(index.dtype) {
        fail!(Index, "indices must be int64, int32 or bool, not {}", index.dtype; "convert them, with `long()`");
    } else if index.sizes() != sizes {
        fail!(
            Index,
            "a mask of shape {:?} does not match the sizes {sizes:?} from dimension {dim} on",
            index.sizes()
        );
    }
    let coordinates = index.true_coordinates()?;
    for at in 0..sizes.len() {
        let mut index = coordinates.clone();
        index.layout.select(0, at as i64);
        axes.push(Axis { dim: dim + at, index });
    }
    Ok(())
}

fn snapshots(indices: &[Option<&Tensor>]) -> Result<Vec<Option<Strided>>> {
    let mut all = Vec::with_capacity(indices.len());
    for index in indices {
        all.push(index.map(Tensor::snapshot).transpose()?);
    }
    Ok(all)
}

/// The one mask among `indices`, shaped to broadcast against `data`, if there is nothing else.
fn only_mask(data: &Strided, indices: &[Option<&Tensor>]) -> Result<Option<Tensor>> {
    let (skipped, rest) = indices.split_at(indices.iter().take_while(|index| index.is_none()).count());
    let [Some(mask), others @ ..] = rest else { return Ok(None) };
    let shape = mask.shape();
    let fits = data
        .sizes()
        .get(skipped.len()..skipped.len() + shape.len() + others.len())
        .is_some_and(|sizes| sizes.starts_with(&shape));
    if !fits
        || mask.dtype() != DType::Bool
        || mask.device() != data.device()
        || others.iter().any(Option::is_some)
    {
        return Ok(None);
    }
    (skipped.len() + shape.len()..data.ndim())
        .try_fold((*mask).clone(), |mask, _| mask.unsqueeze(-1))
        .map(Some)
}

fn index_put<'a>(
    data: &Strided,
    indices: &[Option<&'a Tensor>],
    source: &'a Tensor,
    accumulate: bool,
) -> Result<Put<'a>> {
    let pick = Advanced::new(data, &snapshots(indices)?)?.pick;
    let mut values = source.snapshot()?;
    if !expands_to(values.sizes(), &pick.shape) {
        fail!(
            Shape,
            "values of shape {:?} do not broadcast to the indexed shape {:?}",
            values.sizes(),
            &*pick.shape
        );
    }
    check_same_dtype("index_put", data.dtype, values.dtype)?;
    if values.ndim() == 0 {
        values = values.converted(data.dtype, data.device())?;
    }
    crate::plan::check_same_device([data, &values])?;
    Ok(Put {
        accumulate,
        ..Put::new(
            "IndexPutBackward0",
            pick,
            indices.iter().flatten().copied().collect(),
            Some(source),
            values,
        )
    })
}

impl Tensor {
    /// The elements that index tensors and masks choose in the leading dimensions. `None` keeps a dimension.
    pub fn index(&self, indices: &[Option<&Tensor>]) -> Result<Tensor> {
        let data = self.snapshot()?;
        if let [Some(mask)] = indices
            && mask.peek(|mask| {
                mask.dtype == DType::Bool && mask.sizes() == data.sizes() && mask.device() == data.device()
            })
        {
            return self.selected_by(mask, "IndexBackward0", false);
        }
        let advanced = Advanced::new(&data, &snapshots(indices)?)?;
        let layout = advanced.result_layout(&data);
        read(
            self,
            &data,
            advanced.pick,
            layout,
            &indices.iter().flatten().copied().collect::<SmallVec<[_; 4]>>(),
            "IndexBackward0",
        )
    }

    /// A copy with `values` stored, or added, where [`index`](Self::index) would read.
    pub fn index_put(
        &self,
        indices: &[Option<&Tensor>],
        values: &Tensor,
        accumulate: bool,
    ) -> Result<Tensor> {
        let copy = self.copy_in(MemoryFormat::Preserve)?;
        copy.index_put_(indices, values, accumulate)?;
        Tensor::computed(copy.snapshot()?, "IndexPutBackward0", &[&copy], crate::ops::copy::unchanged)
    }

    /// The same, in place. Without `accumulate`, the last of duplicate indices wins.
    pub fn index_put_(
        &self,
        indices: &[Option<&Tensor>],
        values: &Tensor,
        accumulate: bool,
    ) -> Result<&Tensor> {
        let data = self.snapshot()?;
        // One value under one mask needs no indices at all, and as in PyTorch may have any dtype.
        if !accumulate
            && values.numel() == 1
            && let Some(mask) = only_mask(&data, indices)?
        {
            data.check_bounds()?;
            [&mask, values].into_iter().try_for_each(|input| check_disjoint(&data, &input.snapshot()?))?;
            return self.masked_fill_(&mask, &values.reshape(&[])?);
        }
        index_put(&data, indices, values, accumulate)?.in_place(self, &data).map(|()| self)
    }
}
