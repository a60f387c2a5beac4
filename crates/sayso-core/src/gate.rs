//! The gate: hears the user, observes results and judges calls.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Config, ConfigError, Decision, Effect, Judgement, Machine, Memory, MemoryError, Observation, Origin, Permission,
    ToolCall,
};

/// What the gate is told of the world for one event.
pub struct Scene<'a> {
    pub memory: &'a mut dyn Memory,
    pub machine: &'a dyn Machine,
    /// Seconds since the Unix epoch.
    pub now: u64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notes {}

/// Decides calls. It holds settings only, so one gate serves any number of conversations and threads.
pub struct Gate {
    config: Config,
}

#[expect(unused_variables, reason = "the first gate asks about everything but reads")]
impl Gate {
    /// `policies` are the user's Cedar files, by name and text. `key` keys the digests that are remembered.
    pub fn new(config: &Config, policies: &[(String, String)], key: [u8; 32]) -> Result<Self, ConfigError> {
        Ok(Self { config: config.clone() })
    }

    /// Learns MCP tool definitions. A server's hold for all conversations, others for this one.
    pub fn declare(&self, scene: &mut Scene<'_>, server: Option<&str>, tools: &[Value]) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Hears a turn. Only the user's own makes a request.
    pub fn hear(&self, scene: &mut Scene<'_>, origin: Origin, text: &str) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Takes the application's authenticated facts, in place of earlier ones.
    pub fn context(&self, scene: &mut Scene<'_>, facts: &Value) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Whether this conversation's user is an outsider, who cannot approve.
    pub fn serves_outsider(&self, scene: &mut Scene<'_>) -> Result<bool, MemoryError> {
        Ok(self.config.user == crate::config::User::Outsider)
    }

    /// Judges a call, and changes nothing. `granted` are the permissions given in answer to questions.
    pub fn judge(
        &self,
        scene: &mut Scene<'_>,
        call: &ToolCall,
        granted: &[Permission],
    ) -> Result<Judgement, MemoryError> {
        let reads = ["get_", "list_", "read_", "search_"].iter().any(|verb| call.tool.starts_with(verb));
        Ok(Judgement {
            decision: if reads { Decision::Allow } else { Decision::Ask },
            effect: if reads { Effect::Read } else { Effect::Unknown },
            rule: "read".to_owned(),
            reason: "Only reads run unasked.".to_owned(),
            review: false,
            actions: Vec::new(),
            always: Vec::new(),
            notes: Notes::default(),
        })
    }

    /// Remembers that a call will run. For an allowed call this belongs in the transaction that judged it, or two
    /// payments could share one request. `approved` says that a person let it run.
    pub fn commit(
        &self,
        scene: &mut Scene<'_>,
        call: &ToolCall,
        judgement: &Judgement,
        approved: bool,
    ) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Learns from text on its way to the model.
    pub fn observe(&self, scene: &mut Scene<'_>, observation: &Observation<'_>) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Lifts the caution that follows a finding, because a person called it a false alarm.
    pub fn calm(&self, scene: &mut Scene<'_>) -> Result<(), MemoryError> {
        Ok(())
    }

    /// Whether the configuration leaves the tool out of tool lists.
    pub fn hides(&self, server: Option<&str>, tool: &str) -> bool {
        self.config.tools.get(tool).is_some_and(|tool| tool.hide)
    }
}
