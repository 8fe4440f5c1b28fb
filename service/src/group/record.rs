//! What is stored of a group. The order of fields and variants is part of the stored format.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

/// Partition indexes by topic id.
pub type Assignment = BTreeMap<Uuid, BTreeSet<i32>>;

/// By topic id and partition index, the member epoch at which a member was given the partition.
pub(super) type Holding = BTreeMap<Uuid, BTreeMap<i32, i32>>;

/// All of a group that survives a restart.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupRecord {
    pub(super) empty_since_ms: Option<i64>,
    pub(super) kind: KindRecord,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum KindRecord {
    Classic(ClassicRecord, BTreeMap<String, ClassicMemberRecord>),
    Consumer(ConsumerRecord, BTreeMap<String, ConsumerMemberRecord>),
}

/// Where a member connects from.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Client {
    pub id: String,
    pub host: String,
}

/// A protocol that a classic member supports, such as a client-side assignor, with its opaque metadata.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Protocol {
    pub name: String,
    pub metadata: Bytes,
}

/// A topic's id and its number of partitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct Topic {
    pub id: Uuid,
    pub partitions: i32,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ClassicRecord {
    pub state: ClassicState,
    pub generation: i32,
    /// Empty until a member has joined.
    pub protocol_type: String,
    /// Empty while the generation has no members.
    pub protocol_name: String,
    pub leader: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum ClassicState {
    #[default]
    Empty,
    /// Waiting for the members to join.
    PreparingRebalance,
    /// Waiting for the leader's assignment.
    CompletingRebalance,
    Stable,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ClassicMemberRecord {
    pub instance_id: Option<String>,
    pub client: Client,
    pub session_timeout_ms: i32,
    pub rebalance_timeout_ms: i32,
    /// In order of preference.
    pub protocols: Vec<Protocol>,
    pub assignment: Bytes,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ConsumerRecord {
    /// Rises with every change that calls for a new target assignment.
    pub epoch: i32,
    /// The group epoch that the members' targets were computed for.
    pub target_epoch: i32,
    /// The topics that exist and that some member subscribes to.
    pub topics: BTreeMap<String, Topic>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ConsumerMemberRecord {
    pub instance_id: Option<String>,
    pub rack_id: Option<String>,
    pub client: Client,
    pub rebalance_timeout_ms: i32,
    pub subscription: Subscription,
    pub assignor: Option<Assignor>,
    pub epoch: i32,
    pub previous_epoch: i32,
    /// What the assignor wants the member to have.
    pub target: Assignment,
    /// What the member may consume.
    pub assigned: Holding,
    /// What the member was told to give up, and may still be consuming.
    pub revoking: Holding,
    /// Whether another member still holds part of the target.
    pub awaits_release: bool,
    /// Set for a member that speaks the classic protocol.
    pub classic: Option<ClassicSession>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) struct Subscription {
    pub names: BTreeSet<String>,
    pub regex: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Assignor {
    Uniform,
    Range,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ClassicSession {
    pub timeout_ms: i32,
    pub protocols: Vec<Protocol>,
}
