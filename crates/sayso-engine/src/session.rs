//! Translates each event into a call on the Guard.

use std::collections::{HashMap, VecDeque};

use sayso::envelope::mcp_definitions;
use sayso::{Answer, Conversation, Decision, Door, Guard, Origin, Permit, Shown, ToolCall, Verdict};
use serde_json::{Value, json};

use crate::event::{Error, Event, Line};

/// How many calls an `answer` can reach back. An older call is sent again first.
const CALLS_KEPT: usize = 4096;
/// How many bytes of their lines. The latest call is kept whatever its size.
const BYTES_KEPT: usize = 16 << 20;

/// A call that an `answer` may name.
enum Known {
    /// The Guard stores no secrets, so the call itself waits here.
    Asked(Conversation, Box<ToolCall>),
    Decided(Decision),
}

pub struct Session {
    guard: Guard,
    calls: HashMap<(String, String), Known>,
    /// Each call, with the length of its line.
    oldest_first: VecDeque<((String, String), usize)>,
    bytes_kept: usize,
}

impl Session {
    pub fn new(guard: Guard) -> Self {
        Self { guard, calls: HashMap::new(), oldest_first: VecDeque::new(), bytes_kept: 0 }
    }

    pub fn reply(&mut self, line: &[u8]) -> Result<Value, Error> {
        let (length, line) = (line.len(), Line::parse(line)?);
        let mut conversation = self.guard.conversation(Door::Engine, &line.conversation);
        if let Some(cwd) = &line.cwd {
            conversation = conversation.in_folder(cwd);
        }
        match line.event {
            Event::Tools { tools, server } => conversation.declare(server.as_deref(), &mcp_definitions(&tools))?,
            Event::System { text } => conversation.hear(Origin::System, &text)?,
            Event::User { text, time } => {
                match time {
                    Some(time) => conversation.hear_at(&text, &time)?,
                    None => conversation.hear(Origin::User, &text)?,
                }
                let ids: Vec<String> =
                    conversation.confirmed()?.into_iter().map(|call| call.question.call.id).collect();
                if !ids.is_empty() {
                    return Ok(json!({ "confirmed": ids }));
                }
            }
            Event::Confirm { shown_last, results } => {
                let results: Vec<&str> = results.iter().map(String::as_str).collect();
                let shown = if shown_last { Shown::Last } else { Shown::Unknown };
                return Ok(json!({ "text": conversation.confirmation(shown, &results)? }));
            }
            Event::Agent { text } => conversation.hear(Origin::AgentInternal, &text)?,
            Event::Context(facts) => conversation.context(&Value::Object(facts))?,
            Event::Grant(grant) => conversation.grant(&serde_json::from_value(grant.into())?)?,
            Event::Call { id, tool, server, arguments } => {
                return Ok(self.admit(conversation, ToolCall { id, server, tool, arguments }, length));
            }
            Event::Answer { id, approve, approver } => return self.answer((line.conversation, id), approve, approver),
            Event::Result { id, text } => {
                let observed = conversation.observe(&id, &text)?;
                let findings = observed.findings.iter();
                let findings = findings.map(|found| json!({ "rule": found.rule, "start": found.start, "end": found.end, "withheld": found.withhold }));
                return Ok(json!({ "text": observed.text, "findings": findings.collect::<Vec<_>>() }));
            }
            Event::End => conversation.end()?,
        }
        Ok(json!({}))
    }

    fn admit(&mut self, conversation: Conversation, call: ToolCall, length: usize) -> Value {
        let verdict = conversation.admit(&call);
        let key = (conversation.id().to_owned(), call.id.clone());
        let known = match verdict.decision() {
            Decision::Ask => Known::Asked(conversation, call.into()),
            decision => Known::Decided(decision),
        };
        self.keep(key, known, length);
        describe(&verdict)
    }

    fn keep(&mut self, key: (String, String), known: Known, length: usize) {
        if self.calls.insert(key.clone(), known).is_some()
            && let Some(place) = self.oldest_first.iter().rposition(|(other, _)| *other == key)
        {
            self.bytes_kept -= self.oldest_first.remove(place).map_or(0, |(_, length)| length);
        }
        self.oldest_first.push_back((key, length));
        self.bytes_kept += length;
        while self.oldest_first.len() > if self.bytes_kept > BYTES_KEPT { 1 } else { CALLS_KEPT }
            && let Some((oldest, length)) = self.oldest_first.pop_front()
        {
            self.calls.remove(&oldest);
            self.bytes_kept -= length;
        }
    }

    fn answer(&mut self, key: (String, String), approve: bool, approver: Option<String>) -> Result<Value, Error> {
        let (conversation, call) = match self.calls.get(&key).ok_or(Error::UnknownCall)? {
            Known::Decided(decision) => {
                return Ok(json!({ "decision": decision, "reason": "This call was already decided." }));
            }
            Known::Asked(conversation, call) => (conversation.clone(), ToolCall::clone(call)),
        };
        if let Some(question) = conversation.question_about(&call.id)? {
            if question.ticket && approver.is_none() {
                let reason = "An outsider cannot answer. The ticket waits for staff.";
                return Ok(json!({ "decision": Decision::Deny, "reason": reason, "question": question.id }));
            }
            let answer = if approve { Answer::Once } else { Answer::No };
            self.guard.answer(&question.id, answer, approver.as_deref().unwrap_or("the application's user"))?;
        }
        let length = self.oldest_first.iter().rfind(|(other, _)| *other == key).map_or(0, |(_, length)| *length);
        Ok(self.admit(conversation, call, length))
    }
}

fn describe(verdict: &Verdict<Permit>) -> Value {
    let decision = verdict.decision();
    match verdict {
        Verdict::Allow(permit) => json!({ "decision": decision, "reason": permit.reason(), "record": permit.record() }),
        Verdict::Deny(refusal) => json!({ "decision": decision, "reason": refusal.message, "record": refusal.record }),
        Verdict::Ask(question) => json!({
            "decision": decision,
            "reason": question.judgement.reason,
            "record": question.record,
            "question": question.id,
            "ticket": question.ticket,
            "prompt": question.describe(),
        }),
    }
}
