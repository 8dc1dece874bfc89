//! Copies that move or blank elements by position.

use super::join::concatenate;
use crate::autograd::Tape;
use crate::base::{Dims, Result, Scalar, fail};
use crate::layout::{DimSet, Layout, MemoryFormat, check_sizes, wrap_dim};
use crate::plan::{Strided, triangle};
use crate::tensor::Tensor;
use crate::tensor::graph::Formula;

/// Which part of each matrix is kept: that up to, or that from, a diagonal.
#[derive(Clone, Copy)]
struct Triangle {
    lower: bool,
    diagonal: i64,
}

impl Triangle {
    fn name(self) -> &'static str {
        if self.lower { "TrilBackward0" } else { "TriuBackward0" }
    }

    fn write(self, out: &Strided, source: &Strided) -> Result<()> {
        if source.ndim() < 2 {
            fail!(Shape, "a triangle needs at least two dimensions, not shape {:?}", source.sizes());
        }
        if source.numel() == 0 { Ok(()) } else { triangle(out, source, self.lower, self.diagonal) }
    }

    fn derive(self) -> impl FnOnce(&mut Tape) -> Result<Formula> {
        move |_| Ok(Box::new(move |grad, _| self.of(grad)))
    }

    fn of(self, tensor: &Tensor) -> Result<Tensor> {
        let data = tensor.snapshot()?;
        let out = Strided::zeros_of(data.sizes(), data.dtype, data.device())?;
        self.write(&out, &data)?;
        Tensor::computed(out, self.name(), &[tensor], self.derive())
    }

    fn in_place(self, tensor: &Tensor) -> Result<&Tensor> {
        let data = tensor.snapshot()?;
        tensor
            .mutate(&data, self.name(), &[tensor], || self.write(&data, &data), self.derive())
            .map(|()| tensor)
    }
}

fn rolled(data: Strided, shift: i64, dim: i64) -> Result<Strided> {
    let wrapped = super::view::existing_dim("roll", dim, data.ndim())?;
    let size = data.sizes()[wrapped];
    let tail = shift.rem_euclid(size);
    let pieces = [(size - tail, tail), (0, size - tail)]
        .map(|(start, length)| data.with(data.layout.narrowed(wrapped, start, length)));
    Ok(concatenate(&pieces, dim)?.0)
}

impl Tensor {
    /// A copy in which `dims` run backwards.
    pub fn flip(&self, dims: &[i64]) -> Result<Tensor> {
        let data = self.snapshot()?;
        let dims = DimSet::of(dims, data.ndim())?;
        Tensor::computed(data.flipped(dims)?, "FlipBackward0", &[self], |_| {
            Ok(move |grad: &Tensor, _| grad.snapshot()?.flipped(dims).map(Tensor::new))
        })
    }

    /// A copy shifted along `dims`, with what falls off one end coming in at the other. Without `dims`, as if flat.
    pub fn roll(&self, shifts: &[i64], dims: &[i64]) -> Result<Tensor> {
        let data = self.snapshot()?;
        if shifts.is_empty() || shifts.len() != dims.len().max(1) {
            fail!(Argument, "`roll` needs one shift for each dimension, not {shifts:?} for {dims:?}");
        }
        let out = match dims {
            _ if data.numel() == 0 => data.duplicate(MemoryFormat::Preserve)?,
            [] => rolled(data.clone().reshaped(&[data.numel()])?, shifts[0], 0)?.reshaped(data.sizes())?,
            _ => shifts.iter().zip(dims).try_fold(data, |data, (&shift, &dim)| rolled(data, shift, dim))?,
        };
        Tensor::computed(out, "RollBackward0", &[self], |_| {
            let (shifts, dims) = (Dims::from(shifts), Dims::from(dims));
            Ok(move |grad: &Tensor, _| {
                let shape = grad.shape();
                let size = |at: usize| {
                    dims.get(at)
                        .and_then(|&dim| shape.get(wrap_dim(dim, shape.len()).ok()?))
                        .map_or(grad.numel(), |&size| size)
                };
                grad.roll(
                    &shifts
                        .iter()
                        .enumerate()
                        .map(|(at, shift)| -shift.rem_euclid(size(at).max(1)))
                        .collect::<Dims>(),
                    &dims,
                )
            })
        })
    }

    /// A copy with zeros above a diagonal of each matrix.
    pub fn tril(&self, diagonal: i64) -> Result<Tensor> {
        Triangle { lower: true, diagonal }.of(self)
    }

    /// The same, in place.
    pub fn tril_(&self, diagonal: i64) -> Result<&Tensor> {
        Triangle { lower: true, diagonal }.in_place(self)
    }

    /// A copy with zeros below a diagonal of each matrix.
    pub fn triu(&self, diagonal: i64) -> Result<Tensor> {
        Triangle { lower: false, diagonal }.of(self)
    }

    /// The same, in place.
    pub fn triu_(&self, diagonal: i64) -> Result<&Tensor> {
        Triangle { lower: false, diagonal }.in_place(self)
    }

    /// A copy with `value` around it. `amounts` has a pair, before and after, for the last dimension, then the one
    /// before it, and so on. A negative amount cuts.
    pub fn pad(&self, amounts: &[i64], value: impl Into<Scalar>) -> Result<Tensor> {
        let data = self.snapshot()?;
        if !amounts.len().is_multiple_of(2) || amounts.len() / 2 > data.ndim() {
            fail!(
                Argument,
                "`pad` needs two amounts for each of at most {} dimensions, not {amounts:?}",
                data.ndim()
            );
        }
        let pairs = || (0..data.ndim()).rev().zip(amounts.chunks(2));
        let (mut kept, mut sizes) = (data.layout.clone(), data.layout.sizes.clone());
        for (dim, pair) in pairs() {
            let length = kept.sizes[dim].saturating_add(pair[0].min(0)).saturating_add(pair[1].min(0));
            if length < 0 {
                fail!(
                    Shape,
                    "the amounts {pair:?} cut more than all of dimension {dim}, of size {}",
                    kept.sizes[dim]
                );
            }
            kept = kept.narrowed(dim, -pair[0].min(0), length);
            let Some(size) =
                length.checked_add(pair[0].max(0)).and_then(|size| size.checked_add(pair[1].max(0)))
            else {
                fail!(Limit, "the padded dimension {dim} is too long to count");
            };
            sizes[dim] = size;
        }
        check_sizes(&sizes)?;
        let only_cuts = amounts.iter().all(|&amount| amount <= 0);
        let layout = if only_cuts {
            kept.preserved()
        } else {
            Layout::formatted(&sizes, data.layout.suggested_format())?
        };
        let value = if only_cuts { Scalar::Int(0) } else { value.into().check_fits(data.dtype)? };
        let mut corner: Dims = sizes.iter().map(|_| 0).collect();
        pairs().for_each(|(dim, pair)| corner[dim] = pair[0].max(0));
        let out = data.with(kept).surrounded(layout, &corner, value)?;
        Tensor::computed(out, "ConstantPadNdBackward0", &[self], |_| {
            let undone: Dims = amounts.iter().map(|amount| -amount).collect();
            Ok(move |grad: &Tensor, _| grad.pad(&undone, 0))
        })
    }
}
