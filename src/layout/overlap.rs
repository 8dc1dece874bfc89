//! Whether layouts reach the same bytes, exactly and at any size.
//!
//! Each question becomes one equation, `sum(step * x) = target` with every `x` in `0..=bound`. That is hard in
//! general, but layouts made by views nest, so merging steps and pruning by range and divisibility leave few choices.

use smallvec::SmallVec;

use super::Layout;
use crate::base::{Dims, Result, interrupt};

#[derive(Clone, Copy, Debug)]
struct Term {
    step: i128,
    bound: i128,
}

type Terms = SmallVec<[Term; 8]>;

/// A layout and its element size.
pub(crate) type Region<'a> = (&'a Layout, usize);

impl Layout {
    fn terms(&self, scale: usize) -> impl Iterator<Item = Term> + '_ {
        // Layouts that saturate fail every bounds check; the cap only keeps their arithmetic in range.
        self.axes().map(move |(size, stride)| Term {
            step: i128::from(stride.min(i64::MAX / (size - 1).max(1))) * scale as i128,
            bound: (size - 1).into(),
        })
    }

    /// The same set of elements in the fewest dimensions, largest stride first. Repeats mostly disappear.
    pub(crate) fn footprint(&self) -> Layout {
        if self.numel() == 0 {
            return Layout::from_axes([(0, 1)], self.offset);
        }
        let size = |term: &Term| i64::try_from(term.bound + 1).unwrap_or(i64::MAX);
        Layout::from_axes(
            merged(self.terms(1)).iter().map(|term| (size(term), term.step as i64)),
            self.offset,
        )
    }

    /// A quick test that is false only if no two elements have one address: each stride clears all smaller ones.
    #[inline]
    pub(crate) fn may_overlap(&self) -> bool {
        let long = || self.axes().enumerate().filter(|(_, (size, _))| *size > 1);
        long().any(|(dim, (_, stride))| {
            let inner = long().filter(|&(other, (_, smaller))| other != dim && smaller <= stride);
            stride
                <= inner.fold(0i64, |reach, (_, (size, step))| {
                    reach.saturating_add(step.saturating_mul(size - 1))
                })
        })
    }

    /// Whether two elements have one address.
    pub fn has_internal_overlap(&self) -> Result<bool> {
        if self.is_contiguous() || !self.may_overlap() {
            return Ok(false);
        }
        if self.numel() as usize > self.byte_range(1).len() && self.byte_range(1).end != usize::MAX {
            return Ok(true);
        }
        Ok(self.colliding_indices()?.is_some())
    }

    /// The index of an element that lies at `offset`, which some element does.
    pub(crate) fn index_at(&self, offset: i64) -> Result<Dims> {
        Ok(shared_indices((self, 1), (&Layout::from_axes([], offset), 1))?.unwrap_or_default().0)
    }

    /// Two different indices with one address.
    pub(crate) fn colliding_indices(&self) -> Result<Option<(Dims, Dims)>> {
        if self.numel() == 0 {
            return Ok(None);
        }
        let all: Terms = self.terms(1).collect();
        let dims = self.dims_by_stride();
        let mut inner_reach = 0;
        // Try each dimension as the outermost in which the two differ: one steps forward in it, and the
        // dimensions inside it move either way to cancel that.
        for (place, &dim) in dims.iter().enumerate() {
            let outer = all[dim as usize];
            if outer.step <= inner_reach {
                let inner = dims[..place].iter().map(|&dim| all[dim as usize]);
                let mut terms: Terms = inner.map(|term| Term { bound: 2 * term.bound, ..term }).collect();
                terms.push(Term { bound: outer.bound - 1, ..outer });
                if let Some(solution) = solve(terms, inner_reach - outer.step)? {
                    let mut first: Dims = all.iter().map(|_| 0).collect();
                    let mut second = first.clone();
                    second[dim as usize] = solution[place] as i64 + 1;
                    for (&dim, x) in dims[..place].iter().zip(solution) {
                        let moved = (x - all[dim as usize].bound) as i64;
                        (first[dim as usize], second[dim as usize]) = ((-moved).max(0), moved.max(0));
                    }
                    return Ok(Some((first, second)));
                }
            }
            inner_reach += outer.step * outer.bound;
        }
        Ok(None)
    }
}

/// The equation for "a byte of `a`, counted from its start, is a byte of `b`, counted back from its end".
fn sharing_equation((a, a_size): Region, (b, b_size): Region) -> Option<(Terms, i128)> {
    let (a_bytes, b_bytes) = (a.byte_range(a_size), b.byte_range(b_size));
    if a_bytes.start.max(b_bytes.start) >= a_bytes.end.min(b_bytes.end) {
        return None;
    }
    // Elements are aligned to their size, so the smaller size can be the unit.
    let unit = a_size.min(b_size);
    let mut terms: Terms = a.terms(a_size / unit).chain(b.terms(b_size / unit)).collect();
    terms.push(Term { step: 1, bound: (a_size.max(b_size) / unit - 1) as i128 });
    Some((terms, ((b_bytes.end - a_bytes.start) / unit) as i128 - 1))
}

/// Whether some byte belongs to both.
pub(crate) fn shares_bytes(a: Region, b: Region) -> Result<bool> {
    sharing_equation(a, b).map_or(Ok(false), |(terms, target)| is_solvable(&terms, target))
}

/// An index of `a` and one of `b` whose elements share a byte.
pub(crate) fn shared_indices(a: Region, b: Region) -> Result<Option<(Dims, Dims)>> {
    let Some((terms, target)) = sharing_equation(a, b) else { return Ok(None) };
    Ok(solve(terms, target)?.map(|solution| {
        let (in_a, in_b) = solution.split_at(a.0.ndim());
        let from_end =
            b.0.axes()
                .zip(in_b)
                .map(|((size, stride), &x)| if stride == 0 { 0 } else { size - 1 - x as i64 });
        (in_a.iter().map(|&x| x as i64).collect(), from_end.collect())
    }))
}

/// As [`shared_indices`], but two that differ if they readily can, since an element that meets its own
/// counterpart is no trouble for an elementwise write.
pub(crate) fn clashing_indices(a: Region, b: Region) -> Result<Option<(Dims, Dims)>> {
    let pair = shared_indices(a, b)?;
    let Some((same, _)) = pair.as_ref().filter(|(i, j)| i == j) else { return Ok(pair) };
    for (dim, &at) in same.iter().enumerate() {
        for (start, length) in [(at + 1, b.0.sizes[dim] - at - 1), (0, at)] {
            let (here, elsewhere) = (a.0.narrowed(dim, at, 1), b.0.narrowed(dim, start, length));
            if let Some((mut i, mut j)) = shared_indices((&here, a.1), (&elsewhere, b.1))? {
                (i[dim], j[dim]) = (at, j[dim] + start);
                return Ok(Some((i, j)));
            }
        }
    }
    Ok(pair)
}

/// Largest step first, with each term absorbed by a smaller one that leaves no gaps between its steps.
fn merged(terms: impl Iterator<Item = Term>) -> Terms {
    let mut sorted: Terms = terms.filter(|term| term.step > 0 && term.bound > 0).collect();
    sorted.sort_unstable_by_key(|term| term.step);
    let mut result = Terms::new();
    for term in sorted {
        match result
            .iter_mut()
            .find(|small| term.step <= small.step * (small.bound + 1) && term.step % small.step == 0)
        {
            Some(small) => small.bound += term.step / small.step * term.bound,
            None => result.push(term),
        }
    }
    result.reverse();
    result
}

/// Finds each unknown in turn, by halving its range while a solution remains.
fn solve(mut terms: Terms, mut target: i128) -> Result<Option<Vec<i128>>> {
    if !is_solvable(&terms, target)? {
        return Ok(None);
    }
    let mut solution = Vec::with_capacity(terms.len());
    for at in 0..terms.len() {
        let (mut low, mut high) = (0, terms[at].bound);
        while low < high {
            terms[at].bound = (low + high) / 2;
            if is_solvable(&terms, target)? { high = terms[at].bound } else { low = terms[at].bound + 1 }
        }
        terms[at].bound = 0;
        target -= low * terms[at].step;
        solution.push(low);
    }
    Ok(Some(solution))
}

fn is_solvable(terms: &[Term], target: i128) -> Result<bool> {
    search(&merged(terms.iter().copied()), target)
}

fn search(terms: &[Term], target: i128) -> Result<bool> {
    let Some((first, rest)) = terms.split_first() else { return Ok(target == 0) };
    let reach: i128 = rest.iter().map(|term| term.step * term.bound).sum();
    let low = ((target - reach).max(0) + first.step - 1) / first.step;
    let high = target.div_euclid(first.step).min(first.bound);
    if low > high || rest.is_empty() {
        return Ok(low <= high);
    }
    // What is left must be a multiple of the other steps' divisor, which fixes `x` modulo `period`.
    let divisor = rest.iter().fold(0, |divisor, term| extended_gcd(divisor, term.step).0);
    let (common, inverse) = extended_gcd(first.step, divisor);
    if target % common != 0 {
        return Ok(false);
    }
    let period = divisor / common;
    let residue = (target / common % period).checked_mul(inverse % period);
    let (mut x, period) =
        residue.map_or((low, 1), |residue| (low + (residue - low).rem_euclid(period), period));
    while x <= high {
        interrupt::check()?;
        if search(rest, target - x * first.step)? {
            return Ok(true);
        }
        x += period;
    }
    Ok(false)
}

/// The greatest common divisor, and an `x` with `a * x = gcd (mod b)`.
fn extended_gcd(mut a: i128, mut b: i128) -> (i128, i128) {
    let (mut x, mut next) = (1, 0);
    while b != 0 {
        (x, next) = (next, x - a / b * next);
        (a, b) = (b, a % b);
    }
    (a, x)
}

#[cfg(test)]
pub(super) mod tests {
    use std::collections::BTreeSet;

    use super::*;

    pub fn random_layout(state: &mut u64) -> Layout {
        let mut below = |bound: u64| {
            *state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            ((*state >> 33) % bound) as i64
        };
        let axes: Vec<_> =
            (0..below(5)).map(|_| (below(16).div_euclid(4) + below(8).min(1), below(24))).collect();
        Layout::from_axes(axes, below(30))
    }

    pub fn bytes((layout, size): Region) -> BTreeSet<i64> {
        let mut reached = BTreeSet::new();
        layout.for_each_offset(|at| reached.extend(at * size as i64..(at + 1) * size as i64));
        reached
    }

    fn element(layout: &Layout, index: &[i64]) -> Layout {
        assert!(index.iter().zip(layout.sizes()).all(|(i, &size)| (0..size).contains(i)));
        Layout::from_axes(
            [],
            layout.offset + index.iter().zip(layout.strides()).map(|(i, s)| i * s).sum::<i64>(),
        )
    }

    #[test]
    fn internal_overlap_agrees_with_brute_force() {
        let mut state = 1;
        for _ in 0..5000 {
            let layout = random_layout(&mut state);
            let reached = bytes((&layout, 1));
            let overlaps = (reached.len() as i64) < layout.numel();
            assert_eq!(layout.has_internal_overlap().unwrap(), overlaps, "{layout:?}");
            assert_eq!(bytes((&layout.footprint(), 1)), reached, "{layout:?}");
            let pair = layout.colliding_indices().unwrap();
            assert_eq!(pair.is_some(), overlaps, "{layout:?}");
            if let Some((first, second)) = pair {
                assert_ne!(first, second);
                assert_eq!(element(&layout, &first), element(&layout, &second));
            }
        }
    }

    #[test]
    fn sharing_agrees_with_brute_force() {
        let mut state = 2;
        for round in 0..5000 {
            let (first, second) = (random_layout(&mut state), random_layout(&mut state));
            let (a, b) = ((&first, 1 << (round % 4)), (&second, 1 << (round / 4 % 4)));
            let shared = !bytes(a).is_disjoint(&bytes(b));
            assert_eq!(shares_bytes(a, b).unwrap(), shared, "{a:?} {b:?}");
            for (i, j) in
                [shared_indices(a, b), clashing_indices(a, b)].into_iter().filter_map(Result::unwrap)
            {
                assert!(
                    !bytes((&element(&first, &i), a.1)).is_disjoint(&bytes((&element(&second, &j), b.1)))
                );
            }
        }
    }

    #[test]
    fn huge_interleaved_layouts_are_decided() {
        let columns = |offset| Layout::from_axes([(1 << 20, 1 << 21), (1 << 20, 2)], offset);
        assert!(!shares_bytes((&columns(0), 4), (&columns(1), 4)).unwrap());
        assert!(shares_bytes((&columns(0), 4), (&columns(2), 4)).unwrap());
        let coprime = |size| Layout::from_axes([(size, 1_000_003), (size, 999_983)], 0);
        assert!(!coprime(1_000_003).has_internal_overlap().unwrap());
        assert!(coprime(1_000_004).has_internal_overlap().unwrap());
    }
}
