//! Runs one script after another, each seeing the variables, functions and imports of those before it.

use std::collections::{BTreeMap, HashSet};

use rhai::{
    Caches, Dynamic, Engine, EvalAltResult, EvalContext, Expr, GlobalRuntimeState, Identifier, Module,
    Position, Scope, Shared, StmtBlock,
};

use super::catalog::Skip;
use super::{Host, Report, Script, Source};

/// An engine with the state of a REPL. An error loses nothing that was defined before it.
pub struct Session {
    host: Host,
    engine: Engine,
    scope: Scope<'static>,
    /// The names in `scope`, so that a new variable need not be compared with every old one.
    names: HashSet<Identifier>,
    global: GlobalRuntimeState,
    /// The functions, oldest first. A closure holds on to the libraries that it was made under, so adding to a single
    /// one would copy it each time. Each is at least twice the size of the next, which keeps them few.
    libraries: Vec<Shared<Module>>,
}

/// How a script ended without an error.
#[derive(Debug)]
pub enum Ending {
    /// It ran to its end or to a `return`, with this value.
    Value(Dynamic),
    /// It called `exit` with this value.
    Exit(Dynamic),
    /// It called `skip` outside any test, for this reason.
    Skipped(String),
}

impl Session {
    /// A session on a new standard engine.
    pub fn new(host: &Host) -> Session {
        let mut engine = Engine::new();
        host.install(&mut engine);
        let global = engine.new_global_runtime_state();
        let (scope, names, libraries) = Default::default();
        Session { host: host.clone(), engine, scope, names, global, libraries }
    }

    /// The host that it was made with.
    pub fn host(&self) -> &Host {
        &self.host
    }

    /// For registering more functions, or redirecting `print`.
    pub fn engine_mut(&mut self) -> &mut Engine {
        &mut self.engine
    }

    /// Compiles a script without running it.
    pub fn compile(&self, source: Source) -> Result<Script, Report> {
        self.host.compile(&self.engine, source)
    }

    /// Runs a compiled script.
    pub fn run(&mut self, script: &Script) -> Result<Ending, Report> {
        self.link(script);
        let known = self.scope.len();
        let statements = script.ast.statements().iter().cloned();
        let block = Expr::Stmt(StmtBlock::new(statements, Position::NONE, Position::NONE).into());
        let caches = &mut Caches::new();
        let mut context = EvalContext::new(&self.engine, &mut self.global, caches, &mut self.scope, None);
        let result = context.eval_expression_tree_raw(&(&block).into(), false);
        self.global.lib.clear();
        self.global.always_search_scope = false;
        self.drop_shadowed(known);
        result.map(Ending::Value).or_else(|error| match error.unwrap_inner() {
            EvalAltResult::Return(value, _) => Ok(Ending::Value(value.clone())),
            EvalAltResult::Exit(value, _) => Ok(Ending::Exit(value.clone())),
            other => Skip::reason(other)
                .map(Ending::Skipped)
                .ok_or_else(|| self.host.report(&error, &script.source)),
        })
    }

    /// A script's closures join the lasting libraries only if a `fn` may need them later.
    fn link(&mut self, script: &Script) {
        let own = script.ast.shared_lib();
        let defines_functions =
            script.ast.iter_functions().any(|function| rhai::is_valid_identifier(function.name));
        self.libraries.extend(defines_functions.then(|| own.clone()));
        while let [.., older, newer] = &mut self.libraries[..]
            && older.count().1 < 2 * newer.count().1
        {
            Shared::make_mut(older).merge(newer);
            self.libraries.pop();
        }
        self.global
            .lib
            .extend(self.libraries.iter().cloned().chain((!defines_functions).then(|| own.clone())));
        self.global.source = script.ast.source().map(Into::into);
    }

    /// Frees the variables that those from index `known` on have hidden.
    fn drop_shadowed(&mut self, known: usize) {
        let added = || self.scope.iter_raw().skip(known);
        if !added().any(|(name, ..)| self.names.contains(name)) {
            self.names.extend(added().map(|(name, ..)| name.into()));
            return;
        }
        let copy = |(name, is_constant, value): (&str, bool, &Dynamic)| {
            (Identifier::from(name), if is_constant { value.clone().into_read_only() } else { value.clone() })
        };
        let added: Vec<_> = added().map(copy).collect();
        self.scope.rewind(known);
        added.into_iter().for_each(|(name, value)| self.set(&name, value));
    }

    /// Defines a variable, or replaces its value.
    pub fn set(&mut self, name: &str, value: Dynamic) {
        if !self.names.insert(name.into()) {
            drop(self.scope.remove::<Dynamic>(name));
        }
        self.scope.push_dynamic(name, value);
    }

    /// The variables, oldest first.
    pub fn variables(&self) -> impl Iterator<Item = (&str, &Dynamic)> {
        self.scope.iter_raw().map(|(name, _, value)| (name, value))
    }

    /// The functions that scripts have defined, each with its parameters.
    pub fn functions(&self) -> Vec<(String, Vec<String>)> {
        let mut functions = BTreeMap::new();
        for library in self.libraries.iter().cloned().map(rhai::AST::new_from_module) {
            for function in
                library.iter_functions().filter(|function| rhai::is_valid_identifier(function.name))
            {
                let params = function.params.into_iter().map(String::from).collect::<Vec<_>>();
                functions.insert((function.name.to_string(), params.len()), params);
            }
        }
        functions.into_iter().map(|((name, _), params)| (name, params)).collect()
    }

    /// A value as `debug` prints it.
    pub fn display(&self, value: &Dynamic) -> String {
        super::describe::display(&self.engine, value)
    }
}
