//! `/v1/cluster` and `/v1/gc`.

use axum::Json;
use axum::extract::State;
use wings_metadata::Member;
use wings_service::Scope;

use crate::api::{BrokerState, BrokerSummary, GarbageCollection};
use crate::error::Result;

pub(crate) async fn brokers(State(scope): State<Scope>) -> Json<Vec<BrokerSummary>> {
    let summary = |Member { node, info, suspect, leaving }| BrokerSummary {
        node,
        state: match (suspect, leaving) {
            (true, _) => BrokerState::Suspect,
            (_, true) => BrokerState::Leaving,
            _ => BrokerState::Alive,
        },
        addresses: info.addresses,
        zone: info.zone,
        roles: info.roles,
    };
    Json(scope.members().all.iter().cloned().map(summary).collect())
}

pub(crate) async fn garbage_collection(State(scope): State<Scope>) -> Result<Json<GarbageCollection>> {
    Ok(Json(GarbageCollection { holds: scope.garbage_holds().await? }))
}

pub(crate) async fn resume_garbage_collection(State(scope): State<Scope>) -> Result<Json<GarbageCollection>> {
    scope.resume_garbage_collection().await?;
    garbage_collection(State(scope)).await
}
