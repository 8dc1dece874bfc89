//! Compares script values for the assertions. Tensors are compared on the host, so that no kernel checks itself.

use std::cmp::Ordering;
use std::ops::{Range, RangeInclusive};

use rhai::{Blob, Dynamic};

use super::describe::{describe, describe_tensor};
use super::value::{as_number, as_tensor, compare_exactly};
use crate::base::{DType, Result, Scalar};
use crate::layout::unravel;
use crate::memory::{Heap, Storage};
use crate::tensor::Tensor;

#[derive(Clone, Copy)]
pub(super) enum Rule {
    Exact,
    /// Exact, but an expected `()` matches anything.
    Pattern,
    /// Within `(rtol, atol)`, or else PyTorch's tolerances for the dtype.
    Close(Option<(f64, f64)>),
}

pub(super) struct Difference {
    pub message: String,
    /// What says more than the two values would.
    pub detail: Option<String>,
}

impl Rule {
    fn tolerances(self, dtype: DType) -> (f64, f64) {
        match (self, dtype) {
            (Rule::Close(Some(given)), _) => given,
            (Rule::Close(None), DType::F16) => (1e-3, 1e-5),
            (Rule::Close(None), DType::BF16) => (1.6e-2, 1e-5),
            (Rule::Close(None), DType::F32) => (1.3e-6, 1e-5),
            (Rule::Close(None), DType::F64) => (1e-7, 1e-7),
            _ => (0.0, 0.0),
        }
    }
}

fn is_equal(got: Scalar, want: Scalar) -> bool {
    match (got, want) {
        (Scalar::Int(int), Scalar::Float(float)) | (Scalar::Float(float), Scalar::Int(int)) => {
            compare_exactly(int, float) == Some(Ordering::Equal)
        }
        (Scalar::Float(got), Scalar::Float(want)) => got == want || (got.is_nan() && want.is_nan()),
        _ => got == want,
    }
}

/// By how much two numbers differ, if that is more than the tolerances allow.
fn excess(got: Scalar, want: Scalar, (rtol, atol): (f64, f64)) -> Option<f64> {
    let distance = match (got, want) {
        _ if is_equal(got, want) => return None,
        (Scalar::Int(got), Scalar::Int(want)) => got.abs_diff(want) as f64,
        _ => (got.to_f64() - want.to_f64()).abs(),
    };
    let is_close = distance > 0.0 && distance.is_finite() && distance <= atol + rtol * want.to_f64().abs();
    (!is_close).then_some(if distance.is_nan() { f64::INFINITY } else { distance })
}

/// How many elements differ, and the position and distance of the one that differs most.
fn mismatches(got: &[Scalar], want: &[Scalar], tolerances: (f64, f64)) -> Option<(usize, usize, f64)> {
    let distances = got
        .iter()
        .zip(want)
        .enumerate()
        .filter_map(|(at, (&got, &want))| Some((1, at, excess(got, want, tolerances)?)));
    distances.reduce(|worst, next| {
        if next.2 > worst.2 { (worst.0 + 1, next.1, next.2) } else { (worst.0 + 1, worst.1, worst.2) }
    })
}

fn tensor_difference(got: &Tensor, want: &Tensor, rule: Rule) -> Result<Option<Difference>> {
    if got.shape() != want.shape() || got.dtype() != want.dtype() || got.is_defined() != want.is_defined() {
        let message = format!("got {}, but want {}", describe_tensor(got), describe_tensor(want));
        return Ok(Some(Difference { message, detail: None }));
    }
    if !got.is_defined() || got.with_bytes(|got| want.with_bytes(|want| got == want))?? {
        return Ok(None);
    }
    let (shape, dtype, tolerances) = (got.shape(), got.dtype(), rule.tolerances(got.dtype()));
    let (got, want) = (got.scalars()?, want.scalars()?);
    // A float32 is shown with the digits that it has, not with those of its float64 value.
    let show = |number: f64| {
        if dtype.size() < 8 && dtype.is_float() {
            format!("{:?}", number as f32)
        } else {
            format!("{number:?}")
        }
    };
    let element =
        |number: Scalar| if let Scalar::Float(number) = number { show(number) } else { number.to_string() };
    Ok(mismatches(&got, &want, tolerances).map(|(count, at, distance)| Difference {
        message: format!(
            "{count} of {} elements differ; the worst is at {:?}: got {}, but want {}",
            got.len(),
            unravel(at, &shape),
            element(got[at]),
            element(want[at])
        ),
        detail: matches!(rule, Rule::Close(_)).then(|| {
            let (rtol, atol) = tolerances;
            let allowed = atol + rtol * want[at].to_f64().abs();
            format!(
                "that is {} apart, and rtol {rtol:?} with atol {atol:?} allows {}",
                show(distance),
                show(allowed)
            )
        }),
    }))
}

fn are_same<T: PartialEq + Clone + 'static>(got: &Dynamic, want: &Dynamic) -> bool {
    got.read_lock::<T>().zip(want.read_lock::<T>()).is_some_and(|(got, want)| *got == *want)
}

/// The types that are compared with `==`.
const PLAIN_TYPES: [fn(&Dynamic, &Dynamic) -> bool; 8] = [
    are_same::<()>,
    are_same::<rhai::ImmutableString>,
    are_same::<char>,
    are_same::<Blob>,
    are_same::<Range<i64>>,
    are_same::<RangeInclusive<i64>>,
    are_same::<Storage>,
    are_same::<&'static Heap>,
];

pub(super) fn first_difference(got: &Dynamic, want: &Dynamic, rule: Rule) -> Result<Option<Difference>> {
    Ok(find(got, want, rule)?.map(|(steps, Difference { message, detail })| {
        let path: String = steps.into_iter().rev().collect();
        Difference {
            message: if path.is_empty() { message } else { format!("at {path}: {message}") },
            detail,
        }
    }))
}

/// The first difference, with the steps that lead to it, innermost first.
fn find(got: &Dynamic, want: &Dynamic, rule: Rule) -> Result<Option<(Vec<String>, Difference)>> {
    let here = |message: String| Ok(Some((Vec::new(), Difference { message, detail: None })));
    if let (Ok(got), Ok(want)) = (got.as_array_ref(), want.as_array_ref()) {
        if got.len() != want.len() {
            return here(format!("got an array of length {}, but want {}", got.len(), want.len()));
        }
        return find_among(got.iter().zip(want.iter()).enumerate(), |at| format!("[{at}]"), rule);
    }
    if let (Ok(got), Ok(want)) = (got.as_map_ref(), want.as_map_ref()) {
        if !got.keys().eq(want.keys()) {
            return here(format!("got the keys {:?}, but want {:?}", got.keys(), want.keys()));
        }
        return find_among(got.keys().zip(got.values().zip(want.values())), |key| format!(".{key}"), rule);
    }
    if let (Some(got), Some(want)) = (as_tensor(got), as_tensor(want)) {
        return Ok(tensor_difference(&got, &want, rule)?.map(|difference| (Vec::new(), difference)));
    }
    let matches = match (as_number(got), as_number(want)) {
        (Some(got @ Scalar::Bool(_)), Some(want)) | (Some(got), Some(want @ Scalar::Bool(_))) => got == want,
        (Some(got @ Scalar::Int(_)), Some(want @ Scalar::Int(_))) => {
            excess(got, want, rule.tolerances(DType::I64)).is_none()
        }
        (Some(got), Some(want)) => excess(got, want, rule.tolerances(DType::F64)).is_none(),
        _ => {
            (matches!(rule, Rule::Pattern) && want.is_unit())
                || PLAIN_TYPES.iter().any(|are_same| are_same(got, want))
        }
    };
    if matches { Ok(None) } else { here(format!("got {}, but want {}", describe(got), describe(want))) }
}

fn find_among<'a, K>(
    pairs: impl Iterator<Item = (K, (&'a Dynamic, &'a Dynamic))>,
    step: impl Fn(K) -> String,
    rule: Rule,
) -> Result<Option<(Vec<String>, Difference)>> {
    for (key, (got, want)) in pairs {
        if let Some((mut steps, difference)) = find(got, want, rule)? {
            steps.push(step(key));
            return Ok(Some((steps, difference)));
        }
    }
    Ok(None)
}

/// The start of a long text.
pub(super) fn brief(text: String) -> String {
    const LONGEST: usize = 400;
    let text = text.replace('\n', "\n      ");
    text.char_indices().nth(LONGEST).map_or_else(|| text.clone(), |(end, _)| format!("{} ...", &text[..end]))
}
