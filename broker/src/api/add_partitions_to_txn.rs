use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::add_partitions_to_txn_response::{
    AddPartitionsToTxnPartitionResult, AddPartitionsToTxnTopicResult,
};
use kafka_protocol::messages::{AddPartitionsToTxnRequest, AddPartitionsToTxnResponse, ApiKey};
use wings_metadata::PartitionId;
use wings_service::Scope;

use super::{Api, Call, producer};
use crate::codes::Failure;

impl Api for AddPartitionsToTxnRequest {
    const KEY: ApiKey = ApiKey::AddPartitionsToTxn;
    /// Later versions are for brokers to send each other.
    const VERSIONS: RangeInclusive<i16> = 0..=3;
    type Response = AddPartitionsToTxnResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut checked: Vec<Result<PartitionId, i16>> = Vec::new();
        for asked in &self.v3_and_below_topics {
            let topic = call.scope().topic(&asked.name).await.map_err(Failure::of_coordinator);
            let check =
                |index: &i32| topic.clone().and_then(|topic| Ok(Scope::writable_partition(&topic, *index)?));
            checked
                .extend(asked.partitions.iter().map(|index| check(index).map_err(|failure| failure.code())));
        }
        // Either all are added or none.
        let shared = match checked.iter().copied().collect::<Result<Vec<_>, _>>() {
            Err(_) => ResponseError::OperationNotAttempted.code(),
            Ok(partitions) => {
                let producer = producer(self.v3_and_below_producer_id, self.v3_and_below_producer_epoch);
                let added = call
                    .scope()
                    .add_partitions_to_transaction(&self.v3_and_below_transactional_id, producer, &partitions)
                    .await;
                added.map_or_else(|error| Failure::of_transaction(error, call.version >= 2).code(), |()| 0)
            }
        };
        let mut codes = checked.into_iter().map(|own| own.err().unwrap_or(shared));
        let topics = self.v3_and_below_topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut codes).map(|(index, code)| {
                AddPartitionsToTxnPartitionResult::default()
                    .with_partition_index(*index)
                    .with_partition_error_code(code)
            });
            AddPartitionsToTxnTopicResult::default()
                .with_results_by_partition(partitions.collect())
                .with_name(topic.name)
        });
        AddPartitionsToTxnResponse::default().with_results_by_topic_v3_and_below(topics.collect())
    }
}
