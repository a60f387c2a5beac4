//! Finds tool output, fetched or retrieved text and stored reasoning that lands in a `user`, `system` or `developer`
//! message, in Python, JavaScript and TypeScript. It does no IO and runs none of the code.
//!
//! ```
//! use sayso_lint::{Language, Source, lint};
//!
//! let code = r#"messages.append({"role": "user", "content": session.call_tool(name, args)})"#;
//! let outcome = lint(Language::Python, code)?;
//! assert_eq!(outcome.findings[0].source, Source::ToolOutput);
//! # Ok::<(), sayso_lint::Error>(())
//! ```

mod catalog;
mod finding;
mod flow;
mod sites;
mod suppress;
mod syntax;

pub use finding::{Finding, Outcome, Role, Source, Unjudged};
pub use syntax::Language;

/// The largest file that is checked, in bytes.
pub const MAX_SIZE: usize = 16 << 20;

/// The deepest nesting of expressions and statements that is checked.
pub const MAX_NESTING: usize = 500;

/// Room for [`MAX_NESTING`] levels in each of the functions that are followed at once, on any platform.
const STACK_SIZE: usize = 64 << 20;

/// Why a file could not be checked.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The file is larger than [`MAX_SIZE`].
    #[error("it is larger than {} MiB", MAX_SIZE >> 20)]
    TooLarge,
    /// The code is nested deeper than [`MAX_NESTING`].
    #[error("line {line} is nested more than {MAX_NESTING} levels deep")]
    TooDeep {
        /// Counted from 1.
        line: usize,
    },
    /// A fault of the lint itself.
    #[error("the lint failed: {0}")]
    Internal(String),
}

/// Judges every place in `source` that builds a user, system or developer message.
pub fn lint(language: Language, source: &str) -> Result<Outcome, Error> {
    if source.len() > MAX_SIZE {
        return Err(Error::TooLarge);
    }
    let work = || {
        let module = syntax::parse(language, source, suppress::MARKER)?;
        let sites = flow::follow(&module, catalog::Catalog::built_in()?);
        let outcome = sites.outcome(&suppress::Suppressions::new(&module));
        Ok(Outcome { syntax_error: module.syntax_error.map(|span| span.start), ..outcome })
    };
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_SIZE).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Error::Internal(error.to_string()))?;
        thread.join().map_err(|_| Error::Internal("the analysis panicked".into()))?
    })
}
