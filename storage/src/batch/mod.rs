//! Kafka v2 record batches, walked in place.

mod build;
mod check;
mod codec;
mod error;
mod record;
#[cfg(test)]
mod tests;
mod unpin;
mod unread;

use std::borrow::Cow;

pub use build::{BatchBuilder, marker};
use bytes::{BufMut, Bytes, BytesMut};
pub use check::{Checked, Rules, check};
pub use codec::{Codec, MAX_INFLATED_BYTES};
pub use error::{BatchError, RecordError};
pub use record::{Header, Headers, Record};
use snafu::ensure;
pub(crate) use unpin::unpin;
pub(crate) use unread::Unread;
use wings_metadata::{AbortedTransaction, Producer};

use self::error::{BadCrcSnafu, BadMagicSnafu, TruncatedSnafu};
use crate::Rope;

// Where each field of the header starts.
const LENGTH: usize = 8;
const LEADER_EPOCH: usize = 12;
const MAGIC: usize = 16;
const CRC: usize = 17;
const ATTRIBUTES: usize = 21;
const LAST_OFFSET_DELTA: usize = 23;
const BASE_TIMESTAMP: usize = 27;
const MAX_TIMESTAMP: usize = 35;
const PRODUCER_ID: usize = 43;
const PRODUCER_EPOCH: usize = 51;
const BASE_SEQUENCE: usize = 53;
const RECORD_COUNT: usize = 57;
const HEADER_BYTES: usize = 61;

const CODEC_MASK: i16 = 0x07;
const LOG_APPEND_TIME: i16 = 0x08;
const TRANSACTIONAL: i16 = 0x10;
const CONTROL: i16 = 0x20;

/// One whole batch whose length and CRC are right.
#[derive(Debug, Clone)]
pub struct Batch(Bytes);

impl Batch {
    /// Takes the first batch off `bytes`.
    pub fn split_from(bytes: &mut Bytes) -> Result<Self, BatchError> {
        let magic = *bytes.get(MAGIC).ok_or(BatchError::Truncated)?;
        ensure!(magic == 2, BadMagicSnafu { magic });
        let len = LEADER_EPOCH.saturating_add(u32::from_be_bytes(field(bytes, LENGTH)) as usize);
        ensure!((HEADER_BYTES..=bytes.len()).contains(&len), TruncatedSnafu);
        let batch = Self(bytes.split_to(len));
        ensure!(batch.crc() == crc_fast::crc32_iscsi(&batch.0[ATTRIBUTES..]), BadCrcSnafu);
        Ok(batch)
    }

    /// Fills in the length and the CRC.
    fn seal(mut bytes: BytesMut) -> Self {
        let length = (bytes.len() - LEADER_EPOCH) as u32;
        bytes[LENGTH..LEADER_EPOCH].copy_from_slice(&length.to_be_bytes());
        let crc = crc_fast::crc32_iscsi(&bytes[ATTRIBUTES..]);
        bytes[CRC..ATTRIBUTES].copy_from_slice(&crc.to_be_bytes());
        Self(bytes.freeze())
    }

    /// A copy whose records all have the broker's time, or with `None` each their own.
    fn stamped(&self, append_time: Option<i64>) -> Self {
        let mut bytes = BytesMut::from(&self.0[..]);
        let attributes = self.attributes() & !LOG_APPEND_TIME | append_time.map_or(0, |_| LOG_APPEND_TIME);
        bytes[ATTRIBUTES..][..2].copy_from_slice(&attributes.to_be_bytes());
        if let Some(now_ms) = append_time {
            bytes[MAX_TIMESTAMP..][..8].copy_from_slice(&now_ms.to_be_bytes());
        }
        Self::seal(bytes)
    }

    pub fn bytes(&self) -> &Bytes {
        &self.0
    }

    pub fn size(&self) -> usize {
        self.0.len()
    }

    pub fn crc(&self) -> u32 {
        u32::from_be_bytes(field(&self.0, CRC))
    }

    /// How many offsets it takes.
    pub fn offsets(&self) -> i64 {
        i64::from(self.i32_at(LAST_OFFSET_DELTA)) + 1
    }

    pub fn is_log_append_time(&self) -> bool {
        self.attributes() & LOG_APPEND_TIME != 0
    }

    pub fn is_transactional(&self) -> bool {
        self.attributes() & TRANSACTIONAL != 0
    }

    pub fn is_control(&self) -> bool {
        self.attributes() & CONTROL != 0
    }

    pub fn producer(&self) -> Option<Producer> {
        let (id, epoch) = (self.i64_at(PRODUCER_ID), i16::from_be_bytes(field(&self.0, PRODUCER_EPOCH)));
        (id >= 0).then(|| Producer { id, epoch, first_sequence: self.i32_at(BASE_SEQUENCE) })
    }

    /// The records, inflated if they are compressed.
    pub fn body(&self) -> Result<Body<'_>, BatchError> {
        let bytes = Codec::from_attributes(self.attributes())?.inflate(&self.0[HEADER_BYTES..])?;
        let append_time = self.is_log_append_time().then(|| self.i64_at(MAX_TIMESTAMP));
        Ok(Body { bytes, base_timestamp: self.i64_at(BASE_TIMESTAMP), append_time })
    }

    fn attributes(&self) -> i16 {
        i16::from_be_bytes(field(&self.0, ATTRIBUTES))
    }

    fn i32_at(&self, at: usize) -> i32 {
        i32::from_be_bytes(field(&self.0, at))
    }

    fn i64_at(&self, at: usize) -> i64 {
        i64::from_be_bytes(field(&self.0, at))
    }
}

fn field<const N: usize>(bytes: &[u8], at: usize) -> [u8; N] {
    *bytes[at..].first_chunk().expect("the header's length was checked")
}

/// A batch's records as plain bytes.
pub struct Body<'a> {
    bytes: Cow<'a, [u8]>,
    base_timestamp: i64,
    append_time: Option<i64>,
}

impl Body<'_> {
    /// Ends after the first record that is malformed.
    pub fn records(&self) -> impl Iterator<Item = Result<Record<'_>, BatchError>> {
        let (mut rest, mut index) = (&self.bytes[..], 0);
        std::iter::from_fn(move || {
            if rest.is_empty() {
                return None;
            }
            let Some(mut record) = Record::read(&mut rest, self.base_timestamp) else {
                rest = &[];
                return Some(Err(BatchError::MalformedRecord { index }));
            };
            index += 1;
            record.timestamp = self.append_time.unwrap_or(record.timestamp);
            Some(Ok(record))
        })
    }
}

/// A batch at its place in a partition. The offset in its own header means nothing.
#[derive(Debug, Clone)]
pub struct Placed {
    pub base_offset: i64,
    pub batch: Batch,
}

impl Placed {
    /// One past the last offset.
    pub fn end_offset(&self) -> i64 {
        self.base_offset + self.batch.offsets()
    }

    /// Whether it holds records for readers of committed data, given the transactions that were aborted.
    pub fn is_committed_data(&self, aborted: &[AbortedTransaction]) -> bool {
        let producer = self.batch.producer().filter(|_| self.batch.is_transactional());
        let holds = |aborted: &AbortedTransaction| {
            producer.is_some_and(|producer| producer.id == aborted.producer_id)
                && (aborted.first_offset..aborted.marker_offset).contains(&self.base_offset)
        };
        let is_aborted = producer.is_some() && aborted.iter().any(holds);
        !self.batch.is_control() && !is_aborted
    }

    /// Writes it as a fetch returns it. The offset and the leader epoch lie outside the CRC.
    pub fn write_to(&self, out: &mut Rope) {
        out.end().put_i64(self.base_offset);
        out.end().put_slice(&self.batch.0[LENGTH..LEADER_EPOCH]);
        out.end().put_i32(-1);
        out.push(self.batch.0.slice(MAGIC..));
    }
}
