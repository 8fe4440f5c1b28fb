//! Several brokers as one cluster: membership, routing and failover.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use kafka_protocol::messages::ListGroupsRequest;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::{Message, Offset};

use crate::support::client::{FETCH_VERSION, batches, fetch_request};
use crate::support::cluster::{Broker, Cluster};
use crate::support::transaction::Transactional;
use crate::support::{Client, Code, NewBatch, ORDER_SCHEMA, PATIENCE, eventually, noise, outcome, rd};

fn create(broker: &Broker, topic: &str, partitions: &str) {
    broker.run(&["topic", "create", topic, "--partitions", partitions]);
}

fn distinct(leaders: Vec<Option<String>>) -> BTreeSet<String> {
    leaders.into_iter().map(Option::unwrap).collect()
}

fn addresses<const N: usize>(brokers: [&Broker; N]) -> BTreeSet<String> {
    brokers.map(|broker| broker.address.clone()).into()
}

/// A name that `broker` coordinates.
fn coordinated_by(broker: &Broker) -> String {
    (0..).map(|n| format!("name-{n}")).find(|name| broker.coordinator(name) == broker.address).unwrap()
}

#[test]
fn clients_are_routed_within_their_zone_and_redirected() {
    let cluster = Cluster::new();
    let [a, b, c] = cluster.start([&["--zone", "east"], &["--zone", "east"], &["--zone", "west"]]);
    create(&a, "t", "64");
    assert_eq!(distinct(a.leaders("t", "app")), addresses([&a, &b, &c]));
    assert_eq!(a.leaders("t", "app"), c.leaders("t", "zone=nowhere"));
    assert_eq!(distinct(c.leaders("t", "app,zone=east")), addresses([&a, &b]));
    assert_eq!(distinct(a.leaders("t", "zone=west")), addresses([&c]));

    let partition =
        a.leaders("t", "").iter().position(|leader| leader.as_ref() != Some(&c.address)).unwrap() as i32;
    let mut client = c.client();
    eventually("a stray client is sent on", || {
        client.try_read("t", partition, 0, 1000) == Err(Code::NotLeaderOrFollower)
    });
    assert_eq!(client.produce("t", partition, &NewBatch::of(["x"])), Err(Code::NotLeaderOrFollower));
    client.id = "zone=west".into();
    assert_eq!(client.produce("t", partition, &NewBatch::of(["x"])), Ok(0));
}

#[test]
fn a_waiting_fetch_hears_of_another_brokers_write_and_deletion() {
    let cluster = Cluster::new();
    let [east, west] = cluster.start([&["--zone", "east"], &["--zone", "west"]]);
    create(&east, "t", "1");
    let (mut writer, mut reader) = (east.client(), west.client());
    (writer.id, reader.id) = ("zone=east".into(), "zone=west".into());
    let wait_at = |reader: &mut Client, offset| {
        let request =
            fetch_request("t", &[(0, offset)], 1 << 20).with_min_bytes(1).with_max_wait_ms(i32::MAX);
        reader.send(&request, FETCH_VERSION);
        std::thread::sleep(Duration::from_millis(100));
    };
    let receive = |reader: &mut Client| {
        reader
            .receive::<kafka_protocol::messages::FetchRequest>(FETCH_VERSION)
            .responses
            .remove(0)
            .partitions
            .remove(0)
    };
    for (offset, value) in (0..).zip([b"inline".to_vec(), noise(300_000)]) {
        wait_at(&mut reader, offset);
        assert_eq!(writer.produce("t", 0, &NewBatch::of([value.clone()])), Ok(offset));
        assert_eq!(batches(&receive(&mut reader))[0].records[0].1.value, Some(value));
    }
    wait_at(&mut reader, 2);
    east.run(&["topic", "delete", "t"]);
    assert_eq!(outcome(receive(&mut reader).error_code), Err(Code::UnknownTopicOrPartition));
}

#[test]
fn nothing_is_lost_or_doubled_as_brokers_come_and_go_and_commits_are_in_doubt() {
    let cluster = Cluster::new();
    let [a, b, c] = cluster.start([&[]; 3]);
    create(&a, "t", "12");
    let producer = rd::producer(&a.address, &[("enable.idempotence", "true"), ("linger.ms", "1")]);
    let mut sent = 0;
    let mut send = || {
        for _ in 0..200 {
            // Large ones take the lane through the bucket.
            rd::send(&producer, "t", &sent.to_string(), &noise(if sent % 50 == 0 { 100_000 } else { 10 }));
            sent += 1;
            std::thread::sleep(Duration::from_millis(2));
        }
    };
    [&a, &b, &c].iter().for_each(|broker| broker.link.flaky.store(true, Relaxed));
    send();
    drop(b);
    send();
    let d = cluster.add(&[]);
    send();
    a.leave();
    send();
    let mut acknowledged: Vec<_> = rd::flush(&producer).into_iter().map(Result::unwrap).collect();
    acknowledged.sort_by_key(|(place, _)| *place);
    assert_eq!(acknowledged.len(), 800);
    d.wait_for_states(&["alive"; 2]);
    assert!(rd::consume(&d.address, "t") == acknowledged);
    c.run(&["compact", "t"]);
    assert!(rd::consume(&c.address, "t") == acknowledged);
    eventually("no folio is left", || cluster.count("folios") == 0);
}

#[test]
fn a_group_and_a_transaction_outlive_their_coordinator() {
    let cluster = Cluster::new();
    let [a, b] = cluster.start([&[], &["--roles", "broker"]]);
    create(&a, "t", "1");
    let name = coordinated_by(&b);
    a.leader("t").produce("t", 0, &NewBatch::of(["first"])).unwrap();
    let settings = [("group.id", &*name), ("auto.offset.reset", "earliest"), ("enable.auto.commit", "false")];
    let consumer: BaseConsumer = rd::config(&a.address, &settings).create().unwrap();
    consumer.subscribe(&["t"]).unwrap();
    let next = || {
        let mut value = None;
        eventually("a record has come", || {
            value = consumer
                .poll(Duration::from_millis(100))
                .and_then(|polled| polled.ok()?.payload().map(Vec::from));
            value.is_some()
        });
        value.unwrap()
    };
    assert_eq!(next(), b"first");
    consumer.commit_consumer_state(CommitMode::Sync).unwrap();
    assert_eq!(a.client().committed(&name, "t"), Err(Code::NotCoordinator));
    let listed = |broker: &Broker| broker.client().call(&ListGroupsRequest::default(), 5).groups.len();
    assert_eq!((listed(&a), listed(&b)), (0, 1));

    let mut abandoned = Transactional::init(&mut b.client(), &name, true, 2000);
    abandoned.write(&mut a.leader("t"), "t", 0, NewBatch::of(["never"])).unwrap();
    a.leader("t").produce("t", 0, &NewBatch::of(["second"])).unwrap();
    drop(b);
    // It comes once the other broker has timed the transaction out.
    assert_eq!(next(), b"second");
    eventually("the member has committed", || consumer.commit_consumer_state(CommitMode::Sync).is_ok());
    let committed = consumer.committed(PATIENCE).unwrap().elements()[0].offset();
    assert_eq!((committed, listed(&a)), (Offset::Offset(3), 1));
}

#[test]
fn a_broker_that_was_taken_for_dead_comes_back() {
    let cluster = Cluster::new();
    let [a, b] = cluster.start([&["--zone", "a"], &["--zone", "b"]]);
    create(&a, "t", "1");
    let mut client = b.client();
    client.id = "zone=b".into();
    assert_eq!(client.produce("t", 0, &NewBatch::of(["before"])), Ok(0));
    b.link.cut.store(true, Relaxed);
    a.wait_for_states(&["alive", "suspect"]);
    assert_eq!(a.client().produce("t", 0, &NewBatch::of(["meanwhile"])), Ok(1));
    assert_eq!(client.produce("t", 0, &NewBatch::of(["refused"])), Err(Code::KafkaStorageError));
    a.wait_for_states(&["alive"]);
    b.link.cut.store(false, Relaxed);
    a.wait_for_states(&["alive"; 2]);
    assert_eq!(client.produce("t", 0, &NewBatch::of(["after"])), Ok(2));
    assert_eq!(client.values("t"), ["before", "meanwhile", "after"]);
}

#[test]
fn queries_and_compaction_run_where_their_roles_are() {
    let cluster = Cluster::new();
    let [broker] = cluster.start([&["--roles", "broker"]]);
    let schema = cluster.folder.path().join("schema.json");
    std::fs::write(&schema, ORDER_SCHEMA).unwrap();
    broker.run(&["topic", "create", "orders", "--schema", schema.to_str().unwrap()]);
    broker.run(&["view", "create", "big", "--from", "orders", "--where", "id > 1"]);
    broker.client().produce("orders", 0, &NewBatch::of([r#"{"id": 1}"#, r#"{"id": 2}"#])).unwrap();
    assert_eq!(broker.leaders("big", ""), [None]);
    let refused = broker.try_run(&["compact", "orders"]);
    assert!(String::from_utf8_lossy(&refused.stderr).contains("no broker with the compaction role"));

    let (query, compactor) = (cluster.add(&["--roles", "query"]), cluster.add(&["--roles", "compaction"]));
    broker.wait_for_states(&["alive"; 3]);
    assert_eq!((compactor.address.as_str(), distinct(broker.leaders("big", ""))), ("", addresses([&query])));
    assert_eq!(distinct(broker.leaders("orders", "")), addresses([&broker]));
    assert!(broker.run(&["compact", "orders"]).contains("2 of 2 offsets"));
    assert_eq!(query.client().values("big"), [r#"{"id": 2}"#]);
}
