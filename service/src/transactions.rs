//! The transaction coordinator. It holds no state: each call is a metadata transaction.

use std::sync::Arc;

use snafu::ensure;
use wings_metadata::{
    Operation, PartitionId, ProducerEpoch, Refusal, Topic, TransactionRecord, TransactionalWrite,
};

use crate::error::{InvalidTransactionTimeoutSnafu, InvalidTransactionalIdSnafu};
use crate::topics::{check_writable, partition};
use crate::{Error, MAX_NAME_BYTES, Result, Scope};

const MAX_TIMEOUT_MS: i32 = 15 * 60 * 1000;

fn checked(id: &str) -> Result<&str> {
    ensure!((1..=MAX_NAME_BYTES).contains(&id.len()), InvalidTransactionalIdSnafu);
    Ok(id)
}

impl Scope {
    /// Fences any earlier producer with this id, and aborts its transaction.
    pub async fn init_transactional(
        &self,
        id: &str,
        timeout_ms: i32,
        recovering: Option<ProducerEpoch>,
    ) -> Result<ProducerEpoch> {
        checked(id)?;
        ensure!(
            (1..=MAX_TIMEOUT_MS).contains(&timeout_ms),
            InvalidTransactionTimeoutSnafu { max_ms: MAX_TIMEOUT_MS }
        );
        self.coordinate(id, Operation::Init { timeout_ms, recovering }).await
    }

    /// Binds a request to the transaction that is current as it arrives. Under `kip_890` its epoch does that.
    pub async fn bind_transaction(&self, id: &str, kip_890: bool) -> Result<Arc<TransactionalWrite>> {
        let number =
            if kip_890 { None } else { Some(self.transaction(id).await?.map_or(0, |record| record.number)) };
        Ok(Arc::new(TransactionalWrite { id: checked(id)?.into(), number }))
    }

    /// A partition that a transaction may write to.
    pub fn writable_partition(topic: &Topic, index: i32) -> Result<PartitionId> {
        check_writable(topic).and_then(|()| partition(topic, index))
    }

    pub async fn add_partitions_to_transaction(
        &self,
        id: &str,
        producer: ProducerEpoch,
        partitions: &[PartitionId],
    ) -> Result<()> {
        Ok(self
            .metadata()
            .add_transaction_partitions(self.namespace.id, checked(id)?, producer, partitions)
            .await?)
    }

    pub async fn add_offsets_to_transaction(&self, id: &str, producer: ProducerEpoch) -> Result<()> {
        Ok(self.metadata().add_transaction_offsets(self.namespace.id, checked(id)?, producer).await?)
    }

    /// Returns, once the markers and offsets are written, who the producer is for its next transaction.
    pub async fn end_transaction(
        &self,
        id: &str,
        producer: ProducerEpoch,
        commit: bool,
        kip_890: bool,
    ) -> Result<ProducerEpoch> {
        let number = self.bind_transaction(id, kip_890).await?.number;
        self.coordinate(id, Operation::End { producer, commit, number }).await
    }

    async fn coordinate(&self, id: &str, operation: Operation) -> Result<ProducerEpoch> {
        let producer = self.service.log.coordinate(self.namespace.id, id, operation).await?;
        producer.ok_or_else(|| Error::Metadata { source: Refusal::WrongProducerId.into() })
    }

    pub async fn transaction(&self, id: &str) -> Result<Option<TransactionRecord>> {
        Ok(self.metadata().transaction(self.namespace.id, checked(id)?).await?)
    }

    /// Those that this broker coordinates, since clients ask each broker and join the answers.
    pub async fn transactions(&self) -> Result<Vec<TransactionRecord>> {
        let (mut records, members) = (self.metadata().transactions(self.namespace.id).await?, self.members());
        records.retain(|record| members.coordinates(&record.id));
        Ok(records)
    }

    /// The topics and partitions that wait for the record's markers.
    pub async fn transaction_partitions(
        &self,
        record: &TransactionRecord,
    ) -> Result<Vec<(Arc<Topic>, Vec<i32>)>> {
        let partitions = self.metadata().transaction_partitions(self.namespace.id, record).await?;
        let mut topics = Vec::new();
        for same_topic in partitions.chunk_by(|a, b| a.topic == b.topic) {
            if let Some(topic) = self.service.catalog.by_id(self.namespace.id, same_topic[0].topic).await? {
                topics.push((topic, same_topic.iter().map(|partition| partition.index).collect()));
            }
        }
        Ok(topics)
    }
}
