//! The public key sets. Each tenant signs with a key of its own.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use sayso::Guard;
use serde_json::Value;

pub fn routes(guard: Guard) -> Router {
    Router::new()
        .route("/.well-known/jwks.json", get(Json(guard.key_set())))
        .route("/tenants/{tenant}/jwks.json", get(of_tenant))
        .with_state(guard)
}

/// Only a configured tenant is opened, since opening one creates its store.
async fn of_tenant(State(guard): State<Guard>, Path(name): Path<String>) -> Result<Json<Value>, StatusCode> {
    if !guard.config().tenants().contains(name.as_str()) {
        return Err(StatusCode::NOT_FOUND);
    }
    let opened = tokio::task::spawn_blocking(move || guard.for_tenant(&name).ok()).await;
    opened.ok().flatten().map(|tenant| Json(tenant.key_set())).ok_or(StatusCode::SERVICE_UNAVAILABLE)
}
