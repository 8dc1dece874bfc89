//! A short list of integers that is cheap to copy.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::{Deref, DerefMut};

const INLINE: usize = 4;

/// Sizes or strides; a slice by `Deref`. Up to four are kept inline, so most layouts need no allocation.
///
/// Every call copies several of these. The general small vectors copy element by element or are too large to move
/// without `memcpy`, which took a third of a call on tiny tensors.
pub struct Dims(Repr);

enum Repr {
    /// Items past the length are 0.
    Inline(Len, [i64; INLINE]),
    Spilled(Vec<i64>),
}

/// A length that the compiler knows to be in bounds.
#[derive(Clone, Copy)]
#[repr(usize)]
enum Len {
    Zero,
    One,
    Two,
    Three,
    Four,
}

impl Len {
    #[inline(always)]
    fn of(len: usize) -> Option<Len> {
        Some(match len {
            0 => Len::Zero,
            1 => Len::One,
            2 => Len::Two,
            3 => Len::Three,
            4 => Len::Four,
            _ => return None,
        })
    }
}

impl Dims {
    /// An empty list.
    #[inline(always)]
    pub const fn new() -> Dims {
        Dims(Repr::Inline(Len::Zero, [0; INLINE]))
    }

    #[cold]
    fn spilled(items: &[i64]) -> Vec<i64> {
        items.to_vec()
    }

    /// The length and the items, padded with zeros, if there are at most four. Loops over them can be unrolled.
    #[inline(always)]
    pub(crate) fn padded(&self) -> Option<(usize, &[i64; INLINE])> {
        if let Repr::Inline(len, items) = &self.0 { Some((*len as usize, items)) } else { None }
    }

    /// Appends one.
    #[inline(always)]
    pub fn push(&mut self, item: i64) {
        if let Repr::Inline(len, items) = &mut self.0
            && let Some(longer) = Len::of(*len as usize + 1)
        {
            items[*len as usize] = item;
            *len = longer;
        } else {
            self.push_spilled(item);
        }
    }

    #[cold]
    fn push_spilled(&mut self, item: i64) {
        match &mut self.0 {
            Repr::Spilled(spilled) => spilled.push(item),
            Repr::Inline(_, items) => self.0 = Repr::Spilled([&items[..], &[item]].concat()),
        }
    }

    /// Takes the last one off.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<i64> {
        match &mut self.0 {
            Repr::Inline(len, items) => {
                *len = Len::of((*len as usize).checked_sub(1)?)?;
                items.get_mut(*len as usize).map(std::mem::take)
            }
            Repr::Spilled(spilled) => spilled.pop(),
        }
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
        Dims(match &self.0 {
            Repr::Inline(len, items) => Repr::Inline(*len, *items),
            Repr::Spilled(spilled) => Repr::Spilled(Dims::spilled(spilled)),
        })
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
        match &self.0 {
            Repr::Inline(len, items) => &items[..*len as usize],
            Repr::Spilled(spilled) => spilled,
        }
    }
}

impl DerefMut for Dims {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [i64] {
        match &mut self.0 {
            Repr::Inline(len, items) => &mut items[..*len as usize],
            Repr::Spilled(spilled) => spilled,
        }
    }
}

impl From<&[i64]> for Dims {
    #[inline(always)]
    fn from(items: &[i64]) -> Dims {
        Dims(match Len::of(items.len()) {
            Some(len) => Repr::Inline(len, std::array::from_fn(|at| items.get(at).copied().unwrap_or(0))),
            None => Repr::Spilled(Dims::spilled(items)),
        })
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
        match (&self.0, &other.0) {
            (Repr::Inline(len, a), Repr::Inline(other_len, b)) => {
                *len as usize == *other_len as usize && (0..INLINE).all(|at| a[at] == b[at])
            }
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
