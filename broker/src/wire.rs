//! The protocol's primitives, for the two messages that carry records and so are coded by hand.

use bytes::{Buf, BufMut, Bytes, BytesMut};
use kafka_protocol::protocol::StrBytes;
use uuid::Uuid;

/// How a request names a topic, depending on its version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum TopicKey {
    Name(StrBytes),
    Id(Uuid),
}

impl TopicKey {
    pub fn new(by_id: bool, name: &StrBytes, id: Uuid) -> Self {
        if by_id { Self::Id(id) } else { Self::Name(name.clone()) }
    }

    pub async fn find(
        &self,
        scope: &wings_service::Scope,
    ) -> wings_service::Result<std::sync::Arc<wings_metadata::Topic>> {
        match self {
            Self::Name(name) => scope.topic(name).await,
            Self::Id(id) => scope.topic_by_id(*id).await,
        }
    }
}

/// Every method returns `None` if the bytes do not hold what it reads.
pub(crate) struct Reader {
    pub bytes: Bytes,
    /// Whether the version has compact lengths and tagged fields.
    pub flexible: bool,
}

impl Reader {
    fn varint(&mut self) -> Option<usize> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.bytes.try_get_u8().ok()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte & 0x80 == 0 {
                return Some(value);
            }
        }
        None
    }

    /// The length of an array or of bytes; `Some(None)` for null.
    pub fn length(&mut self) -> Option<Option<usize>> {
        Some(if self.flexible {
            self.varint()?.checked_sub(1)
        } else {
            self.bytes.try_get_i32().ok()?.try_into().ok()
        })
    }

    pub fn take(&mut self, len: usize) -> Option<Bytes> {
        (len <= self.bytes.len()).then(|| self.bytes.split_to(len))
    }

    pub fn string(&mut self) -> Option<Option<StrBytes>> {
        let len = if self.flexible { self.length()? } else { self.bytes.try_get_i16().ok()?.try_into().ok() };
        len.map_or(Some(None), |len| StrBytes::from_utf8(self.take(len)?).ok().map(Some))
    }

    pub fn skip_tagged_fields(&mut self) -> Option<()> {
        for _ in 0..if self.flexible { self.varint()? } else { 0 } {
            let (_tag, len) = (self.varint()?, self.varint()?);
            self.take(len)?;
        }
        Some(())
    }
}

/// Writes the length of an array or of bytes; `None` for null.
pub(crate) fn put_length(out: &mut BytesMut, flexible: bool, len: Option<usize>) {
    if !flexible {
        return out.put_i32(len.map_or(-1, |len| len as i32));
    }
    let mut rest = len.map_or(0, |len| len + 1);
    while rest >= 0x80 {
        out.put_u8(rest as u8 | 0x80);
        rest >>= 7;
    }
    out.put_u8(rest as u8);
}

pub(crate) fn put_no_tagged_fields(out: &mut BytesMut, flexible: bool) {
    if flexible {
        out.put_u8(0);
    }
}
