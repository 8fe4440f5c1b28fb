//! `kill -9` under load, in produce and in compaction.

use std::collections::{BTreeMap, HashMap};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use rdkafka::producer::Producer;

use crate::support::{Wings, eventually, rd};

const KILLS: usize = 50;
const PARTITIONS: i32 = 3;
const IN_FLIGHT: i32 = 600;

struct Load {
    /// Also the prefix of its records' keys.
    name: &'static str,
    idempotent: bool,
    /// Small records go inline, large ones to files.
    value_bytes: usize,
    acknowledged: AtomicUsize,
}

impl Load {
    /// Produces numbered records until told to stop, and returns the acknowledged ones.
    fn run(&self, address: &str, stop: &AtomicBool) -> Vec<rd::Stored> {
        let quick =
            ["reconnect.backoff.ms", "reconnect.backoff.max.ms", "retry.backoff.ms"].map(|name| (name, "10"));
        let idempotence = [("enable.idempotence", if self.idempotent { "true" } else { "false" })];
        let producer = rd::producer(address, &[&quick[..], &idempotence].concat());
        let mut number = 0;
        while !stop.load(Ordering::Relaxed) {
            for _ in 0..(IN_FLIGHT - producer.in_flight_count()).min(40) {
                rd::send(
                    &producer,
                    "t",
                    &format!("{} {number}", self.name),
                    &vec![number as u8; self.value_bytes],
                );
                number += 1;
            }
            producer.poll(Duration::from_millis(15));
            self.acknowledged.store(producer.context().0.lock().unwrap().len(), Ordering::Relaxed);
        }
        let reports: Vec<_> = rd::flush(&producer).into_iter().map(Result::unwrap).collect();
        assert_eq!(reports.len(), number);
        reports
    }

    fn wait_for_progress(&self) {
        let before = self.acknowledged.load(Ordering::Relaxed);
        eventually("producers have resumed", || self.acknowledged.load(Ordering::Relaxed) > before);
    }
}

/// Sets the flag when dropped, so that a failure ends the producers too.
struct Raise<'a>(&'a AtomicBool);

impl Drop for Raise<'_> {
    fn drop(&mut self) {
        self.0.store(true, Ordering::Relaxed);
    }
}

#[test]
fn no_acknowledged_record_is_lost_or_doubled() {
    let mut wings = Wings::start();
    wings.create_topic("t", PARTITIONS, &[]);
    // A second topic shares the folios and is never due, so compaction also copies forward.
    wings.create_topic("quiet", 1, &[]);
    let load = |name, idempotent, value_bytes| Load {
        name,
        idempotent,
        value_bytes,
        acknowledged: AtomicUsize::new(0),
    };
    let loads = [load("small", true, 20), load("large", true, 3000), load("plain", false, 200)];
    let (stop, address, mut interrupted) = (AtomicBool::new(false), wings.address.clone(), 0);

    let acknowledged: Vec<Vec<rd::Stored>> = std::thread::scope(|scope| {
        let raise = Raise(&stop);
        let producers: Vec<_> = loads.iter().map(|load| scope.spawn(|| load.run(&address, &stop))).collect();
        for kill in 0..KILLS {
            let quiet = crate::support::NewBatch::of([kill.to_string()]);
            assert_eq!(wings.client().produce("quiet", 0, &quiet), Ok(kill as i64));
            loads.iter().for_each(Load::wait_for_progress);
            let compaction = (kill % 2 == 0).then(|| {
                let mut compact = wings.command(&["compact", "t"]);
                compact.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
            });
            std::thread::sleep(Duration::from_millis(rand::random_range(10..150)));
            wings.crash();
            interrupted +=
                compaction.map_or(0, |mut compact| usize::from(!compact.wait().unwrap().success()));
        }
        drop(raise);
        producers.into_iter().map(|producer| producer.join().unwrap()).collect()
    });
    assert!(interrupted > 0, "no kill came during a compaction");

    let check = |wings: &Wings| {
        let read = |index| {
            wings
                .client()
                .read("t", index, 0)
                .into_iter()
                .map(move |(offset, record)| ((index, offset), record))
        };
        let log: BTreeMap<_, _> = (0..PARTITIONS).flat_map(read).collect();
        let mut places = HashMap::<_, Vec<_>>::new();
        log.iter().for_each(|(place, record)| places.entry(record.key.clone()).or_default().push(*place));
        for (load, acknowledged) in loads.iter().zip(&acknowledged) {
            for (place, record) in acknowledged {
                assert_eq!(log.get(place), Some(record), "lost at {place:?}");
                assert!(
                    !load.idempotent || places[&record.key] == [*place],
                    "doubled at {:?}",
                    places[&record.key]
                );
            }
        }
        assert_eq!(places.len(), acknowledged.iter().map(Vec::len).sum::<usize>());
        assert_eq!(
            wings.client().values("quiet"),
            (0..KILLS).map(|kill| kill.to_string()).collect::<Vec<_>>()
        );
        assert_in_order(&loads, &log);
    };
    check(&wings);
    wings.compact("t");
    wings.compact("quiet");
    eventually("no folio is left, committed or not", || wings.files("folios").is_empty());
    check(&wings);
    println!(
        "{} records; {interrupted} compactions interrupted",
        acknowledged.iter().map(Vec::len).sum::<usize>()
    );
}

fn assert_in_order(loads: &[Load], log: &BTreeMap<(i32, i64), crate::support::Record>) {
    let mut last = HashMap::new();
    for ((partition, offset), record) in log {
        let (name, number) = str::from_utf8(record.key.as_deref().unwrap()).unwrap().split_once(' ').unwrap();
        if loads.iter().any(|load| load.idempotent && load.name == name) {
            let number: usize = number.parse().unwrap();
            assert!(
                last.insert((*partition, name), number) < Some(number),
                "reordered at {partition}/{offset}"
            );
        }
    }
}
