use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use snafu::{OptionExt, ensure};
use tokio::time::Instant;
use uuid::Uuid;

use crate::error::{HalfRestoredSnafu, NoClusterSnafu};
use crate::feed::News;
use crate::kv::{Engine, KeyRange, successor};
use crate::txn::Txn;
use crate::{Clock, Error, Result, keys};

/// How long a transaction is tried again before its caller hears of a passing failure.
const RETRY_FOR: Duration = Duration::from_secs(10);
/// Entries that one step of a long scan or a big change handles.
pub(crate) const PAGE: usize = 2000;

/// A handle to the metadata store. Its methods are spread over this crate's modules.
#[derive(Clone)]
pub struct Metadata {
    pub(crate) engine: Arc<dyn Engine>,
    clock: Clock,
    cluster_id: Uuid,
    /// Tells this broker's events in the feed from the others'.
    pub(crate) origin: u64,
}

impl Metadata {
    pub(crate) fn new(engine: Arc<dyn Engine>, clock: Clock) -> Self {
        Self { engine, clock, cluster_id: Uuid::nil(), origin: rand::random() }
    }

    /// Opens the store, and on first use gives it a cluster id and the namespace `default.default`.
    pub async fn open(engine: Arc<dyn Engine>, clock: Clock) -> Result<Self> {
        Self::new(engine, clock).identify(Some(Uuid::new_v4())).await
    }

    /// Opens a store that has been used.
    pub async fn open_existing(engine: Arc<dyn Engine>, clock: Clock) -> Result<Self> {
        Self::new(engine, clock).identify(None).await
    }

    async fn identify(self, fresh: Option<Uuid>) -> Result<Self> {
        let identify = |txn: Txn| async move {
            let (id, restoring) = tokio::try_join!(txn.get(keys::cluster()), txn.exists(keys::restoring()))?;
            ensure!(!restoring, HalfRestoredSnafu);
            if id.is_none() {
                txn.put(keys::cluster(), &fresh.context(NoClusterSnafu)?);
                crate::namespace::create_default(&txn);
            }
            id.or(fresh).context(NoClusterSnafu)
        };
        Ok(Self { cluster_id: self.transact(identify).await?, ..self })
    }

    /// The id of the object store that goes with this metadata. If it has none yet, it takes `offered`.
    pub async fn store_id(&self, offered: Option<Uuid>) -> Result<Option<Uuid>> {
        self.transact(|txn| async move {
            let stored = txn.get(keys::store_id()).await?;
            if let (None, Some(id)) = (stored, offered) {
                txn.put(keys::store_id(), &id);
            }
            Ok(stored.or(offered))
        })
        .await
    }

    /// Whether other brokers may be using it too.
    pub fn is_shared(&self) -> bool {
        self.engine.is_shared()
    }

    pub fn cluster_id(&self) -> Uuid {
        self.cluster_id
    }

    pub fn now_ms(&self) -> i64 {
        self.clock.now_ms()
    }

    pub(crate) fn begin(&self) -> Result<Txn> {
        let news = self.is_shared().then(|| Arc::new(News::new(self.origin)));
        Ok(Txn { raw: self.engine.begin()?.into(), now_ms: self.now_ms(), news })
    }

    /// Runs `body` and commits it, again after a conflict or an unknown outcome. So `body` must be safe
    /// to run after it has already committed; what is not goes through a [`crate::Lane`].
    pub(crate) async fn transact<T, F>(&self, body: impl Fn(Txn) -> F) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut retry = Retry::new();
        loop {
            let attempt = async {
                let txn = self.begin()?;
                let value = body(txn.clone()).await?;
                txn.commit().await.map(|()| value)
            };
            match attempt.await {
                Ok(value) => return Ok(value),
                Err(error) if is_transient(&error) && !retry.is_exhausted() => retry.wait().await,
                Err(error) => return Err(error),
            }
        }
    }

    /// Reads the next page of `range` in a transaction of its own, and moves the range's start past it.
    pub(crate) async fn next_page<T: DeserializeOwned>(
        &self,
        range: &mut KeyRange,
    ) -> Result<Vec<(Bytes, T)>> {
        let rest = &*range;
        let page = self.transact(|txn| async move { txn.entries(rest.clone(), PAGE).await }).await?;
        range.start = match page.last() {
            Some((last, _)) if page.len() == PAGE => successor(last),
            _ => range.end.clone(),
        };
        Ok(page)
    }

    /// Reads all of `range`, which need not fit one transaction and so is not one snapshot.
    pub(crate) async fn scan<T: DeserializeOwned>(&self, mut range: KeyRange) -> Result<Vec<(Bytes, T)>> {
        let mut entries = Vec::new();
        while !range.is_empty() {
            entries.extend(self.next_page(&mut range).await?);
        }
        Ok(entries)
    }

    pub(crate) async fn scan_values<T: DeserializeOwned>(&self, range: KeyRange) -> Result<Vec<T>> {
        Ok(self.scan(range).await?.into_iter().map(|(_, value)| value).collect())
    }
}

pub(crate) fn is_transient(error: &Error) -> bool {
    matches!(error, Error::Conflict | Error::TooOld | Error::UnknownOutcome | Error::Unavailable { .. })
}

/// Paces the attempts of one transaction.
pub(crate) struct Retry {
    started: Instant,
    attempts: u32,
}

impl Retry {
    /// Conflicts between two writers end after a few attempts, and waiting would only add latency.
    const IMMEDIATE: u32 = 8;

    pub fn new() -> Self {
        Self { started: Instant::now(), attempts: 0 }
    }

    pub fn is_exhausted(&self) -> bool {
        self.started.elapsed() > RETRY_FOR
    }

    pub async fn wait(&mut self) {
        self.attempts += 1;
        if let Some(doublings) = self.attempts.checked_sub(Self::IMMEDIATE) {
            let longest_ms = 1 << (doublings / 2).min(8);
            tokio::time::sleep(Duration::from_millis(rand::random_range(0..=longest_ms))).await;
        }
    }
}
