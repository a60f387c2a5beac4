//! Parsing, and lowering each language to one tree.

mod lower;
mod python;
mod script;
mod tree;

use std::path::Path;
use std::rc::Rc;

use lower::Lowering;
pub use tree::{Expr, Field, Function, Kind, RECEIVER, Span};
use tree_sitter::{Node, Parser};

use crate::Error;

/// A language that can be checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// Python 3.
    Python,
    /// JavaScript, with JSX.
    JavaScript,
    /// TypeScript without JSX, where `<T>x` is a cast.
    TypeScript,
    /// TypeScript with JSX.
    Tsx,
}

impl Language {
    /// The language that a file's extension stands for.
    pub fn of(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "py" | "pyw" => Some(Self::Python),
            "js" | "mjs" | "cjs" | "jsx" => Some(Self::JavaScript),
            "ts" | "mts" | "cts" => Some(Self::TypeScript),
            "tsx" => Some(Self::Tsx),
            _ => None,
        }
    }

    fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
        }
        .into()
    }
}

/// One lowered file.
pub struct Module<'a> {
    pub source: &'a str,
    pub statements: Vec<Expr<'a>>,
    /// Every function that has a name, however deep.
    pub functions: Vec<Rc<Function<'a>>>,
    /// The comments that mention `marker`.
    pub comments: Vec<Span>,
    pub syntax_error: Option<Span>,
}

pub fn parse<'a>(language: Language, source: &'a str, marker: &str) -> Result<Module<'a>, Error> {
    let mut parser = Parser::new();
    parser.set_language(&language.grammar()).map_err(|error| Error::Internal(error.to_string()))?;
    let tree = parser.parse(source, None).ok_or_else(|| Error::Internal("the parser stopped".into()))?;
    let root = tree.root_node();

    let mut lowering = Lowering::new(source, if language == Language::Python { python::lower } else { script::lower });
    let statements = lowering.children(root);
    let functions = lowering.finish()?;

    let mut comments: Vec<Span> = source
        .to_ascii_lowercase()
        .match_indices(marker)
        .filter_map(|(start, _)| root.descendant_for_byte_range(start, start + marker.len()))
        .filter(|node| node.kind() == "comment")
        .map(lower::span)
        .collect();
    comments.dedup();
    Ok(Module { source, statements, functions, comments, syntax_error: first_error(root) })
}

fn first_error(root: Node) -> Option<Span> {
    let inner = std::iter::successors(root.has_error().then_some(root), |node| {
        node.children(&mut node.walk()).find(Node::has_error)
    });
    inner.last().map(lower::span)
}
