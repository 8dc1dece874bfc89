//! Making another tensor on the same storage. See Note [In place].

use std::sync::OnceLock;

use super::{Inner, Kinship, State, Tensor, ViewOrigin};
use crate::base::{Result, Site, Unique};
use crate::memory::{Step, ViewKind};
use crate::plan::Strided;

/// How an alias relates to its source.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Sharing {
    /// The same version counter and base.
    View(ViewOrigin),
    /// The same version counter.
    Detached,
    /// Only the storage.
    Data,
}

impl Tensor {
    /// Another tensor on this storage. It has no node yet. `change` is given these elements and a copy of them,
    /// whose dtype and layout it may change.
    #[inline(always)]
    pub(crate) fn alias(
        &self,
        kind: &'static ViewKind,
        sharing: Sharing,
        change: impl FnOnce(&Strided, &mut Strided) -> Result<()>,
    ) -> Result<Tensor> {
        let source = self.0.state.lock();
        source.data.check_defined()?;
        let mut alias = self.begin_alias(&source, kind, sharing);
        change(&source.data, &mut alias.get().state.get_mut().data)?;
        Tensor::finish_alias(alias, &source, kind)
    }

    #[inline(never)]
    fn begin_alias(&self, source: &State, kind: &'static ViewKind, sharing: Sharing) -> Unique<Inner> {
        // SAFETY: that writes the elements.
        let mut alias = unsafe {
            Inner::new(
                |data| source.data.clone_with(|clone| data.write(clone)),
                Kinship::Own(OnceLock::new()),
            )
        };
        let Inner { state, kinship, .. } = alias.get();
        let shared = match sharing {
            Sharing::View(origin) => {
                state.get_mut().tracking.become_view(&source.tracking, origin, kind, self.version());
                Kinship::ViewOf(self.root().clone())
            }
            Sharing::Detached => Kinship::SharesVersion(self.shared_version().clone()),
            Sharing::Data => return alias,
        };
        // It owns nothing yet.
        std::mem::forget(std::mem::replace(kinship, shared));
        alias
    }

    #[inline(never)]
    fn finish_alias(mut alias: Unique<Inner>, source: &State, kind: &'static ViewKind) -> Result<Tensor> {
        let (address, state) = (alias.address(), alias.get().state.get_mut());
        crate::layout::check_sizes(&state.data.layout.sizes)?;
        let site = Site::current();
        state.data.made = site;
        state.lineage.continue_from(&source.lineage);
        if site.is_known() {
            state.lineage.push(Step { site, kind }, &source.data.layout, &state.data.layout);
        }
        state.enrol(address);
        Ok(Tensor(alias.share()))
    }
}
