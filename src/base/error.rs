//! Errors: a stable code, a message with the shapes or dtypes involved, a hint, and the places that led to it.

use std::fmt;

use super::Site;

/// The result of a tensor operation.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What kind of mistake an [`Error`] reports. Scripts see [`Code::name`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Code {
    /// A wrong count, type, keyword or value of an argument.
    Argument,
    /// Sizes that do not fit together.
    Shape,
    /// An index or a dimension out of range.
    Index,
    /// A dtype that the operation does not take.
    DType,
    /// Tensors on different devices, or a device that is missing or has failed.
    Device,
    /// An undefined tensor or a null storage.
    Undefined,
    /// A tensor that reaches past the end of its storage.
    StorageBounds,
    /// A storage that cannot change its size.
    NotResizable,
    /// A write whose result would depend on the order of its elements.
    Overlap,
    /// A request that the gradient rules refuse.
    Autograd,
    /// A value saved for backward has changed since.
    ModifiedInPlace,
    /// An allocation failed or would pass a limit.
    OutOfMemory,
    /// A size or depth beyond what can be represented.
    Limit,
    /// A file that cannot be read or written.
    File,
    /// The work was stopped by [`interrupt::request`](super::interrupt::request).
    Interrupted,
}

impl Code {
    /// The codes that a script can catch.
    pub const CATCHABLE: [Code; 14] = {
        use Code::*;
        [
            Argument,
            Shape,
            Index,
            DType,
            Device,
            Undefined,
            StorageBounds,
            NotResizable,
            Overlap,
            Autograd,
            ModifiedInPlace,
            OutOfMemory,
            Limit,
            File,
        ]
    };

    /// The code as scripts spell it, such as `storage_bounds`.
    pub const fn name(self) -> &'static str {
        match self {
            Code::Argument => "argument",
            Code::Shape => "shape",
            Code::Index => "index",
            Code::DType => "dtype",
            Code::Device => "device",
            Code::Undefined => "undefined",
            Code::StorageBounds => "storage_bounds",
            Code::NotResizable => "not_resizable",
            Code::Overlap => "overlap",
            Code::Autograd => "autograd",
            Code::ModifiedInPlace => "modified_in_place",
            Code::OutOfMemory => "out_of_memory",
            Code::Limit => "limit",
            Code::File => "file",
            Code::Interrupted => "interrupted",
        }
    }
}

/// A place that has a part in an error, and what that part is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Label {
    /// Where.
    pub site: Site,
    /// What happened there.
    pub text: String,
}

/// A refused or failed operation. It has changed nothing.
#[derive(Clone, Debug)]
pub struct Error(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    code: Code,
    message: String,
    hint: Option<String>,
    labels: Vec<Label>,
    is_strict: bool,
}

impl Error {
    /// An error without a hint or labels.
    #[cold]
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            code,
            message: message.into(),
            hint: None,
            labels: Vec::new(),
            is_strict: false,
        }))
    }

    /// Says what to do about it.
    #[must_use]
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.0.hint = Some(hint.into());
        self
    }

    /// Points at a place that has a part in it. An unknown site is left out.
    #[must_use]
    pub fn with_label(mut self, site: Site, text: impl Into<String>) -> Self {
        let label = Label { site, text: text.into() };
        if site.is_known() && !self.0.labels.contains(&label) {
            self.0.labels.push(label);
        }
        self
    }

    /// Marks a refusal that is tensh's own: PyTorch may carry such a call out.
    #[must_use]
    pub(crate) fn strict(mut self) -> Self {
        self.0.is_strict = true;
        self
    }

    pub(crate) fn is_strict(&self) -> bool {
        self.0.is_strict
    }

    /// The kind of mistake.
    pub fn code(&self) -> Code {
        self.0.code
    }

    /// What is wrong, in one sentence.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// What to do about it, if there is more to say than the message does.
    pub fn hint(&self) -> Option<&str> {
        self.0.hint.as_deref()
    }

    /// The places involved, in the order of events. One may be the failing call itself.
    pub fn labels(&self) -> &[Label] {
        &self.0.labels
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

impl miette::Diagnostic for Error {
    fn code(&self) -> Option<Box<dyn fmt::Display + '_>> {
        Some(Box::new(self.0.code.name()))
    }

    fn help(&self) -> Option<Box<dyn fmt::Display + '_>> {
        self.hint().map(|hint| Box::new(hint) as _)
    }
}

/// Keeps the making of an error out of the function that returns it, which can then be small enough to inline.
#[cold]
#[inline(never)]
pub(crate) fn rarely(make: impl FnOnce() -> Error) -> Error {
    make()
}

/// Returns an error: `fail!(Shape, "message {x}")` or `fail!(Shape, "message {}", x; "hint {y}")`.
/// `fail!(strict Shape, ...)` makes it [`Error::strict`].
macro_rules! fail {
    (strict $code:ident, $($message:expr),+ $(; $($hint:expr),+)?) => {
        return Err($crate::base::rarely(|| $crate::base::Error::new($crate::base::Code::$code, format!($($message),+))
            $(.with_hint(format!($($hint),+)))?.strict()).into())
    };
    ($code:ident, $($message:expr),+ $(; $($hint:expr),+)?) => {
        return Err($crate::base::rarely(|| $crate::base::Error::new($crate::base::Code::$code, format!($($message),+))
            $(.with_hint(format!($($hint),+)))?).into())
    };
}
pub(crate) use fail;
