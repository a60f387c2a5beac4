//! The built-in profiles of `data/profiles`: a table for each tool, by name.

use sayso_action::{Effect, ToolCall};

use crate::ToolSettings;

macro_rules! profiles {
    ($($name:literal),* $(,)?) => {
        &[$(($name, include_str!(concat!("../data/profiles/", $name, ".toml")))),*]
    };
}

/// The agent hosts' own tools. An MCP server does not get their profiles by using their names.
const HOSTS: &[(&str, &str)] = profiles!["hosts"];
const SERVERS: &[(&str, &str)] = profiles![
    "filesystem",
    "git",
    "fetch",
    "memory",
    "github",
    "gitlab",
    "slack",
    "google",
    "notion",
    "atlassian",
    "linear",
    "playwright",
    "postgres",
    "stripe"
];

/// The profile's name and what it says of `tool`. Only that tool's table is parsed, since hooks start cold.
pub fn find(server: Option<&str>, tool: &str, arguments: &[&str]) -> Option<(&'static str, ToolSettings)> {
    let is_internal = server == Some(ToolCall::HOST_ITSELF);
    let heading = format!("\n[{}]\n", if is_internal { "internal_to_host" } else { tool });
    let mut files = HOSTS.iter().filter(|_| server.is_none() || is_internal).chain(SERVERS);
    files.find_map(|(name, text)| {
        let (_, rest) = text.split_once(&heading)?;
        Some((*name, toml::from_str(rest.split("\n[").next()?).ok().filter(|profile| matches(profile, arguments))?))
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
    HOSTS.iter().any(|(_, text)| text.contains(&format!("\n[{tool}]\n")))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn every_tool_is_found_in_its_own_profile() {
        for (files, server) in [(HOSTS, None), (SERVERS, Some("server"))] {
            for (name, text) in files {
                for (tool, whole) in toml::from_str::<BTreeMap<String, ToolSettings>>(text).unwrap() {
                    let named: Vec<&str> = match &whole.takes {
                        Some(takes) => takes.split_whitespace().collect(),
                        None => whole.arguments.keys().map(String::as_str).collect(),
                    };
                    let (found_in, alone) = find(server, &tool, &named).unwrap_or_else(|| panic!("{name}: {tool}"));
                    assert!(server.is_none() || alone.takes.is_some(), "{name}: {tool} does not list its arguments");
                    assert_eq!((found_in, format!("{alone:?}")), (*name, format!("{whole:?}")), "{tool}");
                }
            }
        }
    }
}
