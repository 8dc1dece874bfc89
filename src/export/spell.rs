//! A call as Python code, from its catalogue entry and its arguments.

use rhai::Dynamic;

use super::mirror::Object;
use super::program::Var;
use super::record::Recorder;
use super::{text, values};
use crate::base::{DType, Device, MAX_DIMS, Result, fail};
use crate::layout::MemoryFormat;
use crate::ops::{Index, default_device};
use crate::script::bind::{Args, Types};
use crate::script::catalog::python::{Quirk, Spelling};
use crate::script::catalog::with_parts;
use crate::script::describe::describe;
use crate::script::value::as_number;

/// A tensor or a storage among a call's arguments.
pub(super) struct Operand {
    pub object: Object,
    pub var: Var,
    pub slot: usize,
    /// Whether the call changes it.
    pub is_destination: bool,
}

/// Whether entries of this name are assignments: `+=`, `[]=` or `grad=`.
pub(super) fn is_assignment(name: &str) -> bool {
    name.ends_with('=') && !matches!(name, "==" | "!=" | "<=" | ">=")
}

/// A call's arguments as code, one for each slot.
pub(super) struct Arguments {
    pub codes: Vec<String>,
    pub operands: Vec<Operand>,
}

impl Recorder {
    /// Fails with `argument` if Python has no such value.
    pub(super) fn arguments(&mut self, call: &Args) -> Result<Arguments> {
        let (name, mut operands, mut codes) = (call.entry.name, Vec::new(), Vec::new());
        for (slot, param) in call.form.signature().params.iter().enumerate() {
            let (value, mut found) = (call.value(slot), Vec::new());
            let is_only_text = param.types.has(Types::STRING.or(Types::ANY));
            codes.push(match call.opt_string(slot) {
                _ if param.types.has(Types::CLOSURE) => String::new(),
                _ if param.name == "index" && name.starts_with("[]") => {
                    with_parts(&value, |parts| self.subscript(parts, &mut found))?
                }
                Some(word) if !is_only_text && DType::from_name(word).is_some() => format!("torch.{word}"),
                Some(word) if !is_only_text && MemoryFormat::from_name(word).is_some() => {
                    format!("torch.{word}")
                }
                _ if param.types.has(Types::DEVICE) && !value.is_unit() => match call.opt_device(slot) {
                    Ok(Some(device)) => self.device(device),
                    _ => self.literal(&value, 0, &mut found)?,
                },
                _ => self.literal(&value, 0, &mut found)?,
            });
            let is_destination =
                param.name == "out" || (slot == 0 && (name.ends_with('_') || is_assignment(name)));
            operands.extend(found.into_iter().map(|(object, var)| Operand {
                object,
                var,
                slot,
                is_destination,
            }));
        }
        Ok(Arguments { codes, operands })
    }

    pub(super) fn device(&mut self, device: Device) -> String {
        if default_device().is_ok_and(|default| default == device) && self.default_device == device {
            return "DEVICE".into();
        }
        self.names_devices = true;
        text::string(&device.to_string())
    }

    /// Adds the tensors and storages that it meets to `found`.
    pub(super) fn literal(
        &mut self,
        value: &Dynamic,
        depth: usize,
        found: &mut Vec<(Object, Var)>,
    ) -> Result<String> {
        if let Some(object) = Object::of(value) {
            let var = self.var_of(&object)?;
            found.push((object, var));
            Ok(var.to_string())
        } else if let Some(number) = as_number(value) {
            Ok(text::number(number))
        } else if let Ok(text) = value.as_immutable_string_ref() {
            Ok(text::string(&text))
        } else if let Ok(bytes) = value.as_blob_ref() {
            Ok(format!("bytearray({})", text::list(bytes.iter())))
        } else if let Some(items) = value.as_array_ref().ok().filter(|_| depth <= MAX_DIMS) {
            let items = items.iter().map(|item| self.literal(item, depth + 1, found));
            Ok(text::list(items.collect::<Result<Vec<_>>>()?))
        } else if value.is_unit() {
            Ok("None".into())
        } else {
            fail!(Argument, "PyTorch does not take {}", describe(value))
        }
    }

    fn subscript(&mut self, parts: &[Index], found: &mut Vec<(Object, Var)>) -> Result<String> {
        let bound = |bound: Option<i64>| bound.map_or(String::new(), |bound| bound.to_string());
        let mut part = |part: &Index| {
            Ok(match *part {
                Index::At(position) => position.to_string(),
                Index::Slice { start, stop, step: 1 } => format!("{}:{}", bound(start), bound(stop)),
                Index::Slice { start, stop, step } => format!("{}:{}:{step}", bound(start), bound(stop)),
                Index::NewAxis => "None".into(),
                Index::Ellipsis => "...".into(),
                Index::Bool(flag) => text::number(flag.into()),
                Index::Tensor(ref tensor) => {
                    let object = Object::Tensor(tensor.clone());
                    let was_array =
                        tensor.storage().is_valid() && !self.mirror.knows_storage(&tensor.storage());
                    // Python takes a list of lists as several parts, and an empty list for floats.
                    let is_list = matches!(tensor.dtype(), DType::I64 | DType::Bool) && tensor.ndim() == 1;
                    if was_array && is_list && tensor.numel() > 0 {
                        return values::spelled_out(tensor);
                    }
                    let var = self.var_of(&object)?;
                    found.push((object, var));
                    var.to_string()
                }
            })
        };
        let parts = parts.iter().map(&mut part).collect::<Result<Vec<_>>>()?;
        Ok(if parts.is_empty() { "()".into() } else { parts.join(", ") })
    }
}

/// The call's code. `forced` names a flag that it passes as true, if it has such a parameter.
pub(super) fn call_code(call: &Args, spelling: Spelling, codes: &[String], forced: &str) -> String {
    let (name, params) = (call.entry.name, &call.form.signature().params);
    let out = params.iter().position(|param| param.name == "out").filter(|&slot| codes[slot] != "None");
    let stored = out.filter(|_| call.entry.has(Quirk::LacksOut));
    let list = |first: usize| argument_list(call, codes, first, forced, out.filter(|_| stored.is_none()));
    let is_method = params.first().is_some_and(|first| matches!(first.name, "input" | "storage"))
        && call.opt_number(0).is_none();
    let code = match (spelling, codes) {
        (Spelling::Template(template), _) => filled(template, codes, &list(0)),
        (_, [target, index]) if name == "[]" => format!("{target}[{index}]"),
        (_, [target, index, value]) if name == "[]=" => format!("{target}[{index}] = {value}"),
        (_, [target, value]) if is_assignment(name) && name.starts_with(char::is_alphabetic) => {
            format!("{target}.{} = {value}", name.trim_end_matches('='))
        }
        (_, [only]) if call.entry.is_property => format!("{only}.{name}"),
        (_, [only]) if !call.entry.is_function() => format!("{name}{only}"),
        (_, [left, right]) if name == "**" && left.starts_with('-') => format!("({left}) ** {right}"),
        (_, [left, right]) if !call.entry.is_function() => format!("{left} {name} {right}"),
        (_, [receiver, ..]) if is_method && out.is_none() => format!("{receiver}.{name}({})", list(1)),
        _ => format!("torch.{}({})", name.replace("::", "."), list(0)),
    };
    stored.map_or(code.clone(), |slot| format!("store({}, {code})", codes[slot]))
}

/// In one pass, since an argument's text may look like a placeholder.
fn filled(template: &str, codes: &[String], all: &str) -> String {
    let pieces = template.split(['{', '}']).enumerate();
    let argument = |slot: &str| slot.parse().map_or(all, |slot: usize| &codes[slot]);
    pieces.map(|(at, piece)| if at % 2 == 0 { piece } else { argument(piece) }).collect()
}

/// The arguments from slot `first` on, each by position or by keyword as the script gave it.
fn argument_list(call: &Args, codes: &[String], first: usize, forced: &str, out: Option<usize>) -> String {
    let params = &call.form.signature().params;
    let has_forced = params.iter().any(|param| param.name == forced);
    let argument = |slot: usize| {
        let (param, code) = (&params[slot], &codes[slot]);
        // PyTorch's `torch.f` takes a list where its method also takes separate values.
        let is_spread =
            (call.is_spread(slot) && slot == first) || (param.is_variadic && param.types.has(Types::TENSORS));
        Some(match param.name {
            name if name == forced => format!("{name}=True"),
            _ if !call.is_supplied(slot) || param.types.has(Types::CLOSURE) => return None,
            "out" => format!("out={}", codes[out?]),
            _ if is_spread => code[1..code.len() - 1].into(),
            _ if call.is_positional(slot) && !(has_forced && param.default.is_some()) => code.clone(),
            "from" => format!("**{{\"from\": {code}}}"),
            name => format!("{name}={code}"),
        })
    };
    (first..codes.len()).filter_map(argument).collect::<Vec<_>>().join(", ")
}
