//! The requests that begin and end a session: with a link, or through the identity provider.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderName, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse};
use sayso::Timestamp;
use sayso::config::CONSOLE_PATH;
use sayso_oauth::{Callback, SIGN_IN_LASTS, Staff};
use serde::Deserialize;

use super::checks::{self, Reader};
use super::links::SignIn;
use super::sessions::{LIFETIME, Secrets, Session, random_token};
use super::{Console, Failure};
use crate::Error;

/// The page to which the provider sends the browser back.
const RETURN_PAGE: &str = "signed-in";

#[derive(Deserialize)]
pub struct Link {
    code: String,
}

pub async fn with_link(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    Json(Link { code }): Json<Link>,
) -> Result<impl IntoResponse, Failure> {
    let sent = headers.clone();
    let attempt =
        move |console: &Console| Ok(console.redeem(&code, checks::session(console, &sent)?, Timestamp::now())?);
    match console.run(attempt).await? {
        SignIn::Welcome(secrets) => Ok(welcome(&console, &headers, secrets)),
        SignIn::Stale => Err(Failure(StatusCode::UNAUTHORIZED, "stale".to_owned())),
        SignIn::Stolen => Err(Failure(StatusCode::UNAUTHORIZED, "stolen".to_owned())),
    }
}

/// Replies with the provider's page. Nothing is stored: the browser keeps the one secret, in a cookie.
pub async fn begin(State(console): State<Arc<Console>>, headers: HeaderMap) -> Result<impl IntoResponse, Failure> {
    let secret = random_token()?;
    let page = console.offered_staff()?.1.begin(&secret).await.map_err(failed(StatusCode::BAD_GATEWAY))?;
    Ok(([cookie(&headers, &console.attempt_cookie(), &secret, SIGN_IN_LASTS)], page.to_string()))
}

pub async fn finish(
    State(console): State<Arc<Console>>,
    headers: HeaderMap,
    Json(callback): Json<Callback>,
) -> Result<impl IntoResponse, Failure> {
    let (name, (issuer, staff)) = (console.attempt_cookie(), console.offered_staff()?);
    let elsewhere = || Failure(StatusCode::UNAUTHORIZED, "this sign-in was not begun in this browser".to_owned());
    let secret = checks::cookies(&headers, &name).next().ok_or_else(elsewhere)?;
    let person = staff.finish(secret, &callback).await.map_err(failed(StatusCode::UNAUTHORIZED))?;
    if person.rules.is_empty() {
        let name = sayso::visible(&person.name);
        return Err(Failure(StatusCode::FORBIDDEN, format!("no rule under [staff] in sayso.toml lets {name} in")));
    }
    let secrets = console.run(|console| Ok(console.begin_session(&Session::of_staff(issuer, person))?)).await?;
    Ok((AppendHeaders([cookie(&headers, &name, "", Duration::ZERO)]), welcome(&console, &headers, secrets)))
}

pub async fn sign_out(State(console): State<Arc<Console>>, reader: Reader) -> Result<&'static str, Failure> {
    console.run(move |console| Ok(console.end_session(&reader.session.key)?)).await.map(|()| "Signed out.")
}

/// Sets the cookie, and replies with the token.
fn welcome(console: &Console, request: &HeaderMap, secrets: Secrets) -> impl IntoResponse + use<> {
    ([cookie(request, &console.address.cookie_name(), &secrets.cookie, LIFETIME)], secrets.token)
}

fn cookie(request: &HeaderMap, name: &str, value: &str, lifetime: Duration) -> (HeaderName, String) {
    let is_https = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:"));
    let (seconds, secure) = (lifetime.as_secs(), if is_https { "; Secure" } else { "" });
    let line = format!("{name}={value}; Path={CONSOLE_PATH}api/; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    (header::SET_COOKIE, line)
}

fn failed(status: StatusCode) -> impl Fn(sayso_oauth::Error) -> Failure {
    move |error| Failure(status, sayso::visible(&error.to_string()).into_owned())
}

impl Console {
    /// The issuer and its client under the settings in force, if they have `[staff]`.
    pub(super) fn staff(&self) -> Result<Option<(String, Arc<Staff>)>, Error> {
        let config = self.guard.config();
        let Some(settings) = &config.staff else { return Ok(None) };
        let mut made = self.staff.lock().unwrap_or_else(PoisonError::into_inner);
        if made.as_ref().is_none_or(|(under, _)| !Arc::ptr_eq(under, &config)) {
            let origin = config.approvals.console_url.as_ref().ok_or(Error::StaffWithoutUrl)?.0.origin();
            let redirect_uri = format!("{}{CONSOLE_PATH}{RETURN_PAGE}", origin.ascii_serialization());
            *made = Some((config.clone(), Staff::new(&self.guard, settings, redirect_uri)?.into()));
        }
        Ok(made.as_ref().map(|(_, staff)| (settings.issuer.clone(), staff.clone())))
    }

    fn offered_staff(&self) -> Result<(String, Arc<Staff>), Failure> {
        self.staff()?.ok_or_else(|| Failure(StatusCode::NOT_FOUND, "sayso.toml has no [staff]".to_owned()))
    }

    fn attempt_cookie(&self) -> String {
        self.address.cookie_name() + "-sign-in"
    }
}
