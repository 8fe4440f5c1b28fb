//! Making batches: from a segment's rows, and for markers.

use bytes::{BufMut, Bytes};
use wings_metadata::Marker;

use super::record::{bytes_len, put_bytes, put_varint, varint_len};
use super::{Batch, CONTROL, HEADER_BYTES, Header, LOG_APPEND_TIME, Placed, TRANSACTIONAL};

/// Builds one uncompressed batch, from records in offset order. Offsets may have gaps.
pub struct BatchBuilder {
    bytes: Vec<u8>,
    attributes: i16,
    producer: (i64, i16),
    base_offset: i64,
    base_timestamp: i64,
    last_offset: i64,
    max_timestamp: i64,
    count: i32,
}

impl BatchBuilder {
    /// A batch whose first record has this offset and timestamp.
    pub fn new(base_offset: i64, base_timestamp: i64, log_append_time: bool) -> Self {
        Self {
            bytes: vec![0; HEADER_BYTES],
            attributes: if log_append_time { LOG_APPEND_TIME } else { 0 },
            producer: (-1, -1),
            base_offset,
            base_timestamp,
            last_offset: base_offset,
            max_timestamp: base_timestamp,
            count: 0,
        }
    }

    pub fn size(&self) -> usize {
        self.bytes.len()
    }

    pub fn reserve(&mut self, bytes: usize) {
        self.bytes.reserve_exact(bytes);
    }

    /// Whether the batch can express such a record. Some clients read a timestamp's delta as 32 bits.
    pub fn accepts(&self, offset: i64, timestamp: i64, log_append_time: bool) -> bool {
        let fits = |delta: Option<i64>| delta.is_some_and(|delta| i32::try_from(delta).is_ok());
        let timestamp_fits = match log_append_time {
            true => timestamp == self.base_timestamp,
            false => fits(timestamp.checked_sub(self.base_timestamp)),
        };
        log_append_time == (self.attributes & LOG_APPEND_TIME != 0)
            && timestamp_fits
            && fits(offset.checked_sub(self.base_offset))
    }

    pub fn push<'a>(
        &mut self,
        offset: i64,
        timestamp: i64,
        key: Option<&[u8]>,
        value: Option<&[u8]>,
        headers: impl ExactSizeIterator<Item = Header<'a>> + Clone,
    ) {
        let numbers = [timestamp.wrapping_sub(self.base_timestamp), offset - self.base_offset];
        let header_count = headers.len() as i64;
        let len = 1
            + numbers.map(varint_len).iter().sum::<usize>()
            + bytes_len(key)
            + bytes_len(value)
            + varint_len(header_count)
            + headers.clone().map(|(key, value)| bytes_len(Some(key)) + bytes_len(value)).sum::<usize>();

        let out = &mut self.bytes;
        put_varint(out, len as i64);
        out.push(0);
        numbers.into_iter().for_each(|number| put_varint(out, number));
        put_bytes(out, key);
        put_bytes(out, value);
        put_varint(out, header_count);
        for (key, value) in headers {
            put_bytes(out, Some(key));
            put_bytes(out, value);
        }
        self.last_offset = offset;
        self.max_timestamp = self.max_timestamp.max(timestamp);
        self.count += 1;
    }

    pub fn finish(mut self) -> Placed {
        let mut header = &mut self.bytes[super::LEADER_EPOCH..HEADER_BYTES];
        header.put_i32(-1);
        header.put_u8(2);
        header.put_u32(0);
        header.put_i16(self.attributes);
        header.put_i32((self.last_offset - self.base_offset) as i32);
        header.put_i64(self.base_timestamp);
        header.put_i64(self.max_timestamp);
        header.put_i64(self.producer.0);
        header.put_i16(self.producer.1);
        header.put_i32(-1);
        header.put_i32(self.count);
        // Caches count a batch by its length.
        self.bytes.shrink_to_fit();
        Placed { base_offset: self.base_offset, batch: Batch::seal(Bytes::from(self.bytes).into()) }
    }
}

/// The control batch that ends a transaction.
pub fn marker(offset: i64, timestamp: i64, marker: Marker) -> Placed {
    let mut builder = BatchBuilder::new(offset, timestamp, false);
    builder.attributes = CONTROL | TRANSACTIONAL;
    builder.producer = (marker.producer_id, marker.epoch);
    // The key is a version and the marker's type; the value a version and the coordinator's epoch.
    builder.push(
        offset,
        timestamp,
        Some(&[0, 0, 0, marker.commit.into()]),
        Some(&[0; 6]),
        std::iter::empty(),
    );
    builder.finish()
}
