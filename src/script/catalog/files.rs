//! `load` and `save`. Both need a host that has granted file access.

use rhai::{Array, Dynamic, Map};

use super::Catalog;
use crate::base::{Result, fail};
use crate::formats::{Checkpoint, Keys, LoadOptions, MAX_NESTING, SaveOptions, Value, save_with};
use crate::memory::Storage;
use crate::script::bind::Args;
use crate::script::describe::describe;
use crate::script::value::{IntoValue, as_number, as_tensor};

/// The tag of a map whose keys were integers in Python, since a script's keys can only be strings.
const INTEGER_KEYS: i32 = -1;

pub(super) fn add(c: &mut Catalog) {
    c.add(
        "load",
        "Reads a .safetensors, .npy, .npz or PyTorch file, or a sharded set by its index. Tensors that shared a \
         storage still do. `keys` loads only the values with those dotted names.",
        (
            "save(#{ a: ones(2), b: arange(3) }, \"pair.pt\"); load(\"pair.pt\", #{ keys: [\"b\"] }).b.tolist()",
            "[0, 1, 2]",
        ),
    )
    .form("path: string, *, device: device? = (), keys: array|string? = ()", load);
    c.add(
        "save",
        "Writes tensors, whole or not at all, in the format that the extension stands for. `compress` is for \
         .npz, `metadata` for safetensors, and `max_shard_bytes` for a .safetensors.index.json.",
        (
            "let w = ones(2); save(#{ embed: w, head: w }, \"tied.safetensors\"); \
             let model = load(\"tied.safetensors\"); model.head.is_alias_of(model.embed)",
            "true",
        ),
    )
    .form(
        "value: any, path: string, *, compress: bool = false, metadata: map? = (), max_shard_bytes: int? = ()",
        save,
    );
}

fn load(a: &Args) -> Result<Value> {
    a.host().require_file_access()?;
    let keys = match a.borrow::<Array>(2) {
        Some(keys) => Some(keys.iter().map(|key| text(key, "`keys`")).collect::<Result<_>>()?),
        None => a.opt_string(2).map(|key| vec![key.to_owned()]),
    };
    let device = a.opt_device(1)?.unwrap_or_default();
    Checkpoint::open(a.string(0))?.load(&LoadOptions { device, keys }, &mut |_, _| {})
}

fn save(a: &Args) -> Result<()> {
    a.host().require_file_access()?;
    let mut options = SaveOptions { compress: a.bool(2), ..SaveOptions::default() };
    for (key, value) in a.borrow::<Map>(3).as_deref().into_iter().flatten() {
        options.metadata.push((key.to_string(), text(value, "`metadata`")?));
    }
    options.max_shard_bytes = match a.opt_int(4) {
        Some(bytes @ ..=0) => fail!(Argument, "`max_shard_bytes` must be positive, not {bytes}"),
        bytes => bytes.map(i64::unsigned_abs),
    };
    save_with(&to_saved(a.any(0), 0)?, a.string(1), &options)
}

fn text(value: &Dynamic, keyword: &str) -> Result<String> {
    match value.as_immutable_string_ref() {
        Ok(text) => Ok(text.to_string()),
        Err(_) => fail!(Argument, "{keyword} can hold only strings, not {}", describe(value)),
    }
}

fn to_saved(value: &Dynamic, depth: usize) -> Result<Value> {
    if depth > MAX_NESTING {
        fail!(Limit, "a value to be saved is nested more than {MAX_NESTING} deep");
    }
    let inner = |value: &Dynamic| to_saved(value, depth + 1);
    Ok(if let Some(tensor) = as_tensor(value) {
        Value::Tensor(tensor)
    } else if let Ok(map) = value.as_map_ref() {
        let entries = map.iter().map(|(key, value)| Ok((key.to_string(), inner(value)?)));
        let keys = if value.tag() == INTEGER_KEYS { Keys::Integers } else { Keys::Text };
        Value::Map(entries.collect::<Result<_>>()?, keys)
    } else if let Ok(items) = value.as_array_ref() {
        Value::List(items.iter().map(inner).collect::<Result<_>>()?)
    } else if let Some(storage) = value.read_lock::<Storage>() {
        Value::Tensor(storage.as_bytes()?)
    } else if let Ok(bytes) = value.as_blob_ref() {
        Value::Bytes(bytes.to_vec())
    } else if let Some(number) = as_number(value) {
        number.into()
    } else if value.is_string() || value.is_char() {
        Value::Str(value.flatten_clone().to_string())
    } else if value.is_unit() {
        Value::None
    } else {
        fail!(Argument, "{} cannot be saved", describe(value);
            "a file can hold tensors, numbers, bools, strings, blobs and (), nested in maps and arrays");
    })
}

impl IntoValue for Value {
    fn into_value(self) -> Dynamic {
        match self {
            Value::Tensor(tensor) => tensor.into_value(),
            Value::Map(entries, keys) => {
                let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into_value()));
                let mut map = Dynamic::from_map(entries.collect());
                map.set_tag(if keys == Keys::Integers { INTEGER_KEYS } else { 0 });
                map
            }
            Value::List(items) => items.into_value(),
            Value::None => Dynamic::UNIT,
            Value::Bool(x) => x.into(),
            Value::Int(x) => x.into(),
            Value::Float(x) => x.into(),
            Value::Str(text) => text.into(),
            Value::Bytes(bytes) => Dynamic::from_blob(bytes),
        }
    }
}
