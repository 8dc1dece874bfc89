//! A short list of integers that is cheap to copy.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};

const INLINE: usize = 4;

/// Sizes or strides; a slice by `Deref`. Up to four are kept inline, so most layouts need no allocation.
///
/// Every call copies several of these. The general small vectors copy element by element or are too large to move
/// without `memcpy`, which took a third of a call on tiny tensors.
pub struct Dims {
    len: usize,
    items: Items,
}

/// The length alone says which it is.
union Items {
    /// Up to [`INLINE`]. Those past the length are 0.
    inline: [i64; INLINE],
    /// More, with the same length.
    spilled: ManuallyDrop<Vec<i64>>,
}

impl Dims {
    /// An empty list.
    #[inline(always)]
    pub const fn new() -> Dims {
        Dims { len: 0, items: Items { inline: [0; INLINE] } }
    }

    /// For more than [`INLINE`] items.
    #[cold]
    fn spill(items: &[i64]) -> Items {
        Items { spilled: ManuallyDrop::new(items.to_vec()) }
    }

    /// The items, padded with zeros, if there are at most four. Loops over them can be unrolled.
    #[inline(always)]
    pub(crate) fn padded(&self) -> Option<&[i64; INLINE]> {
        // SAFETY: so few are inline.
        if self.len <= INLINE { Some(unsafe { &self.items.inline }) } else { None }
    }

    /// Replaces them all. See Note [In place].
    #[inline(always)]
    pub(crate) fn set(&mut self, items: &[i64]) {
        #[cold]
        fn assign(dims: &mut Dims, items: &[i64]) {
            *dims = items.into();
        }
        if self.len.max(items.len()) > INLINE {
            return assign(self, items);
        }
        self.len = items.len();
        for at in 0..INLINE {
            // SAFETY: so few are inline.
            unsafe { self.items.inline[at] = items.get(at).copied().unwrap_or(0) };
        }
    }

    /// Appends one.
    #[inline(always)]
    pub fn push(&mut self, item: i64) {
        if self.len < INLINE {
            // SAFETY: so few are inline.
            unsafe { self.items.inline[self.len] = item };
            self.len += 1;
        } else {
            self.push_spilled(item);
        }
    }

    #[cold]
    fn push_spilled(&mut self, item: i64) {
        if self.len == INLINE {
            self.items = Dims::spill(&[self, &[item][..]].concat());
        } else {
            // SAFETY: so many are spilled.
            unsafe { (*self.items.spilled).push(item) };
        }
        self.len += 1;
    }

    /// Takes the last one off.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<i64> {
        if self.len > INLINE {
            return self.pop_spilled();
        }
        self.len = self.len.checked_sub(1)?;
        // SAFETY: so few are inline.
        Some(std::mem::take(unsafe { &mut self.items.inline[self.len] }))
    }

    #[cold]
    fn pop_spilled(&mut self) -> Option<i64> {
        let (&last, rest) = self.split_last()?;
        *self = rest.into();
        Some(last)
    }

    /// Puts one in at `at`, which is at most the length.
    #[inline]
    pub fn insert(&mut self, at: usize, item: i64) {
        let last = self[at..].iter_mut().fold(item, |carried, slot| std::mem::replace(slot, carried));
        self.push(last);
    }

    /// Takes out the one at `at`, which is less than the length.
    #[inline]
    pub fn remove(&mut self, at: usize) -> i64 {
        assert!(at < self.len());
        let last = self.pop().unwrap_or_default();
        self[at..].iter_mut().rfold(last, |carried, slot| std::mem::replace(slot, carried))
    }
}

impl Clone for Dims {
    #[inline(always)]
    fn clone(&self) -> Dims {
        let items = self.padded().map_or_else(|| Dims::spill(self), |&inline| Items { inline });
        Dims { len: self.len, items }
    }
}

impl Drop for Dims {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free(_: Vec<i64>) {}
        if self.len > INLINE {
            // SAFETY: so many are spilled, and they are not used again.
            free(unsafe { ManuallyDrop::take(&mut self.items.spilled) });
        }
    }
}

impl Default for Dims {
    #[inline(always)]
    fn default() -> Dims {
        Dims::new()
    }
}

impl Deref for Dims {
    type Target = [i64];

    #[inline(always)]
    fn deref(&self) -> &[i64] {
        // SAFETY: the length says where they are.
        unsafe {
            let start = self.padded().map_or_else(|| self.items.spilled.as_ptr(), |inline| inline.as_ptr());
            std::slice::from_raw_parts(start, self.len)
        }
    }
}

impl DerefMut for Dims {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [i64] {
        // SAFETY: the length says where they are.
        unsafe {
            let start = match self.len <= INLINE {
                true => self.items.inline.as_mut_ptr(),
                false => (*self.items.spilled).as_mut_ptr(),
            };
            std::slice::from_raw_parts_mut(start, self.len)
        }
    }
}

impl From<&[i64]> for Dims {
    #[inline(always)]
    fn from(items: &[i64]) -> Dims {
        let inline = match *items {
            [] => [0; INLINE],
            [a] => [a, 0, 0, 0],
            [a, b] => [a, b, 0, 0],
            [a, b, c] => [a, b, c, 0],
            [a, b, c, d] => [a, b, c, d],
            _ => return Dims { len: items.len(), items: Dims::spill(items) },
        };
        Dims { len: items.len(), items: Items { inline } }
    }
}

impl Extend<i64> for Dims {
    #[inline]
    fn extend<I: IntoIterator<Item = i64>>(&mut self, items: I) {
        items.into_iter().for_each(|item| self.push(item));
    }
}

impl FromIterator<i64> for Dims {
    #[inline]
    fn from_iter<I: IntoIterator<Item = i64>>(items: I) -> Dims {
        let mut dims = Dims::new();
        dims.extend(items);
        dims
    }
}

impl IntoIterator for Dims {
    type Item = i64;
    type IntoIter = smallvec::IntoIter<[i64; INLINE]>;

    #[inline]
    fn into_iter(self) -> Self::IntoIter {
        smallvec::SmallVec::from_slice(&self).into_iter()
    }
}

impl<'a> IntoIterator for &'a Dims {
    type Item = &'a i64;
    type IntoIter = std::slice::Iter<'a, i64>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl PartialEq for Dims {
    #[inline(always)]
    fn eq(&self, other: &Dims) -> bool {
        self.len == other.len
            && match (self.padded(), other.padded()) {
                (Some(a), Some(b)) => a[0] == b[0] && a[1] == b[1] && a[2] == b[2] && a[3] == b[3],
                _ => self[..] == other[..],
            }
    }
}

impl Eq for Dims {}

impl Hash for Dims {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self[..].hash(state);
    }
}

impl fmt::Debug for Dims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self[..].fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_as_a_vector_on_both_sides_of_spilling() {
        let (mut dims, mut model) = (Dims::new(), Vec::new());
        for step in 0..2000usize {
            let (item, at) = (step as i64, step * 7 % (model.len() + 1));
            match step * step / 3 % 5 {
                0 if model.len() < 8 => {
                    dims.push(item);
                    model.push(item);
                }
                1 | 2 if model.len() < 8 => {
                    dims.insert(at, item);
                    model.insert(at, item);
                }
                3 if at < model.len() => assert_eq!(dims.remove(at), model.remove(at)),
                _ => assert_eq!(dims.pop(), model.pop()),
            }
            assert_eq!(*dims, *model);
            assert_eq!(dims.clone(), Dims::from(&model[..]));
            if step % 50 == 0 {
                (dims, model) = (Dims::new(), Vec::new());
            }
        }
    }
}
