//! Judges a change to git's settings by key.

use std::collections::BTreeSet;
use std::path::Path;

use super::{Git, is_local};
use crate::lists;

/// Which addresses of remotes may be set. An address decides where a later, allowed push goes.
#[derive(Clone, Copy, PartialEq)]
pub enum Remotes {
    None,
    Local,
    /// The command is an allowed clone or fetch.
    Any,
}

/// Whether going from the settings `old` to `new` changes only keys that run nothing and redirect nothing.
pub fn is_harmless(git: &Git, old: &[u8], new: &[u8], remotes: Remotes) -> bool {
    let entries = |text: &[u8]| {
        let listed = git.run(Path::new("/"), &["config", "--file", "-", "--no-includes", "--list", "-z"], text)?;
        Some(Vec::from_iter(listed.split_terminator('\0').map(str::to_owned)))
    };
    let (Some(mut old), Some(mut new)) = (entries(old), entries(new)) else { return false };
    // The last value of a key counts, so the order of the others must stay too.
    old.retain(|entry| !may_change(entry, remotes));
    new.retain(|entry| !may_change(entry, remotes));
    old == new
}

fn may_change(entry: &str, remotes: Remotes) -> bool {
    let (key, value) = entry.split_once('\n').unwrap_or((entry, ""));
    lists::has("git_keys", key)
        || (lists::has("git_keys_of_remote_names", key) && !value.contains([':', '/']))
        || (remotes == Remotes::Local && lists::fits("remote.*.url", key) && is_local(value))
        || (remotes == Remotes::Any && lists::has("git_keys_of_fetching", key))
}

/// The paths that the settings `text` have git run or obey, as they are written there.
pub fn obeyed_paths(git: &Git, text: &str) -> BTreeSet<(String, String)> {
    let lower = text.to_lowercase();
    if !["hookspath", "include", "fsmonitor"].iter().any(|key| lower.contains(key)) {
        return BTreeSet::new();
    }
    let arguments = ["config", "--file", "-", "-z", "--get-regexp", r"^(core\.(hookspath|fsmonitor)|include.*\.path)$"];
    let listed = git.run(Path::new("/"), &arguments, text.as_bytes()).unwrap_or_default();
    listed.split('\0').filter_map(|entry| entry.split_once('\n')).map(|(key, path)| (key.into(), path.into())).collect()
}
