//! Every function, property, operator and subscript that scripts have. Registration, help, completion,
//! suggestions and the reference all read this one list, and every example runs as a test.
//!
//! ```text
//! c.add("sum", "Adds up the elements.", ("arange(4).sum().item()", "6"))
//!     .form("input: tensor, dim: ints? = (), keepdim: bool = false", |a| {
//!         a.tensor(0).sum(Over { dims: a.opt_ints(1), keepdim: a.bool(2) })
//!     });
//! ```
//!
//! - An example is code, and an expression that `assert_eq` must find equal to its value.
//! - The first form that fits the call is used. [`Signature`] has the grammar, [`Args`] the accessors, and
//!   [`IntoValue`] what a body may return. Parameters have PyTorch's names.
//! - Entries may share a name, as `fill_` does for tensors and storages. Their forms are tried in order.
//! - `cuda::f` is in a namespace, `+` and `+=` are operators, `[]` reads a subscript and `[]=` writes it, and
//!   `grad=` assigns the property `grad`.
//! - Where PyTorch spells an entry differently or lacks it, the entry says so with the methods in [`python`].

mod aliasing;
mod allocators;
mod ask;
mod assertions;
mod autograd;
mod copy;
mod create;
mod cuda;
mod elementwise;
mod explain;
mod files;
pub(crate) mod help;
mod index;
mod operators;
mod out;
mod products;
mod properties;
pub(crate) mod python;
mod random;
mod reduce;
mod storage;
mod subscripts;
mod testing;
mod view;

use std::borrow::Cow;
use std::sync::{LazyLock, OnceLock};

use rhai::Dynamic;

use super::bind::{Args, Signature};
use super::value::IntoValue;
use crate::base::Result;
use crate::tensor::Tensor;

pub(super) use subscripts::Subscript;
pub(crate) use subscripts::with_parts;
pub(crate) use testing::{Outcome, Skip, Tester};

/// Adds one file's entries.
type Section = fn(&mut Catalog);

/// The files of entries, in the order of the reference. A file can change to another group with [`Catalog::group`].
const SECTIONS: &[(Group, Section)] = &[
    (Group::Create, create::add),
    (Group::Random, random::add),
    (Group::Ask, ask::add),
    (Group::Properties, properties::add),
    (Group::Operators, operators::add),
    (Group::Subscripts, subscripts::add),
    (Group::View, view::add),
    (Group::Repoint, view::add_repoint),
    (Group::Copy, copy::add),
    (Group::Index, index::add),
    (Group::Arithmetic, elementwise::add),
    (Group::Reduce, reduce::add),
    (Group::Products, products::add),
    (Group::Autograd, autograd::add),
    (Group::Storage, storage::add),
    (Group::Allocators, allocators::add),
    (Group::Cuda, cuda::add),
    (Group::Files, files::add),
    (Group::Explain, explain::add),
    (Group::Tests, testing::add),
    (Group::Tests, assertions::add),
    (Group::Tests, aliasing::add),
];

/// A heading of the reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    Create,
    Random,
    Ask,
    Properties,
    /// Functions whose result may share its input's elements.
    View,
    Repoint,
    Copy,
    Subscripts,
    Index,
    Operators,
    Arithmetic,
    Math,
    Logic,
    Reduce,
    Products,
    Autograd,
    Storage,
    Allocators,
    Cuda,
    Files,
    Explain,
    Tests,
}

/// The entries, sorted by name.
pub(crate) struct Catalog {
    entries: Vec<Entry>,
    group: Group,
}

/// One name's meaning for one kind of value.
pub(crate) struct Entry {
    pub name: &'static str,
    pub group: Group,
    /// One sentence or two.
    pub doc: &'static str,
    /// Code, and an expression for its value.
    pub example: (&'static str, &'static str),
    pub forms: Vec<Form>,
    pub is_property: bool,
    /// Its place in the order in which entries were added.
    pub rank: usize,
    python: python::Python,
}

type Body = dyn Fn(&Args) -> Result<Dynamic> + Send + Sync;

/// One way to call an entry.
pub(crate) struct Form {
    /// The signature as it was written.
    pub text: &'static str,
    parsed: OnceLock<Signature>,
    pub(super) body: Box<Body>,
    pub(super) returns_tensor: bool,
}

/// A literal, or a `String` that a table of entries has formatted.
pub(crate) trait Text: Into<Cow<'static, str>> {
    fn keep(self) -> &'static str {
        match self.into() {
            Cow::Borrowed(text) => text,
            Cow::Owned(text) => text.leak(),
        }
    }
}

impl Text for &'static str {}
impl Text for String {}

impl Catalog {
    /// The catalogue, which is built on first use.
    pub fn get() -> &'static Catalog {
        static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
            let mut catalog = Catalog { entries: Vec::with_capacity(512), group: Group::Create };
            for &(group, add) in SECTIONS {
                add(catalog.group(group));
            }
            catalog.entries.sort_by_key(|entry| entry.name);
            catalog
        });
        &CATALOG
    }

    /// Puts the entries that follow into another group.
    pub fn group(&mut self, group: Group) -> &mut Catalog {
        self.group = group;
        self
    }

    /// Adds an entry, which needs at least one [`form`](Entry::form).
    pub fn add(&mut self, name: impl Text, doc: impl Text, example: (impl Text, impl Text)) -> &mut Entry {
        let rank = self.entries.len();
        self.entries.push(Entry {
            name: name.keep(),
            group: self.group,
            doc: doc.keep(),
            example: (example.0.keep(), example.1.keep()),
            forms: Vec::new(),
            is_property: false,
            rank,
            python: Default::default(),
        });
        &mut self.entries[rank]
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The entries of each name in turn.
    pub fn overloads(&self) -> impl Iterator<Item = &[Entry]> {
        self.entries.chunk_by(|a, b| a.name == b.name)
    }

    /// All entries with this name.
    pub fn named(&self, name: &str) -> &[Entry] {
        let from = &self.entries[self.entries.partition_point(|entry| entry.name < name)..];
        &from[..from.iter().take_while(|entry| entry.name == name).count()]
    }

    /// The first entry with this name.
    pub fn find(&self, name: &str) -> Option<&Entry> {
        self.named(name).first()
    }

    /// The names that can be called, each once.
    pub fn function_names(&self) -> impl Iterator<Item = &'static str> {
        self.overloads().filter(|entries| entries[0].is_function()).map(|entries| entries[0].name)
    }
}

impl Entry {
    /// Adds a way to call it.
    pub fn form<R: IntoValue>(
        &mut self,
        signature: impl Text,
        body: impl Fn(&Args) -> Result<R> + Send + Sync + 'static,
    ) -> &mut Entry {
        self.push_form(signature.keep(), R::IS_TENSOR, Box::new(move |args| body(args).map(R::into_value)))
    }

    /// As [`form`](Self::form), for a body that returns one of its arguments, as in-place methods do.
    pub fn form_in_place(
        &mut self,
        signature: impl Text,
        body: impl for<'a> Fn(&'a Args) -> Result<&'a Tensor> + Send + Sync + 'static,
    ) -> &mut Entry {
        self.push_form(signature.keep(), true, Box::new(move |args| body(args).map(IntoValue::into_value)))
    }

    /// Kept out of [`form`](Self::form), which is compiled once for each body.
    fn push_form(&mut self, text: &'static str, returns_tensor: bool, body: Box<Body>) -> &mut Entry {
        self.forms.push(Form { text, parsed: OnceLock::new(), body, returns_tensor });
        self
    }

    /// Lets it be read without parentheses as well.
    pub fn property(&mut self) -> &mut Entry {
        self.is_property = true;
        self
    }

    /// Whether scripts call it by its name, unlike an operator, a subscript or an assignment.
    pub fn is_function(&self) -> bool {
        self.name.ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
    }

    /// Each form as a call, such as `sum(input: tensor)`.
    pub fn usages(&self) -> impl Iterator<Item = String> {
        self.forms.iter().map(|form| match self.is_function() {
            true => format!("{}({})", self.name, form.text),
            false => format!("{} ({})", self.name, form.text),
        })
    }
}

impl Form {
    /// Parsed on first use, so that start-up pays for none.
    #[inline]
    pub fn signature(&self) -> &Signature {
        self.parsed.get_or_init(|| Signature::parse(self.text))
    }
}
