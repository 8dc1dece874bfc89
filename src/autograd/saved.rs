//! Checking that saved values are unchanged, and explaining what changed them.
//!
//! The labels of the save, the change and the backward call are numbered, since a loop or a function can put
//! them in any order in the source.

use std::sync::Arc;

use crate::base::{Code, Error, Result, Site};
use crate::layout::coverage::{self, Runs};
use crate::memory::{Change, Lineage, Watch, Write};
use crate::tensor::Tensor;
use crate::tensor::graph::{Node, Saved};

const REMEDIES: &str = "use the out-of-place form, write to a `clone()`, or move the write after backward";

impl Saved {
    pub(super) fn new(value: Tensor, input: Option<&Tensor>) -> Saved {
        let (storage, watch) = value.peek(|data| {
            (data.storage.borrow(), Arc::new(Watch::new(data.layout.clone(), data.dtype, value.counter())))
        });
        storage.watch(&watch);
        let input = input.map(|input| (input.downgrade(), input.has_node()));
        Saved { version: value.version(), value, watch, input }
    }

    /// Fails unless the value is still the one that `node` saved.
    pub(super) fn check(&self, node: &Node) -> Result<()> {
        let error = if self.value.version() != self.version {
            self.counted_change(node)?
        } else {
            match self.value.storage().is_intact(&self.watch)? {
                Some(true) => return self.check_input(node),
                Some(false) => self.hidden_change(node),
                None => return self.value.check_usable().map_err(|error| self.cut_off(node, error)),
            }
        };
        Err(error.with_label(Site::current(), "3. backward needs the saved values"))
    }

    /// PyTorch saves an input itself, and not its elements, so it sees `detach_` and `.data = ...`.
    fn check_input(&self, node: &Node) -> Result<()> {
        let Some((Some(input), had_node)) =
            self.input.as_ref().map(|(input, had_node)| (input.upgrade(), *had_node))
        else {
            return Ok(());
        };
        if had_node && !input.has_node() {
            return Err(Error::new(
                Code::Autograd,
                format!("an input that {} saved was detached in place", node.name),
            )
            .with_label(node.site, "this saved an input for backward")
            .with_hint("`detach()` gives the same elements outside the graph, and leaves the tensor in it"));
        }
        let is_alike = input.dtype() == self.watch.dtype && *input.shape() == *self.watch.layout.sizes();
        if is_alike
            && (input.is_set_to(&self.value)
                || input.with_bytes(|now| self.value.with_bytes(|saved| now == saved))??)
        {
            return Ok(());
        }
        Err(self
            .error(node, "behind its version counter")
            .strict()
            .with_label(input.made_at(), "2. this gave the tensor other elements")
            .with_label(Site::current(), "3. backward needs the saved values")
            .with_hint("PyTorch would use the new elements, and give a wrong gradient; make the change after backward"))
    }

    fn role(&self) -> &'static str {
        if self.input.is_none() { "its result" } else { "an input" }
    }

    fn error(&self, node: &Node, how: &str) -> Error {
        let (dtype, sizes) = (self.watch.dtype, self.watch.layout.sizes());
        Error::new(
            Code::ModifiedInPlace,
            format!("the {dtype}{sizes:?} that {} saved was changed {how}", node.name),
        )
        .with_label(node.site, format!("1. this saved {} for backward", self.role()))
    }

    fn cut_off(&self, node: &Node, error: Error) -> Error {
        error
            .with_label(node.site, format!("this saved it for backward, as {}", self.role()))
            .with_hint("grow the storage and put the same values back before backward")
    }

    fn counted_change(&self, node: &Node) -> Result<Error> {
        let now = self.value.version();
        let error = self.error(node, &format!("in place (version {}, now {now})", self.version));
        let (write, misses) = self.watch.counted_write();
        let is_intact = misses == now - self.version;
        Ok(match write {
            Some(write) if is_intact => self
                .with_aliases(error, &write.lineage, write.site)
                .with_label(write.site, "2. this raised its version, but wrote to none of the saved elements")
                .with_hint(
                    "all views of a tensor share one version counter, so PyTorch refuses this too; \
                     use a `clone()` in step 1, or move the write after backward",
                ),
            Some(write) if self.watch.is_touched_by(&write) => self
                .with_aliases(error, &write.lineage, write.site)
                .with_label(write.site, format!("2. this wrote to {}", self.part_covered_by(&write)?))
                .with_hint(REMEDIES),
            // A change of layout, or a write after the watch had stopped looking.
            _ => error
                .with_label(self.value.last_changed_at(), "2. this was the last to raise its version")
                .with_hint(REMEDIES),
        })
    }

    /// A write with a mask or indices need not reach all of its destination, so this speaks of the destination.
    fn part_covered_by(&self, write: &Write) -> Result<String> {
        let saved = Runs::of(self.watch.region());
        let cells = |bytes: u64| bytes.div_ceil(self.watch.dtype.size() as u64);
        let all = coverage::reached(std::slice::from_ref(&saved), coverage::QUICK)?;
        Ok(match all.zip(coverage::shared(&saved, &Runs::of(write.region()))?) {
            Some((all, part)) if part < all => {
                format!("a tensor that holds {} of the {} saved elements", cells(part), cells(all))
            }
            Some(_) => "the saved tensor's memory".into(),
            None => "a tensor that holds saved elements".into(),
        })
    }

    /// Labels the calls that lead from the saved tensor to the one that was written at `write`.
    fn with_aliases(&self, mut error: Error, written: &Lineage, write: Site) -> Error {
        let (made, steps) = (self.value.made_at(), Vec::from_iter(written.steps()));
        let after_saved = steps.iter().rposition(|step| step.site == made).map(|at| at + 1);
        if after_saved.is_none() && made != written.root && written.forgotten() == 0 {
            error = error.with_label(made, "the saved tensor is this view");
        }
        let mut unlisted = if after_saved.is_none() { written.forgotten() } else { 0 };
        for step in steps[after_saved.unwrap_or(0)..].iter().filter(|step| step.site != write) {
            let earlier = match std::mem::take(&mut unlisted) {
                0 => String::new(),
                count => format!(", after {count} more"),
            };
            error = error.with_label(step.site, format!("{step} made an alias of that memory{earlier}"));
        }
        error
    }

    fn hidden_change(&self, node: &Node) -> Error {
        let (storage, saved) = (self.value.storage(), Runs::of(self.watch.region()));
        let cause = storage.history().into_iter().rev().find_map(|event| {
            let label = match event.change {
                Change::Write(bytes) if saved.within(bytes.start as u64..bytes.end as u64) != Some(0) => {
                    "2. this left other values there"
                }
                Change::Resize { from, to } if to < from && (to as u64) < saved.span().end => {
                    "2. this cut saved elements off, and they were not put back"
                }
                Change::Replace { .. } => "2. this gave the storage other memory",
                _ => return None,
            };
            Some((event.site, label))
        });
        let (site, label) =
            cause.unwrap_or((self.watch.first_bypass(), "2. changes behind the counter began here"));
        let mut error = self.error(node, "behind its version counter").strict();
        let is_writer =
            |alias: &Tensor| alias.counter() != self.watch.counter && alias.last_changed_at() == site;
        if let Some(writer) = storage.tensors().into_iter().rfind(is_writer) {
            error = self.with_aliases(error, &writer.lineage(), site);
        }
        error.with_label(site, label).with_hint(
            "PyTorch misses changes through `.data`, a storage or a `set_` alias, and gives a wrong gradient; \
             put the same values back first, or make the change after backward",
        )
    }
}
