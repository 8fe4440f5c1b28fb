//! Reading many partitions within byte limits, and waiting for records.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wings_metadata::{AbortedTransaction, Topic, Watermarks};
use wings_storage::{Cursor, Filter, Found, Rope, TimeQuery};

use crate::topics::partition;
use crate::{Result, Scope};

/// The most that one fetch returns, a first batch aside.
const MAX_FETCH_BYTES: usize = 16 << 20;
/// What a fetch settles for when memory is short.
const MIN_FETCH_BYTES: usize = 1 << 20;
/// How long one fetch may spend scanning before it reports its progress.
const SCAN_BUDGET: Duration = Duration::from_millis(200);

pub struct Fetch {
    /// Earlier ones get the byte budget first.
    pub partitions: Vec<PartitionFetch>,
    pub min_bytes: usize,
    pub max_bytes: usize,
    pub max_wait: Duration,
    pub committed_only: bool,
}

pub struct PartitionFetch {
    pub topic: Arc<Topic>,
    pub index: i32,
    pub offset: i64,
    pub max_bytes: usize,
}

pub struct Fetched {
    pub partitions: Vec<Result<PartitionRecords>>,
    /// The first partition that the fetch's byte budget left short.
    pub starved: Option<usize>,
    /// The records' share of memory, to be held until they are sent.
    pub memory: Option<OwnedSemaphorePermit>,
}

pub struct PartitionRecords {
    pub marks: Watermarks,
    pub records: Rope,
    pub aborted: Vec<AbortedTransaction>,
}

#[derive(Debug, Clone, Copy)]
pub enum OffsetQuery {
    Earliest,
    Latest,
    Time(TimeQuery),
}

/// A fetch in progress.
struct Reading {
    /// Each with its partition's byte limit.
    cursors: Vec<(Result<Cursor>, usize)>,
    waiter: Arc<Notify>,
    bytes: usize,
    starved: Option<usize>,
    /// Whether waiting would be pointless.
    done: bool,
}

impl Scope {
    /// Waits for `min_bytes`, unless a partition fails or has more than fits, or `hurry` is cancelled.
    pub async fn fetch(&self, fetch: Fetch, hurry: &CancellationToken) -> Fetched {
        let deadline = Instant::now() + fetch.max_wait;
        let asked = fetch.partitions.iter().map(|partition| partition.max_bytes).sum::<usize>();
        let max_bytes = fetch.max_bytes.min(asked).min(MAX_FETCH_BYTES).min(self.options().response_bytes);
        let mut cursors = Vec::with_capacity(fetch.partitions.len());
        for partition in fetch.partitions {
            let max_bytes = partition.max_bytes;
            cursors.push((self.cursor(partition, fetch.committed_only).await, max_bytes));
        }
        let mut reading = Reading { cursors, waiter: Arc::default(), bytes: 0, starved: None, done: false };
        let mut memory: Option<OwnedSemaphorePermit> = None;

        while let Some(mut reserved) =
            self.reserve(max_bytes.saturating_sub(reading.bytes), reading.bytes == 0).await
        {
            let before = reading.bytes;
            let budget = before + reserved.num_permits();
            // The partitions' limits are the tighter ones when they add up to no more than the budget.
            self.read_round(&mut reading, if budget >= asked { usize::MAX } else { budget }).await;
            let used = reserved.split((reading.bytes - before).min(reserved.num_permits()));
            drop(reserved);
            match (&mut memory, used) {
                (Some(memory), Some(used)) => memory.merge(used),
                (_, used) => memory = memory.or(used),
            }
            if reading.done || reading.bytes >= fetch.min_bytes {
                break;
            }
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(deadline) => break,
                () = hurry.cancelled() => break,
                () = reading.waiter.notified() => {}
            }
        }
        let now_ms = self.now_ms();
        let finish = |cursor: Cursor| {
            let (marks, (records, aborted)) = (cursor.marks(), cursor.finish(now_ms));
            PartitionRecords { marks, records, aborted }
        };
        let partitions = reading.cursors.into_iter().map(|(cursor, _)| cursor.map(finish)).collect();
        Fetched { partitions, starved: reading.starved, memory }
    }

    async fn cursor(&self, fetch: PartitionFetch, committed_only: bool) -> Result<Cursor> {
        let id = partition(&fetch.topic, fetch.index)?;
        let filter = self.predicate(&fetch.topic).await?.map(|predicate| predicate as Arc<dyn Filter>);
        Ok(Cursor::new(fetch.topic, id, fetch.offset, committed_only, filter))
    }

    /// Memory for up to `bytes` of records. Only a fetch that holds none may `wait`, so none deadlocks.
    async fn reserve(&self, bytes: usize, wait: bool) -> Option<OwnedSemaphorePermit> {
        let pool = &self.service.responses;
        match pool.clone().try_acquire_many_owned(bytes as u32) {
            Err(_) if wait => pool.clone().acquire_many_owned(bytes.min(MIN_FETCH_BYTES) as u32).await.ok(),
            reserved => reserved.ok(),
        }
    }

    /// Reads on in every partition, until all of them together have `budget` bytes.
    async fn read_round(&self, reading: &mut Reading, budget: usize) {
        let scan_until = Instant::now() + SCAN_BUDGET;
        for (at, (slot, max_bytes)) in reading.cursors.iter_mut().enumerate() {
            let Ok(cursor) = slot else {
                reading.done = true;
                continue;
            };
            let before = cursor.size();
            let share = budget.saturating_sub(reading.bytes).saturating_add(before);
            cursor.limit(share.min(*max_bytes), reading.bytes == 0);
            let outcome = self.service.log.read(cursor, &reading.waiter, scan_until).await;
            reading.bytes += cursor.size() - before;
            reading.done |= outcome.is_err() || cursor.is_full();
            if cursor.size() == 0 && cursor.is_full() {
                reading.starved = reading.starved.or(Some(at));
            }
            // Records read before an error are good, and the next fetch meets the error again.
            if let Err(error) = outcome
                && cursor.size() == 0
            {
                *slot = Err(error.into());
            }
        }
    }

    /// An offset, from fresh metadata. A view answers with its source's committed records.
    pub async fn find_offset(
        &self,
        topic: &Topic,
        index: i32,
        query: OffsetQuery,
        committed_only: bool,
    ) -> Result<Option<Found>> {
        let (id, log) = (partition(topic, index)?, &self.service.log);
        let committed_only = committed_only || topic.view.is_some();
        let offset = match query {
            OffsetQuery::Earliest => log.watermarks(id).await?.start,
            OffsetQuery::Latest => log.watermarks(id).await?.readable_end(committed_only),
            OffsetQuery::Time(query) => {
                return Ok(log.find_by_time(topic, id, query, committed_only).await?);
            }
        };
        Ok(Some(Found { offset, timestamp: -1 }))
    }
}
