//! Large blocks: each is a reservation of addresses with pages mapped at its start.
//!
//! Growing maps more pages. Past the reservation the same pages move to a larger one, so no byte is ever copied.
//! Freed blocks stay mapped, because unmapping has to wait for the device.

use std::collections::{BTreeMap, HashMap};

use super::{DeviceSource, Pages};
use crate::backend::Block;
use crate::base::{Code, Result};

/// The most that is mapped as one piece, and so the most that shrinking can leave behind.
const PIECE: usize = 32 << 20;

/// How many times its size a block reserves. Addresses are plentiful, but not enough to give each block a device's worth.
const HEADROOM: usize = 8;

struct Range {
    address: usize,
    reserved: usize,
    len: usize,
    pieces: Vec<Pages>,
}

impl Range {
    fn reserve(source: &impl DeviceSource, len: usize, page: usize) -> Result<Range> {
        let generous = len.saturating_mul(HEADROOM).min(source.total() / page * page).max(len);
        let at =
            |reserved| Ok(Range { address: source.reserve(reserved)?, reserved, len: 0, pieces: Vec::new() });
        at(generous).or_else(|_: crate::base::Error| at(len))
    }

    fn block(&self) -> Block {
        Block { address: self.address, size: self.len, zeroed: false, token: 0 }
    }

    /// Maps pages up to `len`. On failure nothing has changed, not even the address.
    fn grow(&mut self, source: &impl DeviceSource, len: usize, page: usize) -> Result<()> {
        if len <= self.reserved {
            return self.map_up_to(source, len, page);
        }
        // The new pages come first, since the old ones cannot be moved back without a chance of failure.
        let mut moved = Range { len: self.len, ..Range::reserve(source, len, page)? };
        let outcome = moved.map_up_to(source, len, page).and_then(|()| {
            source.wait()?;
            // SAFETY: the device is idle, and the start of the new reservation was left vacant.
            unsafe { source.relocate(moved.address, self.address, &self.pieces) }
        });
        if outcome.is_ok() {
            moved.pieces.splice(0..0, self.pieces.drain(..));
            std::mem::swap(self, &mut moved);
        }
        // SAFETY: it holds either no pages, or new ones that no work has seen.
        unsafe { moved.release(source) };
        outcome
    }

    fn map_up_to(&mut self, source: &impl DeviceSource, len: usize, page: usize) -> Result<()> {
        let before = self.len;
        while self.len < len {
            let piece = (len - self.len).min(PIECE.next_multiple_of(page));
            // SAFETY: these addresses are reserved, and lie past the mapped ones.
            match unsafe { source.map(self.address + self.len, piece) } {
                Ok(pages) => self.pieces.push(pages),
                Err(error) => {
                    // SAFETY: no work has seen the new pages.
                    unsafe { self.unmap_from(source, before) };
                    return Err(error);
                }
            }
            self.len += piece;
        }
        Ok(())
    }

    /// Unmaps the pieces that start at or after `start`, which no queued work may use.
    unsafe fn unmap_from(&mut self, source: &impl DeviceSource, start: usize) {
        while let Some(pages) = self.pieces.pop_if(|pages| self.len - pages.len >= start) {
            self.len -= pages.len;
            // SAFETY: the caller's promise.
            unsafe { source.unmap(self.address + self.len, pages) };
        }
    }

    /// Gives back the pages, which no queued work may use, and the addresses.
    unsafe fn release(mut self, source: &impl DeviceSource) {
        // SAFETY: the caller's promise.
        unsafe {
            self.unmap_from(source, 0);
            source.unreserve(self.address, self.reserved);
        }
    }

    /// The length that is left when the pieces wholly past `len` are unmapped.
    fn covering(&self, len: usize) -> usize {
        self.pieces.iter().fold(0, |end, pages| if end < len { end + pages.len } else { end })
    }
}

pub(super) struct Ranges {
    page: usize,
    /// By address.
    live: HashMap<usize, Range>,
    /// By length and address.
    idle: BTreeMap<(usize, usize), Range>,
    idle_bytes: usize,
}

impl Ranges {
    pub fn new(page: usize) -> Self {
        Self { page, live: HashMap::new(), idle: BTreeMap::new(), idle_bytes: 0 }
    }

    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    pub fn take(&mut self, source: &impl DeviceSource, nbytes: usize) -> Result<Block> {
        let len = self.whole_pages(nbytes);
        let mut range = match self.take_idle(len) {
            Some(range) => range,
            None => Range::reserve(source, len, self.page)?,
        };
        if let Err(error) = range.map_up_to(source, len, self.page) {
            match range.len {
                // SAFETY: nothing is mapped.
                0 => unsafe { range.release(source) },
                _ => self.put_idle(range),
            }
            return Err(error);
        }
        let block = range.block();
        self.live.insert(range.address, range);
        Ok(block)
    }

    pub fn put(&mut self, block: Block) {
        if let Some(range) = self.live.remove(&block.address) {
            self.put_idle(range);
        }
    }

    /// See [`Allocator::remap`](crate::backend::Allocator::remap).
    pub fn resize(&mut self, source: &impl DeviceSource, block: &mut Block, nbytes: usize) -> Result<bool> {
        let (len, page) = (self.whole_pages(nbytes), self.page);
        let Some(range) = self.live.get_mut(&block.address) else { return Ok(false) };
        if len > range.len {
            // A little ahead, so that many small appends to a large block share the driver's fixed cost.
            let ahead = range.len + (range.len / 16).min(PIECE) / page * page;
            match range.grow(source, len.max(ahead), page) {
                Err(error) if error.code() == Code::OutOfMemory && ahead > len => {
                    range.grow(source, len, page)?
                }
                outcome => outcome?,
            }
        } else {
            let kept = range.covering(len);
            if kept > 2 * len {
                return Ok(false);
            }
            if kept < range.len {
                source.wait()?;
                // SAFETY: the device is idle, and the owner has given these bytes up.
                unsafe { range.unmap_from(source, kept) };
            }
        }
        let former = std::mem::replace(block, range.block()).address;
        if former != block.address {
            let moved = self.live.remove(&former);
            self.live.extend(moved.map(|range| (range.address, range)));
        }
        Ok(true)
    }

    /// Gives back every idle block.
    pub fn trim(&mut self, source: &impl DeviceSource) {
        if self.idle.is_empty() || source.wait().is_err() {
            return;
        }
        for range in std::mem::take(&mut self.idle).into_values() {
            // SAFETY: the block is not handed out, and the work queued on it has finished.
            unsafe { range.release(source) };
        }
        self.idle_bytes = 0;
    }

    fn whole_pages(&self, nbytes: usize) -> usize {
        nbytes.max(super::LARGE).next_multiple_of(self.page)
    }

    /// An idle block that fits closely; or else the largest that can grow to fit, so that requests of ever larger
    /// sizes do not pile up in the cache.
    fn take_idle(&mut self, len: usize) -> Option<Range> {
        let fitting = self.idle.range((len, 0)..=(len + len / 4, usize::MAX)).next();
        let growable = || self.idle.range(..(len, 0)).next_back().filter(|(_, range)| range.reserved >= len);
        let key = *fitting.or_else(growable)?.0;
        self.idle_bytes -= key.0;
        self.idle.remove(&key)
    }

    fn put_idle(&mut self, range: Range) {
        self.idle_bytes += range.len;
        self.idle.insert((range.len, range.address), range);
    }
}
