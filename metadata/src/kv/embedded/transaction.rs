use std::sync::{Arc, mpsc};

use async_trait::async_trait;
use bytes::Bytes;
use fjall::{Keyspace, Readable, Snapshot};
use parking_lot::Mutex;
use snafu::ensure;
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::committer::{Message, Request};
use super::history::Commit;
use super::writes::{Reads, Writes};
use super::{Shared, engine_error};
use crate::Result;
use crate::error::TooOldSnafu;
use crate::kv::{Key, KeyRange, MAX_TRANSACTION_AGE, Order, Transaction, successor};

pub(super) struct EmbeddedTransaction {
    after: Arc<Commit>,
    snapshot: Snapshot,
    data: Keyspace,
    started: Instant,
    state: Mutex<(Reads, Writes)>,
    commits: mpsc::Sender<Message>,
}

impl EmbeddedTransaction {
    pub fn new(shared: &Shared, commits: mpsc::Sender<Message>) -> Self {
        // In this order the snapshot may hold later commits, which can only cause a needless conflict.
        let after = shared.visible.lock().clone();
        let snapshot = shared.database.snapshot();
        let (data, started) = (shared.data.clone(), Instant::now());
        Self { after, snapshot, data, started, state: Mutex::default(), commits }
    }

    fn check_age(&self) -> Result<()> {
        ensure!(self.started.elapsed() <= MAX_TRANSACTION_AGE, TooOldSnafu);
        Ok(())
    }

    fn scan(
        &self,
        writes: &Writes,
        range: &KeyRange,
        limit: usize,
        order: Order,
    ) -> Result<Vec<(Bytes, Bytes)>> {
        let mut stored = self.snapshot.range(&self.data, range.clone());
        let mut entries = Vec::new();
        while entries.len() < limit {
            let next = if order == Order::Ascending { stored.next() } else { stored.next_back() };
            let Some(entry) = next else { break };
            let (key, value) = entry.into_inner().map_err(engine_error)?;
            if writes.get(&key).is_none() {
                entries.push((key.into(), value.into()));
            }
        }
        let stored_count = entries.len();
        let own = writes.within(range);
        entries.extend(own.filter_map(|(key, value)| Some((Bytes::from(key.clone()), value.clone()?))));
        if entries.len() > stored_count {
            entries.sort_by(|a, b| if order == Order::Ascending { a.0.cmp(&b.0) } else { b.0.cmp(&a.0) });
            entries.truncate(limit);
        }
        Ok(entries)
    }
}

#[async_trait]
impl Transaction for EmbeddedTransaction {
    async fn get(&self, keys: Vec<Key>) -> Result<Vec<Option<Bytes>>> {
        self.check_age()?;
        let (reads, writes) = &mut *self.state.lock();
        let mut values = Vec::with_capacity(keys.len());
        for key in &keys {
            values.push(match writes.get(key) {
                Some(own) => own,
                None => self.snapshot.get(&self.data, key).map_err(engine_error)?.map(Bytes::from),
            });
        }
        reads.keys.extend(keys);
        Ok(values)
    }

    async fn range(&self, mut range: KeyRange, limit: usize, order: Order) -> Result<Vec<(Bytes, Bytes)>> {
        self.check_age()?;
        if range.is_empty() {
            return Ok(Vec::new());
        }
        let (reads, writes) = &mut *self.state.lock();
        let entries = self.scan(writes, &range, limit, order)?;
        match entries.last().filter(|_| entries.len() == limit) {
            Some((last, _)) if order == Order::Ascending => range.end = successor(last),
            Some((last, _)) => range.start = last.to_vec(),
            None => {}
        }
        reads.ranges.push(range);
        Ok(entries)
    }

    fn set(&self, key: Key, value: Bytes) {
        self.state.lock().1.keys.insert(key, Some(value));
    }

    fn append(&self, prefix: Key, value: Bytes) {
        self.state.lock().1.appended = Some((prefix, value));
    }

    fn clear(&self, key: Key) {
        self.state.lock().1.keys.insert(key, None);
    }

    fn clear_range(&self, range: KeyRange) {
        self.state.lock().1.clear_range(range);
    }

    async fn commit(&self) -> Result<()> {
        let (reads, writes) = std::mem::take(&mut *self.state.lock());
        if writes.is_empty() {
            return Ok(());
        }
        self.check_age()?;
        writes.check_limits(&reads)?;
        let (reply, outcome) = oneshot::channel();
        let request = Request { after: self.after.clone(), reads, writes, reply };
        let _ = self.commits.send(Message::Commit(request));
        outcome.await.map_err(engine_error)?
    }
}
