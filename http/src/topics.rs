//! `/v1/topics`.

use axum::Json;
use axum::extract::rejection::JsonRejection;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use wings_metadata::{SchemaDefinition, SchemaFormat, Topic, Watermarks};
use wings_service::{Scope, TopicSpec, is_internal};

use crate::api::{CreateTopic, Offsets, TopicDetail, TopicSummary};
use crate::error::Result;

fn summary(topic: &Topic) -> TopicSummary {
    TopicSummary {
        name: topic.name.clone(),
        id: topic.id,
        partitions: topic.partitions,
        configs: topic.config.overrides().clone(),
        schema_id: topic.stored().schema,
    }
}

pub(crate) async fn list(State(scope): State<Scope>) -> Result<Json<Vec<TopicSummary>>> {
    Ok(Json(
        scope
            .topics()
            .await?
            .iter()
            .filter(|topic| !is_internal(&topic.name))
            .map(|topic| summary(topic))
            .collect(),
    ))
}

pub(crate) async fn create(
    State(scope): State<Scope>,
    body: std::result::Result<Json<CreateTopic>, JsonRejection>,
) -> Result<(StatusCode, Json<TopicSummary>)> {
    let Json(CreateTopic { name, partitions, configs, schema }) = body?;
    let schema = schema.map(|text| SchemaDefinition { format: SchemaFormat::Json, text });
    let new = scope.prepare_topic(TopicSpec { name, partitions, configs, schema }).await?;
    Ok((StatusCode::CREATED, Json(summary(&*scope.create_topic(&new).await?))))
}

pub(crate) async fn describe(
    State(scope): State<Scope>,
    Path(name): Path<String>,
) -> Result<Json<TopicDetail>> {
    let topic = scope.topic(&name).await?;
    let status = scope.status(&topic).await?;
    let offsets = |Watermarks { start, compacted_end, end, .. }| Offsets { start, compacted_end, end };
    let offsets = status.marks.into_iter().map(offsets).collect();
    Ok(Json(TopicDetail { summary: summary(&topic), offsets, predicate_failures: status.predicate_failures }))
}

pub(crate) async fn delete(
    State(scope): State<Scope>,
    Path(name): Path<String>,
) -> Result<Json<TopicSummary>> {
    let topic = scope.topic(&name).await?;
    scope.delete_topic(&topic).await?;
    Ok(Json(summary(&topic)))
}

pub(crate) async fn compact(
    State(scope): State<Scope>,
    Path(name): Path<String>,
) -> Result<Json<TopicDetail>> {
    scope.compact(&scope.topic(&name).await?).await?;
    describe(State(scope), Path(name)).await
}
