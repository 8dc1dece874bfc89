//! The Reduce group.

use super::Catalog;
use super::out::{self, Dtype, OUT, OUTS, deliver, deliver_ranked};
use crate::base::{DType, Result, Scalar, fail};
use crate::ops::elementwise::{Elementwise, MAXIMUM, MINIMUM};
use crate::ops::{Over, Ranked};
use crate::script::bind::Args;
use crate::tensor::Tensor;

const OVER: &str = "input: tensor, dim: ints? = (), keepdim: bool = false";
const ALONG: &str = "input: tensor, dim: int? = (), keepdim: bool = false";
const DTYPE: &str = "dtype: dtype? = ()";

/// `dim` and `keepdim` in the slots of [`OVER`] and [`ALONG`].
#[inline]
fn over(a: &Args) -> Over {
    Over { dims: a.opt_ints(1), keepdim: a.bool(2) }
}

/// The `dtype` in this slot, or else that of `out`.
#[inline]
fn dtype(a: &Args, slot: usize) -> Option<DType> {
    a.opt_dtype(slot).or_else(|| out::given(a).map(Tensor::dtype))
}

pub(super) fn add(c: &mut Catalog) {
    add_totals(c);
    add_statistics(c);
    add_extremes(c);
    add_rows(c);
}

fn add_totals(c: &mut Catalog) {
    type Total = fn(&Tensor, Over) -> Result<Tensor>;
    type TotalAs = fn(&Tensor, Over, DType) -> Result<Tensor>;
    let totals: [(&str, &str, &str, &str, Total, TotalAs); 3] = [
        (
            "sum",
            "The sum, which is pairwise for floats. Bools and integers give int64.",
            "[3, 7]",
            OVER,
            Tensor::sum,
            Tensor::sum_as,
        ),
        ("mean", "The mean.", "[1.5, 3.5]", OVER, Tensor::mean, Tensor::mean_as),
        (
            "prod",
            "The product. Bools and integers give int64.",
            "[2, 12]",
            ALONG,
            Tensor::prod,
            Tensor::prod_as,
        ),
    ];
    for (name, doc, result, signature, total, total_as) in totals {
        c.add(name, doc, (format!("arange(1.0, 5.0).view(2, 2).{name}(1).tolist()"), result)).form(
            format!("{signature}, *, {DTYPE}, {OUT}"),
            move |a| match dtype(a, 3) {
                Some(dtype) => deliver(a, Dtype::Exact, total_as(a.tensor(0), over(a), dtype)),
                None => total(a.tensor(0), over(a)),
            },
        );
    }
    let truths: [(&str, &str, &str, Total); 2] = [
        ("any", "Whether any element is not zero.", "true", Tensor::any),
        ("all", "Whether no element is zero.", "false", Tensor::all),
    ];
    for (name, doc, result, truth) in truths {
        c.add(name, doc, (format!("arange(3).{name}().item()"), result)).form(
            format!("{OVER}, *, {OUT}"),
            move |a| {
                let result = truth(a.tensor(0), over(a))?;
                let takes =
                    out::given(a).map(Tensor::dtype).filter(|dtype| matches!(dtype, DType::Bool | DType::U8));
                deliver(a, Dtype::Exact, takes.map_or(Ok(result.clone()), |dtype| result.to_dtype(dtype)))
            },
        );
    }
    c.add("count_nonzero", "How many elements are not zero.", ("arange(3).count_nonzero().item()", "2"))
        .form("input: tensor, dim: ints? = ()", |a| {
            a.tensor(0).count_nonzero(Over { dims: a.opt_ints(1), keepdim: false })
        });
}

fn norm(a: &Args) -> Result<Tensor> {
    let p = match a.opt_string(1) {
        None | Some("fro") => a.opt_float(1).unwrap_or(2.0),
        Some(other) => {
            fail!(strict Argument, "`norm` is the vector norm, so `p` cannot be {other:?}"; "use a number, `inf` or \"fro\"")
        }
    };
    let (input, over) = (a.tensor(0), Over { dims: a.opt_ints(2), keepdim: a.bool(3) });
    let dtype = a.opt_dtype(4).unwrap_or(input.dtype());
    if dtype != input.dtype() && (!input.dtype().is_float() || dtype.promote(input.dtype()) != dtype) {
        fail!(DType, "`norm` can only widen a float, and not take {} as {dtype}", input.dtype(); "convert it first, with `to({dtype})`");
    }
    deliver(a, Dtype::Exact, input.to_dtype(dtype)?.norm(p, over))
}

fn add_statistics(c: &mut Catalog) {
    type Spread = fn(&Tensor, Over, f64) -> Result<Tensor>;
    let spreads: [(&str, &str, &str, Spread); 2] = [
        (
            "var",
            "The variance: squared deviations over the count less `correction`, which is 1 by default.",
            "4",
            Tensor::var,
        ),
        ("std", "The standard deviation: the root of `var`.", "2", Tensor::std),
    ];
    for (name, doc, result, spread) in spreads {
        let correction = |unbiased: bool| f64::from(u8::from(unbiased));
        c.add(name, doc, (format!("tensor([1.0, 3.0, 5.0]).{name}().item()"), result))
            .form(
                format!(
                    "input: tensor, dim: ints? = (), *, keepdim: bool = false, correction: float? = (), {OUT}"
                ),
                move |a| {
                    deliver(a, Dtype::Castable, spread(a.tensor(0), over(a), a.opt_float(3).unwrap_or(1.0)))
                },
            )
            .form(
                format!(
                    "input: tensor, dim: ints? = (), unbiased: bool = true, keepdim: bool = false, *, {OUT}"
                ),
                move |a| {
                    let over = Over { dims: a.opt_ints(1), keepdim: a.bool(3) };
                    deliver(a, Dtype::Castable, spread(a.tensor(0), over, correction(a.bool(2))))
                },
            )
            .form("input: tensor, unbiased: bool", move |a| {
                spread(a.tensor(0), Over::default(), correction(a.bool(1)))
            });
    }
    c.add(
        "norm",
        "The vector `p`-norm. `p` may be 0, negative or infinite.",
        ("tensor([3.0, 4.0]).norm().item()", "5"),
    )
    .form(
        format!(
            "input: tensor, p: float|string? = 2, dim: ints? = (), keepdim: bool = false, *, {DTYPE}, {OUT}"
        ),
        norm,
    );
    c.add(
        "logsumexp",
        "`log(sum(exp(input)))`, without overflow.",
        ("tensor([1000.0, 0.0]).logsumexp(0).item()", "1000"),
    )
    .form(format!("input: tensor, dim: ints, keepdim: bool = false, *, {OUT}"), |a| {
        deliver(a, Dtype::Castable, a.tensor(0).logsumexp(over(a)))
    });
}

/// The functions that look for one end of the order.
struct End {
    name: &'static str,
    superlative: &'static str,
    /// Its value and position in `[3, 9, 1]`.
    example: (i64, i64),
    of_all: fn(&Tensor) -> Result<Tensor>,
    of_two: &'static Elementwise,
    along: fn(&Tensor, i64, bool) -> Result<Ranked>,
    over: fn(&Tensor, Over) -> Result<Tensor>,
    position: fn(&Tensor, Option<i64>, bool) -> Result<Tensor>,
}

static ENDS: [End; 2] = [
    End {
        name: "min",
        superlative: "least",
        example: (1, 2),
        of_all: Tensor::min,
        of_two: &MINIMUM,
        along: Tensor::min_along,
        over: Tensor::amin,
        position: Tensor::argmin,
    },
    End {
        name: "max",
        superlative: "greatest",
        example: (9, 1),
        of_all: Tensor::max,
        of_two: &MAXIMUM,
        along: Tensor::max_along,
        over: Tensor::amax,
        position: Tensor::argmax,
    },
];

/// Whether `topk` is unsorted, or has ties among its results and the runner-up.
fn has_open_order(a: &Args) -> Result<bool> {
    let (input, dim) = (a.tensor(0).detach()?, a.int(2));
    let count = a.int(1).saturating_add(1).min(input.size(dim)?);
    let best = input.topk(count, dim, a.bool(3))?.values.transpose(dim, -1)?.scalars()?;
    let is_tie = |pair: &[Scalar]| pair[0] == pair[1] || pair.iter().all(|value| value.to_f64().is_nan());
    Ok(count > 1 && (!a.bool(4) || best.chunks(count as usize).any(|row| row.windows(2).any(is_tie))))
}

fn add_extremes(c: &mut Catalog) {
    for end in &ENDS {
        let End { name, superlative, example: (value, position), .. } = *end;
        let example =
            |call: &str, result: i64| (format!("tensor([3, 9, 1]).{call}.item()"), result.to_string());
        c.add(
            name,
            format!("The {superlative} element; along `dim`, the {superlative} `values` and their first `indices`; or `{}` of two tensors.", end.of_two.name()),
            example(&format!("{name}(0).indices"), position),
        )
        .form(format!("input: tensor, *, {OUT}"), |a| deliver(a, Dtype::Castable, (end.of_all)(a.tensor(0))))
        .form(format!("input: tensor, dim: int, keepdim: bool = false, *, {OUTS}"), |a| deliver_ranked(a, (end.along)(a.tensor(0), a.int(1), a.bool(2))))
        .form(format!("input: tensor, other: tensor, *, {OUT}"), |a| end.of_two.apply(&[a.operand(0), a.operand(1)], out::destination(a)));
        c.add(
            format!("a{name}"),
            format!("The {superlative} values over any dimensions. Ties share the gradient."),
            example(&format!("a{name}(0)"), value),
        )
        .form(format!("{OVER}, *, {OUT}"), |a| deliver(a, Dtype::Exact, (end.over)(a.tensor(0), over(a))));
        c.add(
            format!("arg{name}"),
            format!(
                "The first position of the {superlative} element: along `dim`, or in the flattened tensor."
            ),
            example(&format!("arg{name}()"), position),
        )
        .form(format!("{ALONG}, *, {OUT}"), |a| {
            deliver(a, Dtype::Exact, (end.position)(a.tensor(0), a.opt_int(1), a.bool(2)))
        });
    }
    const SORT: &str = "input: tensor, dim: int = -1, descending: bool = false, *, stable: bool? = ()";
    c.add("sort", "Sorted `values` and their `indices`. Equal elements always keep their order, and NaN is the greatest.", ("tensor([3, 9, 1]).sort().values.tolist()", "[1, 3, 9]"))
        .form(format!("{SORT}, {OUTS}"), |a| deliver_ranked(a, a.tensor(0).sort(a.int(1), a.bool(2))));
    c.add("argsort", "The `indices` of `sort`.", ("tensor([3, 9, 1]).argsort().tolist()", "[2, 0, 1]"))
        .form(format!("{SORT}, {OUT}"), |a| {
            deliver(a, Dtype::Exact, a.tensor(0).argsort(a.int(1), a.bool(2)))
        });
    c.add(
        "topk",
        "The `k` greatest or least `values` along a dimension and their `indices`, always in order.",
        ("tensor([3, 9, 1]).topk(2).values.tolist()", "[9, 3]"),
    )
    .open_if(has_open_order, "PyTorch does not say in which order ties and unsorted results come")
    .form(
        format!("input: tensor, k: int, dim: int = -1, largest: bool = true, sorted: bool = true, *, {OUTS}"),
        |a| deliver_ranked(a, a.tensor(0).topk(a.int(1), a.int(2), a.bool(3))),
    );
}

fn add_rows(c: &mut Catalog) {
    c.add(
        "cumsum",
        "Running sums along a dimension. Bools and integers give int64.",
        ("arange(4).cumsum(0).tolist()", "[0, 1, 3, 6]"),
    )
    .form(format!("input: tensor, dim: int, *, {DTYPE}, {OUT}"), |a| {
        deliver(a, Dtype::Exact, a.tensor(0).cumsum(a.int(1), dtype(a, 2)))
    });
    type Normalise = fn(&Tensor, i64) -> Result<Tensor>;
    let normalisers: [(&str, &str, &str, Normalise); 2] = [
        (
            "softmax",
            "`exp(input)`, scaled so that each row along `dim` adds up to 1.",
            "[1, 0]",
            Tensor::softmax,
        ),
        (
            "log_softmax",
            "The logarithm of `softmax`, without its underflow.",
            "[0, -1000]",
            Tensor::log_softmax,
        ),
    ];
    for (name, doc, result, normalise) in normalisers {
        c.add(name, doc, (format!("tensor([1000.0, 0.0]).{name}(0).tolist()"), result)).form(
            format!("input: tensor, dim: int, {DTYPE}, *, {OUT}"),
            move |a| {
                let result = match a.opt_dtype(2) {
                    Some(dtype) => normalise(&a.tensor(0).to_dtype(dtype)?, a.int(1)),
                    None => normalise(a.tensor(0), a.int(1)),
                };
                deliver(a, Dtype::Exact, result)
            },
        );
    }
}
