//! The layout of the key space: every key is a tuple that starts with one of these numbers.

use std::sync::LazyLock;

use foundationdb_tuple::{TuplePack, TupleUnpack, pack, unpack};

use crate::error::DamagedSnafu;
use crate::kv::{Key, KeyRange};
use crate::{FolioKind, GroupId, NamespaceId, ObjectId, PartitionId, Result, SchemaId, SessionId, TopicId};

const CLUSTER: u32 = 1;
const SESSION_COUNTER: u32 = 2;
const SESSION: u32 = 3;
const LANE: u32 = 4;
const TENANT: u32 = 5;
const NAMESPACE: u32 = 6;
const CATALOG_VERSION: u32 = 7;
const TOPIC_NAME: u32 = 8;
const TOPIC: u32 = 9;
const DELETED_TOPIC: u32 = 10;
/// Everything that goes away with a topic, under `(LOG, topic, one of log::*, ...)`.
const LOG: u32 = 11;
const SCHEMA_COUNTER: u32 = 12;
const SCHEMA: u32 = 13;
const SUBJECT: u32 = 14;
const PRODUCER_IDS: u32 = 15;
const FOLIO: u32 = 16;
const INLINE_FOLIO: u32 = 17;
const SEGMENT_FILE: u32 = 18;
const CONDEMNED: u32 = 19;
const TRIM: u32 = 20;
const TRANSACTION: u32 = 21;
const OPEN_TRANSACTION: u32 = 22;
const TRANSACTION_PARTITION: u32 = 23;
const TRANSACTION_OFFSET: u32 = 24;
const GROUP_NAME: u32 = 25;
/// Everything that goes away with a group, under `(GROUP, id, one of group::*, ...)`.
const GROUP: u32 = 26;
const STORE_ID: u32 = 27;
const RESTORING: u32 = 28;
const BROKER: u32 = 29;
const FEED: u32 = 30;
const FEED_SIGNAL: u32 = 31;
const FEED_TRIMMED: u32 = 32;
const COMPACTION_REQUEST: u32 = 33;
const GARBAGE_HOLD: u32 = 34;

/// What belongs to running brokers, and so is no part of a backup.
const TRANSIENT: [u32; 10] = [
    SESSION,
    LANE,
    STORE_ID,
    RESTORING,
    BROKER,
    FEED,
    FEED_SIGNAL,
    FEED_TRIMMED,
    COMPACTION_REQUEST,
    GARBAGE_HOLD,
];

mod log {
    pub const HEAD: u32 = 1;
    pub const BASE: u32 = 2;
    pub const EXTENT: u32 = 3;
    pub const SEGMENT: u32 = 4;
    pub const PRODUCER: u32 = 5;
    pub const ABORTED: u32 = 6;
    pub const BINDING: u32 = 7;
    pub const VIEW: u32 = 8;
    pub const CLEANING: u32 = 9;
}

mod group {
    pub const VERSION: u32 = 1;
    pub const RECORD: u32 = 2;
    pub const OFFSET: u32 = 3;
    pub const PENDING_OFFSET: u32 = 4;
    pub const OFFSET_COUNTER: u32 = 5;
}

/// The keys that start with a tuple.
#[derive(Debug, Clone)]
pub(crate) struct Space(Key);

impl Space {
    fn new(prefix: impl TuplePack) -> Self {
        Self(pack(&prefix))
    }

    pub fn key(&self, suffix: impl TuplePack) -> Key {
        let mut key = Vec::with_capacity(self.0.len() + 24);
        key.extend_from_slice(&self.0);
        foundationdb_tuple::pack_into(&suffix, &mut key);
        key
    }

    pub fn child(&self, suffix: impl TuplePack) -> Self {
        Self(self.key(suffix))
    }

    pub fn suffix<'a, T: TupleUnpack<'a>>(&self, key: &'a [u8]) -> Result<T> {
        unpack(&key[self.0.len()..]).map_err(|_| DamagedSnafu { what: "key" }.build())
    }

    pub fn holds(&self, key: &[u8]) -> bool {
        key.starts_with(&self.0)
    }

    pub fn all(&self) -> KeyRange {
        self.0.clone()..[&self.0[..], &[0xff]].concat()
    }

    /// The keys whose suffix is `first` or later.
    pub fn starting_at(&self, first: impl TuplePack) -> KeyRange {
        self.key(first)..self.all().end
    }

    /// The keys of entries that end after `offset`, in a space keyed by end offset.
    pub fn ending_after(&self, offset: i64) -> KeyRange {
        self.starting_at(offset.saturating_add(1))
    }

    /// The keys of entries that end after `offsets.start` and no later than `offsets.end`. The range is
    /// never inverted, which FoundationDB refuses.
    pub fn ending_in(&self, offsets: std::ops::Range<i64>) -> KeyRange {
        self.key(offsets.start + 1)..self.key(offsets.end.max(offsets.start) + 1)
    }
}

pub(crate) fn cluster() -> Key {
    pack(&CLUSTER)
}

/// Every key.
pub(crate) fn everything() -> KeyRange {
    Key::new()..vec![0xff]
}

pub(crate) fn is_transient(key: &[u8]) -> bool {
    static PREFIXES: LazyLock<[Key; 10]> = LazyLock::new(|| TRANSIENT.map(|kind| pack(&kind)));
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

pub(crate) fn store_id() -> Key {
    pack(&STORE_ID)
}

pub(crate) fn restoring() -> Key {
    pack(&RESTORING)
}

/// By node id.
pub(crate) fn brokers() -> Space {
    Space::new(BROKER)
}

/// In the order of commits.
pub(crate) fn feed() -> Space {
    Space::new(FEED)
}

pub(crate) fn feed_signal() -> Key {
    pack(&FEED_SIGNAL)
}

pub(crate) fn feed_trimmed() -> Key {
    pack(&FEED_TRIMMED)
}

/// By the session that waits, and a number.
pub(crate) fn compaction_requests() -> Space {
    Space::new(COMPACTION_REQUEST)
}

/// By reason.
pub(crate) fn garbage_holds() -> Space {
    Space::new(GARBAGE_HOLD)
}

pub(crate) fn session_counter() -> Key {
    pack(&SESSION_COUNTER)
}

/// By session id, for each open session.
pub(crate) fn sessions() -> Space {
    Space::new(SESSION)
}

/// By lane number.
pub(crate) fn lanes(session: SessionId) -> Space {
    Space::new((LANE, session))
}

pub(crate) fn tenant(name: &str) -> Key {
    pack(&(TENANT, name))
}

/// By tenant id and name.
pub(crate) fn namespaces() -> Space {
    Space::new(NAMESPACE)
}

pub(crate) fn catalog_version() -> Key {
    pack(&CATALOG_VERSION)
}

/// By name.
pub(crate) fn topic_names(namespace: NamespaceId) -> Space {
    Space::new((TOPIC_NAME, namespace))
}

pub(crate) fn topic(topic: TopicId) -> Key {
    pack(&(TOPIC, topic))
}

/// By topic id, until the topic's log is purged.
pub(crate) fn deleted_topics() -> Space {
    Space::new(DELETED_TOPIC)
}

pub(crate) fn log(topic: TopicId) -> Space {
    Space::new((LOG, topic))
}

pub(crate) fn head(partition: PartitionId) -> Key {
    pack(&(LOG, partition.topic, log::HEAD, partition.index))
}

pub(crate) fn base(partition: PartitionId) -> Key {
    pack(&(LOG, partition.topic, log::BASE, partition.index))
}

/// By end offset.
pub(crate) fn extents(partition: PartitionId) -> Space {
    Space::new((LOG, partition.topic, log::EXTENT, partition.index))
}

/// By partition index and end offset.
pub(crate) fn topic_segments(topic: TopicId) -> Space {
    Space::new((LOG, topic, log::SEGMENT))
}

/// By end offset.
pub(crate) fn segments(partition: PartitionId) -> Space {
    topic_segments(partition.topic).child(partition.index)
}

/// By partition index and producer id.
pub(crate) fn topic_producers(topic: TopicId) -> Space {
    Space::new((LOG, topic, log::PRODUCER))
}

/// By producer id.
pub(crate) fn producers(partition: PartitionId) -> Space {
    topic_producers(partition.topic).child(partition.index)
}

pub(crate) fn cleaning(partition: PartitionId) -> Key {
    pack(&(LOG, partition.topic, log::CLEANING, partition.index))
}

/// By the end offset of the ABORT marker.
pub(crate) fn aborted(partition: PartitionId) -> Space {
    Space::new((LOG, partition.topic, log::ABORTED, partition.index))
}

/// Chunks.
pub(crate) fn binding(topic: TopicId, schema: SchemaId) -> Space {
    Space::new((LOG, topic, log::BINDING, schema))
}

/// By the view's topic id.
pub(crate) fn views(source: TopicId) -> Space {
    Space::new((LOG, source, log::VIEW))
}

pub(crate) fn schema_counter(namespace: NamespaceId) -> Key {
    pack(&(SCHEMA_COUNTER, namespace))
}

/// Chunks.
pub(crate) fn schema(namespace: NamespaceId, schema: SchemaId) -> Space {
    Space::new((SCHEMA, namespace, schema))
}

/// By version.
pub(crate) fn subject(namespace: NamespaceId, name: &str) -> Space {
    Space::new((SUBJECT, namespace, name))
}

/// By namespace.
pub(crate) fn all_producer_ids() -> Space {
    Space::new(PRODUCER_IDS)
}

pub(crate) fn producer_ids(namespace: NamespaceId) -> Key {
    all_producer_ids().key(namespace)
}

/// By namespace, whether it was carried, [`object`] and slice number.
pub(crate) fn all_folios() -> Space {
    Space::new(FOLIO)
}

/// By [`object`].
pub(crate) fn segment_files() -> Space {
    Space::new(SEGMENT_FILE)
}

/// By [`object`] and slice number.
pub(crate) fn folios(namespace: NamespaceId, kind: FolioKind) -> Space {
    all_folios().child((namespace, kind == FolioKind::Carried))
}

pub(crate) fn folio_slices(namespace: NamespaceId, kind: FolioKind, folio: ObjectId) -> Space {
    folios(namespace, kind).child(object(folio))
}

pub(crate) fn inline_folio(folio: ObjectId) -> Key {
    Space::new(INLINE_FOLIO).key(object(folio))
}

pub(crate) fn segment_file(file: ObjectId) -> Key {
    segment_files().key(object(file))
}

/// By the time at which the object was condemned, and [`object`].
pub(crate) fn condemned() -> Space {
    Space::new(CONDEMNED)
}

/// By [`partition`], for each one that still stores records below its start.
pub(crate) fn trims() -> Space {
    Space::new(TRIM)
}

/// By transactional id.
pub(crate) fn transactions(namespace: NamespaceId) -> Space {
    Space::new((TRANSACTION, namespace))
}

/// By namespace and transactional id, until the transaction is complete.
pub(crate) fn open_transactions() -> Space {
    Space::new(OPEN_TRANSACTION)
}

/// By [`partition`].
pub(crate) fn transaction_partitions(namespace: NamespaceId, producer_id: i64) -> Space {
    Space::new((TRANSACTION_PARTITION, namespace, producer_id))
}

/// By group id and [`partition`].
pub(crate) fn transaction_offsets(namespace: NamespaceId, producer_id: i64) -> Space {
    Space::new((TRANSACTION_OFFSET, namespace, producer_id))
}

/// By name.
pub(crate) fn group_names(namespace: NamespaceId) -> Space {
    Space::new((GROUP_NAME, namespace))
}

pub(crate) fn group(group: GroupId) -> Space {
    Space::new((GROUP, group))
}

pub(crate) fn group_version(id: GroupId) -> Key {
    group(id).key(group::VERSION)
}

/// By version and chunk.
pub(crate) fn group_records(id: GroupId) -> Space {
    group(id).child(group::RECORD)
}

/// By [`partition`].
pub(crate) fn offsets(id: GroupId) -> Space {
    group(id).child(group::OFFSET)
}

/// By [`partition`] and producer id, for each offset in a transaction that is not complete.
pub(crate) fn pending_offsets(id: GroupId) -> Space {
    group(id).child(group::PENDING_OFFSET)
}

/// By [`partition`]: how many offsets transactions have sent for it.
pub(crate) fn offset_counters(id: GroupId) -> Space {
    group(id).child(group::OFFSET_COUNTER)
}

pub(crate) fn partition(id: PartitionId) -> (TopicId, i32) {
    (id.topic, id.index)
}

pub(crate) fn object(id: ObjectId) -> (u64, u64) {
    (id.micros, id.session)
}
