//! The parts of a git folder.

use crate::lists;

/// What a path in a git folder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// Objects, the index, and the like.
    Data,
    /// Data that says which commits are in use.
    Reference,
    /// Judged by key.
    Config,
    /// A work tree's pointer to the repository. It has one right content.
    CommonDir,
    /// `.git` itself: a folder, or a file that points to one.
    Entry,
    /// Hooks, and whatever is not listed.
    Closed,
}

/// `names` lead from the git folder to the path.
pub fn part(names: &[&str]) -> Part {
    match names {
        [] => Part::Entry,
        ["config" | "config.worktree"] => Part::Config,
        ["hooks" | "info" | "modules" | "worktrees"] | ["worktrees", _] => Part::Data,
        ["hooks", name] if name.ends_with(".sample") => Part::Data,
        ["info", name] if ["exclude", "refs", "sparse-checkout"].iter().any(|own| name.starts_with(own)) => Part::Data,
        ["worktrees", _, "commondir"] => Part::CommonDir,
        ["worktrees", _, rest @ ..] => part(rest),
        ["modules", rest @ ..] => part_of_module(rest),
        ["refs" | "reftable", ..] | ["HEAD" | "HEAD.lock" | "packed-refs" | "packed-refs.lock"] => Part::Reference,
        [first, ..] if lists::has("git_may_change", first) => Part::Data,
        _ => Part::Closed,
    }
}

/// A submodule's name can have slashes, so any folder here may be a git folder.
fn part_of_module(names: &[&str]) -> Part {
    match names {
        [.., "config" | "config.worktree"] => Part::Config,
        [.., "commondir"] => Part::Closed,
        [.., "hooks", name] if !name.ends_with(".sample") => Part::Closed,
        _ if names.iter().any(|name| matches!(*name, "refs" | "HEAD" | "HEAD.lock")) => Part::Reference,
        _ => Part::Data,
    }
}
