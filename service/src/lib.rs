//! What both front ends call: administration, appends, and reads through views.

mod error;
mod fetch;
mod produce;
mod topics;
mod views;

use std::collections::HashMap;
use std::sync::Arc;

pub use error::{Error, Result};
pub use fetch::{Fetch, Fetched, OffsetQuery, PartitionFetch, PartitionRecords};
use parking_lot::Mutex;
pub use produce::Produce;
use tokio::sync::Semaphore;
pub use topics::{TopicSpec, TopicStatus};
use wings_compaction::Compactor;
use wings_metadata::{Catalog, DEFAULT_NAME, Metadata, Namespace, TopicId};
use wings_query::Predicate;
use wings_storage::{Cpu, Log};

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
    predicates: Mutex<HashMap<TopicId, Arc<Predicate>>>,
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
    ) -> Arc<Self> {
        let responses = Arc::new(Semaphore::new(options.response_bytes));
        Arc::new(Self {
            log,
            catalog,
            compactor,
            options,
            responses,
            compiler: Cpu::new(1),
            predicates: Mutex::default(),
        })
    }

    /// The scope of a caller who has not logged in.
    pub async fn default_scope(self: &Arc<Self>) -> Result<Scope> {
        let namespace = self.log.metadata().namespace(DEFAULT_NAME, DEFAULT_NAME).await?;
        Ok(Scope { service: self.clone(), namespace: Arc::new(namespace) })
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
