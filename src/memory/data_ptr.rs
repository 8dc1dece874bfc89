//! One owned allocation.
//!
//! Note [Lazy zeros]. Bytes that nobody has written read as zero, but are filled only when something is about
//! to read them. Every byte of a pointer is either initialised or listed in `unfilled`, and a write that covers
//! listed bytes strikes them off, so an output that is wholly overwritten is never filled.

use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Heap;
use super::ranges::Ranges;
use crate::backend::{self, Block, Place, cuda};
use crate::base::{DType, Device, Result, Scalar, fill_in};
use crate::layout::Layout;

/// Past this many unfilled pieces, all are filled at once.
const MAX_UNFILLED_PIECES: usize = 64;
/// Past this many pieces, bytes that were written may still count as never written.
const MAX_UNWRITTEN_PIECES: usize = 4096;
const NO_BLOCK: Block = Block { address: 0, size: 0, zeroed: false, token: 0 };

static POISON: AtomicBool = AtomicBool::new(false);

/// Makes memory that is allocated from now on and never written read as NaN or the largest integer, not as zero.
pub fn set_poison(poison: bool) {
    POISON.store(poison, Ordering::Relaxed);
}

enum Owner {
    Nobody,
    Heap(&'static Heap),
    Outside(Box<Outside>),
}

struct Outside {
    name: String,
    deleter: Box<dyn FnOnce() + Send + Sync>,
}

/// Memory with one owner, which frees it exactly once. It moves and is never copied.
pub struct DataPtr {
    block: Block,
    nbytes: usize,
    device: Device,
    owner: Owner,
    unfilled: Ranges,
    unwritten: Ranges,
    /// Whether `unwritten` may list bytes that a scattered write has reached.
    is_vague: bool,
    /// From here to the end of the block, bytes are still the zeros that the system supplied.
    pristine: usize,
    /// The device whose queued copy may still be using this host memory.
    in_flight: Option<u8>,
}

impl DataPtr {
    /// No memory.
    #[inline]
    pub fn null(device: Device) -> DataPtr {
        DataPtr::new(NO_BLOCK, 0, device, Owner::Nobody)
    }

    #[inline]
    fn new(block: Block, nbytes: usize, device: Device, owner: Owner) -> DataPtr {
        let pristine = if block.zeroed { 0 } else { block.size };
        let (unfilled, unwritten) = Default::default();
        DataPtr {
            block,
            nbytes,
            device,
            owner,
            unfilled,
            unwritten,
            is_vague: false,
            pristine,
            in_flight: None,
        }
    }

    /// Wraps outside memory. `deleter` receives `context` when the pointer is freed, and `name` identifies it.
    ///
    /// # Safety
    ///
    /// Until then, `address` must be valid on `device` for reads and writes of `nbytes` initialised bytes, and
    /// nothing else may use them while tensh does. Elements that are not aligned to their size are refused.
    pub unsafe fn from_raw_parts<C: Send + Sync + 'static>(
        address: usize,
        nbytes: usize,
        device: Device,
        context: C,
        deleter: fn(C),
        name: &str,
    ) -> DataPtr {
        let outside = Outside { name: name.into(), deleter: Box::new(move || deleter(context)) };
        DataPtr::new(
            Block { address, size: nbytes, ..NO_BLOCK },
            nbytes,
            device,
            Owner::Outside(Box::new(outside)),
        )
    }

    /// Zeros, which count as written unless `blank`.
    pub(super) fn zeroed(heap: &'static Heap, nbytes: usize, blank: bool) -> Result<DataPtr> {
        let mut pointer = MaybeUninit::uninit();
        // SAFETY: the pointer is written whole.
        unsafe {
            DataPtr::fill_zeroed(
                pointer.as_mut_ptr(),
                heap,
                DataPtr::block_for(heap, nbytes)?,
                nbytes,
                blank,
            );
            Ok(pointer.assume_init())
        }
    }

    /// The first half of [`zeroed`](Self::zeroed), which may fail.
    #[inline(always)]
    pub(super) fn block_for(heap: &'static Heap, nbytes: usize) -> Result<Block> {
        if nbytes > 0 { heap.take_block(nbytes, nbytes) } else { Ok(NO_BLOCK) }
    }

    /// The second half. See Note [In place].
    ///
    /// # Safety
    ///
    /// `place` is valid for writes, and the block is from the first half.
    #[inline(always)]
    pub(super) unsafe fn fill_zeroed(
        place: *mut DataPtr,
        heap: &'static Heap,
        block: Block,
        nbytes: usize,
        blank: bool,
    ) {
        let Block { address, size, zeroed, token } = block;
        let is_filled = zeroed && !(blank && POISON.load(Ordering::Relaxed));
        // SAFETY: the caller's promise.
        unsafe {
            fill_in!(place => DataPtr {
                block => fill_in!(block => Block { address: address, size: size, zeroed: zeroed, token: token }),
                nbytes: nbytes,
                device: heap.device(),
                owner: if nbytes > 0 { Owner::Heap(heap) } else { Owner::Nobody },
                unfilled: Ranges::first(if is_filled { 0 } else { nbytes }),
                unwritten: Ranges::first(if blank { nbytes } else { 0 }),
                is_vague: false,
                pristine: if zeroed { nbytes } else { size },
                in_flight: None,
            })
        }
    }

    /// Whether it holds memory.
    pub fn is_valid(&self) -> bool {
        self.block.address != 0
    }

    /// The address, or 0. Bytes that were never written are zero only when read through tensh.
    #[inline]
    pub fn address(&self) -> usize {
        self.block.address
    }

    /// The size of the allocation.
    #[inline]
    pub fn nbytes(&self) -> usize {
        self.nbytes
    }

    /// Where it lives.
    pub fn device(&self) -> Device {
        self.device
    }

    /// The heap that it came from.
    pub fn heap(&self) -> Option<&'static Heap> {
        if let Owner::Heap(heap) = self.owner { Some(heap) } else { None }
    }

    /// The name of what will free it.
    pub fn deleter_name(&self) -> Option<&str> {
        match &self.owner {
            Owner::Nobody => None,
            Owner::Heap(heap) => Some(heap.name()),
            Owner::Outside(outside) => Some(&outside.name),
        }
    }

    /// Moves the memory out, and leaves a null pointer.
    pub fn take(&mut self) -> DataPtr {
        std::mem::replace(self, DataPtr::null(self.device))
    }

    /// Frees the memory now.
    pub fn clear(&mut self) {
        self.take();
    }

    pub(super) fn place(&self, offset: usize) -> Place {
        Place { device: self.device, address: self.block.address + offset }
    }

    /// Takes more of the block into use.
    #[inline]
    fn extend(&mut self, nbytes: usize) {
        self.unfilled.insert(self.nbytes..nbytes.min(self.pristine));
        self.pristine = self.pristine.max(nbytes);
        self.nbytes = nbytes;
    }

    /// Marks bytes that read as zero as never written.
    fn mark_never_written(&mut self, range: Range<usize>) {
        if POISON.load(Ordering::Relaxed) {
            self.unfilled.insert(range.clone());
        }
        self.unwritten.insert(range);
    }

    /// Makes bytes as good as new.
    pub(super) fn forget(&mut self, range: Range<usize>) {
        self.unfilled.insert(range.clone());
        self.unwritten.insert(range);
    }

    pub(super) fn never_written(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> + '_ {
        self.unwritten.within(range)
    }

    pub(super) fn is_never_written_exact(&self) -> bool {
        !self.is_vague || self.unwritten.is_empty()
    }

    /// Notes that some bytes of `range` may have been written.
    pub(super) fn mark_partly_written(&mut self, range: Range<usize>) {
        self.is_vague |= self.unwritten.within(range).next().is_some();
    }

    /// Changes the size to `nbytes` (not 0), keeping the first `keep` bytes. New memory comes from `heap`.
    pub(super) fn reallocate(&mut self, heap: &'static Heap, nbytes: usize, keep: usize) -> Result<()> {
        self.wait()?;
        let before = self.nbytes;
        let own = self.heap() == Some(heap);
        let charged = if own { before } else { 0 };
        heap.charge(nbytes.saturating_sub(charged), || {
            let size = self.block.size;
            // A block that is at most half empty is kept, so that sizes which go up and down do not thrash.
            if own && nbytes <= size && (nbytes >= before || nbytes >= size / 2) {
                return Ok(());
            }
            // SAFETY: the block is this heap's, and `&mut self` excludes other users.
            if own && unsafe { heap.remap_block(&mut self.block, nbytes) }? {
                self.pristine = if self.block.zeroed { self.pristine.min(size) } else { self.block.size };
                return Ok(());
            }
            self.move_to_new_block(heap, nbytes, keep)
        })?;
        heap.refund(charged.saturating_sub(nbytes));
        self.nbytes = self.nbytes.min(nbytes);
        self.unfilled.remove(self.nbytes..usize::MAX);
        self.unwritten.remove(self.nbytes..usize::MAX);
        let kept = self.nbytes;
        self.extend(nbytes);
        self.mark_never_written(kept..nbytes);
        Ok(())
    }

    fn move_to_new_block(&mut self, heap: &'static Heap, nbytes: usize, keep: usize) -> Result<()> {
        // Room ahead makes appending linear even where growth has to copy.
        let ahead = if nbytes > self.nbytes { nbytes.max(self.nbytes + self.nbytes / 2) } else { nbytes };
        let block = heap
            .take_block(ahead, 0)
            .or_else(|error| if ahead > nbytes { heap.take_block(nbytes, 0) } else { Err(error) })?;
        let mut moved = DataPtr::new(block, 0, self.device, Owner::Heap(heap));
        // SAFETY: both blocks hold `keep` bytes and are ours alone.
        unsafe { backend::copy(moved.place(0), self.place(0), keep, false) }?;
        heap.count_resize_copy(keep);
        moved.nbytes = keep;
        moved.pristine = moved.pristine.max(keep);
        moved.unfilled = std::mem::take(&mut self.unfilled);
        moved.unwritten = std::mem::take(&mut self.unwritten);
        moved.is_vague = self.is_vague;
        if self.heap() == Some(heap) {
            // The caller carries this heap's charge over to the new block.
            self.nbytes = 0;
        }
        *self = moved;
        Ok(())
    }

    /// Notes that a queued copy on `device` uses this host memory.
    pub(super) fn set_in_flight(&mut self, device: u8) {
        self.in_flight = Some(device);
    }

    /// Waits until no queued copy uses this memory.
    #[inline(never)]
    pub(super) fn wait(&mut self) -> Result<()> {
        self.in_flight.take().map_or(Ok(()), |device| cuda::runtime()?.synchronize(device))
    }

    /// As [`wait`](Self::wait), before a copy that is queued on `next`, and so runs after that device's earlier ones.
    #[inline(always)]
    pub(super) fn wait_for_others(&mut self, next: Option<u8>) -> Result<()> {
        if self.in_flight == next { Ok(()) } else { self.wait() }
    }

    /// Initialises `range`, which is in bounds and is about to be read as `dtype`.
    #[inline(always)]
    pub(super) fn fill_for_reading(&mut self, range: Range<usize>, dtype: DType) -> Result<()> {
        if self.unfilled.is_empty() { Ok(()) } else { self.fill(range, dtype) }
    }

    #[inline(never)]
    fn fill(&mut self, range: Range<usize>, dtype: DType) -> Result<()> {
        let range = if self.unfilled.pieces() > MAX_UNFILLED_PIECES { 0..self.nbytes } else { range };
        if self.unfilled.within(range.clone()).next().is_some() {
            self.wait()?;
        }
        for piece in self.unfilled.within(range.clone()) {
            // SAFETY: the piece is inside the block, and `&mut self` excludes other users.
            unsafe { backend::zero(self.place(piece.start), piece.len()) }?;
            if POISON.load(Ordering::Relaxed) {
                self.unwritten.within(piece).try_for_each(|part| self.poison(part, dtype))?;
            }
        }
        self.unfilled.remove(range);
        Ok(())
    }

    fn poison(&self, range: Range<usize>, dtype: DType) -> Result<()> {
        const CHUNK: usize = 1 << 16;
        let value = if dtype.is_float() { Scalar::Float(f64::NAN) } else { Scalar::Int(dtype.int_range().1) };
        let element = value.to_bits(dtype).to_le_bytes();
        let pattern: Vec<u8> = range.clone().take(CHUNK).map(|at| element[at % dtype.size()]).collect();
        range.clone().step_by(CHUNK).try_for_each(|at| {
            // SAFETY: the range is inside the block, and the caller holds the pointer exclusively.
            unsafe {
                backend::copy(self.place(at), Place::host(pattern.as_ptr()), CHUNK.min(range.end - at), false)
            }
        })
    }

    /// Notes that every byte of `range` has been written.
    #[inline(always)]
    pub(super) fn mark_written(&mut self, range: Range<usize>) {
        self.unfilled.remove(range.clone());
        if !self.unwritten.is_empty() {
            self.note_written(range);
        }
    }

    #[inline(never)]
    fn note_written(&mut self, range: Range<usize>) {
        if self.unwritten.pieces() < MAX_UNWRITTEN_PIECES
            || self.unwritten.within(range.clone()).nth(1).is_some()
        {
            self.unwritten.remove(range);
        } else {
            self.mark_partly_written(range);
        }
    }

    /// Notes that every element of a layout with gaps has been written.
    pub(super) fn mark_elements_written(&mut self, layout: &Layout, itemsize: usize) {
        if self.unwritten.within(layout.byte_range(itemsize)).next().is_none() {
            return;
        }
        let (length, starts) = layout.runs();
        if starts.numel() as usize <= MAX_UNWRITTEN_PIECES {
            starts.for_each_offset(|at| {
                self.note_written(at as usize * itemsize..(at + length) as usize * itemsize)
            });
        } else {
            self.is_vague = true;
        }
    }
}

impl Drop for DataPtr {
    #[inline(always)]
    fn drop(&mut self) {
        match (&self.owner, self.in_flight) {
            // SAFETY: the block is this heap's, and this is its only owner's end.
            (Owner::Heap(heap), None) => unsafe { heap.return_block(Block { ..self.block }, self.nbytes) },
            _ => self.free_when_unused(),
        }
    }
}

impl DataPtr {
    #[inline(never)]
    fn free_when_unused(&mut self) {
        match std::mem::replace(&mut self.owner, Owner::Nobody) {
            Owner::Nobody => {}
            Owner::Heap(heap) => {
                let block = std::mem::replace(&mut self.block, NO_BLOCK);
                // SAFETY: the block is this heap's, and this is its only owner's end.
                let release = move |live| unsafe { heap.return_block(block, live) };
                match self.in_flight.and_then(|device| Some((device, cuda::started()?))) {
                    Some((device, runtime)) => {
                        heap.refund(self.nbytes);
                        runtime.after_queued_work(device, self.nbytes, Box::new(move || release(0)))
                    }
                    None => release(self.nbytes),
                }
            }
            Owner::Outside(outside) => {
                // A device that cannot be waited for has failed, and runs nothing more.
                let _ = self.wait();
                if let Device::Cuda(device) = self.device {
                    // Only our own allocators know to keep a block while queued work uses it.
                    let _ = cuda::runtime().and_then(|runtime| runtime.synchronize(device));
                }
                (outside.deleter)();
            }
        }
    }
}

impl fmt::Debug for DataPtr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "DataPtr({:#x}, {} bytes, {})", self.address(), self.nbytes, self.device)
    }
}
