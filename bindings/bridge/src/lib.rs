//! What the bindings for Python and Node.js share: each request is JSON text, and so is its reply.
//!
//! Both languages read and write JSON natively, and its reader bounds nesting, so no value can overflow the stack.

mod conversation;
mod envelope;
mod guard;
mod shapes;
mod shell;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use sayso::{Config, Conversation, Door, Guard, ToolCall};
use serde::de::DeserializeOwned;
use serde_json::Value;

/// Why a request failed, for the binding to raise.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;

/// The language that replies are for. It decides how keys are spelt and how positions in a string are counted.
#[derive(Clone, Copy)]
pub enum Language {
    /// Snake case, code points.
    Python,
    /// Camel case, UTF-16 units.
    JavaScript,
}

/// Answers a request about blocks, which needs no Guard.
pub fn envelope(request: &str) -> Result<String, Failure> {
    answer(request, envelope::Request::answer)
}

/// A Guard, for one language.
#[derive(Clone)]
pub struct Bridge {
    guard: Guard,
    language: Language,
    /// Stands in for the conversation of every request.
    own_call: Option<Conversation>,
}

impl Bridge {
    /// Opens the Guard in `home` or the default folder, for `SAYSO_TENANT`. `config` is `sayso.toml` as JSON.
    pub fn open(language: Language, home: Option<&Path>, config: Option<&str>) -> Result<Self, Failure> {
        let home = home.map_or_else(sayso::default_home, |home| Ok(sayso::expand_tilde(home)))?;
        let guard = match config {
            Some(config) => Guard::open_with(&home, read::<Config>(config)?)?,
            None => Guard::open_at(&home)?,
        };
        Ok(Self { guard: guard.for_chosen_tenant()?, language, own_call: None })
    }

    /// Answers a request to the Guard.
    pub fn call(&self, request: &str) -> Result<String, Failure> {
        answer(request, |request: guard::Request| request.answer(&self.guard, self.language))
    }

    /// Answers a request to a conversation. A result can be large, so it travels as `text`, outside the JSON.
    pub fn converse(&self, conversation: &str, request: &str, text: &str) -> Result<String, Failure> {
        let conversation = self.conversation(conversation);
        // Arguments are held to the limits of every other door.
        let request = sayso::json::parse_strict(request).map_err(without_place)?;
        let request: conversation::Request = serde_json::from_value(request)?;
        reply(|| request.answer(&conversation, text, self.language))
    }

    /// Admits a call with a random id, if it may run and nothing has to wait. Its result must go to the bridge that this gives.
    pub fn admit_at_once(&self, conversation: &str, call_id: &str, tool: &str, arguments: &str) -> Option<Self> {
        let call = ToolCall::new(call_id, tool, sayso::json::parse_strict(arguments).ok()?);
        let conversation = self.conversation(conversation).for_own_call();
        conversation.admit_at_once(&call)?;
        Some(Self { own_call: Some(conversation), ..self.clone() })
    }

    /// Observes a result, if it is clean and nothing has to wait. Says whether it did.
    pub fn observe_at_once(&self, conversation: &str, call_id: &str, text: &str, is_json: bool) -> bool {
        let conversation = self.conversation(conversation);
        if is_json {
            conversation.observe_json_at_once(call_id, text)
        } else {
            conversation.observe_at_once(call_id, text)
        }
    }

    fn conversation(&self, id: &str) -> Conversation {
        self.own_call.clone().unwrap_or_else(|| self.guard.conversation(Door::Library, id))
    }
}

fn answer<R: DeserializeOwned>(
    request: &str,
    work: impl FnOnce(R) -> Result<Value, Failure>,
) -> Result<String, Failure> {
    reply(|| work(read(request)?))
}

fn reply(work: impl FnOnce() -> Result<Value, Failure>) -> Result<String, Failure> {
    let reply = catch_unwind(AssertUnwindSafe(work)).map_err(|_| sayso::Error::Panic)??;
    Ok(serde_json::to_string(&reply)?)
}

fn read<T: DeserializeOwned>(json: &str) -> Result<T, Failure> {
    serde_json::from_str(json).map_err(without_place)
}

/// The caller never sees the JSON, so an error leaves out its line and column.
fn without_place(error: serde_json::Error) -> Failure {
    let message = error.to_string();
    message.rsplit_once(" at line ").map_or(message.as_str(), |(cause, _)| cause).into()
}
