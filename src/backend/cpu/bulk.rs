//! Long runs of bytes: copied and zeroed on all threads, and written around the cache when they outgrow it.

use super::plane::{Plane, transfer};
use super::pool::split_all;
use super::walk::pieces;

/// Outputs of this many bytes would push themselves out of the last cache before anyone read them.
const STREAM_BYTES: usize = 16 << 20;
const PAGE: usize = 4096;

/// Writes that bypass the cache, which spares reading the lines that they replace. Dropping it publishes them.
pub struct Stream(());

impl Stream {
    /// One for an output of `bytes`, if that pays on this processor.
    #[inline]
    pub fn for_output(bytes: usize) -> Option<Stream> {
        #[cfg(target_arch = "x86_64")]
        let is_able = super::isa::has_avx2();
        #[cfg(not(target_arch = "x86_64"))]
        let is_able = false;
        (bytes >= STREAM_BYTES && is_able).then(|| Stream(()))
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    ///
    /// Both runs are valid and distinct, and the destination is left alone until the stream is dropped.
    #[inline]
    pub unsafe fn write(&self, to: usize, from: usize, len: usize) {
        // SAFETY: the caller's promise, and the processor was asked when the stream was made.
        unsafe {
            #[cfg(target_arch = "x86_64")]
            super::x86::stream(to, from, len);
            #[cfg(not(target_arch = "x86_64"))]
            (to as *mut u8).copy_from_nonoverlapping(from as _, len);
        }
    }

    /// Itself, unless too many of the rectangle's cache lines would be written only in part.
    #[inline]
    pub fn if_suited_to(&self, to: Plane, rows: usize, columns: usize) -> Option<&Stream> {
        let len = columns * to.dtype.size();
        let is_aligned = (to.address | to.down as usize | len).is_multiple_of(64);
        (to.has_dense_rows() && (is_aligned || len >= 1024 || to.is_packed(rows, columns))).then_some(self)
    }

    /// Copies a rectangle between two planes of one dtype that have dense rows.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write).
    #[inline]
    pub unsafe fn write_rows(&self, to: Plane, from: Plane, rows: usize, columns: usize) {
        let is_one_run = to.is_one_run(columns) && from.is_one_run(columns);
        let (rows, columns) = if is_one_run { (1, rows * columns) } else { (rows, columns) };
        for row in 0..rows {
            // SAFETY: the caller's promise.
            unsafe { self.write(to.row(row), from.row(row), columns * to.dtype.size()) }
        }
    }

    /// [`transfer`] to a plane with dense rows.
    ///
    /// # Safety
    ///
    /// As for [`write`](Self::write), and `stage` has room for the rectangle in the destination's dtype.
    pub unsafe fn transfer(&self, to: Plane, from: Plane, rows: usize, columns: usize, stage: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            if from.dtype == to.dtype && from.has_dense_rows() {
                return self.write_rows(to, from, rows, columns);
            }
            let stage = Plane::packed(stage, to.dtype, columns);
            transfer(stage, from, rows, columns);
            self.write_rows(to, stage, rows, columns)
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        #[cfg(target_arch = "x86_64")]
        super::x86::fence();
    }
}

/// Calls `work` with the start and length of parts that cover `len` bytes.
#[inline]
fn in_parts(len: usize, cost: usize, work: impl Fn(usize, usize) + Sync) {
    split_all(len.div_ceil(PAGE), cost * PAGE, |pages| {
        work(pages.start * PAGE, len.min(pages.end * PAGE) - pages.start * PAGE)
    });
}

/// Sets `len` bytes to zero.
///
/// # Safety
///
/// The bytes are writable, and nothing else is using them.
pub unsafe fn zero(address: usize, len: usize) {
    static ZEROS: [u8; PAGE] = [0; PAGE];
    // SAFETY: the parts are distinct and within the run.
    in_parts(len, 1, |start, part| unsafe {
        match Stream::for_output(len) {
            Some(stream) => pieces(part, PAGE)
                .for_each(|(at, len)| stream.write(address + start + at, ZEROS.as_ptr() as usize, len)),
            None => ((address + start) as *mut u8).write_bytes(0, part),
        }
    });
}

/// Copies `len` bytes.
///
/// # Safety
///
/// Both runs are valid and distinct, and nothing else is writing to either.
#[inline]
pub unsafe fn copy(to: usize, from: usize, len: usize) {
    // SAFETY: the parts are distinct and within the runs.
    in_parts(len, 2, |start, part| unsafe {
        match Stream::for_output(len) {
            Some(stream) => stream.write(to + start, from + start, part),
            None => ((to + start) as *mut u8).copy_from_nonoverlapping((from + start) as _, part),
        }
    });
}
