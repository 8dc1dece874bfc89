//! Assertions about what shares memory, and about what a call leaves alone.

use rhai::Dynamic;

use super::Catalog;
use super::assertions::failure;
use super::storage::storage_of;
use crate::base::{Error, Label, Result, Site};
use crate::inspect::Baseline;
use crate::memory::Change;
use crate::script::bind::Args;
use crate::script::diagnostic::Problem;

const EITHER: &str = "input: tensor|storage, other: tensor|storage";
const ORDINALS: [&str; 2] = ["first", "second"];

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "assert_alias",
        "Holds when both are on one storage.",
        ("let t = ones(4); assert_alias(t, t[2..])", "()"),
    )
    .form(EITHER, check_alias);
    c.add(
        "assert_no_alias",
        "Holds when they are on different storages.",
        ("let t = ones(4); assert_no_alias(t, t.clone())", "()"),
    )
    .form(EITHER, check_no_alias);
    c.add(
        "assert_unchanged",
        "Holds when the closure leaves the tensor's layout, storage and elements as they were. Returns its value.",
        ("let t = ones(2); assert_unchanged(t, || t.clone().add_(1).sum().item())", "4"),
    )
    .form("input: tensor, body: closure", check_unchanged);
}

fn refuted(a: &Args, message: &str, hint: &str, labels: impl IntoIterator<Item = (Site, String)>) -> Error {
    let labels = labels.into_iter().map(|(site, text)| Label { site, text }).collect();
    failure(a, Problem { labels, ..Problem::new("assertion", message).with_hint(hint) })
}

fn check_alias(a: &Args) -> Result<()> {
    let storages = [storage_of(a, 0), storage_of(a, 1)];
    if storages[0].is_alias_of(&storages[1]) {
        return Ok(());
    }
    if let Some(slot) = storages.iter().position(|storage| !storage.is_valid()) {
        let message = format!("the {} one has no storage", ORDINALS[slot]);
        return Err(refuted(a, &message, "an undefined tensor or a null storage is nothing's alias", []));
    }
    let origin =
        |slot: usize| (storages[slot].made_at(), format!("this made the {} one's storage", ORDINALS[slot]));
    let hint = "`clone`, `reshape`, `contiguous`, `to` and subscripts with tensors or arrays can copy";
    Err(refuted(a, "these are on different storages", hint, [0, 1].map(origin)))
}

fn check_no_alias(a: &Args) -> Result<()> {
    let storage = storage_of(a, 0);
    if !storage.is_alias_of(&storage_of(a, 1)) {
        return Ok(());
    }
    let message = match a.opt_tensor(0).zip(a.opt_tensor(1)) {
        Some((first, second)) if first.is_same(second) => "these are one and the same tensor",
        Some((first, second)) if !first.shares_memory(second)? => {
            "these are on one storage, though they share no byte"
        }
        _ => "these are on one storage",
    };
    let mut labels = vec![(storage.made_at(), "this made the storage".into())];
    for (slot, ordinal) in ORDINALS.into_iter().enumerate() {
        let made =
            a.opt_tensor(slot).map(|tensor| tensor.made_at()).filter(|&made| made != storage.made_at());
        labels.extend(made.map(|made| (made, format!("this made the {ordinal} one, without a copy"))));
    }
    Err(refuted(
        a,
        message,
        "`clone()` gives a tensor its own storage; `shares_memory` asks only about bytes",
        labels,
    ))
}

fn check_unchanged(a: &Args) -> Result<Dynamic> {
    let tensor = a.tensor(0);
    let (baseline, storage, made) = (Baseline::of(tensor)?, tensor.storage(), tensor.made_at());
    let earlier = storage.history();
    let value = a.call(1)?;
    let Some(difference) = baseline.difference(tensor)? else { return Ok(value) };
    let reach = tensor.layout().byte_range(tensor.dtype().size());
    let events = storage.history().into_iter().filter(|event| !earlier.contains(event));
    let causes = events.filter_map(|event| match event.change {
        Change::Write(bytes) if bytes.end <= reach.start || reach.end <= bytes.start => None,
        Change::Write(_) => Some((event.site, "this wrote to its memory")),
        Change::Resize { .. } => Some((event.site, "this resized its storage")),
        Change::Replace { .. } => Some((event.site, "this gave its storage other memory")),
    });
    let repointed = (tensor.made_at() != made).then(|| (tensor.made_at(), "this changed what it addresses"));
    Err(refuted(
        a,
        &format!("the closure changed the tensor: {difference}"),
        "`+=`, assignment to a subscript and functions that end in `_` write in place; work on a `clone()`",
        causes.chain(repointed).map(|(site, text)| (site, text.into())),
    ))
}
