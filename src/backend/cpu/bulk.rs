//! Long runs of bytes: copied and zeroed on all threads, and written around the cache when they outgrow it.

use std::cell::{Cell, UnsafeCell};

use super::isa::Isa;
use super::moves::copy_bytes;
use super::plane::{Plane, transfer};
use super::pool::split_all;
use super::walk::pieces;

/// Outputs of this many bytes would push themselves out of the last cache before anyone read them.
const STREAM_BYTES: usize = 24 << 20;
const PAGE: usize = 4096;
const LINE: usize = 64;

/// Writes that bypass the cache, which spares reading the lines that they replace. Dropping it publishes them.
pub struct Stream {
    /// The start of a cache line, kept back in case the next write completes it.
    unfinished: UnsafeCell<[u8; LINE]>,
    /// Where those bytes end in the destination. At the edge of a line, there are none.
    end: Cell<usize>,
}

impl Stream {
    /// One for an output of `bytes`, if that pays on this processor.
    #[inline]
    pub fn for_output(bytes: usize) -> Option<Stream> {
        (bytes >= STREAM_BYTES && Isa::best() != Isa::Portable)
            .then(|| Stream { unfinished: UnsafeCell::new([0; LINE]), end: Cell::new(0) })
    }

    /// Copies `len` bytes.
    ///
    /// # Safety
    ///
    /// Both runs are valid and distinct, and the destination is left alone until the stream is dropped.
    pub unsafe fn write(&self, to: usize, from: usize, len: usize) {
        let (unfinished, head) = (self.unfinished.get() as usize, to.wrapping_neg() % LINE);
        // SAFETY: the caller's promise. Each part lies within both runs, or within the unfinished line.
        unsafe {
            if to != self.end.get() || len < head {
                self.flush();
                copy_bytes(to, from, head.min(len));
            } else if head > 0 {
                copy_bytes(unfinished + to % LINE, from, head);
                write_lines(to - to % LINE, unfinished, LINE);
            }
            if let Some(rest) = len.checked_sub(head) {
                let tail = rest % LINE;
                write_lines(to + head, from + head, rest - tail);
                if tail > 0 {
                    copy_bytes(unfinished, from + len - tail, tail);
                }
                self.end.set(to + len);
            }
        }
    }

    fn flush(&self) {
        let end = self.end.take();
        if !end.is_multiple_of(LINE) {
            // SAFETY: `write` was promised these bytes of the destination.
            unsafe { copy_bytes(end - end % LINE, self.unfinished.get() as usize, end % LINE) }
        }
    }

    /// Itself, unless too many of the rectangle's cache lines would be written only in part.
    #[inline]
    pub fn if_suited_to(&self, to: Plane, rows: usize, columns: usize) -> Option<&Stream> {
        let len = columns * to.dtype.size();
        let is_aligned = (to.address | to.down as usize | len).is_multiple_of(LINE);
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
        self.flush();
        #[cfg(target_arch = "x86_64")]
        super::x86::fence();
    }
}

/// Copies whole cache lines around the cache.
#[inline]
unsafe fn write_lines(to: usize, from: usize, len: usize) {
    // SAFETY: the caller's promise, and the processor was asked when the stream was made.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        super::x86::stream(to, from, len);
        #[cfg(not(target_arch = "x86_64"))]
        copy_bytes(to, from, len);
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_writes_exactly_its_runs() {
        let source: Vec<u8> = (0..4000).map(|at| (at % 251 + 1) as u8).collect();
        for (len, gap) in (1..200).flat_map(|len| [(len, 0), (len, 1), (len, 70)]) {
            let (mut found, mut wanted) = (vec![0u8; source.len()], vec![0u8; source.len()]);
            let Some(stream) = Stream::for_output(STREAM_BYTES) else { return };
            let to = found.as_mut_ptr() as usize;
            for at in (0..12).map(|run| 3 + run * (len + gap)) {
                wanted[at..at + len].copy_from_slice(&source[at..at + len]);
                // SAFETY: the run lies within both vectors.
                unsafe { stream.write(to + at, source.as_ptr() as usize + at, len) };
            }
            drop(stream);
            assert_eq!(found, wanted, "runs of {len}, {gap} apart");
        }
    }
}
