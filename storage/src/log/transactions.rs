//! Ending transactions, which appends markers.

use std::sync::Arc;

use wings_metadata::{NamespaceId, Operation, ProducerEpoch};

use super::Log;
use crate::{Error, Result};

impl Log {
    /// Carries out `operation` on a transactional id, and returns who its producer is afterwards.
    pub async fn coordinate(
        self: &Arc<Self>,
        namespace: NamespaceId,
        id: &str,
        operation: Operation,
    ) -> Result<Option<ProducerEpoch>> {
        let (log, id) = (self.clone(), id.to_owned());
        // In a task of its own, so that readers hear of the markers even if the caller goes away.
        let steps = self.tasks.spawn(async move {
            loop {
                let step =
                    log.turns(namespace).write().await.transaction_step(namespace, &id, operation).await;
                let progress = step.map_err(Error::from).inspect_err(|error| log.doubt_tails(error))?;
                log.publish(&progress.heads);
                if !progress.unfinished {
                    return Ok(progress.producer);
                }
            }
        });
        steps.await.unwrap_or(Err(Error::Stopped))
    }
}
