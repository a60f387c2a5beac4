//! The protocol's revisions, and what tells its two eras apart.

use serde_json::json;

use super::{Fault, Message};

/// The revision with no handshake, in which each request describes its client.
pub const MODERN: &str = "2026-07-28";
pub const LATEST_LEGACY: &str = "2025-11-25";
/// The revisions that open with `initialize`.
pub const LEGACY: [&str; 4] = [LATEST_LEGACY, "2025-06-18", "2025-03-26", "2024-11-05"];

pub const VERSION: &str = "io.modelcontextprotocol/protocolVersion";
pub const CAPABILITIES: &str = "io.modelcontextprotocol/clientCapabilities";
pub const CLIENT_INFO: &str = "io.modelcontextprotocol/clientInfo";
pub const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
pub const LOG_LEVEL: &str = "io.modelcontextprotocol/logLevel";
pub const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Era {
    Legacy,
    Modern,
}

impl Era {
    pub fn of(request: &Message) -> Self {
        let described = [VERSION, CAPABILITIES].iter().any(|key| request.get(&["_meta", key]).is_some());
        if described || request.method() == "server/discover" { Self::Modern } else { Self::Legacy }
    }

    /// Whether the era's revisions leave `method` out.
    pub fn lacks(self, method: &str) -> bool {
        match self {
            Self::Legacy => method == "subscriptions/listen",
            Self::Modern => matches!(
                method,
                "initialize" | "ping" | "logging/setLevel" | "resources/subscribe" | "resources/unsubscribe"
            ),
        }
    }
}

/// The version that a modern request names, provided that it has all that such a request must.
pub fn modern_version(request: &Message) -> Result<String, Fault> {
    let capable = request.get(&["_meta", CAPABILITIES]).is_some_and(|json| json.starts_with('{'));
    let version = request.string(&["_meta", VERSION]).filter(|_| capable).map(String::from);
    version.ok_or_else(|| Fault::invalid_params(format!("_meta must have {VERSION} and {CAPABILITIES}")))
}

pub fn check_modern(request: &Message) -> Result<(), Fault> {
    match modern_version(request)? {
        version if version == MODERN => Ok(()),
        version => Err(Fault {
            data: Some(json!({"supported": [MODERN], "requested": version})),
            ..Fault::new(Fault::UNSUPPORTED_VERSION, "Unsupported protocol version")
        }),
    }
}

/// Whether a modern server may answer `method` by asking the client for input.
pub fn takes_input(method: &str) -> bool {
    matches!(method, "tools/call" | "resources/read" | "prompts/get")
}

/// `result` with the fields that a modern answer to `method` must have.
pub fn modernise(mut result: Message, method: &str) -> Message {
    let cacheable = matches!(method, "server/discover" | "resources/read") || method.ends_with("/list");
    let required = [("resultType", r#""complete""#), ("ttlMs", "0"), ("cacheScope", r#""private""#)];
    for (key, value) in required.into_iter().take(if cacheable { required.len() } else { 1 }) {
        if result.get(&[key]).is_none() {
            result = result.with(&[key], value);
        }
    }
    result
}
