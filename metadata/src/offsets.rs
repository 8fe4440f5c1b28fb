//! The offsets that groups commit, alone or in a transaction.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use crate::keys::Space;
use crate::kv::Key;
use crate::store::PAGE;
use crate::txn::Txn;
use crate::{
    GroupFence, GroupId, Metadata, NamespaceId, PartitionId, ProducerEpoch, Result, TransactionalWrite, keys,
};

/// With 4 KiB of metadata each, these stay near 1 MB.
const OFFSETS_PER_STEP: usize = 256;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommittedOffset {
    /// A view's own id, where the group reads a view.
    pub partition: PartitionId,
    pub offset: i64,
    pub metadata: String,
    pub committed_ms: i64,
    /// Set by old clients that choose their own retention.
    pub expires_ms: Option<i64>,
}

#[derive(Debug, Default)]
pub struct GroupOffsets {
    pub committed: BTreeMap<PartitionId, CommittedOffset>,
    /// The partitions whose offset a transaction may be about to change.
    pub unstable: BTreeSet<PartitionId>,
}

/// An offset with its place among the writes for its group and partition. The last one written wins,
/// whenever its transaction commits.
#[derive(Serialize, Deserialize)]
struct Written {
    offset: CommittedOffset,
    /// The partition's counter after the write. Only a write in a transaction adds to it, so a plain commit
    /// ties with the last of those before it, and wins the tie.
    order: u64,
}

fn key(group: GroupId, partition: PartitionId) -> Key {
    keys::offsets(group).key(keys::partition(partition))
}

fn counter_key(group: GroupId, partition: PartitionId) -> Key {
    keys::offset_counters(group).key(keys::partition(partition))
}

/// By producer id.
fn pending(group: GroupId, partition: PartitionId) -> Space {
    keys::pending_offsets(group).child(keys::partition(partition))
}

/// Drops a partition's offset, and those that open transactions have sent for it.
fn forget(txn: &Txn, group: GroupId, partition: PartitionId) {
    txn.clear(key(group, partition));
    txn.clear(counter_key(group, partition));
    txn.clear_range(pending(group, partition).all());
}

/// Commits or drops some of the offsets in a producer's transaction, and returns whether they were the last.
pub(crate) async fn settle(
    txn: &Txn,
    namespace: NamespaceId,
    producer_id: i64,
    commit: bool,
) -> Result<bool> {
    let space = keys::transaction_offsets(namespace, producer_id);
    let step = txn.entries::<(GroupId, Written)>(space.all(), OFFSETS_PER_STEP).await?;
    let places = || step.iter().map(|(_, (group, written))| (*group, written.offset.partition));
    let pending_key = |(group, partition)| pending(group, partition).key(producer_id);
    // Deleting an offset or its group takes the pending keys along.
    let (still_pending, stored) = tokio::try_join!(
        txn.raw.get(places().map(pending_key).collect()),
        txn.get_all::<Written>(places().map(|(group, partition)| key(group, partition)).collect::<Vec<_>>()),
    )?;
    for (((own_key, (group, written)), still_pending), stored) in step.iter().zip(still_pending).zip(stored) {
        let partition = written.offset.partition;
        txn.clear(own_key.to_vec());
        txn.clear(pending_key((*group, partition)));
        if commit && still_pending.is_some() && stored.is_none_or(|stored| stored.order < written.order) {
            txn.put(key(*group, partition), written);
        }
    }
    Ok(step.len() < OFFSETS_PER_STEP)
}

impl Metadata {
    /// Stores offsets if the group is still as `fence` says. In a `transaction`, they wait for its end.
    pub async fn commit_offsets(
        &self,
        namespace: NamespaceId,
        fence: GroupFence,
        offsets: &[CommittedOffset],
        transaction: Option<(&TransactionalWrite, ProducerEpoch)>,
    ) -> Result<()> {
        for step in offsets.chunks(OFFSETS_PER_STEP) {
            self.transact(|txn| async move {
                let counters: Vec<_> =
                    step.iter().map(|offset| counter_key(fence.id, offset.partition)).collect();
                // Reading the offsets keeps a commit that lands late from undoing a later one.
                let stored = txn.raw.get(step.iter().map(|offset| key(fence.id, offset.partition)).collect());
                let ((), counts, _) =
                    tokio::try_join!(fence.check(&txn), txn.get_all::<u64>(counters), stored)?;
                let writes = step.iter().zip(counts).map(|(offset, count)| Written {
                    offset: offset.clone(),
                    order: count.unwrap_or(0) + u64::from(transaction.is_some()),
                });
                let Some((write, producer)) = transaction else {
                    writes.for_each(|written| txn.put(key(fence.id, written.offset.partition), &written));
                    return Ok(());
                };
                let space = keys::transaction_offsets(namespace, producer.id).child(fence.id);
                for written in writes {
                    let partition = written.offset.partition;
                    txn.put(counter_key(fence.id, partition), &written.order);
                    txn.put(space.key(keys::partition(partition)), &(fence.id, written));
                    txn.put(pending(fence.id, partition).key(producer.id), &partition);
                }
                write.admit_offsets(&txn, namespace, producer).await.map(drop)
            })
            .await?;
        }
        Ok(())
    }

    /// A group's offsets for these partitions, or for all.
    pub async fn offsets(&self, group: GroupId, partitions: Option<&[PartitionId]>) -> Result<GroupOffsets> {
        // In this order, a transaction that completes in between shows as unstable, and never as stale.
        let unstable = self.scan_values(keys::pending_offsets(group).all()).await?.into_iter().collect();
        let mut committed: Vec<Written> = Vec::new();
        match partitions {
            None => committed = self.scan_values(keys::offsets(group).all()).await?,
            Some(partitions) => {
                for step in partitions.chunks(PAGE) {
                    let keys = &step.iter().map(|partition| key(group, *partition)).collect::<Vec<_>>();
                    let read = |txn: Txn| async move { txn.get_all::<Written>(keys.clone()).await };
                    committed.extend(self.transact(read).await?.into_iter().flatten());
                }
            }
        }
        Ok(GroupOffsets {
            committed: committed
                .into_iter()
                .map(|Written { offset, .. }| (offset.partition, offset))
                .collect(),
            unstable,
        })
    }

    /// Deletes these partitions' offsets, even those in open transactions.
    pub async fn delete_offsets(&self, fence: GroupFence, partitions: &[PartitionId]) -> Result<()> {
        for step in partitions.chunks(OFFSETS_PER_STEP) {
            self.transact(|txn| async move {
                step.iter().for_each(|partition| forget(&txn, fence.id, *partition));
                fence.check(&txn).await
            })
            .await?;
        }
        Ok(())
    }

    /// Deletes those of `offsets` that are still the stored ones, and that no transaction is about to change.
    pub async fn expire_offsets(&self, fence: GroupFence, offsets: &[CommittedOffset]) -> Result<()> {
        for step in offsets.chunks(OFFSETS_PER_STEP) {
            self.transact(|txn| async move {
                let expiries = try_join_all(step.iter().map(|offset| expire(&txn, fence.id, offset)));
                tokio::try_join!(fence.check(&txn), expiries).map(drop)
            })
            .await?;
        }
        Ok(())
    }
}

async fn expire(txn: &Txn, group: GroupId, offset: &CommittedOffset) -> Result<()> {
    let (stored, unstable) = tokio::try_join!(
        txn.get::<Written>(key(group, offset.partition)),
        txn.first::<PartitionId>(pending(group, offset.partition).all()),
    )?;
    if unstable.is_none() && stored.is_some_and(|stored| stored.offset == *offset) {
        forget(txn, group, offset.partition);
    }
    Ok(())
}

#[cfg(test)]
mod tests;
