//! Finds the scripts under the paths given.

use std::collections::HashSet;
use std::io;
use std::path::{Path, PathBuf};

use crate::{Code, Error, Result};

/// Each file once, in the order of the paths and then by name. Hidden files and folders count only if named.
pub(super) fn scripts(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    let mut pending: Vec<PathBuf> = paths.iter().rev().cloned().collect();
    while let Some(path) = pending.pop() {
        let unreadable = |error| {
            Error::new(Code::File, format!("cannot read {}: {error}", path.display()))
                .with_hint("name script files, or folders that hold them")
        };
        if !seen.insert(path.canonicalize().map_err(unreadable)?) {
            continue;
        }
        match path.is_dir() {
            true => pending.extend(candidates_in(&path).map_err(unreadable)?.into_iter().rev()),
            false => found.push(path),
        }
    }
    Ok(found)
}

fn candidates_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in folder.read_dir()? {
        let path = entry?.path();
        let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
        let is_script = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("rhai"));
        if !is_hidden && (is_script || path.is_dir()) {
            paths.push(path);
        }
    }
    paths.sort();
    Ok(paths)
}
