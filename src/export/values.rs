//! Elements and bytes as Python literals. Reading them allocates no tensor on the host, so that the script's
//! allocator statistics stay its own.

use std::ops::Range;

use super::text;
use crate::base::{DType, Result, Scalar, Site, fail};
use crate::layout::Layout;
use crate::memory::Storage;
use crate::plan::Strided;
use crate::tensor::Tensor;

/// The most elements that an assertion lists. Of a larger tensor it has a sample.
pub(super) const MAX_LISTED: i64 = 256;

const SAMPLE_SIZE: i64 = 12;

const MIN_SHORTENED: usize = 5;

/// The most elements or bytes spelled out, where PyTorch cannot compute them.
pub(super) const MAX_SPELLED: i64 = 1 << 20;

pub(super) fn with_bytes<R>(
    storage: &Storage,
    range: Range<usize>,
    read: impl FnOnce(&[u8]) -> R,
) -> Result<R> {
    storage.lock().read_bytes(range, DType::U8, Site::UNKNOWN, read)
}

/// Some of a tensor's elements in row-major order, with `None` for those that have an open byte.
pub(super) struct Elements {
    pub values: Vec<Option<Scalar>>,
    /// The distance between them: 1 if these are all.
    pub every: i64,
}

impl Elements {
    pub fn of(tensor: &Tensor, open: &[Range<usize>]) -> Result<Elements> {
        let data = tensor.snapshot()?;
        data.check_bounds()?;
        let (count, size) = (data.numel(), data.dtype.size());
        // A number holds all 64 bits only as a signed integer.
        let dtype = if data.dtype == DType::U64 { DType::I64 } else { data.dtype };
        // An odd step does not stay in one column of the usual shapes.
        let every = if count <= MAX_LISTED { 1 } else { (count / SAMPLE_SIZE) | 1 };
        let element = |position: i64| {
            let step = |(offset, rest), (size, stride)| (offset + rest % size * stride, rest / size);
            let (offset, _) = data.layout.axes().rev().fold((data.layout.offset, position), step);
            let start = offset as usize * size;
            let next_open = open.get(open.partition_point(|range| range.end <= start));
            match next_open.is_some_and(|range| range.start < start + size) {
                true => Ok(None),
                false => Strided { dtype, ..data.with(Layout::from_axes([], offset)) }.first().map(Some),
            }
        };
        Ok(Elements {
            values: (0..count).step_by(every as usize).map(element).collect::<Result<_>>()?,
            every,
        })
    }

    pub fn are_all_open(&self) -> bool {
        self.values.iter().all(Option::is_none)
    }

    /// The value that they all have, if there are enough to be worth saying so.
    pub fn only_value(&self) -> Option<Scalar> {
        let first = (*self.values.get(MIN_SHORTENED - 1)?)?;
        let is_alike = |value: Scalar| {
            value == first && value.to_f64().is_sign_negative() == first.to_f64().is_sign_negative()
        };
        self.values.iter().all(|value| value.is_some_and(is_alike)).then_some(first)
    }

    /// Nested as `shape` if these are all the elements.
    pub fn literal(&self, shape: &[i64], show: impl Fn(Scalar) -> String) -> String {
        let mut shown = self.values.iter().map(|value| value.map_or("...".into(), &show));
        if self.every == 1 { text::nested(shape, &mut shown) } else { text::list(shown) }
    }
}

fn check_spellable(count: i64, what: &str) -> Result<()> {
    if count > MAX_SPELLED {
        fail!(strict Limit, "the program would have to spell out {count} {what}, which PyTorch cannot compute";
            "an export takes at most {MAX_SPELLED} at once; make the script's tensors smaller");
    }
    Ok(())
}

/// Every element. An empty tensor gives an empty list, whatever its shape.
pub(super) fn spelled_out(tensor: &Tensor) -> Result<String> {
    check_spellable(tensor.numel(), "elements")?;
    let (shape, dtype) = (tensor.shape(), tensor.dtype());
    let mut elements = tensor.scalars()?.into_iter().map(|value| text::element(value, dtype));
    Ok(text::nested(if shape.contains(&0) { &[0] } else { &shape }, &mut elements))
}

/// Every byte.
pub(super) fn bytes_spelled_out(storage: &Storage) -> Result<String> {
    check_spellable(storage.nbytes() as i64, "bytes")?;
    with_bytes(storage, 0..storage.nbytes(), |bytes| text::list(bytes))
}

/// The error that computing `tensor` may leave, as a share of its largest magnitude or of 1.
pub(super) fn tolerance(tensor: &Tensor, is_unchecked: bool) -> f64 {
    // The program goes on from tensh's digits only where it lists them, so elsewhere errors add up.
    match (tensor.dtype(), tensor.numel() <= MAX_LISTED && !is_unchecked) {
        (DType::F64, true) => 1e-11,
        (DType::F64, false) => 1e-9,
        (DType::F32, true) => 1e-5,
        (DType::F32, false) => 1e-3,
        (DType::F16, _) => 1e-2,
        _ => 5e-2,
    }
}
