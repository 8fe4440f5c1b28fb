//! One namespace's writer: it sorts batches into two lanes, and decides when each is flushed.
//!
//! The lanes commit side by side, so that light traffic never waits for a large folio. A batch commits
//! inline only once its partition has nothing in the upload lane, and an upload commits only after the
//! inline batches that came before it. So a partition's batches commit in order of arrival.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesOrdered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use wings_metadata::{FlushSettings, Lane, Namespace, NamespaceId, PartitionId, SchemaUse};

use super::flush::{Flush, Flushed};
use super::{Appended, Log, Source, inline};
use crate::batch::Checked;
use crate::folio::SECTION_HEADER_BYTES;
use crate::{Error, Result};

const MAX_FOLIO_BATCHES: usize = 10_000;
const MAX_UPLOADS: usize = 8;
/// What may queue for inline commits, where the other lane is slow.
const REMOTE_INLINE_QUEUE_BYTES: usize = 1 << 20;
/// What may wait behind uploads to join that queue.
const MAX_PARKED_BYTES: usize = REMOTE_INLINE_QUEUE_BYTES / 2;

pub(super) struct Waiting {
    pub partition: PartitionId,
    pub checked: Checked,
    pub schema: Option<SchemaUse>,
    pub source: Arc<Source>,
    pub reply: oneshot::Sender<Result<Appended>>,
    /// Numbers batches in the order in which the writer got them.
    pub arrival: u64,
}

impl Waiting {
    fn size(&self) -> usize {
        self.checked.batch.size() + SECTION_HEADER_BYTES
    }

    pub fn stream(&self) -> Stream {
        (self.source.connection, self.partition)
    }
}

/// A connection's writes to one partition.
pub(super) type Stream = (u64, PartitionId);

/// Streams with a failed write. Their batches up to that arrival number fail with it.
pub(super) type Failures = HashMap<Stream, (u64, Arc<Error>)>;

#[derive(Default)]
struct OpenFolio {
    batches: Vec<Waiting>,
    bytes: usize,
}

impl OpenFolio {
    fn push(&mut self, batch: Waiting) {
        self.bytes += batch.size();
        self.batches.push(batch);
    }

    /// The oldest batches, up to the one that reaches `max_bytes`.
    fn take(&mut self, max_bytes: usize) -> Vec<Waiting> {
        let mut taken = 0;
        let fits = self.batches.iter().take(MAX_FOLIO_BATCHES).take_while(|batch| {
            let fits = taken < max_bytes;
            taken += if fits { batch.size() } else { 0 };
            fits
        });
        let count = fits.count();
        self.bytes -= taken;
        self.batches.drain(..count).collect()
    }

    /// The oldest batches that fit an inline folio.
    fn take_inline(&mut self) -> Vec<Waiting> {
        let ends = self.batches.iter().scan(0, |end, batch| {
            *end += batch.size();
            Some(*end)
        });
        self.take(ends.take_while(|end| *end <= inline::MAX_FOLIO_BYTES).last().unwrap_or(1))
    }
}

/// Commits one lane's folios, some at a time.
struct Committer {
    /// Away while a commit has it.
    lane: Option<Lane>,
    running: Option<BoxFuture<'static, (Lane, Flushed)>>,
}

impl Committer {
    fn new(log: &Log) -> Self {
        Self { lane: Some(log.session().new_lane()), running: None }
    }

    fn is_free(&self) -> bool {
        self.lane.is_some()
    }

    fn start(&mut self, log: Arc<Log>, flushes: Vec<Flush>, failures: Failures) {
        let mut lane = self.lane.take().expect("it is free");
        self.running = Some(Box::pin(async move {
            let mut flushed = Flushed { failures, uploads: Vec::new() };
            for flush in flushes {
                flush.commit(&log, &mut lane, &mut flushed).await;
            }
            (lane, flushed)
        }));
    }

    /// `None` at once if nothing is being committed.
    async fn finished(&mut self) -> Option<Flushed> {
        let (lane, flushed) = self.running.as_mut()?.await;
        (self.lane, self.running) = (Some(lane), None);
        Some(flushed)
    }
}

pub(super) struct Writer {
    log: Arc<Log>,
    namespace: NamespaceId,
    settings: FlushSettings,
    arrivals: u64,
    inline: OpenFolio,
    upload: OpenFolio,
    upload_due: Instant,
    /// How many batches each partition has anywhere in the upload lane.
    in_upload_lane: HashMap<PartitionId, usize>,
    /// Light batches that wait for their partition to leave it. If they joined it, it might never leave.
    parked: HashMap<PartitionId, Vec<Waiting>>,
    parked_bytes: usize,
    uploading: FuturesOrdered<BoxFuture<'static, Flush>>,
    uploaded: Vec<Flush>,
    inline_commits: Committer,
    upload_commits: Committer,
    /// The arrival number of the first batch in the last inline commit.
    inline_from: u64,
    failures: Failures,
}

impl Writer {
    pub fn new(log: Arc<Log>, namespace: &Namespace) -> Self {
        Self {
            namespace: namespace.id,
            settings: namespace.flush,
            arrivals: 0,
            inline: OpenFolio::default(),
            upload: OpenFolio::default(),
            upload_due: Instant::now(),
            in_upload_lane: HashMap::new(),
            parked: HashMap::new(),
            parked_bytes: 0,
            uploading: FuturesOrdered::new(),
            uploaded: Vec::new(),
            inline_commits: Committer::new(&log),
            upload_commits: Committer::new(&log),
            inline_from: 0,
            failures: Failures::new(),
            log,
        }
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Vec<Waiting>>) {
        let (stop, mut open) = (self.log.stop.clone(), true);
        let stopped = stop.cancelled();
        tokio::pin!(stopped);
        while open || !self.is_idle() {
            let lingering = !self.log.store.is_local()
                && !self.upload.batches.is_empty()
                && self.uploading.len() < MAX_UPLOADS;
            tokio::select! {
                biased;
                Some(flushed) = self.inline_commits.finished() => self.finish_commit(flushed, &mut inbox),
                Some(flushed) = self.upload_commits.finished() => self.finish_commit(flushed, &mut inbox),
                Some(flush) = self.uploading.next() => self.uploaded.push(flush),
                Some(batches) = inbox.recv(), if open => self.accept(batches),
                () = &mut stopped, if open => {
                    inbox.close();
                    open = false;
                }
                () = async { tokio::time::sleep_until(self.upload_due).await }, if lingering => {}
            }
            self.accept_queued(&mut inbox);
            self.start_uploads(!open);
            self.start_commits();
        }
    }

    fn is_idle(&self) -> bool {
        self.oldest_inline().is_none() && self.in_upload_lane.is_empty()
    }

    /// The arrival number of the first inline batch that has no answer yet.
    fn oldest_inline(&self) -> Option<u64> {
        let committing = Some(self.inline_from).filter(|_| !self.inline_commits.is_free());
        self.inline.batches.first().map(|batch| batch.arrival).into_iter().chain(committing).min()
    }

    fn accept_queued(&mut self, inbox: &mut mpsc::UnboundedReceiver<Vec<Waiting>>) {
        while let Ok(batches) = inbox.try_recv() {
            self.accept(batches);
        }
    }

    fn accept(&mut self, batches: Vec<Waiting>) {
        let now = Instant::now();
        // A request is answered when its last batch is durable, so splitting it between lanes gains nothing.
        let (bytes, is_local) = (batches.iter().map(Waiting::size).sum::<usize>(), self.log.store.is_local());
        let queue_bytes = if is_local { inline::MAX_FOLIO_BYTES } else { REMOTE_INLINE_QUEUE_BYTES };
        let room = bytes <= inline::MAX_FOLIO_BYTES && self.inline.bytes + bytes <= queue_bytes;
        for mut batch in batches {
            self.arrivals += 1;
            batch.arrival = self.arrivals;
            let partition = batch.partition;
            let is_behind = self.in_upload_lane.contains_key(&partition);
            let is_light = self.settings.inline
                && room
                && !(is_behind && (is_local || self.parked_bytes >= MAX_PARKED_BYTES))
                && self.log.inline.take(partition.topic, batch.size(), now);
            match (is_light, is_behind) {
                (true, false) => self.inline.push(batch),
                (true, true) => {
                    self.parked_bytes += batch.size();
                    self.parked.entry(partition).or_default().push(batch);
                }
                (false, _) => {
                    if self.upload.batches.is_empty() {
                        self.upload_due = now + Duration::from_millis(self.settings.max_delay_ms.into());
                    }
                    for batch in self.unpark(partition).into_iter().chain([batch]) {
                        *self.in_upload_lane.entry(partition).or_default() += 1;
                        self.upload.push(batch);
                    }
                }
            }
        }
    }

    fn unpark(&mut self, partition: PartitionId) -> Vec<Waiting> {
        let batches = self.parked.remove(&partition).unwrap_or_default();
        self.parked_bytes -= batches.iter().map(Waiting::size).sum::<usize>();
        batches
    }

    fn start_uploads(&mut self, closing: bool) {
        let max_bytes = self.settings.max_bytes as usize;
        while !self.upload.batches.is_empty() && self.uploading.len() < MAX_UPLOADS {
            let full = self.upload.bytes >= max_bytes || self.upload.batches.len() >= MAX_FOLIO_BATCHES;
            // A local disk sends no bill, so there a folio waits only for the one before it.
            let due = match self.log.store.is_local() {
                true => self.uploading.is_empty(),
                false => Instant::now() >= self.upload_due,
            };
            if !(full || due || closing) {
                return;
            }
            let flush = Flush::new(&self.log, self.namespace, self.upload.take(max_bytes), false);
            self.uploading.push_back(Box::pin(flush.upload(self.log.clone())));
        }
    }

    fn start_commits(&mut self) {
        if self.inline_commits.is_free()
            && let Some(first) = self.oldest_inline()
        {
            let flush = Flush::new(&self.log, self.namespace, self.inline.take_inline(), true);
            self.inline_from = first;
            self.inline_commits.start(self.log.clone(), vec![flush], self.failures.clone());
        }
        if self.upload_commits.is_free() {
            let oldest_inline = self.oldest_inline().unwrap_or(u64::MAX);
            let ready = self.uploaded.iter().take_while(|flush| flush.last_arrival() < oldest_inline).count();
            if ready > 0 {
                self.upload_commits.start(
                    self.log.clone(),
                    self.uploaded.drain(..ready).collect(),
                    self.failures.clone(),
                );
            }
        }
    }

    fn finish_commit(&mut self, flushed: Flushed, inbox: &mut mpsc::UnboundedReceiver<Vec<Waiting>>) {
        self.accept_queued(inbox);
        for partition in flushed.uploads {
            if let Entry::Occupied(mut count) = self.in_upload_lane.entry(partition) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                    self.unpark(partition).into_iter().for_each(|batch| self.inline.push(batch));
                }
            }
        }
        self.inline.batches.sort_by_key(|batch| batch.arrival);
        // A new failure reaches every batch that is here by now, and no later one.
        let new = flushed.failures.into_iter().filter(|(_, (last, _))| *last == u64::MAX);
        self.failures.extend(new.map(|(stream, (_, error))| (stream, (self.arrivals, error))));
        if self.inline.batches.is_empty() {
            self.failures.retain(|(_, partition), _| self.in_upload_lane.contains_key(partition));
        }
    }
}
