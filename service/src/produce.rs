//! Appending.

use std::sync::Arc;

use bytes::Bytes;
use wings_metadata::Topic;
use wings_storage::{Append, Pending, Source};

use crate::topics::{check_writable, partition};
use crate::{Result, Scope};

/// A batch whose destination has been checked.
pub struct Produce(Append);

impl Produce {
    pub fn new(topic: Arc<Topic>, index: i32, batch: Bytes) -> Result<Self> {
        check_writable(&topic)?;
        Ok(Self(Append { partition: partition(&topic, index)?, topic, batch }))
    }
}

impl Scope {
    /// Checks the batches and queues those that pass; each is durable when its [`Pending`] resolves.
    pub async fn produce(
        &self,
        source: Source,
        batches: Vec<Produce>,
    ) -> Vec<wings_storage::Result<Pending>> {
        let appends = batches.into_iter().map(|Produce(append)| append).collect();
        self.service.log.append(&self.namespace, source, appends).await
    }

    /// An id for an idempotent producer. Its epoch starts at zero.
    pub async fn new_producer_id(&self) -> Result<i64> {
        Ok(self.metadata().new_producer_id(self.namespace.id).await?)
    }

    /// A partition's first offset, as last seen.
    pub async fn start_offset(&self, topic: &Topic, index: i32) -> Result<i64> {
        Ok(self.service.log.start_offset(partition(topic, index)?).await?)
    }
}
