//! All of the metadata at one instant, for a backup or a move.

use std::sync::Arc;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use snafu::{OptionExt, ensure};
use uuid::Uuid;

use crate::error::{DamagedSnafu, NotEmptySnafu, TooLargeForSnapshotSnafu};
use crate::kv::{Engine, KeyRange, Order, successor};
use crate::producer::ProducerIds;
use crate::store::PAGE;
use crate::txn::{Txn, decode, encode};
use crate::{Clock, Error, FolioEntry, Metadata, NamespaceId, Object, Result, SessionId, garbage, keys};

/// Entries are read this many at a time, since one can be 100 kB.
const READ_STEP: usize = PAGE / 4;
const WRITE_STEP_BYTES: usize = 512 << 10;
/// Producers that got their id after a backup may outlive the restore, and no other may be given it.
const PRODUCER_ID_GAP: i64 = 1 << 32;

#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    entries: Vec<(Bytes, Bytes)>,
}

impl Metadata {
    /// While brokers run, the whole store must be read in one transaction, which FoundationDB ends after
    /// five seconds. With none running, its size does not matter.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let sessions = |txn: Txn| async move {
            tokio::try_join!(
                txn.first::<SessionId>(keys::sessions().all()),
                txn.get::<SessionId>(keys::session_counter())
            )
        };
        let (mut rest, mut entries) = (keys::everything(), Vec::new());
        let before = self.transact(sessions).await?;
        let is_still = before.0.is_none() || !self.is_shared();
        let mut txn = self.begin()?;
        while !rest.is_empty() {
            match read_step(&txn, &mut rest).await {
                Ok(step) => entries.extend(step),
                Err(Error::TooOld | Error::Unavailable { .. }) if !is_still => {
                    return TooLargeForSnapshotSnafu.fail();
                }
                Err(error) => return Err(error),
            }
            if is_still {
                txn = self.begin()?;
            }
        }
        ensure!(!is_still || self.transact(sessions).await? == before, TooLargeForSnapshotSnafu);
        Ok(Snapshot { entries })
    }
}

async fn read_step(txn: &Txn, rest: &mut KeyRange) -> Result<Vec<(Bytes, Bytes)>> {
    let mut step = txn.raw.range(rest.clone(), READ_STEP, Order::Ascending).await?;
    rest.start = step.last().map_or(rest.end.clone(), |(last, _)| successor(last));
    step.retain(|(key, _)| !keys::is_transient(key));
    Ok(step)
}

impl Snapshot {
    pub fn to_bytes(&self) -> Bytes {
        encode(self)
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        decode(bytes)
    }

    pub fn cluster_id(&self) -> Result<Uuid> {
        let cluster = keys::cluster();
        decode(
            &self.entries.iter().find(|(key, _)| *key == cluster).context(DamagedSnafu { what: "backup" })?.1,
        )
    }

    /// Every object that it names, with its size.
    pub fn objects(&self) -> Result<Vec<(Object, u64)>> {
        let (folios, segments, mut objects) = (keys::all_folios(), keys::segment_files(), Vec::new());
        for (key, value) in &self.entries {
            if segments.holds(key) {
                objects.push(decode(value)?);
            } else if folios.holds(key) {
                let (namespace, _, _, _, slice): (NamespaceId, bool, u64, u64, u32) = folios.suffix(key)?;
                let FolioEntry { folio, bytes, .. } = decode(value)?;
                objects.extend(
                    (slice == 0 && !folio.inline)
                        .then_some((Object::Folio { namespace, object: folio.object }, bytes.into())),
                );
            }
        }
        Ok(objects)
    }
}

/// An empty metadata store that is being filled. No broker starts on it until that is finished.
pub struct Restore(Metadata);

impl Restore {
    /// Refuses a store that has been used, but takes up one whose restore did not finish.
    pub async fn begin(engine: Arc<dyn Engine>, clock: Clock) -> Result<Self> {
        let metadata = Metadata::new(engine, clock);
        let claim = |txn: Txn| async move {
            let (any, restoring) = tokio::try_join!(
                txn.raw.range(keys::everything(), 1, Order::Ascending),
                txn.exists(keys::restoring())
            )?;
            ensure!(any.is_empty() || restoring, NotEmptySnafu);
            txn.clear_range(keys::everything());
            txn.put(keys::restoring(), &());
            Ok(())
        };
        metadata.transact(claim).await?;
        Ok(Self(metadata))
    }

    /// Writes `snapshot`, to go with the object store `store_id`. A `hold` keeps garbage collection off.
    pub async fn finish(self, snapshot: &Snapshot, store_id: Uuid, hold: Option<&str>) -> Result<()> {
        let mut rest = &snapshot.entries[..];
        while !rest.is_empty() {
            let mut bytes = 0;
            let fits = rest.iter().take(PAGE).take_while(|(key, value)| {
                bytes += key.len() + value.len();
                bytes <= WRITE_STEP_BYTES
            });
            let step;
            (step, rest) = rest.split_at(fits.count());
            self.0.transact(|txn| async move { write_step(&txn, step).await }).await?;
        }
        self.0
            .transact(|txn| async move {
                if txn.exists(keys::restoring()).await? {
                    hold.inspect(|reason| garbage::hold(&txn, reason));
                    txn.put(keys::store_id(), &store_id);
                    txn.clear(keys::restoring());
                }
                Ok(())
            })
            .await
    }
}

async fn write_step(txn: &Txn, step: &[(Bytes, Bytes)]) -> Result<()> {
    ensure!(txn.exists(keys::restoring()).await?, NotEmptySnafu);
    let producer_ids = keys::all_producer_ids();
    for (key, value) in step {
        if producer_ids.holds(key) {
            let ids: ProducerIds = decode(value)?;
            txn.put(key.to_vec(), &ProducerIds { next: ids.next + PRODUCER_ID_GAP, ..ids });
        } else {
            txn.raw.set(key.to_vec(), value.clone());
        }
    }
    Ok(())
}
