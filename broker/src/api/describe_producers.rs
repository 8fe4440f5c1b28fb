use std::ops::RangeInclusive;

use kafka_protocol::messages::describe_producers_response::{
    PartitionResponse, ProducerState, TopicResponse,
};
use kafka_protocol::messages::{ApiKey, DescribeProducersRequest, DescribeProducersResponse};
use wings_metadata::ActiveProducer;

use super::distinct::{distinct, merged};
use super::{Api, Call};
use crate::codes::Failure;

impl Api for DescribeProducersRequest {
    const KEY: ApiKey = ApiKey::DescribeProducers;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    const MAX_BYTES: usize = 1 << 20;
    type Response = DescribeProducersResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut response = DescribeProducersResponse::default();
        let topics = merged(
            self.topics,
            |topic| topic.name.clone(),
            |first, later| first.partition_indexes.extend(later.partition_indexes),
        );
        for topic in topics {
            let mut partitions = Vec::new();
            for index in distinct(topic.partition_indexes) {
                let producers =
                    async { call.scope().producers(&*call.scope().topic(&topic.name).await?, index).await };
                let partition = match producers.await.map_err(Failure::of_admin) {
                    Ok(producers) => PartitionResponse::default()
                        .with_active_producers(producers.into_iter().map(describe).collect()),
                    Err(failure) => PartitionResponse::default()
                        .with_error_code(failure.code())
                        .with_error_message(failure.message()),
                };
                partitions.push(partition.with_partition_index(index));
            }
            response.topics.push(TopicResponse::default().with_name(topic.name).with_partitions(partitions));
        }
        response
    }
}

fn describe(producer: ActiveProducer) -> ProducerState {
    ProducerState::default()
        .with_producer_id(producer.id.into())
        .with_producer_epoch(producer.epoch.into())
        .with_last_sequence(producer.last_sequence.unwrap_or(-1))
        .with_last_timestamp(producer.last_timestamp)
        .with_coordinator_epoch(-1)
        .with_current_txn_start_offset(producer.open_since.unwrap_or(-1))
}
