//! The lists of `data/harmless.txt`.

use super::text::matches;

/// The words under `heading`, up to the next blank line.
pub fn section(file: &'static str, heading: &str) -> impl Iterator<Item = &'static str> {
    let section = file.split_once(heading).and_then(|(_, rest)| rest.split("\n\n").next());
    section.unwrap_or_default().split_ascii_whitespace()
}

pub fn entries(heading: &str) -> impl Iterator<Item = &'static str> {
    section(include_str!("../data/harmless.txt"), heading)
}

pub fn has(heading: &str, word: &str) -> bool {
    entries(heading).any(|entry| matches(entry, word))
}
