//! Undoes two things that Codex does to a call before its hooks see it.

use std::path::PathBuf;
use std::time::Duration;

use sayso::{Guard, ToolCall, wildcard};
use sayso_hosts::Moment;

use crate::event::{Event, Failure};
use crate::hearing::digest;

/// The folder in which each conversation's user last spoke.
const FOLDERS: &str = "hook folders";
const MONTH: Duration = Duration::from_secs(31 * 86_400);

/// The conversation's own folder. With a command, Codex sends the one that the model chose.
pub(crate) fn folder(guard: &Guard, event: &Event<'_>, moment: Moment) -> Result<PathBuf, Failure> {
    let (key, given) = (digest(guard, event.conversation()?), event.folder()?);
    if matches!(moment, Moment::Start | Moment::Prompt) && event.agent_id.is_none() {
        guard.swap_kept(FOLDERS, &key, Some(given.to_string_lossy().as_bytes()), Some(MONTH))?;
        return Ok(given);
    }
    let own = guard.kept(FOLDERS, &key)?.map(|own| PathBuf::from(&*String::from_utf8_lossy(&own)));
    Ok(own.filter(|_| event.tool_name.as_deref() == Some("Bash")).unwrap_or(given))
}

/// Codex writes `_` for each `-` and `.` in a server's or tool's name. This puts back the spelling that the settings use.
pub(crate) fn restore_names(guard: &Guard, call: &mut ToolCall) {
    let (config, Some(server)) = (guard.config(), &mut call.server) else { return };
    let tools = config.tools.keys().map(|key| key.split_once('/').unwrap_or(("*", key)));
    let permitted =
        config.allow.iter().map(|it| (it.server.as_deref().unwrap_or("*"), it.tool.as_deref().unwrap_or("*")));
    for (own_server, own_tool) in tools.chain(permitted) {
        if wildcard(&flattened(own_server), &flattened(server))
            && wildcard(&flattened(own_tool), &flattened(&call.tool))
        {
            (*server, call.tool) = (spelt_as(own_server, server), spelt_as(own_tool, &call.tool));
        }
    }
}

fn flattened(name: &str) -> String {
    name.replace(['-', '.'], "_")
}

fn spelt_as(pattern: &str, name: &str) -> String {
    pattern.split('*').fold(name.to_owned(), |name, piece| name.replacen(&flattened(piece), piece, 1))
}
