//! The leading bits that tell some keys apart.

use super::key::{Entry, Key};

/// Where some keys lie: the least, the complement of the greatest, and how many values are unused just below and
/// just above the two middle ones. For floats those are the tiny magnitudes, which are most of the range.
#[derive(Clone, Copy)]
pub struct Spread<K>([K; 4]);

/// A map from keys to small numbers that keeps their order.
#[derive(Clone, Copy)]
pub struct Scale<K> {
    least: K,
    gaps: [K; 2],
    /// Low bits that are lost.
    pub dropped: u32,
    /// The greatest key's number.
    pub last: u32,
}

/// The lower of the two middle values.
#[inline(always)]
fn middle<K: Key>() -> K {
    !K::of(0) >> 1
}

#[inline(always)]
fn wrapping_sub<K: Key>(a: K, b: K) -> K {
    K::of(a.into().wrapping_sub(b.into()))
}

impl<K: Key> Spread<K> {
    #[inline(always)]
    pub fn of(entries: &[Entry<K>]) -> Spread<K> {
        let (below, above) = (middle::<K>() - K::of(1), middle::<K>() + K::of(2));
        let mut spread = Spread([!K::of(0); 4]);
        for entry in entries {
            let key = entry.key();
            spread = spread.with(Spread([key, !key, wrapping_sub(below, key), wrapping_sub(key, above)]));
        }
        spread
    }

    /// As if the keys left no gaps, which is less work to find out and to use.
    #[inline(always)]
    pub fn without_gaps(self) -> Spread<K> {
        Spread([self.0[0], self.0[1], K::of(0), K::of(0)])
    }

    #[inline(always)]
    pub fn with(self, other: Spread<K>) -> Spread<K> {
        let ([a, b, c, d], [e, f, g, h]) = (self.0, other.0);
        Spread([a.min(e), b.min(f), c.min(g), d.min(h)])
    }

    /// To numbers of at most `bits` bits. There is at least one key.
    #[inline(always)]
    pub fn scale(self, bits: u32) -> Scale<K> {
        let ([least, complement, below, above], middle) = (self.0, middle::<K>());
        // Only a gap that comes after the least key can be closed.
        let gaps = [
            if least < middle { below } else { K::of(0) },
            if least <= middle + K::of(1) { above } else { K::of(0) },
        ];
        let exact = Scale { least, gaps, dropped: 0, last: 0 };
        let range = exact.distance(!complement);
        let dropped = (64 - range.into().leading_zeros()).saturating_sub(bits);
        Scale { dropped, last: (range >> dropped).into() as u32, ..exact }
    }
}

impl<K: Key> Scale<K> {
    #[inline(always)]
    fn distance(self, key: K) -> K {
        // Masks, because a choice between fields can be compiled to a gather.
        let when = |is_past: bool| wrapping_sub(K::of(0), K::of(is_past.into()));
        let (lower, upper) =
            (self.gaps[0] & when(key >= middle()), self.gaps[1] & when(key > middle::<K>() + K::of(1)));
        key - self.least - lower - upper
    }

    /// The number of one of the keys.
    #[inline(always)]
    pub fn number(self, key: K) -> u32 {
        (self.distance(key) >> self.dropped).into() as u32
    }
}
