//! Everything that is known about one tensor.

use super::holders::{Holders, is_wasteful};
use super::text::{self, Ink, Line, Piece, bytes, counted, percent, section, table};
use super::{Inspector, Named, reach};
use crate::base::{Result, Site};
use crate::layout::MemoryFormat;
use crate::layout::overlap::shares_bytes;
use crate::memory::{Change, Event, Step};
use crate::plan::Strided;
use crate::tensor::Tensor;

const MAX_ALIASES: usize = 8;

impl Inspector<'_> {
    /// Its layout, the memory that it reaches and keeps alive, the calls that made it, its live aliases, and
    /// its storage's latest changes.
    pub fn explain(&self, subject: &Named) -> Result<String> {
        let (tensor, name) = (subject.tensor, Ink::Strong.on(&subject.name));
        let holders = Holders::of(&tensor.storage());
        let Ok(data) = tensor.snapshot() else {
            return Ok(text::render(
                &[vec![name, ": an undefined tensor, with no storage".into()]],
                self.color,
            ));
        };
        let kind = if tensor.base().is_some() { ", a view" } else { "" };
        let mut lines = vec![vec![name, format!(": {}{kind}", text::type_of(&data)).into()]];
        lines.extend(section("layout", layout(&data)?));
        lines.extend(section("memory", memory(&data, &holders)?));
        lines.extend(section("autograd", autograd(tensor)));
        lines.extend(section("made by", self.origin(tensor)));
        lines.extend(section("aliases", self.aliases(tensor, &data, &holders)?));
        lines.extend(section("changes", self.changes(&data)));
        Ok(text::render(&lines, self.color))
    }

    /// A row of a place, its code and a remark.
    fn call_row(&self, site: Site, remark: impl Into<Piece>) -> Line {
        let call = self.call(site).unwrap_or_default();
        vec![call.place.into(), Ink::Code.on(call.code), remark.into()]
    }

    fn origin(&self, tensor: &Tensor) -> Vec<Line> {
        let lineage = tensor.lineage();
        let step_row = |step: Step| {
            let remark = match Some(step) {
                step if step == lineage.repeated_by && tensor.has_internal_overlap().unwrap_or(true) => {
                    "made elements share memory"
                }
                step if step == lineage.scattered_by => "made it non-contiguous",
                _ => "",
            };
            let call = self.call(step.site).unwrap_or_default();
            vec![call.place.into(), Ink::Code.on(call.step), remark.into()]
        };
        let mut rows = Vec::from_iter(self.call(lineage.root).map(|_| self.call_row(lineage.root, "")));
        if lineage.forgotten() > 0 {
            let mut causes = Vec::from_iter(lineage.scattered_by.into_iter().chain(lineage.repeated_by));
            causes.dedup();
            causes.retain(|cause| lineage.steps().all(|step| step != *cause));
            let gap = counted(lineage.forgotten() - causes.len(), "more call");
            rows.extend(causes.iter().copied().map(step_row));
            rows.extend(
                (lineage.forgotten() > causes.len()).then(|| vec![Ink::Faint.on(format!("… {gap}"))]),
            );
        }
        rows.extend(lineage.steps().map(step_row));
        table(rows, &[])
    }

    fn aliases(&self, tensor: &Tensor, data: &Strided, holders: &Holders) -> Result<Vec<Line>> {
        let others = || holders.tensors.iter().filter(|other| !other.is_same(tensor));
        let mut rows = Vec::new();
        for other in others().take(MAX_ALIASES) {
            let theirs = other.snapshot()?;
            let mut remarks = Vec::new();
            remarks.extend(tensor.base().filter(|base| base.is_same(other)).map(|_| "its base".into()));
            remarks.push(match reach::shared(&reach::runs(data), &reach::runs(&theirs))? {
                Some(count @ 1..) => format!("shares {}", bytes(count)),
                None if shares_bytes(reach::region(data), reach::region(&theirs))? => "shares bytes".into(),
                _ => "shares no byte".into(),
            });
            remarks.extend((other.counter() != tensor.counter()).then(|| "own version counter".into()));
            rows.push(vec![
                self.call(other.made_at()).unwrap_or_default().place.into(),
                Ink::Code.on(self.name_of(other)),
                format!("{}{:?}, {}", theirs.dtype, theirs.sizes(), text::placement(&theirs)).into(),
                remarks.join(", ").into(),
            ]);
        }
        let unlisted = data.storage.tensor_count().saturating_sub(rows.len() + holders.bases.len() + 1);
        let mut lines = table(rows, &[]);
        if unlisted > 0 {
            lines.push(vec![counted(unlisted, "other tensor").into()]);
        }
        if holders.is_saved {
            lines.push(vec!["the graph has saved elements of this storage for backward".into()]);
        }
        Ok(if lines.is_empty() { vec![vec!["none".into()]] } else { lines })
    }

    fn changes(&self, data: &Strided) -> Vec<Line> {
        let runs = reach::runs(data);
        let row = |event: Event| {
            let mut remark = match &event.change {
                Change::Write(range) => {
                    let misses = runs.within(reach::wide(range.clone())) == Some(0);
                    format!(
                        "wrote within bytes {range:?}{}",
                        if misses { ", none of them this tensor's" } else { "" }
                    )
                }
                Change::Resize { from, to } => format!("resized from {from} to {to} bytes"),
                Change::Replace { from, to } => format!("replaced {from} bytes with {to} others"),
            };
            if event.times > 1 {
                remark += &format!(" ({} times)", event.times);
            }
            self.call_row(event.site, remark)
        };
        let mut events = data.storage.history();
        // `t[0] += 1` adds, and then assigns the result to itself.
        let statement = |event: &Event| self.call(event.site).map(|call| (call.place, call.code));
        events.dedup_by(|next, last| next.change == last.change && statement(next) == statement(last));
        let forgotten = data.storage.forgotten_changes();
        let earlier = (forgotten > 0)
            .then(|| vec![Ink::Faint.on(format!("… {}", counted(forgotten, "earlier change")))]);
        table(earlier.into_iter().chain(events.into_iter().map(row)).collect(), &[])
    }
}

fn layout(data: &Strided) -> Result<Vec<Line>> {
    let layout = &data.layout;
    let formats = [MemoryFormat::ChannelsLast, MemoryFormat::ChannelsLast3d];
    let collision = layout.colliding_indices()?;
    let contiguity = match formats.into_iter().find(|&format| layout.is_contiguous_in(format)) {
        _ if layout.is_contiguous() => "contiguous".into(),
        Some(format) => format!("not contiguous, but {}", format.name()),
        None if layout.is_dense() => {
            let order: Vec<i64> = layout.dims_by_stride().into_iter().rev().collect();
            format!("not contiguous: no gaps, but the dimensions lie in the order {order:?}")
        }
        None if collision.is_some() => "not contiguous".into(),
        None => "not contiguous: there are gaps between its elements".into(),
    };
    let mut lines = vec![vec![format!("{}; {contiguity}", text::placement(data)).into()]];
    lines.extend(collision.map(|(first, second)| {
        vec![Ink::Warning.on(format!("elements share memory: {:?} is {:?}", &*first, &*second))]
    }));
    Ok(lines)
}

fn memory(data: &Strided, holders: &Holders) -> Result<Vec<Line>> {
    let (span, nbytes) = (data.byte_range(), data.storage.nbytes() as u64);
    let pinned = if data.storage.is_pinned() { " of pinned memory" } else { "" };
    let kept = format!("keeps {}{pinned} alive", bytes(nbytes));
    let mut lines: Vec<Piece> = vec![match reach::total(&[reach::runs(data)])? {
        _ if span.end as u64 > nbytes => Ink::Warning
            .on(format!("unusable: it needs {} bytes of its storage, which has {nbytes}", span.end)),
        Some(0) => format!("reaches no byte, and {kept}").into(),
        Some(count) if count == nbytes => format!("{kept}, and reaches all of it").into(),
        Some(count) => {
            format!("{kept}, and reaches {} ({}) within {span:?}", bytes(count), percent(count, nbytes))
                .into()
        }
        None => format!("{kept}, and reaches some of bytes {span:?}").into(),
    }];
    if let (Some(reached), 1, false) = (holders.reached()?, holders.tensors.len(), holders.has_others)
        && is_wasteful(reached, nbytes)
    {
        let freed = bytes(nbytes - reached);
        lines.push(
            Ink::Warning
                .on(format!("nothing else uses the storage: a `clone()` in its place would free {freed}")),
        );
    }
    lines.extend(reach::never_written(data).map(|remark| Ink::Warning.on(remark)));
    Ok(lines.into_iter().map(|piece| vec![piece]).collect())
}

fn autograd(tensor: &Tensor) -> Vec<Line> {
    let role = match tensor.grad_fn() {
        Ok(Some(node)) => format!("made by {node}").into(),
        Ok(None) if !tensor.requires_grad() => "needs no gradient".into(),
        Ok(None) if tensor.grad().is_some() => "a leaf, with a gradient".into(),
        Ok(None) => "a leaf, with no gradient yet".into(),
        Err(error) => Ink::Warning.on(error.message()),
    };
    vec![vec![role, format!("; version {}", tensor.version()).into()]]
}
