//! Finding out whether a tensor has changed, by a copy of its elements.

use super::text::{placement, type_of};
use super::walk::Walk;
use crate::base::{DType, Result, Scalar};
use crate::plan::{Strided, reserved};
use crate::tensor::Tensor;

/// A tensor as it once was. The copy is in host memory, and is no larger for elements that `expand` repeats.
pub struct Baseline {
    data: Strided,
    /// In the order of a [`Walk`]; none if they could not be read.
    elements: Option<Vec<u8>>,
}

impl Baseline {
    /// Works on an undefined tensor too, and on one whose storage has shrunk.
    pub fn of(tensor: &Tensor) -> Result<Baseline> {
        let (data, mut elements) = (tensor.peek(Clone::clone), None);
        if tensor.check_usable().is_ok() {
            let walk = Walk::new(&data)?;
            let copy: &mut Vec<u8> = elements.insert(reserved(walk.most_bytes())?);
            walk.visit(&mut |block| copy.extend_from_slice(block.bytes))?;
        }
        Ok(Baseline { data, elements })
    }

    /// How `tensor` differs in its storage, its layout or the bits of its elements, if it does.
    pub fn difference(&self, tensor: &Tensor) -> Result<Option<String>> {
        let (old, new) = (&self.data, tensor.peek(Clone::clone));
        let outline = |data: &Strided| format!("{}, {}", type_of(data), placement(data));
        Ok(Some(match (&self.elements, tensor.check_usable().is_ok()) {
            _ if outline(old) != outline(&new) => {
                format!("it was {}, and is {}", outline(old), outline(&new))
            }
            _ if old.storage != new.storage => "it is on another storage".into(),
            (Some(elements), true) => return self.changed_elements(elements),
            (Some(_), false) => "its storage has shrunk from under it".into(),
            (None, true) => "its storage has grown to hold it again".into(),
            (None, false) => return Ok(None),
        }))
    }

    fn changed_elements(&self, mut elements: &[u8]) -> Result<Option<String>> {
        let (dtype, mut count, mut example) = (self.data.dtype, 0, None);
        Walk::new(&self.data)?.visit(&mut |block| {
            let before;
            (before, elements) = elements.split_at(block.bytes.len());
            if before == block.bytes {
                return;
            }
            let pairs = before.chunks_exact(dtype.size()).zip(block.bytes.chunks_exact(dtype.size()));
            for (position, (old, new)) in pairs.enumerate().filter(|(_, (old, new))| old != new) {
                count += block.weight;
                example.get_or_insert_with(|| {
                    ((block.offset_of)(position), [old, new].map(|bytes| shown(bytes, dtype)))
                });
            }
        })?;
        let Some((offset, [old, new])) = example else { return Ok(None) };
        let (index, verb) =
            (self.data.layout.index_at(offset)?, if count == 1 { "differs" } else { "differ" });
        Ok(Some(format!(
            "{count} of {} elements {verb}; {:?} was {old} and is {new}",
            self.data.numel(),
            &*index
        )))
    }
}

/// With the digits that it has, and not those of its float64 value.
fn shown(element: &[u8], dtype: DType) -> String {
    match Scalar::from_bytes(element, dtype) {
        Scalar::Float(value) if dtype.size() < 8 && !value.is_nan() => format!("{:?}", value as f32),
        number => number.to_string(),
    }
}
