//! Turning an HTTP server's entry into one that runs `sayso mcp --url`, and back.
//!
//! Other users can read a process's arguments, so header values travel in variables, named as `{env:NAME}`.

use serde_json::{Value, json};

use super::{Fields, arguments, forward_variable, guarded, places, set_variable, take_variable, text};
use crate::document::{Document, object_at};
use crate::{Client, Computer, backups, files};

const URL_VARIABLE: &str = "SAYSO_URL";
const HEADER_VARIABLE: &str = "SAYSO_HEADER_";

/// Settings by which the client itself proves who is calling.
const OWN_SIGN_IN: [&str; 6] = ["oauth", "auth", "authProviderType", "headersHelper", "oauth_resource", "scopes"];

/// Takes the address and headers out of `entry`, and returns them as arguments.
pub(super) fn take(client: Client, entry: &mut Fields) -> Result<Vec<Value>, &'static str> {
    let url = text(entry, "httpUrl").or(text(entry, "url")).ok_or("it has neither a command nor a URL")?.to_owned();
    // It would fill in the `{env:NAME}` of sayso's arguments itself, where other users can read them.
    if client == Client::OpenCode {
        return Err("sayso stands only in front of OpenCode's local servers");
    }
    if text(entry, "type").is_some_and(|kind| !["http", "streamable-http", "sse"].contains(&kind)) {
        return Err("it uses neither stdio nor HTTP");
    }
    if OWN_SIGN_IN.iter().any(|key| entry.contains_key(*key)) {
        return Err("the client signs in to it in a way of its own");
    }
    as_arguments(client, url, entry).ok_or("its headers have an unusual form")
}

fn as_arguments(client: Client, url: String, entry: &mut Fields) -> Option<Vec<Value>> {
    entry.retain(|key, _| key != "url" && key != "httpUrl");
    if matches!(client, Client::ClaudeCode | Client::Cursor | Client::VsCode) && entry.contains_key("type") {
        entry.insert("type".into(), json!("stdio"));
    } else {
        entry.shift_remove("type");
    }
    let mut arguments = vec![json!("--url"), json!(url)];
    if may_hold_a_key(&url) {
        set_variable(entry, URL_VARIABLE, &url)?;
        arguments = vec![json!("--url"), json!(reference(URL_VARIABLE))];
    }
    let mut add =
        |header: &str, value: String| arguments.extend([json!("--header"), json!(format!("{header}: {value}"))]);
    for (header, value) in take_table(entry, headers_key(client))? {
        let name = header.to_uppercase().replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let variable = format!("{HEADER_VARIABLE}{name}");
        set_variable(entry, &variable, value.as_str()?)?;
        add(&header, reference(&variable));
    }
    for (header, variable) in take_table(entry, "env_http_headers")? {
        forward_variable(entry, variable.as_str()?)?;
        add(&header, reference(variable.as_str()?));
    }
    if let Some(variable) = entry.shift_remove("bearer_token_env_var") {
        forward_variable(entry, variable.as_str()?)?;
        add("Authorization", format!("Bearer {}", reference(variable.as_str()?)));
    }
    Some(arguments)
}

pub(super) fn put_back(client: Client, target: &[Value], entry: &mut Fields) -> Option<()> {
    let url = address(target, entry)?;
    take_variable(entry, URL_VARIABLE);
    entry.retain(|key, _| !["command", "args", "env_vars"].contains(&key.as_str()));
    if entry.contains_key("type") {
        entry.insert("type".into(), json!("http"));
    }
    entry.insert(if client == Client::Gemini { "httpUrl" } else { "url" }.into(), json!(url));
    for pair in target.chunks(2).skip(1) {
        let [flag, header] = pair else { return None };
        let (header, value) = header.as_str().filter(|_| flag == "--header")?.split_once(':')?;
        let (table, value) = match (value.trim().strip_prefix("Bearer ").and_then(referenced), referenced(value.trim()))
        {
            (Some(variable), _) if client == Client::Codex => {
                entry.insert("bearer_token_env_var".into(), json!(variable));
                continue;
            }
            (_, Some(variable)) if variable.starts_with(HEADER_VARIABLE) => {
                (headers_key(client), take_variable(entry, variable)?)
            }
            (_, Some(variable)) if client == Client::Codex => ("env_http_headers", json!(variable)),
            _ => (headers_key(client), json!(value.trim())),
        };
        object_at(entry.entry(table).or_insert(json!({})), &[])?.insert(header.into(), value);
    }
    Some(())
}

/// The header whose whole value a guarded entry takes from `variable`.
pub(crate) fn header_in(entry: &Fields, variable: &str) -> Option<String> {
    let ending = format!(": {}", reference(variable));
    arguments(entry).iter().find_map(|argument| argument.as_str()?.strip_suffix(&ending)).map(str::to_owned)
}

pub(crate) fn drop_header(entry: &mut Fields, header: &str, variable: &str) -> Option<()> {
    let arguments = entry.get_mut("args")?.as_array_mut()?;
    let at = arguments.iter().position(|argument| *argument == format!("{header}: {}", reference(variable)))?;
    arguments.drain(at.checked_sub(1)?..=at);
    Some(())
}

/// The addresses of the remote servers that are guarded under `name`.
pub fn remote_urls(computer: &Computer, name: &str) -> Vec<String> {
    let mut found = Vec::new();
    // A project's file that `sayso init` never saw could name any address.
    for file in backups::vetted_server_files(computer) {
        let text = files::read(&file.path).ok().flatten().unwrap_or_default();
        let Ok(Document { value, .. }) = Document::parse(file.format, &text) else { continue };
        for entry in places(&value).iter().filter_map(|place| place.entry(&value)) {
            let named = guarded(entry).filter(|guarded| guarded.name.as_deref() == Some(name));
            found.extend(named.and_then(|guarded| address(&guarded.target, entry)).filter(|url| !found.contains(url)));
        }
    }
    found
}

fn address(target: &[Value], entry: &Fields) -> Option<String> {
    let [flag, url, ..] = target else { return None };
    let url = url.as_str().filter(|_| flag == "--url")?;
    Some(referenced(url).and_then(|name| super::variable(entry, name)).unwrap_or(url).to_owned())
}

/// True of a query, a user name, a variable, and a part of the path too long to be a word.
fn may_hold_a_key(url: &str) -> bool {
    url.contains(['?', '@', '$']) || url.split('/').skip(3).any(|part| part.len() >= 20)
}

fn take_table(entry: &mut Fields, key: &str) -> Option<Fields> {
    entry.shift_remove(key).map_or(Some(Fields::new()), |table| table.as_object().cloned())
}

fn headers_key(client: Client) -> &'static str {
    if client == Client::Codex { "http_headers" } else { "headers" }
}

fn reference(variable: &str) -> String {
    format!("{{env:{variable}}}")
}

fn referenced(text: &str) -> Option<&str> {
    text.strip_prefix("{env:")?.strip_suffix('}')
}
