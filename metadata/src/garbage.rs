//! Deciding which objects may be deleted.
//!
//! Only the session that uploaded an object can add a reference to it, once. So an object is condemned
//! in the transaction that drops its last reference, or when its session is closed and nothing names it.

use serde::{Deserialize, Serialize};

use crate::kv::{Order, successor};
use crate::store::PAGE;
use crate::txn::Txn;
use crate::{
    Event, FolioKind, Metadata, NamespaceId, ObjectId, Result, SegmentEntry, SessionId, TopicId, keys,
};

/// Something in the object store.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Object {
    Folio { namespace: NamespaceId, object: ObjectId },
    Segment { namespace: NamespaceId, topic: TopicId, object: ObjectId },
}

impl Object {
    pub fn id(&self) -> ObjectId {
        match self {
            Self::Folio { object, .. } | Self::Segment { object, .. } => *object,
        }
    }

    fn key(&self, at_ms: i64) -> crate::kv::Key {
        keys::condemned().child(at_ms).key(keys::object(self.id()))
    }

    async fn is_referenced(&self, txn: &Txn) -> Result<bool> {
        match *self {
            Self::Folio { namespace, object } => {
                let entry = |kind| txn.exists(keys::folio_slices(namespace, kind, object).key(0));
                let (produced, carried) =
                    tokio::try_join!(entry(FolioKind::Produced), entry(FolioKind::Carried))?;
                Ok(produced || carried)
            }
            Self::Segment { object, .. } => txn.exists(keys::segment_file(object)).await,
        }
    }
}

pub(crate) fn condemn(txn: &Txn, object: Object) {
    txn.put(object.key(txn.now_ms), &(txn.now_ms, object));
}

async fn condemn_unreferenced(txn: &Txn, objects: &[Object]) -> Result<usize> {
    let referenced =
        futures::future::try_join_all(objects.iter().map(|object| object.is_referenced(txn))).await?;
    let strays = objects.iter().zip(referenced).filter(|(_, referenced)| !referenced);
    Ok(strays.map(|(object, _)| condemn(txn, *object)).count())
}

pub(crate) fn hold(txn: &Txn, reason: &str) {
    txn.put(keys::garbage_holds().key(reason), &reason);
}

impl Metadata {
    /// Condemns those of `objects` that nothing names. They are the caller's own, and no commit of
    /// theirs can still land.
    pub async fn abandon(&self, objects: &[Object]) -> Result<()> {
        self.transact(|txn| async move { condemn_unreferenced(&txn, objects).await.map(drop) }).await
    }

    /// Condemns those of `objects`, found in the store, that a closed session uploaded and nothing names.
    /// An object of a session that this metadata has never heard of is left alone.
    pub async fn sweep(&self, objects: &[Object]) -> Result<usize> {
        self.transact(|txn| async move {
            let (last, open) = tokio::try_join!(
                txn.get::<SessionId>(keys::session_counter()),
                txn.values::<SessionId>(keys::sessions().all(), usize::MAX),
            )?;
            let closed = |session| session <= last.unwrap_or(0) && !open.contains(&session);
            let suspects: Vec<_> =
                objects.iter().copied().filter(|object| closed(object.id().session)).collect();
            condemn_unreferenced(&txn, &suspects).await
        })
        .await
    }

    /// The first objects that were condemned at `since_ms` or later, each with that time; `None` while
    /// garbage collection is held.
    pub async fn condemned(&self, since_ms: i64) -> Result<Option<Vec<(i64, Object)>>> {
        self.transact(|txn| async move {
            let hold = txn.first::<String>(keys::garbage_holds().all());
            let (hold, condemned) =
                tokio::try_join!(hold, txn.values(keys::condemned().starting_at(since_ms), PAGE))?;
            Ok(hold.is_none().then_some(condemned))
        })
        .await
    }

    /// Why no object is being deleted.
    pub async fn garbage_holds(&self) -> Result<Vec<String>> {
        self.scan_values(keys::garbage_holds().all()).await
    }

    /// Keeps every object that is not yet condemned from being deleted, until the hold is released.
    pub async fn hold_garbage(&self, reason: &str) -> Result<()> {
        self.transact(|txn| async move {
            hold(&txn, reason);
            Ok(())
        })
        .await
    }

    /// Releases the hold with this reason, or all.
    pub async fn release_garbage(&self, reason: Option<&str>) -> Result<()> {
        self.transact(|txn| async move {
            let holds = keys::garbage_holds();
            reason.map_or_else(|| txn.clear_range(holds.all()), |reason| txn.clear(holds.key(reason)));
            txn.announce(|| Event::Work);
            Ok(())
        })
        .await
    }

    /// Notes that condemned objects have been deleted.
    pub async fn forget(&self, deleted: &[(i64, Object)]) -> Result<()> {
        self.transact(|txn| async move {
            deleted.iter().for_each(|(at_ms, object)| txn.clear(object.key(*at_ms)));
            Ok(())
        })
        .await
    }

    /// Removes all that is left of deleted topics, in steps that survive a crash.
    pub async fn purge_deleted_topics(&self) -> Result<()> {
        for (_, (namespace, topic)) in self.scan(keys::deleted_topics().all()).await? {
            while !self.transact(|txn| async move { purge_step(&txn, namespace, topic).await }).await? {}
        }
        Ok(())
    }
}

/// Returns whether the topic is gone.
async fn purge_step(txn: &Txn, namespace: NamespaceId, topic: TopicId) -> Result<bool> {
    let segments = txn.entries::<SegmentEntry>(keys::topic_segments(topic).all(), PAGE).await?;
    for (key, entry) in &segments {
        entry.condemn(txn, namespace, topic);
        txn.clear(key.to_vec());
    }
    if !segments.is_empty() {
        return Ok(false);
    }
    let all = keys::log(topic).all();
    let page = txn.raw.range(all.clone(), PAGE, Order::Ascending).await?;
    match page.last() {
        Some((last, _)) => txn.clear_range(all.start..successor(last)),
        None => txn.clear(keys::deleted_topics().key(topic)),
    }
    Ok(page.is_empty())
}
