//! The phases of a rebalance, and what ends each.

use std::cmp::Reverse;

use super::ClassicGroup;
use crate::group::context::Context;
use crate::group::error::Error;
use crate::group::messages::Reply;
use crate::group::record::{ClassicState, Protocol};

/// The wait of a group that was empty, so that members which start together share one rebalance.
#[derive(Debug)]
pub(super) struct InitialDelay {
    /// How much longer the wait may be extended.
    remaining_ms: i32,
    /// Whether a member has joined since the wait was last extended.
    pub saw_new_member: bool,
}

impl ClassicGroup {
    /// Starts a rebalance unless one is waiting for joins, and ends that wait if nobody is missing.
    pub(super) fn rebalance(&mut self, cx: &mut Context) {
        match std::mem::replace(&mut self.stored.state, ClassicState::PreparingRebalance) {
            ClassicState::Empty => {
                let delay_ms = cx.settings.initial_rebalance_delay_ms;
                let remaining_ms = self.rebalance_timeout_ms().saturating_sub(delay_ms);
                self.initial_delay = Some(InitialDelay { remaining_ms, saw_new_member: false });
                self.phase_deadline_ms = Some(cx.after(delay_ms));
            }
            ClassicState::PreparingRebalance => {}
            ClassicState::CompletingRebalance | ClassicState::Stable => {
                for member in self.members.values_mut().filter(|member| member.sync.is_some()) {
                    cx.answer(&mut member.sync, Reply::Sync(Err(Error::RebalanceInProgress)));
                    member.renew_session(cx);
                }
                self.start_phase(cx);
            }
        }
        let all_joined = self.pending.is_empty() && self.members.values().all(|member| member.join.is_some());
        if all_joined && self.initial_delay.is_none() {
            self.complete_join(cx);
        }
    }

    /// Moves on after members or pending members may have gone. There were `before` members.
    pub(super) fn after_departures(&mut self, before: usize, cx: &mut Context) {
        if self.members.len() < before || self.stored.state == ClassicState::PreparingRebalance {
            self.rebalance(cx);
        }
    }

    pub(super) fn start_phase(&mut self, cx: &Context) {
        self.phase_deadline_ms = Some(cx.after(self.rebalance_timeout_ms()));
    }

    /// Stops waiting for the members that have not joined, or not synced.
    pub(super) fn end_phase(&mut self, cx: &mut Context) {
        self.phase_deadline_ms = None;
        if self.stored.state != ClassicState::PreparingRebalance {
            let before = self.members.len();
            self.evict(cx, |member| member.owes_sync);
            return self.after_departures(before, cx);
        }
        match self.initial_delay.take() {
            Some(InitialDelay { remaining_ms, saw_new_member: true }) if remaining_ms > 0 => {
                let delay_ms = cx.settings.initial_rebalance_delay_ms.min(remaining_ms);
                let remaining_ms = remaining_ms - delay_ms;
                self.initial_delay = Some(InitialDelay { remaining_ms, saw_new_member: false });
                self.phase_deadline_ms = Some(cx.after(delay_ms));
            }
            _ => self.complete_join(cx),
        }
    }

    fn complete_join(&mut self, cx: &mut Context) {
        // A static member keeps its place until its session ends, whether it has joined or not.
        self.evict(cx, |member| member.join.is_none() && member.stored.instance_id.is_none());
        if self.members.is_empty() {
            self.next_generation(ClassicState::Empty, cx);
            self.phase_deadline_ms = None;
        } else if self.elect_leader() {
            self.next_generation(ClassicState::CompletingRebalance, cx);
            self.answer_joins(cx);
            self.start_phase(cx);
        } else {
            // Only sessions can end this wait, so a tiny rebalance timeout must not make it spin.
            self.phase_deadline_ms = Some(cx.after(self.rebalance_timeout_ms().max(1_000)));
        }
    }

    /// Makes sure that the leader is a member that has joined. Tells whether there is any.
    fn elect_leader(&mut self) -> bool {
        let incumbent = self.members.get_key_value(&self.stored.leader);
        let joined = incumbent.into_iter().chain(&self.members).find(|(_, member)| member.join.is_some());
        joined.map(|(id, _)| self.stored.leader = id.clone()).is_some()
    }

    fn next_generation(&mut self, state: ClassicState, cx: &mut Context) {
        self.stored.state = state;
        self.stored.generation = self.stored.generation.saturating_add(1);
        self.stored.protocol_name = self.vote();
        cx.dirty = true;
    }

    fn answer_joins(&mut self, cx: &mut Context) {
        for (id, member) in &self.members {
            cx.replies.extend(member.join.map(|ticket| (ticket, Reply::Join(Ok(self.join_response(id))))));
        }
        for member in self.members.values_mut() {
            (member.join, member.is_new, member.owes_sync) = (None, false, true);
            member.renew_session(cx);
        }
    }

    /// Of the protocols that all members support, the one that most prefer. The leader breaks a tie.
    pub fn vote(&self) -> String {
        let chair = self.members.get(&self.stored.leader).or(self.members.values().next());
        let offered = chair.into_iter().flat_map(|member| &member.stored.protocols);
        let mut tally: Vec<(&String, usize)> =
            offered.map(|protocol| (&protocol.name, 0)).filter(|(name, _)| self.all_support(name)).collect();
        for member in self.members.values() {
            let place = |protocol: &Protocol| tally.iter().position(|(name, _)| **name == protocol.name);
            if let Some(choice) = member.stored.protocols.iter().find_map(place) {
                tally[choice].1 += 1;
            }
        }
        let winner = tally.into_iter().min_by_key(|(_, votes)| Reverse(*votes));
        winner.map(|(name, _)| name.clone()).unwrap_or_default()
    }

    fn rebalance_timeout_ms(&self) -> i32 {
        self.members.values().map(|member| member.stored.rebalance_timeout_ms).fold(0, i32::max)
    }
}
