//! The consumer-group coordinator: a state machine with no I/O, clock or randomness.
//!
//! A [`Group`] speaks the classic protocol (`classic/`) or that of KIP-848 (`consumer/`), and changes from
//! one to the other as its members do (`migration.rs`). After each call, whoever runs it stores
//! [`Group::record`] if [`Group::take_dirty`] says so, and only then releases the call's result and
//! [`Group::take_replies`]. It calls [`Group::expire`] at [`Group::next_deadline`].

mod assignor;
mod classic;
mod consumer;
mod context;
mod coordinator;
mod describe;
mod embedded;
mod error;
mod identity;
mod messages;
mod migration;
mod offsets;
mod pattern;
mod record;
mod settings;
#[cfg(test)]
mod tests;
mod topics;

pub use coordinator::Group;
pub use describe::{
    ClassicDescription, ClassicMemberDescription, ConsumerDescription, ConsumerMemberDescription, Summary,
    TopicPartitions,
};
pub use error::{Error, Result};
pub use messages::{
    ConsumerHeartbeatRequest, ConsumerHeartbeatResponse, Identity, JoinRequest, JoinResponse, JoinedMember,
    Reply, SyncRequest, SyncResponse, Ticket,
};
pub use offsets::{CommitRequest, Subscribed};
pub use record::{Assignment, Client, GroupRecord, Protocol, Topic};
pub use settings::Settings;
pub use topics::Topics;
