//! The Guard's types as the bindings show them.

use std::collections::{BTreeMap, BTreeSet};

use sayso::{Answer, Finding, Question, ToolCall, Verdict, withhold};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::Language;

/// Nothing else counts as an answer: the text "n" from a prompt is an error, not a yes.
#[derive(Deserialize)]
#[serde(untagged, expecting = "an answer is true, false, \"once\", \"conversation\", \"always\" or \"no\"")]
pub(crate) enum Given {
    Approve(bool),
    Named(Answer),
}

impl From<Given> for Answer {
    fn from(given: Given) -> Self {
        match given {
            Given::Approve(true) => Self::Once,
            Given::Approve(false) => Self::No,
            Given::Named(answer) => answer,
        }
    }
}

impl Language {
    fn call_id(self) -> &'static str {
        match self {
            Self::Python => "call_id",
            Self::JavaScript => "callId",
        }
    }

    fn length(self, text: &str) -> usize {
        match self {
            Self::Python => text.chars().count(),
            Self::JavaScript => text.encode_utf16().count(),
        }
    }

    pub(crate) fn verdict<T>(self, call: &ToolCall, verdict: &Verdict<T>) -> Value {
        let (id, decision) = (&call.id, verdict.decision());
        match verdict {
            Verdict::Allow(_) => json!({self.call_id(): id, "decision": decision}),
            Verdict::Deny(refusal) => json!({self.call_id(): id, "decision": decision, "message": refusal.message}),
            Verdict::Ask(question) => json!({
                self.call_id(): id,
                "decision": decision,
                "message": question.message(),
                "question": self.question(question),
            }),
        }
    }

    pub(crate) fn question(self, question: &Question) -> Value {
        json!({
            "id": question.id,
            "conversation": question.conversation,
            self.call_id(): question.call.id,
            "server": question.call.server,
            "tool": question.call.tool,
            "arguments": question.call.arguments,
            "effect": question.judgement.effect,
            "reason": question.judgement.reason,
            "description": question.describe(),
            "choices": question.choices(),
            "ticket": question.ticket,
            "state": question.state,
        })
    }

    pub(crate) fn scan(self, text: &str, findings: &[Finding]) -> Value {
        let offsets: BTreeSet<usize> = findings.iter().flat_map(|finding| [finding.start, finding.end]).collect();
        let (mut positions, mut previous, mut position) = (BTreeMap::new(), 0, 0);
        for offset in offsets {
            position += self.length(text.get(previous..offset).unwrap_or_default());
            previous = offset;
            positions.insert(offset, position);
        }
        let shown = |Finding { rule, start, end, withhold }: &Finding| {
            let (start, end) = (positions.get(start), positions.get(end));
            json!({"rule": rule, "start": start, "end": end, "withheld": withhold})
        };
        json!({"text": withhold(text, findings), "findings": findings.iter().map(shown).collect::<Value>()})
    }
}
