use std::ops::RangeInclusive;

use kafka_protocol::messages::TopicName;
use kafka_protocol::messages::consumer_group_describe_response::{
    Assignment, DescribedGroup, Member, TopicPartitions,
};
use kafka_protocol::messages::{ApiKey, ConsumerGroupDescribeRequest, ConsumerGroupDescribeResponse};
use wings_service::group::{self, ConsumerDescription, ConsumerMemberDescription};

use super::distinct::distinct;
use super::metadata::{GROUP_OPERATIONS, authorized};
use super::{Api, Call};
use crate::codes::Failure;

impl Api for ConsumerGroupDescribeRequest {
    const KEY: ApiKey = ApiKey::ConsumerGroupDescribe;
    const VERSIONS: RangeInclusive<i16> = 0..=1;
    const MAX_BYTES: usize = 1 << 20;
    type Response = ConsumerGroupDescribeResponse;

    async fn handle(self, call: &Call) -> Self::Response {
        let mut response = ConsumerGroupDescribeResponse::default();
        for name in distinct(self.group_ids) {
            let group =
                match call.scope().describe_consumer_group(&name).await.map_err(Failure::of_coordinator) {
                    Ok(group) => describe(group).with_authorized_operations(authorized(
                        self.include_authorized_operations,
                        GROUP_OPERATIONS,
                    )),
                    Err(failure) => DescribedGroup::default()
                        .with_error_code(failure.code())
                        .with_error_message(failure.message()),
                };
            response.groups.push(group.with_group_id(name));
        }
        response
    }
}

fn describe(group: ConsumerDescription) -> DescribedGroup {
    DescribedGroup::default()
        .with_group_state(group.state.into())
        .with_group_epoch(group.group_epoch)
        .with_assignment_epoch(group.assignment_epoch)
        .with_assignor_name(group.assignor_name.into())
        .with_members(group.members.into_iter().map(member).collect())
}

fn member(member: ConsumerMemberDescription) -> Member {
    Member::default()
        .with_member_id(member.identity.member_id.into())
        .with_instance_id(member.identity.instance_id.map(Into::into))
        .with_rack_id(member.rack_id.map(Into::into))
        .with_member_epoch(member.member_epoch)
        .with_client_id(member.client.id.into())
        .with_client_host(member.client.host.into())
        .with_subscribed_topic_names(
            member.subscribed_topic_names.into_iter().map(|name| TopicName(name.into())).collect(),
        )
        .with_subscribed_topic_regex(Some(member.subscribed_topic_regex.unwrap_or_default().into()))
        .with_assignment(assignment(member.assignment))
        .with_target_assignment(assignment(member.target_assignment))
        .with_member_type(i8::from(!member.is_classic))
}

fn assignment(topics: Vec<group::TopicPartitions>) -> Assignment {
    let topics = topics.into_iter().map(|topic| {
        TopicPartitions::default()
            .with_topic_id(topic.topic_id)
            .with_topic_name(TopicName(topic.topic_name.into()))
            .with_partitions(topic.partitions)
    });
    Assignment::default().with_topic_partitions(topics.collect())
}
