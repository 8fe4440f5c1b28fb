//! Carrying out a decision: markers on the partitions, and the offsets that were waiting for it.

use futures::future::try_join_all;

use super::{ProducerEpoch, TransactionRecord, TransactionState};
use crate::folio::SLICE_PARTITIONS;
use crate::producer::ProducerState;
use crate::txn::Txn;
use crate::{
    AbortedTransaction, Extent, Heads, Location, Marker, NamespaceId, PartitionId, Result, keys, offsets,
    partition,
};

/// Writes one slice, and returns whether it was the last.
pub(super) async fn write(
    txn: &Txn,
    namespace: NamespaceId,
    record: &TransactionRecord,
    heads: &mut Heads,
) -> Result<bool> {
    let ProducerEpoch { id: producer_id, epoch } = record.marker;
    let marker = Marker { producer_id, epoch, commit: record.state == TransactionState::PrepareCommit };
    let partitions = keys::transaction_partitions(namespace, producer_id);
    let (slice, offsets_settled) = tokio::try_join!(
        txn.entries::<PartitionId>(partitions.all(), SLICE_PARTITIONS),
        offsets::settle(txn, namespace, producer_id, marker.commit),
    )?;
    slice.iter().for_each(|(key, _)| txn.clear(key.to_vec()));
    heads.extend(
        try_join_all(slice.iter().map(|(_, partition)| mark(txn, *partition, marker)))
            .await?
            .into_iter()
            .flatten(),
    );
    Ok(offsets_settled && slice.len() < SLICE_PARTITIONS)
}

async fn mark(txn: &Txn, partition: PartitionId, marker: Marker) -> Result<Option<(PartitionId, i64, i64)>> {
    let Marker { producer_id, epoch, commit } = marker;
    let producer_key = keys::producers(partition).key(producer_id);
    let (topic, mut head, state) = tokio::try_join!(
        txn.exists(keys::topic(partition.topic)),
        partition::head(txn, partition),
        txn.get::<ProducerState>(producer_key.clone()),
    )?;
    if !topic {
        return Ok(None);
    }
    let (marker_offset, open_since) = (head.end, head.open_since(producer_id));
    head.end += 1;
    head.open.retain(|(id, _)| *id != producer_id);
    txn.put(keys::head(partition), &head);

    let extent = Extent {
        base_offset: marker_offset,
        end_offset: head.end,
        max_timestamp: -1,
        first_committed_ms: txn.now_ms,
        committed_ms: txn.now_ms,
        schema: None,
        location: Location::Marker(marker),
    };
    txn.put(keys::extents(partition).key(head.end), &extent);
    if let Some(first_offset) = open_since.filter(|_| !commit) {
        let aborted =
            AbortedTransaction { producer_id, first_offset, marker_offset, stable_after: head.stable() };
        txn.put(keys::aborted(partition).key(head.end), &aborted);
    }
    if let Some(mut state) = state {
        state.advance(epoch, txn.now_ms);
        txn.put(producer_key, &state);
    }
    Ok(Some((partition, head.stable(), head.end)))
}
