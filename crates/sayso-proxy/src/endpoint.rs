//! What the proxy does with each path. One that is not listed could carry a call unseen, and is refused.

use axum::http::Method;
use sayso::envelope::Provider;

/// Nothing under these returns a call.
const WITHOUT_CALLS: [&str; 10] = [
    "embeddings",
    "moderations",
    "images",
    "audio",
    "videos",
    "files",
    "uploads",
    "upload",
    "vector_stores",
    "organizations",
];

#[derive(Debug, PartialEq)]
pub enum Endpoint<'a> {
    /// Asks the model for a turn.
    Turn(Provider),
    /// Gives a response that the provider kept, by its id.
    Kept(&'a str),
    Plain,
}

impl<'a> Endpoint<'a> {
    /// `path` follows the vendor's name.
    pub fn of(method: &Method, path: &'a str) -> Option<Self> {
        let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        let is_dots = |part: &&str| part.to_ascii_lowercase().replace("%2e", "").trim_matches('.').is_empty();
        if parts.iter().any(is_dots) || path.contains('\\') {
            return None;
        }
        if parts.first().is_some_and(|first| first.starts_with("v1")) {
            parts.remove(0);
        }
        let action = parts.last().and_then(|last| last.rsplit_once(':')).map_or("", |(_, action)| action);
        Some(match (method.as_str(), parts.as_slice(), action) {
            ("POST", ["messages"], _) => Self::Turn(Provider::Anthropic),
            ("POST", [.., "chat", "completions"], _) => Self::Turn(Provider::OpenAiChat),
            ("POST", ["responses"] | ["responses", "compact"], _) => Self::Turn(Provider::OpenAiResponses),
            ("POST", _, "generateContent" | "streamGenerateContent") => Self::Turn(Provider::Gemini),
            ("GET", ["responses", id], _) | ("POST", ["responses", id, "cancel"], _) => Self::Kept(id),
            ("POST", ["messages", "count_tokens"] | ["responses", "input_tokens"] | ["conversations"], _)
            | ("POST", _, "countTokens" | "embedContent" | "batchEmbedContents")
            | ("GET", ["models", ..] | ["conversations", _], _)
            | ("DELETE", ["responses" | "conversations" | "cachedContents", ..], _)
            | ("GET" | "PATCH", ["cachedContents", ..], _)
            | ("HEAD", _, _) => Self::Plain,
            (_, [first, ..], _) if WITHOUT_CALLS.contains(first) => Self::Plain,
            _ => return None,
        })
    }
}
