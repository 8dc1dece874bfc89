//! The graph that backward walks, as data. Nodes hold no tensor that has a node, so there are no cycles.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Tensor, WeakTensor};
use crate::base::{DType, Device, Dims, Result, Site};
use crate::layout::Layout;
use crate::memory::Watch;

/// From the output's gradient to that of the input at a position. It may leave broadcasting and promotion undone.
pub(crate) type Formula = Box<dyn Fn(&Tensor, usize) -> Result<Tensor> + Send + Sync>;

/// One recorded operation, with one output.
pub(crate) struct Node {
    pub name: &'static str,
    /// Greater than that of every node that it depends on.
    pub order: u64,
    pub site: Site,
    /// `None` for an input that needs no gradient.
    pub inputs: Edges,
    /// For a write through a view: the node stands for the base, which is input 0, and its rule for the view.
    pub through: Option<Box<Geometry>>,
    /// `None` once backward has freed what it saved.
    pub rule: Mutex<Option<Rule>>,
    /// The [`Site`] of the backward call that did so.
    pub freed_at: AtomicU64,
    /// The output, if it is to keep its gradient.
    pub retained: Mutex<WeakTensor>,
}

pub(crate) type Edges = SmallVec<[Option<Edge>; 2]>;

/// Where a gradient goes, and the form that it must have there.
#[derive(Clone)]
pub(crate) struct Edge {
    pub target: Target,
    pub sizes: Dims,
    pub dtype: DType,
    pub device: Device,
}

#[derive(Clone)]
pub(crate) enum Target {
    Node(Arc<Node>),
    Leaf(WeakTensor),
}

/// Two layouts on one storage. Views are recorded as geometry, never as tensors.
pub(crate) struct Geometry {
    pub source: Layout,
    pub view: Layout,
}

pub(crate) enum Rule {
    Formula {
        formula: Formula,
        saved: SmallVec<[Saved; 2]>,
        /// Whether backward frees it. PyTorch also frees the numbers that it saves as tensors.
        single_use: bool,
    },
    /// The output is these elements of the input, taken as contiguous.
    Part(Box<Layout>),
    /// The output is whichever elements of the input have its addresses.
    Addresses(Box<Geometry>),
    /// This function has no gradient.
    Missing(&'static str),
}

/// A value that a formula needs unchanged.
pub(crate) struct Saved {
    pub value: Tensor,
    pub version: u64,
    pub watch: Arc<Watch>,
    /// The input that it was taken from, and whether that had a node. `None` for the operation's result.
    pub input: Option<(WeakTensor, bool)>,
}

impl Node {
    pub fn new(name: &'static str, inputs: Edges, rule: Rule, through: Option<Box<Geometry>>) -> Arc<Node> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let order = NEXT.fetch_add(1, Ordering::Relaxed);
        Arc::new(Node {
            name,
            order,
            site: Site::current(),
            inputs,
            through,
            rule: Mutex::new(Some(rule)),
            freed_at: AtomicU64::new(0),
            retained: Mutex::default(),
        })
    }
}

impl Drop for Node {
    /// Unlinks with a list, because a script's loop can build a chain too long for recursion.
    fn drop(&mut self) {
        let mut orphans = SmallVec::<[Arc<Node>; 4]>::new();
        let adopt = |inputs: &mut Edges, orphans: &mut SmallVec<_>| {
            for edge in inputs.drain(..).flatten() {
                if let Target::Node(node) = edge.target {
                    orphans.push(node);
                }
            }
        };
        adopt(&mut self.inputs, &mut orphans);
        while let Some(orphan) = orphans.pop() {
            if let Some(mut node) = Arc::into_inner(orphan) {
                adopt(&mut node.inputs, &mut orphans);
            }
        }
    }
}
