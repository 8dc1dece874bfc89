//! Tensors as a file describes them, before any element is read.
//!
//! A [`Stored`] lies within its storage, and its byte counts and offsets fit in `i64`.

use super::extent::Extent;
use super::value::{Value, quoted};
use crate::base::{DType, Dims, MAX_DIMS, Result, Scalar, fail, human_bytes};
use crate::layout::Layout;

/// What a file's headers say.
#[derive(Debug)]
pub(super) struct Contents {
    pub root: Value<Item>,
    pub storages: Vec<Extent>,
    /// The free text of a safetensors header.
    pub metadata: Vec<(String, String)>,
    /// The Python names in a pickle that are not on our list.
    pub foreign_names: Vec<String>,
    /// The size of the file, or of all its shards.
    pub file_bytes: u64,
}

impl Contents {
    pub fn new(file: &Extent, root: Value<Item>, storages: Vec<Extent>) -> Contents {
        Contents { root, storages, metadata: Vec::new(), foreign_names: Vec::new(), file_bytes: file.len() }
    }

    /// Forgets the storages that no tensor views.
    pub fn without_unused_storages(mut self) -> Contents {
        let (all, mut places) = (std::mem::take(&mut self.storages), std::collections::HashMap::new());
        self.root.for_each_tensor(&mut |item| {
            if let Some(storage) = item.storage_mut() {
                *storage = *places.entry(*storage).or_insert_with(|| {
                    self.storages.push(all[*storage].clone());
                    self.storages.len() - 1
                });
            }
        });
        self
    }
}

/// A tensor in a file, or what stands in the place of one.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Item {
    Tensor(Stored),
    /// A tensor of a dtype that tensh lacks.
    ForeignTensor {
        storage: usize,
        dtype: String,
        sizes: Dims,
    },
    /// Anything else that cannot be loaded, in words that follow "it is".
    Object(String),
}

impl Value<Item> {
    /// The value in a few words: `float32 [2, 3]`, `0.001`.
    pub(super) fn outline(&self) -> String {
        match self {
            Value::Tensor(Item::Tensor(Stored { dtype, sizes, .. })) => format!("{dtype} {sizes:?}"),
            Value::Tensor(Item::ForeignTensor { dtype, sizes, .. }) => format!("{dtype} {sizes:?}"),
            Value::Tensor(Item::Object(_)) => "a Python object".into(),
            Value::Map(_, _) => "#{}".into(),
            Value::List(_) => "[]".into(),
            Value::None => "()".into(),
            Value::Bool(x) => x.to_string(),
            Value::Int(x) => x.to_string(),
            Value::Float(x) => Scalar::Float(*x).to_string(),
            Value::Str(text) => quoted(text),
            Value::Bytes(bytes) => format!("a blob of {}", human_bytes(bytes.len())),
        }
    }
}

impl Item {
    /// A tensor of a dtype that tensh lacks.
    pub fn foreign(storage: usize, dtype: &str, sizes: Dims) -> Result<Item> {
        check_sizes(&sizes, DType::U8)?;
        Ok(Item::ForeignTensor {
            storage,
            dtype: dtype.chars().take(32).flat_map(char::escape_debug).collect(),
            sizes,
        })
    }

    /// The tensor, or why there is none, in words that follow "it is".
    pub fn tensor(&self) -> Result<&Stored, String> {
        match self {
            Item::Tensor(tensor) => Ok(tensor),
            Item::ForeignTensor { dtype, .. } => {
                Err(format!("a tensor of dtype {dtype}, which tensh does not have"))
            }
            Item::Object(what) => Err(what.clone()),
        }
    }

    pub fn storage_mut(&mut self) -> Option<&mut usize> {
        match self {
            Item::Tensor(Stored { storage, .. }) | Item::ForeignTensor { storage, .. } => Some(storage),
            Item::Object(_) => None,
        }
    }
}

/// A view of one of the file's storages.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Stored {
    pub storage: usize,
    pub dtype: DType,
    pub sizes: Dims,
    pub strides: Dims,
    pub offset: i64,
    pub requires_grad: bool,
}

impl Stored {
    /// A tensor that fills its storage in row-major order, or in column-major order if `fortran`.
    pub fn packed(storage: usize, dtype: DType, sizes: Dims, fortran: bool) -> Result<Stored> {
        check_sizes(&sizes, dtype)?;
        let (mut strides, mut step) = (sizes.clone(), 1);
        for i in 0..sizes.len() {
            let dim = if fortran { i } else { sizes.len() - 1 - i };
            strides[dim] = step;
            step *= sizes[dim].max(1);
        }
        Ok(Stored { storage, dtype, sizes, strides, offset: 0, requires_grad: false })
    }

    /// The same elements' dtype and sizes at other places, which must lie within `available` bytes.
    pub fn placed(self, strides: Dims, offset: i64, available: u64) -> Result<Stored> {
        let sizes = &self.sizes;
        if strides.len() != sizes.len() || offset < 0 || strides.iter().any(|&stride| stride < 0) {
            fail!(File, "sizes {sizes:?}, strides {strides:?} and offset {offset} do not describe a tensor");
        }
        let reach =
            |end: i128, (&size, &stride): (&i64, &i64)| end + i128::from(size - 1) * i128::from(stride);
        if self.numel() > 0 {
            // The sizes' product fits in i64, so this sum fits in i128.
            let elements = sizes.iter().zip(&strides).fold(i128::from(offset) + 1, reach);
            let end = elements.saturating_mul(self.dtype.size() as i128);
            if end > available.min(i64::MAX as u64).into() {
                fail!(
                    File,
                    "sizes {sizes:?}, strides {strides:?} and offset {offset} reach {end} bytes into a storage of {available}"
                );
            }
        }
        Ok(Stored { strides, offset, ..self })
    }

    pub fn layout(&self) -> Layout {
        Layout { sizes: self.sizes.clone(), strides: self.strides.clone(), offset: self.offset }
    }

    pub fn numel(&self) -> u64 {
        self.sizes.iter().product::<i64>() as u64
    }

    /// The size of its elements laid end to end.
    pub fn nbytes(&self) -> u64 {
        self.numel() * self.dtype.size() as u64
    }

    /// The first byte that it reaches in its storage.
    pub fn start(&self) -> u64 {
        if self.numel() == 0 { 0 } else { self.offset as u64 * self.dtype.size() as u64 }
    }

    /// The size and the stride in bytes of each dimension that has more than one element; none if it is empty.
    pub fn axes(&self) -> impl Iterator<Item = (u64, u64)> {
        let (width, empty) = (self.dtype.size() as u64, self.numel() == 0);
        let moving = self.sizes.iter().zip(&self.strides).filter(move |&(&size, _)| size > 1 && !empty);
        moving.map(move |(&size, &stride)| (size as u64, stride as u64 * width))
    }

    /// The elements from its first to its last, gaps included, as a vector.
    pub fn span(&self) -> Stored {
        let last: u64 = self.axes().map(|(size, stride)| (size - 1) * stride).sum();
        let len = self.numel().min(1) + last / self.dtype.size() as u64;
        Stored { sizes: Dims::from(&[len as i64][..]), strides: Dims::from(&[1][..]), ..self.clone() }
    }
}

fn check_sizes(sizes: &[i64], dtype: DType) -> Result<()> {
    if sizes.len() > MAX_DIMS {
        fail!(File, "a tensor has {} dimensions, and the limit is {MAX_DIMS}", sizes.len());
    }
    let times = |bytes: i64, &size: &i64| bytes.checked_mul(size.max(1)).filter(|_| size >= 0);
    if sizes.iter().try_fold(dtype.size() as i64, times).is_none() {
        fail!(File, "no tensor can have the shape {sizes:?}");
    }
    Ok(())
}
