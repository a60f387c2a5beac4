//! A client's list of MCP servers, and putting `sayso mcp` in front of one.

mod remote;

use std::path::Path;

use serde_json::{Map, Value, json};

pub use self::remote::remote_urls;
pub(crate) use self::remote::{drop_header, header_in};
use crate::Client;
use crate::document::object_at;
use crate::launcher::{Launcher, is_sayso};

pub(crate) type Fields = Map<String, Value>;

/// Where one server stands in a file.
pub(crate) struct ServerList {
    pub name: String,
    /// A JSON pointer.
    pub pointer: String,
    /// The project that Claude Code keeps it for.
    pub project: Option<String>,
}

/// The arguments of an entry that runs `sayso mcp`.
pub(crate) struct Guarded {
    /// The server's name in sayso.
    pub name: Option<String>,
    /// What follows the name: `--` and a command, or `--url` and headers.
    pub target: Vec<Value>,
}

pub(crate) fn places(settings: &Value) -> Vec<ServerList> {
    let escaped = |key: &str| key.replace('~', "~0").replace('/', "~1");
    let keys = |pointer: &str| settings.pointer(pointer).and_then(Value::as_object).into_iter().flat_map(Map::keys);
    let own = ["/mcpServers", "/servers", "/mcp/servers", "/mcp_servers"].map(|list| (list.to_owned(), None));
    let by_project = keys("/projects").map(|path| (format!("/projects/{}/mcpServers", escaped(path)), Some(path)));
    let mut places = Vec::new();
    for (list, project) in own.into_iter().chain(by_project) {
        for name in keys(&list) {
            places.push(ServerList {
                name: name.clone(),
                pointer: format!("{list}/{}", escaped(name)),
                project: project.cloned(),
            });
        }
    }
    places
}

impl ServerList {
    pub fn entry<'a>(&self, settings: &'a Value) -> Option<&'a Fields> {
        settings.pointer(&self.pointer)?.as_object()
    }

    pub fn entry_mut<'a>(&self, settings: &'a mut Value) -> Option<&'a mut Fields> {
        settings.pointer_mut(&self.pointer)?.as_object_mut()
    }
}

pub(crate) fn text<'a>(entry: &'a Fields, key: &str) -> Option<&'a str> {
    entry.get(key)?.as_str()
}

pub(crate) fn arguments(entry: &Fields) -> &[Value] {
    entry.get("args").and_then(Value::as_array).map(Vec::as_slice).unwrap_or_default()
}

pub(crate) fn guarded(entry: &Fields) -> Option<Guarded> {
    text(entry, "command").filter(|program| is_sayso(program))?;
    match arguments(entry) {
        [mcp, flag, name, target @ ..] if mcp == "mcp" && flag == "--name" => {
            Some(Guarded { name: name.as_str().map(str::to_owned), target: target.to_vec() })
        }
        [mcp, target @ ..] if mcp == "mcp" => Some(Guarded { name: None, target: target.to_vec() }),
        _ => None,
    }
}

/// Also true of an entry such as `uvx sayso mcp`, which is the user's own doing.
pub(crate) fn runs_sayso(entry: &Fields) -> bool {
    let names_sayso = |word: &Value| word.as_str().and_then(|word| word.split(['@', '=']).next()).is_some_and(is_sayso);
    guarded(entry).is_some()
        || arguments(entry).windows(2).any(|pair| matches!(pair, [word, mcp] if names_sayso(word) && mcp == "mcp"))
}

/// The entry with sayso in front, or why it has to stay as it is.
pub(crate) fn guard(client: Client, name: &str, entry: &Fields, launcher: &Launcher) -> Result<Fields, &'static str> {
    if entry.get("sandboxEnabled") == Some(&json!(true)) || text(entry, "experimental_environment") == Some("remote") {
        return Err("it runs where sayso cannot reach its own files");
    }
    if name.starts_with('-') || entry.get("args").is_some_and(|args| !args.is_array()) {
        return Err("its name or its `args` have an unusual form");
    }
    let mut entry = entry.clone();
    let target = match text(&entry, "command") {
        Some(command) if is_command_line(command) => return Err("its `command` holds arguments; move them to `args`"),
        Some(command) => [&[json!("--"), json!(command)], arguments(&entry)].concat(),
        None => remote::take(client, &mut entry)?,
    };
    entry.insert("command".into(), json!(launcher.program));
    entry.insert("args".into(), [vec![json!("mcp"), json!("--name"), json!(name)], target].concat().into());
    point_at(&mut entry, launcher).ok_or("its `env` is not a table")?;
    Ok(entry)
}

/// Makes a guarded entry run this installation.
pub(crate) fn point_at(entry: &mut Fields, launcher: &Launcher) -> Option<()> {
    entry.insert("command".into(), json!(launcher.program));
    match &launcher.home {
        Some(home) if variable(entry, "SAYSO_HOME").is_none() => set_variable(entry, "SAYSO_HOME", home),
        _ => Some(()),
    }
}

/// The entry without sayso. None unless it has the form that [`guard`] gives.
pub(crate) fn unguard(client: Client, entry: &Fields) -> Option<Fields> {
    let mut entry = entry.clone();
    match guarded(&entry)?.target.as_slice() {
        [separator, command, arguments @ ..] if separator == "--" => {
            entry.insert("command".into(), command.clone());
            entry.insert("args".into(), arguments.into());
        }
        target => remote::put_back(client, target, &mut entry)?,
    }
    take_variable(&mut entry, "SAYSO_HOME");
    entry.retain(|_, value| *value != json!([]) && *value != json!({}));
    Some(entry)
}

pub(crate) fn variable<'a>(entry: &'a Fields, name: &str) -> Option<&'a str> {
    entry.get("env")?.get(name)?.as_str()
}

fn set_variable(entry: &mut Fields, name: &str, value: &str) -> Option<()> {
    object_at(entry.entry("env").or_insert(json!({})), &[])?.insert(name.into(), json!(value));
    Some(())
}

pub(crate) fn take_variable(entry: &mut Fields, name: &str) -> Option<Value> {
    entry.get_mut("env")?.as_object_mut()?.shift_remove(name)
}

/// Codex passes a server only the variables that its entry names.
pub(crate) fn forward_variable(entry: &mut Fields, name: &str) -> Option<()> {
    let names = crate::document::list_at(entry, "env_vars")?;
    if !names.contains(&json!(name)) {
        names.push(json!(name));
    }
    Some(())
}

/// Cursor takes `npx -y server` as a command. A path may have spaces too.
fn is_command_line(command: &str) -> bool {
    command
        .trim()
        .split_once(' ')
        .is_some_and(|(first, _)| !first.contains(['/', '\\', '$']) || Path::new(first).is_file())
}
