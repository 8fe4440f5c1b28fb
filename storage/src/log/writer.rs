//! One namespace's writer: it sorts batches into two lanes, and decides when each is flushed.
//!
//! A batch goes inline only while its partition has nothing in the upload lane, and waiting inline
//! batches commit before any upload does. So a partition's batches commit in order of arrival.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::future::{BoxFuture, OptionFuture};
use futures::stream::FuturesOrdered;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;
use wings_metadata::{FlushSettings, Namespace, NamespaceId, PartitionId, SchemaUse};

use super::flush::{Flush, Flushed};
use super::{Appended, Log, Source, inline};
use crate::batch::Checked;
use crate::folio::SECTION_HEADER_BYTES;
use crate::{Error, Result};

const MAX_FOLIO_BATCHES: usize = 10_000;
const MAX_UPLOADS: usize = 8;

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
    uploading: FuturesOrdered<BoxFuture<'static, Flush>>,
    uploaded: Vec<Flush>,
    committing: Option<BoxFuture<'static, Flushed>>,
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
            uploading: FuturesOrdered::new(),
            uploaded: Vec::new(),
            committing: None,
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
                Some(flushed) = OptionFuture::from(self.committing.as_mut()) => {
                    self.accept_queued(&mut inbox);
                    self.finish_commit(flushed);
                }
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
            self.start_commit();
        }
    }

    fn is_idle(&self) -> bool {
        self.committing.is_none() && self.inline.batches.is_empty() && self.in_upload_lane.is_empty()
    }

    fn accept_queued(&mut self, inbox: &mut mpsc::UnboundedReceiver<Vec<Waiting>>) {
        while let Ok(batches) = inbox.try_recv() {
            self.accept(batches);
        }
    }

    fn accept(&mut self, batches: Vec<Waiting>) {
        let now = Instant::now();
        // A request is answered when its last batch is durable, so splitting it between lanes gains nothing.
        let room =
            self.inline.bytes + batches.iter().map(Waiting::size).sum::<usize>() <= inline::MAX_FOLIO_BYTES;
        for mut batch in batches {
            self.arrivals += 1;
            batch.arrival = self.arrivals;
            if self.settings.inline
                && room
                && !self.in_upload_lane.contains_key(&batch.partition)
                && self.log.inline.take(batch.partition.topic, batch.size(), now)
            {
                self.inline.push(batch);
                continue;
            }
            if self.upload.batches.is_empty() {
                self.upload_due = now + Duration::from_millis(self.settings.max_delay_ms.into());
            }
            *self.in_upload_lane.entry(batch.partition).or_default() += 1;
            self.upload.push(batch);
        }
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

    fn start_commit(&mut self) {
        if self.committing.is_some() || (self.inline.batches.is_empty() && self.uploaded.is_empty()) {
            return;
        }
        let mut flushes = std::mem::take(&mut self.uploaded);
        if !self.inline.batches.is_empty() {
            flushes.insert(0, Flush::new(&self.log, self.namespace, self.inline.take(usize::MAX), true));
        }
        let (log, namespace, failures) =
            (self.log.clone(), self.namespace, std::mem::take(&mut self.failures));
        self.committing = Some(Box::pin(async move {
            let mut flushed = Flushed { failures, uploads: Vec::new() };
            let mut lane = log.lane(namespace).await;
            for flush in flushes {
                flush.commit(&log, &mut lane, &mut flushed).await;
            }
            flushed
        }));
    }

    fn finish_commit(&mut self, flushed: Flushed) {
        (self.committing, self.failures) = (None, flushed.failures);
        for partition in flushed.uploads {
            if let Entry::Occupied(mut count) = self.in_upload_lane.entry(partition) {
                *count.get_mut() -= 1;
                if *count.get() == 0 {
                    count.remove();
                }
            }
        }
        // A new failure reaches every batch that is here by now, and no later one.
        self.failures
            .values_mut()
            .filter(|(last, _)| *last == u64::MAX)
            .for_each(|(last, _)| *last = self.arrivals);
        if self.inline.batches.is_empty() {
            self.failures.retain(|(_, partition), _| self.in_upload_lane.contains_key(partition));
        }
    }
}
