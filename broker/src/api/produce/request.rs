//! Decoding Produce by hand. Its frames are the largest, so no declared count may size an allocation.

use bytes::{Buf, Bytes};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

use crate::wire::{Reader, TopicKey};

const MAX_ENTRIES: usize = 100_000;

pub(super) struct Request {
    pub transactional_id: Option<StrBytes>,
    pub acks: i16,
    pub timeout_ms: i32,
    /// Each topic's partitions, each with its batch.
    pub topics: Vec<(TopicKey, Vec<(i32, Bytes)>)>,
}

impl Request {
    pub fn decode(bytes: Bytes, version: i16) -> Option<Self> {
        let mut reader = Reader { bytes, flexible: version >= 9 };
        let transactional_id = reader.string()?;
        let (acks, timeout_ms) = (reader.bytes.try_get_i16().ok()?, reader.bytes.try_get_i32().ok()?);
        let (mut topics, mut allowed) = (Vec::new(), MAX_ENTRIES);
        for _ in 0..reader.length()?? {
            let key = match version {
                ..13 => TopicKey::Name(reader.string()??),
                _ => TopicKey::Id(Uuid::from_u128(reader.bytes.try_get_u128().ok()?)),
            };
            let (count, mut partitions) = (reader.length()??, Vec::new());
            allowed = allowed.checked_sub(count.max(1))?;
            for _ in 0..count {
                let (index, len) = (reader.bytes.try_get_i32().ok()?, reader.length()?);
                partitions.push((index, reader.take(len.unwrap_or(0))?));
                reader.skip_tagged_fields()?;
            }
            reader.skip_tagged_fields()?;
            topics.push((key, partitions));
        }
        reader.skip_tagged_fields()?;
        Some(Self { transactional_id, acks, timeout_ms, topics })
    }
}
