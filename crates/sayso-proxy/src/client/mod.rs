//! Who sent a request, and what their conventions are.

mod calls;
mod script;
mod words;

use std::path::PathBuf;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use sayso::Guard;
use sayso::envelope::Provider;
use sayso_hosts::Host;
use sayso_oauth::Caller;

pub use self::calls::{read_arguments, write_arguments};
pub use self::words::Split;

/// The sender of one request.
pub struct Client {
    pub guard: Guard,
    pub provider: Provider,
    pub host: Option<Host>,
    pub caller: Caller,
    /// A digest of the provider key and the facts, which tells an application's users apart.
    pub account: String,
    /// The conversation that a header names.
    pub conversation: Option<String>,
    /// A sub-agent, whose user turns a model wrote.
    pub delegated: bool,
    /// The application's authenticated facts, as JSON.
    pub facts: Option<Vec<u8>>,
    /// Where a header says that its tools act.
    pub folder: Option<PathBuf>,
    /// Where they act if nothing says so.
    pub default_folder: Option<PathBuf>,
}

impl Client {
    pub fn new(
        guard: Guard,
        provider: Provider,
        caller: Caller,
        request: &Parts,
        default_folder: Option<PathBuf>,
    ) -> Self {
        let get = |name| header(&request.headers, name);
        let agent = get("user-agent").unwrap_or_default();
        let (host, session) = match (get("x-claude-code-session-id"), get("session-id")) {
            (Some(session), _) => (Some(Host::ClaudeCode), Some(session)),
            (_, Some(session)) if agent.contains("codex") || get("x-codex-turn-metadata").is_some() => {
                (Some(Host::Codex), Some(session))
            }
            _ => (agent.starts_with("GeminiCLI").then_some(Host::Gemini), None),
        };
        let delegated = ["x-claude-code-agent-id", "x-openai-subagent", "x-sayso-subagent"]
            .into_iter()
            .any(|name| get(name).is_some())
            || (host == Some(Host::Codex) && get("thread-id").is_some_and(|thread| Some(thread) != session));
        let in_query = || request.uri.query()?.split('&').find_map(|pair| pair.strip_prefix("key="));
        let key =
            ["x-api-key", "x-goog-api-key", "api-key", "authorization"].into_iter().find_map(get).or_else(in_query);
        let facts = request.headers.get("x-sayso-facts").map(|facts| facts.as_bytes().to_vec());
        let account = [key.unwrap_or_default().as_bytes(), facts.as_deref().unwrap_or_default()].concat();
        Self {
            provider,
            host,
            account: hex::encode(guard.mac("proxy account", &account)),
            conversation: get("x-sayso-conversation").or(session).map(|id| caller.conversation(id)),
            delegated,
            facts,
            folder: get("x-sayso-folder").map(PathBuf::from),
            default_folder,
            caller,
            guard,
        }
    }

    /// A short name for `parts`, which differs between callers and cannot be guessed.
    pub fn digest(&self, parts: &[&str]) -> String {
        let caller = if self.caller.is_local() { "" } else { self.caller.name() };
        let joined = parts.iter().fold(caller.as_bytes().to_vec(), |mut joined, part| {
            // No text holds this byte.
            joined.push(0xff);
            joined.extend_from_slice(part.as_bytes());
            joined
        });
        hex::encode(self.guard.mac("proxy", &joined).split_at(12).0)
    }
}

/// A header that is set, as text.
pub fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    str::from_utf8(headers.get(name)?.as_bytes()).ok().filter(|value| !value.is_empty())
}
