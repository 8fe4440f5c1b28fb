//! A group of either protocol: routes each request, and keeps what the protocols share.

use snafu::ensure;

use super::classic::ClassicGroup;
use super::consumer::{ConsumerGroup, JOIN_EPOCH};
use super::context::Context;
use super::error::{Error, GroupIdNotFoundSnafu, InvalidSessionTimeoutSnafu, Result, UnknownMemberIdSnafu};
use super::messages::{
    ConsumerHeartbeatRequest, ConsumerHeartbeatResponse, Identity, JoinRequest, JoinResponse, Reply,
    SyncRequest, Ticket,
};
use super::migration;
use super::record::{ClassicState, GroupRecord, KindRecord};
use super::settings::Settings;
use super::topics::Topics;

/// The state of one group id.
#[derive(Debug)]
pub struct Group {
    pub(super) kind: Kind,
    pub(super) cx: Context,
    exists: bool,
    empty_since_ms: Option<i64>,
}

#[derive(Debug)]
pub(super) enum Kind {
    Classic(ClassicGroup),
    Consumer(ConsumerGroup),
}

impl Group {
    /// A group id with nothing stored. A join or a commit from outside any group brings it into existence.
    pub fn new(settings: Settings) -> Self {
        let kind = Kind::Classic(ClassicGroup::default());
        Self { kind, cx: Context::new(0, settings), exists: false, empty_since_ms: None }
    }

    /// The group as it was stored, with every timeout started afresh.
    pub fn restore(record: GroupRecord, now_ms: i64, settings: Settings) -> Self {
        let cx = Context::new(now_ms, settings);
        let kind = match record.kind {
            KindRecord::Classic(group, members) => Kind::Classic(ClassicGroup::restore(group, members, &cx)),
            KindRecord::Consumer(group, members) => {
                Kind::Consumer(ConsumerGroup::restore(group, members, &cx))
            }
        };
        Self { kind, cx, exists: true, empty_since_ms: record.empty_since_ms }
    }

    /// What to store.
    pub fn record(&self) -> GroupRecord {
        let kind = match &self.kind {
            Kind::Classic(group) => group.record(),
            Kind::Consumer(group) => group.record(),
        };
        GroupRecord { empty_since_ms: self.empty_since_ms, kind }
    }

    /// Whether the record has to be stored before any response leaves. Asking clears the flag.
    pub fn take_dirty(&mut self) -> bool {
        std::mem::take(&mut self.cx.dirty)
    }

    /// The replies to joins and syncs that have become ready.
    pub fn take_replies(&mut self) -> Vec<(Ticket, Reply)> {
        std::mem::take(&mut self.cx.replies)
    }

    /// Whether the group has been created. If not, there is nothing to store or to keep in memory.
    pub fn exists(&self) -> bool {
        self.exists
    }

    /// Since when the group has had no members, if it exists and has none.
    pub fn empty_since_ms(&self) -> Option<i64> {
        self.empty_since_ms
    }

    /// When [`Self::expire`] next has something to do.
    pub fn next_deadline(&self) -> Option<i64> {
        match &self.kind {
            Kind::Classic(group) => group.next_deadline(),
            Kind::Consumer(group) => group.next_deadline(),
        }
    }

    /// Acts on the timeouts that have run out.
    pub fn expire(&mut self, now_ms: i64) {
        self.apply(now_ms, |group| match &mut group.kind {
            Kind::Classic(classic) => classic.expire(&mut group.cx),
            Kind::Consumer(consumer) => consumer.expire(&mut group.cx),
        });
    }

    /// JoinGroup. The reply comes from [`Self::take_replies`].
    pub fn join(&mut self, ticket: Ticket, mut request: JoinRequest, topics: &Topics, now_ms: i64) {
        if request.version == 0 {
            request.rebalance_timeout_ms = request.session_timeout_ms;
        }
        if let Some(result) =
            self.apply(now_ms, |group| group.route_join(ticket, request, topics)).transpose()
        {
            self.cx.replies.push((ticket, Reply::Join(result)));
        }
    }

    /// SyncGroup. The reply comes from [`Self::take_replies`].
    pub fn sync(&mut self, ticket: Ticket, request: SyncRequest, now_ms: i64) {
        self.cx.now_ms = now_ms;
        let result = match &mut self.kind {
            Kind::Classic(group) => group.sync(ticket, request, &mut self.cx).err().map(Err),
            Kind::Consumer(group) => Some(group.classic_sync(&request, &self.cx)),
        };
        self.cx.replies.extend(result.map(|result| (ticket, Reply::Sync(result))));
    }

    /// Heartbeat, of the classic protocol.
    pub fn heartbeat(&mut self, identity: &Identity, generation: i32, now_ms: i64) -> Result<()> {
        self.cx.now_ms = now_ms;
        match &mut self.kind {
            Kind::Classic(group) => group.heartbeat(identity, generation, &self.cx),
            Kind::Consumer(group) => group.classic_heartbeat(identity, generation, &self.cx),
        }
    }

    /// LeaveGroup. Returns a result for each of `leavers`.
    pub fn leave(&mut self, leavers: &[Identity], now_ms: i64) -> Vec<Result<()>> {
        if !self.exists {
            return leavers.iter().map(|_| UnknownMemberIdSnafu.fail()).collect();
        }
        self.apply(now_ms, |group| match &mut group.kind {
            Kind::Classic(classic) => classic.leave(leavers, &mut group.cx),
            Kind::Consumer(consumer) => consumer.leave(leavers, &mut group.cx),
        })
    }

    /// ConsumerGroupHeartbeat.
    pub fn consumer_heartbeat(
        &mut self,
        request: ConsumerHeartbeatRequest,
        topics: &Topics,
        now_ms: i64,
    ) -> Result<ConsumerHeartbeatResponse> {
        request.validate()?;
        if request.member_epoch != JOIN_EPOCH {
            self.as_consumer()?;
        }
        self.apply(now_ms, |group| match &mut group.kind {
            Kind::Consumer(consumer) => consumer.heartbeat(request, topics, &mut group.cx),
            Kind::Classic(classic) => {
                let mut consumer = migration::upgrade(classic, topics, &group.cx)?;
                let response = consumer.heartbeat(request, topics, &mut group.cx)?;
                for member in classic.members.values_mut() {
                    member.refuse_waiting(&Error::RebalanceInProgress, &mut group.cx);
                }
                group.become_kind(Kind::Consumer(consumer));
                Ok(response)
            }
        })
    }

    fn route_join(
        &mut self,
        ticket: Ticket,
        request: JoinRequest,
        topics: &Topics,
    ) -> Result<Option<JoinResponse>> {
        let Settings { min_session_timeout_ms: min_ms, max_session_timeout_ms: max_ms, .. } =
            self.cx.settings;
        ensure!(
            (min_ms..=max_ms).contains(&request.session_timeout_ms),
            InvalidSessionTimeoutSnafu { min_ms, max_ms }
        );
        match &mut self.kind {
            Kind::Classic(group) if self.exists => group.join(ticket, request, &mut self.cx),
            Kind::Consumer(group) if !group.members.is_empty() => {
                group.classic_join(request, topics, &mut self.cx).map(Some)
            }
            _ => {
                let mut group = ClassicGroup::default();
                let result = group.join(ticket, request, &mut self.cx);
                if matches!(result, Ok(_) | Err(Error::MemberIdRequired { .. })) {
                    self.become_kind(Kind::Classic(group));
                }
                result
            }
        }
    }

    /// Runs a change of membership, and then whatever follows from who is left.
    pub(super) fn apply<T>(&mut self, now_ms: i64, change: impl FnOnce(&mut Self) -> T) -> T {
        self.cx.now_ms = now_ms;
        let result = change(self);
        if let Kind::Consumer(group) = &self.kind
            && let Some(classic) = migration::downgrade(group, &self.cx)
        {
            self.become_kind(Kind::Classic(classic));
        }
        let is_empty = match &self.kind {
            Kind::Classic(group) => group.stored.state == ClassicState::Empty,
            Kind::Consumer(group) => group.members.is_empty(),
        };
        let since_ms = (self.exists && is_empty).then(|| self.empty_since_ms.unwrap_or(now_ms));
        self.cx.store(&mut self.empty_since_ms, since_ms);
        result
    }

    pub(super) fn become_kind(&mut self, kind: Kind) {
        (self.kind, self.exists, self.cx.dirty) = (kind, true, true);
    }

    pub(super) fn check_exists(&self) -> Result<()> {
        ensure!(self.exists, GroupIdNotFoundSnafu { reason: "does not exist" });
        Ok(())
    }

    pub(super) fn as_consumer(&self) -> Result<&ConsumerGroup> {
        self.check_exists()?;
        match &self.kind {
            Kind::Consumer(group) => Ok(group),
            Kind::Classic(_) => GroupIdNotFoundSnafu { reason: "is not a consumer group" }.fail(),
        }
    }
}
