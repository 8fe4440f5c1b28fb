//! Committing a folio: checking producers, assigning offsets and writing extents.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;

use bytes::Bytes;
use futures::future::try_join_all;

use crate::folio::{SLICE_EXTENTS, SLICE_PARTITIONS};
use crate::partition::{self, Head};
use crate::producer::{self, ProducerState};
use crate::topic::TopicRecord;
use crate::transaction::Gate;
use crate::txn::Txn;
use crate::{
    Digest, Event, Extent, FolioEntry, FolioId, FolioKind, FolioRange, FolioRef, Heads, Lane, Location,
    NamespaceId, PartitionId, Producer, Refusal, Result, SchemaUse, TopicId, TransactionalWrite, keys,
};

/// A checked batch, and its place in a folio.
#[derive(Debug, Clone)]
pub struct BatchInfo {
    pub partition: PartitionId,
    pub position: u32,
    pub len: u32,
    pub crc: u32,
    pub records: u32,
    pub max_timestamp: i64,
    pub schema: Option<SchemaUse>,
    pub producer: Option<Producer>,
    /// Set if the batch is transactional.
    pub transaction: Option<Arc<TransactionalWrite>>,
}

/// A folio that has been uploaded, or whose bytes are `inline`.
pub struct FolioCommit {
    pub namespace: NamespaceId,
    pub folio: FolioId,
    pub bytes: u32,
    pub inline: Option<Bytes>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// The batch is in the log: from this commit, or from an earlier one if it is a duplicate.
    Written {
        base_offset: i64,
        max_timestamp: i64,
    },
    Refused(Refusal),
}

/// The outcome of one slice of a folio.
#[derive(Debug, Default)]
pub struct Committed {
    /// One for each batch, in order.
    pub verdicts: Vec<Verdict>,
    pub heads: Heads,
}

impl BatchInfo {
    /// How many of `batches`, which are sorted by partition, fit one slice.
    pub fn slice_len(batches: &[BatchInfo]) -> usize {
        let partitions = batches.chunk_by(|a, b| a.partition == b.partition).take(SLICE_PARTITIONS);
        partitions.map(<[_]>::len).sum::<usize>().min(SLICE_EXTENTS)
    }
}

impl Lane {
    /// Commits slice number `slice` of a folio. Its batches are sorted by partition, then by arrival.
    pub async fn commit_folio(
        &mut self,
        folio: &FolioCommit,
        slice: u32,
        batches: &[BatchInfo],
    ) -> Result<Committed> {
        self.commit(Some(folio.folio.object), |txn| async move {
            let partitions = batches.chunk_by(|a, b| a.partition == b.partition);
            let appenders = try_join_all(partitions.map(|batches| Appender::load(&txn, batches)));
            let gate = Gate::load(&txn, folio.namespace, batches);
            let (appenders, topics, mut gate) =
                tokio::try_join!(appenders, load_topics(&txn, batches), gate)?;

            let mut committed = Committed::default();
            let mut entry = FolioEntry { folio: folio.folio, bytes: folio.bytes, refs: Vec::new() };
            for appender in appenders {
                let topic = topics[&appender.partition.topic].as_ref();
                appender.append_all(&txn, topic, &mut gate, &mut entry, &mut committed);
            }
            if let Some(bytes) = &folio.inline {
                txn.raw.set(keys::inline_folio(folio.folio.object), bytes.clone());
            }
            entry.put(&txn, folio.namespace, FolioKind::Produced, slice).await?;
            let (namespace, inline_bytes) = (folio.namespace, folio.inline.as_ref().map_or(0, Bytes::len));
            txn.announce(|| Event::Appended { namespace, heads: committed.heads.clone(), inline_bytes });
            Ok(committed)
        })
        .await
    }
}

async fn load_topics(txn: &Txn, batches: &[BatchInfo]) -> Result<BTreeMap<TopicId, Option<TopicRecord>>> {
    let mut ids: Vec<TopicId> = batches.iter().map(|batch| batch.partition.topic).collect();
    ids.dedup();
    let records = txn.get_all(ids.iter().map(|id| keys::topic(*id)).collect::<Vec<_>>()).await?;
    Ok(ids.into_iter().zip(records).collect())
}

/// Appends one partition's batches.
struct Appender<'a> {
    partition: PartitionId,
    batches: &'a [BatchInfo],
    head: Head,
    producers: BTreeMap<i64, Option<ProducerState>>,
    extents: Vec<Extent>,
}

impl<'a> Appender<'a> {
    async fn load(txn: &Txn, batches: &'a [BatchInfo]) -> Result<Self> {
        let partition = batches[0].partition;
        let mut ids: Vec<i64> = batches.iter().filter_map(|batch| Some(batch.producer?.id)).collect();
        ids.sort_unstable();
        ids.dedup();
        let space = keys::producers(partition);
        let states = txn.get_all(ids.iter().map(|id| space.key(id)).collect::<Vec<_>>());
        let (head, states) = tokio::try_join!(partition::head(txn, partition), states)?;
        Ok(Self {
            partition,
            batches,
            head,
            producers: ids.into_iter().zip(states).collect(),
            extents: Vec::new(),
        })
    }

    fn append_all(
        mut self,
        txn: &Txn,
        topic: Option<&TopicRecord>,
        gate: &mut Gate,
        entry: &mut FolioEntry,
        committed: &mut Committed,
    ) {
        for batch in self.batches {
            let topic = topic.ok_or(Refusal::TopicDeleted);
            let written = topic.and_then(|topic| self.append(txn, topic, gate, entry.folio, batch));
            committed.verdicts.push(written.unwrap_or_else(Verdict::Refused));
        }
        if self.extents.is_empty() {
            return;
        }
        let space = keys::extents(self.partition);
        for extent in &self.extents {
            txn.put(space.key(extent.end_offset), extent);
            entry.refs.push(FolioRef::new(self.partition, extent, txn.now_ms));
        }
        let space = keys::producers(self.partition);
        for (id, state) in &self.producers {
            if let Some(state) = state {
                txn.put(space.key(id), state);
            }
        }
        txn.put(keys::head(self.partition), &self.head);
        committed.heads.push((self.partition, self.head.stable(), self.head.end));
    }

    fn append(
        &mut self,
        txn: &Txn,
        topic: &TopicRecord,
        gate: &mut Gate,
        folio: FolioId,
        batch: &BatchInfo,
    ) -> Result<Verdict, Refusal> {
        let base_offset = self.head.end;
        if let Some(producer) = batch.producer {
            gate.check(batch, producer)?;
            let state = self.producers.entry(producer.id).or_default();
            // Under KIP-890 every transaction has an epoch of its own, and so starts at sequence 0.
            let restarts = batch.transaction.as_ref().is_some_and(|write| write.number.is_none());
            let forgotten =
                !restarts && producer.id < topic.forgotten_producers.max(self.head.forgotten_producers);
            if let Some(verdict) = producer::screen(state.as_ref(), producer, batch.records, forgotten) {
                return Ok(verdict);
            }
            self.head.admit(producer.id, batch.transaction.is_some())?;
            gate.enlist(txn, batch, producer);
            state.get_or_insert_default().record(producer, batch, base_offset, txn.now_ms);
        }
        self.head.end += i64::from(batch.records);
        self.extend(folio, batch, base_offset, txn.now_ms);
        Ok(Verdict::Written { base_offset, max_timestamp: batch.max_timestamp })
    }

    /// Adds the batch to the last extent, or to a new one if it does not follow on from it.
    fn extend(&mut self, folio: FolioId, batch: &BatchInfo, base_offset: i64, now_ms: i64) {
        let follows = self.extents.last().is_some_and(|last| {
            last.schema == batch.schema
                && last.range().is_some_and(|range| range.position + range.len == batch.position)
        });
        if !follows {
            let range = FolioRange { folio, position: batch.position, len: 0, digest: Digest::default() };
            self.extents.push(Extent {
                base_offset,
                end_offset: base_offset,
                max_timestamp: batch.max_timestamp,
                first_committed_ms: now_ms,
                committed_ms: now_ms,
                schema: batch.schema,
                location: Location::Folio(range),
            });
        }
        if let Some(Extent { end_offset, max_timestamp, location: Location::Folio(range), .. }) =
            self.extents.last_mut()
        {
            *end_offset = self.head.end;
            *max_timestamp = batch.max_timestamp.max(*max_timestamp);
            range.len += batch.len;
            range.digest.add(batch.crc);
        }
    }
}
