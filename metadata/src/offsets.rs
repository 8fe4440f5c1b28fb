//! The offsets that groups commit, alone or in a transaction.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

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

fn key(group: GroupId, partition: PartitionId) -> crate::kv::Key {
    keys::offsets(group).key(keys::partition(partition))
}

fn pending_key(group: GroupId, partition: PartitionId, producer_id: i64) -> crate::kv::Key {
    keys::pending_offsets(group).child(keys::partition(partition)).key(producer_id)
}

/// Commits or drops some of the offsets in a producer's transaction, and returns whether they were the last.
pub(crate) async fn settle(
    txn: &Txn,
    namespace: NamespaceId,
    producer_id: i64,
    commit: bool,
) -> Result<bool> {
    let space = keys::transaction_offsets(namespace, producer_id);
    let step = txn.entries::<(GroupId, CommittedOffset)>(space.all(), OFFSETS_PER_STEP).await?;
    // A group that was deleted took its pending keys along.
    let pending: Vec<_> =
        step.iter().map(|(_, (group, offset))| pending_key(*group, offset.partition, producer_id)).collect();
    let still_pending = txn.raw.get(pending.clone()).await?;
    for (((own_key, (group, offset)), pending_key), still_pending) in
        step.iter().zip(pending).zip(still_pending)
    {
        txn.clear(own_key.to_vec());
        txn.clear(pending_key);
        if commit && still_pending.is_some() {
            txn.put(key(*group, offset.partition), offset);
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
                let Some((write, producer)) = transaction else {
                    // Reading them keeps a commit that lands late from undoing a later one.
                    let keys = step.iter().map(|offset| key(fence.id, offset.partition)).collect();
                    tokio::try_join!(fence.check(&txn), txn.raw.get(keys))?;
                    step.iter().for_each(|offset| txn.put(key(fence.id, offset.partition), offset));
                    return Ok(());
                };
                let space = keys::transaction_offsets(namespace, producer.id).child(fence.id);
                for offset in step {
                    txn.put(space.key(keys::partition(offset.partition)), &(fence.id, offset));
                    txn.put(pending_key(fence.id, offset.partition, producer.id), &offset.partition);
                }
                tokio::try_join!(fence.check(&txn), write.admit_offsets(&txn, namespace, producer)).map(drop)
            })
            .await?;
        }
        Ok(())
    }

    /// A group's offsets for these partitions, or for all.
    pub async fn offsets(&self, group: GroupId, partitions: Option<&[PartitionId]>) -> Result<GroupOffsets> {
        // In this order, a transaction that completes in between shows as unstable, and never as stale.
        let unstable = self.scan_values(keys::pending_offsets(group).all()).await?.into_iter().collect();
        let mut committed: Vec<CommittedOffset> = Vec::new();
        match partitions {
            None => committed = self.scan_values(keys::offsets(group).all()).await?,
            Some(partitions) => {
                for step in partitions.chunks(PAGE) {
                    let keys = &step.iter().map(|partition| key(group, *partition)).collect::<Vec<_>>();
                    let read = |txn: Txn| async move { txn.get_all::<CommittedOffset>(keys.clone()).await };
                    committed.extend(self.transact(read).await?.into_iter().flatten());
                }
            }
        }
        Ok(GroupOffsets {
            committed: committed.into_iter().map(|offset| (offset.partition, offset)).collect(),
            unstable,
        })
    }

    /// Deletes those of `offsets` that are still the stored ones.
    pub async fn delete_offsets(&self, fence: GroupFence, offsets: &[CommittedOffset]) -> Result<()> {
        for step in offsets.chunks(OFFSETS_PER_STEP) {
            self.transact(|txn| async move {
                let keys: Vec<_> = step.iter().map(|offset| key(fence.id, offset.partition)).collect();
                let ((), stored) =
                    tokio::try_join!(fence.check(&txn), txn.get_all::<CommittedOffset>(keys.clone()))?;
                for ((key, stored), offset) in keys.into_iter().zip(stored).zip(step) {
                    if stored.as_ref() == Some(offset) {
                        txn.clear(key);
                    }
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}
