use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_topics_request::CreatableTopic;
use kafka_protocol::messages::create_topics_response::{CreatableTopicConfigs, CreatableTopicResult};
use kafka_protocol::messages::{ApiKey, CreateTopicsRequest, CreateTopicsResponse};
use wings_metadata::TopicId;
use wings_service::TopicSpec;

use super::describe_configs::topic_entries;
use super::{Api, Call, repeated, text};
use crate::codes::Failure;

impl Api for CreateTopicsRequest {
    const KEY: ApiKey = ApiKey::CreateTopics;
    const VERSIONS: RangeInclusive<i16> = 2..=7;
    type Response = CreateTopicsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let (twice, mut seen) = (repeated(&self.topics, |topic| &topic.name), BTreeSet::new());
        let mut response = CreateTopicsResponse::default();
        for topic in self.topics.iter().filter(|topic| seen.insert(&topic.name)) {
            let created = match twice.contains(&topic.name) {
                true => Err(Failure::named_twice()),
                false => create(call, topic, self.validate_only).await,
            };
            let result = created.unwrap_or_else(|failure| {
                let failure = Failure::of_admin(failure);
                CreatableTopicResult::default()
                    .with_error_code(failure.code())
                    .with_error_message(failure.message())
            });
            response.topics.push(result.with_name(topic.name.clone()));
        }
        response
    }
}

async fn create(
    call: &Call,
    topic: &CreatableTopic,
    validate_only: bool,
) -> Result<CreatableTopicResult, Failure> {
    let mut spec =
        TopicSpec { name: topic.name.to_string(), partitions: partitions(topic)?, ..TopicSpec::default() };
    for config in &topic.configs {
        let null =
            || Failure::new(ResponseError::InvalidConfig, format!("{:?} has no value", config.name.as_str()));
        spec.configs.insert(config.name.to_string(), config.value.as_ref().ok_or_else(null)?.to_string());
    }
    let new = call.scope().prepare_topic(spec).await?;
    let id = if validate_only { TopicId::nil() } else { call.scope().create_topic(&new).await?.id };
    let configs = topic_entries(&new.config).map(|entry| {
        CreatableTopicConfigs::default()
            .with_name(text(entry.name))
            .with_value(entry.value.as_deref().map(text))
            .with_read_only(entry.read_only)
            .with_config_source(entry.source)
    });
    Ok(CreatableTopicResult::default()
        .with_topic_id(id)
        .with_error_message(None)
        .with_num_partitions(new.partitions)
        .with_replication_factor(1)
        .with_configs(Some(configs.collect())))
}

/// Any replication factor and any brokers are accepted, since the stores keep the copies.
fn partitions(topic: &CreatableTopic) -> Result<Option<i32>, Failure> {
    let CreatableTopic { num_partitions, replication_factor, ref assignments, .. } = *topic;
    if assignments.is_empty() {
        if replication_factor < 1 && replication_factor != -1 {
            return Err(Failure::new(
                ResponseError::InvalidReplicationFactor,
                "the replication factor must be positive, or -1",
            ));
        }
        return Ok(Some(num_partitions).filter(|count| *count != -1));
    }
    if (num_partitions, replication_factor) != (-1, -1) {
        return Err(Failure::new(
            ResponseError::InvalidRequest,
            "with assignments, give no partition count or replication factor",
        ));
    }
    let count = assignments.len() as i32;
    let indexes: BTreeSet<i32> = assignments.iter().map(|assignment| assignment.partition_index).collect();
    if !indexes.into_iter().eq(0..count) {
        return Err(Failure::new(
            ResponseError::InvalidReplicaAssignment,
            "partitions are numbered from 0, with no gap",
        ));
    }
    Ok(Some(count))
}
