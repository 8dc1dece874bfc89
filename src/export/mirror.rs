//! What the program has of tensh's tensors and storages, and what PyTorch may have done differently to each.
//! Nothing here keeps one alive, so the script runs as it would unobserved.

use std::collections::HashMap;
use std::ops::Range;

use super::program::{Name, Program, Var};
use crate::base::{DType, Result};
use crate::memory::{Storage, WeakStorage};
use crate::tensor::{Tensor, WeakTensor};

/// The most variables remembered for one object.
const MAX_VARS: usize = 8;

/// A tensor or a storage.
#[derive(Clone)]
pub(super) enum Object {
    Tensor(Tensor),
    Storage(Storage),
}

impl Object {
    pub fn of(value: &rhai::Dynamic) -> Option<Object> {
        let storage =
            || value.read_lock::<Storage>().map(|storage| Object::Storage(Storage::borrow(&storage)));
        crate::script::value::as_tensor(value).map(Object::Tensor).or_else(storage)
    }

    pub fn id(&self) -> usize {
        match self {
            Object::Tensor(tensor) => tensor.id(),
            Object::Storage(storage) => storage.id(),
        }
    }

    pub fn storage(&self) -> Storage {
        match self {
            Object::Tensor(tensor) => tensor.storage(),
            Object::Storage(storage) => storage.borrow(),
        }
    }

    pub fn tensor(&self) -> Option<&Tensor> {
        if let Object::Tensor(tensor) = self { Some(tensor) } else { None }
    }

    /// Code for its storage, given code for itself.
    pub fn storage_code(&self, own: impl std::fmt::Display) -> String {
        format!("{own}{}", if self.tensor().is_some() { ".untyped_storage()" } else { "" })
    }
}

/// How much of a layout PyTorch has too.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
pub(super) enum Agreement {
    #[default]
    Whole,
    /// A leaf's gradient has the leaf's strides, but may be any tensor that backward had at hand.
    Strides,
    Shape,
}

/// How a storage's counterpart may differ from it.
#[derive(Clone, Default)]
pub(super) struct Bytes {
    /// The dtype in which it was computed, and the error that this may have left.
    pub rounding: Option<(DType, f64)>,
    pub agreement: Agreement,
    /// Whether PyTorch may have started its versions above 0.
    pub has_other_versions: bool,
    /// Why PyTorch's gradients differ for what was computed from it, if they do.
    pub skews_gradients: Option<&'static str>,
    /// The program has zeroed the never-written bytes before this one.
    pub zeroed: usize,
    /// The most bytes that it was seen with.
    pub peak: usize,
}

#[derive(Default)]
struct Known {
    /// Keeps the object's id from being reused.
    _tensor: WeakTensor,
    vars: Vec<Var>,
    /// The variable of a result that has not been used yet.
    pending: Option<Var>,
    last_check: String,
}

#[derive(Default)]
pub(super) struct Mirror {
    objects: HashMap<usize, Known>,
    storages: HashMap<usize, (WeakStorage, Bytes)>,
    /// The tensors whose `grad` backward may fill.
    keepers: Vec<WeakTensor>,
    /// The ids of the storages that are smaller than they once were.
    shrunk: Vec<usize>,
}

impl Mirror {
    pub fn bind(&mut self, object: &Object, var: Var) {
        self.bytes(&object.storage());
        let known = self.objects.entry(object.id()).or_default();
        known._tensor = object.tensor().map(Tensor::downgrade).unwrap_or_default();
        if known.vars.len() == MAX_VARS {
            known.vars.remove(1);
        }
        known.vars.push(var);
        known.pending = Some(var);
    }

    /// Takes back a variable whose statement has gone.
    pub fn unbind(&mut self, object: &Object, var: Var) {
        let Some(known) = self.objects.get_mut(&object.id()) else { return };
        known.vars.retain(|&other| other != var);
        known.pending = None;
        if known.vars.is_empty() {
            self.objects.remove(&object.id());
        }
    }

    pub fn knows(&self, object: &Object) -> bool {
        self.objects.contains_key(&object.id())
    }

    pub fn knows_storage(&self, storage: &Storage) -> bool {
        self.storages.contains_key(&storage.id())
    }

    /// The latest variable that has a name.
    pub fn named(&self, program: &Program, object: &Object) -> Option<Var> {
        self.objects.get(&object.id())?.vars.iter().copied().rfind(|&var| program.is_named(var))
    }

    pub fn var(&self, program: &Program, object: &Object) -> Option<Var> {
        self.named(program, object).or(self.objects.get(&object.id())?.vars.last().copied())
    }

    /// The variable for an argument: that of the call which has just returned it, or else the one last read.
    pub fn take(&mut self, program: &Program, object: &Object) -> Option<Var> {
        let pending = self.objects.get_mut(&object.id())?.pending.take();
        pending.or_else(|| self.var(program, object))
    }

    /// Notes that the script has read `object` from its variable `name`.
    pub fn read_as(&mut self, program: &mut Program, object: &Object, name: &str) {
        let Some(known) = self.objects.get_mut(&object.id()) else { return };
        let is_given = |var: &Var| matches!(program.name(*var), Name::Given(_));
        let same_name = |var: &Var| matches!(program.name(*var), Name::Given(given) if given == name);
        if let Some(at) = known.vars.iter().rposition(same_name) {
            known.vars[at..].rotate_left(1);
            known.pending.take_if(|var| is_given(var));
        } else if let Some(&last) = known.vars.last().filter(|_| !known.vars.iter().any(is_given)) {
            program.christen(last, name);
        }
    }

    /// Whether this assertion differs from the last one about `tensor`, which it then is.
    pub fn is_news(&mut self, tensor: &Tensor, check: &str) -> bool {
        let known = self.objects.get_mut(&tensor.id());
        known.is_none_or(|known| std::mem::replace(&mut known.last_check, check.into()) != check)
    }

    /// The record of a storage, brought up to date with its size.
    pub fn bytes(&mut self, storage: &Storage) -> &mut Bytes {
        let (id, nbytes) = (storage.id(), storage.nbytes());
        let bytes = &mut self.storages.entry(id).or_insert_with(|| (storage.downgrade(), Bytes::default())).1;
        (bytes.zeroed, bytes.peak) = (bytes.zeroed.min(nbytes), bytes.peak.max(nbytes));
        self.shrunk.retain(|&other| other != id);
        self.shrunk.extend((nbytes < bytes.peak).then_some(id));
        bytes
    }

    /// Whether backward might reach past the end of some storage.
    pub fn has_shrunk_storage(&self) -> bool {
        self.shrunk.iter().any(|id| self.storages[id].0.is_alive())
    }

    /// The bytes that are zero in tensh and may be anything in PyTorch.
    pub fn open_bytes(&mut self, storage: &Storage) -> Result<Vec<Range<usize>>> {
        let (zeroed, mut open) = (self.bytes(storage).zeroed, Vec::new());
        for range in storage.never_written().into_iter().filter(|range| range.end > zeroed) {
            let start = range.start.max(zeroed);
            // After scattered writes, the storage's list has bytes that were written. Zeroing a zero does no harm.
            super::values::with_bytes(storage, start..range.end, |bytes| {
                let mut at = start;
                for run in bytes.chunk_by(|a, b| (*a == 0) == (*b == 0)) {
                    open.extend((run[0] == 0).then_some(at..at + run.len()));
                    at += run.len();
                }
            })?;
        }
        Ok(open)
    }

    pub fn note_keeper(&mut self, tensor: &Tensor) {
        if tensor.keeps_grad() && !self.keepers.iter().rev().any(|keeper| keeper.id() == tensor.id()) {
            self.keepers.push(tensor.downgrade());
        }
    }

    pub fn keepers(&mut self) -> Vec<Tensor> {
        self.keepers.retain(|keeper| keeper.upgrade().is_some());
        self.keepers.iter().filter_map(WeakTensor::upgrade).collect()
    }
}
