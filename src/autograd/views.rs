//! Gradients through views, which depend only on geometry.

use smallvec::smallvec;

use super::is_grad_enabled;
use crate::base::{Dims, Result, Scalar};
use crate::layout::Layout;
use crate::memory::ViewKind;
use crate::plan::{Input, MapOp, Pick, Strided};
use crate::tensor::graph::{Geometry, Node, Rule};
use crate::tensor::{Sharing, Tensor, ViewOrigin};

impl Tensor {
    /// A view. `relayout` is given a layout and a copy of it, which it turns into the view's. It must choose the same
    /// elements whatever the strides, for it also derives the gradient.
    #[inline(always)]
    pub(crate) fn view_with(
        &self,
        kind: &'static ViewKind,
        origin: ViewOrigin,
        relayout: impl Fn(&Layout, &mut Layout) -> Result<()>,
    ) -> Result<Tensor> {
        self.recorded_view(kind, origin, &relayout, &|source, _| {
            let whole = Layout::contiguous(&source.sizes);
            let mut part = Box::new(whole.clone());
            relayout(&whole, &mut part).map(|()| Rule::Part(part))
        })
    }

    /// A view with a layout that was spelled out.
    pub(crate) fn view_at(&self, kind: &'static ViewKind, layout: &Layout) -> Result<Tensor> {
        let relayout = |_: &Layout, view: &mut Layout| {
            *view = layout.clone();
            Ok(())
        };
        self.recorded_view(kind, ViewOrigin::Ordinary, &relayout, &|source, view| {
            Ok(Rule::Addresses(Box::new(Geometry { source, view })))
        })
    }

    #[inline(always)]
    fn recorded_view(
        &self,
        kind: &'static ViewKind,
        origin: ViewOrigin,
        relayout: &impl Fn(&Layout, &mut Layout) -> Result<()>,
        rule: &dyn Fn(Layout, Layout) -> Result<Rule>,
    ) -> Result<Tensor> {
        let recording = is_grad_enabled();
        let sharing = Sharing::View(if recording { origin } else { ViewOrigin::NoGrad });
        let view = self.alias(kind, sharing, |source, view| relayout(&source.layout, &mut view.layout))?;
        if recording && self.requires_grad() {
            self.record_view(&view, kind, rule)?;
        }
        Ok(view)
    }

    #[inline(never)]
    fn record_view(
        &self,
        view: &Tensor,
        kind: &'static ViewKind,
        rule: &dyn Fn(Layout, Layout) -> Result<Rule>,
    ) -> Result<()> {
        let (edge, source) = (self.edge()?, self.layout());
        // `Part` adds straight into the gradient of the edge, which must then have this tensor's sizes.
        let reshaped = edge
            .as_ref()
            .filter(|edge| edge.sizes != source.sizes)
            .map(|_| Layout::contiguous(&source.sizes));
        let rule = match (rule(source, view.layout())?, reshaped) {
            (Rule::Part(part), Some(source)) => Rule::Addresses(Box::new(Geometry { source, view: *part })),
            (rule, _) => rule,
        };
        view.set_node(Node::new(kind.backward, smallvec![edge], rule, None));
        Ok(())
    }

    /// Makes this tensor the view of itself that `view` gives.
    pub(crate) fn become_view(
        &self,
        kind: &'static ViewKind,
        view: impl FnOnce(&Tensor) -> Result<Tensor>,
    ) -> Result<&Tensor> {
        if is_grad_enabled() && self.requires_grad() {
            self.check_recordable_write()?;
        }
        let view = view(self)?;
        let node = view.node()?;
        self.repoint(view.snapshot()?, kind);
        self.bump_version();
        // A view takes its new node from its base when it sees the new version.
        if let (Some(node), None) = (node, self.base()) {
            // As in PyTorch, a retained gradient stays that of the old shape.
            self.leave_retaining_to_node();
            self.set_node(node);
        }
        Ok(self)
    }
}

/// Adds up the gradient over the dimensions in which `part` only repeats.
fn fold_repeats(grad: Strided, part: &Layout) -> Result<(Strided, Layout)> {
    let sizes: Dims =
        part.axes().map(|(size, stride)| if stride == 0 { size.min(1) } else { size }).collect();
    Ok((grad.sum_to(&sizes)?, Layout { sizes, ..part.clone() }))
}

/// Adds `grad` to the elements `part` of the contiguous `total`. They may repeat.
fn add_at(total: &Strided, part: &Layout, grad: Strided) -> Result<()> {
    let (grad, part) = fold_repeats(grad, part)?;
    if !part.has_internal_overlap()? {
        return total.with(part).update(MapOp::Add, &grad);
    }
    let index = Strided::positions(total.numel(), total.device())?.with(part.clone());
    let pick = Pick::flat(index).trusted();
    pick.scatter(&total.with(Layout::contiguous(&[total.numel()])), &grad, true)
}

/// Backward of [`Rule::Part`]: adds the input's gradient to `total`. A loop over the rows of a tensor thus
/// costs the rows, and not a whole tensor of zeros for each.
pub(super) fn add_part(
    total: &mut Option<Strided>,
    sizes: &[i64],
    part: &Layout,
    grad: Strided,
) -> Result<()> {
    let (grad, part) = fold_repeats(grad, part)?;
    let count: i64 = sizes.iter().product();
    if count > 0 && part.numel() == count && part.is_dense() {
        let in_memory_order =
            part.dims_by_stride().into_iter().rev().map(|dim| grad.layout.axis(dim as usize));
        let rearranged = grad.with(Layout::from_axes(in_memory_order, grad.layout.offset));
        drop(grad);
        return add_whole(total, rearranged.reshaped(sizes)?);
    }
    let whole = match total.take() {
        None => Strided::zeros_of(sizes, grad.dtype, grad.device())?,
        Some(own) if own.storage.is_only_handle() && own.layout == Layout::contiguous(sizes) => own,
        Some(shared) => shared.duplicate(Default::default())?,
    };
    add_at(total.insert(whole), &part, grad)
}

/// Adds `grad` to `total`, in place if nothing else can see it.
pub(super) fn add_whole(total: &mut Option<Strided>, grad: Strided) -> Result<()> {
    match total {
        None => *total = Some(grad),
        Some(own) if own.storage.is_only_handle() && own.layout.is_dense() => {
            own.update(MapOp::Add, &grad)?
        }
        Some(shared) => *shared = shared.mapped(MapOp::Add, &[Input::Elements(&grad)])?,
    }
    Ok(())
}

/// A gradient laid out as the storage is, so that a view's and its source's layouts both address it.
pub(super) struct Canvas {
    cells: Strided,
    source: Layout,
    view: Layout,
}

impl Canvas {
    pub fn new(geometry: &Geometry, like: &Strided) -> Result<Canvas> {
        let ranges = [&geometry.source, &geometry.view].map(|layout| layout.byte_range(1));
        let used = ranges.iter().filter(|range| !range.is_empty());
        let (start, end) = (
            used.clone().map(|range| range.start).min().unwrap_or(0),
            used.map(|range| range.end).max().unwrap_or(0),
        );
        let shifted = |layout: &Layout| Layout {
            offset: (layout.offset as usize).saturating_sub(start) as i64,
            ..layout.clone()
        };
        let cells =
            Strided::zeros_of(&[i64::try_from(end - start).unwrap_or(i64::MAX)], like.dtype, like.device())?;
        Ok(Canvas { cells, source: shifted(&geometry.source), view: shifted(&geometry.view) })
    }

    /// Starts from the source's gradient, in its own memory if nothing else can see that and it is laid out so.
    pub fn over_source(geometry: &Geometry, grad: Strided) -> Result<Canvas> {
        let (source, reach) = (&geometry.source, geometry.source.byte_range(1));
        let (needed, start) = (geometry.view.byte_range(1), source.offset);
        let is_ready = grad.layout == Layout { offset: 0, ..source.clone() }
            && source.is_dense()
            && grad.storage.is_only_handle();
        if is_ready && reach.start <= needed.start && needed.end <= reach.end {
            let view = Layout { offset: (geometry.view.offset - start).max(0), ..geometry.view.clone() };
            return Ok(Canvas {
                source: grad.layout.clone(),
                view,
                cells: Strided { layout: Layout::contiguous(&[grad.numel()]), ..grad },
            });
        }
        let canvas = Canvas::new(geometry, &grad)?;
        add_at(&canvas.cells, &canvas.source, grad)?;
        Ok(canvas)
    }

    pub fn add_to_view(&self, grad: Strided) -> Result<()> {
        add_at(&self.cells, &self.view, grad)
    }

    pub fn view(&self) -> Strided {
        self.cells.with(self.view.clone())
    }

    /// The gradient of `layout`'s elements. Those with one address share what is there equally.
    pub fn shared_out(&self, layout: &Layout) -> Result<Strided> {
        let grad = self.cells.with(layout.clone());
        if !layout.has_internal_overlap()? {
            return Ok(grad);
        }
        let (dtype, device) = (grad.dtype, grad.device());
        let (one, counts) =
            (Strided::zeros_of(&[], dtype, device)?, Strided::zeros_of(self.cells.sizes(), dtype, device)?);
        one.fill(Input::Value(Scalar::Int(1)))?;
        add_at(&counts, layout, one.expanded(grad.sizes())?)?;
        grad.mapped(MapOp::Div, &[Input::Elements(&counts.with(layout.clone()))])
    }

    pub fn into_source(self) -> Result<Strided> {
        self.shared_out(&self.source)
    }
}
