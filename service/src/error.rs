use snafu::Snafu;
use wings_metadata::{ErrorKind, TopicId};

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(transparent)]
    Metadata { source: wings_metadata::Error },
    #[snafu(transparent)]
    Schema { source: wings_schema::Error },
    #[snafu(transparent)]
    Storage { source: wings_storage::Error },
    #[snafu(transparent)]
    Query { source: wings_query::Error },
    #[snafu(transparent)]
    Compaction { source: wings_compaction::Error },
    #[snafu(transparent)]
    Group { source: crate::group::Error },
    #[snafu(display("the group's coordinator is not available; try again"))]
    CoordinatorUnavailable,
    #[snafu(display("another broker coordinates the group"))]
    NotCoordinator,
    #[snafu(display("another broker leads the partition"))]
    NotLeader,
    #[snafu(display("no broker with the compaction role is running"))]
    NoCompactor,
    #[snafu(display("{message}"))]
    Forwarded { kind: ErrorKind, message: String },
    #[snafu(display("a group's name has 1 to {} bytes", crate::MAX_NAME_BYTES))]
    InvalidGroupName,
    #[snafu(display("a transactional id has 1 to {} bytes", crate::MAX_NAME_BYTES))]
    InvalidTransactionalId,
    #[snafu(display("a transaction's timeout is 1 to {max_ms} ms"))]
    InvalidTransactionTimeout { max_ms: i32 },
    #[snafu(display("an offset's metadata has at most {limit} bytes"))]
    OffsetMetadataTooLarge { limit: usize },
    #[snafu(display("the group is subscribed to '{topic}'"))]
    Subscribed { topic: String },
    #[snafu(display("records can be deleted only where cleanup.policy has delete, and '{topic}' does not"))]
    NotDeletable { topic: String },
    #[snafu(display("'{topic}' is reserved: Wings keeps what Kafka stores there in its metadata"))]
    Internal { topic: String },
    #[snafu(display("no topic has the id {id}"))]
    UnknownTopicId { id: TopicId },
    #[snafu(display("topic '{topic}' has no partition {index}"))]
    UnknownPartition { topic: String, index: i32 },
    #[snafu(display("'{view}' is a view and is read-only: use '{topic}'"))]
    ReadOnly { view: String, topic: String },
    #[snafu(display("cannot create the view: {reason}"))]
    InvalidView { reason: String },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Metadata { source } => source.kind(),
            Self::Schema { source } => source.kind(),
            Self::Storage { source } => source.kind(),
            Self::Query { source } => source.kind(),
            Self::Compaction { source } => source.kind(),
            Self::UnknownTopicId { .. } | Self::UnknownPartition { .. } => ErrorKind::NotFound,
            Self::Group { source } => source.kind(),
            Self::CoordinatorUnavailable | Self::NotCoordinator | Self::NotLeader | Self::NoCompactor => {
                ErrorKind::Temporary
            }
            Self::Forwarded { kind, .. } => *kind,
            Self::Subscribed { .. } => ErrorKind::Conflict,
            Self::ReadOnly { .. }
            | Self::InvalidView { .. }
            | Self::InvalidGroupName
            | Self::InvalidTransactionalId
            | Self::InvalidTransactionTimeout { .. }
            | Self::OffsetMetadataTooLarge { .. }
            | Self::NotDeletable { .. }
            | Self::Internal { .. } => ErrorKind::Validation,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
