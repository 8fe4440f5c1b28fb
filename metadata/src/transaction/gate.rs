//! Letting writes into a transaction. The check is part of the commit that makes the write, so no
//! record or offset can slip in behind a marker.

use std::collections::{BTreeMap, BTreeSet};

use super::{ProducerEpoch, TransactionRecord, TransactionState, add_partition};
use crate::txn::Txn;
use crate::{BatchInfo, NamespaceId, PartitionId, Producer, Refusal, Result, keys};

/// The transaction that a write is meant for.
#[derive(Debug, Clone)]
pub struct TransactionalWrite {
    pub id: String,
    /// The number of the transaction when the write arrived. `None` under KIP-890, where the epoch names
    /// the transaction, and the first write begins it.
    pub number: Option<u64>,
}

impl TransactionalWrite {
    /// `added` says whether the producer has announced this kind of write, as it must without KIP-890.
    fn check(
        &self,
        record: Option<&TransactionRecord>,
        producer: ProducerEpoch,
        added: bool,
    ) -> Result<(), Refusal> {
        let record = record.ok_or(Refusal::WrongProducerId)?;
        record.check_producer(producer)?;
        match self.number {
            None if record.state.is_ending() => Err(Refusal::StillEnding),
            None => Ok(()),
            Some(number) if added && number == record.number && record.state == TransactionState::Ongoing => {
                Ok(())
            }
            Some(_) => Err(Refusal::NotInTransaction),
        }
    }

    /// Checks that offsets may be written, and begins the transaction if they are its first write.
    pub(crate) async fn admit_offsets(
        &self,
        txn: &Txn,
        namespace: NamespaceId,
        producer: ProducerEpoch,
    ) -> Result<()> {
        let mut record = TransactionRecord::load(txn, namespace, &self.id).await?;
        self.check(record.as_ref(), producer, record.as_ref().is_some_and(|record| record.takes_offsets))?;
        record.iter_mut().for_each(|record| record.begin(txn, namespace));
        Ok(())
    }
}

/// The transactions that one slice of a folio writes to.
pub(crate) struct Gate {
    namespace: NamespaceId,
    records: BTreeMap<String, TransactionRecord>,
    /// By producer id.
    added: BTreeSet<(i64, PartitionId)>,
}

impl Gate {
    pub async fn load(txn: &Txn, namespace: NamespaceId, batches: &[BatchInfo]) -> Result<Self> {
        let (mut ids, mut pairs) = (BTreeSet::new(), BTreeSet::new());
        for batch in batches {
            if let Some((write, producer)) = batch.transaction.as_ref().zip(batch.producer) {
                ids.insert(&write.id);
                pairs.insert((producer.id, batch.partition));
            }
        }
        let mut gate = Self { namespace, records: BTreeMap::new(), added: BTreeSet::new() };
        if ids.is_empty() {
            return Ok(gate);
        }
        let record_keys: Vec<_> = ids.iter().map(|id| keys::transactions(namespace).key(id)).collect();
        let pair_key =
            |&(id, partition)| keys::transaction_partitions(namespace, id).key(keys::partition(partition));
        let pair_keys = pairs.iter().map(pair_key).collect();
        let (records, added) =
            tokio::try_join!(txn.get_all::<TransactionRecord>(record_keys), txn.raw.get(pair_keys))?;
        gate.records.extend(records.into_iter().flatten().map(|record| (record.id.clone(), record)));
        gate.added.extend(pairs.into_iter().zip(added).filter_map(|(pair, added)| added.map(|_| pair)));
        Ok(gate)
    }

    pub fn check(&self, batch: &BatchInfo, producer: Producer) -> Result<(), Refusal> {
        let Some(write) = &batch.transaction else { return Ok(()) };
        let added = self.added.contains(&(producer.id, batch.partition));
        write.check(
            self.records.get(&write.id),
            ProducerEpoch { id: producer.id, epoch: producer.epoch },
            added,
        )
    }

    /// Makes the partition of a batch that passed part of its transaction.
    pub fn enlist(&mut self, txn: &Txn, batch: &BatchInfo, producer: Producer) {
        if let Some(record) = batch.transaction.as_ref().and_then(|write| self.records.get_mut(&write.id))
            && self.added.insert((producer.id, batch.partition))
        {
            record.begin(txn, self.namespace);
            add_partition(txn, self.namespace, producer.id, batch.partition);
        }
    }
}
