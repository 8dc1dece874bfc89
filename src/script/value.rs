//! tensh's types as script values.

use std::cmp::Ordering;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use rhai::{Array, Dynamic, Map};

use super::describe::describe;
use super::write_back::Stamp;
use crate::base::{DType, Device, Dims, MAX_DIMS, Result, Scalar, fail, human_bytes};
use crate::memory::{DataPtr, Heap, Storage};
use crate::ops::Ranked;
use crate::tensor::Tensor;

/// A [`Tensor`] as a Rhai value. It converts both ways with `From`, and dereferences to the tensor.
///
/// The wrapper remembers which subscript or property produced it, because Rhai hands such values back to setters.
#[derive(Debug)]
pub struct ScriptTensor {
    tensor: Tensor,
    pub(super) read_at: Option<Stamp>,
}

/// A copy was not itself read anywhere.
impl Clone for ScriptTensor {
    #[inline]
    fn clone(&self) -> Self {
        self.tensor.clone().into()
    }
}

impl Deref for ScriptTensor {
    type Target = Tensor;

    #[inline]
    fn deref(&self) -> &Tensor {
        &self.tensor
    }
}

impl From<Tensor> for ScriptTensor {
    #[inline]
    fn from(tensor: Tensor) -> Self {
        ScriptTensor { tensor, read_at: None }
    }
}

impl From<ScriptTensor> for Tensor {
    fn from(value: ScriptTensor) -> Self {
        value.tensor
    }
}

/// A data pointer as a script value. All copies see it move or be cleared.
#[derive(Clone)]
pub(crate) struct Pointer(Arc<Mutex<DataPtr>>);

impl Pointer {
    pub fn lock(&self) -> MutexGuard<'_, DataPtr> {
        self.0.lock()
    }

    pub(super) fn describe(&self) -> String {
        let pointer = self.lock();
        match pointer.is_valid() {
            true => format!("data pointer to {} on {}", human_bytes(pointer.nbytes()), pointer.device()),
            false => "null data pointer".into(),
        }
    }
}

/// What a catalogue body may return. `None` is `()`, and a `Vec` or an array is a script array.
pub(crate) trait IntoValue {
    const IS_TENSOR: bool = false;

    fn into_value(self) -> Dynamic;
}

macro_rules! into_value {
    ($($($type:ty),+ => |$value:ident| $conversion:expr;)+) => {$($(
        impl IntoValue for $type {
            #[inline]
            fn into_value(self) -> Dynamic {
                let $value = self;
                $conversion
            }
        }
    )+)+};
}

into_value! {
    Dynamic => |value| value;
    (), bool, i64, f64, &str, String, Map => |value| value.into();
    Storage, &'static Heap => |value| Dynamic::from(value);
    u8, u32, u64, usize => |count| Dynamic::from_int(count as i64);
    Ranked => |ranked| record([("values", ranked.values), ("indices", ranked.indices)]);
    DataPtr => |pointer| Dynamic::from(Pointer(Arc::new(Mutex::new(pointer))));
    Dims => |dims| Dynamic::from_array(dims.iter().copied().map(Dynamic::from_int).collect());
    DType => |dtype| dtype.name().into();
    Device => |device| device.to_string().into();
    Scalar => |number| match number {
        Scalar::Bool(x) => x.into(),
        Scalar::Int(x) => x.into(),
        Scalar::Float(x) => x.into(),
    };
}

impl IntoValue for Tensor {
    const IS_TENSOR: bool = true;

    #[inline]
    fn into_value(self) -> Dynamic {
        Dynamic::from(ScriptTensor::from(self))
    }
}

impl IntoValue for &Tensor {
    const IS_TENSOR: bool = true;

    #[inline]
    fn into_value(self) -> Dynamic {
        self.clone().into_value()
    }
}

impl<T: IntoValue> IntoValue for Option<T> {
    fn into_value(self) -> Dynamic {
        self.map_or(Dynamic::UNIT, T::into_value)
    }
}

impl<T: IntoValue> IntoValue for Vec<T> {
    fn into_value(self) -> Dynamic {
        Dynamic::from_array(self.into_iter().map(T::into_value).collect())
    }
}

impl<T: IntoValue, const N: usize> IntoValue for [T; N] {
    fn into_value(self) -> Dynamic {
        Vec::from(self).into_value()
    }
}

/// A map, as in `record([("values", values), ("indices", indices)])`.
pub(crate) fn record<T: IntoValue>(fields: impl IntoIterator<Item = (&'static str, T)>) -> Dynamic {
    Dynamic::from_map(fields.into_iter().map(|(name, value)| (name.into(), value.into_value())).collect())
}

/// The elements as nested arrays, or the number in a 0-dim tensor. Refuses what would not fit in memory.
pub(crate) fn to_list(tensor: &Tensor) -> Result<Dynamic> {
    fn nest(shape: &[i64], elements: &mut impl Iterator<Item = Scalar>) -> Dynamic {
        match shape {
            [] => elements.next().into_value(),
            [size, inner @ ..] => Dynamic::from_array((0..*size).map(|_| nest(inner, elements)).collect()),
        }
    }
    tensor.check_usable()?;
    let shape = tensor.shape();
    // An empty tensor can still need many arrays, so every level counts.
    let (mut count, mut bytes) = (1usize, 0usize);
    for &size in &shape {
        bytes = bytes.saturating_add(count.saturating_mul(size_of::<Array>()));
        count = count.saturating_mul(size as usize);
        bytes = bytes.saturating_add(count.saturating_mul(size_of::<Dynamic>()));
    }
    Heap::of(Device::Cpu)?.check_room(bytes.saturating_add(count.saturating_mul(size_of::<Scalar>())))?;
    Ok(nest(&shape, &mut tensor.scalars()?.into_iter()))
}

/// The numbers in nested arrays, in row-major order, and their shape. A tensor of one element counts as its number.
pub(crate) fn from_list(data: &Dynamic) -> Result<(Vec<Scalar>, Dims)> {
    fn measure(data: &Dynamic, shape: &mut Dims) {
        if let Ok(items) = data.as_array_ref()
            && shape.len() <= MAX_DIMS
        {
            shape.push(items.len() as i64);
            items.iter().take(1).for_each(|first| measure(first, shape));
        }
    }
    fn collect(data: &Dynamic, shape: &[i64], dim: usize, numbers: &mut Vec<Scalar>) -> Result<()> {
        const RAGGED: &str = "all arrays at one depth need the same length";
        match (data.as_array_ref(), shape.get(dim)) {
            (Ok(items), Some(&size)) if items.len() as i64 == size => {
                return items.iter().try_for_each(|item| collect(item, shape, dim + 1, numbers));
            }
            (_, Some(size)) => {
                fail!(Shape, "expected an array of length {size} at depth {dim}, not {}", describe(data); "{RAGGED}")
            }
            (Ok(_), None) => {
                fail!(Shape, "expected a number at depth {dim}, not {}", describe(data); "{RAGGED}")
            }
            (Err(_), None) => {}
        }
        numbers.push(match (as_number(data), as_tensor(data)) {
            (Some(number), _) => number,
            (_, Some(tensor)) if tensor.numel() == 1 => tensor.item()?,
            _ => fail!(Argument, "expected a number, not {}", describe(data); "use nested arrays of numbers; `stack` joins tensors"),
        });
        Ok(())
    }
    let (mut numbers, mut shape) = (Vec::new(), Dims::new());
    measure(data, &mut shape);
    if shape.len() > MAX_DIMS {
        fail!(Limit, "the arrays are nested more than {MAX_DIMS} deep"; "a tensor has at most {MAX_DIMS} dimensions");
    }
    collect(data, &shape, 0, &mut numbers)?;
    Ok((numbers, shape))
}

#[inline]
pub(crate) fn as_tensor(value: &Dynamic) -> Option<Tensor> {
    value.read_lock::<ScriptTensor>().map(|tensor| Tensor::clone(&tensor))
}

#[inline]
pub(crate) fn as_number(value: &Dynamic) -> Option<Scalar> {
    let float = |_| value.as_float().map(Scalar::Float);
    value.as_int().map(Scalar::Int).or_else(float).or_else(|_| value.as_bool().map(Scalar::Bool)).ok()
}

/// Compares without rounding the integer.
pub(super) fn compare_exactly(int: i64, float: f64) -> Option<Ordering> {
    (int as f64).partial_cmp(&float).map(|order| order.then_with(|| i128::from(int).cmp(&(float as i128))))
}
