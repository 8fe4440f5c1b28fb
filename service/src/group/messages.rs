//! Requests about membership, and their responses.

use std::collections::BTreeSet;

use bytes::Bytes;
use uuid::Uuid;

use super::error::Result;
use super::record::{Assignment, Client, Protocol};

/// The caller's name for a request whose reply may come later.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// The one answer to a [`Ticket`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reply {
    Join(Result<JoinResponse>),
    Sync(Result<SyncResponse>),
}

/// Who a request says that it is from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Identity {
    /// Empty if the client has none.
    pub member_id: String,
    /// Set by static members.
    pub instance_id: Option<String>,
}

/// JoinGroup.
#[derive(Debug, Clone, Default)]
pub struct JoinRequest {
    pub version: i16,
    pub identity: Identity,
    /// A random value, from which a member id is made if one is needed.
    pub fresh_id: Uuid,
    pub client: Client,
    pub session_timeout_ms: i32,
    /// Ignored in version 0, where the session timeout serves for both.
    pub rebalance_timeout_ms: i32,
    pub protocol_type: String,
    pub protocols: Vec<Protocol>,
}

impl JoinRequest {
    /// Whether the client is to be given a member id first, and to join again with it.
    pub(super) fn needs_member_id(&self) -> bool {
        self.version >= 4 && self.identity.member_id.is_empty() && self.identity.instance_id.is_none()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JoinResponse {
    pub generation: i32,
    pub protocol_type: String,
    pub protocol_name: String,
    pub leader: String,
    pub skip_assignment: bool,
    pub member_id: String,
    /// Empty except for the leader.
    pub members: Vec<JoinedMember>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct JoinedMember {
    pub identity: Identity,
    pub metadata: Bytes,
}

/// SyncGroup.
#[derive(Debug, Clone, Default)]
pub struct SyncRequest {
    pub identity: Identity,
    pub generation: i32,
    pub protocol_type: Option<String>,
    pub protocol_name: Option<String>,
    /// From the leader: member ids and their assignments.
    pub assignments: Vec<(String, Bytes)>,
}

impl SyncRequest {
    /// Whether what the request says of the protocol, if anything, is right.
    pub(super) fn agrees_with(&self, protocol_type: &str, protocol_name: &str) -> bool {
        self.protocol_type.as_ref().is_none_or(|given| given == protocol_type)
            && self.protocol_name.as_ref().is_none_or(|given| given == protocol_name)
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyncResponse {
    pub protocol_type: String,
    pub protocol_name: String,
    pub assignment: Bytes,
}

/// ConsumerGroupHeartbeat. `None` means unchanged since the last one.
#[derive(Debug, Clone, Default)]
pub struct ConsumerHeartbeatRequest {
    pub version: i16,
    pub identity: Identity,
    /// A random value, from which a member id is made if a version 0 client joins without one.
    pub fresh_id: Uuid,
    pub client: Client,
    /// 0 to join, -1 to leave, -2 for a static member to leave and keep its partitions.
    pub member_epoch: i32,
    pub rack_id: Option<String>,
    /// `None` stands for the wire's -1.
    pub rebalance_timeout_ms: Option<i32>,
    pub subscribed_topic_names: Option<BTreeSet<String>>,
    /// An empty string drops the member's regular expression.
    pub subscribed_topic_regex: Option<String>,
    pub server_assignor: Option<String>,
    /// The partitions that the member is consuming.
    pub owned: Option<Assignment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ConsumerHeartbeatResponse {
    pub member_id: String,
    pub member_epoch: i32,
    pub heartbeat_interval_ms: i32,
    /// `None` if the member already knows it.
    pub assignment: Option<Assignment>,
}
