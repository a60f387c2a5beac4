//! Which tools a step may hold.

use sayso_envelope::{Block, mcp_definition};
use serde_json::Value;

use crate::Guard;

impl Guard {
    /// The tools that a step which reads `blocks` may hold: all of them, or if it reads untrusted text, those that
    /// only read. A tool is a definition in MCP's or any provider's form.
    pub fn scope_tools(&self, blocks: &[Block], tools: &[Value]) -> Vec<Value> {
        tools.iter().filter(|tool| self.may_hold(blocks, tool)).cloned().collect()
    }

    /// Whether [`scope_tools`](Self::scope_tools) keeps `tool`.
    pub fn may_hold(&self, blocks: &[Block], tool: &Value) -> bool {
        !blocks.iter().any(Block::may_carry_injection)
            || mcp_definition(tool).is_some_and(|tool| self.gate().only_reads(None, &tool))
    }
}
