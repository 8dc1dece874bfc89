//! Layers and losses.

use super::Over;
use super::copy::unchanged;
use super::elementwise::EQ;
use super::index::select_pick;
use super::reduce::{Fold, check_float};
use super::term::{Term, term};
use crate::autograd::{Tape, no_grad};
use crate::base::{DType, Dims, Result, Scalar, fail};
use crate::layout::{Layout, wrap_index};
use crate::plan::{Input, ReduceOp, RowOp, Strided, check_same_device, rows};
use crate::tensor::Tensor;

/// How a loss combines its elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reduction {
    /// Not at all.
    None,
    /// Their mean.
    #[default]
    Mean,
    /// Their sum.
    Sum,
}

/// The keywords of [`Tensor::cross_entropy`].
#[derive(Clone, Copy)]
pub struct CrossEntropy<'a> {
    /// One weight for each class.
    pub weight: Option<&'a Tensor>,
    /// Targets of this class add nothing.
    pub ignore_index: i64,
    /// How the losses are combined. A mean over class indices divides by their total weight.
    pub reduction: Reduction,
    /// How much of the target is spread evenly over all classes.
    pub label_smoothing: f64,
}

impl Default for CrossEntropy<'_> {
    fn default() -> Self {
        CrossEntropy { weight: None, ignore_index: -100, reduction: Reduction::Mean, label_smoothing: 0.0 }
    }
}

impl Tensor {
    /// The rows of `weight` that this tensor indexes. The row `padding` gets no gradient.
    pub fn embedding(&self, weight: &Tensor, padding: Option<i64>) -> Result<Tensor> {
        let (index, table) = (self.snapshot()?, weight.snapshot()?);
        let [count, width] = *table.sizes() else {
            fail!(Shape, "an embedding's weight must be a matrix, not shape {:?}", table.sizes())
        };
        let padding = padding.map(|row| wrap_index(row, count, 0)).transpose()?;
        let sizes: Dims = index.sizes().iter().copied().chain([width]).collect();
        crate::layout::check_sizes(&sizes)?;
        let flat = [index.numel()];
        let pick = select_pick("embedding", &table, 0, index.reshaped(&flat)?)?;
        let out = pick.gather(&table, Layout::contiguous(&pick.shape))?.reshaped(&sizes)?;
        Tensor::computed(out, "EmbeddingBackward0", &[weight], |tape| {
            tape.save(self)?;
            let pick = pick.trusted();
            Ok(move |grad: &Tensor, _| {
                let grad = grad.snapshot()?.reshaped(&pick.shape)?;
                let total = Strided::zeros_of(&[count, width], grad.dtype, grad.device())?;
                pick.scatter(&total, &grad, true)?;
                padding.map_or(Ok(()), |row| {
                    total.with(total.layout.narrowed(0, row, 1)).fill(Input::Value(Scalar::Int(0)))
                })?;
                Ok(Tensor::new(total))
            })
        })
    }

    /// Normalised to mean 0 and variance 1 over the last dimensions, which have `shape`, then scaled and shifted.
    pub fn layer_norm(
        &self,
        shape: &[i64],
        weight: Option<&Tensor>,
        bias: Option<&Tensor>,
        eps: f64,
    ) -> Result<Tensor> {
        let data = self.snapshot()?;
        check_float("layer_norm", data.dtype)?;
        if shape.is_empty() || !data.sizes().ends_with(shape) {
            fail!(Shape, "shape {:?} does not end with the normalised shape {shape:?}", data.sizes());
        }
        let outer = data.ndim() - shape.len();
        let matrix = [data.sizes()[..outer].iter().product(), shape.iter().product()];
        // 16-bit input may have `float32` parameters, and is then normalised in `float32`.
        let compute = weight
            .or(bias)
            .map(Tensor::dtype)
            .filter(|&dtype| dtype == data.dtype.widened())
            .unwrap_or(data.dtype);
        let parameter = |given: Option<&Tensor>, default: f64| {
            let given = given
                .map_or_else(
                    || Tensor::full(&[], default, (compute, data.device()))?.expand(shape),
                    |given| Ok(given.clone()),
                )?
                .snapshot()?;
            if given.sizes() != shape {
                fail!(
                    Shape,
                    "a weight or bias of shape {:?} does not match the normalised shape {shape:?}",
                    given.sizes()
                );
            } else if given.dtype != compute {
                fail!(DType, "a weight or bias of {} does not match the input's {}", given.dtype, data.dtype);
            }
            check_same_device([&data, &given])?;
            given.reshaped(&matrix[1..])?.expanded(&matrix)
        };
        let (scale, shift) = (parameter(weight, 1.0)?, parameter(bias, 0.0)?);
        let out = Strided::zeros_of(&matrix, compute, data.device())?;
        rows(
            RowOp::LayerNorm { eps },
            1,
            [&out, &data.clone().cast(compute)?.reshaped(&matrix)?, &scale, &shift],
        )?;
        let fold = Fold::new(&data, (outer as i64..data.ndim() as i64).collect::<Dims>()[..].into())?;
        Tensor::computed(
            out.cast(data.dtype)?.reshaped(data.sizes())?,
            "NativeLayerNormBackward0",
            &[Some(self), weight, bias],
            |tape| {
                let (input, weight) = (tape.save(self)?, weight.map(|weight| tape.save(weight)).transpose()?);
                bias.map(|bias| tape.save(bias)).transpose()?;
                Ok(move |grad: &Tensor, which: usize| {
                    if which == 2 {
                        return Ok(grad.clone());
                    }
                    let mean = |values: &Term| fold.within(ReduceOp::Mean, values);
                    let values = &term(input.to_dtype(input.dtype().widened()));
                    let centred = &(term(values) - mean(values));
                    let inverse_deviation = &(mean(&(term(centred) * centred)) + eps).then(Tensor::rsqrt);
                    let normalised = &(term(centred) * inverse_deviation);
                    if which == 1 {
                        return (term(normalised) * grad).done();
                    }
                    let scaled = &(term(grad.to_dtype(grad.dtype().widened()))
                        * weight.as_ref().map_or(term(1.0), term));
                    ((term(scaled) - mean(scaled) - mean(&(term(scaled) * normalised)) * normalised)
                        * inverse_deviation)
                        .done()
                })
            },
        )
    }

    /// The squared differences from `target`.
    pub fn mse_loss(&self, target: &Tensor, reduction: Reduction) -> Result<Tensor> {
        let as_number = |side: &Tensor| {
            if side.dtype() == DType::Bool { side.to_dtype(DType::U8) } else { Ok(side.clone()) }
        };
        let squares = no_grad(|| as_number(self)?.sub(&as_number(target)?)?.square())?;
        check_float("mse_loss", squares.dtype())?;
        let count = if reduction == Reduction::Mean { squares.numel() as f64 } else { 1.0 };
        let loss = squares.reduced(reduction, || Ok(None))?;
        Tensor::computed(loss.snapshot()?, "MseLossBackward0", &[self, target], |tape| {
            let sides = [tape.save(self)?, tape.save(target)?];
            Ok(move |grad: &Tensor, input: usize| {
                ((term(&sides[input]) - &sides[1 - input]) * (2.0 / count) * grad).done()
            })
        })
    }

    /// Combines losses. A mean divides by what `total_weight` gives, or else by their count.
    fn reduced(
        &self,
        reduction: Reduction,
        total_weight: impl FnOnce() -> Result<Option<Tensor>>,
    ) -> Result<Tensor> {
        match reduction {
            Reduction::None => Ok(self.clone()),
            Reduction::Sum => self.sum(()),
            Reduction::Mean => {
                total_weight()?.map_or_else(|| self.mean(()), |total| self.sum(())?.div(&total))
            }
        }
    }

    /// The cross entropy of these logits, whose classes are along dimension 1 (or 0 for a vector), against
    /// class indices or, if `target` has this shape, class probabilities.
    pub fn cross_entropy(&self, target: &Tensor, options: CrossEntropy) -> Result<Tensor> {
        let CrossEntropy { weight, ignore_index, reduction, label_smoothing: smoothing } = options;
        let (logits, labels) = (self.snapshot()?, target.snapshot()?);
        check_float("cross_entropy", logits.dtype)?;
        check_same_device([&logits, &labels])?;
        let dim = i64::from(logits.ndim() > 1);
        let classes = self.size(dim)?;
        if !(..=1.0).contains(&smoothing) {
            fail!(Argument, "`label_smoothing` must be from 0 to 1, not {smoothing}");
        }
        if let Some(weight) = weight.filter(|weight| *weight.shape() != [classes]) {
            fail!(
                Shape,
                "`weight` needs one value for each of the {classes} classes, not shape {:?}",
                &*weight.shape()
            );
        }
        let wide = logits.dtype.widened();
        let mut logs = self.to_dtype(wide)?.log_softmax(dim)?;
        if let Some(weight) = weight {
            logs = logs.mul(&weight.view(
                &(dim..logits.ndim() as i64).map(|at| if at == dim { classes } else { 1 }).collect::<Dims>(),
            )?)?;
        }
        let smoothed = |exact: Term| {
            if smoothing > 0.0 {
                exact * (1.0 - smoothing) + term(logs.sum(Over::from(dim))) * (smoothing / classes as f64)
            } else {
                exact
            }
        };
        if labels.sizes() == logits.sizes() {
            check_float("cross_entropy with class probabilities", labels.dtype)?;
            if ignore_index >= 0 {
                fail!(Argument, "`ignore_index` is for class indices, not probabilities");
            }
            let dtype =
                weight.map_or(logits.dtype, Tensor::dtype).promote(logits.dtype).promote(labels.dtype);
            return (-smoothed(logs.mul(target)?.sum(dim).into()))
                .done()?
                .reduced(reduction, || Ok(None))?
                .to_dtype(dtype);
        }
        let expected = logits.layout.retaining(|other| other != dim as usize).sizes;
        if *labels.sizes() != *expected && !(logits.ndim() == 1 && labels.sizes() == [1]) {
            fail!(
                Shape,
                "logits of shape {:?} need class indices of shape {:?}, not {:?}",
                logits.sizes(),
                &*expected,
                labels.sizes()
            );
        } else if labels.dtype != DType::I64 && (labels.dtype != DType::U8 || logits.ndim() > 2) {
            fail!(DType, "class indices must be int64, not {}", labels.dtype; "convert them, with `long()`");
        } else if let Some(weight) = weight.filter(|weight| weight.dtype() != logits.dtype) {
            fail!(DType, "`weight` is {}, but the logits are {}", weight.dtype(), logits.dtype);
        } else if Tape::is_wanted(&[weight]) {
            fail!(Autograd, "with class indices, `weight` cannot get a gradient"; "pass `weight.detach()`");
        }
        let target = target.to_dtype(DType::I64)?.reshape(&expected)?;
        let ignored = &term(&target).with(&EQ, Term::Number(ignore_index.into()));
        let index = term(ignored).choose(Term::Number(0.into()), &target).done()?;
        let picked = logs.gather(dim, &index.unsqueeze(dim)?).and_then(|picked| picked.reshape(&expected));
        let losses = term(ignored).choose(0.0, -smoothed(picked.into())).done()?;
        let total_weight = || {
            term(ignored)
                .choose(0.0, weight.map_or(term(1.0), |weight| weight.take(&index).into()))
                .done()?
                .sum_as((), wide)
                .map(Some)
        };
        let loss = losses.reduced(reduction, total_weight)?;
        Tensor::computed(loss.snapshot()?.cast(logits.dtype)?, "NllLossBackward0", &[&loss], |tape| {
            tape.save(&target)?;
            unchanged(tape)
        })
    }
}
