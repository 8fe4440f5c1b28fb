//! Retention and DeleteRecords: the records go from the log, the table and the disk.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::client::{EARLIEST, LATEST, MAX_TIMESTAMP};
use crate::support::{Code, NewBatch, Record, Wings, eventually, noise, now_ms};

const AN_HOUR_MS: i64 = 3_600_000;

fn at(timestamp: i64, bytes: usize) -> Record {
    Record { timestamp, ..Record::of(noise(bytes)) }
}

#[test]
fn nothing_is_deleted_unless_a_user_asks() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let mut client = wings.client();
    client.produce("t", 0, &NewBatch::new([at(1, 100_000)])).unwrap();
    wings.compact("t");
    assert_eq!(client.read("t", 0, 0).len(), 1);

    client.set_config("t", "retention.ms", "604800000").unwrap();
    eventually("its space is back", || wings.stored_bytes() == 0);
    assert_eq!([EARLIEST, LATEST].map(|which| client.list_offset("t", which)), [Ok((1, -1)); 2]);
    assert_eq!(client.try_read("t", 0, 0, 1000), Err(Code::OffsetOutOfRange));
    assert_eq!(client.produce("t", 0, &NewBatch::new([at(now_ms(), 1)])), Ok(1));
}

#[test]
fn records_expire_by_time_in_segments_and_in_folios() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[&format!("retention.ms={AN_HOUR_MS}")]);
    let (mut client, soon_ms) = (wings.client(), now_ms() - AN_HOUR_MS + 3000);
    client.produce("t", 0, &NewBatch::new([at(soon_ms, 500_000)])).unwrap();
    wings.compact("t");
    for timestamp in [soon_ms, now_ms(), soon_ms] {
        client.produce("t", 0, &NewBatch::new([at(timestamp, 100_000)])).unwrap();
    }
    eventually("the first two have expired", || client.list_offset("t", EARLIEST) == Ok((2, -1)));
    eventually("their space is back", || wings.stored_bytes() < 250_000);
    assert_eq!(client.read("t", 0, 2).len(), 2);
}

#[test]
fn a_partition_keeps_its_size_limit_and_little_more() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["retention.bytes=250000"]);
    let mut client = wings.client();
    for offset in 0..10 {
        client.produce("t", 0, &NewBatch::new([at(now_ms(), 100_000)])).unwrap();
        if offset < 8 {
            wings.compact("t");
        }
    }
    eventually("three records are left", || client.list_offset("t", EARLIEST) == Ok((7, -1)));
    eventually("the others' space is back", || wings.stored_bytes() < 350_000);
    assert_eq!(client.read("t", 0, 7).len(), 3);
}

#[test]
fn deleted_records_leave_the_table_too() {
    let mut wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    wings.create_view("v", "t", "true");
    let mut client = wings.client();
    let numbered = |first: i64| {
        NewBatch::new((first..first + 10_000).map(|offset| at(if offset == 5 { 99_999 } else { offset }, 8)))
    };
    client.produce("t", 0, &numbered(0)).unwrap();
    wings.compact("t");
    assert_eq!(client.delete_records("t", 10_001), Err(Code::OffsetOutOfRange));
    assert_eq!(client.delete_records("v", 1), Err(Code::InvalidTopicException));
    assert_eq!(client.delete_records("t", 9000), Ok(9000));
    assert_eq!(client.list_offset("t", MAX_TIMESTAMP), Ok((9999, 9999)));
    assert_eq!(client.list_offset("v", 0), Ok((9000, 9000)));
    wings.crash();
    eventually("the segment is rewritten", || wings.table_offsets().into_iter().eq(9000..10_000));

    let mut client = wings.client();
    client.produce("t", 0, &numbered(10_000)).unwrap();
    assert_eq!(client.delete_records("t", 19_990), Ok(19_990));
    assert_eq!(client.try_read("v", 0, 19_989, 1000), Err(Code::OffsetOutOfRange));
    wings.compact("t");
    eventually("only the last ten are stored", || {
        wings.table_offsets().into_iter().eq(19_990..20_000) && wings.files("folios").is_empty()
    });
    assert_eq!(client.read("v", 0, 19_990).len(), 10);
}

#[test]
fn a_lookup_by_time_that_races_with_deletion_still_finds_a_record() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &["wings.freshness.ms=0"]);
    let (mut client, done) = (wings.client(), AtomicBool::new(false));
    client.produce("t", 0, &NewBatch::new([at(0, 10)])).unwrap();
    std::thread::scope(|scope| {
        let looking = scope.spawn(|| {
            let mut client = wings.client();
            while !done.load(Ordering::Relaxed) {
                for query in [0, MAX_TIMESTAMP] {
                    let (offset, timestamp) = client.list_offset("t", query).unwrap();
                    assert!(offset >= 0 && offset == timestamp, "{query} gave {offset} at {timestamp}");
                }
            }
        });
        let deleting = scope.spawn(move || {
            for offset in 1..600 {
                client.produce("t", 0, &NewBatch::new([at(offset, 10)])).unwrap();
                client.delete_records("t", offset).unwrap();
            }
        });
        let deleted = deleting.join();
        done.store(true, Ordering::Relaxed);
        deleted.and(looking.join()).unwrap();
    });
}
