//! Bash, as a small tree.
//!
//! tree-sitter finds the structure. Its grammar is made for editors and forgives more than Bash does, so its tree is
//! checked against Bash's rules for words, comments and here-documents; where the two disagree, the text is unreadable.

mod heredocs;
mod statements;
mod words;

use std::ops::Range;
use std::rc::Rc;

use self::heredocs::Lifted;
use self::statements::Source;

/// How deep statements and substitutions may nest.
const DEEPEST: usize = 48;

/// How many `<<` that start no here-document a text may hold.
const MOST_REPARSES: usize = 16;

/// The text is not Bash, or not certainly read as Bash reads it.
#[derive(Debug)]
pub(super) struct Unreadable;

type Parsed<T> = Result<T, Unreadable>;

#[derive(Debug)]
pub(super) enum Statement {
    /// A pipeline, and where it stands in the command line.
    Placed(Range<usize>, Box<Statement>),
    Simple {
        assignments: Vec<Assignment>,
        words: Vec<Word>,
    },
    /// A test or arithmetic, which runs only its substitutions.
    Expression(Word),
    Redirected(Box<Statement>, Vec<Redirect>),
    Pipeline(Vec<Statement>),
    Chain(Box<Statement>, Vec<(Join, Statement)>),
    Sequence(Vec<Statement>),
    Not(Box<Statement>),
    /// Also a statement that runs in the background.
    Subshell(Box<Statement>),
    /// `if` or `case`: conditions and what each leads to, then what happens otherwise.
    Branches(Vec<(Statement, Statement)>, Box<Statement>),
    While(Box<Statement>, Box<Statement>),
    For {
        variable: String,
        values: Vec<Word>,
        body: Box<Statement>,
    },
    Function(String, Rc<Statement>),
}

/// `&&` or `||`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Join {
    And,
    Or,
}

#[derive(Debug)]
pub(super) struct Assignment {
    pub name: String,
    /// One for a scalar, any number for an array.
    pub values: Vec<Word>,
    pub is_array: bool,
    /// It adds to the value, or sets one element.
    pub is_partial: bool,
}

#[derive(Debug)]
pub(super) enum Redirect {
    Read(Word),
    /// A here-document or here-string.
    Feed(Word),
    Write {
        to: Word,
        appends: bool,
        is_stdout: bool,
    },
}

pub(super) type Word = Vec<Part>;

#[derive(Debug)]
pub(super) enum Part {
    Text {
        text: String,
        quoted: bool,
    },
    Home,
    Variable {
        name: String,
        change: Change,
        quoted: bool,
    },
    Output {
        of: Statement,
        quoted: bool,
    },
    /// `<(…)` or, if it `consumes`, `>(…)`.
    Process {
        of: Statement,
        consumes: bool,
    },
    /// A number, whose expression holds these substitutions.
    Arithmetic(Word),
}

/// What `${name…}` does to the value.
#[derive(Debug)]
pub(super) enum Change {
    None,
    Default {
        default: Word,
        assigns: bool,
    },
    /// `${name:+word}`, which shows nothing of the value.
    Alternative(Word),
    Trim {
        pattern: Word,
        from_end: bool,
        longest: bool,
    },
    /// Anything else, with the substitutions that it holds.
    Other(Word),
}

/// `is_command_line` says that the text is the call's own, and no script or argument.
pub(super) fn parse(text: &str, is_command_line: bool) -> Parsed<Statement> {
    parse_at(text, 0, is_command_line)
}

fn parse_at(text: &str, depth: usize, is_command_line: bool) -> Parsed<Statement> {
    if depth > DEEPEST || text.contains('\0') {
        return Err(Unreadable);
    }
    let mut mere_text = Vec::new();
    for _ in 0..MOST_REPARSES {
        let lifted = Lifted::from(text, &mere_text)?;
        let tree = tree(&lifted.text)?;
        match lifted.first_misplaced(&tree) {
            Some(offset) => mere_text.push(offset),
            None => {
                let command_line = is_command_line.then_some(&lifted);
                return Source { text: &lifted.text, documents: &lifted.documents, command_line }.program(&tree, depth);
            }
        }
    }
    Err(Unreadable)
}

fn tree(text: &str) -> Parsed<tree_sitter::Tree> {
    // Bad syntax can make the parser slow. It reports its progress every hundred steps.
    // Each step also takes about 200 bytes, and more than half a million make more statements than are followed.
    let mut reports_left = (200 + text.len() / 8).min(5000);
    let mut give_up = |_: &tree_sitter::ParseState| {
        reports_left = reports_left.saturating_sub(1);
        if reports_left == 0 { std::ops::ControlFlow::Break(()) } else { std::ops::ControlFlow::Continue(()) }
    };
    let mut parser = tree_sitter::Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).map_err(|_| Unreadable)?;
    let options = tree_sitter::ParseOptions::new().progress_callback(&mut give_up);
    let mut rest = |offset, _| text.as_bytes().get(offset..).unwrap_or_default();
    parser.parse_with_options(&mut rest, None, Some(options)).ok_or(Unreadable)
}
