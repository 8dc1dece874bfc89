//! The statements for a call that succeeded: the call, and what it made and changed.

use std::fmt::Display;

use rhai::Dynamic;

use super::differ::{copies_data, is_undefined_cast};
use super::mirror::{Agreement, Bytes, Object};
use super::program::{Effect, Line, Name, Statement, Var};
use super::record::{Call, Recorder};
use super::spell::is_assignment;
use super::values;
use crate::base::Result;
use crate::script::bind::Args;
use crate::script::catalog::Group;
use crate::script::catalog::python::Quirk;
use crate::tensor::Tensor;

/// How many other tensors on a storage are checked after a write to it.
const MAX_ALIASES_CHECKED: usize = 3;

/// The tensors and storages that a call has returned, with their names. A sequence may have gaps.
struct Results {
    parts: Vec<(Name, Option<Object>)>,
    is_sequence: bool,
}

fn results_of(value: &Dynamic, args: &Args, name: Option<String>) -> Results {
    let stem = name.as_deref().unwrap_or("part");
    let part = |word: &dyn Display, item| (Name::Suggested(format!("{stem}_{word}")), Object::of(item));
    let gives_tensors = matches!(args.entry.group, Group::View | Group::Index | Group::Autograd);
    let (fields, items) = (value.as_map_ref(), value.as_array_ref());
    let parts = match (&fields, &items) {
        (Ok(fields), _) => {
            ["values", "indices"].iter().filter_map(|key| Some(part(key, fields.get(*key)?))).collect()
        }
        (_, Ok(items)) if gives_tensors => {
            items.iter().enumerate().map(|(at, item)| part(&at, item)).collect()
        }
        _ => {
            let only = Object::of(value).map(|object| (name.map_or(Name::None, Name::Given), Some(object)));
            return Results { parts: only.into_iter().collect(), is_sequence: false };
        }
    };
    Results { parts, is_sequence: true }
}

/// Why PyTorch may leave other values in `changed`, if it may.
fn why_open(args: &Args, call: &Call, changed: &[Object], inherited: &Bytes) -> Option<&'static str> {
    const CAST: &str = "PyTorch does not say what a float becomes in an integer that cannot hold it";
    let sources = || call.operands.iter().filter_map(|operand| operand.object.tensor());
    let is_cast = |to: &Tensor| sources().any(|from| is_undefined_cast(from, to.dtype()));
    let skewed = inherited.skews_gradients.filter(|_| args.entry.group == Group::Autograd);
    let casts = || is_exact(args) && changed.iter().filter_map(Object::tensor).any(is_cast);
    call.why_open.or(skewed).or_else(|| casts().then_some(CAST))
}

/// Whether a call moves elements without computing any.
fn is_exact(args: &Args) -> bool {
    use Group::*;
    matches!(args.entry.group, Create | Properties | View | Repoint | Copy | Subscripts | Storage)
        && !args.entry.has(Quirk::Rounds)
}

impl Recorder {
    pub(super) fn succeed(
        &mut self,
        args: &Args,
        call: &Call,
        value: &Dynamic,
        name: Option<String>,
    ) -> Result<()> {
        let results = results_of(value, args, name);
        let objects: Vec<Object> = results.parts.iter().filter_map(|(_, object)| object.clone()).collect();
        let inherited = self.inheritance(call);
        let changed = self.note_changes(args, call, &objects, &inherited);
        let why_open = why_open(args, call, &changed, &inherited);

        let is_pure = call.destinations().next().is_none()
            && !matches!(args.entry.group, Group::Random | Group::Autograd | Group::Cuda);
        let mut statement = Statement {
            source: self.source.clone(),
            code: call.code.clone(),
            effect: if is_pure { Effect::Pure } else { Effect::Ordered },
            ..Statement::default()
        };
        if results.is_sequence || !objects.is_empty() {
            self.bind_results(args, call, results, why_open.is_none() && !self.is_routine, &mut statement)?;
        } else if is_assignment(args.entry.name) {
            self.merge_assignment(call, &mut statement);
        } else if is_pure || !value.is_unit() {
            return self.check_answer(args, call, value);
        }
        self.push_call(args, call, statement);

        for (object, reason) in changed.iter().zip(why_open.into_iter().cycle()) {
            if let Some((tensor, var)) = object.tensor().zip(self.mirror.var(&self.program, object)) {
                self.adopt(tensor, &var.to_string(), reason)?;
                self.check_again(tensor)?;
            }
        }
        for destination in call.destinations() {
            // The assignment that ends `t[i] += v` follows, and checks.
            if args.entry.group != Group::Operators || !self.was_just_read(destination.var) {
                self.check_after_write(&destination.object)?;
            }
        }
        self.check_gradients(call, &inherited)
    }

    /// Brings the mirror up to date, and returns the objects that have new elements.
    fn note_changes(
        &mut self,
        args: &Args,
        call: &Call,
        results: &[Object],
        inherited: &Bytes,
    ) -> Vec<Object> {
        let is_fresh = |result: &&Object| !self.mirror.knows_storage(&result.storage());
        let mut changed: Vec<Object> = results.iter().filter(is_fresh).cloned().collect();
        let fresh = changed.len();
        self.zero_what_is_read(args, call, fresh > 0);
        if !args.entry.group.only_describes() {
            changed.extend(call.destinations().map(|operand| operand.object.clone()));
        }
        for (at, object) in changed.iter().enumerate() {
            self.inherit(args, object, inherited, at < fresh);
        }
        for destination in call.destinations() {
            self.mirror.bytes(&destination.object.storage()).has_other_versions |= call.has_other_versions;
        }
        for object in results.iter().chain(call.operands.iter().map(|operand| &operand.object)) {
            self.mirror.bytes(&object.storage());
            object.tensor().into_iter().for_each(|tensor| self.mirror.note_keeper(tensor));
        }
        changed
    }

    /// Gives the statement a variable for each result, and its checks.
    fn bind_results(
        &mut self,
        args: &Args,
        call: &Call,
        results: Results,
        checks: bool,
        statement: &mut Statement,
    ) -> Result<()> {
        let is_named_already =
            call.destinations().next().is_some_and(|first| self.program.is_named(first.var));
        statement.unpacks = results.is_sequence;
        for (name, object) in results.parts {
            if name == Name::None && is_named_already {
                continue;
            }
            let var = self.program.new_var(name);
            statement.targets.push(var);
            let Some(object) = object else {
                statement.checks.push(format!("assert {var} is None"));
                continue;
            };
            let relation = self.relation(args, call, &object);
            self.mirror.bind(&object, var);
            if let Some(tensor) = object.tensor().filter(|_| checks) {
                let facts = self.facts(tensor)?;
                self.mirror.is_news(tensor, &facts);
                statement.checks.push(format!("check({var}, {facts}{relation})"));
            }
        }
        Ok(())
    }

    /// A view of a tensor that reaches past its storage is made while that storage has been lent the bytes.
    fn push_call(&mut self, args: &Args, call: &Call, mut statement: Statement) {
        let makes_view =
            matches!(args.entry.group, Group::View | Group::Subscripts | Group::Properties | Group::Copy);
        let Some((tensor, nbytes)) = call.overreach.filter(|_| makes_view && args.entry.name != "data=")
        else {
            return self.program.push(statement);
        };
        let checks = std::mem::take(&mut statement.checks);
        self.open(format!("with room_for({tensor}, {nbytes})"));
        self.program.push(statement);
        self.program.close();
        checks.into_iter().for_each(|check| self.say(check, Effect::Fixed));
    }

    /// The worst of what the operands' storages may differ in.
    fn inheritance(&mut self, call: &Call) -> Bytes {
        let mut worst = Bytes::default();
        for operand in &call.operands {
            let bytes = self.mirror.bytes(&operand.object.storage());
            if bytes.rounding.map(|(_, tolerance)| tolerance) > worst.rounding.map(|(_, tolerance)| tolerance)
            {
                worst.rounding = bytes.rounding;
            }
            if bytes.agreement == Agreement::Shape {
                worst.agreement = Agreement::Shape;
            }
            let is_recorded = operand.object.tensor().is_some_and(Tensor::requires_grad);
            worst.skews_gradients =
                worst.skews_gradients.or(bytes.skews_gradients.or(call.why_open).filter(|_| is_recorded));
        }
        worst
    }

    fn inherit(&mut self, args: &Args, object: &Object, inherited: &Bytes, is_fresh: bool) {
        let storage = object.storage();
        self.names_devices |= storage.device() != self.default_device || storage.is_pinned();
        let carried = inherited.rounding.map(|(_, tolerance)| tolerance);
        let bytes = self.mirror.bytes(&storage);
        bytes.skews_gradients = inherited.skews_gradients;
        if is_fresh {
            bytes.has_other_versions = args.entry.has(Quirk::Composite);
            bytes.agreement =
                if args.entry.group == Group::Autograd { Agreement::Shape } else { inherited.agreement };
        }
        match object.tensor() {
            None => bytes.rounding = inherited.rounding,
            Some(_) if args.entry.group == Group::Create && !copies_data(args) && is_exact(args) => {}
            Some(tensor) if tensor.dtype().is_float() && (carried.is_some() || !is_exact(args)) => {
                bytes.rounding = Some((
                    tensor.dtype(),
                    values::tolerance(tensor, self.is_routine).max(carried.unwrap_or(0.0)),
                ));
            }
            Some(_) => {}
        }
    }

    /// How a result stands to what the script has named, as more arguments for `check`.
    fn relation(&self, args: &Args, call: &Call, result: &Object) -> String {
        let named = |object: &Object| self.mirror.named(&self.program, object);
        let (storage, first) = (result.storage(), call.operands.first().map(|first| &first.object));
        let on_it = || first.filter(|first| first.storage() == storage).and_then(named);
        if args.entry.group == Group::Autograd && !args.entry.name.ends_with('_') {
            String::new()
        } else if let Some(same) = named(result) {
            format!(", same_as={same}")
        } else if let Some(alias) = on_it()
            .or_else(|| storage.tensors().into_iter().find_map(|tensor| named(&Object::Tensor(tensor))))
        {
            format!(", alias_of={alias}")
        } else if let (Group::View | Group::Copy | Group::Subscripts, Some(source)) =
            (args.entry.group, first.and_then(named))
        {
            format!(", apart_from={source}")
        } else {
            String::new()
        }
    }

    /// Whether the statement before the last reads `var` from a subscript or a property.
    fn was_just_read(&self, var: Var) -> bool {
        let [.., Line::Statement(read), _] = &self.program.lines[..] else { return false };
        read.targets == [var]
            && !self.program.is_named(var)
            && read.effect == Effect::Pure
            && !read.code.ends_with(')')
            && super::text::is_atom(&read.code)
    }

    /// Rhai runs `t[i] += v` as a read, an update and a write, as Python does. They become one statement again.
    fn merge_assignment(&mut self, call: &Call, statement: &mut Statement) {
        statement.effect = Effect::Assignment;
        let Some((target, value)) = call.code.rsplit_once(" = ") else { return };
        let Some(last) = call
            .operands
            .last()
            .filter(|last| last.var.to_string() == value && !self.program.is_named(last.var))
        else {
            return;
        };
        if let [.., Line::Statement(read), Line::Statement(update)] = &self.program.lines[..]
            && (read.targets == [last.var] && read.code == target && update.effect == Effect::Assignment)
            && let Some(rest) = update.code.strip_prefix(value).filter(|rest| !rest.contains(value))
        {
            statement.code = format!("{target}{rest}");
            self.program.lines.truncate(self.program.lines.len() - 2);
            self.mirror.unbind(&last.object, last.var);
        }
    }

    /// Checks what was written, and the first named tensors that may see it.
    fn check_after_write(&mut self, destination: &Object) -> Result<()> {
        let is_named = |tensor: &&Tensor| {
            self.mirror.named(&self.program, &Object::Tensor(Tensor::clone(tensor))).is_some()
        };
        let on_it = destination.storage().tensors();
        let others = on_it.iter().filter(|tensor| tensor.id() != destination.id()).filter(is_named);
        let others: Vec<&Tensor> = others.take(MAX_ALIASES_CHECKED).collect();
        let own = destination.tensor().filter(|own| others.is_empty() || is_named(own));
        own.into_iter().chain(others).try_for_each(|tensor| self.check_again(tensor))
    }

    /// Checks the gradients that a backward pass has stored or added to, and the named tensors that have none.
    fn check_gradients(&mut self, call: &Call, inherited: &Bytes) -> Result<()> {
        for (keeper, before) in &call.gradients {
            let object = Object::Tensor(keeper.clone());
            let Some(var) = self.mirror.var(&self.program, &object) else { continue };
            let Some(grad) = keeper.grad() else {
                if self.program.is_named(var) && !self.is_routine {
                    self.say(format!("assert {var}.grad is None"), Effect::Fixed);
                }
                continue;
            };
            if before
                .as_ref()
                .is_some_and(|(was, version)| (was.id(), *version) == (grad.id(), grad.version()))
            {
                continue;
            }
            let is_fresh = !self.mirror.knows_storage(&grad.storage());
            let bytes = self.mirror.bytes(&grad.storage());
            let tolerances =
                [bytes.rounding, inherited.rounding].into_iter().flatten().map(|(_, tolerance)| tolerance);
            bytes.rounding =
                Some((grad.dtype(), tolerances.fold(values::tolerance(&grad, self.is_routine), f64::max)));
            if is_fresh {
                bytes.agreement =
                    if keeper.is_leaf_so_far() == Some(true) { Agreement::Strides } else { Agreement::Shape };
            }
            if let Some(reason) = inherited.skews_gradients {
                self.adopt(&grad, &format!("{var}.grad"), reason)?;
            }
            if !self.is_routine {
                let facts = self.facts(&grad)?;
                self.say(format!("check({var}.grad, {facts})"), Effect::Fixed);
            }
        }
        Ok(())
    }
}
