//! Tools that could be taken for another server's, or that tell the model how to use another server's.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use sayso::Guard;
use serde::Serialize;

use super::{all, quoted};
use crate::Error;

/// A tool that has or mentions the name of another server's tool.
#[derive(Clone, Debug, Serialize)]
pub struct Shadow {
    server: String,
    tool: String,
    other_server: String,
    other_tool: String,
}

/// Every shadow among the pinned tools.
pub fn shadows(guard: &Guard) -> Result<Vec<Shadow>, Error> {
    let servers = all(guard)?;
    let mut owners: BTreeMap<String, Vec<(&str, &str)>> = BTreeMap::new();
    for (server, pins) in &servers {
        pins.tools.keys().for_each(|tool| owners.entry(plain(tool)).or_default().push((server, tool)));
    }
    let mut found = Vec::new();
    for (server, pins) in &servers {
        for (tool, pin) in &pins.tools {
            let text = pin.accepted.first().and_then(|definition| definition.get("description")?.as_str());
            let words = text.unwrap_or_default().split(|letter: char| !letter.is_alphanumeric() && letter != '_');
            // A name of one word is also an ordinary word.
            let mentions = words.filter(|word| word.contains('_') && !pins.tools.contains_key(*word));
            for name in mentions.chain([tool.as_str()]).map(plain).collect::<BTreeSet<_>>() {
                let is_own_name = name == plain(tool);
                let others = owners.get(&name).into_iter().flatten();
                // Two tools of one name are reported once.
                let others =
                    others.filter(|(other, _)| if is_own_name { *other < server.as_str() } else { other != server });
                found.extend(others.map(|&(other_server, other_tool)| Shadow {
                    server: server.clone(),
                    tool: tool.clone(),
                    other_server: other_server.to_owned(),
                    other_tool: other_tool.to_owned(),
                }));
            }
        }
    }
    Ok(found)
}

/// `sendEmail` and `send_email` are one name to a model.
fn plain(name: &str) -> String {
    name.to_lowercase().replace(['_', '-', '.'], "")
}

impl Shadow {
    pub(super) fn concerns(&self, server: &str, tools: &[&str]) -> bool {
        let ends = [(&self.server, &self.tool), (&self.other_server, &self.other_tool)];
        ends.iter().any(|(owner, tool)| *owner == server && tools.contains(&tool.as_str()))
    }
}

impl fmt::Display for Shadow {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [server, tool, other_server, other_tool] =
            [&self.server, &self.tool, &self.other_server, &self.other_tool].map(|name| quoted(name));
        let how = if plain(&self.tool) == plain(&self.other_tool) { "has the same name" } else { "mentions it" };
        write!(formatter, "The tool {tool} of {server} shadows {other_tool} of {other_server}: it {how}")
    }
}
