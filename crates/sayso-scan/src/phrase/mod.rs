//! Phrases: patterns over words, with word lists, gaps and punctuation. `docs/scanner.md` gives the notation.

mod compile;
mod filter;
mod matcher;
mod syntax;
mod table;

pub use compile::Compiler;
pub use matcher::Matcher;
pub use table::*;
