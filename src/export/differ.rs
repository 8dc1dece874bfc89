//! Keeps the program in step where PyTorch differs from tensh: it says so, and gives PyTorch what tensh had.

use std::ops::Range;

use super::mirror::{Agreement, Object};
use super::program::{Effect, Name, Statement, Var};
use super::record::{Call, Recorder};
use super::spell::Operand;
use super::text;
use super::values;
use crate::base::{Code, DType, Error, Kind, Result, fail};
use crate::layout::Layout;
use crate::memory::Storage;
use crate::ops::Index;
use crate::script::bind::Args;
use crate::script::catalog::python::Quirk;
use crate::script::catalog::{Group, with_parts};
use crate::tensor::Tensor;

/// Whether a float has no value in an integer dtype, so that C++ leaves the conversion undefined.
pub(super) fn is_undefined_cast(from: &Tensor, to: DType) -> bool {
    let (least, greatest) = to.int_range();
    let fits = |value: f64| value > least as f64 - 1.0 && value < greatest as f64 + 1.0;
    to.kind() == Kind::Int
        && from.dtype().is_float()
        && from.numel() <= values::MAX_SPELLED
        && from.scalars().is_ok_and(|values| !values.iter().all(|value| fits(value.to_f64())))
}

/// Whether a call of the Create group takes its argument's elements, and not only its shape.
pub(super) fn copies_data(args: &Args) -> bool {
    args.form.signature().params.first().is_some_and(|first| first.name == "data")
}

/// Whether a call computes with an operand's elements. `made_storage` is whether its result has new ones.
fn is_read(args: &Args, call: &Call, operand: &Operand, made_storage: bool) -> bool {
    use Group::*;
    match (args.entry.group, operand.is_destination) {
        (Ask | Repoint | Random | Properties, _) | (View | Storage | Autograd, true) => false,
        (Create, _) => copies_data(args),
        (Subscripts, true) => has_index_tensor(args),
        (_, true) => operand.slot == 0 && !args.entry.has(Quirk::Overwrites),
        (View | Subscripts, false) if operand.slot > 0 => true,
        (View | Subscripts | Storage | Copy, false) => made_storage || call.destinations().next().is_some(),
        (_, false) => true,
    }
}

/// Whether a subscript is an advanced one.
fn has_index_tensor(args: &Args) -> bool {
    let is_tensor = |part: &Index| matches!(part, Index::Tensor(_));
    args.entry.group == Group::Subscripts
        && with_parts(args.any(1), |parts| Ok(parts.iter().any(is_tensor))).unwrap_or(false)
}

/// The bytes that a tensor needs, if its storage has fewer.
pub(super) fn overreach(operand: &Operand) -> Option<(Var, usize)> {
    let data = operand.object.tensor()?.snapshot().ok()?;
    data.check_bounds().is_err().then(|| (operand.var, data.byte_range().end))
}

/// The arguments' codes, with the destination's strides for each input that is the destination's elements.
pub(super) fn in_step(args: &Args, codes: &[String], operands: &[Operand]) -> Vec<String> {
    let mut codes = codes.to_vec();
    let Some(destination) = operands.iter().find(|operand| operand.is_destination) else { return codes };
    let is_input = |operand: &&Operand| {
        !operand.is_destination
            && args.opt_tensor(operand.slot).is_some()
            && (args.form.signature().params[operand.slot].name != "value" || args.entry.name == "[]=")
            && operand.object.storage() == destination.object.storage()
    };
    for input in operands.iter().filter(is_input).filter(|_| !args.entry.group.only_describes()) {
        let (Some(whole), Some(source)) = (destination.object.tensor(), input.object.tensor()) else {
            continue;
        };
        let (part, code) = match args.entry.name {
            "[]=" => (
                with_parts(args.any(1), |parts| whole.data()?.get(parts)),
                format!("{}[{}]", codes[0], codes[1]),
            ),
            _ => (Ok(whole.clone()), destination.var.to_string()),
        };
        let is_refused = |part: Tensor| {
            part.strides() != source.strides()
                && part.layout().is_dense()
                && part.shares_memory(source).unwrap_or(false)
        };
        if source.numel() == 0
            && source.is_same(whole)
            && matches!(args.entry.group, Group::Index | Group::Subscripts)
        {
            // PyTorch takes a tensor to overlap itself even if it has no elements.
            codes[input.slot] = format!("{}[...]", input.var);
        } else if part.is_ok_and(is_refused) {
            codes[input.slot] = format!("in_step({}, {code})", input.var);
        }
    }
    codes
}

/// Why the program does not make a call that tensh refused, if it does not.
fn why_not_raised(args: &Args, call: &Call, error: &Error, has_shrunk_storage: bool) -> Option<&'static str> {
    let tensors = || call.operands.iter().filter_map(|operand| operand.object.tensor());
    let is_on_two_devices = tensors().any(|tensor| tensors().any(|other| other.device() != tensor.device()));
    let may_crash = tensors().any(|tensor| tensor.check_usable().is_err())
        || (args.entry.group == Group::Autograd && has_shrunk_storage);
    Some(match error.code() {
        Code::Overlap => "PyTorch refuses easy cases, and otherwise gives a result that depends on the order",
        Code::StorageBounds if error.is_strict() => "PyTorch may crash or read freed memory",
        Code::ModifiedInPlace if error.is_strict() => "PyTorch gives a wrong gradient, silently",
        _ if error.is_strict() => "PyTorch does not always refuse this",
        _ if may_crash => "PyTorch may reach past the end of a storage before it notices",
        Code::NotResizable => "PyTorch may be left with a tensor that reaches past its storage",
        Code::Device if is_on_two_devices => return None,
        Code::Device | Code::OutOfMemory | Code::Limit | Code::File => {
            "That depends on the machine or on tensh's limits"
        }
        _ => return None,
    })
}

impl Recorder {
    /// Asserts that PyTorch refuses the call too, or says why it is not asked.
    pub(super) fn refuse(&mut self, args: &Args, call: &Call, error: &Error) {
        let code = error.code().name();
        if let Some(reason) = why_not_raised(args, call, error, self.mirror.has_shrunk_storage()) {
            return self.remark(&format!("Left out: tensh raises `{code}` ({error}). {reason}."));
        }
        let destinations = call.destinations().filter(|operand| operand.object.tensor().is_some());
        let restored: Vec<Var> =
            destinations.filter(|_| error.code() != Code::Autograd).map(|operand| operand.var).collect();
        // PyTorch would not take back a gradient that its tensor no longer matches.
        let matches = |keeper: &&Tensor| {
            keeper.grad().is_none_or(|grad| (grad.shape(), grad.dtype()) == (keeper.shape(), keeper.dtype()))
        };
        let keepers =
            call.gradients.iter().map(|(keeper, _)| keeper).filter(matches).cloned().map(Object::Tensor);
        let grads: Vec<Var> = keepers.filter_map(|keeper| self.mirror.var(&self.program, &keeper)).collect();
        let keyword = |name, vars: &[Var]| {
            if vars.is_empty() { String::new() } else { format!(", {name}={}", text::list(vars)) }
        };

        let has_indices = has_index_tensor(args)
            || (matches!(args.entry.group, Group::Index | Group::Products | Group::Copy)
                && call
                    .operands
                    .iter()
                    .filter_map(|operand| operand.object.tensor())
                    .any(|tensor| !tensor.dtype().is_float()));
        let is_bad_index = has_indices && matches!(error.code(), Code::Index | Code::Argument);
        let indexed = call.operands.iter().find(|operand| is_bad_index && operand.object.tensor().is_some());
        self.remark(&format!("tensh: {error}"));
        if let Some(indexed) = indexed {
            self.remark("On a GPU, a bad index ends all further work.");
            self.open(format!("if {}.is_cpu", indexed.var));
        }
        self.open(format!(
            "with raises({}{}{})",
            text::string(code),
            keyword("restore", &restored),
            keyword("grads", &grads)
        ));
        self.say(call.failing_code.clone(), Effect::Fixed);
        self.program.close();
        if indexed.is_some() {
            self.program.close();
        }
    }

    /// The never-written bytes of an operand's storage, if it has any among its own.
    pub(super) fn open_bytes_of(&mut self, object: &Object) -> Result<Vec<Range<usize>>> {
        let own = object.tensor().map_or(0..usize::MAX, |tensor| tensor.peek(|data| data.byte_range()));
        let storage = object.storage();
        if !storage.has_never_written(own.clone()) {
            return Ok(Vec::new());
        }
        let open = self.mirror.open_bytes(&storage)?;
        Ok(if open.iter().any(|range| range.start < own.end && own.start < range.end) {
            open
        } else {
            Vec::new()
        })
    }

    /// Writes never-written bytes before a call computes with them.
    pub(super) fn zero_what_is_read(&mut self, args: &Args, call: &Call, made_storage: bool) {
        for (operand, open) in call.operands.iter().zip(&call.open_bytes) {
            if is_read(args, call, operand, made_storage) {
                self.zero(operand, open);
            }
        }
    }

    fn zero(&mut self, operand: &Operand, open: &[Range<usize>]) {
        let storage = operand.object.storage();
        let bytes = self.mirror.bytes(&storage);
        if open.last().is_none_or(|last| last.end <= bytes.zeroed) {
            return;
        }
        bytes.zeroed = storage.nbytes();
        self.remark(
            "This reads bytes that were never written: zero in tensh, and arbitrary in PyTorch until here.",
        );
        for Range { start, end } in open {
            self.say(
                format!("bytes_of({})[{start}:{end}] = 0", operand.object.storage_code(operand.var)),
                Effect::Fixed,
            );
        }
    }

    /// Makes the bits agree, before floats that were computed in one dtype are used as another.
    pub(super) fn settle_bits(&mut self, operand: &Operand) -> Result<()> {
        let is_reinterpreted =
            operand.object.tensor().is_some_and(|tensor| self.tolerance_of(tensor).is_none());
        if is_reinterpreted {
            self.remark("Rounding may differ, and here its bits matter, so these are tensh's.");
            self.adopt_bytes(&operand.object.storage(), &operand.object.storage_code(operand.var))?;
        }
        Ok(())
    }

    fn adopt_bytes(&mut self, storage: &Storage, code: &str) -> Result<()> {
        self.say(format!("adopt(bytes_of({code}), {})", values::bytes_spelled_out(storage)?), Effect::Fixed);
        let bytes = self.mirror.bytes(storage);
        (bytes.rounding, bytes.zeroed) = (None, storage.nbytes());
        Ok(())
    }

    pub(super) fn adopt(&mut self, tensor: &Tensor, code: &str, reason: &str) -> Result<()> {
        self.remark(&format!("{reason}, so these are tensh's values."));
        self.say(format!("adopt({code}, {})", values::spelled_out(tensor)?), Effect::Fixed);
        Ok(())
    }

    /// Repeats what a call that was left out has done to a storage.
    pub(super) fn follow(&mut self, storage: &Storage) -> Result<()> {
        if !self.mirror.knows_storage(storage) {
            return Ok(());
        }
        let var = self.var_of(&Object::Storage(storage.borrow()))?;
        self.remark("The storage gets the size and the bytes that tensh left it with.");
        self.say(format!("{var}.resize_({})", storage.nbytes()), Effect::Fixed);
        if storage.nbytes() > 0 { self.adopt_bytes(storage, &var.to_string()) } else { Ok(()) }
    }

    /// The variable of an argument. If no statement has made it, one now does.
    pub(super) fn var_of(&mut self, object: &Object) -> Result<Var> {
        let storage = object.storage();
        if !storage.is_valid() {
            fail!(Argument, "Python has no undefined tensor or null storage");
        }
        if !self.mirror.knows(object) {
            match object {
                Object::Tensor(tensor) => self.rebuild_tensor(tensor)?,
                Object::Storage(storage) => self.rebuild_storage(storage)?,
            }
        }
        Ok(self.mirror.take(&self.program, object).expect("it was known, or has just been made"))
    }

    fn define(&mut self, object: &Object, code: String) -> Var {
        let var = self.program.new_var(Name::None);
        let source = self.source.clone();
        self.program.push(Statement {
            source,
            targets: vec![var],
            code,
            effect: Effect::Pure,
            ..Statement::default()
        });
        self.mirror.bind(object, var);
        var
    }

    fn rebuild_storage(&mut self, storage: &Storage) -> Result<()> {
        let object = Object::Storage(storage.borrow());
        let on_it = storage
            .tensors()
            .into_iter()
            .find_map(|tensor| self.mirror.var(&self.program, &Object::Tensor(tensor)));
        if let Some(tensor) = on_it {
            self.define(&object, format!("{tensor}.untyped_storage()"));
            return Ok(());
        }
        let (device, pinned) =
            (self.device(storage.device()), if storage.is_pinned() { ", pin_memory=True" } else { "" });
        let var = self.define(&object, format!("new_storage({}, {device}{pinned})", storage.nbytes()));
        self.adopt_bytes(storage, &var.to_string())
    }

    fn rebuild_tensor(&mut self, tensor: &Tensor) -> Result<()> {
        let (storage, layout, dtype) = (tensor.storage(), tensor.layout(), tensor.dtype());
        let options = format!("dtype=torch.{dtype}, device={}", self.device(tensor.device()));
        let is_all_of_it = layout == Layout::contiguous(layout.sizes())
            && layout.byte_range(dtype.size()).end == storage.nbytes()
            && storage.tensor_count() == 1;
        let origin = self.origins.get(&tensor.id()).map(|(_, code)| code.clone());
        let mut code = match origin {
            Some(origin) if !self.mirror.knows_storage(&storage) => {
                self.mirror.bytes(&storage).agreement = Agreement::Shape;
                format!("{origin}.to({options})")
            }
            _ if is_all_of_it && tensor.numel() > 0 && !self.mirror.knows_storage(&storage) => {
                format!("torch.tensor({}, {options})", values::spelled_out(tensor)?)
            }
            _ if is_all_of_it && tensor.numel() == 0 => {
                format!("torch.empty({}, {options})", text::list(layout.sizes()))
            }
            _ => {
                let source = self.var_of(&Object::Storage(storage.borrow()))?;
                let (sizes, strides) = (text::list(layout.sizes()), text::list(layout.strides()));
                format!(
                    "torch.empty(0, {options}).set_({source}, {}, {sizes}, {strides}).data",
                    layout.offset()
                )
            }
        };
        if tensor.version() > 0 || tensor.base().is_some() {
            self.mirror.bytes(&storage).agreement = Agreement::Shape;
        }
        if tensor.requires_grad() {
            code += ".requires_grad_()";
        }
        self.define(&Object::Tensor(tensor.clone()), code);
        Ok(())
    }
}
