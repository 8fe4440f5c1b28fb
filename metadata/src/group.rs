//! Storing consumer groups. What a group's record holds is the coordinator's business.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use snafu::{OptionExt, ensure};
use uuid::Uuid;

use crate::error::{DamagedSnafu, GroupChangedSnafu};
use crate::kv::{Limit, Order};
use crate::txn::{Txn, encode};
use crate::{GroupId, Metadata, NamespaceId, Result, keys};

const CHUNKS_PER_STEP: usize = 8;

/// One stored state of a group. A write that names it fails once the group has been stored again.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupFence {
    pub id: GroupId,
    version: u64,
}

impl GroupFence {
    pub(crate) async fn check(self, txn: &Txn) -> Result<()> {
        ensure!(txn.get(keys::group_version(self.id)).await? == Some(self.version), GroupChangedSnafu);
        Ok(())
    }
}

/// What a listing shows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct GroupSummary {
    pub state: String,
    pub group_type: String,
    pub protocol_type: String,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct GroupEntry {
    pub name: String,
    pub fence: GroupFence,
    pub summary: GroupSummary,
}

async fn entry(txn: &Txn, namespace: NamespaceId, name: &str) -> Result<Option<GroupEntry>> {
    txn.get(keys::group_names(namespace).key(name)).await
}

impl Metadata {
    pub async fn groups(&self, namespace: NamespaceId) -> Result<Vec<GroupEntry>> {
        self.scan_values(keys::group_names(namespace).all()).await
    }

    /// The state in which a group is stored, if it is.
    pub async fn group_fence(&self, namespace: NamespaceId, name: &str) -> Result<Option<GroupFence>> {
        let entry = self.transact(|txn| async move { entry(&txn, namespace, name).await }).await?;
        Ok(entry.map(|entry| entry.fence))
    }

    pub async fn load_group<R: DeserializeOwned>(
        &self,
        namespace: NamespaceId,
        name: &str,
    ) -> Result<Option<(GroupFence, R)>> {
        self.transact(|txn| async move {
            let Some(GroupEntry { fence, .. }) = entry(&txn, namespace, name).await? else { return Ok(None) };
            let record = txn.get_chunked(&keys::group_records(fence.id).child(fence.version)).await?;
            Ok(Some((fence, record.context(DamagedSnafu { what: "group" })?)))
        })
        .await
    }

    /// Stores a group whose stored state is still `last`. A large record is written in steps, of which
    /// only the last makes it count.
    pub async fn save_group(
        &self,
        namespace: NamespaceId,
        name: &str,
        last: Option<GroupFence>,
        summary: GroupSummary,
        record: &impl Serialize,
    ) -> Result<GroupFence> {
        let fence =
            GroupFence { id: last.map_or_else(Uuid::new_v4, |last| last.id), version: rand::random() };
        let (bytes, records) = (encode(record), keys::group_records(fence.id));
        let (new, chunks) = (GroupEntry { name: name.into(), fence, summary }, records.child(fence.version));
        let parts: Vec<_> = (0_u32..).zip(bytes.chunks(Limit::Value.bytes())).collect();
        let mut steps = parts.chunks(CHUNKS_PER_STEP).peekable();
        while let Some(step) = steps.next() {
            let (is_last, new, bytes, records, chunks) =
                (steps.peek().is_none(), &new, &bytes, &records, &chunks);
            self.transact(|txn| async move {
                match entry(&txn, namespace, name).await?.map(|entry| entry.fence) {
                    stored if stored == Some(fence) => return Ok(()),
                    stored => ensure!(stored == last, GroupChangedSnafu),
                }
                step.iter().for_each(|(index, part)| txn.raw.set(chunks.key(index), bytes.slice_ref(part)));
                if is_last {
                    txn.clear_range(records.all().start..chunks.all().start);
                    txn.clear_range(chunks.all().end..records.all().end);
                    txn.put(keys::group_version(fence.id), &fence.version);
                    txn.put(keys::group_names(namespace).key(name), new);
                }
                Ok(())
            })
            .await?;
        }
        Ok(fence)
    }

    /// Deletes a group and its offsets. With `only_if_unused`, one that has any offset is kept.
    pub async fn delete_group(
        &self,
        namespace: NamespaceId,
        name: &str,
        fence: GroupFence,
        only_if_unused: bool,
    ) -> Result<()> {
        self.transact(|txn| async move {
            match entry(&txn, namespace, name).await? {
                Some(entry) if entry.fence.id == fence.id => fence.check(&txn).await?,
                _ => return Ok(()),
            }
            let offsets = keys::offsets(fence.id).all().start..keys::pending_offsets(fence.id).all().end;
            if !only_if_unused || txn.raw.range(offsets, 1, Order::Ascending).await?.is_empty() {
                txn.clear(keys::group_names(namespace).key(name));
                txn.clear_range(keys::group(fence.id).all());
            }
            Ok(())
        })
        .await
    }
}
