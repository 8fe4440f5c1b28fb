//! A damaged folio or segment is an error, never wrong data.

use std::path::Path;

use rustix::process::Signal;

use crate::support::{Code, NewBatch, ORDER_SCHEMA, Record, Wings, eventually};

/// Large enough for a folio of its own, and for a segment of several blocks.
fn orders() -> NewBatch {
    NewBatch::of(
        (0..3000)
            .map(|id| format!(r#"{{"id": {id}, "amount": {id}, "city": "{:x}"}}"#, rand::random::<u128>())),
    )
}

fn start_with_orders() -> (Wings, Vec<(i64, Record)>) {
    let wings = Wings::start();
    wings.create_typed_topic("t", ORDER_SCHEMA, &["--set", "wings.freshness.ms=3600000"]);
    wings.create_view("v", "t", "amount >= 0 AND city <> '' AND id >= 0");
    let batch = orders();
    wings.client().produce("t", 0, &batch).unwrap();
    (wings, (0..).zip(batch.records).collect())
}

/// Starts the broker with `bytes` in the place of `file`, and returns whether reading `t` failed.
fn read_fails(wings: &mut Wings, file: &Path, bytes: Option<&[u8]>, expected: &[(i64, Record)]) -> bool {
    wings.stop(Signal::TERM);
    bytes.map_or_else(|| std::fs::remove_file(file), |bytes| std::fs::write(file, bytes)).unwrap();
    wings.resume();
    let fails = |topic| match wings.client().try_read(topic, 0, 0, 1 << 20) {
        Ok(records) => {
            assert!(records == expected, "wrong data from {topic}");
            false
        }
        Err(code) => {
            assert_eq!(code, Code::KafkaStorageError);
            true
        }
    };
    fails("v");
    fails("t")
}

fn flipped(bytes: &[u8], at: usize) -> Vec<u8> {
    [&bytes[..at], &[bytes[at] ^ 0x10], &bytes[at + 1..]].concat()
}

#[test]
fn a_damaged_folio_is_an_error() {
    let (mut wings, expected) = start_with_orders();
    let file = wings.files("folios").remove(0);
    let good = std::fs::read(&file).unwrap();
    assert!(good.starts_with(b"WFOLIO\0\x01"));
    // The batch's length, magic, CRC, count and records; a fetch overwrites its offset and epoch.
    let batch = 8 + 28;
    for at in [batch + 10, batch + 16, batch + 18, batch + 60, good.len() / 2, good.len() - 1] {
        assert!(read_fails(&mut wings, &file, Some(&flipped(&good, at)), &expected), "byte {at}");
    }
    assert!(!read_fails(&mut wings, &file, Some(&flipped(&good, batch + 7)), &expected));
    let another = [&good[..batch], &orders().encode()].concat();
    for bytes in [Some(&good[..good.len() - 1]), Some(&another), Some(&[]), None] {
        assert!(read_fails(&mut wings, &file, bytes, &expected));
    }
    assert!(wings.log().contains("is damaged"));
}

#[test]
fn a_damaged_folio_stops_only_its_own_compaction() {
    let (mut wings, expected) = start_with_orders();
    let file = wings.files("folios").remove(0);
    let good = std::fs::read(&file).unwrap();
    wings.create_topic("other", 1, &[]);
    wings.client().produce("other", 0, &orders()).unwrap();
    assert!(read_fails(&mut wings, &file, Some(&flipped(&good, 1000)), &expected));

    let refused = wings.try_run(&["compact", "t"]);
    assert_eq!(refused.status.code(), Some(70));
    assert!(String::from_utf8_lossy(&refused.stderr).contains("is damaged"));
    wings.compact("other");
    eventually("only the damaged folio is left", || wings.files("folios") == [file.clone()]);

    std::fs::write(&file, good).unwrap();
    wings.compact("t");
    assert!(wings.client().read("t", 0, 0) == expected);
}

#[test]
fn a_damaged_segment_is_an_error() {
    let (mut wings, expected) = start_with_orders();
    wings.compact("t");
    let file = wings.files("tables").remove(0);
    let good = std::fs::read(&file).unwrap();
    let spread = (0..12).map(|part| part * good.len() / 12);
    let failures =
        spread.filter(|at| read_fails(&mut wings, &file, Some(&flipped(&good, *at)), &expected)).count();
    assert!(failures >= 4, "only {failures} of the damaged bytes were in what a fetch reads");
    for bytes in
        [Some(&flipped(&good, good.len() - 100)[..]), Some(&good[..good.len() - 1]), Some(&good[..10]), None]
    {
        assert!(read_fails(&mut wings, &file, bytes, &expected));
    }
    assert!(!read_fails(&mut wings, &file, Some(&good), &expected));
}
