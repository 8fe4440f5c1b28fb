//! One record of a batch, and the zigzag varints that it is made of.

use bytes::BufMut;

#[derive(Debug, Clone, Copy)]
pub struct Record<'a> {
    pub offset_delta: i32,
    pub timestamp: i64,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: Headers<'a>,
    /// Its encoded size, less its length prefix.
    pub size: usize,
}

/// A key and a value.
pub type Header<'a> = (&'a [u8], Option<&'a [u8]>);

/// A record's headers, in order.
#[derive(Debug, Clone, Copy)]
pub struct Headers<'a>(&'a [u8]);

impl<'a> Iterator for Headers<'a> {
    type Item = Header<'a>;

    #[inline]
    fn next(&mut self) -> Option<Header<'a>> {
        Some((read_bytes(&mut self.0)??, read_bytes(&mut self.0)?))
    }
}

impl<'a> Record<'a> {
    /// Takes a record off `input`; `None` unless its parts fill its declared length exactly.
    #[inline]
    pub(super) fn read(input: &mut &'a [u8], base_timestamp: i64) -> Option<Self> {
        let whole = read_bytes(input)??;
        let rest = &mut whole.get(1..)?;
        let timestamp = base_timestamp.wrapping_add(read_long(rest)?);
        let (offset_delta, key, value) = (read_int(rest)?, read_bytes(rest)?, read_bytes(rest)?);
        let count = u32::try_from(read_int(rest)?).ok()?;
        let (headers, mut walked) = (Headers(rest), Headers(rest));
        for _ in 0..count {
            walked.next()?;
        }
        walked.0.is_empty().then_some(Self {
            offset_delta,
            timestamp,
            key,
            value,
            headers,
            size: whole.len(),
        })
    }
}

#[inline]
fn read_varint<const MAX_BYTES: usize>(input: &mut &[u8]) -> Option<i64> {
    let mut zigzag = 0_u64;
    for (index, byte) in input.iter().take(MAX_BYTES).enumerate() {
        zigzag |= u64::from(byte & 0x7f) << (7 * index);
        if byte & 0x80 == 0 {
            *input = &input[index + 1..];
            return Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64));
        }
    }
    None
}

#[inline]
fn read_long(input: &mut &[u8]) -> Option<i64> {
    read_varint::<10>(input)
}

#[inline]
fn read_int(input: &mut &[u8]) -> Option<i32> {
    read_varint::<5>(input)?.try_into().ok()
}

/// `Some(None)` is a null.
#[inline]
fn read_bytes<'a>(input: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
    match read_int(input)? {
        -1 => Some(None),
        len => input.split_off(..usize::try_from(len).ok()?).map(Some),
    }
}

fn zigzag(value: i64) -> u64 {
    ((value << 1) ^ (value >> 63)) as u64
}

pub(super) fn varint_len(value: i64) -> usize {
    (zigzag(value) | 1).ilog2() as usize / 7 + 1
}

pub(super) fn put_varint(out: &mut Vec<u8>, value: i64) {
    let mut rest = zigzag(value);
    while rest >= 0x80 {
        out.push(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.push(rest as u8);
}

pub(super) fn bytes_len(bytes: Option<&[u8]>) -> usize {
    bytes.map_or(1, |bytes| varint_len(bytes.len() as i64) + bytes.len())
}

pub(super) fn put_bytes(out: &mut Vec<u8>, bytes: Option<&[u8]>) {
    put_varint(out, bytes.map_or(-1, |bytes| bytes.len() as i64));
    out.put_slice(bytes.unwrap_or_default());
}
