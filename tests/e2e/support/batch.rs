//! A record batch codec that shares nothing with the broker's, and can write what clients cannot.

use std::io::{Read, Write};

use bytes::{Buf, BufMut, Bytes};

pub const HEADER_BYTES: usize = 61;
const TRANSACTIONAL: i16 = 0x10;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Record {
    pub timestamp: i64,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<(String, Option<Vec<u8>>)>,
}

impl Record {
    pub fn of(value: impl Into<Vec<u8>>) -> Self {
        Self { timestamp: 1, value: Some(value.into()), ..Self::default() }
    }

    pub fn text(&self) -> &str {
        str::from_utf8(self.value.as_deref().unwrap()).unwrap()
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub enum Codec {
    #[default]
    None,
    Gzip,
    Snappy,
    Lz4,
    Zstd,
}

impl Codec {
    pub const ALL: [Self; 5] = [Self::None, Self::Gzip, Self::Snappy, Self::Lz4, Self::Zstd];

    fn compress(self, plain: Vec<u8>) -> Vec<u8> {
        match self {
            Self::None => plain,
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
                encoder.write_all(&plain).unwrap();
                encoder.finish().unwrap()
            }
            Self::Snappy => snap::raw::Encoder::new().compress_vec(&plain).unwrap(),
            Self::Lz4 => {
                let mut encoder = lz4_flex::frame::FrameEncoder::new(Vec::new());
                encoder.write_all(&plain).unwrap();
                encoder.finish().unwrap()
            }
            Self::Zstd => zstd::encode_all(&plain[..], 1).unwrap(),
        }
    }

    fn inflate(self, body: &[u8]) -> Vec<u8> {
        let mut plain = Vec::new();
        match self {
            Self::None => plain = body.into(),
            Self::Gzip => drop(flate2::read::GzDecoder::new(body).read_to_end(&mut plain).unwrap()),
            Self::Snappy => plain = snap::raw::Decoder::new().decompress_vec(body).unwrap(),
            Self::Lz4 => drop(lz4_flex::frame::FrameDecoder::new(body).read_to_end(&mut plain).unwrap()),
            Self::Zstd => plain = zstd::decode_all(body).unwrap(),
        }
        plain
    }
}

#[derive(Debug, Clone, Default)]
pub struct NewBatch {
    pub records: Vec<Record>,
    pub codec: Codec,
    /// The id, epoch and first sequence.
    pub producer: Option<(i64, i16, i32)>,
    pub transactional: bool,
}

impl NewBatch {
    pub fn new(records: impl IntoIterator<Item = Record>) -> Self {
        Self { records: records.into_iter().collect(), ..Self::default() }
    }

    pub fn of<T: Into<Vec<u8>>>(values: impl IntoIterator<Item = T>) -> Self {
        Self::new(values.into_iter().map(Record::of))
    }

    pub fn encode(&self) -> Vec<u8> {
        let (base_timestamp, mut plain) = (self.records[0].timestamp, Vec::new());
        for (delta, record) in (0..).zip(&self.records) {
            let mut bytes = vec![0];
            put_varint(&mut bytes, record.timestamp.wrapping_sub(base_timestamp));
            put_varint(&mut bytes, delta);
            put_bytes(&mut bytes, record.key.as_deref());
            put_bytes(&mut bytes, record.value.as_deref());
            put_varint(&mut bytes, record.headers.len() as i64);
            for (key, value) in &record.headers {
                put_bytes(&mut bytes, Some(key.as_bytes()));
                put_bytes(&mut bytes, value.as_deref());
            }
            put_bytes(&mut plain, Some(&bytes));
        }
        let (id, epoch, sequence) = self.producer.unwrap_or((-1, -1, -1));
        let mut batch = vec![0; 16];
        batch.put_u8(2);
        batch.put_u32(0);
        batch.put_i16(self.codec as i16 | if self.transactional { TRANSACTIONAL } else { 0 });
        batch.put_i32(self.records.len() as i32 - 1);
        batch.put_i64(base_timestamp);
        batch.put_i64(self.records.iter().map(|record| record.timestamp).max().unwrap());
        batch.put_i64(id);
        batch.put_i16(epoch);
        batch.put_i32(sequence);
        batch.put_i32(self.records.len() as i32);
        batch.extend(self.codec.compress(plain));
        sealed(batch)
    }
}

/// Gives a batch its right length and CRC.
pub fn sealed(mut batch: Vec<u8>) -> Vec<u8> {
    let (length, crc) = (batch.len() as u32 - 12, crc_fast::crc32_iscsi(&batch[21..]));
    batch[8..12].copy_from_slice(&length.to_be_bytes());
    batch[17..21].copy_from_slice(&crc.to_be_bytes());
    batch
}

#[derive(Debug)]
pub struct ReadBatch {
    /// One past the last offset.
    pub end_offset: i64,
    pub size: usize,
    pub log_append_time: bool,
    pub control: bool,
    /// The producer, if the batch is part of a transaction.
    pub transaction: Option<i64>,
    /// By offset.
    pub records: Vec<(i64, Record)>,
}

/// Panics unless `bytes` are whole batches with right CRCs and counts.
pub fn decode(mut bytes: Bytes) -> Vec<ReadBatch> {
    let mut batches = Vec::new();
    while bytes.has_remaining() {
        let (base_offset, length) = (bytes.get_i64(), bytes.get_u32() as usize);
        let mut batch = bytes.split_to(length);
        assert_eq!((batch.get_i32(), batch.get_u8()), (-1, 2), "leader epoch and magic");
        assert_eq!(batch.get_u32(), crc_fast::crc32_iscsi(&batch));
        let (attributes, last_delta) = (batch.get_i16(), batch.get_i32());
        let (base_timestamp, max_timestamp, producer) = (batch.get_i64(), batch.get_i64(), batch.get_i64());
        batch.advance(6);
        let (count, log_append_time) = (batch.get_i32(), attributes & 0x08 != 0);
        let plain = Codec::ALL[attributes as usize & 7].inflate(&batch);
        let mut rest = &plain[..];
        let mut read = || {
            let (delta, mut record) = get_record(&mut &get_bytes(&mut rest).unwrap()[1..]);
            record.timestamp =
                if log_append_time { max_timestamp } else { base_timestamp.wrapping_add(record.timestamp) };
            (base_offset + delta, record)
        };
        let records: Vec<_> = (0..count).map(|_| read()).collect();
        let end_offset = base_offset + i64::from(last_delta) + 1;
        assert!(rest.is_empty() && records.last().unwrap().0 == end_offset - 1);
        let transaction = (attributes & TRANSACTIONAL != 0).then_some(producer);
        batches.push(ReadBatch {
            end_offset,
            size: length + 12,
            log_append_time,
            control: attributes & 0x20 != 0,
            transaction,
            records,
        });
    }
    batches
}

fn get_record(bytes: &mut &[u8]) -> (i64, Record) {
    let (timestamp, delta, key, value) =
        (get_varint(bytes), get_varint(bytes), get_bytes(bytes), get_bytes(bytes));
    let count = get_varint(bytes);
    let headers = (0..count)
        .map(|_| (String::from_utf8(get_bytes(bytes).unwrap()).unwrap(), get_bytes(bytes)))
        .collect();
    assert!(bytes.is_empty());
    (delta, Record { timestamp, key, value, headers })
}

fn put_varint(out: &mut Vec<u8>, value: i64) {
    let zigzag = ((value << 1) ^ (value >> 63)) as u64;
    let groups = (64 - zigzag.leading_zeros()).div_ceil(7).max(1);
    out.extend(
        (0..groups).map(|group| (zigzag >> (7 * group)) as u8 & 0x7f | u8::from(group + 1 < groups) << 7),
    );
}

fn get_varint(bytes: &mut &[u8]) -> i64 {
    let groups = bytes.split_off(..=bytes.iter().position(|byte| *byte < 0x80).unwrap()).unwrap();
    let zigzag = groups.iter().rev().fold(0_u64, |sum, byte| sum << 7 | u64::from(byte & 0x7f));
    (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64)
}

fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.extend(bytes.unwrap_or_default());
}

fn get_bytes(bytes: &mut &[u8]) -> Option<Vec<u8>> {
    let len = usize::try_from(get_varint(bytes)).ok()?;
    Some(bytes.split_off(..len).unwrap().into())
}
