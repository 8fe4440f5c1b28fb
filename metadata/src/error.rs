use std::path::PathBuf;
use std::sync::Arc;

use snafu::Snafu;

use crate::Refusal;
use crate::kv::Limit;

/// What a caller can do about an error. Every error type in Wings has one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    Configuration,
    Validation,
    NotFound,
    Conflict,
    Temporary,
    Internal,
}

impl ErrorKind {
    pub fn is_retryable(self) -> bool {
        self == Self::Temporary
    }

    /// The `sysexits` code for a command that ends with this kind of error.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Validation => 65,
            Self::NotFound => 66,
            Self::Internal => 70,
            Self::Conflict => 73,
            Self::Temporary => 75,
            Self::Configuration => 78,
        }
    }
}

#[derive(Debug, Snafu)]
#[snafu(visibility(pub(crate)))]
pub enum Error {
    #[snafu(display(
        "another Wings process is using {}: stop it, or choose another --data-dir",
        path.display()
    ))]
    Locked { path: PathBuf },
    #[snafu(display("cannot open the metadata in {}: {source}", path.display()))]
    Open { path: PathBuf, source: Box<dyn std::error::Error + Send + Sync> },
    #[snafu(display(
        "the metadata in {} is damaged: it ends at commit {found}, but commit {expected} was acknowledged",
        path.display()
    ))]
    RolledBack { path: PathBuf, found: u64, expected: u64 },
    #[snafu(display("the metadata store failed: {source}"))]
    Engine { source: Arc<dyn std::error::Error + Send + Sync> },
    #[snafu(display("the metadata store is not available: {source}"))]
    Unavailable { source: Arc<dyn std::error::Error + Send + Sync> },
    #[snafu(display("this metadata store is empty"))]
    NoCluster,
    #[snafu(display("the metadata to restore into is not empty: choose a new folder, or a new prefix"))]
    NotEmpty,
    #[snafu(display("a restore or a move into this metadata did not finish: run it again"))]
    HalfRestored,
    #[snafu(display("the metadata is too large to be read at one instant: stop the brokers, and try again"))]
    TooLargeForSnapshot,
    #[snafu(display("a metadata transaction kept conflicting with others"))]
    Conflict,
    #[snafu(display("a metadata transaction took too long"))]
    TooOld,
    #[snafu(display("the metadata store did not say whether a commit succeeded"))]
    UnknownOutcome,
    #[snafu(display("a metadata {limit} is over its limit of {} bytes", limit.bytes()))]
    TooLarge { limit: Limit },
    #[snafu(display("a stored {what} has format {version}, which needs a newer release of Wings"))]
    NewerFormat { what: &'static str, version: u8 },
    #[snafu(display("a stored {what} is damaged"))]
    Damaged { what: &'static str },
    #[snafu(display("this broker's session was closed"))]
    SessionClosed,
    #[snafu(display("the folio was given up before its commit was complete"))]
    FolioCondemned,

    #[snafu(transparent)]
    Refused { source: Refusal },
    #[snafu(display("the group has changed in the meantime"))]
    GroupChanged,
    #[snafu(display("offset {offset} is outside the partition, which ends at {end}"))]
    BeyondEnd { offset: i64, end: i64 },
    #[snafu(display("topic '{name}' has {current} partitions, and the count can only grow"))]
    PartitionsNotAdded { name: String, current: i32 },
    #[snafu(display("namespace {tenant}.{name} does not exist"))]
    NamespaceNotFound { tenant: String, name: String },
    #[snafu(display("topic '{name}' does not exist"))]
    TopicNotFound { name: String },
    #[snafu(display("topic '{name}' already exists"))]
    TopicExists { name: String },
    #[snafu(display("topic '{name}' has views ({}): delete them first", views.join(", ")))]
    TopicHasViews { name: String, views: Vec<String> },
    #[snafu(display(
        "{name:?} is not a valid topic name: use 1 to 249 ASCII letters, digits, '.', '_' and '-', \
         and neither \".\" nor \"..\""
    ))]
    InvalidTopicName { name: String },
    #[snafu(display("a topic has 1 to {} partitions, not {count}", crate::MAX_PARTITIONS))]
    InvalidPartitions { count: i32 },
    #[snafu(display("unknown topic config {name:?}"))]
    UnknownConfig { name: String },
    #[snafu(display("invalid value {value:?} for {name}: {reason}"))]
    InvalidConfig { name: String, value: String, reason: String },
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Locked { .. }
            | Self::Open { .. }
            | Self::NewerFormat { .. }
            | Self::NoCluster
            | Self::NotEmpty
            | Self::HalfRestored
            | Self::TooLargeForSnapshot => ErrorKind::Configuration,
            Self::Conflict
            | Self::TooOld
            | Self::Unavailable { .. }
            | Self::UnknownOutcome
            | Self::SessionClosed
            | Self::GroupChanged
            | Self::FolioCondemned => ErrorKind::Temporary,
            Self::RolledBack { .. } | Self::Engine { .. } | Self::TooLarge { .. } | Self::Damaged { .. } => {
                ErrorKind::Internal
            }
            Self::NamespaceNotFound { .. } | Self::TopicNotFound { .. } => ErrorKind::NotFound,
            Self::TopicExists { .. } | Self::TopicHasViews { .. } => ErrorKind::Conflict,
            Self::Refused { source: Refusal::TopicDeleted } => ErrorKind::NotFound,
            Self::Refused { source: Refusal::StillEnding | Refusal::TooManyTransactions { .. } } => {
                ErrorKind::Temporary
            }
            Self::Refused { .. } => ErrorKind::Conflict,
            Self::InvalidTopicName { .. }
            | Self::BeyondEnd { .. }
            | Self::PartitionsNotAdded { .. }
            | Self::InvalidPartitions { .. }
            | Self::UnknownConfig { .. }
            | Self::InvalidConfig { .. } => ErrorKind::Validation,
        }
    }
}

pub type Result<T, E = Error> = std::result::Result<T, E>;
