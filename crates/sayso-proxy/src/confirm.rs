//! Confirmation in the chat: where sayso may ask there, and what the model and the client see of it.

use axum::http::header::CONTENT_TYPE;
use sayso::config::ChatApprovals;
use sayso::envelope::Provider;
use sayso::envelope::wire::{Entry, text_at};
use sayso::{CONFIRMATION_HEADING, Error, Question, Shown, may_hide_what_follows};
use serde_json::{Value, json};

use crate::client::Client;
use crate::failure::Failure;
use crate::judge::random_id;
use crate::reply::{REPLAYED_ID, Replay};
use crate::request::Turn;

/// Stands in a held call's place.
pub const HELD: &str = "sayso is holding this call until the user confirms it, and it did not run.";

/// What the model reads in place of a confirmation, which may hold a code or quarantined text.
const STAND_IN: &str = "(sayso asked the user to confirm the held calls, with a yes or a code. With \"all\", the user \
                        also asks for the same for the other records of the list.)";

impl Client {
    /// Takes sayso's confirmation out of a model's `text` in a history, and gives its mark.
    pub fn take_confirmation(&self, text: &mut String) -> Option<String> {
        let confirmation = text.split_off(text.find(CONFIRMATION_HEADING)?);
        *text += STAND_IN;
        Some(self.guard.mark_of_confirmation(&confirmation))
    }
}

impl Turn {
    /// Whether `question` is put in the chat. Otherwise its call is held while another channel asks.
    pub fn asks_in_chat(&self, question: &Question) -> Result<bool, Error> {
        let is_wanted = self.client.guard.config().approvals.chat() != ChatApprovals::Off;
        // A hook hears the user's turns in the proxy's place, and the host has a dialog.
        Ok(self.is_read_by_person
            && !question.ticket
            && (is_wanted || question.is_for_customer())
            && !self.conversation.is_hooked()?)
    }

    /// The text that ends this turn, if calls wait for the user. `said` is the model's text in this reply.
    pub fn confirmation(&self, said: &str) -> Result<Option<String>, Error> {
        if !(self.is_read_by_person && self.is_told() && self.conversation.awaits_confirmation()?) {
            return Ok(None);
        }
        let this_turn = || self.items.iter().rev().take_while(|item| item.typed.is_empty());
        let needs_code = self.client.guard.config().approvals.chat() == ChatApprovals::Code
            || this_turn().any(|item| item.may_hide)
            || may_hide_what_follows(said);
        let mut results = Vec::new();
        for mut item in self.last_results.iter().filter_map(|raw| serde_json::from_slice::<Value>(raw).ok()) {
            for entry in self.client.provider.entries(&mut item) {
                if let Entry::Result(output) = entry {
                    results.extend(output.into_texts().into_iter().map(std::mem::take));
                }
            }
        }
        let results: Vec<&str> = results.iter().map(String::as_str).collect();
        self.conversation.confirmation(if needs_code { Shown::Unknown } else { Shown::InHistory }, &results)
    }

    /// A reply to use in place of the provider's, if the user's turn confirmed calls that were kept.
    pub fn replay(&mut self, path: &str, query: Option<&str>) -> Result<Option<reqwest::Response>, Failure> {
        let since_model = || self.items.iter().rev().take_while(|item| !item.from_model && !item.has_results);
        if !(self.is_read_by_person && self.is_told() && since_model().any(|item| !item.typed.is_empty())) {
            return Ok(None);
        }
        let calls: Option<Vec<Value>> = self.conversation.confirmed()?.into_iter().map(|call| call.kept).collect();
        let Some(calls) = calls.filter(|calls| !calls.is_empty()) else { return Ok(None) };
        let (provider, id) = (self.client.provider, format!("sayso_{}", random_id()?));
        let mut replay = Replay { provider, id, model: self.model.clone(), calls };
        if provider == Provider::OpenAiResponses || self.kept.is_some() {
            self.rename(&mut replay)?;
        }
        let is_chunked = path.ends_with("streamGenerateContent");
        let (kind, body) = if self.streams || (is_chunked && query.is_some_and(|query| query.contains("alt=sse"))) {
            ("text/event-stream", replay.stream())
        } else {
            ("application/json", if is_chunked { json!([replay.whole()]) } else { replay.whole() }.to_string())
        };
        let response = axum::http::Response::builder().header(CONTENT_TYPE, kind).body(body);
        Ok(Some(response.map_err(|_| Error::Panic)?.into()))
    }

    /// A provider that keeps the history is told that the held calls did not run, so these go under new ids. The reply
    /// keeps the id of the last response that the provider knows, and the next request brings it up to date.
    fn rename(&mut self, replay: &mut Replay) -> Result<(), Failure> {
        let mut owed = self.previous.owed.clone();
        owed.push(json!({"role": "user", "content": self.request()}));
        for call in replay.calls.iter_mut().filter_map(Value::as_object_mut) {
            let id = random_id()?;
            if replay.provider == Provider::Anthropic {
                call.insert("id".into(), format!("toolu_{id}").into());
                owed.push(json!({"role": "assistant", "content": [call]}));
                continue;
            }
            call.shift_remove("id");
            call.insert("call_id".into(), format!("call_{id}").into());
            owed.push(call.clone().into());
            call.insert("id".into(), format!("{REPLAYED_ID}{id}").into());
        }
        if let Some(kept) = self.kept.as_mut().filter(|_| !self.previous.response.is_empty()) {
            kept.owed = owed;
            replay.id.clone_from(&self.previous.response);
        }
        Ok(())
    }
}

/// Whether a call that the provider wrote as `piece` can be given to the client in a later reply.
pub fn can_replay(piece: &Value) -> bool {
    text_at(piece, "type") != "mcp_approval_request"
}
