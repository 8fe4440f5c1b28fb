//! Expiry and cleaning, which take hours or days, on a clock that the test moves.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use wings_compaction::CompactionOptions;
use wings_metadata::kv::Embedded;
use wings_metadata::{BrokerInfo, Clock, Cluster, NewTopic, Topic, TopicConfig};
use wings_storage::batch::BatchBuilder;
use wings_storage::{LogOptions, Source, Store};

use super::*;
use crate::group::{ConsumerHeartbeatRequest, Identity};
use crate::housekeeping::DAY_MS;

struct Fixture {
    scope: Scope,
    now_ms: Arc<AtomicI64>,
    _folder: tempfile::TempDir,
}

impl Fixture {
    async fn new() -> Self {
        let (folder, now_ms, stop) =
            (tempfile::tempdir().unwrap(), Arc::new(AtomicI64::new(DAY_MS)), CancellationToken::new());
        let clock = {
            let now_ms = now_ms.clone();
            Clock::new(move || now_ms.load(Ordering::Relaxed))
        };
        let metadata =
            Metadata::open(Arc::new(Embedded::open(&folder.path().join("metadata")).unwrap()), clock)
                .await
                .unwrap();
        let (cluster, catalog) = (
            Cluster::join(metadata.clone(), BrokerInfo::default()).await.unwrap(),
            Arc::new(Catalog::new(metadata.clone())),
        );
        let store = Store::local(&folder.path().join("store")).unwrap();
        let log = Log::new(metadata, store, cluster, LogOptions { cores: 1, ..LogOptions::default() });
        let options = CompactionOptions { job_bytes: 1 << 20, key_table_bytes: 1 << 20 };
        let compactor = Compactor::start(log.clone(), catalog.clone(), options, &stop).unwrap();
        let options =
            ServiceOptions { auto_create_topics: true, default_partitions: 1, response_bytes: 1 << 20 };
        let scope = Service::new(log, catalog, compactor, options, &stop).default_scope().await.unwrap();
        Self { scope, now_ms, _folder: folder }
    }

    async fn commit(&self, group: &str, topic: &Topic) {
        let offsets = vec![NewOffset::new(topic, 0, 1, "").unwrap()];
        let commit = OffsetCommit {
            version: 9,
            member: Identity::default(),
            generation: -1,
            offsets,
            retention_ms: None,
            transaction: None,
        };
        self.scope.commit_offsets(group, commit).await.unwrap();
    }

    /// A member that joins (0), stays or leaves (-1). Returns its epoch.
    async fn heartbeat(&self, member_epoch: i32) -> i32 {
        let request = ConsumerHeartbeatRequest {
            version: 1,
            identity: Identity { member_id: "m".into(), instance_id: None },
            member_epoch,
            rebalance_timeout_ms: Some(1000),
            subscribed_topic_names: Some(["read".into()].into()),
            owned: Some(Default::default()),
            ..Default::default()
        };
        self.scope.consumer_heartbeat("live", request).await.unwrap().member_epoch
    }

    /// One record, always with the same key.
    async fn produce(&self, topic: &Arc<Topic>) {
        let mut batch = BatchBuilder::new(0, 1, false);
        batch.push(0, 1, Some(b"k"), Some(b"v"), std::iter::empty());
        let produce = Produce::new(topic.clone(), 0, batch.finish().batch.bytes().clone()).unwrap();
        let source =
            Source { connection: 0, transaction: None, memory: Vec::new(), frame: Default::default() };
        self.scope.produce(source, vec![produce]).await.remove(0).unwrap().await.unwrap();
    }

    fn advance(&self, ms: i64) {
        self.now_ms.fetch_add(ms, Ordering::Relaxed);
    }

    /// Each group that outlasts a round of expiry, with its count of offsets.
    async fn expire(&self) -> Vec<(String, usize)> {
        self.scope.service.expire().await.unwrap();
        let mut groups = Vec::new();
        for group in self.scope.groups().await.unwrap() {
            let offsets = self.scope.fetch_offsets(&group.name, (None, -1), None).await.unwrap();
            groups.push((group.name, offsets.committed.len()));
        }
        groups
    }
}

#[tokio::test]
async fn offsets_expire_a_week_after_their_last_use_and_take_an_empty_group_along() {
    let f = Fixture::new().await;
    let topic = async |name| f.scope.topic_or_create(name).await.unwrap();
    for (group, name) in [("idle", "read"), ("live", "read"), ("live", "dropped"), ("live", "deleted")] {
        f.commit(group, &*topic(name).await).await;
    }
    let epoch = f.heartbeat(0).await;
    f.scope.delete_topic(&*topic("deleted").await).await.unwrap();
    f.advance(7 * DAY_MS - 1);
    f.heartbeat(epoch).await;
    assert_eq!(f.expire().await, [("idle".into(), 1), ("live".into(), 2)]);
    f.advance(1);
    assert_eq!(f.expire().await, [("live".into(), 1)]);

    f.heartbeat(-1).await;
    f.advance(7 * DAY_MS - 1);
    assert_eq!(f.expire().await, [("live".into(), 1)]);
    f.advance(1);
    assert_eq!(f.expire().await, []);
}

#[tokio::test]
async fn a_transactional_id_expires_a_week_after_its_last_transaction() {
    let f = Fixture::new().await;
    let first = f.scope.init_transactional("tx", 1000, None).await.unwrap();
    for (ms, left) in [(7 * DAY_MS - 1, 1), (1, 0)] {
        f.advance(ms);
        f.expire().await;
        assert_eq!(f.scope.transactions().await.unwrap().len(), left);
    }
    assert_ne!(f.scope.init_transactional("tx", 1000, None).await.unwrap().id, first.id);
}

#[tokio::test]
async fn a_record_that_was_copied_forward_is_cleaned_within_the_greatest_lag() {
    const LAG_MS: i64 = 600_000;
    let f = Fixture::new().await;
    let (service, lag) = (&f.scope.service, LAG_MS.to_string());
    let configs = [("cleanup.policy", "compact"), ("max.compaction.lag.ms", &lag)];
    let config = TopicConfig::new(configs.map(|(name, value)| (name.into(), value.into())).into()).unwrap();
    let new = NewTopic { name: "t".into(), partitions: 1, config, schema: None, view: None };
    let topic = service.catalog.create(f.scope.namespace.id, &new).await.unwrap();
    let (partition, other) = (topic.partition(0).unwrap(), f.scope.topic_or_create("other").await.unwrap());
    f.produce(&topic).await;
    f.advance(LAG_MS - 1);
    f.produce(&topic).await;
    // This job merges the two extents.
    f.produce(&other).await;
    service.compactor.compact(other).await.unwrap();
    assert_eq!(service.log.pieces(partition, false).await.unwrap().1.len(), 1);

    f.advance(1);
    let cleaned = async {
        while f.scope.metadata().cleaning(partition).await.unwrap().end < 2 {
            service.compactor.wake();
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), cleaned).await.unwrap();
    assert_eq!(f.scope.metadata().segments(partition).await.unwrap()[0].file.as_ref().unwrap().records, 1);
}
