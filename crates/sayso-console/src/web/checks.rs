//! What every request must pass, and the headers of every response.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Request, State};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use sayso::Guard;

use super::sessions::{Secrets, Session};
use super::{Console, Failure, shell};
use crate::Error;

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

/// The values of the cookies called `name`. Other programs on this host set cookies too, in any encoding.
pub fn cookies<'a>(headers: &'a HeaderMap, name: &'a str) -> impl Iterator<Item = &'a str> {
    /// Each costs a look at the store.
    const MOST: usize = 4;

    let all = headers.get_all(header::COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    all.filter_map(move |cookie| str::from_utf8(cookie).ok()?.trim().strip_prefix(name)?.strip_prefix('=')).take(MOST)
}

/// The session whose two secrets a request carries. It blocks.
pub fn session(console: &Console, headers: &HeaderMap) -> Result<Option<(Secrets, Session)>, Error> {
    let Some(token) = headers.get("x-sayso-token").and_then(|token| token.to_str().ok()) else { return Ok(None) };
    for cookie in cookies(headers, &console.address.cookie_name()) {
        let secrets = Secrets { cookie: cookie.to_owned(), token: token.to_owned() };
        if let Some(session) = console.session(&console.session_key(&secrets))? {
            return Ok(Some((secrets, session)));
        }
    }
    Ok(None)
}

/// Proof that a request may read what is one tenant's.
#[derive(Clone)]
pub struct Reader {
    pub session: Session,
    /// That of the tenant that the request chose among the person's `tenants`, or else of the first.
    pub guard: Guard,
    pub tenants: Vec<String>,
}

/// Proof that a request may change what is one tenant's.
pub struct Approver {
    /// How the log names the person.
    pub name: String,
    pub guard: Guard,
}

impl Reader {
    /// Whether the proof still holds. It blocks.
    pub fn confirm(&self, console: &Console) -> Result<(), Failure> {
        let tenants = console.session(&self.session.key)?.map(|session| session.tenants(&console.guard.config()));
        (tenants.as_ref() == Some(&self.tenants)).then_some(()).ok_or_else(Failure::signed_out)
    }
}

impl FromRequestParts<Arc<Console>> for Reader {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Failure> {
        let headers = parts.headers.clone();
        let identify = move |console: &Console| {
            let (_, session) = session(console, &headers)?.ok_or_else(Failure::signed_out)?;
            let tenants = session.tenants(&console.guard.config());
            let chosen = tenants.iter().find(|name| headers.get("x-sayso-tenant").is_some_and(|sent| sent == *name));
            let guard = console.guard.for_tenant(chosen.or(tenants.first()).ok_or_else(Failure::signed_out)?)?;
            Ok(Self { session, guard, tenants })
        };
        console.run(identify).await
    }
}

impl FromRequestParts<Arc<Console>> for Approver {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, console: &Arc<Console>) -> Result<Self, Failure> {
        let reader = Reader::from_request_parts(parts, console).await?;
        tokio::time::sleep(reader.session.probation_left()).await;
        let approver = Self { name: reader.session.approver(), guard: reader.guard.clone() };
        console.run(move |console| reader.confirm(console)).await.map(|()| approver)
    }
}
