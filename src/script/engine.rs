//! Sets a Rhai engine up: limits, constants, syntax and types.

use std::cell::Cell;

use rhai::{
    Dynamic, Engine, EvalAltResult, EvalContext, FuncRegistration, Module, OptimizationLevel, Position,
    Token, TokenizeState,
};

use super::bind::ScriptResult;
use super::describe::describe_storage;
use super::syntax::lint;
use super::value::Pointer;
use super::{Host, ScriptTensor, builtins, compile, direct, register, stack, write_back};
use crate::base::{DType, interrupt};
use crate::layout::MemoryFormat;
use crate::memory::{Heap, Storage};

/// How deep calls may nest. A thread that runs scripts needs [`STACK_SIZE`](super::STACK_SIZE) for that.
pub(super) const MAX_CALL_DEPTH: usize = 1000;

/// How deep expressions and blocks may nest, with each step of a chain or sum counting as a level.
pub(super) const MAX_NESTING: usize = 512;

/// Rhai doubles its list of libraries at each level of recursion through a closure that we have not compiled.
const MAX_LIBRARIES: usize = 4096;

/// The rank of `*`.
const MATMUL_PRECEDENCE: u8 = 180;

pub(super) fn install(host: &Host, engine: &mut Engine) {
    engine
        .set_max_call_levels(MAX_CALL_DEPTH)
        .set_max_expr_depths(MAX_NESTING, MAX_NESTING)
        // The optimizer turns `b = b + 1` into `b += 1`, which would change a tensor that others hold.
        .set_optimization_level(OptimizationLevel::None)
        // Fast operators would bypass the exact comparisons, and copy a tensor's handle for each use.
        .set_fast_operators(false)
        .on_progress(|_| interrupt::is_requested().then_some(Dynamic::UNIT));
    #[expect(deprecated, reason = "Rhai marks these as volatile, not as going away")]
    engine.on_var(resolve_constant).on_parse_token(map_token);
    engine.register_custom_operator("@", MATMUL_PRECEDENCE).expect("`@` is reserved and has no meaning");
    compile::install(host, engine);
    direct::install(host, engine);

    let mut module = Module::new();
    add_type::<ScriptTensor>(&mut module, "Tensor", |tensor| tensor.to_string());
    add_type::<Storage>(&mut module, "Storage", describe_storage);
    add_type::<Pointer>(&mut module, "DataPtr", Pointer::describe);
    add_type::<&'static Heap>(&mut module, "Allocator", |heap| format!("allocator({:?})", heap.name()));
    builtins::add(host, &mut module);
    register::install(host, engine, module);
}

/// The names that scripts can use without defining them.
pub(crate) fn constant_names() -> impl Iterator<Item = &'static str> + Clone {
    let formats = MemoryFormat::ALL.map(MemoryFormat::name);
    DType::ALL.map(DType::name).into_iter().chain(formats).chain(["inf", "nan"])
}

/// Constants of a global module cannot be captured by closures. These can, and a script can shadow them.
pub(crate) fn resolve_constant(
    name: &str,
    index: usize,
    context: EvalContext,
) -> ScriptResult<Option<Dynamic>> {
    // Rhai does not limit recursion through `eval`, which cannot do without a variable.
    if context.namespaces().len() > MAX_LIBRARIES
        || stack::is_low()
        || context.call_level() > 2 * MAX_CALL_DEPTH
    {
        return Err(EvalAltResult::ErrorStackOverflow(Position::NONE).into());
    }
    if index > 0 {
        return Ok(None);
    }
    let is_constant = constant_names().any(|constant| constant == name) && !context.scope().contains(name);
    Ok(is_constant.then(|| match name {
        "inf" => f64::INFINITY.into(),
        "nan" => f64::NAN.into(),
        _ => context.engine().get_interned_string(name).into(),
    }))
}

fn map_token(token: Token, position: Position, state: &TokenizeState) -> Token {
    thread_local! {
        static AFTER_DOT: Cell<bool> = const { Cell::new(false) };
    }
    let token = match token {
        Token::Reserved(name) if *name == "var" => Token::Identifier(name),
        other => other,
    };
    if AFTER_DOT.replace(matches!(token, Token::Period | Token::Elvis))
        && let Token::Identifier(name) = &token
    {
        write_back::note_member_name(name);
    }
    lint::check(token, position, state)
}

fn add_type<T: rhai::Variant + Clone>(module: &mut Module, name: &str, show: fn(&T) -> String) {
    module.set_custom_type::<T>(name);
    for function in [rhai::FUNC_TO_STRING, rhai::FUNC_TO_DEBUG] {
        FuncRegistration::new(function)
            .with_purity(true)
            .set_into_module(module, move |value: &mut T| show(value));
    }
}
