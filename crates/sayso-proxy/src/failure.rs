//! The proxy's own errors, in the form that each vendor's SDKs read.

use std::fmt::Display;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use sayso::envelope::Provider;
use serde_json::{Value, json};

/// Its message quotes no untrusted text and no credential.
#[derive(Debug)]
pub struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: format!("sayso: {message}") }
    }

    pub fn of_request(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn of_upstream(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, message)
    }

    pub fn into_cause(self) -> String {
        self.message.trim_start_matches("sayso: ").to_owned()
    }

    pub fn is_for_lack_of_room(&self) -> bool {
        self.status == StatusCode::SERVICE_UNAVAILABLE
    }

    pub fn into_response(self, provider: Provider) -> Response {
        (self.status, Json(self.body(provider))).into_response()
    }

    /// The event that ends a stream which is under way.
    pub fn into_event(self, provider: Provider) -> String {
        let mut body = self.body(provider);
        match provider {
            Provider::Anthropic => format!("event: error\ndata: {body}\n\n"),
            Provider::OpenAiChat => format!("data: {body}\n\n"),
            Provider::OpenAiResponses => {
                body = json!({"type": "error", "code": "sayso", "message": self.message, "error": body.get("error")});
                format!("event: error\ndata: {body}\n\n")
            }
            // Gemini's errors stand in the stream bare.
            Provider::Gemini => format!("{body}\n"),
        }
    }

    fn body(&self, provider: Provider) -> Value {
        let (message, ours) = (&self.message, self.status.is_server_error());
        let kind = if ours { "api_error" } else { "invalid_request_error" };
        match provider {
            Provider::Anthropic => json!({"type": "error", "error": {"type": kind, "message": message}}),
            Provider::OpenAiChat | Provider::OpenAiResponses => {
                json!({"error": {"message": message, "type": kind, "param": null, "code": "sayso"}})
            }
            Provider::Gemini => {
                let status = if ours { "UNAVAILABLE" } else { "INVALID_ARGUMENT" };
                json!({"error": {"code": self.status.as_u16(), "message": message, "status": status}})
            }
        }
    }
}

impl From<sayso::Error> for Failure {
    fn from(error: sayso::Error) -> Self {
        let status = match error {
            sayso::Error::TooLong { .. } => StatusCode::BAD_REQUEST,
            sayso::Error::NoRoom => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self::new(status, error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        // The query may hold the caller's key.
        let host = error.url().and_then(url::Url::host_str).unwrap_or("the provider").to_owned();
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::of_upstream(format_args!("no reply from {host}: {cause}"))
    }
}
