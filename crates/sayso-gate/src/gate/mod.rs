//! The gate: hears the user, observes results and judges calls.

mod bookings;
mod case;
mod content;
mod context;
mod excess;
mod judge;
mod keys;
mod limits;
mod links;
mod named;
mod notes;
mod observe;
mod resolve;
mod rule;
mod scripts;
mod settings;
mod showing;
mod things;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use sayso_action::{Machine, Observation, ToolCall};
use sayso_manifest::{Hints, Profile};
use serde_json::Value;

use self::case::Case;
use self::context::AppFacts;
pub use self::notes::Notes;
use self::observe::Observer;
use crate::evidence::{Digester, Key, Ledger};
use crate::policy::Policy;
use crate::request::Request;
use crate::{Classification, ConfigError, GateSettings, Judgement, Memory, MemoryError, Origin, Scope, User};

/// How many tools' profiles are kept ready.
const PROFILES_KEPT: usize = 4096;

/// What the gate is told of the world for one event.
pub struct Scene<'a> {
    pub memory: &'a mut dyn Memory,
    pub machine: &'a dyn Machine,
    /// Seconds since the Unix epoch.
    pub now: u64,
}

/// Decides calls. It holds settings only, so one gate serves any number of conversations and threads.
pub struct Gate {
    config: GateSettings,
    policy: Policy,
    digester: Digester,
    profiles: Mutex<HashMap<(Key, Hints), Arc<Profile>>>,
}

impl Gate {
    /// `policies` are the user's Cedar files, by name and text. `key` keys the digests that are remembered.
    pub fn new(config: &GateSettings, policies: &[(String, String)], key: [u8; 32]) -> Result<Self, ConfigError> {
        Ok(Self {
            config: config.clone(),
            policy: Policy::new(policies)?,
            digester: Digester::new(key),
            profiles: Mutex::default(),
        })
    }

    /// Learns MCP tool definitions. A server's hold for all conversations, others for this one.
    pub fn declare(&self, scene: &mut Scene<'_>, server: Option<&str>, tools: &[Value]) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        for tool in tools {
            let Some(name) = tool.get("name").and_then(Value::as_str) else { continue };
            let (key, hints) = (self.tool_key(server, name), Hints::of(tool));
            if ledger.get(key).as_ref() != Some(&hints) {
                ledger.put(key, &hints);
            }
        }
        ledger.finish()
    }

    /// Hears a turn. Only the user's own makes a request; the rest vouches for nothing.
    pub fn hear(&self, scene: &mut Scene<'_>, origin: Origin, text: &str) -> Result<(), MemoryError> {
        let mut case = Case::open(self, scene);
        case.begin_once();
        let Case { mut ledger, notes, request, machine, now, .. } = case;
        notes.into_iter().for_each(|note| note.apply(&mut ledger, now, false));
        if let Some(request) =
            (origin == Origin::User).then(|| Request::read(text, &request, &self.digester, machine)).flatten()
        {
            ledger.put(Key::Request, &request);
            ledger.state.start_turn();
        }
        ledger.finish()
    }

    /// Ends the user's request and makes no new one: the turn is doubtful, or the history no longer shows the request.
    pub fn withdraw(&self, scene: &mut Scene<'_>) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        ledger.put(Key::Request, &Request::default());
        ledger.finish()
    }

    /// Takes the application's authenticated facts, in place of earlier ones. `"outsider": true` among them makes the
    /// user an outsider for the rest of the conversation.
    pub fn context(&self, scene: &mut Scene<'_>, facts: &Value) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        ledger.put(Key::Facts, &AppFacts::read(facts, &self.digester));
        ledger.state.outsider |= facts.get("outsider") == Some(&Value::Bool(true));
        ledger.finish()
    }

    /// Whether this conversation's user is an outsider, who cannot approve.
    pub fn serves_outsider(&self, scene: &mut Scene<'_>) -> Result<bool, MemoryError> {
        let ledger = Ledger::open(scene.memory);
        let outsider = self.config.user == User::Outsider || ledger.state.outsider;
        ledger.finish().map(|()| outsider)
    }

    /// Remembers that a call will run. For an allowed call this belongs in the transaction that judged it, or two
    /// payments could share one request. `approved` says that a person let it run.
    pub fn commit(
        &self,
        scene: &mut Scene<'_>,
        _call: &ToolCall,
        judgement: &Judgement,
        approved: bool,
    ) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        judgement.notes.unpack(&mut ledger).into_iter().for_each(|note| note.apply(&mut ledger, scene.now, approved));
        ledger.finish()
    }

    /// Learns from text on its way to the model.
    pub fn observe(&self, scene: &mut Scene<'_>, observation: &Observation<'_>) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        Observer { ledger: &mut ledger, digester: &self.digester, machine: scene.machine, observation }
            .observe(scene.now);
        ledger.finish()
    }

    /// Lifts what follows from findings, because a person called one a false alarm.
    pub fn calm(&self, scene: &mut Scene<'_>) -> Result<(), MemoryError> {
        let mut ledger = Ledger::open(scene.memory);
        ledger.state.forget_findings();
        ledger.finish()
    }

    /// The entries that any event reads, with those of a server's `tool` that is called.
    pub fn first_reads(&self, tool: Option<(Option<&str>, &str)>) -> Vec<(Scope, Vec<u8>)> {
        Key::FIRST_READ
            .into_iter()
            .chain(tool.map(|(server, tool)| self.tool_key(server, tool)))
            .map(Key::locate)
            .collect()
    }

    /// Whether the configuration leaves the tool out of tool lists.
    pub fn hides(&self, server: Option<&str>, tool: &str) -> bool {
        self.config.for_tool(server, tool).any(|(_, settings)| settings.hide)
    }

    /// How the MCP tool `definition` is classified, and why.
    pub fn describe(&self, server: Option<&str>, definition: &Value) -> Classification {
        let tool = definition.get("name").and_then(Value::as_str).unwrap_or_default();
        self.profile(server, tool, Hints::of(definition)).classify(definition)
    }

    /// Whether no arguments can make the MCP tool `definition` do more than read.
    pub fn only_reads(&self, server: Option<&str>, definition: &Value) -> bool {
        let tool = definition.get("name").and_then(Value::as_str).unwrap_or_default();
        self.profile(server, tool, Hints::of(definition)).only_reads(definition)
    }

    fn tool_key(&self, server: Option<&str>, tool: &str) -> Key {
        Key::Tool {
            shared: server.is_some(),
            name: self.digester.exact(&[server.unwrap_or_default(), "\n", tool].concat()),
        }
    }

    fn profile(&self, server: Option<&str>, tool: &str, hints: Hints) -> Arc<Profile> {
        let settings = || self.config.for_tool(server, tool).map(|(_, settings)| settings);
        let make = |hints: &Hints| Arc::new(Profile::new(server, tool, hints, settings()));
        let Ok(mut profiles) = self.profiles.lock() else { return make(&hints) };
        if profiles.len() >= PROFILES_KEPT {
            profiles.clear();
        }
        profiles.entry((self.tool_key(server, tool), hints)).or_insert_with_key(|(_, hints)| make(hints)).clone()
    }
}
