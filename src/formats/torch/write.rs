//! Writes PyTorch's zip format, using only what `torch.load(weights_only=True)` accepts.

use std::collections::HashMap;
use std::io::{Seek, Write};

use super::names::{self, storage_class};
use super::pickle::{MAX_BYTES, op};
use crate::base::{DType, Result, fail};
use crate::formats::save::{nbytes, write_elements};
use crate::formats::value::{Keys, Value};
use crate::formats::{archive, io_error};
use crate::layout::Layout;
use crate::tensor::Tensor;

pub(in crate::formats) fn write(value: &Value, out: impl Write + Seek) -> Result<()> {
    let mut pickler = Pickler { bytes: vec![op::PROTO, 2], storages: Vec::new(), keys: HashMap::new() };
    let tensors = value.try_map(None, &mut |_, tensor| Ok((pickler.add_storage(tensor)?, tensor.clone())))?;
    pickler.value(&tensors);
    pickler.bytes.push(op::STOP);
    if pickler.bytes.len() as u64 > MAX_BYTES {
        fail!(File, "its plain values take more than {MAX_BYTES} bytes"; "store large data as tensors");
    }

    let mut archive = archive::Writer::new(out);
    for (name, bytes) in [("data.pkl", &pickler.bytes[..]), ("byteorder", b"little"), ("version", b"3\n")] {
        archive.entry(&format!("archive/{name}"), bytes.len(), false)?.write_all(bytes).map_err(io_error)?;
    }
    for (key, storage) in pickler.storages.iter().enumerate() {
        write_elements(
            &storage.bytes,
            archive.entry(&format!("archive/data/{key}"), nbytes(&storage.bytes), false)?,
        )?;
    }
    archive.finish()
}

struct Saved {
    /// The whole storage.
    bytes: Tensor,
    /// Its tensors' one dtype and the class for that; none if it has to be saved untyped.
    class: Option<(DType, &'static str)>,
}

struct Pickler {
    bytes: Vec<u8>,
    storages: Vec<Saved>,
    /// The place in `storages` of each storage's id.
    keys: HashMap<usize, usize>,
}

impl Pickler {
    fn add_storage(&mut self, tensor: &Tensor) -> Result<usize> {
        let (storage, dtype) = (tensor.storage(), tensor.dtype());
        let key = *self.keys.entry(storage.id()).or_insert(self.storages.len());
        if key == self.storages.len() {
            let len = storage.nbytes();
            let class = storage_class(dtype).filter(|_| len % dtype.size() == 0).map(|class| (dtype, class));
            self.storages.push(Saved {
                bytes: Tensor::from_storage(&storage, DType::U8, Layout::contiguous(&[len as i64]))?,
                class,
            });
        }
        self.storages[key].class.take_if(|(typed, _)| *typed != dtype);
        Ok(key)
    }

    fn value(&mut self, value: &Value<(usize, Tensor)>) {
        match value {
            Value::None => self.bytes.push(op::NONE),
            Value::Bool(x) => self.bool(*x),
            Value::Int(x) => self.int(*x),
            Value::Float(x) => self.op(op::BINFLOAT, &x.to_be_bytes()),
            Value::Str(text) => self.str(text),
            Value::Bytes(bytes) => self.call(names::ENCODE, |arguments| {
                arguments.str(&bytes.iter().copied().map(char::from).collect::<String>());
                arguments.str("latin1");
            }),
            Value::List(items) => {
                self.bytes.push(op::EMPTY_LIST);
                self.group(op::APPENDS, |list| items.iter().for_each(|item| list.value(item)));
            }
            Value::Map(entries, keys) => {
                self.bytes.push(op::EMPTY_DICT);
                self.group(op::SETITEMS, |dict| {
                    for (key, value) in entries {
                        match key.parse::<i64>() {
                            Ok(number) if *keys == Keys::Integers && number.to_string() == *key => {
                                dict.int(number)
                            }
                            _ => dict.str(key),
                        }
                        dict.value(value);
                    }
                });
            }
            Value::Tensor((key, tensor)) => self.tensor(*key, tensor),
        }
    }

    fn tensor(&mut self, key: usize, tensor: &Tensor) {
        let (len, typed) = (nbytes(&self.storages[key].bytes), self.storages[key].class);
        let (counted_in, class) = typed.unwrap_or((DType::U8, names::UNTYPED_STORAGE));
        let layout = tensor.layout();
        self.call(if typed.is_some() { names::TENSOR_V2 } else { names::TENSOR_V3 }, |arguments| {
            arguments.group(op::TUPLE, |reference| {
                reference.str("storage");
                reference.name(class);
                reference.str(&key.to_string());
                reference.str("cpu");
                reference.int((len / counted_in.size()) as i64);
            });
            arguments.bytes.push(op::BINPERSID);
            arguments.int(layout.offset());
            for dims in [layout.sizes(), layout.strides()] {
                arguments.group(op::TUPLE, |tuple| dims.iter().for_each(|&dim| tuple.int(dim)));
            }
            arguments.bool(tensor.requires_grad());
            arguments.call(names::ORDERED_DICT, |_| {});
            if typed.is_none() {
                arguments.name(&format!("torch.{}", tensor.dtype()));
            }
        });
    }

    fn call(&mut self, callee: &str, arguments: impl FnOnce(&mut Self)) {
        self.name(callee);
        self.group(op::TUPLE, arguments);
        self.bytes.push(op::REDUCE);
    }

    fn group(&mut self, close: u8, items: impl FnOnce(&mut Self)) {
        self.bytes.push(op::MARK);
        items(self);
        self.bytes.push(close);
    }

    fn name(&mut self, name: &str) {
        let (module, attribute) = name.rsplit_once('.').unwrap_or_default();
        self.op(op::GLOBAL, format!("{module}\n{attribute}\n").as_bytes());
    }

    fn bool(&mut self, value: bool) {
        self.bytes.push(if value { op::NEWTRUE } else { op::NEWFALSE });
    }

    fn int(&mut self, value: i64) {
        match i32::try_from(value) {
            Ok(small) => self.op(op::BININT, &small.to_le_bytes()),
            Err(_) => self.op(op::LONG1, &[&[8][..], &value.to_le_bytes()].concat()),
        }
    }

    fn str(&mut self, text: &str) {
        self.op(op::BINUNICODE, &(text.len() as u32).to_le_bytes());
        self.bytes.extend(text.as_bytes());
    }

    fn op(&mut self, opcode: u8, operand: &[u8]) {
        self.bytes.push(opcode);
        self.bytes.extend(operand);
    }
}
