//! Topic metadata as a group sees it, and conversions of partition sets.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::record::{Assignment, Holding, Topic};

/// A snapshot of the topics that a group can subscribe to.
#[derive(Debug, Clone, Default)]
pub struct Topics {
    /// Differs between any two snapshots of one process whose topics differ. It is never stored.
    pub version: u64,
    pub by_name: BTreeMap<String, Topic>,
}

/// A topic's id and a partition's index.
pub(super) type Partition = (Uuid, i32);

pub(super) fn partitions(assignment: &Assignment) -> impl Iterator<Item = Partition> {
    assignment.iter().flat_map(|(&topic, indexes)| indexes.iter().map(move |&index| (topic, index)))
}

pub(super) fn held_partitions(holding: &Holding) -> impl Iterator<Item = Partition> {
    holding.iter().flat_map(|(&topic, epochs)| epochs.keys().map(move |&index| (topic, index)))
}

pub(super) fn contains(assignment: &Assignment, (topic, index): Partition) -> bool {
    assignment.get(&topic).is_some_and(|indexes| indexes.contains(&index))
}

/// The epoch at which `partition` was given, if it is held.
pub(super) fn held_since(holding: &Holding, (topic, index): Partition) -> Option<i32> {
    holding.get(&topic)?.get(&index).copied()
}

pub(super) fn without_epochs(holding: &Holding) -> Assignment {
    holding.iter().map(|(&topic, epochs)| (topic, epochs.keys().copied().collect())).collect()
}

pub(super) fn collect(partitions: impl IntoIterator<Item = Partition>) -> Assignment {
    let mut assignment = Assignment::new();
    for (topic, index) in partitions {
        assignment.entry(topic).or_default().insert(index);
    }
    assignment
}
