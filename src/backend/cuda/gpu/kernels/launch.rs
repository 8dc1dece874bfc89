//! From operands and loops to a variant, its parameters and a grid.

use smallvec::SmallVec;

use super::super::device::Gpu;
use super::nest::{MAX_OPERANDS, Nest, Words};
use super::variant::{Op, THREADS, Template, VALUE, Variant};
use crate::backend::kernel::Operand;
use crate::base::{DType, Result, fail};

/// From this many elements on, a kernel is compiled for its exact dtypes. Below, the launch itself takes longer
/// than the work, and sharing kernels spares compilations.
const SPECIALISED_FROM: usize = 1 << 16;

/// Parameters are copied on every launch, so they have room for few dimensions unless more are needed.
/// Two loops of the larger rank still fit the 4 KiB that every GPU allows, for up to four operands.
pub(super) const RANKS: [usize; 2] = [6, 40];

/// An operand without its strides.
#[derive(Clone, Copy, Debug)]
pub(super) enum Slot {
    Memory(usize, DType),
    /// The bits of a number.
    Value(u64),
}

impl Slot {
    pub fn of(operand: &Operand) -> Slot {
        Slot::Memory(operand.address, operand.dtype)
    }

    /// For elements that are only moved, so that all dtypes of one size share kernels.
    pub fn opaque(address: usize, dtype: DType) -> Slot {
        Slot::Memory(address, [DType::U8, DType::I16, DType::I32, DType::I64][dtype.size().ilog2() as usize])
    }

    pub fn dtype(self) -> Option<DType> {
        match self {
            Slot::Memory(_, dtype) => Some(dtype),
            Slot::Value(_) => None,
        }
    }
}

#[derive(Clone)]
pub(super) struct Launch {
    pub template: Template,
    pub op: Op,
    compute: DType,
    pub slots: SmallVec<[Slot; MAX_OPERANDS]>,
    pub specialised: bool,
    pub pack: usize,
    pub items: usize,
}

impl Launch {
    /// `elements` is the amount of work. Until told otherwise, a thread takes one element.
    pub fn new(
        template: Template,
        op: Op,
        compute: DType,
        slots: impl IntoIterator<Item = Slot>,
        elements: usize,
    ) -> Launch {
        let (slots, specialised) = (slots.into_iter().collect(), elements >= SPECIALISED_FROM);
        Launch { template, op, compute, slots, specialised, pack: 1, items: 1 }
    }

    /// In a large launch, goes by packs of 16 bytes if those of operand `leader` are aligned, and lets each thread
    /// have `items` packs in flight, or twice as many single elements.
    pub fn widen(&mut self, nest: &mut Nest, leader: Option<usize>, items: usize) {
        if !self.specialised {
            return;
        }
        let pack =
            16 / self.slots.iter().filter_map(|slot| slot.dtype()).map(DType::size).max().unwrap_or(16);
        let packs = leader.is_some_and(|leader| {
            matches!(self.slots[leader], Slot::Memory(address, dtype)
                if nest.inner().size >= pack && nest.has_aligned_runs(leader, address, dtype.size(), pack * dtype.size()))
        });
        (self.pack, self.items) = if packs { (pack, items) } else { (1, 2 * items) };
        nest.pack = self.pack;
    }

    /// Launches enough threads for the steps of the first nest.
    pub unsafe fn over(&self, gpu: &Gpu, fields: &[u64], nests: &[&Nest]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.on_grid(gpu, [nests[0].steps().div_ceil(THREADS * self.items), 1], fields, nests) }
    }

    /// # Safety
    ///
    /// The template's `Params` holds the dtypes, the addresses, `fields` and `nests`, and the kernel may use
    /// the memory that these describe.
    pub unsafe fn on_grid(
        &self,
        gpu: &Gpu,
        [x, y]: [usize; 2],
        fields: &[u64],
        nests: &[&Nest],
    ) -> Result<()> {
        let rank = nests.iter().map(|nest| nest.dims.len()).max().unwrap_or(1);
        let (Some(max_rank), Ok(x)) = (RANKS.into_iter().find(|&room| rank <= room), i32::try_from(x)) else {
            let largest = nests.iter().map(|nest| nest.elements()).max().unwrap_or(1);
            fail!(Limit, "a loop over {largest} elements is too large for one CUDA kernel"; "work on it in parts");
        };
        let codes = self.slots.iter().map(|slot| slot.dtype().map_or(VALUE, |dtype| dtype as u8));
        // The top bit keeps the word from being 0, which would mean "not fixed".
        let types = codes
            .zip(0..)
            .fold((self.compute as u64) << 56 | 1 << 55, |all, (code, k)| all | u64::from(code) << (8 * k));

        let mut words = Words::new();
        words.push(types);
        words.extend(self.slots.iter().map(|&slot| match slot {
            Slot::Memory(address, _) => address as u64,
            Slot::Value(bits) => bits,
        }));
        words.extend_from_slice(fields);
        nests.iter().for_each(|nest| nest.write(&mut words, self.slots.len(), max_rank));

        let variant = Variant {
            template: self.template,
            op: self.op,
            arithmetic: match self.compute.widened() {
                float @ (DType::F32 | DType::F64) => float,
                _ => DType::I64,
            },
            operands: self.slots.len() as u8,
            fixed_types: if self.specialised { types } else { 0 },
            exotic: self.slots.iter().filter_map(|slot| slot.dtype()).any(|dtype| !dtype.is_computed()),
            pack: self.pack as u8,
            items: self.items as u8,
            wide: nests.iter().any(|nest| nest.elements() > i32::MAX as usize),
            max_rank: max_rank as u8,
            words: words.len() as u16,
        };
        // SAFETY: the caller's promise.
        unsafe { gpu.launch(&variant, [x as u32, y as u32], &words) }
    }
}
