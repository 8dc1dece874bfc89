//! A call's arguments, one slot for each parameter of the form that they fit.

use std::cell::Cell;

use rhai::{Array, Blob, Dynamic, DynamicReadLock, EvalAltResult, FnPtr, ImmutableString, Map, Variant};
use smallvec::SmallVec;

use super::signature::{Literal, Signature, Types};
use super::{Caller, ScriptResult};
use crate::base::{Code, DType, Device, Dims, Error, Result, Scalar, Site};
use crate::layout::MemoryFormat;
use crate::memory::{Heap, Storage, cuda};
use crate::script::catalog::{Entry, Form};
use crate::script::describe::{describe, describe_tensor, display};
use crate::script::value::{self, IntoValue, Pointer};
use crate::script::{Host, ScriptTensor};
use crate::tensor::{Operand, Tensor};

pub(super) type Slots<'a> = SmallVec<[Value<'a>; 6]>;

/// An argument whose type has been checked.
pub(super) enum Value<'a> {
    Unit,
    Number(Scalar),
    Tensor(DynamicReadLock<'a, ScriptTensor>),
    Text(DynamicReadLock<'a, ImmutableString>),
    Spread(&'a [&'a Dynamic]),
    Other(&'a Dynamic),
    /// Left out, though a later one was given.
    Default,
}

/// What a slot holds, whether the call gave it or not.
#[derive(Clone, Copy)]
enum Held<'s, 'a> {
    Unit,
    Number(Scalar),
    Tensor(&'s Tensor),
    Text(&'s str),
    Ints(&'static [i64]),
    Spread(&'a [&'a Dynamic]),
    Other(&'a Dynamic),
}

impl<'a> Value<'a> {
    #[inline]
    pub fn accept(types: Types, value: &'a Dynamic, tensors_as_numbers: bool) -> Option<Self> {
        if let Some(tensor) = value.read_lock::<ScriptTensor>() {
            return match types.has(Types::TENSOR) {
                true => Some(Value::Tensor(tensor)),
                false if types.has(Types::ANY) => Some(Value::Other(value)),
                false if tensors_as_numbers => Self::item_of(types, &tensor),
                false => None,
            };
        }
        match value::as_number(value) {
            Some(number) if Self::takes_number(types, number) => Some(Value::Number(number)),
            _ => Self::accept_other(types, value),
        }
    }

    #[inline]
    fn takes_number(types: Types, number: Scalar) -> bool {
        types.has(match number {
            Scalar::Bool(_) => Types::BOOL,
            Scalar::Int(_) => Types::INT.or(Types::DEVICE),
            Scalar::Float(_) => Types::FLOAT,
        })
    }

    #[cold]
    fn item_of(types: Types, tensor: &Tensor) -> Option<Self> {
        let fits = tensor.ndim() == 0 && !tensor.requires_grad() && types.has(Types::INT);
        let number = fits.then(|| tensor.item().ok()).flatten()?;
        Self::takes_number(types, number).then_some(Value::Number(number))
    }

    fn accept_other(types: Types, value: &'a Dynamic) -> Option<Self> {
        if value.is_unit() && types.has(Types::UNIT) {
            return Some(Value::Unit);
        }
        if types.has(Types::ANY) {
            return Some(Value::Other(value));
        }
        if let Some(text) = value.read_lock::<ImmutableString>() {
            let kind = || match text.as_str() {
                name if DType::from_name(name).is_some() => Types::DTYPE,
                name if MemoryFormat::from_name(name).is_some() => Types::MEMORY_FORMAT,
                _ => Types::DEVICE,
            };
            return (types.has(Types::STRING) || types.has(kind())).then_some(Value::Text(text));
        }
        let fits = match value.read_lock::<Array>() {
            Some(items) => {
                types.has(Types::ARRAY)
                    || (types.has(Types::INT_ARRAY) && items.iter().all(Dynamic::is_int))
                    || (types.has(Types::TENSORS) && items.iter().all(Dynamic::is::<ScriptTensor>))
            }
            None => {
                (types.has(Types::MAP) && value.is_map())
                    || (types.has(Types::STORAGE) && value.is::<Storage>())
                    || (types.has(Types::POINTER) && value.is::<Pointer>())
                    || (types.has(Types::ALLOCATOR) && value.is::<&'static Heap>())
                    || (types.has(Types::CLOSURE) && value.is_fnptr())
                    || (types.has(Types::BLOB) && value.is_blob())
            }
        };
        fits.then_some(Value::Other(value))
    }
}

/// What a body reads. Slots count the parameters from 0, leaving out the `*`.
///
/// An `opt_` accessor gives `None` for `()`, and for the other alternatives of a type with `|`. The plain
/// ones panic if the signature allows anything else in that slot.
pub(crate) struct Args<'a> {
    caller: Caller<'a>,
    pub entry: &'static Entry,
    pub form: &'static Form,
    pub(super) signature: &'static Signature,
    /// Those after the last that the call gave are missing.
    pub(super) slots: Slots<'a>,
    pub(super) supplied: u32,
    /// How many values came before a trailing map.
    pub(super) count: usize,
    pub(super) raised: Cell<Option<Box<EvalAltResult>>>,
}

impl<'a> Args<'a> {
    #[inline]
    pub(super) fn new(caller: Caller<'a>, entry: &'static Entry, count: usize) -> Self {
        Args {
            caller,
            entry,
            form: &entry.forms[0],
            signature: entry.forms[0].signature(),
            slots: Slots::new(),
            supplied: 0,
            count,
            raised: Cell::new(None),
        }
    }

    #[inline]
    pub fn host(&self) -> &Host {
        self.caller.host
    }

    /// Where the call is.
    #[inline]
    pub fn site(&self) -> Site {
        self.caller.site
    }

    /// Whether the call gave this argument, and did not leave it to its default.
    pub fn is_supplied(&self, slot: usize) -> bool {
        self.supplied & 1 << slot != 0
    }

    /// Whether the call gave this argument by its position, and not as a keyword.
    pub fn is_positional(&self, slot: usize) -> bool {
        slot < self.count.min(self.signature.positional)
    }

    /// Whether the call gave this argument as separate values, and not as one array.
    pub fn is_spread(&self, slot: usize) -> bool {
        matches!(self.held(slot), Held::Spread(_))
    }

    #[inline(always)]
    fn held(&self, slot: usize) -> Held<'_, 'a> {
        match self.slots.get(slot) {
            Some(Value::Unit) => Held::Unit,
            Some(Value::Number(number)) => Held::Number(*number),
            Some(Value::Tensor(tensor)) => Held::Tensor(tensor),
            Some(Value::Text(text)) => Held::Text(text),
            Some(Value::Spread(values)) => Held::Spread(values),
            Some(Value::Other(value)) => Held::Other(value),
            Some(Value::Default) | None => match &self.signature.params[slot].default {
                Some(Literal::Unit) | None => Held::Unit,
                Some(Literal::Number(number)) => Held::Number(*number),
                Some(Literal::Ints(ints)) => Held::Ints(ints),
                Some(Literal::Text(text)) => Held::Text(text),
            },
        }
    }

    #[inline]
    fn expect<T>(&self, slot: usize, value: Option<T>) -> T {
        value.unwrap_or_else(|| self.misread(slot))
    }

    #[cold]
    fn misread(&self, slot: usize) -> ! {
        panic!("{}({}) reads slot {slot} as another type", self.entry.name, self.form.text)
    }

    #[inline]
    pub fn opt_tensor(&self, slot: usize) -> Option<&Tensor> {
        if let Held::Tensor(tensor) = self.held(slot) { Some(tensor) } else { None }
    }

    #[inline]
    pub fn tensor(&self, slot: usize) -> &Tensor {
        self.expect(slot, self.opt_tensor(slot))
    }

    /// An array, spread tensors, or the one tensor of a `tensor|tensors`.
    pub fn opt_tensors(&self, slot: usize) -> Option<Vec<Tensor>> {
        match self.held(slot) {
            Held::Tensor(tensor) => Some(vec![Tensor::clone(tensor)]),
            Held::Spread(values) => values.iter().map(|value| value::as_tensor(value)).collect(),
            _ => self.borrow::<Array>(slot)?.iter().map(value::as_tensor).collect(),
        }
    }

    pub fn tensors(&self, slot: usize) -> Vec<Tensor> {
        self.expect(slot, self.opt_tensors(slot))
    }

    #[inline(always)]
    pub fn opt_operand(&self, slot: usize) -> Option<Operand<'_>> {
        match self.held(slot) {
            Held::Tensor(tensor) => Some(Operand::Tensor(tensor)),
            Held::Number(number) => Some(Operand::Scalar(number)),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn operand(&self, slot: usize) -> Operand<'_> {
        self.expect(slot, self.opt_operand(slot))
    }

    #[inline]
    pub fn opt_number(&self, slot: usize) -> Option<Scalar> {
        if let Held::Number(number) = self.held(slot) { Some(number) } else { None }
    }

    #[inline]
    pub fn number(&self, slot: usize) -> Scalar {
        self.expect(slot, self.opt_number(slot))
    }

    #[inline]
    pub fn opt_int(&self, slot: usize) -> Option<i64> {
        if let Held::Number(Scalar::Int(number)) = self.held(slot) { Some(number) } else { None }
    }

    #[inline]
    pub fn int(&self, slot: usize) -> i64 {
        self.expect(slot, self.opt_int(slot))
    }

    /// An array, spread integers, or a single one.
    #[inline]
    pub fn opt_ints(&self, slot: usize) -> Option<Dims> {
        let mut ints = Dims::new();
        match self.held(slot) {
            Held::Number(Scalar::Int(number)) => ints.push(number),
            Held::Ints(default) => ints.extend(default.iter().copied()),
            Held::Spread(values) => {
                values.iter().try_for_each(|value| value.as_int().map(|n| ints.push(n))).ok()?
            }
            _ => self
                .borrow::<Array>(slot)?
                .iter()
                .try_for_each(|value| value.as_int().map(|n| ints.push(n)))
                .ok()?,
        }
        Some(ints)
    }

    #[inline]
    pub fn ints(&self, slot: usize) -> Dims {
        self.expect(slot, self.opt_ints(slot))
    }

    pub fn opt_float(&self, slot: usize) -> Option<f64> {
        self.opt_number(slot).map(Scalar::to_f64)
    }

    pub fn float(&self, slot: usize) -> f64 {
        self.number(slot).to_f64()
    }

    #[inline]
    pub fn opt_bool(&self, slot: usize) -> Option<bool> {
        if let Held::Number(Scalar::Bool(flag)) = self.held(slot) { Some(flag) } else { None }
    }

    #[inline]
    pub fn bool(&self, slot: usize) -> bool {
        self.expect(slot, self.opt_bool(slot))
    }

    #[inline]
    pub fn opt_string(&self, slot: usize) -> Option<&str> {
        if let Held::Text(text) = self.held(slot) { Some(text) } else { None }
    }

    pub fn string(&self, slot: usize) -> &str {
        self.expect(slot, self.opt_string(slot))
    }

    #[inline]
    pub fn opt_dtype(&self, slot: usize) -> Option<DType> {
        self.opt_string(slot).and_then(DType::from_name)
    }

    pub fn dtype(&self, slot: usize) -> DType {
        self.expect(slot, self.opt_dtype(slot))
    }

    #[inline]
    pub fn opt_memory_format(&self, slot: usize) -> Option<MemoryFormat> {
        self.opt_string(slot).and_then(MemoryFormat::from_name)
    }

    pub fn memory_format(&self, slot: usize) -> MemoryFormat {
        self.expect(slot, self.opt_memory_format(slot))
    }

    /// A device that exists. As in PyTorch, an integer is a CUDA device.
    #[inline]
    pub fn opt_device(&self, slot: usize) -> Result<Option<Device>> {
        match (self.opt_int(slot), self.opt_string(slot)) {
            (Some(index), _) => Ok(Some(Device::Cuda(cuda::checked_index(index)?))),
            (_, Some(text)) => {
                text.parse().map(Some).map_err(|error| super::mismatch::not_a_device(text, error))
            }
            _ => Ok(None),
        }
    }

    pub fn device(&self, slot: usize) -> Result<Device> {
        Ok(self.expect(slot, self.opt_device(slot)?))
    }

    /// An array, map, blob, storage, pointer, allocator or closure, if the slot holds that.
    #[inline]
    pub fn borrow<T: Variant + Clone>(&self, slot: usize) -> Option<DynamicReadLock<'a, T>> {
        if let Held::Other(value) = self.held(slot) { value.read_lock() } else { None }
    }

    pub fn map(&self, slot: usize) -> DynamicReadLock<'a, Map> {
        self.expect(slot, self.borrow(slot))
    }

    pub fn blob(&self, slot: usize) -> DynamicReadLock<'a, Blob> {
        self.expect(slot, self.borrow(slot))
    }

    pub fn storage(&self, slot: usize) -> DynamicReadLock<'a, Storage> {
        self.expect(slot, self.borrow(slot))
    }

    pub fn pointer(&self, slot: usize) -> DynamicReadLock<'a, Pointer> {
        self.expect(slot, self.borrow(slot))
    }

    pub fn allocator(&self, slot: usize) -> &'static Heap {
        *self.expect(slot, self.borrow::<&'static Heap>(slot))
    }

    /// The value of a parameter of type `any`.
    #[inline]
    pub fn any(&self, slot: usize) -> &'a Dynamic {
        if let Held::Other(value) = self.held(slot) { value } else { self.misread(slot) }
    }

    /// The values of a parameter of type `any...`.
    pub fn rest(&self, slot: usize) -> SmallVec<[&'a Dynamic; 8]> {
        match self.held(slot) {
            Held::Spread(values) => values.into(),
            _ => smallvec::smallvec![self.any(slot)],
        }
    }

    /// A copy of any slot. Spread arguments become an array.
    pub fn value(&self, slot: usize) -> Dynamic {
        match self.held(slot) {
            Held::Unit => Dynamic::UNIT,
            Held::Number(number) => number.into_value(),
            Held::Tensor(tensor) => Tensor::clone(tensor).into_value(),
            Held::Text(text) => text.into(),
            Held::Spread(values) => {
                Dynamic::from_array(values.iter().map(|value| value.flatten_clone()).collect())
            }
            Held::Other(value) => value.flatten_clone(),
            Held::Ints(_) => self.ints(slot).into_value(),
        }
    }

    /// Runs the closure in this slot. Return its error from the body, and the script gets it unchanged.
    pub fn call(&self, slot: usize) -> Result<Dynamic> {
        self.try_call(slot).map_err(|error| self.raise(error))
    }

    /// As [`call`](Self::call), for a body that looks at the error.
    pub fn try_call(&self, slot: usize) -> ScriptResult {
        let closure = self.expect(slot, self.borrow::<FnPtr>(slot));
        let context = self.expect(slot, self.caller.context);
        let site = Site::UNKNOWN.enter();
        let result = closure.call_raw(context, None, []);
        site.enter();
        result
    }

    /// A value as `debug` prints it.
    pub fn display(&self, value: &Dynamic) -> String {
        self.caller.context.map_or_else(|| describe(value), |context| display(context.engine(), value))
    }

    /// Prints as the script's `print` does.
    pub fn print(&self, text: String) -> Result<()> {
        let Some(context) = self.caller.context else { return Ok(()) };
        context.call_native_fn("print", (text,)).map_err(|error| self.raise(error))
    }

    /// An error for the body to return, in place of which the script gets `error`.
    pub fn raise(&self, error: Box<EvalAltResult>) -> Error {
        self.raised.set(Some(error));
        Error::new(Code::Interrupted, "the script raised an error")
    }

    /// As in `float32[2, 3] and int64[4]`.
    pub(super) fn describe_tensors(&self) -> String {
        let tensors = (0..self.signature.params.len()).filter_map(|slot| self.opt_tensors(slot)).flatten();
        let described: Vec<String> = tensors.take(5).map(|tensor| describe_tensor(&tensor)).collect();
        match described.as_slice() {
            [first @ .., _] if first.len() == 4 => format!("{}, ...", first.join(", ")),
            [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
            _ => described.concat(),
        }
    }
}
