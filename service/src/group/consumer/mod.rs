//! The protocol of KIP-848: the coordinator assigns, and each member moves toward its target on its own
//! heartbeats.

mod classic_members;
mod heartbeat;
mod reconcile;
mod target;
mod validate;

use std::collections::{BTreeMap, BTreeSet};

use snafu::{OptionExt, ensure};

use super::context::Context;
use super::error::{FencedInstanceIdSnafu, GroupMaxSizeReachedSnafu, Result, UnknownMemberIdSnafu};
use super::messages::Identity;
use super::pattern::Pattern;
use super::record::{ConsumerMemberRecord, ConsumerRecord, KindRecord};
use super::topics::{Partition, held_partitions};

pub(super) const JOIN_EPOCH: i32 = 0;
const LEAVE_EPOCH: i32 = -1;
const STATIC_LEAVE_EPOCH: i32 = -2;

#[derive(Debug)]
pub(super) struct ConsumerGroup {
    pub stored: ConsumerRecord,
    pub members: BTreeMap<String, Member>,
    /// Every partition that some member is assigned or is revoking.
    held: BTreeSet<Partition>,
    /// The members' regular expressions, by their source.
    patterns: BTreeMap<String, Pattern>,
    /// The version of the snapshot that `stored.topics` agrees with.
    topics_version: Option<u64>,
    /// The assignor does not run before this time.
    next_assignment_ms: i64,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    pub stored: ConsumerMemberRecord,
    session_deadline_ms: i64,
    /// By when it has to have revoked partitions or, in the classic protocol, to have joined or synced.
    rebalance_deadline_ms: Option<i64>,
}

impl Member {
    /// Whether it has the whole of its target for `epoch`, and nothing else.
    pub fn is_settled_at(&self, epoch: i32) -> bool {
        self.stored.epoch == epoch && self.stored.revoking.is_empty() && !self.stored.awaits_release
    }

    fn holdings(&self) -> impl Iterator<Item = Partition> {
        held_partitions(&self.stored.assigned).chain(held_partitions(&self.stored.revoking))
    }

    fn renew_session(&mut self, cx: &Context) {
        let own_ms = self.stored.classic.as_ref().map(|session| session.timeout_ms);
        self.session_deadline_ms = cx.after(own_ms.unwrap_or(cx.settings.consumer_session_timeout_ms));
    }

    fn start_rebalance_timeout(&mut self, cx: &Context) {
        self.rebalance_deadline_ms.get_or_insert(cx.after(self.stored.rebalance_timeout_ms));
    }

    fn deadline_ms(&self) -> i64 {
        self.session_deadline_ms.min(self.rebalance_deadline_ms.unwrap_or(i64::MAX))
    }
}

impl ConsumerGroup {
    pub fn new(cx: &Context) -> Self {
        // Not 0: a member may be given this epoch, and a heartbeat with epoch 0 is a join.
        Self::restore(
            ConsumerRecord { epoch: 1, target_epoch: 1, topics: BTreeMap::new() },
            BTreeMap::new(),
            cx,
        )
    }

    pub fn restore(
        stored: ConsumerRecord,
        members: BTreeMap<String, ConsumerMemberRecord>,
        cx: &Context,
    ) -> Self {
        let sources: BTreeSet<_> = members.values().filter_map(|m| m.subscription.regex.as_ref()).collect();
        let patterns = sources.into_iter().filter_map(|s| Some((s.clone(), Pattern::new(s).ok()?))).collect();
        let revive = |(id, stored)| {
            let mut member = Member { stored, ..Member::default() };
            member.renew_session(cx);
            if !member.stored.revoking.is_empty() {
                member.start_rebalance_timeout(cx);
            }
            (id, member)
        };
        let members: BTreeMap<_, _> = members.into_iter().map(revive).collect();
        let held = members.values().flat_map(Member::holdings).collect();
        Self { stored, members, held, patterns, topics_version: None, next_assignment_ms: i64::MIN }
    }

    pub fn record(&self) -> KindRecord {
        let members = self.members.iter().map(|(id, member)| (id.clone(), member.stored.clone()));
        KindRecord::Consumer(self.stored.clone(), members.collect())
    }

    /// Whether every member has its target, and the targets are up to date.
    pub fn is_stable(&self) -> bool {
        self.members.values().all(|member| member.is_settled_at(self.stored.epoch))
    }

    /// LeaveGroup, by which an administrator can also remove members of either protocol.
    pub fn leave(&mut self, leavers: &[Identity], cx: &mut Context) -> Vec<Result<()>> {
        let mut ids = BTreeSet::new();
        let mut choose = |identity: &Identity| {
            let id = identity.leaver(self.instances())?;
            ensure!(self.members.contains_key(&id) && ids.insert(id), UnknownMemberIdSnafu);
            Ok(())
        };
        let results = leavers.iter().map(&mut choose).collect();
        self.evict(cx, |id, _| ids.contains(id));
        results
    }

    pub fn next_deadline(&self) -> Option<i64> {
        self.members.values().map(Member::deadline_ms).min()
    }

    pub fn expire(&mut self, cx: &mut Context) {
        let now_ms = cx.now_ms;
        self.evict(cx, |_, member| member.deadline_ms() <= now_ms);
    }

    fn evict(&mut self, cx: &mut Context, doomed: impl Fn(&String, &Member) -> bool) {
        let gone: Vec<_> = self.members.extract_if(.., |id, member| doomed(id, member)).collect();
        if gone.is_empty() {
            return;
        }
        for partition in gone.iter().flat_map(|(_, member)| member.holdings()) {
            self.held.remove(&partition);
        }
        self.forget_unsubscribed();
        self.bump_epoch(cx);
    }

    fn bump_epoch(&mut self, cx: &mut Context) {
        self.stored.epoch = self.stored.epoch.saturating_add(1);
        cx.dirty = true;
    }

    fn member(&mut self, identity: &Identity) -> Result<&mut Member> {
        let known = self.members.get(&identity.member_id).map(|member| &member.stored.instance_id);
        if known != Some(&identity.instance_id) {
            identity.check_instance(self.instances())?;
        }
        self.members.get_mut(&identity.member_id).context(UnknownMemberIdSnafu)
    }

    fn instances(&self) -> impl Iterator<Item = (&String, &String)> {
        self.members.iter().filter_map(|(id, member)| Some((member.stored.instance_id.as_ref()?, id)))
    }

    /// Finds a joining member its place: its own, that of its instance's last member, or a new one.
    fn seat(&mut self, identity: &Identity, cx: &mut Context) -> Result<&mut Member> {
        let (id, max) = (&identity.member_id, cx.settings.max_members);
        let is_member = self.members.contains_key(id);
        if let Some(old_id) = identity.holder(self.instances()).cloned() {
            let instance_id = identity.instance_id.clone().unwrap_or_default();
            ensure!(old_id == *id || !is_member, FencedInstanceIdSnafu { instance_id });
            let mut stored = self.members.remove(&old_id).unwrap_or_default().stored;
            (stored.epoch, stored.previous_epoch) = (JOIN_EPOCH, JOIN_EPOCH);
            self.members.insert(id.clone(), Member { stored, ..Member::default() });
            cx.dirty = true;
        } else {
            ensure!(is_member || self.members.len() < max, GroupMaxSizeReachedSnafu { max });
            cx.dirty |= !is_member;
        }
        let member = self.members.entry(id.clone()).or_default();
        if identity.instance_id.is_some() {
            cx.store(&mut member.stored.instance_id, identity.instance_id.clone());
        }
        Ok(member)
    }
}
