//! The stable sort of entries by key.
//!
//! Many entries are dealt into buckets by their leading bits. For few, those bits and the entry's index make one
//! word, and a [network](super::network) sorts the words; what the other bits leave out of order is sorted again.

use std::ops::Range;

use super::key::{Entry, Key};
use super::network;
use super::spread::{Scale, Spread};
use crate::backend::cpu::isa::{prefetch, vectorized};
use crate::backend::cpu::number::{load, slice, store};
use crate::backend::cpu::pool::{Stop, split};
use crate::backend::cpu::scratch::{Buffer, Scratch};
use crate::backend::cpu::vector::inlined;
use crate::backend::cpu::walk::pieces;
use crate::base::{Result, interrupt};

/// The most entries that are sorted without buckets.
pub const FEW: usize = 4096;
/// The most entries that a [`Source`] is asked for at a time.
pub const CHUNK: usize = 512;
pub type Chunk = Buffer<{ 16 * CHUNK }>;

/// Gives the address of `len` entries from `start` on, which it may write to the room that it is lent.
pub type Source<'a> = &'a (dyn Fn(usize, usize, &mut Chunk) -> usize + Sync);

/// Shows `visit` the entries in `range`, a chunk at a time.
///
/// # Safety
///
/// The source has them.
#[inline(always)]
pub unsafe fn scan<K: Key>(
    source: Source,
    range: Range<usize>,
    mut visit: impl FnMut(&[Entry<K>]),
) -> Result<()> {
    let mut room = Chunk::new();
    for (start, len) in pieces(range.len(), CHUNK) {
        if start > 0 {
            interrupt::check()?;
        }
        // SAFETY: the caller's promise.
        visit(unsafe { slice(source(range.start + start, len, &mut room), len) });
    }
    Ok(())
}

/// Shows `visit` each entry in `range`, with its number on a scale.
#[inline(always)]
unsafe fn scan_numbered<K: Key>(
    source: Source,
    range: Range<usize>,
    scale: Scale<K>,
    visit: impl Fn(Entry<K>, usize),
) -> Result<()> {
    let mut numbers = [0; CHUNK];
    let each_chunk = |entries: &[Entry<K>]| {
        let places = &mut numbers;
        vectorized(
            #[inline(always)]
            move || {
                for (number, entry) in places.iter_mut().zip(entries) {
                    *number = scale.number(entry.key());
                }
            },
        );
        entries.iter().zip(&numbers).for_each(|(&entry, &number)| visit(entry, number as usize));
    };
    // SAFETY: the caller's promise.
    unsafe { scan(source, range, each_chunk) }
}

/// Writes `len` entries to `to` in order, and leaves any entries at `from`.
///
/// # Safety
///
/// Both are valid and distinct.
#[inline]
pub unsafe fn sort<K: Key>(from: usize, to: usize, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        if len > FEW {
            return sort_many::<K>(from, to, len);
        } else if len > 6 {
            return sort_few::<K>(from, to, len);
        }
        let entries = slice::<Entry<K>>(from, len);
        for (index, entry) in entries.iter().enumerate() {
            let mut rank = 0;
            for (at, other) in entries.iter().enumerate().take(6) {
                rank +=
                    usize::from((other.key() < entry.key()) | (other.key() == entry.key()) & (at < index));
            }
            store(to, rank, *entry);
        }
    }
    Ok(())
}

/// Sorts a part of `entries` where it lies, by way of the same part of `spare`.
unsafe fn sort_part<K: Key>(entries: usize, spare: usize, part: Range<usize>) -> Result<()> {
    let [entries, spare] = [entries, spare].map(|address| address + part.start * size_of::<Entry<K>>());
    // SAFETY: the caller's promise.
    unsafe {
        sort::<K>(entries, spare, part.len())?;
        (entries as *mut Entry<K>).copy_from_nonoverlapping(spare as _, part.len());
    }
    Ok(())
}

#[inline(never)]
unsafe fn sort_many<K: Key>(from: usize, to: usize, len: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        let buckets = deal::<K>(&|start, _, _| from + start * size_of::<Entry<K>>(), to, len, 1)?;
        buckets
            .into_iter()
            .filter(|bucket| !bucket.is_sorted)
            .try_for_each(|bucket| sort_part::<K>(to, from, bucket.ranks))
    }
}

#[inline(never)]
unsafe fn sort_few<K: Key>(from: usize, to: usize, len: usize) -> Result<()> {
    let mut words = Buffer::<{ 4 * (FEW + network::PADDING) }>::new();
    let (words, index_bits) = (words.address(), (len - 1).ilog2() + 1);
    // SAFETY: the caller's promise, and the buffer has room for the words and their padding.
    unsafe {
        let is_rough = vectorized(
            #[inline(always)]
            move || {
                let entries = slice::<Entry<K>>(from, len);
                let write_words = inlined!(|spread: Spread<K>| {
                    let scale = spread.scale(32 - index_bits);
                    for (index, entry) in entries.iter().enumerate() {
                        store(words, index, scale.number(entry.key()) << index_bits | index as u32);
                    }
                    scale.dropped > 0
                });
                store(words + 4 * len, 0, [u32::MAX; network::PADDING]);
                let is_rough = if size_of::<K>() == 4 && len <= 512 {
                    write_words(Spread::of(entries).without_gaps())
                } else {
                    write_words(Spread::of(entries))
                };
                network::sort(words, len);
                for rank in 0..len {
                    let index = load::<u32>(words, rank) & ((1 << index_bits) - 1);
                    store::<Entry<K>>(to, rank, load(from, index as usize));
                }
                is_rough
            },
        );
        let mut checked = if is_rough { 1 } else { len };
        while let Some(rank) = network::next_tie(words, index_bits, checked..len) {
            let is_tied =
                |other: usize| (load::<u32>(words, other) ^ load::<u32>(words, rank)) >> index_bits == 0;
            checked = (rank + 1..len).find(|&other| !is_tied(other)).unwrap_or(len);
            let tied =
                std::slice::from_raw_parts_mut((to as *mut Entry<K>).add(rank - 1), checked + 1 - rank);
            if let [a, b] = tied {
                (*a, *b) = std::hint::select_unpredictable(b.key() < a.key(), (*b, *a), (*a, *b));
            } else if !tied.is_sorted_by_key(|entry| entry.key()) {
                sort_part::<K>(to, from, rank - 1..checked)?;
            }
        }
    }
    Ok(())
}

pub struct Bucket {
    pub ranks: Range<usize>,
    /// Whether its keys are known to be equal.
    pub is_sorted: bool,
}

/// Writes `len` entries to `to` in buckets, each with greater keys than the one before and its entries in their
/// old order. As many threads as `parts` may share the work.
///
/// # Safety
///
/// The source has the entries, and `to` has room for them.
pub unsafe fn deal<K: Key>(source: Source, to: usize, len: usize, parts: usize) -> Result<Vec<Bucket>> {
    let span = len.div_ceil(parts);
    let parts = len.div_ceil(span);
    let each_part = |work: &(dyn Fn(usize, Range<usize>) -> Result<()> + Sync)| {
        let range = |part: usize| part * span..len.min((part + 1) * span);
        split(parts, 64 * span, Stop::OnInterrupt, &|mut parts| {
            parts.try_for_each(|part| work(part, range(part)))
        })
    };
    let most_bits = (len.ilog2() - 3).min(15);
    // Each part has a row of counts, which later holds its next rank in each bucket. Their sum and the table follow.
    let row_bytes = size_of::<K>() << most_bits;
    let scratch = Scratch::new(parts + 2, row_bytes)?;
    let row = |part: usize| scratch.address() + part * row_bytes;

    // SAFETY: the caller's promise. Each part has its own row, and its own ranks within each bucket.
    unsafe {
        each_part(&|part, range| {
            let mut spread = Spread::<K>::of(&[]);
            scan(source, range, |entries| {
                spread = spread.with(vectorized(
                    #[inline(always)]
                    || Spread::of(entries),
                ))
            })?;
            store(row(part), 0, spread);
            Ok(())
        })?;
        let scale =
            (0..parts).fold(Spread::<K>::of(&[]), |all, part| all.with(load(row(part), 0))).scale(most_bits);
        let bins = scale.last as usize + 1;

        each_part(&|part, range| {
            let counts = row(part);
            (counts as *mut K).write_bytes(0, bins);
            scan_numbered(source, range, scale, move |_, bin| {
                store(counts, bin, load::<K>(counts, bin) + K::of(1))
            })
        })?;

        let table = row(parts + 1);
        let buckets = merge_bins::<K>(
            &Vec::from_iter((0..parts).map(row)),
            [row(parts), table],
            bins,
            len,
            scale.dropped == 0,
        );

        each_part(&|part, range| {
            let ranks = row(part);
            scan_numbered(source, range, scale, move |entry, bin| {
                let bucket = usize::from(load::<u16>(table, bin));
                let rank = load::<K>(ranks, bucket);
                store(ranks, bucket, rank + K::of(1));
                store(to, rank.into() as usize, entry);
                // There are more buckets than the processor can follow by itself.
                prefetch(to + rank.into() as usize * size_of::<Entry<K>>() + 64);
            })
        })?;
        Ok(buckets)
    }
}

/// Joins neighbouring bins into buckets, whose numbers go in `table`. Each row of counts by bin becomes one of
/// first ranks by bucket. With `is_exact`, a bin is one key.
unsafe fn merge_bins<K: Key>(
    rows: &[usize],
    [totals, table]: [usize; 2],
    bins: usize,
    len: usize,
    is_exact: bool,
) -> Vec<Bucket> {
    // Writing to too many buckets at once would thrash the caches.
    let wanted = if is_exact && bins <= 512 { 1 } else { (len / 1024).max(512) };
    let mut buckets = Vec::new();
    let (mut first, mut rank) = (0, 0);
    // SAFETY: the caller's promise. A bucket's number is never past its first bin, whose counts have been read.
    unsafe {
        (totals as *mut K).copy_from_nonoverlapping(rows[0] as _, bins);
        for &row in &rows[1..] {
            (0..bins).for_each(|bin| store(totals, bin, load::<K>(totals, bin) + load(row, bin)));
        }
        let totals = slice::<K>(totals, bins);
        let sum = |counts: &[K]| counts.iter().fold(K::of(0), |sum, &count| sum + count).into() as usize;
        while first < bins {
            // A bucket starts with a bin that is not empty, and takes at least the empty ones after it.
            let lead = totals[first].into() as usize;
            let (mut end, mut size, limit) = (first + 1, lead, lead.max(wanted));
            for stride in [16, 1] {
                while let Some(more) =
                    totals.get(end..end + stride).map(sum).filter(|more| size + more <= limit)
                {
                    (end, size) = (end + stride, size + more);
                }
            }
            (first..end).for_each(|bin| store(table, bin, buckets.len() as u16));
            let start = rank;
            for &row in rows {
                let share = if rows.len() == 1 { size } else { sum(&slice(row, end)[first..]) };
                store(row, buckets.len(), K::of(rank as u64));
                rank += share;
            }
            buckets.push(Bucket { ranks: start..rank, is_sorted: is_exact && size == lead });
            first = end;
        }
    }
    buckets
}
