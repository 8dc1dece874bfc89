//! The allocators over a driver that checks the rules of the real one, and fails on request.

use std::collections::BTreeMap;

use super::*;

const MIB: usize = 1 << 20;

#[derive(Default)]
struct Ledger {
    next_address: usize,
    allocations: BTreeMap<usize, usize>,
    reservations: BTreeMap<usize, usize>,
    /// Handle and length, by address.
    mappings: BTreeMap<usize, (u64, usize)>,
    /// Addresses that queued work may be using: all that were mapped or allocated when `queue_work` was called.
    busy: Vec<usize>,
    calls: usize,
    failing: std::ops::Range<usize>,
    peak: usize,
}

impl Ledger {
    fn used(&self) -> usize {
        self.allocations.values().sum::<usize>() + self.mappings.values().map(|(_, len)| len).sum::<usize>()
    }

    fn call(&mut self, taken: usize) -> Result<()> {
        self.calls += 1;
        if self.failing.contains(&self.calls) || self.used() + taken > TOTAL {
            return Err(exhausted());
        }
        self.peak = self.peak.max(self.used() + taken);
        Ok(())
    }

    fn addresses(&mut self, len: usize) -> usize {
        self.next_address += len.next_multiple_of(2 * MIB) + 2 * MIB;
        self.next_address - len.next_multiple_of(2 * MIB)
    }

    fn insert_mapping(&mut self, address: usize, handle: u64, len: usize) {
        let (start, reserved) = self.reservations.range(..=address).next_back().unwrap();
        assert!(
            address + len <= start + reserved && self.mappings.range(address..address + len).count() == 0
        );
        self.mappings.insert(address, (handle, len));
    }

    fn remove_mapping(&mut self, address: usize, pages: &Pages) {
        assert!(!self.busy.contains(&address), "unmapped with work in flight");
        assert_eq!(self.mappings.remove(&address), Some((pages.handle, pages.len)));
    }
}

const TOTAL: usize = 1024 * MIB;

struct Strict {
    ledger: Mutex<Ledger>,
    can_map: bool,
}

impl Source for Strict {
    fn allocate(&self, len: usize) -> Result<usize> {
        let mut ledger = self.ledger.lock();
        ledger.call(len)?;
        let address = ledger.addresses(len);
        ledger.allocations.insert(address, len);
        Ok(address)
    }

    unsafe fn free(&self, address: usize, len: usize) {
        let mut ledger = self.ledger.lock();
        assert!(!ledger.busy.contains(&address), "freed with work in flight");
        assert_eq!(ledger.allocations.remove(&address), Some(len));
    }

    fn wait(&self) -> Result<()> {
        self.ledger.lock().busy.clear();
        Ok(())
    }
}

impl DeviceSource for Strict {
    fn total(&self) -> usize {
        TOTAL
    }

    fn page_size(&self) -> Option<usize> {
        self.can_map.then_some(2 * MIB)
    }

    fn reserve(&self, len: usize) -> Result<usize> {
        let mut ledger = self.ledger.lock();
        ledger.call(0)?;
        let address = ledger.addresses(len);
        ledger.reservations.insert(address, len);
        Ok(address)
    }

    unsafe fn unreserve(&self, address: usize, len: usize) {
        let mut ledger = self.ledger.lock();
        assert_eq!(ledger.mappings.range(address..address + len).count(), 0);
        assert_eq!(ledger.reservations.remove(&address), Some(len));
    }

    unsafe fn map(&self, address: usize, len: usize) -> Result<Pages> {
        let mut ledger = self.ledger.lock();
        ledger.call(len)?;
        let handle = ledger.calls as u64;
        ledger.insert_mapping(address, handle, len);
        Ok(Pages { handle, len })
    }

    unsafe fn unmap(&self, address: usize, pages: Pages) {
        self.ledger.lock().remove_mapping(address, &pages);
    }

    unsafe fn relocate(&self, to: usize, from: usize, pages: &[Pages]) -> Result<()> {
        let mut ledger = self.ledger.lock();
        ledger.call(0)?;
        let mut offset = 0;
        for piece in pages {
            ledger.remove_mapping(from + offset, piece);
            ledger.insert_mapping(to + offset, piece.handle, piece.len);
            offset += piece.len;
        }
        Ok(())
    }
}

struct Bench(DevicePool<Strict>);

impl Bench {
    fn new(can_map: bool) -> Self {
        Self(DevicePool::new(0, Strict { ledger: Mutex::default(), can_map }))
    }

    fn ledger(&self) -> parking_lot::MutexGuard<'_, Ledger> {
        self.0.source.ledger.lock()
    }

    fn queue_work(&self) {
        let mut ledger = self.ledger();
        ledger.busy = ledger.allocations.keys().chain(ledger.mappings.keys()).copied().collect();
    }

    fn remap(&self, block: &mut Block, nbytes: usize) -> Result<bool> {
        self.queue_work();
        // SAFETY: the tests pass only this pool's blocks, whose bytes do not exist.
        unsafe { self.0.remap(block, nbytes) }
    }

    fn free(&self, block: Block) {
        self.queue_work();
        // SAFETY: the tests pass only this pool's blocks, whose bytes do not exist.
        unsafe { self.0.free(block) }
    }

    /// The handles behind a block, having checked that they cover it.
    fn handles(&self, block: &Block) -> Vec<u64> {
        let ledger = self.ledger();
        let behind = ledger.mappings.range(block.address..block.address + block.size).map(|(_, pages)| pages);
        assert_eq!(behind.clone().map(|(_, len)| len).sum::<usize>(), block.size);
        behind.map(|(handle, _)| *handle).collect()
    }

    fn assert_nothing_is_left(&self) {
        assert_eq!(self.0.cached(), self.ledger().used());
        self.0.empty_cache();
        let (cached, ledger) = (self.0.cached(), self.ledger());
        assert_eq!((cached, ledger.used(), ledger.reservations.len()), (0, 0, 0));
    }
}

#[test]
fn growth_keeps_the_pages_and_peaks_at_the_new_size() {
    let bench = Bench::new(true);
    let mut block = bench.0.allocate(2 * MIB).unwrap();
    let first_address = block.address;
    for nbytes in (2..=400).map(|step| step * 2 * MIB) {
        let before = bench.handles(&block);
        assert!(nbytes <= block.size || bench.remap(&mut block, nbytes).unwrap());
        assert!(bench.handles(&block).starts_with(&before) && block.size >= nbytes);
        assert!(bench.ledger().peak <= nbytes + (nbytes / 16).min(32 * MIB));
    }
    assert!(bench.ledger().calls < 100, "each call of the driver has a fixed cost");
    assert_ne!(block.address, first_address);
    assert!(bench.remap(&mut block, 100 * MIB).unwrap());
    assert!((100 * MIB..=106 * MIB).contains(&bench.ledger().used()));
    assert!(bench.remap(&mut block, TOTAL).unwrap());
    bench.free(block);
    bench.assert_nothing_is_left();
}

#[test]
fn a_failure_at_any_call_leaves_the_block_as_it_was() {
    for first_failure in 1..12 {
        let bench = Bench::new(true);
        let mut block = bench.0.allocate(4 * MIB).unwrap();
        let (address, handles) = (block.address, bench.handles(&block));
        let calls = bench.ledger().calls;
        bench.ledger().failing = calls + first_failure..usize::MAX;
        match bench.remap(&mut block, 200 * MIB) {
            Ok(remapped) => assert!(remapped && first_failure > 9),
            Err(error) => {
                assert_eq!(error.code(), Code::OutOfMemory);
                assert_eq!((block.address, bench.handles(&block)), (address, handles));
            }
        }
        assert_eq!(bench.0.allocate(300 * MIB).unwrap_err().code(), Code::OutOfMemory);
        bench.free(block);
        bench.assert_nothing_is_left();
    }
}

#[test]
fn the_cache_is_reused_and_makes_way() {
    for can_map in [true, false] {
        let bench = Bench::new(can_map);
        for nbytes in [1, 257, 70_000, 2 * MIB - 1, 3 * MIB, 900 * MIB, 300 * MIB, TOTAL] {
            let block = bench.0.allocate(nbytes).unwrap();
            assert!(block.size >= nbytes && block.address.is_multiple_of(256));
            let calls = bench.ledger().calls;
            bench.free(block);
            bench.free(bench.0.allocate(nbytes).unwrap());
            assert_eq!(bench.ledger().calls, calls);
        }
        assert_eq!(bench.0.allocate(TOTAL + 1).unwrap_err().code(), Code::OutOfMemory);
        bench.assert_nothing_is_left();
    }
}

#[test]
fn a_slab_stays_while_one_of_its_blocks_is_in_use() {
    let bench = Bench::new(true);
    let mut blocks: Vec<Block> = (0..600).map(|_| bench.0.allocate(200).unwrap()).collect();
    blocks.sort_by_key(|block| block.address);
    assert!(blocks.windows(2).all(|pair| pair[0].address + pair[0].size <= pair[1].address));
    let kept = blocks.remove(300);
    blocks.into_iter().for_each(|block| bench.free(block));
    bench.0.empty_cache();
    assert_eq!(bench.ledger().allocations.keys().collect::<Vec<_>>(), [&kept.token]);
    bench.free(kept);
    bench.assert_nothing_is_left();
}

#[test]
fn a_device_that_cannot_map_leaves_growth_to_the_caller() {
    let bench = Bench::new(false);
    let mut block = bench.0.allocate(16 * MIB).unwrap();
    assert!(!bench.remap(&mut block, 40 * MIB).unwrap());
    assert_eq!(block.size, 16 * MIB);
}
