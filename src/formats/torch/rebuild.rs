//! Turns a pickle's objects into tensors and plain values.
//!
//! An object that is referred to twice is rebuilt twice, so the work is metered: a small pickle cannot unfold
//! into a huge tree.

use std::collections::{BTreeSet, HashMap};

use super::names::{Element, Meaning, meaning};
use super::pickle::{Id, Object, Pickle};
use crate::base::{Code, DType, Dims, Error, MAX_DIMS, Result, fail};
use crate::formats::extent::Extent;
use crate::formats::stored::{Contents, Item, Stored};
use crate::formats::value::{Keys, MAX_NESTING, Value, join, quoted, subject};
use crate::formats::within;

/// The memory that any pickle may unfold into, what each of its stored bytes adds to that, and the most.
const BASE_BUDGET: u64 = 64 << 20;
const BUDGET_PER_BYTE: u64 = 256;
const MAX_BUDGET: u64 = 4 << 30;
/// What one value takes, apart from its text and its name.
const VALUE_BYTES: usize = size_of::<(String, Value<Item>)>();

pub(super) fn rebuild(
    file: &Extent,
    pickle: &Pickle,
    keys: &HashMap<String, usize>,
    storages: Vec<Extent>,
    big_endian: bool,
) -> Result<Contents> {
    let budget = (BASE_BUDGET + BUDGET_PER_BYTE * pickle.len.min(file.len())).min(MAX_BUDGET);
    let mut builder = Builder { pickle, keys, storages, big_endian, budget, ancestors: Vec::new() };
    let root = builder.value(pickle.root, None)?;
    if let Value::Tensor(Item::Object(what)) = &root {
        fail!(File, "it is {what}"; "tensh runs nothing from a file; for a model, save `model.state_dict()`");
    }
    let foreign: BTreeSet<&str> = (0..pickle.objects.len())
        .filter_map(|id| pickle.name(id as Id))
        .filter(|name| meaning(name).is_none())
        .collect();
    let foreign_names = foreign.into_iter().map(str::to_owned).collect();
    Ok(Contents { foreign_names, ..Contents::new(file, root, builder.storages) })
}

/// How the pickle names a storage: `("storage", class, key, device, count)`.
pub(super) struct StorageReference<'a> {
    pub key: &'a str,
    pub element: Element,
    count: u64,
}

impl StorageReference<'_> {
    pub fn parse(pickle: &Pickle, id: Id) -> Option<StorageReference<'_>> {
        let &[tag, class, key, _, count, ref view @ ..] = pickle.sequence(id)? else { return None };
        let Meaning::StorageClass(element) = meaning(pickle.name(class)?)? else { return None };
        let key = pickle.str(key).filter(|key| key.len() <= 64)?;
        // The old format has a sixth item, which was only ever used before PyTorch 0.4.1.
        let whole = view.first().is_none_or(|&view| pickle[view] == Object::None);
        let count = pickle.int(count)?.try_into().ok()?;
        (pickle.str(tag)? == "storage" && whole).then_some(StorageReference { key, element, count })
    }
}

struct Builder<'a> {
    pickle: &'a Pickle,
    keys: &'a HashMap<String, usize>,
    storages: Vec<Extent>,
    big_endian: bool,
    budget: u64,
    /// The objects that the current one lies in.
    ancestors: Vec<Id>,
}

type Rebuilt = Result<Value<Item>>;

impl<'a> Builder<'a> {
    fn value(&mut self, id: Id, name: Option<&str>) -> Rebuilt {
        self.spend(VALUE_BYTES + name.map_or(0, str::len))?;
        if self.ancestors.contains(&id) {
            fail!(File, "{} contains itself", subject(name.unwrap_or("")));
        } else if self.ancestors.len() > MAX_NESTING {
            fail!(File, "its values are nested more than {MAX_NESTING} deep");
        }
        self.ancestors.push(id);
        let pickle = self.pickle;
        let value = match &pickle[id] {
            Object::None => Value::None,
            Object::Bool(x) => Value::Bool(*x),
            Object::Int(x) => Value::Int(*x),
            Object::BigInt => refused("an integer that does not fit in int64".into()),
            Object::Float(x) => Value::Float(*x),
            Object::Str(text) => self.spend(text.len()).map(|()| Value::Str(text.to_string()))?,
            Object::Bytes(bytes) => self.spend(bytes.len()).map(|()| Value::Bytes(bytes.to_vec()))?,
            Object::Sequence(items) => {
                let item = |(i, &item): (usize, &Id)| self.value(item, Some(&join(name, &i.to_string())));
                Value::List(items.iter().enumerate().map(item).collect::<Result<_>>()?)
            }
            Object::Dict(items) => self.map(items, name)?,
            Object::Name(import) => match meaning(import) {
                Some(Meaning::DType(element)) => Value::Str(element.name().into()),
                _ => python_object(import),
            },
            Object::Call { callee, arguments, items } => self.call(*callee, *arguments, items, name)?,
            Object::Persistent(_) => self.whole_storage(id).map_err(within(name.unwrap_or("")))?,
        };
        self.ancestors.pop();
        Ok(value)
    }

    fn spend(&mut self, bytes: usize) -> Result<()> {
        let Some(left) = self.budget.checked_sub(bytes as u64) else {
            fail!(File, "its pickle of {} bytes unfolds into too many values", self.pickle.len;
                "it repeats the same lists or dicts many times over, as a memory bomb does");
        };
        self.budget = left;
        Ok(())
    }

    fn map(&mut self, items: &[Id], name: Option<&str>) -> Rebuilt {
        let (mut entries, mut seen) = (Vec::new(), BTreeSet::new());
        for &[key, value] in items.as_chunks().0 {
            let key = match self.value(key, None)? {
                Value::Str(key) => key,
                Value::Int(key) => key.to_string(),
                other => return Ok(refused(format!("a dict that has {} as a key", other.kind()))),
            };
            if !seen.insert(key.clone()) {
                return Ok(refused(format!("a dict that has two keys written {}", quoted(&key))));
            }
            let value = self.value(value, Some(&join(name, &key)))?;
            entries.push((key, value));
        }
        let is_numbered = items.iter().step_by(2).any(|&key| self.pickle.int(key).is_some());
        Ok(Value::Map(entries, if is_numbered { Keys::Integers } else { Keys::Text }))
    }

    fn call(&mut self, callee: Id, arguments: Id, items: &[Id], name: Option<&str>) -> Rebuilt {
        let pickle = self.pickle;
        let Some(import) = pickle.name(callee) else {
            return Ok(refused("the result of calling a Python object".into()));
        };
        let malformed = || malformed(import);
        let here = within(name.unwrap_or(""));
        Ok(match (meaning(import), pickle.sequence(arguments).ok_or_else(malformed)?) {
            (None, _) => python_object(import),
            (Some(Meaning::Unsupported(what)), _) => refused(format!("{what}, which tensh does not have")),
            (Some(Meaning::Dict), []) => self.map(items, name)?,
            (Some(Meaning::Dict), &[content]) if items.is_empty() => match &pickle[content] {
                // Python 2 passed an OrderedDict its pairs.
                Object::Sequence(pairs) => {
                    self.spend(size_of_val(&pairs[..]))?;
                    let pairs = pairs.iter().map(|&pair| <[Id; 2]>::try_from(pickle.sequence(pair)?).ok());
                    self.map(pairs.collect::<Option<Vec<_>>>().ok_or_else(malformed)?.as_flattened(), name)?
                }
                _ => self.value(content, name)?,
            },
            (Some(Meaning::Sequence), &[content]) => self.value(content, name)?,
            (Some(Meaning::Bytes), []) => Value::Bytes(Vec::new()),
            (Some(Meaning::Bytes), &[content, ..]) => match self.value(content, name)? {
                Value::Str(text) => Value::Bytes(
                    text.chars().map(u8::try_from).collect::<Result<_, _>>().map_err(|_| malformed())?,
                ),
                other => other,
            },
            (Some(Meaning::Device), &[kind]) => self.value(kind, name)?,
            (Some(Meaning::Device), &[kind, index]) => match (self.value(kind, name)?, pickle.int(index)) {
                (Value::Str(kind), Some(index)) => Value::Str(format!("{kind}:{index}")),
                _ => return Err(malformed()),
            },
            (Some(Meaning::Tensor { with_dtype }), arguments) => {
                self.tensor(import, arguments, with_dtype).map_err(here)?
            }
            (Some(Meaning::Parameter), &[data, requires_grad, ..]) => {
                let mut value = self.value(data, name)?;
                if let Value::Tensor(Item::Tensor(tensor)) = &mut value {
                    tensor.requires_grad = pickle[requires_grad] == Object::Bool(true);
                }
                value
            }
            (Some(Meaning::TensorWithAttributes), &[maker, class, arguments, _]) => {
                let class = pickle.name(class).ok_or_else(malformed)?;
                match (meaning(class), pickle.name(maker).and_then(meaning)) {
                    (Some(Meaning::TensorClass), Some(Meaning::Tensor { .. } | Meaning::Unsupported(_))) => {
                        self.call(maker, arguments, &[], name)?
                    }
                    _ => python_object(class),
                }
            }
            _ => return Err(here(malformed())),
        })
    }

    fn tensor(&mut self, import: &str, arguments: &[Id], with_dtype: bool) -> Rebuilt {
        let pickle = self.pickle;
        let malformed = || malformed(import);
        let &[storage, offset, sizes, strides, ref rest @ ..] = arguments else { return Err(malformed()) };
        let (storage, reference) = self.storage(storage)?;
        let element = match rest.get(2).and_then(|&dtype| pickle.name(dtype)).and_then(meaning) {
            _ if !with_dtype => reference.element,
            Some(Meaning::DType(element)) => element,
            _ => return Ok(refused("a tensor of an unknown dtype".into())),
        };
        let (sizes, strides) = (self.dims(sizes, import)?, self.dims(strides, import)?);
        let Element::Known(dtype) = element else {
            return Ok(Value::Tensor(Item::foreign(storage, element.name(), sizes)?));
        };
        let flags = rest.get(if with_dtype { 3 } else { 2 }).map(|&flags| &pickle[flags]);
        if matches!(flags, Some(Object::Dict(flags)) if !flags.is_empty()) {
            return Ok(refused("a lazily negated view; call resolve_neg() before saving it".into()));
        }
        let offset = pickle.int(offset).ok_or_else(malformed)?;
        let mut tensor = Stored::packed(storage, dtype, sizes, false)?.placed(
            strides,
            offset,
            self.storages[storage].len(),
        )?;
        tensor.requires_grad = rest.first().is_some_and(|&flag| pickle[flag] == Object::Bool(true));
        self.set_byte_order(storage, dtype)?;
        Ok(Value::Tensor(Item::Tensor(tensor)))
    }

    /// A storage that was saved as itself becomes a vector of its elements.
    fn whole_storage(&mut self, id: Id) -> Rebuilt {
        let (storage, reference) = self.storage(id)?;
        let sizes = Dims::from(&[reference.count as i64][..]);
        Ok(Value::Tensor(match reference.element {
            Element::Known(dtype) => {
                self.set_byte_order(storage, dtype)?;
                Item::Tensor(Stored::packed(storage, dtype, sizes, false)?)
            }
            Element::Foreign { name, .. } => Item::foreign(storage, name, sizes)?,
        }))
    }

    fn storage(&self, id: Id) -> Result<(usize, StorageReference<'a>)> {
        let reference = match self.pickle[id] {
            Object::Persistent(id) => StorageReference::parse(self.pickle, id),
            _ => None,
        };
        let Some(reference) = reference else { fail!(File, "its reference to a storage is corrupt") };
        let Some(&storage) = self.keys.get(reference.key) else {
            fail!(File, "its storage {} is missing from the file", quoted(reference.key));
        };
        let (stated, present) =
            (u128::from(reference.count) * reference.element.size() as u128, self.storages[storage].len());
        if stated > present.into() {
            fail!(File, "its storage should have {stated} bytes, but the file holds {present}");
        }
        Ok((storage, reference))
    }

    fn dims(&mut self, id: Id, import: &str) -> Result<Dims> {
        let items = self.pickle.sequence(id).ok_or_else(|| malformed(import))?;
        if items.len() > MAX_DIMS {
            fail!(File, "it has {} dimensions, and the limit is {MAX_DIMS}", items.len());
        }
        self.spend(8 * items.len())?;
        items.iter().map(|&item| self.pickle.int(item).ok_or_else(|| malformed(import))).collect()
    }

    fn set_byte_order(&mut self, storage: usize, dtype: DType) -> Result<()> {
        let swap = &mut self.storages[storage].swap;
        if self.big_endian && swap.replace(dtype.size()).is_some_and(|width| width != dtype.size()) {
            fail!(File, "its big-endian storage is also viewed with elements of another size");
        }
        Ok(())
    }
}

fn refused(what: String) -> Value<Item> {
    Value::Tensor(Item::Object(what))
}

fn python_object(import: &str) -> Value<Item> {
    refused(format!("a Python object that needs {}, which tensh does not load", quoted(import)))
}

fn malformed(import: &str) -> Error {
    Error::new(Code::File, format!("its pickle calls {} with the wrong arguments", quoted(import)))
}
