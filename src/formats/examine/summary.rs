//! What a file holds, what it shares, and what it wastes.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use super::values::digest;
use super::{Allowance, Elements, Meter, NonFinite};
use crate::base::{Dims, Result};
use crate::formats::stored::{Contents, Item, Stored};
use crate::formats::value::Value;
use crate::formats::{Checkpoint, Format, Progress, failed_to, within};
use crate::layout::coverage::{self, Runs};

/// The result of [`Checkpoint::inspect`]. Names are dotted paths; a file's only, unnamed tensor is `""`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Summary {
    /// The kind of file.
    pub format: Format,
    /// Its size, with all its shards.
    pub file_bytes: u64,
    /// Its tensors, those of dtypes that tensh lacks included.
    pub tensors: Vec<TensorSummary>,
    /// The runs of bytes that the tensors view.
    pub storages: Vec<StorageSummary>,
    /// The contents that are stored more than once, the most wasteful first.
    pub duplicates: Vec<Duplicates>,
    /// The plain values, by name, written out and cut short.
    pub values: Vec<(String, String)>,
    /// What cannot be loaded, by name, and what it is.
    pub refused: Vec<(String, String)>,
    /// The Python names that its pickle imports and tensh does not know. Python's own loader would run them.
    pub foreign_names: Vec<String>,
    /// The free text of a safetensors header.
    pub metadata: Vec<(String, String)>,
}

/// One tensor in a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct TensorSummary {
    /// Its dotted name.
    pub name: String,
    /// PyTorch's name for its dtype, or else the file's.
    pub dtype: String,
    /// Its shape.
    pub sizes: Dims,
    /// Its strides and offset, in elements, if tensh has its dtype.
    pub placement: Option<(Dims, i64)>,
    /// The size of its elements laid end to end; of its storage, if tensh lacks its dtype.
    pub nbytes: u64,
    /// Its place in [`Summary::storages`].
    pub storage: usize,
    /// Missing if tensh lacks its dtype, or if its strides repeat the stored elements too often to count.
    pub non_finite: Option<NonFinite>,
}

/// One storage in a file.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct StorageSummary {
    /// Its size.
    pub nbytes: u64,
    /// The places in [`Summary::tensors`] of the tensors that view it.
    pub tensors: Vec<usize>,
    /// The bytes that none of them reaches, if that can be told.
    pub unreached: Option<u64>,
}

/// Tensors with the same dtype, shape and bytes, in more than one storage.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Duplicates {
    /// Their places in [`Summary::tensors`].
    pub tensors: Vec<usize>,
    /// The bytes that one copy would save.
    pub wasted: u64,
}

impl Checkpoint {
    /// Reads every tensor once, a piece at a time, and sums up the file.
    pub fn inspect(&self, progress: Progress) -> Result<Summary> {
        self.summarize(progress).map_err(failed_to("read", &self.path))
    }

    fn summarize(&self, progress: Progress) -> Result<Summary> {
        let Contents { root, storages, metadata, foreign_names, file_bytes } = &self.contents;
        let empty = |nbytes| StorageSummary { nbytes, tensors: Vec::new(), unreached: None };
        let mut summary = Summary {
            format: self.format,
            file_bytes: *file_bytes,
            tensors: Vec::new(),
            storages: storages.iter().map(|storage| empty(storage.len())).collect(),
            duplicates: Vec::new(),
            values: Vec::new(),
            refused: Vec::new(),
            foreign_names: foreign_names.clone(),
            metadata: metadata.clone(),
        };
        // The view behind each of `summary.tensors`.
        let (mut views, mut hidden_tensors) = (Vec::new(), false);
        for (name, value) in root.leaves() {
            let Value::Tensor(item) = value else {
                summary.values.push((name, value.outline()));
                continue;
            };
            summary.refused.extend(item.tensor().err().map(|what| (name.clone(), what)));
            let (storage, dtype, sizes, placement, nbytes) = match item {
                Item::Tensor(tensor @ Stored { storage, dtype, sizes, strides, offset, .. }) => (
                    *storage,
                    dtype.to_string(),
                    sizes.clone(),
                    Some((strides.clone(), *offset)),
                    tensor.nbytes(),
                ),
                Item::ForeignTensor { storage, dtype, sizes } => {
                    (*storage, dtype.clone(), sizes.clone(), None, storages[*storage].len())
                }
                Item::Object(_) => {
                    hidden_tensors = true;
                    continue;
                }
            };
            summary.storages[storage].tensors.push(views.len());
            summary.tensors.push(TensorSummary {
                name,
                dtype,
                sizes,
                placement,
                nbytes,
                storage,
                non_finite: None,
            });
            views.push(item.tensor().ok());
        }

        for storage in
            summary.storages.iter_mut().filter(|storage| !(hidden_tensors && storage.tensors.is_empty()))
        {
            if let Some(tensors) =
                storage.tensors.iter().map(|&tensor| views[tensor]).collect::<Option<HashSet<_>>>()
            {
                let runs = tensors.iter().map(|tensor| Runs::of((&tensor.layout(), tensor.dtype.size())));
                let effort = storage.nbytes.saturating_add(coverage::MAX_SORTED);
                let reached = coverage::reached(&Vec::from_iter(runs), effort)?;
                storage.unreached = reached.map(|reached| storage.nbytes - reached);
            }
        }
        self.read_elements(&views, &mut summary, progress)?;
        Ok(summary)
    }

    /// Fills in the counts and the duplicates.
    fn read_elements(
        &self,
        views: &[Option<&Stored>],
        summary: &mut Summary,
        progress: Progress,
    ) -> Result<()> {
        let storages = &self.contents.storages;
        let (mut allowance, mut seen) = (Allowance::new(storages), HashSet::new());
        let views = || views.iter().enumerate().filter_map(|(index, view)| Some((index, (*view)?)));
        let admitted: Vec<_> =
            views().filter(|&(_, view)| seen.insert(view) && allowance.admits(view)).collect();
        let mut meter =
            Meter { progress, done: 0, total: admitted.iter().map(|(_, view)| view.nbytes()).sum() };
        let mut digests = HashMap::new();
        for (index, view) in admitted {
            let digest = digest(Elements::new(view, storages), view.dtype, &mut meter);
            digests.insert(view, digest.map_err(within(&summary.tensors[index].name))?);
        }

        let mut alike = HashMap::<_, Vec<usize>>::new();
        for (index, view) in views() {
            if let Some(&(hash, counts)) = digests.get(view) {
                summary.tensors[index].non_finite = Some(counts);
                alike.entry((hash, view.dtype, &view.sizes)).or_default().push(index);
            }
        }
        for tensors in alike.into_values() {
            // An expanded tensor takes less room than its elements would.
            let room =
                |tensor: &TensorSummary| (tensor.storage, tensor.nbytes.min(storages[tensor.storage].len()));
            let copies: HashMap<_, _> = tensors.iter().map(|&index| room(&summary.tensors[index])).collect();
            let wasted = copies.values().sum::<u64>() - copies.values().min().unwrap_or(&0);
            if wasted > 0 {
                summary.duplicates.push(Duplicates { tensors, wasted });
            }
        }
        summary.duplicates.sort_by_key(|group| (Reverse(group.wasted), group.tensors[0]));
        Ok(())
    }
}
