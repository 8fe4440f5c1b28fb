//! Idempotent producers: their ids, and what each has written to a partition.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::txn::Txn;
use crate::{
    BatchInfo, Metadata, NamespaceId, PartitionId, Refusal, Result, TopicId, Verdict, keys, partition,
};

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
    pub next: i64,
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

/// A producer, as DescribeProducers shows it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ActiveProducer {
    pub id: i64,
    pub epoch: i16,
    pub last_sequence: Option<i32>,
    pub last_timestamp: i64,
    /// The first offset of its open transaction.
    pub open_since: Option<i64>,
}

impl Metadata {
    pub async fn producers(&self, partition: PartitionId) -> Result<Vec<ActiveProducer>> {
        let space = keys::producers(partition);
        let head = self.transact(|txn| async move { partition::head(&txn, partition).await }).await?;
        let describe = |(key, state): (Bytes, ProducerState)| {
            let (id, last) = (space.suffix(&key)?, state.batches.last());
            Ok(ActiveProducer {
                id,
                epoch: state.epoch,
                last_sequence: last.map(|batch| batch.next_sequence().wrapping_sub(1) & i32::MAX),
                last_timestamp: last.map_or(state.updated_ms, |batch| batch.max_timestamp),
                open_since: head.open_since(id),
            })
        };
        self.scan(space.all()).await?.into_iter().map(describe).collect()
    }

    /// Forgets the producers that have not written to a partition of `topic` since `idle_since_ms`.
    pub async fn expire_producers(&self, topic: TopicId, idle_since_ms: i64) -> Result<()> {
        let space = keys::topic_producers(topic);
        let mut range = space.all();
        while !range.is_empty() {
            let page = self.next_page::<ProducerState>(&mut range).await?;
            let idle = page.iter().filter(|(_, state)| state.updated_ms <= idle_since_ms);
            let idle: Vec<(i32, i64)> = idle.map(|(key, _)| space.suffix(key)).collect::<Result<_>>()?;
            for ids in idle.chunk_by(|a, b| a.0 == b.0) {
                let partition = PartitionId { topic, index: ids[0].0 };
                self.transact(|txn| async move { expire(&txn, partition, ids, idle_since_ms).await }).await?;
            }
        }
        Ok(())
    }

    pub async fn new_producer_id(&self, namespace: NamespaceId) -> Result<i64> {
        self.transact(|txn| async move { allocate_id(&txn, namespace).await }).await
    }
}

async fn expire(txn: &Txn, partition: PartitionId, ids: &[(i32, i64)], idle_since_ms: i64) -> Result<()> {
    let space = keys::producers(partition);
    let states = txn.get_all::<ProducerState>(ids.iter().map(|(_, id)| space.key(id)).collect::<Vec<_>>());
    let (topic, mut head, states) =
        tokio::try_join!(txn.exists(keys::topic(partition.topic)), partition::head(txn, partition), states)?;
    for (&(_, id), state) in ids.iter().zip(states) {
        if topic
            && state.is_some_and(|state| state.updated_ms <= idle_since_ms)
            && head.open_since(id).is_none()
        {
            txn.clear(space.key(id));
            head.forgotten_producers = head.forgotten_producers.max(id.saturating_add(1));
            txn.put(keys::head(partition), &head);
        }
    }
    Ok(())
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
