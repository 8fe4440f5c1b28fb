use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use uuid::Uuid;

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
}

impl Metadata {
    /// Opens the store, and on first use gives it a cluster id and the namespace `default.default`.
    pub async fn open(engine: Arc<dyn Engine>, clock: Clock) -> Result<Self> {
        let fresh = Uuid::new_v4();
        let mut metadata = Self { engine, clock, cluster_id: fresh };
        metadata.cluster_id = metadata
            .transact(|txn| async move {
                if let Some(id) = txn.get(keys::cluster()).await? {
                    return Ok(id);
                }
                txn.put(keys::cluster(), &fresh);
                crate::namespace::create_default(&txn);
                Ok(fresh)
            })
            .await?;
        Ok(metadata)
    }

    pub fn cluster_id(&self) -> Uuid {
        self.cluster_id
    }

    pub fn now_ms(&self) -> i64 {
        self.clock.now_ms()
    }

    pub(crate) fn begin(&self) -> Result<Txn> {
        Ok(Txn { raw: self.engine.begin()?.into(), now_ms: self.now_ms() })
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
                txn.raw.commit().await.map(|()| value)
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
    matches!(error, Error::Conflict | Error::TooOld | Error::UnknownOutcome)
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
