//! The classic protocol: all members join, one of them assigns, and all sync to learn the result.

mod join;
mod rebalance;
mod sync;

use std::collections::BTreeMap;

use bytes::Bytes;
use snafu::{OptionExt, ensure};

use super::context::Context;
use super::error::{Error, IllegalGenerationSnafu, RebalanceInProgressSnafu, Result, UnknownMemberIdSnafu};
use super::messages::{Identity, Reply, Ticket};
use super::record::{ClassicMemberRecord, ClassicRecord, ClassicState, KindRecord, Protocol};

#[derive(Debug, Default)]
pub(super) struct ClassicGroup {
    pub stored: ClassicRecord,
    pub members: BTreeMap<String, Member>,
    /// Member ids that were handed out and have not joined yet, with the time at which each lapses.
    pending: BTreeMap<String, i64>,
    /// When the wait for joins ends or, after that, the wait for syncs.
    phase_deadline_ms: Option<i64>,
    initial_delay: Option<rebalance::InitialDelay>,
}

#[derive(Debug, Default)]
pub(super) struct Member {
    pub stored: ClassicMemberRecord,
    session_deadline_ms: i64,
    /// Whether it has yet to be part of a generation.
    is_new: bool,
    /// Whether it has yet to sync in this generation.
    owes_sync: bool,
    join: Option<Ticket>,
    sync: Option<Ticket>,
}

impl Member {
    /// The metadata that it gave for the protocol of this name.
    pub fn metadata(&self, name: &str) -> Bytes {
        let protocol = self.stored.protocols.iter().find(|protocol| protocol.name == name);
        protocol.map(|protocol| protocol.metadata.clone()).unwrap_or_default()
    }

    pub fn renew_session(&mut self, cx: &Context) {
        self.session_deadline_ms = cx.after(self.stored.session_timeout_ms);
    }

    /// Answers whatever it waits for with `error`.
    pub fn refuse_waiting(&mut self, error: &Error, cx: &mut Context) {
        cx.answer(&mut self.join, Reply::Join(Err(error.clone())));
        cx.answer(&mut self.sync, Reply::Sync(Err(error.clone())));
    }

    /// A member cannot heartbeat while it waits for a reply, so that time does not count against it.
    fn deadline_ms(&self) -> Option<i64> {
        let waits = self.join.is_some() || self.sync.is_some();
        (self.is_new || !waits).then_some(self.session_deadline_ms)
    }
}

impl ClassicGroup {
    pub fn restore(
        stored: ClassicRecord,
        members: BTreeMap<String, ClassicMemberRecord>,
        cx: &Context,
    ) -> Self {
        let owes_sync = stored.state == ClassicState::CompletingRebalance;
        let revive = |(id, stored): (String, ClassicMemberRecord)| {
            let session_deadline_ms = cx.after(stored.session_timeout_ms);
            (id, Member { stored, session_deadline_ms, owes_sync, ..Member::default() })
        };
        let mut group =
            Self { stored, members: members.into_iter().map(revive).collect(), ..Self::default() };
        if owes_sync || group.stored.state == ClassicState::PreparingRebalance {
            group.start_phase(cx);
        }
        group
    }

    pub fn record(&self) -> KindRecord {
        let members = self.members.iter().map(|(id, member)| (id.clone(), member.stored.clone()));
        KindRecord::Classic(self.stored.clone(), members.collect())
    }

    pub fn heartbeat(&mut self, identity: &Identity, generation: i32, cx: &Context) -> Result<()> {
        self.current_member(identity, generation)?.renew_session(cx);
        ensure!(self.stored.state != ClassicState::PreparingRebalance, RebalanceInProgressSnafu);
        Ok(())
    }

    pub fn leave(&mut self, leavers: &[Identity], cx: &mut Context) -> Vec<Result<()>> {
        let before = self.members.len();
        let results = leavers.iter().map(|identity| self.leave_one(identity, cx)).collect();
        self.after_departures(before, cx);
        results
    }

    fn leave_one(&mut self, identity: &Identity, cx: &mut Context) -> Result<()> {
        if self.pending.remove(&identity.member_id).is_none() {
            let id = identity.leaver(self.instances())?;
            self.members
                .remove(&id)
                .context(UnknownMemberIdSnafu)?
                .refuse_waiting(&Error::UnknownMemberId, cx);
        }
        Ok(())
    }

    pub fn next_deadline(&self) -> Option<i64> {
        let sessions = self.members.values().filter_map(Member::deadline_ms);
        sessions.chain(self.pending.values().copied()).chain(self.phase_deadline_ms).min()
    }

    pub fn expire(&mut self, cx: &mut Context) {
        let (before, now_ms) = (self.members.len(), cx.now_ms);
        self.pending.retain(|_, lapses_ms| *lapses_ms > now_ms);
        self.evict(cx, |member| member.deadline_ms().is_some_and(|at_ms| at_ms <= now_ms));
        self.after_departures(before, cx);
        if cx.is_due(self.phase_deadline_ms) {
            self.end_phase(cx);
        }
    }

    /// The member that `identity` names, provided that it is in the current generation.
    pub fn current_member(&mut self, identity: &Identity, generation: i32) -> Result<&mut Member> {
        let current = self.stored.generation;
        let member = self.member(identity)?;
        ensure!(generation == current, IllegalGenerationSnafu { received: generation });
        Ok(member)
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

    fn evict(&mut self, cx: &mut Context, mut doomed: impl FnMut(&Member) -> bool) {
        for (_, mut member) in self.members.extract_if(.., |_, member| doomed(member)) {
            member.refuse_waiting(&Error::UnknownMemberId, cx);
        }
    }

    /// Whether every member supports the protocol of this name.
    fn all_support(&self, name: &str) -> bool {
        self.members.values().all(|member| supports(&member.stored.protocols, name))
    }
}

pub(super) fn supports(protocols: &[Protocol], name: &str) -> bool {
    protocols.iter().any(|protocol| protocol.name == name)
}
