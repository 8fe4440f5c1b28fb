//! Every topic config: Kafka 4.4's, and Wings's own.

use self::Domain::{Bool, Choice, Int, List, Long, Ratio, Text};

/// The values that a config takes.
#[derive(Debug, Clone, Copy)]
pub enum Domain {
    Bool,
    /// A 32-bit number between these bounds.
    Int(i32, i32),
    /// A 64-bit number of at least this.
    Long(i64),
    /// A number from 0 to 1.
    Ratio,
    Choice(&'static [&'static str]),
    /// Any of these, separated by commas; anything if there are none.
    List(&'static [&'static str]),
    /// Text of up to this many bytes.
    Text(usize),
}

#[derive(Debug)]
pub struct Definition {
    pub name: &'static str,
    pub domain: Domain,
    pub default: Option<&'static str>,
    /// What it does, or why it has no meaning in Wings.
    pub doc: &'static str,
}

pub const CLEANUP_POLICY: &str = "cleanup.policy";
pub const DELETE_RETENTION_MS: &str = "delete.retention.ms";
pub const FOLLOWER_THROTTLED_REPLICAS: &str = "follower.replication.throttled.replicas";
pub const GZIP_LEVEL: &str = "compression.gzip.level";
pub const LEADER_THROTTLED_REPLICAS: &str = "leader.replication.throttled.replicas";
pub const MAX_COMPACTION_LAG_MS: &str = "max.compaction.lag.ms";
pub const MAX_DECOMPRESSED_BYTES: &str = "max.decompressed.message.bytes";
pub const MAX_MESSAGE_BYTES: &str = "max.message.bytes";
pub const TIMESTAMP_AFTER_MAX_MS: &str = "message.timestamp.after.max.ms";
pub const TIMESTAMP_BEFORE_MAX_MS: &str = "message.timestamp.before.max.ms";
pub const TIMESTAMP_TYPE: &str = "message.timestamp.type";
pub const MIN_CLEANABLE_DIRTY_RATIO: &str = "min.cleanable.dirty.ratio";
pub const MIN_COMPACTION_LAG_MS: &str = "min.compaction.lag.ms";
pub const RETENTION_BYTES: &str = "retention.bytes";
pub const RETENTION_MS: &str = "retention.ms";
pub const SEGMENT_MS: &str = "segment.ms";
pub const FRESHNESS_MS: &str = "wings.freshness.ms";
pub const SCHEMA_MODE: &str = "wings.schema.mode";
pub const SCHEMA_SUBJECT: &str = "wings.schema.subject";
pub const VIEW_FROM: &str = "wings.view.from";
pub const VIEW_WHERE: &str = "wings.view.where";

const FOREVER: &str = "9223372036854775807";
const ANY_INT: i32 = i32::MAX;

const NO_RECOMPRESSION: &str = "No effect: batches keep their producer's codec, and segments use zstd.";
const NO_FLUSH: &str = "No effect: every record is durable before it is acknowledged.";
const NO_REPLICAS: &str = "No effect: the object store and the metadata store keep the copies.";
const NO_FILES: &str = "No effect: there are no log segment files.";
const NO_TIERS: &str = "No effect: all data is in the object store.";

const fn define(name: &'static str, domain: Domain, default: &'static str, doc: &'static str) -> Definition {
    Definition { name, domain, default: Some(default), doc }
}

const fn optional(name: &'static str, domain: Domain, doc: &'static str) -> Definition {
    Definition { name, domain, default: None, doc }
}

/// Sorted by name.
#[rustfmt::skip]
pub static DEFINITIONS: &[Definition] = &[
    define(CLEANUP_POLICY, List(&["compact", "delete"]), "delete",
        "`delete` applies the retention limits; `compact` keeps only the last record of each key."),
    define(GZIP_LEVEL, Int(-1, 9), "-1", NO_RECOMPRESSION),
    define("compression.lz4.level", Int(1, 17), "9", NO_RECOMPRESSION),
    define("compression.type", Choice(&["uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"]), "producer",
        NO_RECOMPRESSION),
    define("compression.zstd.level", Int(-131_072, 22), "3", NO_RECOMPRESSION),
    define(DELETE_RETENTION_MS, Long(0), "86400000",
        "How long a compacted topic keeps a tombstone after the first cleaning that saw it."),
    define("errors.deadletterqueue.group.enable", Bool, "false", "No effect: there are no share groups."),
    define("file.delete.delay.ms", Long(0), "60000", NO_FILES),
    define("flush.messages", Long(1), FOREVER, NO_FLUSH),
    define("flush.ms", Long(0), FOREVER, NO_FLUSH),
    define(FOLLOWER_THROTTLED_REPLICAS, List(&[]), "", NO_REPLICAS),
    define("index.interval.bytes", Int(0, ANY_INT), "4096", NO_FILES),
    define(LEADER_THROTTLED_REPLICAS, List(&[]), "", NO_REPLICAS),
    define("local.retention.bytes", Long(-2), "-2", NO_TIERS),
    define("local.retention.ms", Long(-2), "-2", NO_TIERS),
    define(MAX_COMPACTION_LAG_MS, Long(1), FOREVER,
        "How long a record of a compacted topic may wait to be cleaned, whatever the dirty ratio."),
    define(MAX_DECOMPRESSED_BYTES, Int(1, 2_147_483_639), "2147483639",
        "The largest record in a compressed batch. A whole batch inflates to 64 MiB at most."),
    define(MAX_MESSAGE_BYTES, Int(0, ANY_INT), "1048588", "The largest batch, as the producer sends it."),
    define(TIMESTAMP_AFTER_MAX_MS, Long(0), "3600000",
        "How far a record's CreateTime may be ahead of the broker's clock."),
    define(TIMESTAMP_BEFORE_MAX_MS, Long(0), FOREVER,
        "How far a record's CreateTime may be behind the broker's clock."),
    define(TIMESTAMP_TYPE, Choice(&["CreateTime", "LogAppendTime"]), "CreateTime",
        "Whether the producer or the broker stamps records."),
    define(MIN_CLEANABLE_DIRTY_RATIO, Ratio, "0.5",
        "The share of a compacted partition's bytes that must be uncleaned before it is cleaned."),
    define(MIN_COMPACTION_LAG_MS, Long(0), "0", "How long a record of a compacted topic is safe from cleaning."),
    define("min.insync.replicas", Int(1, ANY_INT), "1", NO_REPLICAS),
    define("preallocate", Bool, "false", NO_FILES),
    define("remote.copy.lag.bytes", Long(-1), "-1", NO_TIERS),
    define("remote.copy.lag.ms", Long(-1), "0", NO_TIERS),
    define("remote.log.copy.disable", Bool, "false", NO_TIERS),
    define("remote.log.delete.on.disable", Bool, "false", NO_TIERS),
    define("remote.storage.enable", Bool, "false", NO_TIERS),
    define(RETENTION_BYTES, Long(i64::MIN), "-1", "The stored bytes that a partition keeps; -1 for no limit."),
    define(RETENTION_MS, Long(-1), "-1",
        "How long records are kept; -1 for ever. Kafka's default is 7 days, but here the topic is also the table."),
    define("segment.bytes", Int(1 << 20, ANY_INT), "1073741824", NO_FILES),
    define("segment.index.bytes", Int(4, ANY_INT), "10485760", NO_FILES),
    define("segment.jitter.ms", Long(0), "0", NO_FILES),
    define(SEGMENT_MS, Long(1), "604800000",
        "How long a compacted topic's new segments are held back from cleaning, if less than `wings.freshness.ms`."),
    define("unclean.leader.election.enable", Bool, "false", NO_REPLICAS),
    optional(FRESHNESS_MS, Long(0),
        "How long records may wait to be compacted to Parquet: by default 1 minute with a schema, 1 hour without."),
    define(SCHEMA_MODE, Choice(&["enforce", "observe", "off"]), "observe",
        "Records that fail the schema are refused (`enforce`, set for a topic created with a schema) or kept with \
         null fields (`observe`); `off` leaves values opaque."),
    optional(SCHEMA_SUBJECT, Text(1024), "The subject of the topic's schema; by default `TOPIC-value`."),
    optional(VIEW_FROM, Text(249), "Makes the topic a view of this topic."),
    optional(VIEW_WHERE, Text(16 << 10), "The SQL predicate that a view's records match."),
];
