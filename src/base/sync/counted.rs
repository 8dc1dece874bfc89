//! `Arc` and `Weak`, with counts that follow Note [Solo].

use std::alloc::{Layout, handle_alloc_error};
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::solo::alone;
use super::spare;
use crate::base::fill_in;

#[derive(Default)]
pub(crate) struct Count(AtomicUsize);

impl Count {
    #[inline(always)]
    pub fn get(&self) -> usize {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    pub fn up(&self) {
        let before =
            alone(|| self.replace(|count| count + 1)).unwrap_or_else(|| self.0.fetch_add(1, Relaxed));
        // Only leaked handles, or centuries of counting, can be this many.
        if before > isize::MAX as usize {
            std::process::abort();
        }
    }

    /// Whether that was the last, and then it has seen all that the others did.
    #[inline(always)]
    fn down(&self) -> bool {
        alone(|| self.replace(|count| count - 1)).unwrap_or_else(|| self.0.fetch_sub(1, AcqRel)) == 1
    }

    #[inline]
    fn up_unless_zero(&self) -> bool {
        let raised = |count: usize| (count > 0).then(|| count + 1);
        alone(|| self.replace(|count| raised(count).unwrap_or(0)) > 0)
            .unwrap_or_else(|| self.0.fetch_update(Acquire, Relaxed, raised).is_ok())
    }

    #[inline(always)]
    fn replace(&self, change: impl FnOnce(usize) -> usize) -> usize {
        let before = self.0.load(Relaxed);
        self.0.store(change(before), Release);
        before
    }
}

struct Block<T> {
    strong: Count,
    /// One for each [`Uncounted`], and one for all the strong handles together.
    weak: Count,
    value: MaybeUninit<T>,
}

/// A shared value, which is dropped with its last such handle.
pub(crate) struct Counted<T>(NonNull<Block<T>>);

/// Names a [`Counted`] value and keeps its address taken, but not the value alive. The default names none.
pub(crate) struct Uncounted<T>(Option<NonNull<Block<T>>>);

// SAFETY: as for `Arc` and `Weak`; by Note [Solo] no change of a count is lost.
unsafe impl<T: Send + Sync> Send for Counted<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Counted<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Send for Uncounted<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Uncounted<T> {}

/// The strong and the weak count, without touching the value, which may be being dropped.
///
/// # Safety
///
/// The block stays allocated while they are used.
#[inline(always)]
unsafe fn counts<'a, T>(block: NonNull<Block<T>>) -> (&'a Count, &'a Count) {
    // SAFETY: the caller's promise.
    unsafe { (&(*block.as_ptr()).strong, &(*block.as_ptr()).weak) }
}

/// A value in its block that is not shared yet. Nothing can be [revived](Counted::revive) at its address.
pub(crate) struct Unique<T>(NonNull<Block<T>>);

impl<T> Unique<T> {
    /// See Note [In place].
    ///
    /// # Safety
    ///
    /// `fill` writes a whole value to the place that it is given.
    #[inline(always)]
    pub unsafe fn filled(fill: impl FnOnce(*mut T)) -> Unique<T> {
        const { assert!(align_of::<Block<T>>() <= spare::ALIGN) };
        // SAFETY: the caller's promise, and the block is ours alone.
        unsafe {
            let Some(block) = NonNull::new(spare::allocate(size_of::<Block<T>>()).cast::<Block<T>>()) else {
                handle_alloc_error(Layout::new::<Block<T>>())
            };
            fill_in!(block.as_ptr() => Block { strong: Count(0.into()), weak: Count(1.into()), value => fill(value.cast()) });
            Unique(block)
        }
    }

    /// What its [`Counted::address`] will be.
    #[inline(always)]
    pub fn address(&self) -> usize {
        self.0.expose_provenance().get()
    }

    #[inline(always)]
    pub fn get(&mut self) -> &mut T {
        // SAFETY: there is no other handle.
        unsafe { (*self.0.as_ptr()).value.assume_init_mut() }
    }

    #[inline(always)]
    pub fn share(self) -> Counted<T> {
        let block = ManuallyDrop::new(self).0;
        // SAFETY: the new handle keeps the block.
        unsafe { counts(block) }.0.0.store(1, Release);
        Counted(block)
    }
}

impl<T> Drop for Unique<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: there never was a strong handle.
        unsafe { Counted::drop_value(self.0) }
    }
}

impl<T> Counted<T> {
    pub fn new(value: T) -> Counted<T> {
        // SAFETY: that is a whole value.
        unsafe { Unique::filled(|place: *mut T| place.write(value)) }.share()
    }

    /// A new handle to the value at `address`, unless its last one has gone.
    ///
    /// # Safety
    ///
    /// That is the address of a `Counted<T>` whose value has not finished being dropped.
    pub unsafe fn revive(address: usize) -> Option<Counted<T>> {
        ManuallyDrop::new(Uncounted(NonNull::new(std::ptr::with_exposed_provenance_mut(address)))).upgrade()
    }

    /// A number that no other live value has.
    #[inline]
    pub fn address(&self) -> usize {
        self.0.expose_provenance().get()
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.counts().0.get()
    }

    pub fn downgrade(&self) -> Uncounted<T> {
        self.counts().1.up();
        Uncounted(Some(self.0))
    }

    #[inline(always)]
    fn counts(&self) -> (&Count, &Count) {
        // SAFETY: this handle keeps the block.
        unsafe { counts(self.0) }
    }

    /// # Safety
    ///
    /// The last strong handle has gone.
    #[inline(never)]
    unsafe fn drop_value(block: NonNull<Block<T>>) {
        // SAFETY: no strong handle can be made any more, and weak ones come only from those that there are.
        unsafe {
            std::ptr::drop_in_place((*block.as_ptr()).value.as_mut_ptr());
            let weak = counts(block).1;
            if weak.0.load(Acquire) == 1 || weak.down() {
                spare::free(block.as_ptr().cast(), size_of::<Block<T>>());
            }
        }
    }
}

impl<T> Deref for Counted<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: this handle keeps the value.
        unsafe { (*self.0.as_ptr()).value.assume_init_ref() }
    }
}

impl<T> Clone for Counted<T> {
    #[inline(always)]
    fn clone(&self) -> Self {
        self.counts().0.up();
        Counted(self.0)
    }
}

impl<T> Drop for Counted<T> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.counts().0.down() {
            // SAFETY: this was the last.
            unsafe { Counted::drop_value(self.0) };
        }
    }
}

impl<T> Uncounted<T> {
    #[inline]
    pub fn upgrade(&self) -> Option<Counted<T>> {
        // SAFETY: this handle keeps the block.
        self.0.filter(|&block| unsafe { counts(block) }.0.up_unless_zero()).map(Counted)
    }

    /// The value's [`Counted::address`], or 0.
    pub fn address(&self) -> usize {
        self.0.map_or(0, |block| block.addr().get())
    }
}

impl<T> Default for Uncounted<T> {
    fn default() -> Self {
        Uncounted(None)
    }
}

impl<T> Clone for Uncounted<T> {
    fn clone(&self) -> Self {
        // SAFETY: this handle keeps the block.
        Uncounted(self.0.inspect(|&block| unsafe { counts(block) }.1.up()))
    }
}

impl<T> Drop for Uncounted<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: this handle keeps the block, and if it was the last, the value has been dropped.
        unsafe {
            if let Some(block) = self.0.filter(|&block| counts(block).1.down()) {
                spare::free(block.as_ptr().cast(), size_of::<Block<T>>());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;

    #[test]
    fn the_value_goes_with_its_last_strong_handle() {
        let witness = Arc::new(());
        // SAFETY: that is a whole value.
        let unique = unsafe { Unique::filled(|place: *mut Arc<()>| place.write(witness.clone())) };
        let seen_at = unique.address();
        // SAFETY: `unique` keeps the value.
        assert!(unsafe { Counted::<Arc<()>>::revive(seen_at) }.is_none());
        let first = unique.share();
        let (second, weak) = (first.clone(), first.downgrade().clone());
        drop(first);
        // SAFETY: `second` keeps the value.
        let revived = unsafe { Counted::<Arc<()>>::revive(seen_at) }.unwrap();
        assert_eq!((second.count(), weak.upgrade().unwrap().address()), (2, seen_at));
        drop((second, revived));
        assert_eq!((Arc::strong_count(&witness), weak.address()), (1, seen_at));
        assert!(weak.upgrade().is_none() && Uncounted::<()>::default().upgrade().is_none());
    }
}
