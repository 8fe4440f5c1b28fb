use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use kafka_protocol::ResponseError;
use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::describe_topic_partitions_response::{
    Cursor, DescribeTopicPartitionsResponsePartition, DescribeTopicPartitionsResponseTopic,
};
use kafka_protocol::messages::{ApiKey, DescribeTopicPartitionsRequest, DescribeTopicPartitionsResponse};
use wings_metadata::Topic;
use wings_service::Routes;

use super::metadata::TOPIC_OPERATIONS;
use super::routing::Placement;
use super::{Api, Call, NO_LEADER_EPOCH, text};
use crate::codes::Failure;

const MAX_PARTITIONS: i32 = 2000;

impl Api for DescribeTopicPartitionsRequest {
    const KEY: ApiKey = ApiKey::DescribeTopicPartitions;
    const VERSIONS: RangeInclusive<i16> = 0..=0;
    type Response = DescribeTopicPartitionsResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut names: BTreeSet<TopicName> = self.topics.into_iter().map(|topic| topic.name).collect();
        let (first_name, first_index) = self
            .cursor
            .map_or_else(Default::default, |cursor| (Some(cursor.topic_name), cursor.partition_index));
        let mut response = DescribeTopicPartitionsResponse::default();
        if first_index < 0
            || first_name.as_ref().is_some_and(|name| !names.is_empty() && !names.contains(name))
        {
            return response.with_topics(
                names.into_iter().map(|name| refused(name, ResponseError::InvalidRequest.into())).collect(),
            );
        }
        if names.is_empty() {
            match call.scope().topics().await {
                Ok(all) => names.extend(all.iter().map(|topic| TopicName(text(&topic.name)))),
                Err(error) => return response.with_topics(vec![refused(TopicName::default(), error.into())]),
            }
        }
        let mut room = self.response_partition_limit.clamp(1, MAX_PARTITIONS);
        for name in names.into_iter().filter(|name| Some(name) >= first_name.as_ref()) {
            let from = if Some(&name) == first_name.as_ref() { first_index } else { 0 };
            let cursor =
                |index| Some(Cursor::default().with_topic_name(name.clone()).with_partition_index(index));
            if room == 0 {
                return response.with_next_cursor(cursor(from));
            }
            let topic =
                match async { call.scope().topic(Topic::check_name(&name).map(|()| &name)?).await }.await {
                    Ok(topic) => topic,
                    Err(error) => {
                        response.topics.push(
                            refused(name, error.into()).with_topic_authorized_operations(TOPIC_OPERATIONS),
                        );
                        continue;
                    }
                };
            let until = topic.partitions.min(from.saturating_add(room));
            room -= (until - from).max(0);
            response.topics.push(describe(&call.routes(), &topic, from..until));
            if until < topic.partitions {
                return response.with_next_cursor(cursor(until));
            }
        }
        response
    }
}

fn refused(name: TopicName, failure: Failure) -> DescribeTopicPartitionsResponseTopic {
    DescribeTopicPartitionsResponseTopic::default()
        .with_name(Some(name))
        .with_error_code(Failure::of_admin(failure).code())
}

fn describe(
    routes: &Routes<'_>,
    topic: &Topic,
    indexes: std::ops::Range<i32>,
) -> DescribeTopicPartitionsResponseTopic {
    let partition = |index| {
        let Placement { error_code, leader, replicas } = Placement::new(routes, topic, index);
        DescribeTopicPartitionsResponsePartition::default()
            .with_error_code(error_code)
            .with_partition_index(index)
            .with_leader_id(leader)
            .with_leader_epoch(NO_LEADER_EPOCH)
            .with_replica_nodes(replicas.clone())
            .with_isr_nodes(replicas)
            .with_eligible_leader_replicas(Some(Vec::new()))
            .with_last_known_elr(Some(Vec::new()))
    };
    DescribeTopicPartitionsResponseTopic::default()
        .with_name(Some(TopicName(text(&topic.name))))
        .with_topic_id(topic.id)
        .with_is_internal(wings_service::is_internal(&topic.name))
        .with_partitions(indexes.map(partition).collect())
        .with_topic_authorized_operations(TOPIC_OPERATIONS)
}
