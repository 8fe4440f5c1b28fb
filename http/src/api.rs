//! The bodies of `/v1`'s requests and responses.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use uuid::Uuid;
use wings_metadata::{ErrorKind, Role};

/// A view is a topic with the configs `wings.view.from` and `wings.view.where`.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CreateTopic {
    pub name: String,
    pub partitions: Option<i32>,
    #[serde(default)]
    pub configs: BTreeMap<String, String>,
    /// The text of a JSON Schema.
    pub schema: Option<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicSummary {
    pub name: String,
    pub id: Uuid,
    pub partitions: i32,
    /// Those that were set.
    pub configs: BTreeMap<String, String>,
    pub schema_id: Option<u32>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TopicDetail {
    #[serde(flatten)]
    pub summary: TopicSummary,
    /// By partition.
    pub offsets: Vec<Offsets>,
    /// For a view: how often its predicate has failed on a record since this broker started.
    pub predicate_failures: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Offsets {
    pub start: i64,
    /// Offsets below this are in segments.
    pub compacted_end: i64,
    pub end: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct BrokerSummary {
    pub node: i32,
    pub state: BrokerState,
    /// The host and port of each Kafka listener.
    pub addresses: Vec<(String, u16)>,
    pub zone: Option<String>,
    pub roles: Vec<Role>,
}

/// A dead broker is not listed.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BrokerState {
    Alive,
    Suspect,
    Leaving,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct GarbageCollection {
    /// Why it is off. It is on if there is no reason.
    pub holds: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ErrorBody {
    pub kind: ErrorKind,
    pub message: String,
}
