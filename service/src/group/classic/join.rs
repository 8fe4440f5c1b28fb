//! JoinGroup: who is let in, and whether that takes a rebalance.

use snafu::ensure;

use super::{ClassicGroup, Member};
use crate::group::context::Context;
use crate::group::error::{
    CoordinatorLoadInProgressSnafu, Error, GroupMaxSizeReachedSnafu, InconsistentGroupProtocolSnafu,
    MemberIdRequiredSnafu, Result,
};
use crate::group::messages::{Identity, JoinRequest, JoinResponse, JoinedMember, Reply, Ticket};
use crate::group::record::ClassicState;

/// How long a new member may wait for its first generation. Its client may be long gone.
const NEW_MEMBER_TIMEOUT_MS: i32 = 300_000;
/// Keeps a member id within the protocol's limit on strings.
const MAX_ID_PREFIX_BYTES: usize = 1024;
const SKIP_ASSIGNMENT_VERSION: i16 = 9;

impl ClassicGroup {
    /// Returns `None` if the group has taken the ticket, and answers it itself.
    pub fn join(
        &mut self,
        ticket: Ticket,
        request: JoinRequest,
        cx: &mut Context,
    ) -> Result<Option<JoinResponse>> {
        self.check_room(&request.identity, cx)?;
        self.check_protocols(&request)?;
        let identity = &request.identity;
        if identity.member_id.is_empty() {
            return self.join_unknown(ticket, request, cx);
        }
        if identity.instance_id.is_none() && self.pending.remove(&identity.member_id).is_some() {
            self.add(identity.member_id.clone(), ticket, request, cx);
            return Ok(None);
        }
        self.rejoin(ticket, request, cx)
    }

    fn check_room(&self, identity: &Identity, cx: &Context) -> Result<()> {
        let max = cx.settings.max_members;
        let has_seat =
            || self.members.contains_key(&identity.member_id) || identity.holder(self.instances()).is_some();
        ensure!(self.members.len() < max || has_seat(), GroupMaxSizeReachedSnafu { max });
        Ok(())
    }

    fn check_protocols(&self, request: &JoinRequest) -> Result<()> {
        let type_fits = match self.members.is_empty() {
            true => !request.protocol_type.is_empty(),
            false => request.protocol_type == self.stored.protocol_type,
        };
        let shares_one = request.protocols.iter().any(|protocol| self.all_support(&protocol.name));
        ensure!(type_fits && shares_one, InconsistentGroupProtocolSnafu);
        Ok(())
    }

    fn join_unknown(
        &mut self,
        ticket: Ticket,
        request: JoinRequest,
        cx: &mut Context,
    ) -> Result<Option<JoinResponse>> {
        let prefix = request.identity.instance_id.as_ref().unwrap_or(&request.client.id);
        let prefix = &prefix[..prefix.floor_char_boundary(MAX_ID_PREFIX_BYTES)];
        let member_id = format!("{prefix}-{}", request.fresh_id);
        if request.needs_member_id() {
            ensure!(self.pending.len() < cx.settings.max_pending_members, CoordinatorLoadInProgressSnafu);
            self.pending.insert(member_id.clone(), cx.after(request.session_timeout_ms));
            return MemberIdRequiredSnafu { member_id }.fail();
        }
        if let Some(old_id) = request.identity.holder(self.instances()).cloned() {
            return Ok(self.replace(&old_id, member_id, ticket, request, cx));
        }
        self.add(member_id, ticket, request, cx);
        Ok(None)
    }

    fn add(&mut self, id: String, ticket: Ticket, request: JoinRequest, cx: &mut Context) {
        if self.members.is_empty() {
            self.stored.protocol_type = request.protocol_type.clone();
            self.stored.leader = id.clone();
        }
        if let Some(delay) = &mut self.initial_delay {
            delay.saw_new_member = true;
        }
        let session_deadline_ms = cx.after(NEW_MEMBER_TIMEOUT_MS);
        let mut member =
            Member { session_deadline_ms, is_new: true, join: Some(ticket), ..Member::default() };
        member.stored.instance_id = request.identity.instance_id.clone();
        member.update(request);
        self.members.insert(id, member);
        self.rebalance(cx);
    }

    fn rejoin(
        &mut self,
        ticket: Ticket,
        request: JoinRequest,
        cx: &mut Context,
    ) -> Result<Option<JoinResponse>> {
        let id = request.identity.member_id.clone();
        let may_repeat = match self.stored.state {
            ClassicState::CompletingRebalance => true,
            // A leader rejoins to have the assignment made again, as when a topic has grown.
            ClassicState::Stable => id != self.stored.leader,
            ClassicState::Empty | ClassicState::PreparingRebalance => false,
        };
        let member = self.member(&request.identity)?;
        if may_repeat && member.stored.protocols == request.protocols {
            return Ok(Some(self.join_response(&id)));
        }
        cx.answer(&mut member.join, Reply::Join(Err(Error::RebalanceInProgress)));
        member.join = Some(ticket);
        member.update(request);
        self.rebalance(cx);
        Ok(None)
    }

    /// Gives a static member's place to its restarted instance, with no rebalance if the group is stable.
    fn replace(
        &mut self,
        old_id: &str,
        id: String,
        ticket: Ticket,
        request: JoinRequest,
        cx: &mut Context,
    ) -> Option<JoinResponse> {
        let (version, instance_id) =
            (request.version, request.identity.instance_id.clone().unwrap_or_default());
        let mut member = self.members.remove(old_id).unwrap_or_default();
        member.refuse_waiting(&Error::FencedInstanceId { instance_id }, cx);
        member.update(request);
        if !member.is_new {
            member.renew_session(cx);
        }
        self.members.insert(id.clone(), member);
        if self.stored.leader == old_id {
            self.stored.leader = id.clone();
        }
        if self.stored.state == ClassicState::Stable && self.vote() == self.stored.protocol_name {
            cx.dirty = true;
            return Some(self.replacement_response(old_id, &id, version));
        }
        self.members.entry(id).and_modify(|member| member.join = Some(ticket));
        self.rebalance(cx);
        None
    }

    /// A stable group would ignore a new assignment, so a returning leader must not compute one.
    fn replacement_response(&self, old_id: &str, id: &str, version: i16) -> JoinResponse {
        let response = self.join_response(id);
        if response.leader != id {
            response
        } else if version >= SKIP_ASSIGNMENT_VERSION {
            JoinResponse { skip_assignment: true, ..response }
        } else {
            JoinResponse { leader: old_id.to_owned(), members: Vec::new(), ..response }
        }
    }

    pub(super) fn join_response(&self, id: &str) -> JoinResponse {
        let group = &self.stored;
        let describe = |(id, member): (&String, &Member)| JoinedMember {
            identity: Identity { member_id: id.clone(), instance_id: member.stored.instance_id.clone() },
            metadata: member.metadata(&group.protocol_name),
        };
        JoinResponse {
            generation: group.generation,
            protocol_type: group.protocol_type.clone(),
            protocol_name: group.protocol_name.clone(),
            leader: group.leader.clone(),
            skip_assignment: false,
            member_id: id.to_owned(),
            members: if id == group.leader {
                self.members.iter().map(describe).collect()
            } else {
                Vec::new()
            },
        }
    }
}

impl Member {
    fn update(&mut self, request: JoinRequest) {
        self.stored.client = request.client;
        self.stored.session_timeout_ms = request.session_timeout_ms;
        self.stored.rebalance_timeout_ms = request.rebalance_timeout_ms;
        self.stored.protocols = request.protocols;
    }
}
