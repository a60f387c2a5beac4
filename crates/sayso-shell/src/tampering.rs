//! Signs that text reaches for sayso itself, where it cannot be followed.

use super::text::{base_name, is_listed, unquoted};

/// The commands that answer questions, feed the gate or change an installation.
const COMMANDS: &str = "approve allow permissions undo exec hook engine init serve console";

/// Whether `sayso approve` or its like stands in the text, however it is quoted.
pub fn spells_own_command(text: &str) -> bool {
    let text = unquoted(text);
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"-_./".contains(c)).filter(|word| !word.is_empty());
    let mut follows_name = false;
    words.any(|word| {
        let is_command = follows_name && is_listed(COMMANDS, word);
        follows_name = base_name(word) == "sayso" || (follows_name && word.starts_with('-'));
        is_command
    })
}

/// Whether the text names a variable that opens sayso's store. Any program can read one by its name.
pub fn names_store_variable(text: &str) -> bool {
    text.contains("SAYSO") && unquoted(text).contains("SAYSO_STORE")
}
