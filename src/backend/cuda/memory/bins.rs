//! Blocks in size classes, cut from slabs. A slab goes back to the driver only when all its blocks are idle.

use std::collections::BTreeMap;

use super::{LARGE, Source};
use crate::backend::Block;
use crate::base::Result;

const SMALLEST: usize = 256;
const MOST_PER_SLAB: usize = 256;

/// The size of the block that holds `nbytes`: four classes to each doubling, and whole pages for large ones.
pub(super) fn size_class(nbytes: usize) -> usize {
    nbytes.next_multiple_of((nbytes.next_power_of_two() / 8).clamp(SMALLEST, LARGE))
}

fn blocks_per_slab(size: usize) -> usize {
    (LARGE / size).clamp(1, MOST_PER_SLAB)
}

/// The idle blocks by size. A block's token is the address of its slab.
#[derive(Default)]
pub(super) struct Bins {
    idle: BTreeMap<usize, Vec<Block>>,
    idle_bytes: usize,
}

impl Bins {
    pub fn idle_bytes(&self) -> usize {
        self.idle_bytes
    }

    pub fn take(&mut self, source: &impl Source, nbytes: usize) -> Result<Block> {
        let size = size_class(nbytes);
        let idle = match size {
            ..LARGE => self.idle.get_mut(&size).and_then(Vec::pop),
            _ => self.idle.range_mut(size..=size + size / 4).find_map(|(_, blocks)| blocks.pop()),
        };
        if let Some(block) = idle {
            self.idle_bytes -= block.size;
            return Ok(block);
        }
        let count = blocks_per_slab(size);
        let slab = source.allocate(count * size)?;
        let block = |index| Block { address: slab + index * size, size, zeroed: false, token: slab };
        (1..count).rev().for_each(|index| self.put(block(index)));
        Ok(block(0))
    }

    pub fn put(&mut self, block: Block) {
        self.idle_bytes += block.size;
        self.idle.entry(block.size).or_default().push(block);
    }

    /// Frees the slabs that are wholly idle.
    pub fn trim(&mut self, source: &impl Source) {
        if self.idle_bytes == 0 || source.wait().is_err() {
            return;
        }
        for (size, mut blocks) in std::mem::take(&mut self.idle) {
            blocks.sort_unstable_by_key(|block| block.token);
            let count = blocks_per_slab(size);
            let slabs = blocks.chunk_by(|a, b| a.token == b.token).filter(|slab| slab.len() == count);
            let freed: Vec<usize> = slabs.map(|slab| slab[0].token).collect();
            for &slab in &freed {
                // SAFETY: none of the slab's blocks is handed out, and the work queued on them has finished.
                unsafe { source.free(slab, count * size) };
                self.idle_bytes -= count * size;
            }
            blocks.retain(|block| freed.binary_search(&block.token).is_err());
            if !blocks.is_empty() {
                self.idle.insert(size, blocks);
            }
        }
    }
}
