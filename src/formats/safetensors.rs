//! The safetensors format: the length of a JSON header, the header, then each tensor's elements in row-major order.
//!
//! Note [Ties in safetensors]. The format cannot share bytes, so sharing is kept in the header's free text.
//! We write every tensor in full, which lets any reader find every name, and note under [`VIEWS`] which are views of
//! others. Tools that change tensors often keep that text, so a note is believed only if the bytes still agree.
//! Python's `save_model` instead leaves a tied tensor out and notes `"dropped name": "kept name"`, which we also read.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::Write;
use std::ops::Range;

use serde_json::{Map, Value as Json, json};

use super::examine::{Elements, same_bytes};
use super::extent::Extent;
use super::save::{nbytes, write_elements};
use super::stored::{Contents, Item, Stored};
use super::value::{Value, quoted};
use super::{io_error, within};
use crate::base::{Code, DType, Dims, Error, Result, fail};
use crate::layout::Layout;
use crate::tensor::Tensor;

/// The limit of the safetensors library.
pub(super) const MAX_HEADER: u64 = 100_000_000;
const METADATA: &str = "__metadata__";
const VIEWS: &str = "tensh.views";

const DTYPES: [(DType, &str); 18] = [
    (DType::Bool, "BOOL"),
    (DType::U8, "U8"),
    (DType::I8, "I8"),
    (DType::U16, "U16"),
    (DType::I16, "I16"),
    (DType::U32, "U32"),
    (DType::I32, "I32"),
    (DType::U64, "U64"),
    (DType::I64, "I64"),
    (DType::F16, "F16"),
    (DType::BF16, "BF16"),
    (DType::F32, "F32"),
    (DType::F64, "F64"),
    (DType::F8E4M3Fn, "F8_E4M3"),
    (DType::F8E4M3Fnuz, "F8_E4M3FNUZ"),
    (DType::F8E5M2, "F8_E5M2"),
    (DType::F8E5M2Fnuz, "F8_E5M2FNUZ"),
    (DType::F8E8M0Fnu, "F8_E8M0"),
];

pub(super) fn read(file: &Extent) -> Result<Contents> {
    let mut len = [0; 8];
    file.reader().read_at(0, &mut len)?;
    let len = u64::from_le_bytes(len);
    if len > MAX_HEADER {
        fail!(File, "its header claims {len} bytes, and the limit is {MAX_HEADER}");
    }
    let mut header = parse_object(&file.part(8, len)?.to_vec("its header", MAX_HEADER)?, "its header")?;
    let Ok(metadata) =
        serde_json::from_value::<Option<BTreeMap<String, String>>>(header.remove(METADATA).into())
    else {
        fail!(File, "its {METADATA} is not a map of strings");
    };
    let mut metadata = metadata.unwrap_or_default();
    let (mut items, mut storages) = (BTreeMap::new(), Vec::new());
    for (name, entry) in header {
        let (item, extent) = read_entry(file, 8 + len, &entry, storages.len()).map_err(within(&name))?;
        items.insert(name, item);
        storages.push(extent);
    }
    check_tiling(&storages, 8 + len, file.len())?;

    let views = metadata.remove(VIEWS).and_then(|text| parse_object(text.as_bytes(), VIEWS).ok());
    let is_ours = views.is_some();
    for (name, note) in views.unwrap_or_default() {
        if let Some((view, copy)) = noted_view(&items, &storages, &name, &note)
            && same_bytes([&view, copy].map(|tensor| Elements::new(tensor, &storages)), |_, error| error)?
        {
            items.insert(name, Item::Tensor(view));
        }
    }
    let mut dropped = Vec::new();
    metadata.retain(|name, kept| {
        let tied = items.get(kept).filter(|_| !is_ours && name != "format" && !items.contains_key(name));
        dropped.extend(tied.map(|item| (name.clone(), item.clone())));
        tied.is_none()
    });
    items.extend(dropped);

    let root = Value::map(items.into_iter().map(|(name, item)| (name, Value::Tensor(item))));
    Ok(Contents { metadata: metadata.into_iter().collect(), ..Contents::new(file, root, storages) }
        .without_unused_storages())
}

pub(super) fn parse_object(text: &[u8], what: &str) -> Result<Map<String, Json>> {
    serde_json::from_slice(text).map_err(|error| {
        // The parser's own message can quote any amount of the file.
        let at = format!("line {}, column {}", error.line(), error.column());
        Error::new(Code::File, format!("{what} is corrupt: it stops being a JSON object at {at}"))
    })
}

fn dims(json: &Json) -> Option<Dims> {
    json.as_array()?.iter().map(Json::as_i64).collect()
}

fn read_entry(file: &Extent, data_start: u64, entry: &Json, storage: usize) -> Result<(Item, Extent)> {
    let offsets = dims(&entry["data_offsets"]);
    let (Some(code), Some(sizes), Some(&[start, end])) =
        (entry["dtype"].as_str(), dims(&entry["shape"]), offsets.as_deref())
    else {
        fail!(File, "the header lacks a valid dtype, shape or data_offsets");
    };
    if start < 0 || end < start {
        fail!(File, "the data offsets {start} and {end} are not a range of bytes");
    }
    let extent = file.part(data_start + start as u64, (end - start) as u64)?;
    let Some(&(dtype, _)) = DTYPES.iter().find(|(_, known)| *known == code) else {
        let name = if code == "C64" { "complex64" } else { code };
        return Ok((Item::foreign(storage, name, sizes)?, extent));
    };
    let tensor = Stored::packed(storage, dtype, sizes, false)?;
    if tensor.nbytes() != extent.len() {
        fail!(
            File,
            "shape {:?} of {dtype} needs {} bytes, but the header gives it {}",
            tensor.sizes,
            tensor.nbytes(),
            extent.len()
        );
    }
    Ok((Item::Tensor(tensor), extent))
}

/// The format requires that each byte of the data belong to exactly one tensor.
fn check_tiling(storages: &[Extent], mut position: u64, end: u64) -> Result<()> {
    let mut ranges: Vec<_> = storages.iter().map(|extent| (extent.start(), extent.len())).collect();
    ranges.sort_unstable();
    for (start, len) in ranges.into_iter().chain([(end, 0)]) {
        if start < position {
            fail!(File, "it is corrupt: two tensors overlap at byte {start}");
        } else if start > position {
            fail!(File, "it is corrupt: bytes {position} to {start} belong to no tensor");
        }
        position += len;
    }
    Ok(())
}

/// The view that a note describes, and the copy of it that the file holds.
fn noted_view<'a>(
    items: &'a BTreeMap<String, Item>,
    storages: &[Extent],
    name: &str,
    note: &Json,
) -> Option<(Stored, &'a Stored)> {
    let (copy, storage) =
        (items.get(name)?.tensor().ok()?, items.get(note["base"].as_str()?)?.tensor().ok()?.storage);
    let view = Stored { storage, ..copy.clone() };
    Some((
        view.placed(dims(&note["strides"])?, note["offset"].as_i64()?, storages[storage].len()).ok()?,
        copy,
    ))
}

pub(super) fn write(
    tensors: &[(&str, &Tensor)],
    metadata: &[(String, String)],
    out: &mut impl Write,
) -> Result<()> {
    let mut text = Map::from_iter([("format".to_owned(), json!("pt"))]);
    text.extend(metadata.iter().map(|(key, value)| (key.clone(), json!(value))));
    let views = view_notes(tensors);
    // Even an empty note keeps text that happens to name a tensor from being read as a tie.
    if !views.is_empty() || !metadata.is_empty() {
        text.insert(VIEWS.into(), json!(Json::Object(views).to_string()));
    }
    // With the widest elements first, all are aligned.
    let mut tensors = tensors.to_vec();
    tensors.sort_by_key(|(_, tensor)| Reverse(tensor.dtype().size()));
    let (mut header, mut end) = (Map::from_iter([(METADATA.to_owned(), text.into())]), 0_usize);
    for &(name, tensor) in &tensors {
        let code = DTYPES.iter().find(|(dtype, _)| *dtype == tensor.dtype()).map(|(_, code)| code);
        let start = end;
        end = end.saturating_add(nbytes(tensor));
        let entry = json!({ "dtype": code, "shape": &tensor.shape()[..], "data_offsets": [start, end] });
        if header.insert(name.into(), entry).is_some() {
            fail!(File, "a tensor in a safetensors file cannot be named {}", quoted(name));
        }
    }
    let mut header = Json::Object(header).to_string().into_bytes();
    header.resize(header.len().next_multiple_of(8), b' ');
    if header.len() as u64 > MAX_HEADER {
        fail!(File, "its header would have {} bytes, and the limit is {MAX_HEADER}", header.len());
    }
    out.write_all(&(header.len() as u64).to_le_bytes())
        .and_then(|()| out.write_all(&header))
        .map_err(io_error)?;
    tensors.iter().try_for_each(|(_, tensor)| write_elements(tensor, out))
}

/// Finds the tensors that lie within a contiguous one, or that are the same view as another.
fn view_notes(tensors: &[(&str, &Tensor)]) -> Map<String, Json> {
    let mut placed: Vec<_> = tensors
        .iter()
        .map(|&(name, tensor)| (name, tensor.storage().id(), tensor.dtype(), tensor.layout()))
        .map(|(name, storage, dtype, layout)| (name, storage, layout.byte_range(dtype.size()), dtype, layout))
        .filter(|(_, _, bytes, ..)| !bytes.is_empty())
        .collect();
    placed.sort_by_key(|(_, storage, bytes, _, layout)| {
        (*storage, bytes.start, Reverse(bytes.end), !layout.is_contiguous())
    });
    let (mut notes, mut unbased) = (Map::new(), HashMap::new());
    let mut base: Option<(&str, usize, &Range<usize>)> = None;
    for (name, storage, bytes, dtype, layout) in &placed {
        let around = base.filter(|&(_, id, outer)| {
            id == *storage && bytes.end <= outer.end && (bytes.start - outer.start) % dtype.size() == 0
        });
        let note = if let Some((base, _, outer)) = around {
            json!({ "base": base, "offset": (bytes.start - outer.start) / dtype.size(), "strides": layout.strides() })
        } else if layout.is_contiguous() {
            base = Some((name, *storage, bytes));
            continue;
        } else {
            let first =
                *unbased.entry((storage, bytes, dtype, layout.sizes(), layout.strides())).or_insert(*name);
            if first == *name {
                continue;
            }
            json!({ "base": first, "offset": 0, "strides": Layout::contiguous(layout.sizes()).strides() })
        };
        notes.insert((*name).into(), note);
    }
    notes
}
