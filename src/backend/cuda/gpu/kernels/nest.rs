//! Loops as the templates take them; the other half is `nest.cu`.

use smallvec::SmallVec;

use crate::backend::kernel::Loop;

/// The output and four arguments.
pub(super) const MAX_OPERANDS: usize = 5;

/// A kernel's parameters, every field of which has 8 bytes.
pub(super) type Words = SmallVec<[u64; 96]>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Dim {
    pub size: usize,
    pub strides: [i64; MAX_OPERANDS],
}

impl Dim {
    const SINGLE: Dim = Dim { size: 1, strides: [0; MAX_OPERANDS] };

    /// Operands past the given strides stay in place.
    pub fn new(size: usize, strides: impl IntoIterator<Item = i64>) -> Dim {
        let mut dim = Dim { size, ..Dim::SINGLE };
        dim.strides.iter_mut().zip(strides).for_each(|(slot, stride)| *slot = stride);
        dim
    }
}

/// At least one dimension, innermost first. None has size 1, unless it is the only one.
#[derive(Clone, Debug)]
pub(super) struct Nest {
    pub dims: SmallVec<[Dim; 6]>,
    /// How many elements of the innermost dimension make one step.
    pub pack: usize,
}

impl FromIterator<Dim> for Nest {
    fn from_iter<I: IntoIterator<Item = Dim>>(dims: I) -> Nest {
        let mut dims: SmallVec<_> = dims.into_iter().filter(|dim| dim.size != 1).collect();
        if dims.is_empty() {
            dims.push(Dim::SINGLE);
        }
        Nest { dims, pack: 1 }
    }
}

/// The dimensions of a planned loop.
pub(super) fn dims_of(nest: &Loop) -> impl Iterator<Item = Dim> + Clone {
    let dim = |(d, &size)| Dim::new(size as usize, nest.operands.iter().map(|operand| operand.strides[d]));
    nest.sizes.iter().enumerate().map(dim)
}

impl Nest {
    pub fn of(nest: &Loop) -> Nest {
        dims_of(nest).collect()
    }

    pub fn inner(&self) -> &Dim {
        &self.dims[0]
    }

    pub fn elements(&self) -> usize {
        self.dims.iter().map(|dim| dim.size).product()
    }

    pub fn steps(&self) -> usize {
        self.elements() / self.inner().size * self.inner().size.div_ceil(self.pack)
    }

    /// Where the first operands are at the element with this number.
    pub fn addresses<const N: usize>(&self, mut addresses: [usize; N], mut index: usize) -> [usize; N] {
        for dim in &self.dims {
            for (address, stride) in addresses.iter_mut().zip(dim.strides) {
                *address = address.wrapping_add_signed((index % dim.size) as isize * stride as isize);
            }
            index /= dim.size;
        }
        addresses
    }

    /// Whether `operand` lies in unbroken runs along the innermost dimension, each starting on a multiple of `bytes`.
    pub fn has_aligned_runs(
        &self,
        operand: usize,
        address: usize,
        element_size: usize,
        bytes: usize,
    ) -> bool {
        self.inner().strides[operand] == element_size as i64
            && address.is_multiple_of(bytes)
            && self.dims[1..].iter().all(|dim| dim.strides[operand] % bytes as i64 == 0)
    }

    /// Appends a `Nest` with room for `max_rank` dimensions.
    pub fn write(&self, words: &mut Words, operands: usize, max_rank: usize) {
        words.extend([self.dims.len(), self.steps(), self.inner().size].map(|word| word as u64));
        let end = words.len() + max_rank * (2 + operands);
        for (d, dim) in self.dims.iter().enumerate() {
            let size = if d == 0 { dim.size.div_ceil(self.pack) } else { dim.size } as u64;
            words.extend([size, if d + 1 < self.dims.len() { divider(size) } else { 0 }]);
            words.extend(dim.strides[..operands].iter().map(|&stride| stride as u64));
        }
        words.resize(end, 0);
    }
}

/// `shift << 32 | magic`, such that `n / size` is `(n * magic >> 32) + n >> shift` when both are below 2^31.
fn divider(size: u64) -> u64 {
    let size = size.min(1 << 31);
    let power = size.next_power_of_two();
    u64::from(power.ilog2()) << 32 | (((power - size) << 32) / size + 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_divider_is_exact_up_to_its_limit() {
        let limit = (1 << 31) - 1;
        for size in (1..2000).chain([65535, 65536, 65537, (1 << 30) + 1, limit - 1, limit]) {
            let (shift, magic) = (divider(size) >> 32, divider(size) & 0xffff_ffff);
            for n in [0, size - 1, size, limit / size * size - 1, limit / size * size, limit] {
                assert_eq!((((n * magic) >> 32) + n) >> shift, n / size);
            }
        }
    }
}
