//! Script texts, and the packing of a place in one of them into a [`Site`].
//!
//! A site is `source id << 32 | line << 16 | column`. Rhai carries the id at the end of its source string, so
//! a call finds its site without a lookup. Id 0 is any text that was not compiled by us.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rhai::Position;

use super::syntax::{self, Lexeme};
use crate::base::{Code, Error, Result, Site, fail};

/// The most lines in a script, and characters in a line. Rhai stops counting after that.
pub const MAX_LINES: usize = u16::MAX as usize - 1;

/// The text of a script, with the name that diagnostics give it.
#[derive(Debug)]
pub struct Source {
    id: u32,
    name: String,
    path: Option<PathBuf>,
    text: String,
    line_starts: OnceLock<Vec<usize>>,
    lexemes: OnceLock<Vec<Lexeme>>,
}

impl Source {
    /// A script that is in no file. Its imports are relative to the working directory.
    pub fn new(name: impl Into<String>, text: &str) -> Source {
        static NEXT_ID: AtomicU32 = AtomicU32::new(1);
        Source {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            name: name.into(),
            path: None,
            text: text.strip_prefix('\u{feff}').unwrap_or(text).replace("\r\n", "\n"),
            line_starts: OnceLock::new(),
            lexemes: OnceLock::new(),
        }
    }

    /// A script from bytes, which must be UTF-8.
    pub fn decode(name: impl Into<String>, bytes: &[u8]) -> Result<Source> {
        let name = name.into();
        match str::from_utf8(bytes) {
            Ok(text) => Ok(Source::new(name, text)),
            Err(error) => {
                let line = 1 + bytes[..error.valid_up_to()].iter().filter(|&&byte| byte == b'\n').count();
                fail!(File, "{name} is not UTF-8 text: line {line} has a byte that UTF-8 does not allow";
                    "save the file with the encoding UTF-8")
            }
        }
    }

    /// Reads a script file. Its imports are relative to it.
    pub fn read(path: impl AsRef<Path>) -> Result<Source> {
        let path = path.as_ref();
        let bytes = std::fs::read(path).map_err(|error| {
            Error::new(Code::File, format!("cannot read {}: {error}", path.display()))
                .with_hint("a script is a text file, usually named *.rhai")
        })?;
        Ok(Source { path: Some(path.into()), ..Source::decode(path.display().to_string(), &bytes)? })
    }

    /// The file's path, or a name such as `<repl:3>`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text, without a byte order mark and with `\n` line ends.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file that it was read from.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The string by which Rhai knows this source.
    pub(super) fn rhai_name(&self) -> String {
        format!("{}#{}", self.name, self.id)
    }

    pub(crate) fn lexemes(&self) -> &[Lexeme] {
        self.lexemes.get_or_init(|| syntax::lex(&self.text).collect())
    }

    fn line_starts(&self) -> &[usize] {
        let after_newlines = self.text.match_indices('\n').map(|(at, _)| at + 1);
        self.line_starts.get_or_init(|| [0].into_iter().chain(after_newlines).collect())
    }

    /// The bytes of a line, counted from 1, without its line end.
    pub(crate) fn line_span(&self, line: usize) -> Range<usize> {
        let starts = self.line_starts();
        let start = starts.get(line.saturating_sub(1)).copied().unwrap_or(self.text.len());
        start..starts.get(line.max(1)).map_or(self.text.len(), |next| next - 1)
    }

    /// The line and the character in it, both counted from 1, of a byte.
    pub fn line_and_column(&self, offset: usize) -> (usize, usize) {
        let line = self.line_starts().partition_point(|&start| start <= offset);
        (line, 1 + self.text[self.line_span(line).start..offset].chars().count())
    }

    /// The byte at which a site of this source lies.
    pub(crate) fn offset(&self, site: Site) -> usize {
        let line = self.line_span(usize::from((site.0 >> 16) as u16));
        let column = usize::from(site.0 as u16).saturating_sub(1);
        self.text[line.clone()].char_indices().nth(column).map_or(line.end, |(at, _)| line.start + at)
    }

    /// The site of a byte.
    pub(super) fn site_at(&self, offset: usize) -> Site {
        let (line, column) = self.line_and_column(offset);
        site_of(Some(&self.rhai_name()), Position::new(line as u16, column as u16))
    }

    /// Refuses a text in which two places would have the same position.
    pub(super) fn check_length(&self) -> Result<()> {
        if self.text.len() <= MAX_LINES {
            return Ok(());
        }
        for (index, line) in self.text.lines().enumerate() {
            if index == MAX_LINES {
                fail!(Limit, "{} has more than {MAX_LINES} lines", self.name; "split it, and `import` the parts");
            }
            if line.len() > MAX_LINES && line.chars().count() > MAX_LINES {
                fail!(Limit, "line {} of {} has more than {MAX_LINES} characters", index + 1, self.name;
                    "break the line, or `load` large data from a file");
            }
        }
        Ok(())
    }
}

/// The site of `position` in the source that Rhai calls `source`.
#[inline]
pub(super) fn site_of(source: Option<&str>, position: Position) -> Site {
    let Some(line) = position.line() else { return Site::UNKNOWN };
    Site(u64::from(id_of(source)) << 32 | (line as u64) << 16 | position.position().unwrap_or(0) as u64)
}

#[inline]
fn id_of(source: Option<&str>) -> u32 {
    let (mut id, mut scale) = (0u32, 1u32);
    for byte in source.unwrap_or("").bytes().rev() {
        match byte {
            b'#' => return id,
            b'0'..=b'9' => id = id.wrapping_add(scale.wrapping_mul((byte - b'0').into())),
            _ => break,
        }
        scale = scale.wrapping_mul(10);
    }
    0
}

/// An expression in a script.
#[derive(Clone, Debug)]
pub struct Location {
    /// The script.
    pub source: Arc<Source>,
    /// The bytes of [`Source::text`].
    pub span: Range<usize>,
}

impl Location {
    /// The expression as it was written.
    pub fn text(&self) -> &str {
        &self.source.text[self.span.clone()]
    }

    /// The line on which it starts, counted from 1.
    pub fn line(&self) -> usize {
        self.source.line_and_column(self.span.start).0
    }
}

/// `name:line`
impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.source.name, self.line())
    }
}

/// Every script that a host has compiled. Tensors outlive the code that made them, so none is forgotten.
#[derive(Default)]
pub(crate) struct Sources(Mutex<BTreeMap<u32, Arc<Source>>>);

impl Sources {
    pub fn add(&self, source: Source) -> Arc<Source> {
        let source = Arc::new(source);
        self.0.lock().insert(source.id, source.clone());
        source
    }

    pub fn of_site(&self, site: Site) -> Option<Arc<Source>> {
        self.0.lock().get(&((site.0 >> 32) as u32)).cloned()
    }

    /// Whether the site is in a script that some other host has compiled.
    pub fn is_another_hosts(&self, site: Site) -> bool {
        site.0 >> 32 != 0 && self.of_site(site).is_none()
    }

    pub fn named(&self, rhai_name: Option<&str>) -> Option<Arc<Source>> {
        self.0.lock().get(&id_of(rhai_name)).cloned()
    }

    /// The latest ones, newest first.
    pub fn latest(&self, count: usize) -> Vec<Arc<Source>> {
        self.0.lock().values().rev().take(count).cloned().collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_finds_its_byte_after_a_bom_crlf_and_wide_characters() {
        let sources = Sources::default();
        let source = sources.add(Source::new("a#1.rhai", "\u{feff}1;\r\n\"é√\";\tx"));
        let site = site_of(Some(&source.rhai_name()), Position::new(2, 7));
        let found = sources.of_site(site).unwrap();
        assert_eq!(&found.text()[found.offset(site)..], "x");
        assert_eq!(found.line_and_column(found.offset(site)), (2, 7));
        assert!(sources.of_site(site_of(Some("other.rhai"), Position::new(1, 1))).is_none());
    }
}
