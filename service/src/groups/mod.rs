//! Consumer groups as the front ends see them: membership here, and offsets in `offsets.rs`.

mod offsets;
mod runtime;

use std::sync::Arc;

pub use offsets::{NewOffset, OffsetCommit};
pub(crate) use runtime::Groups;
use snafu::ensure;
use tokio::sync::oneshot;
use wings_metadata::{GroupEntry, GroupFence};

use self::runtime::Turn;
use crate::error::{InvalidGroupNameSnafu, NotCoordinatorSnafu};
use crate::group::{
    self, ClassicDescription, ConsumerDescription, ConsumerHeartbeatRequest, ConsumerHeartbeatResponse,
    Identity, JoinRequest, JoinResponse, Reply, SyncRequest, SyncResponse, Topics,
};
use crate::{Error, MAX_NAME_BYTES, Result, Scope};

impl Scope {
    pub async fn join_group(&self, name: &str, request: JoinRequest) -> Result<JoinResponse> {
        let topics = self.group_topics().await?;
        let join = |turn: &mut Turn| {
            let ((ticket, reply), topics) = (turn.ticket(), turn.newest(topics));
            turn.group.join(ticket, request, &topics, turn.now_ms);
            Ok(reply)
        };
        match wait(self.as_member(name, join).await?).await? {
            Reply::Join(response) => Ok(response?),
            Reply::Sync(_) => unreachable!("a join's ticket gets a join's reply"),
        }
    }

    pub async fn sync_group(&self, name: &str, request: SyncRequest) -> Result<SyncResponse> {
        let sync = |turn: &mut Turn| {
            let (ticket, reply) = turn.ticket();
            turn.group.sync(ticket, request, turn.now_ms);
            Ok(reply)
        };
        match wait(self.as_member(name, sync).await?).await? {
            Reply::Sync(response) => Ok(response?),
            Reply::Join(_) => unreachable!("a sync's ticket gets a sync's reply"),
        }
    }

    pub async fn heartbeat(&self, name: &str, member: Identity, generation: i32) -> Result<()> {
        self.as_member(name, move |turn| turn.group.heartbeat(&member, generation, turn.now_ms)).await
    }

    pub async fn leave_group(&self, name: &str, members: Vec<Identity>) -> Result<Vec<group::Result<()>>> {
        self.as_member(name, move |turn| Ok(turn.group.leave(&members, turn.now_ms))).await
    }

    pub async fn consumer_heartbeat(
        &self,
        name: &str,
        request: ConsumerHeartbeatRequest,
    ) -> Result<ConsumerHeartbeatResponse> {
        let topics = self.group_topics().await?;
        let heartbeat = |turn: &mut Turn| {
            let topics = turn.newest(topics);
            turn.group.consumer_heartbeat(request, &topics, turn.now_ms)
        };
        self.as_member(name, heartbeat).await
    }

    /// Those that this broker coordinates, since clients ask each broker and join the answers.
    pub async fn groups(&self) -> Result<Vec<GroupEntry>> {
        let (mut groups, members) = (self.metadata().groups(self.namespace.id).await?, self.members());
        groups.retain(|group| members.coordinates(&group.name));
        Ok(groups)
    }

    pub async fn describe_classic_group(&self, name: &str) -> Result<ClassicDescription> {
        Ok(self.turn(name, |turn| turn.group.describe_classic()).await?.0)
    }

    pub async fn describe_consumer_group(&self, name: &str) -> Result<ConsumerDescription> {
        self.as_member(name, |turn| turn.group.describe_consumer()).await
    }

    /// Deletes an empty group with its offsets.
    pub async fn delete_group(&self, name: &str) -> Result<()> {
        self.turn(name, |turn| turn.group.validate_delete().map(|()| turn.delete = Some(false)))
            .await
            .map(drop)
    }

    /// As in Kafka, the empty name can hold offsets but not members.
    async fn as_member<T: Send + 'static>(
        &self,
        name: &str,
        apply: impl FnOnce(&mut Turn) -> group::Result<T> + Send + 'static,
    ) -> Result<T> {
        ensure!(!name.is_empty(), InvalidGroupNameSnafu);
        Ok(self.turn(name, apply).await?.0)
    }

    async fn turn<T: Send + 'static>(
        &self,
        name: &str,
        apply: impl FnOnce(&mut Turn) -> group::Result<T> + Send + 'static,
    ) -> Result<(T, Option<GroupFence>)> {
        ensure!(name.len() <= MAX_NAME_BYTES, InvalidGroupNameSnafu);
        ensure!(self.members().coordinates(name), NotCoordinatorSnafu);
        let (outcome, fence) = self.service.groups.turn(self.namespace.id, name, apply).await?;
        Ok((outcome?, fence))
    }

    /// The topics and views that a group can subscribe to, listed again only after one has changed.
    async fn group_topics(&self) -> Result<Arc<Topics>> {
        let (version, cache) = (self.service.catalog.generation() + 1, &self.service.groups.topics);
        if let Some(topics) = cache.lock().get(&self.namespace.id).filter(|topics| topics.version == version)
        {
            return Ok(topics.clone());
        }
        let entry = |topic: &Arc<wings_metadata::Topic>| {
            (topic.name.clone(), group::Topic { id: topic.id, partitions: topic.partitions })
        };
        let topics = Arc::new(Topics { version, by_name: self.topics().await?.iter().map(entry).collect() });
        cache.lock().insert(self.namespace.id, topics.clone());
        Ok(topics)
    }
}

async fn wait(reply: oneshot::Receiver<Reply>) -> Result<Reply> {
    reply.await.map_err(|_| Error::CoordinatorUnavailable)
}
