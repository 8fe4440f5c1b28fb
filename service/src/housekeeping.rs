//! What happens with no request: transactions time out, and idle state expires, at Kafka's default ages.

use std::sync::Arc;
use std::time::Duration;

use wings_metadata::Operation;

use crate::{Result, Service};

const TRANSACTION_CHECK: Duration = Duration::from_secs(1);
const EXPIRY_CHECK: Duration = Duration::from_secs(10 * 60);
pub(crate) const DAY_MS: i64 = 24 * 60 * 60 * 1000;
const PRODUCER_EXPIRY_MS: i64 = DAY_MS;
const TRANSACTIONAL_ID_EXPIRY_MS: i64 = 7 * DAY_MS;

impl Service {
    /// Never returns.
    pub async fn keep_house(self: &Arc<Self>) {
        tokio::join!(
            repeat("end overdue transactions", TRANSACTION_CHECK, || self.end_overdue_transactions()),
            repeat("expire idle state", EXPIRY_CHECK, || self.expire()),
        );
    }

    pub(crate) async fn end_overdue_transactions(&self) -> Result<()> {
        for (namespace, id) in self.log.metadata().overdue_transactions().await? {
            self.log.coordinate(namespace, &id, Operation::Expire).await?;
        }
        Ok(())
    }

    /// It also loads every group, which after a restart starts the timers of members that never return.
    pub(crate) async fn expire(self: &Arc<Self>) -> Result<()> {
        let (metadata, now_ms) = (self.log.metadata(), self.log.metadata().now_ms());
        for namespace in metadata.namespaces().await? {
            let scope = self.scope(namespace);
            for group in scope.groups().await? {
                scope.expire_offsets(&group.name).await?;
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
}

async fn repeat<F: Future<Output = Result<()>>>(what: &str, pause: Duration, task: impl Fn() -> F) {
    loop {
        if let Err(error) = task().await {
            tracing::warn!(%error, "cannot {what}, and will try again");
        }
        tokio::time::sleep(pause).await;
    }
}
