//! Identifiers. None is ever reused, so keys, caches and object paths are built from them.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

pub type TopicId = Uuid;
pub type NamespaceId = Uuid;
/// Not the name that Kafka calls a group id, which can be used again.
pub type GroupId = Uuid;
/// A schema's id in its namespace's registry.
pub type SchemaId = u32;
/// One run of one broker. A later session has a greater id, even after a restore.
pub type SessionId = u64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PartitionId {
    pub topic: TopicId,
    pub index: i32,
}

impl fmt::Display for PartitionId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.index)
    }
}

/// Names a folio or a segment. Ids sort roughly by age, and only `session` may commit the object.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId {
    /// Microseconds since the Unix epoch, strictly increasing within the session.
    pub micros: u64,
    pub session: SessionId,
}

impl ObjectId {
    pub fn created_ms(self) -> i64 {
        (self.micros / 1000) as i64
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016}-{}", self.micros, self.session)
    }
}

impl FromStr for ObjectId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (micros, session) = text.split_once('-').unwrap_or((text, ""));
        Ok(Self { micros: micros.parse()?, session: session.parse()? })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FolioId {
    pub object: ObjectId,
    /// Whether the folio's bytes are in the metadata store and not in the object store.
    pub inline: bool,
}
