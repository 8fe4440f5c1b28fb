//! One folio's way from waiting batches to acknowledgements.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use wings_metadata::{BatchInfo, FolioCommit, FolioId, Lane, NamespaceId, Object, PartitionId, Verdict};

use super::writer::{Failures, Waiting};
use super::{Appended, Log};
use crate::Error;
use crate::folio::{Contents, FolioBuilder};

/// Under the 30 s for which most clients wait, so that they hear a definite answer.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(20);

pub(super) struct Flush {
    folio: FolioCommit,
    pieces: Vec<Bytes>,
    contents: Contents,
    /// Sorted by partition, then by arrival.
    batches: Vec<(BatchInfo, Waiting)>,
    upload_error: Option<Arc<Error>>,
}

/// What the writer learns from a round of commits.
pub(super) struct Flushed {
    /// A new failure has the arrival number `u64::MAX`.
    pub failures: Failures,
    /// The partition of each batch that has left the upload lane.
    pub uploads: Vec<PartitionId>,
}

impl Flush {
    pub fn new(log: &Log, namespace: NamespaceId, mut batches: Vec<Waiting>, inline: bool) -> Self {
        batches.sort_by_key(|batch| batch.partition);
        let id = FolioId { object: log.session().new_object(), inline };
        let (mut builder, mut infos) = (FolioBuilder::new(id), Vec::with_capacity(batches.len()));
        for section in batches.chunk_by(|a, b| a.partition == b.partition) {
            let mut position =
                builder.add(section[0].partition, section.iter().map(|batch| &batch.checked.batch)).position;
            for waiting in section {
                infos.push(describe(waiting, position));
                position += waiting.checked.batch.size() as u32;
            }
        }
        let (rope, contents) = builder.finish();
        let bytes = rope.len() as u32;
        let (inline, pieces) =
            if inline { (Some(rope.into_bytes()), Vec::new()) } else { (None, rope.into_pieces()) };
        let (folio, batches) =
            (FolioCommit { namespace, folio: id, bytes, inline }, infos.into_iter().zip(batches).collect());
        Self { folio, pieces, contents, batches, upload_error: None }
    }

    /// The arrival number of its latest batch.
    pub fn last_arrival(&self) -> u64 {
        self.batches.iter().map(|(_, batch)| batch.arrival).max().unwrap_or(0)
    }

    pub async fn upload(mut self, log: Arc<Log>) -> Self {
        let object = Object::Folio { namespace: self.folio.namespace, object: self.folio.folio.object };
        let uploaded =
            tokio::time::timeout(UPLOAD_TIMEOUT, log.store.put(&object, std::mem::take(&mut self.pieces)))
                .await;
        if let Err(error) =
            uploaded.unwrap_or(Err(Error::UploadTimeout { seconds: UPLOAD_TIMEOUT.as_secs() }))
        {
            log.abandon(object);
            tracing::warn!(%error, "cannot upload a folio");
            self.upload_error = Some(Arc::new(error));
        }
        self
    }

    /// Commits the folio and answers its batches.
    pub async fn commit(self, log: &Log, lane: &mut Lane, flushed: &mut Flushed) {
        let Self { folio, contents, batches, upload_error, .. } = self;
        let Flushed { failures, uploads } = flushed;
        if !folio.folio.inline {
            uploads.extend(batches.iter().map(|(info, _)| info.partition));
        }
        if let Some(error) = upload_error {
            return batches.into_iter().for_each(|(_, batch)| fail(batch, &error, failures));
        }
        let (infos, waiting): (Vec<_>, Vec<_>) = behind_no_failure(batches, failures).unzip();
        // Before the commit, so that no reader can learn of the folio and miss the cache.
        log.tail_cache.insert(folio.folio, contents);

        let (mut rest, mut waiting) = (&infos[..], waiting.into_iter());
        for slice in 0.. {
            let step;
            (step, rest) = rest.split_at(BatchInfo::slice_len(rest));
            let turn = log.turns(folio.namespace).read_owned().await;
            let outcome = lane.commit_folio(&folio, slice, step).await;
            drop(turn);
            match outcome {
                Ok(committed) => {
                    log.publish(&committed.heads);
                    committed
                        .verdicts
                        .into_iter()
                        .zip(&mut waiting)
                        .for_each(|(verdict, batch)| answer(batch, verdict));
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot commit a folio");
                    let error = Arc::new(Error::from(error));
                    log.doubt_tails(&error);
                    if !folio.folio.inline && !error.is_unknown_outcome() {
                        log.abandon(Object::Folio { namespace: folio.namespace, object: folio.folio.object });
                    }
                    return waiting.for_each(|batch| fail(batch, &error, failures));
                }
            }
            if rest.is_empty() {
                break;
            }
        }
        if folio.folio.inline {
            log.inline.set_held(folio.namespace, |held| held + folio.bytes as usize);
        }
    }
}

fn describe(waiting: &Waiting, position: u32) -> BatchInfo {
    let batch = &waiting.checked.batch;
    BatchInfo {
        partition: waiting.partition,
        position,
        len: batch.size() as u32,
        crc: batch.crc(),
        records: batch.offsets() as u32,
        max_timestamp: waiting.checked.max_timestamp,
        schema: waiting.schema,
        producer: batch.producer(),
        transaction: waiting.source.transaction.clone().filter(|_| batch.is_transactional()),
    }
}

/// Fails the batches that came behind a failed one, and gives the others.
fn behind_no_failure(
    batches: Vec<(BatchInfo, Waiting)>,
    failures: &Failures,
) -> impl Iterator<Item = (BatchInfo, Waiting)> {
    batches.into_iter().filter_map(|(info, batch)| match failures.get(&batch.stream()) {
        Some((last, error)) if batch.arrival <= *last => {
            let _ = batch.reply.send(Err(Error::Flush { source: error.clone() }));
            None
        }
        _ => Some((info, batch)),
    })
}

fn fail(batch: Waiting, error: &Arc<Error>, failures: &mut Failures) {
    failures.insert(batch.stream(), (u64::MAX, error.clone()));
    let _ = batch.reply.send(Err(Error::Flush { source: error.clone() }));
}

fn answer(batch: Waiting, verdict: Verdict) {
    let stamped = batch.checked.batch.is_log_append_time();
    let _ = batch.reply.send(match verdict {
        Verdict::Written { base_offset, max_timestamp } => {
            Ok(Appended { base_offset, append_time: stamped.then_some(max_timestamp) })
        }
        Verdict::Refused(refusal) => Err(refusal.into()),
    });
}
