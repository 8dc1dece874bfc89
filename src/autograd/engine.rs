//! The backward pass. It uses no recursion, checks every saved value first, and stores gradients last,
//! so a refusal changes nothing.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::deposit::{deposit, reshaped_error};
use super::no_grad;
use super::views::{Canvas, add_part, add_whole};
use crate::base::{Code, Error, Result, Scalar, Site, fail, interrupt};
use crate::layout::{MemoryFormat, expands_to};
use crate::plan::{Input, Strided, check_same_device};
use crate::tensor::graph::{Edge, Formula, Geometry, Node, Rule, Target};
use crate::tensor::{Tensor, WeakTensor};

/// Identifies a node or a leaf.
fn key(target: &Target) -> usize {
    match target {
        Target::Node(node) => Arc::as_ptr(node) as usize,
        Target::Leaf(leaf) => leaf.id(),
    }
}

struct Pass {
    /// Every node that the roots depend on, latest first, so each comes after all that use it.
    nodes: Vec<Arc<Node>>,
    /// The gradient of each node's output, so far.
    totals: Vec<Option<Strided>>,
    /// Whether each node leads to something that is wanted.
    runs: Vec<bool>,
    leaves: BTreeMap<usize, (WeakTensor, Option<Strided>)>,
    /// For `grad`, the wanted gradients by [`key`]. For `backward`, `None`: all leaves are wanted.
    wanted: Option<BTreeMap<usize, Option<Strided>>>,
    retained: Vec<(Tensor, Strided)>,
}

impl Pass {
    fn new(roots: &[(Edge, Strided)], wanted: Option<BTreeMap<usize, Option<Strided>>>) -> Pass {
        let mut frontier = BTreeMap::new();
        let reach = |frontier: &mut BTreeMap<_, _>, edge: &Edge| {
            if let Target::Node(node) = &edge.target {
                frontier.entry(node.order).or_insert_with(|| node.clone());
            }
        };
        roots.iter().for_each(|(edge, _)| reach(&mut frontier, edge));
        let mut nodes: Vec<Arc<Node>> = Vec::new();
        while let Some((_, node)) = frontier.pop_last() {
            node.inputs.iter().flatten().for_each(|edge| reach(&mut frontier, edge));
            nodes.push(node);
        }
        let (totals, runs) = (vec![None; nodes.len()], vec![true; nodes.len()]);
        let mut pass = Pass { nodes, totals, runs, leaves: BTreeMap::new(), wanted, retained: Vec::new() };
        if pass.wanted.is_some() {
            for at in (0..pass.nodes.len()).rev() {
                pass.runs[at] = pass.nodes[at].inputs.iter().flatten().any(|edge| pass.wants(edge));
            }
        }
        pass
    }

    fn position(&self, node: &Node) -> usize {
        self.nodes.partition_point(|other| other.order > node.order)
    }

    fn wants(&self, edge: &Edge) -> bool {
        let Some(wanted) = &self.wanted else { return true };
        wanted.contains_key(&key(&edge.target))
            || matches!(&edge.target, Target::Node(node) if self.runs[self.position(node)])
    }

    fn total(&mut self, edge: &Edge) -> &mut Option<Strided> {
        match &edge.target {
            Target::Node(node) => {
                let at = self.position(node);
                &mut self.totals[at]
            }
            Target::Leaf(leaf) => &mut self.leaves.entry(leaf.id()).or_insert_with(|| (leaf.clone(), None)).1,
        }
    }

    /// Undoes broadcasting and promotion, and adds `grad` to what the edge leads to.
    fn send(&mut self, edge: &Edge, grad: Strided) -> Result<()> {
        if !expands_to(&edge.sizes, grad.sizes()) {
            return Err(reshaped_error(&edge.sizes, grad.sizes()));
        }
        let grad = grad.sum_to(&edge.sizes)?.converted(edge.dtype, edge.device)?;
        add_whole(self.total(edge), grad)
    }

    fn check_saved_values(&self) -> Result<()> {
        for (node, _) in self.nodes.iter().zip(&self.runs).filter(|(_, runs)| **runs) {
            match &*node.rule.lock() {
                Some(Rule::Formula { saved, .. }) => saved.iter().try_for_each(|saved| saved.check(node))?,
                Some(_) => {}
                None => return Err(freed_error(node)),
            }
        }
        Ok(())
    }

    fn run(&mut self, roots: Vec<(Edge, Strided)>, retain_graph: bool) -> Result<()> {
        self.check_saved_values()?;
        roots.into_iter().try_for_each(|(edge, grad)| self.send(&edge, grad))?;
        for at in 0..self.nodes.len() {
            interrupt::check()?;
            let (node, Some(grad)) = (self.nodes[at].clone(), self.totals[at].take()) else { continue };
            if let Some(slot) =
                self.wanted.as_mut().and_then(|wanted| wanted.get_mut(&(Arc::as_ptr(&node) as usize)))
            {
                *slot = Some(grad.clone());
            }
            let retainer = node.retained.lock().upgrade();
            self.retained.extend(retainer.map(|tensor| (tensor, grad.clone())));
            if !self.runs[at] {
                continue;
            }
            let mut rule = node.rule.lock();
            self.apply(&node, rule.as_ref().ok_or_else(|| freed_error(&node))?, grad).map_err(|error| {
                error.with_label(node.site, format!("in the gradient of this ({})", node.name))
            })?;
            if !retain_graph && matches!(*rule, Some(Rule::Formula { single_use: true, .. })) {
                *rule = None;
                node.freed_at.store(Site::current().0, Relaxed);
            }
        }
        Ok(())
    }

    fn apply(&mut self, node: &Node, rule: &Rule, grad: Strided) -> Result<()> {
        match (rule, node.inputs.first().and_then(Option::as_ref).filter(|edge| self.wants(edge))) {
            (Rule::Formula { formula, .. }, _) => match &node.through {
                Some(geometry) => self.apply_through_view(node, formula, geometry, grad),
                None => self.apply_formula(node, formula, &Tensor::hidden(grad), 0),
            },
            (Rule::Missing(function), _) => fail!(Autograd, "`{function}` has no gradient"),
            (_, None) => Ok(()),
            (Rule::Part(part), Some(edge)) if grad.sizes() == part.sizes() => {
                add_part(self.total(edge), &edge.sizes, part, grad.converted(edge.dtype, edge.device)?)
            }
            (Rule::Addresses(geometry), Some(edge)) if grad.sizes() == geometry.view.sizes() => {
                let canvas = Canvas::new(geometry, &grad)?;
                canvas.add_to_view(grad)?;
                self.send(edge, canvas.into_source()?)
            }
            (Rule::Part(view), _) => Err(reshaped_error(view.sizes(), grad.sizes())),
            (Rule::Addresses(geometry), _) => Err(reshaped_error(geometry.view.sizes(), grad.sizes())),
        }
    }

    fn apply_formula(
        &mut self,
        node: &Node,
        formula: &Formula,
        grad: &Tensor,
        first_input: usize,
    ) -> Result<()> {
        for (input, edge) in node.inputs.iter().enumerate().skip(first_input) {
            if let Some(edge) = edge.as_ref().filter(|edge| self.wants(edge)) {
                let part = formula(grad, input)?.snapshot()?;
                self.send(edge, part)?;
            }
        }
        Ok(())
    }

    /// The view's part of the base's gradient goes through the formula, and the rest passes by.
    fn apply_through_view(
        &mut self,
        node: &Node,
        formula: &Formula,
        geometry: &Geometry,
        grad: Strided,
    ) -> Result<()> {
        if grad.sizes() != geometry.source.sizes() {
            return Err(reshaped_error(geometry.source.sizes(), grad.sizes()));
        }
        let canvas = Canvas::over_source(geometry, grad)?;
        let view = canvas.view();
        let written = Tensor::new(canvas.shared_out(&view.layout)?.duplicate(MemoryFormat::Contiguous)?);
        self.apply_formula(node, formula, &written, 1)?;
        if let Some(edge) = node.inputs[0].as_ref().filter(|edge| self.wants(edge)) {
            let before = formula(&written, 0)?.snapshot()?;
            if view.layout.has_internal_overlap()? {
                // Only a fill can write to such a view, and it leaves nothing of the old values.
                view.fill(Input::Value(Scalar::Int(0)))?;
            } else {
                view.copy_from(&before, false)?;
            }
            drop(view);
            self.send(edge, canvas.into_source()?)?;
        }
        Ok(())
    }
}

fn freed_error(node: &Node) -> Error {
    Error::new(Code::Autograd, format!("an earlier backward has freed what {} saved", node.name))
        .with_label(node.site, "1. this saved values for backward")
        .with_label(Site(node.freed_at.load(Relaxed)), "2. this used and freed them")
        .with_label(Site::current(), "3. this needs them again")
        .with_hint("pass `#{ retain_graph: true }` to the earlier call, or compute the result again")
}

/// An output's edge and the gradient that starts there.
fn root(output: &Tensor, gradient: Option<&Tensor>) -> Result<(Edge, Strided)> {
    let data = output.snapshot()?;
    let Some(edge) = output.edge()? else {
        return Err(Error::new(
            Code::Autograd,
            "this tensor does not require a gradient, so there is nothing to differentiate",
        )
        .with_label(data.made, "it was made here")
        .with_hint(
            "call `requires_grad_()` on the inputs, and compute it outside `no_grad` and without `detach`",
        ));
    };
    let gradient = match gradient {
        Some(gradient) => gradient.snapshot()?,
        None if data.numel() == 1 => {
            let one = Strided::zeros_of(data.sizes(), data.dtype, data.device())?;
            one.fill(Input::Value(Scalar::Int(1)))?;
            one
        }
        None => fail!(Autograd, "an output of shape {:?} needs a gradient to start from", data.sizes();
            "reduce it first, as in `sum().backward()`, or pass a gradient of that shape"),
    };
    if gradient.sizes() != data.sizes() {
        fail!(Shape, "the gradient has shape {:?}, but the output has {:?}", gradient.sizes(), data.sizes());
    }
    if gradient.ndim() > 0 {
        check_same_device([&data, &gradient])?;
    }
    gradient.check_bounds()?;
    Ok((edge, gradient))
}

impl Tensor {
    /// Adds this one-element tensor's gradient to the `grad` of every leaf that it depends on.
    pub fn backward(&self) -> Result<()> {
        self.backward_with(None, false)
    }

    /// As [`backward`](Self::backward), from a given gradient. Saved values are freed unless `retain_graph`.
    pub fn backward_with(&self, gradient: Option<&Tensor>, retain_graph: bool) -> Result<()> {
        let roots = vec![root(self, gradient)?];
        let mut pass = Pass::new(&roots, None);
        no_grad(|| pass.run(roots, retain_graph))?;
        let leaves = pass.leaves.into_values().filter_map(|(leaf, grad)| leaf.upgrade().zip(grad));
        deposit(pass.retained, leaves.filter(|(leaf, _)| leaf.requires_grad()))
    }

    /// As [`backward_with`](Self::backward_with), but only `inputs` get a `grad`. Those that are
    /// no leaves retain theirs from now on.
    pub fn backward_into(
        &self,
        inputs: &[&Tensor],
        gradient: Option<&Tensor>,
        retain_graph: bool,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let inputs: Vec<&Tensor> = inputs.iter().copied().filter(|input| seen.insert(input.id())).collect();
        let Found { gradients, mut retained } =
            differentiate(&[(self, gradient)], &inputs, retain_graph, Purpose::Deposit)?;
        retained.retain(|(tensor, _)| !seen.contains(&tensor.id()));
        let mut leaves = Vec::new();
        for (input, grad) in inputs.into_iter().zip(gradients) {
            input.retain_grad()?;
            if input.is_leaf()? { &mut leaves } else { &mut retained }
                .extend(grad.map(|grad| (input.clone(), grad)));
        }
        deposit(retained, leaves.into_iter())
    }
}

/// The gradients of `outputs`, each with the gradient that it starts from, with respect to `inputs`.
/// No leaf's `grad` changes. An input that the outputs do not depend on gets `None` if `allow_unused`.
pub fn grad(
    outputs: &[(&Tensor, Option<&Tensor>)],
    inputs: &[&Tensor],
    retain_graph: bool,
    allow_unused: bool,
) -> Result<Vec<Option<Tensor>>> {
    let Found { gradients, retained } =
        differentiate(outputs, inputs, retain_graph, Purpose::Return { allow_unused })?;
    deposit(retained, std::iter::empty())?;
    Ok(gradients.into_iter().map(|grad| grad.map(Tensor::new)).collect())
}

/// The gradients of chosen inputs, and of the tensors on the way that retain theirs.
struct Found {
    gradients: Vec<Option<Strided>>,
    retained: Vec<(Tensor, Strided)>,
}

/// What the gradients of chosen inputs are for.
#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    /// As in PyTorch, the inputs' own nodes then run too, and so check and free what they saved.
    Deposit,
    Return {
        allow_unused: bool,
    },
}

fn differentiate(
    outputs: &[(&Tensor, Option<&Tensor>)],
    inputs: &[&Tensor],
    retain_graph: bool,
    purpose: Purpose,
) -> Result<Found> {
    let roots =
        outputs.iter().map(|&(output, gradient)| root(output, gradient)).collect::<Result<Vec<_>>>()?;
    if inputs.is_empty() {
        fail!(Argument, "`inputs` needs at least one tensor");
    }
    let mut edges = Vec::new();
    for (at, input) in inputs.iter().enumerate() {
        if !input.requires_grad() {
            fail!(Autograd, "input {at} does not require a gradient"; "call `requires_grad_()` on it before computing the outputs");
        }
        edges.push(input.edge()?);
    }
    let mut pass =
        Pass::new(&roots, Some(edges.iter().flatten().map(|edge| (key(&edge.target), None)).collect()));
    let all_edges = pass
        .nodes
        .iter()
        .flat_map(|node| node.inputs.iter().flatten())
        .chain(roots.iter().map(|(edge, _)| edge));
    let reached: HashSet<usize> = all_edges.map(|edge| key(&edge.target)).collect();
    let unused =
        edges.iter().position(|edge| edge.as_ref().is_none_or(|edge| !reached.contains(&key(&edge.target))));
    if let Some(at) = unused.filter(|_| purpose == Purpose::Return { allow_unused: false }) {
        fail!(Autograd, "the outputs do not depend on input {at}"; "pass `#{{ allow_unused: true }}` to get `()` for it");
    }
    for edge in edges
        .iter()
        .flatten()
        .filter(|edge| purpose == Purpose::Deposit && reached.contains(&key(&edge.target)))
    {
        if let Target::Node(node) = &edge.target {
            let at = pass.position(node);
            pass.runs[at] = true;
        }
    }
    no_grad(|| pass.run(roots, retain_graph))?;
    let found =
        |key| pass.leaves.get(&key).map(|(_, grad)| grad).or(pass.wanted.as_ref()?.get(&key))?.clone();
    let gradients = edges.iter().map(|edge| found(key(&edge.as_ref()?.target))).collect();
    Ok(Found { gradients, retained: pass.retained })
}
