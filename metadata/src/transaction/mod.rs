//! Kafka transactions. All their state is here, so any broker can answer for any of them.

mod coordinator;
mod gate;
mod markers;
#[cfg(test)]
mod tests;

pub use coordinator::{Operation, Progress};
pub(crate) use gate::Gate;
pub use gate::TransactionalWrite;
use serde::{Deserialize, Serialize};

use crate::store::PAGE;
use crate::txn::Txn;
use crate::{Metadata, NamespaceId, PartitionId, Refusal, Result, keys};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProducerEpoch {
    pub id: i64,
    pub epoch: i16,
}

/// Named as in Kafka.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum TransactionState {
    Empty,
    Ongoing,
    /// Decided, with markers or offsets still to be written.
    PrepareCommit,
    PrepareAbort,
    CompleteCommit,
    CompleteAbort,
}

impl TransactionState {
    fn is_ending(self) -> bool {
        matches!(self, Self::PrepareCommit | Self::PrepareAbort)
    }

    fn is_open(self) -> bool {
        self == Self::Ongoing || self.is_ending()
    }
}

/// A transactional id, and its latest transaction.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TransactionRecord {
    pub id: String,
    pub producer: ProducerEpoch,
    /// What `producer` was before its own last request, or a timeout, changed it. It marks a retry.
    previous: Option<ProducerEpoch>,
    /// Whose markers end the transaction.
    marker: ProducerEpoch,
    pub timeout_ms: i32,
    pub state: TransactionState,
    /// Counts the transactions begun. A request is bound to the number that it first saw.
    pub number: u64,
    /// Whether AddOffsetsToTxn has been sent in this transaction.
    takes_offsets: bool,
    pub started_ms: Option<i64>,
    updated_ms: i64,
}

/// An entry in the list of open transactions.
#[derive(Serialize, Deserialize)]
struct Open {
    namespace: NamespaceId,
    id: String,
    /// When someone must abort it, or finish ending it.
    due_ms: i64,
}

impl TransactionRecord {
    pub(crate) async fn load(txn: &Txn, namespace: NamespaceId, id: &str) -> Result<Option<Self>> {
        txn.get(keys::transactions(namespace).key(id)).await
    }

    fn store(&mut self, txn: &Txn, namespace: NamespaceId) {
        self.updated_ms = txn.now_ms;
        txn.put(keys::transactions(namespace).key(&self.id), self);
        let key = keys::open_transactions().key((namespace, &self.id));
        if self.state.is_open() {
            let due_ms = if self.state.is_ending() { txn.now_ms } else { self.deadline_ms() };
            txn.put(key, &Open { namespace, id: self.id.clone(), due_ms });
        } else {
            txn.clear(key);
        }
    }

    fn deadline_ms(&self) -> i64 {
        self.started_ms.unwrap_or_default() + i64::from(self.timeout_ms)
    }

    fn check_producer(&self, producer: ProducerEpoch) -> Result<(), Refusal> {
        match self.producer {
            current if current == producer => Ok(()),
            current if current.id == producer.id || self.marker.id == producer.id => Err(Refusal::StaleEpoch),
            _ => Err(Refusal::WrongProducerId),
        }
    }

    /// Begins a transaction, unless one is ongoing.
    fn begin(&mut self, txn: &Txn, namespace: NamespaceId) {
        if self.state != TransactionState::Ongoing {
            (self.state, self.started_ms, self.takes_offsets) =
                (TransactionState::Ongoing, Some(txn.now_ms), false);
            self.number += 1;
            self.store(txn, namespace);
        }
    }

    /// The record, with an ongoing transaction, for a producer that adds to one.
    async fn load_ongoing(
        txn: &Txn,
        namespace: NamespaceId,
        id: &str,
        producer: ProducerEpoch,
    ) -> Result<Self> {
        let mut record = Self::load(txn, namespace, id).await?.ok_or(Refusal::WrongProducerId)?;
        record.check_producer(producer)?;
        if record.state.is_ending() {
            return Err(Refusal::StillEnding.into());
        }
        record.begin(txn, namespace);
        Ok(record)
    }
}

fn add_partition(txn: &Txn, namespace: NamespaceId, producer_id: i64, partition: PartitionId) {
    txn.put(keys::transaction_partitions(namespace, producer_id).key(keys::partition(partition)), &partition);
}

impl Metadata {
    pub async fn transaction(&self, namespace: NamespaceId, id: &str) -> Result<Option<TransactionRecord>> {
        self.transact(|txn| async move { TransactionRecord::load(&txn, namespace, id).await }).await
    }

    pub async fn transactions(&self, namespace: NamespaceId) -> Result<Vec<TransactionRecord>> {
        self.scan_values(keys::transactions(namespace).all()).await
    }

    /// The partitions of the record's transaction that have no marker yet.
    pub async fn transaction_partitions(
        &self,
        namespace: NamespaceId,
        record: &TransactionRecord,
    ) -> Result<Vec<PartitionId>> {
        let producer = if record.state.is_ending() { record.marker } else { record.producer };
        self.scan_values(keys::transaction_partitions(namespace, producer.id).all()).await
    }

    pub async fn add_transaction_partitions(
        &self,
        namespace: NamespaceId,
        id: &str,
        producer: ProducerEpoch,
        partitions: &[PartitionId],
    ) -> Result<()> {
        for partitions in partitions.chunks(PAGE) {
            self.transact(|txn| async move {
                TransactionRecord::load_ongoing(&txn, namespace, id, producer).await?;
                partitions
                    .iter()
                    .for_each(|partition| add_partition(&txn, namespace, producer.id, *partition));
                Ok(())
            })
            .await?;
        }
        Ok(())
    }

    /// Lets the transaction commit offsets.
    pub async fn add_transaction_offsets(
        &self,
        namespace: NamespaceId,
        id: &str,
        producer: ProducerEpoch,
    ) -> Result<()> {
        self.transact(|txn| async move {
            let mut record = TransactionRecord::load_ongoing(&txn, namespace, id, producer).await?;
            if !std::mem::replace(&mut record.takes_offsets, true) {
                record.store(&txn, namespace);
            }
            Ok(())
        })
        .await
    }

    /// The transactional ids whose transaction has timed out, or was left half ended.
    pub async fn overdue_transactions(&self) -> Result<Vec<(NamespaceId, String)>> {
        let (open, now_ms) =
            (self.scan_values::<Open>(keys::open_transactions().all()).await?, self.now_ms());
        Ok(open
            .into_iter()
            .filter(|open| open.due_ms <= now_ms)
            .map(|open| (open.namespace, open.id))
            .collect())
    }

    /// Forgets the transactional ids that have had no open transaction since `idle_since_ms`.
    pub async fn expire_transactional_ids(&self, namespace: NamespaceId, idle_since_ms: i64) -> Result<()> {
        let is_idle =
            |record: &TransactionRecord| !record.state.is_open() && record.updated_ms <= idle_since_ms;
        for TransactionRecord { id, .. } in
            self.transactions(namespace).await?.iter().filter(|record| is_idle(record))
        {
            self.transact(|txn| async move {
                if TransactionRecord::load(&txn, namespace, id).await?.as_ref().is_some_and(is_idle) {
                    txn.clear(keys::transactions(namespace).key(id));
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}
