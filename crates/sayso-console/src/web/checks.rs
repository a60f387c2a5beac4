//! What every request must pass, and the headers of every response.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::sessions::Session;
use super::{Console, Failure, shell};

const HEADERS: [(&str, &str); 6] = [
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "same-origin"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// Runs around every route of the console.
pub async fn protect(State(console): State<Arc<Console>>, request: Request, next: Next) -> Response {
    let mut response = match objection(&console, &request) {
        Some(refusal) => refusal.into_response(),
        None => next.run(request).await,
    };
    let headers = response.headers_mut();
    for (name, value) in HEADERS {
        headers.insert(name, HeaderValue::from_static(value));
    }
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(&shell::POLICY));
    response
}

/// Refuses a name that was rebound to this machine, and requests that another site makes.
fn objection(console: &Console, request: &Request) -> Option<(StatusCode, &'static str)> {
    let sent = |name| request.headers().get(name).map(|value: &HeaderValue| value.to_str().unwrap_or_default());
    let config = console.guard.config();
    let public = config.approvals.console_url.as_ref().map(|url| &url.0);
    let host = sent(header::HOST).unwrap_or_default();
    if !is_loopback(host) && public.is_none_or(|url| !url.authority().eq_ignore_ascii_case(host)) {
        let advice = "The console answers only to localhost and to `[approvals] console_url` of sayso.toml.";
        return Some((StatusCode::MISDIRECTED_REQUEST, advice));
    }
    let is_own = |origin: &str| {
        (is_loopback(host) && origin.strip_prefix("http://") == Some(host))
            || public.is_some_and(|url| url.origin().ascii_serialization() == origin)
    };
    let foreign = !sent(header::ORIGIN).map_or(request.method().is_safe(), is_own);
    foreign.then_some((StatusCode::FORBIDDEN, "The request did not come from the console's own page."))
}

/// Any port will do, since a tunnel or a container may change it.
fn is_loopback(host: &str) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host().trim_matches(['[', ']']);
        name.eq_ignore_ascii_case("localhost") || name.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

/// The session whose two secrets a request carries.
pub fn session(console: &Console, headers: &HeaderMap) -> Option<Arc<Session>> {
    let token = headers.get("x-sayso-token")?.to_str().ok()?;
    // Other programs on this host set cookies too, in any encoding.
    let cookies = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let name = console.cookie_name();
    cookies
        .filter_map(|cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(&name)?.strip_prefix('='))
        .find_map(|cookie| console.sessions.find(cookie, token))
}

/// Proof that a request may read.
pub struct Reader(pub Arc<Session>);

/// Proof that a request may change something.
pub struct Approver(Arc<Session>);

impl Approver {
    /// How the log names the person.
    pub fn name(&self) -> String {
        format!("{} (console)", self.0.person)
    }
}

impl FromRequestParts<Arc<Console>> for Reader {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Failure> {
        session(console, &parts.headers).map(Self).ok_or_else(Failure::signed_out)
    }
}

impl FromRequestParts<Arc<Console>> for Approver {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Failure> {
        let Reader(session) = Reader::from_request_parts(parts, console).await?;
        tokio::time::sleep(session.probation_left()).await;
        console.sessions.holds(&session).then_some(Self(session)).ok_or_else(Failure::signed_out)
    }
}
