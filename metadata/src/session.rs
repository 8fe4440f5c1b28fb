//! Sessions, and lanes of numbered commits that happen exactly once.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use serde::{Deserialize, Serialize};
use snafu::ensure;

use crate::error::SessionClosedSnafu;
use crate::store::{Retry, is_transient};
use crate::txn::Txn;
use crate::{Error, Metadata, ObjectId, Result, SessionId, keys};

/// One run of a broker. Once it is closed, none of its lanes can commit.
pub struct Session {
    metadata: Metadata,
    /// It changes when a broker that was taken for dead comes back.
    id: Arc<AtomicU64>,
    last_object_micros: AtomicU64,
    lanes: AtomicU32,
}

pub(crate) async fn open(txn: &Txn) -> Result<SessionId> {
    let last = txn.get::<SessionId>(keys::session_counter()).await?.unwrap_or(0);
    // A restore takes the counter back, and the clock then keeps new ids above those in the store.
    let id = (last + 1).max(txn.now_ms.max(0) as u64 / 1000);
    txn.put(keys::session_counter(), &id);
    txn.put(keys::sessions().key(id), &id);
    Ok(id)
}

pub(crate) fn close(txn: &Txn, id: SessionId) {
    txn.clear(keys::sessions().key(id));
    txn.clear_range(keys::lanes(id).all());
    txn.clear_range(keys::compaction_requests().child(id).all());
}

impl Metadata {
    pub async fn open_sessions(&self) -> Result<Vec<SessionId>> {
        self.scan_values(keys::sessions().all()).await
    }
}

impl Session {
    pub(crate) fn new(metadata: Metadata, id: SessionId) -> Self {
        Self { metadata, id: Arc::new(id.into()), last_object_micros: 0.into(), lanes: 0.into() }
    }

    pub fn id(&self) -> SessionId {
        self.id.load(Ordering::Relaxed)
    }

    /// Goes on as the session `id`. What was uploaded before can no longer be committed.
    pub(crate) fn renew(&self, id: SessionId) {
        self.id.store(id, Ordering::Relaxed);
    }

    /// A name that no object has had.
    pub fn new_object(&self) -> ObjectId {
        let now = self.metadata.now_ms().max(0) as u64 * 1000;
        self.last_object_micros.fetch_max(now, Ordering::Relaxed);
        ObjectId { micros: self.last_object_micros.fetch_add(1, Ordering::Relaxed), session: self.id() }
    }

    pub fn new_lane(&self) -> Lane {
        let index = self.lanes.fetch_add(1, Ordering::Relaxed);
        Lane { metadata: self.metadata.clone(), session: self.id.clone(), index, attempts: 0 }
    }
}

/// A sequence of commits, each made once however often it is tried.
pub struct Lane {
    metadata: Metadata,
    session: Arc<AtomicU64>,
    index: u32,
    attempts: u64,
}

/// The number of the lane's last attempt that was committed.
#[derive(Serialize, Deserialize)]
struct LastAttempt(u64);

enum Outcome<T> {
    Committed(T),
    /// The outcome of the attempt with this number, which had been unknown, is success.
    Landed(u64),
    Unknown(T),
}

impl Lane {
    /// Commits `body` once, and returns what the attempt that was committed returned.
    ///
    /// Every attempt reads and writes the lane's key, so of the attempts with an unknown outcome at most
    /// one lands, and none lands after a later commit. It gives up on one only if the store is broken
    /// or the session closed. A commit that names a new `object` belongs to the session that uploaded it.
    pub(crate) async fn commit<T, F>(
        &mut self,
        object: Option<ObjectId>,
        body: impl Fn(Txn) -> F,
    ) -> Result<T>
    where
        F: Future<Output = Result<T>>,
    {
        let mut unknown: Vec<(u64, T)> = Vec::new();
        let mut retry = Retry::new();
        let first = self.attempts + 1;
        let session = object.map_or_else(|| self.session.load(Ordering::Relaxed), |object| object.session);
        loop {
            self.attempts += 1;
            match self.attempt(session, first, &body).await {
                Ok(Outcome::Committed(value)) => return Ok(value),
                Ok(Outcome::Landed(number)) => {
                    let landed = unknown.into_iter().find(|(attempt, _)| *attempt == number);
                    return landed.map(|(_, value)| value).ok_or(Error::UnknownOutcome);
                }
                Ok(Outcome::Unknown(value)) => unknown.push((self.attempts, value)),
                Err(error) if is_transient(&error) && !(unknown.is_empty() && retry.is_exhausted()) => {}
                Err(error) if unknown.is_empty() => return Err(error),
                Err(_) => return Err(Error::UnknownOutcome),
            }
            retry.wait().await;
        }
    }

    async fn attempt<T, F>(
        &self,
        session: SessionId,
        first: u64,
        body: &impl Fn(Txn) -> F,
    ) -> Result<Outcome<T>>
    where
        F: Future<Output = Result<T>>,
    {
        let txn = self.metadata.begin()?;
        let key = keys::lanes(session).key(self.index);
        let open = txn.exists(keys::sessions().key(session));
        let (open, last, value) = tokio::join!(open, txn.get(key.clone()), body(txn.clone()));
        ensure!(open?, SessionClosedSnafu);
        if let Some(LastAttempt(number)) = last?
            && number >= first
        {
            return Ok(Outcome::Landed(number));
        }
        let value = value?;
        txn.put(key, &LastAttempt(self.attempts));
        match txn.commit().await {
            Ok(()) => Ok(Outcome::Committed(value)),
            Err(Error::UnknownOutcome) => Ok(Outcome::Unknown(value)),
            Err(error) => Err(error),
        }
    }
}
