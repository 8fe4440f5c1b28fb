//! The main job, with the `rdkafka` crate.

use rdkafka::error::RDKafkaErrorCode;
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::BaseRecord;

use crate::support::rd::{self, Stored};
use crate::support::{ORDER_SCHEMA, Wings, eventually};

fn delivered(producer: &rd::Producer) -> Vec<Stored> {
    let mut records: Vec<Stored> = rd::flush(producer).into_iter().map(Result::unwrap).collect();
    records.sort_by_key(|(place, _)| *place);
    records
}

#[test]
fn orders_are_validated_stored_compacted_and_filtered() {
    let mut wings = Wings::start();
    wings.create_typed_topic("orders", ORDER_SCHEMA, &["--partitions", "4"]);
    wings.create_view("big-orders", "orders", "amount > 100");
    let producer = rd::producer(&wings.address, &[]);
    let order = |id: usize| format!(r#"{{"id": {id}, "amount": {}}}"#, if id < 2900 { id % 200 } else { 0 });
    (0..3000).for_each(|id| rd::send(&producer, "orders", &id.to_string(), order(id).as_bytes()));
    let all = delivered(&producer);
    let is_big = |(_, record): &&Stored| {
        serde_json::from_str::<serde_json::Value>(record.text()).unwrap()["amount"].as_i64() > Some(100)
    };
    let big: Vec<Stored> = all.iter().filter(is_big).cloned().collect();
    assert_eq!((all.len(), big.len()), (3000, 1386));

    rd::send(&producer, "orders", "bad", br#"{"id": "one"}"#);
    rd::send(&producer, "big-orders", "bad", br#"{"id": 1}"#);
    let mut refusals: Vec<_> = rd::flush(&producer).into_iter().map(Result::unwrap_err).collect();
    refusals.sort_by_key(|code| *code as i32);
    assert_eq!(refusals, [RDKafkaErrorCode::InvalidTopic, RDKafkaErrorCode::InvalidRecord]);

    let check = |wings: &Wings| {
        assert_eq!(rd::consume(&wings.address, "orders"), all);
        assert_eq!(rd::consume(&wings.address, "big-orders"), big);
    };
    check(&wings);
    assert_eq!(wings.run(&["compact", "orders"]), "Compacted orders: 3000 of 3000 offsets are in segments\n");
    assert_eq!(wings.files("tables").len(), 4);
    check(&wings);
    wings.restart();
    check(&wings);
}

#[test]
fn every_codec_and_acks_setting_round_trips() {
    let wings = Wings::start();
    let codecs = ["gzip", "snappy", "lz4", "zstd"].map(|codec| ("compression.codec", codec));
    for setting in codecs.into_iter().chain([("acks", "0"), ("acks", "1"), ("enable.idempotence", "true")]) {
        let (topic, producer) =
            (format!("{}-{}", setting.0, setting.1), rd::producer(&wings.address, &[setting]));
        for number in 0..500 {
            let header = |value| Header { key: "h", value };
            let headers = OwnedHeaders::new().insert(header(Some("x"))).insert(header(None));
            let value = format!("value number {number}");
            producer.send(BaseRecord::<(), _>::to(&topic).payload(&value).headers(headers)).unwrap();
        }
        let sent: Vec<_> = rd::flush(&producer).into_iter().map(|report| report.unwrap().1).collect();
        eventually("all have arrived", || wings.describe(&topic)["offsets"][0]["end"] == 500);
        let read =
            || rd::consume(&wings.address, &topic).into_iter().map(|(_, record)| record).collect::<Vec<_>>();
        assert_eq!(read(), sent, "{topic}");
        wings.compact(&topic);
        assert_eq!(read(), sent, "{topic}");
    }
}
