//! The built-in profiles of `data/profiles`: a table for each tool, by name.

use sayso_action::ToolCall;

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
pub fn find(server: Option<&str>, tool: &str) -> Option<(&'static str, ToolSettings)> {
    let is_internal = server == Some(ToolCall::HOST_ITSELF);
    let heading = format!("\n[{}]\n", if is_internal { "internal_to_host" } else { tool });
    let mut files = HOSTS.iter().filter(|_| server.is_none() || is_internal).chain(SERVERS);
    files.find_map(|(name, text)| {
        let (_, rest) = text.split_once(&heading)?;
        Some((*name, toml::from_str(rest.split("\n[").next()?).ok()?))
    })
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
                    let (found_in, alone) = find(server, &tool).unwrap_or_else(|| panic!("{name}: {tool}"));
                    assert_eq!((found_in, format!("{alone:?}")), (*name, format!("{whole:?}")), "{tool}");
                }
            }
        }
    }
}
