//! What one or more Rhai engines share with the program that runs them.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rhai::{AST, Dynamic, Engine, EvalAltResult, NativeCallContext, Position, Scope};

use super::bind::{Caller, Observer};
use super::catalog::{Catalog, Tester};
use super::diagnostic::{self, Problem, Report};
use super::source::{Location, Source, Sources};
use super::value::record;
use super::{compile, engine};
use crate::base::{Code, Result, Site, fail};

/// How many raised errors keep their hints and labels while a script holds them as maps.
const REMEMBERED_PROBLEMS: usize = 64;

/// Adds tensors to Rhai engines, and turns their errors into diagnostics. Clones share everything.
///
/// ```
/// use tensh::script::{Host, Source, rhai};
///
/// let host = Host::new();
/// let mut engine = rhai::Engine::new();
/// host.install(&mut engine);
///
/// let script = Source::new("example", "storage(4).resize_(-1)");
/// let report = host.run(&engine, &mut rhai::Scope::new(), script).unwrap_err();
/// assert_eq!(report.code(), "argument");
/// ```
#[derive(Clone, Default)]
pub struct Host(Arc<Shared>);

#[derive(Default)]
struct Shared {
    sources: Sources,
    has_file_access: AtomicBool,
    has_color: AtomicBool,
    has_direct_calls: AtomicBool,
    /// The built-in functions whose names some script has given to a `fn` of its own.
    overridden: Mutex<BTreeSet<&'static str>>,
    /// The latest raised problems, each with the tag of its map.
    problems: Mutex<VecDeque<(i32, Problem)>>,
    observer: OnceLock<Arc<dyn Observer>>,
    tester: OnceLock<Arc<dyn Tester>>,
}

/// A compiled script.
#[derive(Clone, Debug)]
pub struct Script {
    /// For Rhai's `eval_ast`, `call_fn` and their kin.
    pub ast: AST,
    /// For [`Host::report`].
    pub source: Arc<Source>,
}

impl Host {
    /// A host whose scripts cannot touch files.
    pub fn new() -> Host {
        Host::default()
    }

    /// Lets scripts `import`, read and write any file that the process can.
    #[must_use]
    pub fn with_file_access(self) -> Host {
        self.0.has_file_access.store(true, Ordering::Relaxed);
        self
    }

    /// Whether what `explain`, `show`, `memory` and `describe` print has ANSI colours. By default it has none.
    #[must_use]
    pub fn with_color(self, color: bool) -> Host {
        self.0.has_color.store(color, Ordering::Relaxed);
        self
    }

    /// Lets the scripts that it compiles call tensh's functions without asking the engine, which makes small calls
    /// much faster. They then miss any overload that you register under one of those names, and the `on_var`
    /// callback misses most variables.
    #[must_use]
    pub fn with_direct_calls(self) -> Host {
        self.0.has_direct_calls.store(true, Ordering::Relaxed);
        self
    }

    pub(super) fn has_direct_calls(&self) -> bool {
        self.0.has_direct_calls.load(Ordering::Relaxed)
    }

    /// Takes note of a script's functions, and returns all the built-in names that are overridden so far.
    pub(super) fn note_functions<'a>(&self, names: impl Iterator<Item = &'a str>) -> BTreeSet<&'static str> {
        let mut overridden = self.0.overridden.lock();
        overridden.extend(names.filter_map(|name| Some(Catalog::get().find(name)?.name)));
        overridden.clone()
    }

    pub(super) fn has_color(&self) -> bool {
        self.0.has_color.load(Ordering::Relaxed)
    }

    /// Adds tensh's types, functions, operators and limits to `engine`.
    ///
    /// It sets the module resolver and the callbacks `on_var`, `on_progress` and `on_parse_token`, and turns
    /// the optimizer and fast operators off. The resolver and the limits may be replaced afterwards.
    pub fn install(&self, engine: &mut Engine) {
        engine::install(self, engine);
    }

    /// Compiles a script so that its errors, and tensors made by it, can be traced to its text.
    pub fn compile(&self, engine: &Engine, source: Source) -> Result<Script, Report> {
        let source = self.0.sources.add(source);
        Ok(Script { ast: compile::compile(self, engine, &source)?, source })
    }

    /// Compiles and runs a script, and returns its value.
    pub fn run(&self, engine: &Engine, scope: &mut Scope, source: Source) -> Result<Dynamic, Report> {
        let script = self.compile(engine, source)?;
        engine.eval_ast_with_scope(scope, &script.ast).map_err(|error| self.report(&error, &script.source))
    }

    /// The diagnostic for an error that came from running `source`.
    pub fn report(&self, error: &EvalAltResult, source: &Arc<Source>) -> Report {
        diagnostic::report(self, error, Some(source))
    }

    /// Runs tensor code inside a function that the embedder has registered, as the built-in ones run: tensors
    /// remember the line that made them, and an error can be caught and is reported in full.
    pub fn call<T>(
        &self,
        context: &NativeCallContext,
        body: impl FnOnce() -> Result<T>,
    ) -> Result<T, Box<EvalAltResult>> {
        let site = Caller::new(self, context).site;
        let outer = site.enter();
        let result = body();
        outer.enter();
        result.map_err(|error| self.raise(Problem::from(error).at(site)))
    }

    /// The expression at a site, if this host compiled it.
    pub fn locate(&self, site: Site) -> Option<Location> {
        self.0.sources.of_site(site).map(|source| diagnostic::locate(source, site))
    }

    /// For entries that read or write files.
    pub(crate) fn require_file_access(&self) -> Result<()> {
        if !self.0.has_file_access.load(Ordering::Relaxed) {
            fail!(File, "this script may not use files"; "the program that runs it can allow that with `Host::with_file_access`");
        }
        Ok(())
    }

    pub(crate) fn sources(&self) -> &Sources {
        &self.0.sources
    }

    /// Shows every call to `observer`. A host has at most one.
    pub(crate) fn observe(&self, observer: Arc<dyn Observer>) {
        self.0.observer.get_or_init(|| observer);
    }

    #[inline]
    pub(super) fn observer(&self) -> Option<&dyn Observer> {
        self.0.observer.get().map(Arc::as_ref)
    }

    /// Hands `test` and `assert_snapshot` to `tester`. A host has at most one.
    pub(crate) fn test_with(&self, tester: Arc<dyn Tester>) {
        self.0.tester.get_or_init(|| tester);
    }

    pub(super) fn tester(&self) -> Option<&dyn Tester> {
        self.0.tester.get().map(Arc::as_ref)
    }

    /// The error that `try` gives as a map of `code` and `message`. The map's tag leads back to the rest.
    #[cold]
    pub(super) fn raise(&self, problem: Problem) -> Box<EvalAltResult> {
        if problem.code == Code::Interrupted.name() {
            return EvalAltResult::ErrorTerminated(Dynamic::UNIT, Position::NONE).into();
        }
        let mut map = record([("code", problem.code), ("message", &problem.message)]);
        let mut problems = self.0.problems.lock();
        let tag = problems.back().map_or(1, |(last, _)| last.checked_add(1).unwrap_or(1));
        if problems.len() == REMEMBERED_PROBLEMS {
            problems.pop_front();
        }
        problems.push_back((tag, problem));
        map.set_tag(tag as _);
        EvalAltResult::ErrorRuntime(map, Position::NONE).into()
    }

    /// The problem behind a thrown value, if [`raise`](Self::raise) made it and not the script.
    pub(super) fn problem_of(&self, thrown: &Dynamic) -> Option<Problem> {
        let map = thrown.as_map_ref().ok().filter(|_| thrown.tag() != 0)?;
        let field = |name: &str| map.get(name).map(Dynamic::to_string);
        let (code, message) = (field("code")?, field("message")?);
        let problems = self.0.problems.lock();
        let remembered =
            problems.iter().find(|(tag, problem)| *tag == thrown.tag() && problem.message == message);
        remembered.map(|(_, problem)| problem.clone()).or_else(|| {
            let code = Code::CATCHABLE.into_iter().find(|known| known.name() == code)?;
            Some(Problem::new(code.name(), message))
        })
    }
}
