//! Changes the protocol of a group that has members, each of which keeps its partitions.
//!
//! A classic group is upgraded when the first KIP-848 member joins, and downgraded when the last has gone.

use std::collections::{BTreeMap, BTreeSet};

use snafu::{OptionExt, ensure};

use super::classic::ClassicGroup;
use super::consumer::ConsumerGroup;
use super::context::Context;
use super::embedded::{self, CONSUMER};
use super::error::{GroupIdNotFoundSnafu, Result};
use super::record::{
    ClassicMemberRecord, ClassicRecord, ClassicSession, ClassicState, ConsumerMemberRecord, ConsumerRecord,
    Subscription, Topic,
};
use super::topics::{Topics, without_epochs};

/// The KIP-848 group with the members of `group`, if it has any.
pub(super) fn upgrade(group: &ClassicGroup, topics: &Topics, cx: &Context) -> Result<ConsumerGroup> {
    if group.members.is_empty() {
        return Ok(ConsumerGroup::new(cx));
    }
    let reason = "is a classic group whose members are not consumers";
    ensure!(group.stored.protocol_type == CONSUMER, GroupIdNotFoundSnafu { reason });
    let reason = "is a classic group that is too large to upgrade";
    ensure!(group.members.len() <= cx.settings.max_members, GroupIdNotFoundSnafu { reason });
    let epoch = group.stored.generation;
    let members =
        group.members.iter().map(|(id, m)| Ok((id.clone(), upgrade_member(&m.stored, epoch, topics)?)));
    // No epoch is below 1, not even that of a group in its first rebalance.
    let stored = ConsumerRecord { epoch: epoch.max(1), target_epoch: epoch.max(1), topics: BTreeMap::new() };
    Ok(ConsumerGroup::restore(stored, members.collect::<Result<_>>()?, cx))
}

fn upgrade_member(member: &ClassicMemberRecord, epoch: i32, topics: &Topics) -> Result<ConsumerMemberRecord> {
    let malformed = GroupIdNotFoundSnafu { reason: "is a classic group with malformed member metadata" };
    let subscription = embedded::read_subscription(&member.protocols).context(malformed)?;
    let assignment = embedded::read_assignment(&member.assignment).context(malformed)?;
    let reason = "is a classic group whose assignor passes data that an upgrade would lose";
    ensure!(!assignment.has_user_data, GroupIdNotFoundSnafu { reason });
    let target = embedded::resolve(&assignment.partitions, &topics.by_name);
    Ok(ConsumerMemberRecord {
        instance_id: member.instance_id.clone(),
        rack_id: subscription.rack_id,
        client: member.client.clone(),
        rebalance_timeout_ms: member.rebalance_timeout_ms,
        subscription: Subscription { names: subscription.topics, regex: None },
        epoch,
        previous_epoch: epoch,
        assigned: target
            .iter()
            .map(|(&id, indexes)| (id, indexes.iter().map(|&i| (i, epoch)).collect()))
            .collect(),
        target,
        classic: Some(ClassicSession {
            timeout_ms: member.session_timeout_ms,
            protocols: member.protocols.clone(),
        }),
        ..ConsumerMemberRecord::default()
    })
}

/// The classic group with the members of `group`, if it has some and all of them are classic.
pub(super) fn downgrade(group: &ConsumerGroup, cx: &Context) -> Option<ClassicGroup> {
    if group.members.values().any(|member| member.stored.classic.is_none()) {
        return None;
    }
    // Each member was told that its own favourite is the group's protocol, which must now be true.
    let sessions = group.members.values().filter_map(|member| member.stored.classic.as_ref());
    let favourites: BTreeSet<_> =
        sessions.filter_map(|session| Some(&session.protocols.first()?.name)).collect();
    let is_stable = group.is_stable() && favourites.len() == 1;
    let stored = ClassicRecord {
        state: if is_stable { ClassicState::Stable } else { ClassicState::PreparingRebalance },
        // The epoch that settled members have, so that they can still commit before they rejoin.
        generation: group.stored.target_epoch,
        protocol_type: CONSUMER.to_owned(),
        protocol_name: String::new(),
        leader: group.members.keys().next()?.clone(),
    };
    let topics = &group.stored.topics;
    let members =
        group.members.iter().map(|(id, m)| Some((id.clone(), downgrade_member(&m.stored, topics)?)));
    let mut classic = ClassicGroup::restore(stored, members.collect::<Option<_>>()?, cx);
    classic.stored.protocol_name = classic.vote();
    Some(classic)
}

fn downgrade_member(
    member: &ConsumerMemberRecord,
    topics: &BTreeMap<String, Topic>,
) -> Option<ClassicMemberRecord> {
    let session = member.classic.as_ref()?;
    Some(ClassicMemberRecord {
        instance_id: member.instance_id.clone(),
        client: member.client.clone(),
        session_timeout_ms: session.timeout_ms,
        rebalance_timeout_ms: member.rebalance_timeout_ms,
        protocols: session.protocols.clone(),
        assignment: embedded::write_assignment(&without_epochs(&member.assigned), topics, &session.protocols),
    })
}
