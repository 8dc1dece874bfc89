//! A tensor's place in the graph, by PyTorch's rules.
//!
//! Note [Views and writes]. A write through a view is recorded on the base. Every view remembers the version at
//! which its node was made, and when it sees a newer one, takes a new node from the base's by their addresses.
//! That is unsound for a view made under `no_grad` or as one of several outputs, so those refuse instead.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use smallvec::smallvec;

use super::Tensor;
use super::graph::{Edge, Geometry, Node, Rule, Target};
use crate::base::{Code, Dims, Error, Result, Site, fail};
use crate::memory::{Step, ViewKind};

/// How a view was made.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ViewOrigin {
    Ordinary,
    NoGrad,
    MultiOutput,
}

pub(super) struct Tracking {
    /// Where `requires_grad` was set.
    required: Option<Site>,
    node: Option<Arc<Node>>,
    grad: Option<Tensor>,
    retains_grad: bool,
    /// For a view that is not ordinary, or descends from one: why, and the call that made it so.
    restricted: Option<(ViewOrigin, Step)>,
    seen_version: u64,
    /// The sizes that `node` gave, if the tensor has been re-pointed since.
    node_sizes: Option<Box<Dims>>,
}

impl Tracking {
    pub const NONE: Tracking = Tracking {
        required: None,
        node: None,
        grad: None,
        retains_grad: false,
        restricted: None,
        seen_version: 0,
        node_sizes: None,
    };

    /// Notes that the tensor is about to lose these sizes. Its node still wants a gradient that has them.
    #[inline]
    pub fn leave_sizes(&mut self, sizes: &Dims) {
        if self.node.is_some() {
            self.node_sizes.get_or_insert_with(|| Box::new(sizes.clone()));
        }
    }

    /// Makes a new one that of a view of `source`.
    #[inline(always)]
    pub fn become_view(
        &mut self,
        source: &Tracking,
        origin: ViewOrigin,
        kind: &'static ViewKind,
        seen_version: u64,
    ) {
        if origin != ViewOrigin::Ordinary {
            self.restricted = Some((origin, Step { site: Site::current(), kind }));
        } else if source.restricted.is_some() {
            self.restricted = source.restricted;
        }
        self.seen_version = seen_version;
    }
}

fn restricted_view_error((origin, step): (ViewOrigin, Step), what: &str) -> Error {
    let (subject, label, hint) = match origin {
        ViewOrigin::NoGrad => (
            "a view made under `no_grad`".into(),
            format!("{step} made the view, under `no_grad`"),
            "make the view and the write both inside `no_grad`, or both outside it",
        ),
        _ => (
            format!("a view from {step}"),
            format!("{step} returned it as one of several views"),
            match step.name() {
                "unbind" => {
                    "`for row in t` calls `unbind` too; take each row as `t[i]`, or use an out-of-place operation"
                }
                _ => "take the piece with a subscript or `narrow`, or use an out-of-place operation",
            },
        ),
    };
    Error::new(Code::Autograd, format!("{subject} cannot be {what}"))
        .with_label(step.site, label)
        .with_hint(hint)
}

impl Tensor {
    /// Whether gradients are computed for it.
    #[inline]
    pub fn requires_grad(&self) -> bool {
        self.0.tracked.load(Relaxed) || self.base().is_some_and(|base| base.0.tracked.load(Relaxed))
    }

    fn track<R>(&self, change: impl FnOnce(&mut Tracking) -> R) -> R {
        let tracking = &mut self.0.state.lock().tracking;
        let result = change(tracking);
        self.0.tracked.store(tracking.required.is_some() || tracking.node.is_some(), Relaxed);
        result
    }

    /// Asks for gradients, or stops asking. Only a leaf can stop.
    pub fn requires_grad_(&self, required: bool) -> Result<&Tensor> {
        let dtype = self.snapshot()?.dtype;
        if !required && !self.is_leaf()? {
            fail!(Autograd, "only a leaf can stop requiring a gradient"; "`detach()` gives the same values outside the graph");
        }
        if required && !dtype.is_float() {
            fail!(Autograd, "only floating-point tensors can require a gradient, and this is {dtype}"; "convert it first, with `float()`");
        }
        self.track(|tracking| tracking.required = required.then(Site::current));
        Ok(self)
    }

    /// The node that made it, brought up to date by Note [Views and writes].
    pub(crate) fn node(&self) -> Result<Option<Arc<Node>>> {
        let (node, seen, restricted) =
            self.track(|tracking| (tracking.node.clone(), tracking.seen_version, tracking.restricted));
        let version = self.version();
        let Some(base) =
            self.base().filter(|base| seen != version && (node.is_some() || base.requires_grad()))
        else {
            return Ok(node);
        };
        if let Some(restricted) = restricted {
            let error =
                restricted_view_error(restricted, "differentiated after an in-place change to its base");
            return Err(error
                .with_label(self.last_changed_at(), "this changed the base in place")
                .with_label(Site::current(), "this uses the view afterwards"));
        }
        let geometry = Geometry { source: base.layout(), view: self.layout() };
        let node = Node::new(
            "AsStridedBackward0",
            smallvec![base.edge()?],
            Rule::Addresses(Box::new(geometry)),
            None,
        );
        self.set_node(node.clone());
        Ok(Some(node))
    }

    /// Makes `node` the one that made this tensor as it is now.
    pub(crate) fn set_node(&self, node: Arc<Node>) {
        let version = self.version();
        self.track(|tracking| {
            if tracking.retains_grad {
                *node.retained.lock() = self.downgrade();
                tracking.node.iter().for_each(|former| *former.retained.lock() = Default::default());
            }
            (tracking.seen_version, tracking.node_sizes) = (version, None);
            tracking.node.replace(node)
        });
    }

    /// Where its gradient goes, if anywhere.
    pub(crate) fn edge(&self) -> Result<Option<Edge>> {
        if !self.requires_grad() {
            return Ok(None);
        }
        if self.base().is_some() {
            self.node()?;
        }
        let state = self.0.state.lock();
        let target = match (&state.tracking.node, state.tracking.required) {
            (Some(node), _) => Target::Node(node.clone()),
            (None, Some(_)) => Target::Leaf(self.downgrade()),
            (None, None) => return Ok(None),
        };
        Ok(Some(Edge {
            target,
            sizes: state.tracking.node_sizes.as_deref().unwrap_or(&state.data.layout.sizes).clone(),
            dtype: state.data.dtype,
            device: state.data.device(),
        }))
    }

    /// The name of the node that made it, such as `"MulBackward0"`.
    pub fn grad_fn(&self) -> Result<Option<&'static str>> {
        Ok(self.node()?.map(|node| node.name))
    }

    /// Whether no recorded operation made it.
    pub fn is_leaf(&self) -> Result<bool> {
        Ok(self.node()?.is_none())
    }

    /// [`is_leaf`](Self::is_leaf), unless asking would bring the node up to date.
    pub(crate) fn is_leaf_so_far(&self) -> Option<bool> {
        let (is_leaf, seen) = self.track(|tracking| (tracking.node.is_none(), tracking.seen_version));
        (self.base().is_none() || seen == self.version() || !self.requires_grad()).then_some(is_leaf)
    }

    /// Whether it has a node, be that up to date or not.
    pub(crate) fn has_node(&self) -> bool {
        self.0.state.lock().tracking.node.is_some()
    }

    /// Whether backward may fill its [`grad`](Self::grad).
    pub(crate) fn keeps_grad(&self) -> bool {
        self.track(|tracking| tracking.required.is_some() || tracking.retains_grad)
    }

    /// The gradient that backward has accumulated.
    pub fn grad(&self) -> Option<Tensor> {
        self.0.state.lock().tracking.grad.clone()
    }

    /// Replaces or clears the gradient. It must match in shape, dtype and device.
    pub fn set_grad(&self, grad: Option<&Tensor>) -> Result<()> {
        let own = self.snapshot()?;
        if let Some(grad) = grad {
            // PyTorch asks the node for the gradient's dtype, which fails for a view that cannot follow its base.
            self.node()?;
            let given = grad.snapshot()?;
            if grad.is_same(self) {
                fail!(Autograd, "a tensor cannot be its own gradient");
            } else if given.dtype != own.dtype {
                fail!(DType, "the gradient of a {} tensor cannot be {}", own.dtype, given.dtype);
            } else if given.sizes() != own.sizes() {
                fail!(Shape, "the gradient of shape {:?} cannot have shape {:?}", own.sizes(), given.sizes());
            }
            crate::plan::check_same_device([&own, &given])?;
        }
        self.store_grad(grad.cloned());
        Ok(())
    }

    pub(crate) fn store_grad(&self, grad: Option<Tensor>) {
        self.track(|tracking| std::mem::replace(&mut tracking.grad, grad));
    }

    /// Keeps the next node from taking over the retaining of its gradient.
    pub(crate) fn leave_retaining_to_node(&self) {
        self.track(|tracking| tracking.retains_grad = false);
    }

    /// Makes backward fill [`grad`](Self::grad) although this is no leaf.
    pub fn retain_grad(&self) -> Result<()> {
        if !self.requires_grad() {
            fail!(Autograd, "this tensor needs no gradient, so it has none to retain"; "call `requires_grad_()` on it or on what it is computed from");
        }
        // As in PyTorch, a view that has no node yet counts as a leaf here, whatever has happened to its base.
        if self.has_node()
            && let Some(node) = self.node()?
        {
            self.track(|tracking| tracking.retains_grad = true);
            *node.retained.lock() = self.downgrade();
        }
        Ok(())
    }

    /// Takes this tensor out of the graph, as a leaf that needs no gradient.
    pub fn detach_(&self) -> Result<&Tensor> {
        self.peek(|data| data.check_defined())?;
        if self.base().is_some() && self.requires_grad() {
            return Err(Error::new(
                Code::Autograd,
                "a view that needs a gradient cannot be detached in place",
            )
            .with_label(self.made_at(), "the view was made here")
            .with_hint("`detach()` gives the same elements outside the graph"));
        }
        self.track(|tracking| {
            (tracking.required, tracking.node_sizes) = (None, None);
            tracking.node.take()
        });
        Ok(self)
    }

    /// Refuses a recorded in-place write that would lose a leaf's value or that a view could not follow.
    pub(crate) fn check_recordable_write(&self) -> Result<()> {
        let refused = |error: Error| Err(error.with_label(Site::current(), "this would change it in place"));
        if let Some(restricted) = self.track(|tracking| tracking.restricted) {
            return refused(restricted_view_error(
                restricted,
                "changed in place while gradients are recorded",
            ));
        }
        if !self.requires_grad() {
            return Ok(());
        }
        if !self.keeps_grad() && !self.has_node() && self.base().is_some_and(Tensor::has_node) {
            let error = Error::new(
                Code::Autograd,
                "a view that is older than its base's history cannot be changed in place",
            )
            .with_label(self.made_at(), "this made the view, when the base needed no gradient")
            .with_label(self.last_changed_at(), "this gave the base a history")
            .with_hint("PyTorch still takes the view for a leaf, and refuses this too; make the view again");
            return refused(error);
        }
        for candidate in self.base().into_iter().chain([self]) {
            if candidate.is_leaf()? {
                let subject = if candidate.is_same(self) { "a leaf" } else { "a view of a leaf" };
                let required = candidate
                    .track(|tracking| tracking.required)
                    .or_else(|| self.track(|tracking| tracking.required));
                let mut error = Error::new(
                    Code::Autograd,
                    format!("{subject} that requires a gradient cannot be changed in place"),
                )
                .with_label(required.unwrap_or_default(), "this made it a leaf that requires a gradient")
                .with_hint("update parameters inside `no_grad(|| { ... })`, or write to a `clone()`");
                if !candidate.is_same(self) {
                    error = error.with_label(self.made_at(), "this made a view of the leaf");
                }
                return refused(error);
            }
        }
        Ok(())
    }
}
