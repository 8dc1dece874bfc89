//! Stable sorts of rows, whole or in part.
//!
//! Elements become [entries](key) of a key and a position. A stable sort has only one result, so the work may be
//! cut in any way.

mod entries;
mod key;
mod network;
mod short;
mod spread;

use self::entries::{Bucket, CHUNK, Chunk, FEW, deal, scan, sort};
use self::key::{Coding, Entry, Key};
use super::isa::vectorized;
use super::number::store;
use super::plane::{Plane, transfer};
use super::pool::{Stop, num_threads, split};
use super::scratch::{Buffer, Scratch};
use super::walk::{Axis, Nest, pieces};
use crate::backend::kernel::Rows;
use crate::base::{DType, Result};

/// The cost of sorting, for each element.
const COST: usize = 128;

/// Sorts each row and keeps its first `keep` elements.
///
/// # Safety
///
/// It meets Note [Kernel contract].
pub unsafe fn run(rows: &Rows, descending: bool, keep: usize) -> Result<()> {
    let (length, dtype) = (rows.length, rows.nest.operands[0].dtype);
    let (dtypes, lengths) = ([dtype, DType::I64, dtype], [keep, keep, length]);
    let is_staged: [bool; 3] =
        std::array::from_fn(|at| lengths[at] > 1 && rows.steps[at] != dtypes[at].size() as i64);

    // Rows that lie across memory are staged several at a time. The fourth address counts rows.
    let mut tiles = Nest::<4>::of(rows.nest);
    let threads = num_threads();
    let parts = if tiles.count() < threads { threads.min(length / 8192).max(1) } else { 1 };
    let mut axis = tiles.axes[0];
    axis.strides[3] = 1;
    let is_short = length <= short::LENGTH && axis.size >= 8;
    let height = match is_staged.contains(&true) {
        _ if is_short => short::ROWS.min(axis.size),
        true => ((1 << 18) / length).clamp(1, 16).min(axis.size.div_ceil(threads)),
        false => 1,
    };
    let is_staged = is_staged.map(|is_staged| is_staged && !is_short);
    let (narrow, wide) = (Coding::<u32>::new(dtype, descending), Coding::<u64>::new(dtype, descending));
    let is_narrow = dtype.size() <= 4 && length <= u32::MAX as usize;
    tiles.axes[0] = Axis {
        size: axis.size.div_ceil(height),
        strides: axis.strides.map(|stride| stride.wrapping_mul(height as isize)),
    };

    let work = |range| {
        let room =
            |at: usize| Scratch::new(if is_staged[at] { height * lengths[at] } else { 0 }, dtypes[at].size());
        let stages = [room(0)?, room(1)?, room(2)?];
        for addresses in tiles.steps(range) {
            let count = height.min(axis.size - addresses[3]);
            let lying: [Plane; 3] = std::array::from_fn(|at| Plane {
                address: addresses[at],
                dtype: dtypes[at],
                down: axis.strides[at],
                across: rows.steps[at] as isize,
            });
            let dense: [Plane; 3] = std::array::from_fn(|at| {
                if is_staged[at] {
                    Plane::packed(stages[at].address(), dtypes[at], lengths[at])
                } else {
                    lying[at]
                }
            });
            // SAFETY: the kernel's contract. Tiles are distinct, and each stage has room for one.
            unsafe {
                if is_short && is_narrow {
                    short::sort(narrow, lying, count, length, keep);
                    continue;
                } else if is_short {
                    short::sort(wide, lying, count, length, keep);
                    continue;
                } else if is_staged[2] {
                    transfer(dense[2], lying[2], count, length);
                }
                for row in 0..count {
                    let operands = dense.map(|plane| plane.row(row));
                    if is_narrow {
                        Row { coding: narrow, dtype, operands, length, keep }.sort(parts)?;
                    } else {
                        Row { coding: wide, dtype, operands, length, keep }.sort(parts)?;
                    }
                }
                (0..2).filter(|&at| is_staged[at]).for_each(|at| transfer(lying[at], dense[at], count, keep));
            }
        }
        Ok(())
    };
    if parts > 1 {
        return work(0..tiles.count());
    }
    split(tiles.count(), (length + 16).saturating_mul(COST * height), Stop::OnInterrupt, &work)
}

/// The dense values, positions and input of one row, whose memory is valid.
struct Row<K> {
    coding: Coding<K>,
    dtype: DType,
    operands: [usize; 3],
    length: usize,
    keep: usize,
}

impl<K: Key> Row<K> {
    const ENTRY: usize = size_of::<Entry<K>>();

    /// As many threads as `parts` may share the work.
    #[inline]
    unsafe fn sort(&self, parts: usize) -> Result<()> {
        // SAFETY: the row is valid, and its entries fit the room that is named.
        unsafe {
            if self.length > 128 && self.keep <= self.length / 16 {
                self.select()
            } else if self.length > FEW {
                self.sort_by_buckets(parts)
            } else if self.length <= 256 {
                self.sort_whole::<{ 16 * 256 }>()
            } else {
                self.sort_whole::<{ 16 * FEW }>()
            }
        }
    }

    /// The row's entries fit in `BYTES`. Room on the stack costs a write to each of its pages.
    #[inline(never)]
    unsafe fn sort_whole<const BYTES: usize>(&self) -> Result<()> {
        let (mut from, mut to) = (Buffer::<BYTES>::new(), Buffer::<BYTES>::new());
        // SAFETY: the caller's promise.
        unsafe {
            self.coding.encode(from.address(), self.operands[2], 0, self.length);
            sort::<K>(from.address(), to.address(), self.length)?;
            self.write(0, to.address(), self.keep);
        }
        Ok(())
    }

    /// See [`entries::Source`].
    fn source(&self, start: usize, len: usize, room: &mut Chunk) -> usize {
        assert!(len <= CHUNK && start + len <= self.length);
        // SAFETY: the elements lie within the row, and their entries fit.
        unsafe { self.coding.encode(room.address(), self.operands[2], start, len) };
        room.address()
    }

    /// Writes the outputs of `len` ranks, from `rank` on.
    #[inline]
    unsafe fn write(&self, rank: usize, entries: usize, len: usize) {
        let [values, positions, input] = self.operands;
        // SAFETY: the caller's promise.
        unsafe {
            self.coding.decode([values + rank * self.dtype.size(), positions + rank * 8, input], entries, len)
        }
    }

    #[inline(never)]
    unsafe fn sort_by_buckets(&self, parts: usize) -> Result<()> {
        // A bucket of narrow entries can wait where its positions will go.
        let is_in_place = Self::ENTRY == 8 && self.keep == self.length;
        let scratch = Scratch::new(if is_in_place { 0 } else { self.length }, Self::ENTRY)?;
        let dealt = if is_in_place { self.operands[1] } else { scratch.address() };
        // SAFETY: the row is valid, buckets are distinct, and the room is as large as the largest.
        unsafe {
            let mut buckets =
                deal::<K>(&|start, len, room| self.source(start, len, room), dealt, self.length, parts)?;
            buckets.retain(|bucket| bucket.ranks.start < self.keep);
            let cost = if parts > 1 { COST * self.keep / buckets.len() } else { 0 };
            split(buckets.len(), cost, Stop::OnInterrupt, &|range| {
                let buckets = &buckets[range];
                let needs =
                    buckets.iter().map(|bucket| if bucket.is_sorted { CHUNK } else { bucket.ranks.len() });
                let room = Scratch::new(needs.max().unwrap_or(0), Self::ENTRY)?;
                for Bucket { ranks, is_sorted } in buckets {
                    let (entries, kept) =
                        (dealt + ranks.start * Self::ENTRY, ranks.end.min(self.keep) - ranks.start);
                    if *is_sorted {
                        for (start, len) in pieces(kept, CHUNK) {
                            (room.address() as *mut Entry<K>)
                                .copy_from_nonoverlapping((entries + start * Self::ENTRY) as _, len);
                            self.write(ranks.start + start, room.address(), len);
                        }
                    } else {
                        sort::<K>(entries, room.address(), ranks.len())?;
                        self.write(ranks.start, room.address(), kept);
                    }
                }
                Ok(())
            })
        }
    }

    /// Finds a key that a little more than `keep` entries reach, and sorts only those.
    #[inline(never)]
    unsafe fn select(&self) -> Result<()> {
        let Row { length, keep, .. } = *self;
        let source = &|start, len, room: &mut Chunk| self.source(start, len, room);
        // Of the least keys of some interleaved groups, the `keep` least belong to as many entries.
        let groups = (2 * keep).next_power_of_two().max(32);
        let leasts = Scratch::new(groups, size_of::<K>())?;
        // SAFETY: the row is valid, and each scratch has room for all that can be written to it.
        unsafe {
            (leasts.address() as *mut K).write_bytes(u8::MAX, groups);
            let leasts = std::slice::from_raw_parts_mut(leasts.address() as *mut K, groups);
            let mut next = 0;
            scan::<K>(source, 0..length, |entries| {
                let leasts = &mut leasts[next..];
                vectorized(
                    #[inline(always)]
                    || lower(leasts, entries),
                );
                next = (next + CHUNK) & (groups - 1);
            })?;
            let bound = *leasts.select_nth_unstable(keep - 1).1;

            // Fewer than `keep` groups have lesser keys, and only the first `keep` equal ones can matter.
            let chosen = Scratch::new(keep * (length.div_ceil(groups) + 1), Self::ENTRY)?;
            let (mut count, mut equals, list) = (0, 0, chosen.address());
            let mut offer = |entry: Entry<K>, equals: &mut usize| {
                if entry.key() < bound || entry.key() == bound && *equals < keep {
                    *equals += usize::from(entry.key() == bound);
                    store(list, count, entry);
                    count += 1;
                }
            };
            scan::<K>(source, 0..length, |entries| {
                vectorized(
                    #[inline(always)]
                    || {
                        let (blocks, rest) = entries.as_chunks::<16>();
                        for block in blocks {
                            let mut least = !K::of(0);
                            for entry in block {
                                least = least.min(entry.key());
                            }
                            if least < bound || least == bound && equals < keep {
                                block.iter().for_each(|&entry| offer(entry, &mut equals));
                            }
                        }
                        rest.iter().for_each(|&entry| offer(entry, &mut equals));
                    },
                )
            })?;
            let sorted = Scratch::new(count, Self::ENTRY)?;
            sort::<K>(chosen.address(), sorted.address(), count)?;
            self.write(0, sorted.address(), keep);
        }
        Ok(())
    }
}

/// Lowers each of `leasts` to the keys of the entries that it meets when they are laid along it in turns.
#[inline(always)]
fn lower<K: Key>(leasts: &mut [K], entries: &[Entry<K>]) {
    let (blocks, rest) = entries.as_chunks::<32>();
    let (groups, _) = leasts.as_chunks_mut::<32>();
    let mut next = 0;
    for block in blocks {
        let mut lowered = groups[next];
        for (least, entry) in lowered.iter_mut().zip(block) {
            *least = entry.key().min(*least);
        }
        groups[next] = lowered;
        next = if next + 1 == groups.len() { 0 } else { next + 1 };
    }
    for (least, entry) in groups[next].iter_mut().zip(rest) {
        *least = entry.key().min(*least);
    }
}
