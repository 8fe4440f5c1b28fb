//! The FoundationDB engine.

use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Once};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use foundationdb::options::{DatabaseOption, MutationType, StreamingMode};
use foundationdb::{Database, FdbError, RangeOption};
use futures::future::try_join_all;
use parking_lot::Mutex;

use super::{Engine, Key, KeyRange, Limit, MAX_TRANSACTION_AGE, Order, Transaction, successor};
use crate::{Error, Result};

const STAMP_BYTES: usize = 10;
const WATCH_RETRY: Duration = Duration::from_millis(100);

/// One cluster's keys in a FoundationDB database.
pub struct FoundationDb {
    database: Database,
    prefix: Arc<[u8]>,
}

impl FoundationDb {
    /// Clusters with different `prefix`es can share a database.
    pub fn open(cluster_file: &Path, prefix: &str) -> Result<Self> {
        static NETWORK: Once = Once::new();
        // SAFETY: the client's network is started once and never stopped, so nothing can use it after its
        // end. Its thread ends with the process.
        #[expect(unsafe_code)]
        NETWORK.call_once(|| std::mem::forget(unsafe { foundationdb::boot() }));

        let failed = |source: FdbError| Error::Open { path: cluster_file.into(), source: source.into() };
        let database = Database::from_path(&cluster_file.to_string_lossy()).map_err(failed)?;
        // Without it, a transaction waits for ever for a cluster that is away.
        database
            .set_option(DatabaseOption::TransactionTimeout(MAX_TRANSACTION_AGE.as_millis() as i32))
            .map_err(failed)?;
        Ok(Self { database, prefix: foundationdb_tuple::pack(&prefix).into() })
    }

    async fn try_watch(&self, key: &[u8], seen: Option<&[u8]>) -> Result<(), FdbError> {
        loop {
            let transaction = self.database.create_trx()?;
            if transaction.get(key, true).await?.as_deref() != seen {
                return Ok(());
            }
            let changed = transaction.watch(key);
            transaction.commit().await?;
            changed.await?;
        }
    }
}

#[async_trait]
impl Engine for FoundationDb {
    fn is_shared(&self) -> bool {
        true
    }

    fn begin(&self) -> Result<Box<dyn Transaction>> {
        let inner = Mutex::new(Some(self.database.create_trx().map_err(classify)?));
        Ok(Box::new(FdbTransaction {
            inner,
            prefix: self.prefix.clone(),
            has_writes: AtomicBool::new(false),
        }))
    }

    async fn watch(&self, key: Key, seen: Option<Bytes>) -> Result<()> {
        let key = [&self.prefix, &key[..]].concat();
        loop {
            match self.try_watch(&key, seen.as_deref()).await.map_err(classify) {
                Err(error) if error.kind().is_retryable() => tokio::time::sleep(WATCH_RETRY).await,
                outcome => return outcome,
            }
        }
    }
}

struct FdbTransaction {
    /// Taken by the commit.
    inner: Mutex<Option<foundationdb::Transaction>>,
    prefix: Arc<[u8]>,
    has_writes: AtomicBool,
}

impl FdbTransaction {
    fn with<T>(&self, call: impl FnOnce(&foundationdb::Transaction) -> T) -> T {
        call(self.inner.lock().as_ref().expect("a transaction is not used after its commit"))
    }

    fn write(&self, call: impl FnOnce(&foundationdb::Transaction)) {
        self.has_writes.store(true, Ordering::Relaxed);
        self.with(call);
    }

    fn key(&self, key: &[u8]) -> Key {
        [&self.prefix, key].concat()
    }
}

#[async_trait]
impl Transaction for FdbTransaction {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        let reads: Vec<_> =
            self.with(|inner| keys.iter().map(|key| inner.get(&self.key(key), false)).collect());
        let values = try_join_all(reads).await.map_err(classify)?;
        Ok(values.iter().map(|value| value.as_deref().map(Bytes::copy_from_slice)).collect())
    }

    async fn range(&self, range: KeyRange, limit: usize, order: Order) -> Result<Vec<(Bytes, Bytes)>> {
        let (mut rest, mut entries) = (self.key(&range.start)..self.key(&range.end), Vec::new());
        while !rest.is_empty() && entries.len() < limit {
            let options = RangeOption {
                limit: Some((limit - entries.len()).min(i32::MAX as usize)),
                reverse: order == Order::Descending,
                mode: StreamingMode::WantAll,
                ..RangeOption::from(rest.clone())
            };
            let page = self.with(|inner| inner.get_range(&options, 1, false)).await.map_err(classify)?;
            let copy = |key: &[u8], value| {
                (Bytes::copy_from_slice(&key[self.prefix.len()..]), Bytes::copy_from_slice(value))
            };
            entries.extend(page.iter().map(|entry| copy(entry.key(), entry.value())));
            match page.last().filter(|_| page.more()) {
                Some(last) if order == Order::Ascending => rest.start = successor(last.key()),
                Some(last) => rest.end = last.key().into(),
                None => break,
            }
        }
        Ok(entries)
    }

    fn set(&self, key: Key, value: Bytes) {
        self.write(|inner| inner.set(&self.key(&key), &value));
    }

    fn append(&self, prefix: Key, value: Bytes) {
        let key = self.key(&prefix);
        let template = [&key[..], &[0; STAMP_BYTES], &(key.len() as u32).to_le_bytes()].concat();
        self.write(|inner| inner.atomic_op(&template, &value, MutationType::SetVersionstampedKey));
    }

    fn clear(&self, key: Key) {
        self.write(|inner| inner.clear(&self.key(&key)));
    }

    fn clear_range(&self, range: KeyRange) {
        if !range.is_empty() {
            self.write(|inner| inner.clear_range(&self.key(&range.start), &self.key(&range.end)));
        }
    }

    async fn commit(&self) -> Result<()> {
        let Some(inner) = self.inner.lock().take().filter(|_| self.has_writes.load(Ordering::Relaxed)) else {
            return Ok(());
        };
        let Err(error) = inner.commit().await.map_err(FdbError::from) else { return Ok(()) };
        match classify(error) {
            // A commit that timed out may still land.
            Error::Unavailable { .. } if !error.is_retryable_not_committed() => Err(Error::UnknownOutcome),
            other => Err(other),
        }
    }
}

fn classify(error: FdbError) -> Error {
    let too_large = |limit: Limit| Error::TooLarge { limit };
    match error.code() {
        1007 => Error::TooOld,
        1020 => Error::Conflict,
        2101 => too_large(Limit::Transaction),
        2102 => too_large(Limit::Key),
        2103 => too_large(Limit::Value),
        // Timed out.
        1004 | 1031 => Error::Unavailable { source: Arc::new(error) },
        _ if error.is_retryable() => Error::Unavailable { source: Arc::new(error) },
        _ => Error::Engine { source: Arc::new(error) },
    }
}
