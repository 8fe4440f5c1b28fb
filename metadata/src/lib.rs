//! All of Wings's state, written once over an ordered key-value store with serializable transactions.
//!
//! Every transaction stays within FoundationDB's limits, and is safe to run again: a commit can
//! succeed and still report that its outcome is unknown.

mod catalog;
mod clock;
mod commit;
pub mod config;
mod error;
mod extent;
mod folio;
mod garbage;
mod ids;
mod keys;
pub mod kv;
mod namespace;
mod partition;
mod producer;
mod schema;
mod segment;
mod session;
mod store;
#[cfg(test)]
mod testing;
mod topic;
mod txn;

pub use catalog::Catalog;
pub use clock::Clock;
pub use commit::{BatchInfo, Committed, FolioCommit, Refusal, Verdict};
pub use config::TopicConfig;
pub use error::{Error, ErrorKind, Result};
pub use extent::{Digest, Extent, FolioRange, Location, Marker, SchemaUse};
pub use folio::{FolioEntry, FolioKind, FolioPage, FolioRef, Move};
pub use garbage::Object;
pub use ids::{FolioId, NamespaceId, ObjectId, PartitionId, SchemaId, SessionId, TopicId};
pub use namespace::{DEFAULT_NAME, FlushSettings, Namespace};
pub use partition::{AbortedTransaction, Located, Lookup, Pieces, Watermarks};
pub use producer::Producer;
pub use schema::{Binding, Column, ColumnType, NewSchema, SchemaDefinition, SchemaFormat};
pub use segment::{SegmentEntry, SegmentFile};
pub use session::{Lane, Session};
pub use store::Metadata;
pub use topic::{MAX_PARTITIONS, NewTopic, Topic, View};
