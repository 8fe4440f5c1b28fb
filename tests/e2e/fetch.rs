use kafka_protocol::messages::fetch_request::ForgottenTopic;
use kafka_protocol::messages::{FetchRequest, FetchResponse};

use crate::support::client::{FETCH_VERSION, batches, fetch_request, text};
use crate::support::{Code, Codec, NewBatch, ORDER_SCHEMA, Record, Wings, noise, outcome};

const AN_HOUR_MS: i32 = 3_600_000;

/// Each partition in the response, with the offsets that it holds.
fn offsets(response: &FetchResponse) -> Vec<(i32, Vec<i64>)> {
    let partitions = response.responses.iter().flat_map(|topic| &topic.partitions);
    let held = |partition| {
        batches(partition).into_iter().flat_map(|batch| batch.records).map(|(offset, _)| offset).collect()
    };
    partitions.map(|partition| (partition.partition_index, held(partition))).collect()
}

#[test]
fn every_version_is_answered() {
    let wings = Wings::start();
    let mut client = wings.client();
    let id = client.metadata("t", true).topic_id;
    client.produce("t", 0, &NewBatch::of([noise(10_000)])).unwrap();
    for version in 4..=18 {
        let mut request =
            fetch_request("t", &[(0, 0), (1, 0), (0, 2), (0, -1)], 1 << 20).with_isolation_level(1);
        request.topics[0].topic_id = id;
        let response = client.call(&request, version);
        assert_eq!(offsets(&response), [(0, vec![0]), (1, vec![]), (0, vec![]), (0, vec![])]);
        let summary =
            response.responses[0].partitions.iter().map(|at| (outcome(at.error_code), at.high_watermark));
        let out_of_range = (Err(Code::OffsetOutOfRange), -1);
        let expected = [(Ok(()), 1), (Err(Code::UnknownTopicOrPartition), -1), out_of_range, out_of_range];
        assert_eq!(summary.collect::<Vec<_>>(), expected, "version {version}");
    }
}

#[test]
fn a_long_poll_ends_with_enough_bytes_or_a_deleted_topic() {
    let wings = Wings::start();
    wings.create_topic("t", 2, &[]);
    let (mut consumer, mut producer) = (wings.client(), wings.client());
    let waiting =
        |offset| fetch_request("t", &[(0, offset), (1, offset)], 1 << 20).with_max_wait_ms(AN_HOUR_MS);
    consumer.send(&waiting(0).with_min_bytes(1500), FETCH_VERSION);
    for partition in [0, 1] {
        producer.produce("t", partition, &NewBatch::of([noise(1000)])).unwrap();
    }
    assert_eq!(offsets(&consumer.receive::<FetchRequest>(FETCH_VERSION)), [(0, vec![0]), (1, vec![0])]);
    let timed_out = consumer.call(&waiting(1).with_min_bytes(1).with_max_wait_ms(50), FETCH_VERSION);
    assert_eq!(offsets(&timed_out), [(0, vec![]), (1, vec![])]);

    consumer.send(&waiting(1).with_min_bytes(1), FETCH_VERSION);
    wings.run(&["topic", "delete", "t"]);
    let response = consumer.receive::<FetchRequest>(FETCH_VERSION);
    assert_eq!(outcome(response.responses[0].partitions[0].error_code), Err(Code::UnknownTopicOrPartition));
}

#[test]
fn a_view_gives_every_match_of_a_large_compressed_batch() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("t", 1, &[]);
    wings.create_view("v", "t", "__offset % 3 = 0");
    let value = |offset: i64| format!("{offset:010000}");
    let batch = NewBatch { codec: Codec::Zstd, ..NewBatch::of((0..900).map(value)) };
    let mut client = wings.client();
    for _ in 0..2 {
        client.produce("t", 0, &batch).unwrap();
    }
    for from in [0, 450] {
        let records = client.try_read("v", 0, from, 1 << 20).unwrap();
        assert!(records.iter().map(|(offset, _)| *offset).eq((from..1800).step_by(3)));
        assert!(records.iter().all(|(offset, record)| record.text() == value(offset % 900)));
    }
}

#[test]
fn byte_limits_hold_and_no_partition_starves() {
    let wings = Wings::start();
    wings.create_topic("t", 3, &[]);
    let mut client = wings.client();
    for partition in (0..3).cycle().take(9) {
        client.produce("t", partition, &NewBatch::of([noise(1000)])).unwrap();
    }
    let all = [(0, 0), (1, 0), (2, 0)];
    let mut fetch = |each, total| {
        offsets(&client.call(&fetch_request("t", &all, each).with_max_bytes(total), FETCH_VERSION))
    };
    assert_eq!(fetch(2500, i32::MAX), [(0, vec![0, 1]), (1, vec![0, 1]), (2, vec![0, 1])]);
    assert_eq!(fetch(2500, 3500), [(0, vec![0, 1]), (1, vec![0]), (2, vec![])]);
    assert_eq!(fetch(2500, 1), [(0, vec![]), (1, vec![]), (2, vec![0])]);
    assert_eq!(fetch(1, 9999), [(0, vec![0]), (1, vec![]), (2, vec![])]);
    assert_eq!(fetch(1, 9999), [(0, vec![]), (1, vec![0]), (2, vec![])]);
}

#[test]
fn a_session_sends_only_what_is_new() {
    let wings = Wings::start();
    wings.create_topic("t", 3, &[]);
    let mut client = wings.client();
    let full = client
        .call(&fetch_request("t", &[(0, 0), (1, 0), (2, 0)], 1000).with_session_epoch(0), FETCH_VERSION);
    assert_eq!(offsets(&full).len(), 3);
    let next = |epoch, changed: &[_]| {
        fetch_request("t", changed, 1000).with_session_id(full.session_id).with_session_epoch(epoch)
    };

    assert_eq!(offsets(&client.call(&next(1, &[]), FETCH_VERSION)), []);
    for partition in [1, 2] {
        client.produce("t", partition, &NewBatch::of(["a"])).unwrap();
    }
    let forget = vec![ForgottenTopic::default().with_topic(text("t")).with_partitions(vec![2])];
    assert_eq!(
        offsets(&client.call(&next(2, &[]).with_forgotten_topics_data(forget), FETCH_VERSION)),
        [(1, vec![0])]
    );
    assert_eq!(offsets(&client.call(&next(3, &[(1, 1)]), FETCH_VERSION)), []);

    assert_eq!(
        outcome(client.call(&next(3, &[]), FETCH_VERSION).error_code),
        Err(Code::InvalidFetchSessionEpoch)
    );
    assert_eq!(
        outcome(wings.client().call(&next(4, &[]), FETCH_VERSION).error_code),
        Err(Code::FetchSessionIdNotFound)
    );
}

#[test]
fn a_view_waits_for_a_match_and_then_moves_its_consumer_on() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &[]);
    wings.create_view("v", "t", "10 / id = 5");
    let (mut consumer, mut producer) = (wings.client(), wings.client());
    let orders = |ids: &[i32]| NewBatch::of(ids.iter().map(|id| format!(r#"{{"id": {id}}}"#)));
    let waiting =
        |offset, ms| fetch_request("v", &[(0, offset)], 1 << 20).with_min_bytes(1).with_max_wait_ms(ms);
    let shape = |response: FetchResponse| {
        let batches = batches(&response.responses[0].partitions[0]);
        batches.iter().map(|batch| (batch.control, batch.records.len(), batch.end_offset)).collect::<Vec<_>>()
    };

    consumer.send(&waiting(0, AN_HOUR_MS), FETCH_VERSION);
    for ids in [&[1, 0][..], &[3], &[2, 4, 5]] {
        producer.produce("t", 0, &orders(ids)).unwrap();
    }
    assert_eq!(shape(consumer.receive::<FetchRequest>(FETCH_VERSION)), [(false, 1, 4), (true, 1, 6)]);
    assert_eq!(wings.describe("v")["predicate_failures"], 1);

    producer.produce("t", 0, &orders(&[7, 8])).unwrap();
    assert_eq!(shape(consumer.call(&waiting(6, 20), FETCH_VERSION)), [(true, 1, 8)]);
    assert_eq!(shape(consumer.call(&waiting(8, 20), FETCH_VERSION)), []);
}

#[test]
fn large_segments_are_read_and_filtered_from_any_offset() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &["--set", "wings.freshness.ms=3600000"]);
    wings.create_view("rare", "t", "id % 50000 = 7 OR city = 'c140000'");
    wings.create_view("one", "t", "id = 135000");
    let order =
        |id: i64| (id, Record { timestamp: id, ..Record::of(format!(r#"{{"id":{id},"city":"c{id}"}}"#)) });
    let mut client = wings.client();
    // More rows than a row group holds.
    for first in (0..150_000).step_by(15_000) {
        client.produce("t", 0, &NewBatch::new((first..first + 15_000).map(|id| order(id).1))).unwrap();
    }
    for _ in ["in folios", "in a segment"] {
        assert!(client.read("t", 0, 131_000).into_iter().eq((131_000..150_000).map(order)));
        assert_eq!(client.read("rare", 0, 8), [50_007, 100_007, 140_000].map(order));
        assert_eq!(client.read("one", 0, 0), [order(135_000)]);
        assert_eq!(client.list_offset("t", 139_999), Ok((139_999, 139_999)));
        wings.compact("t");
    }
}
