//! The model API proxy, and the quarantined reader.

use std::num::{NonZeroU32, NonZeroU64};

use sayso_gate::wildcard;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Credential, PrivateUrl};

/// The model API proxy.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ProxySettings {
    /// Tools that the provider may run although they can reach any address, by type, with `*` as a wildcard.
    pub provider_tools: Vec<String>,
    /// Whether links and images in answers are made inert unless something vouches for them.
    pub defuse_links: bool,
    /// The largest request, and the largest reply.
    pub max_message_bytes: usize,
    /// The longest wait for a request, for the provider's reply or its next event, and for a client to read on.
    pub timeout_seconds: NonZeroU32,
}

impl ProxySettings {
    /// Whether the user lets the provider run tools of this type.
    pub fn permits(&self, tool_type: &str) -> bool {
        self.provider_tools.iter().any(|pattern| wildcard(pattern, tool_type))
    }
}

impl Default for ProxySettings {
    fn default() -> Self {
        let timeout_seconds = NonZeroU32::MIN.saturating_add(899);
        Self { provider_tools: Vec::new(), defuse_links: true, max_message_bytes: 128 << 20, timeout_seconds }
    }
}

/// A model with no tools, which reads quarantined text and answers to a schema.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reader {
    /// The base URL of a Chat Completions API, such as `http://localhost:11434/v1`.
    #[schemars(with = "String")]
    pub url: PrivateUrl,
    pub model: String,
    /// Sent as a bearer token.
    pub key: Option<Credential>,
    /// How long one answer may take.
    #[serde(default = "two_minutes")]
    pub timeout_seconds: NonZeroU64,
}

fn two_minutes() -> NonZeroU64 {
    NonZeroU64::MIN.saturating_add(119)
}
