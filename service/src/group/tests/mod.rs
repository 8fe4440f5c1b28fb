//! A group on a fake clock, and the requests that the tests send it.

mod assignors;
mod classic;
mod consumer;
mod migration;
mod model;
mod offsets;

use std::collections::{BTreeMap, BTreeSet};

use bytes::{BufMut, Bytes};
use uuid::Uuid;

use super::*;

const SESSION_MS: i32 = 10_000;
const REBALANCE_MS: i32 = 30_000;
const FOO: Uuid = Uuid::from_u128(1);
const BAR: Uuid = Uuid::from_u128(2);

/// Runs a group as a broker would: stores the record when dirty, and lets no ticket be answered twice.
struct Harness {
    group: Group,
    settings: Settings,
    topics: Topics,
    now_ms: i64,
    stored: Option<Vec<u8>>,
    writes: usize,
    issued: u64,
    waiting: BTreeSet<Ticket>,
    replies: BTreeMap<Ticket, Reply>,
}

impl Harness {
    fn new() -> Self {
        Self::with(Settings { consumer_assignment_interval_ms: 0, ..Settings::default() })
    }

    fn with(settings: Settings) -> Self {
        let mut harness = Self {
            group: Group::new(settings),
            settings,
            topics: Topics::default(),
            now_ms: 0,
            stored: None,
            writes: 0,
            issued: 0,
            waiting: BTreeSet::new(),
            replies: BTreeMap::new(),
        };
        harness.set_topic("foo", FOO, 4);
        harness.set_topic("bar", BAR, 2);
        harness
    }

    fn set_topic(&mut self, name: &str, id: Uuid, partitions: i32) {
        self.topics.by_name.insert(name.into(), Topic { id, partitions });
        self.topics.version += 1;
    }

    fn run<T>(&mut self, call: impl FnOnce(&mut Group, &Topics, i64) -> T) -> T {
        let result = call(&mut self.group, &self.topics, self.now_ms);
        if self.group.take_dirty() {
            self.stored = Some(postcard::to_stdvec(&self.group.record()).unwrap());
            self.writes += 1;
        }
        for (ticket, reply) in self.group.take_replies() {
            assert!(self.waiting.remove(&ticket), "{ticket:?} was answered twice");
            self.replies.insert(ticket, reply);
        }
        result
    }

    fn stored_record(&self) -> Option<GroupRecord> {
        self.stored.as_ref().map(|bytes| postcard::from_bytes(bytes).unwrap())
    }

    fn restart(&mut self) {
        let restore = |record| Group::restore(record, self.now_ms, self.settings);
        self.group = self.stored_record().map_or_else(|| Group::new(self.settings), restore);
        self.waiting.clear();
    }

    fn sleep(&mut self, ms: i32) {
        let end_ms = self.now_ms + i64::from(ms);
        while let Some(at_ms) = self.group.next_deadline().filter(|at_ms| *at_ms <= end_ms) {
            self.now_ms = self.now_ms.max(at_ms);
            self.run(|group, _, now_ms| group.expire(now_ms));
        }
        self.now_ms = end_ms;
    }

    fn state(&self) -> &'static str {
        self.group.summary().state
    }

    fn ticket(&mut self) -> Ticket {
        self.issued += 1;
        self.waiting.insert(Ticket(self.issued));
        Ticket(self.issued)
    }

    fn join(&mut self, request: JoinRequest) -> Ticket {
        let ticket = self.ticket();
        let request = JoinRequest { fresh_id: Uuid::from_u128(ticket.0.into()), ..request };
        self.run(|group, topics, now_ms| group.join(ticket, request, topics, now_ms));
        ticket
    }

    fn joined(&mut self, ticket: Ticket) -> Result<JoinResponse> {
        let Some(Reply::Join(result)) = self.replies.remove(&ticket) else { panic!("no reply to the join") };
        result
    }

    fn join_now(&mut self, request: JoinRequest) -> Result<JoinResponse> {
        let ticket = self.join(request);
        self.joined(ticket)
    }

    fn sync(&mut self, id: &str, generation: i32, assignments: &[(&str, Bytes)]) -> Ticket {
        let assignments = assignments.iter().map(|(id, bytes)| (id.to_string(), bytes.clone())).collect();
        let request = SyncRequest { identity: who(id), generation, assignments, ..SyncRequest::default() };
        let ticket = self.ticket();
        self.run(|group, _, now_ms| group.sync(ticket, request, now_ms));
        ticket
    }

    fn synced(&mut self, ticket: Ticket) -> Result<Bytes> {
        let Some(Reply::Sync(result)) = self.replies.remove(&ticket) else { panic!("no reply to the sync") };
        result.map(|response| response.assignment)
    }

    fn sync_now(&mut self, id: &str, generation: i32) -> Result<Bytes> {
        let ticket = self.sync(id, generation, &[]);
        self.synced(ticket)
    }

    fn heartbeat(&mut self, id: &str, generation: i32) -> Result<()> {
        self.run(|group, _, now_ms| group.heartbeat(&who(id), generation, now_ms))
    }

    fn leave(&mut self, leavers: &[Identity]) -> Vec<Result<()>> {
        self.run(|group, _, now_ms| group.leave(leavers, now_ms))
    }

    /// Brings two classic members to generation 1, with half of `foo` each. The first is the leader.
    fn stable_pair(&mut self, requests: [JoinRequest; 2]) -> [String; 2] {
        let tickets = requests.map(|request| self.join(request));
        self.sleep(6_000);
        let [a, b] = tickets.map(|ticket| self.joined(ticket).unwrap().member_id);
        self.sync(&a, 1, &[(&a, assignment_bytes(&[0, 1])), (&b, assignment_bytes(&[2, 3]))]);
        self.sync(&b, 1, &[]);
        [a, b]
    }

    fn send(&mut self, request: ConsumerHeartbeatRequest) -> Result<ConsumerHeartbeatResponse> {
        self.run(|group, topics, now_ms| group.consumer_heartbeat(request, topics, now_ms))
    }

    /// Sends a heartbeat that must succeed. Returns the epoch and the assignment.
    fn step(&mut self, request: ConsumerHeartbeatRequest) -> (i32, Option<Assignment>) {
        let response = self.send(request).unwrap();
        (response.member_epoch, response.assignment)
    }
}

fn who(id: &str) -> Identity {
    Identity { member_id: id.into(), instance_id: None }
}

fn instance(id: &str, instance_id: &str) -> Identity {
    Identity { member_id: id.into(), instance_id: Some(instance_id.into()) }
}

fn foo(indexes: &[i32]) -> Assignment {
    topics::collect(indexes.iter().map(|&index| (FOO, index)))
}

fn put_foo_partitions(out: &mut Vec<u8>, indexes: &[i32]) {
    out.put_i32(i32::from(!indexes.is_empty()));
    if !indexes.is_empty() {
        out.put_slice(b"\0\x03foo");
        out.put_i32(indexes.len() as i32);
        indexes.iter().for_each(|&index| out.put_i32(index));
    }
}

/// A version 1 subscription to `foo`.
fn subscription_bytes(owned: &[i32]) -> Bytes {
    let mut out = b"\0\x01\0\0\0\x01\0\x03foo\xff\xff\xff\xff".to_vec();
    put_foo_partitions(&mut out, owned);
    out.into()
}

/// A version 1 assignment of partitions of `foo`.
fn assignment_bytes(indexes: &[i32]) -> Bytes {
    let mut out = vec![0, 1];
    put_foo_partitions(&mut out, indexes);
    out.put_i32(-1);
    out.into()
}

/// A JoinGroup of a version that needs no member id first.
fn joining(id: &str) -> JoinRequest {
    JoinRequest {
        version: 3,
        identity: who(id),
        session_timeout_ms: SESSION_MS,
        rebalance_timeout_ms: REBALANCE_MS,
        protocol_type: "consumer".into(),
        protocols: vec![Protocol { name: "range".into(), metadata: subscription_bytes(&[]) }],
        ..JoinRequest::default()
    }
}

fn joining_as(instance_id: &str) -> JoinRequest {
    JoinRequest { version: 9, identity: instance("", instance_id), ..joining("") }
}

fn beat(id: &str, member_epoch: i32) -> ConsumerHeartbeatRequest {
    ConsumerHeartbeatRequest { version: 1, identity: who(id), member_epoch, ..Default::default() }
}

fn owning(id: &str, member_epoch: i32, indexes: &[i32]) -> ConsumerHeartbeatRequest {
    ConsumerHeartbeatRequest { owned: Some(foo(indexes)), ..beat(id, member_epoch) }
}

/// The first ConsumerGroupHeartbeat of a subscriber to `foo`.
fn entering(id: &str) -> ConsumerHeartbeatRequest {
    ConsumerHeartbeatRequest {
        rebalance_timeout_ms: Some(REBALANCE_MS),
        subscribed_topic_names: Some(["foo".into()].into()),
        ..owning(id, 0, &[])
    }
}
