//! Answers to "what is in memory, and how did it get there?", as text and as pictures.
//!
//! Looking changes nothing: no tensor is made, no version moves, and never-written bytes stay so. Only
//! [`Inspector::describe`] and [`Baseline`] take time that grows with a tensor's size.
//!
//! ```
//! use tensh::Tensor;
//! use tensh::inspect::{Inspector, Named, Subject};
//!
//! let base = Tensor::from_slice(&[10i64, 11, 12, 13], &[4])?;
//! let (head, tail) = (base.narrow(0, 0, 3)?, base.narrow(0, 2, 2)?);
//! let both = [Named::new("head", &head), Named::new("tail", &tail)];
//! let picture = Inspector::default().show(Subject::Tensors(&both))?;
//! assert!(picture.contains("head[2] is tail[0]"));
//! # Ok::<(), tensh::Error>(())
//! ```

mod baseline;
mod describe;
mod explain;
mod holders;
mod memory;
mod picture;
mod reach;
mod statistics;
mod text;
mod walk;

pub use baseline::Baseline;
pub use picture::Subject;
pub(crate) use text::type_of;

use crate::base::Site;
use crate::tensor::Tensor;

/// What the front end knows about the call at a [`Site`].
#[derive(Clone, Debug, Default)]
pub struct Call {
    /// As in `train.rhai:17`.
    pub place: String,
    /// The whole expression, as in `x.t().view(-1)`.
    pub code: String,
    /// Only its last step, as in `view(-1)`.
    pub step: String,
    /// The variable that it defines.
    pub variable: Option<String>,
}

/// A tensor, and what to call it.
#[derive(Clone)]
pub struct Named<'a> {
    name: String,
    tensor: &'a Tensor,
}

impl<'a> Named<'a> {
    /// A long name is cut short, and control characters are spelled out.
    pub fn new(name: &str, tensor: &'a Tensor) -> Self {
        Named { name: text::one_line(name, text::NAME_WIDTH), tensor }
    }
}

/// Writes the reports. The default one uses no colour and knows no places.
#[derive(Clone, Copy)]
pub struct Inspector<'a> {
    /// Whether text has ANSI colours. It says the same without.
    pub color: bool,
    /// Reads a site.
    pub locate: &'a dyn Fn(Site) -> Option<Call>,
}

impl Default for Inspector<'_> {
    fn default() -> Self {
        Inspector { color: false, locate: &|_| None }
    }
}

impl Inspector<'_> {
    /// The call at a site, safe to print.
    fn call(&self, site: Site) -> Option<Call> {
        let call = site.is_known().then(|| (self.locate)(site))??;
        Some(Call {
            place: text::one_line(&call.place, usize::MAX),
            code: text::one_line(&call.code, text::CODE_WIDTH),
            step: text::one_line(&call.step, text::CODE_WIDTH),
            variable: call.variable.map(|name| text::one_line(&name, text::NAME_WIDTH)),
        })
    }

    /// The variable that a tensor was made for, or else the code that made it.
    fn name_of(&self, tensor: &Tensor) -> String {
        match self.call(tensor.made_at()) {
            Some(call) => call.variable.unwrap_or_else(|| text::one_line(&call.code, text::NAME_WIDTH)),
            None => "a tensor".into(),
        }
    }
}
