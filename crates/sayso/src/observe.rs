//! Text on its way to the model: scanned, stripped of injections and secrets, logged, and shown to the gate.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;

use sayso_gate::Observation;
use sayso_scan::{Finding, fingerprint, withhold};
use sayso_secrets::Masks;
use sayso_store::EntryKey;

use crate::batch::LONGEST_BATCHED;
use crate::calls::{CallState, Stage};
use crate::error::without_panic;
use crate::message::{Placed, Sifted, Suspect, edited_part, splice};
use crate::step::Step;
use crate::unseen::OwnInstructions;
use crate::{Conversation, Error, Event, Outcome, Passage, json};

/// How much of one result's findings the log and the review queue keep.
const MOST_FINDINGS_KEPT: usize = 32;
const LONGEST_PASSAGE_KEPT: usize = 8 << 10;

/// The new text of each string that changes, and all findings.
pub(crate) type Inspected = (Vec<Placed<'static>>, Vec<Finding>);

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

impl Conversation {
    /// Inspects the result of a call, and records that the call returned.
    pub fn observe<'a>(&self, call_id: &str, text: &'a str) -> Result<Observed<'a>, Error> {
        let from = Sender { call_id: Some(call_id), ..Sender::default() };
        let (mut edits, findings) = self.inspect(from, text, self.sift_text(from, text, self.masks())?)?;
        Ok(Observed { text: edits.pop().map_or(text.into(), |(_, edited)| edited), findings })
    }

    /// Inspects every string and key of the JSON text `raw`. The bytes of what does not change stay as they are.
    pub fn observe_json<'a>(&self, from: Sender<'_>, raw: &'a str) -> Result<Observed<'a>, Error> {
        let (edits, findings) = self.inspect(from, raw, self.sift_json(from, raw)?)?;
        Ok(Observed { text: splice(raw, edits), findings })
    }

    /// Like [`observe_json`](Self::observe_json), for the error of a call that has been [settled](Self::settle).
    pub fn observe_error<'a>(&self, server: Option<&str>, raw: &'a str) -> Result<Observed<'a>, Error> {
        let from = Sender { server, ..Sender::default() };
        let sifted = Sifted { is_error: true, ..self.sift_json(from, raw)? };
        let (edits, findings) = self.inspect(from, raw, sifted)?;
        Ok(Observed { text: splice(raw, edits), findings })
    }

    /// Like [`observe_json`](Self::observe_json), as [`admit_batched`](Self::admit_batched) is like `admit`.
    pub async fn observe_json_batched<'a>(&self, from: Sender<'_>, raw: &'a str) -> Result<Observed<'a>, Error> {
        let sifted = self.sift_json(from, raw)?;
        let size = raw.len() + from.call_id.map_or(0, str::len);
        let (edits, findings) = if size > LONGEST_BATCHED || !sifted.suspects.is_empty() {
            self.inspect(from, raw, sifted)?
        } else {
            let (message, texts): (_, Vec<_>) =
                (raw.to_owned(), sifted.texts.into_iter().map(Cow::into_owned).collect());
            let sender = [from.server, from.call_id, from.structured].map(|part| part.map(str::to_owned));
            let take_in = move |step: &Step<'_>| {
                let [server, call_id, structured] = sender.each_ref().map(Option::as_deref);
                let texts = texts.iter().map(|text| text.as_str().into()).collect();
                step.take_in(Sender { server, call_id, structured }, &message, Sifted { texts, ..Sifted::default() })
            };
            self.batched_step(|| self.reads_to_observe(from), take_in).await?
        };
        Ok(Observed { text: splice(raw, edits), findings })
    }

    /// Records that a call ended without a result to inspect.
    pub fn settle(&self, call_id: &str, outcome: Outcome) -> Result<(), Error> {
        self.step(|step| {
            let state = step.close_call(call_id, outcome)?;
            let (tool, server) = state.map(|state| (state.tool, state.server)).unwrap_or_default();
            let (call_id, findings, passages) = (Some(call_id.to_owned()), Vec::new(), Vec::new());
            step.log(&tool, &Event::Result { call_id, server, outcome, bytes: 0, findings, passages, delivered: false })
                .map(drop)
        })
    }

    pub(crate) fn sift_text<'a>(
        &self,
        from: Sender<'_>,
        text: &'a str,
        masks: Option<Arc<Masks>>,
    ) -> Result<Sifted<'a>, Error> {
        self.sift(from, text, std::iter::once((0..text.len(), text.into())), masks)
    }

    fn sift_json<'a>(&self, from: Sender<'_>, raw: &'a str) -> Result<Sifted<'a>, Error> {
        self.sift(from, raw, json::each_string(raw), self.masks())
    }

    fn sift<'a>(
        &self,
        from: Sender<'_>,
        message: &str,
        strings: impl Iterator<Item = Placed<'a>>,
        masks: Option<Arc<Masks>>,
    ) -> Result<Sifted<'a>, Error> {
        let mut sifted = self.scan_strings(from, message, strings, masks)?;
        if let Some(call_id) = from.call_id.filter(|_| !sifted.suspects.is_empty()) {
            sifted.files = self.files_read_by(call_id)?;
        }
        Ok(sifted)
    }

    /// That is the slow part, and holds no lock.
    pub(crate) fn scan_strings<'a>(
        &self,
        from: Sender<'_>,
        message: &str,
        strings: impl Iterator<Item = Placed<'a>>,
        masks: Option<Arc<Masks>>,
    ) -> Result<Sifted<'a>, Error> {
        let (scanner, echoes) = (self.guard().scanner(), self.guard().shared.echoes.finder());
        let has_secret =
            |text: &str| echoes.is_in(text) || masks.as_ref().is_some_and(|masks| !masks.find(text).is_empty());
        let examine = |text: &str| {
            Some(scanner.scan_from(from.server, text)).filter(|found| !found.is_empty() || has_secret(text))
        };
        let sifted = without_panic(|| Ok(Sifted::new(strings, message.len(), examine)))?;
        Ok(Sifted { masks, ..sifted })
    }

    fn inspect(&self, from: Sender<'_>, message: &str, sifted: Sifted<'_>) -> Result<Inspected, Error> {
        let records = usize::from(from.call_id.is_some());
        self.planned_step(records, &|| self.reads_to_observe(from), |step| step.take_in(from, message, sifted))
    }

    pub(crate) fn reads_to_observe(&self, from: Sender<'_>) -> Vec<EntryKey> {
        let mut places = self.first_reads(None);
        places.extend(from.call_id.into_iter().flat_map(|call_id| self.call_places(call_id)));
        places
    }
}

/// Those of the suspects' `new_texts` that differ, each with its place.
fn changes(suspects: &[Suspect<'_>], new_texts: impl Iterator<Item = String>) -> Vec<Placed<'static>> {
    let changed = suspects.iter().zip(new_texts).filter(|(suspect, new)| suspect.text != *new);
    changed.map(|(suspect, new)| (suspect.place.clone(), new.into())).collect()
}

impl Step<'_> {
    /// Shows a scanned message to the gate, and logs it.
    pub(crate) fn take_in(&self, from: Sender<'_>, message: &str, sifted: Sifted<'_>) -> Result<Inspected, Error> {
        let (scanner, echoes) = (self.guard.scanner(), self.guard.shared.echoes.finder());
        let Sifted { texts, mut suspects, masks, files, is_error } = sifted;
        let own = self.conversation.folder().map(|folder| OwnInstructions::among(&files, folder)).unwrap_or_default();
        let state = from.call_id.map(|id| self.close_call(id, Outcome::Returned)).transpose()?.flatten();
        let (tool, called) = state.map(|state| (Some(state.tool), state.server)).unwrap_or_default();
        for suspect in &mut suspects {
            if from.server.is_none() && called.is_some() {
                suspect.findings = scanner.scan_from(called.as_deref(), &suspect.text);
            }
            self.drop_false_alarms(suspect, &own)?;
        }
        let made_safe = |suspect: &Suspect<'_>| {
            let text = echoes.redact(&withhold(&suspect.text, &suspect.findings)).into_owned();
            masks.as_ref().map(|masks| self.guard.mask(masks, &text).into_owned()).unwrap_or(text)
        };
        let safe: Vec<String> = suspects.iter().map(made_safe).collect();
        let mut texts: Vec<&str> = texts.iter().map(AsRef::as_ref).collect();
        for (suspect, safe) in suspects.iter().zip(&safe) {
            texts.get_mut(suspect.index).into_iter().for_each(|text| *text = safe);
        }

        let edits = changes(&suspects, safe.iter().cloned());
        let withheld: Vec<(&Finding, &str)> = suspects.iter().flat_map(Suspect::withheld).collect();
        let structured = from.structured.and_then(|part| edited_part(message, part, &edits));
        let observation = Observation {
            call_id: from.call_id,
            texts: &texts,
            structured: structured.as_deref(),
            is_error,
            withheld: &withheld.iter().map(|(_, text)| *text).collect::<Vec<_>>(),
        };
        self.gate(|gate, scene| gate.observe(scene, &observation))?;

        let mut findings: Vec<Finding> = suspects.iter().flat_map(Suspect::findings_in_message).collect();
        let server = from.server.map(Into::into).or(called);
        if from.call_id.is_some() || !findings.is_empty() {
            self.log_result(from.call_id, server.clone(), tool, message.len(), &findings, &withheld)?;
        }
        if self.guard.enforces() {
            if !edits.is_empty() {
                let shown: Vec<&str> = edits.iter().map(|(_, text)| text.as_ref()).collect();
                self.note_unseen(server.as_deref(), &files, &shown)?;
            }
            return Ok((edits, findings));
        }
        findings.iter_mut().for_each(|finding| finding.withhold = false);
        Ok((changes(&suspects, suspects.iter().map(|suspect| echoes.redact(&suspect.text).into_owned())), findings))
    }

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

    fn drop_false_alarms(&self, suspect: &mut Suspect<'_>, own: &OwnInstructions) -> Result<(), Error> {
        for finding in std::mem::take(&mut suspect.findings) {
            let passage = suspect.text.get(finding.start..finding.end).unwrap_or_default();
            if !own.hold(passage) && !self.is_false_alarm(&fingerprint(passage))? {
                suspect.findings.push(finding);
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
        let delivered = !self.guard.enforces() && !passages.is_empty();
        let event = Event::Result {
            call_id: call_id.map(Into::into),
            server: server.clone(),
            outcome: Outcome::Returned,
            bytes,
            findings: findings.iter().take(MOST_FINDINGS_KEPT).cloned().collect(),
            passages: passages.clone(),
            delivered,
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
                delivered,
            })?;
        }
        Ok(())
    }
}
