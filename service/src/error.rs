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
    #[snafu(display("no topic has the id {id}"))]
    UnknownTopicId { id: TopicId },
    #[snafu(display("topic '{topic}' has no partition {index}"))]
    UnknownPartition { topic: String, index: i32 },
    #[snafu(display("'{view}' is a view and is read-only: write to '{topic}'"))]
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
            Self::ReadOnly { .. } | Self::InvalidView { .. } => ErrorKind::Validation,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
