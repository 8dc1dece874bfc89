//! Registers the catalogue with Rhai.
//!
//! A function takes `Dynamic` parameters at each arity and checks them itself, so Rhai's own typed functions of
//! the same name still win for their types.

use std::any::TypeId;
use std::collections::BTreeMap;

use rhai::{Dynamic, Engine, FuncRegistration, Module, NativeCallContext, RhaiFunc, Shared};

use super::bind::{Caller, ScriptResult, Signature, Types, dispatch, dispatch_mut};
use super::catalog::{Catalog, Entry};
use super::value::Pointer;
use super::{Host, ScriptTensor, write_back};
use crate::base::Site;
use crate::memory::{Heap, Storage};

/// The most arguments in one call. Rhai matches no more than this against `Dynamic`.
pub(super) const MAX_ARGUMENTS: usize = rhai::default_limits::MAX_DYNAMIC_PARAMETERS;

const ANY: TypeId = TypeId::of::<Dynamic>();
const TENSOR: TypeId = TypeId::of::<ScriptTensor>();
const STORAGE: TypeId = TypeId::of::<Storage>();

/// The types for which properties and operators are registered.
const RUST_TYPES: [(Types, TypeId); 7] = [
    (Types::TENSOR, TENSOR),
    (Types::STORAGE, STORAGE),
    (Types::POINTER, TypeId::of::<Pointer>()),
    (Types::ALLOCATOR, TypeId::of::<&'static Heap>()),
    (Types::BOOL, TypeId::of::<bool>()),
    (Types::INT, TypeId::of::<i64>()),
    (Types::FLOAT, TypeId::of::<f64>()),
];

/// What Rhai's call is handed to, with the entries of the name.
type Handler = fn(Caller, &'static [Entry], &mut [&mut Dynamic]) -> ScriptResult;

pub(super) fn install(host: &Host, engine: &mut Engine, mut global: Module) {
    let mut namespaces = BTreeMap::<&str, Module>::new();
    for entries in Catalog::get().overloads() {
        let native = |handler| native(host, entries, handler);
        let call: Handler = |caller, entries, values| dispatch_mut(caller, entries, values);
        match entries[0].name {
            "[]" => add_subscripts(
                &mut global,
                &native(write_back::read_subscript),
                &native(write_back::write_subscript),
            ),
            name if entries[0].is_function() => {
                match name.split_once("::") {
                    Some((namespace, name)) => {
                        add_function(namespaces.entry(namespace).or_default(), name, entries, &native(call))
                    }
                    None => add_function(&mut global, name, entries, &native(call)),
                }
                if entries.iter().any(|entry| entry.is_property) {
                    add_property(
                        &mut global,
                        entries,
                        &native(write_back::read_property),
                        &native(write_back::write_property),
                    );
                }
            }
            // Assignments are reached through the property or subscript that they assign.
            name if name == "[]=" || name.starts_with(char::is_alphabetic) => {}
            name if is_compound_assignment(name) => {
                add_operator(&mut global, entries, &native(write_back::update))
            }
            _ => add_operator(&mut global, entries, &native(call)),
        }
    }
    let host = host.clone();
    global.set_iter_result(TENSOR, move |tensor| rows(&host, tensor));
    engine.register_global_module(global.into());
    for (name, module) in namespaces {
        engine.register_static_module(name, module.into());
    }
}

fn is_compound_assignment(name: &str) -> bool {
    name.ends_with('=') && !matches!(name, "==" | "!=" | "<=" | ">=")
}

/// Marked as pure, so that it works on a `const` tensor, which is a constant handle to elements that can change.
fn native(host: &Host, entries: &'static [Entry], handler: Handler) -> RhaiFunc {
    let host = host.clone();
    let func = Shared::new(move |context: Option<NativeCallContext>, values: &mut [&mut Dynamic]| {
        let context = context.as_ref().expect("registered with a context");
        handler(Caller::new(&host, context), entries, values)
    });
    RhaiFunc::Method { func, has_context: true, is_pure: true, is_volatile: true }
}

/// Room for the keywords and for one argument too many, which gets a better error from us than from Rhai.
pub(super) fn most_arguments(entries: &[Entry]) -> usize {
    let arity =
        |text: &str| if text.contains("...") { MAX_ARGUMENTS } else { Signature::count_positional(text) + 2 };
    let most = entries.iter().flat_map(|entry| &entry.forms).map(|form| arity(form.text)).max();
    most.unwrap_or(0).min(MAX_ARGUMENTS)
}

fn add_function(module: &mut Module, name: &str, entries: &[Entry], function: &RhaiFunc) {
    for count in 0..=most_arguments(entries) {
        // Rhai's `take(x)` also has a `Dynamic` parameter. It is kept for everything but tensors.
        let types = if (name, count) == ("take", 1) { &[TENSOR] } else { &[ANY; MAX_ARGUMENTS][..count] };
        FuncRegistration::new(name).set_into_module_raw(module, types, function.clone());
    }
}

fn rust_types(types: Types) -> impl Iterator<Item = TypeId> + Clone {
    RUST_TYPES.into_iter().filter(move |known| types.has(known.0)).map(|known| known.1)
}

/// Every property has a setter, since Rhai would otherwise hand its write-back to the subscript.
fn add_property(module: &mut Module, entries: &[Entry], getter: &RhaiFunc, setter: &RhaiFunc) {
    let forms = entries.iter().filter(|entry| entry.is_property).flat_map(|entry| &entry.forms);
    for owner in forms.flat_map(|form| rust_types(form.signature().params[0].types)) {
        FuncRegistration::new_getter(entries[0].name).set_into_module_raw(module, [owner], getter.clone());
        let name = format!("set${}", entries[0].name);
        FuncRegistration::new(name).set_into_module_raw(module, [owner, ANY], setter.clone());
    }
}

fn add_subscripts(module: &mut Module, getter: &RhaiFunc, setter: &RhaiFunc) {
    for owner in [TENSOR, STORAGE] {
        FuncRegistration::new_index_getter().set_into_module_raw(module, [owner, ANY], getter.clone());
        FuncRegistration::new("index$set$").set_into_module_raw(module, [owner, ANY, ANY], setter.clone());
    }
}

fn add_operator(module: &mut Module, entries: &[Entry], function: &RhaiFunc) {
    let name = entries[0].name;
    let mut add = |types: &[TypeId]| {
        FuncRegistration::new(name).set_into_module_raw(module, types, function.clone());
    };
    for form in entries.iter().flat_map(|entry| &entry.forms) {
        match form.signature().params.as_slice() {
            [left, right] => {
                for left in rust_types(left.types) {
                    rust_types(right.types).for_each(|right| add(&[left, right]));
                }
            }
            _ => add(&[TENSOR]),
        }
    }
    // Other operands get our error. But `t == ()` stays a plain `false`, and `n += t` stays `n = n + t`.
    if !matches!(name, "==" | "!=" | "!") {
        add(&[TENSOR, ANY]);
        if !is_compound_assignment(name) {
            add(&[ANY, TENSOR]);
        }
    }
}

/// As in PyTorch, a loop runs over `unbind`.
fn rows(host: &Host, tensor: Dynamic) -> Box<dyn Iterator<Item = ScriptResult>> {
    let caller = Caller { host, context: None, site: Site::UNKNOWN };
    match dispatch(caller, Catalog::get().named("unbind"), &[&tensor]) {
        Ok(rows) => Box::new(rows.into_array().into_iter().flatten().map(Ok)),
        Err(error) => Box::new([Err(error)].into_iter()),
    }
}
