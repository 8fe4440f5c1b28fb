//! What a cluster asks of its bucket, and what it does without it.

use std::sync::atomic::Ordering::Relaxed;

use crate::support::client::{PRODUCE_VERSION, produce_request};
use crate::support::cluster::{Broker, Cluster};
use crate::support::{Code, NewBatch, eventually, noise};

#[test]
fn light_traffic_needs_no_bucket_and_heavy_traffic_resumes_with_it() {
    let cluster = Cluster::new();
    let [broker] = cluster.start([&[]]);
    broker.run(&["topic", "create", "t"]);
    let (mut client, heavy) = (broker.client(), NewBatch::of([noise(300_000)]));
    cluster.bucket.away.store(true, Relaxed);
    assert_eq!(client.produce("t", 0, &NewBatch::of(["light"])), Ok(0));
    assert_eq!(client.produce("t", 0, &heavy), Err(Code::KafkaStorageError));
    assert_eq!(client.values("t"), ["light"]);
    cluster.bucket.away.store(false, Relaxed);
    assert_eq!(client.produce("t", 0, &heavy), Ok(1));
    assert_eq!(cluster.bucket.puts.load(Relaxed), 1);

    broker.run(&["compact", "t"]);
    cluster.bucket.away.store(true, Relaxed);
    assert_eq!(client.try_read("t", 0, 0, 1 << 20), Err(Code::KafkaStorageError));
    cluster.bucket.away.store(false, Relaxed);
    assert_eq!(client.read("t", 0, 0).len(), 2);
}

#[test]
fn many_consumers_cost_one_get_and_the_writers_own_cost_none() {
    let cluster = Cluster::new();
    let [east, west] =
        cluster.start([&["--zone", "east", "--roles", "broker"], &["--zone", "west", "--roles", "broker"]]);
    east.run(&["topic", "create", "t"]);
    let (mut writer, batch) = (east.client(), NewBatch::of([noise(300_000)]));
    writer.id = "zone=east".into();
    writer.produce("t", 0, &batch).unwrap();
    assert_eq!(writer.read("t", 0, 0).len(), 1);
    assert_eq!(cluster.bucket.gets.load(Relaxed), 0);

    std::thread::scope(|scope| {
        for mut reader in [(); 20].map(|()| west.client()) {
            reader.id = "zone=west".into();
            scope.spawn(move || eventually("the record has come", || reader.read("t", 0, 0).len() == 1));
        }
    });
    assert_eq!(cluster.bucket.gets.load(Relaxed), 1);
}

/// Gives topic `t` 32 records in segments: more than any of the broker's caches holds.
fn write_history(broker: &Broker) {
    broker.run(&["topic", "create", "t"]);
    let mut client = broker.client();
    for _ in 0..4 {
        let request = produce_request("t", 0, NewBatch::of([noise(900_000)]).encode());
        (0..8).for_each(|_| client.send(&request, PRODUCE_VERSION));
        (0..8).for_each(|_| assert_eq!(client.receive_produced(PRODUCE_VERSION).error_code, 0));
    }
    broker.run(&["compact", "t"]);
}

#[test]
fn a_backfill_does_not_evict_the_tail() {
    let cluster = Cluster::new();
    let [broker] = cluster.start([&[]]);
    write_history(&broker);
    broker.run(&["topic", "create", "live"]);
    let mut client = broker.client();
    client.produce("live", 0, &NewBatch::of([noise(300_000)])).unwrap();
    assert_eq!(client.read("t", 0, 0).len(), 32);
    cluster.bucket.away.store(true, Relaxed);
    assert_eq!(client.read("live", 0, 0).len(), 1);
    assert_eq!(client.try_read("t", 0, 0, 1 << 20), Err(Code::KafkaStorageError));
}

#[test]
fn the_disk_cache_serves_what_memory_cannot_hold() {
    let cluster = Cluster::new();
    let cache = cluster.folder.path().join("cache");
    let [broker] = cluster.start([&["--cache-dir", cache.to_str().unwrap()]]);
    write_history(&broker);
    let mut client = broker.client();
    let records = client.read("t", 0, 0);
    eventually("a whole read needs no GET", || {
        let before = cluster.bucket.gets.load(Relaxed);
        assert!(client.read("t", 0, 0) == records);
        cluster.bucket.gets.load(Relaxed) == before
    });
    assert_eq!(records.len(), 32);
}
