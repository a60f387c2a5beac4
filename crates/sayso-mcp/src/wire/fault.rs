//! The errors that the gateway itself answers with.

use std::fmt::Display;

use serde_json::{Value, json};

/// A JSON-RPC error. A model may read it, so it holds no unscanned text from a server.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    pub code: i64,
    pub message: String,
    pub data: Option<Value>,
}

impl Fault {
    pub const PARSE_ERROR: i64 = -32700;
    pub const INVALID_REQUEST: i64 = -32600;
    pub const METHOD_NOT_FOUND: i64 = -32601;
    pub const INVALID_PARAMS: i64 = -32602;
    pub const INTERNAL: i64 = -32603;
    pub const LEGACY_RESOURCE_NOT_FOUND: i64 = -32002;
    pub const HEADER_MISMATCH: i64 = -32020;
    pub const MISSING_CAPABILITY: i64 = -32021;
    pub const UNSUPPORTED_VERSION: i64 = -32022;
    /// sayso did not let the request through. Codes from -32768 to -32000 are the specification's.
    pub const REFUSED: i64 = -31000;
    /// The server had forgotten its session, so it did not act and the request may be sent again.
    pub const SESSION_LOST: i64 = -31001;

    pub fn new(code: i64, message: impl Display) -> Self {
        Self { code, message: message.to_string(), data: None }
    }

    pub fn parse_error(cause: impl Display) -> Self {
        Self::new(Self::PARSE_ERROR, cause)
    }

    pub fn invalid_request(cause: impl Display) -> Self {
        Self::new(Self::INVALID_REQUEST, cause)
    }

    pub fn invalid_params(cause: impl Display) -> Self {
        Self::new(Self::INVALID_PARAMS, cause)
    }

    pub fn internal(cause: impl Display) -> Self {
        Self::new(Self::INTERNAL, cause)
    }

    pub fn method_not_found() -> Self {
        Self::new(Self::METHOD_NOT_FOUND, "Method not found")
    }

    pub fn too_large(limit: usize) -> Self {
        Self::invalid_request(format!(
            "the message is too large: the limit is {limit} bytes (max_message_bytes under [mcp] in sayso.toml)"
        ))
    }

    pub fn to_json(&self) -> Value {
        let message = if self.code == Self::REFUSED { self.message.clone() } else { format!("sayso: {self}") };
        match &self.data {
            Some(data) => json!({"code": self.code, "message": message, "data": data}),
            None => json!({"code": self.code, "message": message}),
        }
    }
}

impl From<sayso::Error> for Fault {
    fn from(error: sayso::Error) -> Self {
        Self::internal(error)
    }
}
