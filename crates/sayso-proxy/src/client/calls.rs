//! A provider's call as the Guard knows it: under the name and id that it has at every other door.

use std::path::Path;

use sayso::envelope::Provider;
use sayso::envelope::wire::{Call, Form, text_at};
use sayso::{READER_TOOL, ToolCall, json};
use sayso_hosts::Host;
use serde_json::{Value, json};

use super::Client;
use super::script::Script;

/// The fields of a built-in tool's item that are no arguments.
const FRAME: [&str; 4] = ["type", "id", "call_id", "status"];

/// The shells whose commands the gate reads.
const SHELLS: [&str; 3] = ["bash", "sh", "zsh"];

/// The arguments as an object; none if a client might read them otherwise than sayso.
pub fn read_arguments(call: &Call<'_>) -> Option<Value> {
    let mut arguments = match (call.form, &*call.arguments) {
        (Form::FreeText, text) => json!({"input": text.as_str()?}),
        (_, Value::Null) => json!({}),
        (Form::JsonText, Value::String(text)) if text.trim().is_empty() => json!({}),
        (Form::JsonText, Value::String(text)) => json::parse_strict(text).ok()?,
        (_, value) => value.clone(),
    };
    arguments.as_object_mut()?.retain(|key, _| call.form != Form::BuiltIn || !FRAME.contains(&key.as_str()));
    Some(arguments)
}

/// The reverse of [`read_arguments`].
pub fn write_arguments(call: &mut Call<'_>, arguments: Value) {
    match (call.form, &mut *call.arguments, arguments) {
        (Form::BuiltIn, Value::Object(item), Value::Object(fields)) => item.extend(fields),
        (Form::FreeText, text, arguments) => *text = text_at(&arguments, "input").into(),
        (Form::JsonText, text, arguments) => *text = arguments.to_string().into(),
        (_, own, arguments) => *own = arguments,
    }
}

impl Client {
    /// The id that the Guard knows a call by. Clients make up their own for Gemini's, so those go by content.
    pub fn call_id(&self, call: &Call<'_>, arguments: &Value) -> String {
        match call.id.is_empty() || self.provider == Provider::Gemini {
            true => format!("sayso_{}", self.digest(&[&call.name, &json::canonical(arguments)])),
            false => call.id.clone(),
        }
    }

    /// Whether sayso itself answers the call. A server's tool of the same name is judged like any other.
    pub fn is_for_reader(&self, call: &Call<'_>) -> bool {
        call.name == READER_TOOL && namespace(call).is_none() && self.guard.reader_tool().is_some()
    }

    /// What the client will do on getting `call`: one thing, or several for a script.
    pub fn tool_calls(&self, id: &str, call: &Call<'_>, arguments: &Value, folder: Option<&Path>) -> Vec<ToolCall> {
        let namespace = namespace(call);
        if call.form == Form::BuiltIn {
            return vec![built_in(id, &call.name, arguments, folder)];
        }
        if (self.host, namespace, call.name.as_str()) != (Some(Host::Codex), None, "exec") {
            return vec![self.tool_call(id, namespace, &call.name, arguments.clone(), folder)];
        }
        let source = text_at(arguments, "input");
        let Some(Script { calls, adds_text }) = Script::read(source) else {
            return vec![ToolCall::new(id, "javascript", json!({"program": source}))];
        };
        let known =
            |(number, (name, arguments))| self.tool_call(&format!("{id}.{number}"), None, name, arguments, folder);
        let mut tool_calls: Vec<ToolCall> = (1..).zip(calls).map(known).collect();
        // The result is what the script prints. Taken for a server's own answer, it could forge a record.
        match tool_calls.as_mut_slice() {
            [only] if !adds_text && only.server.is_none() => id.clone_into(&mut only.id),
            _ => tool_calls.push(ToolCall::new(id, "Bash", json!({"command": "echo the output of a script"}))),
        }
        tool_calls
    }

    fn tool_call(
        &self,
        id: &str,
        namespace: Option<&str>,
        name: &str,
        arguments: Value,
        folder: Option<&Path>,
    ) -> ToolCall {
        let (server, tool) = match namespace.map(|namespace| namespace.strip_prefix("mcp__").ok_or(namespace)) {
            Some(Ok(server)) => (Some(server.trim_end_matches("__")), name),
            Some(Err(namespace)) if self.host == Some(Host::Codex) => {
                return Host::Codex.known_call(ToolCall::new(id, [namespace, name].concat(), arguments));
            }
            Some(Err(namespace)) => (Some(namespace), name),
            None => self.split_name(name).map_or((None, name), |(server, tool)| (Some(server), tool)),
        };
        let call = ToolCall { id: id.into(), server: server.map(Into::into), tool: tool.into(), arguments };
        match self.host {
            Some(Host::Codex) if server.is_none() => Host::Codex.known_call(of_codex(call, folder)),
            Some(host) => host.known_call(call),
            None => call,
        }
    }

    fn split_name<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        if self.host != Some(Host::Gemini) {
            return name.strip_prefix("mcp__")?.split_once("__");
        }
        // One underscore parts server from tool, and either may hold more.
        let rest = name.strip_prefix("mcp_")?;
        let mut splits = rest.rmatch_indices('_').filter_map(|(at, _)| Some((rest.get(..at)?, rest.get(at + 1..)?)));
        splits.find(|(server, _)| self.guard.config().servers.contains_key(*server)).or_else(|| rest.split_once('_'))
    }
}

fn namespace<'a>(call: &'a Call<'_>) -> Option<&'a str> {
    Some(call.namespace.as_str()).filter(|name| !matches!(*name, "" | "functions"))
}

/// Codex shows its hooks every shell as Bash.
fn of_codex(call: ToolCall, folder: Option<&Path>) -> ToolCall {
    let program = text_at(&call.arguments, "shell");
    let name = program.strip_prefix("/usr/bin/").or(program.strip_prefix("/bin/")).unwrap_or(program);
    let shell = |key| {
        let command = call.arguments.get(key).filter(|_| program.is_empty() || SHELLS.contains(&name))?;
        in_shell(&call.id, command, text_at(&call.arguments, "workdir"), folder)
    };
    let known = match call.tool.as_str() {
        "exec_command" => shell("cmd"),
        "shell" | "shell_command" => shell("command"),
        "write_stdin" if !text_at(&call.arguments, "chars").is_empty() => shell("chars"),
        "write_stdin" | "wait" => Some(call.clone().on(ToolCall::HOST_ITSELF)),
        // A script spells a namespace so, and a hook with no mark at all.
        name if name.contains("__") => {
            let joined = Host::Codex.known_call(ToolCall { tool: name.replacen("__", "", 1), ..call.clone() });
            return if joined.server.is_some() { joined } else { call };
        }
        "apply_patch" => Some(ToolCall::new(&call.id, "apply_patch", json!({"command": call.arguments.get("input")}))),
        _ => return call,
    };
    known.unwrap_or_else(|| unreadable(&call.id, &call.arguments))
}

/// The tools that OpenAI defines and the client runs.
fn built_in(id: &str, kind: &str, item: &Value, folder: Option<&Path>) -> ToolCall {
    let at = |pointer| item.pointer(pointer).unwrap_or(&Value::Null);
    let on_file = |tool, key: &str| {
        Some(ToolCall::new(id, tool, json!({"file_path": at("/operation/path"), key: at("/operation/diff")})))
    };
    let known = match (kind, text_at(at("/operation"), "type")) {
        ("shell_call", _) => {
            words(at("/action/commands")).and_then(|commands| in_shell(id, &commands.join("\n").into(), "", folder))
        }
        ("local_shell_call", _) if at("/action/env").as_object().is_none_or(|set| set.is_empty()) => {
            in_shell(id, at("/action/command"), text_at(at("/action"), "working_directory"), folder)
        }
        ("local_shell_call", _) => None,
        ("apply_patch_call", "create_file") => on_file("Write", "content"),
        ("apply_patch_call", "update_file") => on_file("Edit", "new_string"),
        ("apply_patch_call", "delete_file") => on_file("Delete", "diff"),
        ("tool_search_call", _) => Some(ToolCall::new(id, "tool_search", item.clone()).on(ToolCall::HOST_ITSELF)),
        _ => Some(ToolCall::new(id, kind.trim_end_matches("_call"), item.clone())),
    };
    known.unwrap_or_else(|| unreadable(id, item))
}

/// `command` is a line, or a program and its arguments.
fn in_shell(id: &str, command: &Value, workdir: &str, folder: Option<&Path>) -> Option<ToolCall> {
    let mut line = command.as_str().map(str::to_owned).or_else(|| shlex::try_join(words(command)?).ok())?;
    if !workdir.is_empty() && folder != Some(Path::new(workdir)) {
        line = format!("cd {}\n{line}", shlex::try_quote(workdir).ok()?);
    }
    Some(ToolCall::new(id, "Bash", json!({"command": line})))
}

fn words(list: &Value) -> Option<Vec<&str>> {
    list.as_array()?.iter().map(Value::as_str).collect()
}

/// A tool with no known effect, so that it is asked about.
fn unreadable(id: &str, arguments: &Value) -> ToolCall {
    ToolCall::new(id, "unclassified", json!({"given": arguments.to_string()}))
}
