//! A set of files with a JSON index that says which holds each tensor, as Hugging Face models have.
//!
//! An index can only name files in its own folder or below it.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::Write;
use std::path::{Component, Path};

use serde_json::{Map, json};

use super::atomic::Draft;
use super::extent::Extent;
use super::safetensors::{self, MAX_HEADER, parse_object};
use super::save::{SaveOptions, nbytes};
use super::stored::Contents;
use super::value::{Value, quoted};
use super::{Format, checkpoint, io_error, prefixed};
use crate::base::{Result, fail};
use crate::tensor::Tensor;

const DEFAULT_SHARD_BYTES: u64 = 5_000_000_000;

pub(super) fn read(file: &Extent, path: &Path) -> Result<Contents> {
    let index = parse_object(&file.to_vec("it", MAX_HEADER)?, "it")?;
    let Some(weight_map) = index.get("weight_map").and_then(|map| map.as_object()) else {
        fail!(File, "it is not an index of shards: it has no weight_map"; "name model.safetensors or model.safetensors.index.json");
    };
    let mut shards = BTreeMap::<&Path, Vec<&str>>::new();
    for (name, shard) in weight_map {
        let inside = |shard: &&Path| {
            shard.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
        };
        let Some(shard) = shard.as_str().map(Path::new).filter(inside) else {
            fail!(
                File,
                "it puts {} in {}, which is not a file in its folder",
                quoted(name),
                quoted(&shard.to_string())
            );
        };
        shards.entry(shard).or_default().push(name);
    }

    let (mut all, mut entries) = (Contents::new(file, Value::None, Vec::new()), BTreeMap::new());
    for (shard, names) in shards {
        let in_shard =
            |error| prefixed(error, || format!("in its shard {}, ", quoted(&shard.to_string_lossy())));
        let contents = read_shard(&path.with_file_name(shard), &names).map_err(in_shard)?;
        let first = all.storages.len();
        if let Value::Map(items, _) = contents.root {
            for (name, mut value) in items {
                value.for_each_tensor(&mut |item| {
                    item.storage_mut().into_iter().for_each(|storage| *storage += first)
                });
                // The index decides between shards that hold the same name.
                if names.binary_search(&name.as_str()).is_ok() || !weight_map.contains_key(&name) {
                    entries.insert(name, value);
                }
            }
        }
        all.storages.extend(contents.storages);
        all.metadata.extend(contents.metadata);
        all.foreign_names.extend(contents.foreign_names);
        all.file_bytes += contents.file_bytes;
    }
    all.metadata.sort();
    all.metadata.dedup_by(|later, earlier| later.0 == earlier.0);
    Ok(Contents { root: Value::map(entries), ..all })
}

fn read_shard(path: &Path, names: &[&str]) -> Result<Contents> {
    if !matches!(Format::of(path)?, Format::Safetensors | Format::Torch) {
        fail!(File, "it is neither a safetensors nor a PyTorch file");
    }
    let (_, contents) = checkpoint::read_contents(path)?;
    let Value::Map(entries, _) = &contents.root else {
        fail!(File, "it holds {}, not a map", contents.root.kind())
    };
    let present: HashSet<&str> = entries.iter().map(|(name, _)| name.as_str()).collect();
    if let Some(name) = names.iter().find(|&name| !present.contains(name)) {
        fail!(File, "there is no {}, although the index says so", quoted(name));
    }
    Ok(contents)
}

/// Writes every file before it moves any into place, and the index last. Tensors on one storage stay together.
pub(super) fn write(tensors: &[(&str, &Tensor)], path: &Path, options: &SaveOptions) -> Result<()> {
    let name = path.file_name().and_then(|name| name.to_str());
    let Some(stem) = name.and_then(|name| name.strip_suffix(".safetensors.index.json")) else {
        fail!(File, "the name of an index must end in .safetensors.index.json");
    };
    let (mut groups, mut group_of) = (Vec::<Vec<_>>::new(), HashMap::new());
    for &(name, tensor) in tensors {
        let group = *group_of.entry(tensor.storage().id()).or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push((name, tensor));
    }
    let (mut shards, mut filled, mut total) = (vec![Vec::new()], 0_u64, 0_u64);
    for group in groups {
        let bytes = group.iter().fold(0_u64, |sum, (_, tensor)| sum.saturating_add(nbytes(tensor) as u64));
        (filled, total) = (filled.saturating_add(bytes), total.saturating_add(bytes));
        match shards.last_mut() {
            Some(shard)
                if filled <= options.max_shard_bytes.unwrap_or(DEFAULT_SHARD_BYTES) || shard.is_empty() =>
            {
                shard.extend(group)
            }
            _ => {
                shards.push(group);
                filled = bytes;
            }
        }
    }

    let (mut drafts, mut weight_map) = (Vec::new(), Map::new());
    for (index, shard) in shards.iter().enumerate() {
        let file = format!("{stem}-{:05}-of-{:05}.safetensors", index + 1, shards.len());
        weight_map.extend(shard.iter().map(|&(name, _)| (name.to_owned(), json!(file))));
        drafts.push(Draft::write(&path.with_file_name(file), |out| {
            safetensors::write(shard, &options.metadata, out)
        })?);
    }
    let index = json!({ "metadata": { "total_size": total }, "weight_map": weight_map });
    drafts.push(Draft::write(path, |out| writeln!(out, "{index:#}").map_err(io_error))?);
    drafts.into_iter().try_for_each(Draft::publish)
}
