//! What tensh knows about script text beyond Rhai's parser: lexemes with their extents, and the refusals
//! of Python that Rhai would misread.

mod chain;
mod entry;
mod extent;
mod lexer;
pub(super) mod lint;

pub(crate) use entry::{Entry, as_statements, definitions, ends_statement};
pub(crate) use extent::Text;
pub(crate) use lexer::{KEYWORDS, Lexeme, LexemeKind, lex};
