//! Keeps Rhai's write-backs from showing.
//!
//! After `x[0].sum()` or `x.shape.len()`, Rhai hands the value that it read to the setter, in case the method
//! changed it. For a tensor that would be a write. So each read is stamped with its place, and a setter that
//! receives its own stamp does nothing. `+=` and its kin remove the stamp, so that `x[i] += 1` stores.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;

use rhai::{Dynamic, EvalAltResult, Identifier, ImmutableString, NativeCallContext, Position};

use super::bind::{Caller, ScriptResult, dispatch_mut};
use super::catalog::{Catalog, Entry};
use super::diagnostic::Problem;
use super::{ScriptTensor, value};
use crate::base::Site;

/// Where a value was read. The level tells apart the calls of a recursion, and a method's `this += 1`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    site: Site,
    level: usize,
}

thread_local! {
    static LAST_READ: Cell<Site> = const { Cell::new(Site::UNKNOWN) };
    /// The last failed subscript, with Rhai's count of operations. In `x[i] += v` Rhai drops that error.
    static FAILED_READ: RefCell<Option<(Site, u64, Dynamic)>> = const { RefCell::new(None) };
}

/// The names that have followed a `.`. Rhai turns an unknown `x.name` into `x["name"]`.
static MEMBER_NAMES: parking_lot::Mutex<Option<HashSet<Identifier>>> = parking_lot::Mutex::new(None);

pub(super) fn note_member_name(name: &Identifier) {
    MEMBER_NAMES.lock().get_or_insert_default().insert(name.clone());
}

/// This error makes Rhai report the property as unknown.
#[inline]
pub(super) fn refuse_property(index: &Dynamic) -> ScriptResult<()> {
    if let Some(name) = index.read_lock::<ImmutableString>()
        && rhai::is_valid_identifier(&name)
        && MEMBER_NAMES.lock().as_ref().is_some_and(|names| names.contains(name.as_str()))
    {
        return Err(EvalAltResult::ErrorIndexingType(name.to_string(), Position::NONE).into());
    }
    Ok(())
}

impl Stamp {
    /// Rhai runs subscripts one level deeper than properties and operators.
    #[inline]
    fn new(caller: Caller, is_subscript: bool) -> Stamp {
        let level = caller.context.map_or(0, NativeCallContext::call_level);
        Stamp { site: caller.site, level: level.saturating_sub(is_subscript.into()) }
    }

    /// The line and column, which is all that a value other than a tensor has room for.
    fn tag(self) -> i32 {
        self.site.0 as i32
    }

    #[inline]
    fn put_on(self, mut value: Dynamic) -> Dynamic {
        LAST_READ.set(self.site);
        let stamped = value.write_lock::<ScriptTensor>().map(|mut tensor| tensor.read_at = Some(self));
        if stamped.is_none() {
            value.set_tag(self.tag() as _);
        }
        value
    }

    /// Whether `value` is only coming back from the read at this place. `current` reads it again.
    #[inline]
    fn is_on(self, value: &Dynamic, current: impl FnOnce() -> ScriptResult) -> bool {
        match value.read_lock::<ScriptTensor>() {
            Some(tensor) => tensor.read_at == Some(self),
            // A function that takes its argument by value leaves `()` behind.
            None if value.is_unit() && LAST_READ.get() == self.site => true,
            None => {
                value.tag() == self.tag() && current().is_ok_and(|current| is_plainly_equal(&current, value))
            }
        }
    }
}

fn operations(caller: Caller) -> u64 {
    caller.context.map_or(0, |context| context.global_runtime_state().num_operations())
}

pub(super) fn read_property(
    caller: Caller,
    entries: &'static [Entry],
    values: &mut [&mut Dynamic],
) -> ScriptResult {
    dispatch_mut(caller, entries, values).map(|value| Stamp::new(caller, false).put_on(value))
}

pub(super) fn write_property(
    caller: Caller,
    entries: &'static [Entry],
    values: &mut [&mut Dynamic],
) -> ScriptResult {
    if Stamp::new(caller, false).is_on(values[1], || dispatch_mut(caller, entries, &values[..1])) {
        return Ok(Dynamic::UNIT);
    }
    let name = entries[0].name;
    match Catalog::get().named(&format!("{name}=")) {
        [] => {
            let problem = Problem::new("read_only", format!("the property `{name}` cannot be changed"))
                .with_hint("only `requires_grad`, `grad` and `data` can be assigned; to change a copy, name it first");
            Err(caller.host.raise(problem.at(caller.site)))
        }
        setter => dispatch_mut(caller, setter, values),
    }
}

pub(super) fn read_subscript(
    caller: Caller,
    entries: &'static [Entry],
    values: &mut [&mut Dynamic],
) -> ScriptResult {
    refuse_property(values[1])?;
    let result = dispatch_mut(caller, entries, values);
    if let Err(error) = &result
        && let EvalAltResult::ErrorRuntime(thrown, _) = &**error
    {
        FAILED_READ.set(Some((caller.site, operations(caller), thrown.clone())));
    }
    result.map(|value| Stamp::new(caller, true).put_on(value))
}

pub(super) fn write_subscript(
    caller: Caller,
    entries: &'static [Entry],
    values: &mut [&mut Dynamic],
) -> ScriptResult {
    static SETTER: std::sync::LazyLock<&[Entry]> = std::sync::LazyLock::new(|| Catalog::get().named("[]="));
    if Stamp::new(caller, true).is_on(values[2], || dispatch_mut(caller, entries, &values[..2])) {
        return Ok(Dynamic::UNIT);
    }
    refuse_property(values[1])?;
    match FAILED_READ.take() {
        Some((site, count, thrown)) if site == caller.site && count + 1 == operations(caller) => {
            Err(EvalAltResult::ErrorRuntime(thrown, Position::NONE).into())
        }
        _ => dispatch_mut(caller, &SETTER, values),
    }
}

/// `+=` and its kin.
pub(super) fn update(caller: Caller, entries: &'static [Entry], values: &mut [&mut Dynamic]) -> ScriptResult {
    let result = dispatch_mut(caller, entries, values)?;
    if let Some(mut tensor) = values[0].write_lock::<ScriptTensor>() {
        tensor.read_at.take_if(|stamp| stamp.level == Stamp::new(caller, false).level);
    }
    Ok(result)
}

/// Equality for what a property other than a tensor can hold.
fn is_plainly_equal(a: &Dynamic, b: &Dynamic) -> bool {
    if let (Ok(a), Ok(b)) = (a.as_array_ref(), b.as_array_ref()) {
        return a.len() == b.len() && a.iter().zip(b.iter()).all(|(a, b)| is_plainly_equal(a, b));
    }
    if let (Ok(a), Ok(b)) = (a.as_immutable_string_ref(), b.as_immutable_string_ref()) {
        return *a == *b;
    }
    (a.is_unit() && b.is_unit()) || value::as_number(a).is_some_and(|a| Some(a) == value::as_number(b))
}
