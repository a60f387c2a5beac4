//! Confinement on macOS, by Seatbelt.
//!
//! A profile is fixed when the command starts, and nothing watches from outside. So there are no errands, registries or
//! placeholders: what needs one is not [held](holds), and the rest is refused outright.

#[cfg(target_os = "macos")]
mod launch;
#[cfg(target_os = "macos")]
mod probe;
mod profile;

#[cfg(target_os = "macos")]
pub use self::launch::{internal, run};
use crate::errand::Errands;

/// git changes its own folder, and package managers the caches that programs outside run from.
const NEEDS_MORE: [&str; 10] = ["git", "install", "i", "add", "ci", "fetch", "sync", "update", "download", "tidy"];

/// Whether `line` can do its work inside the profile. Any other is judged and run as without confinement.
pub fn holds(line: &str, errands: &Errands) -> bool {
    let words =
        Vec::from_iter(line.split(|c: char| c.is_whitespace() || ";&|()".contains(c)).filter(|it| !it.is_empty()));
    // The host's shell would not follow it.
    let only_changes_folder = matches!(words.as_slice(), ["cd"] | ["cd", _]);
    errands.is_empty() && !only_changes_folder && !words.iter().any(|word| NEEDS_MORE.contains(word))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;

    #[test]
    fn only_a_line_that_needs_no_rights_is_held() {
        let is_held = |line| holds(line, &Errands::of(line, Path::new("/work"), Path::new("/sayso")));
        assert_eq!(["npm test", "cd web && ./build.sh"].map(is_held), [true; 2]);
        assert_eq!(["git commit -m a", "make; curl example.test", "npm install", "cd web"].map(is_held), [false; 4]);
    }
}
