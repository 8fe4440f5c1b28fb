//! Deciding what to compact, without I/O.

use std::collections::BTreeMap;

use wings_metadata::{FolioEntry, FolioKind, FolioRef, PartitionId};

use crate::backlog::{Backlog, PartitionState};

/// With this much a partition gets a segment from any job that runs; with less it is copied forward.
const WORTH_A_SEGMENT_BYTES: usize = 2 << 20;
/// Each is a read for a consumer that is catching up.
const DUE_CARRIED_EXTENTS: usize = 32;
/// A quarter of what the inline lane may hold.
const DUE_INLINE_BYTES: usize = 16 << 20;

/// The size at which a segment is closed. A job holds one in memory, and so does a rewrite.
pub(crate) fn segment_bytes(job_bytes: usize) -> usize {
    job_bytes / 2
}

/// A job writes segments, copies what is left in its folios forward, and releases them.
#[derive(Debug, Default)]
pub(crate) struct Job<'a> {
    pub folios: Vec<(FolioKind, &'a FolioEntry)>,
    pub segments: Vec<(PartitionId, Pending)>,
}

#[derive(Debug)]
pub(crate) enum Plan<'a> {
    Run(Job<'a>),
    /// Nothing is due before this time, unless more is committed.
    Wait {
        until_ms: i64,
    },
}

/// A partition's decided records that are still in folios.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Pending {
    pub end_offset: i64,
    pub bytes: usize,
    carried_extents: usize,
    due_ms: i64,
}

impl Backlog {
    /// The state of the partition that `at` names, unless that extent is gone.
    pub fn live(&self, at: &FolioRef) -> Option<&PartitionState> {
        self.partitions.get(&at.partition).filter(|state| at.end_offset > state.compacted_end)
    }

    pub fn inline_bytes(&self) -> usize {
        self.produced.iter().filter(|entry| entry.folio.inline).map(|entry| entry.bytes as usize).sum()
    }

    /// Whether a folio holds more that is not needed than is, or anything that a user has deleted.
    fn is_spent(&self, entry: &FolioEntry) -> bool {
        let bytes = |live: bool| {
            entry
                .refs
                .iter()
                .filter(|at| self.live(at).is_some() == live)
                .map(|at| u64::from(at.bytes))
                .sum::<u64>()
        };
        bytes(true) <= bytes(false)
            || entry.refs.iter().any(|at| !self.partitions.contains_key(&at.partition))
    }

    fn pending(&self) -> BTreeMap<PartitionId, Pending> {
        let mut pending = BTreeMap::new();
        let kinds = [(&self.produced, 0), (&self.carried, 1)];
        let refs = kinds.iter().flat_map(|(folios, carried)| {
            folios.iter().flat_map(|entry| &entry.refs).map(move |at| (at, *carried))
        });
        for (at, carried) in refs {
            let Some(state) = self.live(at).filter(|state| at.end_offset <= state.stable && !state.resting)
            else {
                continue;
            };
            let wanted = state.compacted_end < state.wanted_end;
            let due_ms = if wanted { i64::MIN } else { at.committed_ms.saturating_add(state.freshness_ms) };
            let sum = pending.entry(at.partition).or_insert(Pending {
                end_offset: 0,
                bytes: 0,
                carried_extents: 0,
                due_ms,
            });
            sum.end_offset = sum.end_offset.max(at.end_offset);
            sum.bytes += at.bytes as usize;
            sum.carried_extents += carried;
            sum.due_ms = sum.due_ms.min(due_ms);
        }
        pending
    }

    pub fn plan(&self, job_bytes: usize, now_ms: i64) -> Plan<'_> {
        let pending = self.pending();
        let is_due = |sum: &Pending| {
            sum.due_ms <= now_ms || sum.bytes >= job_bytes / 2 || sum.carried_extents >= DUE_CARRIED_EXTENTS
        };
        let take_produced = self.full
            || self.inline_bytes() >= DUE_INLINE_BYTES
            || pending.values().any(is_due)
            || self.produced.iter().any(|entry| self.is_spent(entry));
        let mut job = Job::default();
        if take_produced {
            job.folios = self.produced.iter().map(|entry| (FolioKind::Produced, entry)).collect();
            let worth_it = |(_, sum): &(_, Pending)| is_due(sum) || sum.bytes >= WORTH_A_SEGMENT_BYTES;
            job.segments = pending.iter().map(|(id, sum)| (*id, *sum)).filter(worth_it).collect();
        }
        // A carried folio is read again only for what it still holds, so it is cheap to take along.
        job.folios.extend(
            self.carried.iter().filter(|entry| self.is_spent(entry)).map(|entry| (FolioKind::Carried, entry)),
        );
        if job.folios.is_empty() && job.segments.is_empty() {
            return Plan::Wait { until_ms: pending.values().map(|sum| sum.due_ms).min().unwrap_or(i64::MAX) };
        }
        Plan::Run(job)
    }
}

#[cfg(test)]
mod tests {
    use wings_metadata::{FolioId, ObjectId, TopicId};

    use super::*;

    const JOB_BYTES: usize = 64 << 20;

    fn partition(index: i32) -> PartitionId {
        PartitionId { topic: TopicId::nil(), index }
    }

    /// A folio with one extent of so many bytes for each partition, committed at time 0.
    fn folio(end_offset: i64, bytes: &[u32]) -> FolioEntry {
        let at =
            |(index, &bytes)| FolioRef { partition: partition(index), end_offset, bytes, committed_ms: 0 };
        let folio = FolioId { object: ObjectId::default(), inline: false };
        FolioEntry { folio, bytes: bytes.iter().sum(), refs: (0..).zip(bytes).map(at).collect() }
    }

    fn backlog(produced: Vec<FolioEntry>, carried: Vec<FolioEntry>) -> Backlog {
        let state = PartitionState { stable: 100, freshness_ms: 1000, ..Default::default() };
        Backlog {
            produced,
            carried,
            partitions: [0, 1].map(|index| (partition(index), state)).into(),
            ..Default::default()
        }
    }

    fn state(backlog: &mut Backlog, index: i32) -> &mut PartitionState {
        backlog.partitions.get_mut(&partition(index)).unwrap()
    }

    /// How many folios are emptied and which partitions get segments; or else the time to wait for.
    fn plan(backlog: &Backlog, now_ms: i64) -> Result<(usize, Vec<i32>), i64> {
        match backlog.plan(JOB_BYTES, now_ms) {
            Plan::Run(job) => Ok((job.folios.len(), job.segments.iter().map(|(id, _)| id.index).collect())),
            Plan::Wait { until_ms } => Err(until_ms),
        }
    }

    #[test]
    fn a_partition_is_due_by_age_size_extents_or_request() {
        assert_eq!(plan(&Backlog::default(), 0), Err(i64::MAX));
        let mut small = backlog(vec![folio(1, &[10, 10])], vec![]);
        assert_eq!(plan(&small, 999), Err(1000));
        assert_eq!(plan(&small, 1000), Ok((1, vec![0, 1])));
        state(&mut small, 1).wanted_end = 1;
        assert_eq!(plan(&small, 0), Ok((1, vec![1])));

        assert_eq!(plan(&backlog(vec![folio(1, &[32 << 20, 10])], vec![]), 0), Ok((1, vec![0])));
        let scattered = (1..=32).map(|end_offset| folio(end_offset, &[10])).collect();
        assert_eq!(plan(&backlog(vec![], scattered), 0), Ok((0, vec![0])));
    }

    #[test]
    fn a_full_job_copies_forward_what_is_small_undecided_or_failing() {
        let mut full = Backlog { full: true, ..backlog(vec![folio(5, &[3 << 20, 10])], vec![]) };
        assert_eq!(plan(&full, 0), Ok((1, vec![0])));
        state(&mut full, 0).stable = 4;
        state(&mut full, 1).resting = true;
        assert_eq!(plan(&full, 5000), Ok((1, vec![])));
    }

    #[test]
    fn nothing_pins_a_folio_that_is_mostly_compacted_or_holds_a_deleted_topic() {
        let mut carried = backlog(vec![], vec![folio(5, &[30, 10])]);
        state(&mut carried, 1).compacted_end = 5;
        assert_eq!(plan(&carried, 0), Err(1000));
        carried.partitions.remove(&partition(1));
        assert_eq!(plan(&carried, 0), Ok((1, vec![])));

        let mut carried = backlog(vec![], vec![folio(5, &[30, 10])]);
        state(&mut carried, 0).compacted_end = 5;
        assert_eq!(plan(&carried, 0), Ok((1, vec![])));
    }
}
