//! Follows each request to the end of its response: for the metrics, for its span, and so that shutdown can wait.

use std::convert::Infallible;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::{CONNECTION, CONTENT_TYPE, RETRY_AFTER};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use hyper::body::{Frame, SizeHint};
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use opentelemetry::context::FutureExt;
use sayso::config::CONSOLE_PATH;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};

use crate::metrics::Metrics;
use crate::traces::{self, Traces};

pub struct Requests {
    routes: TowerToHyperService<Router>,
    metrics: Arc<Metrics>,
    traces: Option<Arc<Traces>>,
    /// No new call is taken.
    draining: CancellationToken,
    /// No call is under way, so the streams that have no end of their own can go.
    drained: CancellationToken,
}

#[derive(Clone, Copy, PartialEq)]
enum Route {
    Mcp,
    Proxy,
    Console,
    Monitor,
    Other,
}

/// One request, from its head until it is dropped with its response's body.
struct Visit {
    requests: Arc<Requests>,
    route: Route,
    began: Instant,
    span: Option<opentelemetry::Context>,
    status: Option<StatusCode>,
}

struct Followed {
    body: Body,
    _visit: Visit,
}

struct Endless {
    body: Body,
    ended: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl Requests {
    pub fn new(routes: Router, metrics: Arc<Metrics>, traces: Option<Arc<Traces>>) -> Arc<Self> {
        let (draining, drained) = (CancellationToken::new(), CancellationToken::new());
        Arc::new(Self { routes: TowerToHyperService::new(routes), metrics, traces, draining, drained })
    }

    pub async fn handle(self: Arc<Self>, request: Request) -> Result<Response, Infallible> {
        let route = Route::of(request.uri().path());
        let only_listens = route.only_listens(&request);
        let mut visit = Visit::begin(&self, route, &request);
        let response = match &visit.span {
            _ if route.takes_calls() && self.draining.is_cancelled() => {
                let headers = [(RETRY_AFTER, "1"), (CONNECTION, "close")];
                (StatusCode::SERVICE_UNAVAILABLE, headers, "sayso is shutting down\n").into_response()
            }
            Some(span) => self.routes.call(request).with_context(span.clone()).await?,
            None => self.routes.call(request).await?,
        };
        visit.status = Some(response.status());
        if only_listens && response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == "text/event-stream") {
            let ended = Box::pin(self.drained.child_token().cancelled_owned());
            return Ok(response.map(|body| Body::new(Endless { body, ended })));
        }
        Ok(response.map(|body| Body::new(Followed { body, _visit: visit })))
    }

    /// Refuses new calls, and returns once those under way have been answered.
    pub async fn drain(&self) {
        self.draining.cancel();
        while self.metrics.in_flight.get() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    pub fn end_streams(&self) {
        self.drained.cancel();
    }
}

impl Route {
    fn of(path: &str) -> Self {
        match path.split('/').nth(1).unwrap_or_default() {
            "mcp" => Self::Mcp,
            "anthropic" | "openai" | "gemini" => Self::Proxy,
            "healthz" | "readyz" | "metrics" => Self::Monitor,
            _ if path.starts_with(CONSOLE_PATH) => Self::Console,
            _ => Self::Other,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Mcp => "mcp",
            Self::Proxy => "proxy",
            Self::Console => "console",
            Self::Monitor => "monitor",
            Self::Other => "other",
        }
    }

    fn takes_calls(self) -> bool {
        matches!(self, Self::Mcp | Self::Proxy)
    }

    /// Whether a stream in reply to `request` would go on for as long as its client stays.
    fn only_listens(self, request: &Request) -> bool {
        let subscribes = || request.headers().get("mcp-method").is_some_and(|name| name == "subscriptions/listen");
        matches!(self, Self::Mcp | Self::Console) && (request.method() == Method::GET || subscribes())
    }
}

impl Visit {
    fn begin(requests: &Arc<Requests>, route: Route, request: &Request) -> Self {
        requests.metrics.in_flight.inc_by(route.takes_calls().into());
        let traces = requests.traces.as_ref().filter(|_| route != Route::Monitor);
        let span = traces.map(|traces| traces.begin(request, route.name()));
        Self { requests: requests.clone(), route, began: Instant::now(), span, status: None }
    }
}

impl Drop for Visit {
    fn drop(&mut self) {
        let status = match self.status.map(|status| status.as_u16()) {
            None => "abandoned",
            Some(..300) => "2xx",
            Some(300..400) => "3xx",
            Some(400..500) => "4xx",
            Some(_) => "5xx",
        };
        self.requests.metrics.count_request(self.route.name(), status, self.began.elapsed());
        self.span.iter().for_each(|span| traces::end(span, self.status));
        self.requests.metrics.in_flight.dec_by(self.route.takes_calls().into());
    }
}

type Polled = Poll<Option<Result<Frame<Bytes>, axum::Error>>>;

impl hyper::body::Body for Followed {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        Pin::new(&mut self.body).poll_frame(context)
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl hyper::body::Body for Endless {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Polled {
        match Pin::new(&mut self.body).poll_frame(context) {
            Poll::Pending => self.ended.as_mut().poll(context).map(|()| None),
            frame => frame,
        }
    }
}
