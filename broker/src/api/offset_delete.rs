use std::ops::RangeInclusive;

use kafka_protocol::messages::offset_delete_response::{
    OffsetDeleteResponsePartition, OffsetDeleteResponseTopic,
};
use kafka_protocol::messages::{ApiKey, OffsetDeleteRequest, OffsetDeleteResponse};

use super::{Api, Call};
use crate::codes::{Failure, coordinator_code};

impl Api for OffsetDeleteRequest {
    const KEY: ApiKey = ApiKey::OffsetDelete;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    type Response = OffsetDeleteResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let (mut topics, mut partitions) = (Vec::new(), Vec::new());
        for asked in &self.topics {
            let topic = call.scope().topic(&asked.name).await.map_err(Failure::of_coordinator);
            partitions.extend(
                topic
                    .iter()
                    .flat_map(|topic| asked.partitions.iter().map(|at| (topic.clone(), at.partition_index))),
            );
            topics.push(topic);
        }
        let mut codes = match call.scope().delete_offsets(&self.group_id, &partitions).await {
            Ok(outcomes) => outcomes.into_iter().map(coordinator_code),
            Err(error) => {
                return OffsetDeleteResponse::default()
                    .with_error_code(Failure::of_coordinator(error).code());
            }
        };
        let topics = self.topics.into_iter().zip(topics).map(|(asked, topic)| {
            let partitions = asked.partitions.iter().map(|at| {
                let code = topic.as_ref().map_or_else(Failure::code, |_| codes.next().unwrap_or(0));
                OffsetDeleteResponsePartition::default()
                    .with_partition_index(at.partition_index)
                    .with_error_code(code)
            });
            OffsetDeleteResponseTopic::default().with_partitions(partitions.collect()).with_name(asked.name)
        });
        OffsetDeleteResponse::default().with_topics(topics.collect())
    }
}
