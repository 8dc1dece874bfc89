//! An open file whose headers have been read and checked, and loading tensors from it.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::extent::Extent;
use super::stored::{Contents, Item, Stored};
use super::value::{Value, join, quoted, subject};
use super::{Format, Progress, archive, failed_to, npy, safetensors, shards, torch, within};
use crate::base::{Code, DType, Device, Error, Result, fail};
use crate::layout::Layout;
use crate::memory::Storage;
use crate::tensor::Tensor;

/// Reads everything in a file onto the CPU. The extension says which [`Format`] it has.
pub fn load(path: impl AsRef<Path>) -> Result<Value> {
    Checkpoint::open(path)?.load(&LoadOptions::default(), &mut |_, _| {})
}

/// What to load, and where to.
#[derive(Clone, Debug)]
pub struct LoadOptions {
    /// Where the tensors go, wherever they were when they were saved.
    pub device: Device,
    /// Only the values with these names. Dots lead into nested values, as in `model.fc.weight`.
    pub keys: Option<Vec<String>>,
}

impl Default for LoadOptions {
    fn default() -> Self {
        LoadOptions { device: Device::Cpu, keys: None }
    }
}

/// A file of tensors whose headers have been read. Its elements are read when they are asked for.
#[derive(Debug)]
pub struct Checkpoint {
    pub(super) path: PathBuf,
    pub(super) format: Format,
    pub(super) contents: Contents,
}

impl Checkpoint {
    /// Reads and checks the headers. The extension says which [`Format`] the file has.
    pub fn open(path: impl AsRef<Path>) -> Result<Checkpoint> {
        let path = path.as_ref();
        let (format, contents) = read_contents(path).map_err(failed_to("read", path))?;
        Ok(Checkpoint { path: path.to_owned(), format, contents })
    }

    /// Reads the tensors into memory. Those that share a storage in the file share one there too.
    pub fn load(&self, options: &LoadOptions, progress: Progress) -> Result<Value> {
        self.load_selected(options, progress).map_err(failed_to("load", &self.path))
    }

    fn load_selected(&self, options: &LoadOptions, progress: Progress) -> Result<Value> {
        const HINT: &str =
            "`#{ keys: [...] }` loads only the values that it names, and `tensh inspect` lists them all";
        let Contents { root, storages, foreign_names, .. } = &self.contents;
        let selected = options.keys.as_deref().map(|keys| select(root, keys)).transpose()?;
        let mut needed = HashSet::new();
        let wanted =
            selected.as_ref().unwrap_or(root).try_map(None, &mut |name, item| match item.tensor() {
                Ok(tensor) => {
                    needed.insert(tensor.storage);
                    Ok(tensor.clone())
                }
                Err(what) if name.is_empty() => fail!(File, "it is {what}"),
                Err(what) => fail!(File, "{} is {what}", subject(name); "{HINT}"),
            })?;
        if let (None, Some(name)) = (&selected, foreign_names.first()) {
            fail!(File, "its pickle needs {}, which tensh does not load", quoted(name); "{HINT}");
        }

        let (mut done, total) = (0, needed.iter().map(|&storage| storages[storage].len()).sum());
        let mut advance = |bytes| {
            done += bytes;
            progress(done, total);
        };
        let mut loaded = HashMap::new();
        wanted.try_map(None, &mut |name, tensor: &Stored| {
            let storage = match loaded.entry(tensor.storage) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(place) => {
                    let storage = read_storage(&storages[tensor.storage], options.device, &mut advance);
                    place.insert(storage.map_err(within(name))?)
                }
            };
            view(storage, tensor)
        })
    }
}

fn read_storage(extent: &Extent, device: Device, advance: &mut dyn FnMut(u64)) -> Result<Storage> {
    let bytes =
        Tensor::from_bytes(&[extent.len() as i64], DType::U8, |bytes| extent.read_all(bytes, advance))?;
    Ok(bytes.snapshot()?.converted(DType::U8, device)?.storage)
}

fn view(storage: &Storage, stored: &Stored) -> Result<Tensor> {
    let tensor = Tensor::from_storage(
        storage,
        stored.dtype,
        Layout::new(&stored.sizes, &stored.strides, stored.offset)?,
    )?;
    if stored.requires_grad && stored.dtype.is_float() && stored.dtype.is_computed() {
        tensor.requires_grad_(true)?;
    }
    Ok(tensor)
}

pub(super) fn read_contents(path: &Path) -> Result<(Format, Contents)> {
    let (file, format) = (Extent::open(path)?, Format::of(path)?);
    let contents = match format {
        Format::Safetensors => safetensors::read(&file),
        Format::Sharded => shards::read(&file, path),
        Format::Npy => npy::read_npy(&file),
        Format::Npz => npy::read_npz(&file),
        Format::Torch => torch::read(&file),
    };
    Ok((format, contents.map_err(|error| impostor(&file, format).unwrap_or(error))?))
}

/// Names what a file that could not be read really is, in the cases that people often meet.
fn impostor(file: &Extent, format: Format) -> Option<Error> {
    const FETCH: &str = "download it again";
    let lead = file.part(0, file.len().min(32)).ok()?.to_vec("its start", 32).ok()?;
    let text = lead.to_ascii_lowercase();
    let (what, hint) = match format {
        _ if lead.is_empty() => ("empty", "whatever wrote it may have been stopped"),
        _ if lead.starts_with(b"version https://git-lfs") => {
            ("a Git LFS pointer, not the data", "run `git lfs pull`")
        }
        _ if text.starts_with(b"<!doctype html") || text.starts_with(b"<html") => ("a web page", FETCH),
        _ if lead.starts_with(b"\x1f\x8b\x08") => ("compressed with gzip", "unpack it first"),
        _ if lead.starts_with(b"GGUF") => ("a GGUF file", "convert it to safetensors"),
        _ if lead.starts_with(npy::MAGIC) && format != Format::Npy => ("a NumPy array", "name it .npy"),
        Format::Npz | Format::Torch if lead.starts_with(archive::MAGIC) => return None,
        _ if lead.starts_with(archive::MAGIC) => ("a zip archive", "name it .pt or .npz"),
        Format::Safetensors => return None,
        _ if lead.get(4..10) == Some(b"\0\0\0\0{\"") => ("a safetensors file", "name it .safetensors"),
        _ => return None,
    };
    Some(Error::new(Code::File, format!("it is {what}")).with_hint(hint))
}

/// The parts of `root` that `keys` name. In a list, the other items become `None`, so that places keep their meaning.
fn select(root: &Value<Item>, keys: &[String]) -> Result<Value<Item>> {
    fn keep(value: &Value<Item>, name: Option<&str>, found: &mut HashMap<&str, bool>) -> Option<Value<Item>> {
        let whole = name.and_then(|name| found.get_mut(name)).map(|found| *found = true).is_some();
        let mut child = |key: &str, value| keep(value, Some(&join(name, key)), found);
        let part = match value {
            Value::Map(entries, keys) => {
                let kept = entries.iter().filter_map(|(key, value)| Some((key.clone(), child(key, value)?)));
                Some(kept.collect::<Vec<_>>())
                    .filter(|kept| !kept.is_empty())
                    .map(|kept| Value::Map(kept, *keys))
            }
            Value::List(items) => {
                let kept: Vec<_> =
                    items.iter().enumerate().map(|(i, value)| child(&i.to_string(), value)).collect();
                let any = kept.iter().any(Option::is_some);
                any.then(|| Value::List(kept.into_iter().map(|item| item.unwrap_or(Value::None)).collect()))
            }
            _ => None,
        };
        if whole { Some(value.clone()) } else { part }
    }

    let mut found = keys.iter().map(|key| (key.as_str(), false)).collect();
    let selected = keep(root, None, &mut found);
    if let Some(missing) = keys.iter().find(|key| !found[key.as_str()]) {
        let names =
            root.leaves().into_iter().map(|(name, _)| name).filter(|name| (1..=200).contains(&name.len()));
        let start: String = missing.chars().take(200).collect();
        let hint = match names.take(10_000).min_by_key(|name| strsim::levenshtein(name, &start)) {
            Some(nearest) => {
                format!("the nearest name is {}; `tensh inspect` lists them all", quoted(&nearest))
            }
            None => "it has no named values, so leave `keys` out".into(),
        };
        fail!(File, "it has nothing named {}", quoted(missing); "{hint}");
    }
    Ok(selected.unwrap_or(Value::map([])))
}
