//! The Random group.

use super::Catalog;
use super::create::{FORMAT, OPTIONS, made, options, options_with_format};
use super::out::{self, OUT};
use super::python::Quirk;
use crate::base::Result;
use crate::ops::{Options, manual_seed};
use crate::script::bind::Args;
use crate::tensor::Tensor;

/// As [`made`], with the keywords from `first_slot` on. An `out` is refused before any number is drawn.
fn drawn(
    a: &Args,
    sizes: &[i64],
    first_slot: usize,
    draw: impl FnOnce(Options) -> Result<Tensor>,
) -> Result<Tensor> {
    made(a, options(a, first_slot)?, |options| {
        if let Some(out) = out::given(a) {
            out.check_out(&Tensor::empty(sizes, options)?, &[], true)?;
        }
        draw(options)
    })
}

fn randint(a: &Args, low: i64, high_slot: usize) -> Result<Tensor> {
    let sizes = a.ints(high_slot + 1);
    drawn(a, &sizes, high_slot + 2, |options| Tensor::randint(low, a.int(high_slot), &sizes, options))
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "manual_seed",
        "Restarts the random numbers. They are then PyTorch's CPU numbers, on every device.",
        ("manual_seed(0); rand(2)", "tensor([0.4962566, 0.7682218])"),
    )
    .form("seed: int", |a| {
        manual_seed(a.int(0).cast_unsigned());
        Ok(())
    });

    type Draw = fn(&[i64], Options) -> Result<Tensor>;
    type DrawLike = fn(&Tensor, Options) -> Result<Tensor>;
    let distributions: [(&str, &str, Draw, DrawLike); 2] = [
        ("rand", "Uniform numbers from 0 up to but without 1.", Tensor::rand, Tensor::rand_like),
        ("randn", "Normal numbers with mean 0 and standard deviation 1.", Tensor::randn, Tensor::randn_like),
    ];
    for (name, doc, draw, draw_like) in distributions {
        c.add(name, doc, (format!("{name}(2, 3).shape"), "[2, 3]"))
            .python(format!("draw(torch.{name}, {{*}})"))
            .form(format!("size: ints..., *, {OPTIONS}, {OUT}"), move |a| {
                let sizes = a.ints(0);
                drawn(a, &sizes, 1, |options| draw(&sizes, options))
            });
        c.add(
            format!("{name}_like"),
            format!("`{name}` with a tensor's shape, dtype, device and order of dimensions."),
            (format!("{name}_like(ones(2, 3).T).stride()"), "[1, 3]"),
        )
        .python(format!("draw(torch.{name}_like, {{*}})"))
        .form(format!("input: tensor, *, {OPTIONS}, {FORMAT}"), move |a| {
            draw_like(a.tensor(0), options_with_format(a, 1)?)
        });
    }

    c.add(
        "randint",
        "Whole numbers from `low`, or 0, up to but without `high`.",
        ("randint(7, 8, [2]).tolist()", "[7, 7]"),
    )
    .python("draw(torch.randint, {*})")
    .form(format!("high: int, size: int_array, *, {OPTIONS}, {OUT}"), |a| randint(a, 0, 0))
    .form(format!("low: int, high: int, size: int_array, *, {OPTIONS}, {OUT}"), |a| randint(a, a.int(0), 1));
    c.add(
        "randperm",
        "The whole numbers below `n` in a random order.",
        ("randperm(3).sort().values.tolist()", "[0, 1, 2]"),
    )
    .python("draw(torch.randperm, {*})")
    .form(format!("n: int, *, {OPTIONS}, {OUT}"), |a| {
        drawn(a, &[a.int(0)], 1, |options| Tensor::randperm(a.int(0), options))
    });
    c.add(
        "uniform_",
        "Fills a tensor with uniform numbers, from `from` up to but without `to`.",
        ("empty(9).uniform_(2, 3).floor().sum().item()", "18"),
    )
    .python("draw(torch.Tensor.uniform_, {*})")
    .quirk(Quirk::Overwrites)
    .form_in_place("input: tensor, from: float = 0, to: float = 1", |a| {
        a.tensor(0).uniform_(a.float(1), a.float(2))
    });
    c.add("normal_", "Fills a tensor with normal numbers.", ("empty(2).normal_(5, 0).tolist()", "[5, 5]"))
        .python("draw(torch.Tensor.normal_, {*})")
        .quirk(Quirk::Overwrites)
        .form_in_place("input: tensor, mean: float = 0, std: float = 1", |a| {
            a.tensor(0).normal_(a.float(1), a.float(2))
        });
}
