//! Python's pickle format, read as inert data.
//!
//! A name that the pickle imports stays a name, and a call stays a record of the call: nothing is looked up or run.
//! Objects refer to each other by index, so shared and cyclic ones cost no more than their opcodes.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};
use std::ops::Index;

use crate::base::{Code, Error, Result, fail, interrupt};
use crate::formats::io_error;

/// The most bytes in a pickle. Tensors' elements lie outside it.
pub(super) const MAX_BYTES: u64 = 1 << 30;
/// The most opcodes in a pickle. A tensor takes about 35.
const MAX_OPCODES: u32 = 1 << 24;

/// The opcodes of protocols 2 to 5 that carry data, under their names in Python's `pickle` module.
pub(super) mod op {
    pub const MARK: u8 = b'(';
    pub const STOP: u8 = b'.';
    pub const POP: u8 = b'0';
    pub const POP_MARK: u8 = b'1';
    pub const BINFLOAT: u8 = b'G';
    pub const BININT: u8 = b'J';
    pub const BININT1: u8 = b'K';
    pub const BININT2: u8 = b'M';
    pub const NONE: u8 = b'N';
    pub const BINPERSID: u8 = b'Q';
    pub const REDUCE: u8 = b'R';
    pub const BINSTRING: u8 = b'T';
    pub const SHORT_BINSTRING: u8 = b'U';
    pub const BINUNICODE: u8 = b'X';
    pub const BINBYTES: u8 = b'B';
    pub const SHORT_BINBYTES: u8 = b'C';
    pub const APPEND: u8 = b'a';
    pub const BUILD: u8 = b'b';
    pub const GLOBAL: u8 = b'c';
    pub const APPENDS: u8 = b'e';
    pub const BINGET: u8 = b'h';
    pub const LONG_BINGET: u8 = b'j';
    pub const BINPUT: u8 = b'q';
    pub const LONG_BINPUT: u8 = b'r';
    pub const SETITEM: u8 = b's';
    pub const TUPLE: u8 = b't';
    pub const SETITEMS: u8 = b'u';
    pub const EMPTY_TUPLE: u8 = b')';
    pub const EMPTY_LIST: u8 = b']';
    pub const EMPTY_DICT: u8 = b'}';
    pub const PROTO: u8 = 0x80;
    pub const NEWOBJ: u8 = 0x81;
    pub const TUPLE1: u8 = 0x85;
    pub const TUPLE3: u8 = 0x87;
    pub const NEWTRUE: u8 = 0x88;
    pub const NEWFALSE: u8 = 0x89;
    pub const LONG1: u8 = 0x8a;
    pub const LONG4: u8 = 0x8b;
    pub const SHORT_BINUNICODE: u8 = 0x8c;
    pub const EMPTY_SET: u8 = 0x8f;
    pub const ADDITEMS: u8 = 0x90;
    pub const FROZENSET: u8 = 0x91;
    pub const NEWOBJ_EX: u8 = 0x92;
    pub const STACK_GLOBAL: u8 = 0x93;
    pub const MEMOIZE: u8 = 0x94;
    pub const FRAME: u8 = 0x95;
    pub const BYTEARRAY8: u8 = 0x96;
}

/// An object's place in its [`Pickle`].
pub(super) type Id = u32;

#[derive(Debug, PartialEq)]
pub(super) enum Object {
    None,
    Bool(bool),
    Int(i64),
    /// An integer that does not fit in 64 bits.
    BigInt,
    Float(f64),
    Str(Box<str>),
    Bytes(Box<[u8]>),
    /// A list, tuple or set.
    Sequence(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    /// An imported `module.name`.
    Name(Box<str>),
    /// What `callee(*arguments)` would return, and the items that would then be added to it.
    Call {
        callee: Id,
        arguments: Id,
        items: Vec<Id>,
    },
    /// A reference to data outside the pickle.
    Persistent(Id),
}

#[derive(Debug)]
pub(super) struct Pickle {
    pub objects: Vec<Object>,
    pub root: Id,
    /// How many bytes it took.
    pub len: u64,
}

impl Index<Id> for Pickle {
    type Output = Object;

    fn index(&self, id: Id) -> &Object {
        &self.objects[id as usize]
    }
}

impl Pickle {
    /// Reads one pickle, and leaves `input` just after it.
    pub fn read(input: &mut dyn BufRead) -> Result<Pickle> {
        let mut machine = Machine {
            input: input.take(MAX_BYTES),
            objects: Vec::new(),
            stack: Vec::new(),
            marks: Vec::new(),
            memo: HashMap::new(),
        };
        for _ in 0..MAX_OPCODES {
            interrupt::check()?;
            match machine.array()? {
                [op::STOP] => {
                    let root = machine.pop()?;
                    return Ok(Pickle { root, len: machine.position(), objects: machine.objects });
                }
                [opcode] => machine.step(opcode)?,
            }
        }
        fail!(File, "its pickle has more than {MAX_OPCODES} opcodes"; "store long lists of numbers as tensors")
    }

    pub fn sequence(&self, id: Id) -> Option<&[Id]> {
        if let Object::Sequence(items) = &self[id] { Some(items) } else { None }
    }

    pub fn int(&self, id: Id) -> Option<i64> {
        if let Object::Int(value) = self[id] { Some(value) } else { None }
    }

    pub fn str(&self, id: Id) -> Option<&str> {
        if let Object::Str(text) = &self[id] { Some(text) } else { None }
    }

    pub fn name(&self, id: Id) -> Option<&str> {
        if let Object::Name(name) = &self[id] { Some(name) } else { None }
    }
}

struct Machine<'a> {
    input: io::Take<&'a mut dyn BufRead>,
    objects: Vec<Object>,
    stack: Vec<Id>,
    /// The stack's height at each open mark.
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

impl Machine<'_> {
    /// The longest module or attribute name.
    const MAX_NAME: usize = 256;

    fn step(&mut self, opcode: u8) -> Result<()> {
        match opcode {
            op::PROTO => drop(self.array::<1>()?),
            op::FRAME => drop(self.array::<8>()?),
            op::MARK => self.marks.push(self.stack.len()),
            op::POP | op::BUILD => drop(self.pop()?),
            op::POP_MARK => drop(self.pop_to_mark()?),
            op::BINPUT | op::LONG_BINPUT | op::MEMOIZE => {
                let key = match opcode {
                    op::MEMOIZE => self.memo.len() as u64,
                    _ => self.unsigned(if opcode == op::BINPUT { 1 } else { 4 })?,
                };
                self.memo.insert(key, self.top()?);
            }
            op::BINGET | op::LONG_BINGET => {
                let key = self.unsigned(if opcode == op::BINGET { 1 } else { 4 })?;
                let id = *self.memo.get(&key).ok_or_else(|| self.corrupt("a reference to nothing"))?;
                self.stack.push(id);
            }
            op::APPEND | op::SETITEM | op::APPENDS | op::SETITEMS | op::ADDITEMS => self.add_items(opcode)?,
            _ => {
                let object = self.object(opcode)?;
                self.stack.push(self.objects.len() as Id);
                self.objects.push(object);
            }
        }
        Ok(())
    }

    /// The object that an opcode makes.
    fn object(&mut self, opcode: u8) -> Result<Object> {
        Ok(match opcode {
            op::NONE => Object::None,
            op::NEWTRUE | op::NEWFALSE => Object::Bool(opcode == op::NEWTRUE),
            op::BININT1 => Object::Int(self.unsigned(1)? as i64),
            op::BININT2 => Object::Int(self.unsigned(2)? as i64),
            op::BININT => Object::Int(i32::from_le_bytes(self.array()?).into()),
            op::LONG1 => long(&self.counted(1)?),
            op::LONG4 => long(&self.counted(4)?),
            op::BINFLOAT => Object::Float(f64::from_be_bytes(self.array()?)),
            op::SHORT_BINUNICODE | op::SHORT_BINSTRING => text(self.counted(1)?),
            op::BINUNICODE | op::BINSTRING => text(self.counted(4)?),
            op::SHORT_BINBYTES => Object::Bytes(self.counted(1)?.into()),
            op::BINBYTES => Object::Bytes(self.counted(4)?.into()),
            op::BYTEARRAY8 => Object::Bytes(self.counted(8)?.into()),
            op::EMPTY_TUPLE | op::EMPTY_LIST | op::EMPTY_SET => Object::Sequence(Vec::new()),
            op::EMPTY_DICT => Object::Dict(Vec::new()),
            op::TUPLE | op::FROZENSET => Object::Sequence(self.pop_to_mark()?),
            op::TUPLE1..=op::TUPLE3 => Object::Sequence(self.pop_many(usize::from(opcode - op::TUPLE1) + 1)?),
            op::GLOBAL => Object::Name(format!("{}.{}", self.line()?, self.line()?).into()),
            op::STACK_GLOBAL => {
                let (name, module) = (self.pop()?, self.pop()?);
                match (&self.objects[module as usize], &self.objects[name as usize]) {
                    (Object::Str(module), Object::Str(name))
                        if module.len().max(name.len()) <= Self::MAX_NAME =>
                    {
                        Object::Name(format!("{module}.{name}").into())
                    }
                    _ => return Err(self.corrupt("a malformed name")),
                }
            }
            op::REDUCE | op::NEWOBJ | op::NEWOBJ_EX => {
                let parts = self.pop_many(if opcode == op::NEWOBJ_EX { 3 } else { 2 })?;
                Object::Call { callee: parts[0], arguments: parts[1], items: Vec::new() }
            }
            op::BINPERSID => Object::Persistent(self.pop()?),
            _ => return Err(self.corrupt(&format!("the unsupported opcode {opcode:#04x}"))),
        })
    }

    fn add_items(&mut self, opcode: u8) -> Result<()> {
        let added = match opcode {
            op::APPEND => self.pop_many(1)?,
            op::SETITEM => self.pop_many(2)?,
            _ => self.pop_to_mark()?,
        };
        let pairs = matches!(opcode, op::SETITEM | op::SETITEMS);
        let target = self.top()?;
        match (&mut self.objects[target as usize], pairs) {
            (_, true) if added.len() % 2 == 1 => return Err(self.corrupt("a key without a value")),
            (Object::Sequence(items), false)
            | (Object::Dict(items), true)
            | (Object::Call { items, .. }, _) => {
                items.extend(added);
            }
            _ => return Err(self.corrupt("items for an object that takes none")),
        }
        Ok(())
    }

    fn top(&self) -> Result<Id> {
        self.below_top(1).map(|at| self.stack[at])
    }

    fn pop(&mut self) -> Result<Id> {
        self.top().inspect(|_| self.stack.truncate(self.stack.len() - 1))
    }

    fn pop_many(&mut self, count: usize) -> Result<Vec<Id>> {
        Ok(self.stack.split_off(self.below_top(count)?))
    }

    fn pop_to_mark(&mut self) -> Result<Vec<Id>> {
        let mark = self.marks.pop().ok_or_else(|| self.corrupt("the end of a group that never began"))?;
        Ok(self.stack.split_off(mark))
    }

    /// The stack's height without its top `count` objects, which lie above the last mark.
    fn below_top(&self, count: usize) -> Result<usize> {
        let floor = self.marks.last().copied().unwrap_or(0);
        let height = self.stack.len().checked_sub(count).filter(|&height| height >= floor);
        height.ok_or_else(|| self.corrupt("an opcode without its operands"))
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut bytes = [0; N];
        self.fill(&mut bytes).map(|()| bytes)
    }

    fn unsigned(&mut self, width: usize) -> Result<u64> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width]).map(|()| u64::from_le_bytes(bytes))
    }

    fn fill(&mut self, bytes: &mut [u8]) -> Result<()> {
        self.input.read_exact(bytes).map_err(|error| match error.kind() {
            io::ErrorKind::UnexpectedEof => self.truncated(),
            _ => io_error(error),
        })
    }

    /// Bytes that follow their count. Memory is taken as they arrive, whatever the count says.
    fn counted(&mut self, width: usize) -> Result<Vec<u8>> {
        let (len, mut bytes) = (self.unsigned(width)?, Vec::new());
        bytes.reserve_exact(len.min(4096) as usize);
        (&mut self.input).take(len).read_to_end(&mut bytes).map_err(io_error)?;
        if (bytes.len() as u64) < len { Err(self.truncated()) } else { Ok(bytes) }
    }

    fn line(&mut self) -> Result<String> {
        let mut line = Vec::new();
        (&mut self.input).take(Self::MAX_NAME as u64).read_until(b'\n', &mut line).map_err(io_error)?;
        let name = line.strip_suffix(b"\n").ok_or_else(|| self.corrupt("a name without an end"))?;
        Ok(String::from_utf8_lossy(name).into_owned())
    }

    fn position(&self) -> u64 {
        MAX_BYTES - self.input.limit()
    }

    fn truncated(&self) -> Error {
        Error::new(
            Code::File,
            format!("it is truncated: its pickle breaks off after {} bytes", self.position()),
        )
    }

    fn corrupt(&self, what: &str) -> Error {
        Error::new(Code::File, format!("its pickle is corrupt: it has {what} near byte {}", self.position()))
    }
}

/// A little-endian two's-complement integer of any length.
fn long(bytes: &[u8]) -> Object {
    let sign = if bytes.last().is_some_and(|&top| top >= 0x80) { 0xff } else { 0 };
    let value = i64::from_le_bytes(std::array::from_fn(|i| bytes.get(i).copied().unwrap_or(sign)));
    let fits = bytes.iter().skip(8).all(|&byte| byte == sign) && (value < 0) == (sign != 0);
    if fits { Object::Int(value) } else { Object::BigInt }
}

/// Python 2's strings, and Python 3's with lone surrogates, need not be UTF-8. Those stay bytes.
fn text(bytes: Vec<u8>) -> Object {
    String::from_utf8(bytes)
        .map_or_else(|error| Object::Bytes(error.into_bytes().into()), |text| Object::Str(text.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_of_any_length() {
        assert_eq!(long(&[]), Object::Int(0));
        assert_eq!(long(&[0xff, 0]), Object::Int(255));
        assert_eq!(long(&[0, 0xff]), Object::Int(-256));
        assert_eq!(long(&[0, 0, 0, 0, 0, 0, 0, 0x80, 0xff]), Object::Int(i64::MIN));
        assert_eq!(long(&[0, 0, 0, 0, 0, 0, 0, 0x80, 0]), Object::BigInt);
    }
}
