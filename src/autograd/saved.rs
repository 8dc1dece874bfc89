//! Checking that saved values are unchanged, and explaining what changed them.

use std::sync::Arc;

use crate::base::{Code, Error, Result, Site};
use crate::layout::overlap::shares_bytes;
use crate::memory::{Change, Watch, Write};
use crate::tensor::Tensor;
use crate::tensor::graph::{Node, Saved};

impl Saved {
    pub(super) fn new(value: Tensor, is_result: bool) -> Saved {
        let (storage, watch) = value.peek(|data| {
            (data.storage.borrow(), Arc::new(Watch::new(data.layout.clone(), data.dtype, value.counter())))
        });
        storage.watch(&watch);
        Saved { version: value.version(), value, watch, is_result }
    }

    /// Fails unless the value is still the one that `node` saved.
    pub(super) fn check(&self, node: &Node) -> Result<()> {
        if self.value.version() != self.version {
            return Err(self.counted_change(node)?);
        }
        match self.value.storage().is_intact(&self.watch)? {
            Some(true) => Ok(()),
            Some(false) => Err(self.hidden_change(node)),
            None => {
                self.value.check_usable().map_err(|error| error.with_label(node.site, self.saved_label()))
            }
        }
    }

    fn saved_label(&self) -> String {
        format!("this saved its {} for backward", if self.is_result { "result" } else { "input" })
    }

    fn error(&self, node: &Node, how: &str) -> Error {
        let (dtype, sizes) = (self.watch.dtype, self.watch.layout.sizes());
        let message = format!("a {dtype} {sizes:?} that {} needs was changed {how}", node.name);
        Error::new(Code::ModifiedInPlace, message).with_label(node.site, self.saved_label())
    }

    fn counted_change(&self, node: &Node) -> Result<Error> {
        let mut error =
            self.error(node, &format!("in place (version {}, now {})", self.version, self.value.version()));
        let mut hint =
            "use the out-of-place form, write to a `clone()`, or move the write after backward".to_string();
        match self.watch.counted_write.get() {
            Some(write) => {
                for step in write.lineage.steps().filter(|step| step.site != write.site) {
                    error = error
                        .with_label(step.site, format!("`{}` made an alias of that memory", step.name()));
                }
                error = error.with_label(write.site, self.write_label(write)?);
                if !self.is_touched_by(write)? {
                    hint = format!(
                        "all views of a tensor share one version counter, so PyTorch refuses this too; {hint}"
                    );
                }
            }
            None => error = error.with_label(self.value.last_changed_at(), "this changed it in place"),
        }
        Ok(error.with_label(Site::current(), "backward needs the old values").with_hint(hint))
    }

    fn is_touched_by(&self, write: &Write) -> Result<bool> {
        shares_bytes((&write.layout, write.dtype.size()), (&self.watch.layout, self.watch.dtype.size()))
    }

    fn write_label(&self, write: &Write) -> Result<&'static str> {
        Ok(if self.is_touched_by(write)? {
            "this wrote over saved elements"
        } else {
            "this bumped the version, though it wrote to none of the saved elements"
        })
    }

    fn hidden_change(&self, node: &Node) -> Error {
        let saved = self.watch.layout.byte_range(self.watch.dtype.size());
        let cause = self.value.storage().history().into_iter().rev().find_map(|event| match event.change {
            Change::Write(bytes) if bytes.start < saved.end && saved.start < bytes.end => {
                Some((event.site, "this left other values there"))
            }
            Change::Resize { from, to } if to < from && to < saved.end => {
                Some((event.site, "this cut the saved elements off"))
            }
            Change::Replace { .. } => Some((event.site, "this replaced the storage's memory")),
            _ => None,
        });
        let (site, label) = cause.unwrap_or_default();
        self.error(node, "behind its version counter")
            .with_label(site, label)
            .with_label(Site::current(), "backward needs the old values")
            .with_hint("PyTorch misses changes through `.data`, a storage or a `set_` alias, and gives a wrong gradient; put the same values back first, or make the change after backward")
    }
}
