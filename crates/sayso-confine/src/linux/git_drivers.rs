//! git's settings can name programs that filter, merge or show files, and those may be the project's own code.

use std::path::Path;

use super::errands;
use crate::git::Git;

const KEYS: &str = r"^(filter\..*\.(clean|smudge|process)|merge\..*\.driver|diff\..*\.(textconv|command))$";

/// What git replaces in such a command, by a quoted word.
const PLACEHOLDERS: [&str; 9] = ["%f", "%O", "%A", "%B", "%L", "%P", "%S", "%X", "%Y"];

/// Each such setting and its command. Git LFS runs no code of the project's, and needs the errand's host.
pub fn configured(git: &Git, folder: &Path) -> Vec<(String, String)> {
    let listed = git.run(folder, &["config", "-z", "--get-regexp", KEYS], b"").unwrap_or_default();
    let settings = listed.split('\0').filter_map(|entry| entry.split_once('\n'));
    let others = settings.filter(|(_, command)| !command.is_empty() && !command.starts_with("git-lfs "));
    others.map(|(key, command)| (key.to_owned(), command.to_owned())).collect()
}

/// A command that has `command` run as a callback, without the errand's rights.
pub fn sent_back(key: &str, command: &str) -> String {
    let shell = errands::callbacks_folder().join("sh");
    // git adds a diff program's arguments at the end.
    if key.starts_with("diff.") {
        return format!("{} -c {} sh", shell.display(), quoted(&format!("{command} \"$@\"")));
    }
    let used = Vec::from_iter(PLACEHOLDERS.into_iter().filter(|placeholder| command.contains(placeholder)));
    let mut script = command.to_owned();
    for (place, placeholder) in used.iter().enumerate() {
        script = script.replace(placeholder, &format!("\"${}\"", place + 1));
    }
    format!("{} -c {} sh {}", shell.display(), quoted(&script), used.join(" "))
}

/// In the one form that both a shell and `GIT_CONFIG_PARAMETERS` take.
pub fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
