//! The loop that removes what users asked to have removed: by retention, by DeleteRecords, or by key.

use std::sync::Arc;

use tokio::sync::mpsc;
use wings_metadata::config::Retention;
use wings_metadata::{Catalog, ErrorKind, Lane, NamespaceId, PartitionId, Topic, TrimStep};
use wings_storage::Log;

use crate::error::contain;
use crate::rewrite::Rewriter;
use crate::{CompactionOptions, Request, Result, Signals, retention, sleep_until};

/// The least time between two rounds that nothing urgent calls for.
const PACE_MS: i64 = 2000;
/// Looking for work takes at most one part in this many of the time, however many partitions there are.
const PACE_RATIO: i64 = 20;
const MAX_PACE_MS: i64 = 60_000;
const RETRY_MS: i64 = 30_000;

pub(crate) struct Janitor {
    log: Arc<Log>,
    catalog: Arc<Catalog>,
    lane: Lane,
    options: CompactionOptions,
    signals: Arc<Signals>,
    /// Whether a cleaning in this round has left more to do.
    busy: bool,
}

impl Janitor {
    pub fn new(
        log: Arc<Log>,
        catalog: Arc<Catalog>,
        options: CompactionOptions,
        signals: Arc<Signals>,
    ) -> Self {
        Self { lane: log.session().new_lane(), log, catalog, options, signals, busy: false }
    }

    fn now_ms(&self) -> i64 {
        self.log.metadata().now_ms()
    }

    pub async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Request>) {
        loop {
            let started_ms = self.now_ms();
            let outcome = self.round().await;
            let next_ms = self.or_retry(outcome);
            let pace_ms = (PACE_RATIO * (self.now_ms() - started_ms)).clamp(PACE_MS, MAX_PACE_MS);
            let earliest_ms = if std::mem::take(&mut self.busy) { 0 } else { self.now_ms() + pace_ms };
            let (log, signals) = (self.log.clone(), self.signals.clone());
            let due = async {
                tokio::select! {
                    () = signals.grown.notified() => {}
                    () = sleep_until(&log, next_ms) => {}
                }
                sleep_until(&log, earliest_ms).await;
            };
            tokio::select! {
                biased;
                Some((topic, reply)) = inbox.recv() => drop(reply.send(contain(self.finish(&topic)).await)),
                () = signals.janitor.notified() => {}
                () = due => {}
            }
        }
    }

    /// One failing partition must not hold up the others.
    fn or_retry(&self, outcome: Result<i64>) -> i64 {
        match outcome {
            Ok(next_ms) => next_ms,
            Err(error) if error.kind() == ErrorKind::NotFound => i64::MAX,
            Err(error) => {
                tracing::error!(%error, "cannot apply a cleanup policy, and will try again");
                self.now_ms() + RETRY_MS
            }
        }
    }

    /// Returns when there will be more to do.
    async fn round(&mut self) -> Result<i64> {
        let (members, mut next_ms) = (self.log.cluster().members(), i64::MAX);
        for namespace in self.log.metadata().namespaces().await? {
            if !members.compacts(namespace.id) {
                continue;
            }
            let topics = self.catalog.list(namespace.id).await?;
            for topic in topics.iter().filter(|topic| has_policy(topic)) {
                for partition in topic.partition_ids() {
                    let outcome = contain(self.apply_policy(topic, partition, false)).await;
                    next_ms = next_ms.min(self.or_retry(outcome));
                }
            }
        }
        for (namespace, partition) in self.log.metadata().trims().await? {
            if members.compacts(namespace) {
                let outcome = contain(self.trim(namespace, partition)).await;
                next_ms = next_ms.min(self.or_retry(outcome.map(|()| i64::MAX)));
            }
        }
        Ok(next_ms)
    }

    /// Does all that the topic's policy allows by now.
    async fn finish(&mut self, topic: &Topic) -> Result<()> {
        for partition in topic.partition_ids() {
            let end = self.log.watermarks(partition).await?.compacted_end;
            self.apply_policy(topic, partition, true).await?;
            // Under load there may always be more to clean, so this stops at what was there at first.
            while std::mem::take(&mut self.busy) && self.log.metadata().cleaning(partition).await?.end < end {
                self.apply_policy(topic, partition, true).await?;
            }
        }
        for (namespace, partition) in self.log.metadata().trims().await? {
            if partition.topic == topic.id {
                self.trim(namespace, partition).await?;
            }
        }
        Ok(())
    }

    async fn apply_policy(&mut self, topic: &Topic, partition: PartitionId, forced: bool) -> Result<i64> {
        let mut next_ms = i64::MAX;
        if let Some(retention) = limits(topic) {
            let (marks, pieces) = self.log.pieces(partition, false).await?;
            let start;
            (start, next_ms) = retention::apply(retention, marks, &pieces, self.now_ms());
            if start > marks.start && self.is_current(topic).await? {
                self.log.delete_below(topic.namespace, partition, Some(start)).await?;
            }
        }
        if let Some(policy) = &topic.config.cleaning
            && self.is_current(topic).await?
        {
            let mut rewriter = Rewriter { log: &self.log, lane: &mut self.lane, topic, partition };
            let due_ms = rewriter.clean(policy, self.options, forced).await?;
            if due_ms <= self.now_ms() {
                self.busy = true;
                self.signals.runner.notify_one();
            }
            next_ms = next_ms.min(due_ms);
        }
        Ok(next_ms)
    }

    /// A round can be long, and a user may have withdrawn a policy since it began.
    async fn is_current(&self, topic: &Topic) -> Result<bool> {
        let current = self.catalog.by_id(topic.namespace, topic.id).await?;
        Ok(current.is_some_and(|current| current.config.overrides() == topic.config.overrides()))
    }

    /// Drops what is stored below the partition's start.
    async fn trim(&mut self, namespace: NamespaceId, partition: PartitionId) -> Result<()> {
        loop {
            let step = self.log.metadata().trim(namespace, partition).await?;
            self.signals.runner.notify_one();
            match step {
                TrimStep::More => {}
                TrimStep::Done => return Ok(()),
                TrimStep::Rewrite { entry, start } => {
                    if let Some(topic) = &self.catalog.by_id(namespace, partition.topic).await? {
                        Rewriter { log: &self.log, lane: &mut self.lane, topic, partition }
                            .drop_below(entry, start)
                            .await?;
                    }
                }
            }
        }
    }
}

fn limits(topic: &Topic) -> Option<Retention> {
    topic.config.retention.filter(|retention| *retention != Retention::default())
}

fn has_policy(topic: &Topic) -> bool {
    limits(topic).is_some() || topic.config.cleaning.is_some()
}
