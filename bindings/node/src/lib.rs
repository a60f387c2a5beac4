//! The native half of sayso for Node.js.

use std::path::Path;

use napi::bindgen_prelude::AsyncTask;
use napi::{Env, Error, Result, Task};
use napi_derive::napi;
use sayso_bridge::{Bridge, Failure, Language};

fn throw(failure: Failure) -> Error {
    Error::from_reason(failure.to_string())
}

/// Answers a request about blocks.
#[napi]
pub fn envelope(request: String) -> Result<String> {
    sayso_bridge::envelope(&request).map_err(throw)
}

/// Answers requests to the Guard or, given an id, to a conversation.
#[napi]
pub struct Guard(Bridge);

#[napi]
impl Guard {
    /// Opens the Guard.
    #[napi(constructor)]
    pub fn new(home: Option<String>, config: Option<String>) -> Result<Self> {
        Bridge::open(Language::JavaScript, home.as_deref().map(Path::new), config.as_deref()).map(Self).map_err(throw)
    }

    /// On the thread pool.
    #[napi]
    pub fn call(&self, request: String, conversation: Option<String>, text: Option<String>) -> AsyncTask<Job> {
        AsyncTask::new(Job { bridge: self.0.clone(), request, conversation, text })
    }

    /// Gives the Guard that takes the call's result, if the call may run and nothing has to wait.
    #[napi]
    pub fn admit_at_once(&self, conversation: String, call_id: String, tool: String, input: String) -> Option<Guard> {
        self.0.admit_at_once(&conversation, &call_id, &tool, &input).map(Self)
    }

    /// Says whether the result was clean, and was observed without waiting.
    #[napi]
    pub fn observe_at_once(&self, conversation: String, call_id: String, text: String, is_json: bool) -> bool {
        self.0.observe_at_once(&conversation, &call_id, &text, is_json)
    }

    /// On the calling thread.
    #[napi]
    pub fn call_sync(&self, request: String, conversation: Option<String>, text: Option<String>) -> Result<String> {
        Job { bridge: self.0.clone(), request, conversation, text }.compute()
    }
}

/// One request.
pub struct Job {
    bridge: Bridge,
    request: String,
    conversation: Option<String>,
    text: Option<String>,
}

impl Task for Job {
    type Output = String;
    type JsValue = String;

    fn compute(&mut self) -> Result<String> {
        let reply = match &self.conversation {
            Some(id) => self.bridge.converse(id, &self.request, self.text.as_deref().unwrap_or_default()),
            None => self.bridge.call(&self.request),
        };
        reply.map_err(throw)
    }

    fn resolve(&mut self, _: Env, reply: String) -> Result<String> {
        Ok(reply)
    }
}
