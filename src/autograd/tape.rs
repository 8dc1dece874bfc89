//! Recording one operation: its inputs, what it saves, and its formula.

use smallvec::SmallVec;

use super::is_grad_enabled;
use crate::base::Result;
use crate::layout::MemoryFormat;
use crate::plan::Strided;
use crate::tensor::graph::{Edges, Geometry, Node, Rule, Saved};
use crate::tensor::{Operand, Tensor};

/// An argument that may be a tensor.
pub(crate) trait Differentiable {
    fn tensor(&self) -> Option<&Tensor>;
}

impl Differentiable for &Tensor {
    #[inline(always)]
    fn tensor(&self) -> Option<&Tensor> {
        Some(self)
    }
}

impl Differentiable for Option<&Tensor> {
    #[inline(always)]
    fn tensor(&self) -> Option<&Tensor> {
        *self
    }
}

impl Differentiable for Operand<'_> {
    #[inline(always)]
    fn tensor(&self) -> Option<&Tensor> {
        if let Operand::Tensor(tensor) = self { Some(tensor) } else { None }
    }
}

/// An operation that is being recorded. Its formula captures what this hands out.
pub(crate) struct Tape<'a> {
    output: &'a Tensor,
    in_place: bool,
    inputs: Edges,
    saved: SmallVec<[Saved; 2]>,
    result: Option<Tensor>,
    single_use: bool,
}

impl<'a> Tape<'a> {
    /// Whether an operation on these inputs is recorded.
    #[inline(always)]
    pub fn is_wanted(inputs: &[impl Differentiable]) -> bool {
        inputs.iter().any(|input| input.tensor().is_some_and(Tensor::requires_grad)) && is_grad_enabled()
    }

    fn start(output: &'a Tensor, in_place: bool, inputs: &[impl Differentiable]) -> Result<Tape<'a>> {
        let inputs = inputs
            .iter()
            .map(|input| input.tensor().map_or(Ok(None), Tensor::edge))
            .collect::<Result<_>>()?;
        Ok(Tape { output, in_place, inputs, saved: SmallVec::new(), result: None, single_use: false })
    }

    /// Whether the input at this position gets a gradient.
    pub fn needs(&self, input: usize) -> bool {
        self.inputs.get(input).is_some_and(Option::is_some)
    }

    /// The tensor's present elements, which backward will check to be unchanged.
    pub fn save(&mut self, tensor: &Tensor) -> Result<Tensor> {
        let value = tensor.hidden_alias(tensor.snapshot()?);
        self.saved.push(Saved::new(value.clone(), Some(tensor)));
        self.single_use = true;
        Ok(value)
    }

    /// As [`save`](Self::save) for input 0, which an in-place operation is about to overwrite and so must copy.
    pub fn save_first(&mut self, tensor: &Tensor) -> Result<Tensor> {
        if !self.in_place {
            return self.save(tensor);
        }
        self.single_use = true;
        tensor.snapshot()?.duplicate(MemoryFormat::Preserve).map(Tensor::new)
    }

    /// The operation's result.
    pub fn save_result(&mut self) -> Result<Tensor> {
        self.single_use = true;
        Ok(self.result.insert(self.output.hidden_alias(self.output.snapshot()?)).clone())
    }

    /// Notes that the formula holds something that nobody can change, and that backward frees it.
    pub fn holds_constant(&mut self) {
        self.single_use = true;
    }

    fn finish(
        mut self,
        formula: impl Fn(&Tensor, usize) -> Result<Tensor> + Send + Sync + 'static,
    ) -> (Edges, Rule) {
        self.saved.extend(self.result.map(|result| Saved::new(result, None)));
        (
            self.inputs,
            Rule::Formula { formula: Box::new(formula), saved: self.saved, single_use: self.single_use },
        )
    }
}

impl Tensor {
    /// The result of an operation. If it needs a gradient, `derive` saves what it must and gives the formula.
    #[inline(always)]
    pub(crate) fn computed<F>(
        data: Strided,
        name: &'static str,
        inputs: &[impl Differentiable],
        derive: impl FnOnce(&mut Tape) -> Result<F>,
    ) -> Result<Tensor>
    where
        F: Fn(&Tensor, usize) -> Result<Tensor> + Send + Sync + 'static,
    {
        let recorded = Tape::is_wanted(inputs) && data.dtype.is_float();
        let output = Tensor::new(data);
        if recorded {
            output.record(name, inputs, derive)?;
        }
        Ok(output)
    }

    #[inline(never)]
    fn record<F>(
        &self,
        name: &'static str,
        inputs: &[impl Differentiable],
        derive: impl FnOnce(&mut Tape) -> Result<F>,
    ) -> Result<()>
    where
        F: Fn(&Tensor, usize) -> Result<Tensor> + Send + Sync + 'static,
    {
        let mut tape = Tape::start(self, false, inputs)?;
        let formula = derive(&mut tape)?;
        let (inputs, rule) = tape.finish(formula);
        self.set_node(Node::new(name, inputs, rule, None));
        Ok(())
    }

    /// An in-place operation: `write` changes `data`, the snapshot of this tensor, which is input 0.
    #[inline]
    pub(crate) fn mutate<F>(
        &self,
        data: &Strided,
        name: &'static str,
        inputs: &[impl Differentiable],
        write: impl FnOnce() -> Result<()>,
        derive: impl FnOnce(&mut Tape) -> Result<F>,
    ) -> Result<()>
    where
        F: Fn(&Tensor, usize) -> Result<Tensor> + Send + Sync + 'static,
    {
        if !(data.dtype.is_float() && Tape::is_wanted(inputs)) {
            return self.write(data, write);
        }
        self.check_recordable_write()?;
        let mut tape = Tape::start(self, true, inputs)?;
        // PyTorch frees a write through a view whole, even one that has saved nothing.
        tape.single_use = self.base().is_some();
        let base_edge = self.base().map(Tensor::edge).transpose()?;
        let formula = derive(&mut tape)?;
        self.write(data, write)?;
        let (mut inputs, rule) = tape.finish(formula);
        let Some((base, base_edge)) = self.base().zip(base_edge) else {
            self.set_node(Node::new(name, inputs, rule, None));
            return Ok(());
        };
        inputs[0] = base_edge;
        let through = Geometry { source: base.layout(), view: data.layout.clone() };
        base.set_node(Node::new("CopySlices", inputs, rule, Some(Box::new(through))));
        self.node().map(drop)
    }
}
