//! `Arc` and `Weak`, with counts that follow Note [Solo].

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::solo::alone;

struct Count(AtomicUsize);

impl Count {
    #[inline(always)]
    fn up(&self) {
        let before =
            alone(|| self.replace(|count| count + 1)).unwrap_or_else(|| self.0.fetch_add(1, Relaxed));
        // Only leaked handles can be this many.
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

impl<T> Counted<T> {
    /// Builds what `make` gives straight in its block, and lets `finish` complete it there.
    #[inline(always)]
    pub fn build(make: impl FnOnce() -> T, finish: impl FnOnce(&mut T)) -> Counted<T> {
        let block = Box::into_raw(Box::<Block<T>>::new_uninit()).cast::<Block<T>>();
        // SAFETY: the block is ours alone, and each field is written before it is used.
        unsafe {
            (&raw mut (*block).strong).write(Count(1.into()));
            (&raw mut (*block).weak).write(Count(1.into()));
            finish((*block).value.write(make()));
            Counted(NonNull::new_unchecked(block))
        }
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
        self.counts().0.0.load(Relaxed)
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

    #[inline(never)]
    fn drop_value(&mut self) {
        let _shared_weak_count = Uncounted(Some(self.0));
        // SAFETY: the last strong handle has gone, and none can be made any more.
        unsafe { (*self.0.as_ptr()).value.assume_init_drop() }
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
    #[inline]
    fn drop(&mut self) {
        if self.counts().0.down() {
            self.drop_value();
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
                drop(Box::from_raw(block.as_ptr()));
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
        let first = Counted::build(|| witness.clone(), |_| {});
        let seen_at = first.address();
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
