//! The tool definitions that capabilities are bound to.

use sayso_store::EntryKey;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::step::{Step, Typed, prefix, scope};
use crate::{Conversation, Error, Guard, json};

/// The latest definition seen of a tool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct KnownTool {
    pub server: Option<String>,
    /// As MCP lists it.
    pub definition: Value,
}

/// A tool as its calls show it.
#[derive(Clone, Debug, PartialEq)]
pub struct CalledTool {
    pub server: Option<String>,
    pub name: String,
    /// The names of those that its calls had.
    pub arguments: Vec<String>,
}

impl KnownTool {
    /// The tool's name.
    pub fn name(&self) -> &str {
        name_of(&self.definition).unwrap_or_default()
    }
}

impl Guard {
    /// Every tool seen, by server and name.
    pub fn tools(&self) -> Result<Vec<KnownTool>, Error> {
        // One that is nested too deeply to read back must not hide the rest.
        let stored = self.store().read()?.list(scope::TOOLS)?;
        Ok(stored.iter().filter_map(|(_, tool)| serde_json::from_slice(tool).ok()).collect())
    }
}

impl Conversation {
    pub(crate) fn definition_place(&self, server: Option<&str>, tool: &str) -> EntryKey {
        (if server.is_some() { scope::DEFINITIONS } else { self.scope() }.to_owned(), tool_key(server, tool))
    }

    /// Learns MCP tool definitions. A server's hold for all conversations, others for this one.
    pub fn declare(&self, server: Option<&str>, tools: &[Value]) -> Result<(), Error> {
        self.step(|step| {
            for (name, definition) in tools.iter().filter_map(|tool| Some((name_of(tool)?, tool))) {
                let digest = self.guard().digest("definition", &[json::canonical(definition).as_bytes()]);
                let key = tool_key(server, name);
                if step.store.get(scope::DEFINITIONS, &key)?.is_none_or(|known| known != digest) {
                    let tool = KnownTool { server: server.map(Into::into), definition: definition.clone() };
                    step.store.save(scope::TOOLS, &key, &tool, None)?;
                    step.store.put(scope::DEFINITIONS, &key, &digest, None)?;
                }
                if server.is_none() {
                    step.store.put(self.scope(), &key, &digest, None)?;
                }
            }
            step.gate(|gate, scene| gate.declare(scene, server, tools))
        })
    }
}

impl Step<'_> {
    /// Empty for a tool that was never declared.
    pub(crate) fn definition_digest(&self, server: Option<&str>, tool: &str) -> Result<Vec<u8>, Error> {
        let (scope, key) = self.conversation.definition_place(server, tool);
        Ok(self.store.get(&scope, &key)?.unwrap_or_default())
    }
}

fn name_of(definition: &Value) -> Option<&str> {
    definition.get("name")?.as_str()
}

/// The separator is a byte that no text holds.
fn tool_key(server: Option<&str>, name: &str) -> Vec<u8> {
    [prefix::DEFINITION, server.unwrap_or_default().as_bytes(), &[0xff], name.as_bytes()].concat()
}
