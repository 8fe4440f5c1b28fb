//! What every engine must do, and what the embedded one must do besides.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::*;
use crate::Error;

fn range(start: &str, end: &str) -> KeyRange {
    Key::from(start)..end.into()
}

async fn put(engine: &dyn Engine, keys: &[&'static str]) {
    let txn = engine.begin().unwrap();
    keys.iter().for_each(|key| txn.set(Key::from(*key), Bytes::from(*key)));
    txn.commit().await.unwrap();
}

async fn keys(txn: &dyn Transaction, limit: usize, order: Order) -> Vec<Bytes> {
    txn.range(range("a", "z"), limit, order).await.unwrap().into_iter().map(|(key, _)| key).collect()
}

async fn reads_see_a_snapshot_and_own_writes(engine: Arc<dyn Engine>) {
    put(&*engine, &["a", "b", "c", "d"]).await;
    let txn = engine.begin().unwrap();
    assert_eq!(txn.get(vec!["a".into(), "e".into()]).await.unwrap(), [Some("a".into()), None]);
    put(&*engine, &["e"]).await;
    txn.set("bb".into(), "gone".into());
    txn.clear_range(range("b", "d"));
    txn.set("cc".into(), "kept".into());
    txn.clear("a".into());
    assert_eq!(keys(&*txn, 9, Order::Ascending).await, ["cc", "d"]);
    assert_eq!(keys(&*txn, 1, Order::Ascending).await, ["cc"]);
    assert_eq!(keys(&*txn, 9, Order::Descending).await, ["d", "cc"]);
    assert_eq!(txn.get(vec!["b".into(), "cc".into()]).await.unwrap(), [None, Some("kept".into())]);
}

async fn a_commit_conflicts_only_with_writes_to_what_it_read(engine: Arc<dyn Engine>) {
    put(&*engine, &["b", "m"]).await;
    for (written, conflicts) in [("y", false), ("c", false), ("x", true), ("b", true), ("a", true)] {
        let txn = engine.begin().unwrap();
        txn.get(vec!["x".into()]).await.unwrap();
        keys(&*txn, 1, Order::Ascending).await;
        txn.set("y".into(), "mine".into());
        put(&*engine, &[written]).await;
        assert_eq!(matches!(txn.commit().await, Err(Error::Conflict)), conflicts, "{written}");
    }
    let (reader, clearer) = (engine.begin().unwrap(), engine.begin().unwrap());
    reader.get(vec!["m".into()]).await.unwrap();
    reader.set("z".into(), "".into());
    clearer.clear_range(range("c", "n"));
    clearer.commit().await.unwrap();
    assert!(matches!(reader.commit().await, Err(Error::Conflict)));
    assert_eq!(keys(&*engine.begin().unwrap(), 9, Order::Ascending).await, ["a", "b", "x", "y"]);
}

async fn concurrent_increments_are_serializable(engine: Arc<dyn Engine>) {
    let metadata = crate::Metadata::open(engine, crate::Clock::system()).await.unwrap();
    let increment = || metadata.transact(|txn| async move { txn.increment("n".into()).await });
    let mut counts = futures::future::try_join_all((0..20).map(|_| increment())).await.unwrap();
    counts.sort_unstable();
    assert_eq!(counts, (1..=20).collect::<Vec<u64>>());
}

async fn a_watch_fires_when_the_value_differs(engine: Arc<dyn Engine>) {
    let mut watch = engine.watch("w".into(), None);
    put(&*engine, &["v"]).await;
    assert!(tokio::time::timeout(Duration::from_millis(50), &mut watch).await.is_err());
    put(&*engine, &["w"]).await;
    watch.await.unwrap();
    engine.watch("w".into(), None).await.unwrap();
}

async fn sizes_past_the_limits_are_refused(engine: Arc<dyn Engine>) {
    for (limit, count, key, value) in
        [(Limit::Key, 1, 10_001, 1), (Limit::Value, 1, 1, 100_001), (Limit::Transaction, 101, 1, 100_000)]
    {
        let txn = engine.begin().unwrap();
        (0..count).for_each(|index| txn.set(vec![index; key], vec![0; value].into()));
        assert!(matches!(txn.commit().await, Err(Error::TooLarge { limit: hit }) if hit == limit));
    }
}

async fn appended_keys_follow_the_order_of_commits(engine: Arc<dyn Engine>) {
    let transactions = ["second", "first"].map(|value| {
        let txn = engine.begin().unwrap();
        txn.append("log".into(), value.into());
        txn
    });
    for txn in transactions.iter().rev() {
        txn.commit().await.unwrap();
    }
    let entries = engine.begin().unwrap().range(range("log", "loh"), 9, Order::Ascending).await.unwrap();
    assert_eq!(
        entries.iter().map(|(key, value)| (key.len(), &value[..])).collect::<Vec<_>>(),
        [(13, &b"first"[..]), (13, b"second")]
    );
}

async fn a_long_range_is_read_whole(engine: Arc<dyn Engine>) {
    let txn = engine.begin().unwrap();
    (0..5000_u16).for_each(|number| txn.set([b"k", &number.to_be_bytes()[..]].concat(), vec![0; 300].into()));
    txn.commit().await.unwrap();
    for (limit, expected) in [(usize::MAX, 5000), (4999, 4999)] {
        assert_eq!(keys(&*engine.begin().unwrap(), limit, Order::Descending).await.len(), expected);
    }
}

macro_rules! on_each_engine {
    ($($name:ident),*) => {
        mod on_embedded {$(
            #[tokio::test]
            async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                super::$name(std::sync::Arc::new(super::Embedded::open(folder.path()).unwrap())).await;
            }
        )*}

        mod on_foundationdb {$(
            #[tokio::test]
            #[cfg_attr(not(feature = "foundationdb"), ignore = "needs --features foundationdb and FDB_CLUSTER_FILE")]
            async fn $name() {
                let folder = tempfile::tempdir().unwrap();
                let engine = crate::testing::engine(folder.path());
                assert!(engine.is_shared(), "not run: set FDB_CLUSTER_FILE");
                super::$name(engine).await;
            }
        )*}
    };
}

on_each_engine!(
    reads_see_a_snapshot_and_own_writes,
    a_commit_conflicts_only_with_writes_to_what_it_read,
    concurrent_increments_are_serializable,
    a_watch_fires_when_the_value_differs,
    sizes_past_the_limits_are_refused,
    appended_keys_follow_the_order_of_commits,
    a_long_range_is_read_whole
);

#[tokio::test(start_paused = true)]
async fn an_embedded_transaction_ends_after_five_seconds() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Embedded::open(folder.path()).unwrap();
    let txn = engine.begin().unwrap();
    tokio::time::advance(MAX_TRANSACTION_AGE * 2).await;
    assert!(matches!(txn.get(vec!["a".into()]).await, Err(Error::TooOld)));
}

#[tokio::test]
async fn an_embedded_store_reopens_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Embedded::open(folder.path()).unwrap();
    put(&engine, &["first"]).await;
    put(&engine, &["second"]).await;
    assert!(matches!(Embedded::open(folder.path()), Err(Error::Locked { .. })));
    drop(engine);
    let engine = Embedded::open(folder.path()).unwrap();
    assert_eq!(keys(&*engine.begin().unwrap(), 9, Order::Ascending).await, ["first", "second"]);
    drop(engine);

    let journal = folder.path().join("db/0.jnl");
    let bytes = std::fs::read(&journal).unwrap();
    let second = bytes.windows(6).position(|window| window == b"second").unwrap();
    std::fs::write(&journal, &bytes[..second]).unwrap();
    assert!(matches!(Embedded::open(folder.path()), Err(Error::RolledBack { found: 1, expected: 2, .. })));
}
