//! Tensors in [Rhai](https://rhai.rs) scripts. Start with [`Host`].
//!
//! This layer converts values and places errors. What an operation means is decided below it.

#![cfg_attr(
    not(feature = "shell"),
    allow(dead_code, unused_imports, reason = "help and test hooks serve the shell")
)]

pub(crate) mod bind;
mod builtins;
pub(crate) mod catalog;
mod compare;
mod compile;
pub(crate) mod describe;
pub(crate) mod diagnostic;
mod direct;
pub(crate) mod engine;
mod host;
mod import;
mod register;
mod session;
mod source;
mod stack;
pub(crate) mod syntax;
#[cfg(test)]
pub(crate) mod tests;
mod tune;
pub(crate) mod value;
mod write_back;

pub use diagnostic::{Place, Report, Style};
pub use host::{Host, Script};
pub use rhai;
pub use session::{Ending, Session};
pub use source::{Location, Source};
pub use stack::{STACK_SIZE, with_stack};
pub use value::ScriptTensor;
