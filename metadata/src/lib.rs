//! All of Wings's state, written once over an ordered key-value store with serializable transactions.
//!
//! Every transaction stays within FoundationDB's limits, and is safe to run again: a commit can
//! succeed and still report that its outcome is unknown.

mod catalog;
mod clock;
mod cluster;
mod commit;
pub mod config;
mod error;
mod extent;
mod feed;
mod folio;
mod garbage;
mod group;
mod ids;
mod keys;
pub mod kv;
mod namespace;
mod offsets;
mod partition;
mod producer;
mod refusal;
mod requests;
mod retention;
mod schema;
mod segment;
mod session;
mod snapshot;
mod store;
#[cfg(test)]
mod testing;
mod topic;
mod transaction;
mod txn;

pub use catalog::Catalog;
pub use clock::Clock;
pub use cluster::{BrokerInfo, Cluster, Member, Members, Role};
pub use commit::{BatchInfo, Committed, FolioCommit, Verdict};
pub use config::TopicConfig;
pub use error::{Error, ErrorKind, Result};
pub use extent::{Digest, Extent, FolioRange, Location, Marker, SchemaUse};
pub use feed::{Event, Feed};
pub use folio::{FolioEntry, FolioKind, FolioPage, FolioRef, Move};
pub use garbage::Object;
pub use group::{GroupEntry, GroupFence, GroupSummary};
pub use ids::{FolioId, GroupId, NamespaceId, ObjectId, PartitionId, SchemaId, SessionId, TopicId};
pub use namespace::{DEFAULT_NAME, FlushSettings, Namespace};
pub use offsets::{CommittedOffset, GroupOffsets};
pub use partition::{AbortedTransaction, Heads, Located, Lookup, Piece, Pieces, Watermarks};
pub use producer::{ActiveProducer, Producer};
pub use refusal::Refusal;
pub use requests::CompactionRequest;
pub use retention::{Cleaning, TrimStep};
pub use schema::{Binding, Column, ColumnType, NewSchema, SchemaDefinition, SchemaFormat};
pub use segment::{SegmentEntry, SegmentFile};
pub use session::{Lane, Session};
pub use snapshot::{Restore, Snapshot};
pub use store::Metadata;
pub use topic::{MAX_PARTITIONS, NewTopic, Topic, View};
pub use transaction::{
    Operation, ProducerEpoch, Progress, TransactionRecord, TransactionState, TransactionalWrite,
};
