//! What happens with no request: transactions time out, and idle state expires, at Kafka's default ages.

use std::sync::Arc;
use std::time::Duration;

use wings_metadata::Operation;

use crate::{Result, Service};

const PACE: Duration = Duration::from_secs(1);
const EXPIRY_CHECK: Duration = Duration::from_secs(10 * 60);
pub(crate) const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const PRODUCER_EXPIRY_MS: i64 = DAY_MS;
const TRANSACTIONAL_ID_EXPIRY_MS: i64 = 7 * DAY_MS;

impl Service {
    /// Never returns.
    pub async fn keep_house(self: &Arc<Self>) {
        let expire = || async {
            let mut members = self.log.cluster().subscribe();
            self.expire().await?;
            let _ = tokio::time::timeout(EXPIRY_CHECK, members.changed()).await;
            Ok(())
        };
        let condemn = || async {
            if self.log.condemn_strays().await? {
                self.compactor.wake();
            }
            Ok(())
        };
        tokio::join!(
            repeat("end overdue transactions", PACE, || self.end_overdue_transactions()),
            repeat("expire idle state", PACE, expire),
            repeat("note failed uploads", PACE, condemn),
            repeat("forget deleted topics", EXPIRY_CHECK, || self.forget_deleted_topics()),
        );
    }

    pub(crate) async fn end_overdue_transactions(&self) -> Result<()> {
        let members = self.log.cluster().members();
        for (namespace, id) in self.log.metadata().overdue_transactions().await? {
            if members.coordinates(&id)
                && let Err(error) = self.log.coordinate(namespace, &id, Operation::Expire).await
            {
                tracing::warn!(%error, id, "cannot end an overdue transaction, and will try again");
            }
        }
        Ok(())
    }

    /// It also loads this broker's groups, which after a restart or a failover starts the timers of
    /// members that never return.
    pub(crate) async fn expire(self: &Arc<Self>) -> Result<()> {
        let (metadata, now_ms) = (self.log.metadata(), self.log.metadata().now_ms());
        for namespace in metadata.namespaces().await? {
            let scope = self.scope(namespace);
            for group in scope.groups().await? {
                if let Err(error) = scope.expire_offsets(&group.name).await {
                    tracing::warn!(%error, group = group.name, "cannot expire a group's offsets");
                }
            }
            if !scope.members().coordinates(&scope.namespace.id.to_string()) {
                continue;
            }
            metadata
                .expire_transactional_ids(scope.namespace.id, now_ms - TRANSACTIONAL_ID_EXPIRY_MS)
                .await?;
            for topic in scope.topics().await? {
                metadata.expire_producers(topic.id, now_ms - PRODUCER_EXPIRY_MS).await?;
                tokio::task::yield_now().await;
            }
        }
        Ok(())
    }

    /// Drops what is remembered of deleted topics and views, and wakes their readers.
    pub(crate) async fn forget_deleted_topics(&self) -> Result<()> {
        self.log.forget_deleted_topics().await?;
        let views: Vec<_> = self.predicates.lock().keys().copied().collect();
        for (namespace, id) in views {
            if self.catalog.by_id(namespace, id).await?.is_none() {
                self.predicates.lock().remove(&(namespace, id));
            }
        }
        Ok(())
    }
}

pub(crate) async fn repeat<F: Future<Output = Result<()>>>(
    what: &str,
    pause: Duration,
    task: impl Fn() -> F,
) {
    loop {
        if let Err(error) = task().await {
            tracing::warn!(%error, "cannot {what}, and will try again");
        }
        tokio::time::sleep(pause).await;
    }
}
