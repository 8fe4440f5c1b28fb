//! What this crate's tests share: a store with faults, a topic, and batches.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;

use crate::kv::{Embedded, Engine, Key, KeyRange, Order, Transaction};
use crate::*;

/// How a commit with an unknown outcome really ends.
#[derive(Debug, Clone, Copy)]
pub enum Unknown {
    Landed,
    Lost,
    /// It reaches the store just before the next commit does.
    Late,
}

#[derive(Default)]
pub struct Faults {
    pub planned: Mutex<VecDeque<Unknown>>,
    delayed: Mutex<Option<Arc<dyn Transaction>>>,
}

struct Faulty<T>(T, Arc<Faults>);

/// FoundationDB in a build with it, under a prefix of its own; otherwise the embedded engine.
pub fn engine(folder: &std::path::Path) -> Arc<dyn Engine> {
    #[cfg(feature = "foundationdb")]
    if let Some(file) = std::env::var_os("FDB_CLUSTER_FILE") {
        return Arc::new(kv::FoundationDb::open(file.as_ref(), &uuid::Uuid::new_v4().to_string()).unwrap());
    }
    Arc::new(Embedded::open(folder).unwrap())
}

#[async_trait]
impl Engine for Faulty<Arc<dyn Engine>> {
    fn is_shared(&self) -> bool {
        true
    }

    fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(Faulty::<Arc<dyn Transaction>>(self.0.begin()?.into(), self.1.clone())))
    }

    async fn watch(&self, key: Key, seen: Option<Bytes>) -> Result<()> {
        self.0.watch(key, seen).await
    }
}

#[async_trait]
impl Transaction for Faulty<Arc<dyn Transaction>> {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.0.get(keys).await
    }

    async fn range(&self, range: KeyRange, limit: usize, order: Order) -> Result<Vec<(Bytes, Bytes)>> {
        assert!(range.start <= range.end, "FoundationDB refuses an inverted range");
        self.0.range(range, limit, order).await
    }

    fn set(&self, key: Key, value: Bytes) {
        self.0.set(key, value);
    }

    fn append(&self, prefix: Key, value: Bytes) {
        self.0.append(prefix, value);
    }

    fn clear(&self, key: Key) {
        self.0.clear(key);
    }

    fn clear_range(&self, range: KeyRange) {
        assert!(range.start <= range.end, "FoundationDB refuses an inverted range");
        self.0.clear_range(range);
    }

    async fn commit(&self) -> Result<()> {
        let (delayed, fault) = (self.1.delayed.lock().take(), self.1.planned.lock().pop_front());
        if let Some(delayed) = delayed {
            let _ = delayed.commit().await;
        }
        match fault {
            None => return self.0.commit().await,
            Some(Unknown::Landed) => drop(self.0.commit().await),
            Some(Unknown::Lost) => {}
            Some(Unknown::Late) => *self.1.delayed.lock() = Some(self.0.clone()),
        }
        Err(Error::UnknownOutcome)
    }
}

pub struct Fixture {
    pub metadata: Metadata,
    pub catalog: Catalog,
    pub cluster: Arc<Cluster>,
    pub session: Arc<Session>,
    pub lane: Lane,
    pub namespace: NamespaceId,
    pub topic: Arc<Topic>,
    pub faults: Arc<Faults>,
    pub now_ms: Arc<AtomicI64>,
    _folder: tempfile::TempDir,
}

impl Fixture {
    pub async fn new(partitions: i32) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let (faults, now_ms) = (Arc::<Faults>::default(), Arc::new(AtomicI64::new(1_000_000)));
        let engine = Faulty(engine(folder.path()), faults.clone());
        let clock = {
            let now_ms = now_ms.clone();
            Clock::new(move || now_ms.load(Ordering::Relaxed))
        };
        let metadata = Metadata::open(Arc::new(engine), clock).await.unwrap();
        let namespace = metadata.namespace(DEFAULT_NAME, DEFAULT_NAME).await.unwrap().id;
        let catalog = Catalog::new(metadata.clone());
        let topic = catalog.create(namespace, &new_topic("t", partitions)).await.unwrap();
        let cluster = Cluster::join(metadata.clone(), BrokerInfo::default()).await.unwrap();
        let session = cluster.session().clone();
        let lane = session.new_lane();
        Self { metadata, catalog, cluster, session, lane, namespace, topic, faults, now_ms, _folder: folder }
    }

    pub fn advance(&self, ms: i64) {
        self.now_ms.fetch_add(ms, Ordering::Relaxed);
    }

    pub fn partition(&self, index: i32) -> PartitionId {
        self.topic.partition(index).unwrap()
    }

    /// Two records for partition 0, from the producer with this id, epoch and first sequence.
    pub fn batch(&self, producer: Option<(i64, i16, i32)>) -> BatchInfo {
        BatchInfo {
            partition: self.partition(0),
            position: 0,
            len: 100,
            crc: 7,
            records: 2,
            max_timestamp: 5,
            schema: None,
            transaction: None,
            producer: producer.map(|(id, epoch, first_sequence)| Producer { id, epoch, first_sequence }),
        }
    }

    pub fn new_folio(&self) -> FolioCommit {
        let folio = FolioId { object: self.session.new_object(), inline: false };
        FolioCommit { namespace: self.namespace, folio, bytes: 1000, inline: None }
    }

    /// Commits one folio, and returns each batch's base offset.
    pub async fn commit(&mut self, mut batches: Vec<BatchInfo>) -> Vec<Result<i64, Refusal>> {
        (0..).zip(&mut batches).for_each(|(index, batch)| batch.position = index * 100);
        let committed = self.lane.commit_folio(&self.new_folio(), 0, &batches).await.unwrap();
        let offset = |verdict| match verdict {
            Verdict::Written { base_offset, .. } => Ok(base_offset),
            Verdict::Refused(refusal) => Err(refusal),
        };
        committed.verdicts.into_iter().map(offset).collect()
    }

    pub async fn locate(&self, offset: i64, committed_only: bool) -> Located {
        let lookup = Lookup { partition: self.partition(0), offset, max_bytes: usize::MAX, committed_only };
        self.metadata.locate(&lookup).await.unwrap().unwrap()
    }

    /// The offsets of partition 0's extents from `offset` on.
    pub async fn extents(&self, offset: i64) -> Vec<(i64, i64)> {
        let Pieces::Extents(extents) = self.locate(offset, false).await.pieces else { panic!("compacted") };
        extents.iter().map(|extent| (extent.base_offset, extent.end_offset)).collect()
    }
}

pub fn new_topic(name: &str, partitions: i32) -> NewTopic {
    let config = TopicConfig::new(Default::default()).unwrap();
    NewTopic { name: name.into(), partitions, config, schema: None, view: None }
}
