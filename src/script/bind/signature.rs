//! The grammar of a catalogue form, and the types that its parameters can have.

use rhai::Dynamic;

use crate::base::Scalar;
use crate::script::ScriptTensor;

/// Parameters separated by `, `, each `name: type` or `name: type = default`. Those after `*` are keyword-only.
///
/// - A type is one or more of [`Types::NAMES`], joined by `|`. With `?` it also takes `()`.
/// - `ints...`, `tensors...` and `any...` take the remaining arguments, or for the first two one array.
/// - A default is `()`, a bool, a number, a list such as `[0,1]` (without spaces), or a word with or without quotes.
#[derive(Debug)]
pub(crate) struct Signature {
    pub params: Vec<Param>,
    /// How many can be given by position.
    pub positional: usize,
    /// How many there are up to the last that has no default.
    pub required: usize,
}

#[derive(Debug)]
pub(crate) struct Param {
    pub name: &'static str,
    pub types: Types,
    pub is_variadic: bool,
    pub default: Option<Literal>,
}

#[derive(Debug)]
pub(crate) enum Literal {
    Unit,
    Number(Scalar),
    Ints(Vec<i64>),
    Text(&'static str),
}

/// A set of kinds of value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Types(u32);

impl Types {
    pub const UNIT: Types = Types(1);
    pub const BOOL: Types = Types(1 << 1);
    pub const INT: Types = Types(1 << 2);
    pub const FLOAT: Types = Types(1 << 3);
    pub const TENSOR: Types = Types(1 << 4);
    pub const INT_ARRAY: Types = Types(1 << 5);
    pub const TENSORS: Types = Types(1 << 6);
    pub const ARRAY: Types = Types(1 << 7);
    pub const MAP: Types = Types(1 << 8);
    pub const STRING: Types = Types(1 << 9);
    pub const DTYPE: Types = Types(1 << 10);
    pub const DEVICE: Types = Types(1 << 11);
    pub const MEMORY_FORMAT: Types = Types(1 << 12);
    pub const STORAGE: Types = Types(1 << 13);
    pub const POINTER: Types = Types(1 << 14);
    pub const ALLOCATOR: Types = Types(1 << 15);
    pub const CLOSURE: Types = Types(1 << 16);
    pub const BLOB: Types = Types(1 << 17);
    pub const ANY: Types = Types(1 << 18);
    const NUMBER: Types = Types::BOOL.or(Types::INT).or(Types::FLOAT);

    /// Each type's name in a signature, and in a sentence.
    pub const NAMES: [(&str, &str, Types); 21] = [
        ("operand", "a tensor or a number", Types::TENSOR.or(Types::NUMBER)),
        ("number", "a number", Types::NUMBER),
        ("float", "a number", Types::FLOAT.or(Types::INT)),
        ("ints", "an integer or an array of integers", Types::INT.or(Types::INT_ARRAY)),
        ("tensor", "a tensor", Types::TENSOR),
        ("tensors", "an array of tensors", Types::TENSORS),
        ("int", "an integer", Types::INT),
        ("int_array", "an array of integers", Types::INT_ARRAY),
        ("bool", "a bool", Types::BOOL),
        ("dtype", "a dtype", Types::DTYPE),
        ("device", "a device", Types::DEVICE),
        ("memory_format", "a memory format", Types::MEMORY_FORMAT),
        ("string", "a string", Types::STRING),
        ("array", "an array", Types::ARRAY),
        ("map", "a map", Types::MAP),
        ("storage", "a storage", Types::STORAGE),
        ("pointer", "a data pointer", Types::POINTER),
        ("allocator", "an allocator", Types::ALLOCATOR),
        ("closure", "a closure", Types::CLOSURE),
        ("blob", "a blob", Types::BLOB),
        ("any", "any value", Types::ANY),
    ];

    pub const fn or(self, other: Types) -> Types {
        Types(self.0 | other.0)
    }

    /// The type of a tensor, storage, data pointer or allocator.
    pub fn of_object(value: &Dynamic) -> Option<Types> {
        let kinds = [
            (value.is::<ScriptTensor>(), Types::TENSOR),
            (value.is::<crate::Storage>(), Types::STORAGE),
            (value.is::<crate::script::value::Pointer>(), Types::POINTER),
            (value.is::<&'static crate::Heap>(), Types::ALLOCATOR),
        ];
        kinds.into_iter().find(|kind| kind.0).map(|kind| kind.1)
    }

    /// Whether the two have a kind in common.
    #[inline]
    pub fn has(self, other: Types) -> bool {
        self.0 & other.0 != 0
    }

    /// Whether `values` can be the elements of a variadic parameter.
    #[inline]
    pub(super) fn spreads(self, values: &[&Dynamic]) -> bool {
        self.has(Types::ANY)
            || (self.has(Types::INT_ARRAY) && values.iter().all(|value| value.is_int()))
            || (self.has(Types::TENSORS) && values.iter().all(|value| value.is::<ScriptTensor>()))
    }

    /// As in "must be a tensor or ()".
    pub(super) fn in_words(self) -> String {
        let (mut rest, mut words) = (self.0, Vec::new());
        for (_, phrase, types) in Types::NAMES.into_iter().chain([("", "()", Types::UNIT)]) {
            if rest & types.0 == types.0 {
                rest &= !types.0;
                words.push(phrase);
            }
        }
        words.join(" or ")
    }
}

impl Signature {
    /// Panics on a malformed signature, which the catalogue's tests would have found.
    pub fn parse(text: &'static str) -> Signature {
        let pieces = text.split(", ").filter(|piece| !matches!(*piece, "" | "*"));
        let params: Vec<_> = pieces.map(Param::parse).collect();
        let required = params.iter().rposition(|param| param.default.is_none()).map_or(0, |last| last + 1);
        Signature { params, positional: Signature::count_positional(text), required }
    }

    /// [`positional`](Self::positional), without parsing.
    pub fn count_positional(text: &str) -> usize {
        text.bytes().take_while(|&byte| byte != b'*').filter(|&byte| byte == b':').count()
    }

    #[inline]
    pub fn is_variadic(&self) -> bool {
        self.params[..self.positional].last().is_some_and(|last| last.is_variadic)
    }

    /// Whether a map in this position is an argument, and not the keywords.
    pub(super) fn takes_map_at(&self, position: usize) -> bool {
        let param = self.params[..self.positional].get(position);
        param.is_some_and(|param| param.types.has(Types::MAP.or(Types::ANY)))
    }
}

impl Param {
    fn parse(text: &'static str) -> Param {
        let (declaration, default) = text.split_once(" = ").map_or((text, None), |(a, b)| (a, Some(b)));
        let (name, types) = declaration.split_once(": ").unwrap_or_else(|| panic!("`{text}` has no type"));
        let types_of = |name| match Types::NAMES.iter().find(|known| known.0 == name) {
            Some(known) => known.2,
            None => panic!("`{text}` has the unknown type `{name}`"),
        };
        let optional = if types.contains('?') { Types::UNIT } else { Types(0) };
        Param {
            name,
            types: types.trim_end_matches(['.', '?']).split('|').map(types_of).fold(optional, Types::or),
            is_variadic: types.contains("..."),
            default: default.map(Literal::parse),
        }
    }
}

impl Literal {
    fn parse(text: &'static str) -> Literal {
        if let Some(list) = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            let items = list.split_terminator(',').map(|item| item.parse().expect("a list of integers"));
            return Literal::Ints(items.collect());
        }
        let number = text.parse().map(Scalar::Bool).ok();
        match number.or(text.parse().map(Scalar::Int).ok()).or(text.parse().map(Scalar::Float).ok()) {
            Some(number) => Literal::Number(number),
            None if text == "()" => Literal::Unit,
            None => Literal::Text(text.trim_matches('"')),
        }
    }
}
