//! Members of the classic protocol in a KIP-848 group.
//!
//! Such a member's generation is its epoch. Each of its joins is a step of reconciliation, its sync fetches
//! the result, and its heartbeats tell it to rejoin when there is another step to take. None is ever leader.

use snafu::{OptionExt, ensure};

use super::{ConsumerGroup, Member};
use crate::group::classic::supports;
use crate::group::context::Context;
use crate::group::embedded::{self, CONSUMER};
use crate::group::error::{
    IllegalGenerationSnafu, InconsistentGroupProtocolSnafu, MemberIdRequiredSnafu, RebalanceInProgressSnafu,
    Result, UnknownMemberIdSnafu,
};
use crate::group::messages::{Identity, JoinRequest, JoinResponse, SyncRequest, SyncResponse};
use crate::group::record::{ClassicSession, Protocol, Subscription};
use crate::group::topics::{Topics, without_epochs};

impl ConsumerGroup {
    pub fn classic_join(
        &mut self,
        request: JoinRequest,
        topics: &Topics,
        cx: &mut Context,
    ) -> Result<JoinResponse> {
        self.check_protocols(&request)?;
        let theirs =
            embedded::read_subscription(&request.protocols).context(InconsistentGroupProtocolSnafu)?;
        let (identity, member) = self.seat_classic(&request, cx)?;
        let (id, protocol_name) = (identity.member_id, preferred(&request.protocols));
        let stored = &mut member.stored;
        let session = ClassicSession { timeout_ms: request.session_timeout_ms, protocols: request.protocols };
        cx.store(&mut stored.classic, Some(session));
        cx.store(&mut stored.client, request.client);
        cx.store(&mut stored.rack_id, theirs.rack_id);
        cx.store(&mut stored.rebalance_timeout_ms, request.rebalance_timeout_ms);
        let resubscribed =
            cx.store(&mut stored.subscription, Subscription { names: theirs.topics, regex: None });
        self.refresh_topics(&id, resubscribed, topics, cx);
        // Without waiting for the assignment interval, through which the member would rejoin in a loop.
        self.refresh_targets(cx);
        self.reconcile(&id, Some(&embedded::resolve(&theirs.owned, &topics.by_name)), resubscribed, cx);
        let member = self.members.get_mut(&id).context(UnknownMemberIdSnafu)?;
        member.renew_session(cx);
        member.rebalance_deadline_ms = Some(cx.after(request.rebalance_timeout_ms));
        let (generation, protocol_type) = (member.stored.epoch, request.protocol_type);
        Ok(JoinResponse {
            generation,
            protocol_type,
            protocol_name,
            member_id: id,
            ..JoinResponse::default()
        })
    }

    fn check_protocols(&self, request: &JoinRequest) -> Result<()> {
        let sessions = || self.members.values().filter_map(|member| member.stored.classic.as_ref());
        let shares_one =
            request.protocols.iter().any(|p| sessions().all(|s| supports(&s.protocols, &p.name)));
        ensure!(request.protocol_type == CONSUMER && shares_one, InconsistentGroupProtocolSnafu);
        Ok(())
    }

    fn seat_classic(&mut self, request: &JoinRequest, cx: &mut Context) -> Result<(Identity, &mut Member)> {
        let mut identity = request.identity.clone();
        if identity.member_id.is_empty() {
            identity.member_id = request.fresh_id.to_string();
            ensure!(!request.needs_member_id(), MemberIdRequiredSnafu { member_id: identity.member_id });
        } else if identity.instance_id.is_some() {
            return self.member(&identity).map(|member| (identity, member));
        }
        self.seat(&identity, cx).map(|member| (identity, member))
    }

    pub fn classic_sync(&mut self, request: &SyncRequest, cx: &Context) -> Result<SyncResponse> {
        let epoch = self.stored.epoch;
        let (member, protocols) = self.classic_member(&request.identity, request.generation)?;
        let protocol_name = preferred(&protocols);
        ensure!(request.agrees_with(CONSUMER, &protocol_name), InconsistentGroupProtocolSnafu);
        // A member that is revoking is behind by design, and this is how it learns what to give up.
        if member.stored.epoch < epoch && member.stored.revoking.is_empty() {
            member.start_rebalance_timeout(cx);
            return RebalanceInProgressSnafu.fail();
        }
        member.rebalance_deadline_ms = None;
        member.renew_session(cx);
        let assigned = without_epochs(&member.stored.assigned);
        let assignment = embedded::write_assignment(&assigned, &self.stored.topics, &protocols);
        Ok(SyncResponse { protocol_type: CONSUMER.to_owned(), protocol_name, assignment })
    }

    pub fn classic_heartbeat(&mut self, identity: &Identity, generation: i32, cx: &Context) -> Result<()> {
        let (id, epoch) = (&identity.member_id, self.stored.epoch);
        let can_gain = self.members.get(id).is_some_and(|m| m.stored.awaits_release && !self.is_blocked(id));
        let (member, _) = self.classic_member(identity, generation)?;
        member.renew_session(cx);
        if member.stored.epoch < epoch || !member.stored.revoking.is_empty() || can_gain {
            member.start_rebalance_timeout(cx);
            return RebalanceInProgressSnafu.fail();
        }
        Ok(())
    }

    fn classic_member(
        &mut self,
        identity: &Identity,
        generation: i32,
    ) -> Result<(&mut Member, Vec<Protocol>)> {
        let member = self.member(identity)?;
        let protocols = member.stored.classic.as_ref().context(UnknownMemberIdSnafu)?.protocols.clone();
        ensure!(generation == member.stored.epoch, IllegalGenerationSnafu { received: generation });
        Ok((member, protocols))
    }
}

fn preferred(protocols: &[Protocol]) -> String {
    protocols.first().map(|protocol| protocol.name.clone()).unwrap_or_default()
}
