//! `/healthz`, `/readyz` and `/metrics`. They need no sign-in, so they name no cause and spare the store.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::get;
use sayso::{Guard, Report};

use crate::metrics::Metrics;
use crate::sampled::Sampled;
use crate::say;

pub struct Monitor {
    metrics: Arc<Metrics>,
    store_works: Sampled<bool>,
    waiting: Sampled<Option<usize>>,
    stopping: AtomicBool,
}

impl Monitor {
    pub fn new(guard: &Guard, metrics: Arc<Metrics>) -> Arc<Self> {
        let (checked, counted) = (guard.clone(), guard.clone());
        let (failures, worked) = (metrics.clone(), Arc::new(AtomicBool::new(true)));
        let check = move || {
            let outcome = checked.check_store().inspect_err(|_| failures.count(&Report::StoreFailed));
            match (worked.swap(outcome.is_ok(), Ordering::Relaxed), &outcome) {
                (true, Err(error)) => say(format_args!("not ready: {error}")),
                (false, Ok(())) => say("ready again"),
                _ => {}
            }
            outcome.is_ok()
        };
        let count = move || counted.tenants().map(|tenant| tenant.ok()?.waiting_count().ok()).sum();
        Arc::new(Self {
            metrics,
            store_works: Sampled::every(Duration::from_secs(1), check),
            waiting: Sampled::every(Duration::from_secs(5), count),
            stopping: AtomicBool::new(false),
        })
    }

    /// Fails readiness from now on.
    pub fn stop(&self) {
        self.stopping.store(true, Ordering::Relaxed);
    }

    pub fn health_routes(self: &Arc<Self>) -> Router {
        Router::new().route("/healthz", get("ok\n")).route("/readyz", get(readiness)).with_state(self.clone())
    }

    pub fn metrics_route(self: &Arc<Self>) -> Router {
        Router::new().route("/metrics", get(metrics)).with_state(self.clone())
    }
}

async fn readiness(State(monitor): State<Arc<Monitor>>) -> (StatusCode, &'static str) {
    if monitor.stopping.load(Ordering::Relaxed) {
        (StatusCode::SERVICE_UNAVAILABLE, "shutting down\n")
    } else if monitor.store_works.get().await == Some(true) {
        (StatusCode::OK, "ready\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "the store takes no writes\n")
    }
}

async fn metrics(State(monitor): State<Arc<Monitor>>) -> impl IntoResponse {
    // While the store is down the last count stands.
    if let Some(Some(waiting)) = monitor.waiting.get().await {
        monitor.metrics.waiting.set(waiting.try_into().unwrap_or(i64::MAX));
    }
    ([(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], monitor.metrics.text())
}
