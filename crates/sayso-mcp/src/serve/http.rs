//! Serves clients of both eras over Streamable HTTP.

use std::net::SocketAddr;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, Request, State};
use axum::http::header::{ALLOW, AUTHORIZATION, CONTENT_TYPE, HOST};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use futures_util::{StreamExt, stream};
use sayso::Guard;
use sayso_oauth::{Caller, Callers, origin};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::registry::{Registered, Registration};
use super::response::{self, refusal};
use super::sessions::{Id, Key, Open, Sessions};
use super::{BACKLOG, body, complaint, hand_over};
use crate::relay::{Client, Session, Transport, check_kept};
use crate::wire::revision::{self, CLIENT_INFO, Era};
use crate::wire::{Fault, Kind, Message, headers};
use crate::{Error, Gateway, Server};

const METADATA: &str = "/.well-known/oauth-protected-resource";

struct Endpoints {
    gateway: Gateway,
    servers: Vec<Server>,
    callers: Callers,
    sessions: Sessions,
}

/// A request whose sender is known.
struct Visit {
    endpoints: Arc<Endpoints>,
    caller: Caller,
    /// That of the caller's tenant.
    guard: Guard,
    /// The one server that the path names.
    endpoint: Option<String>,
    headers: HeaderMap,
}

/// Serves all configured servers at `/mcp`, and each by itself at `/mcp/NAME`.
pub fn router(guard: Guard, listening_on: SocketAddr, sessions: Sessions) -> Result<Router, Error> {
    let (servers, callers) = (Server::configured(&guard.config())?, Callers::new(&guard)?);
    if servers.is_empty() {
        let none = || async { refusal(StatusCode::NOT_FOUND, "null", &Fault::invalid_request(Error::NoServers)) };
        return Ok(Router::new().route("/mcp", any(none)));
    }
    if callers.is_open() && !listening_on.ip().is_loopback() {
        return Err(Error::OpenToAll(listening_on));
    }
    let endpoints = Endpoints { gateway: Gateway::new(guard), servers, callers, sessions };
    Ok(Router::new()
        .route("/mcp", any(serve))
        .route("/mcp/", any(serve))
        .route("/mcp/{server}", any(serve))
        .route(METADATA, get(metadata))
        .route(&format!("{METADATA}/{{*resource}}"), get(metadata))
        .with_state(Arc::new(endpoints)))
}

async fn metadata(State(endpoints): State<Arc<Endpoints>>, request: Request) -> Response {
    let path = request.uri().path().strip_prefix(METADATA).filter(|path| !path.is_empty()).unwrap_or("/mcp");
    match endpoints.callers.resource_metadata(&address(request.headers(), path)) {
        Some(document) => axum::Json(document).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}

async fn serve(State(endpoints): State<Arc<Endpoints>>, server: Option<Path<String>>, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    if !origin::is_trusted(&parts.headers, &endpoints.gateway.settings.hosts, !endpoints.callers.is_open()) {
        let fault = Fault::invalid_request("this Host or Origin is not allowed (hosts under [mcp] in sayso.toml)");
        return refusal(StatusCode::FORBIDDEN, "null", &fault);
    }
    let caller =
        match endpoints.callers.identify(bearer(&parts.headers), &address(&parts.headers, parts.uri.path())).await {
            Ok(caller) => caller,
            Err(rejection) => return rejection.into_response(),
        };
    let guard = match caller.guard(&endpoints.gateway.guard) {
        Ok(guard) => guard,
        Err(error) => return refusal(StatusCode::SERVICE_UNAVAILABLE, "null", &error.into()),
    };
    let visit = Visit { endpoints, caller, guard, endpoint: server.map(|Path(name)| name), headers: parts.headers };
    if visit.servers().next().is_none() {
        return refusal(StatusCode::NOT_FOUND, "null", &Fault::invalid_request("this caller has no such server"));
    }
    let is_endless = parts.method == Method::GET || text(&visit.headers, "mcp-method") == Some("subscriptions/listen");
    let outcome = match (parts.method, visit.session_key()) {
        (Method::POST, _) => visit.post(body).await,
        (Method::GET, Some(key)) => visit.stream(&key),
        (Method::DELETE, Some(key)) => visit.end(&key),
        _ => Ok((StatusCode::METHOD_NOT_ALLOWED, [(ALLOW, "POST")]).into_response()),
    };
    outcome
        .map_or_else(|refusal| *refusal, |response| if is_endless { visit.while_entitled(response) } else { response })
}

impl Visit {
    /// Ends a stream once its caller would no longer be given it.
    fn while_entitled(self, response: Response) -> Response {
        let lapse = async move { self.endpoints.callers.lapse(bearer(&self.headers), &self.caller).await };
        response.map(|body| Body::from_stream(body.into_data_stream().take_until(lapse)))
    }

    async fn post(&self, body: Body) -> Result<Response, Box<Response>> {
        let bad = |status, id: &str, fault: Fault| Box::new(refusal(status, id, &fault));
        // A page may post other types without the browser asking the gateway first.
        if !text(&self.headers, CONTENT_TYPE)
            .is_some_and(|given| given.to_ascii_lowercase().starts_with("application/json"))
        {
            return Err(bad(
                StatusCode::UNSUPPORTED_MEDIA_TYPE,
                "null",
                Fault::invalid_request("the body must be application/json"),
            ));
        }
        let frame = body::read(&self.guard, body, self.endpoints.gateway.settings.max_message_bytes).await?;
        let status = if frame.is_oversized() { StatusCode::PAYLOAD_TOO_LARGE } else { StatusCode::BAD_REQUEST };
        let (mut messages, is_batch) = frame.parse();
        let (sink, replies) = mpsc::channel(BACKLOG);
        let names_modern =
            text(&self.headers, headers::VERSION).is_some_and(|named| !revision::LEGACY.contains(&named));
        let is_modern =
            |message: &Message| names_modern && message.method() != "initialize" || Era::of(message) == Era::Modern;

        let (open, minted) = match messages.first().filter(|_| !is_batch) {
            Some(Err(malformed)) if !malformed.is_response => {
                return Err(Box::new(response::json(status, complaint(malformed).into_text())));
            }
            Some(Ok(message)) if is_modern(message) && message.kind() == Kind::Notification => {
                return Ok(StatusCode::ACCEPTED.into_response());
            }
            Some(Ok(message)) if is_modern(message) && message.kind() == Kind::Request => {
                let checked = headers::check_standard(&self.headers, message);
                checked.map_err(|fault| bad(StatusCode::BAD_REQUEST, message.id(), fault))?;
                let program = message.string(&["_meta", CLIENT_INFO, "name"]).unwrap_or_default();
                let open = self.open(Id::Program(program.into_owned()), message)?;
                if let Some(Ok(message)) = messages.pop() {
                    open.session.receive(message, &sink, Some(headers::given_parameters(&self.headers)));
                }
                drop(sink);
                return Ok(response::answer(replies, Vec::new(), 1, false, Era::Modern).await);
            }
            Some(Ok(message)) if message.method() == "initialize" => {
                let id =
                    crate::random_id().map_err(|fault| bad(StatusCode::INTERNAL_SERVER_ERROR, message.id(), fault))?;
                (self.open(Id::Legacy(id.clone()), message)?, Some(id))
            }
            first => {
                let id = first.and_then(|first| first.as_ref().ok()).map_or("null", Message::id);
                let missing = || bad(StatusCode::BAD_REQUEST, id, Fault::invalid_request("Mcp-Session-Id is missing"));
                (self.existing(&self.session_key().ok_or_else(missing)?)?, None)
            }
        };
        let awaited = messages.iter().flatten().filter(|message| message.kind() == Kind::Request).count();
        let complaints = hand_over(&open.session, messages, &sink);
        drop(sink);
        let mut response = response::answer(replies, complaints, awaited, is_batch, Era::Legacy).await;
        response.headers_mut().extend(minted.and_then(|id| Some((headers::SESSION, id.parse().ok()?))));
        Ok(response)
    }

    /// The stream of what belongs to no request. A client whose connection broke may open another.
    fn stream(&self, key: &Key) -> Result<Response, Box<Response>> {
        let (open, replaced) = (self.existing(key)?, CancellationToken::new());
        *open.stream.lock() = Some(replaced.clone().drop_guard());
        let messages = stream::once(open.standing.clone().lock_owned())
            .flat_map(|mut standing| stream::poll_fn(move |context| standing.poll_recv(context)));
        Ok(response::events(messages.take_until(async move {
            replaced.run_until_cancelled(open.session.ending()).await;
        })))
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        let named = |server: &&Server| self.endpoint.as_deref().is_none_or(|name| name == server.name());
        self.endpoints.servers.iter().filter(named).filter(|server| self.caller.may_use(server.name(), None))
    }

    fn key(&self, id: Id) -> Key {
        Key { caller: self.caller.clone(), endpoint: self.endpoint.clone(), id }
    }

    fn session_key(&self) -> Option<Key> {
        text(&self.headers, headers::SESSION).map(|id| self.key(Id::Legacy(id.to_owned())))
    }

    fn end(&self, key: &Key) -> Result<Response, Box<Response>> {
        self.existing(key)?;
        self.endpoints.sessions.end(key);
        self.registration(key).iter().try_for_each(Registration::withdraw).map_err(unavailable("null"))?;
        Ok(StatusCode::OK.into_response())
    }

    fn existing(&self, key: &Key) -> Result<Arc<Open>, Box<Response>> {
        let unknown = || refusal(StatusCode::NOT_FOUND, "null", &Fault::invalid_request("Session not found")).into();
        match self.endpoints.sessions.get(key) {
            Some(open) => Ok(open),
            None => self.start(key, None).map_err(unavailable("null"))?.ok_or_else(unknown),
        }
    }

    /// The session of `request`, which may be its first.
    fn open(&self, id: Id, request: &Message) -> Result<Arc<Open>, Box<Response>> {
        check_kept(request).map_err(|fault| refusal(StatusCode::PAYLOAD_TOO_LARGE, request.id(), &fault))?;
        let key = self.key(id);
        let start = || {
            // What is allowed for a conversation ends with its session.
            let conversation = self.caller.conversation(&format!("mcp-{}", crate::random_id()?));
            let initialize = matches!(key.id, Id::Legacy(_)).then(|| request.text().to_owned());
            self.start(&key, Some(Registered { conversation, initialize }))?
                .ok_or_else(|| Fault::internal("no session"))
        };
        self.endpoints.sessions.get(&key).map_or_else(start, Ok).map_err(unavailable(request.id()))
    }

    /// Starts the session that another replica has under `key`, or else the `new` one.
    fn start(&self, key: &Key, new: Option<Registered>) -> Result<Option<Arc<Open>>, Fault> {
        let (registration, is_new) = (self.registration(key), new.is_some());
        let registered = registration.as_ref().map_or(Ok(new.clone()), |registration| registration.renew(new))?;
        let Some(Registered { conversation, initialize }) = registered else { return Ok(None) };
        let gateway = Gateway { guard: self.guard.clone(), ..self.endpoints.gateway.clone() };
        let transport = if matches!(key.id, Id::Legacy(_)) { Transport::HttpSession } else { Transport::HttpShared };
        let make = || {
            let (standing, receiver) = mpsc::channel(BACKLOG);
            let client = Client { transport, caller: self.caller.clone(), conversation, standing };
            let session = Session::new(&gateway, self.servers().cloned().collect(), self.endpoint.is_none(), client);
            initialize.filter(|_| !is_new).into_iter().for_each(|text| session.take_over(&Message::outline(text)));
            (session, receiver)
        };
        self.endpoints.sessions.open(key, gateway.settings.max_sessions, registration, make).map(Some)
    }

    fn registration(&self, key: &Key) -> Option<Registration> {
        Registration::new(&self.guard, &format!("{:?}", (self.caller.name(), &key.endpoint, &key.id)))
    }
}

fn unavailable(request_id: &str) -> impl Fn(Fault) -> Box<Response> {
    move |fault| Box::new(refusal(StatusCode::SERVICE_UNAVAILABLE, request_id, &fault))
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = text(headers, AUTHORIZATION)?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn text(headers: &HeaderMap, name: impl axum::http::header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// The URL that the client called, as far as its own headers say.
fn address(headers: &HeaderMap, path: &str) -> String {
    let scheme = if text(headers, "x-forwarded-proto") == Some("https") { "https" } else { "http" };
    format!("{scheme}://{}{path}", text(headers, HOST).unwrap_or("localhost"))
}
