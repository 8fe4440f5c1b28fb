//! Uploads, and what becomes of those that are never committed.

use bytes::Bytes;
use wings_metadata::Object;

use super::Log;
use crate::Result;

/// Any more, and any that a crash makes the broker forget, are swept once its session has ended.
const MAX_STRAYS: usize = 100_000;
const STRAYS_PER_STEP: usize = 1000;

impl Log {
    /// Puts a new object in the store and has `commit` name it. If either surely fails, it is deleted later.
    pub async fn upload<T>(
        &self,
        object: Object,
        pieces: Vec<Bytes>,
        commit: impl Future<Output = wings_metadata::Result<T>>,
    ) -> Result<T> {
        let outcome: Result<T> = async {
            self.store.put(&object, pieces).await?;
            Ok(commit.await?)
        }
        .await;
        if outcome.as_ref().is_err_and(|error| !error.is_unknown_outcome()) {
            self.abandon(object);
        }
        outcome
    }

    /// Only notes it, since the metadata store may be what failed.
    pub(super) fn abandon(&self, object: Object) {
        let mut strays = self.strays.lock();
        if strays.len() < MAX_STRAYS {
            strays.push(object);
        }
    }

    /// Condemns some of the uploads that were abandoned, and returns whether there were any. One task
    /// at a time may call it.
    pub async fn condemn_strays(&self) -> Result<bool> {
        let step: Vec<Object> = self.strays.lock().iter().take(STRAYS_PER_STEP).copied().collect();
        if !step.is_empty() {
            self.metadata.abandon(&step).await?;
            self.strays.lock().drain(..step.len());
        }
        Ok(!step.is_empty())
    }
}
