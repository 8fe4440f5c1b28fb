//! The writer's lanes and failures, against a store that the test controls.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStreamExt;
use object_store::memory::InMemory;
use object_store::throttle::{ThrottleConfig, ThrottledStore};
use tokio::time::Instant;
use wings_metadata::kv::Embedded;
use wings_metadata::{Catalog, Clock, DEFAULT_NAME, Namespace, NewTopic, TopicConfig};

use super::*;
use crate::batch::BatchBuilder;

const LARGE: usize = 100_000;

struct Fixture {
    log: Arc<Log>,
    namespace: Namespace,
    topic: Arc<Topic>,
    folder: tempfile::TempDir,
}

impl Fixture {
    async fn new(store: impl FnOnce(&std::path::Path) -> Store) -> Self {
        Self::with_tail_cache(0, store).await
    }

    async fn with_tail_cache(tail_cache_bytes: usize, store: impl FnOnce(&std::path::Path) -> Store) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let engine = Embedded::open(&folder.path().join("metadata")).unwrap();
        let metadata = Metadata::open(Arc::new(engine), Clock::system()).await.unwrap();
        let namespace = metadata.namespace(DEFAULT_NAME, DEFAULT_NAME).await.unwrap();
        let config = TopicConfig::new(Default::default()).unwrap();
        let new = NewTopic { name: "t".into(), partitions: 2, config, schema: None, view: None };
        let topic = Catalog::new(metadata.clone()).create(namespace.id, &new).await.unwrap();
        let options = LogOptions { tail_cache_bytes, read_cache_bytes: 1 << 20, cores: 1, disk_cache: None };
        let cluster = Cluster::join(metadata.clone(), Default::default()).await.unwrap();
        let log = Log::new(metadata, store(&folder.path().join("store")), cluster, options);
        Self { log, namespace, topic, folder }
    }

    async fn remote() -> Self {
        let slow = ThrottleConfig { wait_put_per_call: Duration::from_millis(20), ..Default::default() };
        Self::new(|_| Store::remote(Arc::new(ThrottledStore::new(InMemory::new(), slow)))).await
    }

    async fn append(&self, connection: u64, index: i32, bytes: usize) -> Pending {
        let mut batch = BatchBuilder::new(0, 1, false);
        batch.push(0, 1, None, Some(&vec![7; bytes]), std::iter::empty());
        let (topic, partition) = (self.topic.clone(), self.topic.partition(index).unwrap());
        let append = Append { topic, partition, batch: batch.finish().batch.bytes().clone() };
        let source = Source { connection, transaction: None, memory: Vec::new(), frame: Bytes::new() };
        self.log.append(&self.namespace, source, vec![append]).await.remove(0).unwrap()
    }

    async fn uploads(&self) -> usize {
        self.log.store().list().try_collect::<Vec<_>>().await.unwrap().len()
    }
}

#[tokio::test]
async fn a_small_batch_goes_inline_unless_its_partition_is_uploading() {
    let f = Fixture::remote().await;
    let large = f.append(1, 0, LARGE).await;
    let behind = f.append(1, 0, 10).await;
    let elsewhere = f.append(1, 1, 10).await;
    assert_eq!(elsewhere.await.unwrap().base_offset, 0);
    assert_eq!(f.log.watermarks(f.topic.partition(0).unwrap()).await.unwrap().end, 0);
    assert_eq!((behind.await.unwrap().base_offset, large.await.unwrap().base_offset), (1, 0));
    assert_eq!(f.append(1, 0, 10).await.await.unwrap().base_offset, 2);
    assert_eq!(f.uploads().await, 1);
}

#[tokio::test]
async fn steady_light_traffic_leaves_the_upload_lane_and_keeps_its_order() {
    let f = Fixture::remote().await;
    let mut pending = Vec::new();
    // The second large one takes the light ones before it along, in the same folio or the next.
    for at in 0..120 {
        pending.push(f.append(1, 0, if at == 0 || at == 2 { LARGE } else { 2000 }).await);
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    for (offset, pending) in (0..).zip(pending) {
        assert_eq!(pending.await.unwrap().base_offset, offset);
    }
    assert!(f.uploads().await <= 2);
}

#[tokio::test]
async fn a_remote_folio_closes_by_size_or_by_time() {
    let (f, started) = (Fixture::remote().await, Instant::now());
    let mut pending = Vec::new();
    for _ in 0..20 {
        pending.push(f.append(1, 0, 1_000_000).await);
    }
    for (offset, pending) in (0..).zip(pending) {
        assert_eq!(pending.await.unwrap().base_offset, offset);
    }
    assert!(started.elapsed() >= Duration::from_millis(f.namespace.flush.max_delay_ms.into()));
    assert_eq!(f.uploads().await, 3);
}

#[tokio::test]
async fn a_failed_write_takes_those_behind_it_along_and_no_others() {
    let mut f = Fixture::new(|folder| Store::local(folder).unwrap()).await;
    f.namespace.flush.max_bytes = 1;
    // A file in the place of the folios' folder fails every upload.
    let obstacle = f.folder.path().join("store/folios");
    std::fs::write(&obstacle, "").unwrap();
    let (first, behind, other) =
        (f.append(1, 0, LARGE).await, f.append(1, 0, 10).await, f.append(1, 1, 10).await);
    for error in [first.await.unwrap_err(), behind.await.unwrap_err()] {
        assert!(error.kind().is_retryable() && !error.is_unknown_outcome(), "{error}");
    }
    assert_eq!(other.await.unwrap().base_offset, 0);

    std::fs::remove_file(obstacle).unwrap();
    assert_eq!(f.append(1, 0, LARGE).await.await.unwrap().base_offset, 0);
}

#[tokio::test]
async fn closing_commits_what_was_appended() {
    let f = Fixture::remote().await;
    let pending = f.append(1, 0, LARGE).await;
    f.log.close().await;
    assert_eq!(pending.await.unwrap().base_offset, 0);
}

#[tokio::test]
async fn the_tail_cache_keeps_a_request_only_if_it_counts_nearly_all_of_it() {
    let mut batch = BatchBuilder::new(0, 1, false);
    batch.push(0, 1, None, Some(&[7; 1000]), std::iter::empty());
    let good = batch.finish().batch.bytes().clone();
    for (refused, is_kept) in [(60, true), (900_000, false)] {
        let f = Fixture::with_tail_cache(1 << 20, |folder| Store::local(folder).unwrap()).await;
        let frame = Bytes::from([&good[..], &vec![0; refused]].concat());
        let append =
            |batch| Append { topic: f.topic.clone(), partition: f.topic.partition(0).unwrap(), batch };
        let appends = vec![append(frame.slice(..good.len())), append(frame.slice(good.len()..))];
        let source = Source { connection: 1, transaction: None, memory: Vec::new(), frame: frame.clone() };
        let mut outcomes = f.log.append(&f.namespace, source, appends).await;
        outcomes.remove(0).unwrap().await.unwrap();
        assert!(outcomes[0].is_err());
        f.log.close().await;
        assert_eq!(!frame.is_unique(), is_kept);
    }
}

/// Matches nothing, and notes the offsets of the rows that it is shown.
#[derive(Default)]
struct Watcher(parking_lot::Mutex<Vec<i64>>);

#[async_trait::async_trait]
impl Filter for Watcher {
    fn id(&self) -> wings_metadata::TopicId {
        Default::default()
    }

    fn matches(&self, rows: &arrow::array::RecordBatch) -> arrow::buffer::BooleanBuffer {
        let offsets =
            arrow::array::as_primitive_array::<arrow::datatypes::Int64Type>(&rows[crate::table::OFFSET]);
        self.0.lock().extend(offsets.values().iter());
        arrow::buffer::BooleanBuffer::new_unset(rows.num_rows())
    }

    async fn matches_in(
        self: Arc<Self>,
        _: &crate::segment::Segment,
        _: usize,
    ) -> crate::Result<arrow::buffer::BooleanBuffer> {
        unreachable!("nothing is compacted")
    }
}

#[tokio::test]
async fn a_filter_reads_a_large_batch_from_its_cursor_and_stops_in_time() {
    let f = Fixture::new(|folder| Store::local(folder).unwrap()).await;
    let mut batch = BatchBuilder::new(0, 1, false);
    (0..50_000).for_each(|offset| batch.push(offset, 1, None, None, std::iter::empty()));
    let partition = f.topic.partition(0).unwrap();
    let append = Append { topic: f.topic.clone(), partition, batch: batch.finish().batch.bytes().clone() };
    let source = Source { connection: 1, transaction: None, memory: Vec::new(), frame: Bytes::new() };
    f.log.append(&f.namespace, source, vec![append]).await.remove(0).unwrap().await.unwrap();

    let (past, far) = (Instant::now() - Duration::from_secs(1), Instant::now() + Duration::from_secs(3600));
    for (from, scan_until, until) in [(20_000, past, 28_192), (10_000, far, 50_000)] {
        let watcher = Arc::new(Watcher::default());
        let budget = Arc::<Budget>::default();
        budget.set_limit(1 << 20);
        let mut cursor =
            Cursor::new(f.topic.clone(), partition, from, (1 << 20, budget), true, Some(watcher.clone()));
        f.log.read(&mut cursor, scan_until).await.unwrap();
        assert_eq!((cursor.offset, cursor.is_full()), (until, until < 50_000));
        assert!(watcher.0.lock().iter().copied().eq(from..until));
    }
}
