//! Text that the model was not shown must not be lost when it writes back what it saw.

mod instructions;
mod restore;

use std::collections::BTreeSet;
use std::path::Path;

use sayso_scan::MARKER;
use sayso_secrets::placeholders;
use serde::{Deserialize, Serialize};

pub(crate) use self::instructions::OwnInstructions;
use crate::machine::read_small_file;
use crate::redact::strings;
use crate::step::{Step, Typed, prefix};
use crate::{Assessment, Conversation, Decision, Effect, Error, Event, Judgement, Kind, ToolCall};

/// `sayso doctor` writes this through a gateway, to see that it refuses.
const CANARY: &str = "[sayso withheld canary]";
const MOST_PLACEHOLDERS: usize = 512;
const MOST_SOURCES: usize = 8;

/// What was kept from the model when it read one file.
#[derive(Default, Serialize, Deserialize)]
struct Unseen {
    has_withheld: bool,
    /// Each with the server that gave the secret.
    placeholders: BTreeSet<(Option<String>, String)>,
}

/// What a call would do to text that the model has not seen.
#[derive(Clone, Copy)]
enum Loss {
    SavesMarker,
    SendsMarker,
    DropsPassage,
    SavesPlaceholder,
}

impl Loss {
    fn objection(self) -> (Decision, &'static str, &'static str) {
        match self {
            Self::SavesMarker => (
                Decision::Deny,
                "withheld-marker",
                "It would save sayso's marker over the text that was withheld. Edit around that passage.",
            ),
            Self::SendsMarker => {
                (Decision::Ask, "withheld-marker", "It holds sayso's marker in place of text that was withheld.")
            }
            Self::DropsPassage => (
                Decision::Ask,
                "drops-withheld",
                "It would replace a file without a passage that sayso withheld from the agent. An edit would keep that passage.",
            ),
            Self::SavesPlaceholder => (
                Decision::Ask,
                "saves-placeholder",
                "It would save sayso's placeholder over a secret. An edit of the other lines would keep the secret.",
            ),
        }
    }
}

/// The files that a call's actions name, of the actions for which `counts` holds.
fn files(call: &ToolCall, judgement: &Judgement, counts: impl Fn(&Assessment) -> bool) -> BTreeSet<String> {
    let mut files = BTreeSet::new();
    for action in judgement.actions.iter().filter(|action| counts(action)) {
        let paths = action.arguments.iter().filter(|found| found.target == Some(Kind::Path));
        files.extend(paths.map(|found| found.value.clone()));
        // A file at a code host is no path of this machine's, so it gets a name that none has.
        if let (true, Some(server), Some(path)) = (files.is_empty(), &call.server, call.arguments.get("path")) {
            files.insert(format!("{server}:{path}"));
        }
    }
    files
}

fn changed_files(call: &ToolCall, judgement: &Judgement) -> BTreeSet<String> {
    files(call, judgement, |action| changes(action.effect))
}

fn changes(effect: Effect) -> bool {
    !matches!(effect, Effect::Read | Effect::Fetch)
}

/// Whether `text` holds a marker, even one that was wrapped or capitalised since.
fn has_marker(text: &str) -> bool {
    if !text.contains("ithheld") && !text.contains("ITHHELD") {
        return false;
    }
    let plain = text.replace("\\n", " ").to_lowercase().split_whitespace().collect::<Vec<_>>().join(" ");
    [" a passage", "]", ": credential"].iter().any(|ending| plain.contains(&[MARKER, ending].concat()))
}

impl Conversation {
    fn logged_call(&self, call_id: &str) -> Result<Option<(ToolCall, Judgement)>, Error> {
        let Some(state) = self.step(|step| step.call_state(call_id))? else { return Ok(None) };
        Ok(match self.guard().record(&state.record)?.map(|record| record.event) {
            Some(Event::Call { call, judgement, .. }) => Some((call, judgement)),
            _ => None,
        })
    }

    /// The files that a call read.
    pub(crate) fn files_read_by(&self, call_id: &str) -> Result<Vec<String>, Error> {
        let Some((call, judgement)) = self.logged_call(call_id)? else { return Ok(Vec::new()) };
        Ok(files(&call, &judgement, |action| !changes(action.effect)).into_iter().collect())
    }
}

impl Step<'_> {
    /// Remembers that the model was `shown` these texts in place of what `server` gave it of `files`.
    pub(crate) fn note_unseen(&self, server: Option<&str>, files: &[String], shown: &[&str]) -> Result<(), Error> {
        let (scope, has_withheld) = (self.conversation.scope(), shown.iter().any(|text| text.contains(MARKER)));
        if has_withheld {
            self.store.put(scope, prefix::UNSEEN, b"", None)?;
        }
        for file in files {
            let mut unseen = self.unseen_of(file)?.unwrap_or_default();
            unseen.has_withheld |= has_withheld;
            let room = MOST_PLACEHOLDERS.saturating_sub(unseen.placeholders.len());
            let added = shown.iter().flat_map(|text| placeholders_in(text)).take(room);
            unseen.placeholders.extend(added.map(|placeholder| (server.map(Into::into), placeholder.to_owned())));
            self.store.save(scope, &self.conversation.key(prefix::UNSEEN, &[file.as_bytes()]), &unseen, None)?;
        }
        Ok(())
    }

    fn unseen_of(&self, file: &str) -> Result<Option<Unseen>, Error> {
        self.store.load(self.conversation.scope(), &self.conversation.key(prefix::UNSEEN, &[file.as_bytes()]))
    }

    /// `judgement`, made stricter if the call would lose text that the model has not seen.
    pub(crate) fn spare_unseen(&self, call: &ToolCall, judgement: Judgement) -> Result<Judgement, Error> {
        self.conversation.expect_result_of(call);
        if judgement.decision == Decision::Deny || !changes(judgement.effect) {
            return Ok(judgement);
        }
        let Some((decision, rule, reason)) = self.loss(call, &judgement)?.map(Loss::objection) else {
            return Ok(judgement);
        };
        // A person who is asked anyway needs both reasons.
        let reason = match (judgement.decision, decision) {
            (Decision::Ask, Decision::Ask) => format!("{} {reason}", judgement.reason),
            _ => reason.to_owned(),
        };
        Ok(Judgement { decision, rule: rule.into(), reason, always: Vec::new(), ..judgement })
    }

    fn loss(&self, call: &ToolCall, judgement: &Judgement) -> Result<Option<Loss>, Error> {
        let has_withheld = || Ok::<_, Error>(self.store.get(self.conversation.scope(), prefix::UNSEEN)?.is_some());
        let changed = changed_files(call, judgement);
        if strings(&call.arguments).any(|text| text == CANARY) {
            return Ok(Some(Loss::SavesMarker));
        }
        if strings(&call.arguments).any(has_marker) && has_withheld()? {
            let sends = matches!(judgement.effect, Effect::Send | Effect::Spend | Effect::Grant) && changed.is_empty();
            return Ok(Some(if sends { Loss::SendsMarker } else { Loss::SavesMarker }));
        }

        let replaced = files(call, judgement, |action| {
            action.replaces || (action.effect == Effect::Send && call.arguments.get("content").is_some())
        });
        // A command that copies or moves a file over another writes the text of the first.
        let sources = files(call, judgement, |action| action.effect == Effect::Read && !replaced.is_empty());
        let sources = sources.difference(&replaced).take(MOST_SOURCES);
        let copied: Vec<String> = sources.filter_map(|file| self.local_text(file, false)).collect();
        let restored = self.restoration(call, judgement)?;
        let written = strings(restored.as_ref().unwrap_or(&call.arguments)).chain(copied.iter().map(String::as_str));
        let written: Vec<&str> = written.collect();
        let left: BTreeSet<&str> = written.iter().copied().flat_map(placeholders_in).collect();
        for file in &changed {
            let replaces = replaced.contains(file) && has_withheld()?;
            if !replaces && left.is_empty() {
                continue;
            }
            let unseen = self.unseen_of(file)?;
            let (text, unseen) = (self.local_text(file, unseen.is_some()), unseen.unwrap_or_default());
            let (drops_passage, saves_placeholder) = match text {
                Some(text) => {
                    (replaces && self.lacks_passage_of(&text, &written)?, self.stands_for_secret_of(&text, &left))
                }
                None => (
                    replaces && unseen.has_withheld,
                    unseen.placeholders.iter().any(|(_, placeholder)| left.contains(placeholder.as_str())),
                ),
            };
            if drops_passage || saves_placeholder {
                return Ok(Some(if drops_passage { Loss::DropsPassage } else { Loss::SavesPlaceholder }));
            }
        }
        Ok(None)
    }

    /// What `file` holds now. Without a folder, tools may act elsewhere, so only a file that `was_read` is opened.
    fn local_text(&self, file: &str, was_read: bool) -> Option<String> {
        match self.conversation.folder() {
            Some(folder) => read_small_file(&folder.join(file)),
            None if was_read && Path::new(file).is_absolute() => read_small_file(Path::new(file)),
            None => None,
        }
    }

    /// Whether `text` has a withheld passage that is not `written` again, or a credential.
    fn lacks_passage_of(&self, text: &str, written: &[&str]) -> Result<bool, Error> {
        for finding in self.guard.scanner().scan(text).into_iter().filter(|finding| finding.withhold) {
            let passage = text.get(finding.start..finding.end).unwrap_or_default();
            let is_kept = written.iter().any(|written| written.contains(passage));
            if !is_kept && !self.is_false_alarm(&sayso_scan::fingerprint(passage))? {
                return Ok(true);
            }
        }
        Ok(self.guard.redact(text) != text)
    }

    fn stands_for_secret_of(&self, text: &str, placeholders: &BTreeSet<&str>) -> bool {
        let Some(masks) = self.conversation.masks().filter(|_| !placeholders.is_empty()) else { return false };
        placeholders_in(&self.guard.mask(&masks, text)).any(|placeholder| placeholders.contains(placeholder))
    }
}

fn placeholders_in(text: &str) -> impl Iterator<Item = &str> {
    placeholders(text).filter_map(|span| text.get(span))
}
