//! Says why a call fits no form, in terms of the form that it came closest to.

use rhai::{Dynamic, Map};

use super::{Given, Param, Signature, Slots, Types, bind};
use crate::base::{Code, DType, Error};
use crate::layout::MemoryFormat;
use crate::script::catalog::Entry;
use crate::script::describe::describe;
use crate::script::diagnostic::nearest;

/// The first thing that keeps a call from fitting one form.
#[derive(Clone, Copy)]
pub(super) enum Mismatch {
    /// This many positional arguments.
    TooMany(usize),
    Missing(usize),
    Type(usize),
    /// One that is unknown, or that repeats a positional argument.
    Keyword,
}

impl Mismatch {
    /// How much of the call fits.
    fn progress(self, signature: &Signature) -> usize {
        match self {
            Mismatch::TooMany(_) => 1 + signature.positional.min(1),
            Mismatch::Type(slot) => 4 * slot,
            Mismatch::Missing(slot) => 4 * slot + 1,
            Mismatch::Keyword => usize::MAX,
        }
    }
}

/// The accepted signatures, one on each line.
pub(in crate::script) fn usage(entries: &[&Entry]) -> String {
    entries.iter().flat_map(|entry| entry.usages()).collect::<Vec<_>>().join("\n")
}

#[cold]
pub(super) fn explain(entries: &'static [Entry], given: Given) -> Error {
    let name = entries[0].name;
    // Someone who passes a tensor is not helped by the forms for storages.
    let takes_first = |entry: &&'static Entry| {
        let mut mismatches =
            entry.forms.iter().map(|form| bind(form.signature(), first_only(given), true, &mut Slots::new()));
        mismatches.any(|result| !matches!(result, Err(Mismatch::Type(0))))
    };
    let mut candidates: Vec<&Entry> = entries.iter().filter(takes_first).collect();
    if candidates.is_empty() {
        candidates.extend(entries);
    }
    let signatures: Vec<&Signature> =
        candidates.iter().flat_map(|entry| &entry.forms).map(|form| form.signature()).collect();
    let attempts = signatures.iter().rev().filter_map(|&signature| {
        bind(signature, given, true, &mut Slots::new()).err().map(|mismatch| (signature, mismatch))
    });
    let closest = attempts.max_by_key(|(signature, mismatch)| mismatch.progress(signature));
    let (signature, mismatch) = closest.expect("an entry has a form, and none fits");

    let keywords = given.trailing_map.filter(|_| !signature.takes_map_at(given.values.len() - 1));
    let positional = &given.values[..given.values.len() - usize::from(keywords.is_some())];
    let known = || signatures.iter().flat_map(|signature| &signature.params).map(|param| param.name);
    let unknown = keywords.into_iter().flat_map(Map::keys).find(|key| known().all(|name| name != *key));
    let (message, advice) = match (unknown, mismatch) {
        (Some(key), _) => (format!("`{name}` has no keyword `{key}`"), suggest_keyword(key, known())),
        _ if !entries[0].is_function() && !name.ends_with("]=") => {
            let operands: Vec<String> = given.values.iter().map(|value| describe(value)).collect();
            (format!("`{name}` does not take {}", operands.join(" and ")), None)
        }
        (_, Mismatch::TooMany(count)) => too_many(name, count, &signatures),
        (_, Mismatch::Missing(slot)) => (format!("`{name}` needs `{}`", signature.params[slot].name), None),
        (_, Mismatch::Type(slot)) => {
            let param = &signature.params[slot];
            let by_position =
                positional.get(slot..).filter(|rest| !rest.is_empty() && slot < signature.positional);
            let value = match by_position {
                Some(rest) if param.is_variadic => rest
                    .iter()
                    .find(|value| !param.types.spreads(std::slice::from_ref(value)))
                    .map(|value| &**value),
                Some(rest) => Some(rest[0]),
                None => keywords.and_then(|keywords| keywords.get(param.name)),
            };
            wrong_type(name, param, value.unwrap_or(&Dynamic::UNIT))
        }
        (_, Mismatch::Keyword) => (misplaced_keyword(name, signature, positional.len(), keywords), None),
    };
    let advice = advice.map(|advice| advice + "\n").unwrap_or_default();
    Error::new(Code::Argument, message).with_hint(format!("{advice}accepted:\n{}", usage(&candidates)))
}

fn first_only(given: Given) -> Given {
    Given { values: &given.values[..given.values.len().min(1)], trailing_map: None }
}

fn suggest_keyword<'a>(key: &str, known: impl Iterator<Item = &'a str> + Clone) -> Option<String> {
    let from_numpy = known.clone().find(|&name| key == "axis" && name.starts_with("dim"));
    from_numpy.or_else(|| nearest(key, known)).map(|name| format!("did you mean `{name}`?"))
}

fn too_many(name: &str, count: usize, signatures: &[&Signature]) -> (String, Option<String>) {
    let longest = signatures.iter().max_by_key(|signature| signature.positional);
    let most = longest.map_or(0, |signature| signature.positional);
    let keyword = longest.and_then(|signature| signature.params.get(most));
    let plural = if most == 1 { "" } else { "s" };
    (
        format!("`{name}` takes at most {most} positional argument{plural}, but got {count}"),
        keyword.map(|param| {
            format!("the parameters after `*` go in a trailing map: `#{{ {}: ... }}`", param.name)
        }),
    )
}

fn wrong_type(name: &str, param: &Param, value: &Dynamic) -> (String, Option<String>) {
    let message =
        format!("`{}` of `{name}` must be {}, not {}", param.name, param.types.in_words(), describe(value));
    let text = value.as_immutable_string_ref().ok();
    let suggestion = match text.as_deref() {
        Some(text) if name == "float" => ["inf", "-inf", "nan"].into_iter().find(|constant| text == constant),
        Some(text) if param.types.has(Types::DTYPE) => nearest_dtype(text),
        Some(text) if param.types.has(Types::MEMORY_FORMAT) => {
            nearest(text, MemoryFormat::ALL.map(MemoryFormat::name))
        }
        _ => None,
    };
    (message, suggestion.map(|name| format!("did you mean `{name}`?")))
}

fn misplaced_keyword(name: &str, signature: &Signature, positional: usize, keywords: Option<&Map>) -> String {
    let slot_of = |key: &str| signature.params.iter().position(|param| param.name == key);
    let repeats = |slot: usize| slot < positional.min(signature.positional);
    match keywords.into_iter().flat_map(Map::keys).find(|key| slot_of(key).is_none_or(repeats)) {
        Some(key) if slot_of(key).is_some() => format!("`{name}` got `{key}` both by position and by name"),
        key => format!("`{name}` does not take `{}` with these arguments", key.map_or("", |key| key)),
    }
}

/// The dtype that a misspelling, or one of PyTorch's other names, stands for.
pub(in crate::script) fn nearest_dtype(text: &str) -> Option<&'static str> {
    let dtype = match text.strip_prefix("torch.").unwrap_or(text) {
        "float" | "f32" | "fp32" => DType::F32,
        "double" | "f64" | "fp64" => DType::F64,
        "half" | "f16" | "fp16" => DType::F16,
        "bf16" => DType::BF16,
        "short" | "i16" => DType::I16,
        "int" | "i32" => DType::I32,
        "long" | "i64" => DType::I64,
        other => return nearest(other, DType::ALL.map(DType::name)),
    };
    Some(dtype.name())
}

/// `to` takes a dtype or a device, so a misspelt dtype arrives as a device.
#[cold]
pub(super) fn not_a_device(text: &str, error: Error) -> Error {
    match nearest_dtype(text) {
        Some(dtype) => Error::new(Code::Argument, format!("{text:?} is neither a device nor a dtype"))
            .with_hint(format!("did you mean `{dtype}`?")),
        None => error,
    }
}
