//! The files that a call of an MCP tool may change.

use std::path::{Path, PathBuf};

use serde_json::Value;

/// How the names of arguments that hold paths end, in lower case and singular.
const NAMES: [&str; 10] =
    ["path", "file", "filename", "dir", "directory", "folder", "source", "destination", "target", "pathinproject"];

/// The paths among `arguments`, with links followed. Relative ones start at `folder`.
pub fn paths_in(arguments: &Value, folder: &Path) -> Vec<PathBuf> {
    let (mut paths, mut waiting) = (Vec::new(), vec![(false, arguments)]);
    while let Some((names_path, value)) = waiting.pop() {
        match value {
            Value::String(path) if names_path && !path.contains("://") => paths.push(real(&folder.join(path))),
            Value::Array(items) => waiting.extend(items.iter().map(|item| (names_path, item))),
            Value::Object(fields) => waiting.extend(fields.iter().map(|(name, value)| (is_for_paths(name), value))),
            _ => {}
        }
    }
    paths
}

fn is_for_paths(name: &str) -> bool {
    let name = name.to_lowercase();
    NAMES.iter().any(|ending| name.trim_end_matches('s').ends_with(ending))
}

/// As far as it exists.
fn real(path: &Path) -> PathBuf {
    let existing = path.ancestors().find_map(|part| Some((part.canonicalize().ok()?, path.strip_prefix(part).ok()?)));
    existing.map_or_else(|| path.to_owned(), |(real, rest)| real.components().chain(rest.components()).collect())
}
