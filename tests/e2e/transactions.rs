use std::cell::{Cell, RefCell};
use std::time::Duration;

use kafka_protocol::messages::FetchRequest;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use rdkafka::producer::Producer;

use crate::support::client::{FETCH_VERSION, LATEST, fetch_request};
use crate::support::transaction::Transactional;
use crate::support::{Code, NewBatch, ORDER_SCHEMA, PATIENCE, Record, Wings, eventually, noise, rd};

const A_MINUTE_MS: i32 = 60_000;

#[derive(Debug, Clone)]
enum Step {
    /// By one of two transactional producers, or by a plain one.
    Write(Option<usize>, usize),
    End(usize, bool),
    /// A new instance takes over, which aborts the open transaction.
    Fence(usize),
    DeleteRecords(Index),
    Compact,
    /// Compacts another topic, which copies this one's extents forward.
    Carry,
    Crash,
}

#[derive(Debug, Clone, Copy, PartialEq)]
enum Slot {
    Open(usize),
    Visible,
    Hidden,
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        16 => (prop::option::weighted(0.8, 0..2_usize), 1..4_usize).prop_map(|(who, count)| Step::Write(who, count)),
        8 => (0..2_usize, any::<bool>()).prop_map(|(who, commit)| Step::End(who, commit)),
        1 => (0..2_usize).prop_map(Step::Fence),
        1 => any::<Index>().prop_map(Step::DeleteRecords),
        3 => Just(Step::Compact),
        2 => Just(Step::Carry),
        1 => Just(Step::Crash),
    ]
}

/// One partition, and what each of its offsets is.
struct Model {
    topic: String,
    producers: [Transactional; 2],
    slots: Vec<Slot>,
    start: usize,
}

impl Model {
    fn producer(wings: &Wings, topic: &str, who: usize) -> Transactional {
        Transactional::init(&mut wings.client(), &format!("{topic}-{who}"), who == 0, 10 * A_MINUTE_MS)
    }

    fn record(offset: usize) -> Record {
        Record::of(format!(r#"{{"id": {offset}}}"#))
    }

    fn apply(&mut self, wings: &mut Wings, step: Step) {
        let (mut client, end) = (wings.client(), self.slots.len());
        match step {
            Step::Write(who, count) => {
                let batch = NewBatch::new((end..end + count).map(Self::record));
                let written = match who {
                    Some(who) => self.producers[who].write(&mut client, &self.topic, 0, batch),
                    None => client.produce(&self.topic, 0, &batch),
                };
                assert_eq!(written, Ok(end as i64));
                self.slots.resize(end + count, who.map_or(Slot::Visible, Slot::Open));
            }
            Step::End(who, _) if !self.slots.contains(&Slot::Open(who)) => {}
            Step::End(who, commit) => {
                self.producers[who].end(&mut client, commit).unwrap();
                self.decide(who, commit);
            }
            Step::Fence(who) => {
                let mut zombie =
                    std::mem::replace(&mut self.producers[who], Self::producer(wings, &self.topic, who));
                assert!(zombie.write(&mut client, &self.topic, 0, NewBatch::new([Self::record(0)])).is_err());
                assert_eq!(zombie.end(&mut client, true), Err(Code::ProducerFenced));
                self.decide(who, false);
            }
            Step::DeleteRecords(offset) => {
                self.start = self.start.max(offset.index(end + 1));
                assert_eq!(
                    client.delete_records(&self.topic, offset.index(end + 1) as i64),
                    Ok(self.start as i64)
                );
            }
            Step::Compact => wings.compact(&self.topic),
            Step::Carry => {
                client.produce("other", 0, &NewBatch::of(["x"])).unwrap();
                wings.compact("other");
            }
            Step::Crash => wings.crash(),
        }
    }

    fn decide(&mut self, who: usize, commit: bool) {
        if self.slots.contains(&Slot::Open(who)) {
            let open = self.slots.iter_mut().filter(|slot| **slot == Slot::Open(who));
            open.for_each(|slot| *slot = if commit { Slot::Visible } else { Slot::Hidden });
            self.slots.push(Slot::Hidden);
        }
    }

    fn check(&self, wings: &Wings, from: Index, max_bytes: i32) -> Result<(), TestCaseError> {
        let first_open = self.slots.iter().position(|slot| matches!(slot, Slot::Open(_)));
        let stable = first_open.unwrap_or(self.slots.len()).max(self.start);
        let from = self.start + from.index(stable - self.start + 1);
        let expected = |every: usize| {
            let offsets =
                (from..stable).filter(|offset| self.slots[*offset] == Slot::Visible && offset % every == 0);
            Ok(offsets.map(|offset| (offset as i64, Self::record(offset))).collect())
        };
        let (mut client, view) = (wings.client(), format!("{}-even", self.topic));
        prop_assert_eq!(client.try_read(&self.topic, 0, from as i64, max_bytes), expected(1));
        prop_assert_eq!(client.try_read(&view, 0, from as i64, max_bytes), expected(2));
        prop_assert_eq!(client.list_offset(&self.topic, LATEST), Ok((self.slots.len() as i64, -1)));
        prop_assert_eq!(client.list_offset(&view, LATEST), Ok((stable as i64, -1)));
        Ok(())
    }
}

#[test]
fn read_committed_and_views_show_exactly_what_was_committed() {
    let (wings, cases) = (RefCell::new(Wings::start()), Cell::new(0));
    wings.borrow().create_topic("other", 1, &[]);
    let steps = prop::collection::vec((step(), any::<Index>(), select(vec![1, 250, 1 << 20])), 5..40);
    let config = Config { cases: 30, max_shrink_iters: 200, failure_persistence: None, ..Config::default() };
    let outcome = TestRunner::new(config).run(&steps, |steps| {
        cases.set(cases.get() + 1);
        let (wings, topic) = (&mut *wings.borrow_mut(), format!("case{}", cases.get()));
        wings.create_typed_topic(&topic, ORDER_SCHEMA, &[]);
        wings.create_view(&format!("{topic}-even"), &topic, "id % 2 = 0");
        let producers = [0, 1].map(|who| Model::producer(wings, &topic, who));
        let mut model = Model { topic, producers, slots: Vec::new(), start: 0 };
        steps.into_iter().try_for_each(|(step, from, max_bytes)| {
            model.apply(wings, step);
            model.check(wings, from, max_bytes)
        })
    });
    outcome.unwrap();
}

#[test]
fn librdkafka_transactions_work_and_aborted_records_never_reach_a_segment() {
    let wings = Wings::start();
    let producer = rd::producer(&wings.address, &[("transactional.id", "tx")]);
    producer.init_transactions(PATIENCE).unwrap();
    let mut committed = Vec::new();
    for commit in [true, false, true, false] {
        producer.begin_transaction().unwrap();
        rd::send(&producer, "t", "key", &noise(100));
        let written = rd::flush(&producer).remove(0).unwrap();
        if commit { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }
            .unwrap();
        committed.extend(commit.then_some(written));
    }
    assert_eq!(rd::consume(&wings.address, "t"), committed);
    wings.compact("t");
    assert_eq!((wings.table_offsets(), wings.compacted_end("t", 0)), (vec![0, 4], 8));
    assert_eq!(rd::consume(&wings.address, "t"), committed);
}

#[test]
fn a_waiting_consumer_wakes_when_a_transaction_ends_or_times_out() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let (mut client, mut consumer) = (wings.client(), wings.client());
    for (offset, timeout_ms) in [(0, A_MINUTE_MS), (2, 1000)] {
        let mut producer = Transactional::init(&mut client, "tx", false, timeout_ms);
        producer.write(&mut client, "t", 0, NewBatch::of(["a"])).unwrap();
        let waiting = fetch_request("t", &[(0, offset)], 1000).with_isolation_level(1).with_min_bytes(1);
        consumer.send(&waiting.with_max_wait_ms(60 * A_MINUTE_MS), FETCH_VERSION);
        if offset == 0 {
            producer.end(&mut client, true).unwrap();
        }
        let fetched =
            consumer.receive::<FetchRequest>(FETCH_VERSION).responses.remove(0).partitions.remove(0);
        assert_eq!(fetched.last_stable_offset, offset + 2);
        assert_eq!(
            producer.end(&mut client, true),
            if offset == 0 { Ok(()) } else { Err(Code::ProducerFenced) }
        );
    }
    assert_eq!(client.values("t"), ["a"]);
}

#[test]
fn an_end_delayed_in_the_network_does_not_end_the_next_transaction() {
    let wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    let mut client = wings.client();
    let mut producer = Transactional::init(&mut client, "tx", true, A_MINUTE_MS);
    producer.write(&mut client, "t", 0, NewBatch::of(["aborted"])).unwrap();
    let mut delayed = producer.clone();
    producer.end(&mut client, false).unwrap();
    producer.write(&mut client, "t", 0, NewBatch::of(["kept"])).unwrap();
    assert_eq!(delayed.end(&mut client, false), Err(Code::ProducerFenced));
    assert_eq!(delayed.write(&mut client, "t", 0, NewBatch::of(["late"])), Err(Code::InvalidProducerEpoch));
    producer.end(&mut client, true).unwrap();
    assert_eq!(client.values("t"), ["kept"]);
}

#[test]
fn offsets_are_unstable_until_their_transaction_ends_even_over_a_crash() {
    let mut wings = Wings::start();
    wings.create_topic("t", 1, &[]);
    for (group, kip_890) in [("classic", false), ("kip-890", true)] {
        let mut producer = Transactional::init(&mut wings.client(), group, kip_890, A_MINUTE_MS);
        for (offset, commit) in [(5, true), (9, false)] {
            producer.send_offset(&mut wings.client(), group, "t", offset).unwrap();
            wings.crash();
            assert_eq!(wings.client().committed(group, "t"), Err(Code::UnstableOffsetCommit));
            producer.end(&mut wings.client(), commit).unwrap();
            assert_eq!(wings.client().committed(group, "t"), Ok((5, String::new())));
        }
    }
}

#[test]
fn a_crash_in_the_middle_of_a_commit_leaves_no_transaction_stuck() {
    const PARTITIONS: i32 = 20_000;
    let mut wings = Wings::start();
    wings.create_topic("t", PARTITIONS, &[]);
    let mut client = wings.client();
    let mut producer = Transactional::init(&mut client, "tx", false, 15 * A_MINUTE_MS);
    producer.add_partitions(&mut client, "t", (0..PARTITIONS).collect()).unwrap();
    producer.write(&mut client, "t", PARTITIONS - 1, NewBatch::of(["last"])).unwrap();
    let (request, version) = producer.end_request(true);
    client.send(&request, version);
    while wings.client().list_offset("t", LATEST) == Ok((0, -1)) {
        std::thread::sleep(Duration::from_millis(1));
    }
    wings.crash();
    assert!(client.is_closed(), "the commit was over before the crash");
    eventually("the commit is finished unasked", || wings.client().read("t", PARTITIONS - 1, 0).len() == 1);
    assert_eq!(producer.end(&mut wings.client(), true), Ok(()));
}
