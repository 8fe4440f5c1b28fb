use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::txn_offset_commit_response::{
    TxnOffsetCommitResponsePartition, TxnOffsetCommitResponseTopic,
};
use kafka_protocol::messages::{ApiKey, TxnOffsetCommitRequest, TxnOffsetCommitResponse};
use wings_service::OffsetCommit;

use super::offset_commit::{Checked, store};
use super::{Api, Call, identity, producer};
use crate::codes::Failure;
use crate::wire::TopicKey;

impl Api for TxnOffsetCommitRequest {
    const KEY: ApiKey = ApiKey::TxnOffsetCommit;
    const VERSIONS: RangeInclusive<i16> = 0..=6;
    type Response = TxnOffsetCommitResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let write = call.scope().bind_transaction(&self.transactional_id, call.version >= 5).await;
        let mut checked = Checked::default();
        for topic in &self.topics {
            let offsets = topic
                .partitions
                .iter()
                .map(|at| (at.partition_index, at.committed_offset, &at.committed_metadata));
            checked.add(call, TopicKey::new(call.version >= 6, &topic.name, topic.topic_id), offsets).await;
        }
        let stored = async {
            let commit = OffsetCommit {
                version: call.version,
                member: identity(&self.member_id, &self.group_instance_id),
                generation: self.generation_id_or_member_epoch,
                offsets: checked.offsets,
                retention_ms: None,
                transaction: Some((
                    write.map_err(Failure::of_coordinator)?,
                    producer(self.producer_id, self.producer_epoch),
                )),
            };
            store(call, &self.group_id, commit).await
        };
        let failure = stored.await.err().map(|failure| match (failure.code, call.version) {
            (ResponseError::TransactionAbortable, ..4) => ResponseError::InvalidTxnState.code(),
            (ResponseError::ConcurrentTransactions, _) => ResponseError::CoordinatorNotAvailable.code(),
            _ => failure.code(),
        });
        let mut codes = checked.refusals.into_iter().map(|own| own.or(failure).unwrap_or(0));
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut codes).map(|(at, code)| {
                TxnOffsetCommitResponsePartition::default()
                    .with_partition_index(at.partition_index)
                    .with_error_code(code)
            });
            TxnOffsetCommitResponseTopic::default()
                .with_partitions(partitions.collect())
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
        });
        TxnOffsetCommitResponse::default().with_topics(topics.collect())
    }
}
