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
mod writer;

use std::collections::HashMap;
use std::sync::Arc;

pub use append::{Append, Appended, Pending, Source};
use arrow::array::RecordBatch;
use arrow::buffer::BooleanBuffer;
use async_trait::async_trait;
pub use cursor::Cursor;
use parking_lot::{Mutex, RwLock};
pub use time::{Found, TimeQuery};
use tokio::sync::{Notify, OwnedMutexGuard, Semaphore, mpsc};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use wings_metadata::{
    FolioId, FolioRange, Heads, Lane, Metadata, NamespaceId, ObjectId, PartitionId, Refusal, Session, Topic,
    TopicId,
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
use crate::{Cpu, Result, Store};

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

#[derive(Debug, Clone, Copy)]
pub struct LogOptions {
    /// For folios just written.
    pub tail_cache_bytes: usize,
    /// For all that is read back, so that a backfill cannot evict the tail.
    pub read_cache_bytes: usize,
    /// How many batches are checked, and how many reads decoded, at a time.
    pub cores: usize,
}

pub struct Log {
    metadata: Metadata,
    store: Store,
    session: Arc<Session>,
    writers: RwLock<HashMap<NamespaceId, mpsc::UnboundedSender<Vec<writer::Waiting>>>>,
    lanes: Mutex<HashMap<NamespaceId, Arc<tokio::sync::Mutex<Lane>>>>,
    inline: InlineBudget,
    tails: Tails,
    committed: Notify,
    checks: Cpu,
    decodes: Cpu,
    read_aheads: Arc<Semaphore>,
    tail_cache: Cache<FolioId, Contents>,
    extent_cache: Cache<FolioRange, Vec<Placed>>,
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
    pub fn new(metadata: Metadata, store: Store, session: Arc<Session>, options: LogOptions) -> Arc<Self> {
        let sixteenths = |share: usize| options.read_cache_bytes / 16 * share;
        Arc::new(Self {
            inline: InlineBudget::new(store.is_local()),
            metadata,
            store,
            session,
            writers: RwLock::default(),
            lanes: Mutex::default(),
            tails: Tails::default(),
            committed: Notify::new(),
            checks: Cpu::new(options.cores),
            decodes: Cpu::new(options.cores),
            read_aheads: Arc::new(Semaphore::new(options.cores)),
            tail_cache: Cache::new(options.tail_cache_bytes),
            extent_cache: Cache::new(sixteenths(5)),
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

    pub fn session(&self) -> &Arc<Session> {
        &self.session
    }

    /// The lane for all that appends to a namespace's partitions. Taking turns at it costs less than the
    /// conflicts between folios and markers would.
    async fn lane(&self, namespace: NamespaceId) -> OwnedMutexGuard<Lane> {
        let new = || Arc::new(self.session.new_lane().into());
        let lane = self.lanes.lock().entry(namespace).or_insert_with(new).clone();
        lane.lock_owned().await
    }

    /// Tells readers and compaction of a commit.
    fn publish(&self, heads: &Heads) {
        self.tails.advance(heads);
        self.committed.notify_one();
    }

    /// Returns once this broker has appended anything since the last call.
    pub async fn committed(&self) {
        self.committed.notified().await;
    }

    /// Tells the inline lane how many bytes of a namespace's folios the metadata store holds.
    pub fn set_inline_bytes(&self, namespace: NamespaceId, update: impl FnOnce(usize) -> usize) {
        self.inline.set_held(namespace, update);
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
