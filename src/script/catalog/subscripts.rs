//! Subscripts: what can stand between the brackets, and `ix` and `slice`, which build the rest.

use std::cell::RefCell;
use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use rhai::{Dynamic, ImmutableString};

use super::Catalog;
use super::python::{DUPLICATES, Spelling, picks_twice};
use crate::base::{DType, Device, MAX_DIMS, Result, fail};
use crate::ops::Index;
use crate::script::bind::Args;
use crate::script::describe::describe;
use crate::script::value::{self, IntoValue};
use crate::tensor::Tensor;

const MAX_IX_ARGUMENTS: usize = 8;

/// No tensor could take more parts: one for each of its dimensions and of the result's, and an ellipsis.
const MAX_PARTS: usize = 2 * MAX_DIMS + 1;

const CACHED_STRINGS: usize = 64;

/// The value of `ix` and `slice`.
#[derive(Clone)]
pub(crate) struct Subscript(pub Arc<[Index]>);

impl IntoValue for Subscript {
    fn into_value(self) -> Dynamic {
        Dynamic::from(self)
    }
}

/// A string's parts. A loop parses each of its strings once.
fn parsed(text: &ImmutableString) -> Result<Subscript> {
    type Slot = Option<(ImmutableString, Subscript)>;
    thread_local! {
        static CACHE: RefCell<[Slot; CACHED_STRINGS]> = const { RefCell::new([const { None }; CACHED_STRINGS]) };
    }
    CACHE.with_borrow_mut(|cache| {
        let slot = &mut cache[xxhash_rust::xxh3::xxh3_64(text.as_bytes()) as usize % CACHED_STRINGS];
        match slot {
            Some((known, subscript)) if known == text => Ok(subscript.clone()),
            _ => Ok(slot.insert((text.clone(), Subscript(Index::parse(text)?.into()))).1.clone()),
        }
    })
}

/// Shows `use_parts` what a script value means as a subscript.
#[inline]
pub(crate) fn with_parts<R>(value: &Dynamic, use_parts: impl FnOnce(&[Index]) -> Result<R>) -> Result<R> {
    if let Some(subscript) = value.read_lock::<Subscript>() {
        use_parts(&subscript.0)
    } else if let Some(text) = value.read_lock::<ImmutableString>() {
        use_parts(&parsed(&text)?.0)
    } else {
        use_parts(&[part(value)?])
    }
}

#[inline]
fn part(value: &Dynamic) -> Result<Index> {
    if let Ok(position) = value.as_int() {
        return Ok(Index::At(position));
    }
    if let Some(range) = value.read_lock::<Range<i64>>() {
        let stop = Some(range.end).filter(|&end| end != i64::MAX);
        return Ok(Index::Slice { start: Some(range.start), stop, step: 1 });
    }
    if let Some(range) = value.read_lock::<RangeInclusive<i64>>() {
        let stop = range.end().checked_add(1).filter(|&stop| stop != 0);
        return Ok(Index::Slice { start: Some(*range.start()), stop, step: 1 });
    }
    if let Some(tensor) = value::as_tensor(value) {
        return Ok(Index::Tensor(tensor));
    }
    if value.is_array() {
        let (numbers, shape) = value::from_list(value)?;
        let dtype = numbers.iter().map(|number| number.default_dtype()).reduce(DType::promote);
        return Tensor::from_scalars(&numbers, &shape, dtype.unwrap_or(DType::I64), Device::Cpu)
            .map(Index::Tensor);
    }
    match value.as_bool() {
        Ok(flag) => Ok(Index::Bool(flag)),
        _ if value.is_unit() => Ok(Index::NewAxis),
        _ => fail!(Argument, "{} cannot be a subscript", describe(value);
            "use an integer, a range, a tensor, an array, a string such as \"1:, ::2\", or `ix(...)`"),
    }
}

fn stores_twice(a: &Args) -> Result<bool> {
    with_parts(a.any(1), |parts| {
        let has_indices = parts.iter().any(|part| matches!(part, Index::Tensor(_)));
        Ok(has_indices
            && a.opt_tensor(2).is_some()
            && picks_twice(a.tensor(0), |positions| positions.get(parts))?)
    })
}

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "[]",
        "`t[index]`, with an integer, a range, a tensor, an array, any constant Python subscript as a string, or `ix(...)`.",
        ("let t = arange(6).view(2, 3); [t[1][..2].tolist(), t[\":, -1\"].tolist(), t[t > 3].tolist()]", "[[3, 4], [2, 5], [4, 5]]"),
    )
    .form("input: tensor, index: any", |a| with_parts(a.any(1), |parts| a.tensor(0).get(parts)));
    c.add(
        "[]=",
        "`t[index] = value`, with any subscript. `+=` and its kin work too.",
        ("let t = zeros(3); t[1..] = 5; t[[0]] += 1; t.tolist()", "[1, 5, 5]"),
    )
    .open_if(stores_twice, DUPLICATES)
    .form("input: tensor, index: any, value: operand", |a| {
        with_parts(a.any(1), |parts| a.tensor(0).set(parts, a.operand(2)))
    });
    c.add(
        "ix",
        "Joins 1 to 8 parts into one subscript: integers, ranges, `slice`s, tensors, arrays, bools, `()` for a new dimension, and strings.",
        ("let row = 1; arange(6).view(2, 3)[ix(row, (), 1..)].tolist()", "[[4, 5]]"),
    )
    .spelled(Spelling::Silent)
    .form("parts: any...", |a| {
        let (values, mut parts) = (a.rest(0), smallvec::SmallVec::<[Index; MAX_IX_ARGUMENTS]>::new());
        if values.len() > MAX_IX_ARGUMENTS {
            fail!(Argument, "`ix` takes at most {MAX_IX_ARGUMENTS} parts, but got {}", values.len(); "one `ix` can be a part of another");
        }
        for value in values {
            with_parts(value, |more| {
                parts.extend(more.iter().cloned());
                Ok(())
            })?;
        }
        if parts.len() > MAX_PARTS {
            fail!(Limit, "a subscript cannot have {} parts", parts.len(); "a tensor has at most {MAX_DIMS} dimensions");
        }
        Ok(Subscript(parts.into_iter().collect()))
    });
    c.add(
        "slice",
        "Python's `start:stop:step`, with `()` for a missing bound.",
        ("arange(6)[slice(1, (), 2)].tolist()", "[1, 3, 5]"),
    )
    .spelled(Spelling::Silent)
    .form("start: int?, stop: int?, step: int? = ()", |a| {
        Ok(Subscript(
            [Index::Slice { start: a.opt_int(0), stop: a.opt_int(1), step: a.opt_int(2).unwrap_or(1) }]
                .into(),
        ))
    })
    .form("stop: int?", |a| {
        Ok(Subscript([Index::Slice { start: None, stop: a.opt_int(0), step: 1 }].into()))
    });
}
