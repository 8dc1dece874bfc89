//! NumPy's .npy (a Python dict literal, then the elements) and .npz (a zip archive of those).

use std::io::{Seek, Write};

use super::extent::Extent;
use super::save::{named_tensors, nbytes, write_elements};
use super::stored::{Contents, Item, Stored};
use super::value::{Value, quoted, subject};
use super::{archive, io_error, within};
use crate::base::{DType, Dims, Result, fail};
use crate::layout::Layout;
use crate::tensor::Tensor;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// NumPy's own limit is 10,000.
const MAX_HEADER: u32 = 1 << 20;

const TYPE_CODES: [(DType, &str); 12] = [
    (DType::Bool, "b1"),
    (DType::U8, "u1"),
    (DType::I8, "i1"),
    (DType::U16, "u2"),
    (DType::I16, "i2"),
    (DType::U32, "u4"),
    (DType::I32, "i4"),
    (DType::U64, "u8"),
    (DType::I64, "i8"),
    (DType::F16, "f2"),
    (DType::F32, "f4"),
    (DType::F64, "f8"),
];

pub(super) fn read_npy(file: &Extent) -> Result<Contents> {
    let (item, data) = read_array(file, 0)?;
    Ok(Contents::new(file, Value::Tensor(item), vec![data]))
}

pub(super) fn read_npz(file: &Extent) -> Result<Contents> {
    let (mut entries, mut storages) = (Vec::new(), Vec::new());
    for (name, extent) in archive::entries(file)? {
        let Some(name) = name.strip_suffix(".npy") else {
            fail!(File, "its entry {} is not a .npy file", quoted(&name); "if this is a PyTorch file, name it .pt");
        };
        let (item, data) = read_array(&extent, storages.len()).map_err(within(name))?;
        entries.push((name.to_owned(), Value::Tensor(item)));
        storages.push(data);
    }
    Ok(Contents::new(file, Value::map(entries), storages))
}

fn read_array(extent: &Extent, storage: usize) -> Result<(Item, Extent)> {
    let (mut reader, mut lead, mut len) = (extent.reader(), [0; 8], [0; 4]);
    reader.read_at(0, &mut lead)?;
    let width = match lead.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some(version) => fail!(File, "it has the unknown .npy version {}.{}", version[0], version[1]),
        None => fail!(File, "it does not start as a .npy file does"),
    };
    reader.read_at(8, &mut len[..width])?;
    let (start, len) = (8 + width as u64, u32::from_le_bytes(len));
    if len > MAX_HEADER {
        fail!(File, "its header has {len} bytes, and the limit is {MAX_HEADER}");
    }
    let mut text = vec![0; len as usize];
    reader.read_at(start, &mut text)?;
    let text = String::from_utf8_lossy(&text);
    let Some(Header { descr, fortran, sizes }) = Header::parse(&text) else {
        fail!(File, "its header is corrupt: {}", quoted(text.trim_end()));
    };
    let mut data = extent.after(start + u64::from(len));
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let Some(&(dtype, _)) = TYPE_CODES.iter().find(|(_, known)| *known == code) else {
        return Ok((Item::foreign(storage, foreign_name(code), sizes)?, data));
    };
    let tensor = Stored::packed(storage, dtype, sizes, fortran)?;
    data.require(0, tensor.nbytes())?;
    if data.len() > tensor.nbytes() {
        fail!(File, "it has {} bytes after the {} of its elements", data.len() - tensor.nbytes(), tensor.nbytes();
            "several arrays saved to one open file cannot be told from corruption; save them with numpy.savez");
    }
    data.swap = descr.starts_with('>').then_some(dtype.size());
    Ok((Item::Tensor(tensor), data))
}

fn foreign_name(code: &str) -> &str {
    match code {
        "c8" => "complex64",
        "c16" => "complex128",
        "f16" => "float128",
        "O" => "object",
        _ if code.starts_with('[') => "structured",
        _ if code.starts_with('U') => "str",
        _ => code,
    }
}

#[derive(Debug, PartialEq)]
struct Header<'a> {
    descr: &'a str,
    fortran: bool,
    sizes: Dims,
}

impl Header<'_> {
    fn parse(text: &str) -> Option<Header<'_>> {
        let (mut descr, mut fortran, mut sizes) = (None, None, None);
        for entry in split_outside_brackets(unwrap(text, '{', '}')?, ',') {
            let [key, value] = split_outside_brackets(entry, ':')[..] else { return None };
            match unquote(key)? {
                "descr" => descr = unquote(value).or(Some(value).filter(|fields| fields.starts_with('['))),
                "fortran_order" => fortran = ["False", "True"].iter().position(|word| *word == value),
                "shape" => {
                    // Python 2 wrote `3L`.
                    let parts = split_outside_brackets(unwrap(value, '(', ')')?, ',');
                    sizes = parts.iter().map(|size| size.trim_end_matches('L').parse().ok()).collect();
                }
                _ => return None,
            }
        }
        Some(Header { descr: descr?, fortran: fortran? == 1, sizes: sizes? })
    }
}

fn unwrap(text: &str, open: char, close: char) -> Option<&str> {
    text.trim().strip_prefix(open)?.strip_suffix(close)
}

fn unquote(text: &str) -> Option<&str> {
    unwrap(text, '\'', '\'').or_else(|| unwrap(text, '"', '"'))
}

/// The trimmed parts of a Python literal between separators. The last separator may have nothing after it.
fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut parts, mut start, mut depth, mut quote) = (Vec::new(), 0, 0, None);
    for (at, c) in text.char_indices() {
        match c {
            _ if quote.is_some() => quote = quote.filter(|&open| open != c),
            '\'' | '"' => quote = Some(c),
            '(' | '[' => depth += 1,
            ')' | ']' => depth -= 1,
            _ if c == separator && depth == 0 => {
                parts.push(text[start..at].trim());
                start = at + 1;
            }
            _ => {}
        }
    }
    parts.extend(Some(text[start..].trim()).filter(|last| !last.is_empty()));
    parts
}

pub(super) fn write_npy(value: &Value, out: &mut impl Write) -> Result<()> {
    let Value::Tensor(tensor) = value else {
        fail!(File, "a .npy file holds one tensor, not {}", value.kind(); "save a map as .npz or .safetensors, and anything else as .pt");
    };
    write_array("", tensor, out)
}

pub(super) fn write_npz(value: &Value, out: impl Write + Seek, compress: bool) -> Result<()> {
    let mut archive = archive::Writer::new(out);
    for (name, tensor) in named_tensors(value, ".npz")? {
        write_array(name, tensor, archive.entry(&format!("{name}.npy"), nbytes(tensor), compress)?)?;
    }
    archive.finish()
}

fn write_array(name: &str, tensor: &Tensor, out: &mut impl Write) -> Result<()> {
    let (dtype, layout) = (tensor.dtype(), tensor.layout());
    let Some((_, code)) = TYPE_CODES.iter().find(|(known, _)| *known == dtype) else {
        fail!(File, "{} is {dtype}, which NumPy does not have", subject(name);
            "convert it with `.float()`, or save as .safetensors or .pt");
    };
    let reversed = Tensor::from_storage(
        &tensor.storage(),
        dtype,
        Layout::from_axes(layout.axes().rev(), layout.offset()),
    )?;
    let fortran = !tensor.is_contiguous() && reversed.is_contiguous();
    let mut header = format!(
        "{{'descr': '{}{code}', 'fortran_order': {}, 'shape': ({}), }}",
        if dtype.size() == 1 { '|' } else { '<' },
        if fortran { "True" } else { "False" },
        tensor.shape().iter().map(|size| format!("{size},")).collect::<Vec<_>>().join(" "),
    );
    let lead = MAGIC.len() + 4;
    header += &" ".repeat(63 - (lead + header.len()) % 64);
    header.push('\n');
    let start = [MAGIC, &[1, 0], &(header.len() as u16).to_le_bytes(), header.as_bytes()].concat();
    out.write_all(&start).map_err(io_error)?;
    write_elements(if fortran { &reversed } else { tensor }, out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn headers_of_other_writers_parse() {
        let header = |descr, fortran, sizes: &[i64]| Some(Header { descr, fortran, sizes: sizes.into() });
        let parsed = Header::parse;
        assert_eq!(
            parsed("{\"shape\":(3L,4L),\"fortran_order\":True,\"descr\":\">f8\"}\n"),
            header(">f8", true, &[3, 4])
        );
        assert_eq!(
            parsed("{'descr': '|u1', 'fortran_order': False, 'shape': (), }  "),
            header("|u1", false, &[])
        );
        assert_eq!(
            parsed("{'descr': [('a:,)', '<i4')], 'fortran_order': False, 'shape': (2,), }"),
            header("[('a:,)', '<i4')]", false, &[2])
        );
        assert_eq!(parsed("{'descr': '<f4', 'fortran_order': False, 'shape': (2,,3)}"), None);
        assert_eq!(parsed("{'descr': '<f4', 'shape': (2,)}"), None);
    }
}
