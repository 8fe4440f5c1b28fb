//! What both front ends call: administration, appends, coordinators, and reads through views.

mod admin;
mod cluster;
mod error;
mod fetch;
pub mod group;
mod groups;
mod housekeeping;
mod produce;
#[cfg(test)]
mod tests;
mod topics;
mod transactions;
mod views;

use std::collections::HashMap;
use std::sync::Arc;

pub use admin::{ConfigChange, ConfigEdit};
pub use cluster::Routes;
pub use error::{Error, Result};
pub use fetch::{Fetch, Fetched, OffsetQuery, PartitionFetch, PartitionRecords};
pub use groups::{NewOffset, OffsetCommit};
use parking_lot::Mutex;
pub use produce::Produce;
use tokio::sync::Semaphore;
use tokio_util::sync::{CancellationToken, DropGuard};
pub use topics::{TopicSpec, TopicStatus, is_internal};
use wings_compaction::Compactor;
use wings_metadata::{Catalog, DEFAULT_NAME, Metadata, Namespace, NamespaceId, TopicId};
use wings_query::Predicate;
use wings_storage::{Cpu, Log};

use crate::groups::Groups;

/// The longest name of a group, transactional id, member or protocol. Some of them are part of a key.
pub const MAX_NAME_BYTES: usize = 4096;

#[derive(Debug, Clone, Copy)]
pub struct ServiceOptions {
    pub auto_create_topics: bool,
    pub default_partitions: i32,
    /// What all fetched records that have not been sent may hold together.
    pub response_bytes: usize,
}

pub struct Service {
    log: Arc<Log>,
    catalog: Arc<Catalog>,
    compactor: Compactor,
    options: ServiceOptions,
    responses: Arc<Semaphore>,
    /// Compiles schemas and predicates.
    compiler: Cpu,
    predicates: Mutex<HashMap<(NamespaceId, TopicId), Arc<Predicate>>>,
    groups: Arc<Groups>,
    _stop: DropGuard,
}

/// The service as one caller sees it: a single namespace.
#[derive(Clone)]
pub struct Scope {
    service: Arc<Service>,
    namespace: Arc<Namespace>,
}

impl Service {
    pub fn new(
        log: Arc<Log>,
        catalog: Arc<Catalog>,
        compactor: Compactor,
        options: ServiceOptions,
        stop: &CancellationToken,
    ) -> Arc<Self> {
        let stop = stop.child_token();
        Arc::new(Self {
            groups: Groups::new(log.metadata().clone(), log.cluster().clone(), stop.clone()),
            log,
            catalog,
            compactor,
            options,
            responses: Arc::new(Semaphore::new(options.response_bytes)),
            compiler: Cpu::new(1),
            predicates: Mutex::default(),
            _stop: stop.drop_guard(),
        })
    }

    /// The scope of a caller who has not logged in.
    pub async fn default_scope(self: &Arc<Self>) -> Result<Scope> {
        Ok(self.scope(self.log.metadata().namespace(DEFAULT_NAME, DEFAULT_NAME).await?))
    }

    fn scope(self: &Arc<Self>, namespace: Namespace) -> Scope {
        Scope { service: self.clone(), namespace: Arc::new(namespace) }
    }
}

impl Scope {
    pub fn options(&self) -> &ServiceOptions {
        &self.service.options
    }

    /// The id under which Kafka clients know the namespace, which to them is a whole cluster.
    pub fn cluster_id(&self) -> uuid::Uuid {
        self.namespace.id
    }

    pub fn now_ms(&self) -> i64 {
        self.metadata().now_ms()
    }

    fn metadata(&self) -> &Metadata {
        self.service.log.metadata()
    }
}
