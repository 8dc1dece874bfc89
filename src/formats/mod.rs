//! Tensors in files: safetensors (also sharded), NumPy's .npy and .npz, and PyTorch's .pt.
//!
//! A file is data and nothing else. No byte of it is executed, it cannot claim more memory than it can fill, and
//! whatever is wrong with it is a [`Code::File`] error that names the cause. Loaded tensors own ordinary memory
//! and keep no tie to the file. A save happens completely or not at all.
//!
//! ```
//! use tensh::formats::{Value, load, save};
//! # let folder = tempfile::tempdir().unwrap();
//! # let path = folder.path().join("tied.safetensors");
//!
//! let weight = tensh::Tensor::from_slice(&[1.0f32, 2.0], &[2])?;
//! save(&Value::from_iter([("embed", weight.clone()), ("head", weight)]), &path)?;
//!
//! let loaded = load(&path)?;
//! let tensor = |name| loaded.get(name).and_then(Value::as_tensor).unwrap();
//! assert!(tensor("embed").is_alias_of(tensor("head")));
//! # Ok::<(), tensh::Error>(())
//! ```

mod archive;
mod atomic;
mod checkpoint;
mod examine;
mod extent;
mod npy;
mod safetensors;
mod save;
mod shards;
mod stored;
mod torch;
mod value;

use std::path::Path;

pub use checkpoint::{Checkpoint, LoadOptions, load};
pub use examine::{
    Difference, Duplicates, Mismatch, NonFinite, StorageSummary, Summary, TensorSummary, diff,
};
pub use save::{SaveOptions, save, save_with};
pub use value::{Keys, MAX_NESTING, Value};

use crate::base::{Code, Error, Result, fail};

/// Told, as long work goes on, how many bytes are done and how many there are in all.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64);

/// A kind of file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Named tensors after a JSON header.
    Safetensors,
    /// A JSON index of tensors that lie in other files beside it.
    Sharded,
    /// One NumPy array.
    Npy,
    /// Named NumPy arrays in a zip archive.
    Npz,
    /// What `torch.save` writes.
    Torch,
}

impl Format {
    /// The format that a file's extension stands for.
    pub fn of(path: &Path) -> Result<Format> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        Ok(match extension.as_str() {
            "safetensors" => Format::Safetensors,
            "json" => Format::Sharded,
            "npy" => Format::Npy,
            "npz" => Format::Npz,
            "pt" | "pth" | "bin" | "ckpt" => Format::Torch,
            _ => fail!(File, "its extension is not one that tensh knows";
                "use .safetensors, .safetensors.index.json, .npy, .npz, .pt, .pth, .bin or .ckpt"),
        })
    }

    /// A short name, such as `npz`.
    pub const fn name(self) -> &'static str {
        match self {
            Format::Safetensors => "safetensors",
            Format::Sharded => "sharded",
            Format::Npy => "npy",
            Format::Npz => "npz",
            Format::Torch => "pytorch",
        }
    }
}

/// Writes a file whole or not at all.
pub(crate) fn write_file(path: &Path, bytes: &[u8]) -> Result<()> {
    let draft = atomic::Draft::write(path, |out| std::io::Write::write_all(out, bytes).map_err(io_error));
    draft.and_then(atomic::Draft::publish).map_err(failed_to("write", path))
}

fn io_error(error: std::io::Error) -> Error {
    Error::new(Code::File, error.to_string())
}

/// Puts `lead` before the message of a file error. Other errors, such as a lack of memory, say enough.
fn prefixed(error: Error, lead: impl FnOnce() -> String) -> Error {
    if error.code() != Code::File {
        return error;
    }
    let longer = Error::new(Code::File, format!("{}{}", lead(), error.message()));
    error.hint().into_iter().fold(longer, Error::with_hint)
}

/// Says which of a file's named parts an error concerns.
fn within(name: &str) -> impl Fn(Error) -> Error {
    move |error| {
        prefixed(
            error,
            || if name.is_empty() { String::new() } else { format!("in {}, ", value::quoted(name)) },
        )
    }
}

/// Says which file an error concerns, and what was being done with it.
fn failed_to(verb: &str, path: &Path) -> impl Fn(Error) -> Error {
    move |error| prefixed(error, || format!("cannot {verb} {path:?}: "))
}
