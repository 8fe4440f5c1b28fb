//! The one check that a batch passes on its way in. Whatever could fail later is refused here.

use std::sync::Arc;

use bytes::Bytes;
use snafu::ensure;
use wings_metadata::TopicConfig;
use wings_schema::Schema;

use super::error::{BadHeaderSnafu, RecordsSnafu, TooLargeSnafu, WrongCountSnafu};
use super::{Batch, BatchError, CODEC_MASK, RECORD_COUNT, Record, RecordError};

const MAX_REPORTED_RECORDS: usize = 100;
/// The timestamp of a record that has none.
const NO_TIMESTAMP: i64 = -1;

pub struct Rules<'a> {
    pub config: &'a TopicConfig,
    /// The schema that every value must conform to.
    pub schema: Option<&'a Arc<Schema>>,
    pub now_ms: i64,
}

#[derive(Debug)]
pub struct Checked {
    pub batch: Batch,
    /// Taken from the records, since some clients leave the header's unset.
    pub max_timestamp: i64,
}

/// Checks that `bytes` are exactly one acceptable batch.
pub fn check(mut bytes: Bytes, rules: &Rules) -> Result<Checked, BatchError> {
    let (size, limit) = (bytes.len(), rules.config.max_message_bytes);
    let batch = Batch::split_from(&mut bytes)?;
    ensure!(bytes.is_empty(), BadHeaderSnafu { reason: "a request holds one batch for each partition" });
    ensure!(size <= limit, TooLargeSnafu { bytes: size, limit });
    check_header(&batch)?;
    // As in Kafka, a client that claims the broker's time is not refused, only corrected.
    let batch = if batch.is_log_append_time() { batch.stamped(None) } else { batch };
    let max_timestamp = check_records(&batch, rules)?;
    Ok(if rules.config.log_append_time {
        Checked { batch: batch.stamped(Some(rules.now_ms)), max_timestamp: rules.now_ms }
    } else {
        Checked { batch, max_timestamp }
    })
}

fn check_header(batch: &Batch) -> Result<(), BatchError> {
    let require = |holds: bool, reason| if holds { Ok(()) } else { BadHeaderSnafu { reason }.fail() };
    let count = batch.i32_at(RECORD_COUNT);
    require(count > 0, "it has no records")?;
    require(batch.offsets() == i64::from(count), "its record count and its last offset delta disagree")?;
    require(batch.i64_at(0) == 0, "its base offset is not 0")?;
    require(!batch.is_control(), "clients may not write control records")?;
    match batch.producer() {
        Some(producer) => {
            require(producer.first_sequence >= 0 && producer.epoch >= 0, "its sequence or epoch is negative")
        }
        None => require(!batch.is_transactional(), "it is transactional, but has no producer id"),
    }
}

/// Returns the greatest timestamp.
fn check_records(batch: &Batch, rules: &Rules) -> Result<i64, BatchError> {
    let compressed = batch.attributes() & CODEC_MASK != 0;
    let (mut found, mut max_timestamp, mut errors) = (0, i64::MIN, Vec::new());
    for record in batch.body()?.records() {
        let record = record?;
        if let Err(error) = check_record(&record, found, compressed, rules) {
            errors.push((found, error));
            ensure!(errors.len() < MAX_REPORTED_RECORDS, RecordsSnafu { errors });
        }
        max_timestamp = max_timestamp.max(record.timestamp);
        found += 1;
    }
    let claimed = batch.i32_at(RECORD_COUNT);
    ensure!(found == claimed, WrongCountSnafu { claimed, found });
    ensure!(errors.is_empty(), RecordsSnafu { errors });
    Ok(max_timestamp)
}

#[inline]
fn check_record(record: &Record, index: i32, compressed: bool, rules: &Rules) -> Result<(), RecordError> {
    let Rules { config, schema, now_ms } = *rules;
    let Record { offset_delta, timestamp, mut headers, size, .. } = *record;
    if offset_delta != index {
        return Err(RecordError::OffsetDelta { delta: offset_delta });
    }
    if compressed && size > config.max_decompressed_bytes {
        return Err(RecordError::Inflated { bytes: size, limit: config.max_decompressed_bytes });
    }
    let earliest = now_ms.saturating_sub(config.timestamp_before_max_ms);
    let latest = now_ms.saturating_add(config.timestamp_after_max_ms);
    let unlimited = timestamp < earliest && config.timestamp_before_max_ms == i64::MAX;
    if !((earliest..=latest).contains(&timestamp)
        || unlimited
        || timestamp == NO_TIMESTAMP
        || config.log_append_time)
    {
        return Err(RecordError::Timestamp { timestamp, earliest, latest });
    }
    if config.cleaning.is_some() && record.key.is_none() {
        return Err(RecordError::NoKey);
    }
    if headers.any(|(key, _)| str::from_utf8(key).is_err()) {
        return Err(RecordError::HeaderKey);
    }
    match (schema, record.value) {
        (Some(schema), Some(value)) => Ok(schema.check(value)?),
        _ => Ok(()),
    }
}
