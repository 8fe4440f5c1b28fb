//! `cleanup.policy=compact`.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::client::EARLIEST;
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

#[test]
fn a_segment_written_early_is_not_cleaned_early() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["cleanup.policy=compact"]);
    wings.create_topic("other", 1, &["cleanup.policy=compact", "wings.freshness.ms=0"]);
    let mut client = wings.client();
    for _ in 0..3 {
        let large = Record { value: Some(noise(800_000)), ..keyed("k", None) };
        client.produce("t", 0, &NewBatch::new([large])).unwrap();
    }
    // The other topic's job writes the segment, and its second cleaning shows that a whole round has seen it.
    for last in [1, 3] {
        client.produce("other", 0, &NewBatch::new([keyed("k", Some("1")), keyed("k", Some("2"))])).unwrap();
        eventually("the other topic is cleaned", || offsets(&wings, "other") == [last]);
    }
    assert_eq!((wings.compacted_end("t", 0), offsets(&wings, "t")), (3, vec![0, 1, 2]));
    client.set_config("t", "segment.ms", "100").unwrap();
    eventually("it is cleaned", || offsets(&wings, "t") == [2]);
}

#[test]
fn an_old_key_expires_from_a_partition_that_is_cleaned_again_and_again() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["cleanup.policy=compact,delete", "retention.ms=3000"]);
    let mut client = wings.client();
    client.produce("t", 0, &NewBatch::new([keyed("old", Some("v"))])).unwrap();
    eventually("the old key has expired", || {
        client.produce("t", 0, &NewBatch::new([keyed("hot", Some("v"))])).unwrap();
        wings.compact("t");
        client.list_offset("t", EARLIEST).unwrap().0 > 0
    });
}

#[test]
fn no_segment_outgrows_the_memory_for_rewriting_it() {
    let wings = Wings::start_with(&["--memory", "32MiB"]);
    wings.create_topic("t", 1, &["cleanup.policy=compact"]);
    let mut client = wings.client();
    for key in 0..40 {
        let large = Record { value: Some(noise(200_000)), ..keyed(key, None) };
        client.produce("t", 0, &NewBatch::new([large])).unwrap();
    }
    wings.compact("t");
    // A sixteenth, and the rows that took it past that.
    let largest = wings.files("tables").iter().flat_map(std::fs::metadata).map(|file| file.len()).max();
    assert!(largest.unwrap() < 3 << 20, "{largest:?}");
}

#[test]
fn a_kill_during_a_cleaning_or_a_trim_loses_no_latest_value() {
    const BATCH: i64 = 4000;
    let mut wings = Wings::start();
    wings.create_topic("t", 1, &["cleanup.policy=compact,delete"]);
    let (mut latest, mut start, mut end, mut interrupted) = (BTreeMap::new(), 0, 0, 0);
    // Kills are spread over the time that the last whole cleaning took.
    let mut pass = Duration::from_millis(20);
    let check = |wings: &Wings, start, latest: &BTreeMap<_, _>| {
        let log = wings.client().read("t", 0, start);
        assert!(log.is_sorted_by(|a, b| a.0 < b.0));
        let count = log.len();
        let found: BTreeMap<_, _> =
            log.into_iter().map(|(offset, record)| (record.key.clone(), (offset, record))).collect();
        assert!(found == *latest, "{} keys of {}", found.len(), latest.len());
        count
    };
    for round in 0.. {
        if round >= 6 && interrupted >= 2 {
            break;
        }
        assert!(round < 60, "too few kills came during a cleaning");
        let value = |offset: i64| Some(format!("{offset:0100}")).filter(|_| offset % 9 != 0);
        let update = |offset| keyed(rand::random_range(0..2 * BATCH), value(offset).as_deref());
        let batch = NewBatch::new((end..end + BATCH).map(update));
        assert_eq!(wings.client().produce("t", 0, &batch), Ok(end));
        latest.extend(
            (end..).zip(batch.records).map(|(offset, record)| (record.key.clone(), (offset, record))),
        );
        end += BATCH;

        let mut compact =
            wings.command(&["compact", "t"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        while wings.compacted_end("t", 0) < end && compact.try_wait().unwrap().is_none() {}
        let cleaning_since = Instant::now();
        let trimming = round % 3 == 0;
        if trimming {
            assert!(compact.wait().unwrap().success());
            pass = cleaning_since.elapsed();
            start = (start + end) / 2;
            assert_eq!(wings.client().delete_records("t", start), Ok(start));
            latest.retain(|_, (offset, _)| *offset >= start);
        }
        std::thread::sleep(pass.mul_f64(rand::random_range(0.0..0.8)));
        wings.crash();
        interrupted += usize::from(!compact.wait().unwrap().success());
        check(&wings, start, &latest);
    }
    wings.compact("t");
    assert_eq!(check(&wings, start, &latest), latest.len());
    eventually("the table is the log", || wings.table_offsets().len() == latest.len());
}
