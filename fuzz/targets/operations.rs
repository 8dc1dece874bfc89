//! Sequences of views, resizes and writes, beside a model that keeps each storage as a plain vector of bytes.
//!
//! A step that fails must change nothing. Bytes are compared only when a step asks and at the end, because
//! reading them would fill in the zeros that storages leave out until then.

#![no_main]

use std::collections::{HashMap, HashSet};

use libfuzzer_sys::arbitrary::{self, Arbitrary};
use tensh::{Code, DType, Device, Index, Layout, Result, Scalar, Storage, Tensor};
use tensh_fuzz::offsets;

const TENSORS: usize = 4;
const DTYPES: [DType; 4] = [DType::U8, DType::I16, DType::I32, DType::I64];

/// Mostly small, and now and then extreme.
#[derive(Arbitrary, Clone, Copy, Debug)]
struct Number(u8);

impl Number {
    fn get(self) -> i64 {
        const EXTREMES: [i64; 8] = [i64::MIN, i64::MAX, i64::MAX / 8, 1 << 62, 1 << 32, 1 << 31, 4096, 100];
        EXTREMES.get(usize::from(!self.0)).copied().unwrap_or(i64::from(self.0 % 10) - 2)
    }
}

#[derive(Arbitrary, Debug)]
struct List(u8, [Number; 4]);

impl List {
    fn get(&self) -> Vec<i64> {
        self.1[..usize::from(self.0) % 5].iter().map(|number| number.get()).collect()
    }
}

#[derive(Arbitrary, Debug)]
enum Step {
    View(View),
    Repoint(Repoint),
    Write(Write),
    ResizeStorage(Number, bool),
    Copy,
    Check,
}

#[derive(Arbitrary, Debug)]
enum View {
    Shape(List),
    DType(u8),
    Permute(List),
    Expand(List),
    Narrow([Number; 3]),
    Select([Number; 2]),
    Slice([Number; 3]),
    Diagonal([Number; 3]),
    Unfold([Number; 3]),
    Unsqueeze(Number),
    Squeeze,
    Flatten([Number; 2]),
    Strided(List, List, Number),
}

#[derive(Arbitrary, Debug)]
enum Repoint {
    Resize(List),
    ResizeStrided(List, List),
    Set(List, List, Number),
    Strided(List, List, Number),
    Transpose([Number; 2]),
}

#[derive(Arbitrary, Clone, Copy, Debug)]
enum Write {
    Fill(u8),
    Copy,
    Add,
}

fn view(of: &Tensor, view: &View) -> Result<Tensor> {
    match view {
        View::Shape(sizes) => of.view(&sizes.get()),
        View::DType(index) => of.view_dtype(DTYPES[usize::from(*index) % DTYPES.len()]),
        View::Permute(dims) => of.permute(&dims.get()),
        View::Expand(sizes) => of.expand(&sizes.get()),
        View::Narrow([dim, start, len]) => of.narrow(dim.get(), start.get(), len.get()),
        View::Select([dim, index]) => of.select(dim.get(), index.get()),
        View::Slice([start, stop, step]) => {
            of.get(&[Index::Slice { start: Some(start.get()), stop: Some(stop.get()), step: step.get() }])
        }
        View::Diagonal([offset, dim1, dim2]) => of.diagonal(offset.get(), dim1.get(), dim2.get()),
        View::Unfold([dim, size, step]) => of.unfold(dim.get(), size.get(), step.get()),
        View::Unsqueeze(dim) => of.unsqueeze(dim.get()),
        View::Squeeze => of.squeeze(None),
        View::Flatten([start, end]) => {
            of.flatten(start.get(), end.get()).and_then(|flat| of.view(&flat.shape()))
        }
        View::Strided(sizes, strides, offset) => {
            of.as_strided(&sizes.get(), &strides.get(), Some(offset.get()))
        }
    }
}

fn repoint<'a>(tensor: &'a Tensor, other: &Tensor, repoint: &Repoint) -> Result<&'a Tensor> {
    match repoint {
        Repoint::Resize(sizes) => tensor.resize_(&sizes.get(), None),
        Repoint::ResizeStrided(sizes, strides) => tensor.resize_strided_(&sizes.get(), &strides.get()),
        Repoint::Set(sizes, strides, offset) => {
            tensor.set_(&other.storage(), Layout::new(&sizes.get(), &strides.get(), offset.get())?)
        }
        Repoint::Strided(sizes, strides, offset) => {
            tensor.as_strided_(&sizes.get(), &strides.get(), Some(offset.get()))
        }
        Repoint::Transpose([dim0, dim1]) => tensor.transpose_(dim0.get(), dim1.get()),
    }
}

/// The bytes that a small tensor addresses, each as often as it does.
fn addressed(tensor: &Tensor) -> Option<Vec<u128>> {
    let width = tensor.dtype().size() as u128;
    let bytes = |offset: usize| offset as u128 * width..(offset as u128 + 1) * width;
    Some(offsets(&tensor.layout())?.into_iter().flat_map(bytes).collect())
}

#[derive(Default)]
struct Model {
    tensors: Vec<Tensor>,
    /// By id. The handle keeps that id taken.
    storages: HashMap<usize, (Storage, Vec<u8>)>,
}

impl Model {
    fn bytes(&mut self, tensor: &Tensor) -> &mut Vec<u8> {
        let storage = tensor.storage();
        &mut self.storages.entry(storage.id()).or_insert((storage, Vec::new())).1
    }

    /// The elements of a small tensor that lies within its storage.
    fn read(&mut self, tensor: &Tensor) -> Option<Vec<i64>> {
        let (dtype, bytes) = (tensor.dtype(), self.bytes(tensor));
        let element = |offset: usize| {
            let element = bytes.chunks_exact(dtype.size()).nth(offset)?;
            let bits = element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            Some(Scalar::from_bits(bits, dtype).to_i64())
        };
        offsets(&tensor.layout())?.into_iter().map(element).collect()
    }

    fn store(&mut self, tensor: &Tensor, values: &[i64]) {
        let (width, bytes) = (tensor.dtype().size(), self.bytes(tensor));
        for (offset, value) in offsets(&tensor.layout()).unwrap().into_iter().zip(values) {
            bytes[offset * width..][..width].copy_from_slice(&value.to_le_bytes()[..width]);
        }
    }

    /// Takes in a new tensor that should hold `values`.
    fn adopt(&mut self, tensor: &Tensor, values: &[i64]) {
        self.bytes(tensor).resize(tensor.storage().nbytes(), 0);
        self.store(tensor, values);
    }

    fn write(&mut self, to: &Tensor, from: &Tensor, write: Write) -> Result<()> {
        if offsets(&to.layout()).is_none() {
            return Ok(());
        }
        let (old, source) = (self.read(to), from.expand(&to.shape()).ok().and_then(|from| self.read(&from)));
        let new: Vec<i64> = match write {
            Write::Fill(value) => to.fill_(value).map(|_| vec![value.into(); old.unwrap().len()])?,
            Write::Copy => to.copy_(from).map(|_| source.unwrap())?,
            Write::Add => {
                to.add_(from)?;
                old.unwrap().iter().zip(source.unwrap()).map(|(a, b)| a.wrapping_add(b)).collect()
            }
        };
        self.store(to, &new);
        Ok(())
    }

    fn step(&mut self, step: &Step, slot: usize, other: &Tensor) -> Result<()> {
        let tensor = self.tensors[slot].clone();
        match step {
            Step::View(kind) => {
                self.tensors[slot] = view(other, kind)?;
                assert!(self.tensors[slot].is_alias_of(other));
            }
            Step::Repoint(kind) => {
                let nbytes = repoint(&tensor, other, kind)?.storage().nbytes();
                assert!(nbytes >= self.bytes(&tensor).len());
                self.bytes(&tensor).resize(nbytes, 0);
            }
            Step::Write(kind) => self.write(&tensor, other, *kind)?,
            Step::ResizeStorage(len, keep_memory) => {
                let (storage, nbytes) = (tensor.storage(), (len.get() as usize).wrapping_mul(7));
                if *keep_memory { storage.set_nbytes(nbytes) } else { storage.resize_(nbytes) }?;
                self.bytes(&tensor).resize(nbytes, 0);
            }
            Step::Copy => {
                if let Some(values) = self.read(other) {
                    let copy = other.copy()?;
                    self.adopt(&copy, &values);
                    self.tensors[slot] = copy;
                }
            }
            Step::Check => self.check(&tensor, other),
        }
        Ok(())
    }

    fn check(&mut self, tensor: &Tensor, other: &Tensor) {
        assert!(tensor.to_string().starts_with("tensor("));
        let (Some(own), Some(others)) = (addressed(tensor), addressed(other)) else { return };
        match (tensor.scalars(), self.read(tensor)) {
            (Ok(found), Some(expected)) => {
                assert_eq!(found, Vec::from_iter(expected.into_iter().map(Scalar::Int)))
            }
            (Err(error), None) => return assert_eq!(error.code(), Code::StorageBounds),
            (Err(error), _) if error.code() == Code::OutOfMemory => {}
            disagreement => panic!("{disagreement:?}"),
        }
        let distinct: HashSet<_> = own.iter().collect();
        assert_eq!(tensor.has_internal_overlap().unwrap(), distinct.len() < own.len());
        let shared = tensor.is_alias_of(other) && others.iter().any(|byte| distinct.contains(byte));
        assert_eq!(tensor.shares_memory(other).unwrap(), shared);
    }

    fn metadata(&self) -> Vec<(Layout, u64, usize, usize)> {
        let of = |tensor: &Tensor| {
            (tensor.layout(), tensor.version(), tensor.storage().id(), tensor.storage().nbytes())
        };
        self.tensors.iter().map(of).collect()
    }
}

fn run(on_cuda: bool, steps: &[(u8, Step)]) {
    let device = if on_cuda { Device::Cuda(0) } else { Device::Cpu };
    let mut model = Model::default();
    for dtype in DTYPES {
        let tensor = Tensor::arange(0, 24, 1, (dtype, device)).unwrap().view(&[2, 3, 4]).unwrap();
        model.adopt(&tensor, &Vec::from_iter(0..24));
        model.tensors.push(tensor);
    }
    for (slots, step) in steps {
        let [slot, other] = [slots, &(slots >> 4)].map(|slot| usize::from(*slot) % TENSORS);
        let (before, other) = (model.metadata(), model.tensors[other].clone());
        if let Err(error) = model.step(step, slot, &other) {
            assert_eq!(model.metadata(), before, "{error:?}");
        }
    }
    for (storage, bytes) in model.storages.into_values() {
        match storage.to_vec() {
            Ok(found) => assert!(found == bytes),
            Err(error) => assert_eq!(error.code(), Code::OutOfMemory),
        }
    }
}

fn prepare() {
    tensh_fuzz::confine();
    tensh::cuda::emulate().unwrap();
    tensh::Heap::of(Device::Cuda(0)).unwrap().set_limit(Some(1 << 20));
}

libfuzzer_sys::fuzz_target!(init: prepare(), |input: (bool, Vec<(u8, Step)>)| run(input.0, &input.1));
