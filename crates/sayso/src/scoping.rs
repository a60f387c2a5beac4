//! Which tools a step may hold.

use sayso_core::{Effect, InMemory, NoMachine, Scene, ToolCall};
use sayso_envelope::{Block, mcp_definition};
use serde_json::{Value, json};

use crate::Guard;

impl Guard {
    /// The tools that a step which reads `blocks` may hold: all of them, or if it reads untrusted text, those that
    /// only read. A tool is a definition in MCP's or any provider's form.
    pub fn scope_tools(&self, blocks: &[Block], tools: &[Value]) -> Vec<Value> {
        tools.iter().filter(|tool| self.may_hold(blocks, tool)).cloned().collect()
    }

    /// Whether [`scope_tools`](Self::scope_tools) keeps `tool`.
    pub fn may_hold(&self, blocks: &[Block], tool: &Value) -> bool {
        !blocks.iter().any(Block::may_carry_injection) || mcp_definition(tool).is_some_and(|tool| self.only_reads(tool))
    }

    fn only_reads(&self, definition: Value) -> bool {
        let call = ToolCall::new("", definition.get("name").and_then(Value::as_str).unwrap_or_default(), json!({}));
        let mut scene = Scene { memory: &mut InMemory::default(), machine: &NoMachine, now: 0 };
        let declared = self.gate().declare(&mut scene, None, &[definition]);
        let judged = declared.and_then(|()| self.gate().judge(&mut scene, &call, &[]));
        judged.is_ok_and(|judgement| judgement.effect == Effect::Read)
    }
}
