use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::offset_fetch_request::{OffsetFetchRequestGroup, OffsetFetchRequestTopics};
use kafka_protocol::messages::offset_fetch_response::{
    OffsetFetchResponseGroup, OffsetFetchResponsePartition, OffsetFetchResponsePartitions,
    OffsetFetchResponseTopic, OffsetFetchResponseTopics,
};
use kafka_protocol::messages::{ApiKey, OffsetFetchRequest, OffsetFetchResponse};
use wings_metadata::{ErrorKind, GroupOffsets, PartitionId, TopicId};

use super::distinct::{distinct, merged};
use super::{Api, Call, text};
use crate::codes::Failure;
use crate::wire::TopicKey;

impl Api for OffsetFetchRequest {
    const KEY: ApiKey = ApiKey::OffsetFetch;
    const VERSIONS: RangeInclusive<i16> = 1..=10;
    type Response = OffsetFetchResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        if call.version < 8 {
            return single(self, call).await;
        }
        let mut response = OffsetFetchResponse::default();
        for group in
            merged(self.groups, |group| group.group_id.clone(), merge).into_iter().map(without_repeats)
        {
            let answer = match fetch(call, &group, self.require_stable).await {
                Ok(topics) => OffsetFetchResponseGroup::default().with_topics(topics),
                Err(failure) => OffsetFetchResponseGroup::default()
                    .with_error_code(Failure::of_coordinator(failure).code()),
            };
            response.groups.push(answer.with_group_id(group.group_id));
        }
        response
    }
}

/// Null topics ask for all of them.
fn merge(first: &mut OffsetFetchRequestGroup, later: OffsetFetchRequestGroup) {
    match (&mut first.topics, later.topics) {
        (Some(topics), Some(more)) => topics.extend(more),
        (topics, _) => *topics = None,
    }
}

fn without_repeats(mut group: OffsetFetchRequestGroup) -> OffsetFetchRequestGroup {
    group.topics = group.topics.map(|topics| {
        merged(
            topics,
            |topic| (topic.name.clone(), topic.topic_id),
            |first, later| first.partition_indexes.extend(later.partition_indexes),
        )
    });
    for topic in group.topics.iter_mut().flatten() {
        topic.partition_indexes = distinct(std::mem::take(&mut topic.partition_indexes));
    }
    group
}

/// Before version 8, a request is about one group, in fields of its own.
async fn single(request: OffsetFetchRequest, call: &Call) -> OffsetFetchResponse {
    let topics = request.topics.map(|topics| {
        let topics = topics.into_iter();
        topics
            .map(|topic| {
                OffsetFetchRequestTopics::default()
                    .with_name(topic.name)
                    .with_partition_indexes(topic.partition_indexes)
            })
            .collect()
    });
    let group = without_repeats(
        OffsetFetchRequestGroup::default().with_group_id(request.group_id).with_topics(topics),
    );
    let topics = match fetch(call, &group, request.require_stable).await.map_err(Failure::of_coordinator) {
        Ok(topics) => topics,
        Err(failure) if call.version >= 2 => {
            return OffsetFetchResponse::default().with_error_code(failure.code());
        }
        Err(failure) => {
            group.topics.iter().flatten().map(|topic| answer(topic, |_| absent(failure.code()))).collect()
        }
    };
    let partition = |at: OffsetFetchResponsePartitions| {
        OffsetFetchResponsePartition::default()
            .with_partition_index(at.partition_index)
            .with_committed_offset(at.committed_offset)
            .with_metadata(at.metadata)
            .with_error_code(at.error_code)
    };
    let topics = topics.into_iter().map(|topic| {
        OffsetFetchResponseTopic::default()
            .with_name(topic.name)
            .with_partitions(topic.partitions.into_iter().map(partition).collect())
    });
    OffsetFetchResponse::default().with_topics(topics.collect())
}

async fn fetch(
    call: &Call,
    group: &OffsetFetchRequestGroup,
    stable: bool,
) -> Result<Vec<OffsetFetchResponseTopics>, Failure> {
    let member = (group.member_id.as_ref().map(|id| id.to_string()), group.member_epoch);
    let Some(asked) = &group.topics else {
        return all(call, &call.scope().fetch_offsets(&group.group_id, member, None).await?, stable).await;
    };
    let (mut ids, mut partitions) = (Vec::new(), Vec::new());
    for topic in asked {
        let id = find(call, TopicKey::new(call.version >= 10, &topic.name, topic.topic_id))
            .await?
            .map(|(id, _)| id);
        partitions.extend(id.into_iter().flat_map(|id| {
            topic.partition_indexes.iter().map(move |&index| PartitionId { topic: id, index })
        }));
        ids.push(id);
    }
    let offsets = call.scope().fetch_offsets(&group.group_id, member, Some(&partitions)).await?;
    let unknown = if call.version >= 10 { ResponseError::UnknownTopicId.code() } else { 0 };
    let topics = asked.iter().zip(ids).map(|(topic, id)| {
        answer(topic, |index| {
            id.map_or_else(|| absent(unknown), |topic| stored(&offsets, PartitionId { topic, index }, stable))
        })
    });
    Ok(topics.collect())
}

/// Every committed offset whose topic still exists.
async fn all(
    call: &Call,
    offsets: &GroupOffsets,
    stable: bool,
) -> Result<Vec<OffsetFetchResponseTopics>, Failure> {
    let (ids, mut topics) = (offsets.committed.keys().copied().collect::<Vec<_>>(), Vec::new());
    for same_topic in ids.chunk_by(|a, b| a.topic == b.topic) {
        if let Some((id, name)) = find(call, TopicKey::Id(same_topic[0].topic)).await? {
            let partitions =
                same_topic.iter().map(|at| stored(offsets, *at, stable).with_partition_index(at.index));
            topics.push(
                OffsetFetchResponseTopics::default()
                    .with_name(name)
                    .with_topic_id(id)
                    .with_partitions(partitions.collect()),
            );
        }
    }
    Ok(topics)
}

async fn find(call: &Call, key: TopicKey) -> Result<Option<(TopicId, TopicName)>, Failure> {
    match key.find(call.scope()).await {
        Ok(topic) => Ok(Some((topic.id, TopicName(text(&topic.name))))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
    }
}

fn answer(
    asked: &OffsetFetchRequestTopics,
    partition: impl Fn(i32) -> OffsetFetchResponsePartitions,
) -> OffsetFetchResponseTopics {
    let partitions =
        asked.partition_indexes.iter().map(|&index| partition(index).with_partition_index(index));
    OffsetFetchResponseTopics::default()
        .with_name(asked.name.clone())
        .with_topic_id(asked.topic_id)
        .with_partitions(partitions.collect())
}

fn stored(offsets: &GroupOffsets, id: PartitionId, stable: bool) -> OffsetFetchResponsePartitions {
    match offsets.committed.get(&id) {
        _ if stable && offsets.unstable.contains(&id) => absent(ResponseError::UnstableOffsetCommit.code()),
        Some(found) => {
            absent(0).with_committed_offset(found.offset).with_metadata(Some(text(&found.metadata)))
        }
        None => absent(0),
    }
}

fn absent(error_code: i16) -> OffsetFetchResponsePartitions {
    OffsetFetchResponsePartitions::default().with_committed_offset(-1).with_error_code(error_code)
}
