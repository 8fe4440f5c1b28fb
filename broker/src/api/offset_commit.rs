use std::ops::RangeInclusive;

use kafka_protocol::messages::offset_commit_response::{
    OffsetCommitResponsePartition, OffsetCommitResponseTopic,
};
use kafka_protocol::messages::{ApiKey, OffsetCommitRequest, OffsetCommitResponse};
use kafka_protocol::protocol::StrBytes;
use wings_service::{NewOffset, OffsetCommit};

use super::{Api, Call, identity};
use crate::codes::Failure;
use crate::wire::TopicKey;

impl Api for OffsetCommitRequest {
    const KEY: ApiKey = ApiKey::OffsetCommit;
    const VERSIONS: RangeInclusive<i16> = 2..=10;
    type Response = OffsetCommitResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut checked = Checked::default();
        for topic in &self.topics {
            let offsets = topic
                .partitions
                .iter()
                .map(|at| (at.partition_index, at.committed_offset, &at.committed_metadata));
            checked.add(call, TopicKey::new(call.version >= 10, &topic.name, topic.topic_id), offsets).await;
        }
        let commit = OffsetCommit {
            version: call.version,
            member: identity(&self.member_id, &self.group_instance_id),
            generation: self.generation_id_or_member_epoch,
            offsets: checked.offsets,
            retention_ms: Some(self.retention_time_ms).filter(|ms| *ms != -1),
            transaction: None,
        };
        let failure = store(call, &self.group_id, commit).await.err();
        let mut codes =
            checked.refusals.into_iter().map(|own| own.or(failure.as_ref().map(Failure::code)).unwrap_or(0));
        let topics = self.topics.into_iter().map(|topic| {
            let partitions = topic.partitions.iter().zip(&mut codes).map(|(at, code)| {
                OffsetCommitResponsePartition::default()
                    .with_partition_index(at.partition_index)
                    .with_error_code(code)
            });
            OffsetCommitResponseTopic::default()
                .with_partitions(partitions.collect())
                .with_name(topic.name)
                .with_topic_id(topic.topic_id)
        });
        OffsetCommitResponse::default().with_topics(topics.collect())
    }
}

/// The offsets of a commit that pass, and for each offset in turn its error code if it does not.
#[derive(Default)]
pub(super) struct Checked {
    pub offsets: Vec<NewOffset>,
    pub refusals: Vec<Option<i16>>,
}

impl Checked {
    /// Adds one topic's partitions, each with its offset and metadata.
    pub async fn add(
        &mut self,
        call: &Call,
        topic: TopicKey,
        offsets: impl Iterator<Item = (i32, i64, &Option<StrBytes>)>,
    ) {
        let topic = topic.find(call.scope()).await.map_err(Failure::of_coordinator);
        for (index, offset, metadata) in offsets {
            let new = topic.clone().and_then(|topic| {
                Ok(NewOffset::new(&topic, index, offset, metadata.as_deref().unwrap_or_default())?)
            });
            self.refusals.push(new.map(|new| self.offsets.push(new)).err().map(|failure| failure.code()));
        }
    }
}

pub(super) async fn store(call: &Call, group: &str, commit: OffsetCommit) -> Result<(), Failure> {
    if commit.offsets.is_empty() {
        return Ok(());
    }
    call.scope().commit_offsets(group, commit).await.map_err(Failure::of_coordinator)
}
