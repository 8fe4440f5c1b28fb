//! The embedded engine: optimistic transactions with group commit, over fjall.

mod committer;
mod history;
mod transaction;
mod writes;

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;

use async_trait::async_trait;
use bytes::Bytes;
use fjall::{CompressionType, Database, Keyspace, KeyspaceCreateOptions};
use parking_lot::Mutex;
use tokio::sync::watch;

use self::committer::{Committer, Message};
use self::history::Commit;
use self::transaction::EmbeddedTransaction;
use super::{Engine, Key, Transaction};
use crate::{Error, Result};

const CACHE_BYTES: u64 = 16 << 20;
const MEMTABLE_BYTES: u64 = 8 << 20;
/// The least that fjall allows. Journals are replayed at start.
const JOURNAL_BYTES: u64 = 64 << 20;

/// A metadata store in a local folder, which one process has open at a time.
pub struct Embedded {
    shared: Arc<Shared>,
    commits: mpsc::Sender<Message>,
    committer: Option<JoinHandle<()>>,
}

struct Shared {
    database: Database,
    data: Keyspace,
    /// The last commit that a new snapshot is sure to include.
    visible: Mutex<Arc<Commit>>,
    watches: Mutex<HashMap<Key, watch::Sender<()>>>,
}

impl Embedded {
    pub fn open(path: &Path) -> Result<Self> {
        let failed = |error| match error {
            fjall::Error::Locked => Error::Locked { path: path.into() },
            fjall::Error::Io(source) => Error::Open { path: path.into(), source: source.into() },
            source => Error::Open { path: path.into(), source: source.into() },
        };
        let database = Database::builder(path.join("db"))
            .cache_size(CACHE_BYTES)
            .max_journaling_size(JOURNAL_BYTES)
            .journal_compression(CompressionType::None)
            .open()
            .map_err(failed)?;
        let options = || KeyspaceCreateOptions::default().max_memtable_size(MEMTABLE_BYTES);
        let data = database.keyspace("data", options).map_err(failed)?;
        let shared =
            Arc::new(Shared { database, data, visible: Mutex::default(), watches: Mutex::default() });

        let (commits, inbox) = mpsc::channel();
        let committer = Committer::new(shared.clone(), path)?;
        let committer = std::thread::Builder::new()
            .name("metadata".into())
            .spawn(move || committer.run(&inbox))
            .map_err(|error| failed(error.into()))?;
        Ok(Self { shared, commits, committer: Some(committer) })
    }
}

impl Drop for Embedded {
    fn drop(&mut self) {
        let _ = self.commits.send(Message::Stop);
        if let Some(committer) = self.committer.take() {
            let _ = committer.join();
        }
    }
}

#[async_trait]
impl Engine for Embedded {
    fn is_shared(&self) -> bool {
        false
    }

    fn begin(&self) -> Result<Box<dyn Transaction>> {
        Ok(Box::new(EmbeddedTransaction::new(&self.shared, self.commits.clone())))
    }

    async fn watch(&self, key: Key, seen: Option<Bytes>) -> Result<()> {
        let mut written = self.shared.watches.lock().entry(key.clone()).or_default().subscribe();
        while self.begin()?.get(vec![key.clone()]).await?[0] == seen {
            let _ = written.changed().await;
        }
        Ok(())
    }
}

fn engine_error(source: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Engine { source: Arc::new(source) }
}
