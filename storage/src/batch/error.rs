use snafu::Snafu;
use wings_schema::Violation;

use super::Codec;

/// Why a batch is refused.
#[derive(Debug, Clone, Snafu)]
#[snafu(visibility(pub(super)))]
pub enum BatchError {
    #[snafu(display("the batch is cut short"))]
    Truncated,
    #[snafu(display("the batch's CRC does not match its bytes"))]
    BadCrc,
    #[snafu(display("the batch has format {magic}, and only format 2 (Kafka 0.11 and later) is accepted"))]
    BadMagic { magic: u8 },
    #[snafu(display("the batch has {bytes} bytes, and max.message.bytes is {limit}"))]
    TooLarge { bytes: usize, limit: usize },
    #[snafu(display("the batch inflates to more than {} bytes", super::MAX_INFLATED_BYTES))]
    InflatesTooFar,
    #[snafu(display("the batch names an unknown compression codec, {id}"))]
    UnknownCodec { id: i16 },
    #[snafu(display("the batch is not valid {codec:?} data"))]
    BadCompression { codec: Codec },
    #[snafu(display("the batch is invalid: {reason}"))]
    BadHeader { reason: &'static str },
    #[snafu(display("the batch claims {claimed} records, but holds {found}"))]
    WrongCount { claimed: i32, found: i32 },
    #[snafu(display("record {index} is malformed"))]
    MalformedRecord { index: i32 },
    #[snafu(display("the batch is transactional, but the request has no transactional id"))]
    NoTransactionalId,
    /// The first few records that are refused, by index. There is at least one.
    #[snafu(display("record {}: {}", errors[0].0, errors[0].1))]
    Records { errors: Vec<(i32, RecordError)> },
}

#[derive(Debug, Clone, Snafu)]
pub enum RecordError {
    #[snafu(transparent)]
    Schema { source: Violation },
    #[snafu(display("its timestamp, {timestamp}, is outside the topic's range of {earliest} to {latest}"))]
    Timestamp { timestamp: i64, earliest: i64, latest: i64 },
    #[snafu(display("its offset delta is {delta}, not its index"))]
    OffsetDelta { delta: i32 },
    #[snafu(display("it has no key, and the topic's cleanup.policy is compact"))]
    NoKey,
    #[snafu(display("it has a header whose key is not UTF-8"))]
    HeaderKey,
    #[snafu(display("it inflates to {bytes} bytes, and max.decompressed.message.bytes is {limit}"))]
    Inflated { bytes: usize, limit: usize },
}
