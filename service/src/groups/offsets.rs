//! Committed offsets. The group says who may write them, and the write itself fails if the group has
//! changed since it said so.

use std::sync::Arc;

use snafu::ensure;
use wings_metadata::{CommittedOffset, GroupOffsets, PartitionId, ProducerEpoch, Topic, TransactionalWrite};

use super::Turn;
use crate::error::{InvalidGroupNameSnafu, OffsetMetadataTooLargeSnafu, SubscribedSnafu};
use crate::group::{self, CommitRequest, Identity, Subscribed};
use crate::housekeeping::DAY_MS;
use crate::topics::partition;
use crate::{Error, Result, Scope};

const MAX_METADATA_BYTES: usize = 4096;
const RETENTION_MS: i64 = 7 * DAY_MS;
/// How often a write is checked again because the group changed under it.
const MAX_ATTEMPTS: usize = 16;

/// An offset for a partition that exists.
pub struct NewOffset {
    partition: PartitionId,
    offset: i64,
    metadata: String,
}

impl NewOffset {
    pub fn new(topic: &Topic, index: i32, offset: i64, metadata: &str) -> Result<Self> {
        let partition = own_partition(topic, index)?;
        ensure!(
            metadata.len() <= MAX_METADATA_BYTES,
            OffsetMetadataTooLargeSnafu { limit: MAX_METADATA_BYTES }
        );
        Ok(Self { partition, offset, metadata: metadata.into() })
    }
}

/// A group's place in a view is apart from its place in the view's source.
fn own_partition(topic: &Topic, index: i32) -> Result<PartitionId> {
    partition(topic, index).map(|_| PartitionId { topic: topic.id, index })
}

pub struct OffsetCommit {
    /// The request's version, on which some of the group's rules depend.
    pub version: i16,
    pub member: Identity,
    /// Or the member epoch.
    pub generation: i32,
    pub offsets: Vec<NewOffset>,
    /// Old clients can choose how long the offsets are kept.
    pub retention_ms: Option<i64>,
    pub transaction: Option<(Arc<TransactionalWrite>, ProducerEpoch)>,
}

impl Scope {
    pub async fn commit_offsets(&self, name: &str, commit: OffsetCommit) -> Result<()> {
        let OffsetCommit { version, member, generation, offsets, retention_ms, transaction } = commit;
        let (committed_ms, transactional) = (self.now_ms(), transaction.is_some());
        let expires_ms = retention_ms.map(|ms| committed_ms.saturating_add(ms));
        let partitions = offsets.iter().map(|new| (new.partition.topic, new.partition.index)).collect();
        let request =
            Arc::new(CommitRequest { transactional, version, identity: member, generation, partitions });
        let stored = |NewOffset { partition, offset, metadata }| CommittedOffset {
            partition,
            offset,
            metadata,
            committed_ms,
            expires_ms,
        };
        let offsets: Vec<_> = offsets.into_iter().map(stored).collect();
        let transaction = transaction.as_ref().map(|(write, producer)| (&**write, *producer));

        let commit = || async {
            let request = request.clone();
            let ((), fence) =
                self.turn(name, move |turn| turn.group.validate_commit(&request, turn.now_ms)).await?;
            let fence = fence.ok_or(Error::CoordinatorUnavailable)?;
            Ok(self.metadata().commit_offsets(self.namespace.id, fence, &offsets, transaction).await?)
        };
        self.until_unchanged(name, commit).await
    }

    /// A group's offsets for these partitions of topics and views, or for all. A KIP-848 `member` gives
    /// its id and epoch.
    pub async fn fetch_offsets(
        &self,
        name: &str,
        member: (Option<String>, i32),
        partitions: Option<&[PartitionId]>,
    ) -> Result<GroupOffsets> {
        let ((), mut fence) =
            self.turn(name, move |turn| turn.group.validate_fetch(member.0.as_deref(), member.1)).await?;
        if self.metadata().is_shared() {
            fence = self.metadata().group_fence(self.namespace.id, name).await?;
        }
        let Some(fence) = fence else { return Ok(GroupOffsets::default()) };
        Ok(self.metadata().offsets(fence.id, partitions).await?)
    }

    /// Deletes the offsets of partitions that the group does not read, with an outcome for each.
    pub async fn delete_offsets(
        &self,
        name: &str,
        partitions: &[(Arc<Topic>, i32)],
    ) -> Result<Vec<Result<()>>> {
        ensure!(!name.is_empty(), InvalidGroupNameSnafu);
        let delete = || async {
            let (subscribed, fence) = self.turn(name, |turn| turn.group.subscribed()).await?;
            let fence = fence.ok_or(Error::CoordinatorUnavailable)?;
            if matches!(subscribed, Subscribed::Opaque) {
                return Err(group::Error::NonEmptyGroup.into());
            }
            let check = |(topic, index): &(Arc<Topic>, i32)| {
                let id = own_partition(topic, *index)?;
                ensure!(!is_read(&subscribed, topic), SubscribedSnafu { topic: &topic.name });
                Ok(id)
            };
            let checked: Vec<Result<PartitionId>> = partitions.iter().map(check).collect();
            let ids: Vec<PartitionId> = checked.iter().flatten().copied().collect();
            self.metadata().delete_offsets(fence, &ids).await?;
            Ok(checked.into_iter().map(|outcome| outcome.map(drop)).collect())
        };
        self.until_unchanged(name, delete).await
    }

    async fn until_unchanged<T, F: Future<Output = Result<T>>>(
        &self,
        name: &str,
        attempt: impl Fn() -> F,
    ) -> Result<T> {
        let doubt = |turn: &mut Turn| {
            turn.in_doubt = true;
            Ok(())
        };
        for _ in 0..MAX_ATTEMPTS {
            match attempt().await {
                // Another broker may be the one that changed it.
                Err(Error::Metadata { source: wings_metadata::Error::GroupChanged }) => {
                    self.turn(name, doubt).await?
                }
                outcome => return outcome,
            };
        }
        Err(Error::CoordinatorUnavailable)
    }

    /// Drops the offsets that no member has used for a week, and then the group if nothing is left of it.
    pub(crate) async fn expire_offsets(&self, name: &str) -> Result<()> {
        let state = |turn: &mut Turn| {
            Ok(turn.group.safe_from_expiry().ok().map(|subscribed| (subscribed, turn.group.empty_since_ms())))
        };
        let (Some((subscribed, empty_since_ms)), Some(fence)) = self.turn(name, state).await? else {
            return Ok(());
        };
        let GroupOffsets { committed, unstable } = self.metadata().offsets(fence.id, None).await?;
        let (count, mut expired) = (committed.len(), Vec::new());
        for offset in committed.into_values().filter(|offset| !unstable.contains(&offset.partition)) {
            let unused_since_ms = offset.committed_ms.max(empty_since_ms.unwrap_or(0));
            let is_old = offset.expires_ms.unwrap_or(unused_since_ms + RETENTION_MS) <= self.now_ms();
            let topic = self.service.catalog.by_id(self.namespace.id, offset.partition.topic).await?;
            if topic.is_none_or(|topic| is_old && !is_read(&subscribed, &topic)) {
                expired.push(offset);
            }
        }
        match self.metadata().expire_offsets(fence, &expired).await {
            Err(wings_metadata::Error::GroupChanged) => return Ok(()),
            deleted => deleted?,
        }
        if empty_since_ms.is_some() && expired.len() == count {
            // A member id that has been handed out and not yet used has a timer.
            let is_idle =
                |group: &group::Group| group.validate_delete().is_ok() && group.next_deadline().is_none();
            let delete = move |turn: &mut Turn| {
                turn.delete = is_idle(&turn.group).then_some(true);
                Ok(())
            };
            self.turn(name, delete).await?;
        }
        Ok(())
    }
}

fn is_read(subscribed: &Subscribed, topic: &Topic) -> bool {
    match subscribed {
        Subscribed::Topics(names) => names.contains(&topic.name),
        Subscribed::All | Subscribed::Opaque => true,
    }
}
