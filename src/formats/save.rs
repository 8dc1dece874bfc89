//! Saving: which writer a path gets, and what the writers share.

use std::collections::HashSet;
use std::io::Write;
use std::path::Path;

use super::atomic::Draft;
use super::value::{MAX_NESTING, Value, quoted};
use super::{Format, failed_to, io_error, npy, safetensors, shards, torch};
use crate::base::{Result, fail, interrupt};
use crate::tensor::Tensor;

/// How to save. Each option belongs to some formats, and is refused for the others.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// Deflates the arrays of a .npz file.
    pub compress: bool,
    /// Free text for the header of a safetensors file.
    pub metadata: Vec<(String, String)>,
    /// The size at which a sharded set starts its next file: 5 GB unless given.
    pub max_shard_bytes: Option<u64>,
}

/// Writes a value in the [`Format`] that the path's extension stands for. On failure any old file is untouched.
pub fn save(value: &Value, path: impl AsRef<Path>) -> Result<()> {
    save_with(value, path, &SaveOptions::default())
}

/// [`save`], with options.
pub fn save_with(value: &Value, path: impl AsRef<Path>, options: &SaveOptions) -> Result<()> {
    write(value, path.as_ref(), options).map_err(failed_to("save", path.as_ref()))
}

fn write(value: &Value, path: &Path, options: &SaveOptions) -> Result<()> {
    let format = Format::of(path)?;
    if options.compress && format != Format::Npz {
        fail!(Argument, "`compress` is only for .npz files");
    } else if !options.metadata.is_empty() && !matches!(format, Format::Safetensors | Format::Sharded) {
        fail!(Argument, "`metadata` is only for safetensors files");
    } else if options.max_shard_bytes.is_some() && format != Format::Sharded {
        fail!(Argument, "`max_shard_bytes` is only for a sharded set"; "save to model.safetensors.index.json");
    }
    check(value, 0)?;
    let named = || named_tensors(value, "safetensors");
    let draft = match format {
        Format::Sharded => return shards::write(&named()?, path, options),
        Format::Safetensors => {
            Draft::write(path, |out| safetensors::write(&named()?, &options.metadata, out))
        }
        Format::Npy => Draft::write(path, |out| npy::write_npy(value, out)),
        Format::Npz => Draft::write(path, |out| npy::write_npz(value, out, options.compress)),
        Format::Torch => Draft::write(path, |out| torch::write(value, out)),
    };
    draft?.publish()
}

/// Refuses what could not be loaded again.
fn check(value: &Value, depth: usize) -> Result<()> {
    if depth > MAX_NESTING {
        fail!(Limit, "a value to be saved is nested more than {MAX_NESTING} deep");
    }
    match value {
        Value::Tensor(tensor) => tensor.check_usable(),
        Value::List(items) => items.iter().try_for_each(|item| check(item, depth + 1)),
        Value::Map(entries, _) => {
            let mut names = HashSet::new();
            if let Some((name, _)) = entries.iter().find(|(name, _)| !names.insert(name)) {
                fail!(Argument, "a map to be saved has the name {} twice", quoted(name));
            }
            entries.iter().try_for_each(|(_, value)| check(value, depth + 1))
        }
        _ => Ok(()),
    }
}

/// The entries of a map of tensors, which is all that `format` can hold.
pub(super) fn named_tensors<'a>(value: &'a Value, format: &str) -> Result<Vec<(&'a str, &'a Tensor)>> {
    let Value::Map(entries, _) = value else {
        fail!(File, "a {format} file holds a map of tensors, not {}", value.kind(); "give it a name, as in `#{{ weight: t }}`, or save as .pt");
    };
    let named = |(name, value): &'a (String, Value)| match value {
        Value::Tensor(tensor) => Ok((name.as_str(), tensor)),
        _ => fail!(File, "a {format} file holds only tensors, and {} is {}", quoted(name), value.kind();
            "a .pt file can hold nested maps, lists and plain values"),
    };
    entries.iter().map(named).collect()
}

/// The size of a tensor's elements laid end to end.
pub(super) fn nbytes(tensor: &Tensor) -> usize {
    (tensor.numel() as usize).saturating_mul(tensor.dtype().size())
}

/// Writes a tensor's elements in row-major order.
pub(super) fn write_elements(tensor: &Tensor, out: &mut impl Write) -> Result<()> {
    tensor.with_bytes(|bytes| {
        bytes
            .chunks(8 << 20)
            .try_for_each(|piece| interrupt::check().and_then(|()| out.write_all(piece).map_err(io_error)))
    })?
}
