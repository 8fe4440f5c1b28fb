//! Requests that wait keep no other request from being read.

use std::io::Write;
use std::net::Shutdown;

use kafka_protocol::messages::join_group_request::JoinGroupRequestProtocol;
use kafka_protocol::messages::{ApiVersionsRequest, DescribeGroupsRequest, FetchRequest, JoinGroupRequest};

use crate::support::client::{
    FETCH_VERSION, LATEST, PRODUCE_VERSION, fetch_request, frame, produce_request, text,
};
use crate::support::{Client, NewBatch, Wings, eventually, noise};

fn start() -> Wings {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("idle", 110, &[]);
    wings.create_topic("t", 1, &[]);
    wings
}

fn long_poll(partitions: i32) -> FetchRequest {
    let offsets: Vec<_> = (0..partitions).map(|index| (index % 110, 0)).collect();
    fetch_request("idle", &offsets, 1000).with_min_bytes(1).with_max_wait_ms(i32::MAX)
}

fn others_are_served(wings: &Wings) {
    let mut client = wings.client();
    assert_eq!(client.call(&ApiVersionsRequest::default(), 0).error_code, 0);
    client.produce("t", 0, &NewBatch::of([noise(900_000)])).unwrap();
}

#[test]
fn idle_consumers_hold_up_no_one() {
    let wings = start();
    let consumer = |partitions| {
        let mut client = wings.client();
        // Once this is answered, the fetch behind it is the next thing that the connection reads.
        let requests =
            [frame(&ApiVersionsRequest::default(), 0, 1), frame(&long_poll(partitions), FETCH_VERSION, 2)];
        client.socket.write_all(&requests.concat()).unwrap();
        client.receive::<ApiVersionsRequest>(0);
        client
    };
    let mut idle: Vec<Client> =
        [[50; 40], [110; 40], [2000; 40]].concat().into_iter().map(consumer).collect();
    others_are_served(&wings);
    wings.client().produce("idle", 0, &NewBatch::of(["a"])).unwrap();
    for client in &mut idle[..80] {
        let response = client.receive::<FetchRequest>(FETCH_VERSION);
        assert_eq!(response.responses[0].partitions[0].high_watermark, 1);
    }
}

#[test]
fn pipelined_fetches_hold_up_no_one_and_end_with_their_client() {
    let wings = start();
    let mut client = wings.client();
    (0..600).for_each(|_| client.send(&long_poll(1), FETCH_VERSION));
    client.send(&produce_request("t", 0, NewBatch::of(["last"]).encode()), PRODUCE_VERSION);
    others_are_served(&wings);
    client.socket.shutdown(Shutdown::Write).unwrap();
    (0..600).for_each(|_| drop(client.receive::<FetchRequest>(FETCH_VERSION)));
    assert_eq!(client.receive_produced(PRODUCE_VERSION).base_offset, 1);
    assert_eq!(wings.client().list_offset("t", LATEST), Ok((2, -1)));
}

#[test]
fn members_that_wait_for_a_rebalance_hold_up_no_one() {
    let wings = start();
    let protocol =
        JoinGroupRequestProtocol::default().with_name(text("p")).with_metadata(vec![0; 100_000].into());
    let join = JoinGroupRequest::default()
        .with_group_id(text("g"))
        .with_session_timeout_ms(600_000)
        .with_rebalance_timeout_ms(600_000)
        .with_protocol_type(text("other"))
        .with_protocols(vec![protocol]);
    // The first member never joins again, so the others wait for it.
    let mut members: Vec<Client> = (0..6).map(|_| wings.client()).collect();
    assert_eq!(members[0].call(&join, 3).error_code, 0);
    members[1..].iter_mut().for_each(|member| member.send(&join, 3));
    let describe = DescribeGroupsRequest::default().with_groups(vec![text("g")]);
    eventually("all have joined", || wings.client().call(&describe, 5).groups[0].members.len() == 6);
    others_are_served(&wings);
}
