//! Timeouts and limits of a group.

/// The defaults are Kafka's, except that Kafka bounds neither members nor pending members.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Settings {
    /// How long an empty classic group waits for more members after each one that joins.
    pub initial_rebalance_delay_ms: i32,
    /// The least session timeout that a classic member may ask for.
    pub min_session_timeout_ms: i32,
    /// The greatest session timeout that a classic member may ask for.
    pub max_session_timeout_ms: i32,
    /// The session timeout of KIP-848 members.
    pub consumer_session_timeout_ms: i32,
    /// How often KIP-848 members are told to heartbeat.
    pub consumer_heartbeat_interval_ms: i32,
    /// The least time between two runs of a server-side assignor, so that a burst of changes shares one.
    pub consumer_assignment_interval_ms: i32,
    /// How many members a group may have.
    pub max_members: usize,
    /// How many member ids may be handed out and not yet used to join.
    pub max_pending_members: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            initial_rebalance_delay_ms: 3_000,
            min_session_timeout_ms: 6_000,
            max_session_timeout_ms: 1_800_000,
            consumer_session_timeout_ms: 45_000,
            consumer_heartbeat_interval_ms: 5_000,
            consumer_assignment_interval_ms: 1_000,
            max_members: 10_000,
            max_pending_members: 10_000,
        }
    }
}
