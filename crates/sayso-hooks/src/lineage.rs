//! Finds the conversation that a sub-agent with an id of its own works for.

use std::time::Duration;

use sayso::{Guard, Timestamp};
use sayso_hosts::{Host, Moment};
use serde::{Deserialize, Serialize};

use crate::event::{Event, Failure};
use crate::hearing::digest;

/// The conversation that each id belongs to.
const ROOTS: &str = "hook parents";
/// The sub-agents that are running in each of Cursor's workspaces.
const RUNNING: &str = "hook running sub-agents";

const MONTH: Duration = Duration::from_secs(31 * 86_400);
/// A sub-agent has made its first call by then, if it ever will.
const HOUR: Duration = Duration::from_secs(3600);

#[derive(Serialize, Deserialize)]
struct Running {
    id: String,
    root: String,
    started: Timestamp,
    has_called: bool,
}

/// None unless a sub-agent sent the event.
pub(crate) fn root_of(guard: &Guard, host: Host, event: &Event<'_>, moment: Moment) -> Result<Option<String>, Failure> {
    let own = event.conversation()?;
    let root = match (host, &event.parent_agent_id) {
        (Host::Cursor, _) => match known_root(guard, own)? {
            Some(root) => return Ok(Some(root).filter(|root| root != own)),
            // A chat begins with its user's prompt. A sub-agent just calls, under an id that no event has named.
            None if matches!(moment, Moment::Start | Moment::Prompt) => own.to_owned(),
            None => change_running(guard, event, |all| only_parent(all))?.unwrap_or_else(|| own.to_owned()),
        },
        (Host::Copilot | Host::OpenCode, Some(parent)) => known_root(guard, parent)?.unwrap_or_else(|| parent.clone()),
        _ => return Ok(None),
    };
    guard.swap_kept(ROOTS, own, Some(root.as_bytes()), Some(MONTH))?;
    Ok(Some(root).filter(|root| root != own))
}

/// Notes that the conversation `root` starts a sub-agent.
pub(crate) fn begin(guard: &Guard, event: &Event<'_>, root: &str) -> Result<(), Failure> {
    let parent = event.parent_conversation_id.as_deref().unwrap_or(root);
    let root = known_root(guard, parent)?.unwrap_or_else(|| parent.to_owned());
    let id = event.subagent_id.clone().unwrap_or_default();
    // In Cursor's documentation this is the sub-agent's own id. In its editor it is the id of the call.
    guard.swap_kept(ROOTS, &id, Some(root.as_bytes()), Some(MONTH))?;
    change_running(guard, event, |all| all.push(Running { id, root, started: Timestamp::now(), has_called: false }))
}

pub(crate) fn end(guard: &Guard, event: &Event<'_>) -> Result<(), Failure> {
    change_running(guard, event, |all| all.retain(|running| Some(&running.id) != event.subagent_id.as_ref()))
}

/// Where two conversations wait for a sub-agent's first call, it gets neither's request.
fn only_parent(all: &mut [Running]) -> Option<String> {
    let has_new = all.iter().any(|running| !running.has_called);
    let mut candidates = all.iter_mut().filter(|running| !has_new || !running.has_called);
    let first = candidates.next()?;
    if candidates.any(|other| other.root != first.root) {
        return None;
    }
    first.has_called = true;
    Some(first.root.clone())
}

fn known_root(guard: &Guard, id: &str) -> Result<Option<String>, Failure> {
    Ok(guard.kept(ROOTS, id)?.map(|root| String::from_utf8_lossy(&root).into_owned()))
}

fn change_running<T>(
    guard: &Guard,
    event: &Event<'_>,
    change: impl FnOnce(&mut Vec<Running>) -> T,
) -> Result<T, Failure> {
    let workspace = digest(guard, &format!("{:?}", event.workspace_roots));
    Ok(guard.change_kept(RUNNING, &workspace, Some(HOUR), |kept| {
        let mut all: Vec<Running> = kept.as_deref().and_then(|it| serde_json::from_slice(it).ok()).unwrap_or_default();
        all.retain(|running| Timestamp::now().duration_since(running.started).unsigned_abs() < HOUR);
        let outcome = change(&mut all);
        *kept = serde_json::to_vec(&all).ok().filter(|_| !all.is_empty());
        outcome
    })?)
}
