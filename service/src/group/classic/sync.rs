//! SyncGroup: the leader's assignment reaches the members.

use std::collections::BTreeMap;

use bytes::Bytes;
use snafu::ensure;

use super::{ClassicGroup, Member};
use crate::group::context::Context;
use crate::group::error::{Error, InconsistentGroupProtocolSnafu, RebalanceInProgressSnafu, Result};
use crate::group::messages::{Reply, SyncRequest, SyncResponse, Ticket};
use crate::group::record::{ClassicRecord, ClassicState};

impl ClassicGroup {
    /// Takes the ticket and answers it, now or later, unless it returns an error.
    pub fn sync(&mut self, ticket: Ticket, request: SyncRequest, cx: &mut Context) -> Result<()> {
        let group = self.stored.clone();
        let member = self.current_member(&request.identity, request.generation)?;
        ensure!(group.state != ClassicState::PreparingRebalance, RebalanceInProgressSnafu);
        ensure!(
            request.agrees_with(&group.protocol_type, &group.protocol_name),
            InconsistentGroupProtocolSnafu
        );
        cx.answer(&mut member.sync, Reply::Sync(Err(Error::RebalanceInProgress)));
        (member.sync, member.owes_sync) = (Some(ticket), false);
        if group.state == ClassicState::Stable {
            member.answer_sync(&group, cx);
        } else if request.identity.member_id == group.leader {
            self.stabilise(request.assignments.into_iter().collect(), cx);
        }
        if !self.members.values().any(|member| member.owes_sync) {
            self.phase_deadline_ms = None;
        }
        Ok(())
    }

    fn stabilise(&mut self, mut assignments: BTreeMap<String, Bytes>, cx: &mut Context) {
        self.stored.state = ClassicState::Stable;
        cx.dirty = true;
        for (id, member) in &mut self.members {
            member.stored.assignment = assignments.remove(id).unwrap_or_default();
            member.answer_sync(&self.stored, cx);
        }
    }
}

impl Member {
    fn answer_sync(&mut self, group: &ClassicRecord, cx: &mut Context) {
        let Some(ticket) = self.sync.take() else { return };
        let response = SyncResponse {
            protocol_type: group.protocol_type.clone(),
            protocol_name: group.protocol_name.clone(),
            assignment: self.stored.assignment.clone(),
        };
        cx.replies.push((ticket, Reply::Sync(Ok(response))));
        self.renew_session(cx);
    }
}
