//! A server reached over Streamable HTTP, or over the HTTP+SSE transport of 2024-11-05.

use std::sync::Arc;
use std::time::Duration;

use axum::http::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use parking_lot::Mutex;
use reqwest::Response;
use sayso::{ExposeSecret, SecretString};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use url::Url;

use super::body::{self, Position};
use super::link::{Link, Terms, Wire};
use super::{Context, server};
use crate::wire::revision::{self, MODERN};
use crate::wire::{Fault, Message, headers, id_key};

const FAREWELL: Duration = Duration::from_secs(1);
const RECONNECT: Duration = Duration::from_secs(1);

pub(super) struct Remote {
    client: reqwest::Client,
    url: Url,
    oauth: sayso_oauth::Upstream,
    standing: HeaderMap,
    state: Mutex<State>,
}

#[derive(Clone, Default)]
struct State {
    session: Option<HeaderValue>,
    version: Option<HeaderValue>,
    /// Where the old transport takes messages.
    endpoint: Option<Url>,
}

pub(super) fn connect(
    context: &Arc<Context>,
    url: &Url,
    headers: &HeaderMap,
    credentials: &[(String, SecretString)],
) -> Result<Arc<Link>, Fault> {
    for (name, value) in headers {
        if ["auth", "cookie", "key", "secret", "token"].iter().any(|word| name.as_str().contains(word)) {
            let secret = String::from_utf8_lossy(value.as_bytes()).into_owned().into();
            context.guard.conceal(&format!("header {name} of {}", context.server.name), &secret)?;
        }
    }
    let mut standing = headers.clone();
    standing.extend(credential_headers(credentials)?);
    let client = sayso_oauth::http_client().map_err(Fault::internal)?;
    let oauth = sayso_oauth::Upstream::new(&context.guard, url);
    let remote = Remote { client, url: url.clone(), oauth, standing, state: Mutex::default() };
    let link = Link::new(context, Wire::Http(Box::new(remote)));
    let (watched, unfinished) = (link.clone(), context.unfinished.subscribe());
    tokio::spawn(async move {
        watched.closed.cancelled().await;
        if let Some(http) = Http::of(&watched).filter(|http| http.remote.state.lock().session.is_some()) {
            drop(tokio::time::timeout(FAREWELL, http.send(Method::DELETE, None, &Terms::default())).await);
        }
        drop(unfinished);
    });
    Ok(link)
}

pub fn credential_headers(credentials: &[(String, SecretString)]) -> Result<HeaderMap, Fault> {
    let headers = credentials.iter().map(|(name, value)| server::header(name, value.expose_secret()));
    headers.collect::<Result<_, _>>().map_err(Fault::internal)
}

pub(super) fn start_request(link: &Arc<Link>, request: Message, terms: Terms, dropped: CancellationToken) {
    let link = link.clone();
    tokio::spawn(async move {
        let (Some(http), key) = (Http::of(&link), id_key(request.id())) else { return };
        tokio::select! {
            () = link.closed.cancelled() => {}
            () = dropped.cancelled() => {}
            outcome = http.request(&request, &key, &terms) => match outcome {
                Ok(()) => {}
                Err(fault) if fault.code == Fault::SESSION_LOST => {
                    link.finish(&key, Err(fault)).await;
                    // Other requests may have been acted on, so they are not told the same.
                    link.close(link.context.fault("lost its session"));
                }
                Err(fault) => link.finish(&key, Err(fault)).await,
            }
        }
    });
}

pub(super) fn start_sending(link: &Arc<Link>, message: Message) {
    let (link, unfinished) = (link.clone(), link.context.unfinished.subscribe());
    tokio::spawn(async move {
        if let Some(http) = Http::of(&link) {
            let sending = link.closed.run_until_cancelled(http.deliver(&message));
            if let Some(Err(fault)) = sending.await {
                link.context.log.note(fault);
            }
        }
        drop(unfinished);
    });
}

impl Remote {
    pub fn is_modern(&self) -> bool {
        self.state.lock().version.as_ref().is_some_and(|version| version == MODERN)
    }
}

/// A link that goes over HTTP.
#[derive(Clone, Copy)]
pub(super) struct Http<'a> {
    link: &'a Arc<Link>,
    remote: &'a Remote,
}

impl<'a> Http<'a> {
    pub fn of(link: &'a Arc<Link>) -> Option<Self> {
        match &link.wire {
            Wire::Http(remote) => Some(Self { link, remote }),
            Wire::Process(_) => None,
        }
    }

    pub fn speak(self, version: &str) {
        self.remote.state.lock().version = version.parse().ok();
    }

    /// Sends a notification or a response, and waits until the server has it.
    pub async fn deliver(self, message: &Message) -> Result<(), Fault> {
        self.send(Method::POST, Some(message), &Terms::default()).await.map(drop)
    }

    /// Keeps open the stream on which a legacy server speaks unasked, if it offers one.
    pub fn listen(self) {
        if self.remote.state.lock().endpoint.is_some() {
            return;
        }
        let link = self.link.clone();
        tokio::spawn(self.link.closed.clone().run_until_cancelled_owned(async move {
            let (Some(http), mut position) = (Http::of(&link), Position::default()) else { return };
            loop {
                match http.get(&position).await {
                    Ok(stream) if body::is_event_stream(&stream) => {
                        drop(body::read_events(&link, stream, None, &mut position).await);
                    }
                    Ok(refusal) if !refusal.status().is_server_error() => return,
                    _ => {}
                }
                tokio::time::sleep(position.retry.unwrap_or(RECONNECT)).await;
            }
        }));
    }

    /// Switches to the old transport, in which one stream carries all answers and names where to post.
    pub async fn fall_back(self) -> Result<(), Fault> {
        let context = &self.link.context;
        let stream = self.get(&Position::default()).await?;
        if !body::is_event_stream(&stream) {
            return Err(self.refusal(stream.status()));
        }
        let (link, (named, endpoint)) = (self.link.clone(), oneshot::channel());
        tokio::spawn(self.link.closed.clone().run_until_cancelled_owned(async move {
            let mut position = Position { endpoint: Some(named), ..Position::default() };
            let ended = body::read_events(&link, stream, None, &mut position).await;
            link.close(ended.err().unwrap_or_else(|| link.context.fault("closed its event stream")));
        }));
        let endpoint = endpoint.await.ok().and_then(|endpoint: String| self.remote.url.join(&endpoint).ok());
        // Credentials go with each message, so they must stay with this server.
        let endpoint = endpoint.filter(|endpoint| endpoint.origin() == self.remote.url.origin());
        self.remote.state.lock().endpoint = Some(endpoint.ok_or_else(|| context.fault("named no usable endpoint"))?);
        Ok(())
    }

    async fn request(self, request: &Message, key: &str, terms: &Terms) -> Result<(), Fault> {
        let State { session, endpoint, .. } = self.remote.state.lock().clone();
        let mut response = self.send(Method::POST, Some(request), terms).await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.is_some() {
            return Err(Fault { code: Fault::SESSION_LOST, ..self.link.context.fault("lost its session") });
        }
        if endpoint.is_some() && status.is_success() {
            return Ok(());
        }
        if request.method() == "initialize" {
            self.remote.state.lock().session = response.headers().get(headers::SESSION).cloned();
        }
        let mut position = Position::default();
        if body::is_event_stream(&response) {
            loop {
                let ended = body::read_events(self.link, response, Some(key), &mut position).await;
                // A legacy server may drop the stream and expect the client to come back for the rest.
                if !self.link.awaits(key) || !std::mem::take(&mut position.resumable) {
                    ended?;
                    break;
                }
                tokio::time::sleep(position.retry.unwrap_or(RECONNECT)).await;
                response = self.get(&position).await?;
                position.resumable = body::is_event_stream(&response);
            }
        } else if body::is_json(&response) && !matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) {
            body::read_json(self.link, response, key).await?;
        }
        if self.link.awaits(key) { Err(self.refusal(status)) } else { Ok(()) }
    }

    fn refusal(self, status: StatusCode) -> Fault {
        let context = &self.link.context;
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                let address = format!("{}{}", self.remote.url.origin().ascii_serialization(), self.remote.url.path());
                context.fault(format_args!("answered {status}: check its credentials, or run `sayso login {address}`"))
            }
            _ if status.is_success() => context.fault("ended its response without an answer"),
            _ if status.is_client_error() => {
                Fault { code: Fault::INVALID_REQUEST, ..context.fault(format_args!("answered {status}")) }
            }
            _ => context.fault(format_args!("answered {status}")),
        }
    }

    async fn get(self, position: &Position) -> Result<Response, Fault> {
        let last = position.last_id.as_ref().and_then(|id| server::header("last-event-id", id).ok());
        self.send(Method::GET, None, &Terms { headers: last.into_iter().collect(), ..Terms::default() }).await
    }

    async fn send(self, method: Method, message: Option<&Message>, terms: &Terms) -> Result<Response, Fault> {
        let Remote { client, url, oauth, standing, state } = self.remote;
        let State { session, version, endpoint } = state.lock().clone();
        let mut all = standing.clone();
        all.extend(terms.headers.clone());
        all.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        all.extend(session.map(|session| (headers::SESSION, session)));
        all.extend(version.map(|version| (headers::VERSION, version)));
        if let Some(message) = message {
            all.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
            if message.get(&["_meta", revision::VERSION]).is_some() {
                all.insert(headers::VERSION, HeaderValue::from_static(MODERN));
                all.extend(headers::standard(message));
            }
        }
        let (mut url, mut tries) = (endpoint.unwrap_or_else(|| url.clone()), 0);
        loop {
            tries += 1;
            let token = match &terms.permit {
                _ if all.contains_key(AUTHORIZATION) => Ok(None),
                Some(permit) => oauth.token_for(permit).await,
                None => oauth.standing_token().await,
            };
            let token =
                token.map_err(|error| self.link.context.quoting("has no usable sign-in", &error.to_string()))?;
            let mut request = client.request(method.clone(), url.clone()).headers(all.clone());
            if let Some(message) = message {
                request = request.body(message.text().to_owned());
            }
            if let Some(token) = &token {
                request = request.bearer_auth(token.expose_secret());
            }
            let response = request.send().await.map_err(|error| body::unreachable(&self.link.context, error))?;
            match (response.status(), token, moved_within_origin(&response)) {
                _ if tries > 2 => return Ok(response),
                (StatusCode::UNAUTHORIZED, Some(token), _) if oauth.rejected(&token).await.unwrap_or(false) => {}
                (StatusCode::FORBIDDEN, Some(_), _) => {
                    drop(oauth.forbidden(response.headers()).await);
                    return Ok(response);
                }
                (_, _, Some(moved)) => url = moved,
                _ => return Ok(response),
            }
        }
    }
}

/// Frameworks commonly redirect `/mcp` to `/mcp/`. Any other origin would be given the credentials.
fn moved_within_origin(response: &Response) -> Option<Url> {
    let keeps_method = matches!(response.status(), StatusCode::TEMPORARY_REDIRECT | StatusCode::PERMANENT_REDIRECT);
    let moved = response.url().join(response.headers().get("location")?.to_str().ok()?).ok()?;
    (keeps_method && moved.origin() == response.url().origin()).then_some(moved)
}
