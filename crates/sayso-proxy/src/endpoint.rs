//! What the proxy does with each path. One that is not listed could carry a call unseen, and is refused.

use axum::http::Method;
use percent_encoding::percent_decode_str;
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
pub enum Endpoint {
    /// Asks the model for a turn.
    Turn(Provider),
    /// Gives a response that the provider kept, by its id.
    Kept(String),
    /// Counts the tokens of a history that may hold signed reasoning.
    Count,
    Plain,
}

impl Endpoint {
    /// `path` follows the vendor's name. One that a server might take for another path is refused.
    pub fn of(method: &Method, path: &str) -> Option<Self> {
        let path = percent_decode_str(path).decode_utf8().ok()?;
        let mut parts: Vec<&str> = path.split('/').filter(|part| !part.is_empty()).collect();
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !br"\%;?#".contains(&byte);
        if parts.iter().any(|part| part.trim_matches('.').is_empty()) || !path.bytes().all(is_plain) {
            return None;
        }
        // Azure puts its paths under these.
        if parts.first() == Some(&"openai") {
            parts.remove(0);
        }
        if parts.first() == Some(&"deployments") && parts.len() > 2 {
            parts.drain(..2);
        }
        if parts.first().is_some_and(|first| first.starts_with("v1")) {
            parts.remove(0);
        }
        let of_model = parts.iter().any(|part| matches!(*part, "models" | "tunedModels"));
        let action = parts.last().filter(|_| of_model).and_then(|last| Some(last.rsplit_once(':')?.1));
        Some(match (method.as_str(), parts.as_slice(), action.unwrap_or_default()) {
            ("POST", ["messages"], _) => Self::Turn(Provider::Anthropic),
            ("POST", [.., "chat", "completions"], _) => Self::Turn(Provider::OpenAiChat),
            ("POST", ["responses"] | ["responses", "compact"], _) => Self::Turn(Provider::OpenAiResponses),
            ("POST", _, "generateContent" | "streamGenerateContent") => Self::Turn(Provider::Gemini),
            // Google lets a header or the query stand in for the method.
            (_, _, action) if action.to_ascii_lowercase().contains("generate") => return None,
            ("GET", ["responses", id], _) | ("POST", ["responses", id, "cancel"], _) => Self::Kept((*id).to_owned()),
            ("POST", ["messages", "count_tokens"], _) => Self::Count,
            ("POST", ["responses", "input_tokens"] | ["conversations"], _)
            | ("POST", _, "countTokens" | "embedContent" | "batchEmbedContents" | "predict" | "predictLongRunning")
            | ("GET", ["models", ..] | ["conversations", _], _)
            | ("DELETE", ["responses" | "conversations" | "cachedContents", ..], _)
            | ("GET" | "PATCH", ["cachedContents", ..], _)
            | (_, ["containers", _, "files", ..], _)
            | ("HEAD", _, _) => Self::Plain,
            (_, [first, ..], _) if WITHOUT_CALLS.contains(first) => Self::Plain,
            _ => return None,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_in_disguise_is_inspected_or_refused() {
        for (method, path) in [
            (Method::POST, "/v1/files/../responses"),
            (Method::POST, "/v1/files/..%2fresponses"),
            (Method::POST, "/v1/files/%252e%252e/responses"),
            (Method::POST, "/v1/files/..;/responses"),
            (Method::POST, "/v1/files/..%5cresponses"),
            (Method::POST, "/v1/files/.%09./responses"),
            (Method::POST, "/v1/responses;/models/m:countTokens"),
            (Method::POST, "/v1/responses%3f/models/m:countTokens"),
            (Method::POST, "/v1/responses/:countTokens"),
            (Method::POST, "/upload/v1beta/models/m%3AgenerateContent"),
            (Method::GET, "/v1beta/models/m:generateContent"),
        ] {
            assert_ne!(Endpoint::of(&method, path), Some(Endpoint::Plain), "{path}");
        }
        assert_eq!(
            Endpoint::of(&Method::POST, "/openai/v1/responses"),
            Some(Endpoint::Turn(Provider::OpenAiResponses))
        );
        assert_eq!(Endpoint::of(&Method::POST, "/openai/deployments/d/embeddings"), Some(Endpoint::Plain));
        assert_eq!(Endpoint::of(&Method::GET, "/v1/models/meta%2Fllama3:8b"), Some(Endpoint::Plain));
    }
}
