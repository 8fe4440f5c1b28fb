//! Fencing producers and deciding transactions.

use super::TransactionState::{CompleteAbort, CompleteCommit, Empty, Ongoing, PrepareAbort, PrepareCommit};
use super::{ProducerEpoch, TransactionRecord, markers};
use crate::txn::Txn;
use crate::{Event, Heads, Lane, NamespaceId, Refusal, Result, producer};

/// A producer is never given a later epoch, so that a marker can still fence it.
const LAST_EPOCH: i16 = i16::MAX - 1;

#[derive(Debug, Clone, Copy)]
pub enum Operation {
    /// InitProducerId. A producer that is recovering says who it was.
    Init { timeout_ms: i32, recovering: Option<ProducerEpoch> },
    /// EndTxn, for the transaction with this number. `None` under KIP-890, which also bumps the epoch.
    End { producer: ProducerEpoch, commit: bool, number: Option<u64> },
    /// Aborts the transaction if it has timed out.
    Expire,
}

/// The outcome of one step of an operation.
#[derive(Debug, Default)]
pub struct Progress {
    pub heads: Heads,
    /// Whether another step is needed.
    pub unfinished: bool,
    /// Who the producer is now.
    pub producer: Option<ProducerEpoch>,
}

impl Lane {
    /// Takes one step. A decided transaction is always finished first, and an operation that is run
    /// again after its own decision finds it made.
    pub async fn transaction_step(
        &mut self,
        namespace: NamespaceId,
        id: &str,
        operation: Operation,
    ) -> Result<Progress> {
        self.commit(None, |txn| async move {
            let mut progress = Progress::default();
            let Some(mut record) = TransactionRecord::load(&txn, namespace, id).await? else {
                return create(&txn, namespace, id, operation)
                    .await
                    .map(|producer| Progress { producer, ..progress });
            };
            let applied = !record.state.is_ending() && record.apply(&txn, namespace, operation).await?;
            if record.state.is_ending()
                && markers::write(&txn, namespace, &record, &mut progress.heads).await?
            {
                record.state = if record.state == PrepareCommit { CompleteCommit } else { CompleteAbort };
            }
            record.store(&txn, namespace);
            txn.announce(|| Event::Appended { namespace, heads: progress.heads.clone(), inline_bytes: 0 });
            Ok(Progress {
                unfinished: !applied || record.state.is_ending(),
                producer: Some(record.producer),
                ..progress
            })
        })
        .await
    }
}

async fn create(
    txn: &Txn,
    namespace: NamespaceId,
    id: &str,
    operation: Operation,
) -> Result<Option<ProducerEpoch>> {
    let timeout_ms = match operation {
        Operation::Init { timeout_ms, .. } => timeout_ms,
        Operation::End { .. } => return Err(Refusal::WrongProducerId.into()),
        Operation::Expire => return Ok(None),
    };
    let producer = ProducerEpoch { id: producer::allocate_id(txn, namespace).await?, epoch: 0 };
    let mut record = TransactionRecord {
        id: id.into(),
        producer,
        previous: None,
        marker: producer,
        timeout_ms,
        state: Empty,
        number: 0,
        takes_offsets: false,
        started_ms: None,
        updated_ms: txn.now_ms,
    };
    record.store(txn, namespace);
    Ok(Some(producer))
}

impl TransactionRecord {
    /// Returns false if the operation has only cleared its way, and must be applied again.
    async fn apply(&mut self, txn: &Txn, namespace: NamespaceId, operation: Operation) -> Result<bool> {
        let current = Some(self.producer);
        match operation {
            Operation::Init { recovering: Some(was), .. } if Some(was) != current => {
                if Some(was) != self.previous || self.state == Ongoing {
                    return Err(Refusal::StaleEpoch.into());
                }
            }
            Operation::Init { recovering, .. } if self.state == Ongoing => {
                self.decide(false);
                self.bump(txn, namespace, recovering).await?;
                return Ok(false);
            }
            Operation::Init { timeout_ms, recovering } => {
                (self.state, self.timeout_ms, self.started_ms) = (Empty, timeout_ms, None);
                self.bump(txn, namespace, recovering).await?;
            }
            Operation::End { producer, commit, number: Some(number) } => {
                self.check_producer(producer)?;
                match self.state {
                    _ if number != self.number => return Err(Refusal::WrongState.into()),
                    Ongoing => self.decide(commit),
                    _ => self.confirm(commit)?,
                }
            }
            Operation::End { producer, commit, number: None } if Some(producer) == self.previous => {
                match self.state {
                    Empty | Ongoing => return Err(Refusal::StaleEpoch.into()),
                    _ => self.confirm(commit)?,
                }
            }
            Operation::End { producer, commit, number: None } => {
                self.check_producer(producer)?;
                // A producer may abort without knowing whether any of its writes began a transaction.
                if commit && self.state != Ongoing {
                    return Err(Refusal::WrongState.into());
                }
                self.decide(commit);
                self.bump(txn, namespace, current).await?;
            }
            Operation::Expire if self.state == Ongoing && self.deadline_ms() <= txn.now_ms => {
                self.decide(false);
                self.bump(txn, namespace, current).await?;
            }
            Operation::Expire => {}
        }
        Ok(true)
    }

    fn decide(&mut self, commit: bool) {
        (self.state, self.marker) = (if commit { PrepareCommit } else { PrepareAbort }, self.producer);
    }

    /// Succeeds if the last transaction ended as a repeated EndTxn asks.
    fn confirm(&self, commit: bool) -> Result<(), Refusal> {
        let expected = if commit { CompleteCommit } else { CompleteAbort };
        if self.state == expected { Ok(()) } else { Err(Refusal::WrongState) }
    }

    /// Fences the current epoch. Only `previous` can learn the new one by asking again.
    async fn bump(
        &mut self,
        txn: &Txn,
        namespace: NamespaceId,
        previous: Option<ProducerEpoch>,
    ) -> Result<()> {
        (self.previous, self.marker) =
            (previous, ProducerEpoch { epoch: self.producer.epoch + 1, ..self.producer });
        self.producer = match self.producer.epoch {
            ..LAST_EPOCH => self.marker,
            _ => ProducerEpoch { id: producer::allocate_id(txn, namespace).await?, epoch: 0 },
        };
        Ok(())
    }
}
