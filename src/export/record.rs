//! Turns each call that the script makes into statements.

use std::collections::HashMap;
use std::ops::Range;

use rhai::Dynamic;

use super::differ::{in_step, overreach};
use super::mirror::{Agreement, Mirror, Object};
use super::places::{Place, Places};
use super::program::{Effect, Line, Program, Statement, Var};
use super::spell::{Arguments, Operand, call_code};
use super::{text, values};
use crate::base::{Code, Device, Error, Result, fail};
use crate::script::bind::{Args, Types};
use crate::script::catalog::Group;
use crate::script::catalog::python::{Quirk, Spelling};
use crate::tensor::{Tensor, WeakTensor};

/// The most calls in one export. Loops are unrolled, and Python compiles this many in some seconds.
pub(super) const MAX_CALLS: usize = 200_000;

/// Python compiles blocks up to 20 deep, and a refusal takes some of them.
const MAX_BLOCKS: usize = 16;

/// A call that the program makes too, as things were before it ran.
pub(super) struct Call {
    pub code: String,
    /// The code for the case that it fails, which must then free nothing.
    pub failing_code: String,
    /// Whether PyTorch's version of a destination may differ, which it takes along to another storage.
    pub has_other_versions: bool,
    pub operands: Vec<Operand>,
    /// For each operand, its storage's never-written bytes if the call may read some.
    pub open_bytes: Vec<Vec<Range<usize>>>,
    pub why_open: Option<&'static str>,
    /// An operand that reaches past its storage, and the bytes that it needs.
    pub overreach: Option<(Var, usize)>,
    /// For a backward pass, the tensors that keep a gradient, with the id and version of the one they had.
    pub gradients: Vec<(Tensor, Option<(WeakTensor, u64)>)>,
}

impl Call {
    pub fn destinations(&self) -> impl Iterator<Item = &Operand> {
        self.operands.iter().filter(|operand| operand.is_destination)
    }
}

enum Frame {
    Call(Box<Call>),
    /// It is left out for this reason. Each storage among its arguments has its size and address.
    Omitted(String, Vec<(Object, [usize; 2])>),
    Block,
    Silent,
}

#[derive(Default)]
pub(super) struct Recorder {
    pub program: Program,
    pub mirror: Mirror,
    pub places: Places,
    /// The comment for the line that is running.
    pub source: Option<String>,
    /// See [`Place::is_routine`].
    pub is_routine: bool,
    /// What `DEVICE` stands for.
    pub default_device: Device,
    /// Whether the program means particular devices, and so cannot move to another.
    pub names_devices: bool,
    /// Whether the script has seeded the generator, or else the program has.
    pub is_seeded: bool,
    /// For each loaded tensor by its id, the code that loads it.
    pub origins: HashMap<usize, (WeakTensor, String)>,
    loads: usize,
    saved_paths: Vec<String>,
    frames: Vec<(Frame, Place)>,
    calls: usize,
}

fn extent(object: &Object) -> [usize; 2] {
    [object.storage().nbytes(), object.storage().data_ptr()]
}

impl Recorder {
    pub fn say(&mut self, code: String, effect: Effect) {
        self.program.push(Statement { source: self.source.clone(), code, effect, ..Statement::default() });
    }

    pub fn remark(&mut self, remark: &str) {
        self.program.lines.push(Line::Remark(self.source.clone(), remark.into()));
    }

    pub fn open(&mut self, header: String) {
        self.program.lines.push(Line::Open(self.source.clone(), header));
    }

    pub fn before(&mut self, args: &Args) -> Result<()> {
        self.calls += 1;
        if self.calls > MAX_CALLS {
            fail!(Limit, "the script makes more than {MAX_CALLS} calls";
                "an export has a statement for each, since it unrolls loops; run fewer steps");
        }
        let place = self.places.of(args.host(), args.site());
        self.source = place.line.clone();
        let frame = match args.spelling() {
            Spelling::Silent => Frame::Silent,
            Spelling::Omitted(reason) => omitted(args, reason),
            spelling => match self.arguments(args) {
                Ok(arguments) => self.begin(args, spelling, arguments)?,
                Err(error) if error.code() == Code::Limit && error.is_strict() => return Err(error),
                Err(error) => omitted(args, error.message()),
            },
        };
        self.frames.push((frame, place));
        Ok(())
    }

    fn begin(&mut self, args: &Args, spelling: Spelling, arguments: Arguments) -> Result<Frame> {
        let (Arguments { codes, operands }, entry) = (arguments, args.entry);
        let params = &args.form.signature().params;
        self.names_devices |= entry.has(Quirk::NamesDevice) || entry.group == Group::Cuda;
        if params.iter().any(|param| param.types.has(Types::CLOSURE)) {
            if self.frames.iter().filter(|(frame, _)| matches!(frame, Frame::Block)).count() == MAX_BLOCKS {
                fail!(Limit, "the script nests `{}` and its kin more than {MAX_BLOCKS} deep", entry.name;
                    "Python cannot compile deeper `with` blocks");
            }
            self.open(format!("with {}", call_code(args, spelling, &codes, "")));
            if entry.group == Group::Tests {
                self.places.visits.clear();
            }
            return Ok(Frame::Block);
        }
        if entry.group == Group::Random
            && !std::mem::replace(&mut self.is_seeded, true)
            && !params.iter().any(|param| param.name == "seed")
        {
            crate::ops::manual_seed(0);
            self.remark("The script sets no seed, so the export chose one.");
            self.say("torch.manual_seed(0)".into(), Effect::Fixed);
        }
        if !matches!(entry.group, Group::Ask | Group::Properties | Group::Repoint) {
            operands.iter().try_for_each(|operand| self.settle_bits(operand))?;
        }
        let is_backward = params.iter().any(|param| param.name == "retain_graph");
        let state =
            |keeper: Tensor| (keeper.clone(), keeper.grad().map(|grad| (grad.downgrade(), grad.version())));
        Ok(Frame::Call(Box::new(Call {
            // tensh always sorts stably.
            code: call_code(args, spelling, &in_step(args, &codes, &operands), "stable"),
            overreach: operands.iter().find_map(overreach),
            failing_code: call_code(args, spelling, &codes, "retain_graph"),
            open_bytes: operands
                .iter()
                .map(|operand| self.open_bytes_of(&operand.object))
                .collect::<Result<_>>()?,
            why_open: args.why_open(),
            gradients: if is_backward {
                self.mirror.keepers().into_iter().map(state).collect()
            } else {
                Vec::new()
            },
            has_other_versions: operands.iter().filter(|operand| operand.is_destination).any(|operand| {
                let bytes = self.mirror.bytes(&operand.object.storage());
                bytes.has_other_versions || bytes.agreement > Agreement::Whole
            }),
            operands,
        })))
    }

    pub fn after(&mut self, args: &Args, result: Result<&Dynamic, &Error>) -> Result<()> {
        let Some((frame, place)) = self.frames.pop() else { return Ok(()) };
        (self.source, self.is_routine) = (place.line, place.is_routine);
        match (frame, result) {
            (Frame::Block, _) => {
                self.program.close();
                if let Some((object, name)) = result.ok().and_then(Object::of).zip(place.name) {
                    self.mirror.read_as(&mut self.program, &object, &name);
                }
            }
            (_, Err(error)) if error.code() == Code::Interrupted => {}
            (Frame::Call(call), Ok(value)) => self.succeed(args, &call, value, place.name)?,
            (Frame::Call(call), Err(error)) => {
                self.zero_what_is_read(args, &call, false);
                self.refuse(args, &call, error);
            }
            (Frame::Silent, Ok(_)) if args.entry.group == Group::Tests => self.follow_assertion(args)?,
            (Frame::Silent, _) => {}
            (Frame::Omitted(reason, storages), _) => {
                self.remark(&format!("Left out `{}`: {reason}.", args.entry.name));
                for (object, _) in storages.iter().filter(|(object, before)| extent(object) != *before) {
                    self.follow(&object.storage())?;
                }
                if let (Group::Files, Ok(value)) = (args.entry.group, result) {
                    self.note_file(args, value);
                }
            }
        }
        Ok(())
    }

    /// The script's assertions are not repeated, but they show which tensors matter, and when.
    fn follow_assertion(&mut self, args: &Args) -> Result<()> {
        let objects =
            (0..args.form.signature().params.len()).filter_map(|slot| Object::of(&args.value(slot)));
        for (at, object) in objects.enumerate().collect::<Vec<_>>().into_iter().rev() {
            let var =
                self.mirror.take(&self.program, &object).filter(|&var| at > 0 && !self.program.is_named(var));
            // A literal that only says what the script wants has no part in the program.
            let is_wanted_value = |line: &mut Line| matches!(line, Line::Statement(made) if made.targets == var.as_slice() && made.is_constant() && made.code.starts_with("torch.tensor("));
            match (var, object.tensor()) {
                (Some(var), _) if self.program.lines.pop_if(is_wanted_value).is_some() => {
                    self.mirror.unbind(&object, var)
                }
                (_, Some(tensor)) => self.check_again(tensor)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Remembers where loaded tensors are, unless the script wrote that file itself and may write it again.
    fn note_file(&mut self, args: &Args, value: &Dynamic) {
        let Some(slot) = args.form.signature().params.iter().position(|param| param.name == "path") else {
            return;
        };
        let path = args.string(slot).to_owned();
        if value.is_unit() {
            self.saved_paths.push(path);
        } else if !self.saved_paths.contains(&path) {
            self.loads += 1;
            self.note_origin(value, format!("load({}, {})", text::string(&path), self.loads));
        }
    }

    fn note_origin(&mut self, value: &Dynamic, code: String) {
        if let Some(Object::Tensor(tensor)) = Object::of(value) {
            if tensor.numel() > values::MAX_LISTED {
                self.origins.insert(tensor.id(), (tensor.downgrade(), code));
            }
        } else if let Ok(fields) = value.as_map_ref() {
            fields
                .iter()
                .for_each(|(key, item)| self.note_origin(item, format!("{code}[{}]", text::string(key))));
        } else if let Ok(items) = value.as_array_ref() {
            items.iter().enumerate().for_each(|(at, item)| self.note_origin(item, format!("{code}[{at}]")));
        }
    }
}

fn omitted(args: &Args, reason: &str) -> Frame {
    let objects = (0..args.form.signature().params.len()).filter_map(|slot| Object::of(&args.value(slot)));
    let storages = objects.filter(|object| object.tensor().is_none());
    Frame::Omitted(reason.into(), storages.map(|object| (object.clone(), extent(&object))).collect())
}
