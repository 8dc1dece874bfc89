//! Runs of bytes in a file, plain or deflated, and reading them with their checksums verified.
//!
//! An [`Extent`] never claims more bytes than its file can supply, so its length is safe to allocate.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;
use std::sync::Arc;

use flate2::bufread::DeflateDecoder;
use parking_lot::Mutex;

use super::io_error;
use crate::backend::cpu::{Stop, split};
use crate::base::{Result, fail, interrupt};

/// The most that deflate can expand its input.
const MAX_INFLATION: u64 = 1032;

/// The bytes of one storage, or of a whole file or archive entry.
#[derive(Clone, Debug)]
pub(super) struct Extent {
    file: Arc<File>,
    start: u64,
    /// The length in the file, if the bytes are deflated.
    deflated: Option<u64>,
    /// The bytes before ours that the checksum or the compressed stream also covers.
    prefix: u64,
    len: u64,
    checksum: Option<u32>,
    /// The width of the big-endian elements that reading turns round.
    pub swap: Option<usize>,
}

impl Extent {
    /// A whole file.
    pub fn open(path: &Path) -> Result<Extent> {
        // Asked before opening, which would wait for ever on a pipe.
        let metadata = std::fs::metadata(path).map_err(io_error)?;
        if metadata.is_dir() {
            fail!(File, "it is a folder"; "name a file in it, such as model.safetensors or model.safetensors.index.json");
        } else if !metadata.is_file() {
            fail!(File, "it is not a regular file"; "copy the data to a file first");
        }
        let file = File::open(path).map_err(io_error)?;
        let len = file.metadata().map_err(io_error)?.len();
        Ok(Extent {
            file: Arc::new(file),
            start: 0,
            deflated: None,
            prefix: 0,
            len,
            checksum: None,
            swap: None,
        })
    }

    pub fn len(&self) -> u64 {
        self.len
    }

    /// Where it starts in the file.
    pub fn start(&self) -> u64 {
        self.start
    }

    /// A part of a whole file.
    pub fn part(&self, offset: u64, len: u64) -> Result<Extent> {
        self.require(offset, len)?;
        Ok(Extent { start: self.start + offset, len, ..self.clone() })
    }

    /// What a deflated part of a file expands to.
    pub fn inflated(self, len: u64) -> Result<Extent> {
        if len > self.len.saturating_mul(MAX_INFLATION) {
            fail!(File, "it is corrupt: {} compressed bytes cannot hold the {len} that they claim", self.len);
        }
        Ok(Extent { deflated: Some(self.len), len, ..self })
    }

    /// The same bytes, which must have this CRC-32.
    pub fn with_checksum(self, checksum: Option<u32>) -> Extent {
        Extent { checksum, ..self }
    }

    /// What follows a header of `len` bytes that has been read.
    pub fn after(&self, len: u64) -> Extent {
        Extent { prefix: self.prefix + len, len: self.len - len, ..self.clone() }
    }

    /// Fails unless there are `len` bytes at `offset`.
    pub fn require(&self, offset: u64, len: u64) -> Result<()> {
        let end = u128::from(offset) + u128::from(len) + u128::from(self.prefix);
        if end > u128::from(self.prefix + self.len) {
            fail!(File, "it is truncated: it needs {end} bytes and has {}", self.prefix + self.len;
                "if it was downloaded or copied, fetch it again");
        }
        Ok(())
    }

    pub fn reader(&self) -> Reader<'_> {
        Reader { extent: self, position: 0, checksum: crc32fast::Hasher::new(), inflater: None }
    }

    /// The bytes in the file, as they are stored.
    pub fn window(&self) -> Window {
        let end = self.start + self.deflated.unwrap_or(self.prefix + self.len);
        Window { file: self.file.clone(), position: self.start, end }
    }

    /// All the bytes of a header or the like, which is called `what` if it is longer than `limit`.
    pub fn to_vec(&self, what: &str, limit: u64) -> Result<Vec<u8>> {
        if self.len > limit {
            fail!(File, "{what} has {} bytes, and the limit is {limit}", self.len);
        }
        let (mut bytes, mut reader) = (Vec::new(), self.reader());
        // Grown as the bytes arrive, since a deflated entry may hold fewer than it claims.
        while (bytes.len() as u64) < self.len {
            let done = bytes.len();
            bytes.resize(done + (self.len - done as u64).min(PIECE as u64) as usize, 0);
            reader.read_at(done as u64, &mut bytes[done..])?;
        }
        Ok(bytes)
    }

    /// Reads all the bytes, on several threads where they are not compressed. Tells `advance` of each step.
    pub fn read_all(&self, out: &mut [u8], advance: &mut dyn FnMut(u64)) -> Result<()> {
        let mut reader = self.reader();
        for (index, batch) in out.chunks_mut(BATCH).enumerate() {
            reader.read_at((index * BATCH) as u64, batch)?;
            advance(batch.len() as u64);
        }
        Ok(())
    }
}

/// Bytes that one thread reads at a time: few enough to be in its cache for the checksum.
const PIECE: usize = 1 << 19;
/// Bytes between two looks at the interrupt flag.
const BATCH: usize = 32 << 20;

/// Reads an [`Extent`] at any offsets. The checksum is verified if the reads go from the start to the end.
pub(super) struct Reader<'a> {
    extent: &'a Extent,
    /// How many bytes, the prefix included, have been read in order.
    position: u64,
    checksum: crc32fast::Hasher,
    inflater: Option<DeflateDecoder<BufReader<Window>>>,
}

impl Reader<'_> {
    pub fn read_at(&mut self, offset: u64, out: &mut [u8]) -> Result<()> {
        interrupt::check()?;
        let extent = self.extent;
        extent.require(offset, out.len() as u64)?;
        let target = extent.prefix + offset;
        if extent.deflated.is_some() || (extent.checksum.is_some() && offset == 0) {
            self.seek(target)?;
        }
        if target == self.position {
            self.read_next(out)?;
        } else {
            read_pieces(&extent.file, extent.start + target, out, None)?;
        }
        if let Some(width) = extent.swap {
            out.chunks_exact_mut(width).for_each(<[u8]>::reverse);
        }
        Ok(())
    }

    fn seek(&mut self, target: u64) -> Result<()> {
        if target < self.position {
            *self = self.extent.reader();
        }
        let mut skipped = vec![0; (target - self.position).min(PIECE as u64) as usize];
        while self.position < target {
            interrupt::check()?;
            self.read_next(&mut skipped[..(target - self.position).min(PIECE as u64) as usize])?;
        }
        Ok(())
    }

    fn read_next(&mut self, out: &mut [u8]) -> Result<()> {
        let extent = self.extent;
        if extent.deflated.is_some() {
            let open = || DeflateDecoder::new(BufReader::with_capacity(1 << 16, extent.window()));
            if let Err(error) = self.inflater.get_or_insert_with(open).read_exact(out) {
                fail!(File, "its compressed data is corrupt: {error}");
            }
            self.checksum.update(out);
        } else {
            let checksum = extent.checksum.map(|_| &mut self.checksum);
            read_pieces(&extent.file, extent.start + self.position, out, checksum)?;
        }
        self.position += out.len() as u64;
        let finished = self.position == extent.prefix + extent.len;
        if finished && extent.checksum.is_some_and(|stated| stated != self.checksum.clone().finalize()) {
            fail!(File, "it is corrupt: the bytes at offset {} do not match their CRC-32", extent.start;
                "if it was downloaded or copied, fetch it again");
        }
        Ok(())
    }
}

/// Fills `out` from the file, and continues `checksum` over it.
fn read_pieces(
    file: &File,
    start: u64,
    out: &mut [u8],
    checksum: Option<&mut crc32fast::Hasher>,
) -> Result<()> {
    let summed = checksum.is_some();
    let mut sums = vec![crc32fast::Hasher::new(); out.len().div_ceil(PIECE)];
    let count = sums.len();
    let pieces = Mutex::new(out.chunks_mut(PIECE).zip(&mut sums).enumerate());
    split(count, PIECE, Stop::OnInterrupt, &|share| {
        for (index, (piece, sum)) in share.filter_map(|_| pieces.lock().next()) {
            read_exact_at(file, piece, start + (index * PIECE) as u64).map_err(io_error)?;
            if summed {
                sum.update(piece);
            }
        }
        Ok(())
    })?;
    if let Some(checksum) = checksum {
        sums.iter().for_each(|sum| checksum.combine(sum));
    }
    Ok(())
}

fn read_exact_at(file: &File, mut out: &mut [u8], mut position: u64) -> io::Result<()> {
    while !out.is_empty() {
        #[cfg(unix)]
        let count = std::os::unix::fs::FileExt::read_at(file, out, position);
        #[cfg(windows)]
        let count = std::os::windows::fs::FileExt::seek_read(file, out, position);
        match count {
            Ok(0) => return Err(io::Error::other("it became shorter while it was being read")),
            Ok(count) => (out, position) = (&mut out[count..], position + count as u64),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}

/// A part of a file as a stream with a position of its own.
pub(super) struct Window {
    file: Arc<File>,
    position: u64,
    end: u64,
}

impl Read for Window {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let count = self.end.saturating_sub(self.position).min(out.len() as u64) as usize;
        read_exact_at(&self.file, &mut out[..count], self.position)?;
        self.position += count as u64;
        Ok(count)
    }
}

/// Positions count from the start of the file.
impl io::Seek for Window {
    fn seek(&mut self, to: io::SeekFrom) -> io::Result<u64> {
        let position = match to {
            io::SeekFrom::Start(position) => Some(position),
            io::SeekFrom::End(step) => self.end.checked_add_signed(step),
            io::SeekFrom::Current(step) => self.position.checked_add_signed(step),
        };
        self.position = position.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
