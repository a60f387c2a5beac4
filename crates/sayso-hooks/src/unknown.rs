//! Agents that run the hooks in another's settings, with events in a form of their own.

use std::collections::BTreeMap;
use std::time::Duration;

use sayso::Guard;
use serde::de::IgnoredAny;

use crate::Host;
use crate::event::Failure;
use crate::reply::Output;

/// The hosts whose hooks have lately stopped such an agent.
const BORROWED: &str = "hook borrowed";
const WEEK: Duration = Duration::from_secs(7 * 86_400);

pub(crate) fn has_sent(input: &str) -> bool {
    let fields = serde_json::from_str::<BTreeMap<String, IgnoredAny>>(input);
    fields.is_ok_and(|fields| !fields.is_empty() && !fields.contains_key("hook_event_name"))
}

/// Such an agent may not show why it is stopped, so that is also left for `sayso doctor`.
pub(crate) fn answer(installed_for: Host) -> Result<Output, Failure> {
    if std::env::var_os("SAYSO_UNKNOWN_AGENT").is_some_and(|value| value == "unguarded") {
        return Ok(Output::default());
    }
    Guard::open()?.swap_kept(BORROWED, installed_for.name(), Some(&[]), Some(WEEK))?;
    Err(Failure::UnknownAgent(installed_for))
}

/// Whether the hooks of `host` have lately stopped an agent that sayso does not know.
pub fn borrowed_hooks(guard: &Guard, host: Host) -> bool {
    guard.kept(BORROWED, host.name()).is_ok_and(|kept| kept.is_some())
}
