//! What ties one request to an earlier one, where no header names the conversation.

use std::collections::BTreeMap;
use std::time::Duration;

use sayso::envelope::Provider;
use sayso::{Error, TurnMark, json};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::client::Client;

const CALLS: &str = "proxy calls 1";
const RESPONSES: &str = sayso::KEPT_RESPONSES;
const LAST_TURNS: &str = "proxy last turns 1";
const DELEGATED: &str = "proxy prompts 1";

/// A shorter id is a counter, which other conversations use too.
const SHORTEST_UNIQUE_ID: usize = 16;

/// How many chats with one opening are told apart before each further one starts afresh.
const MOST_ALIKE: usize = 16;

/// Stands before the mark in a refusal, since the refused call is not in the history.
const REFERENCE: &str = "[sayso ref ";

/// The arguments in which a model writes the prompt of a sub-agent, or its own for later.
const PROMPT_KEYS: [&str; 7] = ["prompt", "message", "input", "task", "objective", "request", "instructions"];
const SHORTEST_PROMPT: usize = 12;
const MOST_PROMPT_LINES: usize = 64;

/// Something of a call that a later history will show.
pub enum Mark {
    Unique(String),
    /// Telling only together with the account and the user's request.
    Common(String),
    /// In a refusal, which is text, so that the model may have made it up.
    Quoted(String),
}

/// What sayso did to a response that the provider keeps, and so still has unchanged.
#[derive(Default, Serialize, Deserialize)]
pub struct Kept {
    pub conversation: String,
    pub response: String,
    /// The user's last turn before it.
    #[serde(default)]
    pub last_turn: Option<TurnMark>,
    /// The mark of the confirmation that it ends with.
    #[serde(default)]
    pub confirmation: Option<String>,
    /// The refusal, if any, of each call, by its digest.
    pub decided: BTreeMap<String, Option<String>>,
    /// The outputs that the provider expects for the calls that the client never saw.
    pub owed: Vec<Value>,
    /// The id and arguments of each question for the reader.
    pub reads: Vec<(String, Value)>,
}

impl Mark {
    /// The marks in the refusals within a model's text.
    pub fn quoted_in(text: &str) -> impl Iterator<Item = Self> {
        text.split(REFERENCE).skip(1).filter_map(|rest| Some(Self::Quoted(rest.split_once(']')?.0.to_owned())))
    }

    /// `refusal` with a key that [`quoted_in`](Self::quoted_in) finds.
    pub fn quote(refusal: &str, key: &str) -> String {
        format!("{refusal} {REFERENCE}{key}]")
    }

    /// `request` is the user's last before the call.
    pub fn key(&self, client: &Client, request: &str) -> String {
        match self {
            Self::Unique(key) | Self::Quoted(key) => key.clone(),
            Self::Common(call) => client.digest(&[&client.account, call, request]),
        }
    }
}

impl Client {
    /// The mark of a call or its result, if its id is enough.
    pub fn mark_of_id(&self, id: &str) -> Option<Mark> {
        (self.provider != Provider::Gemini && id.len() >= SHORTEST_UNIQUE_ID).then(|| Mark::Unique(self.digest(&[id])))
    }

    /// `given` is the provider's id for the call, and `known` the Guard's.
    pub fn mark(&self, given: &str, known: &str, arguments: &Value) -> Mark {
        self.mark_of_id(given).unwrap_or_else(|| Mark::Common(self.digest(&[known, &json::canonical(arguments)])))
    }

    /// A surer mark for a call of Gemini's, which holds if the client keeps the id that the provider gave.
    pub fn mark_of_given(&self, given: &str, known: &str) -> Option<Mark> {
        (self.provider == Provider::Gemini && !given.is_empty())
            .then(|| Mark::Unique(self.digest(&[&self.account, given, known])))
    }

    /// Parts chats that a [`Mark::Common`] has led to one conversation. It belongs to the history that has its last turn,
    /// and a history without that goes on in a branch. None if there are too many.
    pub fn branch_for(&self, mut conversation: String, turns: &[&str]) -> Result<Option<String>, Error> {
        // A turn is known by the one before it too, since many are just "yes".
        let before = std::iter::once(&"").chain(turns);
        let turns: Vec<String> = before.zip(turns).map(|(before, turn)| self.digest(&[before, turn])).collect();
        for _ in 0..MOST_ALIKE {
            let claim = |last: &mut Option<Vec<u8>>| {
                let is_own = last.as_ref().is_none_or(|last| turns.iter().any(|turn| turn.as_bytes() == last));
                if is_own {
                    *last = turns.last().map(|turn| turn.as_bytes().to_vec());
                }
                is_own
            };
            if self.guard.change_kept(LAST_TURNS, &self.digest(&[&conversation]), Some(self.lifetime()), claim)? {
                return Ok(Some(conversation));
            }
            conversation = self.caller.conversation(&self.digest(&["branch", &conversation]));
        }
        Ok(None)
    }

    pub fn conversation_at(&self, key: &str) -> Result<Option<String>, Error> {
        Ok(self.guard.kept(CALLS, &self.digest(&[key]))?.map(|id| String::from_utf8_lossy(&id).into_owned()))
    }

    pub fn tie(&self, key: &str, conversation: &str) -> Result<(), Error> {
        self.keep(CALLS, &self.digest(&[key]), conversation.as_bytes())
    }

    /// `id` is that of a response, or of a conversation at the provider.
    pub fn kept_response(&self, id: &str) -> Result<Option<Kept>, Error> {
        Ok(self.guard.kept(RESPONSES, &self.digest(&[id]))?.map(|kept| serde_json::from_slice(&kept)).transpose()?)
    }

    pub fn keep_response(&self, id: &str, kept: &Kept) -> Result<(), Error> {
        self.keep(RESPONSES, &self.digest(&[id]), &serde_json::to_vec(kept)?)
    }

    /// Notes what in `arguments` may come back as a user turn, in this conversation or a new one. A line of the
    /// user's `request` that the model passes on stays the user's.
    pub fn note_prompts(&self, arguments: &Value, request: &str) -> Result<(), Error> {
        let prompts = PROMPT_KEYS.iter().filter_map(|key| arguments.get(key)?.as_str());
        let mut lines = prompts.filter_map(|prompt| telling_lines(prompt).find(|line| !request.contains(line)));
        lines.try_for_each(|line| self.keep(DELEGATED, &self.digest(&[line]), b""))
    }

    /// Whether a model wrote this user turn.
    pub fn is_models_prompt(&self, turn: &str) -> Result<bool, Error> {
        for line in telling_lines(turn).take(MOST_PROMPT_LINES) {
            if self.guard.kept(DELEGATED, &self.digest(&[line]))?.is_some() {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn keep(&self, space: &str, key: &str, value: &[u8]) -> Result<(), Error> {
        self.guard.swap_kept(space, key, Some(value), Some(self.lifetime())).map(drop)
    }

    fn lifetime(&self) -> Duration {
        Duration::from_hours(24 * u64::from(self.guard.config().expiry.conversation_days.get()))
    }
}

/// Hosts wrap a prompt in lines of their own, so it is known by a line. A text of short lines counts whole.
fn telling_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().chain([text]).map(str::trim).filter(|line| line.len() >= SHORTEST_PROMPT)
}
