//! Script values in words.

use rhai::{Dynamic, Engine};

use super::value::{Pointer, as_number, as_tensor};
use crate::base::human_bytes;
use crate::base::text::counted;
use crate::memory::{Heap, Storage};
use crate::tensor::Tensor;

/// As in `float32[2, 3]` or `int64[] on cuda:0`.
pub(crate) fn describe_tensor(tensor: &Tensor) -> String {
    if tensor.is_defined() { tensor.peek(crate::inspect::type_of) } else { "an undefined tensor".into() }
}

pub(super) fn describe_storage(storage: &Storage) -> String {
    match storage.is_valid() {
        true => format!("storage of {} on {}", human_bytes(storage.nbytes()), storage.device()),
        false => "null storage".into(),
    }
}

/// A value as `debug` prints it.
pub(super) fn display(engine: &Engine, value: &Dynamic) -> String {
    engine
        .eval_fn_call(rhai::FUNC_TO_DEBUG, None, (value.flatten_clone(),))
        .unwrap_or_else(|_| describe(value))
}

/// A few words for a message: short values in full, others by their kind.
pub(crate) fn describe(value: &Dynamic) -> String {
    const SHORT: usize = 40;
    if let Some(tensor) = as_tensor(value) {
        return if tensor.is_defined() {
            format!("a tensor {}", describe_tensor(&tensor))
        } else {
            describe_tensor(&tensor)
        };
    }
    if let Some(number) = as_number(value) {
        return number.to_string();
    }
    if let Ok(text) = value.as_immutable_string_ref() {
        return if text.len() <= SHORT { format!("{:?}", text.as_str()) } else { "a string".into() };
    }
    if let Ok(items) = value.as_array_ref() {
        let numbers: Option<Vec<String>> =
            items.iter().take(9).map(|item| Some(as_number(item)?.to_string())).collect();
        return match numbers {
            Some(numbers) if items.len() <= 8 => format!("[{}]", numbers.join(", ")),
            _ => format!("an array of {}", counted(items.len(), "value")),
        };
    }
    let kinds = [
        (value.is_unit(), "()"),
        (value.is_map(), "a map"),
        (value.is_fnptr(), "a closure"),
        (value.is_blob(), "a blob"),
        (value.is_char(), "a character"),
        (value.is::<std::ops::Range<i64>>() || value.is::<std::ops::RangeInclusive<i64>>(), "a range"),
        (value.is::<Storage>(), "a storage"),
        (value.is::<Pointer>(), "a data pointer"),
        (value.is::<&'static Heap>(), "an allocator"),
        (value.is::<super::catalog::Subscript>(), "a subscript"),
    ];
    kinds
        .into_iter()
        .find(|kind| kind.0)
        .map_or_else(|| format!("a {}", value.type_name()), |kind| kind.1.into())
}
