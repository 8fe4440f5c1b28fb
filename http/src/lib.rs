//! The HTTP API. It translates requests for the service, and does nothing else.

pub mod api;
mod cluster;
mod error;
mod guard;
mod topics;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::routing::{get, post};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;
use wings_service::Scope;

/// Room for the largest schema, quoted as a JSON string.
const MAX_BODY_BYTES: usize = 4 << 20;

/// Serves until `stop` is cancelled, then finishes the requests that have begun.
pub async fn serve(listener: TcpListener, scope: Scope, stop: CancellationToken) -> std::io::Result<()> {
    let loopback = listener.local_addr()?.ip().is_loopback();
    let router = Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/v1/cluster", get(cluster::brokers))
        .route("/v1/gc", get(cluster::garbage_collection))
        .route("/v1/gc/resume", post(cluster::resume_garbage_collection))
        .route("/v1/topics", get(topics::list).post(topics::create))
        .route("/v1/topics/{name}", get(topics::describe).delete(topics::delete))
        .route("/v1/topics/{name}/compact", post(topics::compact))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(axum::middleware::from_fn_with_state(loopback, guard::refuse_web_pages))
        .with_state(scope);
    axum::serve(listener, router).with_graceful_shutdown(stop.cancelled_owned()).await
}
