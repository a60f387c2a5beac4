//! Who sent a request, and what their conventions are.

mod calls;
mod script;
mod words;

use std::path::PathBuf;

use axum::http::HeaderMap;
use axum::http::request::Parts;
use sayso::Guard;
use sayso::envelope::Provider;
use sayso_hooks::Host;

pub use self::calls::{read_arguments, write_arguments};
use crate::serve::Proxy;

/// The sender of one request.
pub struct Client {
    pub guard: Guard,
    pub provider: Provider,
    pub host: Option<Host>,
    /// Who `[callers]` says it is; empty for this machine's user.
    pub caller: String,
    /// A digest of the provider key, which tells an application's users apart.
    pub account: String,
    /// The conversation that a header names.
    pub conversation: Option<String>,
    /// A sub-agent, whose user turns a model wrote.
    pub delegated: bool,
    /// Where a header says that its tools act.
    pub folder: Option<PathBuf>,
}

impl Client {
    pub fn new(proxy: &Proxy, provider: Provider, caller: String, request: &Parts) -> Self {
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
        // One caller must not be able to name another's conversation.
        let own = |id: &str| if caller.is_empty() { id.to_owned() } else { format!("{caller}/{id}") };
        let in_query = || request.uri.query()?.split('&').find_map(|pair| pair.strip_prefix("key="));
        let key =
            ["x-api-key", "x-goog-api-key", "api-key", "authorization"].into_iter().find_map(get).or_else(in_query);
        Self {
            guard: proxy.guard.clone(),
            provider,
            host,
            account: hex::encode(proxy.guard.mac("proxy account", key.unwrap_or_default().as_bytes())),
            conversation: get("x-sayso-conversation").or(session).map(own),
            delegated,
            folder: get("x-sayso-folder").map(PathBuf::from),
            caller,
        }
    }

    /// A short name for `parts`, which differs between callers and cannot be guessed.
    pub fn digest(&self, parts: &[&str]) -> String {
        let joined = parts.iter().fold(self.caller.as_bytes().to_vec(), |mut joined, part| {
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
