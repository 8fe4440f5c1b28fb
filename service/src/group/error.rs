//! Why a group refuses a request. Each variant is the Kafka error of the same name.

use snafu::Snafu;
use wings_metadata::ErrorKind;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, PartialEq, Eq, Snafu)]
#[snafu(visibility(pub(super)))]
pub enum Error {
    #[snafu(display("too many members are joining the group; try again"))]
    CoordinatorLoadInProgress,

    #[snafu(display("instance id {instance_id:?} belongs to another member"))]
    FencedInstanceId { instance_id: String },

    #[snafu(display("member epoch {received} is not {current}: give up all partitions and rejoin"))]
    FencedMemberEpoch { received: i32, current: i32 },

    #[snafu(display("the group {reason}"))]
    GroupIdNotFound { reason: &'static str },

    #[snafu(display("the group is at its limit of {max} members"))]
    GroupMaxSizeReached { max: usize },

    #[snafu(display("generation {received} is not the current one"))]
    IllegalGeneration { received: i32 },

    #[snafu(display("the member's protocol type or protocols do not fit the group's"))]
    InconsistentGroupProtocol,

    #[snafu(display("the subscription's regular expression is not valid: {reason}"))]
    InvalidRegularExpression { reason: String },

    #[snafu(display("{reason}"))]
    InvalidRequest { reason: &'static str },

    #[snafu(display("the session timeout must be between {min_ms} and {max_ms} ms"))]
    InvalidSessionTimeout { min_ms: i32, max_ms: i32 },

    /// The response has to carry `member_id`.
    #[snafu(display("join again with member id {member_id:?}"))]
    MemberIdRequired { member_id: String },

    #[snafu(display("the group has members"))]
    NonEmptyGroup,

    #[snafu(display("the group is rebalancing: rejoin it"))]
    RebalanceInProgress,

    #[snafu(display("member epoch {received} is stale: retry after the next heartbeat"))]
    StaleMemberEpoch { received: i32 },

    #[snafu(display("the group has no such member"))]
    UnknownMemberId,

    #[snafu(display("instance id {instance_id:?} is held by a member that has not left"))]
    UnreleasedInstanceId { instance_id: String },

    #[snafu(display("assignor {name:?} is not supported: use uniform or range"))]
    UnsupportedAssignor { name: String },

    #[snafu(display("members of the consumer protocol need OffsetCommit version 9 or later"))]
    UnsupportedVersion,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::CoordinatorLoadInProgress => ErrorKind::Temporary,
            Self::GroupIdNotFound { .. } | Self::UnknownMemberId => ErrorKind::NotFound,
            Self::InvalidRegularExpression { .. }
            | Self::InvalidRequest { .. }
            | Self::InvalidSessionTimeout { .. }
            | Self::UnsupportedAssignor { .. }
            | Self::UnsupportedVersion => ErrorKind::Validation,
            _ => ErrorKind::Conflict,
        }
    }
}
