//! Copies of rectangles and runs that keep the bits: the loop that suits each arrangement.

use super::isa::vectorized;
use super::number::{load, store};
use super::plane::Plane;
use super::scratch::Buffer;
use super::walk::{offset, pieces};

/// Copies elements of type `T`, of which `N` make 16 bytes.
///
/// # Safety
///
/// As for [`transfer`](super::plane::transfer).
#[inline]
pub unsafe fn copy<T: Copy, const N: usize>(to: Plane, from: Plane, rows: usize, columns: usize) {
    let size = size_of::<T>() as isize;
    // SAFETY: the caller's promise; each arm touches only the rectangle.
    unsafe {
        if to.across == size && from.across == size {
            if from.down == 0 && rows >= 2 * REPEATS && columns <= 4 * N && to.is_one_run(columns) {
                return repeat_row(to, from, rows, columns * size as usize);
            }
            return copy_rows(to, from, rows, columns * size as usize);
        }
        if to.across == size && from.across == 0 && columns >= N && rows >= 4 {
            return spread_column::<T, N>(to, from, rows, columns);
        }
        let is_turned = to.across == size && from.down == size;
        if is_turned && from.across != 0 && is_crowded::<N>(to.down) && rows.min(columns) >= 4 * N {
            return turn_through_stage::<T, N>(to, from, rows, columns);
        }
        if is_turned && (2..=4).contains(&columns) && rows >= 16 && to.is_one_run(columns) {
            return interleave::<T>(to, from, rows, columns);
        }
        #[cfg(target_arch = "x86_64")]
        if is_turned && (from.across != 0 || columns < 4 * N) && super::isa::has_avx2() {
            let (to, from) = ((to.address, to.down), (from.address, from.across));
            if rows >= N && columns >= 2 * N {
                return super::x86::transpose::<N, true>(to, from, rows, columns);
            } else if rows >= 2 * N && columns >= N {
                return super::x86::transpose::<N, false>(to, from, rows, columns);
            }
        }
        if columns < 8 && rows > columns {
            // Few long loops beat many short ones, in pieces that stay in the cache.
            for (row, height) in pieces(rows, 256) {
                copy_strided::<T>(to.at(row, 0).transposed(), from.at(row, 0).transposed(), columns, height);
            }
        } else {
            copy_strided::<T>(to, from, rows, columns)
        }
    }
}

/// Whether the `4 * N` rows that a transposition writes at a time share so few cache sets that a line is gone
/// before it is written whole.
#[inline(always)]
fn is_crowded<const N: usize>(pitch: isize) -> bool {
    const NEAR: isize = 8;
    pitch > NEAR && (pitch + NEAR) % (16384 / N.max(4) as isize) <= 2 * NEAR
}

/// Transposes into a buffer, from which such rows can be written one at a time.
#[inline(never)]
unsafe fn turn_through_stage<T: Copy, const N: usize>(to: Plane, from: Plane, rows: usize, columns: usize) {
    const ROWS: usize = 64;
    let mut buffer = Buffer::<{ ROWS * 256 }>::new();
    for (row, height) in pieces(rows, ROWS) {
        for (column, width) in pieces(columns, 16 * N) {
            let stage = Plane::packed(buffer.address(), to.dtype, width);
            // SAFETY: the piece lies within both planes, and fits the buffer.
            unsafe {
                copy::<T, N>(stage, from.at(row, column), height, width);
                copy_rows(to.at(row, column), stage, height, width * size_of::<T>());
            }
        }
    }
}

/// How many copies of a short row make a whole number of cache lines, whatever its length.
const REPEATS: usize = 64;

/// Fills a run with `rows` copies of `len` bytes: the first few one by one, and the rest from those.
#[inline(never)]
unsafe fn repeat_row(to: Plane, from: Plane, rows: usize, len: usize) {
    let (block, whole) = (Plane { down: 0, ..to }, rows / REPEATS);
    let blocks = Plane { down: to.down * REPEATS as isize, ..to };
    // SAFETY: the caller's promise, and the first block is complete before it is read.
    unsafe {
        copy_rows(to, from, REPEATS, len);
        copy_rows(blocks.at(1, 0), block, whole - 1, REPEATS * len);
        copy_rows(blocks.at(whole, 0), block, 1, rows % REPEATS * len);
    }
}

/// Fills each row, of at least 16 bytes, with one element of a column.
unsafe fn spread_column<T: Copy, const N: usize>(to: Plane, from: Plane, rows: usize, columns: usize) {
    /// Stores `PARTS` times 16 bytes at once. The last store overlaps the one before it.
    #[inline(always)]
    unsafe fn by<T: Copy, const N: usize, const PARTS: usize>(
        to: Plane,
        from: Plane,
        rows: usize,
        columns: usize,
    ) {
        let (step, last) = (16 * PARTS, (columns - N * PARTS) * size_of::<T>());
        for row in 0..rows {
            // SAFETY: the caller's promise, and every store lies within its row.
            unsafe {
                let (target, repeated) = (to.row(row), [[load::<T>(from.row(row), 0); N]; PARTS]);
                store(target, 0, repeated);
                let mut at = step - target % step;
                while PARTS == 4 && last > step && at < last {
                    store(target + at, 0, repeated);
                    at += step;
                }
                store(target + last, 0, repeated);
            }
        }
    }
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            match columns / N {
                1 => by::<T, N, 1>(to, from, rows, columns),
                2 | 3 => by::<T, N, 2>(to, from, rows, columns),
                _ => by::<T, N, 4>(to, from, rows, columns),
            }
        },
    )
}

/// Weaves two to four contiguous columns into one run, as from planes of colour to pixels.
unsafe fn interleave<T: Copy>(to: Plane, from: Plane, rows: usize, columns: usize) {
    #[inline(always)]
    unsafe fn weave<T: Copy, const COLUMNS: usize>(to: Plane, from: Plane, rows: usize) {
        for row in 0..rows {
            // SAFETY: the caller's promise.
            unsafe {
                let mut pixel = [load::<T>(from.address, row); COLUMNS];
                for (column, channel) in pixel.iter_mut().enumerate() {
                    *channel = load(offset(from.address, column, from.across), row);
                }
                for (column, channel) in pixel.iter().enumerate() {
                    store(to.address, row * COLUMNS + column, *channel);
                }
            }
        }
    }
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            match columns {
                2 => weave::<T, 2>(to, from, rows),
                3 => weave::<T, 3>(to, from, rows),
                _ => weave::<T, 4>(to, from, rows),
            }
        },
    )
}

unsafe fn copy_strided<T: Copy>(to: Plane, from: Plane, rows: usize, columns: usize) {
    /// With the step a constant, the loop uses vectors.
    #[inline(always)]
    unsafe fn every<T: Copy, const STEP: isize>(to: Plane, from: Plane, rows: usize, columns: usize) {
        for row in 0..rows {
            let (target, source) = (to.row(row), from.row(row) as *const T);
            // SAFETY: the caller's promise.
            unsafe {
                let first = *source;
                for column in 0..columns {
                    store(
                        target,
                        column,
                        if STEP == 0 { first } else { *source.offset(column as isize * STEP) },
                    );
                }
            }
        }
    }
    let size = size_of::<T>() as isize;
    if to.across == size && columns >= 16 && (-size..=4 * size).contains(&from.across) {
        return vectorized(
            #[inline(always)]
            // SAFETY: the caller's promise.
            move || unsafe {
                match from.across / size {
                    -1 => every::<T, -1>(to, from, rows, columns),
                    0 => every::<T, 0>(to, from, rows, columns),
                    1 => copy_rows(to, from, rows, columns * size as usize),
                    2 => every::<T, 2>(to, from, rows, columns),
                    3 => every::<T, 3>(to, from, rows, columns),
                    _ => every::<T, 4>(to, from, rows, columns),
                }
            },
        );
    }
    for row in 0..rows {
        let (target, source) = (to.row(row), from.row(row));
        for column in 0..columns {
            // SAFETY: the caller's promise.
            unsafe {
                store::<T>(offset(target, column, to.across), 0, load(offset(source, column, from.across), 0))
            }
        }
    }
}

/// Copies `rows` runs of `len` bytes.
#[inline]
unsafe fn copy_rows(to: Plane, from: Plane, rows: usize, len: usize) {
    if to.address == from.address {
        return;
    }
    vectorized(
        #[inline(always)]
        // SAFETY: the caller's promise.
        move || unsafe {
            copy_runs(
                rows,
                len,
                #[inline(always)]
                |row| (to.row(row), from.row(row)),
            )
        },
    )
}

/// Copies `len` bytes.
///
/// # Safety
///
/// Both runs are valid and distinct.
#[inline(always)]
pub unsafe fn copy_bytes(to: usize, from: usize, len: usize) {
    // SAFETY: the caller's promise.
    unsafe { copy_runs(1, len, |_| (to, from)) }
}

/// Copies `count` runs of `len` bytes, each to and from the addresses that `places` gives for its number.
///
/// # Safety
///
/// The runs of each pair are valid and distinct.
#[inline(always)]
pub unsafe fn copy_runs(count: usize, len: usize, places: impl Fn(usize) -> (usize, usize)) {
    /// Copies runs of `STEP` bytes or more. Unless `LONG`, they have at most twice as many.
    #[inline(always)]
    unsafe fn by<const STEP: usize, const LONG: bool>(
        count: usize,
        len: usize,
        places: &impl Fn(usize) -> (usize, usize),
    ) {
        for run in 0..count {
            let (to, from) = places(run);
            // SAFETY: every move lies within the runs.
            unsafe {
                store::<[u8; STEP]>(to, 0, load(from, 0));
                // Between the two ends, the stores are aligned.
                let mut at = STEP - to % STEP;
                while LONG && at + STEP < len {
                    store::<[u8; STEP]>(to + at, 0, load(from + at, 0));
                    at += STEP;
                }
                store::<[u8; STEP]>(to + len - STEP, 0, load(from + len - STEP, 0));
            }
        }
    }
    // SAFETY: the caller's promise, and each arm's length is in the range that it asks for.
    unsafe {
        match len {
            0 => {}
            // Up to here, plain moves start sooner than the string instruction in `memcpy`.
            8193.. => (0..count)
                .map(places)
                .for_each(|(to, from)| (to as *mut u8).copy_from_nonoverlapping(from as _, len)),
            64.. => by::<64, true>(count, len, &places),
            32.. => by::<32, false>(count, len, &places),
            16.. => by::<16, false>(count, len, &places),
            8.. => by::<8, false>(count, len, &places),
            4.. => by::<4, false>(count, len, &places),
            2.. => by::<2, false>(count, len, &places),
            1 => by::<1, false>(count, len, &places),
        }
    }
}
