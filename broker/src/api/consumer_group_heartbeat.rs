use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::consumer_group_heartbeat_response::{Assignment, TopicPartitions};
use kafka_protocol::messages::{ApiKey, ConsumerGroupHeartbeatRequest, ConsumerGroupHeartbeatResponse};
use uuid::Uuid;
use wings_service::group::{self, ConsumerHeartbeatRequest, ConsumerHeartbeatResponse};

use super::{Api, Call, check_names, identity};
use crate::codes::Failure;

impl Api for ConsumerGroupHeartbeatRequest {
    const KEY: ApiKey = ApiKey::ConsumerGroupHeartbeat;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    type Response = ConsumerGroupHeartbeatResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        match heartbeat(self, call).await {
            Ok(answer) => ConsumerGroupHeartbeatResponse::default()
                .with_member_id(Some(answer.member_id.into()))
                .with_member_epoch(answer.member_epoch)
                .with_heartbeat_interval_ms(answer.heartbeat_interval_ms)
                .with_assignment(answer.assignment.map(describe)),
            Err(failure) => {
                let failure = Failure::of_coordinator(failure).replace_if(
                    true,
                    ResponseError::InvalidGroupId,
                    ResponseError::InvalidRequest,
                );
                ConsumerGroupHeartbeatResponse::default()
                    .with_error_code(failure.code())
                    .with_error_message(failure.message())
            }
        }
    }
}

async fn heartbeat(
    given: ConsumerGroupHeartbeatRequest,
    call: &Call,
) -> Result<ConsumerHeartbeatResponse, Failure> {
    let topics = given.subscribed_topic_names.iter().flatten().map(|name| &name.0);
    check_names(
        [&given.member_id].into_iter().chain(&given.instance_id).chain(&given.rack_id).chain(topics),
    )?;
    let owned = given.topic_partitions.map(|topics| {
        topics.into_iter().map(|topic| (topic.topic_id, topic.partitions.into_iter().collect())).collect()
    });
    let request = ConsumerHeartbeatRequest {
        version: call.version,
        identity: identity(&given.member_id, &given.instance_id),
        fresh_id: Uuid::new_v4(),
        client: call.client(),
        member_epoch: given.member_epoch,
        rack_id: given.rack_id.map(|text| text.to_string()),
        rebalance_timeout_ms: Some(given.rebalance_timeout_ms).filter(|ms| *ms != -1),
        subscribed_topic_names: given
            .subscribed_topic_names
            .map(|names| names.iter().map(|name| name.to_string()).collect()),
        subscribed_topic_regex: given.subscribed_topic_regex.map(|text| text.to_string()),
        server_assignor: given.server_assignor.map(|text| text.to_string()),
        owned,
    };
    Ok(call.scope().consumer_heartbeat(&given.group_id, request).await?)
}

fn describe(assignment: group::Assignment) -> Assignment {
    let topics = assignment.into_iter().map(|(id, indexes)| {
        TopicPartitions::default().with_topic_id(id).with_partitions(indexes.into_iter().collect())
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
