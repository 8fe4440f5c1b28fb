//! The log: appending to partitions and reading them, whatever holds the bytes.

mod append;
mod cursor;
mod extents;
mod flush;
mod inline;
mod read;
mod segments;
mod tails;
#[cfg(test)]
mod tests;
mod time;
mod transactions;
mod upload;
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

pub use append::{Append, Appended, Pending, Source};
use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use async_trait::async_trait;
use bytes::Bytes;
pub use cursor::{Budget, Cursor};
use parking_lot::{Mutex, RwLock};
pub use time::{Found, TimeQuery};
use tokio::sync::{Notify, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wings_metadata::{
    Cluster, Event, FolioId, FolioRange, Heads, Lane, Metadata, NamespaceId, Object, ObjectId, PartitionId,
    Refusal, Session, Topic, TopicId,
};
use wings_schema::Schema;

use self::extents::DecodedRows;
use self::inline::InlineBudget;
use self::tails::Tails;
use crate::batch::Placed;
use crate::cache::{Cache, Weigh};
use crate::folio::Contents;
use crate::segment::Segment;
use crate::table::Table;
use crate::{Cpu, DiskCache, Error, Result, Store};

/// Chooses the rows that a view shows.
#[async_trait]
pub trait Filter: Send + Sync {
    /// The view's id, under which the filter's results are cached.
    fn id(&self) -> TopicId;

    /// Which of `rows`, which have all the table's columns, match.
    fn matches(&self, rows: &RecordBatch) -> BooleanBuffer;

    /// Which rows of one row group match.
    async fn matches_in(self: Arc<Self>, segment: &Segment, row_group: usize) -> Result<BooleanBuffer>;
}

#[derive(Clone, Default)]
pub struct LogOptions {
    /// For folios just written.
    pub tail_cache_bytes: usize,
    /// For all that is read back, so that a backfill cannot evict the tail.
    pub read_cache_bytes: usize,
    /// How many batches are checked, and how many reads decoded, at a time.
    pub cores: usize,
    pub disk_cache: Option<Arc<DiskCache>>,
}

/// A namespace's lane for markers. Folios are committed under its read lock, since taking turns costs less
/// than the conflicts between the two would.
type Turns = Arc<tokio::sync::RwLock<Lane>>;

/// How many reads go ahead of their consumers at once, on a store that is slow to answer.
const REMOTE_READ_AHEADS: usize = 16;

pub struct Log {
    metadata: Metadata,
    store: Store,
    /// The store as consumers read it: through the disk cache.
    reads: Store,
    cluster: Arc<Cluster>,
    /// Uploads that will never be committed.
    strays: Mutex<Vec<Object>>,
    writers: RwLock<HashMap<NamespaceId, mpsc::UnboundedSender<Vec<writer::Waiting>>>>,
    turns: Mutex<HashMap<NamespaceId, Turns>>,
    inline: InlineBudget,
    tails: Tails,
    committed: Notify,
    checks: Cpu,
    decodes: Cpu,
    read_aheads: Arc<Semaphore>,
    tail_cache: Cache<FolioId, Contents>,
    extent_cache: Cache<FolioRange, Vec<Placed>>,
    /// By folio and block.
    block_cache: Cache<(ObjectId, u64), Bytes>,
    rows_cache: Cache<(PartitionId, i64), DecodedRows>,
    footer_cache: Cache<ObjectId, Segment>,
    /// By segment, span and view.
    span_cache: Cache<(ObjectId, usize, Option<TopicId>), Vec<Placed>>,
    /// By segment, row group and view.
    match_cache: Cache<(ObjectId, usize, TopicId), BooleanBuffer>,
    table_cache: Cache<(TopicId, Option<u32>), Table>,
    tasks: TaskTracker,
    stop: CancellationToken,
}

impl Weigh for Table {
    fn weight(&self) -> usize {
        self.columns.fields().size()
    }
}

impl Log {
    pub fn new(metadata: Metadata, store: Store, cluster: Arc<Cluster>, options: LogOptions) -> Arc<Self> {
        let sixteenths = |share: usize| options.read_cache_bytes / 16 * share;
        Arc::new(Self {
            inline: InlineBudget::new(store.is_local()),
            read_aheads: Arc::new(Semaphore::new(if store.is_local() {
                options.cores
            } else {
                REMOTE_READ_AHEADS
            })),
            reads: store.clone().with_cache(options.disk_cache.clone()),
            metadata,
            store,
            cluster,
            strays: Mutex::default(),
            writers: RwLock::default(),
            turns: Mutex::default(),
            tails: Tails::default(),
            committed: Notify::new(),
            checks: Cpu::new(options.cores),
            decodes: Cpu::new(options.cores),
            tail_cache: Cache::new(options.tail_cache_bytes),
            extent_cache: Cache::new(sixteenths(3)),
            block_cache: Cache::new(sixteenths(2)),
            span_cache: Cache::new(sixteenths(5)),
            rows_cache: Cache::new(sixteenths(2)),
            footer_cache: Cache::new(sixteenths(2)),
            match_cache: Cache::new(sixteenths(1)),
            table_cache: Cache::new(sixteenths(1)),
            tasks: TaskTracker::new(),
            stop: CancellationToken::new(),
        })
    }

    pub fn metadata(&self) -> &Metadata {
        &self.metadata
    }

    pub fn store(&self) -> &Store {
        &self.store
    }

    pub fn cluster(&self) -> &Arc<Cluster> {
        &self.cluster
    }

    pub fn session(&self) -> &Arc<Session> {
        self.cluster.session()
    }

    fn turns(&self, namespace: NamespaceId) -> Turns {
        self.turns
            .lock()
            .entry(namespace)
            .or_insert_with(|| Arc::new(self.session().new_lane().into()))
            .clone()
    }

    /// Takes in what another broker has done.
    pub fn hear(&self, event: &Event) {
        match event {
            Event::Appended { namespace, heads, inline_bytes } => {
                self.inline.set_held(*namespace, |held| held + inline_bytes);
                self.publish(heads);
            }
            Event::Deleted { partition, start } => self.tails.raise_start(*partition, *start),
            Event::InlineHeld { namespace, bytes } => drop(self.inline.set_held(*namespace, |_| *bytes)),
            Event::Missed => {
                self.tails.forget(|_| true);
                self.committed.notify_one();
            }
            Event::Work => {}
        }
    }

    /// Tells readers and compaction of a commit.
    fn publish(&self, heads: &Heads) {
        self.tails.advance(heads);
        self.committed.notify_one();
    }

    /// A commit that may have landed leaves readers with old watermarks, so they look again.
    fn doubt_tails(&self, error: &Error) {
        if error.is_unknown_outcome() {
            self.hear(&Event::Missed);
        }
    }

    /// Returns once anything has been appended since the last call.
    pub async fn committed(&self) {
        self.committed.notified().await;
    }

    /// Tells every broker's inline lane how many bytes of a namespace's folios the metadata store holds.
    pub async fn set_inline_bytes(
        &self,
        namespace: NamespaceId,
        update: impl FnOnce(usize) -> usize,
    ) -> Result<()> {
        match self.inline.set_held(namespace, update) {
            (before, bytes) if before != bytes => {
                Ok(self.metadata.announce(Event::InlineHeld { namespace, bytes }).await?)
            }
            _ => Ok(()),
        }
    }

    /// The columns of `topic`, or of its source if it is a view.
    pub async fn table(&self, topic: &Topic) -> Result<Arc<Table>> {
        let Topic { id, namespace, schema, .. } = *topic.stored();
        let load = async {
            let Some(schema) = schema else { return Ok(Table::new(None)) };
            let binding = self.metadata.binding(namespace, id, schema).await?;
            let binding = binding.ok_or(Refusal::TopicDeleted)?;
            Ok(Table::new(Some(self.checks.run(|| Schema::new(binding)).await?)))
        };
        self.table_cache.get_or_load((id, schema), load).await
    }

    /// Commits what has been appended, and stops the writers.
    pub async fn close(&self) {
        self.stop.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
