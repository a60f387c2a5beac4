//! OpenCode has no hooks that run a command, so sayso gives it a plugin that does.

use serde_json::{Value, json};

use crate::launcher::Launcher;

const SOURCE: &str = include_str!("../data/opencode.js");
const BLANK: &str = "const sayso = {};";

/// None if the file is someone else's.
pub(crate) fn install(file: &mut Value, launcher: &Launcher) -> Option<()> {
    let is_free = file.get("script").is_none() || is_own(file);
    is_free.then(|| *file = json!({ "script": source(launcher) }))
}

pub(crate) fn is_own(file: &Value) -> bool {
    text(file).is_some_and(|text| text.trim_start_matches('\u{feff}').lines().next() == SOURCE.lines().next())
}

/// How the plugin starts sayso, if it is this version's and nobody has changed it.
pub(crate) fn launcher(file: &Value) -> Option<Launcher> {
    let line = text(file)?.lines().find_map(|line| line.strip_prefix("const sayso = ")?.strip_suffix(';'))?;
    let given: Value = serde_json::from_str(line).ok()?;
    let field = |pointer| Some(given.pointer(pointer)?.as_str()?.to_owned());
    let launcher = Launcher { program: field("/program")?, home: field("/env/SAYSO_HOME"), copy_of: None };
    text(file)?.lines().eq(source(&launcher).lines()).then_some(launcher)
}

fn source(launcher: &Launcher) -> String {
    let variables = Value::from_iter(launcher.home.as_deref().map(|home| ("SAYSO_HOME", home)));
    SOURCE.replace(BLANK, &format!("const sayso = {};", json!({"program": launcher.program, "env": variables})))
}

fn text(file: &Value) -> Option<&str> {
    file.get("script")?.as_str()
}
