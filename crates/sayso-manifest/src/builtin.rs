//! The built-in profiles of `data/profiles`: a table for each tool, by name.

use sayso_action::{Effect, ToolCall};

use crate::ToolSettings;

// `TEXT`, and in `PLACES` where each tool has its name, its profile's name and its table. They are sorted, with the hosts' first.
include!(concat!(env!("OUT_DIR"), "/profiles.rs"));

/// The profile of the agent hosts' own tools. An MCP server does not get it by using their names.
const HOSTS: &str = "hosts";

fn text((start, end): (usize, usize)) -> &'static str {
    TEXT.get(start..end).unwrap_or_default()
}

/// Each profile that has a tool of this name, with the tool's table.
fn tables_of(tool: &str) -> impl Iterator<Item = (&'static str, &'static str)> {
    let first = PLACES.partition_point(|[name, ..]| text(*name) < tool);
    let own = PLACES.iter().skip(first).take_while(move |[name, ..]| text(*name) == tool);
    own.map(|[_, profile, table]| (text(*profile), text(*table)))
}

/// The profile's name and what it says of `tool`.
pub fn find(server: Option<&str>, tool: &str, arguments: &[&str]) -> Option<(&'static str, ToolSettings)> {
    let is_internal = server == Some(ToolCall::HOST_ITSELF);
    let tables = tables_of(if is_internal { "internal_to_host" } else { tool });
    let mut tables = tables.filter(|(profile, _)| *profile != HOSTS || server.is_none() || is_internal);
    tables.find_map(|(name, table)| {
        Some((name, toml::from_str(table).ok().filter(|profile| matches(profile, arguments))?))
    })
}

/// Whether a call with these arguments is of the tool that the profile was made from. Hosts add arguments often, so
/// one that the profile names is enough for a host's tool.
fn matches(profile: &ToolSettings, arguments: &[&str]) -> bool {
    let mut named = profile.arguments.keys().filter(|name| *name != "*").peekable();
    match profile.takes {
        Some(_) => profile.takes_all(arguments),
        None if profile.effect == Some(Effect::Read) => true,
        None => named.peek().is_none() || named.any(|name| arguments.contains(&name.as_str())),
    }
}

/// Whether `tool` is the name of one of the agent hosts' own.
pub fn is_hosts(tool: &str) -> bool {
    tables_of(tool).any(|(profile, _)| profile == HOSTS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_tool_is_found_in_its_own_profile() {
        for [tool, profile, table] in PLACES.map(|places| places.map(text)) {
            let (whole, server) =
                (toml::from_str::<ToolSettings>(table).unwrap(), (profile != HOSTS).then_some("server"));
            let named: Vec<&str> = match &whole.takes {
                Some(takes) => takes.split_whitespace().collect(),
                None => whole.arguments.keys().map(String::as_str).collect(),
            };
            assert!(server.is_none() || whole.takes.is_some(), "{profile}: {tool} does not list its arguments");
            assert_eq!(find(server, tool, &named).map(|(found_in, _)| found_in), Some(profile), "{tool}");
        }
    }
}
