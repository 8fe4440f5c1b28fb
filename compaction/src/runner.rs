//! The loop: look for work, do it, and sleep until more is due or something is committed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, mpsc, oneshot};
use wings_metadata::{Catalog, FolioId, Lane, Members, Namespace, NamespaceId, ObjectId, PartitionId, Topic};
use wings_storage::Log;

use crate::backlog::{Backlog, Scan};
use crate::error::contain;
use crate::job::Worker;
use crate::plan::Plan;
use crate::{CompactionOptions, Error, Request, Result, Signals, garbage, sleep_until};

/// How long after a commit the backlog is looked at.
const PACE: Duration = Duration::from_millis(500);
/// How long something that failed is left alone.
const REST_MS: i64 = 30_000;
const RETRY_MS: i64 = 5000;
/// Scans of a queue start this far before its oldest entry can be, to skip what has been deleted from it.
const LOOK_BACK_MS: i64 = 5000;
/// An entry that came later still than that is found by a scan from the start, at most this long after.
const FULL_SCAN_MS: i64 = 5 * 60 * 1000;

/// A user waiting for a topic to be compacted up to these offsets.
struct Wanted {
    topic: Arc<Topic>,
    ends: Vec<i64>,
    reply: oneshot::Sender<Result<()>>,
}

pub(crate) struct Runner {
    log: Arc<Log>,
    catalog: Arc<Catalog>,
    lane: Mutex<Lane>,
    /// As the last round saw them.
    members: Arc<Members>,
    options: CompactionOptions,
    signals: Arc<Signals>,
    swept: bool,
    wanted: Vec<Wanted>,
    /// Until when each is left alone.
    resting_partitions: HashMap<PartitionId, i64>,
    resting_folios: HashMap<FolioId, i64>,
    folios_from: HashMap<NamespaceId, ObjectId>,
    condemned_from_ms: i64,
    full_scan_ms: i64,
}

impl Runner {
    pub fn new(
        log: Arc<Log>,
        catalog: Arc<Catalog>,
        options: CompactionOptions,
        signals: Arc<Signals>,
    ) -> Self {
        Self {
            lane: log.session().new_lane().into(),
            members: log.cluster().members(),
            log,
            catalog,
            options,
            signals,
            swept: false,
            wanted: Vec::new(),
            resting_partitions: HashMap::new(),
            resting_folios: HashMap::new(),
            folios_from: HashMap::new(),
            condemned_from_ms: 0,
            full_scan_ms: i64::MAX,
        }
    }

    fn now_ms(&self) -> i64 {
        self.log.metadata().now_ms()
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        loop {
            let next_ms = contain(self.round()).await.unwrap_or_else(|error| {
                tracing::warn!(%error, "compaction failed, and will be tried again");
                self.fail_wanted(error, |_| true);
                self.now_ms() + RETRY_MS
            });
            let (log, signals) = (self.log.clone(), self.signals.clone());
            let committed = async {
                log.committed().await;
                self.full_scan_ms = self.full_scan_ms.min(log.metadata().now_ms() + FULL_SCAN_MS);
                signals.grown.notify_one();
                tokio::time::sleep(PACE).await;
            };
            tokio::select! {
                biased;
                Some(request) = inbox.recv() => self.accept(request).await,
                () = committed => {}
                () = signals.runner.notified() => {}
                () = sleep_until(&log, next_ms) => {}
            }
        }
    }

    async fn accept(&mut self, (topic, reply): Request) {
        let partitions: Vec<_> = topic.partition_ids().collect();
        match self.log.metadata().watermarks(&partitions).await {
            Ok(marks) => {
                let ends = marks.iter().map(|marks| marks.map_or(0, |marks| marks.stable)).collect();
                self.wanted.push(Wanted { topic, ends, reply });
                self.resting_partitions.clear();
                self.resting_folios.clear();
                self.full_scan_ms = i64::MIN;
            }
            Err(error) => drop(reply.send(Err(error.into()))),
        }
    }

    /// Does some of the work that is due, and returns when there will be more.
    async fn round(&mut self) -> Result<i64> {
        let now_ms = self.now_ms();
        self.resting_partitions.retain(|_, until_ms| *until_ms > now_ms);
        self.resting_folios.retain(|_, until_ms| *until_ms > now_ms);
        let members = self.log.cluster().members();
        self.swept &= Arc::ptr_eq(&members, &self.members);
        self.members = members.clone();
        // Other brokers' clocks may differ, so what they add to a queue can be anywhere in it.
        if self.full_scan_ms <= now_ms || self.log.metadata().is_shared() {
            (self.folios_from, self.condemned_from_ms, self.full_scan_ms) = (HashMap::new(), 0, i64::MAX);
        }

        let mut next_ms = i64::MAX;
        // Deleting comes first: on a full disk it is what lets the rest succeed.
        if members.collects_garbage() {
            self.log.metadata().purge_deleted_topics().await?;
            match garbage::collect(&self.log, self.condemned_from_ms).await {
                Ok((oldest_ms, more_ms)) => {
                    self.condemned_from_ms = oldest_ms.unwrap_or(now_ms).min(now_ms - LOOK_BACK_MS);
                    next_ms = more_ms;
                }
                Err(error) => {
                    tracing::warn!(%error, "cannot delete unused objects, and will try again");
                    next_ms = now_ms + RETRY_MS;
                }
            }
        }
        for Namespace { id, .. } in self.log.metadata().namespaces().await? {
            if members.compacts(id) || self.wanted.iter().any(|wanted| wanted.topic.namespace == id) {
                next_ms = next_ms.min(self.compact(id).await?);
            }
        }
        if members.collects_garbage() && !self.swept {
            garbage::sweep(&self.log).await?;
            (self.swept, next_ms) = (true, now_ms);
        }
        let resting = self.resting_partitions.values().chain(self.resting_folios.values());
        Ok(resting.copied().chain([next_ms, self.full_scan_ms]).min().unwrap_or(next_ms))
    }

    /// Runs one job if one is due, and returns when the next is.
    async fn compact(&mut self, namespace: NamespaceId) -> Result<i64> {
        let (now_ms, job_bytes) = (self.now_ms(), self.options.job_bytes);
        let backlog = self.backlog(namespace, now_ms).await?;
        let job = match backlog.plan(job_bytes, now_ms) {
            Plan::Run(job) => job,
            Plan::Wait { until_ms } => {
                self.answer_wanted(|wanted| wanted.topic.namespace == namespace);
                return Ok(until_ms);
            }
        };
        let (log, catalog) = (&*self.log, &*self.catalog);
        let worker = Worker { log, catalog, lane: &self.lane, namespace, job_bytes };
        let leftovers = worker.run(&backlog, &job).await?;

        self.signals.grown.notify_one();
        let until_ms = self.now_ms() + REST_MS;
        self.resting_folios.extend(leftovers.kept.into_iter().map(|folio| (folio, until_ms)));
        for (partition, error) in leftovers.failed {
            tracing::error!(%error, %partition, "cannot compact a partition");
            self.resting_partitions.insert(partition, until_ms);
            self.fail_wanted(error, |wanted| wanted.topic.id == partition.topic);
        }
        self.answer_finished().await?;
        Ok(now_ms)
    }

    async fn backlog(&mut self, namespace: NamespaceId, now_ms: i64) -> Result<Backlog> {
        let scan = Scan {
            metadata: self.log.metadata(),
            catalog: &self.catalog,
            namespace,
            job_bytes: self.options.job_bytes,
        };
        let from = self.folios_from.entry(namespace).or_default();
        let mut backlog = scan.load(*from, |folio| self.resting_folios.contains_key(folio)).await?;
        let recent = ObjectId { micros: (now_ms - LOOK_BACK_MS).max(0) as u64 * 1000, session: 0 };
        *from = backlog.oldest.map_or(recent, |oldest| oldest.min(recent));

        let seen = backlog.inline_bytes();
        self.log.set_inline_bytes(namespace, |held| if backlog.full { held.max(seen) } else { seen }).await?;
        for (id, state) in &mut backlog.partitions {
            let wanted = self.wanted.iter().filter(|wanted| wanted.topic.id == id.topic);
            state.wanted_end =
                wanted.filter_map(|wanted| wanted.ends.get(id.index as usize)).copied().max().unwrap_or(0);
            state.resting = self.resting_partitions.contains_key(id);
        }
        Ok(backlog)
    }

    /// Answers those whose offsets are compacted, since under load there may always be another job.
    async fn answer_finished(&mut self) -> Result<()> {
        for at in (0..self.wanted.len()).rev() {
            let Wanted { topic, ends, .. } = &self.wanted[at];
            let marks = self.log.metadata().watermarks(&topic.partition_ids().collect::<Vec<_>>()).await?;
            if marks
                .iter()
                .zip(ends)
                .all(|(marks, end)| marks.is_none_or(|marks| marks.compacted_end >= *end))
            {
                let _ = self.wanted.remove(at).reply.send(Ok(()));
            }
        }
        Ok(())
    }

    fn answer_wanted(&mut self, which: impl Fn(&Wanted) -> bool) {
        self.wanted.extract_if(.., |wanted| which(wanted)).for_each(|wanted| drop(wanted.reply.send(Ok(()))));
    }

    fn fail_wanted(&mut self, error: Error, which: impl Fn(&Wanted) -> bool) {
        let error = Arc::new(error);
        for wanted in self.wanted.extract_if(.., |wanted| which(wanted)) {
            let _ = wanted.reply.send(Err(Error::Job { source: error.clone() }));
        }
    }
}
