//! Numbers in words, and the characters that a user's text must not bring into ours.

use std::fmt::Display;

/// A byte count as people read it: `48 bytes`, `1.5 MiB`.
pub fn human_bytes(count: usize) -> String {
    const UNITS: [&str; 6] = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
    match count {
        1 => "1 byte".into(),
        0..1024 => format!("{count} bytes"),
        _ => {
            let power = count.ilog2() / 10;
            format!("{:.1} {}", count as f64 / (1u64 << (10 * power)) as f64, UNITS[power as usize - 1])
        }
    }
}

/// [`human_bytes`] of a count that need not fit in memory.
pub(crate) fn bytes(count: u64) -> String {
    human_bytes(count as usize)
}

/// As in `1 cell` and `3 cells`.
pub(crate) fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}

/// Whether a character could drive a terminal, end a line, reorder what follows it, or spoil XML.
pub(crate) fn is_unsafe(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
