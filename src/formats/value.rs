//! What a file holds: tensors and plain values, nested in lists and maps.

use std::collections::HashMap;

use crate::base::{Result, Scalar};
use crate::tensor::Tensor;

/// How deeply lists and maps may nest, in a file and in a value to be saved.
pub const MAX_NESTING: usize = 100;

/// The contents of a file.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<T = Tensor> {
    /// A tensor.
    Tensor(T),
    /// Named values, in the file's order. No name occurs twice.
    Map(Vec<(String, Value<T>)>, Keys),
    /// A list, tuple or set.
    List(Vec<Value<T>>),
    /// Python's `None`.
    None,
    /// True or false.
    Bool(bool),
    /// An integer.
    Int(i64),
    /// A float.
    Float(f64),
    /// Text.
    Str(String),
    /// Raw bytes.
    Bytes(Vec<u8>),
}

/// What a map's names are in Python.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Keys {
    /// Strings.
    Text,
    /// Integers, where they spell one. An optimizer would silently lose its state under strings.
    Integers,
}

impl<T> Value<T> {
    /// A map whose names are strings.
    pub fn map(entries: impl IntoIterator<Item = (String, Value<T>)>) -> Value<T> {
        Value::Map(entries.into_iter().collect(), Keys::Text)
    }

    /// The entry of a map with this name.
    pub fn get(&self, name: &str) -> Option<&Value<T>> {
        let Value::Map(entries, _) = self else { return None };
        entries.iter().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The tensor, if this is one.
    pub fn as_tensor(&self) -> Option<&T> {
        if let Value::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// What kind of value this is, for messages.
    pub(super) fn kind(&self) -> &'static str {
        match self {
            Value::Tensor(_) => "a tensor",
            Value::Map(_, _) => "a map",
            Value::List(_) => "a list",
            Value::None => "nothing",
            Value::Bool(_) => "a bool",
            Value::Int(_) | Value::Float(_) => "a number",
            Value::Str(_) => "a string",
            Value::Bytes(_) => "a blob",
        }
    }

    /// The same structure with each tensor replaced. `convert` is also given the tensor's dotted name.
    pub(super) fn try_map<U>(
        &self,
        name: Option<&str>,
        convert: &mut impl FnMut(&str, &T) -> Result<U>,
    ) -> Result<Value<U>> {
        let mut child = |key: &str, value: &Value<T>| value.try_map(Some(&join(name, key)), convert);
        Ok(match self {
            Value::Map(entries, keys) => Value::Map(
                entries
                    .iter()
                    .map(|(key, value)| Ok((key.clone(), child(key, value)?)))
                    .collect::<Result<_>>()?,
                *keys,
            ),
            Value::List(items) => Value::List(
                items
                    .iter()
                    .enumerate()
                    .map(|(i, value)| child(&i.to_string(), value))
                    .collect::<Result<_>>()?,
            ),
            Value::Tensor(tensor) => Value::Tensor(convert(name.unwrap_or(""), tensor)?),
            Value::None => Value::None,
            Value::Bool(x) => Value::Bool(*x),
            Value::Int(x) => Value::Int(*x),
            Value::Float(x) => Value::Float(*x),
            Value::Str(x) => Value::Str(x.clone()),
            Value::Bytes(x) => Value::Bytes(x.clone()),
        })
    }

    pub(super) fn for_each_tensor(&mut self, visit: &mut impl FnMut(&mut T)) {
        match self {
            Value::Tensor(tensor) => visit(tensor),
            Value::Map(entries, _) => entries.iter_mut().for_each(|(_, value)| value.for_each_tensor(visit)),
            Value::List(items) => items.iter_mut().for_each(|value| value.for_each_tensor(visit)),
            _ => {}
        }
    }

    /// Every value that holds no other, with its dotted name. A name that repeats, as `a.b` can, gets a number.
    pub(super) fn leaves(&self) -> Vec<(String, &Value<T>)> {
        let mut leaves = Vec::new();
        self.collect_leaves(None, &mut leaves);
        let mut counts = HashMap::new();
        for (name, _) in &mut leaves {
            loop {
                let count = counts.entry(name.clone()).or_insert(0_usize);
                *count += 1;
                if *count == 1 {
                    break;
                }
                *name = format!("{name} ({count})");
            }
        }
        leaves
    }

    fn collect_leaves<'a>(&'a self, name: Option<String>, leaves: &mut Vec<(String, &'a Value<T>)>) {
        let child = |key: &str| Some(join(name.as_deref(), key));
        match self {
            Value::Map(entries, _) if !entries.is_empty() || name.is_none() => {
                entries.iter().for_each(|(key, value)| value.collect_leaves(child(key), leaves));
            }
            Value::List(items) if !items.is_empty() => {
                items
                    .iter()
                    .enumerate()
                    .for_each(|(i, value)| value.collect_leaves(child(&i.to_string()), leaves));
            }
            _ => leaves.push((name.unwrap_or_default(), self)),
        }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Value {
        Value::Tensor(tensor)
    }
}

impl From<Scalar> for Value {
    fn from(number: Scalar) -> Value {
        match number {
            Scalar::Bool(x) => Value::Bool(x),
            Scalar::Int(x) => Value::Int(x),
            Scalar::Float(x) => Value::Float(x),
        }
    }
}

impl<K: Into<String>, V: Into<Value>> FromIterator<(K, V)> for Value {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Value {
        Value::map(entries.into_iter().map(|(key, value)| (key.into(), value.into())))
    }
}

/// The dotted name of an entry. The outermost value has no name.
pub(super) fn join(parent: Option<&str>, key: &str) -> String {
    parent.map_or_else(|| key.to_owned(), |parent| format!("{parent}.{key}"))
}

/// A name from a file as a message quotes it: escaped, and cut short if it is very long.
pub(super) fn quoted(name: &str) -> String {
    match name.char_indices().nth(200) {
        Some((end, _)) => format!("{:?}...", &name[..end]),
        None => format!("{name:?}"),
    }
}

/// How a message refers to the value with this dotted name.
pub(super) fn subject(name: &str) -> String {
    if name.is_empty() { "it".into() } else { quoted(name) }
}
