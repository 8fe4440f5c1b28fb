use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{ApiKey, MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::StrBytes;
use wings_metadata::{Member, Topic};
use wings_service::Routes;

use super::routing::{Placement, controller, rack};
use super::{Api, Call, NO_LEADER_EPOCH, text};
use crate::codes::Failure;

/// Bit sets of every ACL operation that applies to a group, a topic and a cluster.
pub(super) const GROUP_OPERATIONS: i32 = 0b1101_0100_1000;
pub(super) const TOPIC_OPERATIONS: i32 = 0b1101_1111_1000;
pub(super) const CLUSTER_OPERATIONS: i32 = 0b1_1111_1010_0000;

/// `operations` if the client asked for them.
pub(super) fn authorized(asked: bool, operations: i32) -> i32 {
    if asked { operations } else { i32::MIN }
}

pub(super) fn cluster_id(call: &Call) -> StrBytes {
    BASE64_URL_SAFE_NO_PAD.encode(call.scope().cluster_id()).into()
}

impl Api for MetadataRequest {
    const KEY: ApiKey = ApiKey::Metadata;
    const VERSIONS: RangeInclusive<i16> = 0..=13;
    type Response = MetadataResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let operations = authorized(self.include_topic_authorized_operations, TOPIC_OPERATIONS);
        let routes = call.routes();
        let described =
            |topic: Arc<Topic>| describe(&routes, &topic).with_topic_authorized_operations(operations);
        let mut topics = Vec::new();
        let mut response = MetadataResponse::default();
        // Version 0 has no null array, and asks for all topics with an empty one.
        match self.topics.filter(|asked| call.version > 0 || !asked.is_empty()) {
            Some(asked) => {
                let mut seen = BTreeSet::new();
                // A name counts for nothing beside an id.
                let key = |asked: &MetadataRequestTopic| {
                    (asked.name.clone().filter(|_| asked.topic_id.is_nil()), asked.topic_id)
                };
                for asked in asked.into_iter().filter(|asked| seen.insert(key(asked))) {
                    let found = find(call, &asked, self.allow_auto_topic_creation).await;
                    topics.push(found.map_or_else(|failure| missing(asked, &failure), described));
                }
            }
            None => match call.scope().topics().await {
                Ok(all) => topics.extend(all.into_iter().map(described)),
                Err(error) => response.error_code = Failure::from(error).code(),
            },
        }
        let broker = |member: &Member| {
            let (host, port) = call.endpoint(member);
            MetadataResponseBroker::default()
                .with_node_id(member.node.into())
                .with_host(host)
                .with_port(port)
                .with_rack(rack(member))
        };
        response
            .with_brokers(routes.members.reachable().map(broker).collect())
            .with_cluster_id(Some(cluster_id(call)))
            .with_controller_id(controller(&routes.members))
            .with_topics(topics)
            .with_cluster_authorized_operations(authorized(
                self.include_cluster_authorized_operations,
                CLUSTER_OPERATIONS,
            ))
    }

    /// A consumer with a pattern would take an empty list to mean that its topics are gone.
    fn would_mislead(response: &Self::Response) -> bool {
        response.error_code != 0
    }
}

async fn find(call: &Call, asked: &MetadataRequestTopic, create: bool) -> Result<Arc<Topic>, Failure> {
    let scope = call.scope();
    let found = match asked.name.as_ref().filter(|_| asked.topic_id.is_nil()) {
        None => scope.topic_by_id(asked.topic_id).await,
        Some(name) => match Topic::check_name(name) {
            Err(source) => Err(source.into()),
            Ok(()) if create => scope.topic_or_create(name).await,
            Ok(()) => scope.topic(name).await,
        },
    };
    found.map_err(|error| Failure::from(error).retry_as(ResponseError::LeaderNotAvailable))
}

fn missing(asked: MetadataRequestTopic, failure: &Failure) -> MetadataResponseTopic {
    MetadataResponseTopic::default()
        .with_error_code(failure.code())
        .with_name(asked.name)
        .with_topic_id(asked.topic_id)
}

fn describe(routes: &Routes<'_>, topic: &Topic) -> MetadataResponseTopic {
    let partition = |index| {
        let Placement { error_code, leader, replicas } = Placement::new(routes, topic, index);
        MetadataResponsePartition::default()
            .with_error_code(error_code)
            .with_partition_index(index)
            .with_leader_id(leader)
            .with_leader_epoch(NO_LEADER_EPOCH)
            .with_replica_nodes(replicas.clone())
            .with_isr_nodes(replicas)
    };
    MetadataResponseTopic::default()
        .with_name(Some(TopicName(text(&topic.name))))
        .with_topic_id(topic.id)
        .with_is_internal(wings_service::is_internal(&topic.name))
        .with_partitions((0..topic.partitions).map(partition).collect())
}
