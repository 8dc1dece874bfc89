//! From a script's call to a catalogue body. Every function, operator, property and subscript goes through
//! [`dispatch`], which picks a form as PyTorch's argument parser does and allocates nothing.

mod args;
mod mismatch;
mod signature;

use rhai::{Dynamic, EvalAltResult, Map, NativeCallContext};

pub(crate) use args::Args;
use args::{Slots, Value};
use mismatch::Mismatch;
pub(super) use mismatch::{nearest_dtype, usage};
pub(crate) use signature::{Param, Signature, Types};

use super::Host;
use super::catalog::{Entry, Form};
use super::diagnostic::Problem;
use crate::base::{Code, Error, Site};

/// What Rhai's callbacks return.
pub(super) type ScriptResult<T = Dynamic> = Result<T, Box<EvalAltResult>>;

/// The arguments of a call.
pub(super) type Values<'a> = smallvec::SmallVec<[&'a Dynamic; 8]>;

/// Runs a call that comes from Rhai.
pub(super) fn dispatch_mut(
    caller: Caller,
    entries: &'static [Entry],
    values: &[&mut Dynamic],
) -> ScriptResult {
    dispatch(caller, entries, &values.iter().map(|value| &**value).collect::<Values>())
}

/// Sees each call whose arguments fit a form. A call that runs a closure encloses the closure's calls.
pub(crate) trait Observer: Send + Sync {
    fn before(&self, call: &Args);
    fn after(&self, call: &Args, result: Result<&Dynamic, &Error>);
}

/// Who is calling, and from where.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub host: &'a Host,
    /// Missing only for the steps of a `for` loop.
    pub context: Option<&'a NativeCallContext<'a>>,
    pub site: Site,
}

impl<'a> Caller<'a> {
    #[inline]
    pub fn new(host: &'a Host, context: &'a NativeCallContext<'a>) -> Self {
        let site = super::source::site_of(context.call_source(), context.call_position());
        Caller { host, context: Some(context), site }
    }
}

/// The values of a call. A trailing map is also held open, since it may be the keywords.
#[derive(Clone, Copy)]
struct Given<'a> {
    values: &'a [&'a Dynamic],
    trailing_map: Option<&'a Map>,
}

/// Runs the first form of `entries`, which share a name, that `values` fit.
pub(super) fn dispatch(caller: Caller, entries: &'static [Entry], values: &[&Dynamic]) -> ScriptResult {
    let trailing_map = values.last().and_then(|last| last.read_lock::<Map>());
    let given = Given { values, trailing_map: trailing_map.as_deref() };
    let mut args = Args::new(caller, &entries[0], values.len() - usize::from(given.trailing_map.is_some()));
    // As in PyTorch a 0-dim tensor can stand for a number, but only if no form takes it as a tensor.
    for tensors_as_numbers in [false, true] {
        for entry in entries {
            for form in &entry.forms {
                let signature = form.signature();
                if let Ok(supplied) = bind(signature, given, tensors_as_numbers, &mut args.slots) {
                    (args.entry, args.form, args.signature, args.supplied) =
                        (entry, form, signature, supplied);
                    return run(&args, form);
                }
            }
        }
    }
    Err(caller.host.raise(Problem::from(mismatch::explain(entries, given)).at(caller.site)))
}

#[inline]
fn run(args: &Args, form: &Form) -> ScriptResult {
    let observer = args.host().observer();
    if let Some(observer) = observer {
        observer.before(args);
    }
    let outer = args.site().enter();
    let result = (form.body)(args);
    outer.enter();
    if let Some(observer) = observer {
        observer.after(args, result.as_ref());
    }
    result.map_err(|error| to_script_error(args, error))
}

#[cold]
fn to_script_error(args: &Args, error: Error) -> Box<EvalAltResult> {
    if let Some(raised) = args.raised.take() {
        return raised;
    }
    let mut problem = Problem::from(error).at(args.site());
    if problem.code != Code::Interrupted.name() {
        problem.caption = args.describe_tensors();
        let is_about_size = [Code::Limit, Code::OutOfMemory].iter().any(|code| problem.code == code.name());
        problem.hint.get_or_insert_with(|| match is_about_size {
            true => "check the sizes that led here".into(),
            false => format!("{}\n{}", args.entry.doc, usage(&[args.entry])),
        });
    }
    args.host().raise(problem)
}

/// Fills the parameters' slots, and returns a bit for each that the call supplied.
#[inline(always)]
fn bind<'a>(
    signature: &'static Signature,
    given: Given<'a>,
    tensors_as_numbers: bool,
    slots: &mut Slots<'a>,
) -> Result<u32, Mismatch> {
    let (positional, keywords) = match given.trailing_map {
        Some(map) if !signature.takes_map_at(given.values.len() - 1) => {
            (&given.values[..given.values.len() - 1], Some(map))
        }
        _ => (given.values, None),
    };
    if positional.len() > signature.positional && !signature.is_variadic() {
        return Err(Mismatch::TooMany(positional.len()));
    }
    slots.clear();
    let (mut supplied, mut keywords_used) = (0, 0);
    let needed = if keywords.is_some() {
        usize::MAX
    } else {
        signature.required.max(positional.len().min(signature.positional))
    };
    for (slot, param) in signature.params.iter().enumerate().take(needed) {
        let value = if slot < positional.len().min(signature.positional) {
            match &positional[slot..] {
                rest if param.is_variadic && param.types.spreads(rest) => Some(Value::Spread(rest)),
                [_, _, ..] if param.is_variadic => None,
                rest => Value::accept(param.types, rest[0], tensors_as_numbers),
            }
        } else if let Some(value) = keywords.and_then(|keywords| keywords.get(param.name)) {
            keywords_used += 1;
            Value::accept(param.types, value, tensors_as_numbers)
        } else {
            slots.push(param.default.as_ref().map(|_| Value::Default).ok_or(Mismatch::Missing(slot))?);
            continue;
        };
        slots.push(value.ok_or(Mismatch::Type(slot))?);
        supplied |= 1 << slot;
    }
    if keywords.is_some_and(|keywords| keywords.len() > keywords_used) {
        return Err(Mismatch::Keyword);
    }
    Ok(supplied)
}
