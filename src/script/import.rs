//! `import`: finding, running and remembering other files.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rhai::{Engine, EvalAltResult, Locked, Module, ModuleResolver, Position, Scope, Shared, locked_write};

use super::Host;
use super::bind::ScriptResult;
use super::diagnostic;
use super::source::{Source, site_of};
use crate::base::{Code, Error};

/// The most files that can be in the middle of being imported.
const MAX_IMPORT_DEPTH: usize = 64;

/// Resolves `import` against the importing file. A file runs once, and again only if its text has changed.
pub(super) struct Importer {
    host: Host,
    modules: Locked<HashMap<PathBuf, Import>>,
}

enum Import {
    Running,
    Done(Arc<Source>, Shared<Module>),
}

impl Importer {
    pub fn new(host: &Host) -> Importer {
        Importer { host: host.clone(), modules: Locked::default() }
    }

    fn update<R>(&self, change: impl FnOnce(&mut HashMap<PathBuf, Import>) -> R) -> Option<R> {
        locked_write(&self.modules).map(|mut modules| change(&mut modules))
    }

    fn read(&self, importer: Option<&str>, path: &str) -> crate::Result<(PathBuf, Source)> {
        self.host.require_file_access()?;
        let importer = self.host.sources().named(importer);
        let folder = importer.as_ref().and_then(|source| source.path()?.parent()).unwrap_or(Path::new(""));
        let path = folder.join(if path.ends_with(".rhai") { path.into() } else { format!("{path}.rhai") });
        let source = Source::read(&path).map_err(|error| match path.exists() {
            true => error,
            false => error
                .with_hint("an import's path is relative to the importing file, and `.rhai` may be left out"),
        })?;
        Ok((path.canonicalize().unwrap_or(path), source))
    }

    /// The module if it is current, and otherwise marks it as running.
    fn begin(
        modules: &mut HashMap<PathBuf, Import>,
        key: &Path,
        source: &Source,
    ) -> crate::Result<Option<Shared<Module>>> {
        let depth = || modules.values().filter(|import| matches!(import, Import::Running)).count();
        match modules.get(key) {
            Some(Import::Done(known, module)) if known.text() == source.text() => Ok(Some(module.clone())),
            Some(Import::Running) => Err(Error::new(Code::File, format!("{} imports itself", source.name()))
                .with_hint("move what the files of the cycle share into one that imports none of them")),
            _ if depth() == MAX_IMPORT_DEPTH => {
                Err(Error::new(Code::Limit, format!("imports are nested more than {MAX_IMPORT_DEPTH} deep"))
                    .with_hint("import the files side by side"))
            }
            _ => {
                modules.insert(key.into(), Import::Running);
                Ok(None)
            }
        }
    }

    fn load(
        &self,
        engine: &Engine,
        source: Source,
        position: Position,
    ) -> ScriptResult<(Arc<Source>, Shared<Module>)> {
        let script = self
            .host
            .compile(engine, source)
            .map_err(|report| EvalAltResult::ErrorSystem(String::new(), report.into()))?;
        match Module::eval_ast_as_new(Scope::new(), &script.ast, engine) {
            Ok(module) => Ok((script.source, module.into())),
            Err(error) => {
                Err(EvalAltResult::ErrorInModule(script.source.rhai_name(), error, position).into())
            }
        }
    }
}

impl ModuleResolver for Importer {
    fn resolve(
        &self,
        engine: &Engine,
        importer: Option<&str>,
        path: &str,
        position: Position,
    ) -> ScriptResult<Shared<Module>> {
        let site = site_of(importer, position);
        let raise = |error| self.host.raise(diagnostic::Problem::from(error).at(site));
        let (key, source) = self.read(importer, path).map_err(raise)?;
        if let Some(module) =
            self.update(|modules| Self::begin(modules, &key, &source)).transpose().map_err(raise)?.flatten()
        {
            return Ok(module);
        }
        let loaded = self.load(engine, source, position);
        self.update(|modules| modules.remove(&key));
        let (source, module) = loaded?;
        self.update(|modules| modules.insert(key, Import::Done(source, module.clone())));
        Ok(module)
    }
}
