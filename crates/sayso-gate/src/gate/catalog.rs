//! The tools that have been declared, and their manifests.

use std::sync::Arc;

use sayso_action::{Effect, ToolCall};
use sayso_manifest::{Author, Classification, Hints, Manifest, properties};
use sayso_reader::Rival;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Gate, Scene};
use crate::evidence::{Digest, Key, Ledger};
use crate::{MemoryError, Permission};

/// More than any client offers a model.
const MOST_TOOLS: usize = 2000;

/// The declared tools of one server, or of a conversation itself.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    pub changing: Vec<Rival>,
    pub reading: Vec<String>,
}

impl Gate {
    /// Learns MCP tool definitions. A server's hold for all conversations, others for this one.
    pub fn declare(&self, scene: &mut Scene<'_>, server: Option<&str>, tools: &[Value]) -> Result<(), MemoryError> {
        self.with_ledger(scene, |ledger| {
            let mut catalog: Option<Catalog> = None;
            for definition in tools {
                let Some(name) = definition.get("name").and_then(Value::as_str) else { continue };
                let (key, text) = (self.definition_key(server, name), definition.to_string());
                if ledger.get::<String>(key).as_ref() == Some(&text) {
                    continue;
                }
                ledger.put(key, &text);
                ledger.put(self.hints_key(server, name), &Hints::of(definition));
                let catalog = catalog.get_or_insert_with(|| self.catalog(ledger, server));
                catalog.list(name, &self.declared_manifest(server, definition));
            }
            catalog.inspect(|catalog| ledger.put(self.catalog_key(server), catalog));
        })
    }

    /// How the MCP tool `definition` is classified, and why. `granted` are the permissions given in answer to questions.
    pub fn describe(&self, server: Option<&str>, definition: &Value, granted: &[Permission]) -> Classification {
        self.describe_pinned(server, definition, granted, || pin(Some(&definition.to_string())))
    }

    /// The same for a tool that was never declared, and was called with these `arguments`.
    pub fn describe_undeclared(
        &self,
        server: Option<&str>,
        tool: &str,
        arguments: &[String],
        granted: &[Permission],
    ) -> Classification {
        let properties: serde_json::Map<_, _> = arguments.iter().map(|name| (name.clone(), json!({}))).collect();
        let definition = json!({ "name": tool, "inputSchema": { "properties": properties } });
        self.describe_pinned(server, &definition, granted, || pin(None))
    }

    fn describe_pinned(
        &self,
        server: Option<&str>,
        definition: &Value,
        granted: &[Permission],
        pin: impl FnOnce() -> String,
    ) -> Classification {
        let manifest = self.declared_manifest(server, definition);
        let call = ToolCall { server: server.map(Into::into), ..ToolCall::new("", name_of(definition), Value::Null) };
        let guessed = manifest.author == Author::Guess;
        Classification { guessed, ..self.settle(manifest, &call, granted, pin).classify(definition) }
    }

    /// Whether no arguments can make the MCP tool `definition` do more than read.
    pub fn only_reads(&self, server: Option<&str>, definition: &Value) -> bool {
        self.declared_manifest(server, definition).only_reads(definition)
    }

    /// Whether a call with such arguments may send, spend, destroy or grant, as far as the tool's name and the settings tell.
    pub fn may_be_severe(&self, call: &ToolCall) -> bool {
        let effect = self.manifest_for_call(call, Hints::default()).effect;
        effect.is_consequential() || effect == Effect::Execute
    }

    /// The note that the MCP tool `definition` has this effect, for as long as its definition stays the same.
    pub fn settlement(server: Option<&str>, definition: &Value, effect: Effect) -> Permission {
        Permission::settling(server, name_of(definition), effect, pin(Some(&definition.to_string())))
    }

    /// The note that a tool has this effect, for as long as it is not declared.
    pub fn undeclared_settlement(server: Option<&str>, tool: &str, effect: Effect) -> Permission {
        Permission::settling(server, tool, effect, pin(None))
    }

    pub(crate) fn declared_manifest(&self, server: Option<&str>, definition: &Value) -> Arc<Manifest> {
        let arguments: Vec<&str> = properties(definition).map(|(name, _)| name.as_str()).collect();
        self.manifest(server, name_of(definition), &arguments, Hints::of(definition))
    }

    pub(crate) fn manifest_of(
        &self,
        call: &ToolCall,
        ledger: &mut Ledger<'_>,
        granted: &[Permission],
    ) -> Arc<Manifest> {
        let hints = ledger.get(self.hints_key(call.server.as_deref(), &call.tool)).unwrap_or_default();
        self.settle(self.manifest_for_call(call, hints), call, granted, || self.pin_of(call, ledger))
    }

    fn manifest_for_call(&self, call: &ToolCall, hints: Hints) -> Arc<Manifest> {
        let arguments: Vec<&str> =
            call.arguments.as_object().into_iter().flatten().map(|(name, _)| name.as_str()).collect();
        self.manifest(call.server.as_deref(), &call.tool, &arguments, hints)
    }

    /// Applies what a person has said of a tool that nobody had classified, if it was said of this very definition.
    fn settle(
        &self,
        manifest: Arc<Manifest>,
        call: &ToolCall,
        granted: &[Permission],
        pin: impl FnOnce() -> String,
    ) -> Arc<Manifest> {
        let mut notes = granted.iter().rev().filter(|note| note.pin.is_some() && note.is_for_tool(call)).peekable();
        if manifest.author != Author::Guess || notes.peek().is_none() {
            return manifest;
        }
        let pin = Some(pin());
        notes.find(|note| note.pin == pin).map_or(manifest.clone(), |note| Arc::new(manifest.settled_as(note.effect)))
    }

    fn manifest(&self, server: Option<&str>, tool: &str, arguments: &[&str], hints: Hints) -> Arc<Manifest> {
        let settings = || self.config.for_tool(server, tool).map(|(_, settings)| settings);
        let key = self.digester.exact(&format!("{:?}", (server, tool, arguments)));
        self.manifests.get_or_make((key, hints), |(_, hints)| Manifest::new(server, tool, arguments, hints, settings()))
    }

    pub(crate) fn catalog(&self, ledger: &mut Ledger<'_>, server: Option<&str>) -> Catalog {
        ledger.get(self.catalog_key(server)).unwrap_or_default()
    }

    pub(crate) fn definition(&self, ledger: &mut Ledger<'_>, server: Option<&str>, tool: &str) -> Option<Value> {
        serde_json::from_str(&ledger.get::<String>(self.definition_key(server, tool))?).ok()
    }

    pub(super) fn pin_of(&self, call: &ToolCall, ledger: &mut Ledger<'_>) -> String {
        pin(ledger.get::<String>(self.definition_key(call.server.as_deref(), &call.tool)).as_deref())
    }

    fn tool_digest(&self, server: Option<&str>, tool: &str) -> Digest {
        self.digester.exact(&[server.unwrap_or_default(), "\n", tool].concat())
    }

    pub(super) fn hints_key(&self, server: Option<&str>, tool: &str) -> Key {
        Key::Tool { shared: server.is_some(), name: self.tool_digest(server, tool) }
    }

    fn definition_key(&self, server: Option<&str>, tool: &str) -> Key {
        Key::Definition { shared: server.is_some(), name: self.tool_digest(server, tool) }
    }

    fn catalog_key(&self, server: Option<&str>) -> Key {
        Key::Catalog { shared: server.is_some(), server: self.tool_digest(server, "") }
    }
}

impl Catalog {
    fn list(&mut self, tool: &str, manifest: &Manifest) {
        self.changing.retain(|listed| listed.tool != tool);
        self.reading.retain(|listed| listed != tool);
        match manifest.effect {
            _ if self.changing.len() + self.reading.len() >= MOST_TOOLS => {}
            Effect::Read | Effect::Fetch => self.reading.push(tool.to_owned()),
            _ => self.changing.push(Rival {
                tool: tool.to_owned(),
                verb: manifest.verb.clone(),
                intents: manifest.intents.clone(),
                nouns: manifest.nouns(),
            }),
        }
    }
}

fn name_of(definition: &Value) -> &str {
    definition.get("name").and_then(Value::as_str).unwrap_or_default()
}

/// Tells one definition of a tool from another, and from none.
fn pin(definition: Option<&str>) -> String {
    definition.map_or_else(
        || "undeclared".to_owned(),
        |text| blake3::hash(text.as_bytes()).to_hex().chars().take(32).collect(),
    )
}
