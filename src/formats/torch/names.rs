//! The fixed list of Python names that mean something in a PyTorch file.

use crate::base::DType;

/// A dtype as PyTorch names it, which tensh may lack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Element {
    Known(DType),
    Foreign { name: &'static str, size: usize },
}

impl Element {
    pub fn size(self) -> usize {
        match self {
            Element::Known(dtype) => dtype.size(),
            Element::Foreign { size, .. } => size,
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Element::Known(dtype) => dtype.name(),
            Element::Foreign { name, .. } => name,
        }
    }
}

/// What a name stands for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Meaning {
    /// Makes a dict from pairs.
    Dict,
    /// Makes a sequence from one.
    Sequence,
    /// Makes bytes from Latin-1 text, or from bytes.
    Bytes,
    Device,
    /// `(storage, offset, sizes, strides, requires_grad, hooks[, dtype][, flags])`
    Tensor {
        with_dtype: bool,
    },
    /// `(tensor, requires_grad, hooks[, attributes])`
    Parameter,
    /// `(maker, class, arguments, attributes)`
    TensorWithAttributes,
    TensorClass,
    StorageClass(Element),
    DType(Element),
    /// Makes what tensh has no form for.
    Unsupported(&'static str),
}

pub(super) const ORDERED_DICT: &str = "collections.OrderedDict";
pub(super) const ENCODE: &str = "_codecs.encode";
pub(super) const TENSOR_V2: &str = "torch._utils._rebuild_tensor_v2";
pub(super) const TENSOR_V3: &str = "torch._utils._rebuild_tensor_v3";
pub(super) const UNTYPED_STORAGE: &str = "torch.storage.UntypedStorage";

const STORAGE_CLASSES: [(&str, &str); 17] = [
    ("torch.BoolStorage", "bool"),
    ("torch.ByteStorage", "uint8"),
    ("torch.CharStorage", "int8"),
    ("torch.ShortStorage", "int16"),
    ("torch.IntStorage", "int32"),
    ("torch.LongStorage", "int64"),
    ("torch.HalfStorage", "float16"),
    ("torch.BFloat16Storage", "bfloat16"),
    ("torch.FloatStorage", "float32"),
    ("torch.DoubleStorage", "float64"),
    ("torch.ComplexFloatStorage", "complex64"),
    ("torch.ComplexDoubleStorage", "complex128"),
    ("torch.QInt8Storage", "qint8"),
    ("torch.QUInt8Storage", "quint8"),
    ("torch.QInt32Storage", "qint32"),
    ("torch.QUInt4x2Storage", "quint4x2"),
    ("torch.QUInt2x4Storage", "quint2x4"),
];

const FOREIGN_DTYPES: [(&str, usize); 16] = [
    ("complex32", 4),
    ("bcomplex32", 4),
    ("complex64", 8),
    ("complex128", 16),
    ("qint8", 1),
    ("quint8", 1),
    ("qint32", 4),
    ("quint4x2", 1),
    ("quint2x4", 1),
    ("float4_e2m1fn_x2", 1),
    ("float8_e5m3fnu", 1),
    ("bits8", 1),
    ("bits16", 2),
    ("bits1x8", 1),
    ("bits2x4", 1),
    ("bits4x2", 1),
];

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    Some(match name {
        ORDERED_DICT | "collections.Counter" => Meaning::Dict,
        "torch.Size" | "builtins.set" | "__builtin__.set" => Meaning::Sequence,
        ENCODE | "builtins.bytearray" | "__builtin__.bytearray" | "builtins.bytes" | "__builtin__.bytes" => {
            Meaning::Bytes
        }
        "torch.device" => Meaning::Device,
        TENSOR_V2 | "torch._utils._rebuild_tensor" => Meaning::Tensor { with_dtype: false },
        TENSOR_V3 => Meaning::Tensor { with_dtype: true },
        "torch._utils._rebuild_parameter" | "torch._utils._rebuild_parameter_with_state" => {
            Meaning::Parameter
        }
        "torch._tensor._rebuild_from_type_v2" => Meaning::TensorWithAttributes,
        "torch.Tensor" | "torch.nn.parameter.Parameter" => Meaning::TensorClass,
        UNTYPED_STORAGE => Meaning::StorageClass(Element::Known(DType::U8)),
        "torch._utils._rebuild_sparse_tensor" => Meaning::Unsupported("a sparse tensor"),
        "torch.serialization._get_layout" => Meaning::Unsupported("a tensor layout"),
        "torch._utils._rebuild_qtensor" => Meaning::Unsupported("a quantized tensor"),
        "torch.per_tensor_affine" | "torch.per_channel_affine" => {
            Meaning::Unsupported("a quantization scheme")
        }
        "torch._utils._rebuild_nested_tensor" => Meaning::Unsupported("a nested tensor"),
        "torch._utils._rebuild_meta_tensor_no_storage" => Meaning::Unsupported("a meta tensor"),
        "builtins.complex" | "__builtin__.complex" => Meaning::Unsupported("a complex number"),
        _ => {
            // Old files name the classes in `torch.cuda`.
            let name = name.replacen("torch.cuda.", "torch.", 1);
            match STORAGE_CLASSES.iter().find(|(class, _)| *class == name) {
                Some((_, dtype)) => Meaning::StorageClass(element(dtype)?),
                None => Meaning::DType(element(name.strip_prefix("torch.")?)?),
            }
        }
    })
}

fn element(dtype: &str) -> Option<Element> {
    let foreign = FOREIGN_DTYPES.iter().find(|(name, _)| *name == dtype);
    DType::from_name(dtype)
        .map(Element::Known)
        .or(foreign.map(|&(name, size)| Element::Foreign { name, size }))
}

/// The class of a storage of this dtype. The newer dtypes have none.
pub(super) fn storage_class(dtype: DType) -> Option<&'static str> {
    STORAGE_CLASSES.iter().find(|(_, name)| *name == dtype.name()).map(|(class, _)| *class)
}
