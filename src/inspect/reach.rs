//! Which bytes tensors reach, as far as that can be told at once.

use std::ops::Range;

use super::text::bytes;
use crate::base::Result;
pub(crate) use crate::layout::coverage::shared;
use crate::layout::coverage::{self, Runs};
use crate::layout::overlap::Region;
use crate::plan::Strided;

pub fn region(data: &Strided) -> Region<'_> {
    (&data.layout, data.dtype.size())
}

pub fn runs(data: &Strided) -> Runs {
    Runs::of(region(data))
}

/// The bytes that at least one of them reaches.
pub fn total(all: &[Runs]) -> Result<Option<u64>> {
    coverage::reached(all, coverage::QUICK)
}

pub fn wide(range: Range<usize>) -> Range<u64> {
    range.start as u64..range.end as u64
}

/// What to say of the never-written bytes that a tensor reaches, if it may reach any.
pub fn never_written(data: &Strided) -> Option<String> {
    let runs = runs(data);
    let pieces = data.storage.never_written().into_iter();
    match pieces.map(|piece| runs.within(wide(piece))).sum::<Option<u64>>() {
        Some(0) => None,
        Some(count) if data.storage.is_never_written_exact() => {
            Some(format!("it reaches {} that nothing has written", bytes(count)))
        }
        _ => Some("it may reach bytes that nothing has written; scattered writes are not followed".into()),
    }
}
