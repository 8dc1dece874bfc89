//! The expected values of `assert_snapshot`. Those of `views.rhai` are in `views.snap`:
//!
//! ```text
//! 1 of "a test's name"
//! | int64[2], stride [1], offset 0
//! | tensor([0, 1])
//! ```

use std::collections::{BTreeMap, HashMap};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use similar::{Algorithm, udiff::unified_diff};

use crate::base::fail;
use crate::script::Source;
use crate::{Code, Error, Result};

/// Each text, by its test's name and its place among that test's snapshots.
type Texts = BTreeMap<(String, usize), String>;

pub(super) struct Snapshots {
    path: PathBuf,
    blesses: bool,
    recorded: Result<Texts>,
    seen: Texts,
    counts: HashMap<String, usize>,
}

impl Snapshots {
    pub fn beside(script: &Path, blesses: bool) -> Snapshots {
        let path = script.with_extension("snap");
        let recorded =
            if path.exists() { Source::read(&path).and_then(|file| parse(&file)) } else { Ok(Texts::new()) };
        Snapshots { path, blesses, recorded, seen: Texts::new(), counts: HashMap::new() }
    }

    /// Compares `text` with the test's next snapshot. The error is a message and a hint.
    pub fn check(&mut self, test: &str, text: &str) -> Result<(), (String, String)> {
        const BLESS: &str = "`tensh test --bless` records the new value";
        let count = self.counts.entry(test.into()).or_default();
        *count += 1;
        // Editors drop spaces at the ends of lines, and Git may change the line ends.
        let text: String = text.lines().flat_map(|line| [line.trim_end(), "\n"]).collect();
        let (key, path) = ((test.to_string(), *count), self.path.display());
        if self.blesses {
            self.seen.insert(key, text);
            return Ok(());
        }
        match self.recorded.as_ref().map(|recorded| recorded.get(&key)) {
            Ok(Some(recorded)) if *recorded == text => Ok(()),
            Ok(Some(recorded)) => {
                let diff = unified_diff(Algorithm::Myers, recorded, &text, 3, Some(("recorded", "now")));
                Err((format!("the value differs from its snapshot in {path}"), diff + BLESS))
            }
            Ok(None) => Err((format!("{path} has no snapshot for this value"), format!("{text}{BLESS}"))),
            Err(error) => Err((error.message().into(), BLESS.into())),
        }
    }

    /// Writes what was blessed, and returns how many snapshots that changed. Only a complete run removes any.
    pub fn save(&mut self, is_complete: bool) -> Result<usize> {
        let recorded = self.recorded.clone().unwrap_or_default();
        let mut texts = if is_complete && self.blesses { Texts::new() } else { recorded.clone() };
        texts.append(&mut self.seen);
        let changed = texts.iter().filter(|&(key, text)| recorded.get(key) != Some(text)).count();
        let removed = recorded.keys().filter(|key| !texts.contains_key(key)).count();
        let written = match changed + removed {
            0 => Ok(()),
            _ if texts.is_empty() => std::fs::remove_file(&self.path),
            _ => std::fs::write(&self.path, format(&texts)),
        };
        written.map_err(|error| {
            Error::new(Code::File, format!("cannot write {}: {error}", self.path.display()))
        })?;
        Ok(changed + removed)
    }
}

fn format(texts: &Texts) -> String {
    let mut file = String::new();
    for ((test, number), text) in texts {
        let gap = if file.is_empty() { "" } else { "\n" };
        _ = writeln!(file, "{gap}{number} of {}", serde_json::Value::from(test.as_str()));
        text.lines().for_each(|line| _ = writeln!(file, "{}", format!("| {line}").trim_end()));
    }
    file
}

fn parse(file: &Source) -> Result<Texts> {
    let mut entries: Vec<((String, usize), String)> = Vec::new();
    for (number, line) in
        (1..).zip(file.text().lines().map(str::trim_end)).filter(|(_, line)| !line.is_empty())
    {
        let heading = line
            .split_once(" of ")
            .and_then(|(count, test)| serde_json::from_str(test).ok().zip(count.parse().ok()));
        match (heading, line.strip_prefix('|'), entries.last_mut()) {
            (Some(key), ..) => entries.push((key, String::new())),
            (_, Some(line), Some((_, text))) => text.extend([line.strip_prefix(' ').unwrap_or(line), "\n"]),
            _ => fail!(File, "line {number} of {} is not part of a snapshot", file.name()),
        }
    }
    Ok(entries.into_iter().collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_and_text_survive_the_file_and_an_editor() {
        let texts = Texts::from([
            (("a \"b\"\n2 of c".into(), 1), "  indented\n\n| bar\n1 of \"x\"\n".into()),
            (("é".into(), 12), String::new()),
        ]);
        let edited = format!("\u{feff}{}", format(&texts).replace('\n', " \r\n"));
        assert_eq!(parse(&Source::new("a.snap", &edited)).unwrap(), texts);
        assert!(parse(&Source::new("a.snap", "<<<<<<< HEAD")).is_err());
    }
}
