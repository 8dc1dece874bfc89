//! Compiles scripts so that running code always knows which source it is from.
//!
//! Rhai runs a closure, or a function passed by name, under its caller's source. So each function's body is
//! wrapped in a piece of custom syntax that switches to the body's own.

use std::sync::Arc;

use rhai::{
    AST, CustomExpr, Dynamic, Engine, EvalAltResult, EvalContext, Expr, Expression, GlobalRuntimeState,
    ImmutableString, Module, Position, Scope, ScriptFuncDef, ScriptFuncPayload, Shared, Stmt, StmtBlock,
};

use super::Host;
use super::bind::ScriptResult;
use super::catalog::Catalog;
use super::diagnostic::{self, Report};
use super::direct::Lowering;
use super::import::Importer;
use super::source::{Source, site_of};
use super::syntax::lint;
use super::tune::Tuner;
use crate::base::Site;

/// No script can spell it.
const IN_SOURCE: &str = "in source";

/// More libraries or imports than this are mostly repeats.
const COMPACT_ABOVE: usize = 32;

pub(super) fn install(host: &Host, engine: &mut Engine) {
    engine.register_custom_syntax_with_state_raw(IN_SOURCE, |_, _, _| Ok(None), false, run_in_source);
    engine.set_module_resolver(Importer::new(host));
}

pub(super) fn compile(host: &Host, engine: &Engine, source: &Arc<Source>) -> Result<AST, Report> {
    source.check_length()?;
    let text = source.text();
    // Rhai reads `2.` as a number only if something follows it.
    let pieces = text.strip_prefix("#!").map_or(["", text, "\n"], |rest| ["//", rest, "\n"]);
    let ast = match lint::watch(|| engine.compile_scripts_with_scope(&Scope::new(), pieces)) {
        (Ok(ast), None) => ast,
        (Err(error), refusal) => return Err(diagnostic::of_parse_error(source, &error, refusal)),
        (Ok(_), Some(refusal)) => return Err(diagnostic::of_refusal(source, refusal)),
    };
    let overridden = host.note_functions(ast.iter_functions().map(|function| function.name));
    let name = ImmutableString::from(source.rhai_name());
    let is_native =
        &|name: &str| Catalog::get().find(name).is_some_and(|entry| !overridden.contains(entry.name));
    let tuner =
        Tuner { is_native, lowering: host.has_direct_calls().then(|| Lowering { source: &name, is_native }) };
    let mut functions = Module::new();
    for mut definition in ast.iter_fn_def().map(|definition| ScriptFuncDef::clone(definition)) {
        let ScriptFuncPayload::Statements(body) = &mut definition.body;
        tuner.block(body.statements_mut());
        *body = in_source(std::mem::take(body), &name);
        functions.set_script_fn(definition);
    }
    let mut statements = ast.statements().to_vec();
    tuner.block(&mut statements);
    Ok(AST::new_with_source(statements, functions, name))
}

fn in_source(body: StmtBlock, source: &ImmutableString) -> StmtBlock {
    let span = body.span();
    let custom = CustomExpr {
        inputs: [Expr::Stmt(body.into())].into_iter().collect(),
        tokens: [IN_SOURCE.into()].into_iter().collect(),
        state: source.clone().into(),
        scope_may_be_changed: false,
        self_terminated: true,
    };
    StmtBlock::new_with_span([Stmt::Expr(Expr::Custom(custom.into(), span.start()).into())], span)
}

/// An error that leaves the body is marked with the source, as if it had left a module.
fn run_in_source(context: &mut EvalContext, body: &[Expression], source: &Dynamic) -> ScriptResult {
    if super::stack::is_low() {
        return Err(EvalAltResult::ErrorStackOverflow(Position::NONE).into());
    }
    let source: ImmutableString = source.clone_cast();
    let global = context.global_runtime_state_mut();
    let outer = global.source.replace(source);
    let result = if global.lib.len().max(global.num_imports()) > COMPACT_ABOVE {
        without_repeats(context, &body[0])
    } else {
        context.eval_expression_tree(&body[0])
    };
    let source = std::mem::replace(&mut context.global_runtime_state_mut().source, outer);
    result.map_err(|error| leaving(source.as_deref().unwrap_or(""), error))
}

/// An interrupt or an overflow, with its innermost place. Rhai would move it to the outermost call.
#[derive(Clone, Copy)]
pub(super) struct Halt {
    pub site: Site,
    pub is_overflow: bool,
}

#[cold]
fn leaving(source: &str, error: Box<EvalAltResult>) -> Box<EvalAltResult> {
    let is_overflow = match &*error {
        _ if error.is_catchable() => {
            return EvalAltResult::ErrorInModule(source.into(), error, Position::NONE).into();
        }
        EvalAltResult::ErrorStackOverflow(_) => true,
        EvalAltResult::ErrorTerminated(token, _) if token.is_unit() => false,
        _ => return error,
    };
    let halt = Halt { site: site_of(Some(source), error.position()), is_overflow };
    EvalAltResult::ErrorTerminated(Dynamic::from(halt), Position::NONE).into()
}

/// Calling a closure appends the libraries and imports that it was made under, so recursion would double both.
#[cold]
fn without_repeats(context: &mut EvalContext, body: &Expression) -> ScriptResult {
    fn last_of_each<T: Clone>(items: &[T], same: impl Fn(&T, &T) -> bool) -> Vec<T> {
        let is_last =
            |&(at, item): &(usize, &T)| at == 0 || !items[at + 1..].iter().any(|later| same(item, later));
        items.iter().enumerate().filter(is_last).map(|(_, item)| item.clone()).collect()
    }
    fn set_imports(global: &mut GlobalRuntimeState, imports: Vec<(ImmutableString, Shared<Module>)>) {
        global.truncate_imports(0);
        imports.into_iter().for_each(|(name, module)| global.push_import(name, module));
    }
    let global = context.global_runtime_state_mut();
    let imports: Vec<_> =
        global.scan_imports_raw().map(|(name, module)| (name.clone(), module.clone())).collect();
    let libraries = std::mem::take(&mut global.lib);
    global.lib = last_of_each(&libraries, Shared::ptr_eq).into();
    set_imports(global, last_of_each(&imports, |a, b| a.0 == b.0 && Shared::ptr_eq(&a.1, &b.1)));
    let result = context.eval_expression_tree(body);
    let global = context.global_runtime_state_mut();
    global.lib = libraries;
    set_imports(global, imports);
    result
}
