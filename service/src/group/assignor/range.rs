//! Cuts each topic into consecutive ranges, one for each subscriber in order. Topics with the same
//! subscribers and partition count are cut alike, so a member has the same partitions of each.

use super::{Subscriber, subscribers};
use crate::group::record::{Assignment, Topic};

pub(super) fn assign(topics: &[Topic], members: &[Subscriber]) -> Vec<Assignment> {
    let mut targets = vec![Assignment::new(); members.len()];
    for (position, topic) in topics.iter().enumerate() {
        let count = subscribers(members, position).count() as i32;
        let mut start = 0;
        for (rank, member) in (0..topic.partitions).zip(subscribers(members, position)) {
            let end = start + topic.partitions / count + i32::from(rank < topic.partitions % count);
            targets[member].insert(topic.id, (start..end).collect());
            start = end;
        }
    }
    targets
}
