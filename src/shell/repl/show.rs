//! Values and variables as the REPL shows them.

use std::collections::HashMap;
use std::fmt::Write;

use rhai::Dynamic;

use crate::script::Session;
use crate::script::describe::describe;
use crate::script::value::as_tensor;
use crate::shell::terminal::{FAINT, paint};
use crate::{Storage, Tensor};

/// A longer value is cut, so that `t.tolist()` does not flood the terminal.
const MAX_SHOWN: usize = 20_000;

/// The most variables that are named as sharing with one.
const MAX_SHARERS: usize = 6;

/// Shape, dtype and device, and the strides and offset unless they are those of a new tensor.
fn layout(tensor: &Tensor) -> String {
    let mut text = format!("{}{:?} on {}", tensor.dtype(), &*tensor.shape(), tensor.device());
    if !tensor.is_contiguous() {
        _ = write!(text, ", stride {:?}", &*tensor.strides());
    }
    if tensor.storage_offset() != 0 {
        _ = write!(text, ", offset {}", tensor.storage_offset());
    }
    text
}

pub(super) fn value(session: &Session, value: &Dynamic) -> String {
    let text = session.display(value);
    let (shown, rest) = text.split_at(text.floor_char_boundary(MAX_SHOWN));
    match as_tensor(value).filter(Tensor::is_defined) {
        Some(tensor) => format!("{text}\n{}", paint(FAINT, layout(&tensor))),
        None if rest.is_empty() => text,
        None => format!("{shown}\n{}", paint(FAINT, "... `print(ans)` shows all of it")),
    }
}

/// One line for each variable, and then for each function.
pub(super) fn variables(session: &Session) -> String {
    let is_unused_args = |name: &str, value: &Dynamic| {
        name == "args" && value.as_array_ref().is_ok_and(|args| args.is_empty())
    };
    let variables: Vec<_> =
        session.variables().filter(|(name, value)| !is_unused_args(name, value)).collect();
    let storage_of = |value: &Dynamic| {
        let of_tensor = as_tensor(value).map(|tensor| tensor.storage());
        of_tensor
            .or_else(|| value.read_lock::<Storage>().map(|storage| Storage::borrow(&storage)))
            .filter(Storage::is_valid)
    };
    let mut users = HashMap::<usize, Vec<&str>>::new();
    for (name, value) in &variables {
        storage_of(value).into_iter().for_each(|storage| users.entry(storage.id()).or_default().push(name));
    }

    let width = variables.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    let mut text = String::new();
    for (name, value) in variables {
        let summary = match as_tensor(value).filter(Tensor::is_defined) {
            Some(tensor) if tensor.requires_grad() => layout(&tensor) + ", requires grad",
            Some(tensor) => layout(&tensor),
            None if value.is::<Storage>() => session.display(value),
            None => describe(value),
        };
        let sharers = storage_of(value).map_or(&[][..], |storage| &users[&storage.id()]);
        let others: Vec<&str> =
            sharers.iter().copied().filter(|other| *other != name).take(MAX_SHARERS).collect();
        let note = match sharers.len().saturating_sub(1 + others.len()) {
            _ if others.is_empty() => String::new(),
            0 => format!("; shares a storage with {}", others.join(", ")),
            more => format!("; shares a storage with {} and {more} more", others.join(", ")),
        };
        _ = writeln!(text, "{name:width$}  {summary}{note}");
    }
    session
        .functions()
        .iter()
        .for_each(|(name, params)| _ = writeln!(text, "fn {name}({})", params.join(", ")));
    if text.is_empty() { "there are no variables\n".into() } else { text }
}
