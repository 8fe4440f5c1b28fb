//! Consumer groups with librdkafka, and committed offsets.

use std::collections::BTreeSet;
use std::time::Duration;

use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::offset_commit_request::{
    OffsetCommitRequestPartition, OffsetCommitRequestTopic,
};
use kafka_protocol::messages::{
    DescribeGroupsRequest, JoinGroupRequest, ListGroupsRequest, OffsetCommitRequest,
};
use rdkafka::Message;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};

use crate::support::client::text;
use crate::support::{Code, NewBatch, ORDER_SCHEMA, Wings, eventually, outcome, rd};

const PARTITIONS: i32 = 4;

fn member(wings: &Wings, settings: &[(&str, &str)]) -> BaseConsumer {
    let base = [("group.id", "g"), ("auto.offset.reset", "earliest"), ("enable.auto.commit", "false")];
    let consumer: BaseConsumer = rd::config(&wings.address, &[&base, settings].concat()).create().unwrap();
    consumer.subscribe(&["big"]).unwrap();
    consumer
}

/// Writes a matching record to each partition, between two that do not match.
fn write_round(wings: &Wings) {
    for partition in 0..PARTITIONS {
        let orders = [1, 500, 1].map(|amount| format!(r#"{{"id": 1, "amount": {amount}}}"#));
        wings.client().produce("orders", partition, &NewBatch::of(orders)).unwrap();
    }
}

/// Polls until one record has come from each partition, which must be at `offset`.
fn read_round(members: &[BaseConsumer], offset: i64) {
    let mut seen = BTreeSet::new();
    eventually("each partition's record has come", || {
        for message in members.iter().filter_map(|member| member.poll(Duration::from_millis(10))?.ok()) {
            assert!(message.offset() == offset && seen.insert(message.partition()), "{message:?}");
        }
        seen.len() == PARTITIONS as usize
    });
    for member in members {
        eventually("the member has committed", || {
            assert!(member.poll(Duration::ZERO).is_none_or(|polled| polled.is_err()));
            member.commit_consumer_state(CommitMode::Sync).is_ok()
        });
    }
}

fn share_a_view_across_a_crash(settings: &[(&str, &str)]) {
    let mut wings = Wings::start();
    wings.create_typed_topic("orders", ORDER_SCHEMA, &["--partitions", &PARTITIONS.to_string()]);
    wings.create_view("big", "orders", "amount > 100");
    let members = [member(&wings, settings), member(&wings, settings)];
    let assigned = |member: &BaseConsumer| {
        member.assignment().unwrap().elements().iter().map(|at| at.partition()).collect::<BTreeSet<_>>()
    };
    let assignments = || members.each_ref().map(assigned);
    eventually("the two share the partitions", || {
        members.iter().for_each(|member| drop(member.poll(Duration::from_millis(10))));
        assignments().iter().all(|assignment| assignment.len() == 2)
    });
    let before = assignments();
    write_round(&wings);
    read_round(&members, 1);

    wings.crash();
    write_round(&wings);
    read_round(&members, 4);
    assert_eq!(assignments(), before);
    drop(members);

    write_round(&wings);
    read_round(&[member(&wings, settings)], 7);
    assert_eq!(wings.client().committed("g", "orders").unwrap().0, -1);
}

#[test]
fn an_eager_group_shares_a_view_across_a_crash() {
    share_a_view_across_a_crash(&[]);
}

#[test]
fn a_cooperative_group_shares_a_view_across_a_crash() {
    share_a_view_across_a_crash(&[("partition.assignment.strategy", "cooperative-sticky")]);
}

#[test]
fn a_kip_848_group_shares_a_view_across_a_crash() {
    share_a_view_across_a_crash(&[("group.protocol", "consumer")]);
}

#[test]
fn a_member_that_died_while_the_broker_was_down_is_removed() {
    let mut wings = Wings::start();
    let join = JoinGroupRequest::default()
        .with_group_id(text("g"))
        .with_session_timeout_ms(6000)
        .with_protocol_type(text("connect"))
        .with_protocols(vec![JoinGroupRequestProtocol::default().with_name(text("default"))]);
    assert_eq!(wings.client().call(&join, 0).generation_id, 1);
    wings.crash();
    // A listing does not load the group, as describing it would.
    let list = || wings.client().call(&ListGroupsRequest::default(), 4).groups.remove(0);
    assert_eq!(&*list().protocol_type, "connect");
    eventually("the group is empty", || &*list().group_state == "Empty");
    assert!(
        wings.client().call(&DescribeGroupsRequest::default().with_groups(vec![text("g")]), 5).groups[0]
            .members
            .is_empty()
    );
}

#[test]
fn an_offset_keeps_its_metadata_and_goes_with_its_topic() {
    let mut wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let commit = |wings: &Wings, metadata: &str| {
        let partition = OffsetCommitRequestPartition::default()
            .with_committed_offset(7)
            .with_committed_metadata(Some(text(metadata)));
        let topic = OffsetCommitRequestTopic::default().with_name(text("t")).with_partitions(vec![partition]);
        let request = OffsetCommitRequest::default().with_group_id(text("g")).with_topics(vec![topic]);
        outcome(wings.client().call(&request, 8).topics[0].partitions[0].error_code)
    };
    assert_eq!(commit(&wings, "née\0"), Ok(()));
    assert_eq!(commit(&wings, &"x".repeat(4097)), Err(Code::OffsetMetadataTooLarge));
    wings.crash();
    assert_eq!(wings.client().committed("g", "t"), Ok((7, "née\0".into())));
    wings.run(&["topic", "delete", "t"]);
    wings.create_topic("t", 1, &[]);
    assert_eq!(wings.client().committed("g", "t"), Ok((-1, String::new())));
}
