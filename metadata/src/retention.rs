//! Moving a partition's start, dropping what lies below it, and the progress of key compaction.

use serde::{Deserialize, Serialize};
use snafu::ensure;

use crate::error::BeyondEndSnafu;
use crate::partition::{self, Base};
use crate::store::PAGE;
use crate::txn::Txn;
use crate::{
    Event, Extent, Metadata, NamespaceId, PartitionId, Refusal, Result, SegmentEntry, Watermarks, keys,
};

/// What is left to do after one step of dropping a partition's deleted records.
#[derive(Debug)]
pub enum TrimStep {
    More,
    /// This segment has records on both sides of `start`.
    Rewrite {
        entry: SegmentEntry,
        start: i64,
    },
    Done,
}

/// How far a partition with `cleanup.policy=compact` has been cleaned.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cleaning {
    /// No key has two records below this offset.
    pub end: i64,
    /// Offsets, in order, each with a time by which every tombstone below it had been through a cleaning.
    pub tombstones: Vec<(i64, i64)>,
}

pub(crate) fn request_trim(txn: &Txn, namespace: NamespaceId, partition: PartitionId) {
    txn.put(keys::trims().key(keys::partition(partition)), &(namespace, partition));
}

impl Metadata {
    /// Makes `offset`, or else the end, the partition's start, unless that is already later.
    pub async fn advance_start(
        &self,
        namespace: NamespaceId,
        partition: PartitionId,
        offset: Option<i64>,
    ) -> Result<()> {
        // The end only grows, so reading it apart saves a conflict with every commit.
        let Watermarks { end, .. } = self.watermarks(&[partition]).await?[0].ok_or(Refusal::TopicDeleted)?;
        let offset = offset.unwrap_or(end);
        ensure!((0..=end).contains(&offset), BeyondEndSnafu { offset, end });
        self.transact(|txn| async move {
            let (topic, base) =
                tokio::try_join!(txn.exists(keys::topic(partition.topic)), partition::base(&txn, partition))?;
            if topic && offset > base.start {
                txn.put(keys::base(partition), &Base { start: offset, ..base });
                request_trim(&txn, namespace, partition);
                txn.announce(|| Event::Deleted { partition, start: offset });
            }
            Ok(())
        })
        .await
    }

    /// The partitions that may still store records below their start.
    pub async fn trims(&self) -> Result<Vec<(NamespaceId, PartitionId)>> {
        self.scan_values(keys::trims().all()).await
    }

    /// Drops some of the segments and extents that lie wholly below the partition's start.
    pub async fn trim(&self, namespace: NamespaceId, partition: PartitionId) -> Result<TrimStep> {
        self.transact(|txn| async move {
            let (topic, base) =
                tokio::try_join!(txn.exists(keys::topic(partition.topic)), partition::base(&txn, partition))?;
            let step = if topic { trim(&txn, namespace, partition, base).await? } else { TrimStep::Done };
            if matches!(step, TrimStep::Done) {
                txn.clear(keys::trims().key(keys::partition(partition)));
            }
            Ok(step)
        })
        .await
    }

    pub async fn cleaning(&self, partition: PartitionId) -> Result<Cleaning> {
        Ok(self
            .transact(|txn| async move { txn.get(keys::cleaning(partition)).await })
            .await?
            .unwrap_or_default())
    }

    pub async fn set_cleaning(&self, partition: PartitionId, cleaning: &Cleaning) -> Result<()> {
        self.transact(|txn| async move {
            if txn.exists(keys::topic(partition.topic)).await? {
                txn.put(keys::cleaning(partition), cleaning);
            }
            Ok(())
        })
        .await
    }
}

async fn trim(txn: &Txn, namespace: NamespaceId, partition: PartitionId, base: Base) -> Result<TrimStep> {
    let (segments, extents) = (keys::segments(partition), keys::extents(partition));
    let (old_segments, old_extents, first) = tokio::try_join!(
        txn.entries::<SegmentEntry>(segments.ending_in(0..base.start), PAGE),
        txn.values::<Extent>(extents.ending_in(base.compacted_end..base.start), PAGE),
        txn.first::<SegmentEntry>(segments.ending_after(base.start)),
    )?;
    for (key, entry) in &old_segments {
        entry.condemn(txn, namespace, partition.topic);
        txn.clear(key.to_vec());
    }
    if let Some(last) = old_extents.last() {
        let offsets = base.compacted_end..last.end_offset;
        txn.clear_range(extents.ending_in(offsets.clone()));
        txn.clear_range(keys::aborted(partition).ending_in(offsets));
        txn.put(keys::base(partition), &Base { compacted_end: last.end_offset, ..base });
    }
    let straddles =
        |entry: &SegmentEntry| entry.file.as_ref().is_some_and(|file| file.first_offset < base.start);
    Ok(match first.filter(straddles) {
        _ if old_segments.len() == PAGE || old_extents.len() == PAGE => TrimStep::More,
        Some(entry) => TrimStep::Rewrite { entry, start: base.start },
        None => TrimStep::Done,
    })
}
