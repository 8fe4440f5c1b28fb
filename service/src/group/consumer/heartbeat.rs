//! ConsumerGroupHeartbeat: how a member joins, stays and leaves.

use snafu::ensure;

use super::{ConsumerGroup, JOIN_EPOCH, LEAVE_EPOCH, Member, STATIC_LEAVE_EPOCH};
use crate::group::context::Context;
use crate::group::error::{FencedMemberEpochSnafu, Result, UnreleasedInstanceIdSnafu};
use crate::group::messages::{ConsumerHeartbeatRequest, ConsumerHeartbeatResponse, Identity};
use crate::group::pattern::Pattern;
use crate::group::record::Assignment;
use crate::group::topics::{Topics, held_partitions, held_since, partitions, without_epochs};

impl ConsumerGroup {
    /// Handles a request that has been validated. An error changes nothing.
    pub fn heartbeat(
        &mut self,
        mut request: ConsumerHeartbeatRequest,
        topics: &Topics,
        cx: &mut Context,
    ) -> Result<ConsumerHeartbeatResponse> {
        if matches!(request.member_epoch, LEAVE_EPOCH | STATIC_LEAVE_EPOCH) {
            return self.depart(request.identity, request.member_epoch, cx);
        }
        if request.identity.member_id.is_empty() {
            request.identity.member_id = request.fresh_id.to_string();
        }
        let (id, is_full) = (request.identity.member_id.clone(), request.is_full());
        let owned = request.owned.clone();
        let resubscribed = self.accept(request, cx)?;
        self.refresh_topics(&id, resubscribed, topics, cx);
        if cx.now_ms >= self.next_assignment_ms {
            self.refresh_targets(cx);
        }
        let reassigned = self.reconcile(&id, owned.as_ref(), resubscribed, cx);
        let member = &self.members[&id].stored;
        Ok(ConsumerHeartbeatResponse {
            member_epoch: member.epoch,
            heartbeat_interval_ms: cx.settings.consumer_heartbeat_interval_ms,
            assignment: (is_full || reassigned).then(|| without_epochs(&member.assigned)),
            member_id: id,
        })
    }

    /// Checks the sender and stores what it says. Tells whether what it subscribes to has changed.
    fn accept(&mut self, request: ConsumerHeartbeatRequest, cx: &mut Context) -> Result<bool> {
        let pattern = self.compile_if_new(request.subscribed_topic_regex.as_ref())?;
        let assignor = request.assignor()?;
        let preferred = assignor.map(|_| self.assignor());
        let member = if request.member_epoch == JOIN_EPOCH {
            self.check_released(&request.identity)?;
            self.seat(&request.identity, cx)?
        } else {
            let member = self.member(&request.identity)?;
            member.check_epoch(request.member_epoch, request.owned.as_ref())?;
            member
        };
        if assignor.is_some() {
            cx.store(&mut member.stored.assignor, assignor);
        }
        let resubscribed = member.update(request, cx);
        member.renew_session(cx);
        self.patterns.extend(pattern);
        // A new subscription bumps the epoch anyway.
        if !resubscribed && preferred.is_some_and(|before| before != self.assignor()) {
            self.bump_epoch(cx);
        }
        Ok(resubscribed)
    }

    fn compile_if_new(&self, source: Option<&String>) -> Result<Option<(String, Pattern)>> {
        let new = source.filter(|source| !source.is_empty() && !self.patterns.contains_key(*source));
        new.map(|source| Ok((source.clone(), Pattern::new(source)?))).transpose()
    }

    /// An instance id passes on only once its member has left, which a classic member has no way to say.
    fn check_released(&self, identity: &Identity) -> Result<()> {
        let Some(holder_id) = identity.holder(self.instances()) else { return Ok(()) };
        let holder = &self.members[holder_id].stored;
        ensure!(
            holder.epoch == STATIC_LEAVE_EPOCH
                || holder.classic.is_some()
                || *holder_id == identity.member_id,
            UnreleasedInstanceIdSnafu { instance_id: holder.instance_id.clone().unwrap_or_default() }
        );
        Ok(())
    }

    fn depart(
        &mut self,
        identity: Identity,
        epoch: i32,
        cx: &mut Context,
    ) -> Result<ConsumerHeartbeatResponse> {
        let member = self.member(&identity)?;
        if epoch == STATIC_LEAVE_EPOCH {
            cx.store(&mut member.stored.epoch, epoch);
            member.rebalance_deadline_ms = None;
            // Its successor starts again at epoch 0, and may commit for all that it inherits.
            member
                .stored
                .assigned
                .values_mut()
                .flat_map(|epochs| epochs.values_mut())
                .for_each(|since| *since = 0);
            for partition in held_partitions(&std::mem::take(&mut member.stored.revoking)) {
                self.held.remove(&partition);
            }
        } else {
            self.evict(cx, |id, _| *id == identity.member_id);
        }
        let member_id = identity.member_id;
        Ok(ConsumerHeartbeatResponse {
            member_id,
            member_epoch: epoch,
            heartbeat_interval_ms: 0,
            assignment: None,
        })
    }
}

impl Member {
    /// The previous epoch passes if the member owns nothing that it should not: it only missed a response.
    fn check_epoch(&self, received: i32, owned: Option<&Assignment>) -> Result<()> {
        let (current, assigned) = (self.stored.epoch, &self.stored.assigned);
        let missed_response = received < current
            && received == self.stored.previous_epoch
            && owned.is_some_and(|owned| partitions(owned).all(|p| held_since(assigned, p).is_some()));
        ensure!(received == current || missed_response, FencedMemberEpochSnafu { received, current });
        Ok(())
    }

    /// Stores the fields that the request sets. Tells whether the subscription has changed.
    fn update(&mut self, request: ConsumerHeartbeatRequest, cx: &mut Context) -> bool {
        let stored = &mut self.stored;
        cx.store(&mut stored.client, request.client);
        if cx.store(&mut stored.classic, None) {
            self.rebalance_deadline_ms = None;
        }
        if request.rack_id.is_some() {
            cx.store(&mut stored.rack_id, request.rack_id);
        }
        if let Some(timeout_ms) = request.rebalance_timeout_ms {
            cx.store(&mut stored.rebalance_timeout_ms, timeout_ms);
        }
        let subscription = &mut stored.subscription;
        let regex = request.subscribed_topic_regex.map(|source| Some(source).filter(|s| !s.is_empty()));
        let new_names = request.subscribed_topic_names.is_some_and(|n| cx.store(&mut subscription.names, n));
        let new_regex = regex.is_some_and(|regex| cx.store(&mut subscription.regex, regex));
        new_names || new_regex
    }
}
