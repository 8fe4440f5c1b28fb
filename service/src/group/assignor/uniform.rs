//! Spreads partitions evenly and moves few of them.
//!
//! Members keep what they have, free partitions go to the lightest subscribers, and then the heaviest members
//! give to the lightest until none could give to a member with two fewer. When all subscriptions are the
//! same, loads differ by one at most and no even result moves fewer partitions.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, BinaryHeap};

use super::{Subscriber, subscribers};
use crate::group::record::{Assignment, Topic};
use crate::group::topics::partitions;

pub(super) fn assign(topics: &[Topic], members: &[Subscriber]) -> Vec<Assignment> {
    let mut plan =
        Plan { members, shares: vec![BTreeMap::new(); members.len()], loads: vec![0; members.len()] };
    let mut free = plan.keep_current(topics);
    // Topics with few subscribers go first, while those subscribers still have room.
    free.sort_by_cached_key(|(topic, _)| subscribers(members, *topic).count());
    for (topic, indexes) in free {
        plan.hand_out(topic, indexes);
    }
    while plan.level() {}
    let by_id = |(topic, indexes): (usize, Vec<i32>)| (topics[topic].id, indexes.into_iter().collect());
    plan.shares.into_iter().map(|share| share.into_iter().map(by_id).collect()).collect()
}

/// An assignment in the making. Members and topics go by their positions.
struct Plan<'a> {
    members: &'a [Subscriber<'a>],
    /// For each member, its partition indexes by topic.
    shares: Vec<BTreeMap<usize, Vec<i32>>>,
    loads: Vec<usize>,
}

impl Plan<'_> {
    /// Leaves members what they have and still want. Returns the other partitions, by topic.
    fn keep_current(&mut self, topics: &[Topic]) -> Vec<(usize, BTreeSet<i32>)> {
        let positions: BTreeMap<_, _> = topics.iter().map(|topic| topic.id).zip(0..).collect();
        let mut free: Vec<BTreeSet<i32>> =
            topics.iter().map(|topic| (0..topic.partitions).collect()).collect();
        for (member, subscriber) in self.members.iter().enumerate() {
            for (id, index) in partitions(subscriber.current) {
                let Some(&topic): Option<&usize> = positions.get(&id) else { continue };
                if subscriber.wants[topic] && free[topic].remove(&index) {
                    self.give(member, topic, index);
                }
            }
        }
        free.into_iter().enumerate().filter(|(_, indexes)| !indexes.is_empty()).collect()
    }

    fn hand_out(&mut self, topic: usize, indexes: BTreeSet<i32>) {
        let mut lightest: BinaryHeap<_> =
            subscribers(self.members, topic).map(|member| Reverse((self.loads[member], member))).collect();
        for index in indexes {
            let Some(Reverse((load, member))) = lightest.pop() else { return };
            self.give(member, topic, index);
            lightest.push(Reverse((load + 1, member)));
        }
    }

    /// Lets each member give, the heaviest first, until it cannot. Tells whether anything moved.
    fn level(&mut self) -> bool {
        let mut by_load: BTreeSet<(usize, usize)> = self.loads.iter().copied().zip(0..).collect();
        let mut moved = false;
        while let Some((load, giver)) = by_load.pop_last() {
            let mut lighter = by_load.iter().take_while(|(other, _)| other + 2 <= load);
            let found = lighter.find_map(|&(_, taker)| Some((taker, self.common_topic(giver, taker)?)));
            let Some((taker, topic)) = found else { continue };
            let Some(index) = self.take(giver, topic) else { continue };
            by_load.remove(&(self.loads[taker], taker));
            self.give(taker, topic, index);
            by_load.extend([(self.loads[giver], giver), (self.loads[taker], taker)]);
            moved = true;
        }
        moved
    }

    /// Of the topics that `taker` wants, the one of which `giver` has the most partitions more than it.
    fn common_topic(&self, giver: usize, taker: usize) -> Option<usize> {
        let had = |topic| self.shares[taker].get(topic).map_or(0, Vec::len);
        let wanted = self.shares[giver].iter().filter(|(topic, _)| self.members[taker].wants[**topic]);
        // Which topic moves only affects the mix, so a few candidates are enough.
        let best = wanted.take(16).max_by_key(|(topic, indexes)| indexes.len().saturating_sub(had(*topic)));
        best.map(|(topic, _)| *topic)
    }

    fn give(&mut self, member: usize, topic: usize, index: i32) {
        self.shares[member].entry(topic).or_default().push(index);
        self.loads[member] += 1;
    }

    fn take(&mut self, member: usize, topic: usize) -> Option<i32> {
        let indexes = self.shares[member].get_mut(&topic)?;
        let index = indexes.pop()?;
        if indexes.is_empty() {
            self.shares[member].remove(&topic);
        }
        self.loads[member] -= 1;
        Some(index)
    }
}
