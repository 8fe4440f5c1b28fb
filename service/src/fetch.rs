//! Reading many partitions within byte limits, and waiting for records.

use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use tokio::sync::{Notify, OwnedSemaphorePermit};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use wings_metadata::{AbortedTransaction, Topic, Watermarks};
use wings_storage::{Budget, Cursor, Filter, Found, Log, Rope, TimeQuery};

use crate::topics::partition;
use crate::{Result, Scope};

/// The most that one fetch returns, a first batch aside.
const MAX_FETCH_BYTES: usize = 16 << 20;
/// What a fetch settles for when memory is short.
const MIN_FETCH_BYTES: usize = 16 << 10;
/// How long a fetch may wait for that, however soon its answer is due.
const MIN_MEMORY_WAIT: Duration = Duration::from_millis(500);
/// How many partitions are read at a time, where the stores are slow to answer.
const REMOTE_PARTITIONS: usize = 16;
/// How long one fetch may spend scanning before it reports its progress.
const SCAN_BUDGET: Duration = Duration::from_millis(200);

pub struct Fetch {
    /// Earlier ones get the byte budget first.
    pub partitions: Vec<PartitionFetch>,
    /// Whether the last fetch had no room for the first of them, which is then read before any other.
    pub first_is_starved: bool,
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

impl Scope {
    /// Waits for `min_bytes`, unless a partition fails or has more than fits, or `hurry` is cancelled.
    pub async fn fetch(&self, fetch: Fetch, hurry: &CancellationToken) -> Fetched {
        let deadline = Instant::now() + fetch.max_wait;
        let asked = fetch.partitions.iter().map(|partition| partition.max_bytes).sum::<usize>();
        let max_bytes = fetch.max_bytes.min(asked).min(MAX_FETCH_BYTES);
        let (budget, waiter) = (Arc::<Budget>::default(), Arc::<Notify>::default());
        let mut cursors = Vec::with_capacity(fetch.partitions.len());
        for partition in fetch.partitions {
            cursors.push(self.cursor(partition, &budget, fetch.committed_only).await);
        }
        let mut memory: Option<OwnedSemaphorePermit> = None;

        loop {
            let before = budget.used();
            let wait_until = (before == 0).then(|| deadline.max(Instant::now() + MIN_MEMORY_WAIT));
            let Some(mut reserved) = self.reserve(max_bytes.saturating_sub(before), wait_until, hurry).await
            else {
                // The watermarks are needed all the same.
                for slot in cursors.iter_mut().filter(|_| before == 0) {
                    if let Ok(cursor) = slot
                        && let Err(error) = self.service.log.read_marks(cursor).await
                    {
                        *slot = Err(error.into());
                    }
                }
                break;
            };
            let limit = before + reserved.num_permits();
            // The partitions' limits are the tighter ones when they add up to no more than the budget.
            budget.set_limit(if limit >= asked { usize::MAX } else { limit });
            let (first, rest) = {
                let at = usize::from(fetch.first_is_starved).min(cursors.len());
                cursors.split_at_mut(at)
            };
            let done = self.read_round(first, &waiter).await | self.read_round(rest, &waiter).await;
            let used = reserved.split((budget.used() - before).min(reserved.num_permits()));
            drop(reserved);
            match (&mut memory, used) {
                (Some(memory), Some(used)) => memory.merge(used),
                (_, used) => memory = memory.or(used),
            }
            if done || budget.used() >= fetch.min_bytes {
                break;
            }
            tokio::select! {
                biased;
                () = tokio::time::sleep_until(deadline) => break,
                () = hurry.cancelled() => break,
                () = waiter.notified() => {}
            }
        }
        let starved = cursors
            .iter()
            .position(|slot| slot.as_ref().is_ok_and(|cursor| cursor.size() == 0 && cursor.is_full()));
        let now_ms = self.now_ms();
        let finish = |cursor: Cursor| {
            let (marks, (records, aborted)) = (cursor.marks(), cursor.finish(now_ms));
            PartitionRecords { marks, records, aborted }
        };
        Fetched {
            partitions: cursors.into_iter().map(|cursor| cursor.map(finish)).collect(),
            starved,
            memory,
        }
    }

    async fn cursor(
        &self,
        fetch: PartitionFetch,
        budget: &Arc<Budget>,
        committed_only: bool,
    ) -> Result<Cursor> {
        let id = partition(&fetch.topic, fetch.index)?;
        let filter = self.predicate(&fetch.topic).await?.map(|predicate| predicate as Arc<dyn Filter>);
        Ok(Cursor::new(
            fetch.topic,
            id,
            fetch.offset,
            (fetch.max_bytes, budget.clone()),
            committed_only,
            filter,
        ))
    }

    /// Memory for up to `bytes` of records: a quarter of what is free at most, so that consumers who do
    /// not read their responses leave some for the rest. Only a fetch that holds none may wait for it.
    async fn reserve(
        &self,
        bytes: usize,
        wait_until: Option<Instant>,
        hurry: &CancellationToken,
    ) -> Option<OwnedSemaphorePermit> {
        let pool = self.service.responses.clone();
        let bytes = bytes.min((pool.available_permits() / 4).max(MIN_FETCH_BYTES)) as u32;
        let Some(deadline) = wait_until else { return pool.try_acquire_many_owned(bytes).ok() };
        tokio::select! {
            biased;
            reserved = pool.acquire_many_owned(bytes) => reserved.ok(),
            () = tokio::time::sleep_until(deadline) => None,
            () = hurry.cancelled() => None,
        }
    }

    /// Reads on in every partition that has more. Returns whether waiting would be pointless.
    async fn read_round(&self, cursors: &mut [Result<Cursor>], waiter: &Arc<Notify>) -> bool {
        let (log, scan_until) = (&self.service.log, Instant::now() + SCAN_BUDGET);
        let (mut reads, mut done) = (Vec::new(), false);
        for slot in cursors {
            done |= slot.is_err();
            if slot.as_mut().is_ok_and(|cursor| log.has_more(cursor, waiter)) {
                reads.push(read(log, slot, scan_until));
            }
        }
        let is_near = log.store().is_local() && !log.metadata().is_shared();
        let mut reads =
            futures::stream::iter(reads).buffer_unordered(if is_near { 1 } else { REMOTE_PARTITIONS });
        while let Some(stopped) = reads.next().await {
            done |= stopped;
        }
        done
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

/// Returns whether the partition has failed, or has more than fits.
async fn read(log: &Arc<Log>, slot: &mut Result<Cursor>, scan_until: Instant) -> bool {
    let Ok(cursor) = slot else { return true };
    match log.read(cursor, scan_until).await {
        Ok(()) => return cursor.is_full(),
        Err(error) if cursor.size() == 0 => *slot = Err(error.into()),
        // Records read before an error are good, and the next fetch meets the error again.
        Err(_) => {}
    }
    true
}
