//! The Random group: PyTorch's CPU numbers on every device, from one generator for the whole process.
//!
//! Numbers are drawn on the host, in the order in which their elements lie in memory. A call that fails draws none.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::Options;
use crate::backend::cpu::random::{Generator, Output};
use crate::base::{DType, Result, Scalar, fail};
use crate::layout::Layout;
use crate::plan::{Strided, check_computed};
use crate::tensor::Tensor;

static GENERATOR: LazyLock<Mutex<Generator>> =
    LazyLock::new(|| Mutex::new(Generator::new(RandomState::new().hash_one(()))));

/// Restarts the random numbers, as `torch.manual_seed` does. Until it is called, they differ from run to run.
pub fn manual_seed(seed: u64) {
    *GENERATOR.lock() = Generator::new(seed);
}

#[derive(Clone, Copy)]
enum Distribution {
    Uniform { low: f64, high: f64 },
    Normal { mean: f64, std: f64 },
    Integers { low: i64, high: i64 },
    Permutation { len: i64 },
}

const UNIT: Distribution = Distribution::Uniform { low: 0.0, high: 1.0 };
const STANDARD: Distribution = Distribution::Normal { mean: 0.0, std: 1.0 };

impl Distribution {
    /// Refuses what `dtype` cannot hold, and narrows a range of integers to what it can.
    fn fitted(self, dtype: DType) -> Result<Distribution> {
        check_computed(dtype)?;
        let max = dtype.max_finite();
        match self {
            Self::Uniform { .. } | Self::Normal { .. } if !dtype.is_float() => {
                fail!(DType, "uniform and normal numbers need a floating-point dtype, not {dtype}"; "`randint` draws integers")
            }
            Self::Uniform { low, high }
                if !(-max <= low && low <= high && high <= max && high - low <= max) =>
            {
                fail!(Argument, "there is no range of {dtype} from {low:?} to {high:?}";
                    "the bounds must be in order, and they and their distance finite in {dtype}")
            }
            Self::Normal { std, .. } if std < 0.0 || std.is_nan() => {
                fail!(Argument, "a standard deviation must be 0 or more, not {}", Scalar::Float(std))
            }
            Self::Integers { low, high } => fit_integers(low, high, dtype),
            Self::Permutation { .. } if dtype == DType::Bool => {
                fail!(DType, "`randperm` is not defined for bool")
            }
            // PyTorch lets bfloat16 round.
            Self::Permutation { len } if dtype != DType::BF16 && len - 1 > greatest_exact(dtype) => {
                fail!(Argument, "{dtype} cannot hold every whole number below {len}"; "use a wider dtype")
            }
            _ => Ok(self),
        }
    }

    /// Draws host values for a tensor of `layout`, and keeps the generator's progress if `deliver` accepts them.
    fn draw<R>(self, layout: &Layout, dtype: DType, deliver: impl FnOnce(Strided) -> Result<R>) -> Result<R> {
        let distribution = self.fitted(dtype)?;
        let mut shared = GENERATOR.lock();
        let mut generator = shared.clone();
        let values = Strided::filled(layout.sizes(), dtype, |bytes| {
            let out = Output { bytes, dtype };
            match distribution {
                Self::Uniform { low, high } => generator.uniform(out, low, high),
                Self::Normal { mean, std } if layout.is_contiguous() => generator.normal(out, mean, std),
                Self::Normal { mean, std } => generator.normal_one_by_one(out, mean, std),
                Self::Integers { low, high } => generator.integers(out, low, high.abs_diff(low)),
                Self::Permutation { .. } => generator.permutation(out),
            }
        })?;
        deliver(Strided { layout: layout.preserved(), ..values }).inspect(|_| *shared = generator)
    }

    fn tensor(self, layout: Layout, options: Options) -> Result<Tensor> {
        options.heap()?;
        self.draw(&layout, options.dtype(), |values| options.place(values))
    }

    fn like(self, model: &Tensor, options: Options) -> Result<Tensor> {
        let options = options.or_like(model)?;
        self.tensor(options.layout_like(model)?, options)
    }

    fn fill<'a>(self, tensor: &'a Tensor, name: &'static str) -> Result<&'a Tensor> {
        let data = tensor.snapshot()?;
        data.check_bounds()?;
        data.check_no_internal_overlap()?;
        let write = || self.draw(&data.layout, data.dtype, |values| data.copy_from(&values, false));
        tensor
            .mutate(&data, name, &[tensor], write, |_| Ok(|grad: &Tensor, _| grad.zeros_like(())))
            .map(|()| tensor)
    }
}

/// The greatest integer below which `dtype` has no gaps.
fn greatest_exact(dtype: DType) -> i64 {
    match dtype {
        DType::BF16 => 1 << 8,
        DType::F16 => 1 << 11,
        DType::F32 => 1 << 24,
        DType::F64 => 1 << 53,
        _ => dtype.int_range().1,
    }
}

fn fit_integers(low: i64, high: i64, dtype: DType) -> Result<Distribution> {
    if low >= high {
        fail!(Argument, "there is no integer from {low} up to but without {high}"; "the upper bound must be the greater");
    }
    let (least, greatest) = dtype.int_range();
    let (mut from, mut to) = (i128::from(low), i128::from(high));
    let fits = if dtype.is_float() {
        // A bound whose neighbour rounds out of the range moves in, to the next number that the dtype has.
        let rounded = |value: i64| Scalar::Int(value).cast(dtype).to_f64() as i128;
        let spacing = |value: i64| {
            ((1_i128 << value.unsigned_abs().max(1).ilog2()) * 2 / i128::from(greatest_exact(dtype))).max(1)
        };
        let finite = low as f64 >= -dtype.max_finite() && (high - 1) as f64 <= dtype.max_finite();
        if finite && rounded(low + 1) < from {
            from = rounded(low + 1) + spacing(low + 1);
        }
        if finite && rounded(high - 1) >= to {
            to = rounded(high - 1) - spacing(high - 1);
        }
        finite && from < to
    } else {
        least <= low && high - 1 <= greatest
    };
    if !fits {
        fail!(Argument, "{dtype} cannot hold the integers from {low} to {}", high - 1; "use a wider dtype");
    }
    Ok(Distribution::Integers { low: from as i64, high: to as i64 })
}

impl Tensor {
    /// Uniform numbers in `[0, 1)`.
    pub fn rand(sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into();
        UNIT.tensor(options.layout(sizes)?, options)
    }

    /// Standard normal numbers.
    pub fn randn(sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into();
        STANDARD.tensor(options.layout(sizes)?, options)
    }

    /// Whole numbers from `low` up to but without `high`, by default `int64`.
    pub fn randint(low: i64, high: i64, sizes: &[i64], options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into().or_dtype(DType::I64);
        Distribution::Integers { low, high }.tensor(options.layout(sizes)?, options)
    }

    /// The numbers below `len` in a random order, by default `int64`.
    pub fn randperm(len: i64, options: impl Into<Options>) -> Result<Tensor> {
        let options = options.into().or_dtype(DType::I64);
        Distribution::Permutation { len }.tensor(options.layout(&[len])?, options)
    }

    /// As [`rand`](Self::rand), laid out as by [`empty_like`](Self::empty_like).
    pub fn rand_like(&self, options: impl Into<Options>) -> Result<Tensor> {
        UNIT.like(self, options.into())
    }

    /// As [`randn`](Self::randn), laid out as by [`empty_like`](Self::empty_like).
    pub fn randn_like(&self, options: impl Into<Options>) -> Result<Tensor> {
        STANDARD.like(self, options.into())
    }

    /// Fills this tensor with uniform numbers in `[low, high)`.
    pub fn uniform_(&self, low: f64, high: f64) -> Result<&Tensor> {
        Distribution::Uniform { low, high }.fill(self, "UniformBackward0")
    }

    /// Fills this tensor with normal numbers.
    pub fn normal_(&self, mean: f64, std: f64) -> Result<&Tensor> {
        Distribution::Normal { mean, std }.fill(self, "NormalBackward0")
    }
}
