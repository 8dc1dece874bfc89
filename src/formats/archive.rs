//! Zip archives, the container of .npz and PyTorch files.
//!
//! No two entries share bytes, so all of them together hold no more than the file can expand to.

use std::io::{self, BufReader, Seek, Write};

use zip::result::ZipError;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipArchive, ZipWriter};

use super::extent::Extent;
use super::io_error;
use super::value::quoted;
use crate::base::{Code, Error, Result, fail};

/// The first bytes of an archive that has entries.
pub(super) const MAGIC: &[u8] = b"PK\x03\x04";

/// The files in an archive, in its order.
pub(super) fn entries(file: &Extent) -> Result<Vec<(String, Extent)>> {
    let mut archive = ZipArchive::new(BufReader::with_capacity(1024, file.window())).map_err(|error| {
        Error::new(
            Code::File,
            format!("it is truncated or corrupt: its zip directory is unreadable ({error})"),
        )
        .with_hint("if it was downloaded or copied, fetch it again")
    })?;
    let corrupt = |error: ZipError| Error::new(Code::File, format!("a zip entry is corrupt: {error}"));
    let (mut entries, mut ranges) = (Vec::new(), Vec::new());
    for index in 0..archive.len() {
        let entry = archive.by_index_raw(index).map_err(corrupt)?;
        let name = entry.name().to_owned();
        if entry.is_dir() {
            continue;
        } else if entry.encrypted() {
            fail!(File, "its entry {} is encrypted", quoted(&name));
        }
        let stored = file.part(entry.data_start().unwrap_or(u64::MAX), entry.compressed_size())?;
        ranges.push((entry.header_start(), stored.start() + stored.len()));
        let extent = match entry.compression() {
            CompressionMethod::Stored => stored,
            CompressionMethod::Deflated => stored.inflated(entry.size())?,
            method => {
                fail!(File, "its entry {} is compressed with {method}", quoted(&name);
                    "tensh reads stored and deflated entries")
            }
        };
        // PyTorch leaves the checksum 0 when it is told not to compute one.
        entries.push((name, extent.with_checksum(Some(entry.crc32()).filter(|&crc| crc != 0))));
    }
    ranges.sort_unstable();
    if ranges.windows(2).any(|pair| pair[0].1 > pair[1].0) {
        fail!(File, "its zip entries overlap, as those of a zip bomb do");
    }
    Ok(entries)
}

/// Writes an archive whose stored entries start at multiples of 64 bytes, so that readers can map them.
pub(super) struct Writer<W: Write + Seek>(Option<ZipWriter<W>>);

impl<W: Write + Seek> Writer<W> {
    pub fn new(out: W) -> Self {
        Writer(Some(ZipWriter::new(out)))
    }

    /// Begins an entry of about `len` bytes.
    pub fn entry(&mut self, name: &str, len: usize, compress: bool) -> Result<&mut impl Write> {
        if name.len() > usize::from(u16::MAX) {
            fail!(File, "the name {} is longer than a zip archive allows", quoted(name));
        }
        let options = SimpleFileOptions::default().large_file(len >= 0xf000_0000);
        let options = match compress {
            true => options.compression_method(CompressionMethod::Deflated),
            false => options.compression_method(CompressionMethod::Stored).with_alignment(64),
        };
        let zip = self.0.as_mut().expect("only finish and drop take the writer");
        zip.start_file(name, options).map_err(write_error)?;
        Ok(zip)
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.take().map(ZipWriter::finish).transpose().map(drop).map_err(write_error)
    }
}

fn write_error(error: ZipError) -> Error {
    io_error(match error {
        ZipError::Io(error) => error,
        other => io::Error::other(other),
    })
}
