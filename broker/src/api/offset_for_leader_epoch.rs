use std::ops::RangeInclusive;

use kafka_protocol::messages::offset_for_leader_epoch_response::{
    EpochEndOffset, OffsetForLeaderTopicResult,
};
use kafka_protocol::messages::{ApiKey, OffsetForLeaderEpochRequest, OffsetForLeaderEpochResponse};
use wings_service::OffsetQuery;

use super::{Api, Call};
use crate::codes::Failure;

impl Api for OffsetForLeaderEpochRequest {
    const KEY: ApiKey = ApiKey::OffsetForLeaderEpoch;
    const VERSIONS: RangeInclusive<i16> = 2..=4;
    type Response = OffsetForLeaderEpochResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut response = OffsetForLeaderEpochResponse::default();
        for topic in self.topics {
            let mut partitions = Vec::new();
            for asked in topic.partitions {
                let scope = call.scope();
                let end = async {
                    scope
                        .find_offset(
                            &*scope.topic(&topic.topic).await?,
                            asked.partition,
                            OffsetQuery::Latest,
                            false,
                        )
                        .await
                };
                let answer = EpochEndOffset::default().with_partition(asked.partition);
                // A log is never truncated, so whatever epoch a client remembers still reaches to the end.
                partitions.push(match end.await {
                    Ok(end) => answer
                        .with_leader_epoch(asked.leader_epoch.max(0))
                        .with_end_offset(end.map_or(-1, |end| end.offset)),
                    Err(error) => answer.with_error_code(Failure::from(error).code()),
                });
            }
            response.topics.push(
                OffsetForLeaderTopicResult::default().with_topic(topic.topic).with_partitions(partitions),
            );
        }
        response
    }
}
