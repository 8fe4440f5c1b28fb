//! How brokers learn of each other's commits: one ordered list, and one key to watch.
//!
//! Adding to the list reads nothing, so it makes no two commits conflict.

use bytes::Bytes;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::kv::{Key, Order, successor};
use crate::store::PAGE;
use crate::txn::{Txn, encode};
use crate::{Heads, Metadata, NamespaceId, PartitionId, Result, keys};

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    Appended {
        namespace: NamespaceId,
        heads: Heads,
        inline_bytes: usize,
    },
    Deleted {
        partition: PartitionId,
        start: i64,
    },
    /// What a namespace's inline folios hold, now that compaction has looked.
    InlineHeld {
        namespace: NamespaceId,
        bytes: usize,
    },
    /// A topic has changed, or there is something for compaction to do.
    Work,
    /// The reader fell so far behind that some events are gone.
    Missed,
}

/// One transaction's events.
pub(crate) struct News {
    origin: u64,
    events: Mutex<Vec<Event>>,
}

impl News {
    pub fn new(origin: u64) -> Self {
        Self { origin, events: Mutex::default() }
    }

    pub fn push(&self, event: Event) {
        self.events.lock().push(event);
    }

    pub fn publish(&self, txn: &Txn) {
        let events = std::mem::take(&mut *self.events.lock());
        if !events.is_empty() {
            txn.raw.append(keys::feed().all().start, encode(&(self.origin, events)));
            txn.put(keys::feed_signal(), &rand::random::<u64>());
        }
    }
}

/// A reader of the other brokers' events.
pub struct Feed {
    metadata: Metadata,
    /// The first key that has not been read.
    next: Key,
    /// The signal as it was when the feed was last read to its end.
    seen: Option<Option<Bytes>>,
}

impl Metadata {
    /// A reader of all that is committed from now on.
    pub async fn feed(&self) -> Result<Feed> {
        let end = |txn: Txn| async move {
            let last = txn.raw.range(keys::feed().all(), 1, Order::Descending);
            let (last, trimmed) = tokio::try_join!(last, txn.get::<Key>(keys::feed_trimmed()))?;
            Ok(last.first().map(|(key, _)| successor(key)).or(trimmed).unwrap_or(keys::feed().all().start))
        };
        Ok(Feed { metadata: self.clone(), next: self.transact(end).await?, seen: None })
    }

    /// Tells the other brokers, if there can be any.
    pub async fn announce(&self, event: Event) -> Result<()> {
        let event = &event;
        self.transact(|txn| async move {
            txn.announce(|| event.clone());
            Ok(())
        })
        .await
    }

    /// Drops the events before `position`.
    pub async fn trim_feed(&self, position: &[u8]) -> Result<()> {
        self.transact(|txn| async move {
            let trimmed = txn.get::<Key>(keys::feed_trimmed()).await?.unwrap_or(keys::feed().all().start);
            if trimmed.as_slice() < position {
                txn.clear_range(trimmed..position.into());
                txn.put(keys::feed_trimmed(), &position.to_vec());
            }
            Ok(())
        })
        .await
    }
}

impl Feed {
    pub fn position(&self) -> &[u8] {
        &self.next
    }

    /// Waits until anyone has committed, and returns the other brokers' events. Safe to cancel.
    pub async fn next(&mut self) -> Result<Vec<Event>> {
        if let Some(seen) = &self.seen {
            self.metadata.engine.watch(keys::feed_signal(), seen.clone()).await?;
        }
        let unread = &(self.next.clone()..keys::feed().all().end);
        let read = |txn: Txn| async move {
            let entries = txn.entries::<(u64, Vec<Event>)>(unread.clone(), PAGE);
            tokio::try_join!(
                entries,
                txn.raw.get(vec![keys::feed_signal()]),
                txn.get::<Key>(keys::feed_trimmed())
            )
        };
        let (entries, mut signal, trimmed) = self.metadata.transact(read).await?;
        let missed = trimmed.filter(|trimmed| *trimmed > self.next);
        let mut events: Vec<Event> = missed.iter().map(|_| Event::Missed).collect();
        self.seen = signal.pop().filter(|_| entries.len() < PAGE);
        if let Some(next) = entries.last().map(|(key, _)| successor(key)).or(missed) {
            self.next = next;
        }
        let others = entries.into_iter().filter(|(_, (origin, _))| *origin != self.metadata.origin);
        events.extend(others.flat_map(|(_, (_, events))| events));
        Ok(events)
    }
}
