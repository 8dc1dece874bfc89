//! Indexing along one dimension.

use smallvec::smallvec;

use super::{Put, check_index_dtype, check_same_dtype, constant, read, table_of};
use crate::base::{DType, Dims, Result, Scalar, fail};
use crate::layout::{Layout, MemoryFormat, check_sizes, wrap_dim};
use crate::plan::{Axis, Pick, Strided, check_same_device};
use crate::tensor::{Operand, Tensor};

fn one_axis(shape: Dims, dim: usize, index: Strided) -> Pick {
    let follows = (0..shape.len()).map(|other| (other != dim).then_some(other as u8)).collect();
    Pick { shape, follows, axes: smallvec![Axis { dim, index }], wrap: false, unique: false, trusted: false }
}

/// The pick of `gather`: `index` has the result's shape, and gives the position in `dim`.
pub(in crate::ops) fn along(dim: usize, index: &Strided) -> Pick {
    let index = table_of(index);
    one_axis(index.layout.sizes.clone(), dim, index)
}

/// The pick of `index_select`: whole slices of `dim`, by a vector of positions.
pub(in crate::ops) fn select_pick(function: &str, data: &Strided, dim: i64, index: Strided) -> Result<Pick> {
    let dim = wrap_dim(dim, data.ndim())?;
    if index.ndim() > 1 {
        fail!(Index, "`{function}` needs a vector of indices, not shape {:?}", index.sizes());
    }
    check_index_dtype(function, index.dtype)?;
    check_same_device([data, &index])?;
    let (mut shape, mut index) = (data.layout.at_least_1d().sizes, table_of(&index));
    shape[dim] = index.numel();
    check_sizes(&shape)?;
    (dim + 1..shape.len()).for_each(|_| index.layout.push((1, 1)));
    Ok(one_axis(shape, dim, index))
}

/// Checks that `index` has `data`'s dimensions and is no larger, except in `dim`.
fn gather_pick(function: &str, data: &Strided, dim: i64, index: &Strided) -> Result<Pick> {
    let (dim, table) = (wrap_dim(dim, data.ndim())?, data.layout.at_least_1d());
    check_same_device([data, index])?;
    if index.numel() == 0 {
        // PyTorch checks nothing else about an empty index.
        let nothing: Dims = table.sizes.iter().map(|_| 0).collect();
        return Ok(along(dim, &Strided::zeros_of(&nothing, DType::I64, data.device())?));
    }
    check_index_dtype(function, index.dtype)?;
    let pick = along(dim, index);
    if pick.shape.len() != table.ndim()
        || (0..table.ndim()).any(|other| other != dim && pick.shape[other] > table.sizes[other])
    {
        fail!(Shape, "an index of shape {:?} does not fit shape {:?} for `{function}` along dimension {dim}", index.sizes(), data.sizes();
            "it needs as many dimensions, and to be no larger in the others");
    }
    Ok(pick)
}

pub(super) fn scatter_put<'a>(
    function: &str,
    data: &Strided,
    dim: i64,
    index: &'a Tensor,
    source: Operand<'a>,
) -> Result<Put<'a>> {
    let pick = gather_pick(function, data, dim, &index.snapshot()?)?;
    let source = match source {
        Operand::Scalar(number) => {
            return Ok(Put::new("ScatterBackward1", pick, vec![index], None, constant(number, data)?));
        }
        Operand::Tensor(source) => source,
    };
    let whole = source.snapshot()?;
    check_same_dtype(function, data.dtype, whole.dtype)?;
    let mut part = whole.layout.at_least_1d();
    if pick.shape.contains(&0) {
        part = Layout::contiguous(&pick.shape);
    } else if part.ndim() != pick.shape.len()
        || part.sizes.iter().zip(&pick.shape).any(|(size, used)| used > size)
    {
        fail!(
            Shape,
            "`{function}` needs a value for each index, but has shape {:?} for {:?}",
            whole.sizes(),
            &*pick.shape
        );
    }
    part.sizes = pick.shape.clone();
    let values = whole.with(part);
    let sizes = whole.layout.sizes;
    let to_source = Box::new(move |grad: Tensor| {
        let (grad, used) = (grad.snapshot()?, grad.shape());
        let total = Strided::zeros_of(&sizes, grad.dtype, grad.device())?;
        if grad.numel() > 0 {
            total.with(Layout { sizes: used, ..total.layout.at_least_1d() }).copy_from(&grad, false)?;
        }
        Ok(Tensor::new(total))
    });
    Ok(Put { to_source, ..Put::new("ScatterBackward0", pick, vec![index], Some(source), values) })
}

fn scatter_add_put<'a>(data: &Strided, dim: i64, index: &'a Tensor, source: &'a Tensor) -> Result<Put<'a>> {
    Ok(Put {
        name: "ScatterAddBackward0",
        accumulate: true,
        ..scatter_put("scatter_add", data, dim, index, source.into())?
    })
}

/// For `index_add` and `index_copy`: one slice of `source` for each index.
fn slices_put<'a>(
    function: &str,
    name: &'static str,
    data: &Strided,
    dim: i64,
    index: &'a Tensor,
    source: &'a Tensor,
) -> Result<Put<'a>> {
    let (pick, values) = (select_pick(function, data, dim, index.snapshot()?)?, source.snapshot()?);
    check_same_dtype(function, data.dtype, values.dtype)?;
    if function == "index_add" && (data.ndim() == 0) != (values.ndim() == 0) {
        fail!(Shape, "`index_add` cannot add a source of shape {:?} to shape {:?}", values.sizes(), data.sizes();
            "if either is 0-dim, both must be");
    }
    if values.layout.at_least_1d().sizes != pick.shape {
        fail!(Shape, "`{function}` needs a source of shape {:?} here, not {:?}", &*pick.shape, values.sizes(); "it takes one slice of the source for each index");
    }
    Ok(Put::new(name, pick, vec![index], Some(source), values))
}

fn copy_put<'a>(data: &Strided, dim: i64, index: &'a Tensor, source: &'a Tensor) -> Result<Put<'a>> {
    check_long("index_copy", index)?;
    slices_put("index_copy", "IndexCopyBackward0", data, dim, index, source)
}

fn fill_put<'a>(data: &Strided, dim: i64, index: &'a Tensor, value: Operand<'a>) -> Result<Put<'a>> {
    check_long("index_fill", index)?;
    let pick = Pick { wrap: true, ..select_pick("index_fill", data, dim, index.snapshot()?)? };
    let (name, source, number) = match value {
        Operand::Scalar(number) => ("IndexFillBackward0", None, number),
        Operand::Tensor(tensor) if tensor.ndim() == 0 => ("IndexFillBackward1", Some(tensor), tensor.item()?),
        Operand::Tensor(tensor) => {
            fail!(Shape, "`index_fill` takes a number or a 0-dim tensor, not shape {:?}", &*tensor.shape(); "`index_copy` takes slices")
        }
    };
    Ok(Put::new(name, pick, vec![index], source, constant(number, data)?))
}

fn check_long(function: &str, index: &Tensor) -> Result<()> {
    let dtype = index.snapshot()?.dtype;
    if dtype != DType::I64 {
        fail!(DType, "`{function}` needs int64 indices, not {dtype}"; "convert them, with `long()`");
    }
    Ok(())
}

impl Tensor {
    fn put_in_copy<'a>(
        &self,
        format: MemoryFormat,
        put: impl FnOnce(&Strided) -> Result<Put<'a>>,
    ) -> Result<Tensor> {
        let data = self.snapshot()?;
        put(&data)?.into_copy(self, &data, format)
    }

    pub(super) fn put_in_place<'a>(&self, put: impl FnOnce(&Strided) -> Result<Put<'a>>) -> Result<&Tensor> {
        let data = self.snapshot()?;
        put(&data)?.in_place(self, &data).map(|()| self)
    }

    /// The slices of a dimension at the given positions.
    pub fn index_select(&self, dim: i64, index: &Tensor) -> Result<Tensor> {
        let data = self.snapshot()?;
        let pick = select_pick("index_select", &data, dim, index.snapshot()?)?;
        if data.ndim() == 0 && pick.shape[0] != 1 {
            fail!(Index, "a 0-dim tensor takes exactly one index, not {}", pick.shape[0]);
        }
        let layout = Layout::contiguous(&pick.shape[..data.ndim()]);
        read(self, &data, pick, layout, &[index], "IndexSelectBackward0")
    }

    /// For each position of `index`, the element at that position with `index`'s value in `dim`.
    pub fn gather(&self, dim: i64, index: &Tensor) -> Result<Tensor> {
        let (data, positions) = (self.snapshot()?, index.snapshot()?);
        let pick = gather_pick("gather", &data, dim, &positions)?;
        read(self, &data, pick, Layout::contiguous(positions.sizes()), &[index, self], "GatherBackward0")
    }

    /// The elements at the given positions of the flattened tensor.
    pub fn take(&self, index: &Tensor) -> Result<Tensor> {
        check_long("take", index)?;
        let (flat, positions) = (self.reshape(&[self.numel()])?, index.snapshot()?);
        let (data, shape) = (flat.snapshot()?, positions.layout.sizes.clone());
        check_same_device([&data, &positions])?;
        let layout = Layout::contiguous(&shape);
        let pick = Pick { wrap: true, ..Pick::flat(positions) };
        read(&flat, &data, pick, layout, &[index, self], "TakeBackward0")
    }

    /// A copy with `source` stored where [`gather`](Self::gather) would read.
    pub fn scatter<'a>(&self, dim: i64, index: &'a Tensor, source: impl Into<Operand<'a>>) -> Result<Tensor> {
        self.put_in_copy(MemoryFormat::Contiguous, |data| {
            scatter_put("scatter", data, dim, index, source.into())
        })
    }

    /// The same, in place.
    pub fn scatter_<'a>(
        &self,
        dim: i64,
        index: &'a Tensor,
        source: impl Into<Operand<'a>>,
    ) -> Result<&Tensor> {
        self.put_in_place(|data| scatter_put("scatter", data, dim, index, source.into()))
    }

    /// A copy with `source` added where [`gather`](Self::gather) would read.
    pub fn scatter_add(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        self.put_in_copy(MemoryFormat::Contiguous, |data| scatter_add_put(data, dim, index, source))
    }

    /// The same, in place.
    pub fn scatter_add_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Tensor> {
        self.put_in_place(|data| scatter_add_put(data, dim, index, source))
    }

    /// A copy with `alpha` times the slices of `source` added at the given positions.
    pub fn index_add(
        &self,
        dim: i64,
        index: &Tensor,
        source: &Tensor,
        alpha: impl Into<Scalar>,
    ) -> Result<Tensor> {
        self.put_in_copy(MemoryFormat::Contiguous, |data| {
            slices_put("index_add", "IndexAddBackward0", data, dim, index, source)?.adding(alpha.into())
        })
    }

    /// The same, in place.
    pub fn index_add_(
        &self,
        dim: i64,
        index: &Tensor,
        source: &Tensor,
        alpha: impl Into<Scalar>,
    ) -> Result<&Tensor> {
        self.put_in_place(|data| {
            slices_put("index_add", "IndexAddBackward0", data, dim, index, source)?.adding(alpha.into())
        })
    }

    /// A copy with the slices of `source` stored at the given positions.
    pub fn index_copy(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<Tensor> {
        self.put_in_copy(MemoryFormat::Contiguous, |data| copy_put(data, dim, index, source))
    }

    /// The same, in place.
    pub fn index_copy_(&self, dim: i64, index: &Tensor, source: &Tensor) -> Result<&Tensor> {
        self.put_in_place(|data| copy_put(data, dim, index, source))
    }

    /// A copy with `value` in the slices at the given positions.
    pub fn index_fill<'a>(
        &self,
        dim: i64,
        index: &'a Tensor,
        value: impl Into<Operand<'a>>,
    ) -> Result<Tensor> {
        self.put_in_copy(MemoryFormat::Preserve, |data| fill_put(data, dim, index, value.into()))
    }

    /// The same, in place.
    pub fn index_fill_<'a>(
        &self,
        dim: i64,
        index: &'a Tensor,
        value: impl Into<Operand<'a>>,
    ) -> Result<&Tensor> {
        self.put_in_place(|data| fill_put(data, dim, index, value.into()))
    }
}
