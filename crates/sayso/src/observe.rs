//! Text on its way to the model: scanned, stripped of injections and credentials, logged, and shown to the gate.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use sayso_core::Observation;
use sayso_scan::{Finding, fingerprint, withhold};

use crate::calls::{CallState, Stage};
use crate::error::without_panic;
use crate::step::Step;
use crate::{Conversation, Error, Event, Guard, Outcome, Passage, json};

/// How much of one result's findings the log and the review queue keep.
const MOST_FINDINGS_KEPT: usize = 32;
const LONGEST_PASSAGE_KEPT: usize = 8 << 10;

/// Keys and short values recur all through JSON. So many that were clean are remembered, and not scanned again.
const CLEAN_REMEMBERED: usize = 4096;
const LONGEST_REMEMBERED: usize = 64;

/// Text as the model may see it.
#[derive(Clone, Debug, PartialEq)]
pub struct Observed<'a> {
    /// Borrowed if nothing changed.
    pub text: Cow<'a, str>,
    /// Spans are bytes of the original. In JSON, a finding in a string with escapes spans the whole string.
    pub findings: Vec<Finding>,
}

/// Where a JSON message came from.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sender<'a> {
    /// Whose exemptions apply. Left out, the server of the call.
    pub server: Option<&'a str>,
    /// The call that the message completes, if any.
    pub call_id: Option<&'a str>,
    /// The raw `structuredContent` within the message.
    pub structured: Option<&'a str>,
}

/// One string of a message.
struct Piece<'a> {
    /// Its bytes in the message.
    place: Range<usize>,
    text: Cow<'a, str>,
    findings: Vec<Finding>,
}

impl Conversation {
    /// Inspects the result of a call, and records that the call returned.
    pub fn observe<'a>(&self, call_id: &str, text: &'a str) -> Result<Observed<'a>, Error> {
        let from = Sender { call_id: Some(call_id), ..Sender::default() };
        let piece = Piece { place: 0..text.len(), text: text.into(), findings: Vec::new() };
        let (mut edits, findings) = self.inspect(from, text, || vec![piece])?;
        Ok(Observed { text: edits.pop().map_or(text.into(), |(_, edited)| edited.into()), findings })
    }

    /// Inspects every string and key of the JSON text `raw`. The bytes of what does not change stay as they are.
    pub fn observe_json<'a>(&self, from: Sender<'_>, raw: &'a str) -> Result<Observed<'a>, Error> {
        let pieces = || json::each_string(raw).map(|(place, text)| Piece { place, text, findings: Vec::new() });
        let (edits, findings) = self.inspect(from, raw, || pieces().collect())?;
        Ok(Observed { text: splice(raw, edits), findings })
    }

    /// Records that a call ended without a result to inspect.
    pub fn settle(&self, call_id: &str, outcome: Outcome) -> Result<(), Error> {
        self.step(|step| {
            let state = step.close_call(call_id, outcome)?;
            let (tool, server) = state.map(|state| (state.tool, state.server)).unwrap_or_default();
            let (call_id, findings, passages) = (Some(call_id.to_owned()), Vec::new(), Vec::new());
            step.log(&tool, &Event::Result { call_id, server, outcome, bytes: 0, findings, passages }).map(drop)
        })
    }

    /// Returns the new text of each piece that changes, and all findings.
    fn inspect<'a>(
        &self,
        from: Sender<'_>,
        message: &str,
        split: impl FnOnce() -> Vec<Piece<'a>>,
    ) -> Result<(Vec<Edit>, Vec<Finding>), Error> {
        // Scanning is the slow part, and holds no lock.
        let mut pieces = without_panic(|| Ok(scan(self.guard(), from.server, split())))?;
        self.step(|step| {
            let state = from.call_id.map(|id| step.close_call(id, Outcome::Returned)).transpose()?.flatten();
            let (tool, called) = state.map(|state| (Some(state.tool), state.server)).unwrap_or_default();
            for piece in pieces.iter_mut().filter(|piece| !piece.findings.is_empty()) {
                if from.server.is_none() && called.is_some() {
                    piece.findings = self.guard().scanner().scan_from(called.as_deref(), &piece.text);
                }
                step.drop_false_alarms(piece)?;
            }

            let safe: Vec<Cow<'_, str>> = pieces.iter().map(|piece| made_safe(self.guard(), piece)).collect();
            let changed =
                |(piece, safe): &(&Piece<'_>, &Cow<'_, str>)| matches!(safe, Cow::Owned(safe) if *safe != piece.text);
            let mut edits: Vec<Edit> = pieces
                .iter()
                .zip(&safe)
                .filter(changed)
                .map(|(piece, safe)| (piece.place.clone(), safe.to_string()))
                .collect();

            let withheld: Vec<(&Finding, &str)> = pieces.iter().flat_map(Piece::withheld).collect();
            let structured = from.structured.map(|part| edited_part(message, part, &edits));
            let observation = Observation {
                call_id: from.call_id,
                texts: &safe.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
                structured: structured.as_ref().and_then(Option::as_deref),
                withheld: &withheld.iter().map(|(_, text)| *text).collect::<Vec<_>>(),
            };
            step.gate(|gate, scene| gate.observe(scene, &observation))?;

            let mut findings: Vec<Finding> = pieces.iter().flat_map(Piece::findings_in_message).collect();
            if from.call_id.is_some() || !findings.is_empty() {
                let server = from.server.map(Into::into).or(called);
                step.log_result(from.call_id, server, tool, message.len(), &findings, &withheld)?;
            }
            if !self.guard().enforces() {
                findings.iter_mut().for_each(|finding| finding.withhold = false);
                let redacted = |piece: &Piece<'_>| match self.guard().redact(&piece.text) {
                    Cow::Owned(text) => Some((piece.place.clone(), text)),
                    Cow::Borrowed(_) => None,
                };
                edits = pieces.iter().filter_map(redacted).collect();
            }
            Ok((edits, findings))
        })
    }
}

/// The bytes of a piece in its message, and its new text.
type Edit = (Range<usize>, String);

fn scan<'a>(guard: &Guard, server: Option<&str>, mut pieces: Vec<Piece<'a>>) -> Vec<Piece<'a>> {
    let mut clean = HashSet::new();
    let many = pieces.len() > 16;
    for Piece { text, findings, .. } in &mut pieces {
        let text: &str = text;
        let short = many && text.len() <= LONGEST_REMEMBERED;
        if !(short && clean.contains(text)) {
            *findings = guard.scanner().scan_from(server, text);
            if short && findings.is_empty() && clean.len() < CLEAN_REMEMBERED {
                clean.insert(text);
            }
        }
    }
    pieces
}

fn made_safe<'a>(guard: &Guard, piece: &'a Piece<'_>) -> Cow<'a, str> {
    if piece.findings.is_empty() {
        return guard.redact(&piece.text);
    }
    Cow::Owned(guard.redact(&withhold(&piece.text, &piece.findings)).into_owned())
}

impl Piece<'_> {
    fn withheld(&self) -> impl Iterator<Item = (&Finding, &str)> {
        let withheld = self.findings.iter().filter(|finding| finding.withhold);
        withheld.filter_map(|finding| Some((finding, self.text.get(finding.start..finding.end)?)))
    }

    fn findings_in_message(&self) -> impl Iterator<Item = Finding> {
        self.findings.iter().cloned().map(|finding| match self.text {
            Cow::Borrowed(text) => {
                let offset = self.place.start + (self.place.len() - text.len()) / 2;
                Finding { start: offset + finding.start, end: offset + finding.end, ..finding }
            }
            Cow::Owned(_) => Finding { start: self.place.start, end: self.place.end, ..finding },
        })
    }
}

/// `raw` with some of its JSON strings replaced.
fn splice(raw: &str, edits: Vec<Edit>) -> Cow<'_, str> {
    if edits.is_empty() {
        return raw.into();
    }
    let (mut spliced, mut at, mut keys) = (String::with_capacity(raw.len()), 0, HashSet::new());
    for (place, mut text) in edits {
        let is_key = raw.get(place.end..).is_some_and(|rest| rest.trim_start().starts_with(':'));
        // Two keys that become the same marker would make one field hide the other.
        if is_key && !keys.insert(text.clone()) {
            text += &format!(" {}", place.start);
        }
        spliced += raw.get(at..place.start).unwrap_or_default();
        spliced += &serde_json::Value::from(text).to_string();
        at = place.end;
    }
    (spliced + raw.get(at..).unwrap_or_default()).into()
}

/// `part` of `message` after the `edits`, so that nothing withheld can vouch. None if it cannot be placed.
fn edited_part<'a>(message: &str, part: &'a str, edits: &[Edit]) -> Option<Cow<'a, str>> {
    if edits.is_empty() {
        return Some(part.into());
    }
    let start = message.find(part)?;
    let inside = edits.iter().filter(|(place, _)| place.start >= start && place.end <= start + part.len());
    Some(splice(part, inside.map(|(place, text)| (place.start - start..place.end - start, text.clone())).collect()))
}

impl Step<'_> {
    /// Notes a call's outcome, and returns what is known of the call.
    fn close_call(&self, call_id: &str, outcome: Outcome) -> Result<Option<CallState>, Error> {
        let Some(mut state) = self.call_state(call_id)? else { return Ok(None) };
        // The door never came back for a verdict, yet the call ran: its approval is spent.
        if let Stage::Asked { question } = &state.stage
            && outcome != Outcome::Cancelled
            && let Some(mut question) = self.question(question)?
        {
            // Another door may be seeing the host's word to the model that the user said no.
            if question.door == self.conversation.door() {
                self.note_host_approval(&mut question)?;
            }
            if question.is_usable(self.now) {
                let (mut call, judgement) = (question.call.clone(), question.judgement.clone());
                call.id = call_id.to_owned();
                let mut minted = self.run_approved(question, &call, &judgement)?;
                minted.used = true;
                state.stage = Stage::Allowed(minted);
            }
        }
        if !state.over {
            state.over = true;
            self.save_call_state(call_id, &state)?;
        }
        Ok(Some(state))
    }

    fn drop_false_alarms(&self, piece: &mut Piece<'_>) -> Result<(), Error> {
        for finding in std::mem::take(&mut piece.findings) {
            if !self.is_false_alarm(&fingerprint(piece.text.get(finding.start..finding.end).unwrap_or_default()))? {
                piece.findings.push(finding);
            }
        }
        Ok(())
    }

    fn log_result(
        &self,
        call_id: Option<&str>,
        server: Option<String>,
        tool: Option<String>,
        bytes: usize,
        findings: &[Finding],
        withheld: &[(&Finding, &str)],
    ) -> Result<(), Error> {
        let mut seen = HashSet::new();
        let mut distinct = withheld.iter().filter(|(_, text)| seen.insert(*text));
        let kept: Vec<_> = distinct.by_ref().take(MOST_FINDINGS_KEPT).collect();
        if distinct.next().is_some() {
            // No one can review what was not kept, so no review lifts this conversation's caution.
            self.count_alarms(1)?;
        }
        let passages: Vec<_> = kept.iter().map(|(_, text)| self.guard.clean(text, LONGEST_PASSAGE_KEPT)).collect();
        let event = Event::Result {
            call_id: call_id.map(Into::into),
            server: server.clone(),
            outcome: Outcome::Returned,
            bytes,
            findings: findings.iter().take(MOST_FINDINGS_KEPT).cloned().collect(),
            passages: passages.clone(),
        };
        let record = self.log(tool.as_deref().unwrap_or_default(), &event)?;
        for ((finding, original), text) in kept.into_iter().zip(passages) {
            let fingerprint = fingerprint(original);
            self.queue_for_review(&Passage {
                id: self.passage_id(&fingerprint),
                time: self.now,
                conversation: self.conversation.id().to_owned(),
                record: record.clone(),
                server: server.clone(),
                tool: tool.clone(),
                rule: finding.rule.to_string(),
                text,
                fingerprint,
            })?;
        }
        Ok(())
    }
}
