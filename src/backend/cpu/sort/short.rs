//! Sorts many short rows side by side, by counting for each element those that go before it.

use super::key::{Coding, Entry, Key};
use crate::backend::cpu::isa::vectorized;
use crate::backend::cpu::number::{load, store};
use crate::backend::cpu::plane::{Plane, transfer};
use crate::backend::cpu::scratch::Buffer;
use crate::base::DType;

/// The longest row.
pub const LENGTH: usize = 32;
/// The most rows.
pub const ROWS: usize = 64;
const ROOM: usize = 8 * LENGTH * ROWS;

/// Writes the first `keep` of each sorted row.
///
/// # Safety
///
/// The planes are valid and distinct.
#[inline(never)]
pub unsafe fn sort<K: Key>(
    coding: Coding<K>,
    [values, positions, input]: [Plane; 3],
    rows: usize,
    length: usize,
    keep: usize,
) {
    let mut buffers = [(); 4].map(|()| Buffer::<ROOM>::new());
    let [elements, keys, kept, places] = buffers.each_mut().map(Buffer::address);
    let mut buffers = [(); 2].map(|()| Buffer::<{ 2 * ROOM + 16 }>::new());
    let [entries, sorted] = buffers.each_mut().map(Buffer::address);
    let (dtype, spare) = (input.dtype, rows * keep);
    // SAFETY: the caller's promise, and the buffers have room for all the rows and a spare entry.
    unsafe {
        if rows < ROWS {
            (elements as *mut u8).write_bytes(0, length * ROWS * dtype.size());
        }
        transfer(Plane::packed(elements, dtype, ROWS).transposed(), input, rows, length);
        coding.encode(entries, elements, 0, length * ROWS);
        vectorized(
            #[inline(always)]
            move || {
                for index in 0..length * ROWS {
                    store(keys, index, load::<Entry<K>>(entries, index).key());
                }
                let mut ranks = [K::of(0); ROWS];
                for index in 0..length {
                    ranks.fill(K::of(0));
                    let key = |index: usize, row: usize| load::<K>(keys, index * ROWS + row);
                    for other in 0..index {
                        for (row, rank) in ranks[..rows].iter_mut().enumerate() {
                            *rank = *rank + K::of((key(other, row) <= key(index, row)).into());
                        }
                    }
                    for other in index + 1..length {
                        for (row, rank) in ranks[..rows].iter_mut().enumerate() {
                            *rank = *rank + K::of((key(other, row) < key(index, row)).into());
                        }
                    }
                    for (row, &rank) in ranks[..rows].iter().enumerate() {
                        let rank = rank.into() as usize;
                        let place = std::hint::select_unpredictable(rank < keep, row * keep + rank, spare);
                        store::<Entry<K>>(sorted, place, load(entries, index * ROWS + row));
                    }
                }
            },
        );
        coding.decode([kept, places, elements], sorted, spare);
        for index in 0..spare {
            store(places, index, load::<u64>(places, index) / ROWS as u64);
        }
        transfer(values, Plane::packed(kept, dtype, keep), rows, keep);
        transfer(positions, Plane::packed(places, DType::I64, keep), rows, keep);
    }
}
