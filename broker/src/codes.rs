//! The one place where errors become Kafka's error codes.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use kafka_protocol::ResponseError as Code;
use kafka_protocol::protocol::StrBytes;
use tokio::time::Instant;
use wings_metadata::{Error as MetadataError, ErrorKind, Refusal};
use wings_service::Error;
use wings_service::group::Error as GroupError;
use wings_storage::Error as StorageError;
use wings_storage::batch::{BatchError, RecordError};

/// An error as a response carries it.
#[derive(Debug, Clone)]
pub(crate) struct Failure {
    pub code: Code,
    message: String,
    /// The refused records of a batch, by index.
    pub records: Vec<(i32, String)>,
}

impl Failure {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), records: Vec::new() }
    }

    pub fn named_twice() -> Self {
        Self::new(Code::InvalidRequest, "the request names it more than once")
    }

    pub fn code(&self) -> i16 {
        self.code.code()
    }

    /// Cut to fit the protocol's strings, since it may quote a user's text.
    pub fn message(&self) -> Option<StrBytes> {
        Some(self.message[..self.message.floor_char_boundary(2000)].to_owned().into())
    }

    /// Retriable failures as APIs that do not read or write records report them.
    pub fn retry_as(mut self, code: Code) -> Self {
        if matches!(self.code, Code::KafkaStorageError | Code::RequestTimedOut) {
            self.code = code;
        }
        self
    }

    /// A failure of a coordinator call.
    pub fn of_coordinator(error: impl Into<Self>) -> Self {
        error.into().retry_as(Code::CoordinatorNotAvailable)
    }

    /// A failure of an administrative call.
    pub fn of_admin(error: impl Into<Self>) -> Self {
        error.into().retry_as(Code::RequestTimedOut)
    }

    /// Gives `to` in the place of `from` if `applies`, which is how versions differ.
    pub fn replace_if(mut self, applies: bool, from: Code, to: Code) -> Self {
        if applies && self.code == from {
            self.code = to;
        }
        self
    }

    /// A failure of a transaction's coordinator. Only newer versions know PRODUCER_FENCED.
    pub fn of_transaction(error: impl Into<Self>, knows_fenced: bool) -> Self {
        Self::of_coordinator(error).replace_if(knows_fenced, Code::InvalidProducerEpoch, Code::ProducerFenced)
    }
}

/// The code of a coordinator call that returns nothing.
pub(crate) fn coordinator_code(outcome: Result<(), impl Into<Failure>>) -> i16 {
    outcome.map_or_else(|error| Failure::of_coordinator(error).code(), |()| 0)
}

/// The code and the message of an administrative call that returns nothing.
pub(crate) fn admin_status(outcome: Result<(), Failure>) -> (i16, Option<StrBytes>) {
    outcome
        .map_err(Failure::of_admin)
        .map_or_else(|failure| (failure.code(), failure.message()), |()| (0, None))
}

impl From<Code> for Failure {
    fn from(code: Code) -> Self {
        Self::new(code, code.to_string())
    }
}

impl From<StorageError> for Failure {
    fn from(source: StorageError) -> Self {
        Error::Storage { source }.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut failure = Self::new(service_code(&error), error.to_string());
        if let Error::Storage { source: StorageError::Batch { source: BatchError::Records { errors } } } =
            &error
        {
            failure.records =
                errors.iter().map(|(index, error)| (*index, format!("record {index}: {error}"))).collect();
        } else if matches!(error.kind(), ErrorKind::Internal | ErrorKind::Configuration) && may_log() {
            tracing::error!(%error, "a request failed");
        } else if failure.code == Code::KafkaStorageError && may_log() {
            tracing::warn!(%error, "a request failed");
        }
        // A store's own words can hold its address and the broker's credentials.
        if failure.code == Code::KafkaStorageError {
            failure.message = "a store has failed; the broker's log has the cause".into();
        }
        failure
    }
}

/// True at most once a second, since clients retry as fast as they can.
pub(crate) fn may_log() -> bool {
    static STARTED: LazyLock<Instant> = LazyLock::new(Instant::now);
    static LAST: AtomicU64 = AtomicU64::new(0);
    let second = STARTED.elapsed().as_secs() + 1;
    LAST.fetch_max(second, Ordering::Relaxed) < second
}

fn service_code(error: &Error) -> Code {
    match error {
        Error::Metadata { source } => metadata_code(source),
        Error::Storage { source } => storage_code(source),
        Error::Schema { .. } | Error::Query { .. } | Error::InvalidView { .. } => Code::InvalidConfig,
        Error::Compaction { .. } | Error::NoCompactor | Error::Forwarded { .. } => Code::KafkaStorageError,
        Error::UnknownTopicId { .. } => Code::UnknownTopicId,
        Error::UnknownPartition { .. } => Code::UnknownTopicOrPartition,
        Error::ReadOnly { .. } | Error::Internal { .. } => Code::InvalidTopicException,
        Error::Group { source } => group_code(source),
        Error::CoordinatorUnavailable => Code::CoordinatorNotAvailable,
        Error::NotCoordinator => Code::NotCoordinator,
        Error::NotLeader => Code::NotLeaderOrFollower,
        Error::InvalidGroupName => Code::InvalidGroupId,
        Error::InvalidTransactionalId => Code::InvalidRequest,
        Error::InvalidTransactionTimeout { .. } => Code::InvalidTransactionTimeout,
        Error::OffsetMetadataTooLarge { .. } => Code::OffsetMetadataTooLarge,
        Error::Subscribed { .. } => Code::GroupSubscribedToTopic,
        Error::NotDeletable { .. } => Code::PolicyViolation,
    }
}

pub(crate) fn group_code(error: &GroupError) -> Code {
    match error {
        GroupError::CoordinatorLoadInProgress => Code::CoordinatorLoadInProgress,
        GroupError::FencedInstanceId { .. } => Code::FencedInstanceId,
        GroupError::FencedMemberEpoch { .. } => Code::FencedMemberEpoch,
        GroupError::GroupIdNotFound { .. } => Code::GroupIdNotFound,
        GroupError::GroupMaxSizeReached { .. } => Code::GroupMaxSizeReached,
        GroupError::IllegalGeneration { .. } => Code::IllegalGeneration,
        GroupError::InconsistentGroupProtocol => Code::InconsistentGroupProtocol,
        GroupError::InvalidRegularExpression { .. } => Code::InvalidRegularExpression,
        GroupError::InvalidRequest { .. } => Code::InvalidRequest,
        GroupError::InvalidSessionTimeout { .. } => Code::InvalidSessionTimeout,
        GroupError::MemberIdRequired { .. } => Code::MemberIdRequired,
        GroupError::NonEmptyGroup => Code::NonEmptyGroup,
        GroupError::RebalanceInProgress => Code::RebalanceInProgress,
        GroupError::StaleMemberEpoch { .. } => Code::StaleMemberEpoch,
        GroupError::UnknownMemberId => Code::UnknownMemberId,
        GroupError::UnreleasedInstanceId { .. } => Code::UnreleasedInstanceId,
        GroupError::UnsupportedAssignor { .. } => Code::UnsupportedAssignor,
        GroupError::UnsupportedVersion => Code::UnsupportedVersion,
    }
}

fn metadata_code(error: &MetadataError) -> Code {
    match error {
        MetadataError::TopicNotFound { .. } => Code::UnknownTopicOrPartition,
        MetadataError::TopicExists { .. } => Code::TopicAlreadyExists,
        MetadataError::TopicHasViews { .. } => Code::PolicyViolation,
        MetadataError::InvalidTopicName { .. } => Code::InvalidTopicException,
        MetadataError::InvalidPartitions { .. } | MetadataError::PartitionsNotAdded { .. } => {
            Code::InvalidPartitions
        }
        MetadataError::UnknownConfig { .. } | MetadataError::InvalidConfig { .. } => Code::InvalidConfig,
        MetadataError::Refused { source } => refusal_code(source),
        MetadataError::BeyondEnd { .. } => Code::OffsetOutOfRange,
        MetadataError::UnknownOutcome => Code::RequestTimedOut,
        _ => Code::KafkaStorageError,
    }
}

fn storage_code(error: &StorageError) -> Code {
    match error {
        _ if error.is_unknown_outcome() => Code::RequestTimedOut,
        StorageError::Metadata { source } => metadata_code(source),
        StorageError::Batch { source } => batch_code(source),
        StorageError::OutOfRange { .. } => Code::OffsetOutOfRange,
        _ => Code::KafkaStorageError,
    }
}

fn refusal_code(refusal: &Refusal) -> Code {
    match refusal {
        Refusal::TopicDeleted => Code::UnknownTopicOrPartition,
        Refusal::StaleEpoch => Code::InvalidProducerEpoch,
        Refusal::OutOfOrder { .. } => Code::OutOfOrderSequenceNumber,
        Refusal::WrongProducerId => Code::InvalidProducerIdMapping,
        Refusal::NotInTransaction => Code::TransactionAbortable,
        Refusal::WrongState => Code::InvalidTxnState,
        Refusal::StillEnding | Refusal::TooManyTransactions { .. } => Code::ConcurrentTransactions,
    }
}

/// CORRUPT_MESSAGE is retried, so it is only for what the network could have done.
fn batch_code(error: &BatchError) -> Code {
    let is_timestamp = |(_, error): &(i32, RecordError)| matches!(error, RecordError::Timestamp { .. });
    match error {
        BatchError::Truncated | BatchError::BadCrc => Code::CorruptMessage,
        BatchError::TooLarge { .. } | BatchError::InflatesTooFar => Code::MessageTooLarge,
        BatchError::NoTransactionalId => Code::TransactionalIdAuthorizationFailed,
        BatchError::Records { errors } if errors.iter().any(is_timestamp) => Code::InvalidTimestamp,
        _ => Code::InvalidRecord,
    }
}
