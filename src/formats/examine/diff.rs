//! Every difference between two files, which may be of different formats.

use std::collections::{BTreeMap, HashMap, VecDeque};

use super::elements::{Elements, same_bytes, zip};
use super::values::{Comparison, Mismatch, digest};
use super::{Allowance, Meter};
use crate::base::{DType, Dims, Error, Result};
use crate::formats::stored::{Item, Stored};
use crate::formats::value::Value;
use crate::formats::{Checkpoint, Progress, failed_to, within};
use crate::ops::Tolerance;

/// One way in which a second file differs from a first. Pairs are in that order, and names are dotted paths.
#[derive(Clone, Debug, PartialEq)]
pub enum Difference {
    /// Only the first file has this name, for a value that is outlined as in `float32 [2, 3]` or `0.001`.
    Missing(String, String),
    /// Only the second file has this name, for the value outlined.
    Added(String, String),
    /// A tensor has this name in the first file and that in the second, with the same dtype, shape and bytes.
    Renamed(String, String),
    /// The shapes differ, so the elements were not compared.
    Shape(String, [Dims; 2]),
    /// The dtypes differ. The elements were still compared.
    DType(String, [DType; 2]),
    /// Elements disagree.
    Values(String, Mismatch),
    /// A plain value differs, or only one of the two is a tensor. Both are outlined.
    Changed(String, [String; 2]),
    /// These share a storage in the first file, and in the second fall into these groups.
    TieLost(Vec<Vec<String>>),
    /// These groups of the first file share a storage in the second.
    TieAdded(Vec<Vec<String>>),
    /// The two could not be compared, for this reason.
    NotCompared(String, String),
}

/// Compares two files, reading their tensors a piece at a time. Strides and offsets do not count,
/// and two NaNs agree if the tolerance says so.
pub fn diff(
    a: &Checkpoint,
    b: &Checkpoint,
    tolerance: Tolerance,
    progress: Progress,
) -> Result<Vec<Difference>> {
    let (left, right) = (a.contents.root.leaves(), b.contents.root.leaves());
    let mut unmatched: HashMap<&str, _> = right.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    let (mut pairs, mut missing) = (Vec::new(), Vec::new());
    for (name, value) in &left {
        match unmatched.remove(name.as_str()) {
            Some(other) => pairs.push((name.as_str(), [*value, other])),
            None => missing.push((name.as_str(), *value)),
        }
    }
    let mut added: Vec<_> = right.iter().map(|(name, value)| (name.as_str(), *value)).collect();
    added.retain(|(name, _)| unmatched.contains_key(name));

    let read =
        pairs.iter().flat_map(|(_, pair)| *pair).chain(missing.iter().chain(&added).map(|(_, value)| *value));
    let total = read
        .filter_map(stored)
        .map(|tensor| tensor.nbytes().min(tensor.span().nbytes()))
        .fold(0, u64::saturating_add);
    let mut differ = Differ {
        files: [a, b],
        allowances: [a, b].map(|file| Allowance::new(&file.contents.storages)),
        tolerance,
        meter: Meter { progress, done: 0, total },
        found: Vec::new(),
        storages: Vec::new(),
    };
    differ.match_by_contents(&missing, &added)?;
    for (name, values) in pairs {
        differ.compare(name, values)?;
    }
    differ.compare_ties();
    Ok(differ.found)
}

type Named<'a> = (&'a str, &'a Value<Item>);

struct Differ<'a> {
    files: [&'a Checkpoint; 2],
    allowances: [Allowance; 2],
    tolerance: Tolerance,
    meter: Meter<'a>,
    found: Vec<Difference>,
    /// For each tensor that both files have, its name and its storage in each.
    storages: Vec<[(&'a str, usize); 2]>,
}

fn stored(value: &Value<Item>) -> Option<&Stored> {
    value.as_tensor()?.tensor().ok()
}

impl<'a> Differ<'a> {
    fn elements(&self, side: usize, tensor: &Stored) -> Elements<'a> {
        Elements::new(tensor, &self.files[side].contents.storages)
    }

    fn blame(&self, side: usize, name: &'a str) -> impl Fn(Error) -> Error + use<'a> {
        let path = &self.files[side].path;
        move |error| failed_to("read", path)(within(name)(error))
    }

    /// What identifies a tensor's contents, unless it is too repetitive to read.
    fn fingerprint(
        &mut self,
        side: usize,
        (name, value): Named<'a>,
    ) -> Result<Option<(u128, DType, &'a Dims)>> {
        let Some(tensor) = stored(value).filter(|tensor| self.allowances[side].admits(tensor)) else {
            return Ok(None);
        };
        let (hash, _) = digest(self.elements(side, tensor), tensor.dtype, &mut self.meter)
            .map_err(self.blame(side, name))?;
        Ok(Some((hash, tensor.dtype, &tensor.sizes)))
    }

    fn match_by_contents(&mut self, missing: &[Named<'a>], added: &[Named<'a>]) -> Result<()> {
        let mut candidates = HashMap::<_, VecDeque<usize>>::new();
        for (index, &named) in added.iter().enumerate().filter(|_| !missing.is_empty()) {
            if let Some(fingerprint) = self.fingerprint(1, named)? {
                candidates.entry(fingerprint).or_default().push_back(index);
            }
        }
        let mut renamed = vec![false; added.len()];
        for &(name, value) in missing {
            let fingerprint = if candidates.is_empty() { None } else { self.fingerprint(0, (name, value))? };
            let Some(index) =
                fingerprint.and_then(|fingerprint| candidates.get_mut(&fingerprint)?.pop_front())
            else {
                self.found.push(Difference::Missing(name.into(), value.outline()));
                continue;
            };
            let (new_name, new_value) = added[index];
            renamed[index] = true;
            self.found.push(Difference::Renamed(name.into(), new_name.into()));
            if let (Some(a), Some(b)) = (stored(value), stored(new_value)) {
                self.note_storages([(name, a), (new_name, b)]);
            }
        }
        let rest = added.iter().zip(renamed).filter(|(_, renamed)| !renamed);
        self.found.extend(rest.map(|((name, value), _)| Difference::Added((*name).into(), value.outline())));
        Ok(())
    }

    fn compare(&mut self, name: &'a str, values: [&'a Value<Item>; 2]) -> Result<()> {
        if let Some(what) = values.iter().find_map(|value| value.as_tensor()?.tensor().err()) {
            self.found.push(Difference::NotCompared(name.into(), format!("it is {what}")));
            return Ok(());
        }
        match (values.map(stored), values) {
            ([Some(a), Some(b)], _) => self.compare_tensors(name, a, b)?,
            (_, [Value::Float(a), Value::Float(b)]) if self.floats_agree(*a, *b) => {}
            (_, [a, b]) if a == b => {}
            _ => self.found.push(Difference::Changed(name.into(), values.map(Value::outline))),
        }
        Ok(())
    }

    fn floats_agree(&self, a: f64, b: f64) -> bool {
        let mut comparison = Comparison::new([DType::F64; 2], self.tolerance);
        comparison.add(&a.to_le_bytes(), &b.to_le_bytes());
        comparison.finish(&Dims::new()).is_none()
    }

    fn compare_tensors(&mut self, name: &'a str, a: &Stored, b: &Stored) -> Result<()> {
        self.note_storages([(name, a), (name, b)]);
        if a.dtype != b.dtype {
            self.found.push(Difference::DType(name.into(), [a.dtype, b.dtype]));
        }
        if a.sizes != b.sizes {
            self.found.push(Difference::Shape(name.into(), [a.sizes.clone(), b.sizes.clone()]));
            return Ok(());
        }
        let blame = [self.blame(0, name), self.blame(1, name)];
        let blame = |side: usize, error| blame[side](error);
        let mut admitted = |a, b| self.allowances[0].admits(a) && self.allowances[1].admits(b);
        if admitted(a, b) {
            let mut comparison = Comparison::new([a.dtype, b.dtype], self.tolerance);
            zip([self.elements(0, a), self.elements(1, b)], blame, |a, b| {
                comparison.add(a, b);
                self.meter.advance(a.len() + b.len());
            })?;
            self.found.extend(
                comparison.finish(&a.sizes).map(|mismatch| Difference::Values(name.into(), mismatch)),
            );
            return Ok(());
        }
        // The same layout over the same bytes is the same tensor, however often it repeats them.
        let spans = [a.span(), b.span()];
        let alike = a.dtype == b.dtype && a.axes().eq(b.axes()) && admitted(&spans[0], &spans[1]);
        if !(alike && same_bytes([self.elements(0, &spans[0]), self.elements(1, &spans[1])], blame)?) {
            let reason = format!("its {} elements repeat the stored ones too often to visit each", a.numel());
            self.found.push(Difference::NotCompared(name.into(), reason));
        }
        Ok(())
    }

    /// A tensor without elements shares nothing.
    fn note_storages(&mut self, pair: [(&'a str, &Stored); 2]) {
        if pair.iter().all(|(_, tensor)| tensor.numel() > 0) {
            self.storages.push(pair.map(|(name, tensor)| (name, tensor.storage)));
        }
    }

    fn compare_ties(&mut self) {
        for (side, difference) in [Difference::TieLost, Difference::TieAdded].into_iter().enumerate() {
            let mut storages = BTreeMap::<usize, BTreeMap<usize, Vec<String>>>::new();
            for pair in &self.storages {
                let ((name, here), (_, there)) = (pair[side], pair[1 - side]);
                storages.entry(here).or_default().entry(there).or_default().push(name.into());
            }
            let split = storages.into_values().filter(|groups| groups.len() > 1);
            self.found.extend(split.map(|groups| difference(groups.into_values().collect())));
        }
    }
}
