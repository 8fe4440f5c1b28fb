//! `cleanup.policy=compact`.

use std::collections::BTreeMap;

use crate::support::transaction::Transactional;
use crate::support::{Code, NewBatch, ORDER_SCHEMA, Record, Wings, eventually, noise, now_ms, rd};

fn keyed(key: impl ToString, value: Option<&str>) -> Record {
    Record {
        timestamp: now_ms(),
        key: Some(key.to_string().into()),
        value: value.map(Vec::from),
        headers: Vec::new(),
    }
}

fn offsets(wings: &Wings, topic: &str) -> Vec<i64> {
    wings.client().read(topic, 0, 0).into_iter().map(|(offset, _)| offset).collect()
}

#[test]
fn the_last_record_of_each_key_stays_with_its_offset_and_fields() {
    let mut wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &["--set", "cleanup.policy=compact"]);
    wings.create_view("odd", "t", "id % 2 = 1");
    let (mut latest, mut end) = (BTreeMap::new(), 0);
    for round in 0..6 {
        let order = |offset: i64| {
            keyed(
                rand::random_range(0..300),
                Some(&format!(r#"{{"id": {offset}}}"#)).filter(|_| offset % 9 != 0).map(|json| &**json),
            )
        };
        let batch = NewBatch::new((end..end + 200).map(order));
        assert_eq!(wings.client().produce("t", 0, &batch), Ok(end));
        latest.extend(
            (end..).zip(batch.records).map(|(offset, record)| (record.key.clone(), (offset, record))),
        );
        end += 200;
        wings.compact("t");
        if round == 3 {
            wings.crash();
        }
        let mut expected: Vec<_> = latest.values().cloned().collect();
        expected.sort_by_key(|(offset, _)| *offset);
        assert_eq!(wings.client().read("t", 0, 0), expected);
        expected.retain(|(offset, record)| offset % 2 == 1 && record.value.is_some());
        assert_eq!(wings.client().read("odd", 0, 0), expected);
    }
    eventually("the table is the log, in one file", || {
        wings.table_offsets() == offsets(&wings, "t") && wings.files("tables").len() == 1
    });
    assert_eq!(wings.client().produce("t", 0, &NewBatch::of([r#"{"id": 1}"#])), Err(Code::InvalidRecord));
    assert_eq!(wings.client().delete_records("t", 1), Err(Code::PolicyViolation));
}

#[test]
fn tombstones_go_in_their_time_and_a_consumer_still_reaches_the_end() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["cleanup.policy=compact", "max.compaction.lag.ms=1"]);
    let mut client = wings.client();
    let large = Record { value: Some(noise(500_000)), ..keyed("gone", None) };
    client.produce("t", 0, &NewBatch::new([keyed("kept", Some("1")), large, keyed("gone", None)])).unwrap();
    eventually("it is cleaned unasked", || offsets(&wings, "t") == [0, 2]);
    wings.compact("t");
    assert_eq!(offsets(&wings, "t"), [0, 2]);

    client.set_config("t", "delete.retention.ms", "100").unwrap();
    eventually("the tombstone has gone", || offsets(&wings, "t") == [0]);
    eventually("the space is back", || wings.stored_bytes() < 10_000);
    assert_eq!(rd::consume(&wings.address, "t").len(), 1);
}

#[test]
fn young_or_uncommitted_records_replace_nothing() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["cleanup.policy=compact", "min.compaction.lag.ms=3600000"]);
    let mut client = wings.client();
    for timestamp in [1, 2, now_ms()] {
        client.produce("t", 0, &NewBatch::new([Record { timestamp, ..keyed("k", Some("v")) }])).unwrap();
        wings.compact("t");
    }
    assert_eq!(offsets(&wings, "t"), [1, 2]);

    client.set_config("t", "min.compaction.lag.ms", "0").unwrap();
    let mut producer = Transactional::init(&mut client, "tx", true, 60_000);
    producer.write(&mut client, "t", 0, NewBatch::new([keyed("k", Some("aborted"))])).unwrap();
    wings.compact("t");
    producer.end(&mut client, false).unwrap();
    wings.compact("t");
    assert_eq!(offsets(&wings, "t"), [2]);
}

#[test]
fn more_keys_than_fit_in_memory_are_cleaned_in_passes() {
    // The table then holds about 220,000.
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    const KEYS: i64 = 250_000;
    wings.create_topic("t", 1, &[]);
    let mut client = wings.client();
    for first in (0..2 * KEYS).step_by(25_000) {
        let batch = NewBatch::new((first..first + 25_000).map(|offset| keyed(offset * 7 % KEYS, Some(""))));
        client.produce("t", 0, &batch).unwrap();
    }
    client.set_config("t", "cleanup.policy", "compact").unwrap();
    wings.compact("t");
    assert!(offsets(&wings, "t").into_iter().eq(KEYS..2 * KEYS));
}
