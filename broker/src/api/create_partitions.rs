use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::create_partitions_request::CreatePartitionsTopic;
use kafka_protocol::messages::create_partitions_response::CreatePartitionsTopicResult;
use kafka_protocol::messages::{ApiKey, CreatePartitionsRequest, CreatePartitionsResponse};

use super::{Api, Call, repeated};
use crate::codes::{Failure, admin_status};

impl Api for CreatePartitionsRequest {
    const KEY: ApiKey = ApiKey::CreatePartitions;
    const VERSIONS: RangeInclusive<i16> = 0..=3;
    type Response = CreatePartitionsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let (twice, mut seen) = (repeated(&self.topics, |topic| &topic.name), BTreeSet::new());
        let mut response = CreatePartitionsResponse::default();
        for topic in self.topics.iter().filter(|topic| seen.insert(&topic.name)) {
            let (code, message) = admin_status(match twice.contains(&topic.name) {
                true => Err(Failure::named_twice()),
                false => grow(call, topic, self.validate_only).await,
            });
            let result = CreatePartitionsTopicResult::default().with_name(topic.name.clone());
            response.results.push(result.with_error_code(code).with_error_message(message));
        }
        response
    }
}

async fn grow(call: &Call, asked: &CreatePartitionsTopic, validate_only: bool) -> Result<(), Failure> {
    let topic = call.scope().topic(&asked.name).await?;
    let added = asked.count.saturating_sub(topic.partitions);
    if added > 0 && asked.assignments.as_ref().is_some_and(|given| given.len() != added as usize) {
        return Err(Failure::new(
            ResponseError::InvalidReplicaAssignment,
            format!("{added} assignments were expected"),
        ));
    }
    Ok(call.scope().add_partitions(&topic, asked.count, validate_only).await?)
}
