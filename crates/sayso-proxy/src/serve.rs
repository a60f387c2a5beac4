//! Carries each request to the provider, and its reply back.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, UPGRADE};
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::any;
use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use sayso::Guard;
use sayso::envelope::{Fencer, Provider};
use sayso_oauth::{Callers, origin};
use tokio::sync::mpsc;

use crate::Error;
use crate::client::{Client, header};
use crate::endpoint::Endpoint;
use crate::failure::Failure;
use crate::judge::Gatekeeper;
use crate::reply::{self, Filter};
use crate::request::{self, Cache, Turn};
use crate::upstream::{self, Upstream, Vendor};

/// A stream is never silent for longer than this.
const KEEP_ALIVE: Duration = Duration::from_secs(5);

/// How the proxy is set up.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub upstreams: Vec<Upstream>,
    /// Where the tools of a client that does not say so act on this machine.
    pub folder: Option<PathBuf>,
}

pub(crate) struct Proxy {
    pub guard: Guard,
    pub fencer: Fencer,
    pub cache: Cache,
    pub options: Options,
    callers: Callers,
    on_loopback: bool,
    http: reqwest::Client,
}

/// Serves each vendor's APIs under its name. It needs the multi-threaded runtime.
pub fn router(guard: Guard, listening_on: SocketAddr, options: Options) -> Result<Router, Error> {
    let proxy = Proxy {
        fencer: Fencer::keyed(&guard.mac("proxy fence", &[])),
        cache: Cache::default(),
        options,
        callers: Callers::new(&guard)?,
        on_loopback: listening_on.ip().is_loopback(),
        http: sayso_oauth::http_client()?,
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
    relay(proxy, vendor, request).await.unwrap_or_else(|failure| failure.into_response(error_form))
}

async fn relay(proxy: Arc<Proxy>, vendor: Vendor, request: Request) -> Result<Response, Failure> {
    let (parts, body) = request.into_parts();
    let caller = proxy.identify(&parts).await?;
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
    let mut headers = upstream::end_to_end(&parts.headers);
    let outgoing = proxy.http.request(parts.method.clone(), address);
    let client = |provider| Client::new(&proxy, provider, caller, &parts);

    let (turn, body) = match endpoint {
        Endpoint::Plain => {
            let has_body = !axum::body::HttpBody::is_end_stream(&body);
            let body = if has_body { reqwest::Body::wrap_stream(body.into_data_stream()) } else { Bytes::new().into() };
            return Ok(untouched(outgoing.headers(headers).body(body).send().await?));
        }
        Endpoint::Kept(id) => (Turn::of_kept(&proxy, client(Provider::OpenAiResponses), id)?, Bytes::new()),
        Endpoint::Turn(provider) => {
            if is_compressed(&parts.headers) {
                return Err(Failure::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, "send the request uncompressed"));
            }
            let broken = |_| Failure::of_request("the request broke off");
            let chunks = body.into_data_stream().map(|chunk| chunk.map_err(broken));
            let body = proxy.gather(&parts.headers, chunks, StatusCode::PAYLOAD_TOO_LARGE).await?;
            request::prepare(&proxy, client(provider), body)?
        }
    };
    headers.remove(CONTENT_LENGTH);
    headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
    let response = outgoing.headers(headers).body(body).send().await?;
    filtered(&proxy, turn, response).await
}

impl Proxy {
    /// The caller's name; empty for this machine's user.
    async fn identify(&self, parts: &Parts) -> Result<String, Failure> {
        let key = header(&parts.headers, "x-sayso-key");
        let is_local = self.on_loopback && (key.is_none() || self.callers.is_open());
        let forbidden = |why| Err(Failure::new(StatusCode::FORBIDDEN, why));
        if !origin::is_trusted(&parts.headers, &self.guard.config().mcp.hosts, !is_local) {
            return forbidden("this Host or Origin is not allowed (hosts under [mcp] in sayso.toml)");
        }
        match (is_local, self.callers.is_open()) {
            (true, _) => Ok(String::new()),
            (false, true) => forbidden("beyond loopback the proxy serves only the [callers] of sayso.toml"),
            (false, false) => match self.callers.identify(key, "").await {
                Ok(caller) => Ok(caller.name().to_owned()),
                Err(rejection) => Err(Failure::new(rejection.status, format_args!("x-sayso-key: {rejection}"))),
            },
        }
    }

    async fn gather(
        &self,
        headers: &HeaderMap,
        mut chunks: impl Stream<Item = Result<Bytes, Failure>> + Unpin,
        if_too_large: StatusCode,
    ) -> Result<Bytes, Failure> {
        let limit = self.guard.config().proxy.max_message_bytes;
        let fits = |length: usize| match length <= limit {
            true => Ok(length),
            false => {
                Err(Failure::new(if_too_large, format_args!("a message is over proxy.max_message_bytes ({limit})")))
            }
        };
        let announced = header(headers, CONTENT_LENGTH.as_str()).and_then(|length| length.parse().ok());
        let mut whole = Vec::with_capacity(fits(announced.unwrap_or(0))?);
        while let Some(chunk) = chunks.next().await.transpose()? {
            fits(whole.len() + chunk.len())?;
            whole.extend_from_slice(&chunk);
        }
        Ok(whole.into())
    }
}

fn is_compressed(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity")
}

fn untouched(response: reqwest::Response) -> Response {
    let (status, headers) = (response.status(), upstream::end_to_end(response.headers()));
    (status, headers, Body::from_stream(response.bytes_stream())).into_response()
}

async fn filtered(proxy: &Proxy, turn: Turn, response: reqwest::Response) -> Result<Response, Failure> {
    let (status, mut headers) = (response.status(), upstream::end_to_end(response.headers()));
    if status.is_client_error() || status.is_server_error() {
        return Ok(untouched(response));
    }
    // A client that followed a redirect would leave the proxy behind.
    if !status.is_success() || is_compressed(&headers) {
        return Err(Failure::of_upstream("the provider redirected or compressed its reply, so it cannot be inspected"));
    }
    let is_stream = header(&headers, CONTENT_TYPE.as_str()).map_or(turn.streams, |kind| kind.contains("event-stream"));
    let (provider, mut judge) = (turn.client.provider, Gatekeeper::new(turn));
    let body = if is_stream {
        streamed(Filter::new(provider, proxy.guard.config().proxy.max_message_bytes), judge, response)
    } else {
        let chunks = response.bytes_stream().map(|chunk| Ok(chunk?));
        let whole = proxy.gather(&headers, chunks, StatusCode::BAD_GATEWAY).await?;
        reply::whole(provider, &whole, &mut judge)?.map_or(whole, Bytes::from).into()
    };
    headers.remove(CONTENT_LENGTH);
    Ok((status, headers, body).into_response())
}

/// The filter has a task of its own, so that the stream is kept alive while it waits for a person.
fn streamed(mut filter: Filter, mut judge: Gatekeeper, mut response: reqwest::Response) -> Body {
    let (provider, keep_alive) = (filter.provider(), filter.keep_alive());
    let (sender, receiver) = mpsc::channel::<String>(16);
    tokio::spawn(async move {
        loop {
            let chunk = tokio::select! {
                chunk = response.chunk() => chunk,
                () = sender.closed() => return,
            };
            let mut events = String::new();
            let goes_on = match chunk {
                Ok(Some(chunk)) => filter.push(&chunk, &mut judge, &mut events).map(|()| true),
                Ok(None) => filter.finish(&mut judge, &mut events).map(|()| false),
                Err(error) => Err(error.into()),
            };
            let goes_on = goes_on.map_err(|failure| events += &failure.into_event(provider)).unwrap_or(false);
            if (!events.is_empty() && sender.send(events).await.is_err()) || !goes_on {
                return;
            }
        }
    });
    Body::from_stream(stream::unfold(receiver, move |mut receiver| async move {
        let events =
            tokio::time::timeout(KEEP_ALIVE, receiver.recv()).await.unwrap_or_else(|_| Some(keep_alive.into()));
        Some((Ok::<_, std::convert::Infallible>(events?), receiver))
    }))
}
