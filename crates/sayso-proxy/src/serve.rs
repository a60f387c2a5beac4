//! Carries each request to the provider, and its reply back.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, UPGRADE};
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bytes::Bytes;
use parking_lot::Mutex;
use sayso::envelope::Provider;
use sayso::{Config, Guard, Room};
use sayso_oauth::{Caller, Callers, origin};

use crate::Error;
use crate::client::{Client, header};
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::judge::Gatekeeper;
use crate::planner::AgentsModel;
use crate::reply::{self, Filter};
use crate::request::{self, Cache, Turn};
use crate::transport::Limits;
use crate::upstream::{self, Upstream, Vendor};

/// How the proxy is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub upstreams: Vec<Upstream>,
    /// For a proxy of one program, which needs no key: the folder that it runs in.
    pub folder: Option<PathBuf>,
    /// Whether each agent's own model is the planner.
    pub plans: bool,
}

struct Proxy {
    guard: Guard,
    options: Options,
    on_loopback: bool,
    http: reqwest::Client,
    callers: Callers,
    /// What was read under one version of the settings does not hold under the next.
    cache: Mutex<(Arc<Config>, Arc<Cache>)>,
}

/// Serves each vendor's APIs under its name. It needs the multi-threaded runtime.
pub fn router(guard: Guard, listening_on: SocketAddr, options: Options) -> Result<Router, Error> {
    let proxy = Proxy {
        options,
        on_loopback: listening_on.ip().is_loopback(),
        http: sayso_oauth::http_client()?,
        callers: Callers::new(&guard)?,
        cache: Mutex::new((guard.config(), Arc::default())),
        guard,
    };
    let routes = Vendor::ALL.into_iter().fold(Router::new(), |routes, vendor| {
        let handler = move |State(proxy), request| serve(proxy, vendor, request);
        routes.route(&format!("/{}/{{*path}}", vendor.name()), any(handler))
    });
    Ok(routes.with_state(Arc::new(proxy)))
}

async fn serve(proxy: Arc<Proxy>, vendor: Vendor, request: Request) -> Response {
    let error_form = match vendor {
        Vendor::Anthropic => Provider::Anthropic,
        Vendor::OpenAi => Provider::OpenAiChat,
        Vendor::Gemini => Provider::Gemini,
    };
    relay(&proxy, vendor, request).await.unwrap_or_else(|failure| failure.into_response(error_form))
}

async fn relay(proxy: &Proxy, vendor: Vendor, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let (config, cache) = proxy.current();
    let caller = proxy.identify(&config, &parts.headers).await?;
    let guard = caller.guard(&proxy.guard)?;
    if header(&parts.headers, UPGRADE.as_str()).is_some_and(|protocol| protocol != "h2c") {
        // On this status Codex goes on over HTTP.
        return Err(Failure::new(StatusCode::UPGRADE_REQUIRED, "a WebSocket cannot be inspected; use HTTP"));
    }
    let path = parts.uri.path().get(1 + vendor.name().len()..).unwrap_or_default();
    let endpoint = Endpoint::of(&parts.method, path).ok_or_else(|| {
        Failure::new(
            StatusCode::FORBIDDEN,
            "this endpoint is refused: it could carry a tool call that is not inspected",
        )
    })?;
    let address = upstream::address(&proxy.options.upstreams, vendor, path, parts.uri.query());
    let (mut headers, limits) = (upstream::end_to_end(&parts.headers), Limits::new(&config.proxy));
    let outgoing = proxy.http.request(parts.method.clone(), &address);
    let client = |provider| Client::new(guard.clone(), provider, caller, &parts, proxy.options.folder.clone());

    let is_turn = matches!(endpoint, Endpoint::Turn(_));
    let (room, (mut turn, body)) = match endpoint {
        Endpoint::Plain => {
            let has_body = !axum::body::HttpBody::is_end_stream(&body);
            let body = if has_body { reqwest::Body::wrap_stream(body.into_data_stream()) } else { Bytes::new().into() };
            return Ok(untouched(limits, limits.wait_for(outgoing.headers(headers).body(body).send()).await?));
        }
        Endpoint::Count => {
            let (body, _room) = limits.whole_request(&guard, &parts.headers, body).await?;
            headers.remove(CONTENT_LENGTH);
            let outgoing = outgoing.headers(headers).body(request::prepare_count(body)?);
            return Ok(untouched(limits, limits.wait_for(outgoing.send()).await?));
        }
        Endpoint::Kept(id) => (guard.room(0)?, (Turn::of_kept(client(Provider::OpenAiResponses), &id)?, Bytes::new())),
        Endpoint::Turn(provider) => {
            if is_compressed(&parts.headers) {
                return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the request uncompressed"));
            }
            let (body, room) = limits.whole_request(&guard, &parts.headers, body).await?;
            (room, request::prepare(&cache, client(provider), body)?)
        }
    };
    if proxy.options.plans && is_turn {
        let (provider, model, runtime) = (turn.client.provider, turn.model.clone(), tokio::runtime::Handle::current());
        let (http, headers) = (proxy.http.clone(), headers.clone());
        let planner = AgentsModel { provider, http, runtime, limits, address, headers, model };
        turn.conversation = turn.conversation.with_planner(planner);
    }
    if let Some(confirmed) = turn.replay(path, parts.uri.query())? {
        return filtered(limits, turn, room, confirmed).await;
    }
    headers.remove(CONTENT_LENGTH);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let response = limits.wait_for(outgoing.headers(headers).body(body).send()).await?;
    filtered(limits, turn, room, response).await
}

impl Proxy {
    fn current(&self) -> (Arc<Config>, Arc<Cache>) {
        let mut current = self.cache.lock();
        let config = self.guard.config();
        if !Arc::ptr_eq(&current.0, &config) {
            *current = (config, Arc::default());
        }
        current.clone()
    }

    async fn identify(&self, config: &Config, headers: &HeaderMap) -> Result<Caller, Failure> {
        let callers = &self.callers;
        let is_local = self.on_loopback && (callers.is_open() || self.options.folder.is_some());
        let forbidden = |why| Err(Failure::new(StatusCode::FORBIDDEN, why));
        if !origin::is_trusted(headers, &config.mcp.hosts, !is_local) {
            return forbidden("this Host or Origin is not allowed (hosts under [mcp] in sayso.toml)");
        }
        match (is_local, callers.is_open()) {
            (true, _) => Ok(Caller::local()),
            (false, true) => forbidden("beyond loopback the proxy serves only the [callers] of sayso.toml"),
            (false, false) => {
                let caller = callers.identify(header(headers, "x-sayso-key"), "").await;
                caller.map_err(|rejection| Failure::new(rejection.status, format_args!("x-sayso-key: {rejection}")))
            }
        }
    }
}

fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get_all(CONTENT_ENCODING).iter().any(|encoding| encoding != "identity")
}

fn untouched(limits: Limits, response: reqwest::Response) -> Response {
    (response.status(), upstream::end_to_end(response.headers()), limits.pass(response)).into_response()
}

async fn filtered(limits: Limits, turn: Turn, room: Room, response: reqwest::Response) -> Result<Response, Failure> {
    let status = response.status();
    if status.is_client_error() || status.is_server_error() {
        return Ok(untouched(limits, response));
    }
    let mut headers = upstream::end_to_end(response.headers());
    // A client that followed a redirect would leave the proxy behind.
    if !status.is_success() || is_compressed(&headers) {
        return Err(Failure::of_upstream("the provider redirected or compressed its reply, so it cannot be inspected"));
    }
    let kind = header(&headers, CONTENT_TYPE.as_str()).unwrap_or_default();
    let is_stream = kind.contains("event-stream") || (turn.streams && !kind.contains("json"));
    let (provider, mut judge) = (turn.client.provider, Gatekeeper::new(turn, room));
    let body = if is_stream {
        limits.stream(Filter::new(provider, limits.bytes), judge, response)
    } else {
        let (whole, _presence) = (limits.whole_reply(&headers, response).await?, judge.presence());
        // Apart from this task, which ends if the client goes while a person decides.
        let judged =
            async move { Ok::<_, Failure>(reply::whole(provider, &whole, &mut judge)?.map_or(whole, Bytes::from)) };
        tokio::spawn(opentelemetry::context::FutureExt::with_current_context(judged))
            .await
            .map_err(|_| sayso::Error::Panic)??
            .into()
    };
    headers.remove(CONTENT_LENGTH);
    Ok((status, headers, body).into_response())
}
