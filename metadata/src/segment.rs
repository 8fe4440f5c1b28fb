//! The entries that say which Parquet files hold a partition's older offsets.

use serde::{Deserialize, Serialize};

use crate::garbage::{self, Object};
use crate::partition::{self, Base};
use crate::txn::Txn;
use crate::{Lane, Metadata, NamespaceId, ObjectId, PartitionId, Result, TopicId, keys, retention};

/// A range of offsets. A partition's entries cover all offsets below its compacted end, with no gap.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentEntry {
    pub base_offset: i64,
    /// One past the last offset.
    pub end_offset: i64,
    /// How many times the records have been compacted.
    pub generation: u32,
    /// When the first of them was committed.
    pub first_committed_ms: i64,
    /// When the last of them was committed.
    pub committed_ms: i64,
    /// `None` if no record is left in the range.
    pub file: Option<SegmentFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SegmentFile {
    pub object: ObjectId,
    pub bytes: u64,
    pub records: u64,
    /// Records with a null value.
    pub tombstones: u64,
    pub first_offset: i64,
    pub max_timestamp: i64,
    /// The length of the page index and footer, which hold the checksums of everything before them.
    pub tail_bytes: u32,
    pub tail_crc: u32,
}

impl SegmentEntry {
    pub fn object(&self) -> Option<ObjectId> {
        self.file.as_ref().map(|file| file.object)
    }

    pub(crate) fn put(&self, txn: &Txn, namespace: NamespaceId, partition: PartitionId) {
        txn.put(keys::segments(partition).key(self.end_offset), self);
        if let Some(SegmentFile { object, bytes, .. }) = self.file {
            txn.put(
                keys::segment_file(object),
                &(Object::Segment { namespace, topic: partition.topic, object }, bytes),
            );
        }
    }

    /// Condemns the entry's file. The caller removes the entry.
    pub(crate) fn condemn(&self, txn: &Txn, namespace: NamespaceId, topic: TopicId) {
        if let Some(SegmentFile { object, .. }) = self.file {
            txn.clear(keys::segment_file(object));
            garbage::condemn(txn, Object::Segment { namespace, topic, object });
        }
    }
}

impl Lane {
    /// Puts a first-generation segment in the place of the extents with its offsets. Returns false, and
    /// condemns the file, if the partition no longer has those extents at its compacted end.
    pub async fn commit_segment(
        &mut self,
        namespace: NamespaceId,
        partition: PartitionId,
        entry: &SegmentEntry,
    ) -> Result<bool> {
        self.commit(entry.object(), |txn| async move {
            let offsets = entry.base_offset..entry.end_offset;
            let extents = keys::extents(partition);
            let (topic, base, aligned) = tokio::try_join!(
                txn.exists(keys::topic(partition.topic)),
                partition::base(&txn, partition),
                txn.exists(extents.key(offsets.end)),
            )?;
            if !topic || !aligned || base.compacted_end != offsets.start {
                entry.condemn(&txn, namespace, partition.topic);
                return Ok(false);
            }
            entry.put(&txn, namespace, partition);
            if base.start > offsets.start {
                retention::request_trim(&txn, namespace, partition);
            }
            txn.put(keys::base(partition), &Base { compacted_end: offsets.end, ..base });
            txn.clear_range(extents.ending_in(offsets.clone()));
            txn.clear_range(keys::aborted(partition).ending_in(offsets));
            Ok(true)
        })
        .await
    }

    /// Puts `new` in the place of the consecutive entries `old`, which cover the same offsets. Returns
    /// false, and condemns the new file, if they have changed.
    pub async fn replace_segments(
        &mut self,
        namespace: NamespaceId,
        partition: PartitionId,
        old: &[SegmentEntry],
        new: &SegmentEntry,
    ) -> Result<bool> {
        self.commit(new.object(), |txn| async move {
            let range = keys::segments(partition).ending_in(new.base_offset..new.end_offset);
            let stored = txn.values::<SegmentEntry>(range.clone(), old.len() + 1);
            let (topic, stored) = tokio::try_join!(txn.exists(keys::topic(partition.topic)), stored)?;
            if !topic || stored != old {
                new.condemn(&txn, namespace, partition.topic);
                return Ok(false);
            }
            old.iter().for_each(|entry| entry.condemn(&txn, namespace, partition.topic));
            txn.clear_range(range);
            new.put(&txn, namespace, partition);
            Ok(true)
        })
        .await
    }
}

impl Metadata {
    /// All of a partition's entries. With very many, they are not from one snapshot.
    pub async fn segments(&self, partition: PartitionId) -> Result<Vec<SegmentEntry>> {
        self.scan_values(keys::segments(partition).all()).await
    }
}
