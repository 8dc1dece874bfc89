//! Picks from `prelude.py` what a program uses.

use std::collections::HashSet;

const PRELUDE: &str = include_str!("prelude.py");

/// The names in Python code, outside its comments and docstrings and apart from attributes.
fn names(code: &str) -> impl Iterator<Item = &str> {
    let lines = code
        .lines()
        .map(str::trim_start)
        .filter(|line| !line.starts_with('#') && !line.starts_with("\"\"\""));
    let chains = lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !matches!(c, '_' | '.')));
    chains.filter_map(|chain| chain.split('.').next())
}

/// The import lines, and each definition with its name.
fn parts() -> (impl Iterator<Item = &'static str>, impl Iterator<Item = (&'static str, &'static str)>) {
    let mut chunks = PRELUDE.trim_end().split("\n\n\n");
    let imports = chunks.next().unwrap_or_default().lines().skip(2);
    let name = |chunk: &'static str| names(chunk.split_once("def ").map_or(chunk, |(_, rest)| rest)).next();
    let code = |line: &'static str| line.split("  #").next().unwrap_or(line);
    (imports.map(code), chunks.filter_map(move |chunk| Some((name(chunk)?, chunk))))
}

/// An import line up to its names, and those names.
fn imported(line: &str) -> (&str, impl Iterator<Item = &str>) {
    let (start, list) =
        line.split_at(line.rfind(" as ").map_or(line.find("import ").map_or(0, |at| at + 7), |at| at + 4));
    (start, list.split(", "))
}

/// Every name that the prelude can bind.
pub(super) fn bound_names() -> impl Iterator<Item = &'static str> {
    let (imports, definitions) = parts();
    imports.flat_map(|line| imported(line).1).chain(definitions.map(|(name, _)| name))
}

/// The imports and the definitions that `code` needs.
pub(super) fn for_code(code: &str) -> (String, String) {
    let mut used: HashSet<&str> = names(code).collect();
    let mut count = 0;
    while std::mem::replace(&mut count, used.len()) < used.len() {
        for (name, definition) in parts().1 {
            if used.contains(name) {
                used.extend(names(definition));
            }
        }
    }
    let (imports, definitions) = parts();
    let import = |line: &str| {
        let (start, names) = imported(line);
        let names: Vec<&str> = names.filter(|name| name.is_empty() || used.contains(name)).collect();
        (!names.is_empty()).then(|| format!("{start}{}\n", names.join(", ")))
    };
    let needed = definitions.filter(|(name, _)| used.contains(name));
    (
        imports.filter_map(import).collect(),
        needed.map(|(_, definition)| format!("{definition}\n\n\n")).collect(),
    )
}
