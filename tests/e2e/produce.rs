use kafka_protocol::messages::ProduceRequest;

use crate::support::client::{LATEST, PRODUCE_VERSION, batches, fetch_request, produce_request};
use crate::support::{Code, Codec, NewBatch, ORDER_SCHEMA, Record, Wings, noise, now_ms, outcome};

#[test]
fn every_version_is_answered() {
    let wings = Wings::start();
    let mut client = wings.client();
    let id = client.metadata("t", true).topic_id;
    for (offset, version) in (0..).zip(3..=13) {
        let mut request = produce_request("t", 0, NewBatch::of(["a"]).encode());
        request.topic_data[0].topic_id = id;
        client.send(&request, version);
        assert_eq!(client.receive_produced(version).base_offset, offset);

        request.topic_data[0].partition_data[0].records =
            Some(NewBatch { codec: Codec::Zstd, ..NewBatch::of(["a"]) }.encode().into());
        request.topic_data[0].partition_data[0].index = 1;
        client.send(&request, version);
        let expected =
            if version < 7 { Code::UnsupportedCompressionType } else { Code::UnknownTopicOrPartition };
        assert_eq!(outcome(client.receive_produced(version).error_code), Err(expected));
    }
}

#[test]
fn a_record_that_fails_its_schema_is_named_and_takes_its_batch_along() {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &[]);
    let mut client = wings.client();
    for codec in Codec::ALL {
        let batch =
            NewBatch { codec, ..NewBatch::of([r#"{"id": 1}"#, r#"{"id": 2, "amount": "secret"}"#, "{}"]) };
        let response = client.produce_bytes("t", 0, batch.encode());
        assert_eq!(outcome(response.error_code), Err(Code::InvalidRecord));
        let errors = response
            .record_errors
            .iter()
            .map(|error| (error.batch_index, error.batch_index_error_message.as_deref().unwrap()));
        let expected = [
            (1, r#"record 1: field "amount": value is not of types "null", "number""#),
            (2, r#"record 2: field "id": "id" is a required property"#),
        ];
        assert_eq!(errors.collect::<Vec<_>>(), expected);
    }
    let tombstone = Record { value: None, ..Record::of("") };
    assert_eq!(client.produce("t", 0, &NewBatch::new([tombstone])), Ok(0));
    assert!(wings.log().contains("/properties/amount/type") && !wings.log().contains("secret"));
}

#[test]
fn a_retry_is_written_once_even_after_a_crash_and_compaction() {
    let mut wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &[]);
    let id = wings.client().new_producer_id();
    let batch =
        |epoch, sequence, value| NewBatch { producer: Some((id, epoch, sequence)), ..NewBatch::of([value]) };
    let good = r#"{"id": 1}"#;

    let mut client = wings.client();
    assert_eq!(client.produce("t", 0, &batch(0, 1, good)), Err(Code::OutOfOrderSequenceNumber));
    assert_eq!(client.produce("t", 0, &batch(0, 0, good)), Ok(0));
    assert_eq!(client.produce("t", 0, &batch(0, 1, "{}")), Err(Code::InvalidRecord));
    assert_eq!(client.produce("t", 0, &batch(0, 2, good)), Err(Code::OutOfOrderSequenceNumber));
    assert_eq!(client.produce("t", 0, &batch(0, 1, good)), Ok(1));
    wings.compact("t");
    wings.crash();

    let mut client = wings.client();
    assert_eq!(client.produce("t", 0, &batch(0, 0, good)), Ok(0));
    assert_eq!(client.produce("t", 0, &batch(1, 0, good)), Ok(2));
    assert_eq!(client.produce("t", 0, &batch(0, 2, good)), Err(Code::InvalidProducerEpoch));
    assert_eq!(client.list_offset("t", LATEST), Ok((3, -1)));
    assert_ne!(client.new_producer_id(), id);
}

#[test]
fn pipelined_requests_commit_and_are_answered_in_order() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("t", 1, &[]);
    let mut client = wings.client();
    // Small and large batches take different lanes, and together exceed the memory for requests.
    let values: Vec<Vec<u8>> =
        (0..300).map(|number| noise(if number % 7 < 3 { 100_000 } else { 10 })).collect();
    for value in &values {
        client.send(&produce_request("t", 0, NewBatch::of([value.clone()]).encode()), PRODUCE_VERSION);
    }
    client.send(&fetch_request("t", &[(0, 299)], 1), 12);
    assert!((0..300).all(|offset| client.receive_produced(PRODUCE_VERSION).base_offset == offset));
    let fetched = client.receive::<kafka_protocol::messages::FetchRequest>(12);
    assert_eq!(fetched.responses[0].partitions[0].high_watermark, 300);
    assert!(client.read("t", 0, 0).into_iter().map(|(_, record)| record.value.unwrap()).eq(values));
}

#[test]
fn concurrent_writers_never_share_an_offset() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let write = |writer: usize| {
        let mut client = wings.client();
        let value = move |number| format!("{writer} {number} {}", "x".repeat(writer * 20_000));
        (0..50)
            .map(|number| {
                (client.produce("t", 0, &NewBatch::of([value(number)])).unwrap(), Record::of(value(number)))
            })
            .collect::<Vec<_>>()
    };
    let mut written: Vec<_> = std::thread::scope(|scope| {
        let writers: Vec<_> = (0..6).map(|writer| scope.spawn(move || write(writer))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    written.sort_by_key(|(offset, _)| *offset);
    assert!(wings.client().read("t", 0, 0) == written);
}

#[test]
fn one_request_can_write_to_thousands_of_partitions() {
    let wings = Wings::start();
    wings.create_topic("t", 3000, &[]);
    let mut request = produce_request("t", 0, Vec::new());
    let part = |index: i32| {
        produce_request("t", index, NewBatch::of([index.to_string()]).encode())
            .topic_data
            .remove(0)
            .partition_data
    };
    request.topic_data[0].partition_data = (0..3000).flat_map(part).collect();
    let mut client = wings.client();
    let response = client.call(&request, PRODUCE_VERSION).responses.remove(0);
    assert_eq!(response.partition_responses.iter().filter(|written| written.base_offset == 0).count(), 3000);
    assert_eq!(wings.files("folios").len(), 1);
    assert_eq!(client.read("t", 2999, 0), [(0, Record::of("2999"))]);
}

#[test]
fn acks_0_gets_no_response_and_a_failure_closes_the_connection() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let request = |topic, acks| {
        ProduceRequest::with_acks(produce_request(topic, 0, NewBatch::of(["a"]).encode()), acks)
    };
    let mut client = wings.client();
    client.send_one_way(&request("t", 0), PRODUCE_VERSION);
    client.send(&request("t", 2), PRODUCE_VERSION);
    assert_eq!(outcome(client.receive_produced(PRODUCE_VERSION).error_code), Err(Code::InvalidRequiredAcks));
    assert_eq!(client.values("t"), ["a"]);
    client.send_one_way(&request("missing", 0), PRODUCE_VERSION);
    assert!(client.is_closed());
}

#[test]
fn log_append_time_is_the_brokers_before_and_after_compaction() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["message.timestamp.type=LogAppendTime"]);
    let (mut client, before) = (wings.client(), now_ms());
    let batch = NewBatch {
        codec: Codec::Gzip,
        producer: Some((client.new_producer_id(), 0, 0)),
        ..NewBatch::of(["a", "b"])
    };
    let stamp = client.produce_bytes("t", 0, batch.encode()).log_append_time_ms;
    assert!((before..=now_ms()).contains(&stamp));
    for _ in ["in a folio", "in a segment"] {
        let read = batches(&client.fetch_one(&fetch_request("t", &[(0, 0)], 1000))).remove(0);
        assert!(read.log_append_time);
        assert_eq!(read.records.iter().map(|(_, record)| record.timestamp).collect::<Vec<_>>(), [stamp; 2]);
        assert_eq!(client.list_offset("t", before), Ok((0, stamp)));
        wings.compact("t");
    }
    assert_eq!(client.produce_bytes("t", 0, batch.encode()).log_append_time_ms, stamp);
}

#[test]
fn max_message_bytes_is_the_topics_own() {
    let wings = Wings::start();
    wings.create_topic("small", 1, &["max.message.bytes=200"]);
    wings.create_topic("large", 1, &["max.message.bytes=30000000"]);
    let (mut client, large) = (wings.client(), NewBatch::of([noise(20_000_000)]));
    assert_eq!(client.produce("small", 0, &NewBatch::of([noise(200)])), Err(Code::MessageTooLarge));
    assert_eq!(client.produce("large", 0, &large), Ok(0));
    wings.compact("large");
    assert!(client.read("large", 0, 0)[0].1 == large.records[0]);
}

#[test]
fn a_write_that_the_store_fails_is_a_retriable_error_and_never_appears() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let obstacle = wings.data().join("store/folios");
    std::fs::write(&obstacle, "").unwrap();
    let mut client = wings.client();
    assert_eq!(client.produce("t", 0, &NewBatch::of([noise(100_000)])), Err(Code::KafkaStorageError));
    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(client.produce("t", 0, &NewBatch::of(["x".repeat(100_000)])), Ok(0));
    assert_eq!(client.values("t").len(), 1);
}
