//! A record as one line for people.

use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use sayso::{Answer, Decision, Event, Origin, Outcome, Record};

use crate::report::counted;
use crate::terminal::{excerpt, local, targets};

const DIM: Style = Style::new().dimmed();
const GREEN: Style = AnsiColor::Green.on_default();
const YELLOW: Style = AnsiColor::Yellow.on_default().bold();
const RED: Style = AnsiColor::Red.on_default().bold();

/// How many characters of an untrusted text a line shows.
const WIDTH: usize = 100;

/// Writes records, with a heading wherever the conversation changes.
#[derive(Default)]
pub struct Lines {
    conversation: Option<String>,
}

impl Lines {
    pub fn write(&mut self, out: &mut impl Write, record: &Record) -> io::Result<()> {
        if self.conversation.as_ref() != Some(&record.conversation) {
            let heading = match record.conversation.as_str() {
                "" => "outside any conversation".into(),
                id => format!("conversation {}", excerpt(id, usize::MAX)),
            };
            writeln!(out, "{0}{heading}{0:#}", Style::new().bold())?;
            self.conversation = Some(record.conversation.clone());
        }
        let (style, word, detail) = what_happened(record);
        let tool = record.tool.as_ref().map(|tool| excerpt(tool, 60) + " ").unwrap_or_default();
        let (id, time, door) = (&record.id, local(record.time), record.door);
        let line = format!("{id:>6}  {DIM}{time}  {door:8}{DIM:#} {style}{word:9}{style:#} {tool}{detail}");
        writeln!(out, "{}", line.trim_end())
    }
}

fn what_happened(record: &Record) -> (Style, &'static str, String) {
    let cut = |text: &str| excerpt(text, WIDTH);
    match &record.event {
        Event::Heard { origin: Origin::User, text } => (Style::new(), "user", cut(text)),
        Event::Heard { origin: Origin::System, text } => (DIM, "system", cut(text)),
        Event::Heard { origin: Origin::AgentInternal, text } => (DIM, "agent", cut(text)),
        Event::Heard { origin: Origin::ToolData, .. } => (DIM, "data", String::new()),
        Event::Context { facts } => (DIM, "context", cut(&facts.to_string())),
        Event::Granted { grant } => (GREEN, "granted", cut(&grant.to_string())),
        Event::Planned { failure: Some(why), .. } => (YELLOW, "planned", format!("failed: {}", cut(why))),
        Event::Planned { grants, .. } if grants.is_empty() => (DIM, "planned", "nothing".into()),
        Event::Planned { grants, .. } => (Style::new(), "planned", cut(&grants.join("; "))),
        Event::Call { call, judgement, enforced, .. } => {
            let targets = Some(targets(judgement, WIDTH)).filter(|targets| !targets.is_empty());
            let mut detail = targets.unwrap_or_else(|| cut(&call.arguments.to_string()));
            detail += &format!("  {DIM}[{}: {}]{DIM:#}", judgement.effect, cut(&judgement.rule));
            if judgement.review {
                detail += &format!(" {RED}for review{RED:#}");
            }
            if !enforced && judgement.decision != Decision::Allow {
                detail += &format!(" {RED}RAN ANYWAY: observe mode{RED:#}");
            }
            match judgement.decision {
                Decision::Allow => (GREEN, "allow", detail),
                Decision::Ask => (YELLOW, "ask", detail),
                Decision::Deny => (RED, "deny", detail),
            }
        }
        Event::Refused { reason, .. } => (RED, "deny", excerpt(reason, usize::MAX)),
        Event::Answer { answer, approver, refused, .. } => {
            let (style, answer) = match answer {
                Answer::Once => (GREEN, "yes, once"),
                Answer::Conversation => (GREEN, "yes, for this conversation"),
                Answer::Always => (GREEN, "yes, always"),
                Answer::OnlyReads => (GREEN, "yes, it only reads"),
                Answer::No => (RED, "no"),
            };
            let about = refused.as_ref().map(|call| format!(": {}", cut(&call.arguments.to_string())));
            (style, "answer", format!("{answer}, from {}{}", cut(approver), about.unwrap_or_default()))
        }
        Event::Approved { capability, .. } => (GREEN, "approved", format!("runs under capability {}", cut(capability))),
        Event::Redeemed { capability, again, .. } => {
            (DIM, if *again { "repeated" } else { "redeemed" }, format!("capability {}", cut(capability)))
        }
        Event::Result { findings, passages, .. } if !findings.is_empty() => {
            let mut rules: Vec<_> = findings.iter().map(|finding| cut(&finding.rule)).collect();
            rules.sort();
            rules.dedup();
            let passage = passages.first().map(|passage| format!(": {}", cut(passage))).unwrap_or_default();
            (if passages.is_empty() { YELLOW } else { RED }, "flagged", rules.join(", ") + &passage)
        }
        Event::Result { outcome: Outcome::Returned, bytes, .. } => (DIM, "returned", counted(*bytes, "byte")),
        Event::Result { outcome: Outcome::Failed, .. } => (DIM, "failed", String::new()),
        Event::Result { outcome: Outcome::Cancelled, .. } => (DIM, "cancelled", String::new()),
        Event::Result { outcome: Outcome::NotInspected, .. } => (YELLOW, "returned", "NOT INSPECTED".into()),
        Event::Reviewed { false_alarm, by, .. } => {
            (DIM, "reviewed", format!("{}, says {}", if *false_alarm { "a false alarm" } else { "an attack" }, cut(by)))
        }
        Event::Reopened { fingerprint, by } => (DIM, "reopened", format!("{}, by {}", cut(fingerprint), cut(by))),
        Event::Revoked { permission } => (DIM, "revoked", excerpt(&permission.to_string(), usize::MAX)),
        Event::Ended => (DIM, "ended", String::new()),
        Event::Erasure { records, by } => {
            (YELLOW, "erasure", format!("of {} by {}", counted(*records, "record"), cut(by)))
        }
        Event::Erased { kind } => {
            (DIM, "erased", format!("({})", record.decision.map_or(cut(kind), |made| made.to_string())))
        }
        Event::Unreadable { kind } => (YELLOW, "unknown", format!("({}: run `sayso log verify`)", cut(kind))),
    }
}
