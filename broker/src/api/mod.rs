//! The requests that Wings answers, one to a file. ApiVersions is built from this table.

mod add_offsets_to_txn;
mod add_partitions_to_txn;
mod alter_configs;
mod api_versions;
mod consumer_group_describe;
mod consumer_group_heartbeat;
mod create_partitions;
mod create_topics;
mod delete_groups;
mod delete_records;
mod delete_topics;
mod describe_cluster;
mod describe_configs;
mod describe_groups;
mod describe_log_dirs;
mod describe_producers;
mod describe_topic_partitions;
mod describe_transactions;
mod distinct;
mod end_txn;
mod fetch;
mod find_coordinator;
mod heartbeat;
mod incremental_alter_configs;
mod init_producer_id;
mod join_group;
mod leave_group;
mod list_groups;
mod list_offsets;
mod list_transactions;
mod metadata;
mod offset_commit;
mod offset_delete;
mod offset_fetch;
mod offset_for_leader_epoch;
mod produce;
mod routing;
mod sync_group;
mod txn_offset_commit;

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use bytes::{BufMut, Bytes};
pub(crate) use fetch::FetchState;
use futures::FutureExt;
use kafka_protocol::ResponseError;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, Encodable, StrBytes};
pub(crate) use produce::start as start_produce;
use snafu::ensure;
use wings_metadata::ProducerEpoch;
use wings_service::group::{Client, Identity};
use wings_service::{MAX_NAME_BYTES, Scope};
use wings_storage::Rope;

use crate::Result;
use crate::codes::Failure;
use crate::connection::{Connection, Reply, Response};
use crate::error::{EncodeSnafu, UnanswerableSnafu, UnsupportedSnafu, malformed};
use crate::frame::Frame;

/// No epoch at all lets clients follow any change of broker.
const NO_LEADER_EPOCH: i32 = -1;
const DEFAULT_MAX_BYTES: usize = 4 << 20;

static APIS: &[Entry] = &[
    produce::ENTRY,
    fetch::ENTRY,
    entry::<ListOffsetsRequest>(),
    entry::<MetadataRequest>(),
    entry::<OffsetCommitRequest>(),
    entry::<OffsetFetchRequest>(),
    entry::<FindCoordinatorRequest>(),
    entry::<JoinGroupRequest>(),
    entry::<HeartbeatRequest>(),
    entry::<LeaveGroupRequest>(),
    entry::<SyncGroupRequest>(),
    entry::<DescribeGroupsRequest>(),
    entry::<ListGroupsRequest>(),
    entry::<ApiVersionsRequest>(),
    entry::<CreateTopicsRequest>(),
    entry::<DeleteTopicsRequest>(),
    entry::<DeleteRecordsRequest>(),
    entry::<InitProducerIdRequest>(),
    entry::<OffsetForLeaderEpochRequest>(),
    entry::<AddPartitionsToTxnRequest>(),
    entry::<AddOffsetsToTxnRequest>(),
    entry::<EndTxnRequest>(),
    entry::<TxnOffsetCommitRequest>(),
    entry::<DescribeConfigsRequest>(),
    entry::<AlterConfigsRequest>(),
    entry::<DescribeLogDirsRequest>(),
    entry::<CreatePartitionsRequest>(),
    entry::<DeleteGroupsRequest>(),
    entry::<IncrementalAlterConfigsRequest>(),
    entry::<OffsetDeleteRequest>(),
    entry::<DescribeClusterRequest>(),
    entry::<DescribeProducersRequest>(),
    entry::<DescribeTransactionsRequest>(),
    entry::<ListTransactionsRequest>(),
    entry::<ConsumerGroupHeartbeatRequest>(),
    entry::<ConsumerGroupDescribeRequest>(),
    entry::<DescribeTopicPartitionsRequest>(),
];

/// A request whose message and response kafka-protocol codes.
trait Api: Decodable + Send + 'static {
    const KEY: ApiKey;
    const VERSIONS: RangeInclusive<i16>;
    const MAX_BYTES: usize = DEFAULT_MAX_BYTES;
    type Response: Encodable;

    fn handle(self, call: &Call) -> impl Future<Output = Self::Response> + Send;

    /// Whether some clients would not see that the request failed, so that they must be hung up on.
    fn would_mislead(_: &Self::Response) -> bool {
        false
    }
}

pub(crate) struct Entry {
    key: ApiKey,
    versions: RangeInclusive<i16>,
    pub max_bytes: usize,
    /// Decodes the body. The work starts when the reply is first polled.
    start: fn(Call, Bytes) -> Result<Reply>,
}

const fn entry<R: Api>() -> Entry {
    fn start<R: Api>(call: Call, mut body: Bytes) -> Result<Reply> {
        let request = R::decode(&mut body, call.version).map_err(malformed)?;
        Ok(async move {
            let response = request.handle(&call).await;
            ensure!(!R::would_mislead(&response), UnanswerableSnafu);
            call.respond(&response)
        }
        .boxed())
    }
    Entry { key: R::KEY, versions: R::VERSIONS, max_bytes: R::MAX_BYTES, start: start::<R> }
}

impl Entry {
    pub fn is_produce(&self) -> bool {
        self.key == ApiKey::Produce
    }

    /// About how much memory a request of `len` bytes takes until it is answered. Records stay as they
    /// came; anything else is decoded into structures many times its size.
    pub fn memory_for(&self, len: usize) -> usize {
        1024 + if self.is_produce() { len } else { 32 * len }
    }
}

/// An API that Wings answers, for the documentation.
pub struct ApiInfo {
    pub key: i16,
    pub name: String,
    pub versions: RangeInclusive<i16>,
}

/// Every API that Wings answers, by key.
pub fn apis() -> impl Iterator<Item = ApiInfo> {
    APIS.iter().map(|api| ApiInfo {
        key: api.key as i16,
        name: format!("{:?}", api.key),
        versions: api.versions.clone(),
    })
}

pub(crate) fn find(key: i16) -> Option<&'static Entry> {
    APIS.iter().find(|api| api.key as i16 == key)
}

/// One request, less its body.
pub(crate) struct Call {
    connection: Arc<Connection>,
    key: ApiKey,
    version: i16,
    correlation_id: i32,
    client_id: StrBytes,
}

impl Call {
    /// Takes the header off `frame`.
    fn new(connection: &Arc<Connection>, frame: &mut Frame) -> Result<Self> {
        let (key, version) = (frame.api.key, frame.version);
        ensure!(frame.api.versions.contains(&version), UnsupportedSnafu { key: key as i16, version });
        let header = RequestHeader::decode(&mut frame.bytes, key.request_header_version(version))
            .map_err(malformed)?;
        let (correlation_id, client_id) = (header.correlation_id, header.client_id.unwrap_or_default());
        Ok(Self { connection: connection.clone(), key, version, correlation_id, client_id })
    }

    fn scope(&self) -> &Scope {
        &self.connection.scope
    }

    /// Where a group's member connects from, as Kafka's tools show it.
    fn client(&self) -> Client {
        Client {
            id: self.client_id.to_string(),
            host: format!("/{}", self.connection.peer.ip().to_canonical()),
        }
    }

    /// Waits for a group's reply, unless the connection closes first.
    async fn wait<T>(
        &self,
        reply: impl Future<Output = wings_service::Result<T>>,
    ) -> wings_service::Result<T> {
        // What the request holds now belongs to its group, and a rebalance can take minutes.
        self.connection.release_memory();
        tokio::select! {
            biased;
            reply = reply => reply,
            () = self.connection.closing.cancelled() => Err(wings_service::Error::CoordinatorUnavailable),
        }
    }

    /// Starts a frame whose body has `len` bytes.
    fn begin_response(&self, len: usize) -> Rope {
        let tagged = self.key.response_header_version(self.version) > 0;
        let mut frame = Rope::default();
        frame.end().put_u32((len + 4 + usize::from(tagged)) as u32);
        frame.end().put_i32(self.correlation_id);
        crate::wire::put_no_tagged_fields(frame.end(), tagged);
        frame
    }

    fn respond(&self, response: &impl Encodable) -> Result<Response> {
        let failed =
            |error| EncodeSnafu { reason: format!("{:?} v{}: {error}", self.key, self.version) }.build();
        let len = response.compute_size(self.version).map_err(failed)?;
        let mut bytes = self.begin_response(len);
        bytes.end().reserve(len);
        response.encode(bytes.end(), self.version).map_err(failed)?;
        Ok(Response { bytes, memory: None })
    }
}

/// Decodes any request but Produce.
pub(crate) fn call(connection: &Arc<Connection>, mut frame: Frame) -> Result<Reply> {
    if frame.api.key == ApiKey::ApiVersions && !frame.api.versions.contains(&frame.version) {
        return Ok(std::future::ready(api_versions::unsupported(connection, &frame)).boxed());
    }
    let call = Call::new(connection, &mut frame)?;
    (frame.api.start)(call, frame.bytes)
}

/// The items that `key` gives more than once.
fn repeated<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(T) -> K) -> BTreeSet<K> {
    let mut seen = BTreeSet::new();
    items.into_iter().filter_map(|item| seen.replace(key(item))).collect()
}

fn text(text: &str) -> StrBytes {
    text.to_owned().into()
}

fn identity(member_id: &StrBytes, instance_id: &Option<StrBytes>) -> Identity {
    Identity { member_id: member_id.to_string(), instance_id: instance_id.as_ref().map(StrBytes::to_string) }
}

/// Refuses names that a group would store, and that other clients' responses could then not hold.
fn check_names<'a>(names: impl IntoIterator<Item = &'a StrBytes>) -> std::result::Result<(), Failure> {
    if names.into_iter().any(|name| name.len() > MAX_NAME_BYTES) {
        return Err(Failure::new(
            ResponseError::InvalidRequest,
            format!("a name has more than {MAX_NAME_BYTES} bytes"),
        ));
    }
    Ok(())
}

fn producer(id: ProducerId, epoch: i16) -> ProducerEpoch {
    ProducerEpoch { id: id.0, epoch }
}
