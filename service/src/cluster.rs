//! This broker among the others: whose work is whose, and keeping up with what they do.

use std::sync::Arc;
use std::time::Duration;

use snafu::ensure;
use tokio::sync::Notify;
use tokio::time::Instant;
use wings_metadata::{Event, Feed, Member, Members, PartitionId, Role, Topic};

use crate::error::{ForwardedSnafu, NoCompactorSnafu, NotLeaderSnafu};
use crate::housekeeping::repeat;
use crate::{Result, Scope, Service};

const RETRY: Duration = Duration::from_millis(200);
/// Events stay in the feed at least this long. A broker that is further behind empties its caches.
const FEED_AGE: Duration = Duration::from_secs(10);
/// The least time between two reads of the feed, which bounds what each broker asks of the store.
const FEED_PACE: Duration = Duration::from_millis(1);

/// Where one client's requests belong.
pub struct Routes<'a> {
    pub members: Arc<Members>,
    pub zone: Option<&'a str>,
}

impl Routes<'_> {
    pub fn leader(&self, topic: &Topic, index: i32) -> Option<&Member> {
        let (partition, role) = work(topic, index);
        self.members.leader(partition, role, self.zone)
    }

    /// Fails if the client should take a partition to another broker.
    pub fn check(&self, topic: &Topic, index: i32) -> Result<()> {
        let (partition, role) = work(topic, index);
        ensure!(
            topic.partition(index).is_none() || !self.members.redirects(partition, role, self.zone),
            NotLeaderSnafu
        );
        Ok(())
    }
}

/// A view goes by its source's partition, so that the views of one topic share what is decoded.
fn work(topic: &Topic, index: i32) -> (PartitionId, Role) {
    let role = if topic.view.is_some() { Role::Query } else { Role::Broker };
    (PartitionId { topic: topic.stored().id, index }, role)
}

impl Scope {
    pub fn members(&self) -> Arc<Members> {
        self.service.log.cluster().members()
    }

    /// Why no object is being deleted. Garbage collection is on if there is no reason.
    pub async fn garbage_holds(&self) -> Result<Vec<String>> {
        Ok(self.metadata().garbage_holds().await?)
    }

    pub async fn resume_garbage_collection(&self) -> Result<()> {
        self.metadata().release_garbage(None).await?;
        self.service.compactor.wake();
        Ok(())
    }

    /// Has the broker that compacts the namespace compact `topic`, and waits for it.
    pub(crate) async fn compact_anywhere(&self, topic: &Arc<Topic>) -> Result<()> {
        let members = self.members();
        ensure!(members.compactor(topic.namespace).is_some(), NoCompactorSnafu);
        if members.compacts(topic.namespace) {
            return Ok(self.service.compactor.compact(topic.clone()).await?);
        }
        let id = self.service.log.session().new_object();
        let outcome = self.metadata().request_compaction(id, topic.namespace, topic.id).await?;
        outcome.or_else(|(kind, message)| ForwardedSnafu { kind, message }.fail())
    }
}

impl Service {
    /// Heartbeats, and follows the other brokers through `feed`, which was opened before anything was
    /// cached. Never returns.
    pub async fn follow_cluster(&self, feed: Feed) {
        if !self.log.metadata().is_shared() {
            return std::future::pending().await;
        }
        let asked = Notify::new();
        let members = async {
            let mut members = self.log.cluster().subscribe();
            while members.changed().await.is_ok() {
                self.compactor.wake();
                asked.notify_one();
            }
        };
        let requests = || async {
            self.compact_for_others().await?;
            asked.notified().await;
            Ok(())
        };
        tokio::join!(
            self.log.cluster().run(),
            members,
            self.follow_feed(feed, &asked),
            repeat("compact for another broker", RETRY, requests),
            repeat("follow changes to topics", RETRY, || async { Ok(self.catalog.follow().await?) }),
        );
    }

    async fn follow_feed(&self, mut feed: Feed, asked: &Notify) {
        let mut old = (Instant::now(), feed.position().to_vec());
        loop {
            let started = Instant::now();
            match feed.next().await {
                Ok(events) => self.hear(&events, asked).await,
                Err(error) => {
                    tracing::warn!(%error, "cannot follow the other brokers, and will try again");
                    tokio::time::sleep(RETRY).await;
                }
            }
            if old.0.elapsed() >= FEED_AGE {
                let (_, position) = std::mem::replace(&mut old, (Instant::now(), feed.position().to_vec()));
                // Any broker's next trim makes up for one that fails.
                let _ = self.log.metadata().trim_feed(&position).await;
            }
            tokio::time::sleep_until(started + FEED_PACE).await;
        }
    }

    async fn hear(&self, events: &[Event], asked: &Notify) {
        events.iter().for_each(|event| self.log.hear(event));
        let has_work = events.iter().any(|event| matches!(event, Event::Work | Event::Missed));
        if has_work {
            self.catalog.invalidate();
            asked.notify_one();
            let _ = self.forget_deleted_topics().await;
        }
        if has_work || events.iter().any(|event| matches!(event, Event::Deleted { .. })) {
            self.compactor.wake();
        }
    }

    async fn compact_for_others(&self) -> Result<()> {
        for request in self.log.metadata().compaction_requests().await? {
            if self.log.cluster().members().compacts(request.namespace) {
                let outcome = match self.catalog.by_id(request.namespace, request.topic).await? {
                    Some(topic) => self.compactor.compact(topic).await,
                    None => Ok(()),
                };
                let outcome = outcome.map_err(|error| (error.kind(), error.to_string()));
                self.log.metadata().answer_compaction(&request, outcome).await?;
            }
        }
        Ok(())
    }
}
