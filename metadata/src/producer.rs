//! Idempotent producers: their ids, and what each has written to a partition.

use serde::{Deserialize, Serialize};

use crate::txn::Txn;
use crate::{BatchInfo, Metadata, NamespaceId, Refusal, Result, Verdict, keys};

/// As many batches as a client may have in flight, and so may send again.
const REMEMBERED_BATCHES: usize = 5;

/// The producer fields of a batch.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Producer {
    pub id: i64,
    pub epoch: i16,
    pub first_sequence: i32,
}

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ProducerIds {
    next: i64,
    /// What `next` was when a topic was last deleted.
    pub at_last_deletion: i64,
}

pub(crate) async fn ids(txn: &Txn, namespace: NamespaceId) -> Result<ProducerIds> {
    Ok(txn.get(keys::producer_ids(namespace)).await?.unwrap_or_default())
}

pub(crate) async fn note_deletion(txn: &Txn, namespace: NamespaceId) -> Result<()> {
    let next = ids(txn, namespace).await?.next;
    txn.put(keys::producer_ids(namespace), &ProducerIds { next, at_last_deletion: next });
    Ok(())
}

pub(crate) async fn allocate_id(txn: &Txn, namespace: NamespaceId) -> Result<i64> {
    let ids = ids(txn, namespace).await?;
    txn.put(keys::producer_ids(namespace), &ProducerIds { next: ids.next + 1, ..ids });
    Ok(ids.next)
}

impl Metadata {
    pub async fn new_producer_id(&self, namespace: NamespaceId) -> Result<i64> {
        self.transact(|txn| async move { allocate_id(&txn, namespace).await }).await
    }
}

/// What one producer has written to one partition.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct ProducerState {
    pub epoch: i16,
    /// The last batches of this epoch, oldest first.
    pub batches: Vec<WrittenBatch>,
    pub updated_ms: i64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct WrittenBatch {
    first_sequence: i32,
    records: u32,
    base_offset: i64,
    pub max_timestamp: i64,
}

impl WrittenBatch {
    /// Sequences wrap from `i32::MAX` to zero.
    pub fn next_sequence(&self) -> i32 {
        self.first_sequence.wrapping_add(self.records as i32) & i32::MAX
    }
}

/// The verdict on a batch that must not be appended, given its producer's `state` on the partition.
/// `forgotten` says that the producer may have had state there that is gone.
pub(crate) fn screen(
    state: Option<&ProducerState>,
    producer: Producer,
    records: u32,
    forgotten: bool,
) -> Option<Verdict> {
    let got = producer.first_sequence;
    let expected = match state {
        None if forgotten => got,
        Some(state) if producer.epoch < state.epoch => return Some(Verdict::Refused(Refusal::StaleEpoch)),
        Some(state) if producer.epoch == state.epoch => {
            let same = |batch: &&WrittenBatch| batch.first_sequence == got && batch.records == records;
            if let Some(&WrittenBatch { base_offset, max_timestamp, .. }) = state.batches.iter().find(same) {
                return Some(Verdict::Written { base_offset, max_timestamp });
            }
            state.batches.last().map_or(0, WrittenBatch::next_sequence)
        }
        _ => 0,
    };
    (got != expected).then_some(Verdict::Refused(Refusal::OutOfOrder { expected, got }))
}

impl ProducerState {
    pub fn record(&mut self, producer: Producer, batch: &BatchInfo, base_offset: i64, now_ms: i64) {
        self.advance(producer.epoch, now_ms);
        if self.batches.len() == REMEMBERED_BATCHES {
            self.batches.remove(0);
        }
        let BatchInfo { records, max_timestamp, .. } = *batch;
        let first_sequence = producer.first_sequence;
        self.batches.push(WrittenBatch { first_sequence, records, base_offset, max_timestamp });
    }

    /// Notes activity in `epoch`. Sequences start again with a new one.
    pub fn advance(&mut self, epoch: i16, now_ms: i64) {
        if epoch > self.epoch {
            self.epoch = epoch;
            self.batches.clear();
        }
        self.updated_ms = now_ms;
    }
}
