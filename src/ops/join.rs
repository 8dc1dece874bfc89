//! Joining tensors, and repeating one.

use super::view::existing_dim;
use crate::base::{DType, Dims, Kind, Result, Scalar, fail};
use crate::layout::{Layout, MemoryFormat, check_sizes, wrap_dim};
use crate::plan::{Input, Strided, check_same_device};
use crate::tensor::Tensor;

/// PyTorch lets a tensor of shape `[0]` join any others.
fn is_placeholder(piece: &Strided) -> bool {
    piece.sizes() == [0]
}

/// The joined pieces, and the wrapped dimension.
pub(super) fn concatenate(pieces: &[Strided], dim: i64) -> Result<(Strided, usize)> {
    let Some(dtype) = pieces.iter().map(|piece| piece.dtype).reduce(DType::promote) else {
        fail!(Argument, "there are no tensors to join")
    };
    let device = check_same_device(pieces)?;
    if let Some(at) = pieces.iter().position(|piece| piece.ndim() == 0) {
        fail!(Shape, "tensor {at} has no dimension to be joined along"; "`stack` joins along a new one");
    }
    if pieces.iter().any(|piece| piece.dtype != dtype) {
        pieces.iter().try_for_each(|piece| crate::plan::check_computed(piece.dtype))?;
    }
    let Some(mut sizes) =
        pieces.iter().find(|piece| !is_placeholder(piece)).map(|first| first.layout.sizes.clone())
    else {
        return Ok((Strided::zeros_of(&[0], dtype, device)?, 0));
    };
    let dim = wrap_dim(dim, sizes.len())?;
    let mut total = 0i64;
    for (at, piece) in pieces.iter().enumerate().filter(|(_, piece)| !is_placeholder(piece)) {
        if piece.ndim() != sizes.len()
            || (0..sizes.len()).any(|other| other != dim && piece.sizes()[other] != sizes[other])
        {
            fail!(Shape, "tensor {at}, of shape {:?}, cannot join shape {:?} along dimension {dim}", piece.sizes(), &*sizes; "all other sizes must be equal");
        }
        let Some(sum) = total.checked_add(piece.sizes()[dim]) else {
            fail!(Limit, "the joined dimension is too long to count")
        };
        total = sum;
    }
    sizes[dim] = total;
    check_sizes(&sizes)?;
    let format = pieces[0].layout.suggested_format();
    let format = if pieces.iter().all(|piece| piece.layout.suggested_format() == format) {
        format
    } else {
        MemoryFormat::Contiguous
    };
    let (layout, pieces) =
        (Layout::formatted(&sizes, format)?, pieces.iter().filter(|piece| !is_placeholder(piece)));
    Ok((Strided::concatenated(pieces, dim, &layout, dtype, device)?, dim))
}

fn snapshots(tensors: &[&Tensor]) -> Result<Vec<Strided>> {
    let mut pieces = Vec::with_capacity(tensors.len());
    for tensor in tensors {
        tensor.peek(|data| data.check_defined().map(|()| data.clone_with(|clone| pieces.push(clone))))?;
    }
    Ok(pieces)
}

/// The product of two sizes.
fn times(size: i64, count: i64) -> Result<i64> {
    check_sizes(&[size, count]).map(|()| size * count)
}

impl Tensor {
    /// The tensors one after another along a dimension.
    pub fn cat(tensors: &[&Tensor], dim: i64) -> Result<Tensor> {
        let pieces = snapshots(tensors)?;
        let (joined, dim) = concatenate(&pieces, dim)?;
        Tensor::computed(joined, "CatBackward0", tensors, |_| {
            let lengths: Vec<_> =
                pieces.iter().map(|piece| (!is_placeholder(piece)).then(|| piece.sizes()[dim])).collect();
            let starts: Vec<i64> = lengths
                .iter()
                .scan(0, |end, length| Some(std::mem::replace(end, *end + length.unwrap_or(0))))
                .collect();
            Ok(move |grad: &Tensor, input: usize| match lengths[input] {
                Some(length) => grad.narrow(dim as i64, starts[input], length),
                None => Tensor::zeros(&[0], (grad.dtype(), grad.device())),
            })
        })
    }

    /// Tensors of one shape, side by side along a new dimension.
    pub fn stack(tensors: &[&Tensor], dim: i64) -> Result<Tensor> {
        let mut pieces = snapshots(tensors)?;
        let mut sizes = pieces.first().map_or_else(Dims::new, |first| first.layout.sizes.clone());
        let dim = wrap_dim(dim, sizes.len() + 1)?;
        if let Some(at) = pieces.iter().position(|piece| *piece.sizes() != *sizes) {
            fail!(
                Shape,
                "`stack` needs one shape, but tensor 0 has {:?} and tensor {at} has {:?}",
                &*sizes,
                pieces[at].sizes()
            );
        }
        if dim == sizes.len() {
            pieces.iter_mut().for_each(|piece| piece.layout.unsqueeze(dim));
        }
        sizes.insert(dim, pieces.len() as i64);
        check_sizes(&sizes)?;
        let stacked = concatenate(&pieces, dim as i64)?.0.reshaped(&sizes)?;
        Tensor::computed(stacked, "StackBackward0", tensors, |_| {
            Ok(move |grad: &Tensor, input: usize| grad.select(dim as i64, input as i64))
        })
    }

    /// A contiguous copy with `sizes`, which hold the elements of `spread`: this tensor, repeated by zero strides.
    fn spread_out(
        &self,
        name: &'static str,
        spread: impl Fn(&Layout) -> Layout + Send + Sync + 'static,
        sizes: &[i64],
    ) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_sizes(sizes)?;
        let (own, long) =
            (data.layout.sizes.clone(), |layout: Layout| layout.retaining(|dim| layout.sizes[dim] != 1));
        let copy = if sizes.contains(&0) {
            Strided::zeros_of(sizes, data.dtype, data.device())?
        } else {
            data.with(long(spread(&data.layout))).duplicate(MemoryFormat::Contiguous)?
        };
        Tensor::computed(Strided { layout: Layout::contiguous(sizes), ..copy }, name, &[self], |_| {
            Ok(move |grad: &Tensor, _| {
                if grad.numel() == 0 {
                    return Tensor::zeros(&own, (grad.dtype(), grad.device()));
                }
                let repeated = long(spread(&Layout::contiguous(&own)));
                let once: Dims =
                    repeated.axes().map(|(size, stride)| if stride == 0 { 1 } else { size }).collect();
                grad.snapshot()?.reshaped(&repeated.sizes)?.sum_to(&once)?.reshaped(&own).map(Tensor::new)
            })
        })
    }

    /// The whole tensor, repeated `counts` times along each dimension. Extra counts add dimensions in front.
    pub fn repeat(&self, counts: &[i64]) -> Result<Tensor> {
        let shape = self.snapshot()?.layout.sizes;
        let Some(added) = counts.len().checked_sub(shape.len()) else {
            fail!(Shape, "`repeat` needs a count for each dimension of shape {:?}, not {counts:?}", &*shape; "`tile` takes fewer");
        };
        let own = std::iter::repeat_n(1, added).chain(shape);
        let sizes = own.zip(counts).map(|(size, &count)| times(size, count)).collect::<Result<Dims>>()?;
        let counts = Dims::from(counts);
        let spread = move |layout: &Layout| {
            let own = std::iter::repeat_n((1, 0), added).chain(layout.axes());
            Layout::from_axes(own.zip(&counts).flat_map(|(axis, &count)| [(count, 0), axis]), layout.offset)
        };
        self.spread_out("RepeatBackward0", spread, &sizes)
    }

    /// As [`repeat`](Self::repeat), with 1 for counts that are missing in front.
    pub fn tile(&self, counts: &[i64]) -> Result<Tensor> {
        self.repeat(
            &std::iter::repeat_n(1, self.ndim().saturating_sub(counts.len()))
                .chain(counts.iter().copied())
                .collect::<Dims>(),
        )
    }

    /// Each position of a dimension `count` times in a row. Without a dimension, the tensor is flattened.
    pub fn repeat_interleave(&self, count: i64, dim: Option<i64>) -> Result<Tensor> {
        let Some(dim) = dim else { return self.flatten(0, -1)?.repeat_interleave(count, Some(0)) };
        let mut sizes = self.snapshot()?.layout.sizes;
        let dim = existing_dim("repeat_interleave", dim, sizes.len())?;
        sizes[dim] = times(sizes[dim], count)?;
        let spread = move |layout: &Layout| {
            Layout::from_axes(
                layout.axes().take(dim + 1).chain([(count, 0)]).chain(layout.axes().skip(dim + 1)),
                layout.offset,
            )
        };
        self.spread_out("ViewBackward0", spread, &sizes)
    }

    /// As [`repeat_interleave`](Self::repeat_interleave), with a count for each position, or one for all.
    pub fn repeat_interleave_by(&self, counts: &Tensor, dim: Option<i64>) -> Result<Tensor> {
        let Some(dim) = dim else { return self.flatten(0, -1)?.repeat_interleave_by(counts, Some(0)) };
        let (length, given) = (self.size(dim)?, counts.snapshot()?);
        if given.ndim() > 1 || (given.numel() != 1 && given.numel() != length) {
            fail!(Shape, "`repeat_interleave` needs one count or {length}, not shape {:?}", given.sizes());
        }
        if given.dtype.kind() != Kind::Int {
            fail!(DType, "counts must be integers, not {}", given.dtype);
        }
        let counts = counts.to(DType::I64, self.device())?.expand(&[length])?;
        if length > 0 && counts.min()?.item()?.to_i64() < 0 {
            fail!(Argument, "`repeat_interleave` cannot take a negative count");
        }
        if counts.sum_as((), DType::F64)?.item()?.to_f64() > 2f64.powi(62) {
            fail!(Limit, "the counts add up to more than 64 bits can hold");
        }
        // Mark where each position's run ends; the marks so far are then the position to take.
        let total = counts.sum(())?.item()?.to_i64();
        let marks = Tensor::zeros(&[total + 1], (DType::I64, self.device()))?;
        let one = Strided::zeros_of(&[], DType::I64, self.device())?;
        one.fill(Input::Value(Scalar::Int(1)))?;
        marks.index_add_(0, &counts.cumsum(0, None)?, &Tensor::new(one.expanded(&[length])?), 1)?;
        self.index_select(dim, &marks.narrow(0, 0, total)?.cumsum(0, None)?)
    }
}
