//! PyTorch's files: a pickle that describes tensors as views, beside the storages that they view.
//!
//! The zip format is read and written. The format before PyTorch 1.6, which many published models use, is read.

mod names;
mod pickle;
mod rebuild;
mod write;

use std::collections::HashMap;
use std::io::BufReader;

use super::archive;
use super::extent::Extent;
use super::stored::Contents;
use super::value::quoted;
use crate::base::{Result, fail};
use pickle::{Object, Pickle, op};
use rebuild::{StorageReference, rebuild};
pub(super) use write::write;

/// The number that opens the old format, as a pickle holds it.
const OLD_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";

pub(super) fn read(file: &Extent) -> Result<Contents> {
    let mut lead = [0; 24];
    file.reader().read_at(0, &mut lead)?;
    if lead.starts_with(archive::MAGIC) {
        read_zip(file)
    } else if lead.windows(OLD_MAGIC.len()).any(|bytes| bytes == OLD_MAGIC) {
        read_old(file)
    } else if lead[0] == op::PROTO {
        fail!(File, "it is a plain pickle, not a PyTorch file"; "write it with torch.save");
    } else {
        fail!(File, "it does not start as a PyTorch file does");
    }
}

fn read_zip(file: &Extent) -> Result<Contents> {
    let (mut description, mut big_endian) = (None, false);
    let (mut keys, mut storages) = (HashMap::new(), Vec::new());
    for (name, extent) in archive::entries(file)? {
        // All entries lie in one folder, of any name.
        match name.split_once('/').map_or("", |(_, inner)| inner) {
            "data.pkl" => description = Some(extent),
            "byteorder" => big_endian = extent.to_vec("its byte order", 64)? == b"big",
            "constants.pkl" => {
                fail!(File, "it is a TorchScript program"; "save its tensors with torch.save(torch.jit.load(path).state_dict(), ...)")
            }
            inner => {
                if let Some(key) = inner.strip_prefix("data/") {
                    keys.insert(key.to_owned(), storages.len());
                    storages.push(extent);
                }
            }
        }
    }
    let Some(description) = description else {
        fail!(File, "it is a zip archive without PyTorch's data.pkl"; "if it holds NumPy arrays, name it .npz");
    };
    // PyTorch does not compress, and a real pickle that was zipped again does not shrink this much.
    let limit = file.len().saturating_mul(32).clamp(1 << 20, pickle::MAX_BYTES);
    let pickle = Pickle::read(&mut &description.to_vec("its pickle", limit)?[..])?;
    rebuild(file, &pickle, &keys, storages, big_endian)
}

/// Five pickles (a magic number, a version, the system, the value, the storages' keys), then each storage after
/// its count of elements. Elements are little-endian on every system.
fn read_old(file: &Extent) -> Result<Contents> {
    let (mut input, mut position) = (BufReader::new(file.window()), 0);
    let mut next = || Pickle::read(&mut input).inspect(|pickle| position += pickle.len);
    for _ in 0..3 {
        next()?;
    }
    let (pickle, order) = (next()?, next()?);
    let references = pickle.objects.iter().filter_map(|object| match object {
        Object::Persistent(id) => StorageReference::parse(&pickle, *id),
        _ => None,
    });
    let widths: HashMap<_, _> =
        references.map(|reference| (reference.key, reference.element.size())).collect();
    let (mut keys, mut storages) = (HashMap::new(), Vec::new());
    for &key in order.sequence(order.root).unwrap_or_default() {
        let key = order.str(key).unwrap_or_default();
        let Some(&width) = widths.get(key) else {
            fail!(File, "it lists a storage {} that its pickle does not describe", quoted(key));
        };
        let mut count = [0; 8];
        file.reader().read_at(position, &mut count)?;
        let storage = file.part(position + 8, u64::from_le_bytes(count).saturating_mul(width as u64))?;
        position += 8 + storage.len();
        keys.insert(key.to_owned(), storages.len());
        storages.push(storage);
    }
    rebuild(file, &pickle, &keys, storages, false)
}
