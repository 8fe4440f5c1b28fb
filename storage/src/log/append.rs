//! The way in: check each batch, then hand it to its namespace's writer.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, mpsc, oneshot};
use wings_metadata::config::SchemaMode;
use wings_metadata::{Namespace, PartitionId, SchemaUse, Topic, TransactionalWrite};
use wings_schema::Schema;

use super::Log;
use super::writer::{Waiting, Writer};
use crate::batch::{self, BatchError, Checked, Codec, Rules};
use crate::{Error, Result};

/// Work of up to this many bytes of plain records takes less time than a switch of threads.
const CHEAP_CHECK_BYTES: usize = 1 << 20;
/// How much more a byte costs when it is checked against a schema.
const SCHEMA_COST: usize = 128;

/// One batch for one partition.
pub struct Append {
    pub topic: Arc<Topic>,
    pub partition: PartitionId,
    pub batch: Bytes,
}

/// The request that some batches came in.
pub struct Source {
    /// When a write fails, those behind it from the same connection to the same partition fail too.
    pub connection: u64,
    /// The transaction that its transactional batches belong to.
    pub transaction: Option<Arc<TransactionalWrite>>,
    /// The request's share of memory, held until its batches are flushed.
    pub memory: Vec<OwnedSemaphorePermit>,
    /// The allocation that its batches are parts of.
    pub frame: Bytes,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Appended {
    pub base_offset: i64,
    /// The records' time, if the broker gave it to them.
    pub append_time: Option<i64>,
}

/// Resolves once the batch is durable. Dropping it does not withdraw the batch.
pub struct Pending(oneshot::Receiver<Result<Appended>>);

impl Future for Pending {
    type Output = Result<Appended>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        Pin::new(&mut self.0).poll(context).map(|outcome| outcome.unwrap_or(Err(Error::Stopped)))
    }
}

/// An append, with the schema that it must conform to.
struct Unchecked(Append, Option<Arc<Schema>>);

impl Unchecked {
    fn cost(&self) -> usize {
        let Self(append, schema) = self;
        match Codec::peek(&append.batch) {
            _ if schema.as_ref().is_some_and(|schema| !schema.is_cheap()) => CHEAP_CHECK_BYTES + 1,
            Some(Codec::None) | None => append.batch.len() * if schema.is_some() { SCHEMA_COST } else { 1 },
            Some(_) => CHEAP_CHECK_BYTES + 1,
        }
    }

    fn check(self, in_transaction: bool, now_ms: i64) -> Result<(PartitionId, Checked, Option<SchemaUse>)> {
        let Self(Append { topic, partition, batch }, schema) = self;
        let checked = batch::check(batch, &Rules { config: &topic.config, schema: schema.as_ref(), now_ms })?;
        if checked.batch.is_transactional() && !in_transaction {
            return Err(BatchError::NoTransactionalId.into());
        }
        let id = topic.schema.filter(|_| topic.config.schema_mode != SchemaMode::Off);
        Ok((partition, checked, id.map(|id| SchemaUse { id, enforced: schema.is_some() })))
    }
}

impl Log {
    /// Checks the batches and queues those that pass. Batches of one partition commit in the order in
    /// which these calls return.
    pub async fn append(
        self: &Arc<Self>,
        namespace: &Namespace,
        source: Source,
        appends: Vec<Append>,
    ) -> Vec<Result<Pending>> {
        let mut unchecked = Vec::with_capacity(appends.len());
        for append in appends {
            unchecked.push(self.enforced_schema(&append.topic).await.map(|schema| Unchecked(append, schema)));
        }
        let cost: usize = unchecked.iter().flatten().map(Unchecked::cost).sum();
        let (in_transaction, now_ms) = (source.transaction.is_some(), self.metadata.now_ms());
        let frame = source.frame.clone();
        let check_all = move || {
            let mut checked: Vec<_> =
                unchecked.into_iter().map(|batch| batch?.check(in_transaction, now_ms)).collect();
            batch::unpin(&frame, checked.iter_mut().flatten().map(|(_, checked, _)| &mut checked.batch));
            checked
        };
        let checked = if cost <= CHEAP_CHECK_BYTES { check_all() } else { self.checks.run(check_all).await };

        let (source, mut queue) = (Arc::new(source), Vec::with_capacity(checked.len()));
        let mut enqueue = |(partition, checked, schema)| {
            let (reply, outcome) = oneshot::channel();
            queue.push(Waiting { partition, checked, schema, source: source.clone(), reply, arrival: 0 });
            Pending(outcome)
        };
        let pending = checked.into_iter().map(|checked| checked.map(&mut enqueue)).collect();
        self.send(namespace, queue);
        pending
    }

    async fn enforced_schema(&self, topic: &Topic) -> Result<Option<Arc<Schema>>> {
        if topic.schema.is_none() || topic.config.schema_mode != SchemaMode::Enforce {
            return Ok(None);
        }
        Ok(self.table(topic).await?.schema.clone())
    }

    /// If the writer has stopped, the batches are dropped, and their callers hear of it.
    fn send(self: &Arc<Self>, namespace: &Namespace, batches: Vec<Waiting>) {
        if let Some(writer) = self.writers.read().get(&namespace.id) {
            return drop(writer.send(batches));
        }
        let start = || {
            let (writer, inbox) = mpsc::unbounded_channel();
            self.tasks.spawn(Writer::new(self.clone(), namespace).run(inbox));
            writer
        };
        drop(self.writers.write().entry(namespace.id).or_insert_with(start).send(batches));
    }
}
