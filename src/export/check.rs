//! The assertions: about a tensor's state, and about a plain answer.

use rhai::Dynamic;

use super::mirror::{Agreement, Bytes, Object};
use super::program::Effect;
use super::record::{Call, Recorder};
use super::text;
use super::values::Elements;
use crate::base::{Result, Scalar};
use crate::script::bind::Args;
use crate::script::catalog::python::Quirk;
use crate::tensor::Tensor;

/// With `...` for those that address nothing.
fn strides(tensor: &Tensor) -> Vec<String> {
    let layout = tensor.layout();
    let show = |(size, stride): (i64, i64)| {
        if size > 1 && layout.numel() > 0 { stride.to_string() } else { "...".into() }
    };
    layout.axes().map(show).collect()
}

impl Recorder {
    /// The arguments of `check` that describe a tensor as it is now.
    pub(super) fn facts(&mut self, tensor: &Tensor) -> Result<String> {
        let (storage, shape, dtype) = (tensor.storage(), tensor.shape(), tensor.dtype());
        let Bytes { agreement, has_other_versions, .. } = *self.mirror.bytes(&storage);
        let mut facts = vec![format!("torch.{dtype}"), text::list(&shape)];
        let tolerance = self.tolerance_of(tensor);
        if tensor.check_usable().is_ok() && tolerance.is_some() {
            let elements = Elements::of(tensor, &self.mirror.open_bytes(&storage)?)?;
            if !elements.are_all_open() {
                let show = |value| text::element(value, dtype);
                facts.push(elements.only_value().map_or_else(|| elements.literal(&shape, show), show));
                facts.extend(
                    tolerance
                        .filter(|&tolerance| tolerance > 0.0)
                        .map(|tolerance| format!("tol={tolerance:e}")),
                );
                facts.extend((elements.every > 1).then(|| format!("every={}", elements.every)));
            }
        }
        if agreement <= Agreement::Strides && tensor.numel() > 1 {
            facts.push(format!("stride={}", text::list(strides(tensor))));
        }
        if agreement == Agreement::Whole {
            facts.extend((tensor.numel() > 0).then(|| format!("offset={}", tensor.storage_offset())));
            facts.push(format!("nbytes={}", storage.nbytes()));
            facts.extend((!has_other_versions).then(|| format!("version={}", tensor.version())));
        }
        if tensor.requires_grad() {
            facts.push("requires_grad=True".into());
            facts.extend(
                tensor.is_leaf_so_far().map(|is_leaf| format!("is_leaf={}", text::number(is_leaf.into()))),
            );
        }
        Ok(facts.join(", "))
    }

    /// `None` if its elements are the bits of floats that were computed in another dtype.
    pub(super) fn tolerance_of(&mut self, tensor: &Tensor) -> Option<f64> {
        let rounding = self.mirror.bytes(&tensor.storage()).rounding;
        rounding.map_or(Some(0.0), |(dtype, tolerance)| (dtype == tensor.dtype()).then_some(tolerance))
    }

    /// Asserts the state of a tensor that the program has, unless it has said just that before.
    pub(super) fn check_again(&mut self, tensor: &Tensor) -> Result<()> {
        let Some(var) = self.mirror.var(&self.program, &Object::Tensor(tensor.clone())) else {
            return Ok(());
        };
        if self.is_routine {
            return Ok(());
        }
        let facts = self.facts(tensor)?;
        if self.mirror.is_news(tensor, &facts) {
            self.say(format!("check({var}, {facts})"), Effect::Fixed);
        }
        Ok(())
    }

    /// Asserts that a call gave `answer`, which is no tensor or storage.
    pub(super) fn check_answer(&mut self, args: &Args, call: &Call, answer: &Dynamic) -> Result<()> {
        let (entry, code, tensor) =
            (args.entry, &call.code, call.operands.first().and_then(|first| first.object.tensor()));
        let is_offset_of_nothing = answer.is_int() && tensor.is_some_and(|tensor| tensor.numel() == 0);
        let is_open = |bytes: &Bytes| {
            let is_whole = bytes.agreement == Agreement::Whole;
            (entry.has(Quirk::GivesVersion) && (!is_whole || bytes.has_other_versions))
                || (entry.has(Quirk::GivesLayout) && (!is_whole || is_offset_of_nothing))
                || (entry.has(Quirk::GivesStrides) && bytes.agreement > Agreement::Strides)
        };
        if call.operands.iter().any(|operand| is_open(self.mirror.bytes(&operand.object.storage()))) {
            self.remark("Not asserted: PyTorch does not promise this.");
            return Ok(());
        }
        let want = match tensor {
            _ if entry.has(Quirk::GivesElements) => return self.check_elements(args, call, answer),
            Some(tensor) if entry.has(Quirk::GivesStrides) && answer.is_array() => {
                text::list(strides(tensor))
            }
            Some(tensor) if entry.has(Quirk::GivesStrides) => {
                strides(tensor).swap_remove(args.int(1).rem_euclid(tensor.ndim() as i64) as usize)
            }
            _ if answer
                .as_immutable_string_ref()
                .is_ok_and(|text| **text == *self.default_device.to_string()) =>
            {
                "DEVICE".into()
            }
            Some(tensor) if entry.name == "dtype" => format!("torch.{}", tensor.dtype()),
            _ => self.literal(answer, 0, &mut Vec::new())?,
        };
        let assertion = match want.as_str() {
            "True" => format!("assert {code}"),
            "False" if text::is_atom(code) => format!("assert not {code}"),
            "False" => format!("assert not ({code})"),
            "None" => format!("assert {code} is None"),
            _ => format!("expect({code}, {want})"),
        };
        self.say(assertion, Effect::Pure);
        Ok(())
    }

    fn check_elements(&mut self, args: &Args, call: &Call, answer: &Dynamic) -> Result<()> {
        let mut tensor = match &call.operands[0].object {
            Object::Tensor(tensor) => tensor.clone(),
            Object::Storage(storage) => storage.as_bytes()?,
        };
        if args.entry.name == "[]" {
            tensor = tensor.select(0, args.int(1))?;
        }
        let elements = Elements::of(&tensor, &self.mirror.open_bytes(&tensor.storage())?)?;
        let shape = if answer.is_array() { tensor.shape() } else { Default::default() };
        match self.tolerance_of(&tensor) {
            _ if elements.every > 1 || tensor.numel() == 0 => self.check_again(&tensor)?,
            _ if elements.are_all_open() => self.remark("Not asserted: these bytes were never written."),
            None => self.remark("Not asserted: these are the bits of rounded numbers."),
            Some(tolerance) => {
                let want = elements.literal(&shape, |value: Scalar| text::number(value));
                let tolerance = if tolerance > 0.0 { format!(", tol={tolerance:e}") } else { String::new() };
                self.say(format!("expect({}, {want}{tolerance})", call.code), Effect::Pure);
            }
        }
        Ok(())
    }
}
