//! A resizable run of bytes that tensors share.

use std::ops::{DerefMut, Range};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, LazyLock};

use super::{Change, Contents, DataPtr, Event, Heap, Roster, Ticket, Watch, Write};
use crate::base::{
    BriefLock, Counted, DType, Device, Lock, LockGuard, Result, Site, Uncounted, Unique, fail, fill_in,
};

/// The storages that were made at a known site.
static LISTED: BriefLock<Roster> = BriefLock::new(Roster::new());

struct Shared {
    contents: Lock<Contents>,
    /// Where new memory comes from. `None` for fixed outside memory.
    heap: Option<&'static Heap>,
    device: Device,
    resizable: bool,
    valid: bool,
    made: Site,
    /// Its place in [`LISTED`].
    ticket: Option<Ticket>,
    roster: BriefLock<Roster>,
    tokens: AtomicUsize,
    /// Whether there may be watches, so that ordinary writes need not lock to find out.
    watched: AtomicBool,
}

impl Shared {
    /// # Safety
    ///
    /// `fill_pointer` writes a pointer of `nbytes` on `device`.
    #[inline(always)]
    unsafe fn new(
        device: Device,
        heap: Option<&'static Heap>,
        resizable: bool,
        nbytes: usize,
        fill_pointer: impl FnOnce(*mut DataPtr),
    ) -> Unique<Shared> {
        // SAFETY: the caller's promise.
        unsafe {
            Unique::filled(
                #[inline(always)]
                |place: *mut Shared| {
                    fill_in!(place => Shared {
                        contents => Lock::fill(contents, |place| Contents::fill(place, nbytes, fill_pointer)),
                        heap: heap,
                        device: device,
                        resizable: resizable,
                        valid: true,
                        made: Site::current(),
                        ticket: None,
                        roster => BriefLock::fill(roster, |place: *mut Roster| place.write(Roster::new())),
                        tokens: 0.into(),
                        watched: false.into(),
                    })
                },
            )
        }
    }

    fn around(pointer: DataPtr, heap: Option<&'static Heap>, resizable: bool) -> Unique<Shared> {
        // SAFETY: that is such a pointer.
        unsafe {
            Shared::new(pointer.device(), heap, resizable, pointer.nbytes(), |place| place.write(pointer))
        }
    }
}

impl Drop for Shared {
    #[inline]
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            LISTED.lock().leave(ticket);
        }
    }
}

/// Names a storage without keeping it alive.
pub(crate) struct WeakStorage(Uncounted<Shared>);

impl WeakStorage {
    pub fn is_alive(&self) -> bool {
        self.0.upgrade().is_some()
    }
}

/// Counts as one owner for as long as it lives.
struct Token(Counted<Shared>);

impl Drop for Token {
    fn drop(&mut self) {
        self.0.tokens.fetch_sub(1, Relaxed);
    }
}

/// A handle to a storage. Every handle sees every change, and none ever dangles.
///
/// A handle is an owner or a borrow, which matters only to [`use_count`](Self::use_count).
/// Clones of an owner count once.
pub struct Storage {
    shared: Counted<Shared>,
    _token: Option<Arc<Token>>,
}

impl Clone for Storage {
    #[inline(always)]
    fn clone(&self) -> Storage {
        Storage { shared: self.shared.clone(), _token: self._token.clone() }
    }
}

impl Storage {
    /// A resizable storage of zeros on `device`.
    pub fn new(nbytes: usize, device: Device) -> Result<Storage> {
        Storage::allocate(Heap::of(device)?, nbytes, true)
    }

    /// A storage of zeros from `heap`.
    pub fn allocate(heap: &'static Heap, nbytes: usize, resizable: bool) -> Result<Storage> {
        Ok(Storage::wrap(heap.allocate(nbytes)?, Some(heap), resizable).share())
    }

    /// Takes over a pointer's memory and leaves it null, unless this fails.
    pub fn from_data_ptr(pointer: &mut DataPtr, resizable: bool) -> Result<Storage> {
        let heap = match pointer.heap() {
            None if resizable => Some(Heap::of(pointer.device())?),
            heap => heap,
        };
        Ok(Storage::wrap(pointer.take(), heap, resizable).share())
    }

    /// No storage: safe to ask, and `undefined` to change.
    pub fn null() -> Storage {
        static NULL: LazyLock<Counted<Shared>> = LazyLock::new(|| {
            let mut null = Shared::around(DataPtr::null(Device::Cpu), None, false);
            null.get().valid = false;
            null.share()
        });
        Storage { shared: NULL.clone(), _token: None }
    }

    /// A borrow of a new storage, whose zeros count as written unless `blank`.
    #[inline(always)]
    pub(crate) fn for_tensor(
        heap: &'static Heap,
        nbytes: usize,
        blank: bool,
        resizable: bool,
    ) -> Result<Storage> {
        let block = DataPtr::block_for(heap, nbytes)?;
        // SAFETY: the block is for this heap and size.
        Ok(Storage::listed(unsafe {
            Shared::new(
                heap.device(),
                Some(heap),
                resizable,
                nbytes,
                #[inline(always)]
                |pointer| DataPtr::fill_zeroed(pointer, heap, block, nbytes, blank),
            )
        }))
    }

    fn wrap(pointer: DataPtr, heap: Option<&'static Heap>, resizable: bool) -> Storage {
        Storage::listed(Shared::around(pointer, heap, resizable))
    }

    #[inline(always)]
    fn listed(mut shared: Unique<Shared>) -> Storage {
        if shared.get().made.is_known() {
            shared.get().ticket = Some(LISTED.lock().enter(Some(shared.address())));
        }
        Storage { shared: shared.share(), _token: None }
    }

    /// Borrows of the live storages that were made at a known [`Site`], oldest first.
    pub fn live() -> Vec<Storage> {
        let listed = LISTED.lock();
        // SAFETY: a storage that is being dropped leaves the list first, and needs its lock for that.
        let live = listed.addresses().filter_map(|address| unsafe { Counted::revive(address) });
        live.map(|shared| Storage { shared, _token: None }).collect()
    }

    /// The same storage as a new owner.
    pub fn share(&self) -> Storage {
        if !self.is_valid() {
            return self.borrow();
        }
        self.shared.tokens.fetch_add(1, Relaxed);
        Storage { shared: self.shared.clone(), _token: Some(Arc::new(Token(self.shared.clone()))) }
    }

    /// The same storage, without counting as an owner.
    #[inline(always)]
    pub fn borrow(&self) -> Storage {
        Storage { shared: self.shared.clone(), _token: None }
    }

    /// False for [`null`](Self::null).
    #[inline]
    pub fn is_valid(&self) -> bool {
        self.shared.valid
    }

    /// The size in bytes.
    pub fn nbytes(&self) -> usize {
        self.lock().nbytes
    }

    /// How far it can grow without new memory.
    pub fn capacity(&self) -> usize {
        self.lock().pointer.nbytes()
    }

    /// Whether it may get new memory.
    pub fn is_resizable(&self) -> bool {
        self.shared.resizable
    }

    /// Where its bytes live. That never changes.
    #[inline]
    pub fn device(&self) -> Device {
        self.shared.device
    }

    /// Whether its bytes are page-locked host memory.
    pub fn is_pinned(&self) -> bool {
        let contents = self.lock();
        let heap = if contents.pointer.is_valid() { contents.pointer.heap() } else { self.shared.heap };
        heap.is_some_and(Heap::is_pinned)
    }

    /// Where its memory comes from.
    pub fn heap(&self) -> Option<&'static Heap> {
        self.shared.heap
    }

    /// The address of its first byte, or 0 if it has none.
    pub fn data_ptr(&self) -> usize {
        let contents = self.lock();
        if contents.nbytes == 0 { 0 } else { contents.pointer.address() }
    }

    /// The count of owners: tensors on it, and handles from a constructor or [`share`](Self::share).
    pub fn use_count(&self) -> usize {
        self.tensor_count() + self.shared.tokens.load(Relaxed)
    }

    /// How many tensors are on it.
    pub fn tensor_count(&self) -> usize {
        self.roster().count()
    }

    /// Whether both are the same storage, and not null.
    #[inline]
    pub fn is_alias_of(&self, other: &Storage) -> bool {
        self == other && self.is_valid()
    }

    /// A number that no other live storage has.
    #[inline]
    pub fn id(&self) -> usize {
        self.shared.address()
    }

    /// Keeps its [`id`](Self::id) taken, but not its memory.
    pub(crate) fn downgrade(&self) -> WeakStorage {
        WeakStorage(self.shared.downgrade())
    }

    /// Where it was made.
    pub fn made_at(&self) -> Site {
        self.shared.made
    }

    /// Its latest writes and resizes at known sites, oldest first.
    pub fn history(&self) -> Vec<Event> {
        self.lock().history.iter().flat_map(|history| history.events.iter().cloned()).collect()
    }

    /// How many earlier events its [`history`](Self::history) has dropped.
    pub fn forgotten_changes(&self) -> u64 {
        self.lock().history.as_ref().map_or(0, |history| history.forgotten)
    }

    /// False once a write in thousands of pieces has gone among the never-written bytes.
    pub fn is_never_written_exact(&self) -> bool {
        self.lock().pointer.is_never_written_exact()
    }

    /// The bytes that were never written, and perhaps [more](Self::is_never_written_exact).
    pub fn never_written(&self) -> Vec<Range<usize>> {
        let contents = self.lock();
        contents.pointer.never_written(0..contents.nbytes).collect()
    }

    pub(crate) fn has_never_written(&self, range: Range<usize>) -> bool {
        self.lock().pointer.never_written(range).next().is_some()
    }

    /// Changes the size and keeps the bytes that still fit. New bytes are zero, and 0 frees the memory.
    pub fn resize_(&self, nbytes: usize) -> Result<()> {
        let heap = self.heap_for_resizing()?;
        self.change_size(nbytes, |contents| match nbytes {
            0 => {
                contents.pointer.clear();
                Ok(())
            }
            _ if (contents.nbytes..=contents.pointer.nbytes()).contains(&nbytes) => Ok(()),
            _ => contents.pointer.reallocate(heap, nbytes, nbytes.min(contents.nbytes)),
        })
    }

    /// As [`resize_`](Self::resize_), but never gives memory back, and works on a fixed storage within its allocation.
    pub fn set_nbytes(&self, nbytes: usize) -> Result<()> {
        self.change_size(nbytes, |contents| {
            self.reserve_locked(contents, nbytes)?;
            contents.pointer.forget(nbytes..contents.nbytes);
            Ok(())
        })
    }

    /// Makes the [`capacity`](Self::capacity) at least `nbytes`.
    pub fn reserve_(&self, nbytes: usize) -> Result<()> {
        self.reserve_locked(&mut *self.lock_for_change()?, nbytes)
    }

    /// Grows to exactly `nbytes` if it is smaller.
    pub(crate) fn grow_to(&self, nbytes: usize) -> Result<()> {
        let mut contents = self.lock();
        let from = contents.nbytes;
        if nbytes > from {
            self.heap_for_resizing()?;
            contents.check_loans(true)?;
            self.reserve_locked(&mut contents, nbytes)?;
            contents.nbytes = nbytes;
            contents.record(Change::Resize { from, to: nbytes });
        }
        Ok(())
    }

    /// Moves `pointer` in and returns the old one. The size becomes the new allocation's.
    pub fn set_data_ptr(&self, pointer: &mut DataPtr) -> Result<DataPtr> {
        let mut contents = self.lock_for_change()?;
        if pointer.device() != self.device() {
            fail!(Device, "a storage on {} cannot take a pointer on {}", self.device(), pointer.device();
                "a storage keeps its device; allocate from `allocator(\"{}\")`", self.device());
        }
        contents.secure_watches(None)?;
        let from = std::mem::replace(&mut contents.nbytes, pointer.nbytes());
        contents.record(Change::Replace { from, to: pointer.nbytes() });
        Ok(std::mem::replace(&mut contents.pointer, pointer.take()))
    }

    /// Moves the pointer out and leaves 0 bytes.
    pub fn release(&self) -> Result<DataPtr> {
        self.set_data_ptr(&mut DataPtr::null(self.device()))
    }

    fn change_size(&self, nbytes: usize, make_room: impl FnOnce(&mut Contents) -> Result<()>) -> Result<()> {
        let mut contents = self.lock_for_change()?;
        let from = contents.nbytes;
        if nbytes < from {
            contents.secure_watches(None)?;
        }
        make_room(&mut contents)?;
        contents.nbytes = nbytes;
        if nbytes != from {
            contents.record(Change::Resize { from, to: nbytes });
        }
        Ok(())
    }

    fn reserve_locked(&self, contents: &mut Contents, nbytes: usize) -> Result<()> {
        if nbytes <= contents.pointer.nbytes() {
            return Ok(());
        }
        contents.pointer.reallocate(self.heap_for_resizing()?, nbytes, contents.nbytes)
    }

    fn heap_for_resizing(&self) -> Result<&'static Heap> {
        self.check_valid()?;
        match self.shared.heap {
            Some(heap) if self.shared.resizable => Ok(heap),
            _ => Err(crate::base::Error::new(
                crate::base::Code::NotResizable,
                "this storage cannot be resized",
            )
            .with_label(self.shared.made, "it was made here, with a fixed size")
            .with_hint("`clone()` makes a resizable copy")),
        }
    }

    pub(crate) fn check_valid(&self) -> Result<()> {
        if !self.is_valid() {
            fail!(Undefined, "this storage is null"; "`valid()` tells; `storage(nbytes)` makes a real one");
        }
        Ok(())
    }

    fn lock_for_change(&self) -> Result<LockGuard<'_, Contents>> {
        self.check_valid()?;
        let contents = self.lock();
        contents.check_loans(true)?;
        Ok(contents)
    }

    /// Whoever holds several locks takes them in the order of [`id`](Self::id).
    #[inline]
    pub(crate) fn lock(&self) -> LockGuard<'_, Contents> {
        self.shared.contents.lock()
    }

    #[inline(always)]
    pub(crate) fn try_lock(&self) -> Option<LockGuard<'_, Contents>> {
        self.shared.contents.try_lock()
    }

    /// What the lock protects, for whoever holds it.
    #[inline(always)]
    pub(crate) fn contents(&self) -> *mut Contents {
        self.shared.contents.data_ptr()
    }

    /// Lends initialised host bytes to outside code, without holding the lock, so that it cannot deadlock.
    /// Until it returns, whatever would conflict with the loan is refused.
    pub(crate) fn lend<R>(
        &self,
        range: Range<usize>,
        dtype: DType,
        made: Site,
        mutable: bool,
        borrow: impl FnOnce(usize) -> R,
    ) -> Result<R> {
        struct Loan<'a>(&'a Storage, isize);
        impl Drop for Loan<'_> {
            fn drop(&mut self) {
                self.0.lock().loans -= self.1;
            }
        }
        if self.device().is_cuda() {
            fail!(Device, "memory on {} cannot be borrowed by host code", self.device(); "call `cpu()` first");
        }
        let count = if mutable { -1 } else { 1 };
        let mut contents = self.lock();
        let address = contents.prepare(range, dtype, made, mutable, false)?;
        contents.loans += count;
        drop(contents);
        let _loan = Loan(self, count);
        Ok(borrow(address))
    }

    /// Whoever holds it takes no other lock, and drops no tensor.
    #[inline(always)]
    pub(crate) fn roster(&self) -> impl DerefMut<Target = Roster> {
        self.shared.roster.lock()
    }

    /// How many handles there are, counting one for each tensor and saved value on it.
    #[inline]
    pub(crate) fn handle_count(&self) -> usize {
        self.shared.count()
    }

    /// Whether nothing but this handle can reach the storage.
    #[inline]
    pub(crate) fn is_only_handle(&self) -> bool {
        self.handle_count() == 1
    }

    pub(crate) fn watch(&self, watch: &Arc<Watch>) {
        let mut contents = self.lock();
        contents.watches.push(Arc::downgrade(watch));
        self.shared.watched.store(true, Relaxed);
    }

    /// Whether backward still needs some of its elements as they are.
    pub(crate) fn is_watched(&self) -> bool {
        !self.lock().watches.live().is_empty()
    }

    /// Whether the watched elements are as they were saved, as far as writes outside their counter go.
    /// `None` if they are no longer all there.
    pub(crate) fn is_intact(&self, watch: &Watch) -> Result<Option<bool>> {
        let Some((saved, _)) = watch.fingerprint.get() else { return Ok(Some(true)) };
        Ok(self.lock().fingerprint(watch)?.map(|now| Some(now) == *saved))
    }

    /// To be called before a write that will bump the version counter `counter`.
    #[inline]
    pub(crate) fn before_write(&self, counter: usize) -> Result<()> {
        if self.shared.watched.load(Relaxed) { self.lock().secure_watches(Some(counter)) } else { Ok(()) }
    }

    /// To be called once that write has succeeded.
    #[inline]
    pub(crate) fn after_write(
        &self,
        counter: usize,
        range: impl FnOnce() -> Range<usize>,
        write: impl FnOnce() -> Write,
    ) {
        let watched = self.shared.watched.load(Relaxed);
        let write = watched.then(write);
        if watched || Site::current().is_known() {
            let mut contents = self.lock();
            contents.record(Change::Write(range()));
            if let Some(write) = write {
                contents.watches.retain(|watch| watch.counter != counter || watch.note(&write));
                self.shared.watched.store(!contents.watches.is_empty(), Relaxed);
            }
        }
    }
}

/// The same storage, or both null.
impl PartialEq for Storage {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl Eq for Storage {}
