//! Moves a member toward its target: it first gives up what it must, and only then enters the target's
//! epoch and is given what others have released. So no partition ever has two owners.

use std::collections::BTreeSet;

use super::ConsumerGroup;
use crate::group::context::Context;
use crate::group::record::{Assignment, ConsumerMemberRecord, Holding};
use crate::group::topics::{Partition, contains, held_partitions, held_since, partitions};

impl ConsumerGroup {
    /// Takes one step, given what the member says that it owns. Tells whether its assignment changed.
    pub(super) fn reconcile(
        &mut self,
        id: &str,
        owned: Option<&Assignment>,
        resubscribed: bool,
        cx: &mut Context,
    ) -> bool {
        let epoch = self.stored.target_epoch;
        let subscribed = resubscribed.then(|| self.subscribed_ids(id));
        let Some(member) = self.members.get_mut(id) else { return false };
        if member.is_settled_at(epoch) && !resubscribed {
            return false;
        }
        let stored = &mut member.stored;
        if let Some(subscribed) = &subscribed {
            // The assignor may not have run since, and a client rejects topics that it has not asked for.
            stored.target.retain(|topic, _| subscribed.contains(topic));
        }
        if may_own(owned, &stored.revoking) {
            return subscribed.is_some_and(|topics| revoke(stored, |_, (topic, _)| !topics.contains(&topic)));
        }
        release(stored, &mut self.held, cx);
        member.rebalance_deadline_ms = None;
        let lost = revoke(stored, |target, partition| !contains(target, partition));
        if may_own(owned, &stored.revoking) {
            member.start_rebalance_timeout(cx);
            cx.dirty = true;
            return true;
        }
        release(stored, &mut self.held, cx);
        advance(stored, epoch, &mut self.held, cx) || lost
    }

    /// Whether part of a member's target that it lacks is still held by another.
    pub(super) fn is_blocked(&self, id: &str) -> bool {
        let member = &self.members[id].stored;
        missing(member).any(|partition| self.held.contains(&partition))
    }
}

/// Whether the member may be consuming any of `holding`. One that does not say may be.
fn may_own(owned: Option<&Assignment>, holding: &Holding) -> bool {
    held_partitions(holding).any(|partition| owned.is_none_or(|owned| contains(owned, partition)))
}

fn missing(member: &ConsumerMemberRecord) -> impl Iterator<Item = Partition> {
    partitions(&member.target).filter(|&partition| held_since(&member.assigned, partition).is_none())
}

/// Starts to revoke the partitions that `unwanted` picks, given the target. Tells whether there are any.
fn revoke(member: &mut ConsumerMemberRecord, unwanted: impl Fn(&Assignment, Partition) -> bool) -> bool {
    let mut any = false;
    for (&topic, epochs) in &mut member.assigned {
        for (index, since) in epochs.extract_if(.., |&index, _| unwanted(&member.target, (topic, index))) {
            member.revoking.entry(topic).or_default().insert(index, since);
            any = true;
        }
    }
    member.assigned.retain(|_, epochs| !epochs.is_empty());
    any
}

/// Frees what the member was revoking.
fn release(member: &mut ConsumerMemberRecord, held: &mut BTreeSet<Partition>, cx: &mut Context) {
    for partition in held_partitions(&std::mem::take(&mut member.revoking)) {
        held.remove(&partition);
        cx.dirty = true;
    }
}

/// Moves the member to `epoch` and gives it the free part of its target. Tells whether it gained any.
fn advance(
    member: &mut ConsumerMemberRecord,
    epoch: i32,
    held: &mut BTreeSet<Partition>,
    cx: &mut Context,
) -> bool {
    let before = member.epoch;
    if cx.store(&mut member.epoch, epoch) {
        member.previous_epoch = before;
    }
    let (gained, blocked): (Vec<_>, Vec<_>) = missing(member).partition(|&partition| held.insert(partition));
    for &(topic, index) in &gained {
        member.assigned.entry(topic).or_default().insert(index, epoch);
        cx.dirty = true;
    }
    cx.store(&mut member.awaits_release, !blocked.is_empty());
    !gained.is_empty()
}
