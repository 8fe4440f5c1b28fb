//! What a request names many times is answered once.

use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_producers_request::TopicRequest;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::offset_fetch_request::{
    OffsetFetchRequestGroup, OffsetFetchRequestTopic, OffsetFetchRequestTopics,
};
use kafka_protocol::messages::*;

use crate::support::Wings;
use crate::support::client::text;

const TIMES: usize = 100;

#[test]
fn a_repeated_name_does_not_multiply_the_answer() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("t", 2, &[]);
    let mut client = wings.client();

    let topic =
        OffsetFetchRequestTopic::default().with_name(text("t")).with_partition_indexes(vec![0; TIMES]);
    let request =
        OffsetFetchRequest::default().with_group_id(text("g")).with_topics(Some(vec![topic; TIMES]));
    let topics = client.call(&request, 7).topics;
    assert_eq!((topics.len(), topics[0].partitions.len()), (1, 1));

    let group = |at: usize| {
        let topic = OffsetFetchRequestTopics::default()
            .with_name(text("t"))
            .with_partition_indexes(vec![at as i32 % 2]);
        OffsetFetchRequestGroup::default().with_group_id(text("g")).with_topics(Some(vec![topic]))
    };
    let groups =
        client.call(&OffsetFetchRequest::default().with_groups((0..TIMES).map(group).collect()), 8).groups;
    assert_eq!((groups.len(), groups[0].topics.len(), groups[0].topics[0].partitions.len()), (1, 1, 2));

    let request = DescribeGroupsRequest::default().with_groups(vec![text("g"); TIMES]);
    assert_eq!(client.call(&request, 5).groups.len(), 1);
    let request = ConsumerGroupDescribeRequest::default().with_group_ids(vec![text("g"); TIMES]);
    assert_eq!(client.call(&request, 0).groups.len(), 1);
    let request = DescribeTransactionsRequest::default().with_transactional_ids(vec![text("x"); TIMES]);
    assert_eq!(client.call(&request, 0).transaction_states.len(), 1);
    let request = FindCoordinatorRequest::default().with_coordinator_keys(vec![text("g"); TIMES]);
    assert_eq!(client.call(&request, 4).coordinators.len(), 1);

    let topic = TopicRequest::default().with_name(text("t")).with_partition_indexes(vec![0; TIMES]);
    let topics = client.call(&DescribeProducersRequest::default().with_topics(vec![topic; TIMES]), 0).topics;
    assert_eq!((topics.len(), topics[0].partitions.len()), (1, 1));

    let resource = |at: usize| {
        DescribeConfigsResource::default()
            .with_resource_type(2)
            .with_resource_name(text("t"))
            .with_configuration_keys(Some(vec![text(["retention.ms", "cleanup.policy"][at % 2])]))
    };
    let request = DescribeConfigsRequest::default().with_resources((0..TIMES).map(resource).collect());
    let results = client.call(&request, 4).results;
    assert_eq!((results.len(), results[0].configs.len()), (1, 2));

    let id = client.metadata("t", false).topic_id;
    let alias =
        |at: usize| MetadataRequestTopic::default().with_topic_id(id).with_name(Some(text(&at.to_string())));
    let request = MetadataRequest::default().with_topics(Some((0..TIMES).map(alias).collect()));
    assert_eq!(client.call(&request, 12).topics.len(), 1);
}
