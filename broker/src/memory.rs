//! The memory for requests. When it is used up, sockets are not read.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Requests up to this size have a pool of their own, so that bulk traffic does not hold them up.
const SMALL_BYTES: usize = 64 << 10;
/// What a connection's one waiting request may hold without being counted.
const FREE_WAITING_BYTES: usize = 256 << 10;

pub(crate) struct RequestMemory {
    small: Pool,
    large: Pool,
    /// For fetches that wait for records, which would otherwise keep other requests from being read.
    waiting: Pool,
}

/// The memory of a request that has been read and not yet answered.
pub(crate) struct Held {
    pub memory: Arc<RequestMemory>,
    pub bytes: usize,
    pub permits: Vec<OwnedSemaphorePermit>,
}

impl Held {
    /// Moves to the memory for waiting, if there is room.
    pub fn begin_waiting(&mut self) -> bool {
        let pool = &self.memory.waiting;
        let bytes = self.bytes.saturating_sub(FREE_WAITING_BYTES).min(pool.bytes);
        let moved = pool.free.clone().try_acquire_many_owned(bytes as u32);
        moved.map(|permit| self.permits = vec![permit]).is_ok()
    }
}

struct Pool {
    bytes: usize,
    free: Arc<Semaphore>,
    /// One request at a time may go past the pool's size. Otherwise requests that have each been read
    /// in part could wait for one another for ever, and one larger than the pool could never be read.
    overdraft: Arc<Semaphore>,
}

/// What one request holds.
pub(crate) struct Reservation<'a> {
    pool: &'a Pool,
    held: Option<OwnedSemaphorePermit>,
    overdraft: Option<OwnedSemaphorePermit>,
}

impl RequestMemory {
    pub fn new(bytes: usize) -> Self {
        let pool = |bytes: usize| {
            let bytes = bytes.min(u32::MAX as usize);
            Pool { bytes, free: Arc::new(Semaphore::new(bytes)), overdraft: Arc::new(Semaphore::new(1)) }
        };
        Self { small: pool(bytes / 4), large: pool(bytes / 4 * 3), waiting: pool(bytes) }
    }

    /// An empty reservation for a request that will come to `bytes`.
    pub fn begin(&self, bytes: usize) -> Reservation<'_> {
        let pool = if bytes <= SMALL_BYTES { &self.small } else { &self.large };
        Reservation { pool, held: None, overdraft: None }
    }
}

impl Reservation<'_> {
    /// Grows or shrinks to `bytes`.
    pub async fn hold(&mut self, bytes: usize) {
        let held = self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        if bytes <= held {
            return drop(self.held.as_mut().and_then(|permit| permit.split(held - bytes)));
        } else if self.overdraft.is_some() {
            return;
        }
        tokio::select! {
            biased;
            Ok(more) = self.pool.free.clone().acquire_many_owned((bytes - held) as u32), if bytes <= self.pool.bytes => {
                match &mut self.held {
                    Some(held) => held.merge(more),
                    None => self.held = Some(more),
                }
            }
            overdraft = self.pool.overdraft.clone().acquire_owned() => self.overdraft = overdraft.ok(),
        }
    }

    pub fn into_permits(self) -> Vec<OwnedSemaphorePermit> {
        self.held.into_iter().chain(self.overdraft).collect()
    }
}
