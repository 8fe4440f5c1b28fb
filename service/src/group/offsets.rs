//! What a group has to say about committing, fetching and deleting its offsets.

use std::collections::BTreeSet;

use snafu::{OptionExt, ensure};
use uuid::Uuid;

use super::classic::ClassicGroup;
use super::consumer::ConsumerGroup;
use super::context::Context;
use super::coordinator::{Group, Kind};
use super::embedded::{self, CONSUMER};
use super::error::{
    Error, IllegalGenerationSnafu, NonEmptyGroupSnafu, RebalanceInProgressSnafu, Result,
    UnknownMemberIdSnafu, UnsupportedVersionSnafu,
};
use super::messages::Identity;
use super::record::{ClassicState, ConsumerMemberRecord};
use super::topics::held_since;

/// An OffsetCommit or a TxnOffsetCommit, less the offsets.
#[derive(Debug, Clone, Default)]
pub struct CommitRequest {
    pub transactional: bool,
    pub version: i16,
    pub identity: Identity,
    /// The generation or the member epoch; -1 from a client that is not a member.
    pub generation: i32,
    /// The topic id and index of each partition.
    pub partitions: Vec<(Uuid, i32)>,
}

impl CommitRequest {
    /// Whether its version has the errors that came with KIP-848.
    fn knows_epochs(&self) -> bool {
        self.version >= if self.transactional { 6 } else { 9 }
    }

    fn is_anonymous(&self) -> bool {
        self.generation < 0 && self.identity == Identity::default()
    }
}

/// The topics whose offsets are in use, and so may neither be deleted nor expire.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Subscribed {
    /// These, which are none for an empty group.
    Topics(BTreeSet<String>),
    /// Any might be: the members are consumers, but a subscription is unreadable or may be changing.
    All,
    /// Any might be: the members are not consumers. OffsetDelete fails as a whole, with NON_EMPTY_GROUP.
    Opaque,
}

impl Group {
    /// Checks that all of a commit may be stored. It may create the group, or renew a classic session.
    pub fn validate_commit(&mut self, request: &CommitRequest, now_ms: i64) -> Result<()> {
        let received = request.generation;
        if !self.exists() && received < 0 {
            self.apply(now_ms, |group| group.become_kind(Kind::Classic(ClassicGroup::default())));
        }
        ensure!(self.exists() || request.knows_epochs(), IllegalGenerationSnafu { received });
        self.check_exists()?;
        // A producer that was given only the group's id has no member to be checked against.
        if (received < 0 && self.empty_since_ms().is_some())
            || (request.transactional && request.is_anonymous())
        {
            return Ok(());
        }
        self.cx.now_ms = now_ms;
        match &mut self.kind {
            Kind::Classic(group) => validate_classic_commit(group, request, &self.cx),
            Kind::Consumer(group) => validate_consumer_commit(group, request),
        }
    }

    /// Checks an OffsetFetch. Before version 9, and from an administrator, it has no member id and epoch -1.
    pub fn validate_fetch(&self, member_id: Option<&str>, member_epoch: i32) -> Result<()> {
        let Kind::Consumer(group) = &self.kind else { return Ok(()) };
        let member_id = member_id.unwrap_or_default();
        if member_id.is_empty() && member_epoch < 0 {
            return Ok(());
        }
        let member = &group.members.get(member_id).context(UnknownMemberIdSnafu)?.stored;
        if member_epoch == member.epoch {
            Ok(())
        } else {
            Err(wrong_epoch(member.classic.is_none(), member_epoch))
        }
    }

    /// Checks that the group exists and has no members.
    pub fn validate_delete(&self) -> Result<()> {
        self.check_exists()?;
        ensure!(self.empty_since_ms().is_some(), NonEmptyGroupSnafu);
        Ok(())
    }

    /// What the members subscribe to. Fails if the group does not exist.
    pub fn subscribed(&self) -> Result<Subscribed> {
        self.check_exists()?;
        Ok(match &self.kind {
            Kind::Classic(group) => classic_subscribed(group),
            Kind::Consumer(group) => {
                let names = group.subscribed_names().into_iter().chain(group.stored.topics.keys());
                Subscribed::Topics(names.cloned().collect())
            }
        })
    }

    /// The topics whose offsets do not expire. While a classic group rebalances, that is all of them.
    pub fn safe_from_expiry(&self) -> Result<Subscribed> {
        match &self.kind {
            Kind::Classic(group)
                if !matches!(group.stored.state, ClassicState::Empty | ClassicState::Stable) =>
            {
                Ok(Subscribed::All)
            }
            _ => self.subscribed(),
        }
    }
}

fn validate_classic_commit(group: &mut ClassicGroup, request: &CommitRequest, cx: &Context) -> Result<()> {
    let state = group.stored.state;
    let member = group.current_member(&request.identity, request.generation)?;
    if !request.transactional {
        // The member has the new generation, but not yet the assignment that goes with it.
        ensure!(state != ClassicState::CompletingRebalance, RebalanceInProgressSnafu);
        member.renew_session(cx);
    }
    Ok(())
}

fn validate_consumer_commit(group: &ConsumerGroup, request: &CommitRequest) -> Result<()> {
    let member = &group.members.get(&request.identity.member_id).context(UnknownMemberIdSnafu)?.stored;
    let is_classic = member.classic.is_some();
    ensure!(is_classic || request.transactional || request.knows_epochs(), UnsupportedVersionSnafu);
    if request.generation == member.epoch || has_held_since(member, request) {
        return Ok(());
    }
    Err(wrong_epoch(!is_classic && request.knows_epochs(), request.generation))
}

/// KIP-1251: an older epoch does for partitions that the member has held ever since that epoch.
fn has_held_since(member: &ConsumerMemberRecord, request: &CommitRequest) -> bool {
    let since =
        |partition| held_since(&member.assigned, partition).or(held_since(&member.revoking, partition));
    request.generation < member.epoch
        && request.partitions.iter().all(|&p| since(p).is_some_and(|epoch| epoch <= request.generation))
}

fn wrong_epoch(knows_epochs: bool, received: i32) -> Error {
    if knows_epochs { Error::StaleMemberEpoch { received } } else { Error::IllegalGeneration { received } }
}

fn classic_subscribed(group: &ClassicGroup) -> Subscribed {
    if !group.members.is_empty() && group.stored.protocol_type != CONSUMER {
        return Subscribed::Opaque;
    }
    let protocol = group.vote();
    let mut topics = BTreeSet::new();
    for member in group.members.values() {
        let Some(names) = embedded::read_topics(&member.metadata(&protocol)) else { return Subscribed::All };
        topics.extend(names);
    }
    Subscribed::Topics(topics)
}
