//! Asking the broker that compacts a namespace to compact one topic now.

use serde::{Deserialize, Serialize};

use crate::error::SessionClosedSnafu;
use crate::kv::Key;
use crate::txn::{Txn, decode};
use crate::{ErrorKind, Event, Metadata, NamespaceId, ObjectId, Result, TopicId, keys};

type Outcome = std::result::Result<(), (ErrorKind, String)>;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CompactionRequest {
    /// From the session that waits. The request goes when that is closed.
    pub id: ObjectId,
    pub namespace: NamespaceId,
    pub topic: TopicId,
    outcome: Option<Outcome>,
}

fn key(id: ObjectId) -> Key {
    keys::compaction_requests().key((id.session, id.micros))
}

impl Metadata {
    /// Waits for the answer.
    pub async fn request_compaction(
        &self,
        id: ObjectId,
        namespace: NamespaceId,
        topic: TopicId,
    ) -> Result<Outcome> {
        let request = &CompactionRequest { id, namespace, topic, outcome: None };
        self.transact(|txn| async move {
            if !txn.exists(key(id)).await? {
                txn.put(key(id), request);
                txn.announce(|| Event::Work);
            }
            Ok(())
        })
        .await?;
        loop {
            let stored =
                self.transact(|txn| async move { txn.raw.get(vec![key(id)]).await }).await?.pop().flatten();
            let Some(stored) = stored else { return SessionClosedSnafu.fail() };
            if let Some(outcome) = decode::<CompactionRequest>(&stored)?.outcome {
                let withdraw = |txn: Txn| async move {
                    txn.clear(key(id));
                    Ok(())
                };
                return self.transact(withdraw).await.map(|()| outcome);
            }
            self.engine.watch(key(id), Some(stored)).await?;
        }
    }

    /// Those that have no answer yet.
    pub async fn compaction_requests(&self) -> Result<Vec<CompactionRequest>> {
        let mut requests: Vec<CompactionRequest> =
            self.scan_values(keys::compaction_requests().all()).await?;
        requests.retain(|request| request.outcome.is_none());
        Ok(requests)
    }

    pub async fn answer_compaction(&self, request: &CompactionRequest, outcome: Outcome) -> Result<()> {
        let answered = &CompactionRequest { outcome: Some(outcome), ..*request };
        self.transact(|txn| async move {
            if txn.exists(key(answered.id)).await? {
                txn.put(key(answered.id), answered);
            }
            Ok(())
        })
        .await
    }
}
