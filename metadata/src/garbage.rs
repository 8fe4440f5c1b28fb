//! Deciding which objects may be deleted.
//!
//! Only the session that uploaded an object can add a reference to it, once. So an object is condemned
//! in the transaction that drops its last reference, or when its session is closed and nothing names it.

use serde::{Deserialize, Serialize};

use crate::kv::{Order, successor};
use crate::store::PAGE;
use crate::txn::Txn;
use crate::{FolioKind, Metadata, NamespaceId, ObjectId, Result, SegmentEntry, SessionId, TopicId, keys};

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

impl Metadata {
    /// Condemns an object of the caller's own session, which it has not tried to commit and never will.
    pub async fn abandon(&self, object: Object) -> Result<()> {
        self.transact(|txn| async move {
            condemn(&txn, object);
            Ok(())
        })
        .await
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
            let suspects: Vec<_> = objects.iter().filter(|object| closed(object.id().session)).collect();
            let referenced = suspects.iter().map(|object| object.is_referenced(&txn));
            let referenced = futures::future::try_join_all(referenced).await?;
            let strays = suspects.iter().zip(referenced).filter(|(_, referenced)| !referenced);
            Ok(strays.map(|(object, _)| condemn(&txn, **object)).count())
        })
        .await
    }

    /// The first objects that were condemned at `since_ms` or later, each with that time.
    pub async fn condemned(&self, since_ms: i64) -> Result<Vec<(i64, Object)>> {
        self.transact(|txn| async move { txn.values(keys::condemned().starting_at(since_ms), PAGE).await })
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
